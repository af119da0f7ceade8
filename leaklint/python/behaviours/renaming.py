"""Gives columns other names."""

from leaklint.lineage.nodes import Node
from leaklint.lineage.rows import is_grouped
from leaklint.lineage.span import Span
from leaklint.python.attributes import rename_all
from leaklint.python.columns import (
    find,
    is_named,
    merged,
    names_of,
    unnamed,
)
from leaklint.python.conversion import as_name, listed
from leaklint.python.selection import column_names
from leaklint.python.state import Call, behaviour
from leaklint.python.values import (
    AnyColumn,
    Data,
    Entries,
    External,
    Function,
    Items,
    Unknown,
    Value,
    is_symbolic,
)


@behaviour
def name_it(call: Call) -> Value:
    data, name = call.data, as_name(call.get("name"))
    is_table = len(data.columns) > 1 or any(node.wide for node in data.columns.values())
    if data.shape == "frame" and data.library == "spark" and is_table:
        for piece in data.rows.pieces if data.rows and name else ():
            piece.table.aliases.add(str(name))
        return data
    shape = "frame" if call.flag("frame") else data.shape
    return data.like({name: merged(data, call.span)} if name else None, shape)


@behaviour
def rename(call: Call) -> Value:
    data, mapping = call.data, call.get("columns", call.get("mapping"))
    if isinstance(mapping, str) and isinstance(call.get("new"), str):
        mapping = Entries({mapping: call.get("new")})
    if isinstance(mapping, str | Unknown) and data.shape == "column":
        return data.like({as_name(mapping) or "": merged(data, call.span)})
    result = data.like()
    if isinstance(mapping, Function | External) and not is_grouped(data.rows):
        names = [call.run.call(mapping, [n], {}, call.span) for n in column_names(data).items]
        if all(isinstance(n, AnyColumn) or not is_symbolic(as_name(n) or "{") for n in names):
            rename_all(result, Items(names), call.span)
            return result
    if not isinstance(mapping, Entries):
        return result if mapping is None else _renamed_unseen(result, call)
    moved: dict[str, Node] = {}
    for old, value in mapping.items.items():
        old_name, new = as_name(old), as_name(value)
        if isinstance(old, AnyColumn) and new and old in new and new != old:
            moved |= _affixed_rest(data, new.replace(old, "{column}"), call.span)
            result.columns = {key: node for key, node in result.columns.items() if is_named(key)}
            continue
        node = find(data, old_name, call.span) if old_name else None
        if node is None and old == 0 and data.columns:
            old_name, node = list(data.columns.items())[-1]
        if new and old_name and node is not None:
            is_index = old_name in data.index and old_name not in data.columns
            result.columns.pop(old_name, None)
            result.dropped |= {old_name}
            if is_index:
                result.index = {new if k == old_name else k: n for k, n in result.index.items()}
            else:
                moved[new] = node
    result.columns |= moved
    return result


def _renamed_unseen(data: Data, call: Call) -> Data:
    if is_grouped(data.rows) or (
        any(n.inputs for n in data.columns.values()) and call.flag("always")
    ):
        kept = {key: node for key, node in data.columns.items() if key in data.index}
        data.columns = kept | {unnamed(): merged(data, call.span)}
    data.certainty = "unknown"
    return data


@behaviour
def affix(call: Call) -> Value:
    data, text = call.data, as_name(call.get("text")) or "{affix}"
    is_prefix = call.flag("prefix")
    result = data.like(
        {(text + k if is_prefix else k + text): data.columns[k] for k in names_of(data)}
    )
    template = text + "{column}" if is_prefix else "{column}" + text
    result.columns |= _affixed_rest(data, template, call.span)
    return result


def _affixed_rest(data: Data, template: str, span: Span) -> dict[str, Node]:
    """The unnamed columns, under new names that each hold the old one."""
    rest = data.like({k: n for k, n in data.columns.items() if not is_named(k)})
    rest.dropped |= set(names_of(data))
    return {template: merged(rest, span)} if rest.columns else {}


@behaviour
def name_all(call: Call) -> Value:
    result = call.data.like()
    rename_all(result, Items([n for value in call.arguments[1:] for n in listed(value)]), call.span)
    return result


@behaviour
def drop_level(call: Call) -> Value:
    """`agg` names its columns by two levels, which are held here as `column_function`."""
    names, level = call.arguments[0], call.get("level", 0)
    if not isinstance(names, Items) or any(isinstance(each, AnyColumn) for each in names.items):
        return call.unknown()
    parts = [str(name).rpartition("_") for name in names.items]
    return Items([last if level == 0 else first or last for first, _, last in parts])
