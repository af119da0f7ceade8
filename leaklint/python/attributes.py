"""Reading and writing with a dot."""

from collections.abc import Iterator

from leaklint.lineage.names import names_a_label
from leaklint.lineage.nodes import Map, Node
from leaklint.lineage.span import Span
from leaklint.python import imports
from leaklint.python.columns import (
    column,
    is_named,
    merged,
    names_of,
    some_columns,
    unnamed,
)
from leaklint.python.computing import each_column
from leaklint.python.conversion import (
    as_data,
    as_name,
    data_in,
    is_unread_field,
    known,
    only_node,
    table_of,
)
from leaklint.python.dict_items import set_entry
from leaklint.python.item_writing import write_through
from leaklint.python.library import Spec
from leaklint.python.scoring import read_logs
from leaklint.python.selection import assign
from leaklint.python.state import BEHAVIOURS, MISSING, Call, Run
from leaklint.python.values import (
    AnyColumn,
    Class,
    Data,
    Deferred,
    Entries,
    Estimator,
    External,
    Function,
    InCell,
    Instance,
    Items,
    Method,
    Module,
    OneCallable,
    Partial,
    Super,
    Unknown,
    Value,
    is_coefficients,
    is_symbolic,
)

ACCESSOR = "accessor"
JOINED_TEXT = "text"  # all the rows' words in one string


def ancestors(cls: Class) -> Iterator[Value]:
    """Yield a class and its bases, each after the classes that inherit from it."""
    order: list[Value] = []
    pending: list[Value] = [cls]
    while pending:
        each = pending.pop()
        order = [seen for seen in order if seen is not each] + [each]
        if isinstance(each, Class) and len(pending) < 64:
            pending += reversed(each.bases)
    return iter(order)


def external_bases(cls: Class) -> list[str]:
    return [base.name for base in ancestors(cls) if isinstance(base, External | Unknown)]


def class_member(cls: Class, name: str, after: Class | None = None) -> Value:
    if after is None and name in cls.members:
        return cls.members[name]
    for each in ancestors(cls):
        if after is None and isinstance(each, Class) and name in each.members:
            return each.members[name]
        after = None if each is after else after
    return MISSING


def is_enum(cls: Class) -> bool:
    return any(base.startswith("enum.") for base in external_bases(cls))


def record_member(value: Value, name: str) -> Function | None:
    """A method or property of the class that a row was made as."""
    if not isinstance(value, Data) or not value.one_row or value.shape != "frame":
        return None
    member = value.record_of and class_member(value.record_of, name)
    return member if isinstance(member, Function) else None


def _bound(
    run: Run, member: Value, cls: Class, instance: Instance | Data | None, span: Span
) -> Value:
    if not isinstance(member, Function) or "staticmethod" in member.marks:
        return member
    if "classmethod" in member.marks:
        return Partial(member, [cls])
    if instance is not None and member.marks & {"property", "cached_property"}:
        return run.call(member, [instance], {}, span)
    return member if instance is None else Partial(member, [instance])


def _described(run: Run, spec: Spec, owner: Value, span: Span) -> Value:
    return BEHAVIOURS[spec.does](Call(run, spec, [owner], {}, span))


def get_attribute(run: Run, owner: Value, name: str, span: Span) -> Value:
    if isinstance(owner, OneCallable):
        owner = owner.function
    if isinstance(owner, External):
        return imports.external(run, f"{owner.name}.{name}", span)
    if isinstance(owner, Instance | Super):
        instance = owner if isinstance(owner, Instance) else owner.instance
        if owner is instance and name in instance.members:
            return instance.members[name]
        member = class_member(instance.of, name, owner.after if isinstance(owner, Super) else None)
        if member is not MISSING:
            return _bound(run, member, instance.of, instance, span)
        if name == "__class__":
            return instance.of
        if isinstance(fallback := class_member(instance.of, "__getattr__"), Function):
            return run.call(fallback, [instance, name], {}, span)
        return instance.members.setdefault(name, Unknown(name, span, "argument"))
    if name == "value" and isinstance(owner, str | int | float):
        return owner  # a member of an enum stands for its value
    if name == "value" and _is_stored_array(owner):
        return owner  # before h5py 3, this read it
    if isinstance(owner, Function | Class) and name == "__name__":
        return owner.name if isinstance(owner, Class) else owner.definition.name
    if isinstance(owner, Module):
        return imports.member(run, owner, name, span)
    if isinstance(owner, Class):
        member = class_member(owner, name)
        return Unknown(name, span) if member is MISSING else _bound(run, member, owner, None, span)
    if isinstance(owner, Unknown) and owner.estimator is not None:
        owner = owner.estimator
    if is_coefficients(owner):
        return owner
    if isinstance(owner, Estimator):
        spec = run.library.own_member("attribute", name, "estimator")
        if spec is not None:
            return _described(run, spec, owner, span)
        if owner.learned is not None and name.endswith("_"):
            run.journal.inspected.add(owner.learned)
            return Data(None, {"": owner.learned}, "value")
        is_method = run.library.own_member("method", name, "estimator") is not None
        return Method(owner, name) if is_method else owner.settings.get(name, Unknown(name, span))
    owner = owner if is_unread_field(owner, name) else known(owner)
    if isinstance(owner, Unknown):
        spec = run.library.member("attribute", name, "")
        if spec is not None and spec.does == "nothing" and names_a_label(owner.name):
            return Unknown(name, span)  # about the labels, and none of their values
        if (
            spec is None
            or spec.options.get("ambiguous")
            or (owner.members and name in owner.members)
        ):
            return owner.member(name, span)
        owner = table_of(owner) if spec.options.get("whole") else as_data(owner, span)
    if isinstance(owner, Data):
        return _of_data(run, owner, name, span)
    if (
        name in ("data", "label")
        and isinstance(owner, Items)
        and owner.kind == "dataset"
        and owner.items
    ):
        return owner.items[0 if name == "data" else -1]
    if isinstance(owner, Entries) and owner.by_dot:
        return owner.items.get(name, Unknown(name, span))
    if isinstance(owner, Entries) and name == "f":
        return Unknown(name, span, members={str(key): each for key, each in owner.items.items()})
    if isinstance(owner, Items) and run.library.own_member("attribute", name, "list"):
        return owner
    if isinstance(owner, str) and (spec := run.library.own_member("attribute", name, "str")):
        return _described(run, spec, owner, span)
    if isinstance(owner, Items | Entries | str):
        return Method(owner, name)
    if isinstance(owner, Deferred) and name in ("list", "arr"):
        return InCell(owner.compute)
    return owner if isinstance(owner, Deferred) else Unknown(name, span)


def _is_stored_array(value: Value) -> bool:
    if isinstance(value, Unknown):
        return value.origin == "loaded" and not value.is_file and value.element_of is None
    return isinstance(value, Data) and value.library == "array" and not value.one_row


def _of_data(run: Run, data: Data, name: str, span: Span) -> Value:
    if name == "name" and data.shape == "column" and not data.one_row:
        own = next(iter(data.columns)) if len(data.columns) == 1 else ""
        return own if own.isidentifier() else Unknown(name, span)
    if data.record_of and (member := record_member(data, name)):
        return _bound(run, member, data.record_of, data, span)
    spec = run.library.member("attribute", name, data.library)
    if name != "shape":
        read_logs(run, [data])
    if spec is not None and not (name in data.columns and data.shape == "frame"):
        return _described(run, spec, data, span)
    if name == "f" and data.library == "array":
        return data  # whose attributes are the arrays of an archive
    if data.library == ACCESSOR or data.shape in ("column", "value", "index"):
        part = each_column(data, name, span)
        part.library = "" if data.library == ACCESSOR else data.library
        return (
            part if data.library == ACCESSOR or data.one_row else _member_or(run, data, name, part)
        )
    found = column(data, name, span)
    found.view_of = (data, name)
    return found


def _member_or(run: Run, data: Data, name: str, part: Data) -> Value:
    is_summary = name == getattr(only_node(data), "function", "")  # as in scipy's `mode(x).mode`
    is_method = run.library.member("method", name, data.library) and not is_summary
    return Method(data, name) if is_method else part


def set_attribute(owner: Value, name: str, value: Value, span: Span) -> None:
    if isinstance(owner, Instance | Class):
        owner.members[name] = value
    elif isinstance(owner, Entries) and owner.by_dot:
        set_entry(owner, name, value, span)
    elif isinstance(owner, Estimator):
        owner.settings[name] = value
    elif isinstance(owner, Module) and owner.scope is not None:
        owner.scope.names[name] = value
    elif isinstance(data := known(owner), Data):
        if name == "columns":
            rename_all(data, value, span)
        elif name == "index":
            data.index = dict(as_data(value, span).columns) if any(data_in(value)) else {}
        elif name != "name" and data.shape != "column":
            assign(data, name, as_data(value, span), span)
            write_through(data, name, span)
    elif isinstance(owner, Unknown):
        owner.member(name, span)
        assert owner.members is not None
        owner.members[name] = value


def rename_all(data: Data, names: Value, span: Span) -> None:
    """Give every column a name, by position."""
    items = names.items if isinstance(names, Items) and not names.open else []
    texts = [as_name(item) for item in items if not isinstance(item, AnyColumn)]
    if None not in texts and len(items) - 1 == len(texts) == len(names_of(data)):
        # The frame's own names in another spelling: the unnamed ones come last.
        spelled = dict(zip(names_of(data), map(str, texts), strict=True))
        data.dropped |= spelled.keys() - spelled.values()
        data.columns = {spelled.get(key, key): node for key, node in data.columns.items()}
        return
    is_several = len(items) > 1 or not names_of(data)
    is_respelled = is_several and len(items) == len(data.columns) and len(set(texts)) == 1
    if is_respelled and isinstance(items[-1], Unknown) and data.shape == "frame":
        data.become(some_columns(data))  # unknown code has respelled each name
        return
    if not items or len(texts) < len(items) or None in texts:
        data.certainty = "unknown" if not isinstance(names, Items) else data.certainty
        if (not isinstance(names, Items) or names.open) and data.index and data.columns:
            data.columns = {unnamed(): merged(data, span)}
        return
    nodes, data.by_position = list(data.columns.values()), False
    new = [str(text) for text in texts]
    is_mixed = sum(not is_named(key) for key in data.columns) > 1
    is_wide = any(node.wide for node in nodes)
    kept = _computed_under(new, data) if is_wide and any(map(is_symbolic, new)) else {}
    if is_mixed and is_wide:
        inputs = (merged(data, span),)
        data.columns = {
            n: Map(span=span, rows=data.rows, inputs=inputs, op="field", opaque=True) for n in new
        }
    elif is_wide:
        data.columns = {name: column(data, name, span).columns[name] for name in new}
    elif set(new) != set(data.columns):
        if len(nodes) != len(new):
            whole = merged(data, span)
            nodes = [Map(span=span, rows=data.rows, inputs=(whole,), op="field") for _ in new]
        data.columns = dict(zip(new, nodes, strict=True))
    data.columns |= kept
    data.shape = "frame" if data.shape != "value" else data.shape


def _computed_under(names: list[str], data: Data) -> dict[str, Node]:
    """New names that are made from the old ones still say which computed column is which."""
    computed = (name for name in names_of(data) if name and data.columns[name].inputs)
    holders = ((old, [new for new in names if old.lower() in new.lower()]) for old in computed)
    return {min(found, key=len): data.columns[old] for old, found in holders if found}
