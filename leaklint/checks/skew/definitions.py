"""Finds the features that a run defines, and whether they are for training or for serving."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from leaklint.checks.flow.scene import is_served
from leaklint.checks.skew.normalising import Memory, Normaliser
from leaklint.lineage.feature_code import is_reporting_path
from leaklint.lineage.forms import Definition, FeatureSet
from leaklint.lineage.graph import SERVED, UNNAMED, Columns, Graph
from leaklint.lineage.nodes import Node
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import is_from_request
from leaklint.lineage.sides import Side, hinted_side, named_side
from leaklint.lineage.span import Span
from leaklint.project.config import Config

MOST_FEATURES = 500
_MEMORY: Memory = {}  # of one run


def feature_sets(graph: Graph, config: Config) -> list[FeatureSet]:
    found = [each for each in _sets(graph, config) if each.definitions or each.is_saved]
    _definition.cache_clear()
    _MEMORY.clear()
    return found


def _sets(graph: Graph, config: Config) -> Iterator[FeatureSet]:
    for model in graph.models:
        is_online = model.implied and named_side(model.span.path, model.name, config) == "online"
        if not model.loaded and not is_online:
            found = _set("offline", model.span, model.given or model.features, is_model_input=True)
            yield replace(found, is_saved=model.saved_at is not None)
    for prediction in graph.predictions:
        if (prediction.served or is_served(prediction)) and prediction.model.given is None:
            found = _set("online", prediction.span, prediction.features, is_model_input=True)
            found = replace(found, fit=getattr(prediction.model.saved_fit, "span", None))
            yield _in_order(found, prediction.features) if prediction.by_position else found
    for stored in (*graph.stored, *graph.returned):
        path = stored.span.path
        if not stored.exported:
            continue
        if stored.name == SERVED:
            yield _set("online", stored.span, stored.columns, is_model_input=True)
        elif side := named_side(path, stored.name, config):
            yield _set(side, stored.span, stored.columns)
        elif stored.is_feature_code or not is_reporting_path(path):
            if side := hinted_side(path, stored.name):
                is_guessed = side == "online" or not stored.is_feature_code
                yield _set(side, stored.span, stored.columns, is_guessed=is_guessed)
            elif stored.is_feature_code and not is_from_request(stored.rows):
                yield _set("offline", stored.span, stored.columns)


def _set(
    side: Side,
    span: Span,
    columns: Columns,
    *,
    is_model_input: bool = False,
    is_guessed: bool = False,
) -> FeatureSet:
    named = {
        name: node
        for name, node in columns.items()
        if name and not name.startswith((UNNAMED, "[")) and "{" not in name
    }
    definitions = tuple(_definition(*item) for item in list(named.items())[:MOST_FEATURES])
    is_complete = len(definitions) == len(columns)
    if side == "online" and any(is_op(node, "apply") for node in columns.values()):
        # A loaded transformer may compute what is missing, or change what is only passed on.
        definitions, is_complete = tuple(d for d in definitions if d.form.args), False
    return FeatureSet(side, span, definitions, is_model_input, is_complete, is_guessed)


def _in_order(found: FeatureSet, columns: Columns) -> FeatureSet:
    """Values in a list have no names, until they are matched with a model's by position."""
    definitions = tuple(_definition("", node) for node in list(columns.values())[:MOST_FEATURES])
    return replace(found, definitions=definitions, is_complete=False)


@cache  # the fits of one run share most of their columns
def _definition(name: str, node: Node) -> Definition:
    normaliser = Normaliser(_MEMORY)
    form = normaliser.of(node)
    while is_op(node, "apply", "maybe", "numeric", "selected"):
        node = node.inputs[0]
    span = form.span if form.args and form.span else node.span
    return Definition(name, form, span, tuple(sorted(normaliser.keys)))
