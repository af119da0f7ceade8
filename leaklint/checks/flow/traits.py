"""What a statistic reads, and how it reaches a feature."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import islice, pairwise

from leaklint.checks.flow.walk import Visit
from leaklint.lineage.nodes import Constant, Node, Parameter, Statistic, ancestry, plain
from leaklint.lineage.predicates import (
    columns_in,
    compares_rows,
    conjuncts,
    is_op,
    value_sources,
)
from leaklint.lineage.rows import (
    Filtered,
    Joined,
    Pieces,
    Reworked,
    Rows,
    is_grouped,
    lineage_of,
    steps_of,
)
from leaklint.lineage.span import Span


def applied_at(visit: Visit) -> Span:
    """Where a statistic meets the rows."""
    users = (each.node for each in islice(visit.path(), 1, None))
    return next((n.span for n in users if n.rows and not is_grouped(n.rows)), visit.node.span)


def _is_per_row(step: Rows) -> bool:
    if isinstance(step, Filtered) and step.is_relative:
        return True
    if isinstance(step, Filtered) and step.ends is not None:
        lower, upper, _ = step.predicate.inputs
        is_last = isinstance(lower, Constant) and lower.value == -1
        moves = any(isinstance(node, Parameter) and node.is_counter for node in ancestry([lower]))
        return (is_last or moves) and isinstance(upper, Constant) and upper.value is None
    if isinstance(step, Filtered | Joined):
        return compares_rows(step.predicate if isinstance(step, Filtered) else step.join.condition)
    return isinstance(step, Reworked) and step.how == "one by one"


def is_relative(statistic: Statistic, rows: Pieces = frozenset()) -> bool:
    """Whether each of the rows gets its own set to learn from, such as the earlier ones."""
    shared = {step for step in steps_of(rows) if isinstance(step, Filtered) and step.ends is None}
    return any(
        _is_per_row(step) for step in steps_of(statistic.learned_from.pieces) if step not in shared
    ) or any(
        getattr(each, "op", "") == "if" and compares_rows(each.inputs[0])
        for each in statistic.inputs
    )


def sums_up_events(statistic: Statistic, rows: Rows) -> bool:
    """Whether a statistic is over what a join brought to each row, and not over other rows."""
    joins = {s for s in steps_of(statistic.learned_from.pieces) if isinstance(s, Joined)}
    return bool(statistic.keys) and not joins <= set(steps_of(rows.pieces))


@lru_cache(maxsize=1024)
def key_names(statistic: Statistic) -> frozenset[str]:
    return statistic.key_names.union(*map(columns_in, statistic.keys))


def reads_only(statistic: Statistic, is_wanted: Callable[[str], bool]) -> bool:
    sources = list(value_sources(statistic.inputs))
    return bool(sources) and all(is_wanted(node.column or "") for node in sources)


def is_guard(statistic: Statistic) -> bool:
    """Whether any or all rows are so is one bit, which code asks to be safe."""
    return statistic.function in ("any", "all") and not statistic.keys


def is_fill_value(visit: Visit) -> bool:
    return visit.outer is None and fills_gaps(visit)


def fills_gaps(visit: Visit) -> bool:
    return any(_fills_with(outer.node, inner.node) for inner, outer in pairwise(visit.path()))


def _fills_with(step: Node, value: Node) -> bool:
    if is_op(step, "if") and len(step.inputs) == 2 and value is step.inputs[1]:  # `.loc[gaps] =`
        return any(is_op(plain(each), "isnull") for each in conjuncts(plain(step.inputs[0])))
    return is_op(step, "fill") and value is not step.inputs[0]


def gives_every_label(visit: Visit) -> bool:
    """Whether a summary's index is read whole, and not cut down to the commonest categories."""
    return any(
        is_op(node := each.node, "labels")
        and not (node.rows and any(isinstance(step, Filtered) for step in lineage_of(node.rows)))
        for each in visit.path()
    )
