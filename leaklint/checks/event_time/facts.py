"""The inequalities that filters and joins put on times, and the bounds that follow from them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from leaklint.checks.event_time.terms import (
    CALENDAR,
    Branch,
    Path,
    Place,
    Sum,
    Sums,
    Term,
    is_time,
    source_place,
    step_into,
)
from leaklint.lineage import vocabulary
from leaklint.lineage.nodes import (
    Constant,
    Join,
    Lookup,
    Map,
    Node,
    Outer,
    Parameter,
    Source,
    Statistic,
    Window,
    ancestry,
)
from leaklint.lineage.predicates import (
    COMPARISONS,
    OPPOSITE,
    UNCHANGED,
    columns_in,
    is_op,
    is_zero,
    origin,
)
from leaklint.lineage.rows import (
    Filtered,
    Grouped,
    Joined,
    Reworked,
    Rows,
    Stacked,
    Subset,
    Table,
    lineage_of,
)
from leaklint.lineage.span import Span

MOST_HOPS = 6
MOST_REACHED = 60
MOST_ROW_SETS = 5000
MOST_DEPTH = 40


class Edge(NamedTuple):
    """`low <= high + days`, where either side may have been cut to the start of a period."""

    low: Term
    high: Term
    days: float
    span: Span
    is_strict: bool = False
    is_equality: bool = False
    is_vague: bool = False
    low_floor: float = 0
    high_floor: float = 0


class Bound(NamedTuple):
    """A chain of edges, from the lowest time to the highest."""

    edges: tuple[Edge, ...]

    @property
    def days(self) -> float:
        return round(sum(edge.days for edge in self.edges), 9)

    @property
    def is_strict(self) -> bool:
        return any(edge.is_strict for edge in self.edges)

    @property
    def is_vague(self) -> bool:
        return any(edge.is_vague for edge in self.edges)

    @property
    def period(self) -> float:
        """How far the lowest time can lie past the value that was compared."""
        return max(edge.low_floor for edge in self.edges)

    @property
    def looseness(self) -> tuple[float, bool]:
        return (self.days + self.period, not self.is_strict)


class Guard(NamedTuple):
    condition: Node
    path: Path
    holds: bool = True


@dataclass(slots=True)
class Layer:
    above: dict[Term, list[Edge]] = field(default_factory=lambda: defaultdict(list))
    below: dict[Term, list[Edge]] = field(default_factory=lambda: defaultdict(list))
    # Rows that are chosen by their rank in some column: the column, and where that happens.
    ranked: dict[Term, Span] = field(default_factory=dict)
    earliest: list[Span] = field(default_factory=list)  # the rankings that start at the first row
    unset: dict[Term, Span] = field(default_factory=dict)  # the columns that must be null
    unequal: set[Term] = field(default_factory=set)  # the columns under a `!=`
    unreadable: list[Path] = field(default_factory=list)  # conditions that come from outside
    done: set[tuple[object, Path]] = field(default_factory=set)

    def add(self, edges: Iterable[Edge]) -> None:
        for edge in edges:
            self.above[edge.low].append(edge)
            self.below[edge.high].append(edge)


class Facts:
    """What holds for every row of one finished table."""

    def __init__(self) -> None:
        self.shared = Layer()
        self.sums = Sums(self.add_join)
        self.is_complete = True
        self.grouped: set[Path] = set()  # where the rows are groups
        self.ends: set[Term] = set()  # the prediction rows' own times, past which no chain leads
        self._bounds: dict[object, dict[Term, Bound]] = {}
        self._wholes: dict[Term, Term] = {}  # a column of one branch, and that of the whole stack

    def add_rows(self, rows: Rows | None, path: Path, layer: Layer | None = None) -> None:
        layer = layer or self.shared
        is_input = bool(path)  # to an aggregate or a join, and not the finished rows
        while rows and (rows, path) not in layer.done and (rows, path) not in self.shared.done:
            if len(self.shared.done) > MOST_ROW_SETS or len(path) > MOST_DEPTH:
                self.is_complete = False
                return
            layer.done.add((rows, path))
            if isinstance(rows, Filtered) and _takes_last(rows.predicate):
                self._add_ranking(_sort_keys(rows), path, rows.span, layer)
            elif isinstance(rows, Filtered) and is_op(rows.predicate, "slice"):
                layer.unreadable += [path] if is_input else []
            elif isinstance(rows, Filtered):
                self.add_guard(Guard(rows.predicate, path), layer)
            elif isinstance(rows, Joined):
                self.add_join(rows.join, path)
            elif isinstance(rows, Reworked) and rows.how == "deduplicated" and _picks_one(rows):
                self._add_ranking(_sort_keys(rows), path, rows.span, layer)
            elif isinstance(rows, Stacked):
                for position, part in enumerate(rows.parts):
                    self.add_rows(part, (*path, Branch(rows, position)), layer)
            elif isinstance(rows, Grouped):
                is_input = True
                self.grouped.add(path)
            rows = rows.parent if isinstance(rows, Subset | Grouped) else None

    def add_join(self, join: Join, path: Path) -> None:
        if (join, path) in self.shared.done:
            return
        self.shared.done.add((join, path))
        if join.is_by_expression:
            own = {place.table for place in places_under(join.left, path)}
            for place in places_under(join.right, (*path, join)):
                if place.table not in own:
                    self.sums.joined.setdefault(Place(path, place.table), place)
        if join.condition is not None:
            self.add_guard(Guard(join.condition, path), self.shared, _is_bare(join) and join)
        self.add_rows(join.right, (*path, join))

    def add_guard(self, guard: Guard, layer: Layer, join: Join | bool = False) -> None:
        layer.add(self._edges(guard, layer, join if isinstance(join, Join) else None, 0))

    def add_equality(self, a: Sum, b: Sum, span: Span, layer: Layer) -> None:
        layer.add(_compared("==", a, b, span))

    def _edges(self, guard: Guard, layer: Layer, join: Join | None, depth: int) -> list[Edge]:
        node, path, holds = guard
        while isinstance(node, Lookup | Outer) or is_op(node, *UNCHANGED):
            path = step_into(node, path) if isinstance(node, Lookup | Outer) else path
            node = node.inputs[0]
        if isinstance(node, Parameter) or (isinstance(node, Map) and node.opaque):
            layer.unreadable.append(path)
        if isinstance(node, Source):
            self.sums.of(node, path)  # shows that the table has this column
        if not isinstance(node, Map) or not node.inputs or depth > MOST_DEPTH:
            return []

        def within(part: Node, still_holds: bool = holds) -> list[Edge]:
            return self._edges(Guard(part, path, still_holds), layer, join, depth + 1)

        first = node.inputs[0]
        if node.op == "not":
            return within(first, not holds)
        if node.op in ("and", "or"):
            if (node.op == "and") == holds:
                return [edge for part in node.inputs for edge in within(part)]
            # `x IS NULL OR ...` only lets through the rows that an outer join made up.
            options = [within(part) for part in node.inputs if not is_op(part, "isnull")]
            return _common(options)
        if node.op == "if" and (flag := _flag(node)) is not None:
            return within(first, holds == flag)
        if node.op == "fill" and is_op(origin(first), "and", *COMPARISONS):
            return within(first) if holds and all(map(is_zero, node.inputs[1:])) else []
        if node.op == "in" and holds and len(node.inputs) > 2:
            tests = (Map(span=node.span, op="==", inputs=(first, n)) for n in node.inputs[1:])
            return _common([within(test) for test in tests])
        if node.op in ("<", "<=", ">", ">=") and all(is_op(n, "tuple") for n in node.inputs):
            leading = tuple(each.inputs[0] for each in node.inputs if each.inputs)
            return within(Map(span=node.span, op=node.op, inputs=leading))
        if node.op not in (*COMPARISONS, "in", "if") and sum(map(is_time, node.inputs)) > 1:
            layer.unreadable.append(path)  # a function of the user's that relates two times
        if node.op == "top":
            self._add_ranking(node.inputs, path, node.span, layer)
        if node.op == "isnull" and (term := self.sums.of(first, path).term) and holds:
            layer.unset[term] = node.span
        if node.op not in COMPARISONS or len(node.inputs) != 2:
            return []
        op, second = node.op if holds else OPPOSITE[node.op], node.inputs[1]
        value = getattr(origin(second), "value", None)
        if op == "==" and value in (0, 1) and is_op(origin(first), "if", "and", *COMPARISONS):
            return within(first, bool(value))
        sides = _side_paths(node, path, join)
        a, b = (self.sums.of(each, side) for each, side in zip(node.inputs, sides, strict=True))
        for term in (*a.factors, *b.factors):
            if op == "!=":
                layer.unequal.add(term)
            if isinstance(term.owner, Window) and term.owner.function == "count":
                self._add_ranking(term.owner.order, term.path, term.owner.span, layer)
                layer.earliest += [term.owner.span] if term.owner.reach.last <= 0 else []
            elif isinstance(term.owner, Statistic) and term.owner.function in ("max", "rank"):
                self._add_ranking(term.owner.inputs, term.path, term.owner.span, layer)
        return list(_compared(op, a, b, node.span))

    def _add_ranking(self, order: Iterable[Node], path: Path, span: Span, layer: Layer) -> None:
        for key in order:
            if term := self.sums.of(key, path).term:
                layer.ranked.setdefault(term, span)

    def settle(self) -> None:
        """Relate each computed time to its inputs."""
        while self.sums.combined:
            term, node = self.sums.combined.pop()
            self._bounds.clear()
            function = node.function if isinstance(node, Statistic) else ""
            if function in ("min", "max") and isinstance(node.rows, Grouped) and node.inputs:
                # It is the time of one of the rows, so whatever bounds them bounds it.
                self.add_rows(node.rows, term.path)
                value = self.sums.of(node.inputs[0], term.path)
                self.shared.add(_compared(">=", value, Sum({term: 1}), node.span))
            is_latest = function == "max"
            for position, part in enumerate(node.inputs):
                if is_op(node, "either"):
                    branch = self.sums.of(part, branch_path(node, position, term.path)).term
                    if branch and not isinstance(branch.owner, str):
                        self._wholes[branch] = term
                elif is_op(node, "greatest") or (is_latest and isinstance(node.rows, Grouped)):
                    value = self.sums.of(part, term.path)
                    self.shared.add(_compared("<=", value, Sum({term: 1}), node.span))
                elif is_op(node, "least"):
                    value = self.sums.of(part, term.path)
                    self.shared.add(_compared(">=", value, Sum({term: 1}), node.span))

    def edges(self, term: Term, layers: Iterable[Layer], *, upward: bool) -> Iterator[Edge]:
        names = [term]
        while names[-1] in self._wholes and len(names) < MOST_DEPTH:
            names.append(self._wholes[names[-1]])
        for layer in (self.shared, *layers):
            for name in names:
                yield from (layer.above if upward else layer.below).get(name, ())

    def bounds(self, start: Term, layers: list[Layer], *, upward: bool) -> dict[Term, Bound]:
        """The tightest chain from a time to each time that it cannot exceed, or fall short of."""
        self.settle()
        key = (start, upward, len(self.shared.done), *(id(each) for each in layers if each.above))
        if key not in self._bounds:
            self._bounds[key] = self._search(start, layers, upward)
        return self._bounds[key]

    def _search(self, start: Term, layers: list[Layer], upward: bool) -> dict[Term, Bound]:
        best: dict[Term, Bound] = {}
        frontier = {start: Bound(())}
        for _ in range(MOST_HOPS):
            reached = {}
            for term, chain in frontier.items():
                for edge in self.edges(term, layers, upward=upward):
                    end = edge.high if upward else edge.low
                    if isinstance(term.owner, str) and end.place and end not in self.ends:
                        continue  # a date that ends one window starts others
                    if end == start or any(end in known[:2] for known in chain.edges):
                        continue
                    longer = Bound((*chain.edges, edge) if upward else (edge, *chain.edges))
                    if end not in best or longer.looseness < best[end].looseness:
                        best[end] = reached[end] = longer
            if len(best) > MOST_REACHED:
                break  # hundreds of joins on one date: the near ends have been found
            frontier = {end: chain for end, chain in reached.items() if end not in self.ends}
        return best

    def terms_at(self, place: Place) -> list[Term]:
        return list(self.sums.at.get(place, ()))


def branch_path(either: Node, position: int, path: Path) -> Path:
    is_stack = is_op(either.inputs[position], "part")
    return (*path, Branch(either.rows, position)) if is_stack else path


def places_under(rows: Rows | None, path: Path) -> Iterator[Place]:
    """The tables whose rows make up these, the leading one first."""
    joins = []
    while isinstance(rows, Subset | Grouped):
        joins += [rows.join] if isinstance(rows, Joined) else []
        if isinstance(rows, Filtered):  # a frame's rows do not record its joins, but its tests do
            nodes = ancestry([rows.predicate]) if not rows.span.path.endswith(".sql") else ()
            joins += [n.join for n in nodes if isinstance(n, Lookup) and _is_on(n.join, rows)]
        rows = rows.parent
    if isinstance(rows, Table):
        yield Place(path, rows.identity)
    elif isinstance(rows, Stacked) and len(path) < MOST_HOPS:
        for position, part in enumerate(rows.parts):
            yield from places_under(part, (*path, Branch(rows, position)))
    for join in dict.fromkeys(joins[::-1]) if len(path) < MOST_HOPS else ():
        yield from places_under(join.right, (*path, join))


def _is_on(join: Join, rows: Rows) -> bool:
    return join.condition is not None and any(step is join.left for step in lineage_of(rows))


def _picks_one(rows: Reworked) -> bool:
    """Rows with the key of one order or match are copies, and not a history to choose from."""
    return not any(vocabulary.is_document_key(n) for key in rows.keys for n in columns_in(key))


def _takes_last(predicate: Node) -> bool:
    ends = [getattr(end, "value", "") for end in predicate.inputs[:2]]
    return is_op(predicate, "slice") and ends in ([-1, None], [None, 1], [-1, -1], [0, 0])


def _sort_keys(rows: Rows) -> tuple[Node, ...]:
    while isinstance(rows, Subset):
        if isinstance(rows, Reworked) and rows.how == "sorted":
            return rows.keys
        rows = rows.parent
    return ()


def _flag(choice: Node) -> bool | None:
    """True for `CASE WHEN c THEN 1 ELSE 0 END`, and False for the reverse."""
    values = [origin(branch) for branch in choice.inputs[1:]]
    truths = [bool(value.value) for value in values if isinstance(value, Constant)]
    return truths[0] if len(set(truths)) == 2 else None


def _is_bare(join: Join) -> bool:
    """Whether the condition names the right side's own columns, as a dataframe's join does."""
    nodes = ancestry([join.condition]) if join.condition else ()
    return not any(isinstance(node, Lookup) and node.join is join for node in nodes)


def _side_paths(test: Node, path: Path, join: Join | None) -> tuple[Path, Path]:
    if join is None:
        return path, path
    left, right = ({p.table for p in places_under(rows, ())} for rows in (join.left, join.right))
    sources = (node for node in ancestry(test.inputs[:1]) if isinstance(node, Source))
    first = {place.table for source in sources if (place := source_place(source, ()))}
    is_swapped = bool(first & right) and not first & left
    return ((*path, join), path) if is_swapped else (path, (*path, join))


def _common(options: list[list[Edge]]) -> list[Edge]:
    """What holds whichever branch of an OR does."""
    kept = []
    for edge in {each[:2]: each for option in options for each in option}.values():
        alike = [
            [other for other in option if other[:2] == edge[:2]]
            or [other._replace(low=edge.low) for other in option if _stands_in(other, edge)]
            for option in options
        ]
        if all(alike):
            tightest = (min(found, key=lambda e: (e.days, not e.is_strict)) for found in alike)
            loosest = max(tightest, key=lambda e: (e.days, not e.is_strict))
            kept.append(loosest._replace(is_equality=all(f[0].is_equality for f in alike)))
    return kept


def _stands_in(other: Edge, edge: Edge) -> bool:
    """Where a row lacks one time, as an unpaid order does, another of its times is bounded."""
    is_same_row = other.low.place is not None and other.low.place == edge.low.place
    are_times = all(vocabulary.is_time(each.low.name) for each in (other, edge))
    return is_same_row and are_times and other.high == edge.high


def _compared(op: str, a: Sum, b: Sum, span: Span) -> Iterator[Edge]:
    if op in ("<", "<=", "=="):
        yield from _at_most_zero(a.plus(b, -1), op, span)
    if op in (">", ">=", "=="):
        yield from _at_most_zero(b.plus(a, -1), op, span)


def _at_most_zero(total: Sum, op: str, span: Span) -> Iterator[Edge]:
    factors, days, is_vague = dict(total.factors), total.days, total.is_vague
    if len(factors) > 2:  # an amount such as `:window` counts as one unit
        for term in sorted(factors, key=_timeliness)[:-2]:
            days, is_vague = days + factors.pop(term), True
    if len(factors) == 1:  # a number stands for a time only beside a column such as `week`
        ((term, factor),) = factors.items()
        if not vocabulary.is_period(term.name) and not (is_vague and days * factor < -1900):
            return
        factors[CALENDAR] = -factor
    if len(factors) != 2:
        return
    (low, scale), (high, opposite) = sorted(factors.items(), key=lambda item: -item[1])
    if scale <= 0 or opposite >= 0 or isinstance(low.owner, Constant):
        return
    if isinstance(high.owner, Constant) and not vocabulary.is_period(low.name):
        return
    is_vague |= abs(scale + opposite) > 1e-9 * scale
    days, is_strict = -days / scale, op in ("<", ">")
    low_floor, high_floor = total.floors.get(low, 0), total.floors.get(high, 0)
    if is_strict and low_floor and low_floor == high_floor:  # whole periods differ by one at least
        days, is_strict = days - low_floor, False
    yield Edge(low, high, days, span, is_strict, op == "==", is_vague, low_floor, high_floor)


def _timeliness(term: Term) -> int:
    is_named = vocabulary.is_period(term.name) or term.owner == "fixed"
    return 2 * is_named + (term.owner != "parameter")
