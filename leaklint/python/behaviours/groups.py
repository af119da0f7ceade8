"""Grouping, and functions applied to groups, columns or rows."""

from dataclasses import replace

from leaklint.lineage.nodes import Join, Lookup, Map, Node, Window, ancestry
from leaklint.lineage.predicates import SPLITS_TEXT
from leaklint.lineage.span import Span
from leaklint.python.behaviours.rowwise import for_each_row
from leaklint.python.columns import beside, column, column_node, merged, unnamed, unqualified
from leaklint.python.computing import aggregate, each_column, grouping, nearby
from leaklint.python.conversion import as_data, as_name, as_node, data_in, known, listed
from leaklint.python.operators import resolve
from leaklint.python.selection import select
from leaklint.python.state import Call, behaviour
from leaklint.python.subsets import align_arguments, filtered, laid_over, on
from leaklint.python.values import (
    Context,
    Data,
    Deferred,
    Entries,
    External,
    Function,
    Items,
    Unknown,
    Value,
    two_levels,
)


def keys_of(call: Call, data: Data, by: Value) -> dict[str, Node]:
    keys: dict[str, Node] = {}
    for key in by if isinstance(by, list) else listed(by):
        key = known(resolve(key, data))
        if isinstance(key, Unknown) and data.shape == "column":
            key = as_data(key, call.span)
        if isinstance(key, Data) and key.rows is not None:
            align_arguments(key.rows, data.rows)
            name = next(iter(key.columns)) if len(key.columns) == 1 else unnamed()
            keys[name] = merged(key, call.span)
        elif (text := as_name(key)) is not None:
            keys[unqualified(data, str(text))] = column_node(data, text, call.span)
        else:
            keys[unnamed()] = Map(span=call.span, rows=data.rows, op="index")
    return keys


def _holds_parts(data: Data) -> bool:
    """Whether each row was exploded into its words, which keep that row's index."""
    steps = nearby(list(data.columns.values()), Map) if data.shape == "column" else []
    return any(each.op in SPLITS_TEXT for each in steps)


@behaviour
def group(call: Call) -> Value:
    data = call.data.like()
    by = [each for value in call.arguments[1:] for each in listed(value)] or listed(
        call.keywords.get("by", call.keywords.get("level"))
    )
    if call.keywords.get("level") == 0 and not data.index and _holds_parts(data):
        data.one_row = True
        return data
    keys = keys_of(call, data, by) or dict(data.index)
    data.one_row, data.slid = False, None
    data.shape = "frame" if data.shape == "unknown" else data.shape
    data.context = Context(keys, collapses=True) if keys else None
    return data


def within_groups(data: Data) -> Data:
    inner = data.like()
    if data.context is not None and data.context.collapses:
        inner.context = Context(data.context.keys)
    return inner


def _applied(call: Call, data: Data, function: Value) -> Data:
    """Apply one function, or the method that a string names."""
    if isinstance(function, str):
        if call.run.library.member("method", function, data.library) is None:
            return aggregate(data, function, call.span)
        return as_data(call.run.method(data, function, [], {}, call.span), call.span)
    if data.context is not None and data.context.reach is not None:
        return aggregate(_part_read(call, data, function), "apply", call.span)
    extra = (
        [*call.arguments[2:], *listed(call.keywords.get("args"))] if call.spec.does != "agg" else []
    )
    named = (
        {
            k: v
            for k, v in call.keywords.items()
            if k not in ("axis", "args", "func", "include_groups")
        }
        if call.spec.does != "agg"
        else {}
    )
    result = known(call.run.call(function, [within_groups(data), *extra], named, call.span))
    if not isinstance(result, Data) and not any(data_in(result)):
        return each_column(data, "apply", call.span, opaque=True)
    return as_data(result, call.span)


def _part_read(call: Call, data: Data, function: Value) -> Data:
    """End a rolling window at the last of its rows that the user's function reads."""
    context, own = data.context, set(data.columns.values())
    if context is None or context.reach is None or not isinstance(function, Function):
        return data
    result = call.run.call(function, [data.like(shape="column")], {}, call.span)
    made = [node for each in data_in(result) for node in each.columns.values()]
    readers = [node for node in ancestry(made) if not own.isdisjoint(node.inputs)]
    ends = [node.reach.last for node in readers if isinstance(node, Window)]
    if not ends or len(ends) < len(readers) or not own.isdisjoint(made) or context.descending:
        return data
    part = data.like()
    part.context = replace(context, reach=context.reach._replace(last=max(ends)))
    return part


def _per_group(result: Data, data: Data, span: Span) -> Data:
    """A single value for each group is a table with a row for each."""
    context = data.context
    if context is None or not context.collapses or data.rows is None:
        return result
    if result.library == "records" and result.context is not None:  # each group's values
        result = aggregate(result, "list", span)
        result.library = data.library
    result = result.like()
    result.context = None
    if result.rows is None:
        result.rows, result.index = grouping(data.rows, context, span), dict(context.keys)
        result.shape = "column" if result.shape == "value" else result.shape
    return result


@behaviour
def agg(call: Call) -> Value:
    data, span = call.data, call.span
    outputs: list[tuple[str | None, Data]] = []

    def add(name: str | None, source: Data, function: Value) -> None:
        if isinstance(function, Items) and function.kind == "tuple" and len(function.items) == 2:
            name, function = as_name(function.items[0]), function.items[1]
        value = resolve(function, source)
        result = (
            value
            if isinstance(value, Data) and value is not function
            else _applied(call, source, function)
        )
        outputs.append((name, _per_group(result, source, span)))

    for spec in call.arguments[1:] or listed(call.keywords.get("func")):
        if isinstance(spec, Entries):
            for key, functions in spec.items.items():
                source = data if data.shape == "column" else column(data, str(key), span)
                for function in functions.items if isinstance(functions, Items) else [functions]:
                    is_one = not isinstance(functions, Items) and data.library != "spark"
                    add(
                        str(key) if is_one else two_levels(str(key), _label(function)),
                        source,
                        function,
                    )
        elif isinstance(spec, Items):
            for function in spec.items:
                add(_label(function) if data.shape == "column" else None, data, function)
        else:
            add(None, data, spec)
    for name, spec in call.keywords.items():
        if isinstance(spec, Items) and len(spec.items) == 2:
            add(name, select(data, spec.items[0], span), spec.items[1])
        elif name not in ("axis", "func", "**"):
            add(name, data, spec)
    if not outputs or "**" in call.keywords:
        outputs.append((None, aggregate(each_column(data, "maybe", span), "agg", span)))
    if len(outputs) == 1 and outputs[0][0] is None and data.library not in ("spark", "polars"):
        return outputs[0][1]
    parts = [
        part if name is None else part.like({name: merged(part, span)}) for name, part in outputs
    ]
    lead = next((part for part in parts if part.rows is not None), parts[0])
    return Data(lead.rows, beside(parts), "frame", index=lead.index, library=data.library)


def _label(function: Value) -> str:
    name = function.name.rpartition(".")[2] if isinstance(function, External) else function
    return name if isinstance(name, str) else "{function}"


@behaviour
def transform(call: Call) -> Value:
    """Like `agg`, but every row keeps its place."""
    data = call.data
    source = data if data.context and data.context.reach else within_groups(data)
    result = laid_over(_applied(call, source, call.get("function")), data.rows, call.span).like()
    if result.rows is None:
        join = Join(span=call.span, left=data.rows, right=None, condition=None)
        keys = tuple(data.context.keys.values()) if data.context else ()
        result.columns = {
            key: Lookup(
                span=call.span, rows=data.rows, inputs=(node, *keys), wide=node.wide, join=join
            )
            for key, node in result.columns.items()
        }
        result.rows, result.shape = data.rows, data.shape
    result.context = None
    return result


@behaviour
def apply(call: Call) -> Value:
    data, function = call.data, call.get("function")
    if data.context is not None and (data.context.collapses or data.context.reach is not None):
        return _per_group(_applied(call, data, function), data, call.span)
    if data.shape == "column" or call.is_across or data.rows is None:
        return for_each_row(call, data, function)
    # A function of each column works on the frame as it would on any one of them.
    result = _applied(call, data.like(shape="column"), function).like()
    result.shape = "frame"
    return result


@behaviour
def along_axis(call: Call) -> Value:
    named = call.keywords | {"axis": call.get("axis"), "args": Items(call.arguments[3:], "tuple")}
    return call.run.method(call.data, "apply", [call.get("function")], named, call.span)


@behaviour
def pipe(call: Call) -> Value:
    return call.run.call(
        call.get("function"), [call.data, *call.arguments[2:]], call.keywords, call.span
    )


@behaviour
def pivot(call: Call) -> Value:
    data = call.data.like()
    data.context = Context(keys_of(call, data, call.get("index")), collapses=True)
    names = call.get("values")
    values = data if names is None else select(data, Items(listed(names)), call.span)
    function = call.get("function", "mean")
    if function == "size":
        result = _applied(call, data, function)
        result.shape = "frame"
    else:
        result = aggregate(values, function if isinstance(function, str) else "agg", call.span)
    if call.get("columns") is not None:
        result.columns = {unnamed(): merged(result, call.span)}
    return result


@behaviour
def time_key(call: Call) -> Value:
    def compute(frame: Data) -> Value:
        stamps = frame.like(keys_of(call, frame, call.get("key")) or frame.index, "column")
        return stamps if call.get("freq") is None else each_column(stamps, "bucket", call.span)

    return Deferred(compute)


@behaviour
def named_aggregate(call: Call) -> Value:
    return Items([call.get("column"), call.get("aggfunc")], "tuple")


@behaviour
def each_group(call: Call) -> Value:
    one = call.data.like()
    one.context = Context(keys_of(call, one, call.get("by")))
    return Items([one], open=True)


@behaviour
def one_group(call: Call) -> Value:
    data = call.data.like()
    keys, data.context = tuple(data.context.keys.values()) if data.context else (), None
    if data.rows is None or not keys:
        return data
    test = Map(span=call.span, inputs=(keys[0], as_node(call.get("name"), call.span)), op="==")
    return on(data, filtered(data.rows, test, call.span))
