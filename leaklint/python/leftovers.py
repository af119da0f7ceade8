"""Turns what a run left behind into sinks, for code whose model is out of sight."""

from collections import Counter

from leaklint import sql
from leaklint.lineage.feature_code import is_feature_path
from leaklint.lineage.graph import SERVED, SETTINGS, Graph, Model, Prediction, Stored
from leaklint.lineage.names import names_a_score, role_of, without_role, words
from leaklint.lineage.nodes import plain
from leaklint.lineage.rows import (
    Rows,
    Side,
    Table,
    half_of,
    is_grouped,
    is_shuffled,
    overlap,
    steps_of,
    tables_behind,
)
from leaklint.lineage.span import Span
from leaklint.python.behaviours.queries import run_idle_queries
from leaklint.python.columns import settled
from leaklint.python.conversion import as_data, collected, data_in, known
from leaklint.python.label_hints import named_labels
from leaklint.python.selection import select
from leaklint.python.state import Run
from leaklint.python.unsaved_steps import note_unsaved_steps
from leaklint.python.values import Data, Entries, Items, Length, Value

Named = tuple[str, Data, Span]  # a table, what the code calls it and where


def conclude(run: Run, variables: dict[str, Value], is_top_level: bool) -> None:
    journal = run.journal
    run.graph.label_names, run.graph.is_script = named_labels(run), is_top_level
    if (
        (journal.is_trial or any(_is_trial_result(value) for _, value in journal.returned))
        and not is_top_level
        and all(d.what != SETTINGS for d in run.graph.decisions)
    ):
        run.graph.decisions.clear()  # what an objective decides is part of its search
    run_idle_queries(run, [*variables.values(), *(value for _, value in journal.returned)])
    names = {id(data): name for name, value in variables.items() for data in _tables(value, 0)}
    exported = [*journal.written, *journal.handed_on] + [
        (names.get(id(data), function.definition.name), data, function.span)
        for function, value in journal.returned
        for data in _tables(value, 2)
        if data.rows is not None
    ]
    run.graph.passed_on = [
        data.rows for _, data, at in exported if data.rows and at != data.rows.span
    ]
    kept = [
        (name, data, _last_changed(data, data.rows.span))
        for name, value in variables.items()
        for data in _tables(value, 0)
        if data.rows is not None
    ]
    sides = [(name, data, _where_set(run, name) or at) for name, data, at in kept] + exported
    if not any(model.rows is not None and not model.implied for model in run.graph.models):
        _imply_models(run, sides)
        sql.declare_fetched(run.graph)
    else:
        _imply_models(run, _split_for_no_model(run.graph, sides))
    _store(run, exported, exported=True)
    # A function's own variables end with it, but what it did to its arguments lasts.
    lasting = [each for each in kept if is_top_level or each[0] in journal.lasting]
    _store(run, lasting, exported=False)
    note_unsaved_steps(run)
    if not is_top_level:
        _note_records(run, variables)


def _is_trial_result(value: Value) -> bool:
    """What Hyperopt asks its objective to return."""
    return isinstance(value, Entries) and value.items.keys() >= {"loss", "status"}


def _where_set(run: Run, name: str) -> Span | None:
    code, target = run.journal.assigned.get(name, (None, None))
    is_here = code is not None and code.path == run.scripts[0]
    return code.span(target.start, target.end) if is_here and code and target else None


def _last_changed(data: Data, made: Span) -> Span:
    places = (node.span for node in data.columns.values() if node.span.path == made.path)
    return max([made, *places], key=lambda span: span.order)


def _note_records(run: Run, variables: dict[str, Value]) -> None:
    """Dicts of features: returned, or read for a model by a list of names that is out of sight."""
    records = [(each.definition.name, value, each.span) for each, value in run.journal.returned]
    for prediction in run.graph.predictions:
        if prediction.model.loaded and len(prediction.features) < 2:
            records += [(SERVED, value, prediction.span) for value in variables.values()]
    for name, value, place in records:
        if isinstance(value, Entries) and any(data_in(value, 1)) and not value.open:
            columns = as_data(value, place).columns
            run.graph.returned.append(Stored(span=place, name=name, rows=None, columns=columns))


def _tables(value: Value, depth: int) -> list[Data]:
    if isinstance(value, Entries) and value.by_data:
        return []  # a map from categories, not a table of rows
    if isinstance(value, Items) and not value.open and depth:
        return [data for item in value.items for data in _tables(item, depth - 1)]
    return list(data_in(known(value), depth))


def _store(run: Run, tables: list[Named], exported: bool) -> None:
    seen = set()
    for name, data, span in tables:
        key = (data.rows, *data.columns.values())
        is_computed = any(n.inputs or isinstance(n, Length) for n in data.columns.values())
        if key in seen or data.rows is None or not is_computed:
            continue
        seen.add(key)
        whole = collected(data, span)
        run.graph.stored.append(
            Stored(
                span=span,
                name=name,
                rows=whole.rows,
                columns=settled(whole),
                is_feature_code=is_feature_path(span.path, run.workspace.config),
                is_table=data.shape in ("frame", "unknown"),
                exported=exported,
            )
        )


def _is_data_set(rows: Rows) -> bool:
    """Any sequence can be cut in two; that of a file, or a shuffled one, is being split."""
    return is_shuffled(rows) or all(piece.table.origin == "file" for piece in rows.pieces)


def _role(name: str, rows: Rows) -> str | None:
    sides = [step for step in steps_of(rows.pieces) if isinstance(step, Side)]
    if any(side.index for side in sides):
        return "test"
    roles = {piece.table.role for piece in rows.pieces}
    if sides:
        return "test" if roles == {"test"} else "train"
    if is_grouped(rows):
        return None
    if (half := half_of(rows)) is not None and not role_of(name) and _is_data_set(rows):
        return "train" if half[0] == 0 else "test"
    return role_of(name) or role_of(rows.name) or (roles.pop() if len(roles) == 1 else None)


def _split_for_no_model(graph: Graph, tables: list[Named]) -> list[Named]:
    """The sides of a split that no fit in sight is for, such as those that are saved for one."""
    applied = {each.model for each in graph.predictions}
    fits = (each for each in graph.models if each in applied or not _ranks_for_another(each, graph))
    fits = (each for each in fits if not (graph.is_script and _reads_undefined(each)))
    fitted = [each.rows for each in fits if each.rows]
    read = {table for rows in fitted for table in tables_behind(rows)}
    used = {s.split for rows in fitted for s in steps_of(rows.pieces) if isinstance(s, Side)}
    passed_on = {rows.split for rows in graph.passed_on if isinstance(rows, Side) and rows.index}
    return [
        (name, data, span)
        for name, data, span in tables
        if isinstance(data.rows, Side)
        if read.isdisjoint(tables_behind(data.rows)) or (not used and data.rows.split in passed_on)
    ]


def _ranks_for_another(model: Model, graph: Graph) -> bool:
    """A ranking leaves the sides for another model, unless they were made for it alone."""
    if not (model.ranks_columns and isinstance(side := model.rows, Side) and graph.is_script):
        return model.ranks_columns
    return any(isinstance(rows, Side) and rows.split is side.split for rows in graph.passed_on)


def _reads_undefined(model: Model) -> bool:
    """Its features are a variable that nothing sets, such as one of a deleted cell."""
    rows = [plain(node).rows for node in model.features.values()]
    return bool(rows) and all(isinstance(r, Table) and r.origin == "argument" for r in rows)


def _imply_models(run: Run, tables: list[Named]) -> None:
    """A training side and a held-out side show that a model will follow."""
    graph = run.graph
    sides: dict[str | None, list[Named]] = {"train": [], "test": [], None: []}
    labels = set(graph.labels)
    for name, data, span in tables:
        is_label = without_role(name) == {"y"} or (
            data.shape == "column"
            and (
                not without_role(name)
                or "y" in words(name)
                or not labels.isdisjoint(data.columns.values())
            )
        )
        is_features = not is_label and not names_a_score(name) and data.shape != "index"
        if data.rows is not None and data.columns and is_features:
            sides[_role(name, data.rows)].append((name, data, span))
    seen = set()
    later = _turns_after(sides["train"]) | _turns_after(sides["test"])
    for name, train, span in sides["train"]:
        assert train.rows is not None
        if _is_passed_over(run, train.rows):
            continue
        apart = [
            each
            for each in sides["test"]
            if each[1].rows is not None and not overlap(train.rows.pieces, each[1].rows.pieces)
        ]
        if not apart or (key := (train.rows, *train.columns.values())) in seen:
            continue
        seen.add(key)
        features = settled(_as_scored(graph, train, [test for _, test, _ in apart], span))
        model = Model(span=span, name=name, rows=train.rows, features=features, implied=True)
        graph.models.append(model)
        alike = [each for each in apart if without_role(each[0]) == without_role(name)]
        alike = [each for each in alike if later[each] == later[name, train, span]] or alike
        for _, test, place in alike or apart[:1]:
            features = settled(_as_scored(graph, test, [test], place)) if alike else {}
            graph.predictions.append(
                Prediction(span=place, rows=test.rows, model=model, features=features)
            )


def _as_scored(graph: Graph, side: Data, tests: list[Data], span: Span) -> Data:
    """A saved model that is tried on the held-out rows shows which columns are features."""
    held = {each.rows for each in tests}
    tried = [each.features for each in graph.predictions if each.model.loaded and each.rows in held]
    names = dict.fromkeys(name for each in tried for name in each)
    is_listed = bool(names) and all(map(str.isidentifier, names))
    return select(side, Items([*names]), span) if is_listed else side


def _is_passed_over(run: Run, side: Rows) -> bool:
    """After the split, the script works on all the rows, and hands neither side to anything."""
    if not isinstance(side, Side) or not run.graph.is_script:
        return False
    given = run.journal.given_labelled
    used = (*(rows for rows, _ in given), *run.graph.passed_on)
    if any(getattr(step, "split", None) is side.split for r in used for step in steps_of(r.pieces)):
        return False
    return any(rows is side.parent and at.order > side.span.order for rows, at in given)


def _turns_after(tables: list[Named]) -> dict[Named, int]:
    """A loop hands on one pair of sides after another, under the same names."""
    counts: Counter[tuple[str, Span]] = Counter()
    turns: dict[Named, int] = {}
    for name, data, span in reversed(tables):
        turns.setdefault((name, data, span), counts[name, span])
        counts[name, span] += 1
    return turns
