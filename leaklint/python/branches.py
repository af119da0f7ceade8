"""The attributes and entries that the two sides of an unknown `if` set."""

from typing import Any

from leaklint.lineage.span import Span
from leaklint.python.alternatives import either
from leaklint.python.state import MISSING, Run
from leaklint.python.values import Entries, Instance, Value

Place = tuple[Instance | Entries, str]


def _holder(owner: Instance | Entries) -> dict[Any, Value]:
    return owner.members if isinstance(owner, Instance) else owner.items


def note_write(run: Run, owner: Instance | Entries, name: str) -> None:
    if run.conditions:
        run.overwritten.append((owner, name, _holder(owner).get(name, MISSING)))


class BranchWrites:
    def __init__(self, run: Run) -> None:
        self._log, self._start = run.overwritten, len(run.overwritten)
        self._before: dict[Place, Value] = {}
        self._branches: list[dict[Place, Value]] = []

    def end_branch(self, is_kept: bool) -> None:
        """Note what the branch set, and undo it for the next one."""
        written: dict[Place, Value] = {}
        for owner, name, old in self._log[self._start :]:
            self._before.setdefault((owner, name), old)
            written[owner, name] = _holder(owner).get(name, MISSING)
        self._branches.append(written if is_kept else {})
        del self._log[self._start :]
        for owner, name in written:
            if (old := self._before[owner, name]) is not MISSING:
                _holder(owner)[name] = old

    def merge(self, test: Value, span: Span) -> None:
        for (owner, name), old in self._before.items():
            first, second = (each.get((owner, name), old) for each in self._branches)
            if (value := either(first, second, test, span)) is not MISSING:
                _holder(owner)[name] = value
            self._log.append((owner, name, old))
