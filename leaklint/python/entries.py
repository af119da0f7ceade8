"""The starting points of a file: its top level, then each function and class that did not run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from leaklint.lineage.graph import Graph, Problem
from leaklint.lineage.span import Span
from leaklint.python.idle import Idle
from leaklint.python.imports import module_at
from leaklint.python.interpreter import Interpreter
from leaklint.python.leftovers import conclude
from leaklint.python.state import Journal, OutOfBudget
from leaklint.python.values import Function, Value
from leaklint.workspace import Workspace


@dataclass(slots=True)
class Start:
    """One run. A class's methods share theirs, since they share their instance."""

    graph: Graph
    functions: list[Function] = field(default_factory=list)  # none for the top level

    def owner_of(self, span: Span) -> Function | None:
        return next((f for f in self.functions if f.holds(span)), None) or next(
            reversed(self.functions), None
        )


class Starts:
    def __init__(self, path: str, workspace: Workspace, text: Callable[[Span], str]) -> None:
        self._path, self._text = path, text
        self._run = run = Interpreter(workspace, Graph(text))
        run.scripts.append(path)
        self.upstream: set[str] = set()  # scripts whose output a model here is trained on

    @property
    def called_elsewhere(self) -> list[str]:
        """The functions of other files that ran here, with their real arguments."""
        return [key for key, each in self._run.called.items() if each.code.path != self._path]

    @property
    def writers(self) -> set[str]:
        """The scripts that ran for the files that this one reads."""
        return self._run.upstream

    def with_other_writers(self) -> "Starts | None":
        """Where several scripts write a table that a model here reads, any may have run last."""
        if not self._run.rivalled & self.upstream:
            return None
        again = Starts(self._path, self._run.workspace, self._text)
        again._run.set_aside = self._run.set_aside | self._run.rivalled
        return again

    def __iter__(self) -> Iterator[Start]:
        run = self._run
        if not run.workspace.chunks(self._path):
            return
        module = module_at(run, self._path)
        yield self._start([], lambda: run.run_module(module, as_script=True).names)
        idle = Idle(run, self._path)
        for function in idle:
            entered: list[Function] = []
            yield self._start(entered, partial(idle.enter, function, entered))

    def _start(self, functions: list[Function], act: Callable[[], dict[str, Value]]) -> Start:
        run = self._run
        run.journal = Journal(Graph(self._text))
        left: dict[str, Value] = {}
        try:
            left = act()
        except OutOfBudget:
            where = f"`{functions[-1].definition.name}`" if functions else "the top level"
            reason = f"{where} makes more calls or columns than can be followed"
            run.graph.problems.append(Problem(self._path, reason))
        run.journal.steps = 0
        conclude(run, left, is_top_level=not functions)
        if any(model.labels for model in run.graph.models):
            self.upstream |= run.upstream
        return Start(run.graph, functions)
