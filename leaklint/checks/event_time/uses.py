"""Lists the rows that a column is computed from, with the conditions on the way to them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from leaklint.checks.event_time.facts import Facts, Guard, Layer, branch_path, places_under
from leaklint.checks.event_time.loops import as_aggregate, matched
from leaklint.checks.event_time.terms import Path, Place, Term, is_time, step_into
from leaklint.lineage import vocabulary
from leaklint.lineage.nodes import Constant, Join, Lookup, Map, Node, Outer, Source, Statistic
from leaklint.lineage.predicates import (
    COMPARISONS,
    first_operand,
    is_nothing,
    is_op,
    is_zero,
    origin,
)
from leaklint.lineage.rows import Grouped, Reworked, Rows, Table

MOST_STEPS = 60_000
MOST_GUARDS = 6
LABEL = "<label "  # starts the name of a model's label
_TESTS = ("and", "or", *COMPARISONS)
_COUNTS_ZEROS = ("mean", "count", "median", "std", "var", "quantile")


@dataclass(eq=False)
class Summary:
    """An aggregate, at one place in a query."""

    node: Node
    function: str
    rows: Rows
    path: Path
    keys: list[Term]
    layer: Layer
    is_window: bool  # its value stays on the rows that it was computed from

    @property
    def is_looked_up(self) -> bool:
        """Whether a loop takes it anew for each row of another table."""
        return isinstance(self.node, Statistic) and not self.node.keys and self.node.rows is None

    @cached_property
    def places(self) -> list[Place]:
        return list(dict.fromkeys(places_under(self.rows, self.path)))


class Way(NamedTuple):
    path: Path = ()
    summaries: tuple[Summary, ...] = ()  # from the outermost in
    guards: tuple[Guard, ...] = ()
    is_capped: bool = False  # as in `LEAST(time, cutoff)`
    fallback: Term | None = None  # as in `COALESCE(time, cutoff)`


@dataclass(eq=False, slots=True)
class Use:
    """One table's rows, as one or more columns read them under the same conditions."""

    place: Place
    way: Way
    layers: list[Layer]
    features: dict[str, Node] = field(default_factory=dict)
    columns: dict[str, Source] = field(default_factory=dict)
    readers: dict[str, str] = field(default_factory=dict)  # the first feature to read each column

    @property
    def summary(self) -> Summary | None:
        return self.way.summaries[-1] if self.way.summaries else None

    @property
    def joins(self) -> list[Join]:
        return [step for step in self.place.path if isinstance(step, Join)]


class Walk:
    def __init__(self, facts: Facts, columns: Mapping[str, Node]) -> None:
        self._facts = facts
        self._uses: dict[tuple[Place, Way], Use] = {}
        self._summaries: dict[tuple[Node, Path], Summary] = {}
        self._guarded: dict[Guard, Layer] = {}
        self.differences: list[tuple[Node, Path]] = []  # every subtraction, for finding recencies
        self.orderings: list[tuple[Node, Path]] = []
        seen: set[tuple[Node, Way]] = set()
        for name, column in columns.items():
            pending = [(column, Way())]
            while pending:
                if (visit := pending.pop()) in seen:
                    continue
                if len(seen) > MOST_STEPS:
                    facts.is_complete = False
                    break
                seen.add(visit)
                node, way = visit
                node = as_aggregate(node) or node
                if isinstance(node, Map):
                    pending += self._mapped(node, way)
                else:
                    pending += self._steps(node, way, name, column)
        self.uses = list(self._uses.values())

    def _steps(self, node: Node, way: Way, name: str, column: Node) -> Iterator[tuple[Node, Way]]:
        path = way.path
        if isinstance(node, Source):
            rivals, is_home = node.rivals, True
            if rivals and way.summaries:
                # What is summed up for each prediction comes from the other table.
                rivals = tuple(each for each in rivals if not _has_prediction_time(each))
                is_home = not rivals
            if is_home and (place := self._facts.sums.place(node, path)):
                use = self._use(place, way, name, column)
                self._facts.sums.of(node, path)
                use.columns.setdefault((node.column or "").lower(), node)
                use.readers.setdefault((node.column or "").lower(), name)
            if name[: len(LABEL)] != LABEL:
                yield from ((rival, way) for rival in rivals)
        elif isinstance(node, (Lookup, Outer)):
            if isinstance(node, Lookup):
                self._facts.add_join(node.join, path)
            yield node.inputs[0], way._replace(path=step_into(node, path))
            yield from ((key, way) for key in node.inputs[1:] if not way.summaries)
        elif isinstance(node, Statistic):
            yield from self._aggregated(node, way, name, column)
        elif isinstance(node, Constant):
            if way.summaries and way.guards and not is_nothing(node):
                self._count_rows(way, name, column)
        else:
            yield from ((earlier, way) for earlier in node.inputs)

    def _mapped(self, node: Map, way: Way) -> Iterator[tuple[Node, Way]]:
        inputs, path = node.inputs, way.path
        if node.op in ("-", "datediff") and len(inputs) > 1:
            self.differences.append((node, path))
        if node.op in ("<", "<=", ">", ">=") and len(inputs) == 2 and not way.summaries:
            self.orderings.append((node, path))
        if node.op == "mask" and len(inputs) == 3:
            yield inputs[0], _guarded(way, inputs[1], True)
            yield inputs[2], _guarded(way, inputs[1], False)
        elif node.op == "either":
            for position, part in enumerate(inputs):
                inner = branch_path(node, position, path)
                if inner != path:
                    self._facts.add_rows(part.rows, inner)
                yield part, way._replace(path=inner)
        elif node.op == "if" and len(inputs) == 3:
            yield inputs[0], _guarded(way, inputs[0], not is_nothing(inputs[1]))
            yield inputs[1], _guarded(way, inputs[0], True)
            yield inputs[2], _guarded(way, inputs[0], False)
        elif node.op == "in" and len(inputs) == 2 and (rows := _other_rows(node)):
            summary = self._summary(node, "count", rows, (inputs[1],), way)
            yield inputs[0], way
            yield inputs[1], way._replace(path=summary.path, summaries=(*way.summaries, summary))
        else:
            if node.op in _TESTS and not (way.guards and way.guards[-1].condition is node):
                is_inside = way.guards and is_op(way.guards[-1].condition, "and", "or")
                way = way if is_inside else _guarded(way, node, True)
            elif node.op == "*":
                for test in (each for each in inputs if is_op(origin(each), "if", *_TESTS)):
                    way = _guarded(way, test, True)
            elif node.op in ("least", "minimum", "clip"):
                way = way._replace(is_capped=True)
            elif node.op == "fill" and len(inputs) == 2 and not is_nothing(inputs[1]):
                fallback = self._facts.sums.of(inputs[1], path).term
                yield inputs[0], way._replace(fallback=fallback)
                inputs = () if _imputes(node) else inputs[1:]  # a matter for the split rules
            for earlier in inputs:
                if not isinstance(earlier, Constant):
                    yield earlier, way

    def _aggregated(
        self, node: Statistic, way: Way, name: str, column: Node
    ) -> Iterator[tuple[Node, Way]]:
        if node.kind == "encoder" and not way.summaries and any(map(_is_calendar_part, node.keys)):
            return  # codes tell the years or months apart, and sum up no events
        keys = node.keys or (matched(node.learned_from) if node.rows is None else ())
        if not keys and (not isinstance(node.rows, Grouped) or is_time(node)):
            return  # one figure for all rows is a matter for the split rules
        summary = self._summary(node, node.function, node.learned_from, keys, way)
        inner = Way(summary.path, (*way.summaries, summary), way.guards if way.summaries else ())
        value = origin(node.inputs[0]) if node.inputs else None
        is_zero_filled = value is not None and is_op(value, "if") and is_zero(value.inputs[-1])
        if (
            value is None
            or isinstance(value, Constant)
            or is_op(value, "row")
            or (node.function == "count" and value in node.keys)
            or (is_zero_filled and node.function in _COUNTS_ZEROS)
        ):
            self._count_rows(inner, name, column)
        if node.function in ("first", "last") and len(node.inputs) == 2:
            order = origin(node.inputs[1])  # `MAX_BY` passes over the rows where this is null
            if is_op(order, "if") and getattr(order.inputs[-1], "value", 0) is None:
                inner = _guarded(inner, order.inputs[0], True)
        yield from ((earlier, inner) for earlier in node.inputs)

    def _summary(
        self, node: Node, function: str, rows: Rows, keys: tuple[Node, ...], way: Way
    ) -> Summary:
        path = way.path
        if (node, path) not in self._summaries:
            facts, layer = self._facts, Layer()
            is_window = isinstance(node, Statistic) and bool(node.keys or node.rows)
            is_window &= getattr(node.rows, "keys", None) != keys or path not in facts.grouped
            # Frames put figures of different rows side by side, with no join to tell them apart.
            done = (facts.shared.done, *(each.layer.done for each in way.summaries))
            is_here = any((node.rows, path) in each for each in done)
            inner = path if is_here and not is_window else (*path, node)
            facts.add_rows(rows, inner, layer)
            values = [facts.sums.of(key, inner) for key in keys]
            is_spread = bool(path) and isinstance(path[-1], Join) and path[-1].right is None
            for key, value in zip(keys, values, strict=True) if is_window else ():
                own = facts.sums.of(key, path[:-1] if is_spread else path)
                facts.add_equality(value, own, node.span, layer)
            terms = [term for value in values for term in value.factors]
            summary = Summary(node, function, rows, inner, terms, layer, is_window)
            self._summaries[node, path] = summary
        return self._summaries[node, path]

    def _count_rows(self, way: Way, name: str, column: Node) -> None:
        """`COUNT(*)` reads the tables that supply no key or, if all do, the leading one."""
        summary = way.summaries[-1]
        places = summary.places
        keyed = {key.place for key in summary.keys}
        counted = [p for p in places if p not in keyed and not _is_single(p, bool(way.guards))]
        for place in counted or places[:1]:
            self._use(place, way._replace(path=place.path), name, column)

    def _use(self, place: Place, way: Way, name: str, column: Node) -> Use:
        if (place, way) not in self._uses:
            for guard in way.guards:
                if guard not in self._guarded:
                    self._guarded[guard] = Layer()
                    self._facts.add_guard(guard, self._guarded[guard])
            layers = [s.layer for s in way.summaries] + [self._guarded[g] for g in way.guards]
            self._uses[place, way] = Use(place, way, layers)
        self._uses[place, way].features.setdefault(name, column)
        return self._uses[place, way]


def _is_calendar_part(key: Node) -> bool:
    return isinstance(origin(key), Map) and is_time(first_operand(key))


def _has_prediction_time(columns: Node) -> bool:
    table = first_operand(columns).rows
    return isinstance(table, Table) and any(map(vocabulary.is_prediction_time, table.columns))


def _imputes(fill: Node) -> bool:
    """A column's gaps are filled with its own typical value in each category."""
    column, typical = (first_operand(each) for each in fill.inputs)
    if not isinstance(typical, Statistic) or not typical.inputs:
        return False
    own, *keys = (
        getattr(first_operand(each), "column", "") for each in (*typical.inputs, *typical.keys)
    )
    is_own = isinstance(column, Source) and column.column == own
    is_typical = typical.function in ("mean", "median", "mode")
    return is_own and is_typical and not any(vocabulary.is_key(key or "") for key in keys)


def _is_single(place: Place, is_tested: bool) -> bool:
    """Whether a join adds one row of totals. Where rows are tested, the test names its table."""
    for join in (step for step in place.path if isinstance(step, Join)):
        right = join.right
        if isinstance(right, Grouped | Reworked) and (
            is_tested or not (right.keys or join.condition)
        ):
            return True
    return False


def _guarded(way: Way, condition: Node, holds: bool) -> Way:
    return way._replace(guards=(*way.guards, Guard(condition, way.path, holds))[-MOST_GUARDS:])


def _other_rows(membership: Node) -> Rows | None:
    """The rows of `b` in `a.isin(b)`."""
    member, among = membership.inputs
    return among.rows if among.rows is not member.rows else None
