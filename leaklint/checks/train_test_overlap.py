"""Scored rows that were trained on."""

from collections.abc import Iterator

from leaklint.checks.flow.scene import Holdout, Scene, Use, held_side, is_held_by_folds, name_of
from leaklint.findings import Finding, Severity, Step
from leaklint.lineage.graph import Model, Prediction
from leaklint.lineage.names import role_of
from leaklint.lineage.nodes import Source, ancestry
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import (
    Filtered,
    Reworked,
    Rows,
    Side,
    are_unrelated,
    covers,
    is_from_storage,
    is_resampled,
    lineage_of,
    overlap,
    restrictions,
    steps_of,
    tables_behind,
)
from leaklint.lineage.span import Span

RULE = "train-test-overlap"
# Their fit is the result.
DESCRIPTIVE = ("ols", "wls", "gls", "glm", "logit", "probit", "lstsq", "linear_regression")


def check(scene: Scene) -> Iterator[Finding]:
    is_first = True
    for prediction, span in scene.graph.scores:
        model, scored = prediction.model, prediction.rows
        if not prediction.measured or prediction.internal or not (model.labels or model.implied):
            continue
        if model.saved_fit is not None and scored is not None:
            yield from _saved_with_held_out(scene, model.saved_fit, scored, span)
        if model.rows is None or scored is None:
            continue
        yield from _resumed_on_other_split(scene, model, scored, span)
        if not overlap(model.rows.pieces, scored.pieces):
            continue
        if _is_other_snapshot(scene.use(model), scene.use(prediction)):
            continue
        trace = (Step(model.span, "trained here"), Step(span, "scored here"))
        found = _trained_on_held_out(scene, model, scored, trace) or _drawn_twice(
            scene, model.rows, scored, trace
        )
        if found is not None:
            yield found
        elif _is_only_score(scene, prediction, model.rows, scored):
            # One missing split is one cause, however many models are compared without it.
            metric = prediction.scored_at or span  # and not a residual that came before it
            trace = (trace[0], Step(metric, "scored here"))
            yield _only_score(scene, model.rows, metric, trace, "error" if is_first else "note")
            is_first = False
    if is_first:
        yield from _watches_own_rows(scene)


def _watches_own_rows(scene: Scene) -> Iterator[Finding]:
    """The only validation set is cut from rows that are all trained on."""
    for watched in scene.graph.predictions:
        model, rows = watched.model, watched.rows
        if not (watched.internal and watched.scored_at) or rows is None or model.rows is None:
            continue
        if any(h.is_scored and not are_unrelated(h.trained, rows) for h in scene.holdouts):
            continue
        is_tail = isinstance(rows, Filtered) and rows.ends is not None and rows.ends[1] is None
        is_set_aside = is_tail or held_side(rows) is not None or role_of(rows.name) == "test"
        if (
            is_set_aside
            and covers(model.rows.pieces, rows.pieces)
            and not covers(rows.pieces, model.rows.pieces)
        ):
            yield Finding(
                RULE,
                "warning",
                f"{scene.quote(model.span)} validates on rows that it also trains on",
                "Leave the validation rows out of the fit.",
                model.span,
                (Step(rows.span, "validation rows taken here"), Step(model.span, "trained here")),
            )


def _is_other_snapshot(training: Use, testing: Use) -> bool:
    """The same entities, described as of another time, are other examples."""
    ours, theirs = (
        {each.learned_from for each, _ in use.statistics if each.keys}
        for use in (training, testing)
    )
    return bool(ours - theirs and theirs - ours)


def _trained_on_held_out(
    scene: Scene, model: Model, scored: Rows, trace: tuple[Step, ...]
) -> Finding | None:
    side, trained = held_side(scored), model.rows
    if trained is None or held_side(trained) not in (None, side):
        return None
    if is_resampled(trained) and not held_side(trained):
        return None
    tried = [each.held for each in scene.holdouts if each.is_scored and _is_of(each, trained)]
    is_mixed_up = role_of(trained.name) == "test" and all(role_of(r.name) == "train" for r in tried)
    if held_side(trained) and tried and not is_mixed_up:
        return None  # the sides have swapped roles, and this is the training score
    is_test_file = all(piece.table.role == "test" for piece in scored.pieces)
    if side is None and not (is_test_file and not covers(scored.pieces, trained.pieces)):
        return None
    if not covers(trained.pieces, scored.pieces) and not _ignores_split(trained, side):
        return None
    return Finding(
        RULE,
        "error",
        f"{scene.quote(model.span)} trains on the held-out rows that it is then scored on",
        "Build a new model in each fold: this one keeps what the other folds taught it."
        if model.is_resumed
        else "Fit on the training side only, and refit on everything after the last score.",
        model.span,
        (Step(side.span, "split here") if side else Step(trained.span, "stacked here"), *trace),
    )


def _is_of(holdout: Holdout, rows: Rows) -> bool:
    """Whether its model was fitted to these rows, or to their folds."""
    folded = (
        holdout.side.parent if holdout.side and holdout.is_by_folds and not holdout.doubt else None
    )
    return rows in (holdout.trained, folded)


def _ignores_split(trained: Rows, side: Side | None) -> bool:
    """Rows that are picked or resampled from the whole table fall on both sides of its split."""
    if side is None or not covers(side.parent.pieces, trained.pieces):
        return False
    if side.split.kind != "random" and not (side.split.folds and side.split.kind == "blocks"):
        return False
    before = set(steps_of(side.parent.pieces))
    for piece in trained.pieces:
        own = restrictions(piece) - before
        draws = {
            s for s in own if isinstance(s, Side) and s.split.identity is not side.split.identity
        }
        picks = [s for s in own - draws if isinstance(s, Reworked) or _picks_class(s)]
        # Folds take every row in turn, whichever side of another split it is on.
        is_crossed = any(each.split.folds != side.split.folds for each in draws)
        if len(picks) == len(own - draws) and (picks or not draws or is_crossed):
            return True
    return False


def _picks_class(step: Rows) -> bool:
    return isinstance(step, Filtered) and is_op(step.predicate, "==")


def _saved_with_held_out(scene: Scene, fit: Model, scored: Rows, span: Span) -> Iterator[Finding]:
    """One script fits to all the rows or to a draw, and another draws its own to score."""
    side, trace = held_side(scored), (Step(fit.span, "trained here"), Step(span, "scored here"))
    if side is None or fit.rows is None:
        return
    if covers(fit.rows.pieces, scored.pieces):
        yield from filter(None, [_trained_on_held_out(scene, fit, scored, trace)])
    elif side.split.is_unseeded:
        yield from filter(None, [_drawn_twice(scene, fit.rows, scored, trace)])


def _resumed_on_other_split(
    scene: Scene, model: Model, scored: Rows, span: Span
) -> Iterator[Finding]:
    side, earlier = held_side(scored), model.earlier
    before = earlier.rows if earlier else None
    if side is None or earlier is None or not isinstance(before, Side) or model.rows is None:
        return
    is_new = side.parent in (before, before.parent) and not overlap(
        model.rows.pieces, scored.pieces
    )
    if is_new and overlap(before.pieces, scored.pieces):
        yield Finding(
            RULE,
            "error",
            f"{scene.quote(model.span)} goes on from a fit to another split, which held rows that "
            "are now scored",
            "Build a new model for each split.",
            model.span,
            (
                Step(earlier.span, "first trained here"),
                Step(side.span, "split again here"),
                Step(span, "scored here"),
            ),
        )


def _drawn_twice(
    scene: Scene, trained: Rows, scored: Rows, trace: tuple[Step, ...]
) -> Finding | None:
    first, second = _draw(trained, scored), _draw(scored, trained)
    if first is None or second is None or first.parent is not second.parent or first.index:
        return None
    if first.split.identity is second.split.identity:
        return None
    if second.index == 0 and any((s.split, 1) in s.parent.derived for s in (first, second)):
        return None  # a training score
    return Finding(
        RULE,
        "error",
        "the scored rows come from another draw than the training rows, so some are in both",
        "Take both from one split. After `sample`, that is `data.drop(train.index)`, before any "
        "`reset_index`.",
        second.span,
        (Step(first.span, "training rows drawn here"), *trace),
    )


def _is_in_sample(scene: Scene, prediction: Prediction, trained: Rows, scored: Rows) -> bool:
    model = prediction.model
    if not prediction.features:  # a forecast, whose rows are known only by what it is set against
        tried = (each.training.model for each in scene.holdouts)
        if not covers(trained.pieces, scored.pieces) or any(
            m and m.name == model.name for m in tried
        ):
            return False
    is_piped = model.given is not None and len(model.features) == len(prediction.features)
    is_same = trained is scored and (is_piped or model.features == prediction.features)
    ours, theirs = (_columns_read(scene.use(each)) for each in (model, prediction))
    if not ours and not (is_same and model.features):
        return False  # the features were not followed, and nor were their rows
    if ours and theirs and ours.isdisjoint(theirs) and None not in ours | theirs:
        return False  # two arrays of one archive
    if is_from_storage(scored):
        return _are_nested(trained, scored) or _slices_across(trained, scored)
    # A function may be given training rows by a caller that scores others, and rows of unknown
    # origin may have been split out of sight.
    is_made_up = any(table.origin == "literal" for table in tables_behind(scored))
    return is_same and scene.graph.is_script and not is_made_up


def _columns_read(use: Use) -> set[str | None]:
    return {visit.node.column for visit in use.visits if isinstance(visit.node, Source)}


def _is_only_score(scene: Scene, prediction: Prediction, trained: Rows, scored: Rows) -> bool:
    model = prediction.model
    is_added_to = is_resampled(trained) and not _scores_originals(trained, scored)
    if is_added_to or model.implied or model.name.lower() in DESCRIPTIVE:
        return False
    if not _is_in_sample(scene, prediction, trained, scored):
        return False
    is_scored_elsewhere = any(
        each.testing is None
        and not tables_behind(each.trained).isdisjoint(tables_behind(trained))
        and any(covers(each.held.pieces, r.pieces) for r in scene.graph.passed_on)
        for each in scene.holdouts
    )
    return not is_scored_elsewhere and not any(
        each.scored_at and _stands_for(each, model, trained) and not _is_on_own_rows(each)
        for each in scene.graph.predictions
        if not each.is_unread and not _is_outshone(each, prediction)
    )


def _scores_originals(trained: Rows, scored: Rows) -> bool:
    """A sampler keeps the rows that it is given, unlike a bootstrap."""
    return isinstance(trained, Reworked) and trained.by_sampler and trained.parent is scored


def _is_outshone(watched: Prediction, shown: Prediction) -> bool:
    """An unread log does not make up for a score of validation and training rows together."""
    if not watched.internal or watched.measured or watched.model is not shown.model:
        return False
    return bool(watched.rows and shown.rows and covers(shown.rows.pieces, watched.rows.pieces))


def _stands_for(prediction: Prediction, model: Model, trained: Rows) -> bool:
    """Whether a score may be that of this model, or of a copy of it."""
    other = prediction.model
    if other.rows is None:
        return not other.labels
    if are_unrelated(trained, other.rows):
        return False
    if other.name == model.name:
        return True
    inputs = (each for each in ancestry(model.features.values()) if isinstance(each, Prediction))
    if any(each.model is other for each in inputs):
        return False  # a blender is not scored by the models that it blends
    # Beside a test set that is never scored, another model's folds say nothing of this one.
    is_split = any(isinstance(step, Side) and not step.split.folds for step in lineage_of(trained))
    # Nor do they of a model of another class.
    is_other = all(name[:1].isupper() for name in (model.name, other.name))
    return (prediction.internal or is_held_by_folds(prediction.rows)) and not (is_split or is_other)


def _is_on_own_rows(prediction: Prediction) -> bool:
    trained, rows = prediction.model.rows, prediction.rows
    if trained is None or rows is None or (held_side(rows) and not held_side(trained)):
        return False
    return _are_nested(trained, rows) or _slices_across(trained, rows)


def _slices_across(trained: Rows, scored: Rows) -> bool:
    """A run of rows from ahead of a random split falls mostly on its training side."""
    if not isinstance(scored, Filtered) or scored.ends is None or not isinstance(trained, Side):
        return False
    return trained.split.kind == "random" and trained.parent.pieces == scored.parent.pieces


def _are_nested(a: Rows, b: Rows) -> bool:
    return covers(a.pieces, b.pieces) or covers(b.pieces, a.pieces)


def _only_score(
    scene: Scene, trained: Rows, span: Span, trace: tuple[Step, ...], severity: Severity
) -> Finding:
    return Finding(
        RULE,
        severity,
        f"{scene.quote(span)} scores rows that the model was trained on, and it is not scored on "
        "held-out rows",
        f"Score other rows than {name_of(trained)}: hold some out before fitting, or use "
        "`cross_val_score`.",
        span,
        trace,
    )


def _draw(rows: Rows, other: Rows) -> Side | None:
    theirs = set(steps_of(other.pieces))
    own = [step for step in steps_of(rows.pieces) if isinstance(step, Side) and step not in theirs]
    is_drawn = len(own) == 1 and own[0].split.kind == "random" and not own[0].split.folds
    return own[0] if is_drawn else None
