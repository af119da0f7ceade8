"""Operations within each row."""

from dataclasses import replace

from leaklint.lineage.names import names_a_label
from leaklint.lineage.nodes import Constant, Map, Node, Statistic
from leaklint.lineage.predicates import SPLITS_TEXT, first_operand, is_op
from leaklint.lineage.rows import Table, is_grouped
from leaklint.python.attributes import ACCESSOR, JOINED_TEXT
from leaklint.python.behaviours.times import timestamp
from leaklint.python.columns import column, mark_time, merged, unnamed
from leaklint.python.computing import (
    aggregate,
    combine,
    each_column,
    group_of_turn,
    look_up,
    nearby,
)
from leaklint.python.conversion import (
    as_data,
    as_name,
    data_in,
    known,
    length,
    listed,
    only_node,
    scalar,
)
from leaklint.python.decisions import note_printed
from leaklint.python.operators import binary, holds_fitted, resolve
from leaklint.python.scoring import count_rounds
from leaklint.python.selection import assign, select
from leaklint.python.state import Call, behaviour
from leaklint.python.subsets import among, reworked
from leaklint.python.values import (
    CONSTANTS,
    AnyColumn,
    Context,
    Data,
    Entries,
    External,
    Indexer,
    Instance,
    Items,
    Length,
    Membership,
    Perhaps,
    Range,
    Unknown,
    Value,
    is_coefficients,
)


@behaviour
def same(call: Call) -> Value:
    """Returns its data unchanged, as far as lineage goes."""
    value = known(call.get("data"))
    if isinstance(value, Items) and all(isinstance(item, str) for item in value.items):
        return Items(list(value.items), value.kind, value.open)
    if isinstance(value, CONSTANTS):
        return value
    result = call.data.like()
    result.library = call.option("gives", result.library if result.library != "records" else "")
    return result


@behaviour
def first_argument(call: Call) -> Value:
    return call.get("data")


@behaviour
def nothing(call: Call) -> Value:
    note_printed(call.run, [*call.arguments, *call.keywords.values()])  # such as to a log
    return call.unknown()


@behaviour
def constant(call: Call) -> Value:
    return call.spec.options["value"]


@behaviour
def elementwise(call: Call) -> Value:
    values = [v for v in (*call.arguments, *call.keywords.values()) if not isinstance(v, External)]
    if not values or all(isinstance(value, CONSTANTS) for value in values):
        return call.unknown()
    is_operator = call.op in ("+", "-", "*", "/", "==", "!=") or any(map(is_coefficients, values))
    if is_operator and len(values) > 1:
        return binary(call.run, call.op, values[0], values[1], call.span)
    if isinstance(values[0], Unknown) and call.spec.takes["data"] == (0, ""):
        is_label = values[0].origin == "argument" and names_a_label(values[0].name)
        values[0] = as_data(values[0], call.span) if is_label else known(values[0])
    result = combine(call.op, values, call.span)
    if result.library == ACCESSOR or (result.library == JOINED_TEXT and call.op in SPLITS_TEXT):
        result.library = ""
    if call.keywords.get("expand") is True:  # a column for each part of a text
        return result.like({unnamed(): merged(result, call.span)}, "frame")
    return result


@behaviour
def cast(call: Call) -> Value:
    value = known(call.get("data"))
    if not call.arguments:
        return 0
    if isinstance(value, int | float) and abs(value) < 1e18:
        return int(value) if call.op == "int" else value
    if isinstance(value, Unknown) and not value.by_key:
        return value
    if not isinstance(value, Data | Unknown | Items):
        return value if isinstance(value, str) and call.op == "str" else call.unknown()
    wanted = call.get("type")
    if isinstance(wanted, str) and wanted.startswith(("datetime", "timestamp", "date")):
        return timestamp(call)
    if (given := call.keywords.get("categories")) is not None:  # before pandas 0.25
        return combine("categories", [call.data, given], call.span)
    if (fixed := only_node(wanted)) is not None and getattr(fixed, "op", "") == "categories":
        return each_column(call.data, "categories", call.span, fixed)
    kind = wanted.name if isinstance(wanted, External) else wanted or call.op
    is_whole = isinstance(kind, str) and kind.rpartition(".")[2].lower().startswith("int")
    whole = [Constant(span=call.span, value="int")] if is_whole else []
    result = each_column(call.data, "cast", call.span, *whole)
    for node in result.columns.values() if kind == "category" else ():
        assert isinstance(node, Map)
        node.is_categorical = True
    return result


def _rows_of_size(call: Call) -> Data | None:
    sizes = [each for value in (*call.arguments, *call.keywords.values()) for each in listed(value)]
    size = next((node for node in map(only_node, sizes) if isinstance(node, Length)), None)
    return None if size is None else Data(size.of, {}, "column", library="array")


def _single_nodes(value: Value) -> list[Node]:
    return list(value.columns.values()) if isinstance(value, Data) and value.rows is None else []


@behaviour
def random(call: Call) -> Value:
    sized = _rows_of_size(call)
    shaped_by = [
        node for value in call.arguments for node in nearby(_single_nodes(value), Statistic)
    ]
    node = Map(span=call.span, inputs=tuple(shaped_by), op="random")
    if shaped_by and sized is None:
        return scalar(node)
    if sized is None and (call.arguments or "size" in call.keywords):
        rows = Table(span=call.span, origin="literal")
        return Data(rows, {unnamed(): Map(span=call.span, rows=rows, op="random")}, "unknown")
    if sized is None or sized.rows is None:
        return scalar(node)
    return sized.like({"": sized.rows.derived.setdefault(("random", call.run.next_draw()), node)})


@behaviour
def blank(call: Call) -> Value:
    """A new array, which is usually filled in later."""
    like = known(call.get("data"))
    sized = like if isinstance(like, Data) and like.rows else _rows_of_size(call)
    node = Constant(span=call.span, value=call.spec.options.get("value"))
    if call.get("fill") is not None:
        return Data(
            sized.rows if sized else None,
            {"": merged(as_data(call.get("fill"), call.span), call.span)},
            "column",
        )
    return Data(sized.rows if sized else None, {"": node}, "column", library="array")


@behaviour
def literal(call: Call) -> Value:
    return as_data(call.get("data"), call.span)


@behaviour
def size(call: Call) -> Value:
    value = call.get("data")
    count_rounds(call.run, value)
    if isinstance(value, Instance):
        found = call.run.method(value, "__len__", [], {}, call.span)
        return call.unknown() if found is value else found
    if (
        isinstance(value, Items)
        and not value.open
        and value.kind != "dataset"
        and not any(isinstance(item, AnyColumn | Perhaps) for item in value.items)
    ):
        return len(value.items)
    if isinstance(value, Entries) and holds_fitted(value):
        return len(value.items)
    if isinstance(value, Items) and value.kind == "dataset":
        value = value.items[0]
    if isinstance(value, Unknown) and known(value) is value and value.origin != "other":
        value = call.data
    value = known(value)
    if not isinstance(value, Data) or value.rows is None:
        return call.unknown()
    if value.one_row:
        return each_column(value, "length", call.span)
    is_own_group = call.run.is_in_row and group_of_turn(value.rows) is not None
    if is_own_group or (value.context is not None and value.context.keys):
        return aggregate(value.like({"": merged(value, call.span)}, "column"), "count", call.span)
    return length(value.rows, call.span)


@behaviour
def shape(call: Call) -> Value:
    count_rounds(call.run, call.data)
    rows = call.data.rows
    height = length(rows, call.span) if rows else call.unknown()
    return Items([height, call.unknown(), call.unknown()], "shape")


@behaviour
def accessor(call: Call) -> Value:
    result = call.data.like()
    if call.op == "dt":
        for node in result.columns.values():
            mark_time(node)
    result.library = ACCESSOR
    return result


@behaviour
def indexer(call: Call) -> Value:
    return Indexer(call.data, by_position=call.flag("by_position"))


@behaviour
def between(call: Call) -> Value:
    inclusive = call.get("inclusive", "both")
    ops = (
        ">=" if inclusive in ("both", "left", True) else ">",
        "<=" if inclusive in ("both", "right", True) else "<",
    )
    tests = [
        combine(op, [call.data, call.get(end)], call.span)
        for op, end in zip(ops, ("left", "right"), strict=True)
    ]
    return combine("and", tests, call.span)


@behaviour
def is_in(call: Call) -> Value:
    subject, values = call.get("data"), known(call.get("values"))
    if isinstance(subject, Items):
        names = [name for name in map(as_name, listed(values)) if name]
        return Membership(names) if isinstance(values, Items) else call.unknown()
    data = call.data
    if not isinstance(values, Data) or values.rows is None or is_grouped(values.rows):
        return combine(
            "in",
            [data, Items(list(call.arguments[1:])) if len(call.arguments) > 2 else values],
            call.span,
        )
    if values.shape == "index" and data.shape == "index":
        return among(data, values, call.span)
    present = values.like(shape="column")
    present.context = Context({"": merged(values, call.span)}, collapses=True)
    found = look_up(aggregate(present, "any", call.span), data, call.span)
    return each_column(found, "in", call.span)


@behaviour
def choose(call: Call) -> Value:
    """`where(test, a, b)`. With a test alone, the positions at which it holds."""
    if call.get("then") is None and len(call.arguments) < 2:
        return Items([call.data], "tuple")
    return combine("if", [call.get("data"), call.get("then"), call.get("otherwise")], call.span)


@behaviour
def keep_where(call: Call) -> Value:
    data = call.data
    test = resolve(call.get("test"), data)
    if not isinstance(test, Data | Unknown):
        test = call.run.call(test, [data], {}, call.span)
    test = combine("not", [test], call.span) if call.spec.short_name == "mask" else test
    return combine("mask", [data, test, call.get("other")], call.span)


@behaviour
def fill(call: Call) -> Value:
    data, method = call.data, call.get("method")
    if isinstance(method, str):
        return call.run.method(
            data,
            "bfill" if method.startswith("b") else "ffill",
            [],
            {"axis": call.get("axis")},
            call.span,
        )
    value = resolve(call.get("value", call.spec.options.get("value")), data)
    names = call.get("subset")
    if names is not None:
        value = Entries(dict.fromkeys(map(as_name, listed(names)), value))
    if isinstance(value, Entries) and data.shape != "column":
        result = data.like()
        for name, each in value.items.items():
            filled = combine("fill", [column(data, str(name), call.span), each], call.span)
            assign(result, name, filled, call.span)
        return result
    if data.columns and all(map(_has_no_gaps, data.columns.values())):
        return data.like()
    result = combine("fill", [data, value], call.span)
    if data.context is not None and data.context.collapses:
        result.context = None
    return result


def _has_no_gaps(node: Node) -> bool:
    """Whether a named column was just imputed, or filled with one number for all rows."""
    if is_op(node, "apply") and not node.wide:
        return getattr(node.inputs[-1], "leaves_no_gaps", False)
    if node.wide or not is_op(node, "fill") or node.inputs[-1].rows is not None:
        return False
    filler = first_operand(node.inputs[-1])
    return isinstance(filler, Statistic) and filler.rows is None and not filler.keys


@behaviour
def map_values(call: Call) -> Value:
    """`map`, `replace` and their kin: a function of each value, or a table to look it up in."""
    data, how = call.data, known(call.get("mapping"))
    if call.flag("replaces") and listed(how) and all(map(_is_infinite, listed(how))):
        return data.like()  # a guard that changes no finite value
    new = call.arguments[2] if len(call.arguments) > 2 else call.keywords.get("value")
    if call.flag("replaces") and getattr(how, "one_row", False) and data.shape == "frame":
        how = call.unknown()  # one cell's value is sought in every row, and says nothing of them
    if call.flag("replaces") and isinstance(how, Data) and how.one_row and any(data_in(new)):
        return combine("if", [combine("==", [data, how], call.span), new, data], call.span)
    is_numbering = isinstance(new, Range) or getattr(new, "shape", "") == "index"
    if (
        call.flag("replaces")
        and is_numbering
        and data.shape == "column"
        and (codes := as_encoder(how))
    ):
        return each_column(data, "apply", call.span, codes)
    if call.flag("replaces") and isinstance(new, Data) and new.rows is None:
        if isinstance(how, External) and how.name.lower().endswith(".nan"):
            return combine("fill", [data, new], call.span)
        if isinstance(how, Entries) and data.shape == "frame":
            names, result = Items(list(how.items)), data.like()
            replaced = combine("map", [select(data, names, call.span), new], call.span)
            assign(result, names, replaced, call.span)
            return result
    if call.flag("replaces") and isinstance(how, Data) and isinstance(new, Data) and new.rows:
        found, default = look_up(new, data, call.span), call.keywords.get("default")
        return found if default is None else combine("fill", [found, default], call.span)
    if isinstance(how, Data) and how.rows is not None and not call.flag("replaces"):
        return look_up(how, data, call.span)
    is_table = isinstance(how, Entries) or (isinstance(how, Data) and data.shape != "frame")
    if is_table and any(each.rows for each in data_in(how)):
        return look_up(as_data(how, call.span), data, call.span)
    if isinstance(how, Entries) and any(data_in(how)):
        return combine("map", [data, scalar(merged(as_data(how, call.span), call.span))], call.span)
    if isinstance(how, Entries) and not how.open:
        pairs = [(k, v) for k, v in how.items.items() if isinstance(v, CONSTANTS)]
        table = Constant(span=call.span, value=tuple(sorted(pairs, key=repr)))
        # Words for words only respell some values, and leave the others as they are.
        is_respelled = call.flag("replaces") and all(isinstance(v, str) for _, v in pairs)
        return each_column(data, "respell" if is_respelled else "map", call.span, table)
    if call.flag("replaces") or isinstance(how, Unknown | Data | Entries):
        return combine(
            "map", [data, how, *call.arguments[2:], call.keywords.get("value")], call.span
        )
    return for_each_row(call, data, how)


def as_encoder(listing: Value) -> Statistic | None:
    """The distinct values of a column, once each is given a number."""
    node = only_node(listing)
    if not isinstance(node, Statistic) or node.kind != "encoder":
        return None
    return replace(node, negligible=False, keys=())


def _is_infinite(value: Value) -> bool:
    node = only_node(value)
    if node is not None and is_op(node, "neg"):
        value = getattr(node.inputs[0], "value", None)
    name = value.name if isinstance(value, External) else value
    return name in ("numpy.inf", "math.inf")


def for_each_row(call: Call, data: Data, function: Value) -> Data:
    row = reworked(data, "one by one", call.span) if data.shape == "column" else data.like()
    row.one_row, row.context = data.rows is not None, None
    extra = listed(call.keywords.get("args"))
    named = {
        k: v
        for k, v in call.keywords.items()
        if k not in ("axis", "args", "func", "na_action", "return_dtype")
    }
    with call.run.in_row():
        result = known(call.run.call(function, [row, *extra], named, call.span))
    if isinstance(result, Items | Entries) and any(data_in(result)):
        result = as_data(result, call.span)
    if not isinstance(result, Data) or result.rows is None:
        inputs = [data, result] if isinstance(result, Data) else [data]
        result = combine("map", inputs, call.span, opaque=data.shape == "frame")
    whole = result.like()
    whole.rows, whole.one_row = data.rows, data.one_row
    return whole


@behaviour
def salted_hash(call: Call) -> Value:
    value = known(call.get("data"))
    node = only_node(value)
    if isinstance(value, int | float) or getattr(node, "op", "") in ("length", "*", "/", "//", "%"):
        return elementwise(call)
    return combine("salted-hash", [value], call.span)


@behaviour
def module(call: Call) -> Value:
    """An object, such as a connection, whose methods are the functions of a module."""
    return External(call.option("module"))


@behaviour
def as_list(call: Call) -> Value:
    """The same values as a plain list, for which `+` stacks."""
    result = call.data.like()
    is_rows = result.shape == "column" or (result.library == "array" and result.shape != "index")
    if is_rows and not result.one_row and not is_grouped(result.rows):
        result.library = "records"
    return result


@behaviour
def reshape(call: Call) -> Value:
    """`reshape(1, -1)` shows that an array holds the values of one sample."""
    result, sizes = same(call), listed(Items(call.arguments[1:]))
    is_sample = isinstance(result, Data) and (call.run.journal.serving or not result.one_row)
    if isinstance(result, Data) and is_sample and sizes[:2] == [1, -1]:
        call.run.graph.single_samples += result.columns.values()
    is_runs = len(sizes) == 3 and sizes[0] == -1 and isinstance(sizes[1], int) and sizes[1] > 1
    if is_runs and isinstance(result, Data) and not result.one_row and not result.slid:
        return reworked(result, "bundled", call.span)
    return result


@behaviour
def transpose(call: Call) -> Value:
    result = same(call)
    if isinstance(result, Data):
        result.is_transposed = not call.data.is_transposed
    return result
