"""Undo and redo, rebuilt from the log of changes so that they outlast the app."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from stn_viewer.reading.read import Read


class ChangeKind(StrEnum):
    EDIT = "edit"
    CONTINUE = "continue"  # undone together with the edit before it
    UNDO = "undo"
    REDO = "redo"


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    label: str
    before: Read
    after: Read


class History:
    def __init__(self, log: Iterable[Change] = ()) -> None:
        self.done: list[Change] = []
        self.undone: list[Change] = []
        for change in log:
            self.record(change)

    def record(self, change: Change) -> None:
        match change.kind:
            case ChangeKind.UNDO:
                self.undone.append(self.done.pop())
            case ChangeKind.REDO:
                self.done.append(self.undone.pop())
            case ChangeKind.CONTINUE:
                self.done[-1] = replace(self.done[-1], after=change.after)
            case ChangeKind.EDIT:
                self.done.append(change)
                self.undone.clear()
