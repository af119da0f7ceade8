"""Creates estimators, and handles the methods that they share."""

from leaklint.lineage.graph import SETTINGS, Model, Prediction
from leaklint.lineage.nodes import Map, Parameter
from leaklint.lineage.predicates import columns_in, is_op
from leaklint.lineage.rows import Rows, Split, disjoint, half_of, overlap, same_table
from leaklint.python import fitting, scoring
from leaklint.python.behaviours.data_sets import examples_of, unpacked
from leaklint.python.behaviours.splitting import positions
from leaklint.python.behaviours.stopping import watch
from leaklint.python.behaviours.training import forecast
from leaklint.python.columns import beside, merged
from leaklint.python.conversion import as_data, as_name, data_in, known, listed, only_node, scalar
from leaklint.python.decisions import decide, restore_best
from leaklint.python.estimator_values import (
    GRID,
    estimator_of,
    final_step,
    is_columnar,
    role,
    split_of,
)
from leaklint.python.model_inputs import table
from leaklint.python.operators import copied
from leaklint.python.selection import any_column
from leaklint.python.state import Call, behaviour
from leaklint.python.subsets import align, group_names, on, side
from leaklint.python.values import (
    Class,
    Data,
    Entries,
    Estimator,
    External,
    Instance,
    Items,
    Method,
    Partial,
    Unknown,
    Value,
    read_trials,
)

OUTPUT = Class("ModelOutput", [], {}, [])
WATCHED = ("eval_set", "validation_data", "eval_X", "X_val", "tuning_data")


def _step(item: Value, is_parallel: bool) -> tuple[str, Value, Value]:
    if not isinstance(item, Items) or not item.items:
        return item.spec.short_name.lower() if isinstance(item, Estimator) else "", item, None
    parts = list(item.items)
    is_named = (
        len(parts) > (2 if is_parallel and not isinstance(parts[0], str) else 1)
        and isinstance(parts[0], str | Unknown)
        and (len(parts) == 3 or not is_parallel or not isinstance(parts[1], Items | str))
    )
    name = as_name(parts.pop(0)) or "" if is_named else ""
    return name, parts[0] if parts else None, parts[1] if len(parts) > 1 else None


@behaviour
def estimator(call: Call) -> Value:
    settings = dict(call.keywords)
    for name in call.spec.takes.keys() - {"data"}:
        if (value := call.get(name)) is not None:
            settings[name] = value
    places = [at for name, (at, _) in call.spec.takes.items() if name != "data" and at is not None]
    if len(call.arguments) > len(places):
        # Settings whose names are not known.
        settings.setdefault("**", Items(call.arguments[len(places) :]))
    if "inputs" in call.spec.options:
        settings["columns"] = Items(list(call.spec.options["inputs"]))
    scoring.note_use(call.run, [*call.arguments, *settings.values()])
    made = Estimator(call.spec, call.span, settings)
    kind, made.made_in = role(made), call.run.loops
    if kind in ("pipeline", "columns"):
        items = (
            call.arguments if call.flag("several") else getattr(settings.get("steps"), "items", [])
        )
        made.steps = [_step(item, kind == "columns") for item in items]
        for at, (name, step, columns) in enumerate(made.steps if kind == "columns" else ()):
            if any(step is earlier for _, earlier, _ in made.steps[:at]):
                made.steps[at] = (name, copied(step), columns)  # each is fitted as a clone
    elif kind == "search":
        made.steps = [("", copied(settings.get("estimator")) or call.unknown(), None)]
        _fill_slot(made.steps[0][1], call)
        tried = estimator_of(final_step(made), call.span)
        tried.settings |= {"**": best_settings(call), GRID: call.get("grid")}
    return made


def _fill_slot(pipeline: Value, call: Call) -> None:
    """A searched pipeline may end in a stand-in, for which the grid names the models."""
    if isinstance(pipeline, Estimator) and role(pipeline) == "pipeline" and pipeline.steps:
        name, last, _ = pipeline.steps[-1]
        own = last.of.members if isinstance(last, Instance) and last.estimator is None else None
        if isinstance(last, str | None) or (own is not None and "predict" not in own):
            pipeline.steps[-1] = (name, call.unknown(), None)


def _examples(call: Call) -> tuple[Data, Data | None]:
    features, labels = unpacked(call.run, call.get("X"), call.get("y"), call.span)
    return table(features, call.span), None if labels is None else table(labels, call.span)


@behaviour
def fit(call: Call) -> Value:
    receiver, run, span = call.arguments[0], call.run, call.span
    if call.get("X") is None:
        return receiver
    fitted = estimator_of(receiver, span)
    if is_columnar(fitted):
        # Spark returns a new object and leaves this one unfitted.
        receiver = fitted = estimator_of(copied(fitted), span)
    scoring.note_use(run, [call.keywords.get("epochs")])
    data, labels = _examples(call)
    if labels and labels.rows and data.rows and held_apart(data.rows, labels.rows):
        labels = None  # the second argument is a validation set
    # A pipeline hands `model__eval_set` to its step of that name.
    keywords = {name.rpartition("__")[2]: value for name, value in call.keywords.items()}
    watched = listed_pairs(next((keywords[k] for k in WATCHED if k in keywords), None))
    if (
        call.keywords.get("validation_split") not in (None, 0)
        and data.rows is not None
        and not watched
    ):
        cut = Split(span=span, kind="unknown")
        watched = [Items([on(data, side(data.rows, cut, 1)), labels], "tuple")]
        data = on(data, side(data.rows, cut, 0))
    own = fitted.settings
    fitted.settings = own | {"warm_start": True} if call.flag("resumes") else own
    fitting.fit_estimator(run, fitted, data, labels, span)
    fitted.settings = own
    last = estimator_of(final_step(fitted), span)
    settings = {"use_best_model": last.spec.options.get("keeps_best_round")} | last.settings
    watch(call, fitted, watched, settings | keywords)
    return receiver


def held_apart(a: Rows, b: Rows) -> bool:
    shares_table = any(same_table(x, y) for x in a.pieces for y in b.pieces)
    return shares_table and (disjoint(a.pieces, b.pieces) or half_of(a) == (0, b))


def listed_pairs(value: Value) -> list[Value]:
    if (
        isinstance(value, Items)
        and value.items
        and all(isinstance(i, Items) for i in value.items)
        and value.kind != "iterator"
    ):
        return value.items
    return [] if value is None else [value]


@behaviour
def fit_transform(call: Call) -> Value:
    step = estimator_of(call.arguments[0], call.span)
    result = fitting.fit_transform(call.run, step, *_examples(call), call.span)
    given = list(data_in(call.get("X"), 1))
    if call.run.is_in_row and step.learned and given and all(each.one_row for each in given):
        step.learned.negligible = True  # it learns from one row's own texts
    return result


@behaviour
def apply_fitted(call: Call) -> Value:
    step, (data, labels) = estimator_of(call.arguments[0], call.span), _examples(call)
    if (
        labels is not None
        and data.rows is not None
        and step.spec.options.get("cross_fits") == "rows"
    ):
        return fitting.cross_fitted(call.run, step, data, labels, call.span)
    result = fitting.transform(call.run, step, data, call.span)
    result.one_row = as_data(call.get("X"), call.span).one_row
    return result


@behaviour
def undo(call: Call) -> Value:
    data, step = table(call.get("X"), call.span), estimator_of(call.arguments[0], call.span)
    learned = step.learned if step.spec.options.keys() & {"scales", "reads_text"} else None
    return data.like(
        {
            key: node.inputs[0] if is_op(node, "apply") and node.inputs[-1] is learned else node
            for key, node in data.columns.items()
        }
    )


@behaviour
def fit_resample(call: Call) -> Value:
    sampler, (data, labels) = estimator_of(call.arguments[0], call.span), _examples(call)
    if labels is not None:
        align(data, labels)
    for step in [each for _, each, _ in sampler.steps] or [sampler]:
        if role(step) in ("sampler", "unknown") and isinstance(step, Estimator):
            data, labels = fitting.resample(step, data, labels, call.span)
        else:
            data = fitting.fit_transform(call.run, step, data, labels, call.span)
    return Items([data, labels], "tuple")


@behaviour
def predict(call: Call) -> Value:
    step, given = estimator_of(call.arguments[0], call.span), call.get("X")
    if step.spec.options.get("autoregressive") or getattr(only_node(given), "op", "") == "periods":
        return forecast(call)
    if (data := _inputs(call, step)) is None:
        return call.unknown()
    if call.flag("fits"):
        fitting.fit_estimator(call.run, step, data, _examples(call)[1], call.span)
    predicted = fitting.predict(call.run, step, data, call.span)
    if isinstance(made := only_node(predicted), Prediction):
        made.method = call.spec.short_name
    if any(loop.over or loop.samples for loop in call.run.loops):
        predicted.one_row = any(each.one_row and not each.slid for each in data_in(given, 1))
    if not isinstance(labels := call.keywords.get("labels"), Data):
        return predicted
    # Given its labels, a Hugging Face network returns its loss as well.
    loss = scoring.score(call.run, [predicted, labels], call.span)
    parts: dict[str, Value] = {"loss": loss, "logits": predicted}
    return Instance(OUTPUT, parts | {"__iter__": Items(list(parts.values()), "tuple")})


@behaviour
def predict_by_round(call: Call) -> Value:
    return Items([predict(call)], "iterator", open=True)


def _may_be_same(a: Rows | None, b: Rows | None) -> bool:
    return a is b or bool(a and b and overlap(a.pieces, b.pieces))


def _inputs(call: Call, step: Estimator) -> Data | None:
    """A network may take several inputs, by position or by name."""
    first = [] if call.get("X") is None else [_examples(call)[0]]
    named = (value for name, value in call.keywords.items() if name != "labels")
    others = (*call.arguments[2:], *named) if "resumes" in step.spec.options or not first else ()
    parts = [*first, *(each for each in others if isinstance(each, Data) and each.rows)]
    parts = [each for each in parts if _may_be_same(each.rows, parts[0].rows)]
    return parts[0].like(beside(parts), "frame") if len(parts) > 1 else next(iter(parts), None)


@behaviour
def score_model(call: Call) -> Value:
    receiver = call.arguments[0]
    if role(receiver) == "evaluator" or (
        scoring.predictions_in([call.get("X")]) and call.get("y") is None
    ):
        return scoring.score(call.run, [call.get("X")], call.span)
    data, labels = _examples(call)
    step = (
        receiver
        if isinstance(receiver, Instance) and "predict" in receiver.of.members
        else estimator_of(receiver, call.span)
    )
    return scoring.score(
        call.run,
        [fitting.predict(call.run, step, data, call.span), labels],
        call.span,
        call.op,
    )


@behaviour
def fit_and_score(call: Call) -> Value:
    held = [call.get("held"), call.get("truth")]
    call.run.method(fit(call), "score", held, {}, call.span)
    return call.unknown()


@behaviour
def metric(call: Call) -> Value:
    if len(call.arguments) > 2 and isinstance(model := call.arguments[0], Estimator):
        # Plots of a score take the model and make its predictions themselves.
        predicted = fitting.predict(call.run, model, table(call.arguments[1], call.span), call.span)
        return scoring.score(call.run, [predicted, call.arguments[2]], call.span)
    values = [known(each) for each in (*call.arguments, *call.keywords.values())]
    if (
        len(values) > 1
        and not scoring.predictions_in(values)
        and not any(map(scoring.summed_in, values))
    ):
        scoring.note_unseen_model(call.run, values, call.span)
    is_by_class = call.keywords.get("average", "") is None
    return scoring.score(call.run, values, call.span, "by class" if is_by_class else call.op)


@behaviour
def cross_validate(call: Call) -> Value:
    data, labels = _examples(call)
    given = (call.run, call.get("estimator"), data, labels, call.get("cv"), call.span, False)
    if not call.flag("predicts"):
        return fitting.cross_validate(*given)
    predicted = fitting.cross_predict(*given)
    return call.unknown() if predicted is None else on(predicted, data.rows)


def _groups(call: Call) -> frozenset[str]:
    groups = call.get("groups")
    return (
        frozenset() if groups is None else columns_in(merged(table(groups, call.span), call.span))
    )


@behaviour
def folds(call: Call) -> Value:
    """A splitter's `split`: one pair of row indexes stands for every fold."""
    subject = call.get("X")
    if isinstance(subject, str | None):
        return call.unknown()
    data = positions(subject, call.span) or table(
        examples_of(call.run, subject, call.span), call.span
    )
    labels = known(call.get("y"))
    if isinstance(labels, Data | Unknown):
        labels = table(labels, call.span)
        data = data if data.rows is not None else labels
        align(data, labels)
        call.run.graph.labels += labels.columns.values()
    if data.rows is None:
        return call.unknown()
    receiver = call.arguments[0]
    split = split_of(receiver if isinstance(receiver, Estimator) else call.unknown(), call.span)
    split.groups, split.within = _groups(call), group_names(data)
    if isinstance(receiver, Estimator) and (
        split.kind != "random" or receiver.settings.get("random_state") is not None
    ):
        split.twin_of = data.rows.derived.setdefault(receiver, split)  # the same folds each time
    pair: list[Value] = [
        Data(rows, {"": Map(span=call.span, rows=rows, op="index")}, "index", library="array")
        for rows in (side(data.rows, split, 0), side(data.rows, split, 1))
    ]
    return Items([Items(pair, "tuple")], "iterator", open=True)


@behaviour
def importances(call: Call) -> Value:
    """What a selector or a model learned about its features."""
    step = final_step(estimator_of(call.get("data"), call.span))
    node = fitting.importances(step, call.span) if isinstance(step, Estimator) else None
    if node is None:
        return call.unknown()
    if call.flag("as_names"):
        name = any_column(certainty="unknown")
        name.chosen_by = node if getattr(node, "kind", "") == "selection" else None
        return Items([name], "columns", open=True)
    is_mask = call.spec.short_name == "get_support"
    return scalar(Map(span=call.span, inputs=(node,), op="choice") if is_mask else node)


@behaviour
def training_output(call: Call) -> Value:
    """`labels_` and its kin: the result for the rows that were fitted."""
    step = estimator_of(call.arguments[0], call.span)
    if step.fitted_on is None:
        return call.unknown()
    return fitting.predict(call.run, step, step.fitted_on, call.span)


@behaviour
def out_of_bag_score(call: Call) -> Value:
    """Each row is scored by the trees that did not see it, so the fit has a held-out score."""
    model = Model(span=call.span, name="bag", rows=None, features={})
    unseen = Prediction(span=call.span, model=model, features={}, scored_at=call.span)
    call.run.graph.predictions.append(unseen)
    return call.unknown()


@behaviour
def training_summary(call: Call) -> Value:
    """Spark's scores on the rows that were fitted."""
    step = estimator_of(call.arguments[0], call.span)
    if step.fitted_on is None or not is_columnar(step):
        return Method(step, call.spec.short_name)
    return scoring.score(call.run, [training_output(call)], call.span)


@behaviour
def inner_steps(call: Call) -> Value:
    outer = estimator_of(call.arguments[0], call.span)
    if call.flag("best"):
        return outer.steps[0][1] if role(outer) == "search" and outer.steps else outer
    if call.flag("in_order"):
        return Items([Items([name, step], "tuple") for name, step, _ in outer.steps])
    return Entries({name: step for name, step, _ in outer.steps}, open=True)


@behaviour
def copy_(call: Call) -> Value:
    return copied(call.get("data"))


@behaviour
def optimise(call: Call) -> Value:
    """A tuning library calls the objective again and again, and keeps the best result."""
    if later := call.option("by"):  # an object, whose method of this name starts the search
        seeker, start = call.unknown(), External(f"{call.spec.name}.{later}")
        seeker.members = {later: Partial(start, [call.get("objective")], {"study": seeker})}
        return seeker
    graph = call.run.graph
    decided, scored = len(graph.decisions), len(graph.scores)
    space = call.get("space")
    holds_rows = isinstance(space, Entries) and any(each.rows for each in data_in(space))
    given = [
        space if holds_rows else Unknown("trial", call.span),
        *listed(call.keywords.get("args")),
    ]
    with call.run.sweeping():
        result = call.run.call(call.get("objective"), given, {"**": None}, call.span)
    del graph.decisions[decided:]  # what a trial decides is part of the search
    decide(call.run, [result], SETTINGS, call.span, is_kept=False)
    for decision in graph.decisions[decided:]:
        decision.trials = len(graph.scores) - scored
    # The lowest cost is on scipy's result, and on the study that Optuna was called on.
    outcome, study = call.unknown(), call.get("study", call.get("data"))
    if scoring.scores_in([result]):
        outcome.members = {"fun": result}
        if isinstance(log := call.get("log"), Unknown):
            trial = Entries({"result": result}, open=True)
            log.members = {"best_trial": trial, "results": Items([result], open=True)}
        if isinstance(study, Unknown):
            best = Unknown("best_trial", call.span, members={"value": result})
            top = Entries({"target": result, "params": best_settings(call)})
            found = {"best_value": result, "best_trial": best, "max": top}
            study.members = (study.members or {}) | found
    return outcome


@behaviour
def add_layer(call: Call) -> Value:
    settings = estimator_of(call.arguments[0], call.span).settings
    settings["layers"] = Items([*listed(settings.get("layers")), call.get("layer")])
    return None


@behaviour
def add_input(call: Call) -> Value:
    model = estimator_of(call.arguments[0], call.span)
    model.settings["columns"] = Items([*listed(model.settings.get("columns")), call.get("name")])
    return model


@behaviour
def suggest(call: Call) -> Value:
    """Only a search's objective asks a trial for its settings."""
    call.run.journal.is_trial = True
    return call.unknown()


@behaviour
def best_settings(call: Call) -> Value:
    return Unknown("best_params", call.span, "tuned")


@behaviour
def chosen_setting(call: Call) -> Value:
    """`RidgeCV` and its kin are searches, once the setting that they chose is read."""
    fit = getattr(final_step(call.arguments[0]), "model", None)
    if fit is None or not fit.name.endswith("CV"):
        return call.unknown()
    fit.tunes = (fit.name.removesuffix("CV"),)
    return best_settings(call)


@behaviour
def winners(call: Call) -> Value:
    """A tuner has chosen once it is asked for its best models or settings."""
    restore_best(call.run, call.arguments[0])
    return Items([call.arguments[0]], open=True)


@behaviour
def fold_scores(call: Call) -> Value:
    """A search has scored its folds already. A selector's are scores once somebody reads them."""
    step = estimator_of(call.arguments[0], call.span)
    read_trials(step)
    if (examples := fitting.examples_learned(step)) is not None:
        data, labels, span = examples
        inner, cv = step.settings.get("estimator"), step.settings.get("cv")
        fitting.cross_validate(call.run, inner, data, labels, cv, span, True)
    log = Parameter(span=call.span, name=call.spec.short_name)
    return scalar(Map(span=call.span, inputs=(log,), op="field"))
