"""A transformer that is fitted on held-out rows, alone or stacked on the training rows."""

from collections.abc import Iterator

from leaklint.checks.flow.crossings import Crossing, crossings, transforming
from leaklint.checks.flow.outliers import fence_trace, own_fences
from leaklint.checks.flow.scene import Scene, name_of
from leaklint.findings import Finding, Step
from leaklint.lineage.nodes import Statistic, ancestry
from leaklint.lineage.rows import Reworked, covers, lineage_of, overlap


def check(scene: Scene) -> Iterator[Finding]:
    yield from _resampled(scene)
    yield from _rescaled_truth(scene)
    yield from _trimmed(scene)
    for each in crossings(scene):
        if each.where == "before" or each.kind == "selection":
            continue
        code = scene.quote(each.statistic.span)
        held = f" (`{each.holdout.held.name}`)" if each.holdout.held.name else ""
        yield each.finding(
            "fit-on-test",
            "warning",
            f"{code} learns from the training and held-out rows{held} together"
            if each.where == "stacked"
            else f"{code} learns from the held-out rows{held}, so they are not transformed as the "
            "training rows were",
            _advice(scene, each),
        )


def _advice(scene: Scene, crossing: Crossing) -> str:
    code, source = scene.quote(crossing.statistic.span), name_of(crossing.holdout.trained)
    if crossing.holdout.trained.name == crossing.holdout.held.name:  # one helper's variable
        source = name_of(None)
    if crossing.where == "stacked":
        return f"Learn it from {source} alone, before stacking, and apply the result to both sides."
    if ".fit_transform(" not in code:
        return f"Learn it once, from {source}, and reuse the result here."
    return (
        f"Keep the object that was fitted to these columns of {source}, and {transforming(code)}."
    )


def _resampled(scene: Scene) -> Iterator[Finding]:
    for holdout in filter(lambda each: each.is_scored, scene.holdouts):
        for step in lineage_of(holdout.held):
            if overlap(step.pieces, holdout.trained.pieces) or step in lineage_of(holdout.trained):
                break
            if isinstance(step, Reworked) and step.how == "oversampled" and step.by_sampler:
                yield Finding(
                    "fit-on-test",
                    "warning",
                    f"{scene.quote(step.span)} resamples the held-out rows, so the score is taken "
                    "on made-up rows",
                    "Resample the training side only.",
                    step.span,
                    holdout.steps,
                )


def _trimmed(scene: Scene) -> Iterator[Finding]:
    for holdout in filter(lambda each: each.doubt == 0, scene.holdouts):
        for limit, step in own_fences(holdout):
            yield Finding(
                "fit-on-test",
                "warning",
                f"{scene.quote(limit.span)} learns from the held-out rows, and decides which of "
                "them are scored",
                f"Drop outliers from {name_of(holdout.trained)} alone: new data will hold some.",
                limit.span,
                fence_trace(limit, step, holdout),
            )


def _rescaled_truth(scene: Scene) -> Iterator[Finding]:
    """The held-out labels get a fit of their own, and so other units than the predictions."""
    for holdout in scene.holdouts:
        for step in ancestry(getattr(holdout.testing and holdout.testing.sink, "truth", ())):
            if not isinstance(step, Statistic) or not step.made_at or step.kind != "summary":
                continue
            if covers(holdout.held.pieces, step.learned_from.pieces):
                yield Finding(
                    "fit-on-test",
                    "warning",
                    f"{scene.quote(step.span)} learns from the held-out labels, so they are not "
                    "transformed as the training labels were",
                    f"Keep the object that was fitted to the training labels, and "
                    f"{transforming(scene.quote(step.span))}.",
                    step.span,
                    (Step(step.span, "learned here"), *holdout.steps),
                )
