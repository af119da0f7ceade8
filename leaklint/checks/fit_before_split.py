"""A statistic learned from rows that are scored later."""

from collections.abc import Iterator

from leaklint.checks.flow.crossings import LABEL_ITSELF, Crossing, crossings
from leaklint.checks.flow.labels import COUNTS
from leaklint.checks.flow.outliers import fence_trace, fences
from leaklint.checks.flow.scene import Scene, name_of
from leaklint.checks.flow.traits import is_fill_value
from leaklint.findings import Finding
from leaklint.lineage.nodes import Source, ancestry


def check(scene: Scene) -> Iterator[Finding]:
    yield from _outliers(scene)
    for each in crossings(scene):
        statistic = each.statistic
        if each.where != "before" or each.kind != "summary":
            continue
        has_label = statistic.function not in COUNTS and each.holdout.training.label.feeds(
            statistic
        )
        is_named = any(isinstance(n, Source) and n.column for n in ancestry(statistic.inputs))
        rows = "each fold's held-out rows" if each.holdout.is_by_folds else "the held-out rows"
        what = f"{rows}' labels" if has_label and is_named else rows
        is_in_feature = each.visit.feature != LABEL_ITSELF
        yield each.finding(
            "fit-before-split",
            each.holdout.training.severity
            if has_label and is_named and is_in_feature
            else "warning",
            f"{scene.quote(statistic.span)} learns from {what} too, so the score is not that of "
            "unseen data",
            _advice(scene, each),
        )


def _outliers(scene: Scene) -> Iterator[Finding]:
    first: dict[object, Finding] = {}
    for holdout in filter(lambda each: each.doubt == 0, scene.holdouts):
        for limit, step in fences(holdout):
            finding = Finding(
                "fit-before-split",
                "warning",
                f"{scene.quote(limit.span)} learns from the held-out rows too, and decides which "
                "of them are scored",
                f"Split first, and drop outliers from {name_of(holdout.trained)} alone: new data "
                "will hold some.",
                limit.span,
                fence_trace(limit, step, holdout),
            )
            first.setdefault(limit.span, finding)
    yield from first.values()


def _advice(scene: Scene, crossing: Crossing) -> str:
    holdout, made_at = crossing.holdout, crossing.statistic.made_at
    if not holdout.is_by_folds:
        source = name_of(holdout.trained)
        return f"Split first, learn it from {source} alone, and apply the result to both sides."
    if made_at is not None:
        return f"Move {scene.quote(made_at)} into a Pipeline, so that each fold fits it afresh."
    is_imputed = is_fill_value(crossing.visit) and not holdout.training.label.feeds(
        crossing.statistic
    )
    step = "`SimpleImputer`" if is_imputed else "a transformer"
    return f"Learn it from each fold's training rows, for example with {step} in a Pipeline."
