"""Tells which parts of a stack a mask or a slice takes."""

from collections.abc import Sequence

from leaklint.lineage.amounts import form
from leaklint.lineage.nodes import (
    Constant,
    Lookup,
    Map,
    Node,
    Statistic,
    plain,
)
from leaklint.lineage.predicates import columns_in, op_of, without_negation
from leaklint.lineage.rows import (
    Filtered,
    Rows,
    Stacked,
    is_shuffled,
    lineage_of,
    overlap,
)
from leaklint.lineage.vocabulary import is_key
from leaklint.python.values import Length


def _stack_under(rows: Rows) -> Stacked | None:
    *_, root = lineage_of(rows)
    if isinstance(root, Stacked) and not overlap(root.parts[0].pieces, root.parts[-1].pieces):
        return root
    return None


def _together(parts: Sequence[Rows]) -> Rows | None:
    if len(parts) > 1:
        return Stacked(span=parts[0].span, parts=tuple(parts))
    return parts[0] if parts else None


def _roles(rows: Rows) -> set[str | None]:
    return {piece.table.role for piece in rows.pieces}


def _only_item(listed: Node) -> Constant | None:
    items = getattr(listed, "value", None)
    is_single = isinstance(items, tuple) and len(items) == 1
    return Constant(span=listed.span, value=items[0]) if items and is_single else None


def flagged_parts(rows: Rows, test: Node, wanted: bool) -> Rows | None:
    """Undo a stack with a flag that is constant in each part, or with a label that one lacks."""
    stack = _stack_under(rows)
    if stack is None:
        return None
    if op_of(test) == "in" and len(test.inputs) == 2 and (only := _only_item(test.inputs[1])):
        test = Map(span=test.span, inputs=(test.inputs[0], only), op="==")
    op = op_of(test)
    flag = plain(test.inputs[0]) if op in ("==", "!=", "isnull", "notnull") else test
    if op_of(flag) != "either" or any(op_of(part) != "part" for part in flag.inputs):
        return None
    values = {part.rows: plain(part.inputs[0]) for part in flag.inputs}
    constants = {part: v.value for part, v in values.items() if isinstance(v, Constant)}
    if op in ("isnull", "notnull"):
        lacking = [p for p in stack.parts if p not in values or constants.get(p, 0) is None]
        lacking = lacking or [p for p in stack.parts if _roles(p) == {"test"}]
        holds = {part: (part in lacking) == (op == "isnull") for part in stack.parts}
        return _together([p for p in stack.parts if holds[p] == wanted]) if lacking else None
    other = test.inputs[1] if op in ("==", "!=") else Constant(span=test.span, value=True)
    if not isinstance(other, Constant) or not constants:
        return None
    equal = {part: part in constants and constants[part] == other.value for part in stack.parts}
    if not any(equal.values()) and len(constants) < len(stack.parts):
        return None
    return _together([part for part in stack.parts if (equal[part] == (op != "!=")) == wanted])


def _gap_test(test: Node, wanted: bool = True) -> tuple[frozenset[str], bool] | None:
    """The column that a test looks for gaps in, and whether it keeps them."""
    test, wanted = without_negation(test, wanted)
    is_test = op_of(test) in ("isnull", "notnull")
    return (columns_in(test), wanted == (op_of(test) == "isnull")) if is_test else None


def parts_by_gaps(rows: Rows, test: Node, wanted: bool) -> Rows | None:
    """Undo a stack of the rows with and without a value, by asking for that value again."""
    if (asked := _gap_test(test, wanted)) is None or (stack := _stack_under(rows)) is None:
        return None
    tests = {
        part: {_gap_test(step.predicate) for step in lineage_of(part) if isinstance(step, Filtered)}
        for part in stack.parts
    }
    is_parted = all(own & {(asked[0], True), (asked[0], False)} for own in tests.values())
    return _together([part for part, own in tests.items() if asked in own]) if is_parted else None


def parts_listed(rows: Rows, test: Node, wanted: bool) -> Rows | None:
    """Undo a stack by asking which of its ids one part holds."""
    stack = _stack_under(rows) if op_of(test) == "in" else None
    found = test.inputs[0] if stack else None
    ids = found.inputs[0] if isinstance(found, Lookup) else None
    if stack is None or not isinstance(ids, Statistic) or not any(map(is_key, columns_in(ids))):
        return None
    listed = [part.pieces == ids.learned_from.pieces for part in stack.parts]
    parts = [part for part, is_in in zip(stack.parts, listed, strict=True) if is_in == wanted]
    return _together(parts) if any(listed) else None


def part_by_its_end(rows: Rows, test: Node, wanted: bool) -> Rows | None:
    """Undo a stack of two with a cut where the first part ends, or where the second begins."""
    op = op_of(test)
    stack = _stack_under(rows) if op in ("<", "<=", ">", ">=") else None
    if stack is None or len(stack.parts) != 2:
        return None
    end = plain(test.inputs[-1])
    function, part = ("max", stack.parts[0]) if op in ("<=", ">") else ("min", stack.parts[1])
    if not isinstance(end, Statistic) or end.function != function or end.keys:
        return None
    is_own = end.learned_from.pieces == part.pieces
    return stack.parts[wanted == (op in (">", ">="))] if is_own else None


def parts_between(rows: Rows, lower: Node | None, upper: Node | None) -> Rows | None:
    """Undo a stack with a cut at the length of one of its parts."""
    stack = _stack_under(rows)
    cut = upper if lower is None else lower
    if stack is None or cut is None or is_shuffled(rows):
        return None
    cut = plain(cut)
    from_end = op_of(cut) == "neg" or (op_of(cut) == "-" and isinstance(cut.inputs[1], Length))
    size = cut.inputs[-1] if from_end else cut
    if isinstance(size, Length):
        is_a_part = not all(overlap(size.of.pieces, part.pieces) for part in stack.parts)
    else:
        is_a_part = op_of(size) != "*" and any(_roles(part) == {"test"} for part in stack.parts)
    at = len(stack.parts) - 1 if from_end else 1
    if lower is not None and upper is not None:
        is_next = isinstance(size, Length) or stack.derived.get("first cut") == form(cut)
        return stack.parts[1] if is_a_part and is_next else None
    if lower is None:
        stack.derived["first cut"] = form(cut)
    return _together(stack.parts[:at] if lower is None else stack.parts[at:]) if is_a_part else None
