"""Models that the project writes itself. With no library in sight, only their names tell."""

from leaklint.lineage.names import names_a_fit, names_a_label, names_a_score, words
from leaklint.lineage.nodes import plain
from leaklint.lineage.rows import Rows, Table
from leaklint.lineage.span import Span
from leaklint.python import scoring
from leaklint.python.columns import fields_at
from leaklint.python.conversion import data_in, known, listed, only_node
from leaklint.python.estimator_values import estimator_of
from leaklint.python.fitting import predict_with, train
from leaklint.python.model_inputs import table
from leaklint.python.state import Run
from leaklint.python.subsets import align
from leaklint.python.values import CONSTANTS, Data, Instance, Items, Unknown, Value


def of_method(
    run: Run, instance: Instance, name: str, arguments: list[Value], result: Value, span: Span
) -> Value:
    """A class of the project's with `fit` and `predict` that used no library model is a model."""
    if name == "fit" and len(arguments) > 1 and arguments[1] is not None:
        if "predict" in instance.of.members:
            data, labels = (table(each, span) for each in arguments[:2])
            align(data, labels)
            train(run, estimator_of(instance, span), data, labels, span)
    elif name in ("predict", "predict_proba") and instance.estimator and instance.estimator.model:
        return predict_with(run, instance.estimator, table(arguments[0], span), span)
    return result


def note_examples(run: Run, arguments: list[Value], span: Span) -> None:
    """A function that is given two arrays of the same rows may be fitting a model to them."""
    rows = [each.rows for each in arguments[:2] if isinstance(each, Data) and not each.one_row]
    if len(rows) == 2 and rows[0] is not None and rows[0] is rows[1]:
        run.journal.given_labelled.append((rows[0], span))


def of_function(run: Run, name: str, arguments: list[Value], result: Value, span: Span) -> Value:
    """What `fit(rows)` returns is a model, and `predict(model, row)` applies it."""
    objects = [each for each in arguments if not isinstance(each, CONSTANTS)]
    model = next((run.fitted_by_hand[each] for each in objects if each in run.fitted_by_hand), None)
    is_fit = names_a_fit(name)
    if not is_fit and model is None:
        return result
    given = [known(each) for each in objects if each not in run.fitted_by_hand]
    rows = [each for each in given if isinstance(each, Data) and each.rows is not None]
    if not rows:
        return result
    data, labels = table(rows[0], span), table(rows[1], span) if len(rows) > 1 else None
    if is_fit and not rows[0].one_row and any(data_in(result)):
        if labels is None and len(data.layout) == 2:
            data, labels = fields_at(data, 0) or data, fields_at(data, 1)
        elif labels is not None and labels.shape != "column":
            labels = None  # a validation set
        made = estimator_of(Unknown(name, span), span)
        # With no label of its own, it may well compute features that are not seen here.
        train(run, made, data, labels, span).implied = labels is None
        parts = (each for each in (result, *listed(result)) if not isinstance(each, CONSTANTS))
        run.fitted_by_hand |= dict.fromkeys(parts, made)
    elif model is not None and "predict" in words(name):
        predicted = predict_with(run, model, data, span)
        predicted.one_row = rows[0].one_row
        return predicted
    elif model is not None and names_a_score(name):
        return scoring.score(run, [predict_with(run, model, data, span), labels], span)
    return result


def of_metric(run: Run, arguments: list[Value], result: Value, span: Span) -> Value:
    """A function that makes one number of predictions and their rows' labels scores them."""
    # Of a booster's data set, a metric takes the labels.
    values = [a.items[-1] if isinstance(a, Items) and a.kind == "dataset" else a for a in arguments]
    given = [each for each in map(known, values) if isinstance(each, Data) and each.rows]
    predictions = scoring.predictions_in(given)
    is_number = isinstance(result, Data | Unknown | Items) and not any(
        each.rows and not each.one_row for each in data_in(result)
    )
    is_plot = getattr(result, "origin", "") == "plot"
    if len(given) != 2 or len({each.rows for each in predictions}) != 1 or not is_number or is_plot:
        return result
    if all(scoring.predictions_in([each]) for each in given):
        return result  # two models are set against each other
    labels = {plain(each) for each in predictions[0].model.labels}
    is_scored = any(only_node(each) in labels for each in given) or (
        all(_is_column_of(each, predictions[0].rows) for each in given)
        and scoring.may_be_scored(given)
    )
    return scoring.score(run, [*given], span) if is_scored else result


def _is_column_of(data: Data, rows: Rows | None) -> bool:
    file = data.rows.name.partition(".")[0] if isinstance(data.rows, Table) else ""
    return names_a_label(file) or (data.shape == "column" and data.rows is rows)
