"""Puts frames one under another."""

from collections.abc import Sequence
from itertools import islice, pairwise, starmap

from leaklint.lineage import vocabulary
from leaklint.lineage.graph import Prediction
from leaklint.lineage.nodes import (
    Constant,
    Lookup,
    Map,
    Node,
    Window,
    ancestry,
    plain,
)
from leaklint.lineage.predicates import columns_in, is_op
from leaklint.lineage.rows import (
    Filtered,
    Reworked,
    Rows,
    Side,
    Stacked,
    covers,
    is_grouped,
    is_resampled,
    is_written_out,
    steps_of,
)
from leaklint.lineage.span import Span
from leaklint.python.columns import (
    doubted,
    find,
    is_named,
    names_of,
    settled,
    unnamed,
)
from leaklint.python.subsets import only_for
from leaklint.python.values import Data

MOST_STEPS = 200


def stack(parts: Sequence[Data], span: Span) -> Data:
    """Put frames one under another."""
    parts = [part for part in parts if part.rows is not None and part.columns] or parts[:1]
    if is_grouped(parts[0].rows):  # rows that are typed in only add keys to a summary
        parts = [
            part for part in parts if part.rows is None or not is_written_out(part.rows)
        ] or parts
    if len(parts) == 1:
        return parts[0].like()
    all_rows = [part.rows for part in parts if part.rows is not None]
    rows: Rows = Stacked(span=span, parts=tuple(all_rows))
    if _repeats(parts[0], parts[-1]) or any(starmap(_is_copy, pairwise(parts))):
        rows = Reworked(span=span, parent=rows, how="oversampled")
    by_name = all(part.shape == "frame" for part in parts)
    names = dict.fromkeys(name for part in parts for name in names_of(part)) if by_name else {}
    choices: dict[str, list[tuple[Data, Node]]] = {name: [] for name in names}
    rest = unnamed() if by_name else next(iter(parts[0].columns))
    for part in parts:
        for name in names:
            if (node := find(part, name, span)) is not None:
                is_sure = name in part.columns or part.certainty != "unknown"
                choices[name].append((part, node if is_sure else doubted(node)))
        for key, node in settled(part, wide=not is_named(rest)).items():
            if not by_name or not is_named(key):
                choices.setdefault(rest, []).append((part, node))
    columns: dict[str, Node] = {
        key: found[0][1]
        if len(found) == len(parts) and all(node is found[0][1] for _, node in found)
        else Map(
            span=span,
            rows=rows,
            inputs=tuple(only_for(node, part.rows, span) for part, node in found),
            wide=any(node.wide for _, node in found),
            op="either",
        )
        for key, found in choices.items()
    }
    return Data(rows, columns, parts[0].shape, index=parts[0].index, library=parts[0].library)


def _is_copy(first: Data, second: Data) -> bool:
    """Some rows twice. All of a table is repeated to make a grid."""
    return first is second and first.context is None and isinstance(first.rows, Filtered)


def _repeats(first: Data, last: Data) -> bool:
    """Whether `last` is a sample of `first`, or an altered copy of its rows."""
    if first.rows is None or last.rows is None or not covers(first.rows.pieces, last.rows.pieces):
        return False
    if first.context is not None:
        return False  # one group, of which the other need not be a part
    added = set(steps_of(last.rows.pieces)).difference(steps_of(first.rows.pieces))
    if any(isinstance(step, Side) or getattr(step, "how", "") == "reversed" for step in added):
        return not is_resampled(last.rows)
    own = set(first.columns.values())
    changes = [node for node in last.columns.values() if node not in own]
    steps = list(islice(ancestry(changes), MOST_STEPS))
    if not changes:
        tests = (step.predicate for step in added if isinstance(step, Filtered))
        return any(is_op(test, "==", "<", "<=", ">", ">=", "in") for test in tests)
    is_altered = any(is_op(node, "random") for node in steps) or first.library != "pandas"
    if last.shape == "frame" and _are_reworded(last.columns, added):
        return True
    if first.library == "pandas" and last.shape == "frame" and len(changes) < len(last.columns):
        # Each changed column is a variant of itself, as when a text is put in lower case.
        changed = {key: node for key, node in last.columns.items() if node not in own}
        if all(_is_variant(node, key) for key, node in changed.items()) or _are_swapped(changed):
            return True
    is_joined = any(isinstance(node, Lookup | Prediction) for node in steps)
    return is_altered and not is_joined and not own.isdisjoint(steps)


def _are_reworded(columns: dict[str, Node], picks: set[Rows]) -> bool:
    """The rows of one class, made anew from their own texts and a constant for that class."""
    fixed = {name for name, node in columns.items() if isinstance(plain(node), Constant)}
    is_one_class = any(isinstance(step, Filtered) and step.basis == fixed for step in picks)
    rest = [_is_variant(node, name) for name, node in columns.items() if name not in fixed]
    return is_one_class and bool(rest) and all(rest)


def _is_variant(node: Node, name: str) -> bool:
    """A copy at another time is another row, and so is no variant."""
    steps = islice(ancestry([node]), MOST_STEPS)
    is_row_wise = isinstance(plain(node), Map) and not any(isinstance(n, Window) for n in steps)
    return is_row_wise and columns_in(node) == {name} and not vocabulary.is_ordering(name)


def _are_swapped(changed: dict[str, Node]) -> bool:
    """A pair, or a match, from the other side's view."""
    sources = {getattr(plain(node), "column", None) for node in changed.values()}
    return sources == changed.keys()
