"""Reading with square brackets."""

from functools import partial
from itertools import islice
from typing import Any

from leaklint.lineage.graph import Prediction
from leaklint.lineage.names import names_rows, names_several, role_of
from leaklint.lineage.nodes import Map, Statistic, plain
from leaklint.lineage.predicates import first_operand, is_op
from leaklint.lineage.rows import Filtered, Portion, Side, is_grouped
from leaklint.lineage.span import Span
from leaklint.python import scoring, selection, subsets
from leaklint.python.column_places import column_at, places_in
from leaklint.python.columns import (
    column,
    fields_at,
    merged,
    names_of,
    some_columns,
)
from leaklint.python.computing import combine, each_column, look_up
from leaklint.python.conversion import (
    as_data,
    as_name,
    as_node,
    data_in,
    is_mask,
    is_unread_field,
    known,
    listed,
    map_data,
    only_node,
    table_of,
)
from leaklint.python.decisions import keep_winner
from leaklint.python.dict_items import entry
from leaklint.python.operators import resolve
from leaklint.python.state import Run
from leaklint.python.values import (
    CONSTANTS,
    AnyColumn,
    Bounds,
    Counter,
    Data,
    Deferred,
    Entries,
    Estimator,
    External,
    Indexer,
    Instance,
    Items,
    Membership,
    Range,
    Unknown,
    Value,
    as_pair,
    is_symbolic,
)

BY_POSITION = ("array", "records", "spark")  # where a number in brackets names a row


def get_item(run: Run, owner: Value, key: Value, span: Span) -> Value:
    if isinstance(owner, Items) and owner.kind == "dataset" and not isinstance(key, int):
        return map_data(owner, lambda data: take_rows(data, key, span))
    owner = owner if is_unread_field(owner, key) else known(as_pair(owner))
    if run.graph.decisions and isinstance(place := split_key(key)[0], int) and place in (0, -1):
        keep_winner(run, owner)
    if isinstance(owner, Unknown) and owner.origin == "plot":
        for decision in scoring.decisions_in(run, [key]):
            decision.is_plotted = True
        return owner
    if isinstance(key, Data) and _is_predicted_class(key, owner):
        return each_column(key, "pick", span)
    if isinstance(owner, Data):
        if run.graph.decisions and (key == -1 or _is_unknown_place(key)):
            scoring.read_round(run, owner, span)
        scoring.read_logs(run, [owner])
        taken = _of_data(owner, key, span)
        return scoring.taken_part(run, taken) if getattr(key, "shape", "") == "index" else taken
    if isinstance(owner, Indexer):
        return located(owner, key, span)
    if isinstance(owner, Items):
        item = _of_items(owner, key, span)
        scoring.note_picked(run, key, item)
        is_one_fold = owner.open and isinstance(key, int) and run.repeats == 1 and not run.loops
        return (
            map_data(item, partial(subsets.in_one_fold, number=key))
            if is_one_fold and owner.kind == "iterator"
            else item
        )
    if isinstance(owner, Entries):
        found = entry(run, owner, key, span)
        scoring.note_picked(run, key, found)
        return found
    if isinstance(owner, Unknown):
        if owner.origin == "loaded" and isinstance(key, Data) and key.one_row:
            return each_column(key, "map", span, as_node(owner, span))  # a stored vocabulary
        if owner.origin == "loaded" and scoring.scores_in([key]):
            return _bundled(owner, "best", span)  # one of several saved models
        is_bundle = owner.origin == "loaded" and owner.element_of is None
        if is_bundle and (isinstance(key, int) or role_of(as_name(key) or "")):
            return _bundled(owner, str(as_name(key)), span)
        name = as_name(key) if isinstance(key, str | int | Unknown) else None
        if isinstance(key, int) and (owner.element_of or owner.holds_records):
            name = None  # a place in a row, or one row of a list
        if name is None or (isinstance(key, Unknown) and names_rows(key.name)):
            return _of_data(table_of(owner), key, span)
        if isinstance(key, Unknown | AnyColumn) and owner.origin != "loaded":
            return _of_data(table_of(owner), key, span)
        return owner.member(name, span, by_key=True)
    if isinstance(owner, Membership):  # `is_text[is_text]`, of a mask over the columns
        return Items([selection.any_column(certainty="unknown")], "columns")
    if isinstance(owner, Instance) and isinstance(key, int) and "__iter__" in owner.members:
        return get_item(run, owner.members["__iter__"], key, span)  # as of a named tuple
    if isinstance(owner, Instance):
        return run.method(owner, "__getitem__", [key], {}, span)
    if isinstance(owner, Estimator):
        return _step(owner, key)
    if isinstance(owner, External) and (spec := run.library.function(owner.name)) is not None:
        return run.call(owner, [key], {}, span) if spec.options.get("brackets") else owner
    if isinstance(owner, str) and isinstance(key, int) and not is_symbolic(owner):
        return owner[key:][:1]
    if isinstance(owner, str) and isinstance(key, Bounds) and not is_symbolic(owner):
        ends: tuple[Any, ...] = (key.lower, key.upper, key.step or None)
        if all(isinstance(end, int | None) for end in ends):
            return owner[slice(*ends)]
    return owner if isinstance(owner, Deferred) else Unknown(as_name(key) or "", span)


def _is_unknown_place(key: Value) -> bool:
    node = only_node(key)
    is_computed = node is not None and is_op(node, "-") and subsets.counter_offset(node) is None
    return is_computed or isinstance(key, Unknown)


def _is_predicted_class(key: Data, owner: Value) -> bool:
    """`classes[argmax(chances)]` is the prediction under another coding."""
    node, rows = only_node(key), getattr(owner, "rows", None)
    if node is None or key.rows is None or isinstance(owner, Entries | Instance):
        return False
    is_class = isinstance(node, Prediction) or is_op(node, "argmax")
    is_list = rows is None or is_grouped(rows)
    return is_class and is_list and bool(scoring.predictions_in([key]))


def _bundled(loaded: Unknown, name: str, span: Span) -> Value:
    """A pickle's `[0]` or `["X_test"]` is an object of its own, and no column of one table."""
    part = loaded.member(name, span)
    if isinstance(part, Unknown):
        part.parent = None
    return part


def _step(pipeline: Estimator, key: Value) -> Value:
    if isinstance(key, Bounds) and isinstance(key.upper, int | None):
        return Estimator(pipeline.spec, pipeline.span, steps=pipeline.steps[: key.upper])
    if isinstance(key, int) and -len(pipeline.steps) <= key < len(pipeline.steps):
        return pipeline.steps[key][1]
    return next((step for name, step, _ in pipeline.steps if name == key), pipeline)


def _of_items(items: Items, key: Value, span: Span) -> Value:
    values = items.items
    is_exact = not items.open and not any(isinstance(each, AnyColumn) for each in values)
    if isinstance(key, Membership):
        kept = selection.without_names(values, key.names) if key.negated else list(key.names)
        return Items(list(kept), items.kind)
    if isinstance(key, Bounds):
        ends: tuple[Any, ...] = (key.lower, key.upper, key.step or None)
        if is_exact and all(isinstance(end, int | None) for end in ends):
            return Items(values[slice(*ends)], items.kind)
        if items.open and any(each.rows for each in data_in(items)):
            cut = Map(span=span, inputs=tuple(as_node(end, span) for end in ends), op="index")
            return map_data(items, partial(_some_blocks, cut=cut))
        return Items([selection.unsure(each) for each in values], items.kind, items.open)
    if isinstance(key, int) and is_exact and -len(values) <= key < len(values):
        return values[key]
    if values and all(isinstance(each, str) for each in values):
        if isinstance(key, Data) and is_op(only_node(key) or as_node(key, span), "position"):
            return each_column(key, "position", span)  # the winner's name
        if isinstance(key, int) or (isinstance(key, Data) and as_name(key)):
            return f"{{column {as_name(key)}}}"
        return some_names(items, key, span)
    if isinstance(key, Data) and key.rows is not None and not key.one_row:
        return take_rows(as_data(items, span), key, span)
    if not values or (isinstance(values[0], CONSTANTS) and isinstance(values[-1], CONSTANTS)):
        return combine("pick", [key], span) if isinstance(key, Data) else Unknown("", span)
    return values[-1]


def _some_blocks(block: Data, cut: Map) -> Data:
    """A slice of a list with a block of rows for each turn of a loop holds only some turns'."""
    return subsets.on(block, block.rows and subsets.unknown_rows(block.rows, cut, cut.span))


def some_names(names: Items, choice: Value, span: Span) -> Items:
    """Keep the names that an unknown mask or ranking picks."""
    kept = [selection.unsure(each) for each in names.items]
    if (chosen_by := selection.choice_behind(choice, span)) is not None:
        others = selection.any_column(certainty="unknown")
        others.chosen_by = chosen_by
        kept.append(others)
    return Items(kept, names.kind, names.open)


def _of_data(data: Data, key: Value, span: Span) -> Value:
    key = known(resolve(key, data))
    if isinstance(key, Items) and key.kind == "tuple" and len(key.items) == 1:
        key = known(key.items[0])  # as `numpy.where` gives
    if isinstance(key, Items) and key.kind == "tuple" and not key.items and not key.open:
        return data.like()
    if data.shape == "unknown" and _are_own_items(key, data):
        return some_columns(data).like(shape="frame")
    if data.library == "accessor":
        part = each_column(data, "item", span)
        part.library = ""
        return part
    if isinstance(key, Items) and key.kind == "tuple" and len(key.items) > 1:
        if not all(isinstance(item, str) for item in key.items):
            return located(Indexer(data, by_position=True), key, span)
    elif isinstance(key, Bounds) or _picks_rows(key, data):
        return take_rows(data, key, span)
    elif isinstance(key, int) and (data.shape != "frame" or data.library in BY_POSITION):
        if data.one_row:
            return fields_at(data, key) or column(data, _name_at(data, key), span)
        return take_rows(data, key, span)
    is_record = data.one_row and data.shape != "column"
    if is_record and isinstance(key, int) and str(key) not in data.columns:
        key = name if (name := _name_at(data, key)) in data.columns else key
    if isinstance(key, Data) and not is_record and not is_names(key, data):
        return take_rows(data, key, span)
    if isinstance(key, str) and _has_levels(data, key, span):
        return each_column(data, "item", span, as_node(key, span))
    if (
        data.shape in ("column", "value", "index")
        and not data.one_row
        and (selection.choice_behind(data, span) is None or not isinstance(key, str))
    ):
        return take_rows(data, key, span)
    if isinstance(key, str) and data.rows is None and len(data.columns) == 1 and "" in data.columns:
        return data.like()
    return selection.select(data, key, span)


def _are_own_items(key: Value, data: Data) -> bool:
    """`table[[each for each in table if ...]]` shows that a loop over it gives its columns."""
    if not isinstance(key, Data) or key is data:
        return False
    return key.shape == "unknown" and key.columns == data.columns


def _name_at(row: Data, place: int) -> str:
    names = names_of(row)
    is_known = len(names) == len(row.columns) > 1 and row.certainty == "exact"
    is_known &= row.library == "pandas" and -len(names) <= place < len(names)
    return names[place] if is_known else f"[{place}]"


def _has_levels(data: Data, key: str, span: Span) -> bool:
    """Whether `frame[a][b]` names one column by two levels, and not a row of the column `a`."""
    if data.shape != "column" or data.one_row or data.rows is None or is_grouped(data.rows):
        return False
    return key.isidentifier() and not subsets.keyed_part(data.rows, key, span)


def _picks_rows(key: Value, data: Data) -> bool:
    if isinstance(key, Items):  # of row numbers, which a loop over the rows collected
        counters = [node for node in map(only_node, key.items) if isinstance(node, Counter)]
        return any(each.of or data.library == "array" for each in counters)
    if not isinstance(key, Unknown):
        return False
    is_array = data.library == "array" and not data.one_row
    return (
        is_array
        or names_rows(key.name)
        or (role_of(key.name) is not None and not names_several(key.name))
    )


def is_names(key: Data, data: Data) -> bool:
    """Whether a key that comes from data picks columns, not rows."""
    is_list = key.library == "records" or (
        key.rows is not data.rows and any(map(names_several, names_of(key)))
    )
    is_foreign = key.rows and data.rows and (is_grouped(key.rows) or is_list)
    is_listed = key.rows is not None and names_several(key.rows.name)
    if is_listed and key.shape == "unknown" and data.shape == "frame":
        return True  # as a list that was loaded from `columns.json`
    if key.shape == "index" and data.shape == "frame" and data.library == "pandas":
        return not isinstance(key.rows, Side)  # else the index of a table about the columns
    if is_foreign and data.library == "pandas" and not is_grouped(data.rows):
        return data.shape == "frame" and not is_mask(key)
    if key.rows is not None or data.shape in ("column", "index"):
        return False
    node = only_node(key)
    if node is not None and subsets.counter_offset(node) is not None:
        return False
    if getattr(node, "op", "") == "labels":
        return data.rows is not None
    return data.rows is not None and not (data.library == "array" or is_mask(key))


def take_rows(data: Data, key: Value, span: Span, by_label: bool = False) -> Data:
    key = known(key)
    if isinstance(key, Range):
        key = Bounds(key.lower, key.upper, key.step)
    if isinstance(key, Bounds):
        return subsets.sliced(data, key, span, by_label)
    if isinstance(key, Items) and any(each.rows for each in data_in(key)):
        key = as_data(key, span)
    if data.rows is None:
        if not isinstance(key, Data):
            return data.like()
        if data.shape == "frame" and key.rows and is_mask(key) and not is_grouped(key.rows):
            return subsets.on(data, subsets.where(key.rows, key, span))
        return combine("pick", [data, key], span, opaque=is_mask(key))
    if isinstance(key, str | int) and (part := subsets.keyed_part(data.rows, key, span)):
        return subsets.on(data, part)
    if not isinstance(key, Data) or key.rows is None:
        if is_grouped(data.rows) and isinstance(key, CONSTANTS) and data.shape != "frame":
            chosen = each_column(data, "item", span, as_node(key, span))
            return Data(None, chosen.columns, "value")
        if isinstance(key, Items | Unknown):
            return subsets.on(data, subsets.unknown_rows(data.rows, as_node(key, span), span))
        return _order_statistic(data, key, span) or subsets.row_at(data, key, span)
    if is_mask(key):
        if key.shape == "frame" and data.shape == "frame" and len(key.columns) > 1:
            return combine("if", [key, data], span)
        return subsets.on(data, subsets.where(data.rows, key, span, data.shape != "frame"))
    if is_grouped(data.rows) and not is_grouped(key.rows):
        return look_up(data, key, span, is_whole=data.shape == "frame" and data.library == "pandas")
    if key.shape == "index":
        taken = subsets.on(data, subsets.portion(data.rows, key.rows, span))
        taken.one_row = key.one_row
        return taken
    if key.one_row:  # a list of row numbers, from code that was not followed
        return subsets.on(data, subsets.unknown_rows(data.rows, Map(span=span, op="index"), span))
    return subsets.on(data, subsets.where(data.rows, key, span))


def _order_statistic(data: Data, position: Value, span: Span) -> Data | None:
    """The middle or another fixed place of sorted values is a quantile."""
    node = only_node(position)
    is_sorted = getattr(data.rows, "how", "") == "sorted" and data.shape == "column"
    is_sorted &= not getattr(only_node(data), "opaque", False)
    if isinstance(position, int) and (order := getattr(data.rows, "keys", ())):
        is_sorted &= plain(order[0]) is only_node(data)  # else it is the first or the latest row
    if (
        not is_sorted
        or isinstance(position, str)
        or data.rows is None
        or (node and subsets.counter_offset(node))
    ):
        return None
    keys = tuple(data.context.keys.values()) if data.context else ()
    inputs = (merged(data, span),)
    middle = Statistic(
        span=span, inputs=inputs, function="quantile", learned_from=data.rows, keys=keys
    )
    return Data(None, {"": middle}, "value")


def split_key(key: Value) -> tuple[Value, Value]:
    if isinstance(key, Items) and key.kind == "tuple" and key.items:
        return key.items[0], key.items[1] if len(key.items) > 1 else Bounds()
    return key, Bounds()


def is_everything(key: Value) -> bool:
    return isinstance(key, Bounds) and key.lower in (None, 0) and key.upper is None


def located(indexer: Indexer, key: Value, span: Span) -> Data:
    if isinstance(key, Bounds) and indexer.by_position and indexer.data.library == "pandas":
        return take_rows(indexer.data, key, span)
    row_key, column_key = split_key(key)
    data = indexer.data
    if is_everything(row_key) and _is_fold(column_key) and data.library != "pandas":
        row_key, column_key = column_key, row_key  # it holds a column for each example
    if (
        is_grouped(data.rows)
        and len(data.index) > 1
        and getattr(known(column_key), "one_row", False)
    ):
        row_key, column_key = as_data(key, span), Bounds()  # two levels of the index
    if isinstance(row_key, str) and is_everything(column_key) and _is_correlations(data):
        row_key, column_key = Bounds(), row_key
    if isinstance(row_key, str) and len(data.index) > 1 and not is_grouped(data.rows):
        row_key = combine(
            "==", [data.like(dict(islice(data.index.items(), 1)), "column"), row_key], span
        )
    if not is_everything(row_key):
        data = take_rows(data, row_key, span, by_label=not indexer.by_position)
    data = take_columns(data, column_key, span, indexer.by_position)
    is_mirrored = any(isinstance(each, Bounds) and each.step == -1 for each in listed(key)[1:])
    return each_column(data, "flip", span) if is_mirrored and data.shape != "frame" else data


def _is_fold(key: Value) -> bool:
    rows = key.rows if isinstance(key, Data) and key.shape == "index" else None
    return isinstance(rows, Side | Portion) or (isinstance(rows, Filtered) and rows.ends is None)


def _is_correlations(data: Data) -> bool:
    """A square table, in which a name's row holds what its column does."""
    nodes = (first_operand(each) for each in data.columns.values())
    return data.shape == "frame" and any(getattr(each, "function", "") == "corr" for each in nodes)


def _at_end(data: Data, key: Value) -> Data | None:
    """`[:, -1]` and `[:, :-1]`, or `[:, 0]` and `[:, 1:]`, undo putting one column at an end."""
    ends = (key.lower or 0, key.upper) if isinstance(key, Bounds) else key
    is_last = data.last_column == next(reversed(data.columns), "")
    if ends in (0, (1, None)):
        name = data.first_column
    else:
        name = data.last_column if is_last and ends in (-1, (0, -1)) else None
    if name is None or name not in data.columns or len(data.columns) < 2:
        return None
    if isinstance(key, int):
        return data.like({name: data.columns[name]}, "column")
    rest = data.like({each: node for each, node in data.columns.items() if each != name})
    rest.dropped |= {name}
    return rest


def take_columns(data: Data, key: Value, span: Span, by_position: bool) -> Data:
    key = known(key)
    if isinstance(key, Data) and data.shape == "column":
        return selection.chosen_with(data, [selection.choice_behind(key, span)], span).like()
    if data.shape == "column" and isinstance(key, Bounds) and not is_everything(key):
        return each_column(data, "field", span, opaque=True)  # a part of each row's sequence
    if is_everything(key) or key is None or data.shape in ("column", "value"):
        return data.like()
    if isinstance(key, Membership):
        key = _of_items(selection.column_names(data), key, span)
    if by_position and (end := _at_end(data, key)) is not None:
        return end
    names = names_of(data)
    if by_position and len(names) == len(data.columns) and data.certainty == "exact":
        if isinstance(key, int | Bounds) and len(names) > 1:
            return selection.select(data, _of_items(Items(list(names)), key, span), span)
        if isinstance(key, int):
            return data.like(shape="column")
        if isinstance(key, Items) and not key.open and len(places_in(key)) == len(key.items):
            picked = [_of_items(Items(list(names)), place, span) for place in key.items]
            return selection.select(data, Items(picked), span)
    if isinstance(key, int):
        return data.like({f"[{key}]": column_at(data, key, span)}, "column")
    if by_position and len(listed(key)) == 1 and isinstance(only := listed(key)[0], int):
        return data.like({f"[{only}]": column_at(data, only, span)}, "frame")
    if (
        (by_position or isinstance(key, Bounds))
        and data.rows is not None
        and (places := places_in(key))
    ):
        chosen = some_columns(data)
        chosen.columns |= {f"[{at}]": column_at(data, at, span) for at in places}
        return chosen
    is_named = bool(listed(key)) and all(isinstance(each, str) for each in listed(key))
    if isinstance(key, Bounds) or (by_position and not isinstance(key, Data) and not is_named):
        return some_columns(data)
    return selection.select(data, key, span)
