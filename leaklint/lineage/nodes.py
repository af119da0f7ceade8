"""The values of the lineage graph. A node is one column, or one number, and how it was made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from leaklint.lineage.rows import Rows
from leaklint.lineage.span import Span

UNKNOWN_DISTANCE = 1000.0  # stands for a positive width that the code does not spell out
Certainty = Literal["exact", "numeric", "unknown"]
StatisticKind = Literal["summary", "encoder", "selection", "score"]


@dataclass(eq=False, slots=True, kw_only=True)
class Node:
    span: Span
    rows: Rows | None = None  # None for a single value
    inputs: tuple[Node, ...] = ()
    wide: bool = False  # stands for each of a frame's unnamed columns in turn
    weight: int = field(default=0, repr=False)  # of a wide node, once it has been counted
    narrowed: dict[str, Node | None] | None = field(default=None, repr=False)  # by column name


@dataclass(eq=False, slots=True, kw_only=True)
class Source(Node):
    """A column of a table or, with no name, its columns other than `excluded`."""

    column: str | None
    excluded: frozenset[str] = frozenset()
    certainty: Certainty = "exact"  # whether `excluded` is all that was left out
    is_time: bool = False  # the code parses or declares it as a date or time
    guessed: bool = False  # the code did not say which of several tables holds it
    rivals: tuple[Node, ...] = ()  # the unnamed columns of the others, where a frame was joined


@dataclass(eq=False, slots=True, kw_only=True)
class Constant(Node):
    """A literal. Durations are `datetime.timedelta`; dates stay text."""

    value: object


@dataclass(eq=False, slots=True, kw_only=True)
class Parameter(Node):
    """A single value that is given from outside, such as `:as_of`."""

    name: str
    is_counter: ClassVar[bool] = False


@dataclass(eq=False, slots=True, kw_only=True)
class Map(Node):
    """A value computed within each row.

    `op` is an operator (`+ - * / // % ** < <= > >= == != and or not neg in`), a function's name
    in lower case, or one of these:

    same      the input, perhaps on fewer rows
    either    one of the inputs, by branch or by row
    part      the input, which holds for `rows` only; an input of `either`
    maybe     a column that an unknown selection may have left out
    numeric   a column that is kept if it holds numbers
    aligned   the input, in a frame whose columns were made to match a given list
    fill      the first input that is not null
    if        the second input where the first holds, else the third
    cast      the input as another type; `timestamp` and `date` for those types
    apply     the first input, transformed with the statistics that follow
    selected  the first input, if the statistic that follows chose it
    floor_time  the start of the period, as long as the second input, that holds the first
    datediff  the first input minus the second, in units of the third
    epoch     a time in seconds
    isnull, now, salted-hash, random, set-order, column-order
    """

    op: str
    opaque: bool = False  # an unknown call, which may not use its inputs this way at all
    is_categorical: bool = False  # a cast that lists the categories of its rows
    engine: str = ""  # the SQL dialect, where it is known


@dataclass(eq=False, slots=True, kw_only=True)
class Statistic(Node):
    """A value learned from `inputs` over the rows `learned_from`, for each value of `keys`."""

    function: str  # mean, sum, count, min, max, ..., or the name of a fitted class
    learned_from: Rows
    keys: tuple[Node, ...] = ()
    key_names: frozenset[str] = frozenset()  # as the code spells them, where it does
    kind: StatisticKind = "summary"
    negligible: bool = False
    supervised: bool = False  # its last input was handed over as the label
    scales: bool = False  # it gives each column another unit and origin
    leaves_no_gaps: bool = False  # in any column that it is applied to
    made_at: Span | None = None  # where the object that learns it was created


class Reach(NamedTuple):
    """The offsets that a value reads, relative to its own row. Negative is earlier."""

    first: float = 0
    last: float = 0
    unit: Literal["rows", "days"] = "rows"

    @property
    def is_known(self) -> bool:
        return self.last < UNKNOWN_DISTANCE / 2

    def then(self, other: Reach) -> Reach:
        unit = other.unit if self.first == self.last == 0 else self.unit
        return Reach(self.first + other.first, self.last + other.last, unit)


@dataclass(eq=False, slots=True, kw_only=True)
class Window(Node):
    """A function of neighbouring rows. A lag or a lead is the function `shift`."""

    function: str
    reach: Reach
    partition: tuple[Node, ...] = ()
    key_names: tuple[str, ...] = ()  # of the partition, where Python code spells them all
    order: tuple[Node, ...] = ()
    in_sql: bool = False
    by_hand: bool = False  # a total that a loop keeps


@dataclass(eq=False, slots=True, kw_only=True)
class Join:
    span: Span
    left: Rows | None
    right: Rows | None
    condition: Node | None
    as_of: Literal["backward", "forward", "nearest"] | None = None
    is_by_expression: bool = False  # of two frames' own columns, and not by the names of keys


@dataclass(eq=False, slots=True, kw_only=True)
class Lookup(Node):
    """A column of the join's right side, brought to the rows of its left side."""

    join: Join


@dataclass(eq=False, slots=True, kw_only=True)
class Outer(Node):
    """A column of the join's left side, as a correlated subquery on its right side reads it."""

    join: Join


def ancestry(nodes: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Yield the nodes and all that they were computed from, each once, but none behind a stop."""
    pending = list(nodes)[::-1]
    seen = set(pending)
    while pending:
        node = pending.pop()
        yield node
        for earlier in () if stop and stop(node) else node.inputs:
            if earlier not in seen:
                seen.add(earlier)
                pending.append(earlier)


def plain(node: Node) -> Node:
    """Look through the steps that change no value."""
    while isinstance(node, Map) and node.op in ("same", "cast", "maybe", "numeric"):
        node = node.inputs[0]
    return node
