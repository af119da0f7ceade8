"""Methods of lists, dicts and strings."""

from dataclasses import replace
from itertools import islice

from leaklint.lineage.graph import BEST
from leaklint.lineage.nodes import Source, Statistic, Window, ancestry, plain
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import covers, tables_behind
from leaklint.lineage.vocabulary import is_label
from leaklint.python import scoring
from leaklint.python.accumulation import accumulate, kept_for_row
from leaklint.python.attributes import JOINED_TEXT
from leaklint.python.computing import combine, each_column, nearby
from leaklint.python.conversion import (
    as_data,
    as_name,
    collected,
    data_in,
    field_of,
    known,
    listed,
    only_node,
)
from leaklint.python.decisions import decide, note_printed
from leaklint.python.dict_items import entry, entry_key, set_entry
from leaklint.python.indexing import some_names
from leaklint.python.iteration import turns
from leaklint.python.operators import LONGEST_LIST
from leaklint.python.scoring import rounded_score
from leaklint.python.selection import unsure, without_names
from leaklint.python.state import Call, behaviour
from leaklint.python.strings import Written, formatted, joined
from leaklint.python.values import (
    AnyColumn,
    Data,
    Entries,
    External,
    Items,
    Membership,
    Setting,
    Unknown,
    Value,
    as_pair,
    is_symbolic,
)

MOST_COPY_STEPS = 400


def _list(call: Call) -> Items:
    assert isinstance(call.arguments[0], Items)
    return call.arguments[0]


def _dict(call: Call) -> Entries:
    assert isinstance(call.arguments[0], Entries)
    return call.arguments[0]


def _is_altered_copy(added: Value, earlier: Value) -> bool:
    """Whether two items of one turn come from the same fields of the same row."""
    ours, theirs = (list(data_in(each, 1)) for each in (added, earlier))
    if (
        not ours
        or {d.rows for d in ours} != {d.rows for d in theirs}
        or not all(d.one_row for d in ours)
    ):
        return False
    a, b = ([n for d in side for n in d.columns.values()] for side in (ours, theirs))
    steps = [list(islice(ancestry(nodes), MOST_COPY_STEPS)) for nodes in (a, b)]
    is_swapped = isinstance(added, Entries) and len(a) > 1  # a match from each side's view
    if not is_swapped and any(isinstance(n, Window | Statistic) for each in steps for n in each):
        return False
    if not is_swapped and set(a).isdisjoint(steps[1]) and set(b).isdisjoint(steps[0]):
        return False  # two features of the row, and neither is made from the other
    fields = [{node for node in each if isinstance(node, Source)} for each in steps]
    return bool(fields[0]) and fields[0] == fields[1] and (a != b or is_swapped)


def _is_altered_example(added: Value, earlier: Value) -> bool:
    """Whether two images were made from one reading of a file."""
    if not (isinstance(added, Data) and isinstance(earlier, Data) and added.rows and earlier.rows):
        return False
    tables = tables_behind(added.rows)
    return tables == tables_behind(earlier.rows) and all(each.is_one_example for each in tables)


def _added_once(call: Call, added: Value) -> Data | None:
    """`if word not in seen: seen.append(word)` lists the distinct words of all the rows."""
    if not any(loop.within_row for loop in call.run.loops[-1:]):
        return None  # whole rows that are added once stay rows
    condition = call.run.conditions[-1] if call.run.conditions else None
    test, node = (
        only_node(condition.test if condition and condition.holds else None),
        only_node(added),
    )
    if test is None or not is_op(test, "not") or not is_op(test.inputs[0], "in"):
        return None
    sought, among = (plain(each) for each in test.inputs[0].inputs[:2])
    is_lasting = not _list(call).made_in and getattr(among, "value", None) == ()
    if sought is not node or not is_lasting or not isinstance(added, Data):
        return None
    every = collected(added, call.span)
    return as_data(call.run.call(External("pandas.unique"), [every], {}, call.span), call.span)


@behaviour
def append(call: Call) -> Value:
    items, added = _list(call), call.arguments[-1]
    if items.kind == "columns" and isinstance(added, Items) and not call.flag("several"):
        return Items([*items.items, *added.items], items.kind, items.open or added.open)  # an Index
    if not call.flag("several") and (distinct := _added_once(call, added)) is not None:
        items.items, items.open, items.data = [distinct], True, distinct
        return None
    values = [added]
    if call.flag("several"):
        values = added.items if isinstance(added, Items) else values
        items.open |= not isinstance(added, Items) or added.open
    items.open |= any(each.is_loop for each in call.run.conditions)
    earlier = [*items.items[-1:], *values[:-1]]
    if len(items.items) < LONGEST_LIST:
        items.items = [*items.items, *(kept_for_row(call.run, v, call.span) for v in values)]
    items.data = None
    loops, row = (
        call.run.loops,
        next((each for each in data_in(known(added)) if each.one_row), None),
    )
    over_rows = [each for each in loops if row and each.over is row.rows]
    items.filled_in = next((each for each in over_rows if each not in items.made_in), None)
    is_per_turn = bool(over_rows) and items.filled_in is None
    items.within_row = is_per_turn or any(loop.within_row for loop in loops[-1:])
    read = getattr(added, "rows", None) if getattr(added, "library", "") == "array" else None
    items.of_files = (
        read is not None
        and row is None
        and any(
            covers(f.pieces, read.pieces)
            for loop in loops
            if loop not in items.made_in
            for f in loop.files
        )
    )
    is_always = all(each.is_loop for each in call.run.conditions[call.run.here.first_condition :])
    if is_always and earlier and items.copied_at is None:
        is_image = items.of_files and _is_altered_example(added, earlier[-1])
        if is_image or (items.filled_in and _is_altered_copy(values[-1], earlier[-1])):
            items.copied_at = call.span
    return None


@behaviour
def remove(call: Call) -> Value:
    items = _list(call)
    if isinstance(known(call.get("names")), Data):
        kept = some_names(items, call.get("names"), call.span).items
    else:
        kept = without_names(items.items, listed(call.get("names")))
    if call.flag("in_place"):
        items.items = kept
    return Items(list(kept), items.kind, items.open)


@behaviour
def union(call: Call) -> Value:
    items = _list(call)
    return Items([*items.items, *listed(call.get("names"))], items.kind, items.open)


@behaviour
def pop_item(call: Call) -> Value:
    items, at = _list(call), call.get("at", -1)
    is_exact = not items.open and not any(isinstance(each, AnyColumn) for each in items.items)
    if is_exact and isinstance(at, int) and -len(items.items) <= at < len(items.items):
        return items.items.pop(at)
    items.items = [unsure(each) for each in items.items]
    return (
        items.items[-1] if items.items and not isinstance(items.items[-1], str) else call.unknown()
    )


@behaviour
def copy_list(call: Call) -> Value:
    items = _list(call)
    return (
        items.data.like()
        if items.data
        else Items(list(items.items), items.kind, items.open, items.keys)
    )


@behaviour
def position_of(call: Call) -> Value:
    items, item = call.arguments[0], field_of(call.get("item"))
    if not scoring.scores_in([item]) or scoring.decisions_in(call.run, [item]):  # not their mean
        decide(call.run, [items], BEST, call.span, is_kept=True)
    names = items.items if isinstance(items, Items) and not items.open else []
    if names and isinstance(item, Data) and all(type(name) is str for name in names):
        codes = Entries({name: position for position, name in enumerate(names)})
        return entry(call.run, codes, item, call.span)
    listing = only_node(known(items))
    learned = next((n for n in nearby([listing] if listing else [], Statistic) if n.keys), None)
    if isinstance(item, Data) and item.one_row and learned is not None:
        encoder = replace(learned, kind="encoder", negligible=False)
        return each_column(item, "apply", call.span, encoder)
    if isinstance(item, Data) and scoring.scores_in([item]):
        return each_column(item, "position", call.span)
    return item if isinstance(item, Data | str) else call.unknown()


@behaviour
def dict_view(call: Call) -> Value:
    entries = _dict(call)
    found, is_open = turns(call.run, entries, "key", call.span)
    keys = list(found)
    values = [*entries.items.values(), *(value for _, value in entries.by_data[-1:])] or [
        call.unknown()
    ] * len(keys)
    if call.spec.short_name == "items":
        return Items(
            [Items(list(pair), "tuple") for pair in zip(keys, values, strict=False)],
            "iterator",
            is_open,
            within_row=entries.within_row,
        )
    listing = keys if call.spec.short_name == "keys" else values
    return Items(listing, open=is_open, within_row=entries.within_row)


@behaviour
def get_entry(call: Call) -> Value:
    entries, key = _dict(call), call.get("key")
    default = call.get("default")
    if (
        call.flag("sets")
        and not isinstance(known(key), Data)
        and entry_key(key) not in entries.items
    ):
        set_entry(entries, key, default, call.span)
    found = entry(call.run, entries, key, call.span, default)
    if call.flag("removes") and isinstance(key, str):
        entries.items.pop(key, None)
    return found


@behaviour
def update_entries(call: Call) -> Value:
    entries, other = _dict(call), call.get("other")
    is_counted = entries.default is not None and not isinstance(other, Entries)  # by a `Counter`
    if is_counted and (key := next((d for d in data_in(other) if d.one_row), None)):
        set_entry(entries, key, accumulate(call.run, 0, 1, [key], call.span), call.span)
        return None
    if entries.by_dot and isinstance(other, Unknown):
        entries.items.clear()  # any setting may have been overridden
    if isinstance(other, Entries):
        entries.items |= other.items
        entries.by_data += other.by_data
    entries.open |= other is not None and (not isinstance(other, Entries) or other.open)
    entries.items |= dict(call.keywords.items())
    return None


@behaviour
def copy_entries(call: Call) -> Value:
    entries = _dict(call)
    return Entries(dict(entries.items), entries.open, list(entries.by_data), entries.default)


@behaviour
def write_record(call: Call) -> Value:
    """A labelled dict that is written out for each row is a training set."""
    record = call.get("data")
    fields: dict[Value, Value] = {}
    for key, value in record.items.items() if isinstance(record, Entries) else ():
        fields |= value.items if isinstance(value, Entries) else {key: value}
    if any(isinstance(key, str) and is_label(key) for key in fields):
        row = as_data(Entries(fields), call.span)
        if row.one_row:
            call.run.journal.written.append(("", row, call.span))
    return record


@behaviour
def format_(call: Call) -> Value:
    template, *values = call.arguments
    assert isinstance(template, str)
    given = Items([*values, *call.keywords.values()])
    note_printed(call.run, [given])
    if fields := [each for each in data_in(given, 1) if each.one_row]:
        return combine("concat", fields, call.span)
    return rounded_score(template, values) or formatted(template, values, call.keywords)


@behaviour
def join_text(call: Call) -> Value:
    separator, parts = call.arguments[0], as_pair(call.get("parts"))
    if isinstance(known(parts), Data):
        text = as_data(call.run.method(known(parts), "astype", [], {}, call.span), call.span)
        text.library = text.library if text.one_row else JOINED_TEXT
        return text
    if words := [each for each in data_in(parts, 1) if each.one_row]:
        return combine("concat", words, call.span)
    if isinstance(parts, AnyColumn):
        return parts  # each column's name, cut up and put together again
    if not isinstance(parts, Items) or not isinstance(separator, str):
        return "{…}"
    names = [as_name(part) or "{…}" for part in parts.items]
    return joined([each for name in names for each in (separator, name)][1:])


@behaviour
def text_method(call: Call) -> Value:
    """Runs one of `str`'s own methods on a known string."""
    text, *arguments = call.arguments
    name = call.spec.short_name
    assert isinstance(text, str)
    is_test = name.startswith(("is", "startswith", "endswith"))
    plain = [tuple(each.items) if isinstance(each, Items) else each for each in arguments]
    if not is_test and (
        isinstance(text, AnyColumn) or (isinstance(text, Written) and "strip" in name)
    ):
        return text
    try:
        result = (
            getattr(str, name)(text, *plain)
            if len(text) < LONGEST_LIST or name != "replace"
            else text
        )
    except (TypeError, ValueError):
        return call.unknown()
    if is_test and not result and is_symbolic(text):
        return call.unknown()
    if isinstance(text, Setting) and isinstance(result, str):
        return Setting(result)
    return Items(list(result[:LONGEST_LIST])) if isinstance(result, list | tuple) else result


@behaviour
def respell(call: Call) -> Value:
    names, *arguments = call.arguments
    if not isinstance(names, Items) or not all(isinstance(each, str) for each in names.items):
        return call.unknown()
    method = call.spec.short_name
    spelled = [call.run.method(each, method, arguments, {}, call.span) for each in names.items]
    return Items(spelled, names.kind, names.open, columns_of=names.columns_of)


@behaviour
def no_names(call: Call) -> Value:
    """A mask over column names whose complement keeps one column of every name."""
    return Membership([])


@behaviour
def shared_names(call: Call) -> Value:
    items, other = _list(call), known(call.get("names"))
    if (
        isinstance(other, Items)
        and all(type(name) is str for name in other.items)
        and not other.open
    ):
        return Items([unsure(name) for name in other.items], items.kind)
    return some_names(items, other, call.span)
