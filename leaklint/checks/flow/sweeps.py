"""Finds settings that a loop tries out, and whose winner is then typed into another model."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from leaklint.lineage.graph import Decision, Graph, Model, Prediction
from leaklint.lineage.span import Span

FEWEST_CANDIDATES = 3
UNTUNED = ("random_state", "seed", "n_jobs")


class CopiedWinner(NamedTuple):
    decision: Decision  # the one that the reader of the scores made
    scored_at: Span


def chosen_among(graph: Graph) -> set[Prediction]:
    """The candidates that the code itself chooses from, and not just shows the best of."""
    choices = (each for each in graph.decisions if not each.is_glance)
    return {each for choice in choices for each in choice.predictions}


def copied_winners(graph: Graph) -> Iterator[CopiedWinner]:
    decided = chosen_among(graph)
    turns: dict[object, list[int]] = defaultdict(list)
    for at, (prediction, _) in enumerate(graph.scores):
        if not prediction.internal and prediction.model.settings and not prediction.model.is_tuned:
            turns[prediction.model.span, prediction.model.name, prediction.rows].append(at)
    loops = ((places, _scored(graph, places)) for places in turns.values())
    sweeps = [(places, each, tried) for places, each in loops if (tried := _tried(each))]
    swept = {each.model for _, candidates, _ in sweeps for each in candidates}
    for places, candidates, tried in sweeps:
        if not decided.isdisjoint(candidates):
            continue
        first = candidates[0]
        fresh = _fitted_after(graph, candidates[-1].model) - swept
        for later, span in graph.scores[places[-1] + 1 :]:
            is_alike = later.model.name == first.model.name and later.rows is first.rows
            if is_alike and later.model in fresh and (name := _copied(later.model, tried)):
                where = graph.scores[places[0]][1]
                after = places[-1] + 1
                chosen = Decision(span=where, predictions=candidates, what=f"`{name}`", after=after)
                yield CopiedWinner(chosen, span)
                break


def _scored(graph: Graph, places: list[int]) -> tuple[Prediction, ...]:
    return tuple(dict.fromkeys(graph.scores[at][0] for at in places))


def _fitted_after(graph: Graph, model: Model) -> set[Model]:
    return set(takewhile(lambda each: each is not model, reversed(graph.models)))


def _tried(candidates: tuple[Prediction, ...]) -> dict[str, set[object]]:
    values: dict[str, set[object]] = defaultdict(set)
    for each in candidates:
        for name, given in (each.model.settings or {}).items():
            values[name].update(given)
    return {k: v for k, v in values.items() if len(v) >= FEWEST_CANDIDATES and k not in UNTUNED}


def _copied(model: Model, tried: dict[str, set[object]]) -> str | None:
    given = model.settings or {}
    return next((k for k in tried if len(given.get(k, ())) == 1 and given[k][0] in tried[k]), None)
