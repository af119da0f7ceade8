"""Later rows in a feature."""

from collections.abc import Iterator

from leaklint.checks.event_time import findings as event_time
from leaklint.checks.flow.labels import FILLS
from leaklint.checks.flow.offsets import Reading, readings
from leaklint.checks.flow.panels import last_sort, leading_entity, sort_names
from leaklint.checks.flow.scene import Scene, Use, feature_of
from leaklint.findings import Finding, Severity, Step
from leaklint.lineage import vocabulary
from leaklint.lineage.graph import Stored
from leaklint.lineage.nodes import Lookup, Window, ancestry, plain
from leaklint.lineage.predicates import columns_in
from leaklint.lineage.rows import is_grouped, steps_of

RULE = "future-reference"
ADVICE = {
    "shift": "Use a lag, or leave this column out of the features if it only builds the label.",
    "bfill": "Fill forwards, from earlier rows, and use a constant where there are none.",
    "interpolate": "Fill forwards: interpolation needs the next known value.",
    "bucket": 'Stamp each bucket with its end (`label="right"`), or shift the result.',
    "smooth": "Use a trailing window.",
}


def check(scene: Scene) -> Iterator[Finding]:
    for reading in readings(scene):
        yield from _later_rows(scene, reading)
        yield from _across_entities(scene, reading)
    for use in (*scene.trained, *scene.stored):
        yield from _later_matches(use)
    yield from event_time.findings(RULE, scene.graph, scene.config)


def _later_rows(scene: Scene, reading: Reading) -> Iterator[Finding]:
    use, label, visit = reading.use, reading.use.label, reading.visit
    leads = [each for each in reading.windows if each.reach.last > 0 and _matters(each, reading)]
    if leads and reading.last > 0:
        window = min(leads, key=lambda each: each.function == "sequence")
        severity = _severity(scene, reading, window)
        advice = ADVICE.get(window.function, "Use a window that ends before the current row.")
        message = f"{feature_of(visit)} reads later rows through {scene.quote(window.span)}"
        yield Finding(RULE, severity, message, advice, window.span, reading.steps)
    elif (
        reading.subject == "label"
        and label.lead is not None
        and getattr(label.lead, "function", "") != "sequence"
        and reading.last < 0
        and visit.reach.unit == label.horizon.unit
        and label.horizon.is_known
        and -reading.last < label.horizon.last
        and visit.node not in ancestry([label.lead])
    ):
        window = reading.windows[-1]
        yield Finding(
            RULE,
            use.severity,
            f"{feature_of(visit)} reads the label {-reading.last:g} back, but a label is only "
            f"known {label.horizon.last:g} {label.horizon.unit} after its row",
            f"Lag the label by at least {label.horizon.last:g}.",
            window.span,
            (Step(label.lead.span, "the label looks ahead here"), *reading.steps),
        )


def _matters(window: Window, reading: Reading) -> bool:
    if window.function == "sequence":
        return (
            reading.use.severity == "error"
            and reading.subject == "other"
            and not reading.use.label.is_ahead
            and bool(reading.use.label.offset or window.reach.first < 0 or _is_later_row(window))
        )
    if window.function == "bucket":
        # Buckets that are the rows themselves are all known at once; joined back, they are not.
        return any(
            isinstance(each.node, Lookup) or getattr(each.node, "op", "") == "aligned"
            for each in reading.visit.path()
        ) and not is_grouped(reading.use.rows)
    if window.function in FILLS:
        rows = window.rows
        is_timed = rows is not None and any(piece.table.timed for piece in rows.pieces)
        is_trend = window.function == "smooth" and reading.subject == "label"
        is_series = is_timed and (_is_within_entity(window) or _is_in_time_order(window, reading))
        is_rolled = any(each.function not in FILLS for each in reading.windows)
        return is_rolled or is_trend or is_series
    return True


def _is_within_entity(window: Window) -> bool:
    """The rows of one patient or one meter follow each other in time."""
    names = _group_names(window) if window.partition and not window.in_sql else []
    return any(vocabulary.is_key(name) and not vocabulary.is_document_key(name) for name in names)


def _is_later_row(window: Window) -> bool:
    sort = last_sort(window.rows) if window.rows and window.reach.first > 0 else None
    return sort is not None and any(map(vocabulary.is_ordering, sort_names(sort)))


def _is_in_time_order(window: Window, reading: Reading) -> bool:
    """A table may have a date without being a series."""
    rows = window.rows
    sorts = [s for s in steps_of(rows.pieces) if getattr(s, "how", "") == "sorted"] if rows else []
    others = (w for visit in reading.use.visits for w in visit.windows)
    is_series = any(w.function not in FILLS for w in others) or reading.use.label.is_ahead
    return bool(
        sorts
        or (_is_cut_by_time(reading.use) and not window.partition)
        or window.order
        or is_series
        or (rows and is_grouped(rows))
        or (rows and any(p.table.in_time_order for p in rows.pieces))
    )


def _is_cut_by_time(use: Use) -> bool:
    steps = steps_of(use.rows.pieces) if use.rows and use.model else ()
    return any(getattr(step, "by_time", False) for step in steps)


def _severity(scene: Scene, reading: Reading, window: Window) -> Severity:
    use, visit = reading.use, reading.visit
    is_sure = use.severity == "error" and visit.certainty != "unknown"
    if is_sure:
        return "error"
    if use.severity != "error" and window.span in scene.displayed:
        return "note"
    if window.function in FILLS:
        is_feature = use.model is not None or getattr(use.sink, "is_feature_code", False)
        return "warning" if is_feature else "note"
    if window.function != "shift":
        return (
            "warning"
            if window.reach.first < 0 or (not vocabulary.is_ahead(visit.feature) and window.in_sql)
            else "note"
        )
    # Out of the model's sight, a bare lead is more likely a label than a feature.
    builds_label = use.label.lead is not None and use.label.lead.span == window.span
    if window.in_sql and use.model is not None and not vocabulary.is_ahead(visit.feature):
        builds_label = False  # a training set's other columns are all there to be trained on
    is_beside_label = bool(use.label) and (window.in_sql or not use.label.is_ahead)
    is_declared = getattr(use.sink, "is_feature_code", False) and not vocabulary.is_ahead(
        visit.feature
    )
    return (
        "warning"
        if not builds_label and use.severity != "error" and (is_beside_label or is_declared)
        else "note"
    )


def _across_entities(scene: Scene, reading: Reading) -> Iterator[Finding]:
    for at, window in enumerate(reading.windows):
        if window.function != "shift" or window.reach.last >= 0:
            continue
        earlier = (w for w in reading.windows[at + 1 :] if w.function not in FILLS)
        inner = next((w for w in earlier if w.partition and not _is_by_runs(w)), None)
        if window.partition:
            entity = _finer_entity(window)
        else:
            entity = (inner and _group_names(inner)) or _sorted_by_entity(window)
        if (
            entity
            and not vocabulary.is_ordering(entity[0])
            and not vocabulary.is_key(getattr(reading.visit.node, "column", None) or "")
            and not any(each.partition for each in reading.windows[:at] if each.function == "shift")
            and (reading.use.severity == "error" or window.span not in scene.displayed)
        ):
            yield Finding(
                RULE,
                reading.use.severity,
                f"{scene.quote(window.span)} runs across `{entity[len(window.partition)]}`, so "
                "each one's first row gets another's latest value",
                f"Shift inside the group: `PARTITION BY {entity[0]}`."
                if window.in_sql
                else "Shift inside the group: "
                f"`groupby({entity[0] if len(entity) == 1 else entity!r})` before `.shift`.",
                window.span,
                reading.steps,
            )


def _is_by_runs(window: Window) -> bool:
    """A key that a running count makes, as for streaks, is no entity."""
    return isinstance(plain(window.partition[0]), Window)


def _group_names(window: Window) -> list[str]:
    return list(window.key_names) or sorted(columns_in(window.partition[0]))[:1]


def _finer_entity(window: Window) -> list[str]:
    """The sort's keys, where it keeps several series one after another within each group."""
    sort = last_sort(window.rows) if window.rows and not window.order else None
    if sort is None or window.rows is None or not leading_entity(window.rows):
        return []
    keys, count = sort_names(sort)[:-1], len(window.partition)
    if len(keys) <= count or set(keys[:count]) != set(window.key_names):
        return []
    tested = {name for step in steps_of(window.rows.pieces) for name in getattr(step, "basis", ())}
    is_series = keys[count] not in tested and any(
        map(vocabulary.is_entity, vocabulary.words(keys[count]))
    )
    return keys[: count + 1] if is_series else []


def _sorted_by_entity(window: Window) -> list[str]:
    if len(window.order) > 1:
        first, *_, last = (min(columns_in(key), default="") for key in window.order)
        return [first] if vocabulary.is_key(first) and vocabulary.is_period(last) else []
    if window.order or window.rows is None:
        return []
    names = sort_names(sort) if (sort := last_sort(window.rows)) else []
    if len(names) == 2 and _is_panel_by_date(*names):
        return names[1:]
    return [entity] if (entity := leading_entity(window.rows)) else []


def _is_panel_by_date(time: str, entity: str) -> bool:
    """A second sort key may also be a row's own id, which only breaks ties."""
    is_entity = vocabulary.is_key(entity) and len(vocabulary.words(entity)) > 1
    is_entity = (is_entity and not vocabulary.is_document_key(entity)) or vocabulary.is_entity(
        entity
    )
    return is_entity and vocabulary.is_period(time) and vocabulary.grain(time) >= 1


def _later_matches(use: Use) -> Iterator[Finding]:
    is_sql = use.sink.span.path.lower().endswith(".sql")
    if isinstance(use.sink, Stored) and is_sql and not use.sink.is_feature_code:
        return
    is_feature = use.model is not None or getattr(use.sink, "is_feature_code", False)
    for visit in use.visits:
        # After a join, a column whose table is a guess may as well be the right side's.
        for node in (visit.node, *getattr(visit.node, "rivals", ())):
            if not isinstance(node, Lookup) or node.join.as_of not in ("forward", "nearest"):
                continue
            if node.join in use.label.joins or visit.outer is not None:
                continue
            severity = use.severity if node is visit.node else "warning"
            yield Finding(
                RULE,
                severity if is_feature or node.join.as_of == "nearest" else "note",
                f"{feature_of(visit)} comes from a {node.join.as_of} as-of join, which can match "
                "a later row",
                "Join backwards, to the latest row at or before each time.",
                node.join.span,
                (Step(node.join.span, "joined here"), use.end),
            )
