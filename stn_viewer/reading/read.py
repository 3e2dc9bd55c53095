"""A read: everything about one study that an edit can change, as one immutable value. And the log of its changes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Self

from stn_viewer.reading.finding import Finding
from stn_viewer.reading.measurement import Calibration
from stn_viewer.reading.neck import Neck


@dataclass(frozen=True)
class Patch:
    """Some parts of a read. A finding that is None is absent; any other part that is None is not included."""

    findings: Mapping[int, Finding | None] = field(default_factory=dict)
    calibrations: tuple[Calibration, ...] | None = None
    neck: Neck | None = None


@dataclass(frozen=True)
class Read:
    findings: Mapping[int, Finding] = field(default_factory=dict)  # by a key that is never used again in this read
    calibrations: tuple[Calibration, ...] = ()
    neck: Neck = field(default_factory=Neck)

    def with_finding(self, key: int, finding: Finding | None) -> Self:
        return self.patched(Patch({key: finding}))

    def patched(self, patch: Patch) -> Self:
        findings = {**self.findings, **patch.findings}
        return replace(
            self,
            findings={key: finding for key in sorted(findings) if (finding := findings[key])},
            calibrations=self.calibrations if patch.calibrations is None else patch.calibrations,
            neck=patch.neck or self.neck,
        )

    def difference(self, other: "Read") -> Patch:
        """The patch that turns the other read into this one."""
        keys = sorted(self.findings.keys() | other.findings.keys())
        return Patch(
            {key: self.findings.get(key) for key in keys if self.findings.get(key) != other.findings.get(key)},
            None if self.calibrations == other.calibrations else self.calibrations,
            None if self.neck == other.neck else self.neck,
        )


class ChangeKind(StrEnum):
    EDIT = "edit"
    UNDO = "undo"
    REDO = "redo"


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    label: str
    before: Patch
    after: Patch
    author: str  # a printed name


class History:
    """Undo and redo, and who entered each value. All are rebuilt from the log, so that they outlast the app."""

    def __init__(self, log: Iterable[Change] = ()) -> None:
        self.done: list[Change] = []
        self.undone: list[Change] = []
        self.last_key = 0
        self._settled: list[Change] = []
        for change in log:
            self.record(change)

    def record(self, change: Change, *, continues: bool = False) -> None:
        """One that `continues` the last edit takes its place."""
        self.last_key = max([self.last_key, *change.after.findings])
        if change.kind is ChangeKind.UNDO:
            self.undone.append(self.done.pop())
        elif change.kind is ChangeKind.REDO:
            self.done.append(self.undone.pop())
        else:
            if continues:
                self.done.pop()
            self.done.append(change)
            self.undone.clear()

    def settle(self) -> None:
        """At a signature: what came before can no longer be undone."""
        self._settled, self.done, self.undone = self.standing, [], []

    @property
    def standing(self) -> list[Change]:
        """The edits that make up the read as it is."""
        return [*self._settled, *self.done]

    @property
    def contributors(self) -> list[str]:
        return list(dict.fromkeys(change.author for change in self.standing))

    def authors(self, key: int) -> dict[str, str]:
        """Who last entered each value of a finding, by the name of the field or descriptor."""
        found: dict[str, str] = {}
        for change in self.standing:
            if after := change.after.findings.get(key):
                old, new = (_values(each) for each in (change.before.findings.get(key) or Finding(), after))
                found |= {name: change.author for name in new if new[name] != old.get(name)}
        return found


def _values(finding: Finding) -> dict[str, object]:
    return {each.name: getattr(finding, each.name) for each in fields(finding)} | dict(finding.descriptors)
