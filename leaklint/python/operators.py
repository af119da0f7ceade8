"""Operators and truth."""

import operator
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from leaklint.lineage.nodes import Constant, Map, Node
from leaklint.lineage.predicates import COMPARISONS, is_op
from leaklint.lineage.rows import (
    is_grouped,
)
from leaklint.lineage.span import Span
from leaklint.python import scoring
from leaklint.python.columns import mark_time
from leaklint.python.computing import aggregate, combine, group_of_turn
from leaklint.python.conversion import (
    as_data,
    as_name,
    data_in,
    field_of,
    is_mask,
    known,
    listed,
    map_data,
    only_node,
    scalar,
)
from leaklint.python.decisions import note_printed
from leaklint.python.selection import choice_behind, unsure, without_names
from leaklint.python.stacking import stack
from leaklint.python.state import MISSING, Run
from leaklint.python.strings import interpolate, joined
from leaklint.python.subsets import among, complement, on, padded_in_front, reworked
from leaklint.python.values import (
    CONSTANTS,
    AnyColumn,
    Class,
    Data,
    Deferred,
    Entries,
    Estimator,
    External,
    Function,
    Instance,
    Items,
    Length,
    Membership,
    OneCallable,
    OneOf,
    Perhaps,
    Setting,
    Unknown,
    Value,
    as_pair,
    is_coefficients,
    is_symbolic,
)

LONGEST_LIST = 2_000
FOLDED: dict[str, Callable[[Any, Any], Value]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge, "&": operator.and_, "|": operator.or_,
}  # fmt: skip
ON_DATA = {"&": "and", "|": "or", "~": "not"}
CALLABLES = (Function, Class, OneCallable)
OBJECTS = (*CALLABLES, Instance, Estimator)


def holds_fitted(entries: Entries) -> bool:
    """A dict with a fitted step for each of some columns is not empty."""
    return any(isinstance(each, Estimator) and each.learned for each in entries.items.values())


def truth(value: Value) -> bool | None:
    if isinstance(value, CONSTANTS):
        return bool(value)
    if isinstance(value, Items):
        if any(not isinstance(item, Perhaps | AnyColumn) for item in value.items):
            return None if value.open else True
        return None if value.open or value.items else False
    if isinstance(value, Entries):
        return holds_fitted(value) or (None if value.open or value.by_data else bool(value.items))
    # `if not mean:` asks whether one was passed in.
    is_learned = getattr(only_node(value), "function", "") in ("mean", "median", "std", "quantile")
    is_given = isinstance(value, Data) and value.rows is None and is_learned
    is_loaded = isinstance(value, Unknown) and value.origin == "loaded" and value.is_file
    return True if is_given or is_loaded or isinstance(value, OBJECTS) else None


def _equal(left: Value, right: Value) -> bool | None:
    for name, other in ((left, right), (right, left)):
        if isinstance(name, AnyColumn) and name is not other and (text := as_name(other)):
            name.tell_apart([text])
            return False
        if isinstance(name, OneOf) and isinstance(other, str) and other in name.options:
            return None
    if isinstance(left, Setting) or isinstance(right, Setting):
        return None
    if not isinstance(left, CONSTANTS) or not isinstance(right, CONSTANTS):
        return True if left is right and isinstance(left, Unknown) else None
    if left != right and any(isinstance(s, str) and is_symbolic(s) for s in (left, right)):
        return None
    return left == right


def _contains(container: Value, item: Value) -> bool | None:
    if isinstance(container, str):
        if not isinstance(item, str) or isinstance(item, AnyColumn):
            return None
        return item in container or (None if is_symbolic(container + item) else False)
    if isinstance(container, Entries):
        if as_name(item) in container.items or (
            isinstance(item, CONSTANTS) and item in container.items
        ):
            return True
        if isinstance(item, AnyColumn) and not container.open:
            item.tell_apart(key for key in container.items if isinstance(key, str))
        is_spelled_out = isinstance(item, AnyColumn) or not is_symbolic(as_name(item) or "{")
        return None if container.open or container.by_data or not is_spelled_out else False
    if not isinstance(container, Items):
        return None
    # A frame that came out of unknown code may have gained columns, as well as lost any.
    is_doubted = container.columns_of and all(isinstance(n, Perhaps) for n in container.items)
    answer: bool | None = None if container.open or (is_doubted and container.items) else False
    for each in container.items:
        if isinstance(each, AnyColumn):
            if isinstance(item, AnyColumn) or as_name(item) not in each.excluded:
                answer = None
        elif isinstance(each, Setting) and each == item:
            return True
        elif (same := _equal(each, item)) is not False:
            if same and not isinstance(each, Perhaps):
                return True
            answer = None
    return answer


def _is_test(value: Value) -> bool:
    return (node := only_node(value)) is not None and is_op(node, *COMPARISONS)


def _on_lists(op: str, left: Value, right: Value) -> Value:
    if (
        op in ("+", "|")
        and isinstance(left, Items | Unknown)
        and isinstance(right, Items | Unknown)
    ):
        sides = [
            side if isinstance(side, Items) else Items([side], open=True) for side in (left, right)
        ]
        items = (sides[0].items + sides[1].items)[:LONGEST_LIST]
        return Items(items, sides[0].kind, sides[0].open or sides[1].open)
    if isinstance(left, Items) and left.kind in ("set", "columns"):
        if op == "-":
            return Items(without_names(left.items, listed(right)), left.kind, left.open)
        if op == "&":
            return Items([unsure(item) for item in left.items], left.kind, left.open)
        if op in ("==", "!=") and isinstance(right, str):
            return Membership([right], op == "!=")
    if op == "*" and isinstance(left, Items):
        are_frames = any(each.rows and not each.one_row for each in data_in(left, 1))
        return Items(
            left.items * (2 if are_frames and right not in (0, 1) else 1), left.kind, open=True
        )
    return MISSING


def _on_constants(op: str, left: Any, right: Any) -> Value:
    if any(isinstance(side, str) and (op == "*" or is_symbolic(side)) for side in (left, right)):
        return MISSING
    try:
        result = FOLDED[op](left, right)
    except (KeyError, TypeError, ArithmeticError):
        return MISSING
    return MISSING if isinstance(result, int) and abs(result) > 1 << 64 else result


def binary(run: Run, op: str, left: Value, right: Value, span: Span) -> Value:
    if isinstance(left, Deferred) or isinstance(right, Deferred):
        return Deferred(
            lambda frame: binary(run, op, resolve(left, frame), resolve(right, frame), span)
        )
    if op in ("is", "is not", "in", "not in"):
        if op == "in" and getattr(left, "one_row", False) and getattr(right, "one_row", False):
            scoring.compared(run, left, right, span)  # the truth is among the likeliest classes
        return _test(op, left, right, span)
    if isinstance(left, str) and op == "%":
        note_printed(run, [right])
        fields = [each for each in data_in(right, 1) if each.one_row]
        if fields:
            return combine("concat", fields, span)
        return scoring.rounded_score(left, [right]) or interpolate(left, as_pair(right))
    if op in ("+", "/") and (isinstance(left, str) or isinstance(right, str)):
        names = [as_name(left), "/" if op == "/" else "", as_name(right)]
        if None not in names:
            return joined(names)
    if op == "==" and right is True and isinstance(left, Data) and is_mask(left):
        return left.like()
    if op in ("==", "!=") and (same := _equal(left, right)) is not None:
        return same == (op == "==")
    if op in ("+", "|") and _is_listing(left) and _is_listing(right):
        return stack([as_data(left, span), as_data(right, span)], span)
    if op == "+" and (
        _are_both_files(left, right) or (_is_list_of_rows(left) and _is_list_of_rows(right))
    ):
        both = stack([as_data(left, span), as_data(right, span)], span)
        both.library = "records"
        return both
    if op == "+" and _is_padding(left) and _is_list_of_rows(right):
        return padded_in_front(as_data(right, span), span)
    left, right = _beside_column(left, right, span), _beside_column(right, left, span)
    if is_coefficients(left) or is_coefficients(right):
        return _by_formula(run, left, right, span)
    if isinstance(left, CONSTANTS) and isinstance(right, CONSTANTS):
        folded = _on_constants(op, left, right)
        return Unknown("", span) if folded is MISSING else folded
    if isinstance(left, Items) or isinstance(right, Items):
        if (result := _on_lists(op, left, right)) is not MISSING:
            return result
        if isinstance(left, Items) and op == "+" and isinstance(right, Data) and not right.rows:
            return Items([*left.items, right], open=True)
    if isinstance(left, Entries) and isinstance(right, Entries) and op == "|":
        return Entries(left.items | right.items, left.open or right.open)
    if (
        op == "-"
        and isinstance(left, Data)
        and isinstance(right, Data)
        and left.library == "set"
        and left.rows
        and right.rows
    ):
        return on(left, complement(left.rows, right.rows, span))
    is_list = isinstance(left, Data) and left.library == "records" and not left.one_row
    if op == "*" and is_list and isinstance(left, Data) and not getattr(right, "rows", None):
        return reworked(left, "oversampled", span)
    if op == "==" and run.made_before and scoring.scores_in([left]) and scoring.scores_in([right]):
        scoring.note_use(run, [left, right])  # the candidate with the best score is looked for
    if op == "@" and isinstance(left, Data) and left.is_transposed and getattr(right, "rows", None):
        return aggregate(combine("*", [left, right], span), "sum", span)  # over the rows
    left = _size_of_group(left, span) if op == "/" else left
    if op == "/" and left == 1 and run.depth and run.graph.scores:
        scoring.note_inflation(right)
    is_ratio = op == "/" and bool(run.graph.predictions) and scoring.is_against_label(left, right)
    if op in ("==", "!=", "-") or is_ratio or (op == "&" and _is_test(left) and _is_test(right)):
        scoring.compared(run, left, right, span)
    if op in (">", ">=") and run.graph.predictions:
        scoring.note_cutoff(run, left, right, span)
    if op in ("<", "<=", ">", ">=") and (column := only_node(left)) and _is_date(only_node(right)):
        mark_time(column)
    is_set = getattr(only_node(left), "function", "") == "set"  # whose `|` makes no mask
    return combine(op if is_set else ON_DATA.get(op, op), [left, right], span)


def _size_of_group(value: Value, span: Span) -> Value:
    """`len(rows[rows.city == city])`, in a loop over the cities, is a count for each."""
    size = only_node(value)
    if not isinstance(size, Length) or group_of_turn(size.of) is None:
        return value
    rows = Data(size.of, {"": Map(span=span, rows=size.of, op="row")}, "column")
    return aggregate(rows, "count", size.span)


def _is_date(node: Node | None) -> bool:
    while node is not None and is_op(node, "+", "-") and isinstance(node.inputs[-1], Constant):
        node = node.inputs[0]
    return node is not None and node.rows is None and is_op(node, "timestamp")


def _beside_column(value: Value, other: Value, span: Span) -> Value:
    """A list of the batches' predictions becomes an array when it meets one."""
    is_batches = isinstance(value, Items) and value.open and scoring.predictions_in([value])
    return as_data(value, span) if is_batches and getattr(other, "rows", None) else known(value)


def _is_listing(value: Value) -> bool:
    """Whether this is the distinct values of a column."""
    is_distinct = getattr(only_node(value), "function", "") in ("unique", "set")
    return is_distinct and isinstance(value, Data) and not value.one_row and is_grouped(value.rows)


def _are_both_files(*sides: Value) -> bool:
    """A training file and a test file cannot be added up, so they are lists that `+` joins."""
    tables = [
        getattr(each, "rows", None) for each in sides if getattr(each, "shape", "") == "frame"
    ]
    nodes = (node for each in sides for data in data_in(each) for node in data.columns.values())
    are_both = {getattr(each, "role", None) for each in tables} == {"train", "test"}
    return are_both and not any(node.inputs for node in nodes)


def _is_padding(value: Value) -> bool:
    return isinstance(value, Items) and bool(value.items) and not any(data_in(value))


def _is_list_of_rows(value: Value) -> bool:
    if isinstance(value, Unknown) and value.data is None:
        return value.holds_records
    data = known(value)
    if not isinstance(data, Data) or data.rows is None or data.one_row:
        return False
    return isinstance(value, Items) or data.library == "records"


def _by_formula(run: Run, left: Value, right: Value, span: Span) -> Value:
    """`slope * x` starts a prediction, and `+ intercept` leaves it one."""
    model, other = (left, right) if is_coefficients(left) else (right, left)
    data = next(data_in(field_of(other), 0), None)
    if data is None or data.rows is None:
        return model
    if scoring.predictions_in([data]):
        return data
    predicted = run.method(model, "predict", [data], {}, span)
    if isinstance(predicted, Data):
        predicted.one_row = data.one_row
    return predicted


def _is_field_test(left: Value, right: Value) -> bool:
    """`"age" in record` asks about the record's fields, not its values."""
    return isinstance(left, str) and getattr(known(right), "shape", "") != "column"


def _choice_of(names: Value, span: Span) -> Node | None:
    """What picked a list of column names, if a ranking did."""
    return (
        next(filter(None, (choice_behind(each, span) for each in listed(names))), None)
        if not getattr(names, "rows", None)
        else None
    )


def _test(op: str, left: Value, right: Value, span: Span) -> Value:
    left = field_of(left)
    if op.startswith("is"):
        if isinstance(left, Data) and left.one_row and right is None:
            return combine("isnull" if op == "is" else "notnull", [left], span)
        vague = isinstance(left, Unknown | External) or isinstance(right, Unknown | External)
        vague = vague and getattr(left, "origin", "") != "loaded"
        answer = None if vague else left is right
    else:
        right = next(data_in(right, 0), right) if getattr(right, "by_key", False) else right
        answer = _contains(right, left)
        if isinstance(left, str) and answer is None and (choice := _choice_of(right, span)):
            return scalar(choice)
        if (
            isinstance(left, Data)
            and isinstance(right, Data)
            and left.one_row
            and left.shape == right.shape == "index"
        ):
            found = among(left, right, span)
            return found if op == "in" else combine("not", [found], span)
        if any(
            isinstance(side, Data) and side.one_row for side in (known(left), known(right))
        ) and not _is_field_test(left, right):
            found = combine("in", [known(left), right], span)
            return found if op == "in" else combine("not", [found], span)
    return Unknown("", span) if answer is None else answer != ("not" in op)


def unary(op: str, value: Value, span: Span) -> Value:
    if op == "+":
        return value
    if isinstance(value, Deferred):
        return Deferred(lambda frame: unary(op, value.compute(frame), span))
    if op == "not" and (holds := truth(value)) is not None:
        return not holds
    if op == "-" and isinstance(value, int | float | timedelta):
        return -value
    if isinstance(value, Membership):
        return Membership(value.names, not value.negated)
    if op == "not" and not isinstance(value, Data):
        return Unknown("", span)
    return combine("neg" if op == "-" else "not", [value], span)


def resolve(value: Value, frame: Data) -> Value:
    if isinstance(value, Deferred):
        return value.compute(frame)
    if isinstance(value, Items) and any(isinstance(item, Deferred) for item in value.items):
        return Items([resolve(item, frame) for item in value.items], value.kind, value.open)
    return value


def copied(value: Value) -> Value:
    if isinstance(value, Instance):
        return Instance(value.of, dict(value.members))
    if isinstance(value, Estimator):
        steps = [(name, copied(step), columns) for name, step, columns in value.steps]
        return Estimator(
            value.spec, value.span, dict(value.settings), steps, value.model, value.learned
        )
    return map_data(value, Data.like)
