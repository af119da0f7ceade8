"""The value that stands for both sides of an unknown test."""

from leaklint.lineage.nodes import Map, Statistic
from leaklint.lineage.rows import (
    POSITION,
    Filtered,
    Side,
    is_from_storage,
    is_resampled,
    lineage_of,
)
from leaklint.lineage.span import Span
from leaklint.python.columns import names_of, settled
from leaklint.python.computing import combine, nearby
from leaklint.python.conversion import data_in, field_of
from leaklint.python.operators import CALLABLES, LONGEST_LIST
from leaklint.python.selection import unsure
from leaklint.python.state import MISSING
from leaklint.python.strings import Written
from leaklint.python.values import (
    CONSTANTS,
    Data,
    Entries,
    Estimator,
    Instance,
    Items,
    OneCallable,
    OneOf,
    Unknown,
    Value,
)

MOST_RIVALS = 6


def _informativeness(value: Value) -> tuple[int, ...]:
    if isinstance(value, Data):
        if value.rows is None:
            return (2, 2 if nearby(list(value.columns.values()), Statistic) else 0)
        is_cut = isinstance(value.rows, Side) or getattr(value.rows, "ends", None) is not None
        is_computed = any(node.inputs for node in value.columns.values())
        return (4, len(names_of(value)), is_resampled(value.rows), is_cut, is_computed)
    if isinstance(value, Items | Entries):
        return (3, len(value.items))
    if isinstance(value, Estimator) and value.spec.options.get("role") == "learner":
        return (2, 1, value.learned is not None and is_from_storage(value.learned.learned_from))
    if isinstance(value, Unknown) and value.origin == "request":
        return (2, 2)  # and not the default that stands in for it
    return (0, 0) if value is None else (1, 0) if isinstance(value, Unknown) else (2, 1)


def either(first: Value, second: Value, test: Value, span: Span, depth: int = 3) -> Value:
    """Stand for `first` where an unknown test holds, and `second` where it does not."""
    if first is second or second is MISSING:
        return first
    if first is MISSING:
        return second
    if isinstance(test, Data) and all(_is_chosen_by(test, field_of(v)) for v in (first, second)):
        return combine("if", [test, first, second], span)
    if isinstance(first, int | float) and isinstance(second, int | float):
        return first if first == second else Unknown("", span)
    if isinstance(first, int | float) and isinstance(second, Unknown) and not second.name:
        return second  # one of several numbers
    if _is_word(first) and _is_word(second) and first != second:
        chosen = OneOf(first)
        chosen.options = frozenset().union(*(getattr(v, "options", [v]) for v in (first, second)))
        return chosen
    if isinstance(first, Data) and isinstance(second, Data) and first.rows is second.rows:
        return _either_data(first, second, span)
    if isinstance(first, Entries) and isinstance(second, Entries) and depth:
        is_alike = first.items.keys() == second.items.keys() and not first.by_data + second.by_data
        if is_alike and first.items and any(data_in(first)) != any(data_in(second)):
            return first if any(data_in(first)) else second  # and not its defaults
    if isinstance(first, Items) and isinstance(second, Items) and depth:
        if first.kind == second.kind == "tuple" and len(first.items) == len(second.items):
            pairs = zip(first.items, second.items, strict=True)
            return Items([either(a, b, test, span, depth - 1) for a, b in pairs], "tuple")
        if all(isinstance(item, str) for item in first.items + second.items):
            both = [item for item in first.items if item in second.items]
            rest = [unsure(item) for item in first.items + second.items if item not in both]
            return Items((both + rest)[:LONGEST_LIST], first.kind, first.open or second.open)
    if isinstance(first, CALLABLES) and isinstance(second, CALLABLES):
        usual, *spares = dict.fromkeys((*_options(first), *_options(second)))
        return OneCallable(usual, [], others=spares[:MOST_RIVALS])
    if isinstance(first, Data) and isinstance(second, Data) and _differ_by_filters(first, second):
        fuller, other = sorted((first, second), key=_informativeness, reverse=True)
        return _either_data(fuller, other, span)
    if isinstance(first, Instance) and isinstance(second, Instance) and first.of is not second.of:
        others = (
            each for each in (*first.rivals, second, *second.rivals) if each.of is not first.of
        )
        first.rivals = list({each.of: each for each in others}.values())[:MOST_RIVALS]
    return max(first, second, key=_informativeness)


def _options(value: Value) -> list[Value]:
    return [value.function, *value.others] if isinstance(value, OneCallable) else [value]


def _differ_by_filters(first: Data, second: Data) -> bool:
    """One branch drops some rows of a frame, and the other may fill or scale it instead."""
    if not (first.rows and second.rows and first.shape == second.shape == "frame"):
        return False
    ours, theirs = (list(lineage_of(each)) for each in (first.rows, second.rows))
    own = set(ours).symmetric_difference(theirs)
    return all(isinstance(step, Filtered) and POSITION not in step.basis for step in own)


def _is_word(value: Value) -> bool:
    return type(value) in (str, OneOf) or (isinstance(value, Written) and " " not in value)


def _is_chosen_by(test: Data, value: Value) -> bool:
    """Whether a branch gives one value for the row, or one number for the numbers, tested."""
    if test.one_row or (test.rows is not None and test.shape == "column"):
        return isinstance(value, CONSTANTS) or (isinstance(value, Data) and value.shape != "frame")
    is_number = isinstance(value, int | float) or (isinstance(value, Data) and value.rows is None)
    return test.rows is None and is_number and test.shape == getattr(value, "shape", "value")


def _either_data(first: Data, second: Data, span: Span) -> Data:
    if {first.shape, second.shape} - {"unknown"} != {"frame"}:
        return combine("either", [first, second], span)
    both = first.like(second.columns | first.columns, "frame")
    both.dropped = first.dropped | second.dropped
    if second.certainty != "exact":
        both.certainty = "unknown"
    for key, node in both.columns.items():
        a, b = first.columns.get(key), second.columns.get(key)
        if a and b and a.wide != b.wide:
            a, b = settled(first)[key], settled(second)[key]  # or what was dropped would return
        if a is not b:
            op = "either" if a and b else "same" if node.wide else "maybe"
            inputs = tuple(filter(None, (a, b)))
            wide = inputs[0].wide
            both.columns[key] = Map(span=span, rows=both.rows, inputs=inputs, wide=wide, op=op)
    return both
