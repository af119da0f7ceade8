"""Reading, writing, saving, loading and showing."""

from dataclasses import replace
from typing import Any

from leaklint.lineage.names import (
    names_one_data_set,
    names_results,
    without_role,
)
from leaklint.lineage.nodes import Statistic
from leaklint.lineage.predicates import is_op
from leaklint.lineage.rows import Table, is_grouped
from leaklint.lineage.span import Span
from leaklint.python.attributes import rename_all
from leaklint.python.behaviours.paths import file_name, folder_of, folder_role, with_folder
from leaklint.python.behaviours.times import mark_series
from leaklint.python.columns import column, column_node, mark_time, read_table, some_columns
from leaklint.python.computing import each_column, nearby
from leaklint.python.conversion import as_name, data_in, known, listed, only_node
from leaklint.python.decisions import note_printed, restore_best
from leaklint.python.estimator_values import estimator_of, estimators_in, final_step, role
from leaklint.python.operators import copied
from leaklint.python.scoring import decisions_in, nodes_in, scores_in
from leaklint.python.selection import assign, choice_behind, drop, select
from leaklint.python.state import Call, Run, behaviour
from leaklint.python.values import (
    Data,
    Entries,
    Estimator,
    External,
    Function,
    Instance,
    Items,
    Unknown,
    Value,
    is_coefficients,
    is_symbolic,
)
from leaklint.python.writers import may_spell, spelled_out

ORIGINALS = ("raw", "original", "external")  # what is read there is not what was written elsewhere


def _is_namesake(run: Run, path: Value) -> bool:
    """A script that reads `raw/rows.csv` and writes `clean/rows.csv` shows them to be two files."""
    name, folder = file_name(path), folder_of(path)
    is_read = any(
        isinstance(key, tuple) and (folder_of(key[0]), file_name(key[0])) == (folder, name)
        for key in run.tables
    )
    return is_read and with_folder(path, name or "") not in run.files


def stored_at(run: Run, path: Value) -> Value:
    name = file_name(path)
    is_template = is_symbolic(name or "") and name not in run.files and not _alike(run, path)
    if is_template and (example := spelled_out(name or "", run.workspace)):
        run.run_writer_of(example, False, folder_of(path))
    if name is not None and name not in run.files and not is_symbolic(name):
        # A bare name, or a hosted data set, is not shared with scripts in other folders.
        is_bare = "/" not in str(path).removeprefix("./") and not names_one_data_set(name)
        is_local = isinstance(path, str) and (is_bare or "input/" in path)
        is_given = (
            is_local and "input/" in str(path) and without_role(name.partition(".")[0]) == set()
        )
        if not is_given:  # a competition's own `train.csv`
            run.run_writer_of(name, is_local, folder_of(path))
    if (role := folder_role(path)) and any(
        f"{each}/{name}" in run.files for each in ("train", "test")
    ):
        return run.files.get(f"{role}/{name}")
    is_original = folder_of(path).lower() in ORIGINALS
    if _is_namesake(run, path) or (is_original and with_folder(path, name or "") not in run.files):
        return None
    name = name or ""
    return run.files.get(name) or run.files.get(_alike(run, path)) or run.views.get(name.lower())


def _alike(run: Run, path: Value) -> str:
    """The file that was written last under a name which a template spells, or the reverse."""
    name, folder = file_name(path) or "", folder_of(path)
    for key in reversed(run.files):
        place, _, written = key.partition("//")
        is_here = place == folder or not (place and folder) or is_symbolic(place + folder)
        if is_here and (may_spell(written, name) or may_spell(name, written)):
            return key
    return ""


def _table(call: Call, path: Value) -> Data:
    run, name, stored = call.run, file_name(path), stored_at(call.run, path)
    sheet = call.get("sheet", call.keywords.get("sheet_name", call.keywords.get("key")))
    stored = run.files.get(f"{name}#{sheet + 1 if isinstance(sheet, int) else sheet}", stored)
    if isinstance(stored, Data) and (stored.rows or choice_behind(stored, call.span)):
        return stored.like()
    origin: Any = (
        "request" if getattr(path, "origin", "") == "request" else call.option("origin", "file")
    )
    key = (
        (str(path), as_name(sheet))
        if isinstance(path, str) and not is_symbolic(name or "{") and "filters" not in call.keywords
        else None
    )
    if key not in run.tables:
        made = read_table(Table(span=call.span, name=name or as_name(path) or "", origin=origin))
        if key is None:
            return made
        run.tables[key] = made
    return run.tables[key].like()


@behaviour
def read(call: Call) -> Value:
    if (
        isinstance(path := known(call.get("path")), Data)
        and path.one_row
        and not is_grouped(path.rows)
        and not call.run.journal.serving
    ):
        return each_column(path, "read", call.span, opaque=True)  # a file for each row
    if isinstance(bundle := stored_at(call.run, call.get("path")), Entries | Items):
        return copied(bundle)
    file = file_name(call.get("path")) or ""
    if call.flag("archives") and file.endswith(call.option("archives")):
        return Unknown(file, call.span, "loaded")
    data, span = _table(call, call.get("path")), call.span
    if call.run.loops and data.rows is not None and data.rows.span == span:
        call.run.loops[-1].samples.append(data.rows)
        call.run.loops[-1].files.append(data.rows)
    if call.flag("one_example") and isinstance(data.rows, Table):
        data.rows.is_one_example = True
    data.library = call.option("gives", "pandas")
    if data.library == "array" and not any(node.inputs for node in data.columns.values()):
        data.shape = "unknown"
    times = call.keywords.get("parse_dates", call.keywords.get("try_parse_dates"))
    for name in listed(times):
        mark_time(
            column_node(data, name, span)
            if isinstance(name, str)
            else next(iter(data.columns.values()))
        )
    if isinstance(names := call.keywords.get("names"), Items):
        rename_all(data, names, span)
    types = call.keywords.get("dtype")
    for name, kind in types.items.items() if isinstance(types, Entries) else ():
        if isinstance(name, str) and (fixed := only_node(kind)) and is_op(fixed, "categories"):
            assign(
                data, name, each_column(column(data, name, span), "categories", span, fixed), span
            )
    kept = call.keywords.get("usecols", call.keywords.get("columns"))
    if kept is not None:
        is_named = all(isinstance(name, str) for name in listed(kept))
        data = select(data, Items(listed(kept)), span) if is_named else some_columns(data)
    if isinstance(index := call.keywords.get("index_col"), str):
        data.index = {index: column_node(data, index, span)}
        data = drop(data, index, span)
    elif isinstance(index, Items) and all(isinstance(at, int) for at in index.items):
        data.index = {f"[{at}]": column_node(data, f"[{at}]", span) for at in index.items}
    if "index_col" in call.keywords and times:
        mark_series(data)
    is_chunked = isinstance(call.keywords.get("chunksize"), int | float)
    return Items([data], "iterator", open=True) if is_chunked else data


@behaviour
def bundled(call: Call) -> Value:
    """A data set that a library ships, downloads or generates."""
    origin: Any = "literal" if call.spec.short_name.startswith("make_") else "file"
    whole = read_table(Table(span=call.span, name=call.spec.short_name, origin=origin))
    if call.spec.short_name.startswith("load_") and not call.arguments:  # always the same rows
        whole = call.run.tables.setdefault(call.spec.name, whole).like()
    whole.library = "array"
    features, labels = drop(whole, "target", call.span), select(whole, "target", call.span)
    if (
        origin == "literal"
        or "svmlight" in call.spec.short_name
        or call.keywords.get("return_X_y") is True
    ):
        return Items([features, labels], "tuple")
    bunch = call.unknown()
    bunch.members = {"data": features, "target": labels, "frame": whole, "images": features}
    return bunch


@behaviour
def write(call: Call) -> Value:
    name, sheet = _next_in_file(call), as_name(call.get("sheet"))
    if sheet is not None:
        _written(call, f"{file_name(call.get('path'))}#{sheet}")
    return _written(call, name)


def _written(call: Call, name: str | None) -> Value:
    value = known(call.get("data"))
    if name and isinstance(call.get("path"), str):  # an open file has its name already
        name = name.removesuffix(call.option("extension")) + call.option("extension")
    if call.get("path") is None and call.spec.short_name.startswith("to_"):
        return call.unknown()  # the text is returned
    for data in data_in(value, 1):
        call.run.journal.written.append((name or "", data.like(), call.span))
    if name is not None and isinstance(value, Entries) and not value.by_data:
        call.run.files[name] = copied(value)
    elif name is not None and isinstance(value, Data):
        stored = value.like()
        stored.context = None
        is_table_file = call.spec.does == "write" and value.library != "array"  # and no pickle
        if is_table_file and call.keywords.get("index") is not False:
            stored.first_column = None
            stored.columns = {k: n for k, n in stored.index.items() if k} | stored.columns
        call.run.files[name] = call.run.files[with_folder(call.get("path"), name)] = stored
        if role := folder_role(call.get("path")):
            call.run.files[f"{role}/{name}"] = stored
    return None


@behaviour
def archive(call: Call) -> Value:
    """Several arrays in one file, by their keywords or as `arr_0`, `arr_1` and so on."""
    arrays = Entries({f"arr_{at}": each for at, each in enumerate(call.arguments[1:])})
    arrays.items |= dict(call.keywords.items())
    if (name := file_name(call.get("path"))) is not None:
        call.run.files[name.removesuffix(".npz") + ".npz"] = copied(arrays)
    call.run.journal.written += [(name or "", each.like(), call.span) for each in data_in(arrays)]
    return None


def _next_in_file(call: Call) -> str | None:
    """An open file takes, and gives back, one pickle or sheet after another."""
    file = call.get("path")
    name = file_name(file)
    if name is None or not isinstance(file, Unknown) or not call.flag("in_turn"):
        return name
    file.parts += 1
    return name if file.parts == 1 else f"{name}#{file.parts}"


@behaviour
def save(call: Call) -> Value:
    value, name = call.get("data"), _next_in_file(call)
    note_printed(call.run, [value])
    if isinstance(known(value), Data):
        return _written(call, name)
    call.run.journal.saved.append((value, name or "", call.span))
    call.run.journal.inspected.update(each.learned for each in estimators_in(value) if each.learned)
    if isinstance(value, Entries) and (value.by_data or any(d.one_row for d in data_in(value))):
        # A step's results are kept as a table to look up.
        call.run.journal.inspected.update(nearby(nodes_in([value]), Statistic))
    if name and scores_in(each.test for each in call.run.conditions):
        call.run.journal.saved_by_score.append(name)
    if call.run.depth:
        call.run.journal.saved_in_loops.add(call.span)
    for data in data_in(value, 1):
        call.run.journal.written.append((name or "", data.like(), call.span))
    if name is not None:
        # A later fit changes the object, but not the file.
        kept = copied(value) if isinstance(value, Estimator) and value.checkpoint is None else value
        call.run.files[name] = call.run.files[with_folder(call.get("path"), name)] = kept
    return None


@behaviour
def load(call: Call) -> Value:
    later = _next_in_file(call)
    return _loaded(call, later if later in call.run.files else file_name(call.get("path")))


@behaviour
def booster(call: Call) -> Value:
    """It is read from a file at once, or later by `load_model`."""
    made = load(call)
    estimator_of(made, call.span)
    return made


def _loaded(call: Call, name: str | None) -> Value:
    run = call.run
    if name and name not in run.files and not is_symbolic(name) and not names_results(name):
        run.run_writer_of(name, is_local=False)
        saved = run.files.get(with_folder(call.get("path"), name), run.files.get(name))
        parts = saved.items.values() if isinstance(saved, Entries) else listed(saved)
        if saved is not None and (not call.flag("records") or any(map(is_coefficients, parts))):
            is_namesake = with_folder(call.get("path"), name) not in run.files
            is_other_step = is_namesake and role(saved) == "learner"
            run.files[name] = _as_artefact(None if is_other_step else saved, name, call.span)
    stored = run.files.get(name or "")
    restore_best(run, stored)
    if stored is not None and not isinstance(stored, Unknown):
        return stored.like() if isinstance(stored, Data) else stored
    if isinstance(stored, Unknown) and stored.estimator is not None and stored.estimator.loaded:
        return stored
    return Unknown(name or "model", call.span, "loaded", holds_records=call.flag("records"))


def _as_artefact(value: Value, name: str, span: Span) -> Value:
    """Of what another script saved, keep the data. Its models are judged with that script."""
    if isinstance(value, Entries) and not value.by_data:
        return Entries(
            {k: _as_artefact(v, str(k), span) for k, v in value.items.items()}, value.open
        )
    if isinstance(value, Items) and (value.kind == "tuple" or _is_bundle(value)):
        return Items([_as_artefact(each, name, span) for each in value.items], value.kind)
    if isinstance(value, Instance) and _holds_only_data(value):
        return value
    parts = [part for _, part in value.by_data] if isinstance(value, Entries) else []
    if isinstance(value, Data) or any(_is_table(part) for part in parts if isinstance(part, Data)):
        return value
    loaded = Unknown(name, span, "loaded")
    if isinstance(value, Estimator) and role(value) == "learner":
        estimator_of(loaded, span).learned = value.learned  # its rows may be split only here
    if (fitted := getattr(final_step(value), "model", None)) is not None:
        step = estimator_of(loaded, span)
        step.model = replace(
            fitted, span=span, rows=None, features={}, given=None, loaded=True, saved_fit=fitted
        )
        if isinstance(value, Estimator) and is_coefficients(value):
            return replace(step, spec=value.spec)
    return loaded


def _is_bundle(saved: Items) -> bool:
    has_steps = any(role(each) == "learner" for each in saved.items)
    return not saved.open and (has_steps or any(data_in(saved, 1)))


def _holds_only_data(saved: Instance) -> bool:
    has_rows = any(getattr(each, "rows", None) for each in saved.members.values())
    return has_rows and not any(each.model for each in estimators_in(saved))


@behaviour
def request(call: Call) -> Value:
    """Input from whoever is using the served model."""
    call.run.journal.serving = True
    return Unknown(call.spec.short_name, call.span, "request")


@behaviour
def serve(call: Call) -> Value:
    """A user interface calls a function with what its user enters."""
    if isinstance(function := call.get("function"), Function):
        journal = call.run.journal
        was_serving, journal.serving = journal.serving, True
        plain = (each for each in function.definition.parameters if not each.star)
        given: list[Value] = [Unknown(each.name, function.span, "request") for each in plain]
        call.run.call(function, given, {}, call.span)
        journal.serving = was_serving
    return call.unknown()


@behaviour
def show(call: Call) -> Value:
    shown = call.run.graph.displayed
    values = [*call.arguments, *call.keywords.values()]
    if call.flag("prints"):
        note_printed(call.run, values)
    for decision in () if call.flag("prints") else decisions_in(call.run, values):
        decision.is_plotted = True
    names = [each for value in values for each in listed(value) if isinstance(each, str)]
    for value in values:
        for data in data_in(known(value) if not isinstance(value, Entries) else None, 1):
            chosen = [data.columns[name] for name in names if name in data.columns]
            # A glance at a whole frame says nothing about what its columns are for.
            if chosen or len(data.columns) == 1 or not call.flag("prints"):
                shown += chosen or data.columns.values()
    return call.unknown() if call.flag("prints") else Unknown("plot", call.span, "plot")


@behaviour
def write_text(call: Call) -> Value:
    """A table that is written to a file, as JSON or row by row, is saved. Other text is shown."""
    file, text = call.arguments[0], call.get("text")
    if isinstance(file, Unknown) and file.is_file and _is_table(known(text)):
        return call.run.call(External("json.dump"), [text, file], {}, call.span)
    return show(call)


def _is_table(value: Value) -> bool:
    return isinstance(value, Entries) or (
        isinstance(value, Data)
        and value.shape == "frame"
        and not value.one_row
        and value.rows is not None
    )


@behaviour
def prices(call: Call) -> Value:
    series = read_table(Table(span=call.span, name="prices", timed=True, in_time_order=True))
    series.library = "pandas"
    return series


@behaviour
def load_into(call: Call) -> Value:
    model = estimator_of(call.arguments[0], call.span)
    weights = call.get("weights")
    saved = call.run.files.get(file_name(weights) or "") if isinstance(weights, str) else weights
    source = getattr(saved, "estimator", saved)
    if model.model is None and isinstance(source, Estimator):  # a new network takes over the fit
        model.model, model.checkpoint = source.model, source.checkpoint
    restore_best(call.run, model)
    model.loaded, model.made_in = model.model is None, call.run.loops
    return call.arguments[0]


@behaviour
def parse_json(call: Call) -> Value:
    text = call.get("data")
    if isinstance(text, Unknown) and text.is_file and text.element_of is None:
        return _loaded(call, text.name)
    return text
