"""Finds statements and comments without parsing, so it also works on code that will not parse."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A quote that is never closed matches nothing and is passed over.
# On Python 3.11.2, `*+` over a group with a look-ahead goes wrong, so those are atomic groups.
PYTHON_STRING = (
    r'"""(?>(?:[^"\\]++|\\.|"(?!""))*)"""'
    r"|'''(?>(?:[^'\\]++|\\.|'(?!''))*)'''"
    r'|"(?:[^"\\\n]++|\\.)*+"'
    r"|'(?:[^'\\\n]++|\\.)*+'"
)
SQL_STRING = r"""'(?:[^'\\\n]++|\\.)*+'|"[^"\n]*+"|`[^`\n]*+`"""
SQL_COMMENT = r"(?:--|\#(?=\s))[^\n]*|/\*.*?(?:\*/|\Z)|\{\#.*?(?:\#\}|\Z)"

_PYTHON = re.compile(rf"{PYTHON_STRING}|\#[^\n]*|\\\n|[\n()\[\]{{}}]", re.DOTALL)
_SQL = re.compile(rf"{SQL_STRING}|{SQL_COMMENT}|;", re.DOTALL)


class Extent(NamedTuple):
    """Offsets into a text."""

    start: int
    end: int


def logical_line_end(text: str, start: int) -> int:
    """Return the offset of the line end that closes the Python statement at `start`."""
    depth = 0
    for token in _PYTHON.finditer(text, start):
        first = text[token.start()]
        if first in "([{":
            depth += 1
        elif first in ")]}":
            depth -= 1
        elif first == "\n" and depth <= 0:
            return token.start()
    return len(text)


def statements(text: str, language: str) -> Iterator[Extent]:
    """Cover the text. In Python, a comment or an empty line is a statement of its own."""
    start = 0
    if language == "python":
        while start < len(text):
            end = logical_line_end(text, start)
            yield Extent(start, end)
            start = end + 1
        return
    for token in _SQL.finditer(text):
        if token[0] == ";":
            # A comment after the semicolon is still on this statement.
            line_end = text.find("\n", token.end())
            line_end = len(text) if line_end < 0 else line_end
            trailing = text[token.end() : line_end].lstrip().startswith(("--", "/*", "#"))
            end = line_end if trailing else token.end()
            yield Extent(start, end)
            start = end
    yield Extent(start, len(text))


def comments(text: str, language: str) -> Iterator[Extent]:
    for token in (_PYTHON if language == "python" else _SQL).finditer(text):
        if token[0].startswith(("#", "--", "/*", "{#")):
            yield Extent(*token.span())
