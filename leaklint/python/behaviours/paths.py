"""Builds paths, and tells the file that one stands for."""

import posixpath
import re
from pathlib import PurePosixPath, PureWindowsPath

from leaklint.lineage.names import ANY_PATH, role_of, words
from leaklint.lineage.rows import Role
from leaklint.python.conversion import as_name
from leaklint.python.selection import unsure
from leaklint.python.state import Call, behaviour
from leaklint.python.strings import joined
from leaklint.python.values import Items, Unknown, Value, is_symbolic


def file_name(path: Value) -> str | None:
    """Return a path's last part, which is what two scripts are most likely to spell alike."""
    path = path.items[0] if isinstance(path, Items) and len(path.items) == 1 else path
    text = path.name if isinstance(path, Unknown) and path.is_file else path
    if isinstance(text, Unknown):
        return _setting_name(text)
    if not isinstance(text, str):
        return None
    return posixpath.basename(text.replace("\\", "/").rstrip("/")) or None


def _setting_name(setting: Unknown) -> str | None:
    """A path that scripts take from shared settings is known by its section and key."""
    if setting.parent is None or setting.origin == "request" or setting.parent.element_of:
        return None
    is_telling = not words(setting.name) <= ANY_PATH and (setting.by_key or "_" in setting.name)
    is_in_section = setting.parent.parent is not None and words(setting.name) <= ANY_PATH
    if not (is_telling or is_in_section) or not setting.name.isidentifier():
        return None
    return f"{setting.parent.name}:{setting.name}" if setting.parent.parent else setting.name


def folder_of(path: Value) -> str:
    text = path.name if isinstance(path, Unknown) else path
    return PureWindowsPath(text).parent.name if isinstance(text, str) else ""  # takes either slash


def folder_role(path: Value) -> Role | None:
    """`train/rows.csv` and `val/rows.csv` are two files."""
    is_path = isinstance(path, str) or (isinstance(path, Unknown) and path.is_file)
    return role_of(folder_of(path)) if is_path else None


def with_folder(path: Value, name: str) -> str:
    """Two saved models may differ only by their folder."""
    return f"{folder_of(path)}//{name}" if isinstance(path, Unknown | str) else name


@behaviour
def path(call: Call) -> Value:
    last = call.arguments[-1] if call.arguments else None
    if isinstance(last, Unknown) and not last.is_file and _setting_name(last):
        return last  # a file is known by the last part of its path
    parts = [
        part.name if isinstance(part, Unknown) and part.is_file else as_name(part) or "{path}"
        for part in call.arguments
    ]
    return joined([each for part in parts for each in ("/", part)][1:]) if parts else call.unknown()


@behaviour
def option(call: Call) -> Value:
    """A command-line option may be anything, but its default says which file or list it is."""
    parser, default = call.arguments[0], call.keywords.get("default")
    flags = [each for each in call.arguments[1:] if isinstance(each, str)]
    default = default or _path_in_usage(flags, call.run.here.code.text)
    stands_for: Value = None
    if isinstance(default, str) and "." in default:
        stands_for = Unknown(default, call.span)
    elif isinstance(default, Items) and default.items:
        stands_for = Items([unsure(each) for each in default.items], open=True)
    if isinstance(parser, Unknown) and flags and stands_for is not None:
        flag = next((each for each in flags if each.startswith("--")), flags[0])
        name = as_name(call.keywords.get("dest")) or flag.lstrip("-").replace("-", "_")
        parser.members = {**(parser.members or {}), name: stands_for}
    return None


def _path_in_usage(flags: list[str], text: str) -> str | None:
    """A docstring or a comment often shows how the script is run."""
    found = (
        re.search(rf"\s{re.escape(flag)}[ =]([\w./-]+\.[a-z]\w+)", text)
        for flag in flags
        if flag[:1] == "-"
    )
    return next((match[1] for match in found if match), None)


@behaviour
def open_(call: Call) -> Value:
    name = call.get("data")
    if isinstance(name, Unknown):
        name.parts = 0
    return Unknown(name, call.span) if isinstance(name, str) else name


@behaviour
def part_of_path(call: Call) -> Value:
    whole = str(call.get("data"))
    if is_symbolic(posixpath.basename(whole)):
        return call.unknown()
    return str(getattr(PurePosixPath(whole), call.spec.short_name))


@behaviour
def with_suffix(call: Call) -> Value:
    suffix = as_name(call.get("suffix")) or "{suffix}"
    return posixpath.splitext(str(call.get("data")))[0] + suffix


@behaviour
def environment(call: Call) -> Value:
    """As for a command-line option, the default says which file is meant."""
    default = call.get("default")
    return (
        Unknown(default, call.span)
        if isinstance(default, str) and "." in default
        else call.unknown()
    )
