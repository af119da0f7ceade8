"""Notebooks that marimo saves as scripts, with a function for each cell."""

from leaklint.python.state import Call, behaviour
from leaklint.python.values import Value


@behaviour
def run_cells(call: Call) -> Value:
    """A cell's parameters name what other cells define, so it runs once they have."""
    run = call.run
    cells = [
        each for each in run.defined if "cell" in each.marks and each.code.path == call.span.path
    ]
    defined: dict[str, Value] = {}
    while cells:
        ready = (
            each for each in cells if all(p.name in defined for p in each.definition.parameters)
        )
        cells.remove(cell := next(ready, cells[0]))
        given = {p.name: defined[p.name] for p in cell.definition.parameters if p.name in defined}
        run.call(cell, [], given, call.span)
        defined |= run.journal.locals
    run.here.scope.names |= defined
    return None
