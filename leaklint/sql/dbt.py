"""Stands in for dbt: its functions, a project's variables, tags and sources, and its macros."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from leaklint.project.yaml_text import parsed_yaml
from leaklint.sql.rendering import Renderer, Returned
from leaklint.sql.script import REF, SOURCE
from leaklint.sql.template_values import FILTERS, Function, Unknown, items_of, text_of
from leaklint.sql.templates import template
from leaklint.sql.text import Segment
from leaklint.workspace import Unreadable, Workspace


def _listed(items: object, separator: str = ", ") -> str:
    return str(FILTERS["join"](items, separator))


def _sql(pattern: str, *parameters: str) -> Callable[..., str]:
    def write(*given: object, **named: object) -> str:
        known = {**dict(zip(parameters, given, strict=False)), **named}
        return str(FILTERS["format"](pattern, **known))

    return write


def _star(*given: object, **named: object) -> str:
    alias, left_out = named.get("relation_alias"), named.get("except")
    star = f"{text_of(alias)}.*" if alias else "*"
    return f"{star} except ({_listed(left_out)})" if left_out else star


# Macros of dbt itself and of dbt_utils, which a project rarely has on disk.
_STAND_INS: dict[str, Callable[..., object]] = {
    "dateadd": _sql("dateadd({datepart}, {interval}, {from_date_or_timestamp})",
                    "datepart", "interval", "from_date_or_timestamp"),
    "datediff": _sql("datediff({datepart}, {first_date}, {second_date})",
                     "first_date", "second_date", "datepart"),
    "date_trunc": _sql("date_trunc('{datepart}', {date})", "datepart", "date"),
    "safe_cast": _sql("cast({field} as {type})", "field", "type"),
    "cast": _sql("cast({field} as {type})", "field", "type"),
    "hash": _sql("md5({field})", "field"),
    "any_value": _sql("any_value({expression})", "expression"),
    "bool_or": _sql("bool_or({expression})", "expression"),
    "listagg": _sql("listagg({measure})", "measure"),
    "string_agg": _sql("listagg({field_to_agg})", "field_to_agg"),
    "safe_divide": _sql("safe_divide({numerator}, {denominator})", "numerator", "denominator"),
    "date_spine": _sql("select date_day from date_spine"),
    "except": _sql("except"),
    "intersect": _sql("intersect"),
    "star": _star,
    "concat": lambda fields: f"concat({_listed(fields)})",
    "group_by": lambda n: "group by " + _listed(list(range(1, min(n, 500) + 1))),
    "union_relations": lambda relations, **_: (
        "select * from " + _listed(relations, " union all select * from ")
    ),
    "deduplicate": _sql("select * from {relation} qualify row_number() over "
                        "(partition by {partition_by} order by {order_by}) = 1",
                        "relation", "partition_by", "order_by"),
    **dict.fromkeys(("generate_surrogate_key", "surrogate_key"),
                    lambda field_list: f"md5(concat({_listed(field_list)}))"),
    **dict.fromkeys(("current_timestamp", "current_timestamp_backcompat", "now"),
                    _sql("current_timestamp")),
    **{f"type_{name}": _sql(name)
       for name in ("string", "int", "bigint", "float", "numeric", "timestamp", "boolean")},
    **dict.fromkeys(("log", "print", "warn", "raise_compiler_error"), _sql("")),
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class RenderedFile:
    segments: list[Segment]
    tags: tuple[str, ...]


def _settings(path: str, workspace: Workspace) -> dict[str, Any]:
    try:
        return _mapping(parsed_yaml(workspace.chunks(path)[0].text))
    except Unreadable:
        return {}


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _entries(value: object) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _tags(settings: dict[str, Any]) -> list[str]:
    found = settings.get("tags") or settings.get("+tags") or []
    listed = found if isinstance(found, list | tuple) else [found]
    return [tag for tag in listed if isinstance(tag, str)]


def _described(workspace: Workspace, section: str, stem: str = "") -> Iterator[dict[str, Any]]:
    """The entries of one section, from the property files that have their usual names."""
    for name in dict.fromkeys(("schema", section, f"_{section}", stem or "schema")):
        for suffix in (".yml", ".yaml"):
            for path in workspace.ending_with(name + suffix):
                yield from _entries(_settings(path, workspace).get(section))


def source_columns(table: str, workspace: Workspace) -> tuple[list[str], str | None]:
    """The columns that a project lists for a source table, and its `loaded_at_field`."""
    for source in _described(workspace, "sources"):
        for entry in _entries(source.get("tables")):
            if entry.get("name") == table:
                places = (entry, _mapping(entry.get("config")), source)
                loaded = next((p["loaded_at_field"] for p in places if "loaded_at_field" in p), "")
                names = [column.get("name") for column in _entries(entry.get("columns"))]
                is_column = isinstance(loaded, str) and loaded.isidentifier()
                return [n for n in names if isinstance(n, str)], loaded if is_column else None
    return [], None


def _project(path: str, workspace: Workspace) -> tuple[tuple[str, ...], dict[str, Any]]:
    """The path's folders below its dbt project, and that project's settings."""
    for found in sorted(workspace.ending_with("dbt_project.yml"), key=len, reverse=True):
        root = found[: -len("dbt_project.yml")]
        if path.startswith(root):
            below = PurePosixPath(path.removeprefix(root)).with_suffix("").parts
            return below[1:], _settings(found, workspace)
    return (), {}


def inherited_tags(path: str, workspace: Workspace) -> list[str]:
    """The tags that `dbt_project.yml` and the property files give to a model."""
    below, project = _project(path, workspace)
    if not project:
        return []
    models = _mapping(project.get("models"))
    level = _mapping(models.get(str(project.get("name"))))
    tags = _tags(models) + _tags(level)
    for folder in below:
        level = _mapping(level.get(folder))
        tags += _tags(level)
    stem = PurePosixPath(path).stem
    for model in _described(workspace, "models", stem):
        if model.get("name") == stem:
            tags += _tags(model) + _tags(_mapping(model.get("config")))
    return tags


def render(path: str, text: str, workspace: Workspace) -> RenderedFile:
    _, project = _project(path, workspace)
    variables = _mapping(project.get("vars"))
    variables = {**variables, **_mapping(variables.get(str(project.get("name"))))}
    tags: list[str] = []

    def variable(name: str, *default: object, **named: object) -> object:
        value = variables.get(name, next(iter((*default, *named.values())), Unknown(name)))
        if isinstance(value, str) and (model := re.search(r"\bref\(\s*['\"](\w+)", value)):
            return f"{REF}.{model[1]}"
        return Unknown(name) if isinstance(value, str) and "{{" in value else value

    def configure(*_: object, **settings: object) -> str:
        tags.extend(_tags(settings))
        return ""

    def leave(value: object) -> None:
        raise Returned(value)

    def find(dotted: str) -> Function | None:
        package, _, name = dotted.rpartition(".")
        if name == "dispatch":
            return Function(lambda macro_name, *_, **__: Unknown(f"default__{macro_name}"))
        is_ours = package not in ("dbt", "dbt_utils") and name.isidentifier()
        for home in workspace.mentioning(name) if is_ours else ():
            if macro := _macro_in(home, name, workspace, renderer):
                return macro
        return Function(_STAND_INS[name]) if name in _STAND_INS else None

    given = {
        "ref": Function(lambda *names, **_: f"{REF}.{text_of(items_of(names)[-1])}"),
        "source": Function(lambda schema, name: f"{SOURCE}.{text_of(schema)}.{text_of(name)}"),
        "var": Function(variable),
        "env_var": Function(lambda name, default=None: default or Unknown(str(name))),
        "config": Function(configure),
        "return": Function(leave),
        "is_incremental": Function(lambda: False),
        "execute": False,
        "this": f"{SOURCE}.this.{PurePosixPath(path).stem.replace('-', '_')}",
    }
    renderer = Renderer(given, lru_cache(maxsize=None)(find))
    return RenderedFile(renderer.render(template(path, text)), tuple(tags))


@lru_cache(maxsize=4096)
def _macro_names(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"macro\s+(\w+)\s*\(", text))


def _macro_in(path: str, name: str, workspace: Workspace, renderer: Renderer) -> Function | None:
    if not path.lower().endswith(".sql"):
        return None
    try:
        text = workspace.chunks(path)[0].text
        home = template(path, text) if name in _macro_names(text) else None
    except Unreadable:
        return None  # reported when that file is read on its own
    return renderer.macro(home, home.macros[name]) if home and name in home.macros else None
