"""Scripts and notebooks as people really save them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scan_samples import CALLER, CLEAN, LEAK, LEAK_LINE, LEAKY_HELPER, SQL_LEAK, places, reasons

from leaklint.project.magics import strip_cell

SET_UP, SCALING, REST = (
    "".join(LEAK.splitlines(keepends=True)[part])
    for part in (slice(6), slice(6, 7), slice(7, None))
)


def positions(report):
    assert report["skipped"] == []
    return [(finding["cell"], finding["line"], finding["column"]) for finding in report["findings"]]


@pytest.mark.parametrize(
    "content",
    [
        LEAK.replace("\n", "\r\n").encode(),
        LEAK.replace("\n", "\r").encode(),
        LEAK.encode("utf-8-sig"),
        LEAK.rstrip().encode(),
        ("# coding: latin-1\n" + LEAK.replace("\n\n", "  # é\n")).encode("latin-1"),
        LEAK.replace("\n\n", "\n!pip install pandas\n").encode(),
    ],
    ids=["crlf", "cr", "bom", "no final newline", "coding line", "exported from a notebook"],
)
def test_scripts(scan, content):
    assert positions(scan({"a.py": content})) == [(None, LEAK_LINE, 5)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_queries(scan, encoding):
    content = f"-- café\n{SQL_LEAK}".replace("\n", "\r\n").encode(encoding)
    assert places(scan({"q.sql": content})) == [("q.sql", 3)]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("q.sql", SQL_LEAK.encode("utf-16"), "Save it as UTF-8"),
        ("a.py", "x = 'é'\n".encode("latin-1"), "not UTF-8"),
        ("a.py", b"x = 1\n" * 700_000, "limit of 4 MB"),
        ("a.py", b'{\n "cells": [], "nbformat": 4}', "Rename it to `.ipynb`"),
        ("n.ipynb", b"", "empty"),
        ("n.ipynb", b'{"cells": [', "invalid JSON"),
        ("n.ipynb", b"[" * 100_000, "invalid JSON"),
        ("n.ipynb", b'{"cells": [1]}', "no valid list of cells"),
        ("n.ipynb", b"[]", "no valid list of cells"),
        ("n.ipynb", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("n.ipynb", b'{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "runs R"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_are_named_with_the_cause(scan, name, content, reason):
    assert reason in reasons(scan({name: content, "fine.py": CLEAN}))[name]


@pytest.mark.parametrize(
    ("cell", "line", "column"),
    [
        (f"%time {SCALING}", 1, 11),
        (f"%timeit -n 3 -r1 {SCALING}", 1, 22),
        (SCALING.replace("X = ", "X = %time "), 1, 11),
        (f"%%time\n{SCALING}", 2, 5),
        (f"# slow\n%%capture\n%%time\n{SCALING}", 4, 5),
        (f"!pip install it's \\\n  more\nfiles = !ls (\ndf?\n??df.head\n{SCALING}", 6, 5),
        (f"if True:\n    %matplotlib inline\n{SCALING}", 3, 5),
        (f"% matplotlib inline\n{SCALING}", 2, 5),
        (f"n = (7\n% 2\n!= 0)\ns = '''\n!not a magic'''\n{SCALING}", 6, 5),
        (f"%%writefile part.py\n{SCALING}", 2, 5),
    ],
)
def test_magics_leave_code_where_it_is(scan, cell, line, column):
    assert positions(scan({"n.ipynb": [SET_UP, cell, REST]})) == [(2, line, column)]


@pytest.mark.parametrize(
    "cell",
    [
        "%%bash\nls | wc",
        "pip install -U pandas",
        "%%writefile Dockerfile\nFROM a b",
        "  x = 1\n  y = 2",
        "%md\n# A title!\nSome words",
    ],
)
def test_other_cells_cause_no_trouble(scan, cell):
    assert positions(scan({"n.ipynb": [cell, LEAK]})) == [(2, LEAK_LINE, 5)]


@pytest.mark.parametrize(
    "magic", ["%%sql", "%%sql rows <<", "%%bigquery rows --project p", "%sql", "%%writefile q.sql"]
)
def test_sql_cells(scan, magic):
    report = scan({"n.ipynb": ["x = 1", f"{magic}\n{SQL_LEAK}"]})
    assert [position[:2] for position in positions(report)] == [(2, 3)]


@pytest.mark.parametrize("cell", ["model.fit(X,, y)", "%%R\nx <- 1"])
def test_one_bad_cell_is_named_and_the_rest_is_analysed(scan, cell):
    report = scan({"n.ipynb": [cell, LEAK]})
    assert "cell 1" in reasons(report)["n.ipynb"]
    assert report["skipped"][0]["partial"]
    assert [finding["cell"] for finding in report["findings"]] == [2]


def test_a_databricks_notebook_saved_as_a_script(scan):
    query = "".join(
        f"# MAGIC {line}\n" for line in ["%sql CREATE TABLE t AS", *SQL_LEAK.splitlines()]
    )
    cells = ["# MAGIC %run ./helpers\n", query, CALLER.replace("from helpers import prepare\n", "")]
    script = "# Databricks notebook source\n" + "\n# COMMAND ----------\n\n".join(cells)
    report = scan({"a.py": script, "helpers.py": LEAKY_HELPER})
    assert positions(report) == [(None, 8, 16), (None, 2, 25)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", LEAK + "get_ipython().run_cell_magic('time', '', 'x = 1\\ny = 2')"),
        ("a.py", LEAK + "# MAGIC %scala\n# MAGIC val x = 1"),
        ("q.sql", SQL_LEAK + "-- MAGIC %python\n-- MAGIC x = 1"),
    ],
)
def test_code_that_an_export_hides_is_named(scan, name, text):
    report = scan({name: text})
    assert "holds an exported %" in reasons(report)[name]
    assert len(report["findings"]) == 1


def test_cells_count_over_all_kinds_also_in_nbformat_3(scan):
    cells = [{"cell_type": "heading", "source": "Homes"}, {"cell_type": "code", "input": LEAK}]
    notebook = json.dumps({"nbformat": 3, "worksheets": [{"cells": cells}]})
    assert positions(scan({"n.ipynb": notebook})) == [(2, LEAK_LINE, 5)]


def test_a_notebook_with_100_mb_of_outputs(scan):
    outputs = [{"data": {"image/png": "A" * 1_000_000, "nan": float("nan")}}] * 100
    notebook = {"cells": [{"cell_type": "code", "source": LEAK, "outputs": outputs}]}
    assert positions(scan({"n.ipynb": json.dumps(notebook).encode()})) == [(1, LEAK_LINE, 5)]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"%!?\\\n\n =x()'\"#", "%time ", "'''", "%run a", "pip x"])))
def test_stripping_magics_keeps_the_number_of_lines(pieces):
    text = "".join(pieces)
    assert strip_cell(text).count("\n") == text.count("\n")
