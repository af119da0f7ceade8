"""A shuffled or plain k-fold split of rows that read each other through time."""

from collections.abc import Iterator
from itertools import pairwise, takewhile

from leaklint.checks.flow.encodings import is_encoding
from leaklint.checks.flow.labels import COUNTS, FILLS, Label
from leaklint.checks.flow.panels import last_sort, leading_entity, sort_names
from leaklint.checks.flow.scene import Holdout, Scene, Use, feature_of, name_of
from leaklint.checks.flow.traits import is_fill_value
from leaklint.checks.flow.walk import Visit
from leaklint.findings import Finding, Step
from leaklint.lineage import vocabulary
from leaklint.lineage.nodes import (
    Constant,
    Lookup,
    Node,
    Source,
    Statistic,
    Window,
    ancestry,
    plain,
)
from leaklint.lineage.predicates import columns_in, compares_rows, is_op
from leaklint.lineage.rows import (
    POSITION,
    Filtered,
    Reworked,
    Rows,
    Side,
    is_ordered_cut,
    is_shuffled,
    lineage_of,
    steps_of,
    tables_behind,
)

RULE = "random-split-on-time"
LAGS = frozenset(["lag", "lagged", "rolling"])


def check(scene: Scene) -> Iterator[Finding]:
    for holdout in scene.holdouts:
        use, side = holdout.training, holdout.side
        if _tells_tables_apart(use.label):
            continue
        cut = _mixing_cut(holdout)
        link = _link_in_time(use, holdout.trained, cut)
        is_guess = link is None
        link = link or (_named_lag(use) if cut is not None else None)
        if link and cut and _is_within_one_step(cut, link):
            continue
        if link is not None and cut is not None:
            is_inner = side is not None and side.split.folds and scene.has_clean_score(side.parent)
            yield Finding(
                RULE,
                "warning" if is_inner or is_guess else use.severity,
                f"{scene.quote(cut.span)} mixes earlier and later rows, so the model trains on "
                "the future of the rows that it is scored on",
                f"Hold out the latest rows of {name_of(getattr(cut, 'parent', None), 'the data')}: "
                f"cut {_time_of(holdout.trained)}, or use `TimeSeriesSplit`.",
                cut.span,
                (Step(link.span, "rows depend on their neighbours here"), *holdout.steps),
            )
        elif link is not None:
            yield from _cut_between_entities(scene, holdout)
        if link is not None or (holdout.is_by_order and _is_by_date(holdout)):
            yield from _encoder_folds(scene, use)
    for use in scene.stored:
        if use.rows is not None and _link_in_time(use, use.rows) is not None:
            yield from _encoder_folds(scene, use)


def _cut_between_entities(scene: Scene, holdout: Holdout) -> Iterator[Finding]:
    """A splitter that goes by position takes the order of the rows for that of time."""
    side = holdout.side
    if side is None or side.split.kind != "time" or not (entity := leading_entity(side.parent)):
        return
    sort = last_sort(side)
    since_sort = takewhile(lambda step: step is not sort, lineage_of(side))
    if side.split.within or any(
        isinstance(s, Filtered) and not _keeps_order(s) for s in since_sort
    ):
        return  # one entity may have been picked, or the rows put in another order
    yield Finding(
        RULE,
        holdout.training.severity,
        f"{scene.quote(side.span)} cuts rows that are sorted by `{entity}` first, so the model "
        "trains on times that are later than the held-out ones",
        "Sort by time alone before the split.",
        side.span,
        holdout.steps,
    )


def _keeps_order(step: Filtered) -> bool:
    return step.ends is not None or is_op(step.predicate, "<", "<=", ">", ">=", "not", "notnull")


def _tells_tables_apart(label: Label) -> bool:
    """Adversarial validation asks which file a row came from, and has to mix them."""
    parts = [node for node in ancestry(label.nodes) if is_op(node, "part")]
    roles = {piece.table.role for each in parts if each.rows for piece in each.rows.pieces}
    return roles == {"train", "test"} and all(
        isinstance(plain(each.inputs[0]), Constant) for each in parts
    )


def _time_of(rows: Rows) -> str:
    names = sorted(name for piece in rows.pieces for name in piece.table.columns)
    return next((f"by `{name}`" for name in names if vocabulary.is_time(name)), "at a date")


def _is_by_date(holdout: Holdout) -> bool:
    if holdout.side is not None:
        return holdout.side.split.folds or _is_sorted_by_time(holdout.trained)
    return any(cut.basis != {POSITION} for cut in holdout.cuts) or _is_sorted_by_time(
        holdout.trained
    )


def _is_sorted_by_time(rows: Rows) -> bool:
    return any(
        vocabulary.is_ordering(name)
        for step in steps_of(rows.pieces)
        if isinstance(step, Reworked) and step.how == "sorted"
        for key in step.keys
        for name in columns_in(key)
    )


def _mixing_cut(holdout: Holdout) -> Rows | None:
    side = holdout.side
    if side is not None and side.split.kind in ("random", "blocks"):
        return side
    if (side is None or side.split.kind == "time") and is_shuffled(holdout.held):
        ours = set(steps_of(holdout.trained.pieces))
        is_by_place = side is not None or any(POSITION in cut.basis for cut in holdout.cuts)
        shuffles = [s for s in ours if getattr(s, "how", "") == "shuffled"]
        shared = [step for step in steps_of(holdout.held.pieces) if step in shuffles]
        return shared[-1] if shared and is_by_place else None
    return None


def _stays_on_its_side(window: Window, cut: Rows | None) -> bool:
    """A window that is made after a single split reads nothing across it."""
    if not isinstance(cut, Side) or cut.split.folds or window.rows is None:
        return False
    return any(isinstance(s, Side) and s.split is cut.split for s in lineage_of(window.rows))


def _is_within_one_step(cut: Rows, link: Node) -> bool:
    """The rows that are mixed all have one value of the time that the lag goes by."""
    sort = last_sort(link.rows) if link.rows else None
    keys = (*getattr(link, "partition", ()), *getattr(link, "order", ()))
    names = set(sort_names(sort) if sort else ()).union(*map(columns_in, keys))
    times = set(filter(vocabulary.is_ordering, names))
    picks = (step for step in lineage_of(cut) if isinstance(step, Filtered))
    return len(times) == 1 and any(is_op(p.predicate, "==") and p.basis == times for p in picks)


def _link_in_time(use: Use, rows: Rows, cut: Rows | None = None) -> Node | None:
    """Return a window, a lag or a forward label that ties these rows to their neighbours."""
    if any(
        isinstance(step, Reworked)
        and step.how == "deduplicated"
        and len(step.keys) == 1
        and any(not vocabulary.is_ordering(name) for name in columns_in(step.keys[0]))
        for step in steps_of(rows.pieces)
    ):
        return None  # one row for each entity
    tables = {piece.table.identity for piece in rows.pieces}
    found = [
        visit.node
        for visit in use.visits
        if isinstance(visit.node, Window) and visit.outer is None
        if visit.node.function not in (*FILLS, *COUNTS, "bucket") and not _is_next_item(visit.node)
        if not is_fill_value(visit) or any(table.timed for table in tables)
        if not _stays_on_its_side(visit.node, cut)
    ]
    spans = [(node, node.rows) for node in (*found, use.label.lead) if node is not None]
    spans += [(v.node, rows) for v in use.visits if v.node in found and _is_joined_by_time(v)]
    spans += [(each, each.learned_from) for each, _ in use.statistics if _is_of_earlier_rows(each)]
    return next(
        (
            node
            for node, read in spans
            if read and any(p.table.identity in tables for p in read.pieces)
        ),
        None,
    )


def _is_joined_by_time(visit: Visit) -> bool:
    """Whether a join brings each step of a window: by its time, or by its entity and more."""
    joins = (each.node for each in visit.path() if isinstance(each.node, Lookup))
    keys = {name for join in joins for key in join.inputs[1:] for name in columns_in(key)}
    entity = set(getattr(visit.node, "key_names", ()))
    return any(map(vocabulary.is_time, keys)) or (bool(entity) and entity < keys)


def _is_of_earlier_rows(statistic: Statistic) -> bool:
    """A window that a loop writes out, as `rows[rows.date < row.date].mean()`."""
    return statistic.function not in COUNTS and any(
        isinstance(step, Filtered) and is_ordered_cut(step) and compares_rows(step.predicate)
        for step in lineage_of(statistic.learned_from)
    )


def _is_next_item(window: Window) -> bool:
    """`items[i + 1]` of a list from who knows where says nothing of time."""
    if window.function != "sequence" or window.reach.first != window.reach.last:
        return False
    if window.rows is not None and is_shuffled(window.rows):
        return True
    tables = tables_behind(window.rows) if window.rows else set()
    return not any(table.timed or table.origin in ("file", "table") for table in tables)


def _names_a_lag(column: str) -> bool:
    """`month_lag` is a length of time, and no lag of a column."""
    pairs = pairwise(("", *vocabulary.words(column)))
    return any(word in LAGS and not vocabulary.is_period(before) for before, word in pairs)


def _named_lag(use: Use) -> Node | None:
    """Where the features were made out of sight, a name such as `sales_lag_7` tells."""
    for visit in use.visits:
        column = visit.node.column if isinstance(visit.node, Source) and not visit.outer else None
        if column and _names_a_lag(column):
            is_joined = any(isinstance(each.node, Lookup) for each in visit.path())
            if not is_joined or _is_joined_by_time(visit):
                return visit.node
    return None


def _encoder_folds(scene: Scene, use: Use) -> Iterator[Finding]:
    own = set(steps_of(use.rows.pieces)) if use.rows else set()
    for statistic, visit in use.statistics:
        if statistic.supervised or not is_encoding(statistic, use.label):
            continue
        for step in steps_of(statistic.learned_from.pieces):
            is_folds = isinstance(step, Side) and step.split.folds and step not in own
            if is_folds and isinstance(step, Side) and step.split.kind in ("random", "blocks"):
                yield Finding(
                    RULE,
                    use.severity,
                    f"the folds of {scene.quote(step.span)} ignore time, so {feature_of(visit)} "
                    "is learned from later rows' labels",
                    "Encode each row from earlier rows only: `TimeSeriesSplit`, or a shifted "
                    "expanding mean.",
                    step.span,
                    (Step(step.span, "split here"), Step(statistic.span, "learned here"), use.end),
                )
