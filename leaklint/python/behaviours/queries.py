"""SQL inside Python."""

import re
from collections.abc import Iterable
from contextlib import suppress

from leaklint import sql
from leaklint.lineage.relation import Relation
from leaklint.lineage.rows import Table
from leaklint.lineage.span import Span
from leaklint.python.columns import read_table, settled, unnamed
from leaklint.python.conversion import as_name, known, listed, table_of
from leaklint.python.source import Code
from leaklint.python.state import Call, Run, behaviour
from leaklint.python.strings import Written, formatted, joined, place_of, written
from leaklint.python.values import Data, Scope, Unknown, Value
from leaklint.workspace import Chunk, Unreadable

_QUERY = re.compile(
    r"(?is)(?:\s|--[^\n]*\n|#[^\n]*\n|/\*.*?\*/|\()*+"
    r"(?:select\b.*\bfrom\s|with\s.*\bas\s*\(.*\bselect\b|(?:create|insert|merge)\s.*\bselect\b)"
)
# A query with none of these only fetches rows, and the SQL front end would find nothing in it.
_COMPUTES = re.compile(r"(?i)\b(?:over|group|join|model|where|as)\b|\(")
_FROM = re.compile(r"(?i)\bfrom\s+[\w.`\"\[\]-]*\b(\w+)")
_DRIVERS = {
    **{"sqlite3": "sqlite", "psycopg2": "postgres", "psycopg": "postgres", "pymysql": "mysql"},
    **{name: name for name in ("duckdb", "snowflake", "trino", "mysql")},
}
_IMPORT = re.compile(rf"(?:import|from) ({'|'.join(_DRIVERS)})\b")


def is_query(value: Value) -> bool:
    return isinstance(value, str) and _QUERY.match(value) is not None


def _relation(value: Value) -> Relation | None:
    data = table_of(value) if isinstance(value, Unknown) and value.origin == "argument" else value
    data = known(data)
    if not isinstance(data, Data) or data.rows is None:
        return None
    columns = settled(data, wide=True)
    named = {key: node for key, node in columns.items() if not node.wide}
    return Relation(data.rows, named, tuple(node for node in columns.values() if node.wide))


def run_query(
    run: Run, text: str, span: Span, dialect: str | None = None, own: Data | None = None
) -> Data | None:
    def locate(offset: int) -> Span:
        if not isinstance(text, Written):
            return span
        code, at = place_of(text, offset)
        return code.span(at, at + 1)

    def tables(name: str) -> Relation | None:
        value = (own if name == "this" else None) or run.views.get(name.lower())
        # DuckDB and polars see the caller's variables.
        scope: Scope | None = run.here.scope if dialect != "spark" else None
        while value is None and scope is not None:
            value, scope = scope.names.get(name), scope.parent
        return _relation(value)

    run.queried.add(str(text))
    found = sql.read_embedded(text, locate, tables, dialect, run.workspace, run.graph)
    if found is None:
        return None
    columns = found.columns | {unnamed(): node for node in found.rest}
    return Data(found.rows, columns, "frame", library="spark" if dialect == "spark" else "pandas")


def _imported_engine(run: Run) -> str | None:
    found = {_DRIVERS[name] for name in _IMPORT.findall(run.here.code.text)}
    return found.pop() if len(found) == 1 else None


def _reads_own_table(run: Run, text: str) -> bool:
    """Whether one of the project's SQL files may build the table that is fetched."""
    names = [name.lower() for name in _FROM.findall(text)]
    workspace = run.workspace
    return any(workspace.ending_with(f"{name}.sql") for name in names) or any(
        path.lower().endswith(".sql") for name in names for path in workspace.mentioning(name)
    )


def _written_table(run: Run, name: str) -> Data | None:
    """A table that one of the project's frames was saved to holds that frame."""
    if name.isidentifier() and run.workspace.mentioning("to_sql") and name not in run.files:
        run.run_writer_of(name, is_local=False)
    return frame if isinstance(frame := run.files.get(name), Data) else None


def _fetch_written_tables(run: Run, text: str) -> None:
    for name in _FROM.findall(text):
        if (frame := _written_table(run, name)) is not None:
            run.views[name.lower()] = frame


@behaviour
def query(call: Call) -> Value:
    run, text = call.run, call.get("text")
    client = call.arguments[0] if call.arguments else None
    is_spark = isinstance(client, Unknown) and "spark" in client.name.lower()
    dialect = "spark" if is_spark else call.option("dialect") or _imported_engine(run)
    frames = {k: v for k, v in call.keywords.items() if is_spark and isinstance(known(v), Data)}
    if isinstance(text, str) and frames:
        run.views |= {name.lower(): frame for name, frame in frames.items()}
        text = formatted(text, [], {name: name for name in frames})
    if isinstance(text, str) and is_query(text):
        _fetch_written_tables(run, text)
        needs_reading = _COMPUTES.search(text) or run.views or run.graph.catalog
        needs_reading = needs_reading or _reads_own_table(run, text)
        found = run_query(run, text, call.span, dialect) if needs_reading else None
        if found is not None:
            return found
    elif isinstance(client, Unknown) and call.spec.short_name == "query" and isinstance(text, str):
        return run.method(table_of(client), "query", [text], {}, call.span)
    elif not call.flag("returns_rows"):
        return call.unknown()
    elif isinstance(text, str) and (frame := _written_table(run, text)) is not None:
        return frame.like()
    return read_table(Table(span=call.span, name="" if is_query(text) else as_name(text) or ""))


@behaviour
def select_expressions(call: Call) -> Value:
    """Spark's `selectExpr`."""
    terms = [as_name(term) or "*" for value in call.arguments[1:] for term in listed(value)]
    parts = [each for term in terms for each in (", ", term)][1:]
    text = joined(["SELECT ", *parts, " FROM this"])
    return run_query(call.run, text, call.span, "spark", call.data) or call.data.like()


@behaviour
def register(call: Call) -> Value:
    if (name := as_name(call.get("name"))) is not None:
        call.run.views[name.lower()] = call.get("frame", call.get("data"))
    return None


@behaviour
def read_text(call: Call) -> Value:
    """The text of one of the project's queries."""
    source = call.get("data")
    path = source.name if isinstance(source, Unknown) else as_name(source) or ""
    name = path.rpartition("/")[2]
    matches = call.run.workspace.ending_with(name) if name.lower().endswith(".sql") else ()
    with suppress(Unreadable):
        for match in matches if len(matches) == 1 else ():
            (chunk,) = call.run.workspace.chunks(match)
            if "{%" not in chunk.text and "{{" not in chunk.text:
                return written([(chunk.text, Code(match, chunk), 0, True)])
    return Unknown(name, call.span, getattr(source, "origin", "other"))


def run_cell(run: Run, chunk: Chunk) -> None:
    code = run.here.code
    text = written([(chunk.text, code, 0, True)])
    span = code.span(0, 1)
    found = run_query(run, text, span, chunk.dialect) if "select" in text.lower() else None
    if chunk.result_name is not None:
        table = Table(span=span, name=chunk.result_name)
        run.here.scope.names[chunk.result_name] = found or read_table(table)


def run_idle_queries(run: Run, values: Iterable[Value]) -> None:
    """Read the queries that were written down but are run out of sight."""
    for value in values:
        if (
            isinstance(value, Written)
            and value not in run.queried
            and is_query(value)
            and _COMPUTES.search(value)
        ):
            code, start = place_of(value, 0)
            span = code.span(start, start + 1)
            if (found := run_query(run, value, span)) is not None:
                run.journal.written.append(("", found, span))
