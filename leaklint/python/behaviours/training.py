"""Training interfaces other than scikit-learn's: boosters, statsmodels, Keras and PyTorch."""

from collections.abc import Mapping
from dataclasses import replace

from leaklint.lineage.graph import SETTINGS, STOPPING, Decision, Prediction
from leaklint.lineage.nodes import UNKNOWN_DISTANCE, Map, Reach, Statistic
from leaklint.lineage.rows import Rows, Table
from leaklint.lineage.span import Span
from leaklint.python import fitting, scoring
from leaklint.python.attributes import class_member
from leaklint.python.behaviours.files import file_name
from leaklint.python.columns import unnamed
from leaklint.python.computing import nearby
from leaklint.python.conversion import (
    collected,
    data_in,
    known,
    listed,
    map_data,
    scalar,
    windows_of,
)
from leaklint.python.estimator_values import estimator_of
from leaklint.python.indexing import take_rows
from leaklint.python.iteration import counter
from leaklint.python.model_inputs import formula_columns, table
from leaklint.python.pairing import paired_labels, without_batches
from leaklint.python.state import BEHAVIOURS, MISSING, Call, Run, behaviour
from leaklint.python.subsets import align, on
from leaklint.python.values import (
    Bounds,
    Data,
    Entries,
    Estimator,
    External,
    Function,
    Instance,
    Items,
    Unknown,
    Value,
)

STOPS_EARLY = ("early_stopping_rounds", "early_stopping_round", "od_wait", "use_best_model")


def _pair_for_each_row(examples: Value) -> Value:
    """A list of `(features, label)`, or a dict of them by number, serves as a data set too."""
    items = examples.items if isinstance(examples, Items) and examples.open else []
    pair = next(iter(examples.items.values() if isinstance(examples, Entries) else items), None)
    parts = pair.items if isinstance(pair, Items) and not pair.open else []
    is_pair = len(parts) == 2 and all(isinstance(p, Data) and p.one_row for p in parts)
    return pair if is_pair else None


def examples_of(run: Run, value: Value, span: Span) -> Value:
    """Read a data set class of the project's as the columns of all its examples."""
    if not isinstance(value, Instance):
        return value
    example = run.method(value, "__getitem__", [counter("index", span)], {}, span)
    parts = list(example.items.values()) if isinstance(example, Entries) else listed(example)
    return Items([map_data(part, lambda data: collected(data, span)) for part in parts], "dataset")


def unpacked(run: Run, features: Value, labels: Value, span: Span) -> tuple[Value, Value]:
    features = examples_of(run, features, span)
    if isinstance(features, Items) and features.kind == "iterator" and features.items:
        features = features.items[0]
    if isinstance(features, Items) and features.kind == "dataset" and features.items:
        return features.items[0], features.items[-1] if len(features.items) > 1 else labels
    return features, labels


@behaviour
def dataset(call: Call) -> Value:
    parts = call.arguments if call.flag("several") else [call.get("data"), call.get("y")]
    if (
        len(parts) == 2
        and isinstance(parts[0], Items)
        and parts[0].kind == "tuple"
        and parts[1] is None
    ):
        parts = parts[0].items
    tables = [table(part, call.span) for part in parts if part is not None]
    if len(tables) == 2:
        features, labels = tables
        align(features, labels)
        nodes = paired_labels(features, labels, call.span)
        tables[1] = on(
            labels.like(dict(zip(labels.columns, nodes, strict=True))), features.rows or labels.rows
        )
    return Items(list(tables), "dataset") if tables else call.unknown()


def _earlier_values(series: Data, rows: Rows, span: Span) -> Data:
    return series.like(windows_of(series, "sequence", Reach(-UNKNOWN_DISTANCE, -1), rows, span))


@behaviour
def sequences(call: Call) -> Value:
    """A generator of windows over a series, each with the value that follows it."""
    data, labels = table(call.get("data"), call.span), call.get("y")
    if data.rows is not None:
        data = _earlier_values(data, data.rows, call.span)
    return Items([data, *([] if labels is None else [table(labels, call.span)])], "dataset")


@behaviour
def loader(call: Call) -> Value:
    source, rows = call.get("data"), known(call.get("sampler"))
    batch = examples_of(call.run, source, call.span)
    if isinstance(source, Instance):
        example = call.run.method(
            source, "__getitem__", [counter("index", call.span)], {}, call.span
        )
        if isinstance(example, Entries):
            batch = map_data(example, lambda data: collected(data, call.span))
    elif (pair := _pair_for_each_row(source)) is not None:
        batch = Items(listed(map_data(pair, lambda data: collected(data, call.span))), "dataset")
    if isinstance(rows, Data):
        batch = map_data(batch, lambda data: take_rows(data, rows, call.span))
    return Items([batch], "iterator", open=True)


@behaviour
def subset(call: Call) -> Value:
    examples = examples_of(call.run, call.get("data"), call.span)
    return map_data(examples, lambda data: take_rows(data, call.get("rows"), call.span))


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
                estimator = call.run.predictors[prediction]
                prediction.model = fitting.train(
                    call.run, estimator, features, labels, prediction.span
                )
                prediction.internal = True
    return None


@behaviour
def stopper(call: Call) -> Value:
    """A callback that stops training, or keeps the best round, by a watched score."""
    monitored = call.get("monitor", "val_loss")
    is_watching = not isinstance(monitored, str) or monitored.startswith("val")
    chooses = not call.flag("if_best_only") or call.get("save_best_only") is True
    effect = "keeps_best" if call.flag("if_best_only") else "early_stopping_rounds"
    return Entries({effect: chooses, "checkpoint": call.get("filepath"), "watches": is_watching})


def _stops_early(settings: Mapping[Value, Value]) -> bool:
    nested = [each for name in ("callbacks", "params") for each in listed(settings.get(name))]
    return any(settings.get(name) not in (None, False, 0) for name in STOPS_EARLY) or any(
        _stops_early(each.items) for each in nested if isinstance(each, Entries)
    )


def watch(
    call: Call, model: Estimator, watched: list[Value], settings: Mapping[str, Value]
) -> None:
    """Score the rows that a fit watches. The last of them chooses the stopping round."""
    graph, last = call.run.graph, None
    callbacks = [each for each in listed(settings.get("callbacks")) if isinstance(each, Entries)]
    for callback in callbacks:
        if name := file_name(callback.items.get("checkpoint")):
            call.run.files[name] = model
    for pair in watched:
        features, _ = unpacked(call.run, pair, None, call.span)
        if isinstance(features, Items) and features.kind in ("tuple", "list") and features.items:
            features, _ = unpacked(call.run, features.items[0], None, call.span)
        if isinstance(features, Unknown) or any(data.rows for data in data_in(known(features))):
            rows = table(features, call.span)
            predicted = fitting.predict(call.run, model, rows, call.span)
            for prediction in scoring.predictions_in([predicted]):
                prediction.internal, prediction.scored_at = True, call.span
            # LightGBM stops by every set but the training one.
            is_trained = model.model is not None and model.model.rows is rows.rows
            if not (is_trained and last and model.spec.name.startswith("lightgbm")):
                last = predicted
    own = _watched_by_callbacks(call, model, listed(settings.get("callbacks")))
    choosers = [each.items for each in callbacks if "watches" in each.items]
    if choosers and not any(each["watches"] for each in choosers):
        last = own  # the monitored name is that of a training score, unless a callback logs it
    last = last or own
    if last is None or (settings.get("epochs") == 1 and not model.spec.options.get("searches")):
        return
    chosen_on = tuple(scoring.predictions_in([last]))
    decision = Decision(
        span=call.span, predictions=chosen_on, what=STOPPING, after=len(graph.scores)
    )
    if model.spec.options.get("searches"):
        model.checkpoint = replace(decision, what=SETTINGS)
    elif _stops_early(dict(settings.items())):
        graph.decisions.append(decision)
        for prediction in chosen_on:
            prediction.model.stopped_by = decision
    elif any(each.items.get("keeps_best") for each in callbacks):
        model.checkpoint = decision


def _watched_by_callbacks(call: Call, model: Estimator, callbacks: list[Value]) -> Data | None:
    """The predictions that the project's own callbacks score after each epoch."""
    graph = call.run.graph
    scored, decided = len(graph.scores), len(graph.decisions)
    for each in callbacks:
        if isinstance(each, Instance) and class_member(each.of, "on_epoch_end") is not MISSING:
            each.members["model"] = model
            call.run.method(each, "on_epoch_end", [call.unknown(), Entries({})], {}, call.span)
    watched = [prediction for prediction, _ in graph.scores[scored:]]
    del graph.scores[scored:], graph.decisions[decided:]  # they are part of the fit's log
    for prediction in watched:
        prediction.internal = True
    return Data(watched[-1].rows, {"": watched[-1]}, "column") if watched else None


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
    if call.flag("formula"):
        data, truth = formula_columns(call.get("formula"), data, span)
    if call.flag("cross_validates"):
        result = fitting.cross_validate(run, model, data, truth, call.get("cv"), span, False)
        return result[1] if result else call.unknown()
    fitting.fit_estimator(run, model, data, truth, span)
    watched = call.get("watched")
    pairs = watched.items if isinstance(watched, Items) and watched.kind != "dataset" else [watched]
    watch(call, model, pairs, call.keywords | {"params": call.get("params")})
    return model


@behaviour
def forecast(call: Call) -> Value:
    """A prediction for the rows that follow. Scoring it shows which rows those are."""
    model = estimator_of(call.arguments[0], call.span)
    result = fitting.predict_with(call.run, model, Data(None, {}, "frame"), call.span)
    result.rows = Table(span=call.span, origin="derived")
    return result


@behaviour
def later_periods(call: Call) -> Value:
    """The times to forecast, which may start with those that were fitted."""
    return Data(None, {"ds": Map(span=call.span, op="periods")}, "frame")


@behaviour
def take_examples(call: Call) -> Value:
    count = call.get("count")
    bounds = Bounds(count) if call.spec.short_name == "skip" else Bounds(None, count)
    return map_data(call.arguments[0], lambda data: take_rows(data, bounds, call.span))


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


@behaviour
def best_score(call: Call) -> Value:
    """A booster's score at its best round, on the rows that chose that round."""
    scoring.read_trials(call.arguments[0])
    return scoring.score_at_stop(call.run, getattr(call.arguments[0], "model", None), call.span)


@behaviour
def training_log(call: Call) -> Value:
    """Keras' `history`: the scores on the watched rows, round by round."""
    model = getattr(call.arguments[0], "model", None)
    watched = [each for each in call.run.graph.predictions if each.internal and each.model is model]
    if not watched or (rows := watched[-1].rows) is None:
        return call.unknown()
    curve = Statistic(
        span=call.span, inputs=(watched[-1],), function="score", learned_from=rows, kind="score"
    )
    return Entries({"val_{metric}": scalar(curve)}, open=True)


@behaviour
def on_model(call: Call) -> Value:
    """A trainer does to the model that it is given what `like` does to a receiver."""
    arguments = call.arguments or [call.get("model")]
    examples, watched = call.get("X"), call.get("watched")
    source = examples or call.keywords.get("datamodule") or arguments[0]
    if (own := _own_loader(call, source, call.option("loader"))) is not None:
        examples = own
        watched = (
            _own_loader(call, source, "val_dataloader") if "watched" in call.spec.takes else None
        )
    if arguments[0] is None or examples is None:
        return call.unknown()
    like = BEHAVIOURS[call.spec.options["like"]]
    keywords = call.keywords | {"validation_data": watched}
    return like(Call(call.run, call.spec, [arguments[0], examples], keywords, call.span))


def _own_loader(call: Call, source: Value, name: str) -> Value:
    """A data module, or the model itself, prepares its data and then gives the loaders."""
    if not isinstance(source, Instance) or class_member(source.of, name) is MISSING:
        return None
    for hook, stage in (("prepare_data", []), ("setup", [call.spec.short_name])):
        function = class_member(source.of, hook)
        if isinstance(function, Function) and function.key not in call.run.called:
            call.run.method(source, hook, [*stage], {}, call.span)
    return call.run.method(source, name, [], {}, call.span)


@behaviour
def labels_of(call: Call) -> Value:
    examples = call.arguments[0]
    is_labelled = isinstance(examples, Items) and len(examples.items) > 1
    return examples.items[-1] if isinstance(examples, Items) and is_labelled else call.unknown()
