"""Views any value as data, as a name or as a node."""

from collections.abc import Callable, Iterator
from math import inf
from typing import Any

from leaklint.lineage.names import names_a_label, role_of
from leaklint.lineage.nodes import Constant, Map, Node, Parameter, Reach, Window, ancestry, plain
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import Reworked, Rows, Stacked, Table, align_rows, is_grouped, same_table
from leaklint.lineage.span import Span
from leaklint.python.columns import (
    beside,
    column,
    merged,
    names_of,
    read_table,
    settled,
    some_columns,
    unnamed,
)
from leaklint.python.values import (
    CONSTANTS,
    AnyColumn,
    Data,
    Entries,
    Estimator,
    External,
    Indexer,
    Instance,
    Items,
    Kept,
    Length,
    Shape,
    Unknown,
    Value,
    read_trials,
)

DEEPEST_CONTAINER = 4
MASK_OPS = {
    "<", "<=", ">", ">=", "==", "!=", "and", "or", "not", "in", "among", "isnull", "notnull",
    "contains", "startswith", "any", "all", "duplicated",
}  # fmt: skip


def scalar(node: Node) -> Data:
    return Data(None, {"": node}, "value")


def length(rows: Rows, span: Span) -> Data:
    if "length" not in rows.derived:
        rows.derived["length"] = Length(span=span, name="length", of=rows)
    return scalar(rows.derived["length"])


def only_node(value: Value) -> Node | None:
    if isinstance(value, Data) and len(value.columns) == 1:
        return plain(next(iter(value.columns.values())))
    return None


def table_of(unknown: Unknown) -> Data:
    """Treat an unknown value as a table of its own."""
    if unknown.data is None and unknown.element_of is not None:
        whole = table_of(unknown.element_of)
        whole.library = "records"
        unknown.data = whole.like(whole.columns)
        unknown.data.one_row = True
    if unknown.data is None:
        origin: Any = {"request": "request", "loaded": "file"}.get(unknown.origin, "argument")
        if unknown.origin == "other" and unknown.is_file:
            origin = "file"
        table = Table(span=unknown.span, name=unknown.name, origin=origin)
        unknown.data = data = read_table(table, "unknown")
        data.library = "records" if unknown.holds_records else ""
        if names_a_label(unknown.name):
            data.columns, data.shape = column(data, unknown.name, unknown.span).columns, "column"
    return unknown.data


def known(value: Value) -> Value:
    """Replace an unknown that has been used as data with that data."""
    if isinstance(value, Unknown):
        if value.data is not None:
            return value.data
        if value.parent is not None and value.parent.data is not None:
            return as_data(value, value.span)
    elif isinstance(value, Items) and value.open and (value.data or is_per_row(value)):
        first = next((node for data in data_in(value) for node in data.columns.values()), None)
        return value if first is None else as_data(value, first.span)
    return value


def field_of(value: Value) -> Value:
    """A field of a request is a value of the one row that is being served."""
    is_field = isinstance(value, Unknown) and value.origin == "request" and value.parent
    return as_data(value, value.span) if isinstance(value, Unknown) and is_field else value


def is_unread_field(owner: Value, name: Value) -> bool:
    """Whether this is a further field of a request that is read field by field."""
    if not isinstance(owner, Unknown) or owner.origin != "request" or not owner.members:
        return False
    return isinstance(name, str) and owner.data is not None and name not in owner.data.columns


def data_in(value: Value, depth: int = DEEPEST_CONTAINER) -> Iterator[Data]:
    """Yield the data that a value is or holds."""
    if isinstance(value, Data):
        yield value
    elif isinstance(value, Unknown):
        if value.data is not None:
            yield value.data
        elif value.by_key and value.parent and value.parent.element_of and not value.members:
            yield as_data(value, value.span)
    elif depth and isinstance(value, Items):
        for item in value.items:
            if not isinstance(item, CONSTANTS):
                yield from data_in(item, depth - 1)
    elif depth and isinstance(value, Entries):
        for item in (*value.items.values(), *(each for pair in value.by_data for each in pair)):
            yield from data_in(item, depth - 1)


def is_per_row(items: Items) -> bool:
    """Whether a list was filled once for each row of some data."""
    held = () if items.kind == "iterator" else data_in(items)
    first = next((data for data in held if data.rows is not None), None)
    return bool(first and first.columns and (first.one_row or first.slid))


def is_own_file(value: Value) -> bool:
    """Whether this comes from a file that was read for the current row, such as its signal."""
    if not isinstance(value, Data) or not value.one_row or value.slid:
        return False
    return any(is_op(node, "read") for node in ancestry(value.columns.values()))


def map_data(
    value: Value, change: Callable[[Data], Value], depth: int = DEEPEST_CONTAINER
) -> Value:
    """Copy a value with each piece of data in it changed."""
    if isinstance(value, Unknown) and (value.by_key or value.element_of or value.data):
        value = as_data(value, value.span)
    if isinstance(value, Data):
        return change(value)
    if depth and isinstance(value, Items):
        items = [map_data(item, change, depth - 1) for item in value.items]
        return Items(items, value.kind, value.open, value.keys)
    if depth and isinstance(value, Entries):
        entries = {key: map_data(item, change, depth - 1) for key, item in value.items.items()}
        return Entries(entries, value.open, value.by_data)
    return value


def collected(data: Data, span: Span) -> Data:
    """Turn the value for a loop's current row into the values for all its rows."""
    whole = data.like()
    whole.one_row = False
    if data.slid is not None:
        reach, whole.rows = data.slid
        whole.columns, whole.slid = windows_of(data, "sequence", reach, whole.rows, span), None
    return whole


def windows_of(data: Data, function: str, reach: Reach, rows: Rows, span: Span) -> dict[str, Node]:
    return {
        key: Window(
            span=span, rows=rows, inputs=(node,), wide=node.wide, function=function, reach=reach
        )
        for key, node in data.columns.items()
    }


def as_data(value: Value, span: Span, depth: int = DEEPEST_CONTAINER) -> Data:
    if isinstance(value, Data):
        return value
    if isinstance(value, Unknown):
        if value.data is None and value.parent is not None and value.members is None:
            field = column(table_of(value.parent), value.name, value.span)
            field.one_row |= value.origin == "request"
            field.view_of = (table_of(value.parent), value.name)
            return field
        return table_of(value)
    if isinstance(value, Indexer):
        return value.data
    if isinstance(value, Items) and depth:
        if value.data is None:
            data = _from_items(value, span, depth - 1)
            if value.filled_in and not value.filled_in.is_over and data.rows and not data.one_row:
                data.slid = (Reach(-inf, 0), data.rows)  # the rows so far
            if not value.open or data.slid:
                return data
            value.data = data
        return value.data
    if isinstance(value, Entries) and depth:
        return _from_entries(value, span, depth - 1)
    return scalar(as_node(value, span))


def _from_items(items: Items, span: Span, depth: int) -> Data:
    if all(isinstance(item, CONSTANTS) for item in items.items):
        return scalar(Constant(span=span, value=tuple(items.items)))
    are_records = all(isinstance(item, Entries) for item in items.items)
    if not items.open and not (are_records and not any(data.rows for data in data_in(items))):
        return _tuple_row([as_data(operand(item), span, depth) for item in items.items], span)
    varying = [item for item in items.items if not isinstance(item, CONSTANTS)]
    parts = [as_data(operand(item), span, depth) for item in varying]
    is_blocks = any(part.slid or (part.rows and not part.one_row) for part in parts)
    parts = [collected(part, part.rows.span if part.rows else span) for part in parts]
    lead = next((part for part in parts if part.rows is not None), parts[0])
    whole = lead.like()
    if len(parts) > 1 and all(part.columns.keys() == lead.columns.keys() for part in parts):
        whole.columns = {
            key: Map(
                span=span,
                rows=lead.rows,
                inputs=tuple(part.columns[key] for part in parts),
                wide=node.wide,
                op="either",
            )
            for key, node in lead.columns.items()
        }
    elif len(parts) > 1:
        whole = lead.like(beside(parts), "value" if lead.rows is None else "frame")
    if not is_blocks and (sides := _both_sides(parts)):
        whole.rows = Stacked(span=span, parts=sides)
    whole.one_row = items.within_row and whole.rows is not None
    # A list has one item for each turn of its loop, whichever rows the items were looked up in.
    turn = known(items.turn)
    if (
        isinstance(turn, Data)
        and turn.one_row
        and turn.rows
        and whole.rows
        and not (is_blocks and is_grouped(turn.rows))
        and not any(same_table(a, b) for a in turn.rows.pieces for b in whole.rows.pieces)
    ):
        whole.rows = turn.rows
    if items.of_files and whole.rows is not None:
        whole.rows = Table(span=whole.rows.span, origin="file")  # an example for each file
    if items.copied_at is not None and whole.rows is not None and not whole.one_row:
        whole.rows = Reworked(span=items.copied_at, parent=whole.rows, how="oversampled")
    return whole


def _both_sides(parts: list[Data]) -> tuple[Rows, ...]:
    """The rows of a list that one loop filled from the training rows and another from the rest."""
    sets = tuple(dict.fromkeys(part.rows for part in parts if part.rows is not None))
    roles = {role_of(rows.name) for rows in sets}
    return sets if roles == {"train", "test"} else ()


def _tuple_row(parts: list[Data], span: Span) -> Data:
    varying = [p for p in parts if not isinstance(only_node(p), Constant)] or parts
    if len(varying) == 1:
        return varying[0].like()
    is_row = any(part.one_row or part.slid for part in parts)
    parts = [collected(p, p.rows.span) if p.slid and p.rows else p for p in parts]
    lead = next((part for part in parts if part.rows is not None), parts[0])
    columns: dict[str, Node] = {}
    layout = []
    for part in parts:
        own = beside([part]) if part in varying or part.rows else {}
        own = {unnamed() if key in columns else key: node for key, node in own.items()}
        columns |= own
        layout.append(tuple(own))
    shape: Shape = "value" if lead.rows is None else "frame"
    return Data(
        lead.rows,
        columns,
        shape,
        library=lead.library,
        one_row=is_row,
        by_position=True,
        layout=tuple(layout),
    )


def _single_number(item: Value) -> Value:
    """A frame of one row is written with a list of one value for each column."""
    is_single = isinstance(item, Items) and not item.open and len(item.items) == 1
    only = item.items[0] if isinstance(item, Items) and is_single else None
    return only if isinstance(only, int | float) else item


def _from_entries(entries: Entries, span: Span, depth: int) -> Data:
    fields = {
        as_name(key) or unnamed(): as_data(operand(_single_number(item)), span, depth)
        for key, item in entries.items.items()
    }
    for key, item in entries.by_data:
        found = as_data(item, span, depth)
        inputs = (merged(found, span), merged(some_columns(key), span))
        fields[unnamed()] = found.like({"": Map(span=span, inputs=inputs, op="lookup")})
    with_rows = (field for field in fields.values() if field.rows is not None)
    lead = min(with_rows, key=lambda field: field.one_row and is_grouped(field.rows), default=None)
    columns = {
        name: merged(collected(field, span) if field.slid else field, span)
        for name, field in fields.items()
        if not isinstance(name, AnyColumn)
    }
    for name, field in fields.items():
        if isinstance(name, AnyColumn):  # each field of a record keeps its name
            columns |= {unnamed(): node for node in settled(field, wide=True).values()}
    if lead is None:
        return Data(None, _transposed(fields, span) | columns, "frame")
    for each in fields.values():
        if lead.rows and each.rows and all(p.table.origin == "argument" for p in each.rows.pieces):
            align_rows(lead.rows, each.rows)
    if not lead.one_row and all(each.shape == "frame" for each in fields.values()):
        columns = _transposed(fields, span) | columns
    rows = lead.slid[1] if lead.slid else lead.rows
    return Data(rows, columns, "frame", one_row=lead.one_row, library="records")


def _transposed(fields: dict[str, Data], span: Span) -> dict[str, Node]:
    """A table of results, with a dict for each model, is read by the inner keys as well."""
    inner: dict[str, list[Node]] = {}
    for field in fields.values():
        for name in names_of(field) if field.shape == "frame" else ():
            inner.setdefault(name, []).append(field.columns[name])
    return {name: Map(span=span, inputs=tuple(nodes), op="either") for name, nodes in inner.items()}


def operand(value: Value) -> Value:
    """An unknown counts as a single number unless something shows it to be data."""
    value = known(value)
    if isinstance(value, Unknown) and not value.by_key and value.origin != "request":
        return scalar(as_node(value, value.span))
    return value


def as_node(value: Value, span: Span) -> Node:
    if isinstance(value, CONSTANTS):
        return Constant(span=span, value=str(value) if isinstance(value, str) else value)
    value = known(value)
    if isinstance(value, Unknown):
        if value.parameter is None:
            value.parameter = Parameter(span=value.span, name=value.name)
        return value.parameter
    if isinstance(value, Data | Items | Entries):
        return (
            merged(as_data(value, span, 1), span) if _is_shallow(value) else Map(span=span, op="")
        )
    if isinstance(value, External):
        return Constant(span=span, value=None if value.name.lower().endswith("nan") else value.name)
    if isinstance(value, Estimator):
        read_trials(value)
        return Kept(span=span, name="", estimator=value)
    return Parameter(span=span, name=value.of.name if isinstance(value, Instance) else "")


def _is_shallow(value: Value) -> bool:
    inner = value.items if isinstance(value, Items) else []
    if isinstance(value, Entries):
        inner = [*value.items.values(), *(item for _, item in value.by_data)]
    return not any(isinstance(item, Items | Entries) for item in inner)


def as_name(value: Value) -> str | None:
    """Return the text of a key or an f-string's part, with `{name}` for what is unknown."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, Unknown):
        return f"{{{value.name}}}"
    if isinstance(node := only_node(value), Parameter):
        return f"{{{node.name}}}"
    if isinstance(value, External):
        return f"{{{value.name.rpartition('.')[2]}}}"
    return None


def listed(value: Value) -> list[Value]:
    """Read an argument that may be one thing or a list of them."""
    if isinstance(value, Items):
        return [
            inner
            for item in value.items
            for inner in (item.items if isinstance(item, Items) else [item])
        ]
    return [] if value is None else [value]


def as_keywords(value: Value) -> dict[str, Value]:
    """Read a dict that a library passes on as `**keywords`."""
    return {str(k): v for k, v in value.items.items()} if isinstance(value, Entries) else {}


def as_key(value: Value, span: Span) -> Value:
    """View a dict's key as data, if it comes from rows."""
    return as_data(value, span) if any(data.rows for data in data_in(value)) else known(value)


def is_mask(key: Data) -> bool:
    nodes = list(key.columns.values())
    return bool(nodes) and getattr(only_node(key) or nodes[0], "op", "") in MASK_OPS
