"""Makes up rows, the same each time, on which two forms would disagree if they differ."""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import Any

from leaklint.checks.skew.evaluation import PREDICTION_TIME, Sample
from leaklint.checks.skew.normalising import REQUEST
from leaklint.lineage.forms import LEAVES, Form
from leaklint.lineage.predicates import COMPARISONS

ROW_TRIALS = 160
GROUP_TRIALS = 12
EVENTS = 24
_TEXT_OPS = ("lower", "upper", "trim", "len", "split", "concat")
_TIDYING = _TEXT_OPS[:3]
_CLOCK_OPS = ("hour", "minute", "timezone", "seconds")
_NULL_OPS = ("fill", "isnull", "notnull", "greatest", "least", "concat")


def samples(offline: Form, online: Form) -> Iterator[Sample]:
    both = Form("array", (offline, online))
    times = _times(offline, online)
    timed = both.names("time")
    pools = {
        name: times if name in timed else _values(name, offline, online)
        for name in sorted(both.names(*LEAVES))
    }
    chance = random.Random(0)
    most = max([EVENTS, *(3 * int(f.args[2].value or 0) for f in both.all("aggregate"))])
    count = min(most, 400) if both.all("aggregate") else 0
    has_clock = bool(both.all(*_CLOCK_OPS))

    dealt = {name: _dealt(values, chance) for name, values in pools.items()}

    def row(blank: str = "") -> dict[str, Any]:
        return {name: None if name == blank else next(each) for name, each in dealt.items()}

    for trial in range(GROUP_TRIALS if count else ROW_TRIALS):
        clock = {"": PREDICTION_TIME + trial * 0.37} if has_clock and not count else {}
        yield Sample(row() | clock, [row() for _ in range(count)])
    for name in sorted(_nullable(offline, online)):
        for _ in range(2 if count else 4):
            yield Sample(row(name), [row(name * (n % 2)) for n in range(count)])
    if count and _shows_a_default(offline, online):
        yield Sample(row(), [])


def _dealt(values: list[Any], chance: random.Random) -> Iterator[Any]:
    """Every value comes up before any comes again."""
    while True:
        yield from chance.sample(values, len(values))


def numbers(form: Form) -> list[float]:
    return [f.value for f in form.all("constant") if isinstance(f.value, int | float)]


def _values(name: str, offline: Form, online: Form) -> list[Any]:
    both = Form("array", (offline, online))
    texts: set[str] = set()
    is_text = is_code = False
    for form in both.all("==", "!=", "in", "map", "fill", "nullif", *_TEXT_OPS):
        if name in _subjects(form):
            found = {f.value for f in form.all("constant") if isinstance(f.value, str)}
            texts |= found - {"int", "float"}
            is_text |= form.op in _TEXT_OPS
            is_code |= form.op in ("==", "!=") and set(numbers(form)) == {1}
    if texts or is_text:
        # Serving may tidy its input, which changes no value that training saw.
        is_tidied = bool(offline.all(*_TIDYING))
        untidy = [v for text in sorted(texts or ["ab c"]) for v in (text.title(), f" {text}")]
        return [*sorted(texts), *untidy * is_tidied, "other", "another one"]
    if is_code or any(name in _subjects(f) for f in both.all("if", "and", "or", "not")):
        return [0, 1]
    edges = [*numbers(offline), *(n for n in numbers(online) if n > 0)]
    near = {n + step for n in edges for step in (-1, 0, 1) if n + step >= 0 or n < 0}
    floors = offline.all("abs", "clip", "greatest", "maximum", "max")
    is_floored = any(name in _subjects(form) for form in floors)
    fractions = [2.6, 37.25] if both.all("round", "floor", "ceil") else []
    return [*sorted(near), 3, 17, 250, 12_345, *fractions, *([-4] if is_floored else [])]


def _subjects(form: Form) -> set[str]:
    """The columns that an operation tests as they are."""
    found = set()
    for arg in form.args[:1] if form.op == "if" else form.args:
        while arg.op in (*_TIDYING, "fill", "cast", "whole") and arg.args:
            arg = arg.args[0]
        found |= {str(arg.value)} if arg.op in LEAVES else set()
    return found


def _times(offline: Form, online: Form) -> list[float]:
    """Whole days unless hours matter, since `<= t - 1 day` is `< t` for dates."""
    both = Form("array", (offline, online))
    lengths = {abs(float(f.value or 0)) for f in both.all("duration")}
    for test in both.all(*COMPARISONS):
        for number in numbers(test) if test.all("time") else ():
            units = [abs(float(f.value or 1)) for f in test.all("duration")] or [1]
            lengths.add(abs(number) * (1 / 86_400 if test.all("epoch") else units[0]))
    ages = {2.0, 5.0, 45.0, 800.0}
    for length in lengths:
        is_days = not length % 1
        ages |= {length - 1, length, length + 1} if is_days else {length * 0.9, length * 1.1}
    if "window" in both.names("when"):
        ages -= lengths  # libraries differ on whether a window holds its first instant
    if both.all(*_CLOCK_OPS):
        ages |= {age + 0.3 * turn for age in ages for turn in (1, 2, 3)}
    is_closed = all(_ends_at_prediction(form) for form in (offline, online))
    return [PREDICTION_TIME - age for age in sorted({*ages, 0}) if age > 0 or is_closed]


def _ends_at_prediction(form: Form) -> bool:
    """Whether the definition says what becomes of an event at the prediction time itself."""
    tests = (test.args for test in form.all("<", "<=") if len(test.args) == 2)
    return any(low.op == "time" and high == Form("when") for low, high in tests)


def _is_sql(form: Form) -> bool:
    return all(f.span and f.span.path.lower().endswith(".sql") for f in form.all("aggregate"))


def _nullable(offline: Form, online: Form) -> set[str]:
    """A request may be checked for missing values before any code that we see."""

    def handled(form: Form) -> set[str]:
        return {name for each in form.all(*_NULL_OPS) for name in _subjects(each)}

    is_stored = all(
        leaf.span and leaf.span.path.lower().endswith(".sql") and leaf.origin != REQUEST
        for leaf in online.all("column", "time")
    )
    ours, theirs = handled(offline), handled(online)
    return (ours | theirs) - online.names("parameter") if is_stored else ours & theirs


def _shows_a_default(offline: Form, online: Form) -> bool:
    """A grouped query has no row for an entity without events, and its caller is out of sight."""
    filled = [
        any(each.args[0].all("aggregate") for each in form.all("fill", "if"))
        for form in (offline, online)
    ]
    if not all(filled) and not _is_sql(online if filled[0] else offline):
        return False  # an early return may hold the default
    return all(filled) or (
        any(filled) and bool(offline.all("joined")) == bool(online.all("joined"))
    )
