"""Fitting, transforming and predicting, for single estimators and their compositions."""

from typing import Any, cast

from leaklint.lineage.graph import Model, Prediction
from leaklint.lineage.nodes import Map, Node, Statistic
from leaklint.lineage.rows import (
    Reworked,
    Rows,
    Side,
    Split,
    Stacked,
    Table,
    lineage_of,
)
from leaklint.lineage.span import Span
from leaklint.python import scoring
from leaklint.python.columns import beside, merged, settled, some_columns, unnamed
from leaklint.python.computing import each_column
from leaklint.python.conversion import (
    as_keywords,
    listed,
)
from leaklint.python.estimator_values import (
    UNKNOWN,
    estimator_of,
    final_step,
    input_columns,
    is_columnar,
    is_tuned,
    package_of,
    possible_settings,
    role,
    split_of,
)
from leaklint.python.learned_state import learn
from leaklint.python.model_inputs import as_examples, formula_columns, table
from leaklint.python.operators import copied
from leaklint.python.pairing import paired_labels
from leaklint.python.selection import assign, choice_behind, chosen_with, drop, select
from leaklint.python.state import Run
from leaklint.python.subsets import (
    align,
    group_names,
    note_tried,
    on,
    only_for,
    portion,
    reworked,
    side,
)
from leaklint.python.values import (
    Data,
    Estimator,
    Function,
    Instance,
    Items,
    Method,
    Partial,
    Unknown,
    Value,
)


def _own(run: Run, step: Value, name: str, arguments: list[Value], span: Span) -> Data:
    return table(run.method(step, name, [a for a in arguments if a is not None], {}, span), span)


def fit(run: Run, step: Value, data: Data, labels: Data | None, span: Span) -> None:
    if isinstance(step, Instance):
        run.method(step, "fit", [data, labels], {}, span)
    elif not isinstance(step, str | None):
        fit_estimator(run, estimator_of(step, span), data, labels, span)


def fit_estimator(
    run: Run, estimator: Estimator, data: Data, labels: Data | None, span: Span
) -> None:
    kind, steps = role(estimator), estimator.steps
    estimator.loaded, data = False, as_examples(data, span)
    if (
        labels is not None
        and labels.rows
        and data.rows
        and scoring.knows_better(labels.rows, data.rows)
    ):
        data = on(data, labels.rows)
    elif labels is not None:
        align(data, labels)
    if kind == "pipeline" and steps:
        apart = list(run.journal.fitted)
        given = settled(data)
        for _, step, _ in steps[:-1]:
            if role(step) == "sampler":
                data, labels = resample(cast(Estimator, step), data, labels, span)
            else:
                data = fit_transform(run, step, data, labels, span)
        fit(run, steps[-1][1], data, labels, span)
        run.journal.piped += run.journal.fitted[len(apart) :]
        run.journal.fitted = apart
        if (model := getattr(final_step(estimator), "model", None)) is not None:
            model.given = given
    elif kind == "columns":
        for _, step, columns in steps:
            fit(run, step, _taken(data, columns, span), labels, span)
    elif kind == "search" and steps:
        made = len(run.graph.predictions)
        cross_validate(run, steps[0][1], data, labels, estimator.settings.get("cv"), span, True)
        estimator.trials = run.graph.predictions[made:]
        for trial in estimator.trials:
            trial.is_unread = estimator.settings.get("verbose", 0) in (0, 1, 2)  # 3 prints scores
        fit(run, steps[0][1], data, labels, span)
    elif kind in ("model", "learner", "unknown"):
        options = estimator.spec.options
        if is_columnar(estimator) and (kind == "model" or options.get("supervised")):
            labels = select(data, estimator.settings.get("labelCol", "label"), span)
        elif "label" in options:
            name = estimator.settings.get("label", options["label"])
            labels = select(data, name, span)
            is_dropped = "label" in estimator.spec.takes or options.get("autoregressive")
            data = drop(data, name, span) if is_dropped else data
        estimator.fitted_on = data
        if kind != "model":
            learn(run, estimator, data, labels, span)
        if kind == "model" or (kind == "unknown" and labels is not None):
            train(run, estimator, input_columns(estimator, data, span), labels, span)


def _through_layers(run: Run, network: Estimator, data: Data, span: Span) -> Data:
    for layer in listed(network.settings.get("layers")):
        if isinstance(layer, Estimator) and (layer.learned or "func" in layer.settings):
            data = transform(run, layer, data, span)
    return data


def _resumes(estimator: Estimator) -> bool:
    return bool(
        estimator.spec.options.get("resumes") or estimator.settings.get("warm_start") is True
    )


def _resumed_over(run: Run, estimator: Estimator, rows: Rows | None) -> Rows | None:
    """A network that is built once goes on learning from fold to fold, and so from all rows."""
    if rows is None or estimator.made_in is None or not _resumes(estimator):
        return None
    later = [loop for loop in run.loops if loop not in estimator.made_in]
    sides = [step for step in lineage_of(rows) if isinstance(step, Side)]
    if any(loop.split for loop in later):
        return next((each.parent for each in sides if each.split.folds), rows)
    redrawn = [split for loop in later for split in loop.redrawn]
    return next(
        (each.parent for each in sides if each.split in redrawn and isinstance(each.parent, Table)),
        None,
    )


def train(run: Run, estimator: Estimator, data: Data, labels: Data | None, span: Span) -> Model:
    name, other = estimator.spec.short_name, estimator.model
    is_else = any(not each.holds for each in run.conditions)
    if is_else and other and other.stopped_by and other.rows is data.rows:
        return other  # the branch that stops early may be the one that runs
    data = _through_layers(run, estimator, data, span)
    if (seen := _resumed_over(run, estimator, data.rows)) is not None:
        data = on(data, seen)
    estimator.model = Model(
        span=span,
        name=name,
        rows=data.rows,
        dropped=data.dropped,
        package=package_of(estimator),
        is_resumed=seen is not None,
        tunes=tuple(estimator.spec.options.get("tunes", ())),
        is_tuned=is_tuned(estimator),
        settings=possible_settings(estimator),
        earlier=estimator.model if _resumes(estimator) else None,
        features={} if estimator.spec.options.get("ignores_features") else settled(data),
        labels=paired_labels(data, labels, span) if labels and labels is not data else (),
        regression=("Regress" in name and "Logistic" not in name)
        or bool(estimator.spec.options.get("regression")),
    )
    run.graph.models.append(estimator.model)
    return estimator.model


def _taken(data: Data, columns: Value, span: Span) -> Data:
    if columns is None:
        return data
    is_named = all(isinstance(each, str | Unknown) for each in listed(columns))
    if is_named:
        return select(data, Items(listed(columns), open=getattr(columns, "open", False)), span)
    return chosen_with(some_columns(data), [choice_behind(columns, span)], span)


def _side_by_side(estimator: Estimator, data: Data, parts: list[Data], span: Span) -> Data:
    if estimator.settings.get("remainder", "drop") != "drop":
        used = [name for _, _, columns in estimator.steps for name in listed(columns)]
        rest = drop(data, Items(used), span)
        if rest.certainty == "unknown" and all(step != "drop" for _, step, _ in estimator.steps):
            rest = each_column(data, "apply", span)  # each column goes one way or the other
        parts = [*parts, rest]
    return Data(data.rows, beside(parts), "frame", library="array") if parts else some_columns(data)


def transform(run: Run, step: Value, data: Data, span: Span) -> Data:
    if isinstance(step, Instance):
        return _own(run, step, "transform", [data], span)
    if isinstance(step, str | None):
        return data
    estimator = estimator_of(step, span)
    kind = role(estimator)
    if kind in ("pipeline", "search"):
        for _, inner, _ in estimator.steps:
            data = data if role(inner) == "sampler" else transform(run, inner, data, span)
        return data
    if kind == "columns":
        parts = [
            transform(run, inner, _taken(data, columns, span), span)
            for _, inner, columns in estimator.steps
            if inner != "drop"
        ]
        return _side_by_side(estimator, data, parts, span)
    if is_columnar(estimator) or (estimator.loaded and data.library == "spark"):
        return _with_output(run, estimator, data, span)
    if isinstance(function := estimator.settings.get("func"), Function | Method | Partial):
        at = span if isinstance(function, Function) else estimator.span  # the line to change
        named = as_keywords(estimator.settings.get("kw_args"))
        return table(run.call(function, [data.like()], named, at), at)
    if kind == "model":
        return _applied(data, importances(estimator, span), {"mixes": True}, span)
    if estimator.settings.get("prefit") is True:
        estimator.learned = importances(estimator, span)
    if estimator.settings.get("columns") is not None and estimator.learned is not None:
        result = data.like()
        changed = _applied(input_columns(estimator, data, span), estimator.learned, {}, span)
        assign(result, Items(listed(estimator.settings["columns"])), changed, span)
        return result
    return _applied(data, estimator.learned, estimator.spec.options, span)


def _applied(data: Data, learned: Node | None, options: Any, span: Span) -> Data:
    extra: tuple[Node, ...] = () if learned is None else (learned,)
    if options.get("mixes"):
        data = some_columns(data) if options.get("reads_text") and data.shape == "frame" else data
        node = Map(span=span, rows=data.rows, inputs=(merged(data, span), *extra), op="apply")
        result = Data(data.rows, {unnamed(): node}, "frame")
    elif options.get("drops"):
        result = chosen_with(some_columns(data), extra, span)
    else:
        if options.get("reads_row") and len(data.columns) > 1 and data.certainty == "exact":
            extra += (Map(span=span, rows=data.rows, inputs=(merged(data, span),), op="impute"),)
        result = each_column(data, "apply", span, *extra)
    result.library, result.context = "array" if data.library != "spark" else "spark", None
    return result


def _with_output(run: Run, estimator: Estimator, data: Data, span: Span) -> Data:
    """Spark's stages read and add named columns."""
    settings, result = estimator.settings, data.like()
    if "formula" in settings:
        features, labels = formula_columns(settings["formula"], data, span)
        assign(result, settings.get("featuresCol", "features"), features, span)
        if labels is not None:
            assign(result, settings.get("labelCol", "label"), labels, span)
        return result
    if role(estimator) == "model" or estimator.loaded:
        inputs = data if estimator.loaded else input_columns(estimator, data, span)
        output = predict_with(run, estimator, inputs, span)
        assign(result, settings.get("predictionCol", "prediction"), output, span)
        return result
    output = _applied(
        input_columns(estimator, data, span), estimator.learned, estimator.spec.options, span
    )
    names = settings.get("outputCols") or settings.get("outputCol") or "features"
    assign(result, names, output, span)
    return result


def fit_transform(run: Run, step: Value, data: Data, labels: Data | None, span: Span) -> Data:
    if isinstance(step, Instance):
        return _own(run, step, "fit_transform", [data, labels], span)
    if isinstance(step, str | None):
        return data
    estimator = estimator_of(step, span)
    if role(estimator) == "pipeline":
        for _, inner, _ in estimator.steps:
            data = fit_transform(run, inner, data, labels, span)
        return data
    if role(estimator) == "columns":
        parts = [
            fit_transform(run, inner, _taken(data, columns, span), labels, span)
            for _, inner, columns in estimator.steps
            if inner != "drop"
        ]
        return _side_by_side(estimator, data, parts, span)
    if is_columnar(estimator) and estimator.learned is not None:
        return transform(run, estimator, data, span)  # a fitted Spark stage is only applied
    if role(estimator) == "unknown":
        estimator.loaded = False
        learn(run, estimator, data, labels, span)
        return transform(run, estimator, data, span)
    if estimator.spec.options.get("cross_fits") and labels is not None and data.rows is not None:
        result = cross_fitted(run, estimator, data, labels, span)
        fit_estimator(run, estimator, data, labels, span)
        return result
    fit_estimator(run, estimator, data, labels, span)
    return transform(run, estimator, data, span)


def cross_fitted(run: Run, estimator: Estimator, data: Data, labels: Data, span: Span) -> Data:
    assert data.rows is not None
    kind: Any = "random" if estimator.spec.options.get("cross_fits") == "folds" else "unknown"
    folds = Split(span=span, kind=kind, folds=True)
    inner = Estimator(estimator.spec, span, estimator.settings)
    learn(run, inner, on(data, side(data.rows, folds, 0)), labels, span)
    run.journal.fitted = [each for each in run.journal.fitted if each is not inner.learned]
    held = side(data.rows, folds, 1)
    result = transform(run, inner, data, span)
    result.columns = {key: only_for(node, held, span) for key, node in result.columns.items()}
    return result


def resample(
    sampler: Estimator, data: Data, labels: Data | None, span: Span
) -> tuple[Data, Data | None]:
    result = reworked(data, sampler.spec.options.get("how", "oversampled"), span)
    if isinstance(result.rows, Reworked):
        result.rows.by_sampler = True
    return result, labels and on(labels, result.rows)


def predict(run: Run, step: Value, data: Data, span: Span, name: str = "predict") -> Data:
    if isinstance(step, Instance):
        return _own(run, step, name, [data], span)
    estimator = estimator_of(step, span)
    if role(estimator) in ("pipeline", "search") and estimator.steps:
        if is_columnar(estimator):
            return transform(run, estimator, data, span)
        for _, inner, _ in estimator.steps[:-1]:
            data = data if role(inner) == "sampler" else transform(run, inner, data, span)
        return predict(run, estimator.steps[-1][1], data, span, name)
    if (wrapped := _wrapped_model(run, estimator)) is not None:
        return predict(run, wrapped, transform(run, estimator, data, span), span, name)
    if role(estimator) == "learner":
        return _applied(data, estimator.learned, {"mixes": True}, span)
    if is_columnar(estimator):
        return transform(run, estimator, data, span)
    return predict_with(run, estimator, data, span)


def _wrapped_model(run: Run, selector: Estimator) -> Value:
    """A selector that predicts has fitted its estimator to the columns that it chose."""
    inner, examples = selector.settings.get("estimator"), examples_learned(selector)
    if inner is None or examples is None:
        return None
    (data, labels, span), model = examples, copied(inner)
    fit(run, model, transform(run, selector, data, span), labels, span)
    return model


def examples_learned(step: Estimator) -> tuple[Data, Data, Span] | None:
    """The features and labels that a supervised step was fitted to, and where."""
    learned, data = step.learned, step.fitted_on
    if learned is None or data is None or not learned.supervised:
        return None
    return data, Data(data.rows, {"": learned.inputs[0]}, "column"), learned.span


def predict_with(run: Run, estimator: Estimator, data: Data, span: Span) -> Data:
    model = estimator.model or Model(
        span=estimator.span,
        name=estimator.spec.short_name,
        rows=None,
        features={},
        loaded=estimator.loaded,
    )
    data = _through_layers(run, estimator, data, span)
    features = {} if estimator.spec.options.get("ignores_features") else settled(data)
    prediction = Prediction(span=span, rows=data.rows, model=model, features=features)
    prediction.served, prediction.by_position = run.journal.serving, data.by_position
    run.graph.predictions.append(prediction)
    run.predictors[prediction] = estimator
    note_tried(data.rows)
    return Data(data.rows, {"prediction": prediction}, "column", library="array")


def _given_sides(cv: Value) -> list[Rows]:
    """The rows of `cv=[(train, valid)]`, where the code has made that one pair itself."""
    pair = listed(cv) if isinstance(cv, Items) and not cv.open else []
    sides = [
        each.rows for each in pair if isinstance(each, Data) and each.rows and each.shape == "index"
    ]
    return sides if len(sides) == len(pair) == 2 else []


def cross_validate(
    run: Run, step: Value, data: Data, labels: Data | None, cv: Value, span: Span, internal: bool
) -> Value:
    predicted = cross_predict(run, step, data, labels, cv, span, internal)
    return Unknown("score", span) if predicted is None else scoring.score(run, [predicted], span)


def cross_predict(
    run: Run, step: Value, data: Data, labels: Data | None, cv: Value, span: Span, internal: bool
) -> Data | None:
    """Fit a copy on one side of the folds, and predict for the other."""
    is_given = isinstance(cv, Estimator) and cv.spec.options.get("predefined")
    # Sides that are stacked for a predefined split are not mixed by it.
    if as_examples(data, span).rows is None or (is_given and isinstance(data.rows, Stacked)):
        return None
    if labels is not None:
        align(data, labels)
    split = split_of(cv, span)
    split.within = group_names(data)
    if is_columnar(estimator_of(step, span)):
        split.kind = "random"

    given = _given_sides(cv)

    def take(whole: Data, index: int) -> Data:
        if given and whole.rows:
            return on(whole, portion(whole.rows, given[index], span))
        return on(whole, whole.rows and side(whole.rows, split, index))

    clone = copied(step) if isinstance(step, Estimator | Instance) else Estimator(UNKNOWN, span)
    if isinstance(last := final_step(clone), Estimator):
        last.model = None  # a clone has learned nothing, even with a warm start
    fitted, made = list(run.journal.fitted), len(run.graph.predictions)
    fit(run, clone, take(data, 0), labels and take(labels, 0), span)
    predicted = predict(run, clone, take(data, 1), span)
    run.journal.fitted = fitted
    for prediction in run.graph.predictions[made:]:
        prediction.internal |= internal
    return predicted


def importances(estimator: Estimator, span: Span) -> Statistic | None:
    """What a fitted model learned about its features from the labels."""
    ranker = final_step(estimator.settings.get("estimator"))
    if estimator.settings.get("prefit") is True and isinstance(ranker, Estimator):
        return importances(ranker, span)
    model = estimator.model
    if model is None or model.rows is None or not model.labels:
        return estimator.learned
    model.ranks_columns = True
    return Statistic(
        span=model.span,
        inputs=model.labels,
        function=model.name,
        learned_from=model.rows,
        kind="selection",
        supervised=True,
    )
