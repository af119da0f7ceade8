"""Checks `rules/libraries/` against the libraries themselves, where they are installed."""

import importlib.util
import inspect
import pkgutil
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest

import leaklint.python.behaviours  # noqa: F401
from leaklint.python.library import describe, rows
from leaklint.python.state import BEHAVIOURS

FRAME = pd.DataFrame({"a": [1]})
OWNERS = {
    "pandas": [
        pd.DataFrame,
        pd.Series,
        pd.Index,
        type(FRAME.groupby("a")),
        type(FRAME.a.groupby([0])),
    ],
    "numpy": [np.ndarray, pkgutil.resolve_name("scipy.sparse.csr_matrix")],
    "polars": [pl.DataFrame, pl.LazyFrame, pl.Expr, pl.Series, type(pl.col("a").name)],
}
OWNERS["pandas"].append(type(pd.Series(["a"], dtype="category").cat))
OWNERS["polars"] += [type(pl.col("a").dt), type(pl.when(True)), type(pl.when(True).then(1))]


def current(row):
    """A row's `elsewhere` lists names of older releases and of look-alike libraries."""
    return [name for name in row["names"] if name not in ("*", *row.get("elsewhere", ()))]


def mistakes(row, name, function, is_method=False):
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []  # written in C, with no signature to compare
    names = [each.name for each in parameters]
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    is_open = any(each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL) for each in parameters)
    found = []
    for position, keywords in describe(name, row, is_method).takes.values():
        spelled = [each for each in keywords.split("|") if each in names]
        if spelled:
            at = names.index(spelled[0])
            if position is not None and at < len(positional) and at != position:
                found.append(f"{name}: `{spelled[0]}` is at {at}, not {position}")
        elif keywords and not is_open and keywords not in row.get("elsewhere", ()):
            is_unnamed = position is not None and position < len(positional)
            if not is_unnamed or positional[position].kind != inspect.Parameter.POSITIONAL_ONLY:
                found.append(f"{name} has no `{keywords}`")
    return found


def test_every_description_names_a_behaviour():
    assert {row["does"] for _, _, row in rows()} <= set(BEHAVIOURS)


def test_no_name_is_described_twice():
    places = Counter(
        (kind, row.get("in") or row.get("on") or f"all of {library}", name)
        for library, kind, row in rows()
        for name in row["names"]
    )
    assert [place for place, count in places.items() if count > 1] == []


@pytest.mark.parametrize(
    "package",
    [
        "pandas",
        "numpy",
        "scipy",
        "sklearn",
        "polars",
        "pyspark",
        "duckdb",
        "joblib",
        "click",
        "pyarrow",
        "threading",
        "gzip",
        "imblearn",
        "category_encoders",
        "feature_engine",
        "xgboost",
        "lightgbm",
    ],
)
def test_functions_exist_with_these_parameters(package):
    if importlib.util.find_spec(package) is None:
        pytest.skip(f"{package} is not installed")
    import sklearn.experimental.enable_halving_search_cv
    import sklearn.experimental.enable_iterative_imputer  # noqa: F401

    described = [row for _, _, row in rows() if row.get("in", "").partition(".")[0] == package]
    found = []
    for row in described:
        module = pkgutil.resolve_name(row["in"])
        for name in current(row):
            if hasattr(module, name):
                found += mistakes(row, name, getattr(module, name))
            else:
                found.append(f"{row['in']} has no {name}")
    assert described
    assert not found, "; ".join(found)


@pytest.mark.parametrize("library", OWNERS)
def test_methods_and_attributes_exist_with_these_parameters(library):
    found = []
    for own, kind, row in rows():
        if own != library or kind == "function" or row.get("on", library) != library:
            continue
        for name in current(row):
            members = [getattr(each, name) for each in OWNERS[library] if hasattr(each, name)]
            faults = [mistakes(row, name, each, True) for each in members if kind == "method"]
            found += min(faults, key=len, default=[]) if members else [f"no {name}"]
    assert not found, "; ".join(found)
