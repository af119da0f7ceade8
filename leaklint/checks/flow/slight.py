"""Tells the statistics that cross a split and hardly matter, which are only notes."""

from __future__ import annotations

from itertools import islice

from leaklint.checks.flow.scene import Holdout, Scene, Use
from leaklint.checks.flow.traits import (
    gives_every_label,
    is_fill_value,
    is_guard,
    key_names,
    reads_only,
)
from leaklint.checks.flow.walk import Visit
from leaklint.lineage import vocabulary
from leaklint.lineage.names import names_a_label
from leaklint.lineage.nodes import Lookup, Statistic, ancestry, plain
from leaklint.lineage.predicates import (
    COMPARISONS,
    is_op,
    is_word,
)
from leaklint.lineage.rows import (
    Filtered,
    Reworked,
    Side,
    are_unrelated,
    is_written_out,
    lineage_of,
    steps_of,
)


def _is_origin(statistic: Statistic, visit: Visit) -> bool:
    """The first date or id, from which the others are only counted, or the last as a limit."""
    user = visit.parent.node if visit.parent else statistic
    is_next = is_op(user, "+") and user.rows is None  # the period after the last
    is_limit = is_op(user, *COMPARISONS) or getattr(user, "opaque", False) or is_next
    is_end = statistic.function == "min" or (statistic.function == "max" and is_limit)
    is_from_end = is_end and not statistic.keys and not visit.passes("/")
    is_index = any(is_op(each, "index") for each in statistic.inputs)
    return is_from_end and (
        is_index
        or reads_only(statistic, lambda name: vocabulary.is_period(name) or vocabulary.is_key(name))
    )


def _only_ranks(statistic: Statistic, outer: Statistic) -> bool:
    """Codes, scales or fills that are made only for choosing columns never reach the model."""
    return statistic.kind != "selection" and not statistic.supervised and outer.kind == "selection"


def _numbers_categories(statistic: Statistic, visit: Visit) -> bool:
    """`{value: i for i, value in enumerate(column.unique())}` is a label encoder."""
    tables = (each.node for each in islice(visit.path(), 4) if is_op(each.node, "lookup"))
    codes = [plain(table.inputs[0]) for table in tables]
    codes += [plain(term) for code in codes for term in code.inputs]
    is_numbered = any(getattr(node, "is_counter", False) for node in codes)
    return statistic.kind == "encoder" and is_numbered


def _lists_words(statistic: Statistic) -> bool:
    """The distinct words of some texts are a vocabulary, as a vectoriser's is."""
    return statistic.function in ("set", "unique") and is_word(statistic.inputs)


def _may_code_label(encoder: Statistic, use: Use) -> bool:
    """Where columns are taken by position, the only encoded one is probably the label."""
    is_alone = all(each is encoder or each.kind != "encoder" for each, _ in use.statistics)
    return is_alone and not use.label.name and encoder in ancestry(use.label.nodes)


def _is_unplaced_label(visit: Visit, holdout: Holdout) -> bool:
    """The label was taken by position, and this column is named like one."""
    sources = holdout.training.label.sources
    is_by_place = all((s.column or "[")[0] in "[{" or s.column == visit.feature for s in sources)
    return is_by_place and names_a_label(visit.feature)


def _only_steers(scene: Scene, holdout: Holdout, statistic: Statistic) -> bool:
    """A fit only watches the rows, and its model is scored on a file that the step never saw."""
    return (holdout.doubt == 1 and not holdout.is_by_folds) and any(
        each.doubt == 0
        and each.training is holdout.training
        and are_unrelated(each.held, statistic.learned_from)
        for each in scene.holdouts
    )


def _prepares_lookup_table(statistic: Statistic, training: Use) -> bool:
    """A table of places or products is coded once, and joined to the training rows as well."""
    return statistic.made_at is not None and any(
        each is statistic and any(isinstance(step.node, Lookup) for step in visit.path())
        for each, visit in training.statistics
    )


def _sums_up_members(statistic: Statistic, visit: Visit) -> bool:
    """A flag picks one row for each household, to which a summary of its members is joined."""
    if is_fill_value(visit) or not any(map(vocabulary.may_be_key, key_names(statistic))):
        return False
    joins = (each.node.join for each in visit.path() if isinstance(each.node, Lookup))
    picks = {step for join in joins if join.left for step in steps_of(join.left.pieces)}
    picks.difference_update(steps_of(statistic.learned_from.pieces))
    tests = (plain(step.predicate) for step in picks if isinstance(step, Filtered))
    return any(is_op(each, "==") and getattr(each.inputs[-1], "value", 0) == 1 for each in tests)


def is_slight(
    scene: Scene, statistic: Statistic, visit: Visit, holdout: Holdout, where: str
) -> bool:
    if statistic.negligible:
        # Codes that are numbered afresh do not mean what they meant in training.
        is_codes = where == "held" and statistic.function == "codes"
        is_vocabulary = _lists_words(statistic) and not is_fill_value(visit)
        return not (is_codes or is_vocabulary or _numbers_categories(statistic, visit))
    is_listed = gives_every_label(visit) and not is_word(statistic.keys)
    if statistic.kind == "summary" and is_listed and not is_fill_value(visit):
        return True  # only which categories there are is taken from it
    if visit.outer is not None and (visit.outer.negligible or _only_ranks(statistic, visit.outer)):
        return True
    if (
        statistic.kind == "encoder"
        and visit.certainty == "unknown"
        and "{" not in visit.feature  # as in a loop over the columns
        and (_may_code_label(statistic, holdout.training) or _is_unplaced_label(visit, holdout))
    ):
        return True
    if is_guard(statistic) or (where == "held" and scene.is_within_sample(statistic)):
        return True
    keys = key_names(statistic)
    if any(map(vocabulary.is_document_key, keys)):
        return True
    if _sums_up_members(statistic, visit):
        return True
    if statistic.function == "first" and statistic.keys and not visit.passes("labels"):
        return True  # one row's value, which later rows do not change
    if (where != "held" or visit.certainty == "unknown") and _is_origin(statistic, visit):
        return True
    if any(map(vocabulary.is_key, keys)) and any(
        isinstance(step, Reworked) and step.how == "bundled" for step in lineage_of(holdout.held)
    ):
        return True  # each key's rows are probably one sample
    if where == "held":
        return _prepares_lookup_table(statistic, holdout.training) or any(
            vocabulary.is_key(key) or vocabulary.is_ordering(key) for key in keys
        )
    if is_written_out(statistic.learned_from):
        return holdout.training.severity != "error"
    is_out_of_fold = any(
        isinstance(step, Side) and step.split.folds
        for step in steps_of(statistic.learned_from.pieces)
    )
    if _only_steers(scene, holdout, statistic):
        return True
    is_inner = any(
        isinstance(step, Side | Filtered) for step in steps_of(statistic.learned_from.pieces)
    )
    is_quoted = getattr(holdout.testing and holdout.testing.sink, "is_quoted", False)
    is_unquoted = holdout.doubt > 0 and not is_quoted
    return is_out_of_fold or (
        is_inner and is_unquoted and scene.has_clean_score(statistic.learned_from)
    )
