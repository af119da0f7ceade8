"""Reading and writing a dict's entries, whose keys may come from data."""

from functools import reduce

from leaklint.lineage.nodes import Constant, Statistic
from leaklint.lineage.predicates import is_word
from leaklint.lineage.rows import is_grouped
from leaklint.lineage.span import Span
from leaklint.python.alternatives import either
from leaklint.python.columns import (
    merged,
    template_matches,
)
from leaklint.python.computing import combine, each_column, look_up
from leaklint.python.conversion import (
    as_data,
    as_key,
    as_name,
    as_node,
    collected,
    field_of,
    only_node,
)
from leaklint.python.operators import CALLABLES
from leaklint.python.state import MISSING, Run
from leaklint.python.subsets import on, unknown_rows
from leaklint.python.values import (
    CONSTANTS,
    Data,
    Entries,
    External,
    Items,
    Unknown,
    Value,
    is_symbolic,
)


def entry(run: Run, entries: Entries, key: Value, span: Span, default: Value = MISSING) -> Value:
    is_code = entries.items and all(isinstance(v, int | float) for v in entries.items.values())
    is_field = isinstance(key, Unknown) and (
        key.origin == "request" or (key.by_key and key.origin == "argument")
    )
    key = as_data(key, span) if is_code and is_field else as_key(field_of(key), span)
    if isinstance(key, Data) and key.rows is not None:
        entries.read_in = run.loops
        return _entry_by_data(run, entries, key, span, default)
    name = entry_key(key)
    if name in entries.items:
        return entries.items[name]
    if entries.default is not None:
        entries.items[name] = run.call(entries.default, [], {}, span)
        return entries.items[name]
    is_vague = not isinstance(key, CONSTANTS) or (isinstance(key, str) and is_symbolic(key))
    candidates = [
        value
        for each, value in entries.items.items()
        if is_vague or (isinstance(each, str) and is_symbolic(each) and _may_spell(each, name))
    ] + [value for _, value in entries.by_data]
    if is_vague and candidates and all(isinstance(each, CALLABLES) for each in candidates):
        return reduce(lambda one, other: either(one, other, None, span), candidates)
    if (
        not is_vague
        and entries.by_data
        and isinstance(group := candidates[0], Data)
        and _is_group(group)
    ):
        return on(group, group.rows and unknown_rows(group.rows, as_node(key, span), span))
    if candidates and not isinstance(candidates[0], CONSTANTS):
        return next((each for each in candidates if getattr(each, "model", None)), candidates[0])
    if default is not MISSING and not entries.open and not candidates:
        return default
    return Unknown(as_name(key) or "", span)


def _may_spell(template: str, key: Value) -> bool:
    return not isinstance(key, str) or template.startswith("{") or template_matches(template, key)


def entry_key(key: Value) -> Value:
    if isinstance(key, Items):
        return tuple(map(as_name, key.items))
    return key if isinstance(key, CONSTANTS) else as_name(key)


def _entry_by_data(run: Run, entries: Entries, key: Data, span: Span, default: Value) -> Value:
    if not entries.by_data and (entries.default is not None or default is not MISSING):
        fresh = default if entries.default is None else run.call(entries.default, [], {}, span)
        if isinstance(fresh, Items | Entries):
            set_entry(entries, key, fresh, span)
            return fresh
        if not entries.items:
            return fresh
    if entries.by_data and isinstance(bucket := entries.by_data[-1][1], Items | Entries):
        return bucket
    if entries.by_data and _is_group(bucket := entries.by_data[-1][1]):
        return bucket
    is_written_out = not (entries.open or entries.by_data) and all(
        isinstance(each, CONSTANTS) for pair in entries.items.items() for each in pair
    )
    if is_written_out and entries.items:
        codes = Constant(span=span, value=tuple(sorted(entries.items.items(), key=repr)))
        found = each_column(key, "map", span, codes)
    else:
        found = look_up(as_data(entries, span), key, span)
    if default is MISSING and entries.default is not None:
        default = run.call(entries.default, [], {}, span)
    return found if default is MISSING else combine("fill", [found, default], span)


def _is_group(value: Value) -> bool:
    """Whether a dict holds all the rows of each key, and not a summary of them."""
    if not isinstance(value, Data) or value.rows is None:
        return False
    return not (value.one_row or is_grouped(value.rows))


def word_counts(run: Run, entries: Entries) -> Value:
    """A finished tally of the words of some texts, as the `Counter` that it amounts to."""
    for key, count in entries.by_data:
        if not isinstance(total := only_node(count), Statistic) or total.negligible:
            continue
        if total.function == "count" and is_word(total.keys):
            words = collected(key, total.span)
            return run.call(External("collections.Counter"), [words], {}, total.span)
    return None


def set_entry(entries: Entries, key: Value, value: Value, span: Span) -> None:
    if entries.outlives_run and isinstance(value, CONSTANTS):
        return
    key = as_key(key, span)
    if isinstance(value, Items) and not isinstance(key, str):
        value.made_in = ()  # a bucket outlives the turn that made it
    if not isinstance(key, Data) or key.rows is None:
        entries.items[entry_key(key)] = value
        return
    keys = (merged(key, span),)
    if isinstance(value, Items):
        value.keys = keys
    entries.by_data.append((key, value))
