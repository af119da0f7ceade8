"""The starting points of a file: its top level, then each function and class that did not run."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from leaklint.lineage.graph import Graph, Problem
from leaklint.lineage.names import role_of
from leaklint.lineage.sides import named_side
from leaklint.lineage.span import Span
from leaklint.python import calls, ir
from leaklint.python.attributes import class_member
from leaklint.python.estimator_values import final_step
from leaklint.python.imports import module_at
from leaklint.python.interpreter import Interpreter
from leaklint.python.leftovers import conclude
from leaklint.python.state import Journal, OutOfBudget
from leaklint.python.values import Class, Function, Instance, Unknown, Value
from leaklint.workspace import Workspace

ROUTES = frozenset(["route", "get", "post", "put", "api_view", "api", "websocket", "callback"])
HANDLERS = frozenset(["lambda_handler", "predict_fn", "input_fn"])
OPEN_CALL: dict[str, Value] = {"**": None}  # every parameter is unknown, or has its default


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
        self._mentions = Counter[str]()
        self.upstream: set[str] = set()  # scripts whose output a model here is trained on

    @property
    def called_elsewhere(self) -> list[str]:
        """The functions of other files that ran here, with their real arguments."""
        return [key for key, each in self._run.called.items() if each.code.path != self._path]

    def __iter__(self) -> Iterator[Start]:
        run = self._run
        if not (chunks := run.workspace.chunks(self._path)):
            return
        module = module_at(run, self._path)
        yield self._start([], lambda: run.run_module(module, as_script=True).names)
        waiting = [each for each in run.defined if self._is_waiting(each)]
        if waiting:
            self._mentions.update(re.findall(r"\w+", "\n".join(chunk.text for chunk in chunks)))
        # Callers go first, so that their helpers get real arguments.
        waiting.sort(key=lambda each: (each.owner is not None, self._is_mentioned(each)))
        for function in waiting:
            if not self._is_waiting(function):
                continue
            if function.owner is None:
                yield self._start([function], lambda f=function: self._enter(f, []))  # type: ignore[misc]
            else:
                yield self._start_class(function.owner)

    def _is_mentioned(self, function: Function) -> bool:
        return self._mentions[function.definition.name] > 1

    def _is_waiting(self, function: Function) -> bool:
        name = function.definition.name
        return (
            function.code.path == self._path
            and function.key not in self._run.called
            and not (name.startswith("test_") and _is_test_file(self._path))
        )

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

    def _enter(self, function: Function, arguments: list[Value]) -> dict[str, Value]:
        run = self._run
        name = function.definition.name
        is_model_api = name == "predict" and len(function.definition.parameters) > 2
        is_online = named_side(self._path, name, run.workspace.config) == "online"
        run.journal.serving = bool(
            function.marks & ROUTES
            or name in HANDLERS
            or (is_model_api and function.definition.parameters[1].name == "context")
            or run.workspace.config.matches(run.workspace.config.online_paths, self._path)
            or (is_online and "feature" in f"{self._path} {name}".lower())
        )
        # Held-out rows that are optional are still there to be given.
        optional = {
            each.name: Unknown(each.name, function.span, "argument")
            for each in function.definition.parameters
            if isinstance(each.default, ir.Number)
            and each.default.value is None
            and role_of(each.name) == "test"
        }
        result = run.call(function, arguments, OPEN_CALL | optional, function.span)
        run.journal.lasting.update(each.name for each in function.definition.parameters)
        run.journal.returned.append((function, result))
        return dict(run.journal.locals)

    def _start_class(self, cls: Class) -> Start:
        run = self._run
        methods = [each for each in cls.members.values() if isinstance(each, Function)]
        methods.sort(key=lambda each: self._is_mentioned(each) and not _is_step(each))
        entered: list[Function] = []

        def act() -> dict[str, Value]:
            left: dict[str, Value] = {}
            if isinstance(constructor := class_member(cls, "__init__"), Function):
                entered.append(constructor)
            instance = _fitted(run.instances.get(cls)) or calls.instantiate(
                run, cls, [], dict(OPEN_CALL), methods[0].span
            )
            assert isinstance(instance, Instance)
            for method in methods:
                if self._is_waiting(method):
                    entered.append(method)
                    receiver: Value = cls if "classmethod" in method.marks else instance
                    left |= self._enter(method, [receiver][: "staticmethod" not in method.marks])
            run.journal.lasting.update(instance.members)
            return left | {k: v for k, v in instance.members.items() if not isinstance(v, Unknown)}

        return self._start(entered, act)


def _fitted(instance: Instance | None) -> Value:
    """An object whose `fit` has run keeps its model, for the methods that have not."""
    parts = instance.members.values() if instance else ()
    return instance if any(getattr(final_step(each), "model", None) for each in parts) else None


def _is_step(method: Function) -> bool:
    """Libraries' methods share these names, so a mention says nothing of who calls them."""
    return method.definition.name in ("fit", "train", "fit_transform", "load_context")


def _is_test_file(path: str) -> bool:
    return bool(re.search(r"(^|/)(tests?/|test_[^/]*$)|_test\.py$", path))
