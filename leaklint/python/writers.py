"""Finds, from their text alone, the scripts that may write a data file."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from leaklint.lineage.names import ANY_PATH, without_role
from leaklint.python.columns import fixed_parts, template_matches
from leaklint.workspace import Unreadable, Workspace

MOST_WRITERS = 3
FEWEST_LETTERS = 6  # of a file's name, beside its unknown parts
_VERBS = ("to_csv", "to_parquet", "to_pickle", "to_feather", "to_sql", "save")
_CALL = re.compile(r"(\w+)\(")
_DEFINITION = re.compile(r"(?m)^[ \t]*def (\w+)\(")
_NAME = re.compile(r"['\"/]([\w.-]+)['\"]")
_WRITES = re.compile(
    r"\.(to_(csv|parquet|pickle|feather|hdf|excel|json|sql)|write|sink_)|(dump|save|write)\w*\("
    r"|(HDFStore|ExcelWriter)\(|(open|File)\(.*['\"]wb?['\"]|^\s*\.(parquet|csv)\(|(?i:out(put)?_?(path|file|dir)|--out)"
)
# The path is not one plain string.
_WRITES_TO_VARIABLE = re.compile(
    r"(\.to_(csv|parquet|pickle|feather|sql)|\b(np|numpy)\.save)\((?!r?(['\"])[^'\"]*\4\s*[,)])"
)
_READS = re.compile(r"\b(read|scan)[_.(]")
_TEMPLATE = re.compile(r"[\w.-]{3,80}\{[\w.]*\}[\w.{}-]{1,80}|\{[\w.]*\}_[\w.-]{3,80}")
_FILE = re.compile(r"\w\.(?:csv|tsv|parquet|pkl|pickle|npy|npz|feather|h5|json|xlsx)['\"]")
_ALIAS = re.compile(r"\s*(?:self\.)?(\w+)\s*(?::[^=]+)?=(?!.*\b(?:read|load|scan)\w*[.(])")
_OPTION = re.compile(r".*(?:add_argument|option)\(.*?['\"]--([\w-]+)")


def lines_with(path: str, needle: str, workspace: Workspace) -> list[str]:
    with suppress(Unreadable):
        texts = [chunk.text for chunk in workspace.chunks(path) if needle in chunk.text]
        return [line for text in texts for line in _matching(text, needle)]
    return []


@lru_cache(maxsize=4096)
def _matching(text: str, needle: str) -> list[str]:
    lines = text.split("\n")
    return [line for line in lines if needle in line and not line.lstrip().startswith("#")]


def _writes(lines: list[str]) -> bool:
    return any(_WRITES.search(line) and not _READS.search(line) for line in lines)


def _writes_to_variable(path: str, workspace: Workspace) -> bool:
    lines = (line for verb in (".to_", ".save") for line in lines_with(path, verb, workspace))
    return any(map(_WRITES_TO_VARIABLE.search, lines))


def _writes_to_attribute(path: str, name: str, workspace: Workspace) -> bool:
    lines = lines_with(path, f".{name}", workspace)
    return _writes([line for line in lines if re.search(rf"[( ][\w.]+\.{name}\s*[,)]", line)])


def _calls_saver(lines: list[str], workspace: Workspace) -> bool:
    """Whether a line calls one of the project's functions that writes a table and reads none."""
    called = {name for line in lines if not _READS.search(line) for name in _CALL.findall(line)}
    writing = {path for verb in _VERBS if called for path in workspace.mentioning(verb)}
    return any(
        name in _savers(chunk.text)
        for name in sorted(called)
        for path in workspace.mentioning(name)
        if path in writing and lines_with(path, f"def {name}(", workspace)
        for chunk in workspace.chunks(path)
    )


@lru_cache(maxsize=512)
def _savers(text: str) -> frozenset[str]:
    parts = _DEFINITION.split(text)
    return frozenset(
        name
        for name, body in zip(parts[1::2], parts[2::2], strict=True)
        if _WRITES_TO_VARIABLE.search(body) and not _READS.search(body)
    )


def _saves_as(stem: str, lines: list[str]) -> bool:
    """A helper that saves may add the folder and the extension itself."""
    return _writes(_quoting(stem, lines))


def _quoting(stem: str, lines: list[str]) -> list[str]:
    """The lines with a string that ends in this name, without its extension."""
    return [line for line in lines if re.search(rf"['\"/]{re.escape(stem)}['\"]", line)]


def _hands_on(lines: list[str], file_name: str) -> bool:
    """Whether a call is given one file and then this one, as a step from file to file is."""
    heads = (line.partition(file_name)[0] for line in lines if not _READS.search(line))
    return any(_FILE.search(head) and "(" in head and "[" not in head for head in heads)


def _parts(stem: str) -> list[str]:
    """A name, and what a template may spell of it, such as `_rows` in `{tag}_rows.csv`."""
    head, _, tail = stem.rpartition("_")
    return [stem, f"{head}_", f"_{stem.partition('_')[2]}"] if head and tail else [stem]


def _formats(line: str, file_name: str) -> bool:
    """Whether a line has a template, such as `rows-{tag}.csv`, that may spell the name."""
    return any(
        template_matches(each, file_name) for each in _TEMPLATE.findall(re.sub("%[sd]", "{}", line))
    )


def may_spell(template: str, file_name: str) -> bool:
    """Whether a name with unknown parts fits another, and says enough to tell it from the rest."""
    return bool(_telling_part(template)) and template_matches(template, file_name)


def _telling_part(template: str) -> str:
    parts = fixed_parts(template.rpartition(".")[0])
    is_telling = len(parts) > 1 and without_role(" ".join(parts)) - ANY_PATH
    return max(parts, key=len) if is_telling and len("".join(parts)) >= FEWEST_LETTERS else ""


def spelled_out(template: str, workspace: Workspace) -> str | None:
    """A name that fits `rows_{version}.csv`, in a script that writes tables."""
    if not (part := _telling_part(template)):
        return None
    scripts = sorted({path for verb in _VERBS for path in workspace.mentioning(verb)})
    lines = (line for path in scripts for line in lines_with(path, part, workspace))
    texts = (text for line in lines if not _READS.search(line) for text in _NAME.findall(line))
    extension = posixpath.splitext(template)[1]
    names = (text.removesuffix(extension) + extension for text in texts)
    return next((name for name in names if template_matches(template, name)), None)


def _distance(path: str, reader: str) -> tuple[int, bool]:
    is_elsewhere = posixpath.dirname(path) != posixpath.dirname(reader)
    return -len(posixpath.commonpath([path, reader])), is_elsewhere


def writers_of(
    file_name: str,
    folder: str,
    reader: str,
    is_local: bool,
    running: Sequence[str],
    workspace: Workspace,
) -> list[str]:
    """Return the likeliest scripts: those that name the folder too, then the nearest."""
    file_name = file_name.rpartition(":")[2]  # a setting's key, without its section
    stem = max(re.findall(r"\w+", file_name.partition(".")[0]), key=len, default="")
    found: set[str] = set()
    in_folder: set[str] = set()
    handed: set[str] = set()  # these may pass the name to a function that writes
    mentions = (
        (path, part) for part in _parts(stem) if part for path in workspace.mentioning(part)
    )
    for path, part in mentions:
        is_near = not is_local or posixpath.dirname(path) == posixpath.dirname(reader)
        spelled = file_name if is_near else f"input/{file_name}"
        whole = re.compile(rf"(?<![\w-]){re.escape(spelled)}")  # and not `old_{file_name}`
        with_part = lines_with(path, part, workspace)
        lines = [
            line
            for line in with_part
            if whole.search(line) or (is_near and _formats(line, file_name))
        ]
        if _writes(lines) or _hands_on(lines, file_name):
            found.add(path)
        if folder and _writes([line for line in lines if f"{folder}/{file_name}" in line]):
            in_folder.add(path)
        named = (_ALIAS.match(line) or _OPTION.match(line) for line in lines)
        for alias in {match[1].replace("-", "_") for match in named if match}:
            # A constant may be shared through a module of settings.
            users = workspace.mentioning(alias) if alias.isupper() else [path]
            found.update(user for user in users if _writes(lines_with(user, alias, workspace)))
            handed.update(
                u for u in users if _calls_saver(lines_with(u, alias, workspace), workspace)
            )
            # So may an attribute of an object of settings.
            users = workspace.mentioning(alias) if not alias.isupper() else []
            handed.update(u for u in users if _writes_to_attribute(u, alias, workspace))
        spelling = lines + (_quoting(stem, with_part) if is_near else [])
        if any(not _READS.search(line) for line in spelling) and _writes_to_variable(
            path, workspace
        ):
            handed.add(path)
        if (is_near and _saves_as(stem, with_part)) or _calls_saver(lines, workspace):
            handed.add(path)
    scripts = [
        path
        for path in found or handed
        if path not in running and not path.lower().endswith(".sql")
    ]
    scripts.sort(key=lambda path: (path not in in_folder, *_distance(path, reader), path))
    return scripts[:MOST_WRITERS]
