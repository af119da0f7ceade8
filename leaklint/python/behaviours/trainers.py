"""The trainers of Hugging Face and Lightning, and the data sets that they are given."""

from leaklint.lineage.rows import Table
from leaklint.python import fitting, scoring
from leaklint.python.attributes import class_member
from leaklint.python.behaviours.data_sets import unpacked
from leaklint.python.behaviours.splitting import split
from leaklint.python.behaviours.stopping import watch
from leaklint.python.columns import read_table, some_columns
from leaklint.python.conversion import as_data, as_name, collected, listed, map_data
from leaklint.python.decisions import restore_best
from leaklint.python.estimator_values import estimator_of
from leaklint.python.library import Spec
from leaklint.python.model_inputs import table
from leaklint.python.selection import assign, drop, select
from leaklint.python.state import BEHAVIOURS, MISSING, Call, behaviour
from leaklint.python.values import Data, Entries, Function, Instance, Partial, Unknown, Value

LABELS = ("label", "labels")  # the columns that a trainer reads as such


@behaviour
def hosted_splits(call: Call) -> Value:
    asked = as_name(call.keywords.get("split"))
    parts: dict[Value, Value] = {}
    for name in [asked] if asked else ("train", "validation", "test"):
        parts[name] = data = read_table(Table(span=call.span, name=name, origin="file"))
        data.library = "examples"
    return parts[asked] if asked else Entries(parts)


@behaviour
def split_by_name(call: Call) -> Value:
    return Entries(dict(zip(("train", "test"), listed(split(call)), strict=False)))


@behaviour
def each_split(call: Call) -> Value:
    """A step within each example, on one data set or on a dict of them."""
    return map_data(call.arguments[0], lambda data: _mapped(call, data))


def _mapped(call: Call, data: Data) -> Data:
    """The fields that a function returns for an example are added to it."""
    result, example = data.like(), data.like()
    example.one_row = True
    if isinstance(function := call.get("function"), Function | Partial):
        made = call.run.call(function, [example], {}, call.span)
        if made is example:
            result.columns = example.columns
        elif isinstance(made, Data):  # what a tokeniser gave, with fields added
            result.columns |= {name: made.columns[name] for name in LABELS if name in made.columns}
        for name, value in made.items.items() if isinstance(made, Entries) else ():
            assign(result, name, collected(as_data(value, call.span), call.span), call.span)
    return result


def _examples(call: Call, given: Value) -> tuple[Data, Data]:
    features, labels = unpacked(call.run, given, None, call.span)
    data = table(features, call.span)
    if labels is not None:
        return data, table(labels, call.span)
    name = next((each for each in LABELS if each in data.columns), LABELS[0])
    return some_columns(drop(data, name, call.span)), select(data, name, call.span)


@behaviour
def run_trainer(call: Call) -> Value:
    trainer = estimator_of(call.arguments[0], call.span)
    settings = trainer.settings
    if (rows := settings.get("train_dataset")) is not None:
        fitting.fit_estimator(call.run, trainer, *_examples(call, rows), call.span)
        options = getattr(settings.get("args"), "members", None) or {}
        keeps_best = options.get("load_best_model_at_end") is True
        watched = settings.get("eval_dataset")
        if keeps_best and watched is not None:
            watch(call, trainer, [watched], {"use_best_model": True})
    return call.unknown()


@behaviour
def try_trainer(call: Call) -> Value:
    """`evaluate` scores. `predict` gives the predictions, the labels and the scores."""
    trainer = estimator_of(call.arguments[0], call.span)
    if (rows := call.get("rows") or trainer.settings.get("eval_dataset")) is None:
        return call.unknown()
    data, labels = _examples(call, rows)
    predicted = fitting.predict(call.run, trainer, data, call.span)
    if call.spec.short_name == "evaluate":
        return scoring.score(call.run, [predicted, labels], call.span)
    return Unknown("output", call.span, members={"predictions": predicted, "label_ids": labels})


@behaviour
def on_model(call: Call) -> Value:
    """Lightning's trainer does to the model that it is given what `like` does to a receiver."""
    settings, model = estimator_of(call.arguments[0], call.span).settings, call.get("model")
    fitted, is_fit = settings.get("fitted"), "watched" in call.spec.takes
    # Without a model, or with one that was read back, it scores the best round of its last fit.
    is_read_back = isinstance(model, Unknown | None) and model is not fitted
    if fitted and not is_fit and (is_read_back or call.keywords.get("ckpt_path") is not None):
        model = fitted
        restore_best(call.run, estimator_of(model, call.span))
    examples, watched = call.get("X"), call.get("watched")
    source = examples or call.keywords.get("datamodule") or model
    if (own := _own_loader(call, source, call.option("loader"))) is not None:
        examples = own
        watched = _own_loader(call, source, "val_dataloader") if is_fit else None
    if model is None or examples is None:
        return call.unknown()
    settings["fitted"] = model
    keywords = {"X": examples, "validation_data": watched, "callbacks": settings.get("callbacks")}
    like = Spec(call.spec.name, call.option("like"))
    return BEHAVIOURS[like.does](Call(call.run, like, [model], keywords, call.span))


def _own_loader(call: Call, source: Value, name: str) -> Value:
    """A data module, or the model itself, prepares its data and then gives the loaders."""
    if not isinstance(source, Instance) or class_member(source.of, name) is MISSING:
        return None
    hooks: dict[str, list[Value]] = {"prepare_data": [], "setup": [call.spec.short_name]}
    for hook, stage in hooks.items() if name == call.option("loader") else ():
        if class_member(source.of, hook) is not MISSING:
            call.run.method(source, hook, stage, {}, call.span)
    return call.run.method(source, name, [], {}, call.span)
