"""Reads one file into the chunks that the front ends analyse."""

import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from leaklint.project.exports import out_of_reach, script_chunks
from leaklint.project.notebooks import read_cells
from leaklint.workspace import Chunk, Unreadable

MAX_CODE_BYTES = 4_000_000
MAX_NOTEBOOK_BYTES = 400_000_000
_NOTEBOOK_START = re.compile(rb'\s*\{\s*"(cells|nbformat|metadata)"\s*:')


@dataclass(frozen=True)
class Source:
    chunks: tuple[Chunk, ...]
    written: Mapping[int, str]  # the user's own text, by cell; 0 stands for a whole script
    left_out: tuple[str, ...] = ()  # why some of its code is in no chunk


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def read_bytes(file: Path) -> bytes:
    limit = MAX_NOTEBOOK_BYTES if is_notebook(file.name) else MAX_CODE_BYTES
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("not a regular file")
        if status.st_size > limit:
            raise Unreadable(f"larger than the limit of {limit // 1_000_000} MB")
        return file.read_bytes()
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error


def parse_source(path: str, data: bytes) -> Source:
    if is_notebook(path):
        return _notebook(data)
    if path.lower().endswith(".py") and _NOTEBOOK_START.match(data):
        raise Unreadable("it holds a notebook, not a script. Rename it to `.ipynb`")
    if b"\0" in data:
        raise Unreadable("not UTF-8 text: it holds NUL bytes, as UTF-16 does. Save it as UTF-8")
    if path.lower().endswith(".py"):
        try:
            text = decode_source(data)
        except (SyntaxError, ValueError, LookupError) as error:
            raise Unreadable(
                f"not UTF-8, and no valid coding line says otherwise: {error}"
            ) from error
        return Source(script_chunks(text), {0: text}, tuple(out_of_reach(text)))
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    if path.lower().endswith(".sql"):
        return Source((Chunk(text, None, "sql"),), {0: text}, tuple(out_of_reach(text)))
    return Source((Chunk(text),), {0: text})


def _notebook(data: bytes) -> Source:
    cells = read_cells(data)
    chunks = tuple(cell.chunk for cell in cells if cell.chunk and cell.chunk.text.strip())
    if sum(len(chunk.text) for chunk in chunks) > MAX_CODE_BYTES:
        raise Unreadable(f"its code is larger than the limit of {MAX_CODE_BYTES // 1_000_000} MB")
    foreign = (f"cell {c.number} holds {c.foreign} code" for c in cells if c.foreign)
    return Source(chunks, {cell.number: cell.text for cell in cells}, tuple(foreign))
