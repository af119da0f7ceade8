"""Views what an estimator is given as rows of data."""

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
    label, found, terms = (as_name(formula) or "").partition("~")
    if not found or not label.strip().isidentifier():
        return some_columns(data), None
    names = [term.strip() for term in terms.split("+")]
    if any(map(is_symbolic, names)):  # a list of columns was joined, perhaps without the label
        names = [name for name in names if name != label.strip()]
    features = select(data, Items([name for name in names if name.isidentifier()]), span)
    if not all(name.isidentifier() for name in names):
        others = drop(data, label.strip(), span)
        features.columns = {
            k: doubted(n) for k, n in settled(some_columns(others)).items()
        } | features.columns
    return features, select(data, label.strip(), span)
