"""What libraries do, as `rules/libraries/*.toml` and the user's configuration describe it."""

import builtins
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from leaklint.errors import LeaklintError, did_you_mean

ROLES = ("model", "learner", "stateless", "sampler", "splitter", "pipeline", "columns", "search")
# Packages that others ship a copy of.
COPIES = {
    "keras.": re.compile(r"^(tensorflow\.(\w+\.)*keras|tf_keras|keras_preprocessing)\."),
    "lightgbm.": re.compile(r"^optuna[._]integration\.lightgbm\."),
    "pandas.": re.compile(r"^(cudf|modin\.pandas|pyspark\.pandas|databricks\.koalas)\."),
    "sklearn.": re.compile(r"^cuml\."),
    "numpy.": re.compile(r"^cupy\."),
    "joblib.": re.compile(r"^sklearn\.externals\.joblib\."),
}
KINDS = ("function", "method", "attribute")


@dataclass(eq=False, slots=True)
class Spec:
    """`does` names a behaviour, and `takes` says where each of its roles is in a call."""

    name: str
    does: str
    takes: dict[str, tuple[int | None, str]] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


def describe(name: str, row: Mapping[str, Any], is_method: bool = False) -> Spec:
    """Read `takes`: parameters in order, each `name` or `role=name`, keyword-only after `*`."""
    takes: dict[str, tuple[int | None, str]] = {"data": (0, "")} if is_method else {}
    position: int | None = len(takes)
    for parameter in row.get("takes", ()):
        if parameter == "*":
            position = None
            continue
        role, _, keyword = parameter.partition("=")
        takes[role] = (position, keyword or role)
        position = None if position is None else position + 1
    takes.setdefault("data", (0, ""))
    return Spec(name, row["does"], takes, row)


def validate(callables: Mapping[str, Mapping[str, Any]], behaviours: Collection[str]) -> None:
    for name, row in callables.items():
        does, takes = row.get("does"), row.get("takes", [])
        if not isinstance(does, str) or does not in behaviours:
            hint = did_you_mean(str(does), behaviours)
            raise LeaklintError(f"callables.{name}: `does` must name a behaviour.{hint}")
        if not isinstance(takes, list) or not all(isinstance(each, str) for each in takes):
            raise LeaklintError(f"callables.{name}: `takes` must be a list of parameters.")
        if does == "estimator" and row.get("role") not in ROLES:
            raise LeaklintError(f"callables.{name}: `role` must be one of {', '.join(ROLES)}.")


def rows() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each row of the built-in descriptions with its file's library and its kind."""
    for file in sorted((files("leaklint.rules") / "libraries").iterdir(), key=lambda f: f.name):
        if file.name.endswith(".toml"):
            table = tomllib.loads(file.read_text("utf-8"))
            for kind in KINDS:
                for row in table.get(kind, ()):
                    yield table["library"], kind, row


class Library:
    def __init__(self) -> None:
        self._functions: dict[tuple[str, str], list[Spec]] = {}
        self._whole_modules: dict[str, Spec] = {}
        self._members: dict[tuple[str, str], dict[str, Spec]] = {}
        self._own_members: dict[tuple[str, str, str], Spec] = {}
        self.packages: set[str] = set()
        self._by_last_name: dict[str, Spec] = {}
        self._found: dict[str, Spec | None] = {}
        for library, kind, row in rows():
            for name in row["names"]:
                if kind == "function":
                    self._add_function(describe(f"{row['in']}.{name}", row))
                else:
                    spec = describe(name, row, is_method=True)
                    if "on" in row:
                        self._own_members[kind, row["on"], name] = spec
                    else:
                        self._members.setdefault((kind, name), {}).setdefault(library, spec)

    def _add_function(self, spec: Spec) -> None:
        module, _, name = spec.name.rpartition(".")
        self.packages.add(module.partition(".")[0])
        if name == "*":
            self._whole_modules[module] = spec
            return
        self._functions.setdefault((module.partition(".")[0], name), []).append(spec)
        if module.startswith("sklearn"):
            self._by_last_name[name] = spec
        elif module.startswith("imblearn") or name[0].isupper():
            self._by_last_name.setdefault(name, spec)

    def function(self, dotted: str) -> Spec | None:
        if dotted not in self._found:
            self._found[dotted] = self._function(dotted)
        return self._found[dotted]

    def _function(self, dotted: str) -> Spec | None:
        """Libraries re-export and move their names, so the package and last name decide."""
        for package, copy in COPIES.items():
            dotted = copy.sub(package, dotted)
        parts = dotted.split(".")
        candidates = self._functions.get((parts[0], parts[-1]), [])
        exact = next((spec for spec in candidates if spec.name == dotted), None)
        if exact is not None:
            return exact
        for size in range(len(parts) - 1, 0, -1):
            if (spec := self._whole_modules.get(".".join(parts[:size]))) is not None:
                if candidates and (size == 1 or size < len(parts) - 1):
                    break  # such as the `load` of one of the module's classes
                if any(each.does == spec.does == "estimator" for each in candidates):
                    break  # the module has only imported it
                return Spec(dotted, spec.does, spec.takes, spec.options)
        return max(candidates, key=lambda s: len({*s.name.split(".")} & {*parts}), default=None)

    def defines(self, module: str, name: str) -> bool:
        specs = self._functions.get((module.partition(".")[0], name), ())
        # Packages re-export names, but only the module itself shadows a built-in one.
        return any(spec.name == f"{module}.{name}" for spec in specs) or (
            bool(specs) and not hasattr(builtins, name)
        )

    def home_of(self, module: str, name: str) -> str:
        """The dotted name of what a star import of a module brings."""
        specs = self._functions[module.partition(".")[0], name]
        return max(specs, key=lambda spec: spec.name.startswith(f"{module}.")).name

    def unimported(self, name: str) -> Spec | None:
        """Guess what a snippet means by a well-known name that it never imports."""
        return self._by_last_name.get(name)

    def own_member(self, kind: str, name: str, receiver: str) -> Spec | None:
        """Find a method or attribute that is described `on` one sort of receiver."""
        return self._own_members.get((kind, receiver, name))

    def member(self, kind: str, name: str, library: str) -> Spec | None:
        """Find a method or attribute of data. Its library is often unknown, so any will do."""
        specs = self._members.get((kind, name))
        if (own := self.own_member(kind, name, library)) is not None or specs is None:
            return own
        return specs.get(library) or specs.get("pandas") or next(iter(specs.values()))


@cache
def built_in() -> Library:
    return Library()
