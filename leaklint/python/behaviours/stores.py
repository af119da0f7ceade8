"""Things that hold values by key: a session's state, an HDF5 file and a file of settings."""

import posixpath
from contextlib import suppress

from leaklint.lineage.span import Span
from leaklint.python.behaviours.files import stored_at
from leaklint.python.behaviours.paths import file_name
from leaklint.python.conversion import data_in
from leaklint.python.dict_items import set_entry
from leaklint.python.state import Call, Run, behaviour
from leaklint.python.values import Entries, Items, Setting, Unknown, Value, is_symbolic
from leaklint.workspace import Unreadable

MOST_SETTINGS = 5_000  # aliases can make a short file stand for very many


class _TooMany(Exception):
    pass


@behaviour
def session_state(call: Call) -> Value:
    return call.run.session


@behaviour
def keyed_file(call: Call) -> Value:
    path, mode = call.get("path"), call.get("mode", call.option("mode"))
    found = None if mode == "w" else stored_at(call.run, path)
    name = file_name(path)
    if isinstance(found, Entries):
        return found
    if name is None or mode not in ("w", "a", "x"):
        return Unknown(name or call.spec.short_name, call.span, "loaded")
    call.run.files[name] = made = Entries({}, open=True)
    return made


@behaviour
def store_under_key(call: Call) -> Value:
    store, value = call.arguments[0], call.get("value")
    assert isinstance(store, Entries)
    set_entry(store, call.get("key"), value or call.unknown(), call.span)
    call.run.journal.written += [("", each.like(), call.span) for each in data_in(value)]
    return value


@behaviour
def read_settings(call: Call) -> Value:
    """The project's own YAML file says which files and columns its code means."""
    from leaklint.project.yaml_text import parsed_yaml  # YAML is slow to import

    with suppress(Unreadable, _TooMany):
        if (path := _nearest_yaml(call.run, call.get("data"))) is not None:
            content = parsed_yaml(call.run.workspace.chunks(path)[0].text)
            if isinstance(content, dict):
                return _Settings(call.run, call.span).value("", content)
    return call.unknown()


def _nearest_yaml(run: Run, file: Value) -> str | None:
    name = file_name(file)
    if name is None or not name.endswith((".yml", ".yaml")):
        return None
    here = run.here.code.path
    folder = posixpath.basename(posixpath.dirname(str(getattr(file, "name", file))))
    is_spelled_out = bool(folder.strip(".")) and not is_symbolic(folder)
    paths = run.workspace.ending_with(f"{folder}/{name}" if is_spelled_out else name)
    nearness = {path: len(posixpath.commonpath([path, here])) for path in paths}
    nearest = [path for path in paths if nearness[path] == max(nearness.values())]
    return nearest[0] if len(nearest) == 1 else None


class _Settings:
    def __init__(self, run: Run, span: Span) -> None:
        self._run, self._span, self._count = run, span, 0

    def value(self, key: str, content: object, depth: int = 8) -> Value:
        """Texts are known. Switches and numbers are there to be changed, so any may be meant."""
        self._count += 1
        if self._count > MOST_SETTINGS:
            raise _TooMany
        if depth and content:
            if isinstance(content, dict):
                items = {k: self.value(str(k), each, depth - 1) for k, each in content.items()}
                return Entries(items, open=True, by_dot=True)
            if isinstance(content, list):
                return Items([self.value(key, each, depth - 1) for each in content])
            if isinstance(content, str) and "{" not in (name := posixpath.basename(content)):
                self._run.setting_keys.setdefault(name, key)
                return Setting(content)
        return Unknown(key, self._span)
