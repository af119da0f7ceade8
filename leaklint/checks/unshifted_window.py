"""A window that holds the current row of the label, or of what the label is made from."""

from collections.abc import Iterator
from itertools import pairwise
from math import inf

from leaklint.checks.event_time import findings as event_time
from leaklint.checks.flow.labels import COUNTS, FILLS
from leaklint.checks.flow.offsets import Reading, readings
from leaklint.checks.flow.scene import Scene, Use, feature_of
from leaklint.findings import Finding, Severity
from leaklint.lineage import vocabulary
from leaklint.lineage.graph import Prediction
from leaklint.lineage.nodes import Window, ancestry
from leaklint.lineage.predicates import columns_in, first_operand, is_op
from leaklint.lineage.rows import Grouped, is_relative_to_turn, tables_behind

NOT_SUMMARIES = ("shift", "bucket", *FILLS, *COUNTS)


def check(scene: Scene) -> Iterator[Finding]:
    yield from event_time.findings("unshifted-window", scene.graph, scene.config)
    shifted = {
        w.span for each in readings(scene) if _last_before_fills(each) < 0 for w in each.windows
    }
    for_later = {
        w.span for each in readings(scene) if each.use.label.is_ahead for w in each.windows
    }
    for reading in readings(scene):
        use, label = reading.use, reading.use.label
        summaries = [each for each in reading.windows if each.function not in NOT_SUMMARIES]
        if not summaries or reading.visit.spares_own_row or isinstance(use.sink, Prediction):
            continue
        window = summaries[-1]
        if use.model is None and window.rows is not None and is_relative_to_turn(window.rows):
            continue  # its last row is an earlier one than the loop's
        is_slid = window.function == "sequence"
        last = _last_before_fills(reading)
        if last != 0 and not (last > 0 and is_slid and reading.subject != "other"):
            continue
        if is_slid and (not label or reading.subject == "other" or use.severity != "error"):
            continue
        if use.severity != "error" and (window.span in shifted or window.span in scene.displayed):
            continue
        if reading.subject != "label" and (label.is_ahead or _has_lead(use)):
            continue
        if use.model is None and any(isinstance(each, Prediction) for each in ancestry([window])):
            continue  # a running score
        if use.model is None and _runs_over_categories(window):
            continue
        if not label and window.span in for_later:
            continue  # the same table, built without its label
        if _fills_own_gaps(reading) or (
            not label and getattr(reading.visit.node, "function", "") in (*COUNTS, "frequency")
        ):
            continue
        is_related = reading.subject != "other"
        if not is_related and vocabulary.is_period(getattr(reading.visit.node, "column", "") or ""):
            continue  # a row's own time is known when it is predicted
        if not label and use.model is None and window.function == "state":
            continue  # any program may remember something by key
        if not is_related and window.function == "last":
            continue  # a forward fill
        severity = use.severity if is_related else "note" if label else "warning"
        if severity == "error" and reading.visit.certainty == "unknown":
            severity = "warning"
        yield _finding(scene, reading, window, severity)


def _last_before_fills(reading: Reading) -> float:
    """Filling a window's gaps from later rows leaves its other values as they are."""
    others = [each for each in reading.windows if each.function not in ("bfill", "interpolate")]
    if len(others) == len(reading.windows):
        return reading.last
    return sum(each.reach.last for each in others) - reading.use.label.offset


def _runs_over_categories(window: Window) -> bool:
    """A running total down a table of bands or classes, such as a gains table, is not in time."""
    groups = [piece.table for piece in window.rows.pieces] if window.rows else []
    if window.in_sql or window.partition or len(groups) != 1 or not isinstance(groups[0], Grouped):
        return False
    is_timed = groups[0].timed or any(table.timed for table in tables_behind(groups[0]))
    names = (name for key in groups[0].keys for name in columns_in(key))
    return (
        window.reach.first == -inf and not is_timed and not any(map(vocabulary.is_ordering, names))
    )


def _fills_own_gaps(reading: Reading) -> bool:
    """`x.fillna(x.rolling(5).mean())` is read only where the current value is missing."""
    column = getattr(reading.visit.node, "column", "")
    return any(
        is_op(outer.node, "fill")
        and inner.windows == ()
        and inner.node is not outer.node.inputs[0]
        and getattr(first_operand(outer.node), "column", 0) == column
        for inner, outer in pairwise(reading.visit.path())
    )


def _has_lead(use: Use) -> bool:
    """With no label in sight, a column that looks ahead is probably it."""
    return not use.label and any(
        window.function == "shift" and window.reach.last > 0
        for visit in use.visits
        for window in visit.windows
    )


def _advice(scene: Scene, reading: Reading, window: Window) -> str:
    read = columns_in(reading.visit.node)
    column = next(iter(read)) if len(read) == 1 else ""
    subject = f"`{column}`" if column.isidentifier() else "the values"
    if window.in_sql:
        return f"End the frame over {subject} at `1 PRECEDING`."
    if window.by_hand:
        return f"Read the value before {scene.quote(window.span)} takes in the current row."
    if window.function == "sequence":
        return f"End {scene.quote(window.span)} before the current row."
    keys = list(window.key_names)
    if not keys or not column.isidentifier():
        where = " of its own group" if window.partition else ""
        return f"Shift {subject} by one row{where}, with `.shift(1)`, before the window."
    group = repr(keys[0] if len(keys) == 1 else keys)
    return (
        f"Shift {subject} by one row before the window, and keep both inside the group: "
        f"`.groupby({group})[{column!r}].transform(lambda s: s.shift(1)…)`."
    )


def _finding(scene: Scene, reading: Reading, window: Window, severity: Severity) -> Finding:
    name = reading.use.label.name
    held = {
        "label": f"the row's own label{name}",
        "ingredient": "the row's own value of what the label is made from",
        "other": "the current row, which may not be known yet when the prediction is made",
    }[reading.subject]
    return Finding(
        "unshifted-window",
        severity,
        f"the window behind {feature_of(reading.visit)} holds {held}",
        _advice(scene, reading, window),
        window.span,
        reading.steps,
    )
