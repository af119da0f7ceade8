"""Finds the features that read other rows through windows and shifts."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

from leaklint.checks.flow.labels import COUNTS
from leaklint.checks.flow.scene import Scene, Use, once
from leaklint.checks.flow.walk import Visit
from leaklint.findings import Step
from leaklint.lineage.graph import UNNAMED, Stored
from leaklint.lineage.nodes import Constant, Parameter, Statistic, Window
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import Pieces, are_unrelated, is_grouped, overlap, same_table


class Reading(NamedTuple):
    use: Use
    visit: Visit  # of the column that the windows read
    windows: tuple[Window, ...]
    last: float  # the latest row that is read, relative to the prediction
    subject: Literal["label", "ingredient", "other"]

    @property
    def steps(self) -> tuple[Step, ...]:
        return (
            *(Step(each.span, _says(each)) for each in reversed(self.windows)),
            self.use.end,
        )


def _says(window: Window) -> str:
    return "shifted here" if window.function == "shift" else "other rows are read here"


@once
def readings(scene: Scene) -> list[Reading]:
    uses = (*scene.trained, *scene.stored, *scene.served)
    return [reading for use in uses for reading in _readings(use)]


def _readings(use: Use) -> Iterator[Reading]:
    label = use.label
    for visit in use.visits:
        node, windows, reach = visit.node, visit.windows, visit.reach
        if visit.outer is not None:
            continue
        if isinstance(node, Window) and all(isinstance(each, Constant) for each in node.inputs):
            windows, reach = (*windows, node), reach.then(node.reach)
        elif not windows or (
            node.inputs and not isinstance(node, Statistic) and not label.is_own(node)
        ):
            continue
        if isinstance(node, Parameter) or (isinstance(node, Statistic) and not node.keys):
            continue
        is_behind_label = any(label.is_own(each.node) for each in islice(visit.path(), 1, None))
        if is_behind_label and not _is_lag_of_filled(windows):
            continue
        if is_op(node, "random"):
            continue
        rows = windows[-1].rows
        if rows is not None and not is_grouped(rows) and _is_elsewhere(visit.own, rows.pieces):
            continue
        if windows[-1].by_hand and isinstance(use.sink, Stored) and are_unrelated(rows, use.rows):
            continue  # totals that a loop adds into a table to look up
        is_column = label.is_own(node) or (
            visit.feature[:1] not in ("", UNNAMED, "[") and not windows[-1].by_hand
        )
        if isinstance(use.sink, Stored) and not _is_feature_code(use.sink, windows, is_column):
            continue
        is_label = label.is_own(node) or (
            isinstance(node, Statistic) and node.function not in COUNTS and label.feeds(node)
        )
        subject: Any = (
            "label" if is_label else "ingredient" if label.is_ingredient(node) else "other"
        )
        yield Reading(use, visit, windows, reach.last - label.offset, subject)


def _is_lag_of_filled(windows: tuple[Window, ...]) -> bool:
    """A gap that is filled from the next value hands that label to the lags that read the gap."""
    first = next((each for each in reversed(windows) if each.function != "bucket"), windows[-1])
    return first.function in ("bfill", "interpolate") and windows[0].reach.last < 0


def _is_elsewhere(own: Pieces, pieces: Pieces) -> bool:
    """Whether a window ran over other rows of the same table, and is only looked up."""
    return any(same_table(a, b) for a in own for b in pieces) and not overlap(own, pieces)


def _is_feature_code(table: Stored, windows: tuple[Window, ...], is_column: bool) -> bool:
    """In Python a stored window is enough, but reporting SQL is full of them."""
    if not table.is_table:
        return table.is_feature_code and table.exported
    return table.is_feature_code or (is_column and not any(each.in_sql for each in windows))
