"""Decides whether two forms are the same feature."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

from leaklint.checks.skew.engines import meaning_of
from leaklint.checks.skew.evaluation import Sample, Undefined, evaluate, is_understood
from leaklint.checks.skew.normalising import JOINED, REQUEST
from leaklint.checks.skew.samples import samples
from leaklint.checks.skew.spellings import with_counted_nulls, with_list_lengths
from leaklint.lineage import vocabulary
from leaklint.lineage.forms import LEAVES, ONE, Form


@dataclass(frozen=True, slots=True)
class Comparison:
    verdict: Literal["same", "different", "unknown"]
    offline: Form
    online: Form  # with its inputs named as offline
    sample: Sample | None = None  # on which they differ
    units: tuple[str, str] | None = None  # two inputs that are named for different units


def compare(offline: Form, online: Form) -> Comparison:
    if not offline.all("shift"):  # the last value of a column is then the request's own
        online = online.changed(lambda f: f.args[0] if f.op == "shift" and f.args[1] == ONE else f)
    offline, online, renamed = _aligned(*with_counted_nulls(*with_list_lengths(offline, online)))
    result = Comparison("unknown", offline, online)
    meanings = ([*map(meaning_of, form.walk())] for form in (offline, online))
    if offline == online and not renamed and next(meanings) == next(meanings):
        return replace(result, verdict="same")
    is_beyond_us = any(f.op in ("unknown", "aggregate") for f in _strange(offline, online))
    if is_beyond_us and not _differ_in_constants_only(offline, online):
        return result
    agreements = 0
    for sample in samples(offline, online):
        try:
            ours, theirs = evaluate(offline, sample), evaluate(online, sample)
        except Undefined:
            continue
        if agree(ours, theirs):
            agreements += 1
        elif ours is not None or not sample.events or None in sample.row.values():
            if ours is None and _only_guards(offline, sample):
                continue
            if theirs is None and _fills_with_learned(offline) and None not in sample.row.values():
                continue  # a whole frame's fill also covers codes that a form cannot send
            # Text against a number is one feature before and after it is encoded.
            is_one_type = None in (ours, theirs) or isinstance(ours, str) == isinstance(theirs, str)
            is_sure = is_one_type and not renamed and _is_comparable(offline, online)
            return replace(result, verdict="different", sample=sample) if is_sure else result
    if units := next(((a, b) for a, b in renamed if vocabulary.differ_in_unit(a, b)), None):
        return replace(result, verdict="different", units=units)
    return replace(result, verdict="same") if agreements or offline == online else result


def _strange(*forms: Form) -> list[Form]:
    return [each for form in forms for each in form.walk() if not is_understood(each)]


def _only_guards(offline: Form, sample: Sample) -> bool:
    """Where training divides by zero or knows no code, serving is free to do something."""
    is_empty = not sample.events and bool(offline.all("aggregate"))
    return not is_empty and None not in sample.row.values()


def _fills_with_learned(offline: Form) -> bool:
    return offline.op == "fill" and offline.args[0].op == "map" and bool(offline.all("learned"))


def agree(a: object, b: object) -> bool:
    if isinstance(a, int | float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-6)  # as 0.3048 is to 1 / 3.281
    return a == b


def tables_of(form: Form) -> set[str]:
    found = (leaf.origin.removeprefix(JOINED) for leaf in form.all("column", "time", "aggregate"))
    return {" ".join(vocabulary.table_words(name)) for name in found if name not in ("", REQUEST)}


def _aligned(offline: Form, online: Form) -> tuple[Form, Form, list[tuple[str, str]]]:
    """Match up inputs that two sources name differently. Return the values that were renamed."""
    is_one_source = bool(tables_of(offline) & tables_of(online))
    times = offline.names("time") | online.names("time")
    offline, online = (
        form.changed(lambda f: replace(f, op="time") if f.op in LEAVES and f.value in times else f)
        for form in (offline, online)
    )
    renamed = []
    for kinds in (("time",), ("column", "parameter")):
        ours, theirs = offline.names(*kinds), online.names(*kinds)
        only_ours, only_theirs = sorted(ours - theirs), sorted(theirs - ours)
        if kinds == ("time",) and len(only_ours) + len(only_theirs) == 1:
            if only_ours and online.all("when") and not offline.all("when"):
                offline = _substituted(offline, only_ours[0], Form("when"))
            elif only_theirs and offline.all("when") and not online.all("when"):
                online = _substituted(online, only_theirs[0], Form("when"))
        elif len(only_ours) == len(only_theirs) == 1 and not is_one_source:
            leaf = next(f for f in offline.all(*kinds) if f.value == only_ours[0])
            online = _substituted(online, only_theirs[0], leaf)
            is_respelled = only_ours[0].replace("_", "") == only_theirs[0].replace("_", "")
            if kinds != ("time",) and not is_respelled:
                renamed.append((only_ours[0], only_theirs[0]))
    return offline, online, renamed


def _substituted(form: Form, name: str, leaf: Form) -> Form:
    def change(each: Form) -> Form:
        is_it = each.op in LEAVES and each.value == name
        return replace(each, op=leaf.op, value=leaf.value) if is_it else each

    return form.changed(change)


def _is_comparable(offline: Form, online: Form) -> bool:
    """Whether different results show different meanings, and not the limits of what we see."""
    if _differ_in_constants_only(offline, online):
        return True
    strange = [Counter(f.op for f in _strange(form)) for form in (offline, online)]
    if strange[0] != strange[1]:
        return False
    if offline.names("parameter") - online.names(*LEAVES):
        return False
    if online.names("parameter") - offline.names(*LEAVES):
        return False
    if bool(offline.all("aggregate")) != bool(online.all("aggregate")) or online.all("learned"):
        return False
    if offline.all("learned"):
        # Any other number may be the learned value, pasted in.
        is_plain = online.names("constant") <= offline.names("constant") | {"0", "0.0", "-1"}
        return is_plain and online.names(*LEAVES) <= offline.names(*LEAVES)
    ours, theirs = offline.names(*LEAVES), online.names(*LEAVES)
    is_one_source = bool(tables_of(offline) & tables_of(online))
    is_nested = ours <= theirs or theirs <= ours
    return (
        is_one_source
        or ours == theirs
        or (is_nested and bool(ours & theirs or online.all("aggregate")))
    )


def _differ_in_constants_only(a: Form, b: Form) -> bool:
    if a.op != b.op or len(a.args) != len(b.args):
        return False
    is_alike = a.value == b.value or a.op in ("constant", "duration", "when")
    is_alike |= a.op == "aggregate" and a.args == b.args
    return is_alike and all(map(_differ_in_constants_only, a.args, b.args))
