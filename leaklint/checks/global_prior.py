"""A smoothing prior or a fallback that includes the rows being encoded."""

from collections.abc import Iterator, Sequence
from itertools import islice

from leaklint.checks.flow.encodings import (
    MOST_FORMULA_STEPS,
    encodings_beside,
    holds_own_label,
)
from leaklint.checks.flow.labels import Label
from leaklint.checks.flow.scene import Scene, Use, feature_of, name_of
from leaklint.checks.flow.traits import applied_at
from leaklint.checks.flow.walk import Visit
from leaklint.findings import Finding, Step
from leaklint.lineage.nodes import Constant, Node, Statistic
from leaklint.lineage.predicates import is_op, origin


def check(scene: Scene) -> Iterator[Finding]:
    tested = [each.testing for each in scene.holdouts if each.testing]
    for use in (*scene.trained, *tested, *scene.stored):
        for prior, visit in use.statistics:
            if prior.keys or prior.function not in ("mean", "sum", "median"):
                continue
            if not any(_is_label(each, use.label) for each in prior.inputs) or not holds_own_label(
                prior, visit
            ):
                continue
            # What fills a column before it is rolled is no prior of that window.
            beside = [
                each for each in encodings_beside(visit, use.label) if each not in visit.windows
            ]
            # An encoding that holds the row's own label is the greater fault, and is reported.
            is_worse = any(s in beside and holds_own_label(s, way) for s, way in use.statistics)
            is_lag = all(each.function == "shift" for each in beside)
            if not is_worse and (not is_lag or _is_smoothing(visit)):
                yield _finding(scene, use, visit, beside)


def _is_label(node: Node, label: Label) -> bool:
    while is_op(node := origin(node), "fill", "log", "log1p") or _is_class_test(node):
        node = node.inputs[0]
    return label.is_own(node)


def _is_class_test(node: Node) -> bool:
    return is_op(node, "==", "if") and all(isinstance(each, Constant) for each in node.inputs[1:])


def _is_smoothing(visit: Visit) -> bool:
    """Whether the value is weighted, added to something and divided, in that order."""
    ops = (getattr(each.node, "op", "") for each in islice(visit.path(), MOST_FORMULA_STEPS))
    return all(step in ops for step in "*+/")


def _finding(scene: Scene, use: Use, visit: Visit, beside: Sequence[Node]) -> Finding:
    prior = visit.node.span
    blend = visit.parent.node.span if visit.parent else prior
    fold = next((each.learned_from for each in beside if isinstance(each, Statistic)), None)
    source = name_of(fold, "the fitting fold") if fold else "the earlier rows"
    return Finding(
        "global-prior",
        use.severity,
        f"the prior {scene.quote(prior)} includes the labels of the rows that "
        f"{feature_of(visit)} is computed for, and outweighs a rare category",
        f"Average the label{use.label.name} over {source}, as the category's statistic does. "
        "A constant is safe too.",
        prior,
        (
            Step(prior, "prior learned here"),
            *(Step(each.span, "category statistic learned here") for each in beside[:1]),
            Step(blend, "blended here"),
            Step(applied_at(visit), "applied here"),
            use.end,
        ),
    )
