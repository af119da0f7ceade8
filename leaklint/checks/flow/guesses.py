"""Finds the label where no fit is in sight."""

from functools import lru_cache

from leaklint.checks.flow.labels import COUNTS, Label
from leaklint.checks.flow.walk import walk
from leaklint.lineage import vocabulary
from leaklint.lineage.graph import Columns, Graph
from leaklint.lineage.names import names_a_label
from leaklint.lineage.nodes import Node, Source, Statistic, Window, ancestry, plain
from leaklint.lineage.predicates import is_op, origin
from leaklint.lineage.rows import Side, Table, steps_of
from leaklint.project.config import Config


def guess_labels(
    columns: Columns, graph: Graph, config: Config
) -> tuple[Columns, tuple[Node, ...]]:
    """Return the other columns and the label: by a split's second argument, by name or by use."""
    declared = {name.lower() for name in (*config.labels, *graph.label_names)}

    def is_label(name: str) -> bool:
        return name.lower() in declared or _is_label_name(name)

    named = {
        name: node
        for name, node in columns.items()
        if is_label(name) or (_may_be_label(name) and Label([node]).is_ahead)
        if not is_op(origin(node), "year")  # which is often called `y`
        if name.lower() in declared or not _is_lag(node)
    }
    nodes = list(ancestry(columns.values()))
    sources = [node for node in nodes if isinstance(node, Source)]
    tables = dict.fromkeys(node.rows for node in sources if isinstance(node.rows, Table))
    read = [node for table in tables for node in table.columns.values()]
    labels = (
        [*named.values(), *graph.labels]
        or [node for node in (*sources, *read) if is_label(node.column or "")]
        or _encoded(nodes)
    )
    given = set(map(plain, graph.labels))
    others = {k: node for k, node in columns.items() if k not in named and plain(node) not in given}
    return others, tuple(dict.fromkeys(labels))


def _is_lag(node: Node) -> bool:
    sources = [each for each in walk({"": node}, None) if isinstance(each.node, Source)]
    return bool(sources) and all(each.reach.last < 0 for each in sources)


def _may_be_label(name: str) -> bool:
    return vocabulary.is_ahead(name) or vocabulary.words(name)[:1] == ("y",)


@lru_cache(maxsize=8192)
def _is_label_name(name: str) -> bool:
    words = vocabulary.words(name)
    if len(words) == 2 and vocabulary.is_outcome(words[1]) and not vocabulary.is_derived(name):
        return True
    return names_a_label(name) or vocabulary.is_label(name) or vocabulary.is_outcome(name)


def _keys(summary: Node) -> tuple[Node, ...]:
    return summary.keys if isinstance(summary, Statistic) else getattr(summary, "partition", ())


def _encoded(nodes: list[Node]) -> list[Node]:
    """Only a label is averaged out of fold, or by group and then smoothed by the group's size."""
    summaries = [n for n in nodes if isinstance(n, Statistic | Window) and n.inputs]
    overall = {
        origin(each.inputs[0])
        for each in summaries
        if isinstance(each, Statistic) and not each.keys and each.function == "mean"
    }
    counts = [each for each in nodes if getattr(each, "function", "") in (*COUNTS[:2], "frequency")]
    counted = {origin(key) for each in counts for key in _keys(each)[-1:]}
    found = []
    for each in summaries:
        keys = _keys(each)
        subject = origin(each.inputs[0])
        if keys and each.function in ("mean", "sum") and getattr(subject, "column", None):
            steps = steps_of(each.learned_from.pieces) if isinstance(each, Statistic) else []
            is_by_fold = any(isinstance(step, Side) and step.split.folds for step in steps)
            if is_by_fold or (subject in overall and origin(keys[-1]) in counted):
                found.append(subject)
    return found
