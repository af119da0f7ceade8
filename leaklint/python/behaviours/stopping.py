"""The rows that a fit watches, and the round that their score chooses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from leaklint.lineage.graph import SETTINGS, STOPPING, Decision, Prediction
from leaklint.lineage.nodes import Statistic
from leaklint.lineage.span import Span
from leaklint.python import fitting, scoring
from leaklint.python.attributes import class_member
from leaklint.python.behaviours.data_sets import unpacked
from leaklint.python.behaviours.paths import file_name
from leaklint.python.conversion import (
    as_name,
    data_in,
    known,
    listed,
    scalar,
)
from leaklint.python.model_inputs import table
from leaklint.python.state import MISSING, Call, behaviour
from leaklint.python.values import (
    Entries,
    Estimator,
    Instance,
    Items,
    Unknown,
    Value,
    read_trials,
)

TRAINING_SETS = ("train", "training", "learn")
STOPS_EARLY = (
    "early_stopping", "early_stopping_rounds", "early_stopping_round", "od_wait", "patience",
    "use_best_model",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Stopper:
    """A callback that stops training, or saves the model."""

    monitored: Value
    effect: Literal["stops", "keeps best", "keeps all"]
    path: Value
    patience: Value = None  # where nothing happens unless it runs out


@dataclass(frozen=True, slots=True)
class Recorder:
    """A callback that writes each round's scores into a dict."""

    into: Value


@behaviour
def recorder(call: Call) -> Value:
    return Recorder(call.get("data"))


@behaviour
def stopper(call: Call) -> Value:
    monitored, path = call.get("monitor", "val_loss"), call.get("filepath")
    if not call.flag("best_by"):
        is_restored = call.keywords.get("restore_best_weights") is True
        return Stopper(monitored, "stops", path, None if is_restored else call.get("patience"))
    setting = call.get(call.option("best_by"))
    is_best = setting is True or isinstance(setting, str)
    return Stopper(monitored, "keeps best" if is_best else "keeps all", path)


def _stops_early(settings: Mapping[Any, Value]) -> bool:
    params = settings.get("params")
    return any(settings.get(name) not in (None, False, 0) for name in STOPS_EARLY) or (
        isinstance(params, Entries) and _stops_early(params.items)
    )


def watch(
    call: Call, model: Estimator, watched: list[Value], settings: Mapping[str, Value]
) -> None:
    """Score the rows that a fit watches, and note what they choose."""
    graph, callbacks = call.run.graph, listed(settings.get("callbacks"))
    last = _last_watched(call, model, watched)
    saved, made = len(call.run.journal.saved_by_score), len(graph.predictions)
    logs = _own_logs(call, model, callbacks)
    records = [
        settings.get("evals_result"),
        *(c.into for c in callbacks if isinstance(c, Recorder)),
    ]
    for record in records if last else ():
        if isinstance(record, Entries):
            record.items |= _curves_by_set(last[-1], call.span)
    choosers = {"stops": last if _stops_early(settings) else []}
    for file in call.run.journal.saved_by_score[saved:]:
        call.run.files[file], choosers["keeps best"] = model, graph.predictions[made:][-1:]
    for each in callbacks:
        if isinstance(each, Stopper) and not _outlasts(each.patience, settings.get("epochs")):
            if name := file_name(each.path):
                call.run.files[name] = model
            is_validation = not isinstance(each.monitored, str) or each.monitored.startswith("val")
            own = logs.get(as_name(each.monitored))
            choosers[each.effect] = own or (
                last if is_validation else choosers.get(each.effect, [])
            )

    def decision(by: list[Prediction], what: str = STOPPING) -> Decision:
        return Decision(span=call.span, predictions=tuple(by), what=what, after=len(graph.scores))

    if model.spec.options.get("searches"):
        model.checkpoint = decision(last, SETTINGS) if last else None
    elif settings.get("epochs") == 1:
        return
    else:
        if stops := choosers["stops"]:
            stops[0].model.stopped_by = stop = decision(stops)
            graph.decisions.append(stop)
        if (keeps := choosers.get("keeps best")) and keeps != stops:
            model.checkpoint = decision(keeps)


def _outlasts(patience: Value, epochs: Value) -> bool:
    return isinstance(patience, int) and isinstance(epochs, int) and patience >= epochs


def _last_watched(call: Call, model: Estimator, watched: list[Value]) -> list[Prediction]:
    last: list[Prediction] = []
    for pair in watched:
        features, _ = unpacked(call.run, pair, None, call.span)
        if isinstance(features, Items) and features.kind in ("tuple", "list") and features.items:
            features, _ = unpacked(call.run, features.items[0], None, call.span)
        if isinstance(features, Unknown) or any(data.rows for data in data_in(known(features))):
            rows = table(features, call.span)
            made = scoring.predictions_in([fitting.predict(call.run, model, rows, call.span)])
            for prediction in made:
                prediction.internal, prediction.scored_at = True, call.span
            # LightGBM stops by every set but the training one.
            is_trained = model.model is not None and model.model.rows is rows.rows
            if not (is_trained and last and model.spec.name.startswith("lightgbm")):
                last = made
    return last


def _own_logs(
    call: Call, model: Estimator, callbacks: list[Value]
) -> dict[Value, list[Prediction]]:
    """The names that the project's own callbacks log after each epoch, and what they scored."""
    graph, logs = call.run.graph, Entries({}, open=True)
    scored, decided = len(graph.scores), len(graph.decisions)
    for each in callbacks:
        if isinstance(each, Instance) and class_member(each.of, "on_epoch_end") is not MISSING:
            each.members["model"] = model
            call.run.method(each, "on_epoch_end", [call.unknown(), logs], {}, call.span)
    made = [prediction for prediction, _ in graph.scores[scored:]]
    for prediction in made:
        prediction.internal = True
    del graph.scores[scored:], graph.decisions[decided:]  # they are not results
    return {name: scoring.scored_in([value]) or made[-1:] for name, value in logs.items.items()}


@behaviour
def best_score(call: Call) -> Value:
    """A booster's score at its best round, on the rows that chose that round."""
    read_trials(call.arguments[0])
    for trial in getattr(call.arguments[0], "trials", ()):
        trial.is_quoted = True
    return scoring.score_at_stop(call.run, getattr(call.arguments[0], "model", None), call.span)


@behaviour
def training_log(call: Call) -> Value:
    """The scores on the watched rows, round by round."""
    model = getattr(call.arguments[0], "model", None)
    watched = [each for each in call.run.graph.predictions if each.internal and each.model is model]
    if not watched:
        return call.unknown()
    watched[-1].measured = True
    if call.flag("by_set"):
        return Entries(_curves_by_set(watched[-1], call.span), open=True)
    return _curves(watched[-1], "val_{metric}", call.span)


def _curves_by_set(watched: Prediction, span: Span) -> dict[Value, Value]:
    """Any name but one for the training rows is that of the last set."""
    return {name: Unknown(name, span) for name in TRAINING_SETS} | {
        "{set}": _curves(watched, "{metric}", span)
    }


def _curves(watched: Prediction, key: str, span: Span) -> Value:
    if watched.rows is None:
        return Unknown("log", span)
    curve = Statistic(
        span=span, inputs=(watched,), function="score", learned_from=watched.rows, kind="score"
    )
    return Entries({key: scalar(curve)}, open=True)
