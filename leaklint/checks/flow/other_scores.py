"""Tells whether other rows give the final score, beside which a choice was only validated."""

from collections.abc import Iterator

from leaklint.checks.flow.scene import Holdout, Scene, cut_between, held_side, is_held_by_folds
from leaklint.lineage.graph import Decision, Model, Prediction
from leaklint.lineage.names import role_of
from leaklint.lineage.nodes import ancestry
from leaklint.lineage.rows import (
    Grouped,
    Rows,
    are_unrelated,
    disjoint,
    is_from_storage,
    is_grouped,
    is_ordered_cut,
    overlap,
    tables_behind,
)


def saves_third_part(scene: Scene, rows: Rows, model: Model) -> bool:
    """Rows of the same table that neither train nor choose are for another script to score."""
    if is_named_test(rows) or is_held_by_folds(rows):
        return False
    seen = rows.pieces | (model.rows.pieces if model.rows else frozenset())
    cut = cut_between(model.rows or rows, rows)
    rest = (each for each in scene.graph.passed_on if not overlap(each.pieces, seen))
    return any(
        held_side(each) or (is_ordered_cut(each) and is_ordered_cut(cut))
        for each in rest
        if tables_behind(each) == tables_behind(rows)
    )


def may_vouch_for(scene: Scene, other: Holdout, watched: Prediction) -> bool:
    """The clean score of another library's model says nothing of one that stopped early."""
    stopped, predictions = watched.model, scene.graph.predictions
    tested = {each.model for each in predictions if each.rows is other.held}
    rivals = (each.model for each in predictions if each.rows is watched.rows and each.scored_at)
    if not tested or not {each.name for each in tested}.isdisjoint(each.name for each in rivals):
        return True  # these rows may have picked the model that is tested
    inputs = ancestry(node for model in tested for node in model.features.values())
    return any(
        not (model.package and stopped.package) or model.package == stopped.package
        for model in tested
    ) or any(isinstance(each, Prediction) and each.model is stopped for each in inputs)


def is_named_test(rows: Rows) -> bool:
    return "test" in rows.name.lower()


def separate_holdouts(scene: Scene, rows: Rows, model: Model) -> Iterator[Holdout]:
    """The other held-out sets, beside which these rows may be only a validation set."""
    for each in scene.holdouts:
        is_inner = getattr(each.testing and each.testing.sink, "internal", False)
        is_outer = each.training.sink is model and disjoint(each.held.pieces, rows.pieces)
        if is_inner or (is_held_by_folds(each.held) and not is_outer):
            continue
        if overlap(each.held.pieces, rows.pieces) or _sums_up(each.held, rows):
            continue
        is_read_again = tables_behind(each.held) == tables_behind(rows) and is_grouped(rows)
        if each.held.name == rows.name and (is_read_again or not is_from_storage(rows)):
            continue  # the same summary, or the parameter of that name in another method
        if _is_other_data_set(scene, each, rows, model):
            continue
        is_apart = are_unrelated(model.rows, each.trained)
        is_test = all(table.role == "test" for table in tables_behind(each.held))
        if not is_apart or (is_test and getattr(each.training.sink, "name", "") == model.name):
            yield each


def _is_other_data_set(scene: Scene, other: Holdout, rows: Rows, model: Model) -> bool:
    return all(scene.is_other_experiment(other, each) for each in (rows, model.rows or rows))


def is_other_segment(other: Holdout, model: Model) -> bool:
    """One helper searches for each shop or region in turn, and no search vouches for another."""
    fit = other.training.model
    if fit is None or fit is model or fit.span != model.span or model.rows is None:
        return False
    return not overlap(other.trained.pieces, model.rows.pieces)


def _sums_up(totals: Rows, rows: Rows) -> bool:
    groups = (piece.table for piece in totals.pieces if isinstance(piece.table, Grouped))
    return any(overlap(each.parent.pieces, rows.pieces) for each in groups)


def stops_too(other: Holdout, rows: Rows) -> bool:
    """Rows that stop another fit are no cleaner than these, unless only they are the test."""
    stop = other.training.model.stopped_by if other.training.model else None
    is_stopping = stop is not None and any(each.rows is other.held for each in stop.predictions)
    return is_stopping and (is_named_test(rows) or not is_named_test(other.held))


def is_validation(scene: Scene, other: Holdout, rows: Rows, decision: Decision) -> bool:
    """Beside a choice made on the test rows, a validation score is final only if it is last."""
    last = [each.rows for each, _ in scene.graph.scores[decision.after :] if each.rows][-1:]
    is_scored_later = any(not overlap(each.pieces, rows.pieces) for each in last)
    is_named = role_of(other.held.name) == "test" and not is_named_test(other.held)
    return is_named_test(rows) and is_named and not is_scored_later


def is_another_side_scored(scene: Scene, rows: Rows, model: Model) -> bool:
    """The final model may have come out of code that was not followed."""
    seen = rows.pieces | (model.rows.pieces if model.rows else frozenset())
    tables = {piece.table.identity for piece in seen}
    scored = (each.rows for each, _ in scene.graph.scores if each.model.rows is None)
    return any(
        (held_side(other) and not tables.isdisjoint(tables_behind(other)))
        or all(table.role == "test" for table in tables_behind(other))
        for other in scored
        if other and not overlap(other.pieces, seen)
    )
