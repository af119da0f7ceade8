"""Statistics learned across rows without an estimator."""

from itertools import islice
from math import inf
from typing import Any

from leaklint.lineage.graph import BEST
from leaklint.lineage.nodes import Map, Node, Source, Statistic
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import is_grouped
from leaklint.python import scoring
from leaklint.python.behaviours.rowwise import as_encoder
from leaklint.python.columns import beside, merged, settled, unnamed
from leaklint.python.computing import across, aggregate, combine, each_column, group_of_turn, nearby
from leaklint.python.conversion import (
    as_data,
    as_node,
    collected,
    data_in,
    known,
    listed,
    only_node,
    scalar,
)
from leaklint.python.decisions import decide, finds_worst
from leaklint.python.iteration import turns
from leaklint.python.model_inputs import table
from leaklint.python.selection import assign, select
from leaklint.python.state import Call, behaviour
from leaklint.python.subsets import index_of, sliced
from leaklint.python.values import (
    CONSTANTS,
    Bounds,
    Context,
    Data,
    Entries,
    Estimator,
    External,
    Function,
    Instance,
    Items,
    Partial,
    Unknown,
    Value,
)

RETURNED = {"return_counts", "return_index", "return_inverse"}
EXTREMES = {"max", "min", "argmax", "argmin", "idxmax", "idxmin", "nanargmax", "nanargmin"}


@behaviour
def summary(call: Call) -> Value:
    """One value for a whole column, a group or a window; with `axis=1`, for each row."""
    value = call.get("data")
    if call.flag("of_rows") and len(call.arguments) > 1:
        return call.unknown()  # a tensor's `size(0)`
    if call.op in EXTREMES and not (call.is_across and call.op.startswith("idx")):
        if isinstance(getattr(call.keywords.get("key"), "receiver", None), Entries):
            value = as_data(value, call.span)
        merits = call.arguments if call.flag("or_pairwise") else [value]
        if isinstance(key := call.keywords.get("key"), Function | Partial):
            candidates, _ = turns(call.run, value, "candidate", call.span)
            given = [call.run.call(key, [each], {}, call.span) for each in islice(candidates, 1)]
            is_unseen = any(isinstance(each, Unknown) and each.name == "score" for each in given)
            merits = given if is_unseen or scoring.scores_in(given) else merits
        is_clipped = len(merits) > 1 and len(set(scoring.scored_in(merits))) < 2
        if call.run.graph.predictions and not is_clipped and not finds_worst(call.op, merits):
            are_pairs = isinstance(value, Items) and any(
                getattr(each, "kind", "") == "tuple" for each in value.items
            )
            is_kept = call.op not in ("max", "min") or "key" in call.keywords or are_pairs
            decide(call.run, merits, BEST, call.span, is_kept)
        if isinstance(call.get("data"), Entries) and key is not None and scoring.scores_in([value]):
            return across(as_data(value, call.span), f"arg{call.op}", call.span)  # a key
        if (
            isinstance(value, Items)
            and value.items
            and isinstance(value.items[0], Items | Entries | Instance | Estimator)
        ):
            for decision in call.run.graph.decisions:
                decision.is_used |= decision.span == call.span and scoring.holds_model(
                    value.items[0]
                )
            return value.items[0]
    if call.flag("or_pairwise") and len(call.arguments) > 1:
        return combine(call.op, call.arguments, call.span)
    if (
        isinstance(value, CONSTANTS) or (isinstance(value, Items) and not any(data_in(value)))
    ) and (not isinstance(value, Items) or not any(isinstance(i, Unknown) for i in value.items)):
        return call.unknown()
    if (
        isinstance(value, Unknown)
        and known(value) is value
        and value.origin == "other"
        and not value.by_key
    ):
        return call.unknown()
    if isinstance(value, Items) and not value.open and value.data is None:
        return across(call.data, call.op, call.span)
    data = call.data
    is_of_parts = isinstance(value, Items) or not call.run.journal.serving
    if data.one_row and call.get("axis", call.keywords.get("dim")) == 0 and not is_of_parts:
        data = collected(data, call.span)  # a request's field that holds a batch
    if isinstance(value, Items) and value.keys:
        data = data.like()
        data.context = Context({"": value.keys[0]})
    is_blend = (
        call.get("axis") == 0
        and scoring.predictions_in([data])
        and not nearby(scoring.nodes_in([data]), Source)
    )
    is_across = call.is_across
    if data.is_transposed and data.shape == "frame" and data.library == "pandas":
        is_across = not is_across
    if is_blend or (is_across and data.shape != "column"):
        return across(data, call.op, call.span)
    if is_across or (call.op.startswith("arg") and scoring.predictions_in([data])):
        return each_column(data, call.op, call.span)
    if call.flag("of_rows") or (
        call.flag("expression") and data.shape == "frame" and call.op == "count"
    ):
        counted = (
            next(iter(data.context.keys.values())) if data.context and data.context.keys else None
        )
        node = Map(span=call.span, rows=data.rows, op="row") if counted is None else counted
        data = data.like({call.spec.short_name: node}, "column")
    function = f"weighted {call.op}" if call.get("weights") is not None else call.op
    if call.op in ("std", "var") and call.get("ddof", int(not call.flag("population"))) == 0:
        function += "_pop"
    kind: Any = call.option("kind", "summary")
    return aggregate(
        data,
        function,
        call.span,
        kind,
        call.flag("negligible"),
    )


@behaviour
def frequencies(call: Call) -> Value:
    value = call.get("data")
    if isinstance(value, CONSTANTS):
        return Entries({}, default=External("builtins.int"))
    data = call.data.like()
    if data.one_row or data.rows is None:
        return data
    context = data.context or group_of_turn(data.rows)
    keys = dict(context.keys) if context else {}
    counted = merged(data, call.span)
    name = next(iter(data.columns)) if len(data.columns) == 1 else ""
    data.context = Context(keys | {name: counted}, collapses=True)
    if call.get("weights") is not None:
        weights = merged(as_data(call.get("weights"), call.span), call.span)
        return aggregate(data.like({"": weights}, "column"), "sum", call.span)
    counts = aggregate(data.like({"count": counted}, "column"), "frequency", call.span)
    counts.library = call.option("gives", counts.library)
    return counts


@behaviour
def commonest(call: Call) -> Value:
    counts = sliced(call.data, Bounds(None, call.get("count")), call.span)
    pair = [index_of(counts, call.span), counts.like()]
    for each in pair:
        each.one_row, each.library = counts.rows is not None, ""
    return Items([Items(list(pair), "tuple")], "iterator", open=True)


@behaviour
def distinct(call: Call) -> Value:
    value = known(call.get("data"))
    if not isinstance(value, Data) and not any(data_in(value)) and not isinstance(value, Unknown):
        return value
    data = call.data.like()
    if data.one_row and data.shape == "column" and isinstance(value, Data | Unknown):
        return each_column(data, "distinct", call.span)  # of the list in one cell
    if data.rows is None or data.one_row or is_grouped(data.rows):
        return data
    if data.context is not None and data.context.collapses:
        return aggregate(data, "unique", call.span)
    name, node = next(iter(data.columns), ""), merged(data, call.span)
    data.context = Context({name: node}, collapses=True)
    function = "set" if call.spec.short_name.endswith("set") else "unique"
    values = data.like({name: node}, "column")
    listing = aggregate(values, function, call.span, "encoder", negligible=True)
    if call.keywords.keys() & RETURNED == {"return_counts"}:
        return Items([listing, frequencies(call)], "tuple")
    if call.keywords.keys() & RETURNED == {"return_inverse"}:
        codes = call.run.call(External("pandas.factorize"), [value], {}, call.span)
        return Items([listing, listed(codes)[0]], "tuple")
    return listing


def learned_map(call: Call, data: Data, negligible: bool) -> Data:
    """Transform each column with what is learned from all of its rows."""
    if data.rows is None or call.is_across:
        return each_column(data, call.op, call.span)
    if data.context is not None and data.context.reach is not None:
        return aggregate(data, call.op, call.span)  # a rank within a window
    within = data.like()
    within.one_row = False
    within.context = Context(data.context.keys) if data.context else None
    kind: Any = call.option("kind", "summary")
    learned = aggregate(within, call.op, call.span, kind, negligible)
    for node in learned.columns.values():
        # What is learned from a column is applied to that column alone, so it carries no label.
        node.inputs, node.wide = (), False
    result = data.like(
        {
            key: Map(
                span=call.span,
                rows=data.rows,
                inputs=(node, learned.columns[key]),
                wide=node.wide,
                op="apply",
            )
            for key, node in data.columns.items()
        }
    )
    result.context, result.library = None, "" if data.library == "accessor" else data.library
    return result


def _numbered_listing(data: Data, op: str) -> list[Node]:
    """Categories that were listed from some rows are an encoder, once their codes are taken."""
    node = only_node(data)
    if op != "codes" or node is None or not is_op(node, "categories"):
        return []
    listings = map(scalar, nearby(node.inputs[1:], Statistic))
    return list(filter(None, map(as_encoder, listings)))


@behaviour
def learn_and_apply(call: Call) -> Value:
    data = call.data
    if data.context is not None and data.context.keys and call.op == "codes":
        data = Data(data.rows, dict(data.context.keys), "frame")  # the groups are numbered
    is_fixed = (
        call.get("categories") is not None
        or call.get("fixed") is not None
        or (getattr(only_node(data), "op", "") in ("categories", "cut"))
    )
    if is_fixed:
        op = "categories" if call.get("categories") is not None else call.op
        learned = [*scoring.nodes_in([call.get("fixed")]), *_numbered_listing(data, op)]
        return each_column(data, op, call.span, *learned)
    result = learned_map(call, data, call.flag("negligible"))
    if call.op == "codes" and (made := _made_categorical(data)) is not None and made.rows:
        for node in result.columns.values():
            if isinstance(codes := node.inputs[-1], Statistic):
                codes.span, codes.learned_from = made.span, made.rows
    if call.flag("with_extra") or call.keywords.get("retbins") is True:
        state = Data(None, {key: node.inputs[-1] for key, node in result.columns.items()}, "value")
        return Items([result, state], "tuple")
    return result


def _made_categorical(data: Data) -> Node | None:
    """A part of a categorical column keeps the categories of the rows that were converted."""
    if len(data.columns) != 1:
        return None
    (node,) = data.columns.values()
    while is_op(node, "same", "maybe"):
        node = node.inputs[0]
    is_cast = isinstance(node, Map) and node.is_categorical
    return node if is_cast and node.rows is not data.rows else None


def _is_end(edge: Value) -> bool:
    found = nearby(scoring.nodes_in([edge]), Statistic)
    return bool(found) and all(each.function in ("min", "max") for each in found)


@behaviour
def cut(call: Call) -> Value:
    bins = call.get("bins")
    if isinstance(bins, int):
        return learn_and_apply(call)
    if isinstance(bins, Items) and not bins.open and len(bins.items) > 2:
        # An outer edge that is the column's own end changes no row's bin.
        first, *inner, last = bins.items
        bins = Items([-inf if _is_end(first) else first, *inner, inf if _is_end(last) else last])
    return combine("cut", [call.data, bins, call.get("labels"), call.get("right", True)], call.span)


def _has_fixed_categories(node: Node) -> bool:
    while isinstance(node, Map) and node.inputs and node.op != "categories":
        node = node.inputs[0]
    return isinstance(node, Map) and node.op == "categories"


@behaviour
def dummies(call: Call) -> Value:
    data, names = table(call.get("data"), call.span), call.get("columns")
    chosen = data if names is None else select(data, Items(listed(names)), call.span)
    if any(map(_has_fixed_categories, chosen.columns.values())):
        return data.like()
    coded = learned_map(call, chosen, negligible=True)
    if call.keywords.get("drop_first") is True:
        for node in coded.columns.values():
            if isinstance(learned := node.inputs[-1], Statistic):
                learned.function = "dummies but the first"
    if data.shape == "column":
        return Data(data.rows, {unnamed(): merged(coded, call.span)}, "frame", library=data.library)
    if names is None:
        return coded
    result = data.like()
    assign(result, Items(listed(names)), coded, call.span)
    return result


def _test_of_groups(call: Call, data: Data) -> Statistic | None:
    """A test of a table of counts, or of each group's values, relates a column to the keys."""
    counts = only_node(data)
    if not call.flag("compares_groups") or data.rows is None:
        return None
    if isinstance(counts, Statistic) and counts.function == "crosstab":
        inputs, rows = (*counts.inputs, *counts.keys), counts.learned_from
    elif data.context is not None and not data.context.collapses:
        inputs, rows = (merged(data, call.span), *data.context.keys.values()), data.rows
    else:
        return None
    return Statistic(
        span=call.span, inputs=inputs, function=call.op, learned_from=rows, kind="selection"
    )


@behaviour
def association(call: Call) -> Value:
    """Correlations and tests of columns against each other or against a label."""
    values = [known(value) for value in call.arguments[call.spec.takes["data"][0] :]]
    data = table(values[0] if values else call.get("data"), call.span)
    if data.rows is None:
        return call.unknown()
    if scoring.predictions_in(values) and len(values) > 1:
        return scoring.score(call.run, values, call.span)
    if (test := _test_of_groups(call, data)) is not None:
        return scalar(test)
    if data.context is not None:
        return aggregate(data, call.op, call.span)
    others = [
        table(value, call.span)
        for value in (*values[1:2], call.keywords.get("y"))
        if isinstance(value, Data | Unknown)
    ]
    if not others:
        return aggregate(data, call.op, call.span, "selection")
    inputs = (*settled(data).values(), merged(others[0], call.span))
    found = Statistic(
        span=call.span,
        inputs=inputs,
        function=call.op,
        learned_from=data.rows,
        kind="selection",
        supervised=call.flag("supervised"),
    )
    return Data(None, {"": found}, "value")


@behaviour
def cross_table(call: Call) -> Value:
    keys, values = (as_data(call.get(role), call.span) for role in ("data", "columns"))
    if scoring.may_be_scored([keys, values]):
        return scoring.score(call.run, [keys, values], call.span)  # a confusion matrix
    counted = values.like({unnamed(): merged(values, call.span)}, "frame")
    counted.context = Context(beside([keys]), collapses=True)
    return aggregate(counted, "crosstab", call.span)


@behaviour
def categorical(call: Call) -> Value:
    categories = call.get("categories")
    if categories is None:
        return call.data.like()
    result = combine("categories", [call.data, categories], call.span)
    result.library = ""
    return result


@behaviour
def category_type(call: Call) -> Value:
    return scalar(
        Map(span=call.span, inputs=(as_node(call.get("categories"), call.span),), op="categories")
    )


@behaviour
def normalise(call: Call) -> Value:
    """Each row by itself, unless the axis says each column."""
    if call.get("axis") == 0:
        return learned_map(call, call.data, negligible=False)
    return each_column(call.data, call.op, call.span)


@behaviour
def embedding(call: Call) -> Value:
    """Word vectors, which their constructor learns."""
    texts = collected(call.data, call.span) if call.get("data") is not None else None
    if texts is None or texts.rows is None:
        return call.unknown()
    return scalar(Statistic(span=call.span, function=call.spec.short_name, learned_from=texts.rows))
