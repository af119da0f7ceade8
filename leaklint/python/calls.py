"""Calls: to the project's functions and classes, to described libraries, and to unknown code."""

from functools import reduce

from leaklint.lineage.names import names_a_label, words
from leaklint.lineage.nodes import Map
from leaklint.lineage.rows import Joined
from leaklint.lineage.span import Span
from leaklint.python import fitting, hand_written, scoring
from leaklint.python.alternatives import either
from leaklint.python.attributes import (
    ACCESSOR,
    JOINED_TEXT,
    class_member,
    get_attribute,
    record_member,
)
from leaklint.python.behaviours.queries import is_query
from leaklint.python.columns import column, merged, some_columns
from leaklint.python.computing import combine, each_column, nearby
from leaklint.python.conversion import as_data, data_in, field_of, known, table_of
from leaklint.python.decisions import note_printed
from leaklint.python.dict_items import word_counts
from leaklint.python.estimator_values import configure, estimators_in, final_step, role
from leaklint.python.instances import Keywords, instantiate
from leaklint.python.item_writing import write_back
from leaklint.python.label_hints import note_labels_made
from leaklint.python.library import Spec, describe
from leaklint.python.operators import OBJECTS, copied, resolve
from leaklint.python.parameters import bind_parameters
from leaklint.python.state import (
    BEHAVIOURS,
    MISSING,
    MOST_RUNS_OF_A_FUNCTION,
    Activation,
    Call,
    OutOfBudget,
    Run,
)
from leaklint.python.subsets import on, unknown_rows
from leaklint.python.values import (
    CONSTANTS,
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
    Kept,
    Method,
    OneCallable,
    Partial,
    Scope,
    Super,
    Unknown,
    Value,
    WindowSpec,
)

DEEPEST_CALL = 40
SHALLOW = 10  # a function that runs very often, deeper than this, is part of an exploding tree
RECEIVERS = {Items: "list", Entries: "dict", Estimator: "estimator", WindowSpec: "window"}
RUNS_QUERY = Spec("query", "query", {"text": (0, "")})
AS_FIELDS = Spec("split", "same", {"data": (0, "")})  # a line of a file stands for its row
UNBOUND = ("builtins.str.", "pandas.DataFrame.", "pandas.Series.")  # as in `str.lower(text)`


def call(
    run: Run, function: Value, arguments: list[Value], keywords: Keywords, span: Span
) -> Value:
    if isinstance(function, OneCallable) and not run.is_in_rival:
        with run.in_rival():
            results = [
                call(run, each, list(map(copied, arguments)), keywords, span)
                for each in function.others
            ]
        result = call(run, function.function, arguments, keywords, span)
        return reduce(lambda one, other: either(one, other, None, span), results, result)
    if isinstance(function, Partial):
        arguments, keywords = function.arguments + arguments, function.keywords | keywords
        return call(run, function.function, arguments, keywords, span)
    if isinstance(function, Method):
        return method(run, function.receiver, function.name, arguments, keywords, span)
    spec = _configured(run, function) if run.workspace.config.callables else None
    if spec is None and isinstance(function, External):
        spec = run.library.function(function.name)
    if spec is not None:
        return invoke(Call(run, spec, arguments, keywords, span))
    if isinstance(function, External) and function.name.startswith(UNBOUND) and arguments:
        name = function.name.rpartition(".")[2]
        return method(run, arguments[0], name, arguments[1:], keywords, span)
    if isinstance(function, Function):
        made, scores = _made(run), len(run.graph.scores)
        hand_written.note_examples(run, arguments, span)
        result = _remembered(run, function, arguments, keywords, span)
        scoring.credit_call(run, [*arguments, *keywords.values()], scores, span)
        if made == _made(run) and scores == len(run.graph.scores) and made[1]:
            result = hand_written.of_metric(run, [*arguments, *keywords.values()], result, span)
        if function.owner is None and made == _made(run):
            return hand_written.of_function(run, function.definition.name, arguments, result, span)
        return result
    if isinstance(function, Class):
        return instantiate(run, function, arguments, keywords, span)
    if (
        isinstance(function, Instance)
        and _is_loss(function.of)
        and scoring.predictions_in(arguments)
    ):
        return scoring.score(run, arguments, span)
    if isinstance(function, Instance):
        name = "__call__" if class_member(function.of, "__call__") is not MISSING else "predict"
        return method(run, function, name, arguments, keywords, span)
    is_model = isinstance(function, Unknown) and (function.estimator or function.origin == "loaded")
    if isinstance(function, Estimator) or is_model:
        return method(run, function, "predict", arguments, keywords, span)
    owner, key = getattr(function, "view_of", None) or (None, None)
    if isinstance(key, str):  # a method that was taken for a column
        return method(run, owner, key, arguments, keywords, span)
    learned = [function] if isinstance(function, Data) else []  # such as a vocabulary
    return unknown_call(run, getattr(function, "name", ""), arguments + learned, keywords, span)


def _is_loss(cls: Class) -> bool:
    forward = class_member(cls, "forward")
    given = forward.definition.parameters if isinstance(forward, Function) else []
    return "loss" in words(cls.name) or (len(given) == 3 and names_a_label(given[2].name))


def _made(run: Run) -> tuple[int, int]:
    return len(run.graph.models), len(run.graph.predictions)


def _configured(run: Run, function: Value) -> Spec | None:
    if isinstance(function, Function):
        module = function.code.path.removesuffix(".py").replace("/", ".")
        dotted = f"{module}.{function.definition.name}"
    elif isinstance(function, External | Class | Unknown):
        dotted = function.name
    else:
        return None
    for name, row in run.workspace.config.callables.items():
        if f".{dotted}".endswith(f".{name}") or ("." not in dotted and name.endswith(f".{dotted}")):
            return describe(name, row)
    return None


def _is_deferred(value: Value) -> bool:
    if isinstance(value, Items):
        return any(isinstance(item, Deferred) for item in value.items)
    return isinstance(value, Deferred)


def invoke(call: Call) -> Value:
    run, spec, arguments, keywords = call.run, call.spec, call.arguments, call.keywords
    act = BEHAVIOURS[spec.does]
    is_expression = call.flag("expression")
    if is_expression or (arguments and _is_deferred(arguments[0]) and not call.flag("eager")):

        def compute(frame: Data) -> Value:
            values = [resolve(argument, frame) for argument in arguments]
            for at, name in enumerate(values[: spec.options.get("columns", int(is_expression))]):
                if isinstance(name, str):
                    values[at] = frame.like() if name == "*" else column(frame, name, call.span)
            if is_expression and values and isinstance(values[0], Data) and frame.context:
                values[0] = within = values[0].like()
                within.context = frame.context
                if isinstance(frame.rows, Joined):  # `right.column`, after a Spark join
                    within.rows = frame.rows
            named = {keyword: resolve(value, frame) for keyword, value in keywords.items()}
            return resolve(act(Call(run, spec, values or [frame.like()], named, call.span)), frame)

        return Deferred(compute)
    result = act(call)
    if isinstance(out := known(call.get("out")), Data) and isinstance(result, Data):
        out.become(result)
    if (keywords.get("inplace") is True or call.flag("changes_data")) and isinstance(result, Data):
        changed = call.data
        changed.become(result)
        write_back(changed, call.span)
        return None
    return result


def method(
    run: Run, receiver: Value, name: str, arguments: list[Value], keywords: Keywords, span: Span
) -> Value:
    scoring.read_logs(run, [receiver])
    if isinstance(receiver, Instance) and _has_waiting_rivals(run, receiver):
        return _on_rivals(run, receiver, name, arguments, keywords, span)
    if isinstance(receiver, Instance | Super):
        return _own_method(run, receiver, name, arguments, keywords, span)
    if record_member(receiver, name):
        return call(run, get_attribute(run, receiver, name, span), arguments, keywords, span)
    if isinstance(receiver, Unknown) and receiver.origin == "plot":
        receiver = External("matplotlib.axes.Axes")
    if receiver is None and run.journal.serving:  # a start-up hook has loaded it
        receiver = Unknown("model", span, "loaded")
    if isinstance(receiver, Entries) and name in ("items", "most_common"):
        receiver = word_counts(run, receiver) or receiver
    if isinstance(receiver, InCell):
        return invoke(Call(run, Spec(name, "elementwise"), [receiver], {}, span))
    sort = "str" if isinstance(receiver, str) else RECEIVERS.get(type(receiver))
    spec = run.library.own_member("method", name, sort) if sort else None
    if isinstance(receiver, Estimator) and "methods" in receiver.spec.options:
        spec = run.library.own_member("method", name, receiver.spec.options["methods"]) or spec
    if spec is None and isinstance(receiver, Estimator):
        if receiver.learned is not None and name.startswith(("to_", "save", "get_config")):
            run.journal.inspected.add(receiver.learned)
        return configure(receiver, name, arguments, keywords, span)
    if spec is None and isinstance(receiver, Unknown):
        receiver, spec = _of_unknown(run, receiver, name, arguments, keywords)
    elif spec is None and isinstance(receiver, Data | Deferred | Items):
        library = receiver.library if isinstance(receiver, Data) else "polars"
        spec = run.library.member("method", name, library)
        is_text = library in (ACCESSOR, JOINED_TEXT)
        if isinstance(receiver, Data) and (is_text or receiver.one_row):
            spec = run.library.own_member("method", name, "cell") or spec
            if is_text and not (spec and spec.options.get("on") == "cell"):
                spec = Spec(name, "elementwise")
        if spec is None and isinstance(receiver, Data) and receiver.rows is None:
            spec = run.library.own_member("method", name, "cell")
        if spec is None and isinstance(receiver, Deferred):
            spec = Spec(name, "elementwise")
        if spec is None and (spec := run.library.own_member("method", name, "estimator")):
            # Unknown code made a model from data.
            kept = nearby(scoring.nodes_in([receiver]), Kept)
            scoring.note_use(run, [receiver])
            unknown = run.stand_ins.setdefault(receiver, Unknown("model", span))
            receiver = kept[-1].estimator if kept else unknown
    if spec is not None:
        return invoke(Call(run, spec, [receiver, *arguments], keywords, span))
    if isinstance(receiver, Data | Unknown | Items | Entries | str):
        stored = (
            receiver.members.get(name)
            if isinstance(receiver, Unknown) and receiver.members
            else None
        )
        if isinstance(stored, Function | Partial):
            return call(run, stored, arguments, keywords, span)
        result = unknown_call(run, name, [receiver, *arguments], keywords, span)
        if isinstance(result, Unknown) and isinstance(receiver, Unknown):
            result.origin = receiver.origin if receiver.origin != "argument" else "other"
        return result
    return call(run, get_attribute(run, receiver, name, span), arguments, keywords, span)


def _has_waiting_rivals(run: Run, instance: Instance) -> bool:
    if not instance.rivals or run.is_in_rival:
        return False
    caller = run.here.function
    receivers = caller.definition.parameters[:1] if caller and caller.owner else []
    return all(run.here.scope.names.get(each.name) is not instance for each in receivers)


def _on_rivals(
    run: Run, first: Instance, name: str, arguments: list[Value], keywords: Keywords, span: Span
) -> Value:
    """A setting picks one of several classes, so the call may be to any of them."""
    with run.in_rival():
        results = [
            _own_method(run, each, name, list(map(copied, arguments)), keywords, span)
            for each in first.rivals
            if isinstance(class_member(each.of, name), Function)
        ]
    result = _own_method(run, first, name, arguments, keywords, span)
    for other in results if scoring.predictions_in([result]) else ():
        result = either(result, other, None, span)
    return result


def _of_unknown(
    run: Run, receiver: Unknown, name: str, arguments: list[Value], keywords: Keywords
) -> tuple[Value, Spec | None]:
    """Guess from a method's name whether its receiver is an estimator, a client or data."""
    data = known(receiver)
    as_estimator = run.library.own_member("method", name, "estimator")
    first = arguments[0] if arguments else next(iter(keywords.values()), None)
    if (
        as_estimator is not None
        and not isinstance(first, str | Function | None)
        and (receiver.estimator or data is receiver or not run.library.member("method", name, ""))
    ):
        return receiver, as_estimator
    if receiver.estimator is not None:
        return receiver, as_estimator
    for sort in (f".{receiver.name}", "unknown") if data is receiver else ():
        if (spec := run.library.own_member("method", name, sort)) is not None:
            return receiver, spec
    spec = run.library.own_member("method", name, "cell")
    if spec is not None and spec.does == "elementwise" and field_of(receiver) is not receiver:
        return field_of(receiver), spec
    if spec is not None and _is_line(receiver) and name in ("split", "strip", "rstrip", "lower"):
        return table_of(receiver), AS_FIELDS
    if data is receiver and name == "join" and len(arguments) + len(keywords) > 1:
        text = run.here.code.text  # no string is joined with a second argument
        library = "spark" if "pyspark" in text else "polars" if "polars" in text else ""
        table_of(receiver).library = library
        return table_of(receiver), run.library.member("method", name, library)
    is_record = data is receiver and receiver.origin in ("request", "argument")
    if is_record and name == "get" and isinstance(first, str) and first.isidentifier():
        return receiver, Spec(name, "get-field")
    spec = run.library.member("method", name, data.library if isinstance(data, Data) else "")
    if spec is not None and data is receiver and any(map(_is_deferred, arguments)):
        return table_of(receiver), spec
    if spec is None or (data is receiver and spec.options.get("ambiguous") and not receiver.by_key):
        return data, None
    is_whole = spec.options.get("whole") and data is receiver
    return table_of(receiver) if is_whole else as_data(receiver, receiver.span), spec


def _is_line(value: Value) -> bool:
    """Whether this is each line of a file in turn."""
    return isinstance(value, Unknown) and value.element_of is not None and value.element_of.is_file


def _own_method(
    run: Run,
    receiver: Instance | Super,
    name: str,
    arguments: list[Value],
    keywords: Keywords,
    span: Span,
) -> Value:
    instance = receiver if isinstance(receiver, Instance) else receiver.instance
    after = receiver.after if isinstance(receiver, Super) else None
    is_network = after is None and role(instance.estimator) == "model"
    is_applied = name == "forward" and is_network
    name = "predict" if is_applied else name
    is_own = not is_applied and class_member(instance.of, name, after) is not MISSING
    if is_own or (after is None and _is_callable(instance.members.get(name))):
        made = _made(run)
        result = call(run, get_attribute(run, receiver, name, span), arguments, keywords, span)
        if arguments and made == _made(run):
            return hand_written.of_method(run, instance, name, arguments, result, span)
        return result
    if name == "fit_transform" and class_member(instance.of, "transform") is not MISSING:
        method(run, instance, "fit", arguments, keywords, span)
        return method(run, instance, "transform", arguments[:1], {}, span)
    if name == "__class__" or (
        after is None and class_member(instance.of, "__getattr__") is not MISSING
    ):
        return call(run, get_attribute(run, instance, name, span), arguments, keywords, span)
    spec = run.library.own_member("method", name, "instance") or run.library.own_member(
        "method", name, "estimator"
    )
    if spec is not None:
        result = invoke(Call(run, spec, [instance, *arguments], keywords, span))
        return instance if isinstance(result, Estimator) else result
    if name.startswith("__") or name in ("to", "cuda", "cpu", "train", "eval", "set_params"):
        return instance
    return unknown_call(run, name, arguments, keywords, span)


def _is_callable(member: Value) -> bool:
    is_model = isinstance(member, Unknown) and (member.estimator or member.origin == "loaded")
    return bool(is_model) or isinstance(member, (*OBJECTS, Method, Partial, External, Data))


def _remembered(
    run: Run, function: Function, arguments: list[Value], keywords: Keywords, span: Span
) -> Value:
    """A cached function gives the same object, such as one random split, to every call."""
    if function.marks.isdisjoint(("cache", "lru_cache")) or not all(
        isinstance(each, CONSTANTS) for each in (*arguments, *keywords.values())
    ):
        return _run_function(run, function, arguments, keywords, span)
    key = (*arguments, *keywords.items())
    if key not in function.results:
        function.results[key] = _run_function(run, function, arguments, keywords, span)
    return function.results[key]


def _run_function(
    run: Run, function: Function, arguments: list[Value], keywords: Keywords, span: Span
) -> Value:
    definition = function.definition
    if definition in run.stack or len(run.stack) >= DEEPEST_CALL:
        return unknown_call(run, definition.name, arguments, keywords, span)
    runs = run.journal.runs[definition] = run.journal.runs.get(definition, 0) + 1
    if runs > MOST_RUNS_OF_A_FUNCTION and len(run.stack) > SHALLOW:
        raise OutOfBudget
    caller, conditions = run.here, len(run.conditions)
    scope = Scope({}, function.scope.module, function.scope)
    run.here = here = Activation(scope, function.code, function, conditions)
    run.stack.append(definition)
    run.called.setdefault(function.key, function)
    try:
        bind_parameters(run, function, arguments, keywords)
        ended = run.execute(definition.body)
    finally:
        run.here = caller
        run.stack.pop()
        del run.conditions[conditions:]
    if here.yielded and "contextmanager" in function.marks:
        return here.yielded[0]
    if definition.yields:
        return Items(here.yielded, "iterator", open=True)
    run.journal.locals = scope.names
    result: Value = None if ended is None or not here.results else here.results.pop()[0]
    for value, test in reversed(here.results):
        is_row_test = isinstance(test, Data) and test.one_row
        if is_row_test:
            result = either(value, result, test, span)
        elif not (isinstance(result, Unknown | Data) and isinstance(value, int | float)):
            result = either(result, value, None, span)  # an early `return 0` is not the only result
    note_labels_made(run, definition.name, result)
    return result


def _cross_validated(run: Run, values: list[Value], keywords: Keywords, span: Span) -> Value:
    """Code that is given a model, its examples and folds can only cross-validate it."""
    model = next((each for each in values if role(final_step(each)) == "model"), None)
    cv = next((each for each in values if role(each) == "splitter"), keywords.get("cv"))
    tables = [each for each in values if isinstance(each, Data) and each.rows is not None]
    if model is None or cv is None or len(tables) != 2:
        return None
    fitting.cross_validate(run, model, tables[0], tables[1], cv, span, internal=False)
    return Unknown("", span)


def unknown_call(
    run: Run, name: str, arguments: list[Value], keywords: Keywords, span: Span
) -> Value:
    """Pass the data on with weaker evidence: the call may drop any row or column."""
    given = (*arguments, *keywords.values())
    values = [as_data(value, span) if _is_line(value) else known(value) for value in given]
    if any(isinstance(value, Deferred) for value in values):
        return Deferred(
            lambda frame: combine(name, [resolve(v, frame) for v in values], span, True)
        )
    note_printed(run, values)  # or logged
    run.journal.inspected.update(
        step.learned
        for v in values
        if isinstance(v, Estimator)
        for step in estimators_in(v)
        if step.learned
    )
    if (text := next(filter(is_query, values), None)) is not None:
        return invoke(Call(run, RUNS_QUERY, [text], {}, span))
    tables = [data for value in values for data in data_in(value, 1) if data.columns]
    name = name.rpartition(".")[2]
    if not tables:
        return Unknown(name, span)
    if (result := _cross_validated(run, values, keywords, span)) is not None:
        return result
    fitted = next((each for each in values if getattr(final_step(each), "model", None)), None)
    if fitted is not None and len(tables) == 1 and "predict" in words(name):
        return method(
            run, fitted, "predict_proba" if "proba" in name else "predict", [*tables], {}, span
        )
    if len(tables) > 1 and scoring.may_be_scored(tables):
        return scoring.score(run, values, span)
    lead = next((table for table in tables if table.rows is not None), tables[0])
    if lead.rows is None and not any(node.inputs for node in lead.columns.values()):
        return Unknown(name, span)
    run.journal.handed_on += [(table.rows.name, table, span) for table in tables if table.rows]
    extra = [
        merged(table, span)
        for table in tables[:4]
        if table is not lead and (table.rows is None or (table.one_row and lead.one_row))
    ]
    result = each_column(some_columns(lead), name.lower(), span, *extra, opaque=True)
    if lead.rows is None or lead.one_row or lead.shape == "column":
        return result
    return on(result, unknown_rows(lead.rows, Map(span=span, op="index"), span))
