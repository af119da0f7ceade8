"""Parses a chunk of Python, and maps offsets in it back to lines and columns."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import accumulate

import libcst

from leaklint.lineage.span import Span
from leaklint.python import ir
from leaklint.python.lower import Lowering
from leaklint.workspace import Chunk, Unreadable

DEEPEST_EXPRESSION = 10_000  # libcst's parser overflows its stack at a few times this
# The tree is only read. Validating it takes time, and rejects `a if b else(c if d else e)`.
libcst.CSTNode.__post_init__ = lambda self: None  # type: ignore[method-assign]
_NESTING = r"[(\[{.+\-*/%|&^~@]|\b(?:and|or|not|if|elif|lambda|await)\b"
_NESTING_MARKS = (*"([{.+-*/%|&^~@", "and", "or", "not", "if", "lambda", "await")
# Python 2's `print x` is Python 3 once it reads `print;x`, with every column where it was.
_OLD_PRINT = re.compile(r"\bprint (?= *[\w'\"\[{])(?! *(?:is|in|if|and|or|as|import)\b)")
_TABBED = re.compile(r"(?m)^ *\t[ \t]*")
_TOKEN = re.compile(
    rf"""#.*|(?<![fFtT])(?:"{{3}}[\s\S]*?"{{3}}|'{{3}}[\s\S]*?'{{3}}|"(?:\\.|[^"\\\n])*"|"""
    rf"""'(?:\\.|[^'\\\n])*')|\\\n|({_NESTING}|[)\]}},;\n])"""
)


def _too_deep(text: str) -> bool:
    if len(text) < DEEPEST_EXPRESSION or sum(map(text.count, _NESTING_MARKS)) < DEEPEST_EXPRESSION:
        return False
    opened, depth = [], 0
    for token in _TOKEN.findall(text):
        if token in ("(", "[", "{"):
            depth += 1
            opened.append(depth)
        elif token in (")", "]", "}"):
            depth = opened.pop() if opened else 0
        elif token in (",", ";") or (token == "\n" and not opened):
            depth = opened[-1] if opened else 0
        elif token and token != "\n":
            depth += 1
        if depth > DEEPEST_EXPRESSION:
            return True
    return text.count("elif") > DEEPEST_EXPRESSION


@lru_cache(maxsize=512)
def parse(text: str) -> list[ir.Statement]:
    if _too_deep(text):
        raise Unreadable(f"an expression nests more than {DEEPEST_EXPRESSION:,} deep")
    try:
        return Lowering(text).block(libcst.parse_module(text).body)
    except libcst.ParserSyntaxError as error:
        if _OLD_PRINT.search(text):
            return parse(_OLD_PRINT.sub("print;", text))
        line = min(error.raw_line, text.rstrip().count("\n") + 1)
        if error.message.startswith("tokenizer error") and _TABBED.search(text):
            # libcst refuses some mixes of tabs and spaces. Python only allows those that
            # mean the same if a tab is one space, which also keeps every column.
            if (own := _line_that_python_rejects(text)) is None:
                return parse(_TABBED.sub(lambda indent: " " * len(indent[0]), text))
            line = own
        raise Unreadable(f"syntax error at line {line}") from error


def _line_that_python_rejects(text: str) -> int | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        return error.lineno or 1
    return None


@lru_cache(maxsize=512)
def _spans(path: str, cell: int | None, text: str) -> Callable[[int, int], Span]:
    starts = list(accumulate((len(line) + 1 for line in text.split("\n")[:-1]), initial=0))

    @cache  # loops, calls and the runs of other files ask again and again
    def span(start: int, end: int) -> Span:
        line, last = bisect_right(starts, start), bisect_right(starts, end)
        column, end_column = start - starts[line - 1] + 1, end - starts[last - 1] + 1
        return Span(path, cell, line, column, last, end_column)

    return span


class Code:
    """One chunk of one file."""

    def __init__(self, path: str, chunk: Chunk) -> None:
        self.path, self.cell, self.text = path, chunk.cell, chunk.text
        self.span = _spans(path, chunk.cell, chunk.text)
