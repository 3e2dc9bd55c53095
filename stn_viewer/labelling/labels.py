"""A case's labels: each reader's vote, and the one label that the votes settle on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import combinations, zip_longest
from typing import Self, TypeVar

from engine.imaging.geometry import Box, Plane, Point
from engine.tirads import Feature, Findings, Level, Location, Size, meanings, score

Value = TypeVar("Value")

LEAST_OVERLAP = 0.5  # intersection over union, for two boxes to be one
_SIZE_SLACK_TENTHS, _SIZE_SLACK_SHARE = 20, 0.25  # two sizes differ if they are further apart than both


@dataclass(frozen=True)
class Marking:
    """What a reader drew on one view."""

    box: Box | None = None
    outline: tuple[Point, ...] = field(default=(), repr=False)
    plane: Plane | None = None  # where the reader named it
    caliper: tuple[Point, Point] | None = None


@dataclass(frozen=True)
class Label:
    findings: Findings = field(default_factory=Findings)
    location: Location | None = None
    level: Level | None = None  # as a table stated it
    size: Size | None = None  # the largest diameter
    markings: tuple[Marking, ...] = ()  # in the order of the case's views
    no_nodule: bool = False

    def __post_init__(self) -> None:
        # A case can gain views, so blank markings at the end mean nothing.
        while self.markings[-1:] == (Marking(),):
            object.__setattr__(self, "markings", self.markings[:-1])

    @property
    def conflict(self) -> str | None:
        result = score(self.findings)
        if self.level and result.level and self.level != result.level:
            return f"The level is given as {self.level}, but the features add up to {result.level}."
        return result.conflict

    @property
    def has_answers(self) -> bool:
        return bool(self.findings.known() or self.level)

    @property
    def has_box(self) -> bool:
        return any(marking.box for marking in self.markings)

    def marking(self, view: int) -> Marking:
        return self.markings[view] if view < len(self.markings) else Marking()

    def with_marking(self, view: int, marking: Marking) -> Self:
        markings = (
            marking if each == view else self.marking(each) for each in range(max(view + 1, len(self.markings)))
        )
        return replace(self, markings=tuple(markings), no_nodule=self.no_nodule and not marking.box)

    def with_findings(self, findings: Findings) -> Self:
        """A stated level does not outlive a change to an answer that it rested on."""
        kept = self.findings.known().items() <= findings.known().items()
        level, no_nodule = self.level if kept else None, self.no_nodule and not findings.known()
        return replace(self, findings=findings, level=level, no_nodule=no_nodule)

    def without_answers(self) -> Self:
        return replace(self, findings=Findings(), level=None)

    def boxes_alone(self) -> "Label":
        """Which nodule is meant, and nothing of what anyone made of it."""
        return Label(markings=tuple(Marking(each.box, plane=each.plane) for each in self.markings))


class Kind(StrEnum):
    IMPORTED = "imported"
    BOXED = "boxed"  # for somebody else to describe
    SIGNED = "signed"
    READ = "read"
    RULING = "adjudicated"

    @property
    def is_review(self) -> bool:
        return self not in (Kind.IMPORTED, Kind.BOXED)


class Verdict(StrEnum):
    CONFIRMED = "confirmed"
    FLAGGED = "flagged"
    UNUSABLE = "unusable"


class Stage(StrEnum):
    UNLABELLED = "unlabelled"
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
    revision: int  # the case's revision that it made
    seen_revision: int = 0  # the revision whose votes were on screen; 0 if none were
    saw_model: bool = False  # a model's answers, directly or in another vote
    saw_others: bool = False
    saw_box: bool = False  # one that was given or proposed
    model_labelled: bool = False
    note: str = ""

    @property
    def is_assisted(self) -> bool:
        return self.saw_model or self.model_labelled

    @property
    def is_independent(self) -> bool:
        """Whether it is one person's own reading, which may count in the agreement between readers."""
        is_a_read = self.verdict is Verdict.CONFIRMED and self.kind is not Kind.RULING
        return is_a_read and not (self.saw_others or self.model_labelled)

    def supersedes(self, other: "Vote") -> bool:
        """A vote replaces only votes that its reader had seen: a ruling any of them, and a read an import or a box."""
        if self.verdict is Verdict.FLAGGED or other.revision > self.seen_revision:
            return False
        if self.kind is Kind.BOXED:
            return not (other.kind.is_review or other.label.has_answers)
        return self.kind is Kind.RULING or (self.kind is Kind.READ and not other.kind.is_review)


def standing(votes: Sequence[Vote]) -> list[Vote]:
    """The votes that nothing has replaced, the latest first. A person's read replaces a model's labels unseen."""
    kept = [vote for vote in votes if not any(other.supersedes(vote) for other in votes)]
    if any(vote.label.has_answers and not vote.model_labelled for vote in kept):
        kept = [replace(vote, label=vote.label.without_answers()) if vote.model_labelled else vote for vote in kept]
    return sorted(kept, key=lambda vote: -vote.revision)


def unassisted(votes: Sequence[Vote]) -> list[Vote]:
    """The votes as the test set takes them: one that a model had a part in gives its box and size, and no answer."""

    def stripped(vote: Vote) -> Vote:
        is_a_reading = vote.verdict is Verdict.CONFIRMED and vote.label.has_answers
        return replace(vote, kind=Kind.BOXED if is_a_reading else vote.kind, label=vote.label.without_answers())

    return [stripped(vote) if vote.is_assisted else vote for vote in votes]


def settle(votes: Sequence[Vote]) -> tuple[Stage, Label | None]:
    """There is no label while the votes differ, or one is a flag."""
    if not (live := standing(votes)):
        return Stage.UNLABELLED, None
    reviews = [vote for vote in live if vote.kind.is_review]
    verdicts = {vote.verdict for vote in reviews}
    if verdicts == {Verdict.UNUSABLE}:
        return Stage.UNUSABLE, None
    labels = [vote.label for vote in live]
    if verdicts - {Verdict.CONFIRMED} or differences(labels):
        return Stage.CONTESTED, None
    label = common_ground(labels)
    if not reviews:
        is_marked = label.has_box or label.has_answers or label.no_nodule
        return (Stage.WAITING if is_marked else Stage.UNLABELLED), label
    if score(label.findings).conflict:  # two partial reads, each sound by itself
        return Stage.CONTESTED, None
    is_final = any(vote.kind is Kind.RULING for vote in reviews) or len({vote.reader for vote in reviews}) > 1
    return (Stage.SETTLED if is_final else Stage.READ_ONCE), label


def differences(labels: Sequence[Label]) -> list[str]:
    """What the labels contradict each other on. A blank contradicts nothing."""
    agreed = common_ground(labels)
    found = [str(name) for name in Feature if not agreed.findings[name] and any(each.findings[name] for each in labels)]
    levels = {score(each.findings).level or each.level for each in labels} - {None}
    views = list(zip_longest(*(each.markings for each in labels), fillvalue=Marking()))
    others = {
        "level": len(levels) > 1 and not found,
        "location": not agreed.location and any(each.location for each in labels),
        "size": not agreed.size and any(each.size for each in labels),
        "box": any(not agreed.marking(n).box and any(each.box for each in own) for n, own in enumerate(views)),
        "plane": any(len({each.plane for each in own} - {None}) > 1 for own in views),
        "whether there is a nodule": not agreed.no_nodule and any(each.no_nodule for each in labels),
    }
    return found + [name for name, differs in others.items() if differs]


def common_ground(labels: Sequence[Label]) -> Label:
    """Each answer that nobody contradicts, in its most exact form. Of sizes or boxes that are close, the first."""
    findings = Findings()
    for feature in Feature:
        given = {meanings(feature, value): value for label in labels if (value := label.findings[feature])}
        if given and frozenset.intersection(*given):
            findings = findings.changed(feature, given[min(given, key=len)])
    views = zip_longest(*(label.markings for label in labels), fillvalue=Marking())
    return Label(
        findings,
        _agreed(label.location for label in labels),
        _agreed(label.level for label in labels),
        _agreed((label.size for label in labels), sizes_agree),
        tuple(map(_common_marking, views)),
        any(label.no_nodule for label in labels) and not any(each.has_box or each.has_answers for each in labels),
    )


def sizes_agree(first: Size, second: Size) -> bool:
    slack = max(_SIZE_SLACK_TENTHS, _SIZE_SLACK_SHARE * max(first, second).tenths)
    return abs(first.tenths - second.tenths) <= slack


def boxes_agree(first: Box, second: Box) -> bool:
    return first.iou(second) >= LEAST_OVERLAP


def _common_marking(markings: Sequence[Marking]) -> Marking:
    plane = _agreed(each.plane for each in markings)
    if not _agreed((each.box for each in markings), boxes_agree):
        return Marking(plane=plane)
    # An outline and its box come from one reader.
    return replace(max((each for each in markings if each.box), key=lambda each: bool(each.outline)), plane=plane)


def _agreed(
    values: Iterable[Value | None], same: Callable[[Value, Value], bool] = lambda first, second: first == second
) -> Value | None:
    given = [value for value in values if value]
    return given[0] if given and all(same(*pair) for pair in combinations(given, 2)) else None


def was_corrected(before: Label, after: Label) -> list[Feature]:
    """Filling in a blank, or making a merged class exact, corrects nothing."""
    return [
        feature
        for feature, old in before.findings.known().items()
        if not ((new := after.findings[feature]) and meanings(feature, old) & meanings(feature, new))
    ]
