"""Where values end up. A front end fills a `Graph`, and the checks read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from leaklint.lineage.nodes import Node, Statistic
from leaklint.lineage.rows import Rows
from leaklint.lineage.span import Span

# Columns by name. A name that starts with UNNAMED stands for columns whose names are unknown.
Columns = Mapping[str, Node]
UNNAMED = "<"
SERVED = "<served>"  # names a dict from which a served model takes its columns
STOPPING = "the stopping round"
SETTINGS = "the parameters"
BEST = "the best candidate"


@dataclass(eq=False, slots=True, kw_only=True)
class Model:
    """One fit. It is `implied` when a split or a labelled table shows that one will follow."""

    span: Span
    name: str
    rows: Rows | None
    features: Columns
    labels: tuple[Node, ...] = ()
    dropped: frozenset[str] = frozenset()  # the columns that the code took out of its features
    package: str = ""  # of the library that fits it, if that is known
    implied: bool = False
    loaded: bool = False  # read from storage, so its training is out of sight
    regression: bool = False
    given: Columns | None = None  # what its pipeline took in, which serving must supply
    is_resumed: bool = False  # it keeps what it learned in earlier folds
    earlier: Model | None = None  # the fit that this one goes on from
    saved_fit: Model | None = None  # the fit in another script, for a model that is loaded
    stopped_by: Decision | None = None
    saved_at: Span | None = None
    ranks_columns: bool = False  # its importances are read
    tunes: tuple[str, ...] = ()  # the kinds of model whose settings it picks by its own rows
    is_tuned: bool = False  # its settings are those that a search chose
    # The values that each setting may have, or none where they are unknown. None if any may be set.
    settings: Mapping[str, tuple[object, ...]] | None = None


@dataclass(eq=False, slots=True, kw_only=True)
class Prediction(Node):
    model: Model
    features: Columns
    method: str = ""  # that made it, such as `predict_proba`
    scored_at: Span | None = None
    truth: tuple[Node, ...] = ()  # what metrics set it against, unless one step changed both
    measured: bool = False  # a metric was taken, and not just a residual
    served: bool = False  # made for a request, or by a loaded model with no score
    by_position: bool = False  # its features came as a list, without their names
    is_swept: bool = False  # scored again and again by a loop or a search that did not make it
    is_part: bool = False  # of the predictions that one call made
    is_quoted: bool = False  # of a search whose best score the code asks for
    is_unread: bool = False  # of a search whose scores the code never asks for
    internal: bool = False  # made inside a search or a fit, to steer it


@dataclass(eq=False, slots=True, kw_only=True)
class Stored:
    """A table that is written, returned or left behind."""

    span: Span
    name: str
    rows: Rows | None
    columns: Columns
    is_feature_code: bool = False  # by its path, its tags or the configuration
    is_table: bool = True  # False for a single column
    exported: bool = True  # False for a variable that is only left behind


@dataclass(eq=False, slots=True, kw_only=True)
class Decision:
    """Something chosen by the score of `predictions`, after `after` scores had been taken."""

    span: Span
    predictions: tuple[Prediction, ...]
    what: str
    after: int
    trials: int = 0  # how many of those scores a search took to make it
    is_kept: bool = False  # the code keeps the winner or its score, and does not just show it
    depth: int = 0  # how many loops are still running once it is made
    is_plotted: bool = False
    is_used: bool = False  # it is seen to set a model or a threshold
    is_running: bool = False  # it keeps the best so far
    is_round: bool = False  # it is among the rounds of a network's training
    is_reported: bool = False  # a score that took part is printed once the choice is made
    is_quoted: bool = False  # the best score itself is
    is_blend: bool = False  # each score is of several models' predictions together

    @property
    def is_glance(self) -> bool:
        return self.what == BEST and (not self.is_kept or (self.is_plotted and not self.is_used))


@dataclass(slots=True)
class Cutoff:
    """A threshold that probabilities are set against, after `after` scores had been taken."""

    span: Span
    prediction: Prediction
    value: float | None  # None where it is not written out
    after: int
    is_in_loop: bool
    is_curve: bool = False  # a metric tries every threshold at once
    scored_at: Span | None = None


@dataclass(frozen=True, slots=True)
class Unsaved:
    """A fitted step that a saved model depends on, and that is not saved itself."""

    step: Statistic
    saved_at: Span
    is_checkpoint: bool  # it is saved in a loop, or is a network that its own script reads back
    refit: Statistic | None  # what the same object had learned instead when it was saved


@dataclass(frozen=True, slots=True)
class Problem:
    """A file, or a part of one, that was not analysed."""

    path: str
    reason: str


@dataclass(eq=False, slots=True)
class Graph:
    text: Callable[[Span], str]  # the user's own code at a span, on one line
    models: list[Model] = field(default_factory=list)
    predictions: list[Prediction] = field(default_factory=list)
    scores: list[tuple[Prediction, Span]] = field(default_factory=list)  # in the order taken
    stored: list[Stored] = field(default_factory=list)
    returned: list[Stored] = field(default_factory=list)  # dicts, by the function's name
    decisions: list[Decision] = field(default_factory=list)
    cutoffs: list[Cutoff] = field(default_factory=list)
    labels: list[Node] = field(default_factory=list)  # labels that no model is seen to fit
    label_names: set[str] = field(default_factory=set)  # columns that the code calls its target
    passed_on: list[Rows] = field(
        default_factory=list
    )  # written, returned or given to unknown code
    displayed: list[Node] = field(default_factory=list)  # printed or plotted
    single_samples: list[Node] = field(default_factory=list)  # arrays that hold one row
    unsaved_steps: list[Unsaved] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    is_script: bool = False  # a top level, which no caller can add to
    catalog: object = None  # what the SQL front end keeps between the queries of one run
