"""Splits that look whole, but leave some rows on both sides."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from leaklint.checks.flow.boundaries import gap_of
from leaklint.checks.flow.scene import Holdout, Scene, Use
from leaklint.findings import Finding, Step
from leaklint.lineage.names import role_of
from leaklint.lineage.rows import (
    Filtered,
    Portion,
    Reworked,
    Rows,
    lineage_of,
    steps_of,
)

RULE = "train-test-overlap"


def check(scene: Scene) -> Iterator[Finding]:
    for holdout in scene.holdouts:
        yield from _overlapping_cuts(scene, holdout)
        yield from _two_heads(scene, holdout)
        yield from _late_deduplication(scene, holdout)
        yield from _dealt_anew(scene, holdout)
        yield from _shuffled_twice(scene, holdout)


def _has_sequences(use: Use) -> bool:
    return any(window.function == "sequence" for visit in use.visits for window in visit.windows)


def _overlapping_cuts(scene: Scene, holdout: Holdout) -> Iterator[Finding]:
    if (
        holdout.side is not None
        or holdout.testing is None
        or getattr(holdout.testing.sink, "is_part", False)
        or (holdout.doubt == 1 and any(each.doubt == 0 for each in scene.holdouts))
    ):
        return
    # A sequence model's held-out slice starts early on purpose, to fill its first window.
    if _has_sequences(holdout.testing):
        return
    is_held_first = _head(holdout.held) is not None and _head(holdout.trained) is None
    swapped = replace(holdout, trained=holdout.held, held=holdout.trained)
    gap = gap_of(swapped if is_held_first else holdout)
    if gap is not None and gap.size < 0:
        yield Finding(
            RULE,
            holdout.training.severity,
            f"{scene.quote(gap.start.span)} starts before {scene.quote(gap.end.span)} ends, so "
            "the rows between are both trained on and scored",
            "Use one boundary for both sides, and put the boundary row on only one of them.",
            gap.start.span,
            (Step(gap.end.span, "one side ends here"), *holdout.steps),
        )


def _two_heads(scene: Scene, holdout: Holdout) -> Iterator[Finding]:
    ours, theirs = (_head(rows) for rows in (holdout.trained, holdout.held))
    is_test = role_of(holdout.held.name) == "test" and holdout.is_scored
    if ours and theirs and ours.parent is theirs.parent and is_test:
        yield Finding(
            RULE,
            holdout.training.severity,
            f"{scene.quote(ours.span)} and {scene.quote(theirs.span)} both start at the first row",
            "Start one side where the other ends.",
            ours.span,
            holdout.steps,
        )


def _head(rows: Rows) -> Filtered | None:
    cut = rows.chosen if isinstance(rows, Portion) else rows
    return cut if isinstance(cut, Filtered) and cut.ends and cut.ends[0] is None else None


def _late_deduplication(scene: Scene, holdout: Holdout) -> Iterator[Finding]:
    side = holdout.side
    if side is None or side.split.kind != "random" or side.split.folds:
        return
    before = set(steps_of(side.parent.pieces))
    steps = [*steps_of(holdout.trained.pieces), *steps_of(holdout.held.pieces)]
    drops = [step for step in steps if isinstance(step, Reworked) and step.how == "deduplicated"]
    if drops and before.isdisjoint(drops):
        yield Finding(
            RULE,
            holdout.training.severity,
            f"{scene.quote(drops[0].span)} drops duplicates after the split, when copies of one "
            "row are already on both sides",
            "Drop duplicates before splitting.",
            drops[0].span,
            holdout.steps,
        )


def _dealt_anew(scene: Scene, holdout: Holdout) -> Iterator[Finding]:
    shared = set(lineage_of(holdout.trained))
    shuffles = (s for s in lineage_of(holdout.held) if isinstance(s, Reworked) and s in shared)
    last = next((step for step in shuffles if step.how == "shuffled"), None)
    if last is not None and last.is_repeated and holdout.side is None:
        yield Finding(
            RULE,
            holdout.training.severity,
            f"{scene.quote(last.span)} gives another order on each pass, so the parts that are "
            "cut from it swap rows",
            "Pass `reshuffle_each_iteration=False`, and shuffle the training part again after "
            "the cut.",
            last.span,
            holdout.steps,
        )


def _shuffled_twice(scene: Scene, holdout: Holdout) -> Iterator[Finding]:
    if not holdout.is_scored or holdout.side is not None:
        return
    ours, theirs = (list(_cut_shuffles(rows)) for rows in (holdout.trained, holdout.held))
    for first, second in product(ours, theirs):
        if first.parent is second.parent and second not in ours:
            yield Finding(
                RULE,
                holdout.training.severity,
                f"{scene.quote(second.span)} gives the held-out rows another order than the "
                "training rows were cut from, so some rows are in both",
                "Shuffle once and cut both sides from that order, or give both shuffles one seed.",
                second.span,
                (Step(first.span, "shuffled for training here"), *holdout.steps),
            )


def _cut_shuffles(rows: Rows) -> Iterator[Reworked]:
    """The shuffles whose result these rows come from a slice of."""
    for cut in steps_of(rows.pieces):
        order = cut.parent if isinstance(cut, Filtered) and cut.ends is not None else None
        order = order.chosen if isinstance(order, Portion) else order
        if isinstance(order, Reworked) and order.how == "shuffled":
            yield order
