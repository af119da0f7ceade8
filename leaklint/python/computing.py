"""Row-wise maps, aggregates, windows and lookups on data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile
from math import inf
from typing import TypeVar

from leaklint.lineage.amounts import amount
from leaklint.lineage.graph import Prediction
from leaklint.lineage.names import names_a_time
from leaklint.lineage.nodes import (
    Join,
    Lookup,
    Map,
    Node,
    Reach,
    Source,
    Statistic,
    StatisticKind,
    Window,
    plain,
)
from leaklint.lineage.predicates import conjuncts, is_op, origin
from leaklint.lineage.rows import Filtered, Grouped, Rows, is_grouped, lineage_of
from leaklint.lineage.span import Span
from leaklint.python.columns import find, is_named, merged, names_of, settled
from leaklint.python.conversion import (
    as_data,
    as_node,
    known,
    only_node,
    operand,
    scalar,
    windows_of,
)
from leaklint.python.values import Context, Counter, Data, Length, Unknown, Value

Kind = TypeVar("Kind", bound=Node)
Stop = Callable[[Node], bool] | None
NEARBY = 14  # how many steps back a score or a prediction is looked for


def each_column(data: Data, op: str, span: Span, *extra: Node, opaque: bool = False) -> Data:
    return data.like(
        {
            key: Map(
                span=span,
                rows=data.rows,
                inputs=(node, *extra),
                wide=node.wide,
                op=op,
                opaque=opaque,
            )
            for key, node in data.columns.items()
        }
    )


def _rank(data: Data) -> tuple[bool, bool, bool]:
    return (data.rows is not None, not is_grouped(data.rows), _has_many(data))


def _has_many(data: Data) -> bool:
    return data.shape == "frame" or len(data.columns) > 1


def operands(values: Sequence[Value], span: Span) -> list[Data]:
    values = [known(value) for value in values]
    data = [value for value in values if isinstance(value, Data)]
    is_place = any(isinstance(only_node(each), Counter | Length) for each in data)
    # What is added to a position, or taken from a length, is a number.
    is_counted = any(isinstance(only_node(first), Counter | Length) for first in values[:1])
    return [
        scalar(as_node(value, span))
        if isinstance(value, Unknown)
        and (value.origin != "request" or is_place)
        and (is_counted or any(each.rows is not None or not value.by_key for each in data))
        else as_data(operand(value), span)
        for value in values
    ]


def on_rows(data: Data, node: Node, rows: Rows | None, span: Span) -> Node:
    """Bring one of a value's nodes to other rows, as pandas does by aligning indexes."""
    if data.rows is None or data.rows is rows:
        return node
    if is_grouped(data.rows) and rows is not None and not is_grouped(rows):
        join = Join(span=span, left=rows, right=data.rows, condition=None)
        return Lookup(span=span, rows=rows, inputs=(node,), wide=node.wide, join=join)
    if node.rows is data.rows:
        return node
    return Map(span=node.span, rows=data.rows, inputs=(node,), wide=node.wide, op="same")


def _counterpart(other: Data, key: str, span: Span) -> Node | None:
    if key in other.columns:
        return other.columns[key]
    if is_named(key):
        return find(other, key, span) if _has_many(other) else None
    return next((node for node in other.columns.values() if node.wide), None)


def _same_throughout(node: Node, slid: Reach) -> Node:
    """A figure of the current turn, such as its slice's mean, does not move along that slice."""
    if not isinstance(node, Window | Map) or not 0 < slid.last < inf:
        return node
    back = Reach(-slid.last, -slid.last)
    return Window(
        span=node.span,
        rows=node.rows,
        inputs=(node,),
        wide=node.wide,
        function="sequence",
        reach=back,
    )


def combine(op: str, values: Sequence[Value], span: Span, opaque: bool = False) -> Data:
    """Apply an operation within each row, matching columns by name and spreading single ones."""
    parts = operands(values, span)
    lead = parts[0] if len(parts) == 1 else max(parts, key=_rank)
    own = dict(lead.columns)
    others = [part for part in parts if part is not lead and _has_many(part)]
    if lead.shape == "frame":
        for name in (name for other in others for name in names_of(other) if name not in own):
            if (found := find(lead, name, span)) is not None:
                own[name] = found
    spread: dict[Data, Node] = {}
    columns: dict[str, Node] = {}
    for key, node in own.items():
        inputs = []
        for part in parts:
            match = node if part is lead else None
            if match is None and (len(own) > 1 or node.wide or key in part.columns):
                match = _counterpart(part, key, span) if part in others or node.wide else None
                if match is None and op == "fill" and part in others:
                    continue
            if match is None:
                match = spread.get(part) or spread.setdefault(part, merged(part, span))
            if lead.slid and part.one_row and not part.slid:
                match = _same_throughout(match, lead.slid[0])
            inputs.append(on_rows(part, match, lead.rows, span))
        if op == "fill" and len(inputs) == 1:
            columns[key] = node
            continue
        columns[key] = Map(
            span=span, rows=lead.rows, inputs=tuple(inputs), wide=node.wide, op=op, opaque=opaque
        )
    result = lead.like(columns)
    result.context = lead.context or next((part.context for part in parts if part.context), None)
    if result.shape == "index":
        result.shape = "column"
    return result


def nearby(nodes: Sequence[Node], kind: type[Kind], stop: Stop = None) -> list[Kind]:
    """Return the nodes of a kind that these values were made from a few steps ago."""
    found: list[Kind] = []
    level = dict.fromkeys(nodes)
    for _ in range(NEARBY):
        found += [node for node in level if isinstance(node, kind)]
        passed = (n for n in level if not isinstance(n, Statistic) and not (stop and stop(n)))
        if not (level := {i: None for n in passed for i in n.inputs[:24]}):
            break
    return found


def grouping(rows: Rows, context: Context, span: Span) -> Grouped:
    key = ("grouped", *context.keys.values())
    if key not in rows.derived:
        keys = tuple(context.keys.values())
        rows.derived[key] = Grouped(
            span=span, name=rows.name, origin="derived", parent=rows, keys=keys
        )
        rows.derived[key].timed = context.bucket is not None
    grouped: Grouped = rows.derived[key]
    return grouped


def window(data: Data, function: str, reach: Reach, span: Span) -> Data:
    context = data.context or Context()
    if context.descending:
        reach = Reach(-reach.last, -reach.first, reach.unit)
    partition = tuple(context.keys.values())
    names = tuple(context.keys) if all(map(str.isidentifier, context.keys)) else ()
    result = data.like(
        {
            key: Window(
                span=span,
                rows=data.rows,
                inputs=(node,),
                wide=node.wide,
                function=function,
                reach=reach,
                partition=partition,
                key_names=names,
                order=context.order,
            )
            for key, node in data.columns.items()
        }
    )
    if context.collapses:
        result.context = None
    elif context.reach is not None and not context.order:
        result.context = replace(context, reach=None, span=None)
    return result


def aggregate(
    data: Data, function: str, span: Span, kind: StatisticKind = "summary", negligible: bool = False
) -> Data:
    """Summarise each column over its window, its group or all of its rows."""
    if data.slid is not None:
        reach, rows = data.slid
        return Data(rows, windows_of(data, function, reach, rows, span), data.shape, one_row=True)
    if data.rows is None or data.one_row:
        return across(data, function, span)
    context = data.context or group_of_turn(data.rows)
    if context is not None and context.reach is not None:
        return window(data, function, context.reach, context.span or span)
    groups = grouping(data.rows, context, span) if context and context.keys else None
    predictions = nearby(list(data.columns.values())[:2], Prediction)
    if any(each.scored_at for each in predictions) and _meets_truth(data):
        kind = "score"
        # Signed residuals, and the largest one, describe a fit and are not quoted as its score.
        is_signed = is_op(plain(next(iter(data.columns.values()))), "-")
        for each in predictions:
            each.measured |= not is_signed and function != "max"
    columns: dict[str, Node] = {
        key: Statistic(
            span=span,
            rows=groups,
            inputs=(node,),
            wide=node.wide,
            function=function,
            learned_from=data.rows,
            keys=groups.keys if groups else (),
            key_names=frozenset(filter(is_named, context.keys)) - {""} if context else frozenset(),
            kind=kind,
            negligible=negligible,
        )
        for key, node in data.columns.items()
    }
    result = data.like(columns)
    result.index = {}
    if context is None or not context.collapses or groups is None:
        result.rows, result.shape = None, "frame" if data.shape == "frame" else "value"
        return result
    result.rows, result.context, result.index = groups, None, dict(context.keys)
    for name in context.keys if data.shape == "frame" and len(columns) > 1 else ():
        columns.pop(name, None)
    if context.bucket is not None:
        result.columns = windows_of(result, "bucket", context.bucket, groups, context.span or span)
    return result


def group_of_turn(rows: Rows | None) -> Context | None:
    """`rows[rows.city == city]`, in a loop over that column's values, is each group in turn."""
    keys: dict[str, Node] = {}
    # A group that is split has a model of its own, to which its statistics are constants.
    steps = takewhile(_is_mask, lineage_of(rows) if rows else ())
    filters = (step for step in steps if isinstance(step, Filtered))
    for test in (plain(each) for step in filters for each in conjuncts(plain(step.predicate))):
        if is_op(test, "==") and len(test.inputs) == 2:
            key, value = plain(test.inputs[0]), origin(test.inputs[1])
            value = origin(value.inputs[0]) if is_op(value, "labels") else value
            is_listed = isinstance(value, Statistic) and value.function in ("unique", "set")
            if (
                isinstance(key, Source)
                and key.column
                and key is (plain(value.inputs[0]) if is_listed else value)
            ):
                keys[key.column] = key
    return Context(keys) if keys else None


def _is_mask(step: Rows) -> bool:
    return isinstance(step, Filtered) and step.ends is None and not step.by_time


def _meets_truth(data: Data) -> bool:
    """A summary of predictions alone, such as their largest, is no score."""
    nodes = nearby(list(data.columns.values())[:2], Node)
    return any(node.rows is not None and not isinstance(node, Map | Prediction) for node in nodes)


def across(data: Data, function: str, span: Span) -> Data:
    """Summarise the columns within each row."""
    node = Map(span=span, rows=data.rows, inputs=tuple(settled(data).values()), op=function)
    return data.like({"": node}, "value" if data.rows is None else "column")


def matching(left: Sequence[Node], right: Sequence[Node], span: Span) -> Node | None:
    tests = tuple(Map(span=span, inputs=pair, op="==") for pair in zip(left, right, strict=False))
    return Map(span=span, inputs=tests, op="and") if len(tests) > 1 else next(iter(tests), None)


def moved_by(key: Node) -> float:
    """How far a key was moved forward, as in `month += 1` before a join that makes a lag."""
    key = plain(key)
    if not isinstance(key, Map) or key.op not in ("+", "-") or len(key.inputs) != 2:
        return 0
    if any(each.rows is not None for each in key.inputs[1:]):
        return 0
    step = amount(key.inputs[1])
    return (step.offset if step.base is None else 1) * (1 if key.op == "+" else -1)


def look_up(table: Data, key: Data, span: Span, is_whole: bool = False) -> Data:
    """Give each row of `key` the value that `table` holds for it or, if whole, all its columns."""
    value, own = merged(table, span), merged(key, span)
    is_composite = is_op(own, "index", "array") and len(own.inputs) == len(table.index) > 1
    keys = own.inputs if is_composite else (own,)
    condition = matching(keys, list(table.index.values()), span)
    is_timed = any(map(names_a_time, table.index)) or any(
        isinstance(getattr(each, "value", None), timedelta) for key in keys for each in key.inputs
    )
    if is_timed and (lag := sum(map(moved_by, keys))) < 0:
        value = Window(
            span=span,
            rows=table.rows,
            inputs=(value,),
            function="shift",
            reach=Reach(lag, lag),
            partition=tuple(table.index.values()),
        )
    join = Join(span=span, left=key.rows, right=table.rows, condition=condition)
    if is_whole and not isinstance(value, Window):
        columns: dict[str, Node] = {
            name: Lookup(span=span, rows=key.rows, inputs=(node, own), wide=node.wide, join=join)
            for name, node in settled(table, wide=True).items()
        }
        return key.like(columns, "frame")
    found = Lookup(span=span, rows=key.rows, inputs=(value, own), join=join)
    name = next(iter(key.columns), "") if len(key.columns) == 1 else ""
    return key.like({name: found}, "value" if key.rows is None else "column")
