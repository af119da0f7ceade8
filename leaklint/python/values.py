"""What the interpreter knows about a value. A known constant stands for itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, ClassVar, Literal, TypeAlias

from leaklint.lineage.graph import Decision, Model, Prediction
from leaklint.lineage.nodes import Certainty, Node, Parameter, Reach, Statistic
from leaklint.lineage.rows import Rows, Split
from leaklint.lineage.span import Span
from leaklint.python import ir

if TYPE_CHECKING:
    from leaklint.python.library import Spec
    from leaklint.python.source import Code

Value: TypeAlias = object
Shape = Literal["frame", "column", "index", "value", "unknown"]
CONSTANTS = (str, int, float, timedelta, type(None))


@dataclass(eq=False, slots=True)
class Context:
    """What the next aggregate or shift works within: groups, a window, or both."""

    keys: dict[str, Node] = field(default_factory=dict)
    collapses: bool = False  # an aggregate gives one row for each group
    reach: Reach | None = None
    order: tuple[Node, ...] = ()
    descending: bool = False
    span: Span | None = None  # where the window was opened
    bucket: Reach | None = None  # the times in a bucket, relative to its stamp


@dataclass(eq=False, slots=True)
class Data:
    """A table, array, column or single number that comes from data."""

    rows: Rows | None
    columns: dict[str, Node]
    shape: Shape
    dropped: frozenset[str] = frozenset()  # no longer among the unnamed columns
    certainty: Certainty = "exact"
    index: dict[str, Node] = field(default_factory=dict)
    context: Context | None = None
    library: str = ""  # pandas, polars, spark, array, records, or an accessor such as `str`
    one_row: bool = False  # the current row of a loop or of `apply`
    slid: tuple[Reach, Rows] | None = None  # a slice that moves with a loop's counter
    by_position: bool = False  # built from a list, so its columns' names are only their inputs'
    layout: tuple[tuple[str, ...], ...] = ()  # for rows that are tuples: each item's columns
    is_transposed: bool = False  # loops and summaries go along its other axis
    record_of: Class | None = None  # the class whose methods each row has
    view_of: tuple[Data, Value] | None = None  # where `inplace=True` writes
    first_column: str | None = None  # where one column was put before the others
    last_column: str | None = None  # where one was put after them
    slice_of: Data | None = None  # the stack that this part was cut from, and still shares

    def like(self, columns: dict[str, Node] | None = None, shape: Shape | None = None) -> Data:
        return Data(
            self.rows,
            dict(self.columns) if columns is None else columns,
            shape or self.shape,
            self.dropped,
            self.certainty,
            self.index,
            self.context,
            self.library,
            self.one_row,
            self.slid,
            self.by_position,
            self.layout if columns is None or columns is self.columns else (),
            record_of=self.record_of,
            first_column=self.first_column,
            last_column=self.last_column,
        )

    def become(self, other: Data) -> None:
        self.rows, self.columns, self.index = other.rows, other.columns, other.index
        self.dropped, self.certainty = other.dropped, other.certainty


@dataclass(eq=False, slots=True)
class Unknown:
    """An argument, an unbound name or the result of unknown code. Use may show it to be data."""

    name: str
    span: Span
    origin: Literal["argument", "request", "loaded", "plot", "tuned", "other"] = "other"
    parent: Unknown | None = None
    by_key: bool = False  # taken from the parent with `[name]`, as a column is
    holds_records: bool = False  # a list of dicts, if it is used as a table at all
    element_of: Unknown | None = None
    members: dict[str, Value] | None = None
    data: Data | None = None
    parameter: Parameter | None = None
    estimator: Estimator | None = None
    parts: int = 0  # how many pickles or sheets an open file has taken or given

    @property
    def is_file(self) -> bool:
        """Whether it was opened or loaded by a name with an extension."""
        return "." in self.name

    def member(self, name: str, span: Span, by_key: bool = False) -> Value:
        if self.members is None:
            self.members = {}
        if name not in self.members:
            self.members[name] = Unknown(name, span, self.origin, self, by_key)
        return self.members[name]


class Perhaps(str):
    """A name that may or may not be in its list."""

    certainty: Certainty = "unknown"
    chosen_by: Node | None = None


class OneOf(str):
    """A text that a branch chose. It is spelled as the first."""

    options: frozenset[str]


class Setting(str):
    """A text from a file of settings, which may be edited to choose another branch."""


class TwoLevels(str):
    """A column that `agg` names by a pair. It is spelled `column_function`."""

    levels: tuple[str, str]


class AnyColumn(str):
    """Each column of a frame whose name the code never spells out."""

    excluded: frozenset[str] = frozenset()
    certainty: Certainty = "exact"
    chosen_by: Node | None = None
    of: Rows | None = None  # the frame whose columns they are
    compared: set[str]  # names that it was told apart from, which then need a turn of their own
    field: Data | None = None  # its values, where a loop is given both

    def tell_apart(self, names: Iterable[str]) -> None:
        self.compared.update(names)
        if self.field is not None:
            self.field.dropped |= self.compared


@dataclass(eq=False, slots=True)
class Turns:
    """A running loop. What it adds up is a window while it runs, and a statistic afterwards."""

    over: Rows | None = None
    within_row: bool = False  # it goes through one row's parts, such as its words
    split: Split | None = None  # whose folds it goes through
    redrawn: list[Split] = field(default_factory=list)  # splits that each turn makes differently
    is_over: bool = False
    samples: list[Rows] = field(default_factory=list)  # tables of which each turn takes one part
    files: list[Rows] = field(default_factory=list)  # those of them that each turn reads anew
    totals: list[tuple[Data, Statistic]] = field(default_factory=list)

    def end(self) -> None:
        self.is_over = True
        for running, total in self.totals:
            running.rows, running.columns, running.one_row = None, {"": total}, False
            running.shape = "value"


@dataclass(eq=False, slots=True)
class Items:
    """A list, tuple or set. When `open`, the items are samples of an unknown number."""

    items: list[Value]
    kind: str = "list"
    open: bool = False
    keys: tuple[Node, ...] = ()  # it is the bucket of a dict, under these keys
    data: Data | None = None
    turn: Value = None  # what the comprehension that made it went through
    within_row: bool = False
    filled_in: Turns | None = None
    of_files: bool = False  # each item comes from a file of its own
    copied_at: Span | None = None  # where a loop adds an altered copy of each row
    made_in: Sequence[Turns] = ()  # the loops that it starts empty in
    columns_of: Rows | None = None
    of_types: bool = False  # the names index their columns' types, which a loop is given
    ranked_at: Span | None = None  # where it was sorted by a score
    unordered: Span | None = None  # where a set gave it an order that changes between processes


@dataclass(eq=False, slots=True)
class Entries:
    """A dict. Keys that come from data are kept apart, in `by_data`."""

    items: dict[Value, Value]
    open: bool = False
    by_data: list[tuple[Data, Value]] = field(default_factory=list)
    default: Value = None  # the factory of a `defaultdict`
    read_in: Sequence[Turns] = ()  # the loops that last looked up a row's key
    within_row: bool = False  # a function that is applied to each row makes it anew
    by_dot: bool = False  # its entries may be read as attributes too
    outlives_run: bool = False  # so a constant that is put in is only where it starts


@dataclass(eq=False, slots=True)
class Bounds:
    lower: Value = None
    upper: Value = None
    step: Value = None


@dataclass(eq=False, slots=True)
class Range(Bounds):
    pass


@dataclass(eq=False, slots=True, kw_only=True)
class Counter(Parameter):
    """A loop's variable."""

    is_counter: ClassVar[bool] = True
    step: Value = None
    first: Value = None
    last: int | None = None
    of: Rows | None = None


@dataclass(eq=False, slots=True, kw_only=True)
class Length(Parameter):
    of: Rows


@dataclass(eq=False, slots=True, kw_only=True)
class Kept(Parameter):
    """An estimator in a cell of a table, such as one of results."""

    estimator: Estimator


@dataclass(eq=False, slots=True)
class Membership:
    """A mask over column names, as from `columns.isin(names)`."""

    names: list[str]
    negated: bool = False


@dataclass(eq=False, slots=True)
class Indexer:
    data: Data
    by_position: bool


@dataclass(eq=False, slots=True)
class Deferred:
    """A polars or Spark expression, which has a value once it meets a frame."""

    compute: Callable[[Data], Value]
    descending: bool = False


class InCell(Deferred):
    """polars' `.list`, whose next method works within each cell."""


@dataclass(eq=False, slots=True)
class WindowSpec:
    partition: list[Value] = field(default_factory=list)
    order: list[Value] = field(default_factory=list)
    reach: Reach | None = None


@dataclass(eq=False, slots=True)
class External:
    """Something from a library, by its dotted name."""

    name: str


@dataclass(eq=False, slots=True)
class Scope:
    names: dict[str, Value]
    module: Module
    parent: Scope | None = None
    outer: dict[str, Scope] | None = None  # names declared `global` or `nonlocal`


@dataclass(eq=False, slots=True)
class Module:
    path: str  # of its file or, for a package without one, of its folder
    is_package: bool
    scope: Scope | None = None  # None until it is first needed
    starred: list[Value] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Imported:
    """A name imported from the project, whose module runs only when the name is used."""

    module: Module
    member: str


@dataclass(eq=False, slots=True)
class Function:
    definition: ir.Function
    scope: Scope
    code: Code
    marks: frozenset[str] = frozenset()  # the last names of its decorators
    owner: Class | None = None
    setter: Function | None = None  # of a property
    results: dict[object, Value] = field(default_factory=dict)  # by arguments, if it is cached

    @property
    def key(self) -> str:
        return f"{self.code.path}::{self.code.cell or 0}:{self.definition.start}"

    @property
    def span(self) -> Span:
        start = self.definition.start
        return self.code.span(start, start + len(self.definition.name))

    def holds(self, span: Span) -> bool:
        whole = self.code.span(self.definition.start, self.definition.end)
        return span[:2] == whole[:2] and whole.line <= span.line <= whole.end_line


@dataclass(eq=False, slots=True)
class Class:
    name: str
    bases: list[Value]
    members: dict[str, Value]
    fields: list[str]


@dataclass(eq=False, slots=True)
class Instance:
    of: Class
    members: dict[str, Value] = field(default_factory=dict)
    estimator: Estimator | None = None
    rivals: list[Instance] = field(default_factory=list)  # what other branches made in its place


@dataclass(eq=False, slots=True)
class Super:
    instance: Instance
    after: Class


@dataclass(eq=False, slots=True)
class Partial:
    function: Value
    arguments: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class OneCallable(Partial):
    """A function or class that a setting picks: `function`, or one of the `others`."""

    others: list[Value] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Method:
    """A library method that was looked up without being called yet."""

    receiver: Value
    name: str


@dataclass(eq=False, slots=True)
class Estimator:
    """A model, transformer, sampler, splitter, or a composition of them."""

    spec: Spec
    span: Span
    settings: dict[str, Value] = field(default_factory=dict)
    steps: list[tuple[str, Value, Value]] = field(default_factory=list)  # name, step, columns
    model: Model | None = None
    learned: Statistic | None = None
    fitted_on: Data | None = None
    loaded: bool = False
    checkpoint: Decision | None = None  # the best round, which counts once it is loaded
    trials: Sequence[Prediction] = ()  # those of a search
    made_in: list[Turns] | None = None  # the loops that it starts afresh in


def read_trials(*values: Value) -> None:
    """A search's scores are read, or the search goes where they may be."""
    for search in values:
        for trial in search.trials if isinstance(search, Estimator) else ():
            trial.is_unread = False


def two_levels(column: str, function: str) -> TwoLevels:
    name = TwoLevels(f"{column}_{function}")
    name.levels = (column, function)
    return name


def as_pair(value: Value) -> Value:
    return Items([*value.levels], "tuple") if isinstance(value, TwoLevels) else value


def is_symbolic(name: str) -> bool:
    """Whether a string has a part that is unknown, which is written `{name}`."""
    return "{" in name


def is_coefficients(value: Value) -> bool:
    """Whether a model is only its numbers, which the user's own formula applies."""
    return isinstance(value, Estimator) and bool(value.spec.options.get("coefficients"))
