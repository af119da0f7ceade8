"""Turns a column of the lineage graph into a form, in which aliases and joins leave no trace."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from leaklint.checks.event_time.terms import day_number
from leaklint.checks.skew.spellings import FUNCTIONS, from_python
from leaklint.lineage import vocabulary
from leaklint.lineage.forms import LEAVES, NULL, ONE, Form, constant
from leaklint.lineage.nodes import (
    Constant,
    Lookup,
    Map,
    Node,
    Outer,
    Parameter,
    Source,
    Statistic,
    Window,
)
from leaklint.lineage.predicates import COMPARISONS, conjuncts, is_op, origin
from leaklint.lineage.rows import POSITION, Filtered, Grouped, Joined, Rows, Stacked, Subset

MOST_NODES = 150
JOINED = "+"  # marks the table of a column that came through a join
REQUEST = "<request>"
UNKNOWN = Form("unknown")
# Steps that keep a value, or that a saved pipeline repeats out of sight.
_PASSING = ("same", "maybe", "numeric", "part", "apply", "selected", "timestamp", "aligned")


class _TooLarge(Exception):
    pass


class _Known(NamedTuple):
    form: Form
    size: int  # in nodes
    keys: frozenset[str]


# By node, by its mark, and by the keys that were met before it.
Memory = dict[tuple[Node, str, frozenset[str]], _Known]


class Normaliser:
    """Normalises one column. The columns of a run share most of their nodes, and so `memory`."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._left = MOST_NODES
        self.keys = frozenset[str]()  # the entities that its aggregates are taken for

    def of(self, node: Node) -> Form:
        try:
            form = self._form(node, "")
        except _TooLarge:
            return UNKNOWN
        if form.args and form.all("unknown"):  # it cannot be compared, so keep only its inputs
            inputs = (replace(leaf, span=None) for leaf in form.all(*LEAVES))
            return Form("unknown", tuple(dict.fromkeys(inputs))[:3], span=form.span)
        return _with_cutoff(form)

    def _form(self, node: Node, mark: str) -> Form:
        while isinstance(node, Map) and node.op in _PASSING and node.inputs:
            node = node.inputs[0]
        key, left = (node, mark, self.keys), self._left
        known = self._memory.get(key)
        if known is None or known.size > left:
            form = self._new_form(node, mark)
            self._memory[key] = _Known(form, left - self._left, self.keys)
            return form
        self._left, self.keys = left - known.size, known.keys
        return known.form

    def _new_form(self, node: Node, mark: str) -> Form:
        self._left -= 1
        if self._left < 0:
            raise _TooLarge
        if isinstance(node, Lookup):
            inner = self._form(node.inputs[0], JOINED)
            is_brought = inner.op == "aggregate" and node.join.condition is not None
            return Form("joined", (inner,), span=inner.span) if is_brought else inner
        if isinstance(node, Outer):
            inner = self._form(node.inputs[0], "")
            return replace(inner, op="when", value=None) if inner.op == "time" else inner
        if isinstance(node, Statistic):
            return self._statistic(node)
        if isinstance(node, Window):
            return self._window(node)
        if isinstance(node, Map):
            return self._map(node, mark)
        if isinstance(rows := getattr(node, "of", None), Rows):  # `len(frame)`
            return self._statistic(Statistic(span=node.span, function="count", learned_from=rows))
        leaf = _leaf(node, mark)
        return replace(leaf, span=node.span) if leaf.op in LEAVES else leaf

    def _map(self, node: Map, mark: str) -> Form:
        if node.op == "now":
            return Form("when", value="now", span=node.span)
        args = tuple(self._form(each, mark) for each in node.inputs)
        if node.op == "either" and len(set(args)) == 1:
            return args[0]
        if node.op == "map" and args and args[0].op == "respell":
            args = (args[0].args[0], *args[1:])  # only the spellings that get a code are compared
        if node.op in ("in", "map"):
            args = tuple(item for a in args for item in (a.args if a.op == "array" else (a,)))
        is_unknown = node.opaque or node.op == "either" or _steps_on(node)
        form = Form("unknown" if is_unknown else node.op, args, None, node.engine, node.span)
        form = form if node.engine else from_python(form)
        return _with_prediction_time(form) if node.op in COMPARISONS else form

    def _statistic(self, node: Statistic) -> Form:
        if node.kind != "summary" or node.supervised:
            return UNKNOWN
        tests, last = self._conditions(node.learned_from)
        for key in node.keys:
            form = self._form(key, "")
            self.keys |= set(filter(vocabulary.is_key, form.names("column")))
        value = self._form(node.inputs[0], "") if node.inputs else ONE
        if len(node.inputs) > 1:
            value = Form("array", (value, *(self._form(each, "") for each in node.inputs[1:])))
        function, value, guards = _unguarded(FUNCTIONS.get(node.function, node.function), value)
        tests += guards
        spines = {form.origin for each in (value, *tests) for form in each.all("when")} - {""}
        tests = [t for t in tests if not {f.origin for f in t.all("column", "time")} <= spines]
        if not (node.keys or tests or last.value or self.keys or isinstance(node.rows, Grouped)):
            tables = [piece.table for piece in node.learned_from.pieces]
            if all(table.origin in ("file", "table") for table in tables):
                return Form("learned", value=node.function, span=node.span)
        if any(is_op(origin(key), "floor_time", "date", "hour") for key in node.keys):
            tests.append(UNKNOWN)  # one value for each period
        test = Form("and", tuple(sorted(dict.fromkeys(tests), key=str)))
        tables_read = sorted(piece.table.name for piece in node.learned_from.pieces)
        return Form("aggregate", (value, test, last), function, tables_read[0], node.span)

    def _conditions(self, rows: Rows | None) -> tuple[list[Form], Form]:
        """The tests that these rows passed, other than of keys, and how many last ones are kept."""
        tests, last = [], NULL
        pending = [(rows, "")]
        while pending:
            rows, mark = pending.pop()
            predicates: list[Node] = []
            if isinstance(rows, Joined):
                predicates += [rows.join.condition] if rows.join.condition else []
                pending.append((rows.join.right, JOINED))
            elif isinstance(rows, Filtered) and POSITION in rows.basis:
                last = _last_rows(rows.predicate) or last
            elif isinstance(rows, Filtered) and is_op(rows.predicate, "top"):
                last = _literal(getattr(rows.predicate.inputs[-1], "value", None))
                tests += [] if last.value else [UNKNOWN]
            elif isinstance(rows, Filtered):
                predicates.append(rows.predicate)
            elif isinstance(rows, Stacked | Grouped):
                tests += [UNKNOWN] if _is_narrowed(rows) else []
            for test in (each for predicate in predicates for each in conjuncts(predicate)):
                form = self._form(test, mark)
                if _is_link(form):
                    self.keys |= set(filter(vocabulary.is_key, form.names("column")))
                elif not _chooses_training_rows(form):
                    tests.append(form)
            if isinstance(rows, Subset):
                pending.append((rows.parent, mark))
        return tests, last

    def _window(self, node: Window) -> Form:
        """At serving the current row is the request, so only a window's length is compared."""
        value = self._form(node.inputs[0], "") if node.inputs else ONE
        first, last, unit = node.reach
        if value.op == "aggregate" and node.function == "shift":
            return value if first == -1 else Form("unknown", (value, constant(first)))
        if value.op == "shift" and value.args[1].value == 1:
            value = value.args[0]
        if node.function == "shift":
            return Form("shift", (value, constant(-first)), span=node.span)
        tests, count = [], NULL
        if unit == "rows" and math.isfinite(last - first):
            count = constant(last - first + 1)
        elif math.isfinite(first):
            times = [t for key in node.order for t in self._form(key, "").all("time", "when")]
            time = Form("time", value=times[0].value if times else "time")
            start = Form("-", (Form("when", value="window"), Form("duration", value=-first)))
            tests.append(Form(">=", (time, start), span=node.span))
        value = ONE if node.function == "count" and value.op in LEAVES else value
        args = (value, Form("and", tuple(tests)), count)
        return Form("aggregate", args, node.function, span=node.span)


def _steps_on(node: Map) -> bool:
    """The time that follows the last known one is a new row's own."""
    is_step = node.op == "+" and isinstance(getattr(node.inputs[-1], "value", None), timedelta)
    place = node.rows.predicate.inputs[:1] if isinstance(node.rows, Filtered) else ()
    is_last = any(getattr(each, "value", None) == -1 for each in place)
    return is_step and (is_last or getattr(origin(node.inputs[0]), "function", "") == "max")


def _unguarded(function: str, value: Form) -> tuple[str, Form, list[Form]]:
    """`SUM(CASE WHEN c THEN 1 ELSE 0 END)` is a count of the rows where `c` holds."""
    guards = []
    skipped = (NULL, constant(0)) if function == "sum" else (NULL,)
    if value.op == "if" and len(value.args) == 3 and value.args[2] in skipped:
        test, value, _ = value.args
        guards = list(test.args) if test.op == "and" else [test]
    elif function == "sum" and value.op in (*COMPARISONS, "and", "in"):
        guards, value = list(value.args) if value.op == "and" else [value], ONE
    is_count = function == "count" and value.op in (*LEAVES, "whole", "constant", "array", "row")
    if is_count and value.op in LEAVES:
        return "count", replace(ONE, origin=str(value.value)), guards
    if is_count or (function, value) in (("sum", ONE), ("count", UNKNOWN)):
        return "count", ONE, guards
    return function, value, guards


def _leaf(node: Node, mark: str) -> Form:
    if isinstance(node, Constant):
        return _literal(node.value)
    if isinstance(node, Parameter):
        name = node.name.lower()
        is_time = vocabulary.is_time(node.name) or vocabulary.is_moment(node.name) or name == "t"
        return Form("when") if is_time else Form("parameter", value=name) if name else UNKNOWN
    if not isinstance(node, Source) or node.rows is None:
        return UNKNOWN
    table = min((piece.table for piece in node.rows.pieces), key=lambda each: each.name)
    name = REQUEST if table.origin == "request" else table.name
    if node.column is None:  # a list that was passed in is named by its field or parameter
        is_list = table.origin in ("request", "argument") and not table.columns and table.name
        return Form("column", value=table.name.lower(), origin=REQUEST) if is_list else UNKNOWN
    if vocabulary.is_moment(node.column):
        return Form("when", origin=mark + name)
    is_time = node.is_time or vocabulary.is_time(node.column)
    home = "" if node.guessed and not is_time else mark + name
    column = Form("time" if is_time else "column", value=node.column.lower(), origin=home)
    is_whole = column.value in table.integers
    return Form("whole", (replace(column, span=node.span),)) if is_whole else column


def _literal(value: object) -> Form:
    if isinstance(value, timedelta):
        return Form("duration", value=value / timedelta(1))
    if isinstance(value, tuple):
        return Form("array", tuple(map(_literal, value)))
    if isinstance(value, str) and (named := re.fullmatch(r"(?:math|numpy)\.(pi|tau|e|inf)", value)):
        return _literal(getattr(math, named[1]))
    if isinstance(value, str):
        return constant(value) if day_number(value) is None else Form("when", value="date")
    if isinstance(value, int | float) and not math.isfinite(value):
        return constant(None if math.isnan(value) else math.copysign(1e18, value))
    return constant(value + 0) if isinstance(value, int | float) else NULL


def _with_prediction_time(test: Form) -> Form:
    """Of two times that are compared across a join, the leading table's is the prediction time."""
    times = test.all("time")
    own = [t for t in times if not t.origin.startswith(JOINED)]
    own = own if len(own) < len(times) else [t for t in times if t.origin == REQUEST]
    if test.all("when") or len(own) != 1 or len(times) < 2:
        return test
    chosen = (own[0], own[0].origin)
    return test.changed(lambda f: Form("when", origin=f.origin) if (f, f.origin) == chosen else f)


def _with_cutoff(form: Form) -> Form:
    """The one parameter that events are kept before, such as `$1`, is the prediction time."""
    tests = (test for each in form.all("aggregate") for test in each.args[1].all("<", "<="))
    pairs = (test.args for test in tests if len(test.args) == 2)
    ends = {high for low, high in pairs if (low.op, high.op) == ("time", "parameter")}
    if len(ends) != 1 or form.all("when"):
        return form
    return form.changed(lambda f: Form("when", span=f.span) if f in ends else f)


def _is_link(test: Form) -> bool:
    """A condition that picks the entity's rows."""
    names = test.names("column")
    if test.op in ("in", "isnull", "notnull", "not") and names:
        return all(map(vocabulary.is_key, names)) and not test.all("constant")
    is_between_values = all(side.all(*LEAVES, "unknown") for side in test.args)
    return test.op == "==" and is_between_values and not test.all("time", "when")


def _chooses_training_rows(test: Form) -> bool:
    """A split, or the first date of the data, which is no part of a feature."""
    is_first_date = test.op in (">", ">=") and test.args[1] == Form("when", value="date")
    return is_first_date or bool(test.all("side", "random")) or not test.all(*LEAVES, "unknown")


def _is_narrowed(rows: Stacked | Grouped) -> bool:
    return isinstance(rows, Grouped) or any(isinstance(part, Subset) for part in rows.parts)


def _last_rows(predicate: Node) -> Form | None:
    """The 8 of `values[-8:]`."""
    ends = [getattr(origin(end), "value", "") for end in predicate.inputs[:2]]
    is_tail = is_op(predicate, "slice") and len(ends) == 2 and ends[1] is None
    return constant(-ends[0]) if is_tail and isinstance(ends[0], int) and ends[0] < 0 else None
