"""Finds the fitted steps that a saved model needs, and that are not saved with it."""

import re
from collections.abc import Iterable

from leaklint.lineage.graph import Model, Unsaved
from leaklint.lineage.nodes import Node, Statistic, ancestry
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import (
    is_written_out,
)
from leaklint.python.columns import settled
from leaklint.python.estimator_values import estimators_in
from leaklint.python.state import Run
from leaklint.python.values import Estimator
from leaklint.python.writers import lines_with


def _applied_steps(features: Iterable[Node]) -> list[Statistic]:
    """A step that only chose columns is not needed again: the model keeps their names."""
    # What another step learned from, such as the coded label, is not needed either.
    nodes = ancestry(
        features,
        stop=lambda n: isinstance(n, Statistic) or is_op(n, "choice") or _is_any_of_many(n),
    )
    return [each for each in nodes if isinstance(each, Statistic)]


def _is_any_of_many(node: Node) -> bool:
    """One of several columns, such as after they were all renamed by position."""
    return is_op(node, "field") and is_op(node.inputs[0], "array")


def note_unsaved_steps(run: Run) -> None:
    journal = run.journal
    saved = [(each, name, at) for value, name, at in journal.saved for each in estimators_in(value)]
    for estimator, _, span in saved:
        if estimator.model is not None:
            estimator.model.saved_at = span
    safe = {estimator.learned for estimator, _, _ in saved} | journal.inspected
    is_taken_apart = not any(estimator.steps for estimator, _, _ in saved)
    fitted = journal.fitted + (journal.piped if is_taken_apart else [])
    lost = {step for step in fitted if not is_written_out(step.learned_from)} - safe
    refits = {each.span: each.learned for each, _, _ in saved}
    has_model = any(each.model for each, _, _ in saved)
    for estimator, name, span in saved if lost else ():
        model = estimator.model if has_model else _as_model(estimator)
        if model is None or model.rows is None:
            continue
        if is_written_out(model.rows):
            continue
        users = run.workspace.mentioning(name.partition(".")[0]) if name.isascii() else ()
        readers = {user for user in users if _loads(run, user, name)}
        # A network is saved and read back to return to its best round.
        is_restored = bool(readers) and "resumes" in estimator.spec.options
        is_checkpoint = readers <= {span.path} and (is_restored or span in journal.saved_in_loops)
        run.graph.unsaved_steps += [
            Unsaved(step, span, is_checkpoint, refits.get(step.made_at or step.span))
            for step in _applied_steps(model.features.values())
            if step in lost and not any(_stands_in(each, step, model) for each, _, _ in saved)
        ]


def _as_model(step: Estimator) -> Model | None:
    """A clustering that is saved with no model beside it is what will be served."""
    given = step.fitted_on
    if given is None or not step.spec.options.get("predicts"):
        return None
    return Model(
        span=step.span, name=step.spec.short_name, rows=given.rows, features=settled(given)
    )


def _stands_in(saved: Estimator, step: Statistic, model: Model) -> bool:
    """A saved step of the same kind learned from the same rows, for just the model's columns."""
    learned, given = saved.learned, saved.fitted_on
    return (
        learned is not None
        and given is not None
        and (learned.function, learned.learned_from) == (step.function, step.learned_from)
        and given.columns.keys() == model.features.keys()
    )


def _loads(run: Run, path: str, file_name: str) -> bool:
    named = lines_with(path, file_name, run.workspace)
    is_only_saved = len(named) == 1 and re.search(r"\.save\w*\(", named[0]) is not None
    return bool(named) and not is_only_saved and bool(lines_with(path, "load", run.workspace))
