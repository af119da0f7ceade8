"""Finds the statistics that are learned from held-out rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Literal

from leaklint.checks.flow.other_tables import (
    fills_before_grouping,
    spans_groups,
    spans_joined_examples,
    spans_series,
)
from leaklint.checks.flow.scene import Holdout, Scene, Use, held_side, once
from leaklint.checks.flow.slight import is_slight
from leaklint.checks.flow.traits import (
    applied_at,
    is_fill_value,
    is_relative,
    key_names,
    reads_only,
    sums_up_events,
)
from leaklint.checks.flow.walk import Visit, walk
from leaklint.findings import Finding, Severity, Step
from leaklint.lineage import vocabulary
from leaklint.lineage.graph import UNNAMED, Model, Prediction
from leaklint.lineage.names import role_of
from leaklint.lineage.nodes import Statistic, ancestry, plain
from leaklint.lineage.predicates import (
    COMPARISONS,
    columns_in,
    is_op,
    value_sources,
)
from leaklint.lineage.rows import (
    Filtered,
    Portion,
    Reworked,
    Rows,
    Side,
    Stacked,
    Table,
    covers,
    disjoint,
    half_of,
    is_ordered_cut,
    lineage_of,
    overlap,
    same_table,
    steps_of,
    tables_behind,
)

Where = Literal["before", "stacked", "held"]
RECURRING = ("hour", "minute", "dayofweek", "day_of_week", "weekday")
LABEL_ITSELF = "<label>"  # in the place of a feature's name


@dataclass(frozen=True, slots=True)
class Crossing:
    statistic: Statistic
    visit: Visit
    holdout: Holdout
    where: Where  # on which rows it was learned
    is_slight: bool

    @property
    def kind(self) -> str:
        """Coefficients that are used in a formula, as a trend's are, choose no columns."""
        if self.statistic.kind != "selection" or not self.visit.passes("*"):
            return self.statistic.kind
        return "selection" if self.visit.passes("choice", "selected", *COMPARISONS) else "summary"

    def finding(self, rule: str, severity: Severity, message: str, advice: str) -> Finding:
        span = self.statistic.span
        trace = [Step(span, "learned here")]
        if (applied := applied_at(self.visit))[:3] != span[:3]:
            trace.append(Step(applied, "applied here"))
        level = "note" if self.is_slight else severity
        return Finding(rule, level, message, advice, span, (*trace, *self.holdout.steps))


def transforming(code: str) -> str:
    """What to do in place of a quoted `fit_transform`. Code is shown only if it would run."""
    if code.endswith("…`") or ").fit_transform(" in code:
        return "call its `transform` here"
    return f"write {code.replace('.fit_transform(', '.transform(')} here"


@once
def crossings(scene: Scene) -> list[Crossing]:
    found = [*_of_holdouts(scene), *_of_evaluations(scene)]
    # A mean and a deviation that meet in one formula are one cause.
    first: dict[object, Crossing] = {}
    for each in sorted(found, key=lambda c: (c.is_slight, c.holdout.doubt, c.statistic.span.order)):
        is_by_hand = each.statistic.kind != "selection" and each.statistic.function.islower()
        place = applied_at(each.visit) if is_by_hand else each.statistic.span
        first.setdefault((place[:3], each.statistic.kind), each)
    return list(first.values())


def _of_holdouts(scene: Scene) -> Iterator[Crossing]:
    for holdout in scene.holdouts:
        for use in holdout.uses:
            for statistic, visit in (*use.statistics, *_inner_models(scene, use), *_of_labels(use)):
                if _describes_one_sample(statistic, visit, use):
                    continue
                if fills_before_grouping(statistic, visit, holdout):
                    yield _crossing(scene, statistic, visit, holdout, "held")
                    continue
                is_direct = holdout.is_seen_by(statistic.learned_from)
                is_seen = is_direct or spans_groups(statistic, visit, holdout)
                is_seen = is_seen or spans_joined_examples(statistic, visit, holdout)
                is_seen = is_seen and not _stays_apart(statistic, visit, holdout)
                if is_seen or spans_series(statistic, visit, holdout):
                    where = _where(statistic.learned_from, holdout) if is_direct else "before"
                    yield _crossing(scene, statistic, visit, holdout, where)


def _crossing(
    scene: Scene, statistic: Statistic, visit: Visit, holdout: Holdout, where: Where
) -> Crossing:
    is_note = is_slight(scene, statistic, visit, holdout, where)
    return Crossing(statistic, visit, holdout, where, is_note)


def _describes_one_sample(statistic: Statistic, visit: Visit, use: Use) -> bool:
    """A feature that is only a summary would be constant, unless each sample has its own rows."""
    outer = visit.outer or statistic
    feature = use.features.get(visit.feature)
    if statistic.made_at or outer.made_at or outer.keys or feature is None:
        return False
    # This walk mostly ends within a few steps, so it comes before the costlier tests.
    steps = ancestry([feature], stop=lambda each: isinstance(each, Statistic))
    if any(n.rows is not None and not n.inputs and not isinstance(n, Statistic) for n in steps):
        return False
    # It may stand in for a column's own values, by that column's name or by its position.
    is_fill = visit.feature.startswith(UNNAMED) or visit.feature in columns_in(outer)
    return not is_fill and covers(outer.learned_from.pieces, statistic.learned_from.pieces)


def _of_labels(use: Use) -> Iterator[tuple[Statistic, Visit]]:
    """What fills or scales the labels. A limit that defines their classes is no leak."""
    labels = use.sink.labels if isinstance(use.sink, Model) else ()
    for visit in chain.from_iterable(walk({LABEL_ITSELF: node}, use.rows) for node in labels):
        step = visit.node
        if isinstance(step, Statistic) and step.kind == "summary":
            # A stacked test file has no labels, and is what the fill is for.
            is_labelled = all(table.role != "test" for table in tables_behind(step.learned_from))
            if _scales_label(step, visit) or (is_labelled and is_fill_value(visit)):
                yield step, visit


def _scales_label(step: Statistic, visit: Visit) -> bool:
    """A scaler of one column, and not of several from which a clustering makes the label."""
    applied = [each.node for each in visit.path() if is_op(each.node, "apply")]
    sources = {each.column for each in value_sources(applied[0].inputs[:1])} if applied else {None}
    is_one_column = len(applied) == len(sources) == 1 and None not in sources
    return step.scales and is_one_column and visit.certainty == "exact"


def _inner_models(scene: Scene, use: Use) -> Iterator[tuple[Statistic, Visit]]:
    """A model whose predictions are features, as when it imputes a column, is a statistic too."""
    for visit in use.visits if use.severity == "error" else ():
        if not isinstance(visit.node, Prediction):
            continue
        model = visit.node.model
        if model.rows is None:  # a pretrained network only passes its inputs on
            yield from scene.use(visit.node).statistics
        elif not any(isinstance(step, Side) for step in steps_of(model.rows.pieces)):
            # The rows with a value were taken for a stack's training part, but it is no label.
            is_gap = visit.feature in frozenset().union(*map(columns_in, model.labels))
            rows = model.rows.parent if is_gap and isinstance(model.rows, Portion) else model.rows
            yield Statistic(span=model.span, function=model.name, learned_from=rows), visit


def _of_evaluations(scene: Scene) -> Iterator[Crossing]:
    """A saved model is tried on rows that its transformers were fitted to afresh."""
    for prediction in scene.graph.predictions:
        rows, model = prediction.rows, prediction.model
        if rows is None or model.rows is not None:
            continue
        side = held_side(rows)
        if not prediction.scored_at and not (side and model.loaded):
            continue
        is_split = any(isinstance(step, Side) for step in lineage_of(rows))
        is_training_file = all(table.role == "train" for table in tables_behind(rows))
        is_training_file |= role_of(rows.name) == "train"
        is_first_half = (half := half_of(rows)) is not None and half[0] == 0
        if side is None and (is_split or is_training_file or is_first_half):
            continue  # a training score
        use = scene.use(prediction)
        holdout = Holdout(use, Table(span=model.span), rows, use)
        for statistic, visit in use.statistics:
            is_own = covers(rows.pieces, statistic.learned_from.pieces) and not statistic.keys
            if is_own and not _serves_other_rows(scene, statistic, rows):
                yield _crossing(scene, statistic, visit, holdout, "held")
        if side and model.loaded and (trained := side.parent.derived.get((side.split, 0))):
            yield from _before_split(scene, Holdout(use, trained, rows, use), side)


def _before_split(scene: Scene, holdout: Holdout, side: Side) -> Iterator[Crossing]:
    """The script repeats the saved model's preparation, and then its split."""
    for statistic, visit in holdout.training.statistics:
        is_of_all = covers(statistic.learned_from.pieces, side.parent.pieces)
        if is_of_all and not (
            statistic.keys or _describes_one_sample(statistic, visit, holdout.training)
        ):
            yield _crossing(scene, statistic, visit, holdout, "before")


def _serves_other_rows(scene: Scene, statistic: Statistic, rows: Rows) -> bool:
    """Rows whose statistic is applied to another set as well are the training rows."""
    if held_side(rows) or role_of(rows.name) == "test":
        return False
    others = (
        each
        for each in scene.graph.predictions
        if each.rows and disjoint(each.rows.pieces, rows.pieces)
    )
    return any(step is statistic for each in others for step, _ in scene.use(each).statistics)


def _where(rows: Rows, holdout: Holdout) -> Where:
    if not overlap(rows.pieces, holdout.trained.pieces):
        is_cut_later = any(
            isinstance(s, Side) or is_ordered_cut(s)
            for s in takewhile(lambda s: s is not rows, lineage_of(holdout.held))
        )
        is_whole = isinstance(rows, Table) and rows.role is None and rows.origin == "file"
        return "before" if is_whole and is_cut_later else "held"
    *_, root = lineage_of(rows)
    parts = root.parts if isinstance(root, Stacked) else ()
    is_stacked = any(
        not overlap(part.pieces, holdout.trained.pieces)
        and overlap(part.pieces, holdout.held.pieces)
        for part in parts
    )
    return "stacked" if is_stacked and holdout.side is None else "before"


def _stays_apart(statistic: Statistic, visit: Visit, holdout: Holdout) -> bool:
    """Whether held-out rows are only ever summarised with each other."""
    if is_relative(statistic, holdout.held.pieces) or (
        visit.spares_own_row and not _is_leave_one_out(visit)
    ):
        return True
    label = holdout.training.label
    is_one_column = len({each.column for each in label.sources} | {None}) == 2 and all(
        each.column for each in label.sources
    )
    is_exact = visit.feature in holdout.training.features and (
        plain(holdout.training.features[visit.feature])
        in getattr(holdout.training.sink, "labels", ())
    )
    if (
        (is_one_column or is_exact)
        and visit.certainty == "unknown"
        and statistic.kind == "encoder"
        and any(each.node in label.nodes for each in visit.path())
    ):
        return True  # it codes the label, which a selection out of sight has left out
    learned = statistic.learned_from.pieces
    if visit.own and all(
        a.table.role == "test" and not any(same_table(a, b) for b in learned) for a in visit.own
    ):
        return True  # learned from the training file, for the test file alone
    is_cut_there = any(cut.span[:3] == statistic.span[:3] for cut in holdout.cuts)
    if is_cut_there or sums_up_events(statistic, holdout.held):
        return True
    keys = key_names(statistic)
    if any(not keys.isdisjoint(cut.basis) for cut in holdout.cuts):
        return True
    if statistic.function == "min" and _is_of_the_order(statistic, holdout):
        return True  # later rows cannot change it
    for step in lineage_of(holdout.held):
        if (
            isinstance(step, Reworked)
            and step.how == "deduplicated"
            and step.keys
            and frozenset().union(*map(columns_in, step.keys)) <= keys
        ):
            return True  # each row is a whole entity
    if holdout.side is not None and holdout.side.split.kind == "group":
        groups = holdout.side.split.groups
        return not keys.isdisjoint(groups) if groups else bool(keys) and not statistic.supervised
    if _is_by_season(statistic):
        return False
    return any(map(vocabulary.is_ordering, keys)) and (holdout.is_by_order or visit.reach.last < 0)


def _is_by_season(statistic: Statistic) -> bool:
    """Whether its only times are parts that come round again, such as the hour of the day."""
    times = [key for key in statistic.keys if any(map(vocabulary.is_ordering, columns_in(key)))]
    return bool(times) and all(is_op(plain(key), *RECURRING) for key in times)


def _is_of_the_order(statistic: Statistic, holdout: Holdout) -> bool:
    """Whether it reads a column in which the held-out rows come after the training rows."""
    if (holdout.is_by_order or statistic.keys) and reads_only(statistic, vocabulary.is_ordering):
        return True
    shared = steps_of(holdout.held.pieces)
    ends = (s for s in lineage_of(holdout.trained) if isinstance(s, Filtered) and s not in shared)
    read = frozenset().union(*map(columns_in, statistic.inputs))
    return any(is_op(each.predicate, "<", "<=") and each.basis == read for each in ends)


def _is_leave_one_out(visit: Visit) -> bool:
    return any(getattr(each.node, "op", "") == "-" for each in visit.path())
