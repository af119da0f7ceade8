"""Finds thresholds that a loop tries out, and whose winner is then typed in."""

from collections.abc import Iterator

from leaklint.checks.flow.sweeps import FEWEST_CANDIDATES, CopiedWinner
from leaklint.lineage.graph import Cutoff, Decision, Graph

USUAL = 0.5


def copied_cutoffs(graph: Graph) -> Iterator[CopiedWinner]:
    decided = {each for decision in graph.decisions for each in decision.predictions}
    for at, final in enumerate(graph.cutoffs):
        if final.is_in_loop or final.value in (None, USUAL):
            continue
        tried = [each for each in graph.cutoffs[:at] if each.is_in_loop and _is_like(each, final)]
        values = {each.value for each in tried}
        if None not in values and (len(values) < FEWEST_CANDIDATES or final.value not in values):
            continue
        candidates = tuple(dict.fromkeys(each.prediction for each in tried))
        during = (s for p, s in graph.scores[tried[0].after : final.after] if p in candidates)
        later = (span for each, span in graph.scores[final.after :] if each is final.prediction)
        chosen_at, scored_at = next(during, None), next(later, None)
        if chosen_at and scored_at and decided.isdisjoint(candidates):
            what, after = "the threshold", final.after
            chosen = Decision(span=chosen_at, predictions=candidates, what=what, after=after)
            yield CopiedWinner(chosen, scored_at)


def _is_like(a: Cutoff, b: Cutoff) -> bool:
    return a.prediction.model is b.prediction.model and a.prediction.rows is b.prediction.rows
