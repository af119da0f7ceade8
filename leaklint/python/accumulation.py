"""What a loop over rows adds up or collects, under the conditions around it."""

from functools import partial
from itertools import dropwhile
from math import inf

from leaklint.lineage.amounts import form
from leaklint.lineage.graph import Prediction
from leaklint.lineage.nodes import Constant, Map, Node, Reach, Statistic, Window
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import Split
from leaklint.lineage.span import Span
from leaklint.python import selection, subsets
from leaklint.python.columns import merged
from leaklint.python.computing import combine, nearby
from leaklint.python.conversion import as_data, as_key, as_node, known, map_data, only_node, operand
from leaklint.python.state import MISSING, Run
from leaklint.python.strings import Written
from leaklint.python.values import AnyColumn, Counter, Data, Entries, Perhaps, Unknown, Value


def accumulate(run: Run, old: Value, added: Value, keys: list[Data], span: Span) -> Value:
    """Return the total that `old += added` reaches in a loop over rows, or MISSING."""
    added, loops = known(operand(added)), run.loops
    is_total = _is_total(run, old)
    if not loops or (isinstance(old, Data) and old.one_row and not keys and not is_total):
        return MISSING
    if loops[-1].within_row and not keys:
        return MISSING
    tests = [each.test for each in dropwhile(lambda each: not each.is_loop, run.conditions)]
    rows = [each for each in (added, *keys, *tests) if isinstance(each, Data) and each.one_row]
    if not rows or rows[0].rows is None:
        return MISSING
    is_count = rows[0] is not added
    counted = as_data(under_conditions(run, rows[0], span), span)
    running, total = _running(counted, keys, "count" if is_count else "sum", span)
    if hits := [each for each in nearby(total.inputs, Prediction) if each.scored_at]:
        total.kind, hits[0].measured = "score", True
    # An inner loop may only go through the fields of a row, or through other rows.
    loop = next((each for each in loops if each.over is rows[0].rows), loops[-1])
    loop.totals.append((running, total))
    # A total that starts anew for each row of an outer loop belongs to that row.
    outer = loops[: loops.index(loop)]
    is_inner = any(each.samples for each in outer) or bool(
        outer and not (loop.over or loop.samples)
    )
    total.negligible = loop.within_row or (is_inner and not keys and not is_total)
    return running


def _running(data: Data, keys: list[Data], function: str, span: Span) -> tuple[Data, Statistic]:
    """A summary of the rows so far, and what it is once the loop is over."""
    assert data.rows is not None
    inputs, by = (merged(data, span),), tuple(merged(key, span) for key in keys)
    so_far = Window(
        span=span,
        rows=data.rows,
        inputs=inputs,
        function=function,
        reach=Reach(-inf, 0),
        partition=by,
        by_hand=True,
    )
    total = Statistic(span=span, inputs=inputs, function=function, learned_from=data.rows, keys=by)
    return Data(data.rows, {"": so_far}, "column", one_row=True), total


def carried(run: Run, entries: Entries, key: Value, value: Value, span: Span) -> Value:
    """An entry that each row reads and then writes, such as a rating, sums up its key's rows."""
    if not isinstance(value, Data) or not value.one_row or _is_total(run, value):
        return value
    loop = next((each for each in entries.read_in if each.over is value.rows), None)
    if loop is None or loop.is_over or not isinstance(key := as_key(key, span), Data):
        return value
    loop.totals.append(_running(value, [key], "state", span))
    return loop.totals[-1][0]


def _is_total(run: Run, value: Value) -> bool:
    return any(value is running for loop in run.loops for running, _ in loop.totals)


def under_conditions(run: Run, value: Value, span: Span) -> Value:
    """Narrow a value that is being kept to the rows or names that the enclosing `if`s let by."""
    is_per_row = False
    for condition in run.conditions[run.here.first_condition :]:
        test = condition.test
        is_per_row |= condition.loop is not None and bool(condition.loop.samples)
        if isinstance(value, str):
            value = selection.unsure(value, condition.certainty)
            if isinstance(value, AnyColumn | Perhaps) and isinstance(test, Data):
                value.chosen_by = selection.choice_by_test(test, span) or value.chosen_by
        elif isinstance(test, Data) and test.one_row and test.rows is not None:
            mask = test if condition.holds else combine("not", [test], span)
            value = map_data(value, lambda data, mask=mask: _where(data, mask, span))  # type: ignore[misc]
        elif (fold := _fold_test(test)) is not None:
            is_held = (fold.op == "==") == condition.holds
            value = map_data(
                value, partial(_fold, test=fold, is_held=is_held, is_looped=run.repeats > 1)
            )
        elif is_per_row and isinstance(test, Unknown):
            value = map_data(value, partial(_some_rows, choice=as_node(test, span)))
    return value


def chosen_under_conditions(run: Run, data: Data, span: Span) -> Data:
    """Columns that are dropped where a ranking or a correlation says so are chosen by it."""
    tests = (each.test for each in run.conditions if isinstance(each.test, Data))
    choices = [selection.choice_behind(test, span) for test in tests if test.rows is None]
    return selection.chosen_with(data, choices, span)


def kept_for_row(run: Run, value: Value, span: Span) -> Value:
    """A constant that is appended in one branch is a code for the branch that the row takes."""
    if isinstance(value, Data) and _is_total(run, value):
        value = value.like()  # as it stands on this turn
    test = run.conditions[-1].test if len(run.conditions) > run.here.first_condition else None
    is_code = isinstance(value, int | float) or type(value) in (str, Written)
    if is_code and isinstance(test, Data) and test.one_row:
        return combine("if", [test, value], span)
    return under_conditions(run, value, span)


def _some_rows(data: Data, choice: Node) -> Data:
    if data.rows is None or not data.one_row:
        return data
    return subsets.on(data, subsets.unknown_rows(data.rows, choice, choice.span))


def _fold_test(test: Value) -> Map | None:
    """Match `i % k == fold`, where `i` counts the rows."""
    node = only_node(test)
    if not isinstance(node, Map) or node.op not in ("==", "!=") or len(node.inputs) != 2:
        return None
    place = node.inputs[0]
    return node if is_op(place, "%") and isinstance(place.inputs[0], Counter) else None


def _fold(data: Data, test: Map, is_held: bool, is_looped: bool) -> Data:
    if data.rows is None or not data.one_row:
        return data
    key = ("every", form(test.inputs[0].inputs[1]), form(test.inputs[1]))
    folds = is_looped or not isinstance(test.inputs[1], Constant)
    split = data.rows.derived.setdefault(key, Split(span=test.span, kind="random", folds=folds))
    return subsets.on(data, subsets.side(data.rows, split, int(is_held)))


def _where(data: Data, mask: Data, span: Span) -> Data:
    if data.rows is None or not (data.one_row or data.slid):
        return data
    return subsets.picked(data, subsets.where(data.rows, mask, span))
