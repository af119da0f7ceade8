"""Takes rows from data: masks, slices, indexes, the sides of a split, and stacks."""

from dataclasses import replace
from itertools import islice
from math import inf
from typing import Any

from leaklint.lineage.amounts import amount, form
from leaklint.lineage.nodes import (
    UNKNOWN_DISTANCE,
    Constant,
    Lookup,
    Map,
    Node,
    Reach,
    Source,
    ancestry,
    plain,
)
from leaklint.lineage.predicates import conjuncts, is_op, op_of, without_negation
from leaklint.lineage.rows import (
    POSITION,
    Filtered,
    Portion,
    Reworked,
    Rows,
    Side,
    Split,
    align_rows,
    covers,
    disjoint,
    is_grouped,
    is_relative_to_turn,
    lineage_of,
)
from leaklint.lineage.span import Span
from leaklint.python.columns import (
    fields_at,
    merged,
    some_columns,
)
from leaklint.python.computing import aggregate, each_column, window
from leaklint.python.conversion import as_node, only_node, windows_of
from leaklint.python.unstacking import (
    flagged_parts,
    part_by_its_end,
    parts_between,
    parts_by_gaps,
    parts_listed,
)
from leaklint.python.values import Bounds, Counter, Data, Value

MOST_BASIS_NODES = 200


def on(data: Data, rows: Rows | None) -> Data:
    # The records of a list are shared with its slices, so a later change shows in both.
    taken = data.like(data.columns if data.library == "records" else None)
    taken.rows = rows
    return taken


def side(rows: Rows, split: Split, index: int) -> Rows:
    if (split, index) not in rows.derived:
        rows.derived[split, index] = Side(span=split.span, parent=rows, split=split, index=index)
    found: Rows = rows.derived[split, index]
    return found


def group_names(data: Data) -> frozenset[str]:
    """The keys of the group that these rows stand for, if they are one."""
    return frozenset(data.context.keys if data.context else ())


def in_one_fold(data: Data, number: object) -> Data:
    """One fold of several is a split of its own, whose training side holds the other folds."""
    rows = data.rows
    if not isinstance(rows, Side) or not rows.split.folds or data.shape != "index":
        return data
    one = rows.parent.derived.setdefault(
        (rows.split, "fold", number), replace(rows.split, folds=False, twin_of=None)
    )
    return on(data, side(rows.parent, one, rows.index))


def reworked(data: Data, how: Any, span: Span, keys: tuple[Node, ...] = ()) -> Data:
    if data.rows is None:
        return data.like()
    return on(data, Reworked(span=span, name=data.rows.name, parent=data.rows, how=how, keys=keys))


def note_turned_over(kept: Value) -> None:
    """A table that is kept reversed, and was never sorted, had its latest row first."""
    if isinstance(kept, Data) and kept.shape == "frame" and isinstance(kept.rows, Reworked):
        hows = [getattr(step, "how", "") for step in lineage_of(kept.rows)]
        if kept.rows.how == "reversed" and "sorted" not in hows:
            kept.rows.how = "renumbered"


def portion(rows: Rows, chosen: Rows, span: Span) -> Rows:
    if any(step is rows for step in lineage_of(chosen)):
        return chosen
    if chosen not in rows.derived:
        align_arguments(chosen, rows)
        rows.derived[chosen] = Portion(span=span, name=chosen.name, parent=rows, chosen=chosen)
    found: Portion = rows.derived[chosen]
    if not found.is_tried:
        found.span = span  # an earlier cut was only looked at, or has been replaced
    return found


def note_tried(rows: Rows | None) -> None:
    for step in lineage_of(rows) if rows else ():
        if isinstance(step, Portion):
            step.is_tried = True


def align(first: Data, other: Data) -> None:
    """Note that two separately loaded tables, such as `X` and `y`, hold the same rows."""
    if first.rows and other.rows:
        align_rows(first.rows, other.rows)


def align_arguments(first: Rows | None, other: Rows | None) -> None:
    """Two arguments that are used row by row, as `y.groupby(X[key])` does, hold the same rows."""
    if first and other and all(p.table.origin == "argument" for p in first.pieces | other.pieces):
        align_rows(first, other)


def _basis(predicate: Node) -> frozenset[str]:
    names, nodes = set(), [predicate]
    for node in islice(nodes, MOST_BASIS_NODES):
        if isinstance(node, Source) and node.column is not None:
            names.add(node.column)
        elif isinstance(node, Map) and node.op in ("index", "slice"):
            names.add(POSITION)
        # A test of a joined column is no test of the keys that it was joined by.
        is_joined = isinstance(node, Lookup) and not is_grouped(node.join.right)
        nodes += [each for each in node.inputs[: 1 if is_joined else None] if each not in nodes]
    return frozenset(names or [POSITION])


def _tests_time(rows: Rows, predicate: Node, basis: frozenset[str]) -> bool:
    nodes = list(islice(ancestry([predicate]), MOST_BASIS_NODES // 4))
    if not any(op_of(node) in ("<", "<=", ">", ">=") for node in nodes):
        return False
    sorts = [step.keys for step in lineage_of(rows) if isinstance(step, Reworked) and step.keys]
    is_order = any(getattr(plain(keys[-1]), "column", None) in basis for keys in sorts)
    return is_order or any(
        getattr(node, "is_time", False)
        or op_of(node) in ("timestamp", "date")
        or (
            isinstance(node, Constant) and isinstance(node.value, str) and amount(node).base is None
        )
        for node in nodes
    )


def _is_relative(predicate: Node) -> bool:
    """`rows.day < row.day` sets a column against its own value in a loop's current row."""
    return any(
        len(test.inputs) == 2 and is_op(test, "<") and _is_same_column(*test.inputs)
        for test in conjuncts(predicate)
    )


def _is_same_column(column: Node, limit: Node) -> bool:
    """The limit may be moved back by a fixed amount."""
    limit = plain(limit)
    if is_op(limit, "-") and limit.inputs[-1].rows is None:
        limit = plain(limit.inputs[0])
    return plain(column) is limit and limit.rows is not None


def filtered(rows: Rows, predicate: Node, span: Span) -> Filtered:
    key = ("filtered", form(predicate))
    if key not in rows.derived:
        basis = frozenset([POSITION]) if op_of(predicate) == "slice" else _basis(predicate)
        rows.derived[key] = Filtered(
            span=span,
            parent=rows,
            predicate=predicate,
            basis=basis,
            by_time=_tests_time(rows, predicate, basis),
            is_relative=_is_relative(predicate),
            drops_few=is_op(predicate, "not") and is_op(plain(predicate.inputs[0]), "and"),
        )
    found: Filtered = rows.derived[key]
    return found


def negated(node: Node) -> Node:
    if op_of(node) == "not":
        return node.inputs[0]
    return Map(span=node.span, rows=node.rows, inputs=(node,), op="not")


def where(rows: Rows, mask: Data, span: Span, finds_gaps: bool = False) -> Rows:
    """Return the rows for which a mask holds. Gaps to be filled may be in any part of a stack."""
    predicate = plain(merged(mask, span))
    test, wanted = without_negation(predicate)
    if op_of(test) in ("<", "<=", ">", ">=") and op_of(draw := plain(test.inputs[0])) == "random":
        key = ("draw", draw)
        holder = mask.rows or rows
        split = holder.derived.setdefault(key, Split(span=draw.span, kind="random"))
        limit = amount(test.inputs[-1])
        is_low_small = limit.base is None and 0 < limit.offset < 0.5  # so it is the held-out side
        return side(rows, split, int((wanted != (op_of(test) in ("<", "<="))) != is_low_small))
    if op_of(test) == "duplicated" and not wanted:
        return Reworked(
            span=span, name=rows.name, parent=rows, how="deduplicated", keys=test.inputs
        )
    if op_of(test) == "among" and (chosen := test.inputs[0].rows) is not None:
        return portion(rows, chosen, span) if wanted else complement(rows, chosen, span)
    is_gap = finds_gaps and wanted and op_of(test) == "isnull"
    if not is_gap and (
        parts := parts_by_gaps(rows, test, wanted) or flagged_parts(rows, test, wanted)
    ):
        return portion(rows, parts, span)
    if (parts := parts_listed(rows, test, wanted)) is not None:
        return portion(rows, parts, span)
    if (part := part_by_its_end(rows, test, wanted)) is not None:
        return filtered(portion(rows, part, span), predicate, span)
    if mask.rows is not None and disjoint(mask.rows.pieces, rows.pieces):
        return portion(rows, filtered(mask.rows, predicate, span), span)
    return filtered(rows, predicate, span)


def among(index: Data, chosen: Data, span: Span) -> Data:
    """A mask of the rows that another index holds."""
    rows = Map(span=span, rows=chosen.rows, op="index")
    return index.like({"": Map(span=span, inputs=(rows,), op="among")}, "column")


def complement(rows: Rows, chosen: Rows, span: Span, by_index: bool = False) -> Rows:
    for step in lineage_of(chosen):
        if by_index and getattr(step, "how", "") == "renumbered":
            # Its index no longer says which rows it took, so others are dropped in their place.
            return side(rows, Split(span=span, kind="random"), 0)
        if isinstance(step, Side):
            return side(rows, step.split, int(step.index == 0))
        if isinstance(step, Portion):
            return complement(rows, step.chosen, span)
        if isinstance(step, Filtered):
            return filtered(rows, negated(step.predicate), span)
    return unknown_rows(rows, Map(span=span, op="index"), span)


def unknown_rows(rows: Rows, choice: Node, span: Span) -> Rows:
    return filtered(rows, Map(span=span, inputs=(choice, choice), op="slice"), span)


def counter_offset(node: Node) -> tuple[Counter, float] | None:
    """Read `i - 3` as the counter and -3. An unknown distance keeps only its sign."""
    node = plain(node)
    if isinstance(node, Counter):
        return node, 0
    if op_of(node) not in ("+", "-") or len(node.inputs) != 2:
        return None
    left, right = node.inputs
    if op_of(node) == "+" and counter_offset(left) is None:
        left, right = right, left
    if (found := counter_offset(left)) is None:
        return None
    extra = amount(right)
    size = extra.offset if extra.base is None else UNKNOWN_DISTANCE + extra.offset
    return found[0], found[1] + (size if op_of(node) == "+" else -size)


def _slide(lower: Node | None, upper: Node | None, span: Span) -> Reach | None:
    last = counter_offset(upper) if upper is not None else None
    first = counter_offset(lower) if lower is not None else None
    if last is None or not isinstance(step := last[0].step or 1, int):
        return None
    if step != 1 and (0 < last[1] <= step or abs(last[1]) > UNKNOWN_DISTANCE / 2):
        return None  # batches, which share no rows
    return Reach(first[1] if first else -inf, last[1] - 1)


def _visited(rows: Rows, position: Node | None, span: Span) -> Rows:
    """A loop over `range(len(train))` reaches only the training part of a longer array."""
    found = counter_offset(position) if position is not None else None
    part = found[0].of if found else None
    if part is None or covers(part.pieces, rows.pieces) or not covers(rows.pieces, part.pieces):
        return rows
    return portion(rows, part, span)


def picked(data: Data, rows: Rows) -> Data:
    """Some of a summary's labels, such as the commonest, carry what picked them."""
    taken = on(data, rows)
    if (labels := only_node(taken)) and is_op(labels, "labels"):
        taken.columns = {"": replace(labels, rows=rows)}
    return taken


def sliced(data: Data, bounds: Bounds, span: Span, by_label: bool = False) -> Data:
    if data.one_row and data.shape == "column":  # of the list or the text in one cell
        cuts = (as_node(end, span) for end in (bounds.lower, bounds.upper))
        return each_column(data, "items", span, *cuts)
    if data.one_row and data.shape != "column":
        return fields_at(data, bounds) or some_columns(data)
    if data.rows is None or data.one_row:
        return data.like()
    if data.context and (reach := data.context.reach):  # the rows of one rolling window
        part = data.like()
        if isinstance(bounds.upper, int):
            end = reach.last + bounds.upper if bounds.upper < 0 else reach.first + bounds.upper - 1
            part.context = replace(data.context, reach=reach._replace(last=min(end, reach.last)))
        return part
    if bounds.upper is None and isinstance(bounds.step, int) and bounds.step > 1:
        stride = (as_node(bounds.lower or 0, span), Constant(span=span, value=bounds.step))
        return on(data, unknown_rows(data.rows, Map(span=span, inputs=stride, op="index"), span))
    if bounds.lower in (None, 0) and bounds.upper is None:
        return reworked(data, "reversed", span) if bounds.step == -1 else on(data, data.rows)
    lower = None if bounds.lower in (None, 0) else as_node(bounds.lower, span)
    upper = None if bounds.upper is None else as_node(bounds.upper, span)
    moves = (cut := lower or upper) is not None and counter_offset(cut) is not None
    if not moves and (parts := parts_between(data.rows, lower, upper)) is not None:
        part = on(data, portion(data.rows, parts, span))
        part.slice_of = data
        return part
    by_label = by_label or isinstance(bounds.lower, str) or isinstance(bounds.upper, str)
    ends = [Constant(span=span, value=None) if end is None else end for end in (lower, upper)]
    predicate = Map(span=span, inputs=(*ends, Constant(span=span, value=by_label)), op="slice")
    rows = filtered(data.rows, predicate, span)
    rows.ends = (lower and form(lower), upper and form(upper))
    taken = picked(data, rows)
    if (reach := _slide(lower, upper, span)) is not None:
        reach = reach._replace(last=reach.last + by_label)  # a slice by label holds its end
        taken.slid = (reach, _visited(data.rows, upper, span))
    return taken


def _cut_off(rows: Rows | None) -> tuple[int, int]:
    """How many rows a slice such as `[1:]` or `[:-1]` leaves out, at its start and its end."""
    if not isinstance(rows, Filtered) or rows.ends is None:
        return 0, 0
    lower, upper = (getattr(end, "value", end) or 0 for end in rows.predicate.inputs[:2])
    if isinstance(lower, int) and isinstance(upper, int) and lower >= 0 >= upper:
        return lower, -upper
    return 0, 0


def laid_over(values: Data, rows: Rows | None, span: Span) -> Data:
    """An array is written by position, so `a[:-1]` in the place of `a[1:]`, or padded, is a lag."""
    start, end = _cut_off(values.rows)
    if values.library not in ("array", "records") or bool(start) == bool(end) or rows is None:
        return values
    assert isinstance(values.rows, Filtered)
    whole = values.rows.parent
    is_padded = covers(rows.pieces, whole.pieces)
    if not is_padded and _cut_off(rows) != (end, start):
        return values
    moved = on(values, whole)
    return window(moved, "shift", Reach(start - end, start - end), span)


def padded_in_front(values: Data, span: Span) -> Data:
    """With numbers put before it, what was computed for `a[1:]` stands in its own rows again."""
    start, end = _cut_off(rows := values.rows)
    if end or not start or not isinstance(rows, Filtered):
        return values.like()
    steps = islice(ancestry(values.columns.values()), MOST_BASIS_NODES)
    is_difference = any(_cut_off(each.rows) == (0, start) for each in steps)
    whole = on(values, rows.parent)
    return window(whole, "diff", Reach(-start, 0), span) if is_difference else whole


def row_at(data: Data, position: Value, span: Span) -> Data:
    """Take one row. With a loop's counter, that is every row in turn, perhaps shifted."""
    found = counter_offset(as_node(position, span)) if isinstance(position, Data) else None
    if found is not None and data.rows is not None and not data.one_row:
        row = on(data, _visited(data.rows, found[0], span))
        if found[1]:
            row.columns = windows_of(data, "sequence", Reach(found[1], found[1]), data.rows, span)
        row.one_row = True
        return row
    if data.rows is None or data.one_row:
        return data.like()
    if data.context and (reach := data.context.reach) and isinstance(position, int):
        at = reach.last + position + 1 if position < 0 else reach.first + position
        return window(data, "nth", reach._replace(first=at, last=at), data.context.span or span)
    if is_relative_to_turn(data.rows):
        return aggregate(data, "nth", span)  # one of the earlier rows is not the current one
    row = on(data, unknown_rows(data.rows, as_node(position, span), span))
    row.one_row = True
    if isinstance(position, int) and position < 0 and data.shape == "column":
        return each_column(row, "from-end", span, Constant(span=span, value=-position))
    return row


def only_for(node: Node, rows: Rows | None, span: Span) -> Node:
    return Map(span=span, rows=rows, inputs=(node,), wide=node.wide, op="part")


def keyed_part(rows: Rows, key: str | int, span: Span) -> Rows | None:
    """Undo a stack whose parts were given keys."""
    part = next((s.derived["keys"].get(key) for s in lineage_of(rows) if "keys" in s.derived), None)
    return part and portion(rows, part, span)


def index_of(data: Data, span: Span) -> Data:
    if data.rows is None or is_grouped(data.rows):
        # The order and choice of a summary's labels carry what the summary learned.
        inputs = (*data.index.values(), merged(data, span))
        node = Map(span=span, rows=data.rows, inputs=inputs, op="labels", opaque=True)
        return data.like({"": node}, "value" if data.rows is None else "column")
    node = Map(
        span=span,
        rows=data.rows,
        inputs=tuple(data.index.values()),
        op="same" if len(data.index) == 1 else "index",
    )
    return data.like({next(iter(data.index), ""): node}, "index")
