"""The state of one abstract run, and a call as a library behaviour sees it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from leaklint.lineage.graph import Graph, Prediction
from leaklint.lineage.nodes import Certainty, Statistic
from leaklint.lineage.rows import Rows
from leaklint.lineage.span import Span
from leaklint.python import ir
from leaklint.python.conversion import as_data, listed
from leaklint.python.library import Spec, built_in, validate
from leaklint.python.source import Code
from leaklint.python.values import (
    Class,
    Data,
    Entries,
    Estimator,
    Function,
    Instance,
    Module,
    Scope,
    Turns,
    Unknown,
    Value,
)
from leaklint.workspace import Workspace

MISSING: Value = object()
MOST_STEPS = 100_000  # statements and calls from one starting point
MOST_RUNS_OF_A_FUNCTION = 500


class OutOfBudget(Exception):
    pass


@dataclass(eq=False, slots=True)
class Condition:
    """An `if` whose outcome is unknown, and which branch is running."""

    test: Value
    holds: bool
    certainty: Certainty = "unknown"
    loop: Turns | None = None  # for a loop whose body runs once in place of every turn
    is_absence: bool = False  # the branch runs where something is not among others

    @property
    def is_loop(self) -> bool:
        return self.loop is not None


@dataclass(slots=True)
class Activation:
    """One running function, or a module's top level."""

    scope: Scope
    code: Code
    function: Function | None = None
    first_condition: int = 0
    results: list[tuple[Value, Value]] = field(default_factory=list)  # each with its `if` test
    yielded: list[Value] = field(default_factory=list)


@dataclass(slots=True)
class Journal:
    """What one starting point did, beyond the graph itself."""

    graph: Graph
    steps: int = 0
    runs: dict[ir.Function, int] = field(default_factory=dict)
    serving: bool = False
    is_trial: bool = False
    handed_on: list[tuple[str, Data, Span]] = field(default_factory=list)  # to unknown code
    given_labelled: list[tuple[Rows, Span]] = field(default_factory=list)  # to the project's code
    written: list[tuple[str, Data, Span]] = field(default_factory=list)
    saved: list[tuple[Value, str, Span]] = field(default_factory=list)
    saved_in_loops: set[Span] = field(default_factory=set)
    saved_by_score: list[str] = field(default_factory=list)  # files written where a score says so
    fitted: list[Statistic] = field(default_factory=list)
    piped: list[Statistic] = field(default_factory=list)  # steps that a pipeline has fitted
    assigned: dict[str, tuple[Code, ir.Name]] = field(default_factory=dict)  # last, by name
    returned: list[tuple[Function, Value]] = field(default_factory=list)  # to nobody in sight
    lasting: set[str] = field(default_factory=set)  # parameters and attributes, by name
    locals: dict[str, Value] = field(default_factory=dict)  # of the function that ended last
    inspected: set[Statistic] = field(default_factory=set)  # steps whose state was read or saved


class Run(ABC):
    here: Activation

    def __init__(self, workspace: Workspace, graph: Graph) -> None:
        self.workspace = workspace
        self.library = built_in()
        validate(workspace.config.callables, BEHAVIOURS)
        self.journal = Journal(graph)
        self.conditions: list[Condition] = []
        self.overwritten: list[tuple[Instance | Entries, str, Value]] = []  # under an `if`
        self.stack: list[ir.Function] = []
        self.seed: str | None = None
        self.draws = 0  # since that seed was set
        self.is_in_row = False  # a function is being applied to each row in turn
        self.is_in_rival = False  # within a setting's later choice, where only first ones are run
        self.depth = 0  # of the running loops
        self.made_before: int | None = None  # the predictions ahead of the innermost loop or search
        self.repeats = 1  # how many times the enclosing loops were unrolled
        self.modules: dict[str, Module] = {}
        self.files: dict[str, Value] = {}  # what each file holds, by its name
        self.tables: dict[object, Data] = {}  # files that were read, by their path
        self.session = Entries({}, open=True, by_dot=True, outlives_run=True)  # of an app
        self.setting_keys: dict[str, str] = {}  # by the file that each setting names
        self.views: dict[str, Value] = {}  # frames registered for SQL
        self.called: dict[str, Function] = {}
        self.instances: dict[Class, Instance] = {}  # the latest of each class
        self.defined: list[Function] = []
        self.label_names: set[str] = set()
        self.label_arguments: dict[tuple[str, str], set[str]] = {}  # by function and parameter
        self.stand_ins: dict[Value, Unknown] = {}
        self.fitted_by_hand: dict[Value, Estimator] = {}
        self.queried: set[str] = set()
        self.sought: set[tuple[str, str]] = set()  # files, and who looked for their writers
        self.awaited: list[tuple[str, str]] = []  # folders and files whose writers are running
        self.upstream: set[str] = set()  # the scripts that were run for the files they write
        self.rivalled: set[str] = set()  # those whose table a script beside them writes too
        self.set_aside: set[str] = set()  # those that an earlier run of this file has followed
        self.silent_logs: dict[Value, list[Prediction]] = {}  # of folds, until they are looked at
        self.predictors: dict[Prediction, Estimator] = {}
        self.scripts: list[str] = []  # the scripts that are running, outermost first

    def next_draw(self) -> object:
        """Name a random draw. Two have one name if each is as far from the same seed."""
        self.draws += 1
        return self.seed, self.draws

    @property
    def graph(self) -> Graph:
        return self.journal.graph

    @property
    def loops(self) -> list[Turns]:
        return [each.loop for each in self.conditions if each.loop is not None]

    @contextmanager
    def sweeping(self) -> Iterator[None]:
        outer, self.made_before = self.made_before, len(self.graph.predictions)
        try:
            yield
        finally:
            self.made_before = outer

    @contextmanager
    def in_rival(self) -> Iterator[None]:
        self.is_in_rival = True
        try:
            yield
        finally:
            self.is_in_rival = False

    @contextmanager
    def in_row(self) -> Iterator[None]:
        outer, self.is_in_row = self.is_in_row, True
        try:
            yield
        finally:
            self.is_in_row = outer

    def spend(self) -> None:
        self.journal.steps += 1
        if self.journal.steps > MOST_STEPS:
            raise OutOfBudget

    def span(self, expression: ir.Expr) -> Span:
        return self.here.code.span(expression.start, expression.end)

    @abstractmethod
    def evaluate(self, expression: ir.Expr) -> Value: ...

    @abstractmethod
    def execute(self, block: Sequence[ir.Statement]) -> str | None:
        """Run statements, and return the kind of jump that ended them."""

    @abstractmethod
    def bind(self, target: ir.Expr, value: Value, span: Span) -> None: ...

    @abstractmethod
    def call(
        self, function: Value, arguments: list[Value], keywords: dict[str, Value], span: Span
    ) -> Value: ...

    @abstractmethod
    def method(
        self,
        receiver: Value,
        name: str,
        arguments: list[Value],
        keywords: dict[str, Value],
        span: Span,
    ) -> Value: ...

    @abstractmethod
    def run_module(self, module: Module, as_script: bool = False) -> Scope: ...

    @abstractmethod
    def run_writer_of(self, file_name: str, is_local: bool, folder: str = "") -> None:
        """Run the script that writes a file, if the project has one."""


@dataclass(slots=True)
class Call:
    run: Run
    spec: Spec
    arguments: list[Value]  # a method's receiver comes first
    keywords: dict[str, Value]
    span: Span

    def get(self, role: str, default: Value = None) -> Value:
        position, keyword = self.spec.takes.get(role, (None, role))
        if position is not None and position < len(self.arguments):
            return self.arguments[position]
        if "|" in keyword:
            keyword = next((each for each in keyword.split("|") if each in self.keywords), "")
        return self.keywords.get(keyword, default)

    def option(self, name: str, default: str = "") -> str:
        return str(self.spec.options.get(name, default))

    def flag(self, name: str) -> bool:
        return bool(self.spec.options.get(name))

    @property
    def data(self) -> Data:
        return as_data(self.get("data"), self.span)

    @property
    def op(self) -> str:
        return self.option("as", self.spec.short_name.lower())

    @property
    def is_across(self) -> bool:
        axes = listed(self.get("axis", self.keywords.get("dim")))
        return bool(axes) and all(a == "columns" or (isinstance(a, int) and a) for a in axes)

    def unknown(self) -> Unknown:
        return Unknown(self.spec.short_name, self.span)


Behaviour = Callable[[Call], Value]
BEHAVIOURS: dict[str, Behaviour] = {}


def behaviour(function: Behaviour) -> Behaviour:
    """Make a function available to the library descriptions, under its name with hyphens."""
    BEHAVIOURS[function.__name__.strip("_").replace("_", "-")] = function
    return function
