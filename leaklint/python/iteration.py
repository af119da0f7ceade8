"""What a loop sees. A long or unknown sequence gives one sample that stands for every turn."""

from collections.abc import Iterable, Iterator

from leaklint.lineage.names import role_of
from leaklint.lineage.nodes import Map
from leaklint.lineage.rows import POSITION, Reworked
from leaklint.lineage.span import Span
from leaklint.python.attributes import is_enum
from leaklint.python.columns import column, fields_at, merged, names_of, some_columns
from leaklint.python.conversion import known, only_node, scalar, table_of
from leaklint.python.dict_items import word_counts
from leaklint.python.scoring import predictions_in
from leaklint.python.selection import any_column, column_names, select
from leaklint.python.state import Run
from leaklint.python.subsets import index_of, on, unknown_rows
from leaklint.python.values import (
    AnyColumn,
    Class,
    Context,
    Counter,
    Data,
    Entries,
    Estimator,
    Function,
    Instance,
    Items,
    Length,
    Range,
    Unknown,
    Value,
    as_pair,
    is_coefficients,
)

MOST_UNROLLED_CHARACTERS = 2_500  # a range is unrolled while its turns add up to no more code


def turns(
    run: Run, value: Value, name: str, span: Span, size: int = 100
) -> tuple[Iterable[Value], bool]:
    """Return the loop's values, and whether they are only samples."""
    value = as_pair(value)
    if isinstance(value, Items) and value.of_types:
        return [Unknown(name, span)], True
    if isinstance(value, Items) and value.kind == "fields" and isinstance(value.turn, Data):
        return _fields(value.turn, value.items, name, span), False
    if isinstance(value, Items):
        is_reordered = isinstance(value.data and value.data.rows, Reworked)
        are_tuples = bool(value.items) and isinstance(value.items[0], Items)
        if value.data is not None and (is_reordered or not are_tuples):
            return [_row(value.data)], True
        return _with_compared(value.items, name), value.open
    value = (isinstance(value, Entries) and word_counts(run, value)) or known(value)
    if isinstance(value, Entries):
        keys = [Items(list(key), "tuple") if isinstance(key, tuple) else key for key in value.items]
        samples = [_row(key) for key, _ in value.by_data[-1:]]
        if value.open and not keys:
            keys = [Unknown(name, span, "argument")]
        return keys + samples, value.open or bool(samples)
    if isinstance(value, Class) and is_enum(value):
        return [each for each in value.members.values() if not isinstance(each, Function)], False
    if isinstance(value, Range):
        return _counted(value, name, span, size * run.repeats)
    if isinstance(value, Data):
        return _of_data(value, name, span)
    if isinstance(value, Estimator) and isinstance(rows := value.settings.get("rows"), Data):
        # Before scikit-learn 0.18, a splitter was given the rows and then iterated.
        return turns(run, run.method(value, "split", [rows], {}, span), name, span)
    if isinstance(value, Instance):
        found = run.method(value, "__iter__", [], {}, span)
        if isinstance(found, Items):
            return turns(run, found, name, span)
        return [run.method(value, "__getitem__", [counter(name, span)], {}, span)], True
    if isinstance(value, Unknown):
        origin = "argument" if value.origin == "other" else value.origin
        return [Unknown(name, span, origin, element_of=value)], True
    return [Unknown(name, span, "argument")], True


def _with_compared(items: list[Value], name: str) -> Iterator[Value]:
    for item in list(items):
        if isinstance(item, AnyColumn):
            sample = any_column(item, f"{{{name}}}")
            yield sample
            yield from sorted(sample.compared - sample.excluded)
        elif isinstance(item, Items) and _is_numbered_column(item):
            number, names = item.items[0], _with_compared(item.items[1:], name)
            yield from (Items([number, each], "tuple") for each in names)
        else:
            yield item


def _is_numbered_column(pair: Items) -> bool:
    return pair.kind == "tuple" and len(pair.items) == 2 and isinstance(pair.items[1], AnyColumn)


def _fields(record: Data, names: list[Value], variable: str, span: Span) -> Iterator[Value]:
    for name in _with_compared(names, variable):
        field = select(record, name, span)
        if isinstance(name, AnyColumn):
            name.field = field
        yield Items([name, field], "tuple")


def counter(name: str, span: Span, step: Value = None) -> Data:
    return scalar(Counter(span=span, name=name, step=step))


def _counted(numbers: Range, name: str, span: Span, size: int) -> tuple[list[Value], bool]:
    lower, upper, step = numbers.lower or 0, numbers.upper, numbers.step or 1
    if isinstance(lower, int) and isinstance(upper, int) and isinstance(step, int):
        count = (upper - lower) // step
        if count == 1 or 0 < count * size <= MOST_UNROLLED_CHARACTERS:
            return list(range(lower, upper, step)), False
    sample = Counter(span=span, name=name, step=numbers.step, first=lower)
    if isinstance(upper, int) and step == 1:
        sample.last = upper - 1
    if isinstance(end := only_node(upper), Length):
        sample.of = end.of
    return [scalar(sample)], True


def _row(data: Data) -> Data:
    row = on(data, data.rows)
    row.one_row = data.rows is not None
    return row


def _of_data(data: Data, name: str, span: Span) -> tuple[Iterable[Value], bool]:
    context = data.context
    if data.is_transposed and data.library == "array" and data.rows and not data.one_row:
        return [data.like({"": merged(some_columns(data), span)}, "column")], True
    if data.library == "counter" and not data.one_row:
        data = index_of(data, span)
        data.library = ""
    if context is not None and context.collapses:
        group = data.like()
        group.context = Context(context.keys)
        return [Items([Unknown(name, span, "argument"), group], "tuple")], True
    # Going through the first record of a list gives the names of the fields.
    is_first = (
        data.one_row
        and data.library == "records"
        and POSITION in getattr(data.rows, "basis", ())
        and getattr(data.rows, "ends", None) is None
    )
    if (is_first and not data.layout) or (
        data.shape == "frame" and data.library == "pandas" and not data.one_row
    ):
        return _with_compared(column_names(data).items, name), False
    return [_row(data)], True


def unpack(run: Run, value: Value, names: list[str], span: Span) -> list[Value]:
    """Return one value for each of the targets of an unpacking."""
    value = as_pair(value)
    if isinstance(value, Items) and value.items:
        if len(value.items) == len(names) and not value.open:
            return value.items
        if value.kind == "tuple" and not value.open and len(value.items) > 1:
            return [*value.items, *(Unknown(name, span) for name in names)][: len(names)]
        return [*value.items, *[value.items[-1]] * len(names)][: len(names)]
    if is_coefficients(value):
        return [value] * len(names)
    if (
        isinstance(value, Unknown)
        and value.element_of
        and (value.origin == "loaded" or role_of(value.element_of.name))
    ):
        return [column(table_of(value), f"[{at}]", span) for at in range(len(names))]
    if isinstance(value, Unknown) and value.data is None:
        origin = "argument" if value.element_of else value.origin
        return [Unknown(name, span, origin) for name in names]
    value = known(value)
    if not isinstance(value, Data):
        return [Unknown(name, span) for name in names]
    if value.one_row and len(value.layout) == len(names):
        return [fields_at(value, at) or Unknown(name, span) for at, name in enumerate(names)]
    if value.one_row and len(names_of(value)) == len(value.columns) == len(names):
        return [value.like({key: node}, "column") for key, node in value.columns.items()]
    if value.rows is None or value.one_row or predictions_in([value]):
        return [value.like() for _ in names]
    # Unknown code may have split the rows.
    return [on(value, unknown_rows(value.rows, Map(span=span, op="index"), span)) for _ in names]


def is_within_row(source: Value) -> bool:
    if isinstance(source, Items | Entries):
        return source.within_row
    source = source.upper if isinstance(source, Range) else source
    return isinstance(source, Data) and source.one_row
