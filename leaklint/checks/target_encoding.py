"""A row's feature is computed from a set of labels that holds its own."""

from collections.abc import Iterator

from leaklint.checks.flow.encodings import holds_own_label, is_encoding, is_of_one_category
from leaklint.checks.flow.scene import Scene, Use, feature_of, name_of
from leaklint.checks.flow.traits import applied_at, key_names
from leaklint.checks.flow.walk import Visit
from leaklint.findings import Finding, Step
from leaklint.lineage.graph import Prediction, Stored
from leaklint.lineage.names import shown
from leaklint.lineage.nodes import Lookup, Statistic, plain
from leaklint.lineage.rows import covers, is_grouped, overlap


def check(scene: Scene) -> Iterator[Finding]:
    for use in (*scene.trained, *scene.stored):
        if isinstance(use.sink, Stored) and not _is_feature_table(scene, use.sink):
            continue
        found: dict[object, Finding] = {}
        for statistic, visit in use.statistics:
            if _encodes(statistic, visit, use) and holds_own_label(statistic, visit):
                if use.label.is_own(statistic) or (
                    statistic.rows is use.rows and is_grouped(use.rows)
                ):
                    continue
                if isinstance(use.sink, Stored) and statistic.span in scene.displayed:
                    continue
                finding = _finding(scene, use, statistic, visit)
                found.setdefault((visit.feature, statistic.keys and key_names(statistic)), finding)
        yield from found.values()
        yield from _in_sample_predictions(use)


def _encodes(statistic: Statistic, visit: Visit, use: Use) -> bool:
    if is_encoding(statistic, use.label):
        return True
    if (
        use.severity != "error"
        or not use.rows
        or not is_of_one_category(statistic, use.label, use.rows)
    ):
        return False
    return visit.passes("if", "part", "map", "pick") or any(
        isinstance(v.node, Lookup) for v in visit.path()
    )


def _in_sample_predictions(use: Use) -> Iterator[Finding]:
    """Supervised bins, or a stacked model, applied to the rows that they were fitted to."""
    for visit in use.visits if use.severity == "error" else ():
        made = visit.node
        if not isinstance(made, Prediction) or made.rows is None or visit.windows or visit.outer:
            continue
        if not made.features:
            continue  # a constant
        if visit.passes("part", "labels"):
            continue  # it is written for some rows only, as a fold's predictions are
        fitted = made.model.rows
        is_own = (
            fitted and covers(fitted.pieces, made.rows.pieces) and overlap(fitted.pieces, visit.own)
        )
        if is_own and any(use.label.is_own(plain(each)) for each in made.model.labels):
            yield Finding(
                "target-encoding",
                "error",
                f"{feature_of(visit)} comes from a model that was fitted to the same rows' labels",
                "Make this feature out of fold, with `cross_val_predict`.",
                made.span,
                (
                    Step(made.model.span, "learned from the labels here"),
                    Step(made.span, "given to the same rows here"),
                    use.end,
                ),
            )


def _is_feature_table(scene: Scene, table: Stored) -> bool:
    is_sql = table.span.path.lower().endswith(".sql")
    return table.is_feature_code or not is_sql


def _finding(scene: Scene, use: Use, statistic: Statistic, visit: Visit) -> Finding:
    keys = ", ".join(
        f"`{shown(name)}`" for name in sorted(statistic.key_names or key_names(statistic))[:3]
    )
    group = f"each {keys}" if keys and not statistic.supervised else "each category"
    # In a pipeline one call fits, applies and trains, and the step is what must change.
    is_step = statistic.span == use.sink.span
    span = statistic.made_at if is_step and statistic.made_at else statistic.span
    is_guess = use.label.feeds(statistic) and not use.label.feeds(statistic, surely=True)
    return Finding(
        "target-encoding",
        "note" if is_guess else "warning" if visit.certainty == "unknown" else use.severity,
        f"{feature_of(visit)} is computed from the label{use.label.name} of {group}, and each "
        "training row's own label is among them",
        f"Encode {keys or feature_of(visit)} out of fold, giving each row of "
        f"{name_of(use.rows, 'the training set')} the other folds' labels only, as "
        "`sklearn.preprocessing.TargetEncoder.fit_transform` does. Keep the map over all training "
        "rows for test and serving.",
        span,
        (
            Step(span, "learned from the labels here"),
            Step(applied_at(visit), "given to the same rows here"),
            use.end,
        ),
    )
