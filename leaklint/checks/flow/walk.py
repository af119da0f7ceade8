"""Walks from features to their sources, keeping track of the rows and offsets that matter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from leaklint.lineage.amounts import form
from leaklint.lineage.graph import Prediction
from leaklint.lineage.nodes import (
    Certainty,
    Constant,
    Join,
    Lookup,
    Map,
    Node,
    Reach,
    Source,
    Statistic,
    Window,
)
from leaklint.lineage.predicates import compares_rows, is_op, origin
from leaklint.lineage.rows import (
    Pieces,
    Rows,
    Stacked,
    intersection,
    is_grouped,
    overlap,
    same_table,
    shared_pieces,
)

MOST_VARIANTS = 6
NEARBY = 5


@dataclass(eq=False, slots=True)
class Visit:
    """One way in which a node reaches a feature."""

    node: Node
    feature: str
    parent: Visit | None
    pieces: Pieces  # the rows on which the node's value is used
    own: Pieces  # the rows whose feature this is
    reach: Reach = Reach()  # noqa: RUF009
    windows: tuple[Window, ...] = ()  # from the feature inwards
    outer: Statistic | None = None  # the first statistic on the way in
    certainty: Certainty = "exact"
    spares_own_row: bool = False  # the row's own value is subtracted, or a join leaves it out

    def path(self) -> Iterator[Visit]:
        """Yield this visit and those that lead from it to the feature."""
        visit: Visit | None = self
        while visit is not None:
            yield visit
            visit = visit.parent

    def passes(self, *ops: str) -> bool:
        return any(is_op(each.node, *ops) for each in self.path())

    def to(self, node: Node) -> Visit:
        return Visit(
            node,
            self.feature,
            self,
            self.pieces,
            self.own,
            self.reach,
            self.windows,
            self.outer,
            self.certainty,
            self.spares_own_row,
        )


def walk(features: Mapping[str, Node], rows: Rows | None) -> list[Visit]:
    pieces: Pieces = rows.pieces if rows else frozenset()
    pending = [Visit(node, name, None, pieces, pieces) for name, node in features.items()][::-1]
    seen: dict[object, set[object]] = {}
    visits = []
    while pending:
        visits.append(visit := pending.pop())
        if not visit.node.inputs:
            continue
        # Every way that can change a verdict is followed, but only a few variants of each.
        last = visit.reach.last
        way = (visit.node, visit.windows[-1:], last < 0, last > 0, visit.outer is None)
        variants = seen.setdefault((way, visit.spares_own_row, visit.certainty), set())
        variant = (visit.pieces, last)
        if variant not in variants and len(variants) < MOST_VARIANTS:
            variants.add(variant)
            pending += reversed(_inwards(visit))
    return visits


def _inwards(visit: Visit) -> list[Visit]:
    node = visit.node
    inner = [visit.to(each) for each in node.inputs if not isinstance(each, Constant)]
    if node.rows is not None and visit.outer is None and node.rows.pieces is not visit.own:
        # A value that was computed for some rows only is given to no others.
        own = _narrowed(visit.own, node.rows.pieces)
        for each in inner:
            each.own = own
    if isinstance(node, Map):
        return _through_map(node, visit, inner)
    for each in inner:
        if isinstance(node, Window):
            each.reach, each.windows = visit.reach.then(node.reach), (*visit.windows, node)
        elif isinstance(node, Statistic):
            each.pieces, each.outer = node.learned_from.pieces, visit.outer or node
        elif isinstance(node, Lookup) and each.node is node.inputs[0]:
            _through_join(node.join, each)
    return [] if isinstance(node, Prediction) else inner


def _narrowed(own: Pieces, other: Pieces) -> Pieces:
    return shared_pieces(own, other) if overlap(own, other) else own


def _through_map(node: Map, visit: Visit, inner: list[Visit]) -> list[Visit]:
    if node.op == "part" and node.rows is not None and visit.pieces:
        pieces = intersection(visit.pieces, node.rows.pieces)
        for each in inner:
            each.pieces = pieces
        return inner if pieces else []
    if node.op == "either" and isinstance(node.rows, Stacked):
        parts = [v for v in inner if v.node.rows and overlap(visit.pieces, v.node.rows.pieces)]
        return parts or inner
    if node.op == "-" and len(inner) == 2 and _cancels(node.inputs[0], node.inputs[1]):
        inner[0].spares_own_row = True
        return inner[:1]
    if node.opaque or node.op == "maybe" or (node.op == "numeric" and visit.certainty == "exact"):
        for each in inner:
            each.certainty = "numeric" if node.op == "numeric" else "unknown"
    return inner


def _through_join(join: Join, visit: Visit) -> None:
    visit.spares_own_row |= join.as_of is not None or compares_rows(join.condition)
    right = join.right
    if right is not None and not is_grouped(right):
        visit.pieces = right.pieces
        is_related = any(same_table(a, b) for a in visit.own for b in right.pieces)
        visit.own = _narrowed(visit.own, right.pieces) if is_related else right.pieces


def _value(node: Node) -> object:
    """What a term adds up, looking through fills and one-row windows."""
    node = origin(node)
    while is_op(node, "fill") or (isinstance(node, Window) and node.function == "sum"):
        if not node.inputs or (isinstance(node, Window) and node.reach.last != 0):
            break
        node = origin(node.inputs[0])
    return node.column or node if isinstance(node, Source) else form(node)


def _cancels(total: Node, term: Node, depth: int = NEARBY, scaled: bool = False) -> bool:
    """Whether `total - term` takes the row's own value out of a sum that holds it."""
    total, rest = origin(total), origin(term)
    if is_op(total, "-") and is_op(rest, "-") and isinstance(rest.inputs[0], Constant):
        return _cancels(total.inputs[-1], rest.inputs[-1], depth - 1)  # of the other class
    if isinstance(total, Window | Statistic):
        is_sum = total.function == "sum" or (scaled and total.function == "mean")
        return is_sum and any(_value(each) == _value(term) for each in total.inputs[:1])
    return (
        depth > 0
        and is_op(total, "+", "*", "fill", "field")
        and any(
            _cancels(each, term, depth - 1, scaled or is_op(total, "*")) for each in total.inputs
        )
    )
