"""Notes the columns that the code calls its label, for where no fit is in sight."""

from itertools import islice

from leaklint.lineage.names import LABEL, names_a_label, words
from leaklint.lineage.nodes import Window, ancestry
from leaklint.python.conversion import only_node
from leaklint.python.state import Run
from leaklint.python.values import Data, Value

MOST_LABEL_STEPS = 32


def _label_in(variable: str, value: Value) -> set[str]:
    if not isinstance(value, str | Data) or not names_a_label(variable):
        return set()
    name = value if isinstance(value, str) else getattr(only_node(value), "column", None)
    is_axis = isinstance(value, str) and variable == "y"  # of a plotting function
    return {str(name)} if name and not is_axis else set()


def note_label(run: Run, variable: str, value: Value) -> None:
    """`target = "price"` and `y = rows["price"]` name the label, should no fit be in sight."""
    run.label_names |= _label_in(variable, value)


def note_label_argument(run: Run, function: str, parameter: str, value: Value) -> None:
    is_pair = parameter == "y" and getattr(value, "one_row", False)  # as in `lambda x, y`
    if not is_pair and (names := _label_in(parameter, value)):
        run.label_arguments.setdefault((function, parameter), set()).update(names)


def named_labels(run: Run) -> set[str]:
    """A helper whose `target` is one column after another has no label in mind."""
    return run.label_names.union(*(each for each in run.label_arguments.values() if len(each) == 1))


def note_labels_made(run: Run, function: str, result: Value) -> None:
    """The columns that look ahead in what `add_targets` returns are labels."""
    if isinstance(result, Data) and not LABEL.isdisjoint(words(function)):
        for name, node in result.columns.items():
            steps = islice(ancestry([node]), MOST_LABEL_STEPS)
            if any(isinstance(step, Window) and step.reach.first > 0 for step in steps):
                run.label_names.add(name)
