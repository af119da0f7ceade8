"""Finds the label statistics in features."""

from itertools import islice

from leaklint.checks.flow.labels import COUNTS, Label
from leaklint.checks.flow.traits import gives_every_label, is_relative
from leaklint.checks.flow.walk import Visit
from leaklint.lineage.nodes import Node, Statistic, Window, ancestry, plain
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import Filtered, Portion, Rows, overlap, steps_of

MOST_FORMULA_STEPS = 10


def is_of_label(statistic: Statistic, label: Label) -> bool:
    if statistic.kind == "selection" or statistic.function in COUNTS or statistic.negligible:
        return False
    return label.feeds(statistic) and (statistic.function != "frequency" or len(statistic.keys) > 1)


def is_encoding(statistic: Statistic, label: Label) -> bool:
    """Whether a statistic sums up the labels of each category."""
    if not statistic.keys or statistic.kind == "selection":
        return False
    if is_of_label(statistic, label):
        return True
    # Counting the rows of each class gives the same information.
    by_class = [key for key in statistic.keys if label.is_own(plain(key))]
    if by_class:
        return len(by_class) < len(statistic.keys)
    return statistic.function in (*COUNTS[:4], "frequency", "any") and is_by_class(statistic, label)


def is_of_one_category(statistic: Statistic, label: Label, rows: Rows) -> bool:
    """`y[X.soil == "clay"].mean()`, which encodes that category among these rows."""
    chosen = statistic.learned_from
    while isinstance(chosen, Portion):
        chosen = chosen.chosen
    if statistic.keys or statistic.function not in ("mean", "median"):
        return False
    return (
        isinstance(chosen, Filtered)
        and is_op(chosen.predicate, "==")
        and chosen not in steps_of(rows.pieces)
        and not is_by_class(statistic, label)
        and label.feeds(statistic, surely=True)
    )


def is_by_class(statistic: Statistic, label: Label) -> bool:
    return all(
        any(
            isinstance(s, Filtered) and any(map(label.is_own, _compared(s.predicate)))
            for s in steps
        )
        for _, steps in statistic.learned_from.pieces
    )


def _compared(predicate: Node) -> list[Node]:
    test = plain(predicate)
    if is_op(test, "and"):
        return [each for part in test.inputs for each in _compared(part)]
    return [plain(each) for each in test.inputs] if is_op(test, "==", "not") else [test]


def holds_own_label(statistic: Statistic, visit: Visit) -> bool:
    return (
        visit.outer is None
        and not visit.spares_own_row
        and visit.reach.last >= 0
        and overlap(visit.own, statistic.learned_from.pieces)
        and not is_relative(statistic, visit.own)
        and not (
            gives_every_label(visit) if statistic.function == "mean" else visit.passes("labels")
        )
    )


def encodings_beside(visit: Visit, label: Label) -> list[Statistic | Window]:
    """The sums or means of the label that meet a value in one formula."""
    for step in islice(visit.path(), 1, MOST_FORMULA_STEPS):
        if getattr(step.node, "op", "") in ("array", "apply"):
            break
        found: list[Statistic | Window] = [
            node
            for node in islice(ancestry([step.node]), 200)
            if (isinstance(node, Statistic) and is_encoding(node, label))
            or (isinstance(node, Window) and node.function not in COUNTS and _rolls(node, label))
        ]
        if found:
            return found
    return []


def _rolls(window: Window, label: Label) -> bool:
    inner = (each for each in ancestry([window]) if isinstance(each, Window))
    return window.function != "sequence" and any(map(label.feeds, islice(inner, 3)))
