"""Tells when a statistic reaches the held-out rows through a grouping or a join."""

from __future__ import annotations

from leaklint.checks.flow.scene import Holdout
from leaklint.checks.flow.traits import (
    fills_gaps,
    key_names,
)
from leaklint.checks.flow.walk import Visit
from leaklint.lineage import vocabulary
from leaklint.lineage.nodes import Lookup, Statistic
from leaklint.lineage.predicates import (
    columns_in,
    is_by_row_id,
)
from leaklint.lineage.rows import (
    Grouped,
    Rows,
    covers,
    is_grouped,
    is_ordered_cut,
    lineage_of,
    tables_behind,
)


def spans_groups(statistic: Statistic, visit: Visit, holdout: Holdout) -> bool:
    """The split is of groups, and the statistic is learned from the rows of all of them."""
    groups = next((p.table for p in holdout.held.pieces if isinstance(p.table, Grouped)), None)
    if groups is None or all(piece.table is not groups for piece in holdout.trained.pieces):
        return False
    if not covers(statistic.learned_from.pieces, groups.parent.pieces):
        return False
    if not statistic.keys:
        return statistic.made_at is not None or fills_gaps(visit)
    cut_by = frozenset().union(*(cut.basis for cut in holdout.cuts if is_ordered_cut(cut)))
    names = frozenset().union(*map(columns_in, groups.keys))
    return bool(cut_by & names) and bool(key_names(statistic)) and key_names(statistic) < names


def fills_before_grouping(statistic: Statistic, visit: Visit, holdout: Holdout) -> bool:
    """The test file fills its own gaps, and is then summed up into the rows that are predicted."""
    if statistic.keys or not is_grouped(holdout.held) or not fills_gaps(visit):
        return False
    tables = tables_behind(statistic.learned_from)
    is_own = tables <= tables_behind(holdout.held) and all(each.role == "test" for each in tables)
    return is_own and tables.isdisjoint(tables_behind(holdout.trained))


def spans_joined_examples(statistic: Statistic, visit: Visit, holdout: Holdout) -> bool:
    """A table that brings the label, or more of each row's own facts, holds the examples too."""
    if statistic.keys:
        return False
    lookups = (each.node for each in visit.path() if isinstance(each.node, Lookup))
    joins = [(join, join.right) for join in holdout.training.label.joins]
    joins += [(each.join, _examples_behind(each, statistic, visit)) for each in lookups]
    return any(
        join.left
        and rows
        and not is_grouped(rows)
        and covers(statistic.learned_from.pieces, rows.pieces)
        and covers(join.left.pieces, holdout.held.pieces | holdout.trained.pieces)
        for join, rows in joins
    )


def _examples_behind(lookup: Lookup, statistic: Statistic, visit: Visit) -> Rows | None:
    """The joined rows, where they are the examples' own, and not those of places or products."""
    right = lookup.join.right
    if right is None or is_by_row_id(lookup):
        return right
    if statistic.made_at is None and not fills_gaps(visit):
        return None
    *_, table = lineage_of(right)
    if isinstance(table, Grouped):  # each example's events, summed up
        keys = frozenset().union(*map(columns_in, table.keys))
        owners = tables_behind(lookup.join.left) if lookup.join.left else ()
        is_own = any(
            owner.role == "train" or vocabulary.names_row_of(key, owner.name)
            for key in filter(vocabulary.is_key, keys)
            for owner in owners
        )
        return table.parent if is_own else None
    return right if getattr(table, "role", None) == "train" else None


def spans_series(statistic: Statistic, visit: Visit, holdout: Holdout) -> bool:
    """It is learned from all of another series, whose later part is joined to the held-out rows."""
    learned = statistic.learned_from.pieces
    if statistic.keys or visit.outer or not all(piece.table.in_time_order for piece in learned):
        return False
    joins = (each.node.join for each in visit.path() if isinstance(each.node, Lookup))
    return holdout.is_by_order and any(
        join.left
        and join.right
        and covers(learned, join.right.pieces)
        and holdout.is_seen_by(join.left)
        for join in joins
    )
