"""Finds, names and merges the columns of a frame, most of which the code never spells out.

The unnamed columns of a table are one *wide* node. Operations on a whole frame extend it, and
asking for a column by name copies that chain for the one column.
"""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import Any

from leaklint.lineage import vocabulary
from leaklint.lineage.graph import UNNAMED
from leaklint.lineage.names import names_a_time, role_of
from leaklint.lineage.nodes import Certainty, Lookup, Map, Node, Source, Statistic, ancestry, plain
from leaklint.lineage.predicates import first_operand
from leaklint.lineage.rows import Table, is_grouped
from leaklint.lineage.span import Span
from leaklint.python.values import Bounds, Data, Shape, TwoLevels, is_symbolic

HEAVIEST_NARROWED = 300  # past this, a column is only known to be one of the frame's
MOST_ALIKE = 16
_serial = count()


def unnamed() -> str:
    return f"{UNNAMED}{next(_serial)}>"


def is_named(key: str) -> bool:
    return not key.startswith(UNNAMED)


def second_of(name: str) -> str:
    """The key of another column of this name, which no selection finds."""
    return unnamed() + name


def is_second_of(name: str, key: str) -> bool:
    return bool(name) and not is_named(key) and key.partition(">")[2] == name


def names_of(data: Data) -> list[str]:
    return [key for key in data.columns if is_named(key)]


def weaker(a: Certainty, b: Certainty) -> Certainty:
    return a if b == "exact" or a == "unknown" else b


def read_table(table: Table, shape: Shape = "frame") -> Data:
    table.role = table.role or role_of(table.name.rpartition("/")[2])
    rest = Source(span=table.span, rows=table, column=None, wide=True)
    return Data(table, {unnamed(): rest}, shape)


def source_column(table: Table, name: str, span: Span) -> Source:
    if name not in table.columns:
        table.columns[name] = Source(span=span, rows=table, column=name)
        table.timed |= names_a_time(name)
    return table.columns[name]


def mark_time(node: Node) -> None:
    if isinstance(source := plain(node), Source) and not source.wide:
        source.is_time = True
    for piece in node.rows.pieces if node.rows else ():
        piece.table.timed = True


def narrow(node: Node, name: str) -> Node | None:
    """Return the one column `name` of a wide node, or None if it was left out."""
    if not node.wide:
        return node
    if node.narrowed is None:
        node.narrowed = {}
    if name not in node.narrowed:
        node.narrowed[name] = _narrowed(node, name)
    return node.narrowed[name]


def _weight(node: Node) -> int:
    """The longest chain of steps behind a wide node."""
    if not node.weight:
        node.weight = 1 + max((_weight(each) for each in node.inputs if each.wide), default=0)
    return node.weight


def _narrowed(node: Node, name: str) -> Node | None:
    if isinstance(node, Source):
        assert isinstance(node.rows, Table)
        return None if name in node.excluded else source_column(node.rows, name, node.span)
    if _weight(node) > HEAVIEST_NARROWED:
        return Map(span=node.span, rows=node.rows, inputs=(node,), op="field", opaque=True)
    inputs = [narrow(each, name) for each in node.inputs]
    is_choice = isinstance(node, Map) and node.op == "either"
    if not any(inputs) or (inputs[0] is None and not is_choice):
        return None
    return replace(node, inputs=tuple(filter(None, inputs)), wide=False, narrowed=None)


def restrict(
    node: Node, excluded: frozenset[str], certainty: Certainty, done: dict[Node, Node], wide: bool
) -> Node:
    """Copy a wide node with more columns left out. Unless `wide`, it can no longer be narrowed."""
    if not node.wide:
        return node
    if node not in done and _weight(node) > HEAVIEST_NARROWED:
        done[node] = Map(span=node.span, rows=node.rows, inputs=(node,), op="field", opaque=True)
    if node not in done:
        done[node] = changed = copy(node)
        changed.wide, changed.narrowed = wide, None
        changed.inputs = tuple(restrict(i, excluded, certainty, done, wide) for i in node.inputs)
        if isinstance(changed, Source):
            changed.excluded |= excluded
            changed.certainty = weaker(changed.certainty, certainty)
    return done[node]


def settled(data: Data, wide: bool = False) -> dict[str, Node]:
    """Return the columns with what the frame has dropped or replaced written into the nodes."""
    if not any(node.wide for node in data.columns.values()):
        return dict(data.columns)
    excluded = data.dropped.union(names_of(data))
    # One frame is often handed to many models, which can then share the work of checking it.
    copies = data.rows.derived if data.rows else {}
    done: dict[Node, Node] = copies.setdefault(("settled", excluded, data.certainty, wide), {})
    return {
        key: restrict(node, excluded, data.certainty, done, wide)
        for key, node in data.columns.items()
    }


def merged(data: Data, span: Span) -> Node:
    """Return one node for all of the columns."""
    nodes = tuple(settled(data).values())
    return nodes[0] if len(nodes) == 1 else Map(span=span, rows=data.rows, inputs=nodes, op="array")


@lru_cache(maxsize=8192)
def fixed_parts(template: str) -> list[str]:
    return re.split(r"\{[^{}]*\}", template)


def template_matches(template: str, name: str) -> bool:
    first, *rest = literals = fixed_parts(template)
    if not rest or not any(literals) or not (name.startswith(first) and name.endswith(rest[-1])):
        return False
    at = len(first)
    for literal in rest[:-1]:
        if (at := name.find(literal, at + 1)) < 0:
            return False
        at += len(literal)
    return at < len(name) - len(rest[-1])


def _spelled_like(data: Data, name: str) -> list[Node]:
    """Match `lag_3` with `lag_{n}`, either way round, and a column with its summaries."""
    return [
        node
        for key, node in data.columns.items()
        if (is_symbolic(key) and template_matches(key, name))
        or (is_symbolic(name) and is_named(key) and template_matches(name, key))
        or (isinstance(key, TwoLevels) and key.levels[0] == name and is_grouped(data.rows))
    ]


def _holder(node: Node) -> Node:
    while node.inputs and node.wide:
        node = node.inputs[0]
    return node


def _is_partial(node: Node) -> bool:
    return getattr(_holder(node), "certainty", "") == "unknown"


def _is_summary(node: Node) -> bool:
    return isinstance(first_operand(node), Statistic)


def unqualified(data: Data, name: str) -> str:
    """Take a Spark alias off a column's name."""
    alias, dot, rest = name.partition(".")
    nodes = ancestry(data.columns.values()) if dot and data.library == "spark" else ()
    return rest if any(alias in getattr(node.rows, "aliases", ()) for node in nodes) else name


def _likelihood(node: Node, name: str, alias: str) -> int:
    """How likely these unnamed columns are to hold this one."""
    table = _holder(node).rows
    if not isinstance(table, Table):
        return 0
    if alias:
        return 3 * (alias in table.aliases)
    if name in table.columns:
        return 0 if _is_summary(node) else 2
    if vocabulary.is_prediction_time(name):
        return vocabulary.is_spine_table(table.name) - vocabulary.is_event_table(table.name)
    if vocabulary.is_time(name) and vocabulary.is_spine_table(table.name):
        return -1
    stems = map(vocabulary.singular, vocabulary.words(name)[:1])
    return int(not set(vocabulary.table_words(table.name)[-1:]).isdisjoint(stems))


def find(data: Data, name: str, span: Span) -> Node | None:
    bare = unqualified(data, name)
    name, alias = bare, name.removesuffix(bare)[:-1]
    if (node := data.columns.get(name) or data.index.get(name)) is not None:
        return node
    if alike := _spelled_like(data, name):
        return Map(
            span=alike[0].span, rows=data.rows, inputs=tuple(alike[:MOST_ALIKE]), op="either"
        )
    if name in data.dropped:
        return None
    rests = [node for key, node in data.columns.items() if not is_named(key)]
    wide = [node for node in rests if node.wide]
    if wide and not rests[0].wide and all(map(_is_summary, wide)):
        wide = []  # the frame's own columns were lost, and are likelier than a joined summary's
    is_guess = False
    if len(wide) > 1:
        wide.sort(key=lambda node: -_likelihood(node, name, alias))
        is_guess = _likelihood(wide[0], name, alias) <= 0
        if len({_holder(node).rows for node in wide}) == 1 and _is_partial(wide[0]):
            # Some of a table's columns were changed, and joined back to the others.
            ways = tuple(filter(None, (narrow(node, name) for node in wide)))
            return Map(span=span, rows=data.rows, inputs=ways, op="either") if ways else None
    for node in wide:
        if (found := narrow(node, name)) is not None:
            if is_guess and isinstance(found, Source):
                found.guessed = True
                found.rivals = tuple(each for each in wide if isinstance(each, Lookup))
            elif len(rests) == 1 and isinstance(found, Source):
                found.guessed, found.rivals = False, ()  # no other table could hold it here
            return found
    mixed = tuple(node for node in rests if not node.wide)
    return Map(span=span, rows=data.rows, inputs=mixed, op="field", opaque=True) if mixed else None


def column_node(data: Data, name: str, span: Span) -> Node:
    """As `find`, but a column that we failed to follow is a new input with no history."""
    if (node := find(data, name, span)) is not None:
        return node
    if isinstance(table := data.rows, Table) and list(data.columns) == [table.name]:
        return source_column(table, name, span)  # an argument that was only named like a label
    if data.shape != "frame" and data.columns:
        return Map(span=span, rows=data.rows, inputs=(merged(data, span),), op="field")
    return Source(span=span, rows=data.rows, column=name, certainty="unknown")


def column(data: Data, name: str, span: Span) -> Data:
    shape: Shape = "value" if data.rows is None else "column"
    return data.like({unqualified(data, name): column_node(data, name, span)}, shape)


def doubted(node: Node, certainty: Certainty = "unknown") -> Node:
    """Mark a column that a selection may have left out."""
    if certainty == "exact" or node.wide or (isinstance(node, Map) and node.op == "maybe"):
        return node
    op = "maybe" if certainty == "unknown" else "numeric"
    return Map(span=node.span, rows=node.rows, inputs=(node,), op=op)


def undoubted(node: Node) -> Node:
    """A column that is asked for by name is there."""
    while isinstance(node, Map) and node.op in ("maybe", "numeric", "selected"):
        node = node.inputs[0]
    return node


def some_columns(data: Data, certainty: Certainty = "unknown") -> Data:
    chosen = data.like({key: doubted(node, certainty) for key, node in data.columns.items()})
    chosen.certainty = weaker(data.certainty, certainty)
    return chosen


def beside(parts: Sequence[Data]) -> dict[str, Node]:
    """Put frames side by side. Of two columns with one name, the later is known only to `drop`."""
    columns: dict[str, Node] = {}
    # A frame may be put together again from each of its columns in turn.
    is_rebuilt = all(part.shape == "column" for part in parts)
    for part in parts:
        for key, node in settled(part, wide=is_rebuilt or part.shape != "column").items():
            if columns.setdefault(key, node) is not node:
                columns[second_of(key) if is_named(key) else unnamed()] = node
    return columns


def fields_at(row: Data, place: int | Bounds) -> Data | None:
    """Take items by position from a row that was built as a tuple or a list."""
    ends: Any = (place, place + 1 or None) if isinstance(place, int) else (place.lower, place.upper)
    if not row.layout or not all(isinstance(end, int | None) for end in ends):
        return None
    keys = [key for item in row.layout[slice(*ends)] for key in item if key in row.columns]
    shape: Shape = "column" if len(keys) == 1 else "frame"
    return row.like({key: row.columns[key] for key in keys}, shape) if keys else None
