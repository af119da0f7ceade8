"""Filters and orders rows."""

import re
from dataclasses import replace

from leaklint.lineage.graph import BEST
from leaklint.lineage.names import names_a_time
from leaklint.lineage.nodes import Constant, Map, Statistic, ancestry
from leaklint.lineage.predicates import is_op
from leaklint.lineage.span import Span
from leaklint.python import ir
from leaklint.python.behaviours.groups import keys_of
from leaklint.python.behaviours.learning import distinct
from leaklint.python.behaviours.rowwise import elementwise, same
from leaklint.python.columns import column, merged, names_of, some_columns
from leaklint.python.computing import combine, each_column, nearby
from leaklint.python.conversion import (
    as_name,
    data_in,
    known,
    listed,
    only_node,
    scalar,
)
from leaklint.python.decisions import decide
from leaklint.python.indexing import some_names, take_rows
from leaklint.python.operators import resolve
from leaklint.python.scoring import scores_in
from leaklint.python.selection import column_names, drop, select
from leaklint.python.source import Code, parse
from leaklint.python.state import Activation, Call, behaviour
from leaklint.python.strings import Written
from leaklint.python.subsets import (
    index_of,
    on,
    portion,
    reworked,
    sliced,
    unknown_rows,
    where,
)
from leaklint.python.unstacking import flagged_parts
from leaklint.python.values import (
    Bounds,
    Context,
    Data,
    Deferred,
    Function,
    Items,
    Length,
    Method,
    Partial,
    Scope,
    Unknown,
    Value,
)
from leaklint.workspace import Chunk, Unreadable

TEXTS = (str, Written)
MOST_CANDIDATES = 8


class _Quoted(Code):
    """Code inside a string. All of it stands at the call that holds the string."""

    def __init__(self, text: str, span: Span) -> None:
        super().__init__(span.path, Chunk(text))
        self.span = lambda start, end: span


def _quoted_test(call: Call, data: Data, text: str) -> Value:
    """Evaluate the text of `query`, or of a Spark filter, whose bare names are columns."""
    run = call.run
    text = re.sub(r"(?<![<>=!])=(?!=)", "==", " ".join(text.split()))
    text = re.sub(r"\b(AND|OR|NOT|IN)\b", lambda word: word[0].lower(), text)
    text = re.sub(
        r"['\"]?\{(\w+)\}['\"]?",
        r"@\1",
        text.replace("`", "").replace("&", " and ").replace("|", " or "),
    )
    bare = set(re.findall(r"(?<![@\w.'\"])[A-Za-z_]\w*", re.sub(r"'[^']*'|\"[^\"]*\"", "", text)))
    try:
        (statement,) = parse(code := text.replace("@", ""))
    except (Unreadable, ValueError):
        return call.unknown()
    if not isinstance(statement, ir.Assign):
        return call.unknown()
    outer = run.here
    names: dict[str, Value] = {
        name: column(data, name, call.span)
        for name in bare - {"and", "or", "not", "in", "True", "False"}
    }
    run.here = Activation(Scope(names, outer.scope.module, outer.scope), _Quoted(code, call.span))
    try:
        return run.evaluate(statement.value)
    finally:
        run.here = outer


def _matching(call: Call) -> Data:
    """Keep the columns that `like` or `regex` may match. Only plain alternatives are read."""
    pattern, kept = call.keywords.get("regex", call.keywords.get("like")), some_columns(call.data)
    parts = [each.removesuffix(".*") for each in (as_name(pattern) or "{").split("|")]
    if not all(re.fullmatch(r"[\w ]+", part) for part in parts):
        return kept
    # A dummy column's name starts with that of the column that it codes.
    names = (name for name in names_of(kept) if name.isidentifier())
    others = [n for n in names if not any(part in n or part.startswith(n) for part in parts)]
    return drop(kept, Items([*others]), call.span)


@behaviour
def filter_(call: Call) -> Value:
    data, span = call.data, call.span
    tests = call.arguments[1:] or [call.keywords.get("expr", call.keywords.get("condition"))]
    is_text = isinstance(tests[0], str) and not call.flag("or_columns")
    if not is_text and not isinstance(tests[0], Deferred | Data) and data.library != "spark":
        if call.flag("or_columns") and isinstance(
            names := tests[0] or call.keywords.get("items"), Items
        ):
            return select(data, names, span)
        return _matching(call) if call.flag("or_columns") and not data.context else data.like()
    for test in tests:
        mask = _quoted_test(call, data, test) if isinstance(test, str) else resolve(test, data)
        if data.rows is not None:
            rows = (
                where(data.rows, mask, span)
                if isinstance(mask, Data)
                else unknown_rows(data.rows, Map(span=span, op="index"), span)
            )
            data = on(data, rows)
    return data


@behaviour
def drop_gaps(call: Call) -> Value:
    """Rows with a gap are few, unless they are the part of a stack that has no label."""
    data, names = same(call), listed(call.keywords.get("subset"))
    if not isinstance(data, Data) or data.rows is None or len(names) != 1:
        return data
    test = combine("notnull", [select(data, names[0], call.span)], call.span)
    parts = flagged_parts(data.rows, merged(test, call.span), wanted=True)
    return data if parts is None else on(data, portion(data.rows, parts, call.span))


@behaviour
def evaluate(call: Call) -> Value:
    text = call.get("text")
    return (
        _quoted_test(call, call.data, text)
        if isinstance(text, str) and "=" not in text
        else call.data.like()
    )


@behaviour
def take(call: Call) -> Value:
    place = call.get("rows")
    if place in (0, -1) and (ends := _one_of_each_group(call.data, place, call.span)):
        return ends
    return (
        some_columns(call.data)
        if call.is_across
        else take_rows(call.data, call.get("rows"), call.span)
    )


def _one_of_each_group(data: Data, place: Value, span: Span) -> Data | None:
    context = data.context
    if data.rows is None or context is None or not context.keys or context.reach is not None:
        return None
    if not context.collapses and data.shape != "frame":
        return None
    ends = on(data, unknown_rows(data.rows, Constant(span=span, value=place), span))
    ends.context = None
    return reworked(ends, "deduplicated", span, tuple(context.keys.values()))


@behaviour
def head(call: Call) -> Value:
    data, count = call.data, call.get("count", 5)
    place = -1 if call.flag("from_end") else 0
    if count == 1 and (ends := _one_of_each_group(data, place, call.span)):
        return ends
    if data.context is not None and data.context.collapses:
        data = data.like()
        data.context = None
    rest = only_node(count)
    if call.flag("from_end") and rest and is_op(rest, "-") and isinstance(rest.inputs[0], Length):
        return sliced(data, Bounds(scalar(rest.inputs[1])), call.span)
    if call.flag("from_end"):
        start = -count if isinstance(count, int) else combine("neg", [count], call.span)
        return sliced(data, Bounds(start), call.span)
    return sliced(data, Bounds(None, count), call.span)


def _ranked(call: Call, names: Items) -> Items:
    """Names that are sorted by a statistic carry that statistic."""
    key = call.keywords.get("key")
    if (
        not isinstance(key, Function | Method | Partial)
        or not names.items
        or not isinstance(names.items[-1], str)
    ):
        return names
    merit = call.run.call(key, [names.items[-1]], {}, call.span)
    nodes = [node for data in data_in(merit) for node in data.columns.values()]
    learned = [
        replace(each, kind="selection") for each in nearby(nodes, Statistic) if each.kind != "score"
    ]
    if not learned:
        return names
    return some_names(
        names, scalar(Map(span=call.span, inputs=tuple(learned), op="rank")), call.span
    )


def _by_score(call: Call, results: Items) -> Items | None:
    key, graph = call.keywords.get("key"), call.run.graph
    if not graph.scores or not results.items or any(each.rows for each in data_in(results)):
        return None
    merits = results.items
    if isinstance(key, Function | Partial):
        merits = [call.run.call(key, [each], {}, call.span) for each in merits[:MOST_CANDIDATES]]
    decided = len(graph.decisions)
    decide(call.run, merits, BEST, call.span, is_kept=False)
    if len(graph.decisions) == decided:
        return None
    ranked = results if call.flag("in_place") else Items(list(results.items), open=results.open)
    ranked.ranked_at = call.span
    return ranked


@behaviour
def sort(call: Call) -> Value:
    value = known(call.get("data"))
    if isinstance(value, Items) and not call.keywords and not value.open:
        texts = [item for item in value.items if isinstance(item, str) and type(item) in TEXTS]
        value = Items([*sorted(texts)]) if len(texts) == len(value.items) else value
    if isinstance(value, Items) and (results := _by_score(call, value)) is not None:
        return results
    if isinstance(value, Items) and not any(each.rows for each in data_in(value)):
        return _ranked(call, Items(list(value.items), "list", value.open or any(data_in(value))))
    if not isinstance(value, Data | Unknown | Items):
        return Items([call.unknown()], open=True)
    if isinstance(value, Items) and value.kind == "iterator":
        return value
    data = call.data.like()
    if call.is_across:
        data.first_column = data.last_column = None
    if isinstance(call.get("data"), Items) and data.shape == "frame":
        data.library = "records"
    if isinstance(bucket := call.get("data"), Items) and bucket.keys:
        data.context = Context({"": bucket.keys[0]})
    by = [each for value in call.arguments[1:] for each in listed(value)] or listed(call.get("by"))
    if isinstance(key := call.keywords.get("key"), Function | Partial):
        row = on(data, data.rows)
        row.one_row = True
        by = listed(call.run.call(key, [row], {}, call.span))
    keys = keys_of(call, data, [each for each in by if not isinstance(each, int | None)])
    keys = keys or (dict(data.index) if call.flag("by_index") else {})
    if data.rows is None and len(data.columns) > 1:
        # The order of a small table, such as one of importances, carries what it is sorted by.
        decide(call.run, [data.like(keys)], BEST, call.span, is_kept=False)
        return each_column(data, "ordered", call.span, *keys.values(), opaque=True)
    result = reworked(data, "sorted", call.span, tuple(keys.values()))
    ascending = listed(call.keywords.get("ascending", True))[-1]
    descends = ascending is False or any(
        listed(call.keywords.get(k, False))[-1] is True for k in ("descending", "reverse")
    )
    last = next(reversed(keys), "date" if call.flag("by_index") else "")
    is_time = names_a_time(last) or (
        last in keys and any(getattr(n, "is_time", False) for n in ancestry([keys[last]]))
    )
    if descends and is_time:
        result = reworked(result, "reversed", call.span)
    if call.flag("in_place") and isinstance(value, Data):
        value.become(result)
    return result


@behaviour
def order_of(call: Call) -> Value:
    """`argsort`, whose first or last entry is the winner if it ranks scores."""
    order = elementwise(call)
    if not isinstance(order, Data) or order.rows is not None or not scores_in([order]):
        return order
    decide(call.run, [call.get("data")], BEST, call.span, is_kept=False)
    return each_column(order, "ordered", call.span)


@behaviour
def top(call: Call) -> Value:
    data = call.data
    decide(call.run, [data], BEST, call.span, is_kept=call.get("count") == 1)
    if data.rows is None:
        by = call.arguments[2] if len(call.arguments) > 2 else call.keywords.get("columns")
        data = select(data, Items([by]), call.span) if isinstance(by, str) else data
        return each_column(data, "ordered", call.span, merged(data, call.span), opaque=True)
    return take_rows(data, Unknown("rows", call.span), call.span)


@behaviour
def deduplicate(call: Call) -> Value:
    data = call.data
    if data.shape == "column" and call.flag("or_values"):
        return distinct(call)
    subset = keys_of(call, data, call.get("subset"))
    return reworked(data, "deduplicated", call.span, tuple(subset.values()))


@behaviour
def repeated_rows(call: Call) -> Value:
    data = call.data
    keys = data.columns if data.shape == "column" else keys_of(call, data, call.get("subset"))
    mask = Map(span=call.span, rows=data.rows, inputs=tuple(keys.values()), op="duplicated")
    return data.like({"": mask}, "column")


@behaviour
def one_row_each(call: Call) -> Value:
    """`iterrows`, `itertuples` and their kin."""
    data = call.data
    row = data.like()
    row.one_row = data.rows is not None
    if data.one_row and call.spec.short_name == "items" and data.shape != "column":
        return Items(column_names(data).items, "fields", turn=data)
    if not call.flag("with_index"):
        row.library = "records"
        return Items([row], open=True)
    label = index_of(data, call.span)
    label.one_row = row.one_row
    if data.shape == "frame" and call.spec.short_name.endswith("items") and data.rows is not None:
        return Items(column_names(data).items, "fields", turn=data)
    return Items([Items([label, row], "tuple")], "iterator", open=True)


@behaviour
def cross_section(call: Call) -> Value:
    return take_rows(call.data, call.get("key"), call.span)
