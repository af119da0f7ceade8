"""Executes statements. Both sides of an unknown `if` run, and their variables are then merged."""

from collections.abc import Callable, Iterable
from typing import Any

from leaklint.lineage.graph import BEST
from leaklint.lineage.names import role_of
from leaklint.lineage.nodes import Constant
from leaklint.lineage.rows import Rows, Side, Subset, Table, covers
from leaklint.lineage.span import Span
from leaklint.python import imports, ir, scoring
from leaklint.python.accumulation import accumulate, chosen_under_conditions
from leaklint.python.alternatives import either
from leaklint.python.attributes import class_member, set_attribute
from leaklint.python.branches import BranchWrites, note_write
from leaklint.python.conversion import as_data, as_key, data_in, field_of, known, only_node
from leaklint.python.decisions import (
    decide,
    decide_between,
    is_never_read,
    keep_best_round,
    note_printed,
    targets_in,
)
from leaklint.python.expressions import condition, target_name
from leaklint.python.item_writing import set_item
from leaklint.python.iteration import is_within_row, turns, unpack
from leaklint.python.label_hints import note_label
from leaklint.python.operators import binary, truth
from leaklint.python.selection import drop
from leaklint.python.state import MISSING, Condition, OutOfBudget, Run
from leaklint.python.subsets import note_turned_over, side
from leaklint.python.values import (
    AnyColumn,
    Counter,
    Data,
    Entries,
    Instance,
    Items,
    Turns,
    Unknown,
    Value,
)

MOST_TURNS = 300  # of all the loops around a statement together; later turns repeat earlier ones
MOST_COLUMNS = 1_500  # loops that derive columns from all columns multiply them
WRITES_TABLE = ("to_csv", "to_pickle", "to_parquet", "to_feather", "to_hdf")
NOWHERE = Span("", None, 1, 1, 1, 1)  # binding a plain name makes no node
Jump = str | None


def bind(run: Run, target: ir.Expr, value: Value, span: Span) -> None:
    if isinstance(target, ir.Name):
        scope = run.here.scope
        if scope.outer is not None:
            scope = scope.outer.get(target.name, scope)
        scope.names[target.name] = value
        _hold_out(value, target.name)
        _christen(value, target.name)
        note_label(run, target.name, value)
        note_turned_over(value)
    elif isinstance(target, ir.Subscript):
        owner = run.evaluate(target.owner)
        set_item(run, owner, run.evaluate(target.key), value, span)
        if isinstance(owner, Entries) and run.loops and isinstance(target.key, ir.Subscript):
            owner.open |= not owner.by_data  # the other turns may write other keys
        if isinstance(frame := known(owner), Data) and len(frame.columns) > MOST_COLUMNS:
            raise OutOfBudget
    elif isinstance(target, ir.Attribute):
        owner = run.evaluate(target.owner)
        if isinstance(owner, Instance):
            if setter := getattr(class_member(owner.of, target.name), "setter", None):
                run.call(setter, [owner, value], {}, span)
                return
            note_write(run, owner, target.name)
        set_attribute(owner, target.name, value, span)
        _christen(value, target.name)
        note_label(run, target.name, value)
    elif isinstance(target, ir.Display):
        _bind_each(run, target.items, value, span)


def _hold_out(value: Value, name: str) -> None:
    """A sample is the training side, unless it is drawn to be held out."""
    if isinstance(value, Data) and isinstance(drawn := value.rows, Side):
        is_fresh = not drawn.name and (drawn.split, 1) not in drawn.parent.derived
        if is_fresh and drawn.split.kind == "random" and role_of(name) == "test":
            value.rows = side(drawn.parent, drawn.split, 1)


def _says_more(name: str, rows: Rows) -> bool:
    """A helper's `df` gives way to the caller's `X_valid`."""
    is_side = isinstance(rows, Subset) and not role_of(rows.name) and role_of(name) is not None
    return not rows.name or is_side


def _christen(value: Value, name: str) -> None:
    if isinstance(value, Items) and value.kind == "dataset" and value.items:
        value = value.items[0]
    if isinstance(value, Data):
        is_output = "prediction" in value.columns or value.shape == "index" or value.one_row
        if value.rows is not None and not is_output and _says_more(name, value.rows):
            value.rows.name = name
    elif isinstance(value, Unknown) and value.parent is None and value.origin == "request":
        value.name = name  # a widget's value is known by its variable
    elif isinstance(value, Unknown) and value.parent is None and value.origin == "other":
        value.name = value.name if value.is_file else name


def _bind_each(run: Run, targets: list[ir.Expr], value: Value, span: Span) -> None:
    if isinstance(value, Instance):
        value = value.members.get("__iter__", value)
    star = next((i for i, each in enumerate(targets) if isinstance(each, ir.Starred)), None)
    if star is not None and isinstance(value, Items) and len(value.items) >= len(targets) - 1:
        end = len(value.items) - (len(targets) - star - 1)
        value = Items([*value.items[:star], Items(value.items[star:end]), *value.items[end:]])
    targets = [each.value if isinstance(each, ir.Starred) else each for each in targets]
    for target, item in zip(
        targets, unpack(run, value, list(map(target_name, targets)), span), strict=True
    ):
        bind(run, target, item, span)


def _as_update(run: Run, statement: ir.Assign) -> ir.Update | None:
    """Read `total = total + x` and `totals[key] = totals.get(key, 0) + x` as `+=`."""
    value, text = statement.value, run.here.code.text
    if len(statement.targets) != 1 or not isinstance(value, ir.Binary) or value.op != "+":
        return None
    target, old = statement.targets[0], text[value.left.start : value.left.end]
    is_entry = isinstance(target, ir.Subscript) and old.startswith(
        f"{text[target.owner.start : target.owner.end]}.get("
    )
    is_same = old == text[target.start : target.end] and isinstance(target, ir.Name)
    if not is_entry and not (is_same and isinstance(run.evaluate(target), int | float)):
        return None
    return ir.Update(ir.Binary(target.start, value.end, "+", target, value.right))


def _keeps_extreme(statement: ir.Assign) -> bool:
    """`best = max(best, score)`."""
    call, names = statement.value, [getattr(each, "name", "") for each in statement.targets]
    if not isinstance(call, ir.Call) or getattr(call.function, "name", "") not in ("max", "min"):
        return False
    given = [getattr(each, "name", None) for _, each in call.arguments]
    return len(set(given) - {None}) == 2 and len(names) == 1 and names[0] in given


def _assign(run: Run, statement: ir.Assign) -> Jump:
    if run.conditions and (update := _as_update(run, statement)) is not None:
        return _update(run, update)
    value = run.evaluate(statement.value)
    if not statement.targets and isinstance(statement.value, ir.Name):
        note_printed(run, [value])  # a notebook shows it
    if run.depth and run.graph.scores and _keeps_extreme(statement):
        keep_best_round(run, value, run.span(statement.value))
    for target in statement.targets:
        if isinstance(target, ir.Name):
            bind(run, target, value, NOWHERE)
            run.journal.assigned[target.name] = (run.here.code, target)
        else:
            bind(run, target, value, run.here.code.span(target.start, statement.value.end))
    return None


def _update(run: Run, statement: ir.Update) -> Jump:
    operation, span = statement.operation, run.span(statement.operation)
    old, change = run.evaluate(operation.left), run.evaluate(operation.right)
    new: Value = MISSING
    if operation.op == "+" and not isinstance(old, Items | str):
        new = accumulate(run, old, change, _bucket_keys(run, operation.left), span)
    if new is MISSING:
        new = binary(run, operation.op, old, change, span)
    if isinstance(old, Items) and isinstance(new, Items) and old.kind != "tuple":
        old.items, old.open, old.data = new.items, new.open, None
        return None
    if isinstance(new, int | float) and any(each.is_loop for each in run.conditions):
        new = Unknown(target_name(operation.left), span)
    bind(run, operation.left, new, span)
    return None


def _bucket_keys(run: Run, target: ir.Expr) -> list[Data]:
    """In `totals[key] += value`, return the key if it comes from the rows."""
    keys = []
    while isinstance(target, ir.Subscript):
        if (
            isinstance(key := as_key(run.evaluate(target.key), run.span(target)), Data)
            and key.one_row
        ):
            keys.append(key)
        target = target.owner
    return keys


def _keeps_something(block: list[ir.Statement]) -> bool:
    return any(
        isinstance(each, ir.Assign)
        and (each.targets or isinstance(getattr(each.value, "function", None), ir.Attribute))
        for each in block
    )


def _stops(block: list[ir.Statement]) -> bool:
    return any(isinstance(each, ir.Jump) and each.kind == "break" for each in block)


def _is_verdict(comparison: ir.Binary, test: Value, block: list[ir.Statement]) -> bool:
    """A score is set against a limit that stays fixed, and nothing is saved."""
    node = only_node(test)
    is_named = isinstance(comparison.right, ir.Name) and not _raises_the_bar(comparison, block)
    is_fixed = (
        is_named and node is not None and any(isinstance(n, Constant) for n in node.inputs[1:])
    )
    return is_fixed and not any(isinstance(getattr(e, "value", None), ir.Call) for e in block)


def _raises_the_bar(comparison: ir.Binary, block: list[ir.Statement]) -> bool:
    """`if score > best: best = score`."""
    return isinstance(comparison.right, ir.Name) and any(
        isinstance(each, ir.Name) and each.name == comparison.right.name
        for each in targets_in(block)
    )


def _has_moving_bar(test: ir.Expr) -> bool:
    """Whether some part of a test sets a value against another that is not written out."""
    if isinstance(test, ir.Binary) and test.op in ("and", "or"):
        return _has_moving_bar(test.left) or _has_moving_bar(test.right)
    is_ranking = isinstance(test, ir.Binary) and test.op in ("<", "<=", ">", ">=")
    return is_ranking and not isinstance(getattr(test, "right", None), ir.Number)


def _note_decision(run: Run, statement: ir.If, test: Value) -> None:
    comparison = statement.test
    if getattr(test, "rows", None) is not None:
        return  # it is asked of each row
    if (
        isinstance(comparison, ir.Binary)
        and _has_moving_bar(comparison)
        and (
            run.repeats > 1
            or any(each.is_loop for each in run.conditions)
            or (_raises_the_bar(comparison, statement.body) and len(scoring.scores_in([test])) > 1)
        )
        and (
            _stops(statement.body)
            or (
                _keeps_something(statement.body)
                and not _is_verdict(comparison, test, statement.body)
            )
        )
    ):
        if scoring.scores_in([test]) and not is_never_read(run, comparison, statement.body):
            decide(run, [test], BEST, run.span(comparison), is_kept=True, is_running=True)
    elif comparison is not None and run.graph.scores:
        assigned = (each.value for each in statement.body if isinstance(each, ir.Assign))
        decide_between(run, test, assigned, run.span(comparison))


def _is_guard(block: list[ir.Statement]) -> bool:
    """Whether a block does nothing but log and raise."""
    acts = [each for each in block if not isinstance(each, ir.Assign) or each.targets]
    return len(acts) == 1 and isinstance(acts[0], ir.Jump) and acts[0].kind == "raise"


def _calls(block: list[ir.Statement], *verbs: str) -> bool:
    """Whether one of a block's own statements is a call of a method that starts so."""
    called = (
        getattr(each.value, "function", None) for each in block if isinstance(each, ir.Assign)
    )
    return any(isinstance(each, ir.Attribute) and each.name.startswith(verbs) for each in called)


def _if(run: Run, statement: ir.If) -> Jump:
    test = run.evaluate(statement.test) if statement.test else MISSING
    holds = None if test is MISSING else truth(test)
    if holds is not None:
        chosen, other = (statement.body, statement.otherwise)[:: 1 if holds else -1]
        if (
            _calls(other, *WRITES_TABLE)
            and _calls(chosen, "read_")
            and not _calls(chosen, *WRITES_TABLE)
        ):
            run.execute(other)  # an earlier run took this branch to fill the cache
        # Code is written to run, so a guard that surely fails was misread.
        return run.execute(other if _is_guard(chosen) else chosen)
    if isinstance(test, Unknown) and test.by_key and test.parent and test.parent.element_of:
        test = as_data(test, test.span)  # a flag of the loop's current record
    test = known(field_of(test))
    _note_decision(run, statement, test)
    names, depth = run.here.scope.names, len(run.conditions)
    before = dict(names)
    outcomes = []
    writes = BranchWrites(run)
    for holds, block in ((True, statement.body), (False, statement.otherwise)):
        run.conditions.append(condition(run, statement.test, test, holds))
        jump = run.execute(block)
        del run.conditions[depth:]
        changed = (
            {k: v for k, v in names.items() if before.get(k, MISSING) is not v} if block else {}
        )
        outcomes.append((jump, changed))
        writes.end_branch(is_kept=jump != "raise")
        names.update({name: before[name] for name in changed if name in before})
    (jump, then), (other_jump, otherwise) = outcomes
    span = run.span(statement.test) if statement.test else run.here.code.span(0, 0)
    writes.merge(test, span)
    leaves = ("return", "raise")
    for name in then.keys() | otherwise.keys():
        old = before.get(name, MISSING)
        first = MISSING if jump in leaves and name in before else then.get(name, old)
        second = MISSING if other_jump in leaves and name in before else otherwise.get(name, old)
        # A total that grew in one branch already counts only the rows that took it.
        totals = (running for loop in run.loops for running, _ in loop.totals)
        grown = [each for each in totals if each is not old and each in (first, second)]
        merged_value = grown[0] if len(grown) == 1 else either(first, second, test, span)
        names[name] = old if merged_value is MISSING else merged_value
    if jump and other_jump:
        return jump if jump != "raise" else other_jump
    is_row_test = isinstance(test, Data) and test.one_row
    if "continue" in (jump, other_jump) or (is_row_test and (jump or other_jump)):
        # The rest of the turn runs only where the guard let it through.
        run.conditions.append(condition(run, statement.test, test, jump is None))
    return None


def _describe(loop: Turns, value: Value) -> None:
    for data in data_in(value):
        loop.over = data.rows if data.one_row else loop.over
        if isinstance(counter := only_node(data), Counter) and counter.of and counter.step is None:
            loop.samples.append(counter.of)
        split = getattr(data.rows, "split", None) if data.shape == "index" else None
        if split is not None and split.folds and split.kind != "time":
            loop.split = split


def _loop(run: Run, statement: ir.Loop) -> Jump:
    source, span = run.evaluate(statement.source), run.span(statement.source)
    values: Iterable[Value] = [None]
    is_sample = True
    if statement.target is not None:
        values, is_sample = turns(run, source, target_name(statement.target), span, statement.size)
    depth, repeats = len(run.conditions), run.repeats
    is_once = is_sample or (isinstance(values, list) and len(values) == 1)
    count = len(source.items) if isinstance(source, Items | Entries) else 1 if is_once else 4
    is_of_columns = isinstance(source, Items) and any(
        isinstance(n, AnyColumn) for n in source.items
    )
    run.repeats *= max(count, 2 if is_of_columns else 1)
    run.depth += 1
    jump, loop = None, Turns(within_row=is_within_row(source))
    models, fitted = len(run.graph.models), len(run.journal.fitted)
    try:
        for turn, value in enumerate(values):
            if turn * repeats > MOST_TURNS:
                break
            if is_sample:
                _describe(loop, value)
                run.conditions.append(Condition(None, True, "exact", loop))
            if statement.target is not None:
                bind(run, statement.target, value, span)
            jump = run.execute(statement.body)
            del run.conditions[depth:]
            if jump in ("break", "return", "raise"):
                break
    finally:
        run.repeats, run.depth = repeats, run.depth - 1
        loop.end()
    if jump == "break" and loop.split is not None:
        loop.split.folds = False  # only the first fold is held out
    if loop.samples and len(run.graph.models) == models:
        # A step that is fitted anew to each row or file learns nothing from the others.
        for step in run.journal.fitted[fitted:]:
            step.negligible |= any(covers(r.pieces, step.learned_from.pieces) for r in loop.samples)
    return "return" if jump == "return" else None


def _sweep(run: Run, statement: ir.Loop) -> Jump:
    with run.sweeping():
        return _loop(run, statement)


def _try(run: Run, statement: ir.Try) -> Jump:
    """A handler runs only where it rebuilds what the body tried to load, or the body raises."""
    names = run.here.scope.names
    frames = {k: v for k, v in names.items() if isinstance(v, Data)}
    jump = run.execute(statement.body)
    if not all(statement.handlers):
        # The body may have failed, so what is known outranks what it would have read.
        names.update({k: v for k, v in frames.items() if isinstance(names.get(k), Unknown)})
    for handler in statement.handlers[:1]:
        if jump == "raise":
            return run.execute(handler)
        targets = [t for each in handler if isinstance(each, ir.Assign) for t in each.targets]
        if jump is None and not all(isinstance(each, ir.Subscript) for each in targets):
            tried = dict(names)
            names.update({k: v for k, v in frames.items() if _is_as_read(tried.get(k))})
            results, written = len(run.here.results), len(run.journal.written)
            run.execute(handler)
            stored = {data.rows for _, data, _ in run.journal.written[written:] if data.rows}
            del run.here.results[results:]
            names.update({k: v for k, v in tried.items() if not _is_rebuilt(v, names[k], stored)})
    return jump


def _is_as_read(value: Value) -> bool:
    return isinstance(getattr(value, "rows", None), Table)


def _is_rebuilt(tried: Value, fallback: Value, stored: set[Rows]) -> bool:
    """Whether a handler shows how a value is made, which the body only reads back."""
    loaded, rows = (getattr(each, "rows", None) for each in (tried, fallback))
    if _is_as_read(tried):
        return isinstance(rows, Side) or rows in stored
    if isinstance(loaded, Side) and isinstance(rows, Side):
        return loaded.span.path != rows.span.path  # the other script is judged by itself
    return isinstance(tried, Unknown) and fallback is not None


def _jump(run: Run, statement: ir.Jump) -> Jump:
    if statement.kind == "return":
        value = statement.value and run.evaluate(statement.value)
        tests = [each.test for each in run.conditions[run.here.first_condition :] if each.test]
        run.here.results.append((value, tests[-1] if tests else None))
    return statement.kind


def _import(run: Run, statement: ir.Import) -> Jump:
    imports.execute_import(run, statement, run.here.code.span(0, 0))
    return None


def _outer(run: Run, statement: ir.Outer) -> Jump:
    here = run.here.scope
    here.outer = here.outer or {}
    for name in statement.names:
        scope = here
        while scope.parent is not None and (
            statement.is_global or name not in scope.names or scope is here
        ):
            scope = scope.parent
        here.outer[name] = scope
    return None


def _delete(run: Run, statement: ir.Delete) -> Jump:
    target = statement.target
    for each in target.items if isinstance(target, ir.Display) else [target]:
        if isinstance(each, ir.Subscript):
            owner, key = known(run.evaluate(each.owner)), run.evaluate(each.key)
            if isinstance(owner, Data):
                span = run.span(each)
                owner.become(chosen_under_conditions(run, drop(owner, key, span), span))
            elif isinstance(owner, Entries) and isinstance(key, str):
                owner.items.pop(key, None)
            elif isinstance(owner, Items):
                owner.open = True
    return None


EXECUTORS: dict[type, Callable[[Run, Any], Jump]] = {
    ir.Assign: _assign,
    ir.Update: _update,
    ir.Declare: lambda run, statement: None,
    ir.If: _if,
    ir.Loop: _sweep,
    ir.Try: _try,
    ir.Jump: _jump,
    ir.Import: _import,
    ir.Outer: _outer,
    ir.Delete: _delete,
}
