"""A feature that differs between processes or days."""

from collections.abc import Iterator
from itertools import takewhile

from leaklint.checks.flow.scene import Scene, Use, feature_of
from leaklint.checks.flow.traits import applied_at
from leaklint.checks.flow.walk import Visit
from leaklint.findings import Finding, Step
from leaklint.lineage import vocabulary
from leaklint.lineage.graph import Prediction, Stored
from leaklint.lineage.nodes import Source, ancestry
from leaklint.lineage.predicates import is_op

CAUSES = {
    "salted-hash": (
        "Python's `hash` of text changes with every process",
        "Use a stable hash, such as `zlib.crc32` or `hashlib`.",
    ),
    "set-order": (
        "the order of a set of strings changes with every process",
        "Sort the values first, and save the mapping with the model.",
    ),
    "column-order": (
        "the order of a set of column names changes with every process",
        "Sort the names, and save the list with the model.",
    ),
    "now": (
        "the wall clock is the day of the run, not the time of each row's prediction",
        "Measure from each row's own prediction time, or from a cut-off that is passed in.",
    ),
}


def check(scene: Scene) -> Iterator[Finding]:
    for use in (*scene.trained, *scene.served, *scene.stored):
        is_stored = isinstance(use.sink, Stored)
        if is_stored and not getattr(use.sink, "is_feature_code", False):
            continue
        for visit in use.visits:
            op = getattr(visit.node, "op", "")
            if op not in CAUSES or (op == "now" and not _is_training_age(scene, use, visit)):
                continue
            if any(getattr(each.node, "opaque", False) for each in visit.path()):
                continue  # unknown code may only choose rows with it
            is_kept = use.model is not None and (use.model.saved_at or use.model.loaded)
            if op == "column-order" and not is_kept:
                continue
            cause, advice = CAUSES[op]
            yield Finding(
                "unstable-feature",
                "warning",
                f"{feature_of(visit)} depends on {scene.quote(visit.node.span)}: {cause}",
                advice,
                visit.node.span,
                (
                    Step(visit.node.span, "changes here"),
                    Step(applied_at(visit), "used here"),
                    use.end,
                ),
            )


def _is_training_age(scene: Scene, use: Use, visit: Visit) -> bool:
    """The clock is right at serving, and harmless in a column that only says when a job ran."""
    path = visit.node.span.path
    is_online = scene.config.matches(scene.config.online_paths, path) or not ONLINE.isdisjoint(
        vocabulary.words(path)
    )
    if isinstance(use.sink, Prediction) or (
        isinstance(use.sink, Stored) and (is_online or not use.label)
    ):
        return False
    # Past a stack, the clock is only the date that today's rows were stamped with.
    steps = takewhile(lambda each: not is_op(each.node, "part"), visit.path())
    return any(
        any(isinstance(node, Source) for node in ancestry(each.node.inputs))
        and getattr(each.node, "op", "") in ("-", "datediff", "months_between", "age")
        for each in steps
    )


ONLINE = frozenset(["online", "serving", "serve", "realtime", "inference", "scoring", "current"])
