"""Finds the project's own modules, and the names in them."""

import posixpath
import re
import sys
from difflib import get_close_matches

from leaklint.lineage.span import Span
from leaklint.python import ir
from leaklint.python.state import BEHAVIOURS, MISSING, Call, Run
from leaklint.python.values import External, Imported, Items, Module, Scope, Unknown, Value
from leaklint.python.writers import lines_with

CUSTOMARY = {
    "pd": "pandas", "np": "numpy", "pl": "polars", "plt": "matplotlib.pyplot", "sns": "seaborn",
    "F": "pyspark.sql.functions", "xgb": "xgboost", "lgb": "lightgbm", "sm": "statsmodels.api",
    "st": "streamlit", "keras": "keras", "tf": "tensorflow", "torch": "torch",
}  # fmt: skip
ALSO_OWN = ("datasets", "transformers", "tokenizers")  # projects name their own modules so too
MOST_REEXPORTS = 16


def module_at(run: Run, path: str) -> Module:
    if path not in run.modules:
        run.modules[path] = Module(path, path.endswith("__init__.py") or "." not in path[-6:])
    return run.modules[path]


def _exactly(run: Run, stem: str) -> Module | None:
    for path in (f"{stem}.py", posixpath.join(stem, "__init__.py")):
        if path in run.workspace.ending_with(path):
            return module_at(run, path)
    return None


def _is_library(run: Run, dotted: str) -> bool:
    package = dotted.partition(".")[0]
    return package in run.library.packages or package in sys.stdlib_module_names


def namesake(run: Run, name: str) -> Imported | None:
    """The project's only function or class of a name whose import is missing or out of date."""
    scripts = (path for path in run.workspace.mentioning(name) if path.endswith(".py"))
    homes = [
        path
        for path in scripts
        if any(
            re.match(rf"(def|class) +{name}\b", line)
            for line in lines_with(path, name, run.workspace)
        )
    ]
    is_sure = len(homes) == 1 and homes[0] != run.here.code.path
    return Imported(module_at(run, homes[0]), name) if is_sure else None


def _since_moved(run: Run, module: str, name: str) -> Imported | None:
    """An import that finds nothing may mean a module that was moved or slightly renamed."""
    found = None if _is_library(run, module) else namesake(run, name)
    stems = [posixpath.basename(found.module.path).removesuffix(".py")] if found else []
    return found if get_close_matches(module.rpartition(".")[2], stems) else None


def _of_earlier_step(run: Run, name: str) -> Imported | None:
    """Scripts that are run in one console leave their variables to the next."""
    here = run.here.code.path
    if not here.endswith(".py") or run.here.function is not None:
        return None
    sets = re.compile(rf"(\w+, *)*{name}(, *\w+)* *=(?!=)")
    siblings = [
        path
        for path in run.workspace.mentioning(name)
        if posixpath.dirname(path) == posixpath.dirname(here) and path.endswith(".py")
        if any(map(sets.match, lines_with(path, name, run.workspace)))
    ]
    if place := _step_number(here):
        earlier = (path for path in siblings if 0 <= (_step_number(path) or -1) < place)
        siblings = sorted(earlier, key=lambda path: _step_number(path) or 0)[-1:]
    is_sure = len(siblings) == 1 and siblings != [here]
    return Imported(module_at(run, siblings[0]), name) if is_sure else None


def _step_number(path: str) -> int | None:
    number = re.fullmatch(r"(\d{1,3})\D.*\.py", posixpath.basename(path))
    return int(number[1]) if number else None


def _absolute(run: Run, dotted: str, notebooks: bool = False) -> Module | None:
    """The import path is unknown, so take the match that is nearest to the importing file."""
    if _is_library(run, dotted) and dotted.partition(".")[0] not in ALSO_OWN:
        return None
    stem, importer = dotted.replace(".", "/"), run.here.code.path
    matches = []
    for tail in (f"{stem}.ipynb",) if notebooks else (f"{stem}.py", f"{stem}/__init__.py"):
        for path in run.workspace.ending_with(tail):
            root = path.removesuffix(tail)
            is_above = importer.startswith(root)
            inside_package = f"{root}__init__.py" in run.workspace.ending_with(f"{root}__init__.py")
            if path.endswith(tail) and path != importer:
                shared = len(posixpath.commonpath([root or ".", importer]))
                # A package's own folder is seldom put on that path.
                matches.append((is_above or not inside_package, shared, is_above, -len(path), path))
    return module_at(run, max(matches)[-1]) if matches else None


def external(run: Run, dotted: str, span: Span) -> Value:
    if (module := _absolute(run, dotted)) is not None:
        return module
    spec = run.library.function(dotted)
    if spec is not None and spec.options.get("uncalled"):
        return BEHAVIOURS[spec.does](Call(run, spec, [], {}, span))
    return External(dotted)


def execute_import(run: Run, statement: ir.Import, span: Span) -> None:
    scope = run.here.scope
    if statement.level:
        folder = posixpath.dirname(run.here.code.path)
        parts = [folder or ".", *[".."] * (statement.level - 1), *statement.module.split(".")]
        stem = posixpath.normpath(posixpath.join(*parts))
        source: Value = _exactly(run, stem) or module_at(run, stem)
    else:
        source = external(run, statement.module, span)
        if statement.member == "*" and isinstance(source, External):  # as `%run` is read
            source = _absolute(run, statement.module, notebooks=True) or source
        if isinstance(source, Module) and not source.is_package and statement.member:
            # `cleaning/cleaning.py` was taken for the folder that holds it.
            inner = _absolute(run, f"{statement.module}.{statement.member}")
            if inner is not None and not _defines(run, source, statement.member):
                scope.names[statement.alias] = inner
                return
    if isinstance(source, Module) and statement.member != "*":
        _run_registrations(run, source, statement)
    if statement.member is None:
        scope.names[statement.alias] = source
    elif statement.member == "*":
        scope.module.starred.append(source)
    elif isinstance(source, Module):
        scope.names[statement.alias] = Imported(source, statement.member)
    else:
        found = external(run, f"{statement.module}.{statement.member}", span)
        scope.names[statement.alias] = (
            _since_moved(run, statement.module, statement.member) or found
        )


def _defines(run: Run, module: Module | None, name: str) -> bool:
    lines = lines_with(module.path, name, run.workspace) if module else []
    return any(re.match(rf"((def|class) +{name}\b|{name} *=)", line) for line in lines)


def _run_registrations(run: Run, source: Module, statement: ir.Import) -> None:
    """A module that is imported and never named again is there for what its decorators do."""
    code = run.here.code
    if code.cell is not None or code.text.count(statement.alias) > 1:
        return
    module = _inner_module(run, source, statement.member) if statement.member else source
    if (
        module
        and module.path.endswith(".py")
        and any(line[:1] == "@" for line in lines_with(module.path, "@", run.workspace))
    ):
        run.run_module(module)


def _inner_module(run: Run, package: Module, name: str) -> Module | None:
    folder = package.path.removesuffix("__init__.py")
    stem = posixpath.normpath(posixpath.join(folder, name))
    return _exactly(run, stem) if package.is_package else None


def _global(run: Run, module: Module, name: str, span: Span, depth: int) -> Value:
    if depth > MOST_REEXPORTS:
        return MISSING
    value = run.run_module(module).names.get(name, MISSING)
    if isinstance(value, Imported):
        return member(run, value.module, value.member, span, depth + 1)
    return _starred(run, module, name, span, depth) if value is MISSING else value


def _starred(run: Run, module: Module, name: str, span: Span, depth: int = 0) -> Value:
    for source in reversed(module.starred):
        if isinstance(source, External) and run.library.defines(source.name, name):
            return external(run, run.library.home_of(source.name, name), span)
        if isinstance(source, Module):
            found = _global(run, source, name, span, depth + 4)
            if found is not MISSING:
                return found
    return MISSING


def member(run: Run, module: Module, name: str, span: Span, depth: int = 0) -> Value:
    inner = _inner_module(run, module, name)
    if inner is not None and depth:
        return inner
    found = _global(run, module, name, span, depth)
    return inner or Unknown(name, span) if found is MISSING else found


def look_up(run: Run, name: str, expression: ir.Expr) -> Value:
    scope: Scope | None = run.here.scope
    while scope is not None:
        value = scope.names.get(name, MISSING)
        if isinstance(value, Imported):
            value = scope.names[name] = member(
                run, value.module, value.member, run.span(expression)
            )
        if value is not MISSING:
            return value
        outermost, scope = scope, scope.parent
    span = run.span(expression)
    value = _starred(run, outermost.module, name, span)
    if value is MISSING:
        value = _undefined(run, name, span)
    outermost.names[name] = value
    return value


def _undefined(run: Run, name: str, span: Span) -> Value:
    if run.library.defines("builtins", name):
        return External(f"builtins.{name}")
    if name in CUSTOMARY:
        return External(CUSTOMARY[name])
    if (spec := run.library.unimported(name)) is not None:
        return External(spec.name)
    if (found := namesake(run, name) or _of_earlier_step(run, name)) is not None:
        value = member(run, found.module, name, span)
        if not isinstance(value, Items) or value.items:  # else it was meant for another table
            return value
    return Unknown(name, span, "argument")
