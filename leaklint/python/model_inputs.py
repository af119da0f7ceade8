"""Views what an estimator is given as rows of data."""

import re

from leaklint.lineage.nodes import Constant, Parameter
from leaklint.lineage.rows import (
    Table,
)
from leaklint.lineage.span import Span
from leaklint.python.columns import doubted, settled, some_columns
from leaklint.python.conversion import (
    as_data,
    as_name,
    collected,
    known,
    table_of,
)
from leaklint.python.selection import drop, select
from leaklint.python.values import Data, Items, Unknown, Value, is_symbolic

_COLUMN = re.compile(
    r"""Q\(['"](.+?)['"]\)|\{[^{}]*\}|['"].*?['"]|(?<![\w.])([^\W\d]\w*+)(?![.(=])"""
)
_CALLS = re.compile(r"[\w.]+\([^()]*\)")
_ALL_OTHERS = re.compile(r"(?<!\w)\.(?!\w)")


def table(value: Value, span: Span) -> Data:
    """View an estimator's argument as rows of data."""
    if isinstance(value, Unknown) and not value.by_key and known(value) is value:
        value = table_of(value)
    if isinstance(value, Items) and _are_inputs(value):
        value = Items([table(each, span) for each in value.items])
    data = as_data(value, span)
    if data.one_row and not data.slid:
        return collected(data, span)
    if data.slid:
        data = data.like()
        data.slid = None
    return data


def _are_inputs(given: Items) -> bool:
    """Whether these are a network's several inputs, each of which holds many rows."""
    return not given.open and all(
        isinstance(v, Data) and v.rows and not v.one_row for v in given.items
    )


def as_examples(data: Data, span: Span) -> Data:
    """What is split or fitted to has rows, even if they were lost on the way."""
    if data.rows is None and not all(isinstance(n, Parameter) for n in data.columns.values()):
        is_written_out = all(isinstance(node, Constant) for node in data.columns.values())
        data.rows = Table(span=span, origin="literal" if is_written_out else "derived")
        data.shape = "unknown" if data.shape == "value" else data.shape
    return data


def formula_columns(formula: Value, data: Data, span: Span) -> tuple[Data, Data | None]:
    left, found, terms = (as_name(formula) or "").partition("~")
    if not found or len(labels := _names_in(left)) != 1 or is_symbolic(left):
        return some_columns(data), None
    (label,), outside = labels, _CALLS.sub("", terms)
    unwanted = set(re.findall(r"-\s*(\w+)", outside))
    if is_symbolic(terms) or label not in _names_in(outside):
        unwanted.add(label)  # a joined list may lack it, and a function of it may be a lag
    features = select(data, Items([n for n in _names_in(terms) if n not in unwanted]), span)
    if is_symbolic(terms) or _ALL_OTHERS.search(terms):
        others = settled(some_columns(drop(data, Items([label, *sorted(unwanted)]), span)))
        features.columns = {k: doubted(n) for k, n in others.items()} | features.columns
    return features, select(data, label, span)


def _names_in(terms: str) -> list[str]:
    """The columns in `np.log(area) + C(zone):age + Q("lot size")`."""
    return [quoted or bare for quoted, bare in _COLUMN.findall(terms) if quoted or bare]
