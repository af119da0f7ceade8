"""Lines labels up with features that were sliced differently, as in `X[:-1]` and `y[1:]`."""

from leaklint.lineage.amounts import amount
from leaklint.lineage.nodes import UNKNOWN_DISTANCE, Node, Reach, Window, ancestry
from leaklint.lineage.rows import POSITION, Filtered, Rows, steps_of
from leaklint.lineage.span import Span
from leaklint.python.columns import settled
from leaklint.python.values import Counter, Data


def _is_batch(step: Filtered) -> bool:
    return any(isinstance(node, Counter) for node in ancestry(step.predicate.inputs[:1]))


def without_batches(rows: Rows | None) -> Rows | None:
    """The rows that a loop goes through in slices."""
    while isinstance(rows, Filtered) and rows.ends is not None and _is_batch(rows):
        rows = rows.parent
    return rows


def _starts(rows: Rows | None) -> list[Node]:
    return [
        step.predicate.inputs[0]
        for step in (steps_of(rows.pieces) if rows else ())
        if isinstance(step, Filtered) and step.ends is not None and step.ends[0] is not None
        if not _is_batch(step)
    ]


def _lead(features: Data, labels: Data) -> float | None:
    """How many rows later the labels start, or None if they differ by an unknown number."""
    ours, theirs = ([amount(start) for start in _starts(each.rows)] for each in (features, labels))
    ours, theirs = [a for a in ours if a not in theirs], [a for a in theirs if a not in ours]
    if any(each.base is not None or each.offset < 0 for each in ours + theirs):
        return None
    return sum(each.offset for each in theirs) - sum(each.offset for each in ours)


def _sequences(data: Data) -> list[Window]:
    nodes = ancestry(data.columns.values())
    return [each for each in nodes if isinstance(each, Window) and each.function == "sequence"]


def _is_gathered(features: Data, labels: Data) -> bool:
    """Windows may be taken with an array of row numbers."""
    theirs = steps_of(labels.rows.pieces) if labels.rows else []
    ours = steps_of(features.rows.pieces) if features.rows else []
    own = (step for step in ours if isinstance(step, Filtered) and step not in theirs)
    return any(step.ends is None and POSITION in step.basis for step in own)


def paired_labels(features: Data, labels: Data, span: Span) -> tuple[Node, ...]:
    nodes = tuple(settled(labels).values())
    lead = 0 if labels.rows is features.rows else _lead(features, labels)
    if lead == 0 or labels.rows is None:
        return nodes
    # Sliding windows start where their loop says, so the slice only keeps step with them.
    windows = _sequences(features)
    if not windows and ((lead or 0) < 0 or not _starts(labels.rows)):
        return nodes  # the features only lost a header, or some other rows at their start
    function, rows = (
        ("sequence", 2 * UNKNOWN_DISTANCE)
        if windows or _is_gathered(features, labels)
        else ("shift", max(lead or 1, 1))
    )
    is_from_start = all(each.reach.first == 0 and each.reach.is_known for each in windows)
    if windows and is_from_start and lead and not _sequences(labels):
        rows = lead
    place = next((start.span for start in _starts(labels.rows)), span)
    return tuple(
        Window(
            span=place, rows=labels.rows, inputs=(node,), function=function, reach=Reach(rows, rows)
        )
        for node in nodes
    )
