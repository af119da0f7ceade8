"""What a transformer learns when it is fitted, and from which rows."""

from typing import Any

from leaklint.lineage.nodes import Statistic
from leaklint.lineage.rows import Grouped, Rows, Stacked, is_grouped, lineage_of
from leaklint.lineage.span import Span
from leaklint.python.columns import merged, settled
from leaklint.python.computing import nearby
from leaklint.python.conversion import data_in, only_node
from leaklint.python.estimator_values import input_columns
from leaklint.python.state import Run
from leaklint.python.values import Data, Estimator, Value

FIXED_CATEGORIES = ("categories", "vocabulary", "mapping", "n_values", "classes", "max_values")


def _learns_from(estimator: Estimator, data: Data) -> Rows | None:
    """Categories that are handed over were learned from the rows that gave them, if from any."""
    settings = estimator.settings
    fixed = next((settings[name] for name in FIXED_CATEGORIES if name in settings), None)
    if fixed in (None, "auto"):
        is_rowwise = settings.get("strategy") == "constant" or settings.get("axis") == 1
        return None if is_rowwise else _rows_behind(data)
    rows = next((each.rows for each in data_in(fixed) if each.rows), None)
    return rows and _ungrouped(rows)


def _ungrouped(rows: Rows) -> Rows:
    *_, root = lineage_of(rows)
    if isinstance(root, Stacked) and is_grouped(root):
        return Stacked(span=root.span, parts=tuple(map(_ungrouped, root.parts)))
    return root.parent if isinstance(root, Grouped) else rows


def _rows_behind(data: Data) -> Rows:
    """Fitting to a column's distinct values is fitting to the column."""
    assert data.rows is not None
    found = nearby(list(data.columns.values()), Statistic) if len(data.columns) == 1 else []
    if not found or any(each.function not in ("unique", "set") for each in found):
        return data.rows
    if only_node(data) is found[0]:
        return found[0].learned_from
    return _ungrouped(data.rows) if isinstance(data.rows, Stacked) else data.rows


def _keeps_all(count: Value, data: Data) -> bool:
    are_single = all(getattr(node, "column", None) for node in data.columns.values())
    return count == "all" or (are_single and count == len(data.columns))


def learn(run: Run, estimator: Estimator, data: Data, labels: Data | None, span: Span) -> None:
    options = estimator.spec.options
    estimator.learned, estimator.fitted_on = None, data
    if data.rows is None or (rows := _learns_from(estimator, data)) is None:
        return
    is_off = any(estimator.settings.get(k) == v for k, v in options.get("unless", {}).items())
    if options.get("drops") and _keeps_all(estimator.settings.get("k"), data):
        return
    supervised = bool(options.get("supervised")) and labels is not None and not is_off
    if supervised and labels is not None:
        run.graph.labels += settled(labels).values()
    kind: Any = options.get("kind", "summary")
    estimator.learned = Statistic(
        span=span,
        inputs=(merged(labels, span),) if supervised and labels else (),
        function=estimator.spec.short_name,
        learned_from=rows,
        keys=(merged(input_columns(estimator, data, span), span),)
        if supervised and kind != "selection"
        else (),
        kind=kind,
        supervised=supervised,
        negligible=bool(options.get("negligible")),
        scales=bool(options.get("scales")),
        leaves_no_gaps=bool(options.get("leaves_no_gaps")),
        made_at=estimator.span,
    )
    run.journal.fitted.append(estimator.learned)
