"""Finds thresholds that a loop tries out, and whose winner is then typed in."""

from collections.abc import Iterator

from leaklint.checks.flow.sweeps import FEWEST_CANDIDATES, CopiedWinner, chosen_among
from leaklint.lineage.graph import Cutoff, Decision, Graph

USUAL = 0.5


def copied_cutoffs(graph: Graph) -> Iterator[CopiedWinner]:
    decided = chosen_among(graph)
    for at, final in enumerate(graph.cutoffs):
        if final.is_in_loop or final.value in (None, USUAL) or final.scored_at is None:
            continue
        earlier = [each for each in graph.cutoffs[:at] if _is_like(each, final)]
        tried = [each for each in earlier if each.is_in_loop and each.scored_at]
        tried += _curves_read_off(final, graph.cutoffs[:at])
        values = {each.value for each in tried}
        is_among = None in values or (len(values) >= FEWEST_CANDIDATES and final.value in values)
        is_new = all(each.is_in_loop or each.value != final.value for each in earlier)
        candidates = tuple(dict.fromkeys(each.prediction for each in tried))
        if is_among and is_new and decided.isdisjoint(candidates):
            where, what = tried[0].scored_at or final.span, "the threshold"
            chosen = Decision(span=where, predictions=candidates, what=what, after=final.after)
            yield CopiedWinner(chosen, final.scored_at)


def _curves_read_off(final: Cutoff, earlier: list[Cutoff]) -> list[Cutoff]:
    """Nobody guesses a third decimal. It comes from these curves, if the model has no others."""
    curves = [c for c in earlier if c.is_curve and c.prediction.model is final.prediction.model]
    is_precise = final.value is not None and round(final.value, 2) != final.value
    return curves if is_precise and all(_is_like(each, final) for each in curves) else []


def _is_like(a: Cutoff, b: Cutoff) -> bool:
    return a.prediction.model is b.prediction.model and a.prediction.rows is b.prediction.rows
