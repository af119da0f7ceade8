"""Notices where predictions are scored."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from leaklint.lineage.graph import UNNAMED, Cutoff, Decision, Model, Prediction
from leaklint.lineage.nodes import Map, Node, Source, Statistic, ancestry
from leaklint.lineage.predicates import first_operand, is_op, value_sources
from leaklint.lineage.rows import Rows, Side, Table, covers, disjoint, lineage_of, overlap, steps_of
from leaklint.lineage.span import Span
from leaklint.python.columns import settled
from leaklint.python.computing import Stop, nearby
from leaklint.python.conversion import data_in, known, listed, only_node, scalar
from leaklint.python.state import Run
from leaklint.python.subsets import align_arguments
from leaklint.python.values import Data, Entries, Estimator, Instance, Unknown, Value

MOST_COLUMNS_SEARCHED = 8
# By the end of the name.
METRIC_KINDS = {"score": "gain", "error": "loss", "matrix": "table", "by class": "classes"}


def nodes_in(values: Iterable[Value]) -> list[Node]:
    return [
        node
        for value in values
        for data in data_in(value)
        for node in list(data.columns.values())[-MOST_COLUMNS_SEARCHED:]
    ]


def predictions_in(values: Iterable[Value]) -> list[Prediction]:
    return list(dict.fromkeys(nearby(nodes_in(values), Prediction)))


def scores_in(values: Iterable[Value], stop: Stop = None) -> list[Statistic]:
    return [each for each in nearby(nodes_in(values), Statistic, stop) if each.kind == "score"]


def rounded_score(text: str, values: Sequence[Value]) -> Value:
    """`"{:.2f}".format(score)`, which `float` makes a number again, is still that score."""
    is_bare = len(values) == 1 and re.fullmatch(r"\{[^{}]*\}|%[\d.]*f", text) is not None
    return values[0] if is_bare and isinstance(values[0], Data) and scores_in(values) else None


def scored_in(values: Iterable[Value], stop: Stop = None) -> list[Prediction]:
    """The predictions whose scores these values hold."""
    return nearby([node for each in scores_in(values, stop) for node in each.inputs], Prediction)


def _columns_read(nodes: Iterable[Node]) -> set[str]:
    """Return nothing unless the code names every column."""
    nodes = tuple(nodes)
    tested = (each for each in ancestry(nodes) if isinstance(each, Source))  # as by a flag
    names = {source.column or UNNAMED for source in list(value_sources(nodes)) or tested}
    return set() if any(name[0] in "<[{" for name in names) else {name.lower() for name in names}


def _is_row_number(data: Data) -> bool:
    return all(is_op(first_operand(node), "index") for node in data.columns.values())


def may_be_scored(tables: list[Data]) -> bool:
    """Whether unknown code is given predictions, and a column that may be their truth."""
    if not (predictions := predictions_in(tables)):
        return False
    label = _columns_read(predictions[0].model.labels)
    others = (t for t in tables if t.rows and not _is_row_number(t) and not predictions_in([t]))
    read = (_columns_read(each.columns.values()) for each in others)
    return any(not (names and label) or not names.isdisjoint(label) for names in read)


def is_against_label(left: Value, right: Value) -> bool:
    sides = [each for each in (left, right) if isinstance(each, Data) and each.rows]
    predictions = predictions_in(sides) if len(sides) == 2 else []
    if len(predictions) != 1:
        return False
    truth = (node for side in sides if not predictions_in([side]) for node in side.columns.values())
    label = set(value_sources(predictions[0].model.labels))
    return bool(label) and set(value_sources(tuple(truth))) == label


def mark_scored(run: Run, predictions: Iterable[Prediction], span: Span) -> None:
    for prediction in predictions:
        prediction.scored_at = prediction.scored_at or span
        if run.made_before:
            prediction.is_swept |= prediction not in run.graph.predictions[run.made_before :]
        run.graph.scores.append((prediction, span))


def credit_call(run: Run, given: Iterable[Value], since: int, span: Span) -> None:
    """A helper that is handed predictions serves many; its call tells which were scored."""
    scores = run.graph.scores
    handed = predictions_in(given) if len(scores) > since else ()
    for at, (prediction, inner) in enumerate(scores[since:], since):
        if prediction in handed:
            scores[at] = (prediction, span)
            prediction.scored_at = span if prediction.scored_at == inner else prediction.scored_at


def knows_better(truth: Rows, predicted: Rows) -> bool:
    """Whether the labels were followed through a split that the features were lost in."""
    ours, theirs = (
        any(isinstance(s, Side) for s in steps_of(r.pieces)) for r in (truth, predicted)
    )
    return ours and not theirs and disjoint(truth.pieces, predicted.pieces)


def summed_in(value: Value) -> list[Prediction]:
    """Predictions may be added up for each customer or day before they are scored."""
    totals = (each for each in nearby(nodes_in([value]), Statistic) if each.keys)
    kept = (each for each in totals if each.kind == "summary" and each.function in ("sum", "mean"))
    return nearby([node for each in kept for node in each.inputs], Prediction)


def _scored_part(run: Run, values: Iterable[Value]) -> list[Prediction]:
    """A model may be run on all the rows, and only some of its predictions scored."""
    found: dict[Prediction, Prediction] = {}
    for value in values:
        for whole in predictions_in([value]) or summed_in(value):
            if whole not in found:
                found[whole] = _part(run, whole, getattr(value, "rows", None))
    return list(found.values())


def taken_part(run: Run, taken: Value) -> Value:
    """The predictions for some row numbers stay that part wherever they are put."""
    if isinstance(taken, Data) and isinstance(whole := only_node(taken), Prediction):
        return taken.like({"prediction": _part(run, whole, taken.rows)})
    return taken


def _part(run: Run, whole: Prediction, rows: Rows | None) -> Prediction:
    made, trained = whole.rows, whole.model.rows
    if rows is None or made is None or (trained and not overlap(trained.pieces, made.pieces)):
        return whole
    if not covers(made.pieces, rows.pieces) or covers(rows.pieces, made.pieces):
        return whole
    if whole not in rows.derived:
        rows.derived[whole] = part = replace(
            whole, rows=rows, scored_at=None, measured=False, is_part=True
        )
        run.graph.predictions.append(part)
        if whole in run.predictors:
            run.predictors[part] = run.predictors[whole]
    found: Prediction = rows.derived[whole]
    return found


def _stretch_of_forecast(run: Run, forecast: Prediction, rows: Rows | None) -> Prediction:
    """One forecast may be set against the training period, and then against the next."""
    if forecast.features or not forecast.measured or not (rows and forecast.rows):
        return forecast
    if overlap(rows.pieces, forecast.rows.pieces):
        return forecast
    run.graph.predictions.append(replace(forecast, rows=rows, scored_at=None, measured=False))
    return run.graph.predictions[-1]


def note_unseen_model(run: Run, values: Iterable[Value], span: Span) -> None:
    """A metric of held-out labels is a score, though its model was not followed."""
    for rows in (data.rows for value in values for data in data_in(value, 0) if data.rows):
        if any(isinstance(step, Side) and step.index for step in lineage_of(rows)):
            made = (each for each in reversed(run.graph.predictions) if not each.internal)
            if (latest := next(made, None)) and latest.rows is rows and not latest.scored_at:
                mark_scored(run, [latest], span)  # it was lost on its way to the metric
                return
            model = Model(span=span, name="model", rows=None, features={})
            unseen = Prediction(span=span, rows=rows, model=model, features={})
            run.graph.predictions.append(unseen)
            mark_scored(run, [unseen], span)
            return


def score(run: Run, values: list[Value], span: Span, metric: str = "") -> Value:
    """Compare predictions with the truth, both among `values`."""
    values = [known(value) for value in values]
    predictions = _scored_part(run, values)
    if not predictions:  # the area under a curve is made from its points
        return next((each for each in values if scores_in([each])), Unknown("score", span))
    truth = next((v for v in values if isinstance(v, Data) and not predictions_in([v])), None)
    predictions = [
        _stretch_of_forecast(run, each, truth.rows if truth else None) for each in predictions
    ]
    predicted = nodes_in(each for each in values if predictions_in([each]))
    tests = {each.span for each in nearby(predicted, Map)} if run.graph.cutoffs else ()
    for cutoff in (each for each in run.graph.cutoffs if each.span in tests):
        cutoff.scored_at = cutoff.scored_at or span
    if metric.endswith("curve"):
        after = len(run.graph.scores)
        run.graph.cutoffs += [
            Cutoff(span, each, None, after, is_in_loop=False, is_curve=True, scored_at=span)
            for each in predictions
        ]
    if len(predictions) > 1:
        _note_weights(run, predicted)
    mark_scored(run, predictions, span)
    note_use(run, values)
    for prediction in predictions:
        if not prediction.measured:  # a metric says more than an earlier residual
            prediction.measured, prediction.scored_at = True, span
        if (
            truth
            and truth.rows
            and (not prediction.rows or knows_better(truth.rows, prediction.rows))
        ):
            prediction.rows = truth.rows
        elif truth and isinstance(truth.rows, Table) and isinstance(prediction.rows, Table):
            align_arguments(truth.rows, prediction.rows)
    rows = predictions[0].rows
    if rows is None:
        return Unknown("score", span)
    truths = [
        node
        for value in values
        if isinstance(value, Data) and value.rows and not predictions_in([value])
        for node in settled(value).values()
    ]
    if set(nearby(predicted, Statistic)).isdisjoint(nearby(truths, Statistic)):
        for prediction in predictions:
            prediction.truth += tuple(truths)
    inputs = (*predictions, *truths)
    function = next((kind for end, kind in METRIC_KINDS.items() if metric.endswith(end)), "score")
    return scalar(
        Statistic(span=span, inputs=inputs, function=function, learned_from=rows, kind="score")
    )


def compared(run: Run, left: Value, right: Value, span: Span) -> None:
    """A score by hand starts with a prediction set against another column."""
    if not run.graph.predictions or not isinstance(left, Data) or not isinstance(right, Data):
        return
    if left.rows and right.rows:
        ours, theirs = _scored_part(run, [left]), _scored_part(run, [right])
        if ours and theirs:  # gaps in the label may have been filled by another model
            fillers = set(
                nearby([n for each in ours + theirs for n in each.model.labels], Prediction)
            )
            ours, theirs = (
                [each for each in side if each not in fillers] for side in (ours, theirs)
            )
        if bool(ours) != bool(theirs):
            mark_scored(run, ours or theirs, span)
            for prediction in ours or theirs:
                prediction.rows = prediction.rows or (right if ours else left).rows


def note_cutoff(run: Run, chances: Value, limit: Value, span: Span) -> None:
    made = [each for each in predictions_in([chances]) if each.method == "predict_proba"]
    if made and getattr(limit, "rows", None) is None:
        value, after = limit if isinstance(limit, float) else None, len(run.graph.scores)
        run.graph.cutoffs += [Cutoff(span, each, value, after, run.depth > 0) for each in made]
        if not run.depth:  # a loop tries every threshold of a curve
            _note_computed(run, nodes_in([limit]), "the threshold")


def _note_weights(run: Run, blend: list[Node]) -> None:
    products = (each for each in nearby(blend, Map) if each.op == "*")
    _note_computed(run, [n for each in products for n in each.inputs if not n.rows], "the weights")


def _note_computed(run: Run, setting: list[Node], what: str) -> None:
    """A setting that is computed from scores is chosen by them, though nothing is compared."""
    steps, graph = nearby(setting, Node), run.graph
    scores = [each for each in steps if isinstance(each, Statistic) and each.kind == "score"]
    judged = tuple(dict.fromkeys(nearby([n for each in scores for n in each.inputs], Prediction)))
    if judged and {each.span for each in steps}.isdisjoint(each.span for each in graph.decisions):
        choice = Decision(
            span=scores[0].span, predictions=judged, what=what, after=len(graph.scores)
        )
        choice.is_kept = choice.is_used = choice.is_blend = True
        graph.decisions.append(choice)


def note_inflation(divisor: Value) -> None:
    """`1 / (1 - r2)`, for each column in turn, tells how collinear it is and is no score."""
    rests = (each for each in nearby(nodes_in([divisor]), Map) if each.op == "-")
    if any(getattr(each.inputs[0], "value", None) == 1 for each in rests):
        for prediction in scored_in([divisor]):
            prediction.measured = False


def score_at_stop(run: Run, model: Model | None, span: Span) -> Value:
    """The score of a model that stopped early, on the rows that stopped it."""
    if model is None or model.stopped_by is None:
        return Unknown("score", span)
    again = replace(model.stopped_by.predictions[0], internal=False, scored_at=None)
    run.graph.predictions.append(again)
    return score(run, [Data(again.rows, {"": again}, "column")], span)


def read_round(run: Run, curve: Value, span: Span) -> None:
    """The last or the best entry of a training log is the model's score."""
    node = only_node(curve)
    watched = node.inputs[0] if isinstance(node, Statistic) and node.kind == "score" else None
    if isinstance(watched, Prediction) and watched.internal:
        score_at_stop(run, watched.model, span)


def count_rounds(run: Run, log: Value) -> None:
    """A log whose length is taken may be there only to tell how many rounds to train."""
    for each in run.silent_logs.get(log, ()):
        each.is_unread = True


def read_logs(run: Run, values: Iterable[Value]) -> None:
    for value in values if run.silent_logs else ():
        for each in run.silent_logs.pop(value, ()):
            each.is_unread = False


def decisions_in(run: Run, values: Iterable[Value]) -> list[Decision]:
    """The decisions whose winner's position these values were made with."""
    if not run.graph.decisions:
        return []
    spans = {each.span for each in nearby(nodes_in(values), Node)}
    return [each for each in run.graph.decisions if each.span in spans]


def holds_model(value: Value) -> bool:
    """Whether this is a model or its predictions, or a record of results that has either."""
    parts = list(value.items.values()) if isinstance(value, Entries) else listed(value)
    return any(
        isinstance(each, Estimator | Instance)
        or (isinstance(each, Data) and each.rows is not None and bool(predictions_in([each])))
        for each in parts
    )


def note_picked(run: Run, key: Value, picked: Value) -> None:
    if run.graph.decisions and isinstance(key, Data) and holds_model(picked):
        note_use(run, [key])


def note_use(run: Run, values: Iterable[Value]) -> None:
    for decision in decisions_in(run, values):
        decision.is_used = decision.is_kept = True
