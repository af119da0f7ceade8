"""Evaluates expressions."""

import re
from collections.abc import Callable
from typing import Any

from leaklint.lineage.graph import BEST
from leaklint.lineage.nodes import Certainty, Map
from leaklint.lineage.span import Span
from leaklint.python import calls, imports, ir
from leaklint.python.accumulation import under_conditions
from leaklint.python.alternatives import either
from leaklint.python.attributes import class_member, get_attribute
from leaklint.python.columns import fields_at
from leaklint.python.computing import combine, each_column, nearby
from leaklint.python.conversion import as_name, data_in, field_of, known, scalar
from leaklint.python.decisions import decide, decide_between, note_captions, note_printed
from leaklint.python.dict_items import set_entry
from leaklint.python.indexing import get_item
from leaklint.python.iteration import is_within_row, turns
from leaklint.python.operators import LONGEST_LIST, binary, truth, unary
from leaklint.python.scoring import nodes_in, rounded_score
from leaklint.python.state import Activation, Condition, Run
from leaklint.python.strings import SHORTEST_QUERY, written
from leaklint.python.values import (
    Bounds,
    Class,
    Data,
    Entries,
    External,
    Function,
    Instance,
    Items,
    OneCallable,
    Scope,
    Unknown,
    Value,
)

_TESTS_TYPE = re.compile(r"dtype|is_numeric")
_WANTS_TEXT = re.compile(
    r"(==|\bin\b)[\s(\[]*['\"]?(object|O\b|categ|str)|\b(and|or)\b|numeric.*not"
)


def condition(run: Run, test: ir.Expr | None, value: Value, holds: bool) -> Condition:
    """A test of a column's type is the one unknown test whose effect on a label can be told."""
    text = run.here.code.text[test.start : test.end] if test else ""
    keeps_numbers = holds and _TESTS_TYPE.search(text) and not _WANTS_TEXT.search(text)
    certainty: Certainty = "numeric" if keeps_numbers else "unknown"
    is_absence = isinstance(test, ir.Binary) and test.op == ("not in" if holds else "in")
    return Condition(value, holds, certainty, is_absence=is_absence)


def _string(run: Run, expression: ir.String) -> Value:
    parts, code = expression.parts, run.here.code
    if len(parts) == 1 and isinstance(parts[0], tuple) and len(parts[0][0]) < SHORTEST_QUERY:
        return parts[0][0]
    pieces = []
    row_values = []
    for part in parts:
        if isinstance(part, tuple):
            pieces.append((part[0], code, part[1], True))
            continue
        value = known(run.evaluate(part))
        if isinstance(value, Data) and value.one_row:
            row_values.append(value)
        note_printed(run, [value])
        if len(parts) == 1 and rounded_score("{}", [value]):
            return value
        fallback = re.sub(r"\W+", "_", code.text[part.start : part.end]).strip("_")
        name = as_name(value)
        pieces.append(
            (f"{{{fallback}}}" if name in (None, "{}") else name or "", code, part.start, False)
        )
    if row_values:
        return combine("concat", row_values, run.span(expression))
    return written(pieces)


def _items(run: Run, expressions: list[ir.Expr]) -> tuple[list[Value], bool]:
    items: list[Value] = []
    is_open = False
    for expression in expressions:
        if not isinstance(expression, ir.Starred):
            items.append(run.evaluate(expression))
        elif isinstance(value := run.evaluate(expression.value), Items):
            items += value.items[:LONGEST_LIST]
            is_open |= value.open
        else:
            items.append(value)
            is_open = True
    return items, is_open


def _display(run: Run, expression: ir.Display) -> Value:
    items, is_open = _items(run, expression.items)
    return Items(items, expression.kind, is_open, made_in=() if items else run.loops)


def _dict(run: Run, expression: ir.DictDisplay) -> Value:
    entries = Entries({}, within_row=run.is_in_row)
    for key, item in expression.items:
        value = run.evaluate(item)
        if key is not None:
            name = run.evaluate(key)
            if isinstance(name, str):
                entries.items[name] = value
            else:
                set_entry(entries, name, value, run.span(key))
        elif isinstance(value, Entries):
            entries.items |= value.items
            entries.open |= value.open
        elif isinstance(row := known(value), Data):
            entries.items[None] = row
        else:
            entries.open = True
    if isinstance(row := entries.items.get(None), Data) and row.one_row:
        named = {str(key): value for key, value in entries.items.items() if key is not None}
        return run.call(External("builtins.dict"), [row], named, run.span(expression))
    return entries


def call_span(run: Run, expression: ir.Call) -> Span:
    """In a chain over several lines, a call is where its own method is named."""
    function, code = expression.function, run.here.code
    if isinstance(function, ir.Attribute) and "\n" in code.text[expression.start : function.end]:
        return code.span(function.end - len(function.name), expression.end)
    return code.span(expression.start, expression.end)


def _is_zip(function: Value) -> bool:
    return isinstance(function, External) and function.name == "builtins.zip"


def _transposed(rows: Data) -> Items:
    """`zip(*rows)` gives the columns."""
    fields = [fields_at(rows, at) for at in range(len(rows.layout))]
    return Items(list(fields), "tuple") if fields else Items([rows.like(shape="column")], open=True)


def _call(run: Run, expression: ir.Call) -> Value:
    function = expression.function
    target = run.evaluate(function.owner if isinstance(function, ir.Attribute) else function)
    arguments: list[Value] = []
    keywords: dict[str, Value] = {}
    unreported = [each for each in run.graph.decisions if not each.is_reported]
    for how, argument in expression.arguments:
        value = run.evaluate(argument)
        if not how:
            arguments.append(value)
        elif how == "*" and _is_zip(target) and isinstance(rows := known(value), Data):
            return _transposed(rows)
        elif how == "*":
            is_spelled_out = isinstance(value, Items) and (
                not value.open or value.kind == "iterator"
            )
            arguments += value.items if isinstance(value, Items) and is_spelled_out else [value]
        elif how != "**":
            keywords[how] = value
        else:
            if isinstance(value, Entries):
                keywords |= {key: v for key, v in value.items.items() if isinstance(key, str)}
            if not isinstance(value, Entries) or value.open:
                keywords["**"] = value
    run.spend()
    span = call_span(run, expression)
    worded = [each for each in unreported if each.is_reported]
    if isinstance(function, ir.Attribute):
        result = calls.method(run, target, function.name, arguments, keywords, span)
    else:
        result = calls.call(run, target, arguments, keywords, span)
    note_captions(worded, result)
    return result


def _logical(run: Run, expression: ir.Logical) -> Value:
    left = run.evaluate(expression.left)
    holds = truth(left)
    if holds is not None:
        return left if holds == (expression.op == "or") else run.evaluate(expression.right)
    right = run.evaluate(expression.right)
    span = run.span(expression)
    left = field_of(left) if isinstance(right, int | float | str) else left
    if any(isinstance(side, Data) for side in (left, right)) and not isinstance(right, bool):
        return combine(expression.op, [left, right], span)
    if isinstance(right, bool):
        return right if right == (expression.op == "or") else left
    return either(left, right, None, span) if expression.op == "or" else Unknown("", span)


def _conditional(run: Run, expression: ir.Conditional) -> Value:
    test = run.evaluate(expression.test)
    if (holds := truth(test)) is not None:
        return run.evaluate(expression.then if holds else expression.otherwise)
    if (
        run.depth
        and isinstance(expression.then, ir.Display)
        and isinstance(expression.test, ir.Binary)
    ):
        decide(run, [test], BEST, run.span(expression.test), is_kept=True, is_running=True)
    elif run.graph.scores:
        decide_between(run, test, [expression.then], run.span(expression.test))
    then, otherwise = run.evaluate(expression.then), run.evaluate(expression.otherwise)
    return either(then, otherwise, field_of(test), run.span(expression))


def target_name(target: ir.Expr) -> str:
    while isinstance(target, ir.Display) and target.items:
        target = target.items[-1]
    return target.name if isinstance(target, ir.Name) else "item"


def _sifted(run: Run, word: Value, span: Span) -> Value:
    """Which of a row's words are kept may depend on how common they are in all the rows."""
    tests = nodes_in(each.test for each in run.conditions[run.here.first_condition :])
    counts = [each for each in nearby(tests, Map) if each.op == "labels"]
    return each_column(word, "sifted", span, *counts) if counts and isinstance(word, Data) else word


def _comprehension(run: Run, expression: ir.Comprehension) -> Value:
    outer, span = run.here, run.span(expression)
    scope = Scope({}, outer.scope.module, outer.scope)
    run.here = Activation(scope, outer.code, outer.function, len(run.conditions))
    result: Items | Entries = (
        Items([]) if expression.key is None else Entries({}, within_row=run.is_in_row)
    )

    is_unordered = False

    def fill(clauses: list[ir.Clause]) -> None:
        nonlocal is_unordered
        if not clauses:
            key = expression.key and run.evaluate(expression.key)
            element = under_conditions(run, run.evaluate(expression.element), span)
            element = _sifted(run, element, span) if result.within_row else element
            if isinstance(result, Items):
                result.items.append(element)
            else:
                set_entry(result, key, element, span)
            return
        clause, before = clauses[0], len(run.conditions)
        source = run.evaluate(clause.source)
        values, is_sample = turns(run, source, target_name(clause.target), span)
        result.open |= is_sample
        is_unordered |= isinstance(source, Items) and source.kind == "set" and not is_sample
        for value, _ in zip(values, range(LONGEST_LIST), strict=False):
            run.spend()
            run.bind(clause.target, value, span)
            if isinstance(result, Items) and is_sample and len(expression.clauses) == 1:
                result.turn, result.within_row = value, is_within_row(source)
                result.keys = source.keys if isinstance(source, Items) else ()
            for test in clause.conditions:
                holds = truth(outcome := run.evaluate(test))
                if holds is False:
                    break
                if holds is None:
                    run.conditions.append(condition(run, test, outcome, True))
            else:
                fill(clauses[1:])
            del run.conditions[before:]
            if len(result.items) > LONGEST_LIST:
                result.open = True
                break

    try:
        with run.sweeping():
            fill(expression.clauses)
    finally:
        run.here = outer
    if is_unordered and isinstance(result, Items) and any(d.one_row for d in data_in(result)):
        result.items.append(scalar(Map(span=span, op="column-order")))
    only = result.items[0] if isinstance(result, Items) and len(result.items) == 1 else None
    if (
        isinstance(only, Unknown)
        and only.element_of is not None
        and not expression.clauses[0].conditions
    ):
        return only.element_of  # the same elements again
    return result


def _walrus(run: Run, expression: ir.Walrus) -> Value:
    value = run.evaluate(expression.value)
    run.bind(expression.target, value, run.span(expression))
    return value


def _yield(run: Run, expression: ir.Yield) -> Value:
    value = expression.value and run.evaluate(expression.value)
    run.here.yielded += value.items if expression.each and isinstance(value, Items) else [value]
    return None


def _last_name(decorator: ir.Expr) -> str:
    named = decorator.function if isinstance(decorator, ir.Call) else decorator
    return named.name if isinstance(named, ir.Name | ir.Attribute) else ""


def _function(run: Run, definition: ir.Function) -> Value:
    marks = frozenset(map(_last_name, definition.decorators))
    function = Function(definition, run.here.scope, run.here.code, marks)
    if definition.name != "lambda":
        run.defined.append(function)
    _register(run, function, definition.decorators)
    if "setter" in marks and isinstance(
        getter := run.here.scope.names.get(definition.name), Function
    ):
        getter.setter = function
        return getter
    return function


def _register(run: Run, defined: Value, decorators: list[ir.Expr]) -> None:
    """The project's own decorators may register a definition. A wrapper changes no lineage."""
    for decorator in decorators:
        named = decorator.function if isinstance(decorator, ir.Call) else decorator
        owner = named.owner if isinstance(named, ir.Attribute) else named
        if not isinstance(owner, ir.Name):
            continue
        if isinstance(run.evaluate(owner), Function if owner is named else (Instance, Class)):
            run.call(run.evaluate(decorator), [defined], {}, run.span(decorator))


def _class(run: Run, definition: ir.Class) -> Value:
    outer = run.here
    bases = [run.evaluate(base) for base in definition.bases]
    bases = [base.function if isinstance(base, OneCallable) else base for base in bases]
    inherited = [name for base in bases if isinstance(base, Class) for name in base.fields]
    declared = [each.name for each in definition.body if isinstance(each, ir.Declare)]
    cls = Class(definition.name, bases, {}, inherited + declared)
    run.here = Activation(Scope(cls.members, outer.scope.module, outer.scope), outer.code)
    try:
        run.execute(definition.body)
    finally:
        run.here = outer
    for member in cls.members.values():
        if isinstance(member, Function) and member.scope.names is cls.members:
            for each in filter(None, (member, member.setter)):
                each.scope, each.owner = outer.scope, cls
    if isinstance(hook := class_member(cls, "__init_subclass__", cls), Function):
        settings = {name: run.evaluate(value) for name, value in definition.keywords}
        run.call(hook, [cls], settings, run.span(definition))
    _register(run, cls, definition.decorators)
    return cls


def _optional(run: Run, expression: ir.Expr | None) -> Value:
    return None if expression is None else run.evaluate(expression)


EVALUATORS: dict[type, Callable[[Run, Any], Value]] = {
    ir.Name: lambda run, e: imports.look_up(run, e.name, e),
    ir.Number: lambda run, e: e.value,
    ir.String: _string,
    ir.Attribute: lambda run, e: get_attribute(run, run.evaluate(e.owner), e.name, run.span(e)),
    ir.Subscript: lambda run, e: get_item(
        run, run.evaluate(e.owner), run.evaluate(e.key), run.span(e)
    ),
    ir.Slice: lambda run, e: Bounds(*(_optional(run, end) for end in (e.lower, e.upper, e.step))),
    ir.Call: _call,
    ir.Binary: lambda run, e: binary(
        run, e.op, run.evaluate(e.left), run.evaluate(e.right), run.span(e)
    ),
    ir.Logical: _logical,
    ir.Unary: lambda run, e: unary(e.op, run.evaluate(e.operand), run.span(e)),
    ir.Conditional: _conditional,
    ir.Display: _display,
    ir.Starred: lambda run, e: run.evaluate(e.value),
    ir.DictDisplay: _dict,
    ir.Comprehension: _comprehension,
    ir.Walrus: _walrus,
    ir.Yield: _yield,
    ir.Function: _function,
    ir.Class: _class,
}
