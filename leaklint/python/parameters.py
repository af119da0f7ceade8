"""Gives a function's parameters their arguments or their defaults."""

from leaklint.lineage.vocabulary import is_moment
from leaklint.python import ir
from leaklint.python.instances import Keywords
from leaklint.python.label_hints import note_label_argument
from leaklint.python.state import MISSING, Run
from leaklint.python.values import Entries, External, Function, Items, Unknown, Value


def bind_parameters(
    run: Run, function: Function, arguments: list[Value], keywords: Keywords
) -> None:
    names, remaining, keywords = run.here.scope.names, list(arguments), dict(keywords)
    is_open = keywords.pop("**", None) is not None
    for parameter in function.definition.parameters:
        name = parameter.name
        value: Value = MISSING
        if parameter.star == "*":
            value, remaining = Items(remaining, "tuple"), []
        elif parameter.star == "**":
            value = Entries(dict(keywords.items()), open=is_open)
        elif name in keywords:
            value = keywords.pop(name)
        elif remaining and not parameter.star:
            value = remaining.pop(0)
        elif parameter.default is not None:
            value = run.evaluate(parameter.default)
            value = MISSING if is_open and value is None else value
        if value is MISSING and not function.marks.isdisjoint(("option", "argument")):
            value = _command_line_defaults(run, function).get(name, MISSING)
        if value is MISSING:
            start = function.definition.start
            span = function.code.span(start, start + len(function.definition.name))
            is_request = run.journal.serving and len(run.stack) == 1 and not is_moment(name)
            value = Unknown(name, span, "request" if is_request else "argument")
        elif isinstance(value, Unknown) and not value.name:
            value.name = name
        names[name] = value
        note_label_argument(run, function.key, name, value)


def _command_line_defaults(run: Run, command: Function) -> dict[str, Value]:
    """Click's decorators declare options as `argparse` does."""
    parser = Unknown("options", command.span)
    for each in command.definition.decorators:
        if isinstance(each, ir.Call) and isinstance(
            declare := run.evaluate(each.function), External
        ):
            flags = [run.evaluate(value) for how, value in each.arguments if not how]
            default = {
                how: run.evaluate(value) for how, value in each.arguments if how == "default"
            }
            run.call(declare, [parser, *flags], default, command.span)
    return parser.members or {}
