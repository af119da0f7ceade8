"""Lists of column names, and choosing, dropping and setting columns with them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from leaklint.lineage.names import names_several
from leaklint.lineage.nodes import Certainty, Lookup, Map, Node, Source, Statistic, ancestry, plain
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import (
    Filtered,
    Reworked,
    Rows,
    covers,
    disjoint,
    is_from_request,
    is_written_out,
    steps_of,
)
from leaklint.lineage.span import Span
from leaklint.python.columns import (
    column_node,
    doubted,
    find,
    is_named,
    is_second_of,
    merged,
    names_of,
    settled,
    some_columns,
    undoubted,
    unnamed,
    unqualified,
    weaker,
)
from leaklint.python.computing import each_column, on_rows
from leaklint.python.conversion import as_name, data_in, known, listed
from leaklint.python.subsets import align_arguments, laid_over, only_for
from leaklint.python.values import AnyColumn, Data, Items, Perhaps, Unknown, Value, is_symbolic

MOST_CHOICE_NODES = 2_000


def any_column(
    like: AnyColumn | None = None,
    text: str = "{column}",
    without: Sequence[str] = (),
    certainty: Certainty = "exact",
) -> AnyColumn:
    name = AnyColumn(text)
    name.compared = set()
    name.excluded, name.certainty = frozenset(without), certainty
    if like is not None:
        name.excluded |= like.excluded | like.compared
        name.certainty, name.chosen_by = weaker(like.certainty, certainty), like.chosen_by
        name.of = like.of
    return name


def unsure(item: Value, certainty: Certainty = "unknown") -> Value:
    if isinstance(item, AnyColumn):
        return any_column(item, item, certainty=certainty)
    if not isinstance(item, str) or certainty == "exact":
        return item
    name = Perhaps(item)
    name.chosen_by = getattr(item, "chosen_by", None)
    name.certainty = weaker(item.certainty, certainty) if isinstance(item, Perhaps) else certainty
    return name


def column_names(data: Data) -> Items:
    names = names_of(data)
    doubts: dict[str, Certainty] = {"maybe": "unknown", "numeric": "numeric"}
    items = [
        unsure(name, doubts.get(getattr(data.columns[name], "op", ""), "exact")) for name in names
    ]
    if len(names) < len(data.columns):
        others = any_column(without=[*names, *data.dropped], certainty=data.certainty)
        others.of, others.chosen_by = data.rows, _choice_made(data)
        items.append(others)
    return Items(items, "columns", columns_of=data.rows)


def _choice_made(data: Data) -> Node | None:
    """What picked the unnamed columns of a frame, if a ranking did."""
    steps = (plain(node) for key, node in data.columns.items() if not is_named(key))
    return next((step.inputs[-1] for step in steps if is_op(step, "selected")), None)


def without_names(items: Sequence[Value], removed: Sequence[Value]) -> list[Value]:
    names = [name for name in map(as_name, removed) if name and not isinstance(name, AnyColumn)]
    sure = [name for name in names if not isinstance(name, Perhaps)]
    others = [each for each in removed if isinstance(each, AnyColumn)]
    is_vague = len(names) + len(others) < len(removed) or any(map(_is_vague, removed))
    kept = [
        any_column(item, item, sure, "unknown" if any(map(is_symbolic, sure)) else "exact")
        if isinstance(item, AnyColumn)
        else unsure(item, "unknown" if item in names else "exact")
        for item in items
        if isinstance(item, AnyColumn) or as_name(item) not in sure
    ]
    return [
        unsure(item) if is_vague or any(item not in each.excluded for each in others) else item
        for item in kept
    ]


def _is_vague(item: Value) -> bool:
    """Whether an item may stand for several columns."""
    if isinstance(item, Unknown):
        return names_several(item.name) or (item.parent is None and item.origin == "other")
    return not isinstance(item, str | int)


def choice_behind(value: Value, span: Span) -> Node | None:
    """If names were picked by a ranking, a correlation or a selector, return that choice."""
    if isinstance(value, AnyColumn | Perhaps):
        return value.chosen_by
    if isinstance(value, str):
        return None
    nodes = [node for data in data_in(value) for node in (*settled(data).values(), *_picks(data))]
    found = [
        node
        for node, _ in zip(ancestry(nodes), range(MOST_CHOICE_NODES), strict=False)
        if (isinstance(node, Statistic) and node.kind == "selection") or _is_mask_of_step(node)
    ]
    return Map(span=span, inputs=tuple(found), op="choice") if found else None


def _picks(names: Data) -> list[Node]:
    """What filtered or sorted a table that has a row for each column."""
    if names.rows is None or not is_written_out(names.rows):
        return []
    steps = steps_of(names.rows.pieces)
    tests = [step.predicate for step in steps if isinstance(step, Filtered)]
    return [*tests, *(key for step in steps if isinstance(step, Reworked) for key in step.keys)]


def choice_by_test(test: Data, span: Span) -> Node | None:
    """A name that is kept by a test of its groups' rates is chosen with them, as by a ranking."""
    steps = islice(ancestry(test.columns.values()), MOST_CHOICE_NODES)
    rates = tuple(
        replace(each, kind="selection")
        for each in steps
        if isinstance(each, Statistic) and each.keys and each.function in ("mean", "crosstab")
    )
    is_by_rates = rates and test.rows is None
    return choice_behind(test, span) or (
        Map(span=span, inputs=rates, op="choice") if is_by_rates else None
    )


def _is_mask_of_step(node: Node) -> bool:
    return is_op(node, "choice") and getattr(node.inputs[0], "kind", "") == "summary"


def chosen_with(data: Data, choices: Sequence[Node | None], span: Span) -> Data:
    found = [choice for choice in choices if choice is not None]
    if not found:
        return data
    chosen = each_column(data, "selected", span, *dict.fromkeys(found))
    chosen.columns = {key: doubted(node) for key, node in chosen.columns.items()}
    return chosen


def _is_read_in(node: Node, name: str) -> bool:
    """Whether a named column replaced one that came with the table."""
    while node.inputs and not isinstance(node, Source):
        node = node.inputs[0]
    return isinstance(node, Source) and node.column == name


def _joined_from(data: Data, rows: Rows | None) -> dict[str, Node]:
    return {k: n for k, n in data.columns.items() if isinstance(n, Lookup) and n.join.right is rows}


def _holds_dummies(data: Data) -> bool:
    steps = (each for node in data.columns.values() for each in node.inputs)
    return any(getattr(each, "function", "") in ("get_dummies", "to_dummies") for each in steps)


def _among_labels(data: Data, names: Value) -> Data:
    """The labels of a summary of some columns name none of the other computed ones."""
    steps = list(
        islice(ancestry(n for d in data_in(names) for n in d.columns.values()), MOST_CHOICE_NODES)
    )
    if len(steps) == MOST_CHOICE_NODES or not any(
        is_op(n, "labels") and n.rows is None for n in steps
    ):
        return data
    summary = next((n for n in steps if isinstance(n, Statistic)), None)
    if summary is None or summary.supervised or summary.learned_from is not data.rows:
        return data
    read = {node.span for node in steps}
    spans = {name: data.columns[name].span for name in names_of(data)}
    unread = [
        name for name, at in spans.items() if at not in read and at.order < summary.span.order
    ]
    return drop(data, Items([*unread]), steps[0].span)


def select(data: Data, key: Value, span: Span) -> Data:
    """Choose columns by a name or a list of them, any of which may be unknown."""
    items = listed(key)
    chosen = data.like({}, "frame")
    chosen.first_column = chosen.last_column = None
    if isinstance(key, Items) and key.open:
        chosen.columns, chosen.certainty = some_columns(data).columns, "unknown"
    for item in items:
        if isinstance(item, AnyColumn):
            excluded = item.excluded | item.compared
            is_foreign = item.of and data.rows and disjoint(item.of.pieces, data.rows.pieces)
            for name, node in (
                (is_foreign and _joined_from(data, item.of)) or data.columns
            ).items():
                is_joined_later = item.of and not is_foreign and isinstance(node, Lookup)
                is_among = name not in excluded and _is_read_in(node, name) and not is_joined_later
                if not is_named(name) or is_among:
                    chosen.columns.setdefault(name, doubted(node, item.certainty))
            chosen.dropped |= excluded.union(names_of(data))
            chosen.certainty = "unknown" if is_foreign else weaker(chosen.certainty, item.certainty)
        elif _is_vague(item) and (as_name(item) is None or isinstance(item, Unknown)):
            vague = some_columns(_among_labels(data, item))
            chosen.columns, chosen.certainty = vague.columns | chosen.columns, "unknown"
        elif (text := as_name(item)) is not None:
            node = undoubted(column_node(data, text, span))
            certainty = item.certainty if isinstance(item, Perhaps) else "exact"
            chosen.columns[unqualified(data, str(text))] = doubted(node, certainty)
    if isinstance(key, str) or (not isinstance(key, Items) and len(names_of(chosen)) == 1):
        is_single = isinstance(key, AnyColumn) or len(chosen.columns) == 1
        chosen.shape = "frame" if not is_single else "value" if data.rows is None else "column"
    if isinstance(key, Items) and key.unordered:
        chosen.columns[unnamed()] = Map(span=key.unordered, op="column-order")
    is_request = is_from_request(data.rows)
    names_from = getattr(key, "columns_of", None)
    is_listed = is_request and names_from is None and len(items) > 1 and _holds_dummies(chosen)
    if is_listed or (is_request and names_from not in (None, data.rows)):
        chosen = each_column(chosen, "aligned", span)  # with the trained columns
    chosen.view_of = (data, key)
    choices = [choice_behind(item, span) for item in items]
    return chosen_with(chosen, choices, span)


def drop(data: Data, key: Value, span: Span) -> Data:
    kept = data.like()
    items = listed(key)
    for item in items:
        name = as_name(item)
        if isinstance(item, AnyColumn):
            spared = {key: node for key, node in kept.columns.items() if key in item.excluded}
            kept = some_columns(kept)
            kept.columns |= spared
        elif name is None or _is_vague(item):
            kept = some_columns(kept)
        elif isinstance(item, Perhaps):
            kept.certainty = "unknown"
            if name in kept.columns:
                kept.columns[name] = doubted(kept.columns[name])
        else:
            kept.dropped |= {str(name)}
            for piece in data.rows.pieces if data.rows else ():
                piece.table.dropped.add(str(name))
            if kept.columns.pop(name, None) is None and is_symbolic(name):
                kept = some_columns(kept)
            # It may be one of the columns that were given an affix, or taken by position.
            kept.columns = {
                k: doubted(n) if "{column}" in k or k[:1] == "[" else n
                for k, n in kept.columns.items()
                if not is_second_of(name, k)
            }
    if isinstance(key, Items) and key.open:
        kept = some_columns(kept)
    return chosen_with(kept, [choice_behind(item, span) for item in items], span)


def _written(frame: Data, name: str, new: Node, rows: Rows | None, span: Span) -> Node:
    """Write a column on some rows only, keeping its old values for the others."""
    if rows is None or frame.rows is None:
        return new
    old = frame.columns.get(name) or (find(frame, name, span) if is_named(name) else None)
    inputs: tuple[Node, ...] = (only_for(new, rows, span),)
    is_fresh = isinstance(old, Source) and frame.library == "records"
    if old is not None and not is_fresh and not _is_replaced(old, rows):
        inputs += (old,)
    return Map(span=span, inputs=inputs, wide=new.wide, op="either")


def _is_replaced(old: Node, rows: Rows) -> bool:
    if isinstance(old, Map) and old.op == "either":
        return all(_is_replaced(each, rows) for each in old.inputs)
    return old.rows is not None and covers(rows.pieces, old.rows.pieces)


def assign(frame: Data, key: Value, value: Data, span: Span, rows: Rows | None = None) -> None:
    """Set columns, on `rows` only if given."""
    if frame.rows is None and value.rows is not None:
        frame.rows = value.rows
    if frame.shape == "unknown":
        frame.shape = "frame"
    align_arguments(frame.rows, value.rows)
    value = laid_over(value, rows or frame.rows, span)
    items = [known(item) for item in listed(key)]
    is_single = len(items) == 1 and not isinstance(key, Items)
    target = rows or frame.rows
    names = [as_name(item) for item in items if not isinstance(item, AnyColumn)]
    names = [name for name, item in zip(names, items, strict=False) if not _is_vague(item)]
    whole = None
    for position, name in enumerate(filter(None, names)):
        node = None if is_single else value.columns.get(name)
        if node is None and not is_single and len(names_of(value)) == len(items):
            node = list(value.columns.values())[position]
        if is_single and value.shape == "frame" and value.rows is frame.rows and _is_whole(value):
            node = find(value, name, span)
        if node is None or node.wide:
            node = whole = whole or merged(value, span)
        node = on_rows(value, undoubted(node), target, span)
        if node.rows is None:
            node = Map(span=span, rows=target, inputs=(node,), op="same")
        if name in frame.dropped and name not in frame.columns:
            frame.last_column = name  # it was taken out, and comes back at the end
        frame.columns[str(name)] = _written(frame, name, node, rows, span)
    if len(names) < len(items) or not items:
        if is_single and isinstance(items[0], Data) and items[0].one_row:
            # A column that is named after a value, as a dummy is, is a new one.
            frame.columns[unnamed()] = doubted(merged(value, span))
        else:
            _assign_unknown(frame, value, set(names), span, rows)


def _is_whole(data: Data) -> bool:
    """One column cannot hold all of a table's, so only its own is meant."""
    is_wide = any(node.wide for node in data.columns.values())
    return is_wide and data.library == "pandas" and data.certainty == "exact" and not data.dropped


def _is_recast(new: Node, old: Node) -> bool:
    """Whether only the type changed, as when a loop shrinks every column."""
    return plain(new) is plain(old)


def _assign_unknown(
    frame: Data, value: Data, done: set[str | None], span: Span, rows: Rows | None
) -> None:
    """Set columns whose names are unknown. Those that were read from the frame go back."""
    for key, node in settled(value, wide=True).items():
        is_back = key in frame.columns and _is_recast(value.columns[key], frame.columns[key])
        if key in done or is_back:
            continue
        node = on_rows(value, node, rows or frame.rows, span)
        node = node if rows is None else only_for(node, rows, span)
        if key in frame.columns and node.wide == frame.columns[key].wide:
            inputs = (node, frame.columns[key])
            frame.columns[key] = Map(
                span=span, rows=frame.rows, inputs=inputs, wide=node.wide, op="either"
            )
        else:
            frame.columns[unnamed()] = doubted(node)
