"""Python's own functions."""

from dataclasses import replace
from itertools import combinations, islice, product

from leaklint.lineage.nodes import Map, Node
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import Grouped
from leaklint.python.behaviours.learning import distinct
from leaklint.python.behaviours.rowwise import as_list
from leaklint.python.behaviours.splitting import positions
from leaklint.python.columns import merged
from leaklint.python.computing import each_column
from leaklint.python.conversion import (
    as_data,
    as_key,
    as_keywords,
    data_in,
    field_of,
    known,
    only_node,
    scalar,
)
from leaklint.python.dict_items import set_entry
from leaklint.python.grids import period_grid
from leaklint.python.imports import external
from leaklint.python.indexing import get_item
from leaklint.python.iteration import counter, is_within_row, turns
from leaklint.python.operators import LONGEST_LIST, truth
from leaklint.python.selection import assign, column_names
from leaklint.python.state import Call, behaviour
from leaklint.python.subsets import on, reworked, where
from leaklint.python.values import (
    Bounds,
    Data,
    Entries,
    External,
    Function,
    Items,
    Partial,
    Range,
    Unknown,
    Value,
    is_symbolic,
)

MOST_SUBSETS = 12  # the others are much like these
IDENTITY = External("builtins.iter")  # which is described as giving back its argument


def _sequence(call: Call, value: Value) -> tuple[list[Value], bool]:
    if (
        isinstance(value, Items)
        and value.data is None
        and not (value.of_types or value.kind == "fields")
    ):
        return list(value.items), value.open
    values, is_sample = turns(call.run, value, "item", call.span)
    return list(values), is_sample


@behaviour
def to_list(call: Call) -> Value:
    value, kind = call.get("data"), call.spec.short_name
    kind = "set" if kind.endswith("set") else kind
    if value is None:
        return Items([], kind)
    data = known(field_of(value) if kind == "set" else value)
    if isinstance(data, Data):
        if data.shape == "frame" and data.library == "pandas" and not isinstance(value, Items):
            return column_names(data)
        if kind == "set" and data.shape == "index":
            return replace(data.like(), library="set")
        return distinct(call) if kind == "set" else as_list(call)
    if isinstance(value, Unknown):
        return value
    if isinstance(value, Range) and (numbers := positions(value, call.span)) is not None:
        return numbers
    if isinstance(value, Range) and isinstance(value.upper, Data):
        return value  # row numbers up to a computed place
    items, is_open = _sequence(call, value)
    is_rows = any(data.one_row or data.slid for data in data_in(value))
    is_pairs = isinstance(value, Items) and value.kind == "iterator" and not is_rows
    is_unordered = getattr(value, "kind", "") == "set" and kind != "set"
    unordered = call.span if is_unordered else getattr(value, "unordered", None)
    return Items(items, "iterator" if is_pairs else kind, is_open, unordered=unordered)


@behaviour
def to_dict(call: Call) -> Value:
    source = call.get("data")
    named = {key: value for key, value in call.keywords.items() if key != "**"}
    if isinstance(row := known(source), Data) and not isinstance(source, Items):
        copy = row.like()
        for name, value in named.items():
            assign(copy, name, as_data(value, call.span), call.span)
        return copy
    if isinstance(source, Unknown):
        return source
    entries = Entries({}, open="**" in call.keywords)
    if isinstance(source, Entries):
        entries = Entries(dict(source.items), source.open, list(source.by_data))
    elif isinstance(source, Items):
        entries.open = source.open
        for pair in source.items:
            if isinstance(pair, Items) and len(pair.items) == 2:
                set_entry(entries, pair.items[0], pair.items[1], call.span)
    entries.items |= dict(named.items())
    return entries


@behaviour
def default_dict(call: Call) -> Value:
    return Entries({}, default=call.get("data"))


@behaviour
def zip_(call: Call) -> Value:
    sequences = [_sequence(call, argument) for argument in call.arguments]
    if not sequences or not all(items for items, _ in sequences):
        return Items([], "iterator", open=True)
    is_open = any(is_sample for _, is_sample in sequences)
    count = max if is_open else min
    size = count(len(items) for items, _ in sequences)
    rows: list[Value] = [
        Items([items[min(i, len(items) - 1)] for items, _ in sequences], "tuple")
        for i in range(size)
    ]
    return Items(rows, "iterator", is_open, within_row=any(map(is_within_row, call.arguments)))


def _sorted_by(labels: Data) -> Node | None:
    """The summary whose order a sorted table's index has."""
    node = only_node(labels)
    is_sorted = getattr(labels.rows, "how", "") == "sorted"
    return node.inputs[-1] if node and is_sorted and is_op(node, "labels") else None


def _is_unordered(data: Data) -> bool:
    return getattr(only_node(data), "function", "") == "set" and isinstance(data.rows, Grouped)


@behaviour
def enumerate_(call: Call) -> Value:
    items, is_open = _sequence(call, call.get("data"))
    start = call.get("start", 0)
    if is_open and items and isinstance(each := items[0], Data) and _is_unordered(each):
        place = each_column(each, "set-order", call.span)
        return Items([Items([place, each], "tuple")], "iterator", open=True)
    if is_open and items and isinstance(each := items[0], Data) and (merit := _sorted_by(each)):
        rank = each.like({"": Map(span=call.span, rows=each.rows, inputs=(merit,), op="rank")})
        return Items([Items([rank, each], "tuple")], "iterator", open=True)
    source = call.get("data")
    if (
        isinstance(source, Items)
        and (source.kind == "set" or source.unordered)
        and len(items) > 1
        and all(isinstance(each, str) for each in items)
    ):
        place = scalar(Map(span=call.span, op="set-order"))
        return Items([Items([place, each], "tuple") for each in items], "iterator", is_open)
    pairs: list[Value] = [
        Items(
            [counter("i", call.span) if is_open or not isinstance(start, int) else start + i, item],
            "tuple",
        )
        for i, item in enumerate(items)
    ]
    return Items(pairs, "iterator", is_open)


@behaviour
def product_(call: Call) -> Value:
    sequences = [_sequence(call, argument) for argument in call.arguments]
    chosen = zip(product(*(items for items, _ in sequences)), range(LONGEST_LIST), strict=False)
    is_open = any(is_sample for _, is_sample in sequences)
    rows = [period_grid(each, call.span) or list(each) for each, _ in chosen]
    return Items([Items(row, "tuple") for row in rows], "iterator", is_open)


@behaviour
def subsets_of(call: Call) -> Value:
    """`combinations` and `permutations`, whose order changes no lineage."""
    (items, is_open), size = _sequence(call, call.get("data")), call.get("r")
    if not isinstance(size, int) or not 0 < size <= len(items):
        return call.unknown()
    tuples = (Items(list(each), "tuple") for each in combinations(items, size))
    chosen = list(islice(tuples, MOST_SUBSETS + 1))
    return Items([*chosen[:MOST_SUBSETS]], "iterator", is_open or len(chosen) > MOST_SUBSETS)


@behaviour
def tee(call: Call) -> Value:
    count = call.get("n", 2)
    return Items(
        [call.get("data")] * (min(count, LONGEST_LIST) if isinstance(count, int) else 2), "tuple"
    )


@behaviour
def chain(call: Call) -> Value:
    sequences = [_sequence(call, argument) for argument in call.arguments]
    items = [item for each, _ in sequences for item in each]
    return Items(items[:LONGEST_LIST], open=any(is_sample for _, is_sample in sequences))


@behaviour
def flatten(call: Call) -> Value:
    parts, is_open = _sequence(call, call.get("data"))
    joined = chain(replace(call, arguments=parts))
    assert isinstance(joined, Items)
    joined.open |= is_open
    return joined


@behaviour
def map_(call: Call) -> Value:
    if len(call.arguments) < 2:
        return call.unknown()
    is_zipped = len(call.arguments) > 2 and not call.flag("one_sequence")
    source = zip_(replace(call, arguments=call.arguments[1:])) if is_zipped else call.arguments[1]
    items, is_open = _sequence(call, source)
    spreads = is_zipped or call.flag("spreads")
    given = (item.items if spreads and isinstance(item, Items) else [item] for item in items)
    results = [call.run.call(call.arguments[0], list(each), {}, call.span) for each in given]
    if not call.flag("keeps"):
        whole = getattr(results[0], "element_of", None) if len(results) == 1 else None
        return whole or Items(results, open=is_open)
    kept: list[Value] = []
    for item, result in zip(items, results, strict=True):
        if isinstance(item, Data) and item.rows is not None and isinstance(result, Data):
            item = on(item, where(item.rows, result, call.span))
        if truth(result) is not False:
            kept.append(item)
    return Items(kept, open=is_open or None in map(truth, results))


@behaviour
def runs(call: Call) -> Value:
    """`itertools.groupby`: each key, with the bucket of its rows."""
    rows, _ = _sequence(call, call.get("data"))
    function = call.get("key")
    key = rows and as_key(call.run.call(function or IDENTITY, rows[:1], {}, call.span), call.span)
    if not isinstance(key, Data):
        return call.unknown()
    bucket = Items(rows[:1], open=True, keys=(merged(key, call.span),))
    return Items([Items([key, bucket], "tuple")], "iterator", open=True)


@behaviour
def best_few(call: Call) -> Value:
    """`heapq.nlargest` sorts, and keeps some."""
    ranked = call.run.call(
        External("builtins.sorted"), [call.get("data")], call.keywords, call.span
    )
    return get_item(call.run, ranked, Bounds(None, call.get("count")), call.span)


@behaviour
def call_back(call: Call) -> Value:
    """A thread, or a sweep's agent, runs the function that it is given."""
    if isinstance(function := call.get("function"), Function | Partial):
        given, keywords = call.get("args"), as_keywords(call.get("kwargs"))
        arguments = list(given.items) if isinstance(given, Items) else []
        call.run.call(function, arguments, keywords | {"**": None}, call.span)
    return call.unknown()


@behaviour
def submit(call: Call) -> Value:
    """A call in another process or thread, whose future holds the result."""
    if not call.arguments:
        return call.unknown()
    result = call.run.call(call.arguments[0], call.arguments[1:], call.keywords, call.span)
    return Unknown("future", call.span, members={"result": Partial(IDENTITY, [result])})


@behaviour
def reduce(call: Call) -> Value:
    items, _ = _sequence(call, call.get("items"))
    items = call.arguments[2:3] + items
    total = items[0] if items else call.unknown()
    for item in items[1:]:
        total = call.run.call(call.get("function"), [total, item], {}, call.span)
    return total


@behaviour
def reversed_(call: Call) -> Value:
    value = known(call.get("data"))
    if isinstance(value, Data):
        return reworked(value, "reversed", call.span)
    return Items(value.items[::-1], value.kind, value.open) if isinstance(value, Items) else value


@behaviour
def next_(call: Call) -> Value:
    items, _ = _sequence(call, call.get("data"))
    return items[0] if items else call.unknown()


@behaviour
def slice_(call: Call) -> Value:
    ends = call.arguments[:3]
    return Bounds(*([None, *ends] if len(ends) == 1 else ends))


@behaviour
def partial(call: Call) -> Value:
    return Partial(call.get("data"), call.arguments[1:], call.keywords)


@behaviour
def import_(call: Call) -> Value:
    name = call.get("data")
    is_known = isinstance(name, str) and not is_symbolic(name)
    return external(call.run, str(name), call.span) if is_known else call.unknown()
