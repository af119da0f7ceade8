"""What an estimator is: its role, its settings, and what it stands for.

An estimator's `role` is one of: model, learner (a transformer that learns), stateless, sampler,
splitter, pipeline, columns (parallel steps), search, and unknown.
"""

from typing import Any

from leaklint.lineage.rows import (
    Split,
)
from leaklint.lineage.span import Span
from leaklint.python.computing import each_column
from leaklint.python.conversion import (
    as_data,
    listed,
)
from leaklint.python.library import Spec
from leaklint.python.values import Estimator, Instance, Items, Unknown, Value

UNKNOWN = Spec("model", "estimator", options={"role": "unknown"})


def role(step: Value) -> str:
    return str(step.spec.options["role"]) if isinstance(step, Estimator) else ""


def estimator_of(value: Value, span: Span) -> Estimator:
    if isinstance(value, Estimator):
        return value
    if isinstance(value, Unknown | Instance):
        if value.estimator is None:
            name = value.name if isinstance(value, Unknown) else value.of.name
            spec = Spec(name or "model", "estimator", options=UNKNOWN.options)
            is_loaded = getattr(value, "origin", "") == "loaded"
            value.estimator = Estimator(spec, span, loaded=is_loaded)
        return value.estimator
    return Estimator(UNKNOWN, span)


def configure(
    estimator: Estimator, name: str, arguments: list[Value], keywords: dict[str, Value], span: Span
) -> Value:
    """Handle a method that no description names. Spark's setters return the estimator."""
    if name.startswith("encode") and arguments and estimator.learned is not None:
        texts = as_data(arguments[0], span)
        return each_column(texts, "apply", span, estimator.learned)
    if name in ("set_params", "setParams"):
        estimator.settings |= keywords
    if name.startswith("set") and name[3:4].isupper() and arguments:
        setting = name[3].lower() + name[4:]
        estimator.settings[setting] = arguments[0]
        if setting == "stages":
            estimator.steps = [("", step, None) for step in listed(arguments[0])]
    is_chained = name.startswith(("set", "fit")) or name in (
        "to",
        "cuda",
        "cpu",
        "eval",
        "train",
        "write",
        "overwrite",
    )
    return estimator if is_chained else Unknown(name, span)


def final_step(step: Value) -> Value:
    while isinstance(step, Estimator) and role(step) in ("pipeline", "search") and step.steps:
        step = step.steps[-1][1]
    return step


def split_of(cv: Value, span: Span, folds: bool = True) -> Split:
    """Return the split that a `cv` argument or a splitter stands for."""
    if isinstance(cv, Items) and cv.items and isinstance(pair := cv.items[0], Items) and pair.items:
        found = getattr(getattr(pair.items[0], "rows", None), "split", None)
        return found or Split(span=span, kind="unknown", folds=True)
    if not isinstance(cv, Estimator):
        return Split(
            span=span, kind="blocks" if isinstance(cv, int | None) else "unknown", folds=True
        )
    kind: Any = cv.spec.options.get("kind", "unknown")
    if kind == "blocks" and cv.settings.get("shuffle") is True:
        kind = "random"
    gap = cv.settings.get("gap", 0)
    return Split(
        span=cv.span,
        kind=kind,
        folds=folds and not cv.spec.options.get("once"),
        gap=gap if isinstance(gap, int) else None,
    )
