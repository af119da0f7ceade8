"""Runs a form on made-up values. Times are numbers of days, and None is null, as in SQL."""

from __future__ import annotations

import math
import operator
import statistics
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from leaklint.checks.skew import engines
from leaklint.lineage.forms import LEAVES, Form

PREDICTION_TIME = 20_000.0  # a Friday
LEARNED = 7.317  # stands for any statistic of the training rows
_UTC = ("utc", "etc/utc", "z", "gmt", "+00:00")


class Undefined(Exception):
    """These values are outside what the form can be run on."""


@dataclass(frozen=True, slots=True)
class Sample:
    row: Mapping[str, Any]
    events: Sequence[Mapping[str, Any]]  # what aggregates read, the earliest first
    is_event: bool = False


def _arbitrary(*parts: object) -> float:
    """A function of which nothing is known, except that equal arguments give equal results."""
    rounded = [round(p, 6) + 0.0 if isinstance(p, int | float) else p for p in parts]
    return zlib.crc32(ascii(rounded).encode()) % 97 + 1


def _weighted(values: list[Any]) -> float:
    """The weights are not followed, but they are surely not all equal."""
    return statistics.fmean(values, range(1, len(values) + 1))


def _mapped(value: Any, *pairs: Any) -> Any:
    return next((code for key, code in pairs if key == value), None)


def _all(*tests: Any) -> bool | None:
    return None if None in tests and False not in tests else all(tests)


def _any(*tests: Any) -> bool | None:
    return None if None in tests and not any(tests) else any(tests)


def _binned(value: Any, edges: Any, labels: Any, is_right: Any) -> Any:
    index = (bisect_left if is_right else bisect_right)(edges, value) - 1
    if not 0 <= index < len(edges) - 1:
        return None
    return index if labels == 0 else labels[index]


def _clipped(value: Any, low: Any, high: Any = None) -> Any:
    if value is None:
        return None
    return min(max(value, value if low is None else low), math.inf if high is None else high)


# Operations that give null if any argument is null.
STRICT: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv,
    "%": operator.mod, "**": math.pow, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge, "==": operator.eq, "!=": operator.ne, "not": operator.not_,
    "neg": operator.neg, "abs": abs, "sqrt": math.sqrt, "exp": math.exp, "log": math.log,
    "log1p": math.log1p, "log2": math.log2, "log10": math.log10, "sin": math.sin, "cos": math.cos,
    "floor": math.floor, "ceil": math.ceil, "date": math.floor, "days": math.floor,
    "int": math.trunc, "float": float, "bool": bool, "lower": str.lower, "upper": str.upper,
    "trim": str.strip, "len": len, "map": _mapped,
    "minimum": min, "maximum": max, "min": min, "max": max,
    "split": lambda text, separator=None: text.split(separator),
    "square": lambda x: x * x,
    "round": lambda x, digits=0: round(x + 1e-9, int(digits)),
    "in": lambda x, *options: x in options,
    "datediff": lambda later, earlier, unit: (later - earlier) / unit,
    "floor_time": lambda time, period: math.floor(time / period + 1e-9) * period,
    "epoch": lambda time: time * 86_400,
    "total_seconds": lambda days: days * 86_400,
    "seconds": lambda days: round(days * 86_400) % 86_400,
    "hour": lambda time: int(time % 1 * 24 + 1e-6),
    "minute": lambda time: int(time % 1 * 1440 + 1e-6) % 60,
    "weekday": lambda time: (int(time) + 3) % 7,
    "isodow": lambda time: (int(time) + 3) % 7 + 1,
    "dow": lambda time: (int(time) + 4) % 7,
    "timezone": lambda time, zone: time + (zone.lower() not in _UTC) * _arbitrary(zone) / 200,
    "whole": lambda x: x,
}  # fmt: skip
LENIENT: dict[str, Any] = {
    "and": _all,
    "or": _any,
    "isnull": lambda x: x is None,
    "notnull": lambda x: x is not None,
    "nullif": lambda x, other: None if x == other else x,
    "mask": lambda x, test, other=None: x if test else other,
    "clip": _clipped,
    "cut": _binned,
    "array": lambda *items: items,
}
AGGREGATES: dict[str, Callable[[list[Any]], Any]] = {
    "count": len, "nunique": lambda values: len(set(values)), "sum": sum, "min": min, "max": max,
    "mean": statistics.fmean, "median": statistics.median, "std": statistics.stdev,
    "std_pop": statistics.pstdev, "var": statistics.variance, "var_pop": statistics.pvariance,
    "any": any, "weighted mean": _weighted,
}  # fmt: skip
_SPECIAL = (
    *(*LEAVES, "constant", "duration", "when", "learned", "joined", "if", "fill", "/", "cast"),
    *("greatest", "least", "concat", "shift"),
)


def is_understood(form: Form) -> bool:
    if form.op == "aggregate":
        return form.value in AGGREGATES and not any(arg.all("aggregate") for arg in form.args)
    if form.op in ("sql_log", "dayofweek"):
        return engines.meaning_of(form) is not None
    return form.op in STRICT or form.op in LENIENT or form.op in _SPECIAL


def evaluate(form: Form, sample: Sample) -> Any:
    try:
        return _value(form, sample)
    except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError) as error:
        raise Undefined from error


def _value(form: Form, sample: Sample) -> Any:
    op = form.op
    if op in LEAVES:
        return sample.row[str(form.value)]
    if op == "shift":
        return _arbitrary(op, *(_value(arg, sample) for arg in form.args))
    if op in ("constant", "duration"):
        return form.value
    if op in ("when", "learned"):
        return sample.row.get("", PREDICTION_TIME) if op == "when" else LEARNED
    if op == "aggregate":
        return _aggregated(form, sample)
    if op == "if":
        return _value(form.args[1 if _value(form.args[0], sample) else 2], sample)
    if op == "joined":
        return _value(form.args[0], sample) if sample.events else None
    if op == "fill":
        return next((v for arg in form.args if (v := _value(arg, sample)) is not None), None)
    values = [_value(arg, sample) for arg in form.args]
    if op in LENIENT:
        return LENIENT[op](*values)
    meaning = engines.meaning_of(form)
    if meaning == "skips nulls":
        values = [value for value in values if value is not None] or [None]
    if None in values:
        return None
    return STRICT[op](*values) if op in STRICT else _by_engine(form, meaning, values)


def _by_engine(form: Form, meaning: str | None, values: list[Any]) -> Any:
    match form.op, meaning:
        case "/", _ if not values[1]:
            return None
        case "/", _:
            quotient = values[0] / values[1]
            return math.trunc(quotient) if meaning == "drops the remainder" else quotient
        case "cast", _ if values[1:] == ["int"]:
            return math.floor(values[0] + 0.5) if meaning == "rounds" else int(values[0])
        case "cast", _:
            return values[0]
        case "greatest" | "least", _:
            return max(values) if form.op == "greatest" else min(values)
        case "concat", _:
            return "".join(map(str, values))
        case "sql_log", str():
            return math.log10(values[0]) if meaning == "has base 10" else math.log(values[0])
        case "dayofweek", str():
            return STRICT["dow"](values[0]) + (meaning == "counts from Sunday = 1")
    return _arbitrary(form.op, *values)


def _aggregated(form: Form, sample: Sample) -> Any:
    value, test, last = form.args
    if sample.is_event:
        return _arbitrary(str(form))
    rows = (
        Sample({**sample.row, **event}, sample.events, is_event=True) for event in sample.events
    )
    kept = [row for row in rows if _value(test, row)][-int(last.value or 0) :]
    values = [found for row in kept if (found := _value(value, row)) is not None]
    is_sql = form.span is not None and form.span.path.lower().endswith(".sql")
    if not values and form.value not in ("count", "nunique"):
        return 0 if form.value == "sum" and not is_sql else None
    function = AGGREGATES.get(str(form.value))
    return function(values) if function else _arbitrary(form.value, *values)
