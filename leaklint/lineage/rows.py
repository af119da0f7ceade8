"""Sets of rows, and what can be said about how two of them relate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from leaklint.lineage.span import Span
from leaklint.lineage.vocabulary import is_ordering

if TYPE_CHECKING:
    from leaklint.lineage.nodes import Join, Node, Source

Role = Literal["train", "test"]
POSITION = "<position>"  # the basis of a subset that is chosen by row number
MOST_PIECES = 24


class Piece(NamedTuple):
    """The rows of one table that passed every one of `steps`."""

    table: Table
    steps: frozenset[Rows]


Pieces = frozenset[Piece]


@dataclass(eq=False, slots=True, kw_only=True)
class Rows:
    span: Span
    name: str = ""  # what the user calls these rows, for messages
    pieces: Pieces = field(init=False, repr=False)
    serial: int = field(default_factory=count().__next__, init=False)  # orders those of one line
    # What was derived from these rows, so that taking the same subset twice gives one object.
    derived: dict[object, Any] = field(default_factory=dict, repr=False)


@dataclass(eq=False, slots=True, kw_only=True)
class Table(Rows):
    """Rows that enter from outside: a file, a warehouse table, a request or an argument."""

    origin: Literal["file", "table", "request", "argument", "literal", "derived"] = "table"
    role: Role | None = None  # guessed from a name, so it counts only where no flow is visible
    aligned_with: Table | None = None  # another table that holds other columns of the same rows
    # Columns that the project names anywhere, in lower case, and whether each is declared a time.
    seen: dict[str, bool] = field(default_factory=dict)
    known_at: str | None = None  # the column that is declared to say when a row arrived
    columns: dict[str, Source] = field(default_factory=dict, repr=False)  # those read by name
    dropped: set[str] = field(default_factory=set)  # columns that the code names only to drop
    in_time_order: bool = False  # it is indexed by time, as a series is
    integers: set[str] = field(default_factory=set)  # the columns that are declared as such
    aliases: set[str] = field(default_factory=set)  # as in Spark's `col("e.amount")`
    is_one_example: bool = False  # such as an image, whose rows are not samples
    timed: bool = False  # the code shows that its rows have times

    def __post_init__(self) -> None:
        self.pieces = frozenset([Piece(self, frozenset())])

    @property
    def identity(self) -> Table:
        table = self
        while table.aligned_with is not None:
            table = table.aligned_with
        return table


@dataclass(eq=False, slots=True, kw_only=True)
class Grouped(Table):
    """One row for each value of `keys` in `parent`."""

    parent: Rows
    keys: tuple[Node, ...]
    # The columns, parameters and texts that a grouping SELECT spells out, for a fix to reuse.
    written: list[tuple[Span, Node]] = field(default_factory=list, repr=False)


@dataclass(eq=False, slots=True, kw_only=True)
class Subset(Rows):
    parent: Rows

    def __post_init__(self) -> None:
        self.pieces = frozenset(Piece(p.table, p.steps | {self}) for p in self.parent.pieces)


@dataclass(eq=False, slots=True, kw_only=True)
class Split:
    """`folds` means that every row takes its turn on each side. `gap` is in rows, or unknown."""

    span: Span
    kind: Literal["random", "blocks", "time", "group", "unknown"]
    folds: bool = False
    gap: float | None = 0
    groups: frozenset[str] = frozenset()  # the columns whose values it keeps together
    within: frozenset[str] = frozenset()  # it cuts one group of these columns' values at a time
    is_unseeded: bool = False  # it surely differs from run to run
    twin_of: Split | None = None  # an earlier split that puts every row on the same side

    @property
    def identity(self) -> Split:
        return self.twin_of or self


@dataclass(eq=False, slots=True, kw_only=True)
class Side(Subset):
    """Side 0 is the one meant for fitting; the others are held out."""

    split: Split
    index: int


@dataclass(eq=False, slots=True, kw_only=True)
class Filtered(Subset):
    """The rows where `predicate` holds. `basis` names the columns that it tests."""

    predicate: Node
    basis: frozenset[str] = frozenset()
    is_relative: bool = False  # each turn of a loop over rows picks those before its own
    drops_few: bool = False  # it leaves out only the rows that meet several conditions at once
    by_time: bool = False  # the code shows that it tests a time, whatever the column's name
    ends: tuple[object, object] | None = None  # of a slice, in a form that can be compared


@dataclass(eq=False, slots=True, kw_only=True)
class Reworked(Subset):
    """The parent's rows in another order or number."""

    how: Literal[
        "shuffled",
        "sorted",
        "reversed",
        "oversampled",
        "undersampled",
        "deduplicated",
        "renumbered",
        "bundled",  # runs of rows became one sample each
        "one by one",  # a function is given each cell, and sees no other
    ]
    keys: tuple[Node, ...] = ()
    is_repeated: bool = False  # a shuffle that gives another order on each pass
    by_sampler: bool = False  # and not by hand, as for a bootstrap


@dataclass(eq=False, slots=True, kw_only=True)
class Joined(Subset):
    """The parent's rows, each once for every row that `join` pairs it with."""

    join: Join


@dataclass(eq=False, slots=True, kw_only=True)
class Portion(Subset):
    """The parent's rows that are in `chosen` or, for another table, at the same positions."""

    chosen: Rows
    is_tried: bool = False  # a model has been given these rows

    def __post_init__(self) -> None:
        steps = frozenset.intersection(*(piece.steps for piece in self.chosen.pieces))
        self.pieces = shared_pieces(self.parent.pieces, self.chosen.pieces) or frozenset(
            Piece(piece.table, piece.steps | steps) for piece in self.parent.pieces
        )


@dataclass(eq=False, slots=True, kw_only=True)
class Stacked(Rows):
    parts: tuple[Rows, ...]

    def __post_init__(self) -> None:
        self.pieces = frozenset(piece for part in self.parts for piece in part.pieces)
        if len(self.pieces) > MOST_PIECES:
            # Stacking in a loop doubles the pieces; keep what each table's pieces share.
            shared: dict[Table, frozenset[Rows]] = {}
            for table, steps in self.pieces:
                shared[table] = shared.get(table, steps) & steps
            self.pieces = frozenset(Piece(*item) for item in shared.items())


def same_table(a: Piece, b: Piece) -> bool:
    return a.table is b.table or a.table.identity is b.table.identity


def _apart(a: Piece, b: Piece) -> bool:
    if not same_table(a, b):
        return True
    sides = {step.split.identity: step.index for step in a.steps if isinstance(step, Side)}
    return any(
        isinstance(step, Side) and sides.get(step.split.identity, step.index) != step.index
        for step in b.steps
    )


def _perhaps_apart(a: Piece, b: Piece) -> bool:
    """Two different tests of one column, such as `year < n` and `year == n`, may share no row."""
    if _apart(a, b):
        return True
    ours, theirs = a.steps - b.steps, b.steps - a.steps
    # The early rows can be picked by position in one place and by date in another.
    if any(map(is_ordered_cut, ours)) and any(map(is_ordered_cut, theirs)):
        return True
    return not _tested(ours).isdisjoint(_tested(theirs))


def _tested(steps: frozenset[Rows]) -> set[str]:
    filters = (step for step in steps if isinstance(step, Filtered) and not step.drops_few)
    return {name for step in filters for name in step.basis}


def is_ordered_cut(step: Rows) -> bool:
    """Whether rows were chosen by their position or their time."""
    if isinstance(step, Side):
        return step.split.kind == "time"
    return isinstance(step, Filtered) and (
        step.by_time or any(name == POSITION or is_ordering(name) for name in step.basis)
    )


def disjoint(a: Pieces, b: Pieces) -> bool:
    """Whether the two surely share no row."""
    return all(_apart(x, y) for x in a for y in b)


@lru_cache(maxsize=1024)
def overlap(a: Pieces, b: Pieces) -> bool:
    """Whether the two share rows, as far as the code shows."""
    return any(not _perhaps_apart(x, y) for x in a for y in b)


def restrictions(piece: Piece) -> frozenset[Rows]:
    """The steps that leave rows out."""
    return frozenset(
        step
        for step in piece.steps
        if not isinstance(step, Joined)
        and (not isinstance(step, Reworked) or step.how == "undersampled")
    )


@lru_cache(maxsize=1024)
def covers(outer: Pieces, inner: Pieces) -> bool:
    """Whether every row of `inner` is surely in `outer`."""
    return all(any(_covers(x, y) for x in outer) for y in inner)


def _covers(outer: Piece, inner: Piece) -> bool:
    if not same_table(outer, inner):
        return False
    sides = {(step.split.identity, step.index) for step in inner.steps if isinstance(step, Side)}
    return all(
        isinstance(step, Side) and (step.split.identity, step.index) in sides
        for step in restrictions(outer) - inner.steps
    )


@lru_cache(maxsize=1024)
def intersection(a: Pieces, b: Pieces) -> Pieces:
    both = frozenset(Piece(x.table, x.steps | y.steps) for x in a for y in b if not _apart(x, y))
    return both if len(both) <= MOST_PIECES else a


@lru_cache(maxsize=1024)
def shared_pieces(a: Pieces, b: Pieces) -> Pieces:
    """As `intersection`, without the parts of a stack that another test of one column chose."""
    near = frozenset(piece for piece in a if overlap(frozenset([piece]), b))
    return intersection(near or a, b)


def steps_of(pieces: Pieces) -> list[Rows]:
    """Every subset that these rows went through, in source order."""
    steps = {step for piece in pieces for step in piece.steps}
    return sorted(steps, key=lambda step: (step.span.order, step.serial))


def lineage_of(rows: Rows) -> Iterator[Rows]:
    """Yield the rows and the sets that they were taken from, up to a table or a stack."""
    yield rows
    while isinstance(rows, Subset):
        rows = rows.parent
        yield rows


def tables_behind(rows: Rows) -> set[Table]:
    """The tables that these rows came from, before any grouping."""
    return {
        table
        for piece in rows.pieces
        for table in (
            tables_behind(piece.table.parent)
            if isinstance(piece.table, Grouped)
            else [piece.table.identity]
        )
    }


def is_grouped(rows: Rows | None) -> bool:
    return rows is not None and all(isinstance(piece.table, Grouped) for piece in rows.pieces)


def is_shuffled(rows: Rows) -> bool:
    for step in lineage_of(rows):
        if isinstance(step, Portion) and is_shuffled(step.chosen):
            return True
        if isinstance(step, Reworked) and step.how in ("shuffled", "sorted"):
            return step.how == "shuffled"
    return False


def is_relative_to_turn(rows: Rows) -> bool:
    return any(isinstance(step, Filtered) and step.is_relative for step in lineage_of(rows))


def is_resampled(rows: Rows) -> bool:
    return any(getattr(step, "how", "") == "oversampled" for step in steps_of(rows.pieces))


def align_rows(first: Rows, other: Rows) -> None:
    if len(first.pieces) == len(other.pieces) == 1:
        a, b = (next(iter(rows.pieces)).table.identity for rows in (first, other))
        if a is not b and (a.role == b.role or None in (a.role, b.role)):
            b.aligned_with = a
            a.role = a.role or b.role
            for remembered in (overlap, covers, intersection, shared_pieces):
                remembered.cache_clear()


def half_of(rows: Rows) -> tuple[int, Rows] | None:
    """If these are `[:k]` or `[k:]` and the code takes both, return which, and the other."""
    if isinstance(rows, Portion):
        return half_of(rows.chosen)
    if not isinstance(rows, Filtered) or rows.ends is None:
        return None
    lower, upper = rows.ends
    for other in rows.parent.derived.values():
        if isinstance(other, Filtered) and other.ends is not None and other is not rows:
            if lower is None and upper is not None and other.ends[0] == upper:
                return 0, other
            if lower is not None and other.ends[1] == lower:
                return 1, other
    return None


def is_from_storage(rows: Rows) -> bool:
    """Whether they were read from files or tables, so that nothing was done to them unseen."""
    return all(table.origin in ("file", "table") for table in tables_behind(rows))


def is_written_out(rows: Rows) -> bool:
    return all(piece.table.origin == "literal" for piece in rows.pieces)


def is_from_request(rows: Rows | None) -> bool:
    return rows is not None and all(piece.table.origin == "request" for piece in rows.pieces)


def are_unrelated(a: Rows | None, b: Rows | None) -> bool:
    """Whether they surely come from different data sets."""
    ours, theirs = (tables_behind(each) if each else set() for each in (a, b))
    is_known = all(table.origin in ("file", "literal") for table in ours | theirs)
    return is_known and ours.isdisjoint(theirs)
