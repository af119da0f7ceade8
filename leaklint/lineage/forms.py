"""A feature's definition as plain data, which is cached and sent between processes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from leaklint.lineage.amounts import duration
from leaklint.lineage.predicates import COMPARISONS
from leaklint.lineage.sides import Side
from leaklint.lineage.span import Span

_INFIX = ("+", "-", "*", "/", "//", "%", "**", "and", "or", *COMPARISONS)


@dataclass(frozen=True, slots=True)
class Form:
    """`op` is an operation of the lineage graph, or one of these, with its `value`:

    column, time  a column, and one that holds times: its name
    parameter     a value from outside: its name
    constant      the value; `duration` is one in days
    when          the prediction time; "now" where that is the clock
    learned       a statistic of all training rows: its function
    aggregate     its function; `args` are the value, the filter and how many last rows it reads
    joined        an aggregate that a join brings in, and that is null where there are no rows
    whole         a column that is declared to hold integers
    unknown       what was not followed
    """

    op: str
    args: tuple[Form, ...] = ()
    value: str | int | float | None = None  # the cache must keep 1 and 1.0 apart
    # A column's table, an operation's engine, or the column that the 1 of a count stands for.
    origin: str = field(default="", compare=False)
    span: Span | None = field(default=None, compare=False)

    def walk(self) -> Iterator[Form]:
        pending = [self]
        while pending:
            form = pending.pop()
            yield form
            pending += form.args[::-1]

    def all(self, *ops: str) -> list[Form]:
        return [form for form in self.walk() if form.op in ops]

    def names(self, *ops: str) -> set[str]:
        return {str(form.value) for form in self.all(*ops)}

    def changed(self, change: Callable[[Form], Form]) -> Form:
        return change(replace(self, args=tuple(arg.changed(change) for arg in self.args)))

    def __str__(self) -> str:
        if self.op == "constant":
            return shown(self.value)
        if self.op == "duration":
            return duration(float(self.value or 0))
        if self.op in ("column", "time", "parameter"):
            return str(self.value)
        if self.op in ("when", "unknown", "learned"):
            return {"when": "t", "unknown": "…"}.get(self.op, f"training {self.value}")
        if self.op in ("joined", "whole") and self.args:
            return str(self.args[0])
        if self.op == "aggregate":
            value, test, last = self.args
            rows = f" of the last {last}" if last.value else ""
            where = f" where {test}" if test.args else ""
            return f"{self.value}({'*' if value == ONE else value}{rows}{where})"
        if self.op == "isnull" and self.args:
            return f"{self.args[0]} is null"
        if self.op in _INFIX:
            parts = (f"({a})" if _is_looser(a.op, self.op) else str(a) for a in self.args)
            return f" {self.op} ".join(parts)
        return f"{self.op}({', '.join(map(str, self.args))})"


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    form: Form
    span: Span
    keys: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class FeatureSet:
    side: Side
    span: Span  # where it is trained on, served or stored
    definitions: tuple[Definition, ...]
    is_model_input: bool = False
    is_complete: bool = False  # it has no columns whose names are unknown
    is_guessed: bool = False  # its side rests on a weak hint
    is_saved: bool = False  # its model is stored, for other code to load
    fit: Span | None = None  # where the model that serves it is seen to be trained


def _is_looser(inner: str, outer: str) -> bool:
    is_test = outer in ("and", "or") or (outer in COMPARISONS and inner not in ("and", "or"))
    return inner == "or" or (inner in _INFIX and not is_test)


def shown(value: object) -> str:
    if value is None:
        return "null"
    return f"{value:.6g}" if isinstance(value, int | float) else repr(value)


def constant(value: str | float | None) -> Form:
    return Form("constant", value=value)


ONE = constant(1)
NULL = constant(None)
LEAVES = ("column", "time", "parameter")
