"""Makes the instances of the project's classes."""

import re

from leaklint.lineage.span import Span
from leaklint.python.attributes import ancestors, class_member, external_bases, is_enum
from leaklint.python.conversion import as_data, data_in, table_of
from leaklint.python.state import MISSING, Run
from leaklint.python.values import (
    CONSTANTS,
    Class,
    Data,
    Entries,
    Estimator,
    External,
    Function,
    Instance,
    Items,
    Unknown,
    Value,
)

Keywords = dict[str, Value]
_SETS_ATTRIBUTE = re.compile(r"\bself\.\w+(?:, *[\w.]+)* *=(?!=)")


def instantiate(
    run: Run, cls: Class, arguments: list[Value], keywords: Keywords, span: Span
) -> Value:
    bases = external_bases(cls)
    if any(base.endswith("TypedDict") for base in bases):
        return run.call(External("builtins.dict"), arguments, keywords, span)
    if arguments and is_enum(cls):
        return arguments[0]  # a member stands for its value
    instance = run.instances[cls] = Instance(cls)
    for base in bases:
        spec = run.library.function(base)
        if spec is not None and spec.does == "estimator":
            instance.estimator = Estimator(spec, span, made_in=run.loops)
            if "methods" in spec.options and class_member(cls, "__init__") is MISSING:
                return run.call(External(base), arguments, keywords, span)  # it only has hooks
    if isinstance(constructor := class_member(cls, "__init__"), Function):
        run.call(constructor, [instance, *arguments], keywords, span)
        is_plain = all(isinstance(each, (*CONSTANTS, Data)) for each in instance.members.values())
        return (is_plain and _as_record(instance, span)) or instance
    instance.members |= dict(zip(cls.fields, arguments, strict=False)) | keywords
    if isinstance(finish := class_member(cls, "__post_init__"), Function):
        run.call(finish, [instance], {}, span)
    if cls.fields and (row := _as_record(instance, span)) is not None:
        return row
    if any(base.endswith("NamedTuple") for base in bases):
        instance.members["__iter__"] = Items(
            [instance.members.get(each) for each in cls.fields], "tuple"
        )
    return instance


def _as_record(instance: Instance, span: Span) -> Data | None:
    """An object that is made once for each row, from its fields, is that row."""
    fields = instance.members
    whole = fields.get("**")
    if isinstance(whole, Unknown) and whole.element_of is not None:
        whole = table_of(whole)
    if not isinstance(whole, Data) and any(
        each.one_row for f in fields.values() for each in data_in(f, 0)
    ):
        whole = as_data(Entries(dict(fields.items())), span)
    if not isinstance(whole, Data) or not whole.one_row or _keeps_state(instance.of):
        return None
    for piece in whole.rows.pieces if whole.rows and "**" in fields else ():
        piece.table.seen |= {name.lower(): False for name in instance.of.fields}
    record = whole.like(whole.columns, "frame")
    record.record_of = instance.of
    return record


def _keeps_state(cls: Class) -> bool:
    """Whether its methods set attributes, which may be tables or models, after it is made."""
    classes = (each for each in ancestors(cls) if isinstance(each, Class))
    return any(
        _SETS_ATTRIBUTE.search(method.code.text, method.definition.start, method.definition.end)
        for each in classes
        for name, method in each.members.items()
        if isinstance(method, Function) and name not in ("__init__", "__post_init__")
    )
