"""Writing with square brackets."""

from leaklint.lineage.nodes import Constant, Lookup, Map, Statistic
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import Reworked, Rows, is_grouped
from leaklint.lineage.span import Span
from leaklint.python import selection, subsets
from leaklint.python.accumulation import carried
from leaklint.python.branches import note_write
from leaklint.python.columns import is_named, merged
from leaklint.python.computing import combine, each_column, nearby
from leaklint.python.conversion import (
    as_data,
    as_name,
    collected,
    data_in,
    is_mask,
    known,
    only_node,
    operand,
    table_of,
)
from leaklint.python.dict_items import set_entry
from leaklint.python.indexing import is_everything, is_names, located, split_key, take_rows
from leaklint.python.state import Run
from leaklint.python.values import (
    CONSTANTS,
    Bounds,
    Data,
    Entries,
    External,
    Indexer,
    Items,
    Range,
    Unknown,
    Value,
)

RANKS = External("scipy.stats.rankdata")


def set_item(run: Run, owner: Value, key: Value, value: Value, span: Span) -> None:
    if isinstance(owner, Unknown) and known(owner) is owner:
        name = as_name(key)
        if name is not None and not any(data.rows for data in data_in(value)):
            owner.member(name, span, by_key=True)
            if owner.members is not None and not isinstance(value, Data):
                owner.members[name] = value
            return
        owner = table_of(owner)
    owner = known(owner)
    if isinstance(owner, Entries):
        if isinstance(key, str) and isinstance(value, (*CONSTANTS, Data)):
            note_write(run, owner, key)
        set_entry(owner, key, carried(run, owner, key, value, span), span)
    elif isinstance(owner, Items):
        if isinstance(key, int) and not owner.open and -len(owner.items) <= key < len(owner.items):
            owner.items[key] = value
        elif not isinstance(value, CONSTANTS):
            owner.items, owner.open, owner.data = [*owner.items[-8:], value], True, None
    elif isinstance(owner, Indexer):
        tests = (each.test for each in run.conditions)
        test = next((each for each in tests if isinstance(each, Data) and each.one_row), None)
        if test is not None and _has_column(owner.data, key):
            # The rows that fail the test keep what they have.
            value = combine("if", [test, value, located(owner, key, span)], span)
        elif isinstance(value, int | float) and (of_group := _group_test(run)) is not None:
            value = combine("if", [of_group, value], span)
        write(owner.data, *split_key(key), value, span)
    elif isinstance(owner, Data):
        key = known(key)
        is_pair = isinstance(key, Items) and key.kind == "tuple"
        if _marks_places(owner, key, value):
            owner.become(each_column(as_data(key, span), "marked", span))
            owner.one_row = True
        elif (ranked := _ranked_by(owner, key, value)) is not None:
            owner.become(as_data(run.call(RANKS, [ranked], {}, span), span))
        elif (
            is_pair
            or isinstance(key, Bounds)
            or (isinstance(key, Data) and not is_names(key, owner))
        ):
            write(owner, *split_key(key), value, span)
        elif owner.shape == "column" and not owner.one_row:
            write(owner, key, Bounds(), value, span)
        else:
            is_default = isinstance(value, (*CONSTANTS, External)) and any(
                not c.is_loop for c in run.conditions
            )
            if is_default and not owner.one_row and _may_hold(run, owner, key):
                return  # a stand-in, for when the column is missing
            rows = owner.rows if owner.library == "records" else None
            if isinstance(value, Range) or getattr(value, "shape", "") == "index":
                value = _ranks(owner, span) or value
            selection.assign(owner, key, _stored(value, span), span, rows)


def _marks_places(vector: Data, key: Value, value: Value) -> bool:
    """`flags[codes] = 1`, in one row's blank vector, encodes that row's words."""
    if not isinstance(only_node(vector), Constant) or not isinstance(value, int | float):
        return False
    return isinstance(key, Data) and key.one_row and isinstance(only_node(key), Lookup)


def _ranked_by(blank: Data, key: Value, value: Value) -> Data | None:
    """`ranks[argsort(values)] = arange(n)` ranks the values."""
    order = only_node(key)
    if order is None or not is_op(order, "argsort") or not isinstance(only_node(blank), Constant):
        return None
    is_numbering = all(each.shape == "index" or each.rows is None for each in data_in(value))
    return as_data(key, order.span).like({"": order.inputs[0]}) if is_numbering else None


def _may_hold(run: Run, frame: Data, key: Value) -> bool:
    is_open = not all(map(is_named, frame.columns)) and run.conditions[-1].is_absence
    return isinstance(key, str) and (key in frame.columns or is_open)


def _group_test(run: Run) -> Data | None:
    """A number that is written where a group's summary passes a test tells of that summary."""
    tests = (each.test for each in run.conditions if isinstance(each.test, Data))
    for test in (each for each in tests if each.rows is None):
        summaries = nearby(list(test.columns.values()), Statistic)
        if any(each.keys and each.function != "count" for each in summaries):
            return test
    return None


def _ranks(frame: Data, span: Span) -> Data | None:
    """Numbering the rows of a sorted table of categories ranks them by what sorted it."""
    rows = frame.rows
    if not isinstance(rows, Reworked) or rows.how != "sorted" or not is_grouped(rows):
        return None
    return frame.like({"": Map(span=span, rows=rows, inputs=rows.keys, op="rank")}, "column")


def _has_column(frame: Data, key: Value) -> bool:
    name = split_key(key)[1]
    return isinstance(name, str) and name in frame.columns


def _stored(value: Value, span: Span) -> Data:
    data = as_data(value if isinstance(value, Unknown) else operand(value), span)
    return collected(data, span) if data.slid else data


def write(frame: Data, row_key: Value, column_key: Value, value: Value, span: Span) -> None:
    """Set some columns on some rows."""
    data = _stored(operand(value), span)
    rows: Rows | None = None
    row_key = known(row_key)
    if not is_everything(row_key):
        if frame.rows is None:
            frame.rows = getattr(row_key, "rows", None) or data.rows
        is_mask_given = isinstance(row_key, Data) and is_mask(row_key)
        rows = take_rows(frame.like(shape="column") if is_mask_given else frame, row_key, span).rows
        data = subsets.laid_over(data, rows, span)
        is_whole_rows = frame.shape != "column" and is_everything(column_key)
        if (
            isinstance(row_key, Data)
            and row_key.rows is not None
            and is_mask(row_key)
            and not is_whole_rows
        ):
            data = combine("if", [row_key, data], span)
    if frame.shape == "unknown" and isinstance(column_key, str | Items | Unknown):
        frame.shape = "frame"
    if frame.shape != "frame" and len(frame.columns) == 1:
        ((name, old),) = frame.columns.items()
        new = merged(data, span)
        new = new if rows is None else subsets.only_for(new, rows, span)
        inputs = (new,) if rows is None and is_everything(row_key) else (new, old)
        frame.columns[name] = Map(span=span, inputs=inputs, wide=old.wide, op="either")
        write_back(frame, span)
        return
    is_named = isinstance(column_key, str | Unknown | Items) and not isinstance(column_key, Bounds)
    key = column_key if is_named else selection.any_column()
    selection.assign(frame, key, each_column(data, "same", span), span, rows)


def write_back(view: Data, span: Span) -> None:
    """A change to `frame[column]` in place is meant for the frame."""
    if view.view_of is not None and (view.shape == "column" or _is_computed_name(view.view_of[1])):
        frame, key = view.view_of
        selection.assign(frame, key, view, span)
        write_through(frame, key, span)


def _is_computed_name(key: Value) -> bool:
    """Such as each name in a table of the columns that have gaps."""
    return isinstance(key, Data) and key.rows is None and key.shape == "value"


def write_through(part: Data, key: Value, span: Span) -> None:
    """A slice of a frame's rows shares their values, so a change in place shows in the frame."""
    if part.slice_of is not None and isinstance(key, str):
        selection.assign(part.slice_of, key, selection.select(part, key, span), span, part.rows)
