"""The label, or a value computed from it in the same row, among the inputs."""

from collections.abc import Iterator
from itertools import dropwhile, pairwise

from leaklint.checks.flow.labels import FILLS, Label, shares_table
from leaklint.checks.flow.scene import Scene, Use, feature_of, once
from leaklint.checks.flow.traits import is_fill_value
from leaklint.checks.flow.walk import Visit
from leaklint.findings import Finding, Step
from leaklint.lineage import vocabulary
from leaklint.lineage.graph import Model, Prediction, Stored
from leaklint.lineage.names import names_a_label
from leaklint.lineage.nodes import Lookup, Map, Node, Source, ancestry, plain
from leaklint.lineage.predicates import columns_in, is_by_row_id, is_op, op_of, value_sources
from leaklint.lineage.rows import are_unrelated, is_from_storage, is_grouped, is_written_out


def check(scene: Scene) -> Iterator[Finding]:
    for use in (*scene.trained, *scene.stored):
        model, label = use.model, use.label
        if not label or use.rows is None or not _is_meant_for_model(use, scene):
            continue
        if all(plain(node) in label.nodes for node in use.features.values()):
            continue  # an autoencoder
        is_alone = use.features.keys() == {source.column for source in label.sources}
        if is_alone and not is_from_storage(use.rows):
            continue  # a table in a dict was taken for a column
        if model is not None and _has_lost_label(model):
            continue
        is_fitted = use.severity == "error"
        yield from _by_own_class(scene, use) if is_fitted else ()
        yield from _through_other_model(scene, use) if is_fitted else ()
        for visit in use.visits:
            if visit.outer is not None or not label.is_own(visit.node):
                continue
            path = list(visit.path())
            if any(label.is_own(each.node) for each in path[1:]) or not _is_same_row(visit, label):
                continue
            if _is_spare_key(visit):
                continue
            if visit.passes("isnull", "notnull") or _counts_gaps(visit):
                continue  # the training rows all have a label
            derived = next((each.node for each in path[1:] if _computes(each.node)), None)
            if not is_fitted and (derived is None or getattr(visit.node, "column", "") is None):
                continue  # a training table holds its label until the fit takes it out
            if isinstance(use.sink, Stored) and _only_recodes(use.features[visit.feature], label):
                continue  # the label in another form, which a fit may as well take
            if not is_fitted and feature_of(visit)[0] != "`":
                continue  # an array beside the features, such as weights
            if not is_fitted and not ERRORS.isdisjoint(vocabulary.words(visit.feature)):
                continue
            if _is_sure(visit, label, model):
                yield _finding(scene, use, visit, derived)


def _by_own_class(scene: Scene, use: Use) -> Iterator[Finding]:
    """A function that is applied to each class's rows gives them that class's own summary."""
    for statistic, visit in use.statistics:
        if visit.outer or (visit.certainty != "exact" and not _is_repaired(visit, use.label)):
            continue
        if not is_fill_value(visit) or any(isinstance(v.node, Lookup) for v in visit.path()):
            continue
        keys = (plain(key) for key in statistic.keys)
        if (key := next(filter(use.label.is_own, keys), None)) is not None:
            yield _finding(scene, use, visit.to(key), statistic)


@once
def _filled_columns(scene: Scene) -> list[str]:
    """What the models predict that only prepare the inputs of others."""
    made = ((use, visit.node) for use in scene.trained for visit in use.visits)
    fits = {(use, each.model) for use, each in made if isinstance(each, Prediction)}
    names = ((use.label.name, scene.use(fit).label.name) for use, fit in fits)
    return [filled for final, filled in names if filled and filled != final]


def _through_other_model(scene: Scene, use: Use) -> Iterator[Finding]:
    """A model that fills one column's gaps from all the others may be reading the label."""
    label = use.label
    if label.name in _filled_columns(scene):
        return
    for visit in use.visits:
        made = visit.node
        if not isinstance(made, Prediction) or not _fills_other_column(made, visit, label):
            continue
        for inner in scene.use(made).visits:
            is_read = inner.outer is None and label.is_own(inner.node)
            if is_read and _is_same_row(inner, label) and _is_sure(inner, label, made.model):
                yield _finding(scene, use, visit.to(inner.node), made)
                break


def _fills_other_column(made: Prediction, visit: Visit, label: Label) -> bool:
    if visit.outer or visit.windows or not made.model.labels or label.is_own(made):
        return False
    if any(map(label.is_own, value_sources(made.model.labels))):
        return False  # a stacked model, whose own inputs are judged with it
    return visit.passes("either", "part", "fill") and _is_same_row(visit, label)


def _is_repaired(visit: Visit, label: Label) -> bool:
    """A column whose gaps were filled is meant for the model, though a selection hides that."""
    steps = [each.node for each in visit.path()][::-1]
    own = list(dropwhile(lambda each: is_op(each, "maybe", "same", "apply"), steps))
    if not own or not is_op(own[0], "fill", "either"):
        return False
    if any(is_op(each, "maybe") or getattr(each, "opaque", False) for each in own):
        return False
    return visit.feature in columns_in(own[0]) - {source.column for source in label.sources}


def _only_recodes(feature: Node, label: Label) -> bool:
    steps = ancestry([feature], stop=label.is_own)
    return not any(isinstance(each, Source) and not label.is_own(each) for each in steps)


def _counts_gaps(visit: Visit) -> bool:
    """A whole frame is searched for the negative number that marks a missing value."""
    tests = (each.node for each in visit.path() if is_op(each.node, "==", "!="))
    marks = (getattr(each.inputs[-1], "value", None) for each in tests)
    is_whole = getattr(visit.node, "column", "") is None
    return is_whole and any(isinstance(mark, int | float) and mark < 0 for mark in marks)


def _has_lost_label(model: Model) -> bool:
    """A label that may be any of a frame's columns, or all of them, is not known."""
    labels = model.labels
    return len(labels) > 1 and (
        len(labels) >= len(model.features) or any(is_op(each, "maybe") for each in labels)
    )


def _is_meant_for_model(use: Use, scene: Scene) -> bool:
    """A frame that holds a label may well hold its errors and summaries too."""
    if not isinstance(use.sink, Stored):
        return bool(scene.graph.labels or (use.model and use.model.labels))
    declared = {name.lower() for name in scene.config.labels}
    names = [source.column or "" for source in use.label.sources]
    is_named = any(name.lower() in declared or names_a_label(name) for name in names)
    holds_label = is_named or len(use.features) < len(use.sink.columns)
    return use.sink.is_feature_code and use.sink.is_table and holds_label


def _is_same_row(visit: Visit, label: Label) -> bool:
    is_shifted = any(
        each.function == "smooth" or each.function not in FILLS for each in visit.windows
    )
    slid = all(
        each.function in ("sequence", "shift") and each.reach.first == each.reach.last
        for each in visit.windows
    )
    if is_shifted and not (slid and visit.reach.last == label.offset):
        return False
    if label.offset and not is_shifted:
        return False
    # A join brings another row's label, unless the label itself came by that join.
    return not visit.spares_own_row and not any(
        isinstance(step.node, Lookup)
        and inner.node is step.node.inputs[0]
        and step.node.join not in label.joins
        and step.node.join.right is not None
        and (
            is_grouped(step.node.join.right)
            or not isinstance(visit.node, Source)
            or not _by_row_key(step.node)
        )
        for inner, step in pairwise(visit.path())
    )


def _is_spare_key(visit: Visit) -> bool:
    """Two tables of the same rows are often joined on their label as well as their id."""
    return any(
        isinstance(step.node, Lookup)
        and inner.node in step.node.inputs[1:]
        and any(
            vocabulary.is_key(getattr(plain(key), "column", None) or "")
            for key in step.node.inputs[1:]
        )
        for inner, step in pairwise(visit.path())
    )


def _by_row_key(lookup: Lookup) -> bool:
    is_other_table = are_unrelated(lookup.join.left, lookup.join.right)
    return is_by_row_id(lookup) or (is_other_table and len(lookup.inputs) == 2)


ERRORS = frozenset(["error", "err", "residual", "resid", "correct"])  # of a prediction
PASSING = ("same", "cast", "maybe", "numeric", "either", "part", "apply", "array")


def _computes(node: Node) -> bool:
    return (
        isinstance(node, Map)
        and node.op not in (*PASSING, "selected", "aligned")
        and not node.wide
        and node.narrowed is None
    )


def _is_sure(visit: Visit, label: Label, model: Model | None) -> bool:
    node = visit.node
    certainties = {"exact" if _is_repaired(visit, label) else visit.certainty}
    certainties.add(getattr(node, "certainty", "exact"))
    if is_op(node, "maybe", "numeric"):
        return False
    is_dropped = model is not None and any(s.column in model.dropped for s in label.sources)
    if is_dropped and getattr(node, "column", "") is None and _is_copy(visit):
        return False  # a second, unnamed copy is more often a misreading than a leak
    is_number = (model and model.regression) or visit.passes("/", "*", "-")
    if "unknown" in certainties or ("numeric" in certainties and not is_number):
        return False
    if node.rows is not None and is_written_out(node.rows):
        return False  # labels that are made up from made-up features
    if not isinstance(node, Source):
        is_vague = any(not _is_named(each) for each in label.sources)
        return not is_vague and not getattr(node, "opaque", False)
    if node.column is not None and not _is_named(node):
        return False
    if model and len(model.labels) > 1 and vocabulary.is_key(node.column or ""):
        return False  # the index that was saved with the label
    return any(shares_table(node, s) and (s.column or node.column) for s in label.sources)


def _is_copy(visit: Visit) -> bool:
    """Whether it is passed on as it is, or only coded, as text columns are."""
    steps = [each.node for each in visit.path()]
    is_coded = any(getattr(each, "kind", "") == "encoder" for step in steps for each in step.inputs)
    return is_coded or all(op_of(step) in ("", "same", "either", "part") for step in steps)


def _is_named(source: Source) -> bool:
    name = source.column or "["
    return name != "[" and ("{" not in name or names_a_label(name))


def _finding(scene: Scene, use: Use, visit: Visit, derived: Node | None) -> Finding:
    name = use.label.name
    is_whole = getattr(visit.node, "column", "") is None and not isinstance(derived, Prediction)
    is_bare = derived is None or is_whole
    span = use.sink.span if derived is None or is_bare else derived.span
    trace = [Step(visit.node.span, "the label comes from here")]
    if derived is not None:
        trace.append(Step(derived.span, "used in a feature here"))
    return Finding(
        "target-in-features",
        use.severity,
        f"the label{name} is among the model's inputs"
        if is_bare
        else f"{feature_of(visit)} is computed from the label{name} of its own row",
        f"Drop{name.removeprefix(' made from') or ' the label'} from the features."
        if is_bare
        else "Compute it without the label or from earlier rows' labels, or leave it out.",
        span,
        (*trace, use.end),
    )
