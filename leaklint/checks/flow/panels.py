"""Tells how a table of many entities' series is sorted."""

from leaklint.lineage import vocabulary
from leaklint.lineage.predicates import columns_in
from leaklint.lineage.rows import Reworked, Rows, lineage_of, steps_of


def last_sort(rows: Rows) -> Reworked | None:
    steps = (step for step in lineage_of(rows) if isinstance(step, Reworked))
    return next((step for step in steps if step.how == "sorted"), None)


def sort_names(sort: Reworked) -> list[str]:
    return [min(columns_in(key), default="") for key in sort.keys]


def leading_entity(rows: Rows) -> str:
    """The column by which several entities' rows are kept together, each one's in time order."""
    sort = last_sort(rows)
    if sort is None or len(sort.keys) < 2:
        return ""
    first, *_, last = sort_names(sort)
    is_timed = vocabulary.is_ordering(last) or getattr(sort.keys[-1], "is_time", False)
    is_one = any(first in getattr(step, "basis", ()) for step in steps_of(rows.pieces))
    return first if is_timed and not vocabulary.is_ordering(first) and not is_one else ""
