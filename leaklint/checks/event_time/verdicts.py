"""Decides, for the rows that a feature reads, whether they can lie after its prediction time."""

from __future__ import annotations

from collections.abc import Iterator

from leaklint.checks.event_time.anchors import Start
from leaklint.checks.event_time.evidence import Verdict, is_versioned, rankings, reads_label
from leaklint.checks.event_time.setting import Limit, Setting
from leaklint.checks.event_time.terms import Term
from leaklint.checks.event_time.unbounded import unbounded
from leaklint.checks.event_time.uses import Summary, Use
from leaklint.lineage import vocabulary
from leaklint.lineage.feature_code import is_feature_name
from leaklint.lineage.graph import Model
from leaklint.lineage.names import role_of
from leaklint.lineage.predicates import origin
from leaklint.lineage.rows import Side, steps_of


def verdicts(setting: Setting) -> Iterator[Verdict]:
    for use in setting.uses:
        table = use.place.table
        if setting.tables.is_static(table) and not is_versioned(setting, use):
            continue
        if any(join.as_of in ("forward", "nearest") for join in use.joins):
            continue
        if not use.summary and use.place in setting.anchors.spine:
            yield from _own_later_columns(setting, use)
        elif use.summary and (
            _only_carries_keys(setting, use, use.summary)
            or _is_learned_for_other_rows(setting, use)
            or _only_bounds_others(setting, use)
        ):
            continue
        elif limits := setting.limits(use):
            yield from _bounded(setting, use, limits)
        elif not any(join.as_of for join in use.joins) and not setting.is_unreadable(use):
            yield from unbounded(setting, use)


def _only_bounds_others(setting: Setting, use: Use) -> bool:
    """`COUNT(*)` over a join counts the events, and not the rows whose time bounds them."""
    return not use.columns and any(
        not edge.is_equality and not _is_anchor(setting, edge.low)
        for term in setting.facts.terms_at(use.place)
        if _is_anchor(setting, term)
        for edge in setting.facts.edges(term, use.layers, upward=False)
        if not isinstance(edge.low.owner, str) and edge.low.place != use.place
    )


def _is_learned_for_other_rows(setting: Setting, use: Use) -> bool:
    """A figure over all the training rows is right for test and serving rows.

    As a table of its own with no prediction time, it is judged where it is joined back.
    """
    if role_of(use.place.table.name) != "train":
        return False
    anchors = setting.anchors
    if anchors.spine == {use.place}:
        return not (anchors.all or setting.has_label or use.way.summaries[0].is_window)
    return bool(anchors.spine) and all(role_of(p.table.name) == "test" for p in anchors.spine)


def _bounded(setting: Setting, use: Use, limits: list[Limit]) -> Iterator[Verdict]:
    limit = min(limits, key=lambda each: (each.days + each.period, not each.bound.is_strict))
    anchor, span = limit.anchor, limit.bound.edges[0].span
    column = setting.tables.spelled(limit.column)
    if vocabulary.is_planned_table(use.place.table.name) or vocabulary.is_planned(column):
        yield from _arrivals(setting, use, limits)
    elif limit.is_late:
        yield Verdict("late", use, anchor, limit, column, span)
    elif limit.period and (use.summary or _holds_totals(use)):
        if not _is_own_bucket(setting, use, limit) and not _is_moved_part(setting, use, limit):
            yield Verdict("bucket", use, anchor, limit, column, span)
    elif start := _overlapped(setting, use, limit):
        yield Verdict("overlap", use, anchor, limit, column, span, start)
    elif _meets_itself(setting, use, limit):
        yield Verdict("own row", use, anchor, limit, column, span)
    elif _meets_every_snapshot(setting, use, limit):
        yield Verdict("any snapshot", use, anchor, limit, column, use.joins[0].span)
    elif anchor in setting.past_anchors:
        yield from _arrivals(setting, use, limits)
        yield from _later_columns(setting, use, limits)


def _holds_totals(use: Use) -> bool:
    name = use.place.table.name
    is_prepared = is_feature_name(name) or vocabulary.is_spine_table(name)
    has_totals = not is_prepared and any(map(vocabulary.is_total, use.columns))
    return has_totals or vocabulary.is_totals_table(name)


def _is_own_bucket(setting: Setting, use: Use, limit: Limit) -> bool:
    """A share of the month's total, say, where only the table's own date hints at a time."""
    is_guessed = limit.anchor.evidence == "row" and limit.end.owner is use.place.table
    is_share = limit.anchor.grain > 0 and not setting.has_label
    return is_guessed and (is_share or _is_fitted_count(use.summary))


def _is_fitted_count(summary: Summary | None) -> bool:
    """A frequency encoder, which learns from one side of a split."""
    if summary is None or summary.function != "frequency":
        return False
    return any(isinstance(step, Side) for step in steps_of(summary.rows.pieces))


def _is_moved_part(setting: Setting, use: Use, limit: Limit) -> bool:
    """Totals by year and month that are joined to another month than the prediction's."""
    parts = [key for key in use.summary.keys if not key.place] if use.summary else []
    edges = (edge for part in parts for edge in setting.facts.shared.above.get(part, ()))
    return bool(parts) and (bool(limit.days) or any(e.days or not e.is_equality for e in edges))


def _overlapped(setting: Setting, use: Use, limit: Limit) -> Start | None:
    if limit.bound.is_vague or (limit.bound.edges[0].is_equality and not use.summary):
        return None
    for start in setting.anchors.starts:
        label = start.use
        if label.place.table is not use.place.table or start.bound.is_vague:
            continue
        if label.place == use.place and label.layers == use.layers:
            continue
        is_same_time = start.bound.edges[-1].high.name == limit.column.name
        if not is_same_time or start.term.anywhere != limit.end.anywhere:
            continue
        if limit.anchor.applies_to(label.place.path) and start.days >= limit.anchor.days:
            gap = round(start.days - limit.bound.days, 6)
            is_open = start.bound.is_strict or limit.bound.is_strict
            is_day_apart = limit.bound.is_strict and start.bound.is_strict and gap >= -1
            if (gap < 0 and not is_day_apart) or (gap == 0 and not is_open):
                return start
    return None


def _meets_itself(setting: Setting, use: Use, limit: Limit) -> bool:
    """A table that is joined to its own rows up to and including each row's time."""
    is_own_time = limit.column.anywhere == limit.end.anywhere and limit.days == 0
    if not is_own_time or limit.bound.is_strict or limit.bound.edges[0].is_equality:
        return False
    tested = (t for layer in (setting.facts.shared, *use.layers) for t in layer.unequal)
    return reads_label(setting, use) and all(term.place != use.place for term in tested)


def _meets_every_snapshot(setting: Setting, use: Use, limit: Limit) -> bool:
    """Whether figures for each snapshot are joined back without the snapshot's date."""
    anchor, place = limit.anchor, limit.end.place
    if limit.end == anchor.term or anchor.evidence != "name" or not place or not use.summary:
        return False
    keys = use.way.summaries[0].keys
    if limit.end not in keys or not use.joins or use.joins[0].condition is None:
        return False
    if use.joins[0] not in use.way.summaries[0].path:
        return False
    if any(setting.tables.is_row_key(key) for key in keys if key.place == place):
        return False
    shared = setting.facts.shared
    if any(e.is_equality for e in shared.above.get(limit.end, ())):
        return False
    is_joined_elsewhere = any(e.is_equality for e in shared.above.get(anchor.term, ()))
    return is_joined_elsewhere or vocabulary.repeats_entities(place.table.name)


def _arrivals(setting: Setting, use: Use, limits: list[Limit]) -> Iterator[Verdict]:
    """Rows that were true in time may have arrived later."""
    table, tables = use.place.table, setting.tables
    timely = [limit for limit in limits if not limit.is_late]
    known, is_declared = tables.known_time(table)
    ranked = rankings(setting, use)
    if not known and any(vocabulary.is_effective_time(x.column.name) for x in limits):
        known = [name for name in tables.times(table) if vocabulary.is_change_time(name)]
    elif not known:
        known = [n for n in ranked if vocabulary.is_change_time(n) and len(ranked) > 1]
    if not known or any(limit.column.name in known for limit in timely):
        return
    names = [limit.column.name for limit in timely]
    if not is_declared and any(
        vocabulary.is_change_time(name) or vocabulary.is_later_time(name) for name in names
    ):
        # `created_at` may itself be the arrival, and `closed_at` follows `reported_at`.
        known = [name for name in known if vocabulary.is_load_time(name)]
    limit = (timely or limits)[0]
    is_other = limit.end.owner is not table or reads_label(setting, use)
    if known and limit.anchor in setting.past_anchors and is_other:
        column = next((name for name in known if name in ranked), known[0])
        is_read = Term(*use.place, column) in setting.facts.sums.sources
        span = limit.bound.edges[0].span
        yield Verdict(
            "known time", use, limit.anchor, limit, column, span, None, is_declared or is_read
        )


def _later_columns(setting: Setting, use: Use, limits: list[Limit]) -> Iterator[Verdict]:
    """A row that began in time can hold the time of something that happened to it afterwards."""
    limit = limits[0]
    if use.way.is_capped or any(vocabulary.is_later_time(x.column.name) for x in limits):
        return
    for layer in (setting.facts.shared, *use.layers):
        for term, span in layer.unset.items():
            is_later = term.place == use.place and vocabulary.is_later_time(term.name, surely=True)
            if is_later and not _is_compared(setting, use, term.name):
                yield Verdict("still unset", use, limit.anchor, limit, term.name, span)
    for name, source in () if limit.bound.edges[0].is_equality else use.columns.items():
        spelled = source.column or ""
        is_awaited = use.way.fallback is not None and use.way.fallback == limit.end
        is_later = vocabulary.is_later_time(spelled) or (is_awaited and vocabulary.is_time(spelled))
        if is_later and not vocabulary.is_planned(spelled) and not _is_compared(setting, use, name):
            yield Verdict("later column", use, limit.anchor, limit, spelled, source.span)


def _own_later_columns(setting: Setting, use: Use) -> Iterator[Verdict]:
    anchors = [
        a for a in setting.past_anchors if a.evidence == "name" and a.term.place == use.place
    ]
    if not anchors or not isinstance(setting.sink, Model) or use.way.is_capped:
        return
    for name, source in use.columns.items():
        is_other = all(anchor.term.name != name for anchor in anchors)
        is_raw = use.readers[name].lower() == name and setting.sink.implied
        is_later = vocabulary.is_later_time(name, surely=True) and is_other and not is_raw
        if is_later and not _is_compared(setting, use, name):
            yield Verdict("later column", use, anchors[0], None, name, source.span, None, False)


def _is_compared(setting: Setting, use: Use, column: str) -> bool:
    """`closed_at > cutoff` is known at the cut-off, whichever way it comes out."""
    term, ends = Term(*use.place, column), {a.term.anywhere for a in setting.anchors.all}
    above = setting.facts.bounds(term, use.layers, upward=True)
    below = (e.low for layer in use.layers for e in layer.below.get(term, ()))
    return any(end.anywhere in ends for end in (*above, *below))


def _only_carries_keys(setting: Setting, use: Use, summary: Summary) -> bool:
    """`MAX(s.age)` over snapshots joined to events reads one snapshot."""
    is_prediction_table = any(a.term.owner is use.place.table for a in setting.anchors.all) or any(
        each.place.table is use.place.table and not each.summary
        for each in setting.label_uses
        if all(start.use is not each for start in setting.anchors.starts)
    )
    own_keys = [key for key in summary.keys if key.place == use.place]
    if not own_keys or not is_prediction_table:
        return False
    keys = {origin(key) for key in getattr(summary.node, "keys", ())}
    times = {key.name for key in own_keys if _is_anchor(setting, key)}
    if use.columns and all(name in times and node in keys for name, node in use.columns.items()):
        return True
    if summary.is_window:
        return any(setting.tables.is_row_key(key) for key in own_keys)
    is_one_row = any(setting.tables.is_row_key(k) or _is_anchor(setting, k) for k in own_keys)
    if is_one_row and not any(setting.tables.is_time(key) for key in own_keys):
        return True
    is_joined = any(link.high.place in summary.places for link in setting.links(use))
    return is_joined or (use.place in setting.anchors.spine and is_one_row)


def _is_anchor(setting: Setting, term: Term) -> bool:
    return term.anywhere in setting.anchors.at
