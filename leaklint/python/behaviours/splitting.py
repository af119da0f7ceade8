"""Shuffles, samples and splits rows, or their numbers."""

import itertools
from functools import partial
from typing import Any

from leaklint.lineage.nodes import Map, Statistic, plain
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import Split, is_grouped
from leaklint.lineage.span import Span
from leaklint.python.behaviours.data_sets import examples_of
from leaklint.python.behaviours.rowwise import same
from leaklint.python.columns import merged, some_columns
from leaklint.python.computing import aggregate, combine
from leaklint.python.conversion import (
    as_data,
    as_name,
    data_in,
    known,
    listed,
    map_data,
    only_node,
    scalar,
)
from leaklint.python.indexing import take_rows
from leaklint.python.model_inputs import as_examples, table
from leaklint.python.scoring import nodes_in
from leaklint.python.state import Call, behaviour
from leaklint.python.subsets import (
    align,
    complement,
    group_names,
    on,
    reworked,
    side,
    sliced,
)
from leaklint.python.values import (
    Bounds,
    Counter,
    Data,
    External,
    Instance,
    Items,
    Length,
    Range,
    Unknown,
    Value,
)

MOST_PARTS = 3  # more are batches or folds, and not the sides of a split


def positions(value: Value, span: Span) -> Data | None:
    """Read `len(x)` or `range(len(x))` as the row numbers of x."""
    if isinstance(value, Range):
        value = value.upper if value.lower in (None, 0) else None
    if isinstance(size := only_node(value), Length):
        return Data(
            size.of, {"": Map(span=span, rows=size.of, op="index")}, "index", library="array"
        )
    return None


@behaviour
def row_numbers(call: Call) -> Value:
    ends = call.arguments[:3]
    numbers = Range(*([None, *ends] if len(ends) == 1 else ends))
    if not call.flag("array"):
        return numbers
    return positions(numbers, call.span) or _some_positions(numbers, call.span) or numbers


def _some_positions(numbers: Range, span: Span) -> Data | None:
    """`arange(cut, len(x))`, or `arange(cut)` where the cut is a share of that length."""
    if numbers.step is not None:
        return None
    if numbers.lower not in (None, 0):
        every = positions(numbers.upper, span)
        return every and sliced(every, Bounds(numbers.lower), span)
    cut = only_node(numbers.upper)
    factors = plain(cut).inputs if cut is not None and is_op(plain(cut), "*") else ()
    size = next((each for each in factors if isinstance(each, Length)), None)
    every = positions(scalar(size), span) if size else None
    return every and sliced(every, Bounds(None, numbers.upper), span)


def _rows_argument(call: Call, value: Value) -> Value:
    if isinstance(value, Instance):
        value = examples_of(call.run, value, call.span)
    if isinstance(value, Items) and value.kind == "dataset":
        return value
    return positions(value, call.span) or as_examples(table(value, call.span), call.span)


@behaviour
def seed(call: Call) -> Value:
    """Seeds the random draws that follow, or makes a generator whose methods draw."""
    if (given := next(iter((*call.arguments, *call.keywords.values())), None)) is not None:
        call.run.seed, call.run.draws = as_name(given) or "seed", 0
    return External(call.option("module")) if call.flag("module") else None


@behaviour
def own_seed(call: Call) -> Value:
    """A generator that keeps its own count of draws."""
    if isinstance(generator := call.arguments[0], Unknown):
        generator.members = {"seed": as_name(call.get("seed")), "draws": Items([])}
    return generator


def _next_draw(generator: Value) -> str:
    state = getattr(generator, "members", None) or {}
    if not isinstance(draws := state.get("draws"), Items):
        return "seed"  # it was seeded out of sight
    draws.items.append(None)
    return f"{state['seed']}:{len(draws.items)}"


def _shuffled(call: Call, data: Data, draw: object) -> Data:
    if data.rows is None:
        return data.like()
    given = call.keywords.get("random_state", call.keywords.get("seed"))
    seed = None if given is None else as_name(given) or "seed"
    rows = reworked(data, "shuffled", call.span).rows
    return on(data, data.rows.derived.setdefault(("shuffled", seed or draw), rows))


@behaviour
def shuffle(call: Call) -> Value:
    subjects = call.arguments if call.flag("several") else [call.get("data")]
    results, draw = [], call.run.next_draw()
    for subject in subjects:
        if isinstance(subject, int | None) or (
            isinstance(subject, Items) and not any(data_in(subject)) and subject.kind != "index"
        ):
            return subject if isinstance(subject, Items) else call.unknown()
        data = positions(subject, call.span) or as_data(subject, call.span)
        results.append(_shuffled(call, data, draw))
        if call.flag("in_place"):
            data.rows = results[-1].rows
            data.library = data.library or call.option("gives")
    return results[0] if len(results) == 1 else Items(list(results), "tuple")


@behaviour
def sample(call: Call) -> Value:
    subjects = call.arguments if call.flag("several") else [call.get("data")]
    if subjects and list(map(type, listed(subjects[0]))) == [bool, bool]:
        draws = call.run.call(External("numpy.random.rand"), [call.get("size")], {}, call.span)
        return combine("<", [draws, 0.5], call.span)  # a coin is tossed for each row
    if not any(
        positions(each, call.span) or any(data_in(each)) or isinstance(each, Unknown)
        for each in subjects
    ):
        return call.unknown()
    replaces = call.get("replace", call.flag("replaces")) is True
    is_made_up = all(
        isinstance(s, Unknown) and s.origin == "other" and not s.data for s in subjects
    )
    if replaces and is_made_up and call.spec.short_name == "choice":
        return call.run.call(External("numpy.random.rand"), [call.get("size")], {}, call.span)
    if replaces and is_grouped(getattr(values := known(subjects[0]), "rows", None)):
        drawn = merged(as_data(values, call.span), call.span)
        inputs = (drawn, *nodes_in([call.keywords.get("p")]))
        return scalar(Map(span=call.span, inputs=inputs, op="draw"))  # from a summary's values
    if getattr(subjects[0], "shape", "") == "column" and _counts_gaps(call.get("size")):
        return aggregate(as_data(subjects[0], call.span), "draw", call.span)
    split = Split(span=call.span, kind="random")
    results: list[Value] = []
    for subject in subjects:
        data = (positions(subject, call.span) or as_data(subject, call.span)).like()
        data.context = None
        if replaces:
            results.append(reworked(data, "oversampled", call.span))
        elif call.get("fraction") == 1 or data.rows is None or _is_all(call.get("size"), data):
            results.append(_shuffled(call, data, call.run.next_draw()))
        else:
            _pair_by_seed(call, split, data)
            results.append(on(data, side(data.rows, split, 0)))
    return results[0] if len(results) == 1 else Items(results, "tuple")


@behaviour
def draw_one(call: Call) -> Value:
    """A value that is drawn from a summary's carries what the summary learned."""
    values = known(call.get("data"))
    if not isinstance(values, Data) or not is_grouped(values.rows):
        return call.unknown()
    return scalar(Map(span=call.span, inputs=(merged(values, call.span),), op="draw"))


def _counts_gaps(size: Value) -> bool:
    """As many values are drawn as a column lacks, to fill it with."""
    total = only_node(size)
    return isinstance(total, Statistic) and any(is_op(plain(n), "isnull") for n in total.inputs)


def _pair_by_seed(call: Call, cut: Split, data: Data) -> None:
    """The same seed cuts the same rows in the same way."""
    seed = call.keywords.get("random_state", call.keywords.get("seed"))
    seed = _next_draw(call.keywords["generator"]) if "generator" in call.keywords else seed
    cut.is_unseeded = seed is None and call.run.seed is None and "**" not in call.keywords
    # A generator, unlike a seed, gives another draw each time.
    if seed is not None and getattr(seed, "name", "") != "numpy.random" and data.rows is not None:
        sizes = [*_shares(call), call.keywords.get("shuffle")]
        sizes += [call.get("fraction"), call.get("size")]
        key = ("seeded", call.keywords.get("stratify") is None, *map(as_name, (seed, *sizes)))
        cut.twin_of = data.rows.derived.setdefault(key, cut)


def _shares(call: Call) -> tuple[Value, Value]:
    """The held-out and the training size. A training share only says what the other is."""
    held, trained = call.keywords.get("test_size"), call.keywords.get("train_size")
    if isinstance(trained, float) and held in (None, rest := round(1 - trained, 6)):
        return rest, None
    return held, trained


def _is_all(size: Value, data: Data) -> bool:
    return getattr(only_node(size), "of", None) is data.rows


def _on_side(data: Data, split: Split, index: int) -> Data:
    if data.rows is None:  # such as ids whose rows were lost, which still differ by side
        return combine("side", [data, index], split.span)
    return on(data, side(data.rows, split, index))


@behaviour
def split(call: Call) -> Value:
    """Returns the fitting side and the held-out side of each argument in turn."""
    kind: Any = "time" if call.keywords.get("shuffle") is False else call.option("kind", "random")
    cut = Split(span=call.span, kind=kind)
    subjects = call.arguments if call.flag("several") else [call.get("data")]
    wholes = [_rows_argument(call, subject) for subject in subjects or [call.get("data")]]
    tables = [whole for whole in wholes if isinstance(whole, Data)]
    for other in tables[1:]:
        align(tables[0], other)
    if len(tables) > 1 and tables[1].shape in ("column", "unknown"):
        call.run.graph.labels += tables[1].columns.values()
    if (first := next(data_in(Items(wholes)), None)) is not None:
        _pair_by_seed(call, cut, first)
        cut.within = group_names(first)
    is_varied = cut.is_unseeded or isinstance(only_node(call.keywords.get("random_state")), Counter)
    for loop in call.run.loops[-1:] if kind == "random" and is_varied else ():
        if first is not None and first.rows not in loop.files:
            loop.redrawn.append(cut)
    shares = call.get("shares")
    count = len(shares.items) if isinstance(shares, Items) and len(shares.items) > 2 else 2
    parts = [
        map_data(whole, partial(_on_side, split=cut, index=index))
        for whole in wholes
        for index in range(count)
    ]
    call.run.journal.handed_on += [
        ("", part, call.span) for part in parts[:count] if isinstance(part, Data)
    ]
    return Items(parts, "tuple")


@behaviour
def cut_at(call: Call) -> Value:
    """`numpy.split`: at the given positions, or into equal parts."""
    data, cuts = call.data, call.get("cuts")
    if call.is_across or data.rows is None:
        return Items([some_columns(data)], open=True)
    if isinstance(cuts, int) and 1 < cuts <= MOST_PARTS:
        blocks = data.rows.derived.setdefault(("blocks", cuts), Split(span=call.span, kind="time"))
        return Items([_on_side(data, blocks, index) for index in range(cuts)])
    if not isinstance(cuts, Items):
        return Items([take_rows(data, Unknown("rows", call.span), call.span)], open=True)
    ends = [None, *cuts.items, None]
    return Items([sliced(data, Bounds(a, b), call.span) for a, b in itertools.pairwise(ends)])


@behaviour
def all_but(call: Call) -> Value:
    data = positions(call.get("data"), call.span) or call.data
    other = known(call.get("other"))
    if data.rows is None or not isinstance(other, Data) or other.rows is None:
        return data.like()
    return on(data, complement(data.rows, other.rows, call.span))


@behaviour
def repeat(call: Call) -> Value:
    """Repeating whole rows oversamples, as does an index with a count for each row."""
    result = same(call)
    if not isinstance(result, Data) or result.one_row:
        return result
    is_weighted = result.shape == "index" and any(d.rows for d in data_in(call.get("repeats")))
    is_sampled = is_weighted or call.get("axis") == 0
    return reworked(result, "oversampled", call.span) if is_sampled else result
