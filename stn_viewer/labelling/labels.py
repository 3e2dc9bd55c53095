"""A case's labels: each reader's vote, and the one label that the votes settle on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import combinations
from typing import Self

from engine.imaging.geometry import Box
from engine.tirads import Feature, Findings, Level, Location, Size, meanings, score


@dataclass(frozen=True)
class Label:
    findings: Findings = field(default_factory=Findings)
    location: Location | None = None
    level: Level | None = None  # as a table stated it
    size: Size | None = None
    boxes: tuple[Box | None, ...] = ()  # one for each of the case's views

    @property
    def conflict(self) -> str | None:
        result = score(self.findings)
        if self.level and result.level and self.level != result.level:
            return f"The level is given as {self.level}, but the features add up to {result.level}."
        return result.conflict

    def with_findings(self, findings: Findings) -> Self:
        """A stated level does not outlive a change to an answer that it rested on."""
        kept = self.findings.known().items() <= findings.known().items()
        return replace(self, findings=findings, level=self.level if kept else None)

    def with_box(self, view: int, box: Box | None) -> Self:
        return replace(self, boxes=(*self.boxes[:view], box, *self.boxes[view + 1 :]))

    def agrees_with(self, other: "Label") -> bool:
        """A blank contradicts nothing, and boxes are never drawn alike."""
        levels = (score(each.findings).level or each.level for each in (self, other))
        pairs = ((self.location, other.location), levels)
        return self.findings.fits(other.findings) and all(len(set(pair) - {None}) < 2 for pair in pairs)


class Kind(StrEnum):
    IMPORTED = "imported"
    SIGNED = "signed"
    READ = "read"
    RULING = "adjudicated"


class Verdict(StrEnum):
    CONFIRMED = "confirmed"
    FLAGGED = "flagged"
    UNUSABLE = "unusable"


class Stage(StrEnum):
    WAITING = "waiting"
    READ_ONCE = "read once"
    SETTLED = "settled"
    CONTESTED = "to settle"
    UNUSABLE = "unusable"
    NO_IMAGE = "no image"


@dataclass(frozen=True)
class Vote:
    reader: str
    kind: Kind
    verdict: Verdict
    label: Label
    turn: int  # the case's revision that it made
    knew: int = 0  # the revision whose votes were on screen; 0 if none were
    saw_model: bool = False
    saw_others: bool = False

    def supersedes(self, other: "Vote") -> bool:
        """A ruling stands over all that its maker saw. A reader's stands only over an import that they saw."""
        if self.verdict is Verdict.FLAGGED or other.turn > self.knew:
            return False
        return self.kind is Kind.RULING or (self.kind is Kind.READ and other.kind is Kind.IMPORTED)


def standing(votes: Sequence[Vote]) -> list[Vote]:
    """The latest first."""
    kept = (vote for vote in votes if not any(other.supersedes(vote) for other in votes))
    return sorted(kept, key=lambda vote: -vote.turn)


def settle(votes: Sequence[Vote]) -> tuple[Stage, Label | None]:
    """There is no label while the votes differ, or one is a flag."""
    live = standing(votes)
    verdicts = {vote.verdict for vote in live if vote.kind is not Kind.IMPORTED}
    if verdicts == {Verdict.UNUSABLE}:
        return Stage.UNUSABLE, None
    labels = [vote.label for vote in live]
    if verdicts - {Verdict.CONFIRMED} or not all(one.agrees_with(other) for one, other in combinations(labels, 2)):
        return Stage.CONTESTED, None
    label, people = common_ground(labels), {vote.reader for vote in live if vote.kind is not Kind.IMPORTED}
    if not people:
        return Stage.WAITING, label
    if score(label.findings).conflict:  # two partial reads, each sound by itself
        return Stage.CONTESTED, None
    ruled = any(vote.kind is Kind.RULING for vote in live)
    return (Stage.SETTLED if ruled or len(people) > 1 else Stage.READ_ONCE), label


def common_ground(labels: Sequence[Label]) -> Label:
    """Each answer that nobody contradicts, in its most exact form. The size and boxes are the first that are given."""
    findings = Findings()
    for feature in Feature:
        given = {meanings(feature, value): value for label in labels if (value := label.findings[feature])}
        if given and frozenset.intersection(*given):
            findings = findings.changed(feature, given[min(given, key=len)])
    locations = {label.location for label in labels if label.location}
    levels = {label.level for label in labels if label.level}
    return Label(
        findings,
        locations.pop() if len(locations) == 1 else None,
        levels.pop() if len(levels) == 1 else None,
        next((label.size for label in labels if label.size), None),
        labels[0].boxes,
    )


def differences(votes: Sequence[Vote]) -> list[Feature]:
    """The features on which the votes that stand contradict each other."""
    labels = [vote.label for vote in standing(votes)]
    agreed = common_ground(labels).findings if labels else Findings()
    return [feature for feature in Feature if not agreed[feature] and any(each.findings[feature] for each in labels)]


def was_corrected(before: Label, after: Label) -> list[Feature]:
    """Filling in a blank, or making a merged class exact, corrects nothing."""
    return [
        feature
        for feature, old in before.findings.known().items()
        if not ((new := after.findings[feature]) and meanings(feature, old) & meanings(feature, new))
    ]
