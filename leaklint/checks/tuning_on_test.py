"""The rows that choose a model's settings also give its final score."""

from collections.abc import Iterator
from dataclasses import dataclass

from leaklint.checks.flow.cutoffs import copied_cutoffs
from leaklint.checks.flow.other_scores import (
    is_another_side_scored,
    is_named_test,
    is_other_segment,
    is_validation,
    may_vouch_for,
    saves_third_part,
    separate_holdouts,
    stops_too,
)
from leaklint.checks.flow.scene import Scene, cut_between, held_side, is_held_by_folds
from leaklint.checks.flow.sweeps import copied_winners
from leaklint.findings import Finding, Severity, Step
from leaklint.lineage.graph import BEST, SETTINGS, STOPPING, Decision, Model, Prediction
from leaklint.lineage.names import role_of
from leaklint.lineage.nodes import Parameter, ancestry
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import (
    Filtered,
    Rows,
    Side,
    are_unrelated,
    covers,
    is_resampled,
    lineage_of,
    overlap,
    restrictions,
)
from leaklint.lineage.span import Span


def check(scene: Scene) -> Iterator[Finding]:
    reported = set()  # the best by each of several metrics is one choice
    for decision in scene.graph.decisions:
        if decision.predictions in reported or (choice := _choice(scene, decision)) is None:
            continue
        # The next turns of a search on validation rows are still that search.
        is_search = decision.is_running and not (decision.is_round or decision.is_reported)
        is_next_turn = is_search and not choice.fresh and not is_named_test(choice.rows)
        is_rescored = choice.later and not is_next_turn and not _is_only_named(choice)
        severity = _of_later_score(choice) if is_rescored else _of_winning_score(scene, choice)
        if severity in (None, "note") and _is_fitted_to_folds(choice):
            severity = "warning"
        if severity is not None:
            reported |= {decision.predictions} if severity != "note" else set()
            final = next(iter((*choice.fresh, *reversed(choice.later))), decision.span)
            yield _finding(scene, decision.span, decision.what, choice.rows, final, severity)
    yield from _chosen_by_eye(scene)
    yield from _searches(scene)
    yield from _searches_by_fit(scene)
    yield from _stopped_before_saving(scene)


@dataclass(frozen=True, slots=True)
class _Choice:
    decision: Decision
    rows: Rows  # whose score makes it
    later: list[Span]  # the scores that those rows give afterwards
    fresh: list[Span]  # the ones among them that are not just the loop's next turn
    is_among_kinds: bool
    has_unscored_test: bool


def _choice(scene: Scene, decision: Decision) -> _Choice | None:
    """Return None unless held-out rows make the decision, and no others give a final score."""
    held = [each for each in decision.predictions if _is_held_out(each)]
    rows = held[0].rows if held else None
    if rows is None or is_another_side_scored(scene, rows, held[0].model):
        return None
    turns = (d for d in scene.graph.decisions if d.is_running and d.span == decision.span)
    rivals = {each for turn in turns for each in turn.predictions}
    beaten = {*held[1:], *([] if decision.is_round else rivals)} - {held[0]}
    if beaten and all(are_unrelated(rows, each.rows) for each in beaten):
        return None  # the easiest of several data sets
    separate = separate_holdouts(scene, rows, held[0].model)
    others = [each for each in separate if not (each.testing and each.testing.sink in rivals)]
    others = [each for each in others if all(each.held is not turn.rows for turn in held)]
    earlier = {prediction for prediction, _ in scene.graph.scores[: decision.after]}
    others = [
        each
        for each in others
        if not (
            each.testing and each.testing.sink in earlier and is_other_segment(each, held[0].model)
        )
    ]
    if decision.what != STOPPING and saves_third_part(scene, rows, held[0].model):
        return None
    if decision.what == STOPPING:
        others = [each for each in others if may_vouch_for(scene, each, held[0])]
    scored = (each for each in others if each.is_scored and not stops_too(each, rows))
    if any(not is_validation(scene, each, rows, decision) for each in scored):
        return None
    later = _later_scores(scene, decision, rows, held[0].model)
    last = max(d.after for d in (decision, *scene.graph.decisions) if d.span == decision.span)
    before = {span for _, span in scene.graph.scores[:last]}
    unscored = (each for each in others if each.testing and not each.is_scored)
    is_final = is_named_test(rows) and decision.is_used  # whatever file is predicted afterwards
    return _Choice(
        decision,
        rows,
        later,
        [span for span in later if span not in before],
        len({each.model.name for each in held}) > 1,
        not is_final and any(role_of(each.held.name) == "test" for each in unscored),
    )


def _is_only_named(choice: _Choice) -> bool:
    """The winning kind of model is named but not used, so later scores owe it nothing."""
    return choice.is_among_kinds and choice.decision.what == BEST and not choice.decision.is_used


def _is_fitted_to_folds(choice: _Choice) -> bool:
    """A threshold or a blend is fitted to out-of-fold predictions, which then give its score."""
    decision = choice.decision
    is_swept = all(each.is_swept for each in decision.predictions) and decision.what != STOPPING
    is_one = decision.is_blend or decision.what == SETTINGS or len(decision.predictions) == 1
    is_final = decision.is_reported or (bool(choice.fresh) and not decision.is_glance)
    return is_held_by_folds(choice.rows) and is_swept and is_one and is_final


def _of_later_score(choice: _Choice) -> Severity:
    decision = choice.decision
    if decision.is_glance:
        return "note"
    if is_held_by_folds(choice.rows) and decision.what != STOPPING:
        # The best of a few kinds of model, or of the folds themselves, overstates very little.
        is_rescored = decision.what == SETTINGS or (decision.is_used and bool(choice.fresh))
        return "warning" if is_rescored and not choice.is_among_kinds else "note"
    is_sure = is_named_test(choice.rows) or decision.what != STOPPING
    return "error" if is_sure and not choice.is_among_kinds else "warning"


def _of_winning_score(scene: Scene, choice: _Choice) -> Severity | None:
    """Nothing is scored again, so only the winner's own score can be the final one."""
    decision, is_test = choice.decision, is_named_test(choice.rows)
    if not (decision.is_kept or decision.is_reported):
        return None
    if not decision.is_round and (is_held_by_folds(choice.rows) or _is_backtest(choice.rows)):
        return None
    # A function's caller may hold a test set, beside which its own log is only that of validation.
    # So is a search's, whose settings are for another script.
    is_for_later = decision.what == SETTINGS and _is_last_fit(scene, decision)
    is_log = not scene.graph.is_script or (is_for_later and role_of(choice.rows.name) == "test")
    is_final = decision.is_reported and (is_test or not is_log)
    is_threshold = _is_on_probabilities(decision) and not decision.is_running
    is_final |= is_test and _is_acted_on(scene, decision) and not is_threshold
    # Naming the best kind of model adds nothing to the scores that stand side by side.
    is_caption = _is_only_named(choice) and not _is_acted_on(scene, decision)
    # The folds' best rounds are the estimate of how the predictions for a test file will score.
    is_estimate = decision.is_round and is_held_by_folds(choice.rows)
    if not is_final or (choice.has_unscored_test and not is_estimate) or is_caption:
        return "note"
    if decision.is_glance:
        return "warning" if _is_headline(scene, decision) and not choice.is_among_kinds else "note"
    return "error" if is_test and not choice.is_among_kinds else "warning"


def _is_last_fit(scene: Scene, decision: Decision) -> bool:
    return any(each.model in scene.graph.models[-1:] for each in decision.predictions)


def _is_headline(scene: Scene, decision: Decision) -> bool:
    """The best score is quoted alone, and not as one end of a range."""
    is_pair = len(decision.predictions) == 2  # which stand side by side
    return (
        decision.is_quoted
        and not is_pair
        and not any(
            other.is_quoted
            and other.span != decision.span
            and other.predictions == decision.predictions
            for other in scene.graph.decisions
        )
    )


def _is_acted_on(scene: Scene, decision: Decision) -> bool:
    """Whether the winner may be more than a name that is printed under the scores."""
    graph = scene.graph
    saves = filter(None, (model.saved_at for model in graph.models))
    is_kept = any(at.path != decision.span.path or at.order > decision.span.order for at in saves)
    is_applied = any(each.scored_at is None for each in graph.predictions)
    return decision.is_used or is_kept or is_applied or not graph.is_script


def _later_scores(scene: Scene, decision: Decision, rows: Rows, model: Model) -> list[Span]:
    graph = scene.graph
    # The scores within another search are not final ones.
    trials = {at for each in graph.decisions for at in range(each.after - each.trials, each.after)}
    others = graph.decisions if decision.what == BEST else ()
    sweeps = (d for d in others if d.is_running and d.span != decision.span)
    candidates = {each for d in sweeps for each in d.predictions if is_held_by_folds(each.rows)}
    return [
        span
        for at, (prediction, span) in enumerate(graph.scores[decision.after :], decision.after)
        if not prediction.internal and prediction.rows is not None and at not in trials
        if prediction not in candidates and not _owes_nothing(prediction.model, decision)
        if not _ignores_threshold(prediction, decision)
        if _is_held_out(prediction) and overlap(prediction.rows.pieces, rows.pieces)
        if (
            prediction.model is model
            if decision.what == STOPPING
            else _has_same_label(scene, prediction.model, model)
        )
    ]


def _owes_nothing(model: Model, decision: Decision) -> bool:
    """A model of another kind, with settings that are written out, is not the one that won."""
    is_written_out = model.settings is not None and all(model.settings.values())
    tried = {each.model.name for each in decision.predictions}
    are_classes = all(name[:1].isupper() for name in (model.name, *tried))
    is_other = is_written_out and are_classes and model.name not in tried
    return is_other and decision.what != STOPPING and (decision.is_round or not decision.is_used)


def _ignores_threshold(later: Prediction, decision: Decision) -> bool:
    """What is chosen for a model's probabilities leaves its own `predict` as it was."""
    chosen_for = {each.model for each in decision.predictions}
    is_own = later.method == "predict" and chosen_for == {later.model}
    return is_own and _is_on_probabilities(decision) and not decision.is_used


def _is_on_probabilities(decision: Decision) -> bool:
    return [each.method for each in decision.predictions] == ["predict_proba"]


def _has_same_label(scene: Scene, a: Model, b: Model) -> bool:
    ours, theirs = (scene.use(each).label.name for each in (a, b))
    return ours == theirs or not (ours and theirs)


def _is_held_out(prediction: Prediction) -> bool:
    trained, rows = prediction.model.rows, prediction.rows
    if rows is None or trained is None:
        return rows is not None and is_named_test(rows)  # of a model that was loaded or passed in
    return not overlap(trained.pieces, rows.pieces)


def _is_backtest(rows: Rows) -> bool:
    """Each turn of a loop holds out another period, so the best score is that of a period."""
    tests = [step.predicate for step in lineage_of(rows) if isinstance(step, Filtered)]
    return any(
        (isinstance(node, Parameter) and node.is_counter)
        or getattr(node, "function", "") == "unique"
        for node in ancestry(test for test in tests if is_op(test, "==", "and"))
    )


def _chosen_by_eye(scene: Scene) -> Iterator[Finding]:
    for decision, final in (*copied_winners(scene.graph), *copied_cutoffs(scene.graph)):
        choice = _choice(scene, decision)
        if choice and is_named_test(choice.rows) and not is_held_by_folds(choice.rows):
            yield _finding(scene, decision.span, decision.what, choice.rows, final, "warning")


def _stopped_before_saving(scene: Scene) -> Iterator[Finding]:
    """One script stops a model by the test rows, and another loads it and scores them."""
    for prediction, span in scene.graph.scores:
        fit, rows = prediction.model.saved_fit, prediction.rows
        if fit is None or fit.stopped_by is None or rows is None or not is_named_test(rows):
            continue
        if any(p.rows and overlap(p.rows.pieces, rows.pieces) for p in fit.stopped_by.predictions):
            yield _finding(scene, fit.stopped_by.span, STOPPING, rows, span, "error")


def _searches(scene: Scene) -> Iterator[Finding]:
    """A search over all the rows has seen those that a model is scored on afterwards."""
    searched: list[Prediction] = []
    for prediction, span in scene.graph.scores:
        if prediction.rows is None:
            continue
        is_fold = is_held_by_folds(prediction.rows)
        if prediction.internal and is_fold:
            searched.append(prediction)
        elif _is_held_out(prediction) and not prediction.internal:
            is_nested = any(search.span == prediction.span for search in searched)
            if is_fold and (is_nested or not prediction.model.is_tuned):
                continue
            earlier = reversed(searched)
            search = next((s for s in earlier if _may_have_won(prediction.model, s.model)), None)
            folds = held_side(search.rows) if search and search.rows else None
            if (
                search
                and folds
                and _has_seen(folds.parent, prediction)
                and not is_resampled(prediction.rows)
                and not scene.has_clean_score(folds.parent)
            ):
                severity: Severity = "warning" if is_fold else "error"
                yield _finding(scene, search.span, SETTINGS, prediction.rows, span, severity)


def _has_seen(searched: Rows, scored: Prediction) -> bool:
    """The winner may be scored after another draw, which holds some of the searched rows."""
    assert scored.rows is not None
    if covers(searched.pieces, scored.rows.pieces):
        return True
    side = held_side(scored.rows)
    draws = [step for piece in searched.pieces for step in restrictions(piece)]
    is_redrawn = (
        side is not None
        and not side.split.folds
        and side.split.kind == "random"
        and all(isinstance(step, Side) and step.split.kind == "random" for step in draws)
    )
    return is_redrawn and scored.model.is_tuned and overlap(searched.pieces, scored.rows.pieces)


def _searches_by_fit(scene: Scene) -> Iterator[Finding]:
    """An order that suits the whole series best has seen the end that is then forecast."""
    models = scene.graph.models
    for each in scene.holdouts:
        model, end = each.training.model, each.steps[-1].span
        if model not in models or not each.is_scored:
            continue
        searches = (s for s in reversed(models[: models.index(model)]) if model.name in s.tunes)
        search = next(searches, None)
        if search and search.rows and covers(search.rows.pieces, each.held.pieces):
            yield _finding(scene, search.span, SETTINGS, each.held, end, "warning")


def _may_have_won(model: Model, searched: Model) -> bool:
    """A winner's settings are handed on, or are copied from what the search printed."""
    given, tried = model.settings, searched.settings
    if model.name != searched.name or (tried and all(len(each) == 1 for each in tried.values())):
        return False
    if model.is_tuned or given is None or tried is None:
        return True
    return any(
        not given[name] or not values or given[name][0] in values
        for name, values in tried.items()
        if name in given
    )


def _finding(
    scene: Scene, span: Span, what: str, rows: Rows, scored_at: Span, severity: Severity
) -> Finding:
    name = f"`{rows.name}`" if rows.name else "the held-out rows"
    fits = (each.model.rows for each in scene.graph.predictions if each.rows is rows)
    cuts = (cut_between(trained, rows) for trained in fits if trained)
    cut = held_side(rows) or next(cuts, rows)
    return Finding(
        "tuning-on-test",
        severity,
        f"{scene.quote(span)} chooses {what} by the score on {name}, which also gives the final "
        "score",
        f"Choose on a validation set taken from the training rows, and score {name} once, at the "
        "end.",
        span,
        (
            Step(cut.span, "split here"),
            Step(span, "chosen here"),
            Step(scored_at, "scored here"),
        ),
    )
