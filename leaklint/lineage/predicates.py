"""Reads conditions out of lineage nodes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from leaklint.lineage.nodes import Constant, Lookup, Map, Node, Outer, Source, ancestry, plain

MOST_CONDITION_NODES = 200
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
UNCHANGED = ("same", "cast", "maybe", "numeric", "part")
KEEPS_WORDS = ("same", "maybe", "either", "lower", "stem", "lemmatize")
SPLITS_TEXT = ("split", "findall", "tokenize", "word_tokenize")


def origin(node: Node) -> Node:
    """Look through the steps and the joins that change no value."""
    while isinstance(node, Lookup | Outer) or (isinstance(node, Map) and node.op in UNCHANGED):
        node = node.inputs[0]
    return node


def first_operand(node: Node) -> Node:
    """Follow the first input of each step and join, down to a column or a summary."""
    while isinstance(node, Map | Lookup) and node.inputs:
        node = node.inputs[0]
    return node


def is_zero(node: Node) -> bool:
    return getattr(origin(node), "value", None) == 0


def is_op(node: Node, *ops: str) -> bool:
    return isinstance(node, Map) and node.op in ops


def is_word(nodes: Iterable[Node]) -> bool:
    """Whether a value is each word of a text in turn."""
    steps = ancestry(nodes, stop=lambda node: not is_op(node, *KEEPS_WORDS))
    return any(is_op(step, *SPLITS_TEXT) for step in steps)


def conjuncts(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        if is_op(node, "and"):
            pending.extend(node.inputs[::-1])
        else:
            yield node


def is_nothing(node: Node) -> bool:
    """Null, zero or false: what an aggregate is given for a row that it should pass over."""
    node = origin(node)
    return isinstance(node, Constant) and (not node.value or node.value != node.value)


def guard_of(node: Node) -> Node | None:
    """The condition in `CASE WHEN condition THEN value END`."""
    node = origin(node)
    is_guarded = is_op(node, "if") and len(node.inputs) == 3 and is_nothing(node.inputs[2])
    return node.inputs[0] if is_guarded else None


def columns_in(node: Node) -> frozenset[str]:
    return frozenset(n.column for n in ancestry([node]) if isinstance(n, Source) and n.column)


def value_sources(nodes: Iterable[Node]) -> Iterator[Source]:
    """The columns whose values these hold, without the tests and keys that picked them."""
    found = list(nodes)
    seen = set(found)
    for node in found:
        if isinstance(node, Source):
            yield node
        inputs = node.inputs[1:] if is_op(node, "if") else node.inputs
        fresh = [n for n in inputs[: 1 if isinstance(node, Lookup) else None] if n not in seen]
        seen.update(fresh)
        found += fresh


def op_of(node: Node) -> str:
    return node.op if isinstance(node, Map) else ""


def without_negation(test: Node, wanted: bool = True) -> tuple[Node, bool]:
    """Return the test under any number of `not`, and the outcome that is wanted of it."""
    while op_of(test) == "not":
        test, wanted = plain(test.inputs[0]), not wanted
    return test, wanted


def compares_rows(condition: Node | None) -> bool:
    """Whether a condition sets one row's value against another's, as `b.time < a.time` does."""
    return condition is not None and any(
        is_op(node, "<", "<=", ">", ">=", "!=") and all(map(_is_per_row, node.inputs))
        for node in islice(ancestry([condition]), MOST_CONDITION_NODES)
    )


def _is_per_row(node: Node) -> bool:
    node = origin(node)
    return isinstance(node, Source) or (
        isinstance(node, Map) and any(map(_is_per_row, node.inputs[:2]))
    )


def is_by_row_id(lookup: Lookup) -> bool:
    return [str(getattr(plain(key), "column", "")).lower() for key in lookup.inputs[1:]] == ["id"]
