"""Runs scripts, notebooks and modules abstractly."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from posixpath import dirname

from leaklint.lineage.graph import Graph, Problem
from leaklint.lineage.span import Span
from leaklint.python import calls, ir, statements
from leaklint.python.behaviours.queries import run_cell
from leaklint.python.columns import some_columns
from leaklint.python.expressions import EVALUATORS
from leaklint.python.idle import Idle
from leaklint.python.source import Code, parse
from leaklint.python.state import Activation, Journal, OutOfBudget, Run
from leaklint.python.values import Data, Module, Scope, Value
from leaklint.python.writers import writers_of
from leaklint.workspace import Unreadable

LONGEST_CHAIN_OF_SCRIPTS = 16


class Interpreter(Run):
    def evaluate(self, expression: ir.Expr) -> Value:
        return EVALUATORS[type(expression)](self, expression)

    def execute(self, block: Sequence[ir.Statement]) -> str | None:
        for statement in block:
            self.spend()
            if jump := statements.EXECUTORS[type(statement)](self, statement):
                return jump
        return None

    def bind(self, target: ir.Expr, value: Value, span: Span) -> None:
        statements.bind(self, target, value, span)

    def call(
        self, function: Value, arguments: list[Value], keywords: dict[str, Value], span: Span
    ) -> Value:
        return calls.call(self, function, arguments, keywords, span)

    def method(
        self,
        receiver: Value,
        name: str,
        arguments: list[Value],
        keywords: dict[str, Value],
        span: Span,
    ) -> Value:
        return calls.method(self, receiver, name, arguments, keywords, span)

    def run_module(self, module: Module, as_script: bool = False) -> Scope:
        if module.scope is not None:
            return module.scope
        module.scope = scope = Scope({"__name__": "__main__" if as_script else "module"}, module)
        if not module.path.lower().endswith((".py", ".ipynb")):
            return scope
        try:
            with self._at_top_level():
                self._run_chunks(module.path, scope)
        except Unreadable as error:
            if module.path == self.scripts[0]:
                raise
            self.graph.problems.append(Problem(module.path, str(error)))
        return scope

    @contextmanager
    def _at_top_level(self) -> Iterator[None]:
        outer = (getattr(self, "here", None), self.conditions, self.repeats, self.stack)
        self.conditions, self.repeats, self.stack = [], 1, []
        try:
            yield
        finally:
            here, self.conditions, self.repeats, self.stack = outer
            self.here = here or self.here

    def _run_chunks(self, path: str, scope: Scope) -> None:
        chunks = self.workspace.chunks(path)
        self.here = Activation(scope, Code(path, chunks[0])) if chunks else self.here
        failures = []
        for chunk in chunks:
            self.here = Activation(scope, Code(path, chunk))
            if chunk.language == "sql":
                run_cell(self, chunk)
                continue
            try:
                block = parse(chunk.text)
            except Unreadable as error:
                failures.append(f"cell {chunk.cell}: {error}" if chunk.cell else str(error))
                _doubt_frames(scope, chunk.text)
                continue
            for statement in block:
                # What follows a `raise` at the top level is still the user's code.
                self.execute([statement])
                self.conditions.clear()
        if failures and len(failures) == len(chunks):
            raise Unreadable(failures[0])
        self.graph.problems += [Problem(path, reason) for reason in failures]

    def run_writer_of(self, file_name: str, is_local: bool, folder: str = "") -> None:
        # A script that was run for a file, and reads it too, leads to no earlier writer.
        if (file_name, self.scripts[-1]) in self.sought or (folder, file_name) in self.awaited:
            return
        self.sought.add((file_name, self.scripts[-1]))
        place = (folder, self.here.code.path, is_local, self.scripts, self.workspace)
        writers, key = writers_of(file_name, *place), self.setting_keys.get(file_name)
        writers = writers or (writers_of(key, *place) if key else [])
        writers = [path for path in writers if path not in self.set_aside]
        if writers and len(self.scripts) >= LONGEST_CHAIN_OF_SCRIPTS:
            reason = f"its data passes through more than {LONGEST_CHAIN_OF_SCRIPTS} scripts"
            self.graph.problems.append(Problem(self.scripts[0], reason))
            return
        for at, path in enumerate(writers):
            if path in self.upstream or file_name in self.files:
                continue
            # The writer's own models are judged when it is analysed itself.
            journal = self.journal
            self.journal = Journal(Graph(journal.graph.text), journal.steps)
            self.scripts.append(path)
            self.awaited.append((folder, file_name))
            self.upstream.add(path)
            try:
                self.run_module(Module(path, is_package=False), as_script=True)
                self._run_idle_writer(path, file_name)
            except OutOfBudget:
                # The reader is still worth checking, with a file of unknown origin.
                self.journal.steps = journal.steps
                reason = f"`{path}`, which writes its `{file_name}`, does more than can be followed"
                journal.graph.problems.append(Problem(self.scripts[0], reason))
            finally:
                self.scripts.pop()
                self.awaited.pop()
                own = (each for each in self.graph.problems if each.path == self.scripts[0])
                journal.graph.problems += own
                journal.steps, self.journal = self.journal.steps, journal
            has_rival = dirname(path) in map(dirname, writers[at + 1 :])
            if has_rival and len(self.scripts) == 1 and isinstance(self.files.get(file_name), Data):
                self.rivalled.add(path)

    def _run_idle_writer(self, path: str, file_name: str) -> None:
        """The step that writes a file may be started by a scheduler, or once by hand."""
        if file_name in self.files:
            return
        called, instances, steps = dict(self.called), dict(self.instances), self.journal.steps
        idle = Idle(self, path)
        with self._at_top_level(), suppress(OutOfBudget):
            for function in idle:
                idle.enter(function, [])
                if file_name in self.files:
                    break
        # These calls had no real arguments, and the reader's own budget is not spent on them.
        self.called, self.instances, self.journal.steps = called, instances, steps


def _doubt_frames(scope: Scope, unread: str) -> None:
    """A cell that could not be read may have dropped any column of the frames that it names."""
    for name in set(re.findall(r"\w+", unread)):
        if isinstance(frame := scope.names.get(name), Data):
            frame.become(some_columns(frame))
