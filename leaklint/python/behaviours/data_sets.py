"""Data sets and loaders, which hold features and labels together."""

from leaklint.lineage.nodes import Source, ancestry
from leaklint.lineage.rows import Table
from leaklint.lineage.span import Span
from leaklint.python.attributes import class_member
from leaklint.python.columns import column
from leaklint.python.conversion import (
    collected,
    known,
    listed,
    map_data,
)
from leaklint.python.indexing import take_rows
from leaklint.python.iteration import counter
from leaklint.python.model_inputs import table
from leaklint.python.pairing import paired_labels
from leaklint.python.scoring import nodes_in
from leaklint.python.selection import drop, select
from leaklint.python.stacking import stack
from leaklint.python.state import Call, Run, behaviour
from leaklint.python.subsets import align, on, reworked
from leaklint.python.values import (
    Bounds,
    Data,
    Entries,
    Function,
    Instance,
    Items,
    Unknown,
    Value,
)


def _pair_for_each_row(examples: Value) -> Value:
    """A list of `(features, label)`, or a dict of them by number, serves as a data set too."""
    items = examples.items if isinstance(examples, Items) and examples.open else []
    pair = next(iter(examples.items.values() if isinstance(examples, Entries) else items), None)
    parts = pair.items if isinstance(pair, Items) and not pair.open else []
    is_pair = len(parts) == 2 and all(isinstance(p, Data) and p.one_row for p in parts)
    return pair if is_pair else None


def _example(run: Run, examples: Instance, span: Span) -> Value:
    """A file that is read for one example holds only that example."""
    example = run.method(examples, "__getitem__", [counter("index", span)], {}, span)
    method = class_member(examples.of, "__getitem__")
    if isinstance(method, Function):
        for node in ancestry(nodes_in([example])):
            if isinstance(node, Source) and isinstance(file := node.rows, Table):
                file.is_one_example |= method.holds(file.span)
    return example


def examples_of(run: Run, value: Value, span: Span) -> Value:
    """Read a data set class of the project's as the columns of all its examples."""
    if not isinstance(value, Instance):
        return value
    example = _example(run, value, span)
    parts = list(example.items.values()) if isinstance(example, Entries) else listed(example)
    return Items([map_data(part, lambda data: collected(data, span)) for part in parts], "dataset")


def unpacked(run: Run, features: Value, labels: Value, span: Span) -> tuple[Value, Value]:
    features = examples_of(run, features, span)
    if isinstance(features, Items) and features.kind == "iterator" and features.items:
        features = features.items[0]
        if isinstance(features, Items) and features.kind == "tuple" and labels is None:
            features = Items(features.items[:2], "dataset")  # a third item is the weights
    if isinstance(features, Items) and features.kind == "dataset" and features.items:
        return features.items[0], features.items[-1] if len(features.items) > 1 else labels
    return features, labels


@behaviour
def dataset(call: Call) -> Value:
    parts = call.arguments if call.flag("several") else [call.get("data"), call.get("y")]
    if (
        len(parts) == 2
        and isinstance(parts[0], Items)
        and parts[0].kind == "tuple"
        and parts[1] is None
    ):
        parts = parts[0].items
    tables = [table(part, call.span) for part in parts if part is not None]
    if len(tables) == 2:
        features, labels = tables
        align(features, labels)
        nodes = paired_labels(features, labels, call.span)
        tables[1] = on(
            labels.like(dict(zip(labels.columns, nodes, strict=True))), features.rows or labels.rows
        )
    return Items(list(tables), "dataset") if tables else call.unknown()


@behaviour
def labelled_frame(call: Call) -> Value:
    data, name = table(call.get("data"), call.span), call.get("label")
    if name is None:
        return data
    return Items([drop(data, name, call.span), select(data, name, call.span)], "dataset")


@behaviour
def loader(call: Call) -> Value:
    source, rows = call.get("data"), known(call.get("sampler"))
    batch = examples_of(call.run, source, call.span)
    if isinstance(source, Instance):
        example = _example(call.run, source, call.span)
        if isinstance(example, Entries):
            batch = map_data(example, lambda data: collected(data, call.span))
    elif (pair := _pair_for_each_row(source)) is not None:
        batch = Items(listed(map_data(pair, lambda data: collected(data, call.span))), "dataset")
    elif isinstance(source, Unknown) and source.data is None and source.origin == "loaded":
        whole = table(source, call.span)
        batch = Items([column(whole, f"[{at}]", call.span) for at in (0, 1)], "dataset")
    if isinstance(rows, Data):
        batch = map_data(batch, lambda data: take_rows(data, rows, call.span))
    return Items([batch], "iterator", open=True)


@behaviour
def stacked_sets(call: Call) -> Value:
    given = call.get("data")
    sets = [examples_of(call.run, each, call.span) for each in getattr(given, "items", ())]
    parts = [[table(part, call.span) for part in listed(each)] for each in sets]
    if not parts or len({len(each) for each in parts}) > 1:
        return call.unknown()
    stacks = [stack(column, call.span) for column in zip(*parts, strict=True)]
    whole = stacks[0]
    if len(parts) > 1 and whole.rows is not None and parts[0][0].rows is parts[-1][0].rows:
        whole = reworked(whole, "oversampled", call.span)  # one folder under two transforms
    return Items([on(each, whole.rows) for each in stacks], "dataset")


@behaviour
def subset(call: Call) -> Value:
    examples = examples_of(call.run, call.get("data"), call.span)
    return map_data(examples, lambda data: take_rows(data, call.get("rows"), call.span))


@behaviour
def take_examples(call: Call) -> Value:
    count = call.get("count")
    bounds = Bounds(count) if call.spec.short_name == "skip" else Bounds(None, count)
    return map_data(call.arguments[0], lambda data: take_rows(data, bounds, call.span))


@behaviour
def labels_of(call: Call) -> Value:
    examples = call.arguments[0]
    is_labelled = isinstance(examples, Items) and len(examples.items) > 1
    return examples.items[-1] if isinstance(examples, Items) and is_labelled else call.unknown()
