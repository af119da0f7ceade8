"""What the interpreter does with broken, huge or unusual code, and with the user's wrappers."""

import pytest

FIT = """
from sklearn.linear_model import Ridge
print(Ridge().fit(a[["x"]], a["out"]).score(b[["x"]], b["out"]))
"""
LEAK = """
import pandas as pd
from sklearn.model_selection import train_test_split
rows = pd.read_csv("rows.csv")
rows["x"] = rows["x"].fillna(rows["x"].mean())
"""


def rules(report):
    return [finding["rule"] for finding in report["findings"]]


def test_a_finding_traces_the_statistic_from_learning_to_score(scan):
    (finding,) = scan({"run.py": LEAK + "a, b = train_test_split(rows)" + FIT})["findings"]
    assert (finding["line"], finding["column"]) == (4, 30)
    assert [(step["line"], step["note"]) for step in finding["trace"]] == [
        (4, "learned here"),
        (5, "split here"),
        (7, "scored here"),
    ]


def test_a_trace_puts_the_split_at_the_mask_and_not_at_a_later_sort(scan):
    code = """
    import pandas as pd
    from sklearn.linear_model import Ridge
    rows = pd.read_csv("rows.csv")
    a, b = rows[rows["date"] < "2020-01-01"], rows[rows["date"] >= "2020-01-01"]
    b = b.sort_values("date")
    fits = [Ridge(alpha).fit(a[["x"]], a["out"]) for alpha in (1, 10)]
    best = max(fits, key=lambda fit: fit.score(b[["x"]], b["out"]))
    print(best.score(b[["x"]], b["out"]))
    """
    (finding,) = scan({"run.py": code})["findings"]
    assert (finding["trace"][0]["line"], finding["trace"][0]["note"]) == (4, "split here")


def test_a_step_that_two_saved_models_lack_is_one_finding(scan):
    code = """
    import joblib
    import pandas as pd
    from sklearn.linear_model import Lasso, Ridge
    from sklearn.preprocessing import StandardScaler
    rows = pd.read_csv("rows.csv")
    x = StandardScaler().fit_transform(rows[["x"]])
    joblib.dump(Ridge().fit(x, rows["out"]), "ridge.pkl")
    joblib.dump(Lasso().fit(x, rows["out"]), "lasso.pkl")
    """
    assert rules(scan({"run.py": code})) == ["refit-at-serving"]


def test_a_broken_cell_costs_that_cell_only(scan):
    report = scan({"run.ipynb": [LEAK, "rows.drop('x']", "a, b = train_test_split(rows)", FIT]})
    assert rules(report) == ["fit-before-split"]
    assert "cell 2" in report["skipped"][0]["reason"]


def test_a_chain_of_a_thousand_calls_is_followed(scan):
    chain = "rows = rows" + ".copy().fillna(0)" * 500
    report = scan({"run.py": f"{LEAK}{chain}\na, b = train_test_split(rows){FIT}"})
    assert (rules(report), report["skipped"]) == (["fit-before-split"], [])


def test_an_exploding_call_tree_is_reported(scan):
    levels = [f"def f{n}(x):\n    return f{n + 1}(x + 1) + f{n + 1}(x * 2)\n" for n in range(35)]
    (skipped,) = scan({"run.py": "".join(levels) + "f0(input())"})["skipped"]
    assert "more calls or columns than can be followed" in skipped["reason"]


def test_tabs_mixed_with_spaces_are_read_as_python_reads_them(scan):
    head = "import pandas as pd\nd = pd.read_csv('d.csv')\nif d.size:\n    if d.empty:\n"
    body = "    \tpass\n    else:\n\t    d['now'] = d['label'].rolling(3).mean()\n"
    report = scan(
        {"mixed.py": (head + body).encode(), "bad.py": (head + body + "\tx = 1\n").encode()}
    )
    assert [(each["path"], each["line"]) for each in report["findings"]] == [("mixed.py", 7)]
    assert [each["reason"] for each in report["skipped"]] == ["syntax error at line 8"]


def test_a_reader_is_checked_though_its_writer_explodes(scan):
    levels = [f"def f{n}(x):\n    return f{n + 1}(x + 1) + f{n + 1}(x * 2)\n" for n in range(35)]
    report = scan(
        {
            "make.py": "".join(levels) + "f0(input()).to_csv('hive_weights.csv')",
            "train.py": """
                import pandas as pd
                from sklearn.linear_model import Ridge
                hives = pd.read_csv("hive_weights.csv")
                Ridge().fit(hives, hives["honey"])
                """,
        }
    )
    assert [each["rule"] for each in report["findings"]] == ["target-in-features"]
    reasons = {each["path"]: each["reason"] for each in report["skipped"]}
    assert "`make.py`, which writes its `hive_weights.csv`" in reasons["train.py"]


def test_a_chain_of_scripts_that_is_too_long_is_named(scan):
    step = (
        "import pandas as pd\n"
        "hives = pd.read_csv('hives_{}.csv')\n"
        "hives.to_csv('hives_{}.csv', index=False)\n"
    )
    files = {f"step{n}.py": step.format(n, n + 1) for n in range(18)}
    report = scan(files)
    reasons = {each["path"]: each["reason"] for each in report["skipped"]}
    assert set(reasons) == {"step16.py", "step17.py"}
    assert "more than 16 scripts" in reasons["step17.py"]


def test_the_leaky_window_is_found_after_many_sound_ones(scan):
    lags = "".join(f"d['lag{n}'] = d['label'].shift({n}).rolling(3).mean()\n" for n in range(1, 40))
    (finding,) = scan({"run.py": lags + "d['now'] = d['label'].rolling(3).mean()"})["findings"]
    assert (finding["rule"], finding["line"]) == ("unshifted-window", 40)


def test_a_configured_wrapper_is_understood(scan):
    files = {
        "run.py": """
            import pandas as pd
            from company.ml import Whitener, holdout
            rows = pd.read_csv("rows.csv")
            rows[["x"]] = Whitener().fit_transform(rows[["x"]])
            a, b = holdout(0.2, frame=rows)
            from sklearn.linear_model import Ridge
            print(Ridge().fit(a[["x"]], a["out"]).score(b[["x"]], b["out"]))
        """,
        "leaklint.toml": """
            [callables."company.ml.holdout"]
            does = "split"
            takes = ["share", "data=frame"]
        """,
    }
    assert rules(scan(files)) == ["fit-before-split"]
    files["leaklint.toml"] += """    [callables."company.ml.Whitener"]
            does = "estimator"
            role = "stateless"
    """
    assert rules(scan(files)) == []


@pytest.mark.parametrize(
    ("row", "hint"),
    [
        ("does = 'splitt'", "Did you mean 'split'"),
        ("does = 'split'\ntakes = 3", "`takes` must be a list"),
        ("does = 'estimator'", "`role` must be one of"),
    ],
)
def test_a_wrongly_described_wrapper_is_an_error(project, leaklint, row, hint):
    project({"run.py": "x = 1", "leaklint.toml": f"[callables.cut]\n{row}\n"})
    result = leaklint("scan")
    assert result.exit_code == 2
    assert hint in result.stderr


def test_a_declared_entity_makes_a_row_wise_split_fail(scan):
    code = "a, b = train_test_split(rows.drop(columns='person'))" + FIT
    files = {"run.py": LEAK.replace('rows["x"].mean()', "0") + code}
    assert rules(scan(files)) == []
    assert rules(scan(files | {"leaklint.toml": "entities = ['person']"})) == ["group-overlap"]


def test_python_2_print_statements_are_read(scan):
    code = f"{LEAK}print 'rows: %d' % len(rows), rows.shape\na, b = train_test_split(rows){FIT}"
    report = scan({"run.py": code})
    assert (rules(report), report["skipped"]) == (["fit-before-split"], [])


def test_many_passes_over_all_columns_are_followed(scan):
    loop = "for c in rows.columns:\n    rows[c] = rows[c] * rows[c].abs() + rows[c]\n"
    report = scan({"run.py": f"{LEAK}{loop * 60}a, b = train_test_split(rows){FIT}"})
    assert (rules(report), report["skipped"]) == (["fit-before-split"], [])


def test_a_fault_in_the_text_of_a_query_is_reported_at_its_call(scan):
    code = """
import pandas as pd
from sklearn.linear_model import Ridge
labels = pd.read_csv("labels.csv")[["user_id", "prediction_time", "label"]]
rows = labels.merge(pd.read_csv("events.csv"), on="user_id")
grace = pd.Timedelta(days=3)
rows = rows.query("event_time < prediction_time + @grace")
spend = rows.groupby(["user_id", "prediction_time"])["amount"].sum().reset_index()
data = labels.merge(spend, on=["user_id", "prediction_time"])
Ridge().fit(data[["amount"]], data["label"])
"""
    (finding,) = scan({"run.py": code})["findings"]
    assert (finding["line"], finding["column"]) == (6, 8)
