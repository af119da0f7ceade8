"""The features of a graph as the checks see them: each set with its rows, label and sink."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, TypeVar

from leaklint.checks.flow.guesses import guess_labels
from leaklint.checks.flow.labels import Label
from leaklint.checks.flow.walk import Visit, walk
from leaklint.findings import Severity, Step
from leaklint.lineage import vocabulary
from leaklint.lineage.amounts import amount
from leaklint.lineage.graph import UNNAMED, Columns, Graph, Model, Prediction, Stored
from leaklint.lineage.names import role_of
from leaklint.lineage.nodes import Constant, Node, Statistic, ancestry, plain
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import (
    Filtered,
    Rows,
    Side,
    Stacked,
    Subset,
    are_unrelated,
    covers,
    half_of,
    is_from_request,
    is_from_storage,
    is_ordered_cut,
    is_shuffled,
    lineage_of,
    overlap,
    same_table,
    steps_of,
    tables_behind,
)
from leaklint.lineage.span import Span
from leaklint.project.config import Config

Found = TypeVar("Found")


@dataclass(eq=False)
class Use:
    """A set of features that is trained on, predicted from or stored."""

    features: Columns
    rows: Rows | None
    label: Label
    sink: Model | Prediction | Stored
    visits: list[Visit]

    @cached_property
    def statistics(self) -> list[tuple[Statistic, Visit]]:
        return [
            (visit.node, visit)
            for visit in self.visits
            if isinstance(visit.node, Statistic) and visit.node.kind != "score"
        ]

    @property
    def model(self) -> Model | None:
        sink = self.sink
        return (
            sink.model
            if isinstance(sink, Prediction)
            else None
            if isinstance(sink, Stored)
            else sink
        )

    @property
    def severity(self) -> Severity:
        """How sure it is that a leak in these features reaches a model."""
        model = self.model
        return "error" if model is not None and model.labels and not model.implied else "warning"

    @property
    def end(self) -> Step:
        sink = self.sink
        if isinstance(sink, Prediction):
            use = "kept for testing here" if sink.model.implied else "used here"
            return Step(sink.scored_at or sink.span, "scored here" if sink.scored_at else use)
        if isinstance(sink, Model) and not sink.implied:
            return Step(sink.span, "trained on here")
        return Step(sink.span, f"kept in `{sink.name}`" if sink.name else "kept as a feature")


@dataclass(eq=False)
class Holdout:
    """A model's training rows, and other rows that it is, or will be, tried on."""

    training: Use
    trained: Rows
    held: Rows
    testing: Use | None

    @cached_property
    def side(self) -> Side | None:
        """The innermost split that parts the two."""
        ours = {
            s.split.identity: s.index for s in steps_of(self.trained.pieces) if isinstance(s, Side)
        }
        sides = [
            step
            for step in steps_of(self.held.pieces)
            if isinstance(step, Side) and ours.get(step.split.identity, step.index) != step.index
        ]
        return sides[-1] if sides else None

    @property
    def is_by_folds(self) -> bool:
        return self.side is not None and self.side.split.folds

    @cached_property
    def cuts(self) -> list[Filtered]:
        """The filters and slices that only the held-out rows went through."""
        ours = set(steps_of(self.trained.pieces))
        theirs = steps_of(self.held.pieces)
        return [step for step in theirs if isinstance(step, Filtered) and step not in ours]

    @property
    def is_by_order(self) -> bool:
        if self.side is not None and self.side.split.kind != "unknown":
            return self.side.split.kind == "time"
        return any(map(is_ordered_cut, self.cuts)) and not is_shuffled(self.held)

    @property
    def is_scored(self) -> bool:
        return self.testing is not None and bool(getattr(self.testing.sink, "scored_at", None))

    @property
    def doubt(self) -> int:
        """Lowest for the rows whose score the user is most likely to quote."""
        is_inner = getattr(self.testing and self.testing.sink, "internal", False)
        return 2 if not self.is_scored else 1 if is_inner else 0

    @property
    def uses(self) -> list[Use]:
        return [self.training, self.testing] if self.testing else [self.training]

    @property
    def split_step(self) -> Step:
        cut = self.side or cut_between(self.trained, self.held)
        return Step(cut.span, "split here" if isinstance(cut, Subset) else "the held-out rows")

    @property
    def steps(self) -> tuple[Step, ...]:
        split, end = self.split_step, (self.testing or self.training).end
        is_implied = self.training.severity != "error" and split.span[:3] == end.span[:3]
        return (split,) if is_implied else (split, end)

    def is_seen_by(self, rows: Rows) -> bool:
        """Whether these rows hold held-out ones."""
        return overlap(rows.pieces, self.held.pieces) and not covers(
            self.trained.pieces, rows.pieces
        )


class Scene:
    def __init__(self, graph: Graph, config: Config) -> None:
        self.graph, self.config = graph, config
        self._walks: dict[object, list[Visit]] = {}
        self._labels: dict[tuple[Node, ...], Label] = {}
        self._uses: dict[object, Use] = {}
        self.shared: dict[
            object, Any
        ] = {}  # what several rules need, by the function that finds it

    def quote(self, span: Span) -> str:
        return f"`{self.graph.text(span)}`"

    def use(self, sink: Model | Prediction | Stored) -> Use:
        if sink not in self._uses:
            features = sink.columns if isinstance(sink, Stored) else sink.features
            model = sink.model if isinstance(sink, Prediction) else sink
            labels = model.labels if isinstance(model, Model) else ()
            is_fitted = isinstance(model, Model) and not model.implied and model.rows is not None
            if not labels:
                others, labels = guess_labels(features, self.graph, self.config)
                features = features if is_fitted else others
            if labels not in self._labels:
                self._labels[labels] = Label(labels)
            key = (sink.rows, *features.values())
            if key not in self._walks:
                self._walks[key] = walk(features, sink.rows)
            use = Use(features, sink.rows, self._labels[labels], sink, self._walks[key])
            self._uses[sink] = use
        return self._uses[sink]

    @cached_property
    def displayed(self) -> set[Span]:
        return {node.span for node in ancestry(self.graph.displayed)}

    @cached_property
    def _single_samples(self) -> set[Span]:
        return {node.span for node in ancestry(self.graph.single_samples)}

    def is_within_sample(self, statistic: Statistic) -> bool:
        """Whether it is taken over one sample's own values, such as a clip's."""
        if all(piece.table.is_one_example for piece in statistic.learned_from.pieces):
            return True
        is_scale = statistic.function.startswith(("mean", "std", "max", "min"))
        return is_scale and statistic.span in self._single_samples

    @cached_property
    def trained(self) -> list[Use]:
        return _distinct(map(self.use, self.graph.models))

    @cached_property
    def stored(self) -> list[Use]:
        """Tables that may feed a model elsewhere. Beside a fit, the rest is not meant for one."""
        fits = [model for model in self.graph.models if not model.implied]
        return _distinct(
            self.use(table)
            for table in self.graph.stored
            if all(_is_apart(table, model) for model in fits)
            or (table.is_feature_code and not self.graph.predictions and table.exported)
        )

    @cached_property
    def served(self) -> list[Use]:
        # A stored model may be tried on the rows that were held out from a new one.
        tried = {each.held for each in self.holdouts if each.side or each.cuts}
        served = (each for each in self.graph.predictions if is_served(each))
        return _distinct(self.use(each) for each in served if each.rows not in tried)

    @cached_property
    def holdouts(self) -> list[Holdout]:
        found: dict[object, Holdout] = {}
        tried = set()
        for prediction in self.graph.predictions:
            model, held = prediction.model, prediction.rows
            if model.rows is None or held is None or is_served(prediction):
                continue
            held = _new_part(held, model.rows)
            if not overlap(model.rows.pieces, held.pieces) and not _fills_gaps(prediction, held):
                if any(same_table(a, b) for a in model.rows.pieces for b in held.pieces):
                    tried.add(model)
                if prediction.scored_at is None and self._trains_blender(prediction, held):
                    continue
                training, testing = self.use(model), self.use(prediction)
                kind = (prediction.scored_at is None, prediction.internal, prediction.is_quoted)
                key = (id(training.visits), id(testing.visits), kind)
                found.setdefault(key, Holdout(training, model.rows, held, testing))
        for model in self.graph.models:
            rest = _other_side(model.rows) if model.rows and model not in tried else None
            if model.rows and rest and not self._is_abandoned(model, rest):
                training = self.use(model)
                found.setdefault(id(training.visits), Holdout(training, model.rows, rest, None))
        return list(found.values())

    def _trains_blender(self, prediction: Prediction, rows: Rows) -> bool:
        """Rows that a second model learns from, and that give no score, are training rows."""
        return not is_held_by_folds(rows) and any(
            each.rows is rows and prediction in ancestry(each.features.values())
            for each in self.graph.models
        )

    def _is_abandoned(self, model: Model, held: Rows) -> bool:
        """A script goes on to rank columns or predict other rows, and gives these to nothing."""
        graph = self.graph
        is_used = model.ranks_columns or any(each.model is model for each in graph.predictions)
        if not graph.is_script or not is_used:
            return False
        if any(each.rows and overlap(each.rows.pieces, held.pieces) for each in graph.predictions):
            return False
        is_followed = all(
            is_from_storage(each.rows) if each.rows else is_typed_in(each)
            for each in graph.predictions
        )
        return is_followed and not any(covers(held.pieces, rows.pieces) for rows in graph.passed_on)

    def has_clean_score(self, rows: Rows) -> bool:
        """Whether the final score is taken on rows that share nothing with these."""
        return any(
            each.is_scored and not overlap(rows.pieces, each.held.pieces)
            for each in self.holdouts
            if not self.is_other_experiment(each, rows)
        )

    def is_other_experiment(self, other: Holdout, rows: Rows) -> bool:
        """A notebook may go on to another data set, whose scores say nothing of these rows."""
        theirs = tables_behind(other.trained)
        if not theirs.isdisjoint(tables_behind(rows)):
            return False
        is_whole = self.graph.is_script or are_unrelated(other.trained, rows)
        return is_whole and other.side is not None and tables_behind(other.held) == theirs


def _is_apart(table: Stored, model: Model) -> bool:
    """One method of a class fits to its arguments, and another returns features for its own."""
    if table.rows is None or model.rows is None or not table.exported:
        return False
    ours, theirs = tables_behind(table.rows), tables_behind(model.rows)
    return all(each.origin == "argument" for each in ours | theirs) and ours.isdisjoint(theirs)


def is_served(prediction: Prediction) -> bool:
    rows = prediction.rows
    if prediction.served and not prediction.scored_at and prediction.model.rows is None:
        return True
    if rows is not None and is_from_request(rows):
        # An upload that is split and trained on is a data set.
        trained = prediction.model.rows
        return trained is None or tables_behind(trained).isdisjoint(tables_behind(rows))
    is_split = rows is not None and any(isinstance(s, Side) for s in steps_of(rows.pieces))
    return prediction.model.loaded and prediction.scored_at is None and not is_split


def is_typed_in(prediction: Prediction) -> bool:
    nodes = [plain(node) for node in prediction.features.values()]
    return bool(nodes) and all(isinstance(node, Constant) for node in nodes)


def _new_part(rows: Rows, trained: Rows) -> Rows:
    """A sequence model's held-out rows often follow some training rows, its first window."""
    *_, root = lineage_of(rows)
    if not isinstance(root, Stacked) or len(root.parts) != 2:
        return rows
    lead, new = root.parts
    if not isinstance(lead, Filtered) or lead.ends is None:
        return rows
    is_shared = overlap(rows.pieces, trained.pieces) and covers(trained.pieces, lead.pieces)
    is_tail = lead.ends[1] is None and _is_from_end(lead.predicate.inputs[0])
    is_of_training = (
        is_tail
        and covers(lead.parent.pieces, trained.pieces)
        and not overlap(lead.parent.pieces, new.pieces)
    )
    return new if is_shared or is_of_training else rows


def _is_from_end(start: Node) -> bool:
    return is_op(start, "neg") or (amount(start).base is None and amount(start).offset < 0)


def _fills_gaps(prediction: Prediction, rows: Rows) -> bool:
    """A model that imputes a column is a step, and its rows are not held out."""
    filters = (step for step in lineage_of(rows) if isinstance(step, Filtered))
    gaps = next((step for step in filters if is_op(plain(step.predicate), "isnull")), None)
    if gaps is None or prediction.scored_at is not None:
        return False
    # A competition's test rows are told by their missing label too.
    is_unlabelled = len(tables_behind(rows)) > 1 or any(map(vocabulary.is_label, gaps.basis))
    return not (is_unlabelled and role_of(rows.name) == "test")


def _other_side(rows: Rows) -> Rows | None:
    """The rows that a split kept from this model, though nothing is seen to use them."""
    for step in lineage_of(rows):
        if isinstance(step, Side) and step.index == 0:
            other: Rows | None = step.parent.derived.get((step.split, 1))
            return None if other is None or other.name == "_" else other  # it is thrown away
        if (half := half_of(step)) is not None and half[0] == 0:
            return half[1]
    return None


def _distinct(uses: Iterable[Use]) -> list[Use]:
    return list({(id(use.visits), use.label): use for use in reversed(list(uses))}.values())[::-1]


def feature_of(visit: Visit) -> str:
    """Name a feature for a message."""
    is_named = visit.feature and visit.feature[0] not in (UNNAMED, "[")
    return f"`{visit.feature}`" if is_named else "a feature"


def cut_between(trained: Rows, held: Rows) -> Rows:
    """The step from which on the held-out rows hold no training ones."""
    apart = takewhile(lambda step: not overlap(step.pieces, trained.pieces), lineage_of(held))
    return [held, *apart][-1]


def held_side(rows: Rows) -> Side | None:
    """The split that holds all of these rows out, if there is one."""
    steps = frozenset.intersection(*(piece.steps for piece in rows.pieces))
    sides = [step for step in steps if isinstance(step, Side) and step.index]
    return max(sides, key=lambda side: side.span.order, default=None)


def is_held_by_folds(rows: Rows | None) -> bool:
    side = held_side(rows) if rows else None
    return side is not None and side.split.folds


def once(find: Callable[[Scene], list[Found]]) -> Callable[[Scene], list[Found]]:
    """Let several rules share one search of a scene."""

    def remembered(scene: Scene) -> list[Found]:
        if find not in scene.shared:
            scene.shared[find] = find(scene)
        found: list[Found] = scene.shared[find]
        return found

    return remembered


def name_of(rows: Rows | None, otherwise: str = "the training rows") -> str:
    """Name rows for a message, as the user does."""
    is_named = rows is not None and rows.name.isidentifier() and role_of(rows.name) != "test"
    return f"`{rows.name}`" if rows is not None and is_named else otherwise
