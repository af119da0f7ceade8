"""Tells which nodes are the label, which it is made from, and how far ahead it lies."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice

from leaklint.checks.flow.walk import walk
from leaklint.lineage.amounts import amount
from leaklint.lineage.names import names_a_label, shown
from leaklint.lineage.nodes import (
    Constant,
    Join,
    Lookup,
    Map,
    Node,
    Outer,
    Parameter,
    Reach,
    Source,
    Statistic,
    Window,
    ancestry,
)
from leaklint.lineage.predicates import MIRRORED, compares_rows, is_op, origin
from leaklint.lineage.rows import Filtered, Joined, steps_of
from leaklint.lineage.vocabulary import is_prediction_time

MOST_LABEL_NODES = 2_000


def _is_single(node: Node) -> bool:
    """One value for all rows, which tells no row from another."""
    if isinstance(node, Statistic):
        return node.rows is None and not node.keys
    return isinstance(node, Constant | Parameter)


def _is_blurred(node: Node) -> bool:
    """Whether a value is only known to be some part of its input."""
    return isinstance(node, Map) and (
        node.op in ("field", "length")
        or (node.op == "item" and node.rows is not None and len(node.inputs) == 2)  # of a record
        or (
            node.opaque and len(node.inputs) == 1 and not isinstance(origin(node.inputs[0]), Source)
        )
    )


def _row_inputs(node: Node) -> list[Node]:
    """The inputs through which a value is the same row's."""
    if isinstance(node, Lookup) or (
        isinstance(node, Window) and node.function in ("sequence", "ffill", "bfill")
    ):
        return list(node.inputs[:1])
    if is_op(node, "apply", "selected"):
        return list(node.inputs[:1])
    if is_op(node, "in") and len(node.inputs) == 2 and node.inputs[1].rows is not None:
        return []  # whether a key is among other rows is not told by the key
    if isinstance(node, Outer) or (isinstance(node, Map) and not _is_blurred(node)):
        return [each for each in node.inputs if not _is_single(each)]
    return []


def _same_row(node: Node) -> list[Node]:
    found, seen = [node], {node}
    for each in islice(found, MOST_LABEL_NODES):
        fresh = [earlier for earlier in dict.fromkeys(_row_inputs(each)) if earlier not in seen]
        seen.update(fresh)
        found += fresh
    return found[:MOST_LABEL_NODES]


def _key(node: Node) -> object:
    return (node.column or "").lower() or node.rows if isinstance(node, Source) else node


def _named_instead(nodes: Sequence[Node], sources: Sequence[Source]) -> list[Source]:
    """A label that is taken by position is the one column of its table that is named like one."""
    if any((each.column or "[")[0] != "[" for each in sources) or len(nodes) != 1:
        return []
    steps = _same_row(nodes[0])
    by_place = (n for n in steps if is_op(n, "field") or getattr(n, "column", "") == "[-1]")
    read = (each.rows for each in ancestry(by_place) if isinstance(each, Source))
    tables = {piece.table for rows in read if rows for piece in rows.pieces}
    named = [s for table in tables for name, s in table.columns.items() if names_a_label(name)]
    is_coordinate = any(name.lower() == "x" for table in tables for name in table.columns)
    return named if len(named) == 1 and not is_coordinate else []


class Label:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes: set[Node] = set()
        self.sources: list[Source] = []  # the columns that are the label under another coding
        self.ingredients: list[Source] = []
        self.offset: float = 0  # from a sliding window's start to the row of its label
        self.horizon = Reach()
        self.lead: Node | None = None  # the step that looks ahead
        self.joins: set[Join] = set()  # those that bring it to its rows
        self._fed: dict[tuple[tuple[Node, ...], bool], bool] = {}
        for node in nodes:
            self._add_own(node)
        self.sources += _named_instead(nodes, self.sources)
        self._add_ingredients(nodes)

    def __bool__(self) -> bool:
        return bool(self.nodes)

    def _add_own(self, node: Node) -> None:
        steps = _same_row(node)
        bases = [each for each in steps if not _row_inputs(each) and not _is_single(each)]
        bases = [each for each in bases if not isinstance(each, Map) or _is_blurred(each)]
        if len({_key(each) for each in bases}) > 1:
            steps = [node]
            while len(inputs := set(_row_inputs(steps[-1]))) == 1:
                steps.append(inputs.pop())
            steps += [b for b in bases if isinstance(b, Source) and names_a_label(b.column or "")]
        carriers = set(bases)
        for each in reversed(steps):
            if not carriers.isdisjoint(each.inputs):
                carriers.add(each)
        self.nodes.update(each for each in steps if each in carriers or each is node)
        self.sources += [each for each in steps if isinstance(each, Source)]

    def _add_ingredients(self, nodes: Sequence[Node]) -> None:
        for visit in walk({str(at): node for at, node in enumerate(nodes)}, None):
            found = visit.node
            if isinstance(found, Lookup) and visit.outer is None:
                self.joins.add(found.join)
            days = _days_ahead(found) if isinstance(found, Lookup) else _deadline(found)
            if days > self.horizon.last:
                self.horizon, self.lead = Reach(0, days, "days"), found
            if visit.outer is not None or not isinstance(found, Source | Statistic):
                continue
            if isinstance(found, Source):
                self.ingredients.append(found)
            slid = sum(each.reach.first for each in visit.windows if each.function == "sequence")
            self.offset = max(self.offset, slid)
            # A bucket is one row, and a fill changes only the gaps.
            moves = [each for each in visit.windows if each.function not in (*FILLS, "bucket")]
            leads = [each for each in moves if each.reach.last > 0]
            last = round(sum(each.reach.last for each in moves) - slid, 6)
            if leads and last > self.horizon.last:
                self.horizon = Reach(0, last, visit.reach.unit)
                self.lead = leads[0]

    @property
    def is_ahead(self) -> bool:
        return self.horizon.last > 0

    @property
    def name(self) -> str:
        """For messages, with a leading space."""
        names = [s.column for s in self.sources if s.column and not s.column.startswith("[")]
        is_derived = any(is_op(node, "if", "isnull", "notnull", *MIRRORED) for node in self.nodes)
        return f"{' made from' * is_derived} `{shown(names[0])}`" if names else ""

    def is_own(self, node: Node) -> bool:
        return node in self.nodes or _is_among(node, self.sources)

    def is_ingredient(self, node: Node) -> bool:
        return _is_among(node, self.ingredients)

    def feeds(self, statistic: Statistic | Window, *, surely: bool = False) -> bool:
        """Whether a statistic is one of the label, which an unknown selection may have left out."""
        if getattr(statistic, "supervised", False):
            return True
        key = (statistic.inputs, surely)
        if key not in self._fed:
            self._fed[key] = self._is_carried_by(*key)
        return self._fed[key]

    def _is_carried_by(self, nodes: tuple[Node, ...], surely: bool) -> bool:
        pending, seen = list(nodes), set(nodes)
        while pending and len(seen) < MOST_LABEL_NODES:
            node = pending.pop()
            if self.is_own(node):
                return True
            if not is_op(node, "isnull", "notnull") and not (surely and is_op(node, "maybe")):
                fresh = [each for each in _carried(node) if each not in seen]
                seen.update(fresh)
                pending += fresh
        return False


FILLS = ("ffill", "bfill", "interpolate", "smooth")


def _carried(node: Node) -> Sequence[Node]:
    if isinstance(node, Map):
        if node.opaque and node.op == "field":
            return ()
        return node.inputs[:1] if node.op in ("apply", "selected", "fill") else node.inputs
    if isinstance(node, Statistic):
        return node.inputs if node.keys and node.function not in COUNTS else ()
    return node.inputs[:1] if isinstance(node, Lookup | Outer) else ()


COUNTS = ("count", "size", "unique", "set", "nunique")


def _is_among(node: Node, sources: Sequence[Source]) -> bool:
    if not isinstance(node, Source):
        return False
    for source in sources:
        name, is_here = source.column, shares_table(node, source)
        if name is None:
            found = is_here and node.column is None and node.excluded == source.excluded
            found = found and node.certainty == "exact" and not source.excluded
        elif node.column is None:
            # A dummy column is named after the column that it codes.
            is_left_out = any(_spelling(name).startswith(_spelling(e)) for e in node.excluded)
            found = is_here and not is_left_out and node.certainty != "unknown"
            # A column whose name is unknown is surely there only if none was left out.
            is_whole = not node.excluded and node.certainty == "exact"
            found = found and (name[:1] not in "[{" or is_whole)
        else:
            found = name.lower() == node.column.lower() and (is_here or name[:1] != "[")
        if found:
            return True
    return False


@lru_cache(maxsize=8192)
def _spelling(name: str) -> str:
    """The same for `Sale Price` and `sale_price`, as the columns may have been renamed."""
    return re.sub(r"[\W_]+", "_", f"_{name.lower()}_")


def shares_table(a: Node, b: Node) -> bool:
    if a.rows is None or b.rows is None:
        return False
    return any(x.table is y.table for x in a.rows.pieces for y in b.rows.pieces)


def _days_ahead(lookup: Lookup) -> float:
    """Read the label's horizon from a bound such as `event.time <= snapshot + 30 days`."""
    inner = origin(lookup)
    rows = inner.learned_from if isinstance(inner, Statistic) else None
    conditions = [lookup.join.condition] + [
        step.predicate if isinstance(step, Filtered) else step.join.condition
        for step in (steps_of(rows.pieces) if rows else ())
        if isinstance(step, Filtered | Joined)
    ]
    ends = [
        test.inputs[1] if is_op(test, "<", "<=") else test.inputs[0]
        for test in islice(ancestry(filter(None, conditions)), MOST_LABEL_NODES)
        if is_op(test, "<", "<=", ">", ">=") and compares_rows(test)
    ]
    return max((amount(end).offset for end in ends), default=0)


def _deadline(test: Node) -> float:
    """The days in a test of one row's own times, such as `closed_at <= snapshot + 90 days`."""
    if not is_op(test, "<", "<=", ">", ">="):
        return 0
    ends = (amount(each) for each in test.inputs)
    return max(
        (e.offset for e in ends if is_prediction_time(getattr(e.base, "column", None) or "")),
        default=0,
    )
