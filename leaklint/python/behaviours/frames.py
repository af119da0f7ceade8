"""Builds frames, and chooses, adds and renames their columns."""

from typing import Any

from leaklint.lineage.names import names_a_time
from leaklint.lineage.nodes import Constant, Map, Node, Parameter
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import Side, Table, is_grouped
from leaklint.python.accumulation import chosen_under_conditions
from leaklint.python.attributes import rename_all
from leaklint.python.behaviours.groups import keys_of
from leaklint.python.behaviours.rowwise import as_encoder
from leaklint.python.behaviours.times import mark_series
from leaklint.python.columns import (
    beside,
    column,
    doubted,
    is_named,
    merged,
    names_of,
    settled,
    some_columns,
    unnamed,
)
from leaklint.python.computing import combine, each_column, look_up
from leaklint.python.conversion import (
    as_data,
    as_name,
    collected,
    data_in,
    is_own_file,
    known,
    listed,
    table_of,
)
from leaklint.python.indexing import take_rows
from leaklint.python.item_writing import write
from leaklint.python.operators import resolve
from leaklint.python.selection import assign, choice_behind, chosen_with, column_names, drop, select
from leaklint.python.state import Call, behaviour
from leaklint.python.subsets import complement, index_of, on, reworked
from leaklint.python.values import (
    CONSTANTS,
    AnyColumn,
    Data,
    Deferred,
    Entries,
    External,
    Function,
    Items,
    Partial,
    Range,
    Unknown,
    Value,
)


@behaviour
def frame(call: Call) -> Value:
    source, span = call.get("data"), call.span
    while (
        isinstance(source, Items)
        and len(source.items) == 1
        and not source.open
        and isinstance(source.items[0], Unknown)
    ):
        source = source.items[0]
    if isinstance(source, Unknown) and known(source) is source:
        source = table_of(source)
    if call.keywords.get("orient") == "index" and isinstance(source, Entries):
        rows = list(source.items.values())
        source = table_of(rows[0]) if len(rows) == 1 and isinstance(rows[0], Unknown) else source
    is_series = call.flag("series")
    if is_series and is_own_file(source):
        return as_data(source, span).like()
    data = collected(as_data(source, span), span) if source is not None else Data(None, {}, "frame")
    data.slid, data.context, data.library = None, None, call.option("gives", "pandas")
    index = known(call.get("index"))
    is_literal = all(not node.inputs for node in data.columns.values())
    if data.rows is None and isinstance(index, Data) and index.rows is not None:
        data.rows = index.rows
    elif data.rows is None and data.columns and (is_literal or call.run.journal.serving):
        is_collected = isinstance(source, Items) and source.open
        is_read = is_collected and any(isinstance(n, Parameter) for n in data.columns.values())
        is_request = call.run.journal.serving and not _has_several_rows(source)
        origin: Any = "request" if is_request else "derived" if is_read else "literal"
        data.rows = Table(span=span, origin=origin)
    is_numbering = isinstance(source, Range) or getattr(source, "shape", "") == "index"
    if is_series and is_numbering and (codes := as_encoder(index)):
        data.columns = {"": codes}
    if is_series:
        data.columns = data.columns or {"": Constant(span=span, value=None)}
        data.shape = "column" if data.rows else "value"
        if isinstance(name := call.get("name"), str):
            data.columns = {name: merged(data, span)}
        return data
    data.shape = "frame"
    names = call.get("columns")
    if isinstance(names, Data):
        data.columns = {key or unnamed(): node for key, node in data.columns.items()}
    is_spelled_out = isinstance(names, Items) and not any(
        isinstance(n, AnyColumn) for n in names.items
    )
    if isinstance(source, Entries) and is_spelled_out:
        return select(data, names, span)
    if is_spelled_out and data.columns:
        rename_all(data, names, span)
    elif names is not None and not isinstance(names, Items):
        data.certainty = "unknown"
    return data


def _has_several_rows(source: Value) -> bool:
    """Whether a table is written out in the code, as a list of constants for each column."""
    lists = list(source.items.values()) if isinstance(source, Entries) else []
    return bool(lists) and all(
        len(listed(each)) > 1 and all(isinstance(item, CONSTANTS) for item in listed(each))
        for each in lists
    )


@behaviour
def columns(call: Call) -> Value:
    data = call.data
    is_summary = data.shape == "column" and is_grouped(data.rows) and not data.one_row
    return index_of(data, call.span) if is_summary else column_names(data)


@behaviour
def types(call: Call) -> Value:
    """`dtypes`: indexed by the column names, and telling nothing of the values."""
    names = column_names(some_columns(call.data))
    return Items(names.items, "columns", of_types=True)


@behaviour
def index(call: Call) -> Value:
    return index_of(call.data, call.span)


@behaviour
def set_index(call: Call) -> Value:
    data = call.data
    keys = keys_of(call, data, call.get("keys"))
    result = (
        drop(data, Items(list(keys)), call.span) if call.get("drop", True) is True else data.like()
    )
    result.index = keys
    if any(map(names_a_time, keys)):
        mark_series(result)
    return result


@behaviour
def reset_index(call: Call) -> Value:
    result = call.data.like()
    name = call.get("name")
    if isinstance(name, str):
        result.columns = {name: merged(result, call.span)}
    if call.get("drop") is not True:
        kept = {key: node for key, node in result.index.items() if key and is_named(key)}
        result.columns = kept | result.columns
        result.shape, result.first_column = "frame", None
    result.index = {}
    rows = result.rows
    is_sample = isinstance(rows, Side) and (rows.split, 1) not in rows.parent.derived
    return reworked(result, "renumbered", call.span) if is_sample else result


@behaviour
def drop_(call: Call) -> Value:
    data, span = call.data, call.span
    if data.library in ("polars", "spark") or (
        len(call.arguments) > 2 and not call.is_across and isinstance(call.arguments[2], str)
    ):
        names = [
            each
            for value in (*call.arguments[1:], call.keywords.get("columns"))
            for each in listed(resolve(value, data))
        ]
        is_open = any(isinstance(value, Items) and value.open for value in call.arguments)
        return drop(
            data,
            Items(
                [next(iter(n.columns), "") if isinstance(n, Data) and n.rows else n for n in names],
                open=is_open,
            ),
            span,
        )
    labels = known(call.get("labels", call.keywords.get("index")))
    if "columns" in call.keywords or call.is_across:
        kept = drop(data, call.keywords.get("columns", labels), span)
        return chosen_under_conditions(call.run, kept, span)
    if data.rows is None and data.shape != "frame":
        return data.like()
    if data.rows is None or (
        isinstance(labels, str | Items)
        and all(isinstance(n, str) for n in listed(labels))
        and data.shape != "column"
    ):
        return drop(data, labels, span)
    if isinstance(labels, Data) and labels.rows is not None:
        return on(data, complement(data.rows, labels.rows, span, by_index=True))
    return data.like()


@behaviour
def delete(call: Call) -> Value:
    data, chosen = call.data, known(call.get("labels"))
    if call.is_across:
        kept = chosen_with(some_columns(data), [choice_behind(chosen, call.span)], call.span)
        return chosen_under_conditions(call.run, kept, call.span)
    if isinstance(chosen, Data) and chosen.rows is not None and data.rows is not None:
        return on(data, complement(data.rows, chosen.rows, call.span))
    return take_rows(data, call.unknown(), call.span)


@behaviour
def pop(call: Call) -> Value:
    data, name = call.data, call.get("name")
    taken = select(data, name, call.span)
    taken.view_of = None
    shared, rest = data.columns, drop(data, name, call.span)
    if data.library == "records":
        # The record is in every list that it was put in.
        left = settled(rest, wide=True)
        shared.clear()
        shared |= left
        rest.columns = shared
    data.become(rest)
    return taken


@behaviour
def get(call: Call) -> Value:
    data, key = call.data, known(call.get("key"))
    if getattr(key, "origin", "") == "request" and is_grouped(data.rows):
        key = as_data(key, call.span)
    if data.shape == "column" and not data.one_row and any(d.one_row for d in data_in(key)):
        key = as_data(key, call.span)
        if key.rows is not None and len(key.columns) == len(data.index) > 1:
            return look_up(data, key, call.span)
    found = (
        take_rows(data, key, call.span)
        if isinstance(key, Data) or (data.shape == "column" and not data.one_row)
        else select(data, key, call.span)
    )
    default = call.get("default")
    return found if default is None else call.run.method(found, "fillna", [default], {}, call.span)


@behaviour
def insert(call: Call) -> Value:
    data, name = call.data, call.get("name")
    if call.get("value") is None:
        return None  # one more item of a list
    assign(data, name, as_data(call.get("value"), call.span), call.span)
    if call.get("loc") == 0 and isinstance(name, str):
        data.first_column, data.last_column = name, None
    return None


@behaviour
def set_cell(call: Call) -> Value:
    write(call.data, call.get("row"), call.get("column"), call.get("value"), call.span)
    return call.data


@behaviour
def update(call: Call) -> Value:
    data, other = call.data, known(call.get("other"))
    fields = (dict(other.items) if isinstance(other, Entries) else {}) | dict(call.keywords.items())
    if isinstance(other, Data):
        fields |= {name: column(other, name, call.span) for name in names_of(other)}
    for name, value in fields.items():
        assign(
            data,
            name,
            as_data(value, call.span),
            call.span,
            data.rows if data.library == "records" else None,
        )
    for name, node in other.columns.items() if isinstance(other, Data) else ():
        if is_named(name) and is_op(node, "maybe"):
            data.columns[name] = doubted(data.columns[name])
    return None


def _computed(call: Call, data: Data, value: Value) -> Data:
    if isinstance(value, Function | Partial):
        value = call.run.call(value, [data], {}, call.span)
    return as_data(resolve(value, data), call.span)


@behaviour
def with_columns(call: Call) -> Value:
    """`assign`, `with_columns`, `withColumn` and `withColumns`."""
    data = call.data
    result = data.like()
    arguments = call.arguments[1:]
    named: dict[Value, Value] = {k: v for k, v in call.keywords.items() if k != "**"}
    if call.flag("one") and len(arguments) == 2:
        named, arguments = {arguments[0]: arguments[1]}, []
    for value in (each for argument in arguments for each in listed(argument)):
        if isinstance(value, Entries):
            named |= value.items
        elif isinstance(value, Deferred | Data):
            made = _computed(call, data, value)
            names = column_names(made) if len(made.columns) > 1 else next(iter(made.columns), "")
            assign(result, names, made, call.span)
    for name, value in named.items():
        seen = result if isinstance(value, Function | Partial) else data
        assign(result, name, _computed(call, seen, value), call.span)
    return result


@behaviour
def select_(call: Call) -> Value:
    data = call.data
    items = [each for value in call.arguments[1:] for each in listed(value)]
    if len(items) == 1 and getattr(items[0], "shape", "") == "index":  # as in Hugging Face's sets
        return take_rows(data, items[0], call.span)
    is_open = any(isinstance(value, Items) and value.open for value in call.arguments[1:])
    names = [item for item in items if not isinstance(item, Deferred | Data) and item != "*"]
    is_open &= bool(names) and not isinstance(items[-1], Deferred)  # of which more may follow
    result = data.like() if "*" in items else select(data, Items(names, open=is_open), call.span)
    made = [_computed(call, data, item) for item in items if isinstance(item, Deferred | Data)]
    made += [
        (part := _computed(call, data, value)).like({name: merged(part, call.span)})
        for name, value in call.keywords.items()
    ]
    result.columns |= beside(made)
    if made and not names and all(part.rows is None or is_grouped(part.rows) for part in made):
        result.rows = made[0].rows
    if call.flag("one"):
        result.shape = "column"
    return result


@behaviour
def col(call: Call) -> Value:
    names = [each for value in call.arguments for each in listed(value)]

    def compute(data: Data) -> Value:
        if call.flag("excludes"):
            return drop(data, Items(names), call.span)
        if not names or names == ["*"]:
            return data.like()
        if any(isinstance(name, External) or str(name).startswith("^") for name in names):
            return some_columns(data)
        return select(data, names[0] if len(names) == 1 else Items(names), call.span)

    return Deferred(compute)


TEXT_TYPES = ("object", "O", "category", "string")
OF_NUMBERS = ("clip", "-", "/", "log", "log1p", "sqrt")


@behaviour
def by_type(call: Call) -> Value:
    def mentions_numbers(value: Value) -> bool:
        texts = [each.name if isinstance(each, External) else str(each) for each in listed(value)]
        return any(word in text for text in texts for word in ("number", "float"))

    included, excluded = call.get("include"), call.get("exclude")
    keeps_numbers = (
        mentions_numbers(included)
        if included
        else not mentions_numbers(excluded) and isinstance(excluded, str | Items)
    )
    chosen = some_columns(call.data, "numeric" if keeps_numbers else "unknown")
    if included is None or any(each not in TEXT_TYPES for each in listed(included)):
        return chosen
    numbers = [name for name in names_of(chosen) if is_op(call.data.columns[name], *OF_NUMBERS)]
    chosen.columns = {name: node for name, node in chosen.columns.items() if name not in numbers}
    chosen.dropped |= set(numbers)
    return chosen


@behaviour
def reindex(call: Call) -> Value:
    names = call.get("columns", call.get("labels") if call.is_across else None)
    keys = known(call.get("labels"))
    if names is None and isinstance(keys, Data) and is_grouped(call.data.rows) and keys.rows:
        found, fallback = take_rows(call.data, keys, call.span), call.keywords.get("fill_value")
        return found if fallback is None else combine("fill", [found, fallback], call.span)
    if names is None:
        return each_column(call.data, "same", call.span)  # with gaps, in any new rows
    chosen = select(call.data, names if isinstance(names, Items) else Items([None]), call.span)
    return each_column(chosen, "aligned", call.span)


@behaviour
def reshaped(call: Call) -> Value:
    """A new layout, in which rows and columns can no longer be told."""
    data = call.data
    node = Map(
        span=call.span,
        rows=data.rows,
        inputs=(merged(some_columns(data), call.span),),
        op=call.op,
        opaque=True,
    )
    if data.rows is None or data.library == "array":
        return data.like()
    columns: dict[str, Node] = {unnamed(): node}
    if call.op == "melt":
        kept = select(data, Items(listed(call.keywords.get("id_vars"))), call.span)
        rest = merged(drop(data, Items([*names_of(kept)]), call.span), call.span)
        value = Map(span=call.span, rows=data.rows, inputs=(rest,), op="field")
        name = as_name(call.keywords.get("value_name")) or "value"
        other = as_name(call.keywords.get("var_name")) or "variable"
        columns = kept.columns | {
            other: Map(span=call.span, rows=data.rows, op="index"),
            name: value,
        }
    return Data(data.rows, columns, "frame", index=data.index, library=data.library)


@behaviour
def align_(call: Call) -> Value:
    sides = (call.data, as_data(call.get("other"), call.span))
    return Items([each_column(some_columns(side), "aligned", call.span) for side in sides], "tuple")


@behaviour
def as_dict(call: Call) -> Value:
    result = call.data.like()
    if call.get("orient") == "records":
        result.library = "records"
    return result


@behaviour
def as_array(call: Call) -> Value:
    names = call.get("columns")
    result = call.data.like() if names is None else select(call.data, names, call.span)
    result.library = "array"
    return result
