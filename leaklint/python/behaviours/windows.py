"""Windows, shifts and fills along the order of the rows."""

from dataclasses import replace
from datetime import timedelta
from math import inf

from leaklint.lineage.amounts import DAY, amount
from leaklint.lineage.nodes import UNKNOWN_DISTANCE, Map, Node, Reach, plain
from leaklint.lineage.predicates import is_op
from leaklint.python.behaviours.groups import keys_of
from leaklint.python.behaviours.times import duration_of
from leaklint.python.columns import mark_time, merged, some_columns
from leaklint.python.computing import combine, each_column, window
from leaklint.python.conversion import as_node, data_in, is_own_file, known, listed, only_node
from leaklint.python.operators import resolve
from leaklint.python.state import Call, behaviour
from leaklint.python.values import Context, Counter, Data, Deferred, Value, WindowSpec

INSTANT = 1e-9  # in days: just before or after a time
UNBOUNDED = 1 << 60


def _is_negative(node: Node) -> bool:
    node = plain(node)
    if isinstance(node, Map) and node.op in ("neg", "*"):
        return (node.op == "neg") != (sum(map(_is_negative, node.inputs)) % 2 == 1)
    return amount(node).base is None and amount(node).offset < 0


def steps(value: Value, call: Call) -> Reach:
    """Read a signed distance. An unknown one is one step, with the sign that the code shows."""
    span = value if isinstance(value, timedelta) else duration_of(value)
    if span is not None:
        return Reach(span / DAY, span / DAY, "days")
    if isinstance(value, int | float):
        return Reach(value, value)
    if isinstance(counter := only_node(value), Counter) and isinstance(counter.first, int):
        return Reach(counter.first, counter.first)
    node = plain(as_node(value, call.span))
    if is_op(node, "neg") and isinstance(ahead := node.inputs[0], Counter) and ahead.last:
        return Reach(-ahead.last, -ahead.last)  # the farthest of the leads that a loop makes
    size = -1 if _is_negative(as_node(value, call.span)) else 1
    return Reach(size, size)


def _is_reversed(data: Data) -> bool:
    turns, rows = 0, data.rows
    while rows is not None and getattr(rows, "how", "") != "sorted":
        turns += getattr(rows, "how", "") == "reversed"
        rows = getattr(rows, "parent", None)
    return turns % 2 == 1


def _along(data: Data) -> Data:
    """Under a descending order, the rows that follow are the earlier ones."""
    result = data.like()
    result.context = context = replace(data.context) if data.context else Context()
    if not context.order and _is_reversed(data):
        context.descending = True
    return result


def _done(result: Data, source: Data) -> Data:
    if source.context is None:
        result.context = None
    return result


def _frame_of(call: Call) -> Reach:
    width = call.get("window")
    if call.flag("expanding"):
        return Reach(-inf, 0)
    if isinstance(width, Reach):
        return width
    is_timed = isinstance(width, str | timedelta)
    size = steps(width, call) if isinstance(width, int | timedelta) or duration_of(width) else None
    length = size.last if size else UNKNOWN_DISTANCE
    unit = size.unit if size else "days" if is_timed else "rows"
    step = INSTANT if unit == "days" else 1
    if call.get("center") is True:
        return Reach(-(length // 2), max((length - 1) // 2, step), unit)
    closed = call.get("closed", "right")
    if (offset := duration_of(call.get("offset"))) is not None:  # where polars starts the window
        end = offset / DAY + length
        return Reach(offset / DAY, end - step * (closed in ("left", "none")), "days")
    if closed in ("left", "neither", "none") or not isinstance(closed, str | None):
        return Reach(-length, -step, unit)
    return Reach(step - length, 0, unit)


@behaviour
def forward_frame(call: Call) -> Value:
    size = call.get("size")
    return Reach(0, size - 1 if isinstance(size, int) else UNKNOWN_DISTANCE)


@behaviour
def rolling(call: Call) -> Value:
    """Opens a window for the aggregate that follows or, with `as`, applies that aggregate."""
    if isinstance(inner := call.get("data"), Deferred):  # polars' `mean().rolling(...)`
        return Deferred(lambda frame: inner.compute(_opened(call, frame)))
    if is_own_file(call.data):
        return each_column(call.data, call.op, call.span)
    return _opened(call, call.data)


def _opened(call: Call, rows: Data) -> Data:
    data = _along(rows)
    assert data.context is not None
    data.one_row = False
    if "as" in call.spec.options:
        return _done(window(data, call.op, _frame_of(call), call.span), rows)
    data.context.reach, data.context.span = _frame_of(call), call.span
    if call.get("group_by") is not None:
        data.context.keys = keys_of(call, data, call.get("group_by"))
    return data


@behaviour
def running(call: Call) -> Value:
    data = call.data
    if call.is_across or data.rows is None or data.one_row:
        return each_column(data, call.op, call.span)
    if call.op == "count" and data.shape == "frame":
        data = data.like({"": Map(span=call.span, rows=data.rows, op="row")}, "column")
    reach = Reach(0, inf) if call.flag("forward") or call.get("reverse") is True else Reach(-inf, 0)
    return _done(window(_along(data), call.op, reach, call.span), data)


def _shifted(call: Call, data: Data) -> Data:
    back = steps(call.get("periods", 1), call)
    sign = 1 if call.flag("forward") else -1
    if (unit := duration_of(call.get("freq"))) is not None:
        back = Reach(back.first * (unit / DAY), back.last * (unit / DAY), "days")
    reach = Reach(sign * back.first, sign * back.last, back.unit)
    return _done(window(_along(data), "shift", reach, call.span), data)


@behaviour
def shift(call: Call) -> Value:
    data = call.data
    if call.is_across or data.rows is None:
        return each_column(data, call.op, call.span)
    moved = _shifted(call, data)
    fallback = resolve(call.get("fill"), data)
    return moved if fallback is None else combine("fill", [moved, fallback], call.span)


@behaviour
def change(call: Call) -> Value:
    data = call.data
    if call.is_across or data.rows is None or data.one_row:
        return each_column(data, call.op, call.span)
    earlier = _shifted(call, data)
    result = combine(call.op, [data, earlier], call.span)
    result.context = earlier.context
    return result


@behaviour
def carry(call: Call) -> Value:
    """Fills gaps from the rows before, after, or on both sides."""
    data = call.data
    if call.is_across or data.rows is None:
        return each_column(data, call.op, call.span)
    is_backward = call.flag("reads_later") and call.get("method") not in ("pad", "ffill")
    reach = Reach(0, inf) if is_backward else Reach(-inf, 0)
    return _done(window(_along(data), call.op if is_backward else "ffill", reach, call.span), data)


@behaviour
def fill_null(call: Call) -> Value:
    """polars: a value, or a strategy."""
    data, strategy = call.data, call.get("strategy")
    if strategy in ("forward", "backward"):
        return call.run.method(data, f"{strategy[0]}fill", [], {}, call.span)
    value = resolve(call.get("value", 0), data)
    if strategy in ("mean", "min", "max"):
        value = call.run.method(data, str(strategy), [], {}, call.span)
    return combine("fill", [data, value], call.span)


@behaviour
def buckets(call: Call) -> Value:
    """`resample` and its kin. A bucket that is stamped with its start holds later rows."""
    data = call.data.like()
    rule = call.get("rule")
    stamp = call.get("on")
    keys = keys_of(call, data, stamp) if stamp is not None else dict(data.index)
    keys = keys or {"": Map(span=call.span, rows=data.rows, op="index")}
    for node in keys.values():
        mark_time(node)
    keys = {
        name: Map(span=call.span, rows=data.rows, inputs=(node,), op="bucket")
        for name, node in keys.items()
    }
    ends_period = isinstance(rule, str) and rule.lstrip("0123456789").split("-")[0] in (
        "M", "ME", "Q", "QE", "A", "Y", "YE", "W", "BM", "BME",
    ) and data.library != "polars"  # fmt: skip
    width = (duration_of(rule) or DAY) / DAY
    is_right = call.get("label", "right" if ends_period else "left") == "right"
    bucket = Reach(-width, 0, "days") if is_right else Reach(0, width, "days")
    outer = data.context.keys if data.context else keys_of(call, data, call.get("group_by"))
    data.context = Context(outer | keys, collapses=True, span=call.span, bucket=bucket)
    return data


def _spec(call: Call) -> tuple[WindowSpec, list[Value]]:
    first = call.arguments[0] if call.arguments else None
    if isinstance(first, WindowSpec):
        return replace(first), call.arguments[1:]
    return WindowSpec(), call.arguments


@behaviour
def window_part(call: Call) -> Value:
    """Spark's `partitionBy`, `orderBy`, `rowsBetween` and `rangeBetween`."""
    spec, arguments = _spec(call)
    name = call.spec.short_name
    arguments = [*arguments, *(call.keywords[k] for k in ("start", "end") if k in call.keywords)]
    values = [each for argument in arguments for each in listed(argument)]
    if name == "partitionBy":
        spec.partition = values
    elif name == "orderBy":
        spec.order = values
    elif len(values) == 2:
        first, last = (
            (-inf if end < 0 else inf) if abs(end) >= UNBOUNDED else end
            for end in (steps(value, call).last for value in values)
        )
        spec.reach = Reach(first, last)
    return spec


@behaviour
def descending(call: Call) -> Value:
    value = call.arguments[0] if call.arguments else None
    if isinstance(value, Deferred):
        return Deferred(value.compute, descending=True)
    return Deferred(
        lambda frame: frame.like(keys_of(call, frame, value), "column"), descending=True
    )


@behaviour
def over(call: Call) -> Value:
    inner, *rest = call.arguments
    if not isinstance(inner, Deferred):
        return inner
    spec = rest[0] if rest and isinstance(rest[0], WindowSpec) else None
    is_spark = spec is not None
    if spec is None:
        partition = [
            each for value in (*rest, call.keywords.get("partition_by")) for each in listed(value)
        ]
        spec = WindowSpec(partition, listed(call.keywords.get("order_by")))

    def compute(frame: Data) -> Value:
        within = frame.like()
        order = tuple(keys_of(call, frame, spec.order).values())
        reach = spec.reach or (Reach(-inf, 0) if order and is_spark else None)
        is_whole = reach is not None and reach[:2] == (-inf, inf)
        within.context = Context(
            keys_of(call, frame, spec.partition),
            reach=None if is_whole else reach,
            order=order,
            descending=call.keywords.get("descending") is True
            or any(getattr(each, "descending", False) for each in spec.order[:1]),
        )
        result = inner.compute(within)
        if not isinstance(result, Data):
            return result
        if result.rows is None:
            node = Map(
                span=call.span, rows=frame.rows, inputs=(merged(result, call.span),), op="same"
            )
            result = frame.like({next(iter(result.columns), ""): node}, "column")
        result.context = frame.context
        return result

    return Deferred(compute)


@behaviour
def smooth(call: Call) -> Value:
    """A filter that reads both ways along a series."""
    data = next((each for v in call.arguments for each in data_in(known(v)) if each.rows), None)
    if data is None or data.shape != "column":
        return data.like() if data else call.unknown()
    if call.keywords.get("two_sided") is False:
        return window(data, "mean", Reach(-UNKNOWN_DISTANCE, 0), call.span)
    return window(data, "smooth", Reach(-UNKNOWN_DISTANCE, UNKNOWN_DISTANCE), call.span)


@behaviour
def convolve(call: Call) -> Value:
    """Only `same` keeps each result at a known place, in the middle of its window."""
    if call.get("mode") == "same":
        return window(call.data, "mean", Reach(-UNKNOWN_DISTANCE, UNKNOWN_DISTANCE), call.span)
    return each_column(call.data, "convolve", call.span, opaque=True)


@behaviour
def slide(call: Call) -> Value:
    width = call.get("window")
    last = (width if isinstance(width, int) else UNKNOWN_DISTANCE) - 1
    return window(call.data, "sequence", Reach(0, last), call.span)


@behaviour
def indicator(call: Call) -> Value:
    """A technical indicator, which reads a series up to and including each row."""
    values = (*call.arguments, *call.keywords.values())
    series = [each for each in map(known, values) if isinstance(each, Data) and each.rows]
    if not series:
        return call.unknown()
    if series[0].shape == "frame":  # which of its columns are read is not known
        return some_columns(series[0])
    return window(
        combine("array", series, call.span), call.op, Reach(-UNKNOWN_DISTANCE, 0), call.span
    )
