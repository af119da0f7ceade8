"""Notices where a score chooses something, and what becomes of the winner."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from leaklint.lineage.graph import BEST, Decision, Prediction
from leaklint.lineage.nodes import Map, Node
from leaklint.lineage.predicates import is_op, op_of
from leaklint.lineage.span import Span
from leaklint.python import ir
from leaklint.python.computing import nearby
from leaklint.python.conversion import listed, only_node
from leaklint.python.scoring import (
    holds_model,
    nodes_in,
    note_use,
    read_logs,
    score_at_stop,
    scored_in,
    scores_in,
)
from leaklint.python.state import Run
from leaklint.python.values import Data, Estimator, Indexer, Items, Value, read_trials

_TARGETS = re.compile(r"^[\w, \t]+=(?!=)", re.MULTILINE)  # of an assignment


def finds_worst(extreme: str, values: Sequence[Value]) -> bool:
    """Whether this is the lowest of gains or the highest of losses, which nobody chooses."""
    is_turned = any(
        each.op in ("-", "neg", "*", "/", "abs") for each in nearby(nodes_in(values), Map)
    )
    kind = "gain" if extreme.endswith("min") else "loss"
    return not is_turned and all(each.function == kind for each in scores_in(values))


def decide(
    run: Run,
    values: Sequence[Value],
    what: str,
    span: Span,
    is_kept: bool,
    is_running: bool = False,
) -> None:
    """A running choice, such as the best so far, is made only when its loop ends."""
    if not run.graph.predictions:
        return
    # The largest cell of a confusion matrix is no candidate, but a cost made from its cells is.
    # So is the mean of the scores for each class.
    ops = {each.op for each in nearby(nodes_in(values), Map)}
    tables = () if ops & {"+", "*", "/"} else ("table",) if "mean" in ops else ("table", "classes")
    scores = scores_in(values)
    candidates = (each for each in scores if each.function not in tables)
    # One model's errors by month or by class are no candidates either.
    inputs = [node for each in candidates if not each.keys for node in each.inputs]
    predictions = tuple(nearby(inputs, Prediction))
    rows = {value.rows for value in values if isinstance(value, Data) and value.rows}
    if predictions and predictions[0].rows not in rows:  # else a row is picked, by its error
        after = len(run.graph.scores)
        run.graph.decisions.append(
            Decision(
                span=span,
                predictions=predictions,
                what=what,
                after=after,
                # The best round of a training log is only read off, unless it is then used.
                is_kept=is_kept and (is_running or not all(each.internal for each in predictions)),
                is_used=is_running,
                is_running=is_running,
                is_round=is_running and all(_is_network(run, each) for each in predictions),
                is_blend=any(len(set(nearby(each.inputs, Prediction))) > 1 for each in scores),
                depth=max(run.depth - is_running, 0),
            )
        )


def keep_best_round(run: Run, best: Value, span: Span) -> None:
    """A running maximum over a network's rounds is a choice, though no round is kept."""
    extreme, rounds = only_node(best), scored_in([best])
    if extreme is None or not rounds or not all(_is_network(run, each) for each in rounds):
        return
    is_new = all(each.span != span for each in run.graph.decisions[-1:])
    if is_new and not finds_worst(op_of(extreme), [best]):
        decide(run, [best], BEST, span, is_kept=True, is_running=True)


def _is_network(run: Run, prediction: Prediction) -> bool:
    return prediction in run.predictors and "resumes" in run.predictors[prediction].spec.options


def decide_between(run: Run, test: Value, kept: Iterable[ir.Expr], span: Span) -> None:
    """A test that keeps a model or its predictions compares two scores, or asks who won."""
    if not (models := {each.model for each in scored_in([test])}):
        return
    parts = (p for each in kept for p in (each.items if isinstance(each, ir.Display) else [each]))
    if not any(isinstance(each, ir.Name) and holds_model(run.evaluate(each)) for each in parts):
        return
    if not any(is_op(each, "<", "<=", ">", ">=") for each in nearby(nodes_in([test]), Map)):
        note_use(run, [test])
    elif len(models) > 1:
        decide(run, [test], BEST, span, is_kept=True, is_running=True)


def targets_in(block: list[ir.Statement]) -> list[ir.Expr]:
    """What a block's own assignments set, with tuples taken apart."""
    targets = (t for each in block if isinstance(each, ir.Assign) for t in each.targets)
    return [p for t in targets for p in (t.items if isinstance(t, ir.Display) else [t])]


def is_never_read(run: Run, test: ir.Expr, block: list[ir.Statement]) -> bool:
    """Whether a block only sets variables, which nothing but its own test reads."""
    targets = targets_in(block)
    names = [each.name for each in targets if isinstance(each, ir.Name)]
    only_assigns = all(isinstance(each, ir.Assign) and each.targets for each in block)
    if not only_assigns or len(names) < len(targets):
        return False
    code = run.here.code
    is_importable = code.cell is None and run.here.function is None
    if is_importable and any(set(run.workspace.mentioning(n)) - {code.path} for n in names):
        return False
    others = (each.text for each in run.workspace.chunks(code.path) if each.text != code.text)
    text = "\n".join([code.text[: test.start], code.text[test.end :], *others])
    return re.search(rf"\b({'|'.join(names)})\b", _TARGETS.sub("", text)) is None


def restore_best(run: Run, model: Value) -> None:
    """The best round or trial that was only kept aside is chosen when it is fetched."""
    if isinstance(model, Estimator) and model.checkpoint is not None:
        run.graph.decisions.append(replace(model.checkpoint, after=len(run.graph.scores)))


def keep_winner(run: Run, ranking: Value) -> None:
    """The first or last of a sorted table of scores is its winner."""
    ranking = ranking.data if isinstance(ranking, Indexer) else ranking
    if isinstance(ranking, Items):
        spans = {ranking.ranked_at}
    else:
        spans = {node.span for node in nearby(nodes_in([ranking]), Map) if node.op == "ordered"}
    for decision in run.graph.decisions:
        decision.is_kept |= decision.span in spans


def _is_position(node: Node) -> bool:
    """Where the best score stands tells which setting won, and not the score."""
    return getattr(node, "op", "").startswith(("arg", "nanarg", "idx", "position"))


def note_printed(run: Run, values: Sequence[Value]) -> None:
    """A score that is put into words after a choice, and not on each turn, is its result."""
    read_trials(*(each for value in values for each in listed(value)))
    read_logs(run, values)
    made = [each for each in run.graph.decisions if run.depth <= each.depth]
    if not made:
        return
    if not (shown := dict.fromkeys(scored_in(values, stop=_is_position)).keys()):
        return
    steps = nearby(nodes_in(values), Map)
    best = {each.span for each in steps if each.op in ("max", "min")}
    best = set() if any(each.opaque for each in steps) else best
    for span in sorted(best, key=lambda each: each.order)[:1]:
        for watched in (each for each in shown if each.internal):
            score_at_stop(run, watched.model, span)  # the best entry of a training log
    for decision in made:
        decision.is_reported |= not shown.isdisjoint(decision.predictions)
        decision.is_quoted |= decision.span in best


def note_captions(worded: list[Decision], result: Value) -> None:
    """A winner that is put into words for a legend or a title is only plotted."""
    for decision in worded if getattr(result, "origin", "") == "plot" else ():
        decision.is_reported, decision.is_plotted = False, True
