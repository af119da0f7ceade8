"""Joins and concatenation."""

from dataclasses import replace
from math import inf
from typing import Any

from leaklint.lineage.names import names_a_time
from leaklint.lineage.nodes import Join, Lookup, Map, Node, Reach, Source, Window
from leaklint.lineage.rows import Joined, Rows, Side, Table, is_grouped, is_written_out, overlap
from leaklint.lineage.span import Span
from leaklint.python.behaviours.groups import keys_of
from leaklint.python.behaviours.times import mark_series
from leaklint.python.columns import beside, is_named, merged, settled, unnamed
from leaklint.python.computing import matching, moved_by, on_rows
from leaklint.python.conversion import (
    as_data,
    as_name,
    collected,
    data_in,
    is_per_row,
    known,
    listed,
    only_node,
)
from leaklint.python.model_inputs import table
from leaklint.python.operators import resolve
from leaklint.python.stacking import stack
from leaklint.python.state import Call, behaviour
from leaklint.python.subsets import (
    align,
    align_arguments,
    complement,
    index_of,
    on,
    only_for,
    padded_in_front,
    unknown_rows,
)
from leaklint.python.values import CONSTANTS, Data, Deferred, Entries, Items, Value


def _keys(call: Call, left: Data, right: Data) -> tuple[dict[str, Node], dict[str, Node]]:
    shared = call.get("on")
    if shared is None and call.get("left_on") is None:
        names = right.index or {
            k: n for k, n in right.columns.items() if k in left.columns and is_named(k)
        }
        if call.flag("by_index") or call.get("left_index") is True:
            return dict(index_of(left, call.span).columns), dict(index_of(right, call.span).columns)
        shared = Items([name for name in names if name and is_named(name)])
    by = listed(call.get("by"))
    ours = keys_of(
        call, left, [*listed(call.get("left_on", shared)), *by, *listed(call.get("left_by"))]
    )
    if call.flag("by_index") or call.get("right_index") is True:
        return ours, dict(right.index)
    return ours, keys_of(
        call, right, [*listed(call.get("right_on", shared)), *by, *listed(call.get("right_by"))]
    )


@behaviour
def join(call: Call) -> Value:
    """The left rows are kept, and the right columns are looked up for them."""
    span = call.span
    left, right = table(call.get("data"), span), table(call.get("right"), span)
    if call.get("how") in ("anti", "left_anti", "leftanti") and left.rows and right.rows:
        return on(left, complement(left.rows, right.rows, span))
    tests = [each for each in listed(call.get("on")) if isinstance(each, Data | Deferred)]
    ours: dict[str, Node] = {}
    theirs: dict[str, Node] = {}
    if tests:
        both = left.like(beside([left, right]))
        parts = tuple(merged(as_data(resolve(test, both), span), span) for test in tests)
        condition: Node | None = Map(span=span, inputs=parts, op="and")
    else:
        ours, theirs = _keys(call, left, right)
        condition = matching(list(ours.values()), list(theirs.values()), span)
    is_calendar = right.rows is not None and (left.rows is None or _is_list_of_times(left))
    is_swapped = (call.get("how") in ("right", "right_outer") or is_calendar) and not tests
    if is_swapped:
        left, right, ours, theirs = right, left, theirs, ours
    if len(theirs) == 1 and names_a_time(next(iter(theirs))) and not is_grouped(right.rows):
        mark_series(right)  # it has one row for each time
    direction: Any = call.get("direction", "backward") if call.flag("as_of") else None
    link = Join(
        span=span,
        left=left.rows,
        right=right.rows,
        condition=condition,
        is_by_expression=bool(tests),
        as_of=direction if direction in (None, "forward", "nearest") else "backward",
    )
    lag = sum(map(moved_by, theirs.values())) - sum(map(moved_by, ours.values()))
    if lag < 0 and not (left.rows and right.rows and overlap(left.rows.pieces, right.rows.pieces)):
        lag = 0  # the left side was delayed, which reads nothing ahead
    result = left.like(settled(left, wide=True), "frame")
    result.dropped, result.context = frozenset(), None
    if tests and left.rows is not None:  # later code may name the right frame's own columns
        result.rows = Joined(span=span, name=left.rows.name, parent=left.rows, join=link)
    elif _keeps_one_side(call, left, right) and left.rows is not None:
        result.rows = unknown_rows(left.rows, Map(span=span, rows=right.rows, op="index"), span)
    given = call.get("suffixes")
    suffixes = (
        [as_name(each) or "" for each in listed(given)]
        if given
        else [
            call.option("left_suffix"),
            as_name(call.get("suffix")) or call.option("right_suffix"),
        ]
    )
    for key, node in settled(right, wide=True).items():
        if key in ours and key in theirs:
            continue
        if lag:
            node = Window(
                span=span,
                rows=right.rows,
                inputs=(node,),
                wide=node.wide,
                function="shift",
                reach=Reach(-lag, -lag),
                partition=tuple(theirs.values()),
            )
        found = Lookup(
            span=span, rows=left.rows, inputs=(node, *ours.values()), wide=node.wide, join=link
        )
        _place(result, left, key, found, suffixes[::-1] if is_swapped else suffixes)
    return result


def _is_list_of_times(data: Data) -> bool:
    """A calendar that the code makes only lays out the other table's rows."""
    is_made_up = data.rows is not None and is_written_out(data.rows)
    return is_made_up and all(map(names_a_time, data.columns))


def _keeps_one_side(call: Call, left: Data, right: Data) -> bool:
    """An inner join to the training labels, or to the test ids, picks those rows of all."""
    ours, theirs = ({p.table.role for p in d.rows.pieces} if d.rows else {} for d in (left, right))
    is_inner = call.get("how", "inner" if call.spec.short_name == "merge" else None) == "inner"
    is_summary = is_grouped(right.rows)
    return is_inner and ours == {None} and theirs in ({"train"}, {"test"}) and not is_summary


def _place(result: Data, left: Data, key: str, node: Node, suffixes: list[str]) -> None:
    """Add a right column. One whose name the left has too gets a suffix."""
    if not is_named(key):
        result.columns[unnamed() if key in result.columns else key] = node
        return
    sources = [piece.table.columns.get(key) for piece in left.rows.pieces] if left.rows else []
    is_read = any(each and not each.guessed for each in sources)
    has_rest = left.certainty == "exact" and any(each.wide for each in left.columns.values())
    if key not in left.columns and not (is_read and has_rest and key not in left.dropped):
        result.columns[key] = node
        return
    left_suffix, right_suffix = [*suffixes, "", ""][:2]
    if left_suffix and key in result.columns:
        result.columns[key + left_suffix] = result.columns.pop(key)
    if right_suffix or left_suffix:
        result.columns[key + right_suffix] = node
    else:
        result.columns.setdefault(key, node)  # a true clash would have been an error


def _is_whole_file(data: Data) -> bool:
    return isinstance(data.rows, Table) and data.rows.origin == "file" and not data.one_row


def side_by_side(parts: list[Data], span: Span) -> Data:
    lead = next((part for part in parts if part.rows is not None), parts[0])
    for part in parts:
        align_arguments(lead.rows, part.rows)
        if part.shape == lead.shape == "frame" and _is_whole_file(lead) and _is_whole_file(part):
            align(lead, part)
    moved = [
        part.like({key: on_rows(part, node, lead.rows, span) for key, node in part.columns.items()})
        for part in parts
    ]
    return Data(
        lead.rows,
        beside(moved),
        "frame",
        index=lead.index,
        library=lead.library,
        one_row=lead.one_row,
    )


def _parts(call: Call) -> list[Data]:
    values: list[Value] = []
    named = [value for name, value in call.keywords.items() if name in call.spec.takes]
    for argument in [*call.arguments, *named] if call.flag("several") else [call.get("data")]:
        if isinstance(argument, Entries):
            argument = Items(list(argument.items.values()))
        if not isinstance(argument, Items) or argument.data is not None:
            values.append(argument)
        else:
            is_rows = (
                argument.open
                and not argument.within_row
                and all(d.one_row for d in data_in(argument))
            )
            values += [argument] if is_rows and is_per_row(argument) else argument.items
    parts = [
        as_data(known(value), call.span)
        for value in values
        if not isinstance(value, CONSTANTS)
        and (not isinstance(value, Items) or any(data_in(value)))
    ]
    if len(parts) == 2 and not parts[0].slid and parts[1].slid and parts[1].slid[0].first == -inf:
        return [parts[0], replace(parts[1], slid=None)]  # history, and the rows seen since
    return [collected(part, call.span) if part.slid else part for part in parts]


@behaviour
def concatenate(call: Call) -> Value:
    parts = _parts(call)
    if not parts:
        return call.unknown()
    is_flat = (
        call.flag("or_flat")
        and len({part.rows for part in parts}) > 1
        and all(part.shape == "column" for part in parts)
        and not _share_rows(parts)
    )
    is_across = (
        (call.flag("across") and not is_flat) or call.is_across or call.get("how") == "horizontal"
    )
    if is_across or any(part.one_row for part in parts) or not any(part.rows for part in parts):
        return _across(call, parts)
    if len(parts) == 1 and not any(data_in(next(iter(listed(call.get("data"))), None))):
        return padded_in_front(parts[0], call.span)
    if len(parts) == 1 and (whole := _regathered(call, parts[0])) is not None:
        return whole
    result = stack(parts, call.span)
    keys = call.get("keys")
    if isinstance(keys, Items) and result.rows is not None:
        labelled: dict[Value, Rows | None] = {
            k: p.rows for k, p in zip(keys.items, parts, strict=False)
        }
        result.rows.derived["keys"] = labelled
    return result


def _across(call: Call, parts: list[Data]) -> Data:
    is_numpy = call.spec.name.startswith("numpy")
    files = [part for part in parts if is_numpy and _is_whole_file(part)]
    for other in files[1:]:
        align(files[0], other)  # arrays that stand side by side are of one length
    both, last = side_by_side(parts, call.span), only_node(parts[-1])
    is_single = isinstance(last, Source) and not last.wide
    is_appended = is_single or (is_numpy and parts[-1].shape == "column")
    both.last_column = next(reversed(both.columns), None) if is_appended else None
    return both


def _regathered(call: Call, part: Data) -> Data | None:
    """The held-out parts of all the folds, put together, are all the rows again."""
    rows = part.rows
    if not isinstance(rows, Side) or not rows.index or not rows.split.folds:
        return None
    if rows.split.kind == "time" or any(loop.split for loop in call.run.loops):
        return None
    whole = on(part, rows.parent)
    whole.columns = {key: only_for(node, rows, call.span) for key, node in part.columns.items()}
    return whole


def _share_rows(parts: list[Data]) -> bool:
    return all(
        part.rows is None
        or parts[0].rows is None
        or overlap(part.rows.pieces, parts[0].rows.pieces)
        for part in parts
    )
