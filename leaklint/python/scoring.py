"""Notices where predictions are scored, and where a score decides something."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from leaklint.lineage.graph import Decision, Model, Prediction
from leaklint.lineage.names import LABEL, names_a_label, words
from leaklint.lineage.nodes import Map, Node, Statistic, Window, ancestry
from leaklint.lineage.rows import Rows, Side, covers, disjoint, lineage_of, overlap, steps_of
from leaklint.lineage.span import Span
from leaklint.python.columns import settled
from leaklint.python.computing import nearby
from leaklint.python.conversion import data_in, known, only_node, scalar
from leaklint.python.state import Run
from leaklint.python.values import Data, Indexer, Items, Unknown, Value

MOST_COLUMNS_SEARCHED = 8


def _nodes(values: Iterable[Value]) -> list[Node]:
    return [
        node
        for value in values
        for data in data_in(value)
        for node in list(data.columns.values())[-MOST_COLUMNS_SEARCHED:]
    ]


def predictions_in(values: Iterable[Value]) -> list[Prediction]:
    return list(dict.fromkeys(nearby(_nodes(values), Prediction)))


def scores_in(values: Iterable[Value]) -> list[Statistic]:
    return [each for each in nearby(_nodes(values), Statistic) if each.kind == "score"]


def mark_scored(run: Run, predictions: Iterable[Prediction], span: Span) -> None:
    for prediction in predictions:
        prediction.scored_at = prediction.scored_at or span
        run.graph.scores.append((prediction, span))


def knows_better(truth: Rows, predicted: Rows) -> bool:
    """Whether the labels were followed through a split that the features were lost in."""
    ours, theirs = (
        any(isinstance(s, Side) for s in steps_of(r.pieces)) for r in (truth, predicted)
    )
    return ours and not theirs and disjoint(truth.pieces, predicted.pieces)


def _scored_part(run: Run, values: Iterable[Value]) -> list[Prediction]:
    """A model may be run on all the rows, and only some of its predictions scored."""
    found: dict[Prediction, Prediction] = {}
    for value in values:
        for whole in predictions_in([value]):
            if whole not in found:
                found[whole] = _part(run, whole, getattr(value, "rows", None))
    return list(found.values())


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


def note_unseen_model(run: Run, values: Iterable[Value], span: Span) -> None:
    """A metric of held-out labels is a score, though its model was not followed."""
    for rows in (data.rows for value in values for data in data_in(value, 0) if data.rows):
        if any(isinstance(step, Side) and step.index for step in lineage_of(rows)):
            model = Model(span=span, name="model", rows=None, features={})
            unseen = Prediction(span=span, rows=rows, model=model, features={})
            run.graph.predictions.append(unseen)
            mark_scored(run, [unseen], span)
            return


def score(run: Run, values: list[Value], span: Span, metric: str = "") -> Value:
    """Compare predictions with the truth, both among `values`."""
    values = [known(value) for value in values]
    predictions = _scored_part(run, values)
    if not predictions:
        return Unknown("score", span)
    mark_scored(run, predictions, span)
    note_use(run, values)
    truth = next((v for v in values if isinstance(v, Data) and not predictions_in([v])), None)
    for prediction in predictions:
        prediction.measured = True
        if (
            truth
            and truth.rows
            and (not prediction.rows or knows_better(truth.rows, prediction.rows))
        ):
            prediction.rows = truth.rows
    rows = predictions[0].rows
    if rows is None:
        return Unknown("score", span)
    truths = [
        node
        for value in values
        if isinstance(value, Data) and value.rows and not predictions_in([value])
        for node in settled(value).values()
    ]
    inputs = (*predictions, *truths)
    function = "gain" if metric.endswith("score") else "table" if "matrix" in metric else "score"
    return scalar(
        Statistic(span=span, inputs=inputs, function=function, learned_from=rows, kind="score")
    )


def are_gains(values: Sequence[Value]) -> bool:
    """Whether these are scores of which more is better."""
    is_turned = any(
        each.op in ("-", "neg", "*", "/", "abs") for each in nearby(_nodes(values), Map)
    )
    return not is_turned and all(each.function == "gain" for each in scores_in(values))


def compared(run: Run, left: Value, right: Value, span: Span) -> None:
    """A score by hand starts with a prediction set against another column."""
    if not run.graph.predictions or not isinstance(left, Data) or not isinstance(right, Data):
        return
    if left.rows and right.rows:
        ours, theirs = _scored_part(run, [left]), _scored_part(run, [right])
        if bool(ours) != bool(theirs):
            mark_scored(run, ours or theirs, span)
            for prediction in ours or theirs:
                prediction.rows = prediction.rows or (right if ours else left).rows


def decide(
    run: Run,
    values: Sequence[Value],
    what: str,
    span: Span,
    is_kept: bool,
    is_running: bool = False,
) -> None:
    """A running choice, such as the best so far, is made only when its loop ends."""
    if not run.graph.predictions:
        return
    # The largest cell of a confusion matrix is no candidate, but a cost made from its cells is.
    is_computed = any(each.op in ("+", "*", "/") for each in nearby(_nodes(values), Map))
    scores = (each for each in scores_in(values) if is_computed or each.function != "table")
    inputs = [node for each in scores for node in each.inputs]
    if predictions := tuple(nearby(inputs, Prediction)):
        after = len(run.graph.scores)
        run.graph.decisions.append(
            Decision(
                span=span,
                predictions=predictions,
                what=what,
                after=after,
                is_kept=is_kept,
                depth=max(run.depth - is_running, 0),
            )
        )


def keep_winner(run: Run, ranking: Value) -> None:
    """The first or last of a sorted table of scores is its winner."""
    ranking = ranking.data if isinstance(ranking, Indexer) else ranking
    if isinstance(ranking, Items):
        spans = {ranking.ranked_at}
    else:
        spans = {node.span for node in nearby(_nodes([ranking]), Map) if node.op == "ordered"}
    for decision in run.graph.decisions:
        decision.is_kept |= decision.span in spans


def decisions_in(run: Run, values: Iterable[Value]) -> list[Decision]:
    """The decisions whose winner's position these values were made with."""
    if not run.graph.decisions:
        return []
    spans = {each.span for each in nearby(_nodes(values), Node)}
    return [each for each in run.graph.decisions if each.span in spans]


def note_use(run: Run, values: Iterable[Value]) -> None:
    for decision in decisions_in(run, values):
        decision.is_used = True


def _is_position(node: Node) -> bool:
    """Where the best score stands tells which setting won, and not the score."""
    return getattr(node, "op", "").startswith(("arg", "nanarg", "idx", "position"))


def note_printed(run: Run, values: Sequence[Value]) -> None:
    """A score that is put into words after a choice, and not on each turn, is its result."""
    if not run.graph.decisions:
        return
    scores = nearby(_nodes(values), Statistic, stop=_is_position)
    shown = set(
        nearby([n for each in scores if each.kind == "score" for n in each.inputs], Prediction)
    )
    steps = nearby(_nodes(values), Map)
    best = {each.span for each in steps if each.op in ("max", "min")}
    best = set() if any(each.opaque for each in steps) else best
    for decision in (d for d in run.graph.decisions if shown and run.depth <= d.depth):
        decision.is_reported |= not shown.isdisjoint(decision.predictions)
        decision.is_quoted |= decision.span in best


def note_label(run: Run, variable: str, value: Value) -> None:
    """`target = "price"` and `y = rows["price"]` name the label, should no fit be in sight."""
    if isinstance(value, str | Data) and names_a_label(variable):
        name = value if isinstance(value, str) else getattr(only_node(value), "column", None)
        # In a plotting function, `y` is an axis.
        if name and not (isinstance(value, str) and variable == "y"):
            run.label_names.add(str(name))


def note_labels_made(run: Run, function: str, result: Value) -> None:
    """The columns that look ahead in what `add_targets` returns are labels."""
    if isinstance(result, Data) and not LABEL.isdisjoint(words(function)):
        for name, node in result.columns.items():
            steps = islice(ancestry([node]), MOST_COLUMNS_SEARCHED * 4)
            if any(isinstance(step, Window) and step.reach.first > 0 for step in steps):
                run.label_names.add(name)
