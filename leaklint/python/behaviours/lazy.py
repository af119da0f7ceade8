"""The column expressions of polars and Spark, which wait for a frame."""

from dataclasses import dataclass

from leaklint.lineage.nodes import Map, Statistic
from leaklint.lineage.span import Span
from leaklint.python.behaviours.queries import run_query
from leaklint.python.behaviours.times import duration_of
from leaklint.python.columns import column, merged
from leaklint.python.computing import aggregate, combine
from leaklint.python.conversion import as_data, length, listed, only_node
from leaklint.python.operators import binary, resolve
from leaklint.python.selection import select
from leaklint.python.state import Call, behaviour
from leaklint.python.strings import joined
from leaklint.python.subsets import sliced
from leaklint.python.values import Bounds, Data, Deferred, External, Items, Unknown, Value


@dataclass(eq=False, slots=True)
class Cases(Deferred):
    """A `when` chain so far. A test without a value yet waits for its `then`."""

    parts: tuple[Value, ...] = ()


def _cases(parts: tuple[Value, ...], span: Span) -> Cases:
    def compute(frame: Data) -> Value:
        values = [resolve(part, frame) for part in parts]
        result = values.pop() if len(values) % 2 else None
        while values:
            then, test = values.pop(), values.pop()
            result = combine("if", [test, then, result], span)
        return result

    return Cases(compute, parts=parts)


@behaviour
def when(call: Call) -> Value:
    """Each of `when`, `then` and `otherwise` adds its arguments to the chain."""
    first, *rest = call.arguments or [None]
    earlier = first.parts if isinstance(first, Cases) else (first,)
    return _cases((*earlier, *rest), call.span)


@behaviour
def across_columns(call: Call) -> Value:
    """A function within each row, in which a string names a column."""
    values = [each for value in call.arguments for each in listed(value)]
    if not values:
        return call.unknown()

    def compute(frame: Data) -> Value:
        inputs = [
            column(frame, value, call.span)
            if isinstance(value, str) and value.isidentifier() and (at == 0 or call.op in NAMED)
            else resolve(value, frame)
            for at, value in enumerate(values)
        ]
        return combine(call.op, inputs, call.span)

    return Deferred(compute)


NAMED = ("fill", "datediff", "greatest", "least", "sum_horizontal", "mean_horizontal", "struct")


@behaviour
def expression_text(call: Call) -> Value:
    text = call.get("text")
    if not isinstance(text, str):
        return call.unknown()
    if (interval := duration_of(text.lower().replace("interval", ""))) is not None:
        return interval
    query = joined(["SELECT ", text, " FROM this"])

    def compute(frame: Data) -> Value:
        found = run_query(call.run, query, call.span, "spark", frame)
        if found is None:
            return call.unknown()
        total = only_node(found)
        if frame.context and isinstance(total, Statistic) and len(total.inputs) == 1:
            return aggregate(frame.like({"": total.inputs[0]}, "column"), total.function, call.span)
        return found.like(shape="column")

    return Deferred(compute)


@behaviour
def session(call: Call) -> Value:
    spark = Unknown("spark", call.span)
    spark.members = {"builder": spark}
    return spark


@behaviour
def row_count(call: Call) -> Value:
    data = call.data
    if data.rows is None:
        return call.unknown()
    if data.context is None:
        return length(data.rows, call.span)
    counted = data.like({"count": Map(span=call.span, rows=data.rows, op="row")}, "frame")
    return aggregate(counted, "count", call.span)


@behaviour
def quantiles(call: Call) -> Value:
    chosen = select(call.data, call.get("names"), call.span)
    return Items([aggregate(chosen, "quantile", call.span)], open=True)


@behaviour
def slice_rows(call: Call) -> Value:
    start, count = call.get("offset"), call.get("length")
    end = count if count is None or start == 0 else binary(call.run, "+", start, count, call.span)
    return sliced(call.data, Bounds(start, end), call.span)


@behaviour
def series(call: Call) -> Value:
    name, values = call.get("name"), call.get("values")
    if not isinstance(name, str):
        name, values = "", name
    data = as_data(values, call.span)
    return data.like({str(name): merged(data, call.span)}, "column")


@behaviour
def user_function(call: Call) -> Value:
    """A UDF gives some value of each row's own arguments."""
    return External("pyspark.sql.functions.struct")


@behaviour
def row_counter(call: Call) -> Value:
    """`int_range(len())` numbers the rows, and tells nothing of how many follow."""
    return Deferred(lambda frame: frame.like({"": Map(span=call.span, op="index")}, "column"))
