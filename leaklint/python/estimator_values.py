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
    only_node,
)
from leaklint.python.library import Spec
from leaklint.python.selection import select
from leaklint.python.values import (
    CONSTANTS,
    Counter,
    Data,
    Entries,
    Estimator,
    Instance,
    Items,
    Unknown,
    Value,
)

DEEPEST_ARTEFACT = 4
MOST_CANDIDATES = 1_000
GRID = "<grid>"  # the setting that holds what a search tries
UNKNOWN = Spec("model", "estimator", options={"role": "unknown"})


def role(step: Value) -> str:
    return str(step.spec.options["role"]) if isinstance(step, Estimator) else ""


def is_columnar(estimator: Estimator) -> bool:
    """Spark's stages are given a whole frame, and told which of its columns to read."""
    return estimator.spec.name.startswith("pyspark")


def input_columns(estimator: Estimator, data: Data, span: Span) -> Data:
    settings = estimator.settings
    if is_columnar(estimator):
        names = settings.get("inputCols") or settings.get("inputCol") or settings.get("featuresCol")
        return select(data, Items(listed(names or "features")), span)
    names = settings.get("columns")
    return select(data, Items(listed(names)), span) if names is not None else data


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
    if name == "get_params" and is_tuned(estimator):
        return Unknown(name, span, "tuned")
    if name in ("set_params", "setParams"):
        estimator.settings |= keywords
        if "**" in keywords and isinstance(last := final_step(estimator), Estimator):
            last.settings["**"] = keywords["**"]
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


def is_tuned(estimator: Estimator) -> bool:
    return any(getattr(each, "origin", "") == "tuned" for each in estimator.settings.values())


def final_step(step: Value) -> Value:
    while isinstance(step, Estimator) and role(step) in ("pipeline", "search") and step.steps:
        step = step.steps[-1][1]
    return step


def estimators_in(value: Value, depth: int = DEEPEST_ARTEFACT) -> list[Estimator]:
    inner: list[Value] = [value.estimator] if isinstance(value, Unknown) else []
    if isinstance(value, Estimator):
        inner = [step for _, step, _ in value.steps]
    elif isinstance(value, Items):
        inner = value.items
    elif isinstance(value, Entries | Instance):
        inner = list((value.items if isinstance(value, Entries) else value.members).values())
        inner.append(getattr(value, "estimator", None))
    found = [each for item in inner if depth for each in estimators_in(item, depth - 1)]
    return [value, *found] if isinstance(value, Estimator) else found


def package_of(estimator: Estimator) -> str:
    """The library that does the fitting. That of a wrapper may be any of its models'."""
    package, is_known, _ = estimator.spec.name.partition(".")
    is_wrapper = any(estimators_in(each) for each in estimator.settings.values())
    return package if is_known and not is_wrapper else ""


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


def possible_settings(estimator: Estimator) -> dict[str, tuple[object, ...]] | None:
    """What a search tries for each setting, or the one value that the code gives it."""
    settings = estimator.settings
    if GRID not in settings:
        given = {name: _constants([value]) or _counted(value) for name, value in settings.items()}
        return None if "**" in settings else given
    grids = listed(settings[GRID])
    grid = grids[0] if len(grids) == 1 else None
    if not isinstance(grid, Entries) or grid.open:
        return None
    return {
        str(name).rpartition("__")[2]: _constants(values.items)
        if isinstance(values, Items) and not values.open
        else ()
        for name, values in grid.items.items()
    }


def _constants(values: list[Value]) -> tuple[object, ...]:
    return tuple(values) if all(isinstance(each, CONSTANTS) for each in values) else ()


def _counted(value: Value) -> tuple[object, ...]:
    """The numbers that a loop's counter goes through."""
    counter = only_node(value)
    if not isinstance(counter, Counter) or not isinstance(counter.first, int) or not counter.last:
        return ()
    return tuple(range(counter.first, counter.last + 1)[:MOST_CANDIDATES])
