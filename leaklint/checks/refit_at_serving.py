"""Serving code that learns from the request."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from leaklint.checks.flow.crossings import transforming
from leaklint.checks.flow.labels import FILLS
from leaklint.checks.flow.scene import Scene, Use
from leaklint.checks.flow.traits import (
    applied_at,
    is_guard,
    is_relative,
    key_names,
    reads_only,
    sums_up_events,
)
from leaklint.checks.flow.walk import Visit
from leaklint.findings import Finding, Step
from leaklint.lineage import vocabulary
from leaklint.lineage.graph import UNNAMED, Model, Unsaved
from leaklint.lineage.names import role_of
from leaklint.lineage.nodes import Constant, Source, Statistic, ancestry
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import (
    Filtered,
    Rows,
    Subset,
    overlap,
    restrictions,
    steps_of,
    tables_behind,
)

RULE = "refit-at-serving"
MOST_STEPS = 30


def check(scene: Scene) -> Iterator[Finding]:
    for use in scene.served:
        found: dict[object, Finding] = {}
        for statistic, visit in use.statistics:
            if visit.outer is not None or not _is_from_request(statistic, use):
                continue
            if scene.is_within_sample(statistic):
                continue
            span = statistic.span
            found.setdefault(
                applied_at(visit)[:3],
                Finding(
                    RULE,
                    "note" if _is_harmless(statistic, visit) else "error",
                    f"{scene.quote(span)} learns from the rows being served, so one row's "
                    "features depend on its batch and differ from training",
                    _advice(scene.quote(span)),
                    span,
                    (Step(span, "learned here"), Step(use.sink.span, "served here")),
                ),
            )
        yield from found.values()
    # One step that is lost is one cause, however many models need it.
    first: dict[object, Unsaved] = {}
    for each in sorted(scene.graph.unsaved_steps, key=lambda lost: lost.is_checkpoint):
        first.setdefault(each.step.span, each)
    yield from (_unsaved(scene, each) for each in first.values())


def _unsaved(scene: Scene, lost: Unsaved) -> Finding:
    trace = [Step(lost.step.span, "fitted here")]
    if lost.refit is None:
        fault = "which is not saved with it"
        advice = "Put both in one Pipeline and save that, or save the fitted step beside the model."
    else:
        fault = "but that step is fitted again before it is saved"
        advice = "Fit each step once, and save them all. A Pipeline does both."
        trace.append(Step(lost.refit.span, "fitted again here"))
    return Finding(
        RULE,
        "note" if lost.is_checkpoint else "warning",
        f"the saved model needs {scene.quote(lost.step.span)}, {fault}",
        advice,
        lost.saved_at,
        (*trace, Step(lost.saved_at, "the model is saved here")),
    )


def _advice(code: str) -> str:
    if ".fit_transform(" in code:
        return f"Load the step that training fitted, and {transforming(code)}."
    return f"Save what {code} gives in training with the model, and only apply that here."


def _is_from_request(statistic: Statistic, use: Use) -> bool:
    learned = statistic.learned_from.pieces
    if use.rows is None or is_relative(statistic) or sums_up_events(statistic, use.rows):
        return False
    if not statistic.keys and statistic.function in ("sum", "count") and _is_tally(statistic):
        return False
    if _is_one_stored_row(use.rows, statistic) or _is_from_training(statistic, use):
        return False
    # A row that is nothing but summaries, such as a team's form, has no batch.
    has_own_values = any(
        isinstance(v.node, Source) and not v.outer and all(w.function in FILLS for w in v.windows)
        for v in use.visits
    )
    return has_own_values and overlap(learned, use.rows.pieces)


@lru_cache(maxsize=4)
def _steps_of_training(fit: Model) -> frozenset[Statistic]:
    return frozenset(n for n in ancestry(fit.features.values()) if isinstance(n, Statistic))


def _is_from_training(statistic: Statistic, use: Use) -> bool:
    """What is learned with the training rows is the same for every batch."""
    learned, fit = statistic.learned_from, use.model and use.model.saved_fit
    tables = tables_behind(learned)
    if any(table.origin == "request" for table in tables):
        return False
    is_training_step = fit is not None and statistic in _steps_of_training(fit)
    is_training_side = isinstance(learned, Subset) and role_of(learned.name) == "train"
    return (
        is_training_step
        or is_training_side
        or {table.role for table in tables} in ({"train"}, {"train", "test"})
    )


def _is_one_stored_row(rows: Rows, statistic: Statistic) -> bool:
    """A form's defaults: a row of a stored table, with fields that are filled from the others."""
    picks = set(steps_of(rows.pieces)).difference(steps_of(statistic.learned_from.pieces))
    return all(table.origin == "file" for table in tables_behind(rows)) and any(
        isinstance(step, Filtered)
        and step.ends is None
        and is_op(step.predicate, "slice")
        and isinstance(step.predicate.inputs[0], Constant)
        for step in picks
    )


def _is_tally(total: Statistic) -> bool:
    """A total over rows that were picked for the request, such as one team's matches."""
    return all(map(restrictions, total.learned_from.pieces))


def _is_harmless(statistic: Statistic, visit: Visit) -> bool:
    keys = key_names(statistic)
    if is_guard(statistic):
        return True
    if statistic.function in ("unique", "set") and visit.passes("==") and statistic.negligible:
        return True  # each value in turn picks its own rows, whichever others there are
    origins = {table.origin for table in tables_behind(statistic.learned_from)}
    if statistic.kind == "encoder" and origins > {"request"}:
        return True  # the other rows that a request is stacked on supply the categories
    stored = (piece for piece in statistic.learned_from.pieces if piece.table.origin == "file")
    if "request" in origins and any(not restrictions(piece) for piece in stored):
        return True  # one request hardly moves what is learned with a stored table
    steps = islice(ancestry(statistic.inputs), MOST_STEPS)
    if statistic.function.islower() and any(getattr(each, "opaque", False) for each in steps):
        return True  # unknown code may have made one sample's array from these rows
    if any(
        vocabulary.is_key(key) or vocabulary.is_ordering(key) or vocabulary.is_entity(key)
        for key in keys
    ):
        return statistic.function != "codes"  # an entity's own history, sent with the request
    if statistic.function == "max" and reads_only(statistic, vocabulary.is_period):
        # The latest date may say which date to predict for. An age is measured from it.
        return not any(
            any(each.rows is not None for each in step.node.inputs)
            for step in visit.path()
            if is_op(step.node, "-", "/", "datediff")
        )
    if statistic.function in ("get_dummies", "to_dummies"):
        # Dummies are safe once they are lined up with the trained columns.
        return any(
            getattr(each.node, "op", "") in ("aligned", "maybe")
            or (
                each.parent is None
                and each.feature[:1] != UNNAMED
                and each.node is not visit.node
                and getattr(each.node, "op", "") == "field"
            )
            for each in visit.path()
        ) or any(
            getattr(n, "certainty", "exact") == "unknown"
            for n in ancestry([visit.parent.node] if visit.parent else [])
        )
    return False
