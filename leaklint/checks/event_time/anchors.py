"""Finds a table's prediction time, from the strongest evidence that the code offers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from leaklint.checks.event_time.facts import Bound, Edge, Facts, branch_path, places_under
from leaklint.checks.event_time.tables import Tables
from leaklint.checks.event_time.terms import CALENDAR, NOW, Branch, Path, Place, Sum, Term, is_time
from leaklint.checks.event_time.uses import Use, Walk
from leaklint.lineage import vocabulary
from leaklint.lineage.nodes import Node, Statistic
from leaklint.lineage.predicates import is_op, origin
from leaklint.lineage.rows import Grouped, Reworked, Rows, Stacked, Subset, lineage_of
from leaklint.lineage.span import Span

MOST_ANCHORS = 64
EARLIEST_YEAR = 1950
Evidence = Literal["name", "label", "bound", "lapse", "recency", "row"]


@dataclass(frozen=True, slots=True)
class Anchor:
    """The prediction time is `term + days`."""

    term: Term
    days: float
    evidence: Evidence
    span: Span
    name: str = ""
    floor: float = 0
    path: Path = ()  # it holds for these branches of a stack

    @property
    def is_per_row(self) -> bool:
        return not isinstance(self.term.owner, str)

    @property
    def grain(self) -> float:
        if self.term == CALENDAR:
            return 0 if self.days % 1 else 1
        return self.floor or vocabulary.grain(self.term.name or self.name)

    def applies_to(self, path: Path) -> bool:
        chosen = {step.stack: step.position for step in path if isinstance(step, Branch)}
        branches = (step for step in self.path if isinstance(step, Branch))
        return all(chosen.get(step.stack, step.position) == step.position for step in branches)


@dataclass(frozen=True, slots=True)
class Start:
    """A label is made from rows no earlier than `term + days`."""

    use: Use
    term: Term
    days: float
    bound: Bound


def _is_latest(node: object) -> bool:
    return isinstance(node, Statistic) and node.function == "max" and is_time(node)


def _looks_for_bad_values(edge: Edge) -> bool:
    """Nobody predicts as of `week <= 0` or `year < 1900`."""
    is_year = "year" in vocabulary.words(edge.low.name)
    return abs(edge.days) <= 1 or (is_year and 100 < edge.days < EARLIEST_YEAR)


def _reads_values(use: Use) -> bool:
    spelled = (source.column or "" for source in use.columns.values())
    return not use.summary and not all(map(vocabulary.is_key, spelled))


class Anchors:
    def __init__(
        self,
        facts: Facts,
        tables: Tables,
        rows: Rows | None,
        columns: Mapping[str, Node],
        features: Walk,
        labels: Walk,
    ) -> None:
        self._facts, self._tables = facts, tables
        self._leading = next(places_under(rows, ()), None)
        self._labelled = [use.place for use in labels.uses if not use.summary]
        self._rows = {self._leading, *(u.place for u in features.uses if _reads_values(u))}
        self.starts = [start for use in labels.uses for start in self.starts_of(use)]
        # A window that follows a time also puts that time in a window before its events.
        forward = {(s.term.place, s.use.place) for s in self.starts if s.days >= 0}
        self.starts = [
            s for s in self.starts if s.days >= 0 or (s.use.place, s.term.place) not in forward
        ]
        self._labelled = [p for p in self._labelled if all(p != s.use.place for s in self.starts)]
        self.all = (
            self._by_name(columns)
            or self._by_label(features)
            or self._by_bounds(features)
            or self._by_lapse(labels)
            or self._by_recency(features)
            or self._by_lookback(features)
            or ([] if self._is_list_of_keys(rows, features) else self._by_row(rows))
        )
        self.all = list({(a.term, a.days, a.path): a for a in self.all[::-1]}.values())[::-1]
        self.all = self.all[:MOST_ANCHORS]
        self.at: dict[Term, list[Anchor]] = {}  # by their column, wherever its table appears
        for anchor in self.all:
            self.at.setdefault(anchor.term.anywhere, []).append(anchor)
        carriers = [anchor.term.place for anchor in self.all if anchor.term.place]
        self.spine = {*carriers, *self._labelled}
        if self._leading and not carriers:
            self.spine.add(self._leading)

    def starts_of(self, use: Use) -> Iterator[Start]:
        for term in self._facts.terms_at(use.place):
            if all(edge.is_equality for edge in self._facts.edges(term, use.layers, upward=False)):
                continue
            for end, bound in self._facts.bounds(term, use.layers, upward=False).items():
                hops = [edge for edge in bound.edges if not edge.is_equality]
                is_timely = self._tables.is_time(term) or self._is_timely(end)
                is_direct = len(hops) == 1 and hops[0].high.place in (None, use.place)
                if not is_direct or end.place == use.place or not is_timely:
                    continue
                if not self._only_chooses_rows(use, hops[0]):
                    yield Start(use, end, -bound.days, bound)

    def _only_chooses_rows(self, use: Use, edge: Edge) -> bool:
        """A join or a filter on the prediction rows says nothing of when their label begins."""
        keys = use.summary.keys if use.summary else []
        is_row = not use.summary or any(
            key.place == use.place and (self._tables.is_time(key) or self._tables.is_row_key(key))
            for key in keys
        )
        is_shared = edge in self._facts.shared.below.get(edge.high, ())
        return is_row and is_shared and use.place in self._rows

    def _is_timely(self, term: Term) -> bool:
        return term.owner == "fixed" or self._tables.is_time(term)

    def _by_name(self, columns: Mapping[str, Node]) -> list[Anchor]:
        found = [
            anchor
            for name, node in columns.items()
            if vocabulary.is_prediction_time(name)
            for anchor in self._resolved(node, (), name, node.span)
        ]
        if any(anchor.term != NOW for anchor in found):
            # A joined table can have a snapshot date of its own.
            own = [a for a in found if a.term.place in (self._leading, *self._labelled)]
            return own or found
        places = dict.fromkeys(place for place in (*self._labelled, self._leading) if place)
        for place in places:
            for name in self._tables.columns(place.table):
                if vocabulary.is_prediction_time(name):
                    term = Term(*place, name)
                    found.append(Anchor(term, 0, "name", self._span_of(term), name))
        if not found:
            terms = (*self._facts.shared.above, *self._facts.shared.below)
            for term in dict.fromkeys(t for t in terms if vocabulary.is_prediction_time(t.name)):
                if self._limits_others(term):
                    found.append(Anchor(term, 0, "name", self._span_of(term), term.name))
        return found

    def _limits_others(self, term: Term) -> bool:
        edges = self._facts.shared.below.get(term, ())
        return term.owner == "parameter" or any(e.low.place and not e.is_equality for e in edges)

    def _span_of(self, term: Term) -> Span:
        shared = self._facts.shared
        edge = next(iter((*shared.below.get(term, ()), *shared.above.get(term, ()))), None)
        source = self._facts.sums.sources.get(term)
        if source or edge:
            return (source or edge).span  # type: ignore[union-attr]
        assert term.place is not None
        return term.place.table.span

    def _resolved(self, node: Node, path: Path, name: str, span: Span) -> Iterator[Anchor]:
        value = self._facts.sums.of(node, path)
        if (term := value.term) is None:
            return
        yield Anchor(term, value.days, "name", span, name, value.floors.get(term, 0), path)
        if isinstance(stack := term.owner, Node) and is_op(stack, "either") and len(path) < 8:
            for position, part in enumerate(stack.inputs):
                yield from self._resolved(part, branch_path(stack, position, term.path), name, span)

    def _by_label(self, features: Walk) -> list[Anchor]:
        """Where the label's window starts, unless that is only the first date of all the data."""
        if not self.starts:
            return []
        firsts = [(use, start) for use in features.uses for start in self.starts_of(use)]
        shared = {(use.place.table, start.term, start.days) for use, start in firsts}
        ranges = {self._dates_of(use) for use, _ in firsts}
        return [
            Anchor(
                s.term, s.days, "label", s.bound.edges[-1].span, s.term.name, 0, s.use.place.path
            )
            for s in self.starts
            if not s.bound.is_vague or not s.days
            if s.term.place or (s.use.place.table, s.term, s.days) not in shared
            if not (dates := self._dates_of(s.use)) or dates not in ranges
        ]

    def _dates_of(self, use: Use) -> frozenset[float]:
        """The two dates between which a table is loaded."""
        dates = frozenset(
            abs(edge.days)
            for term in self._facts.terms_at(use.place)
            for upward in (True, False)
            for edge in self._facts.edges(term, use.layers, upward=upward)
            if CALENDAR in (edge.low, edge.high)
        )
        return dates if len(dates) == 2 else frozenset()

    def _by_bounds(self, features: Walk) -> list[Anchor]:
        """Whatever some feature's events are kept before. A date that splits the rows is not."""
        found: dict[tuple[Term, float], Anchor] = {}
        for use in features.uses:
            if not use.summary and use.place in (self._leading, *self._labelled):
                continue
            for term in self._facts.terms_at(use.place):
                for edge in self._facts.edges(term, use.layers, upward=True):
                    end = edge.high
                    is_timely = self._tables.is_time(term) or self._is_timely(end)
                    if edge.is_equality or end.place == use.place or not is_timely:
                        continue
                    if isinstance(end.owner, Statistic) or use.place in self._labelled:
                        continue
                    if end.owner is use.place.table and not self._is_stated(edge, use):
                        continue  # two columns of one row, as in a repair of bad dates
                    is_check = _looks_for_bad_values(edge)
                    if end == CALENDAR and (is_check or self._is_countdown(edge, use, term)):
                        continue
                    is_own = end.place is not None and not vocabulary.is_birth_time(end.name)
                    days = 0 if is_own and not self._belongs_to(use, end) else edge.days
                    found[end, days] = Anchor(end, days, "bound", edge.span, end.name)
        return list(found.values())

    def _is_countdown(self, edge: Edge, use: Use, time: Term) -> bool:
        """The days up to a holiday are a function of the time alone, and bound no other value."""
        read = {
            name for name, feature in use.readers.items() if feature == use.readers.get(time.name)
        }
        return not self._is_stated(edge, use) and read == {time.name}

    def _is_stated(self, edge: Edge, use: Use) -> bool:
        """Whether a join or a filter holds this bound, and not just a CASE."""
        layers = (self._facts.shared, *(summary.layer for summary in use.way.summaries))
        return any(edge in layer.above.get(edge.low, ()) for layer in layers)

    def _belongs_to(self, use: Use, start: Term) -> bool:
        """Events of the row itself, as the readings of a stay, which can only follow its start."""
        return start.place is not None and any(
            edge.is_equality
            and edge.high.place == start.place
            and vocabulary.names_row_of(edge.high.name, start.place.table.name)
            and not vocabulary.is_entity_table(start.place.table.name)
            for term in self._facts.terms_at(use.place)
            for edge in self._facts.edges(term, use.layers, upward=True)
        )

    def _by_lapse(self, labels: Walk) -> list[Anchor]:
        """A label that asks whether the last event came after some time starts at that time."""
        found = []
        for test, path in labels.orderings:
            a, b = (self._facts.sums.of(side, path) for side in test.inputs)
            gap = a.plus(b, -1)
            latest = [t for t in gap.factors if _is_latest(t.owner)]
            others = [t for t in gap.factors if isinstance(t.owner, str)]
            if len(gap.factors) == 2 and latest and others and not gap.is_vague:
                days = -gap.days / gap.factors[latest[0]]
                found.append(Anchor(others[0], days, "lapse", test.span, others[0].name))
        return found

    def _by_recency(self, features: Walk) -> list[Anchor]:
        """`day - MAX(time)` means nothing unless `day` is the prediction time."""
        found = []
        for node, path in features.differences:
            for day, latest in (node.inputs[:2], node.inputs[1::-1]):
                while is_op(latest := origin(latest), "date", "timestamp") and latest.inputs:
                    latest = latest.inputs[0]
                if not (isinstance(latest, Statistic) and latest.function == "max" and latest.keys):
                    continue
                value = self._facts.sums.of(day, path)
                term = value.term
                if term is None or isinstance(term.owner, Node):
                    continue
                if vocabulary.is_birth_time(term.name):
                    continue  # an age at the latest event
                if day is node.inputs[1] and term.place is not None:
                    continue  # the time from some start to the latest event
                if self._is_timely(term) or (is_time(latest) and term.owner == "parameter"):
                    found.append(Anchor(term, value.days, "recency", node.span, term.name))
        return found

    def _by_lookback(self, features: Walk) -> list[Anchor]:
        """The 30 days before some time are of interest because that is the prediction time."""
        return [
            Anchor(start.term, 0, "bound", start.bound.edges[-1].span, start.term.name)
            for use in features.uses
            for start in (self.starts_of(use) if use.summary else ())
            if start.days < 0 and start.term != CALENDAR
        ]

    def _is_list_of_keys(self, rows: Rows | None, features: Walk) -> bool:
        """The distinct keys of a log are entities, and none of its times is theirs."""
        steps = lineage_of(rows) if rows else ()
        if not any(isinstance(step, Reworked) and step.how == "deduplicated" for step in steps):
            return False
        uses = (use for use in features.uses if use.place == self._leading)
        return not any(map(_reads_values, uses))

    def _by_row(self, rows: Rows | None) -> list[Anchor]:
        """A row of an event table is predicted at its own time."""
        while isinstance(rows, Subset | Stacked):
            rows = rows.parent if isinstance(rows, Subset) else rows.parts[0]
        if isinstance(rows, Grouped):
            keys: list[Sum] = [self._facts.sums.of(key, ()) for key in rows.keys]
            dated = [
                Anchor(term, key.days, "row", rows.span, term.name, key.floors.get(term, 0))
                for key in keys
                if (term := key.term) and (self._tables.is_time(term) or key.floors)
            ]
            names = [key.term.name for key in keys if key.term and key.term.place == self._leading]
            if dated or not any(map(vocabulary.is_document_key, names)):
                return dated
        places = dict.fromkeys(place for place in (self._leading, *self._labelled) if place)
        return [anchor for place in places for anchor in self._own_times(place)]

    def _own_times(self, place: Place) -> Iterator[Anchor]:
        table = place.table
        names = self._tables.event_times(table, with_births=False)
        if not names and not vocabulary.is_entity_table(table.name):
            names = self._tables.event_times(table, with_births=True)
        if not names and vocabulary.is_event_table(table.name):
            names = self._tables.times(table)[:1]  # `paid_at` is when a payment happens
        for name in names:
            term = Term(*place, name)
            yield Anchor(term, 0, "row", self._span_of(term), name)
