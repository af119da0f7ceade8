"""Ways to train other than scikit-learn's: boosters, statsmodels and PyTorch."""

from leaklint.lineage.graph import Prediction
from leaklint.lineage.nodes import UNKNOWN_DISTANCE, Map, Reach
from leaklint.lineage.rows import Rows, Table, is_from_storage, overlap
from leaklint.lineage.span import Span
from leaklint.python import fitting, scoring
from leaklint.python.behaviours.data_sets import unpacked
from leaklint.python.behaviours.stopping import watch
from leaklint.python.columns import beside, some_columns, unnamed
from leaklint.python.computing import nearby
from leaklint.python.conversion import (
    known,
    windows_of,
)
from leaklint.python.estimator_values import UNKNOWN, estimator_of
from leaklint.python.model_inputs import formula_columns, table
from leaklint.python.pairing import without_batches
from leaklint.python.selection import drop, select
from leaklint.python.state import Call, behaviour
from leaklint.python.subsets import sliced
from leaklint.python.values import (
    Bounds,
    Data,
    Estimator,
    External,
    Items,
    Value,
)


def _earlier_values(series: Data, rows: Rows, span: Span) -> Data:
    return series.like(windows_of(series, "sequence", Reach(-UNKNOWN_DISTANCE, -1), rows, span))


@behaviour
def sequences(call: Call) -> Value:
    """A generator of windows over a series, each with the value that follows it."""
    data, labels = table(call.get("data"), call.span), call.get("y")
    if data.rows is not None:
        data = _earlier_values(data, data.rows, call.span)
    parts = [data, *([] if labels is None else [table(labels, call.span)])]
    ends = Bounds(call.keywords.get("start_index"), call.keywords.get("end_index"))
    return Items([sliced(each, ends, call.span) for each in parts], "dataset")


@behaviour
def loss(call: Call) -> Value:
    return External("sklearn.metrics.log_loss")


@behaviour
def backward(call: Call) -> Value:
    """Back-propagating a loss shows that the predictions in it were training steps."""
    graph = call.run.graph
    for score in scoring.scores_in([call.get("data")]):
        truths = {unnamed(): node for node in score.inputs if not isinstance(node, Prediction)}
        for prediction in nearby(score.inputs, Prediction):
            if prediction in graph.predictions and prediction in call.run.predictors:
                graph.predictions.remove(prediction)
                graph.scores[:] = [each for each in graph.scores if each[0] is not prediction]
                rows = without_batches(prediction.rows)
                features = Data(rows, dict(prediction.features), "frame")
                labels = Data(rows, truths, "column") if truths else None
                if rows is not None and not is_from_storage(rows):
                    features = some_columns(features)  # a network picks its fields from a batch
                estimator = call.run.predictors[prediction]
                prediction.model = fitting.train(
                    call.run, estimator, features, labels, prediction.span
                )
                prediction.internal = True
    return None


@behaviour
def train(call: Call) -> Value:
    """A function or constructor that takes the training data and returns the model."""
    run, span = call.run, call.span
    model = Estimator(call.spec, span)
    features, labels = unpacked(run, call.get("X"), call.get("y"), span)
    if features is None:
        features, labels = labels, None
    if features is None:
        return model
    data, truth = table(features, span), None if labels is None else table(labels, span)
    if call.flag("autoregressive") and data.rows is not None:
        data, truth = _earlier_values(data, data.rows, span), data
        if isinstance(regressors := known(call.get("regressors")), Data) and regressors.rows:
            data = data.like(beside([data, regressors]), "frame")
    if call.flag("formula"):
        data, truth = formula_columns(call.get("formula"), data, span)
    if call.flag("cross_validates"):
        log = fitting.cross_validate(run, model, data, truth, call.get("cv"), span, False)
        if not call.keywords.keys() & {"verbose_eval", "verbose", "callbacks"}:
            run.silent_logs[log] = scoring.scored_in([log])
        return log
    fitting.fit_estimator(run, model, data, truth, span)
    watched = call.get("watched")
    pairs = watched.items if isinstance(watched, Items) and watched.kind != "dataset" else [watched]
    watch(call, model, pairs, call.keywords | {"params": call.get("params")})
    return model


@behaviour
def experiment(call: Call) -> Value:
    """A library that takes a labelled table, and splits and cross-validates it itself."""
    data, name, span = table(call.get("data"), call.span), call.get("label"), call.span
    if name is not None and call.get("held") is None:
        model, labels = Estimator(UNKNOWN, span), select(data, name, span)
        features = some_columns(drop(data, name, span))
        fitting.cross_validate(call.run, model, features, labels, call.unknown(), span, False)
    return call.unknown()


@behaviour
def forecast(call: Call) -> Value:
    """A prediction for the rows that follow. Scoring it shows which rows those are."""
    model = estimator_of(call.arguments[0], call.span)
    inputs, fitted = known(call.keywords.get("exog")), model.model and model.model.rows
    if (
        isinstance(inputs, Data)
        and inputs.rows
        and not (fitted and overlap(fitted.pieces, inputs.rows.pieces))
    ):
        return fitting.predict_with(call.run, model, inputs, call.span)
    result = fitting.predict_with(call.run, model, Data(None, {}, "frame"), call.span)
    result.rows = Table(span=call.span, origin="derived")
    return result


@behaviour
def later_periods(call: Call) -> Value:
    """The times to forecast, which may start with those that were fitted."""
    return Data(None, {"ds": Map(span=call.span, op="periods")}, "frame")


@behaviour
def solve(call: Call) -> Value:
    """Least squares: a model of which only the coefficients come back."""
    model = train(call)
    return Items([model], "tuple", open=True) if call.flag("in_tuple") else model


@behaviour
def network(call: Call) -> Value:
    """Only a network has parameters to optimise, whichever library built it."""
    made = estimator_of(call.arguments[0], call.span)
    made.spec = call.run.library.function("torch.nn.Module") or made.spec
    return call.unknown()
