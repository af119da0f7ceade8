"""Analyses one file with all that it pulls in, and joins such results into a project's findings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest
from typing import TYPE_CHECKING

from leaklint.findings import SEVERITIES, Finding, Step
from leaklint.lineage.forms import FeatureSet
from leaklint.lineage.graph import Graph, Problem
from leaklint.lineage.nodes import Source, ancestry
from leaklint.lineage.rows import Side, steps_of
from leaklint.lineage.span import Span
from leaklint.project.config import Config
from leaklint.workspace import Workspace

if TYPE_CHECKING:
    from leaklint.python.entries import Starts

LONGEST_QUOTE = 60
# Of the rules that one line breaks, the earliest here is the most specific.
PRECEDENCE = (
    "resample-before-split",
    "selection-before-split",
    "global-prior",
    "unshifted-window",
    "target-encoding",
    "future-reference",
    "target-in-features",
    "unbounded-aggregate",
    "unbounded-join",
    "missing-known-time",
    "refit-at-serving",
    "fit-on-test",
    "encoder-before-split",
    "fit-before-split",
)
# A script's output is judged by these rules on suspicion alone, until a model is seen to read it.
_AWAITS_MODEL = (
    "unshifted-window",
    "future-reference",
    "unbounded-aggregate",
    "unbounded-join",
    "target-in-features",
)


@dataclass(slots=True)
class Entry:
    """The findings of one starting point: a file's top level, or a function that nobody calls."""

    name: str  # `path`, `path::output`, or `path::` and the function's place
    findings: list[Finding] = field(default_factory=list)


@dataclass(slots=True)
class FileResult:
    """Plain data, so that it can be cached and sent between processes."""

    path: str
    entries: list[Entry] = field(default_factory=list)
    # Entries of other files that ran here in their real context, which overrules their own run.
    covered: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    recognised: list[Step] = field(default_factory=list)  # models, splits, labels, feature queries
    features: list[FeatureSet] = field(default_factory=list)  # for training or for serving


def analyse(path: str, workspace: Workspace) -> FileResult:
    """Raise `Unreadable` if nothing in the file can be analysed."""
    result = FileResult(path)
    read = _read_sql if path.lower().endswith(".sql") else _read_python
    read(result, workspace)
    result.problems = list(dict.fromkeys(result.problems))
    result.recognised = list(dict.fromkeys(result.recognised))
    alike = {
        (s.side, s.is_model_input, s.is_saved, s.definitions): s for s in reversed(result.features)
    }
    result.features = list(reversed(alike.values()))
    return result


def _read_sql(result: FileResult, workspace: Workspace) -> None:
    from leaklint.sql import read_file

    graph = Graph(_quoting(workspace))
    result.covered = read_file(result.path, workspace, graph)
    result.entries.append(Entry(result.path, _judge(graph, result, workspace.config)))


def _read_python(result: FileResult, workspace: Workspace) -> None:
    from leaklint.python.entries import Starts
    from leaklint.python.writers import MOST_WRITERS

    path = result.path
    entries: dict[str, Entry] = {}
    starts: Starts | None = Starts(path, workspace, _quoting(workspace))
    for _ in range(MOST_WRITERS):
        if starts is None:
            break
        for name, finding in _owned_findings(starts, result, workspace.config):
            entries.setdefault(name, Entry(name)).findings.append(finding)
        result.covered += starts.called_elsewhere
        result.covered += [f"{writer}::output" for writer in sorted(starts.upstream)]
        starts = starts.with_other_writers()
    result.entries = list(entries.values())


def _owned_findings(
    starts: "Starts", result: FileResult, config: Config
) -> Iterator[tuple[str, Finding]]:
    for start in starts:
        for finding in _judge(start.graph, result, config):
            if (function := start.owner_of(finding.span)) is not None:
                yield function.key, finding
            elif finding.rule in _AWAITS_MODEL and finding.severity != "error":
                is_inherited = finding.span.path in starts.writers - starts.upstream
                yield f"{finding.span.path if is_inherited else result.path}::output", finding
            else:
                yield result.path, finding


def _judge(graph: Graph, result: FileResult, config: Config) -> list[Finding]:
    findings = _findings(graph, result, config)
    result.problems += graph.problems
    return findings


def _findings(graph: Graph, result: FileResult, config: Config) -> list[Finding]:
    if not (graph.models or graph.predictions or graph.stored or graph.returned):
        return []
    from leaklint.checks import findings_in
    from leaklint.checks.skew.definitions import feature_sets

    result.features += feature_sets(graph, config)
    result.recognised += _recognised(graph)
    return _one_for_each_cause(findings_in(graph, config))


def _recognised(graph: Graph) -> Iterator[Step]:
    for model in graph.models:
        yield Step(model.span, f"{'training set' if model.implied else 'model'} {model.name}")
        for label in model.labels:
            names = (each.column for each in ancestry([label]) if isinstance(each, Source))
            yield Step(model.span, f"label from {next(names, None) or graph.text(label.span)}")
        for step in steps_of(model.rows.pieces) if model.rows else ():
            if isinstance(step, Side):
                yield Step(step.span, f"{step.split.kind} split")
    for table in graph.stored:
        if table.is_feature_code and table.exported and table.name:
            yield Step(table.span, f"features {table.name}")


def _quoting(workspace: Workspace) -> Callable[[Span], str]:
    @cache
    def lines(path: str, cell: int | None) -> list[str]:
        # The chunks of an exported notebook are padded to keep their lines.
        texts = [chunk.text.split("\n") for chunk in workspace.chunks(path) if chunk.cell == cell]
        return ["".join(parts) for parts in zip_longest(*texts, fillvalue="")]

    def quote(span: Span) -> str:
        taken = lines(span.path, span.cell)[span.line - 1 : span.end_line]
        if taken:
            taken[-1] = taken[-1][: span.end_column - 1]
            taken[0] = taken[0][span.column - 1 :]
        text = " ".join(" ".join(taken).split())
        return text if len(text) <= LONGEST_QUOTE else text[: LONGEST_QUOTE - 1] + "…"

    return quote


def _one_for_each_cause(findings: Sequence[Finding]) -> list[Finding]:
    def rank(finding: Finding) -> tuple[bool, int, int]:
        place = PRECEDENCE.index(finding.rule) if finding.rule in PRECEDENCE else 0
        return (finding.severity == "note", place, -SEVERITIES.index(finding.severity))

    best: dict[object, Finding] = {}
    for finding in findings:
        cause = (finding.span[:3], finding.rule in PRECEDENCE or finding.rule)
        if cause not in best or rank(finding) < rank(best[cause]):
            best[cause] = finding
    return sorted(best.values(), key=lambda finding: (finding.span.order, finding.rule))


def combine(results: Sequence[FileResult], config: Config) -> list[Finding]:
    """Return one finding for each cause, in a stable order."""
    covered = {name for result in results for name in result.covered}
    entries = [entry for result in results for entry in result.entries]
    findings = [f for entry in entries if entry.name not in covered for f in entry.findings]
    features = [each for result in results for each in result.features]
    if any(each.side == "online" for each in features):
        from leaklint.checks.definition_mismatch import mismatches

        findings += mismatches(features)
    return _one_for_each_cause(findings)
