"""The cache and the workers change no result."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scan_samples import (
    CALLER,
    CLEAN,
    CLEAN_HELPER,
    LEAK,
    LEAKY_HELPER,
    SQL_LEAK,
    paths,
    report_of,
)

from leaklint.analysis import FileResult
from leaklint.lineage.graph import Problem
from leaklint.project import assessment, job

COMMAND = [sys.executable, "-m", "leaklint", "scan", "--format", "json"]
EXAMPLE = Path(__file__).parents[2] / "examples/churn"
ORDERS = "SELECT customer_id, amount, ordered_at FROM orders"
DOWNSTREAM = """
    SELECT s.customer_id, s.churned AS label, SUM(o.amount) AS spend
    FROM snapshots AS s JOIN {{ ref('past_orders') }} AS o ON o.customer_id = s.customer_id
    WHERE s.snapshot_date = '{{ var("cutoff") }}'
    GROUP BY 1, 2
"""
CONFIGURED = """
import pandas as pd
import yaml
from sklearn.linear_model import Ridge

flats = pd.read_csv("flats.csv")
Ridge().fit(flats[yaml.safe_load(open("params.yaml"))["inputs"]], flats["rent"])
"""
# The contents that each file may have. None stands for no file.
VERSIONS = {
    "a.py": [CALLER, CLEAN, None],
    "helpers.py": [CLEAN_HELPER, LEAKY_HELPER, "def prepare(:", None],
    "lib/helpers.py": [None, LEAKY_HELPER],
    "q.sql": [SQL_LEAK.replace(" AS label", ""), SQL_LEAK, None],
    "dbt_project.yml": ["name: shop", None],
    "models/spend.sql": [DOWNSTREAM],
    "models/past_orders.sql": [
        ORDERS,
        ORDERS + " WHERE ordered_at < '{{ var(\"cutoff\") }}'",
        None,
    ],
    "b.py": [CONFIGURED],
    "params.yaml": ["inputs: [area]", "inputs: [area, rent]", None],
    "leaklint.toml": ["", 'labels = ["units"]', 'exclude = ["helpers.py"]'],
}
EDITS = [(name, text) for name, texts in VERSIONS.items() for text in texts]


@pytest.fixture
def analysed(monkeypatch):
    """The files that were really analysed."""
    seen = []
    run_tasks = assessment.run_tasks

    def spy(trees, tasks, jobs):
        seen.extend(task.path for task in tasks)
        return run_tasks(trees, tasks, jobs)

    monkeypatch.setattr(assessment, "run_tasks", spy)
    return seen


def cache_files():
    return list(Path(os.environ["LEAKLINT_CACHE_DIR"]).iterdir())


@settings(derandomize=True, max_examples=8, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(st.sampled_from(EDITS), st.sampled_from([".", "models"])), min_size=3, max_size=4
    )
)
def test_after_any_edits_the_cache_agrees_with_a_fresh_scan(project, leaklint, steps):
    root = project({name: texts[0] or "" for name, texts in VERSIONS.items()})
    report_of(leaklint)
    for (name, text), named in steps:
        (root / name).unlink(missing_ok=True)
        if text is not None:
            (root / name).write_text(text)
        cached = report_of(leaklint, named, "--verbose")
        assert cached == report_of(leaklint, named, "--verbose", "--no-cache")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("helpers.py", LEAKY_HELPER),
        ("leaklint.toml", 'labels = ["units"]'),
        ("models/past_orders.sql", VERSIONS["models/past_orders.sql"][1]),
    ],
    ids=["helper", "configuration", "upstream model"],
)
def test_an_edit_elsewhere_changes_the_verdict(project, leaklint, name, text):
    root = project({name: texts[0] or "" for name, texts in VERSIONS.items()})
    before = report_of(leaklint)
    (root / name).write_text(text)
    assert before != report_of(leaklint) == report_of(leaklint, "--no-cache")


def test_only_what_depends_on_an_edit_is_analysed_again(project, leaklint, analysed):
    root = project({"a.py": CALLER, "helpers.py": CLEAN_HELPER, "other.py": LEAK})
    report_of(leaklint)
    analysed.clear()
    (root / "helpers.py").write_text(LEAKY_HELPER)
    assert len(report_of(leaklint)["findings"]) == 2
    assert analysed == ["a.py", "helpers.py"]


def test_an_edit_to_one_of_many_files_that_were_searched_is_seen(project, leaklint, monkeypatch):
    def search(path, workspace):
        found = workspace.mentioning("needle") if path == "a.py" else ()
        texts = [workspace.chunks(each)[0].text for each in found]
        return FileResult(path, problems=[Problem(path, max(texts))] if texts else [])

    root = project({"a.py": "", **{f"m{n}.py": "needle = 1" for n in range(30)}})
    monkeypatch.setattr(job, "analyse", search)
    report_of(leaklint)
    for name, text in [("m7.py", "needle = 2"), ("new.py", "needle = 3"), ("new.py", "gone = 4")]:
        (root / name).write_text(text)
        assert report_of(leaklint) == report_of(leaklint, "--no-cache")


def test_an_edit_that_keeps_size_and_time_is_seen(project, leaklint):
    file = project({"a.py": CLEAN.ljust(len(LEAK), "#")}) / "a.py"
    assert paths(report_of(leaklint)) == []
    status = file.stat()
    file.write_text(LEAK)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert paths(report_of(leaklint)) == ["a.py"]


def test_workers_and_stored_results_agree_on_the_example(project, leaklint):
    root = project({})
    shutil.copytree(EXAMPLE, root, dirs_exist_ok=True)
    alone = report_of(leaklint, "--jobs", "1", "--no-cache", "--verbose")
    assert alone["findings"]
    assert report_of(leaklint, "--jobs", "3", "--verbose") == alone
    (root / "unrelated.yml").touch()  # each file's stored result is now read back
    assert report_of(leaklint, "--verbose") == alone


def test_names_taken_from_a_query_can_be_stored(project, leaklint, monkeypatch):
    class Name(str):
        pass

    project({"a.py": LEAK})
    problem = Problem("a.py", Name("a reason"))
    monkeypatch.setattr(job, "analyse", lambda path, _: FileResult(path, problems=[problem]))
    assert report_of(leaklint) == report_of(leaklint, "--no-cache")
    assert len(cache_files()) == 1


def test_an_unchanged_tree_imports_no_parser(project):
    project({"a.py": LEAK, "q.sql": SQL_LEAK, "leaklint.toml": 'dialect = "duckdb"'})
    command = [sys.executable, "-X", "importtime", *COMMAND[1:]]
    cold, warm = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    assert cold.stdout == warm.stdout
    assert "libcst" in cold.stderr
    for heavy in ("libcst", "sqlglot", "pandas", "duckdb", "jinja2"):
        assert f" {heavy}\n" not in warm.stderr


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:200],
        lambda data: b"\x80\x04",
        lambda data: data.replace(b"warning", b"note"),
    ],
    ids=["cut off", "binary", "altered"],
)
def test_a_damaged_cache_is_no_cache(project, leaklint, damage):
    project({"a.py": LEAK})
    expected = report_of(leaklint)
    (file,) = cache_files()
    file.write_bytes(damage(file.read_bytes()))
    assert report_of(leaklint) == expected


def test_a_cache_that_cannot_be_written_is_no_cache(project, leaklint, monkeypatch):
    (blocker := Path(os.environ["LEAKLINT_CACHE_DIR"]) / "file").touch()
    monkeypatch.setenv("LEAKLINT_CACHE_DIR", str(blocker / "cache"))
    project({"a.py": LEAK})
    assert paths(report_of(leaklint)) == ["a.py"]


def test_a_cache_inside_the_project_is_not_read(project, leaklint, monkeypatch, analysed):
    root = project({"a.py": LEAK})
    report_of(leaklint)
    shutil.copytree(os.environ["LEAKLINT_CACHE_DIR"], root / ".cache")
    monkeypatch.setenv("LEAKLINT_CACHE_DIR", ".cache")
    report_of(leaklint)
    assert analysed == ["a.py", "a.py"]


def test_no_cache_leaves_nothing_behind(scan):
    scan({"a.py": LEAK})
    assert cache_files() == []


def test_scans_at_the_same_time_agree(project, leaklint):
    project({"a.py": CALLER, "helpers.py": LEAKY_HELPER})
    scans = [subprocess.Popen(COMMAND, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    outputs = {scan.communicate()[0] for scan in scans}
    assert outputs == {leaklint("scan", "--format", "json", "--no-cache").stdout}
    assert outputs == {leaklint("scan", "--format", "json").stdout}
    assert len(cache_files()) == 1
