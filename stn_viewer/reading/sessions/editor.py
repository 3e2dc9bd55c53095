"""Everything that the reader can do to the selected finding's place, answers and history."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from engine.assembly.records import Pole
from engine.errors import UserError
from engine.inference.suggestion import Suggestion
from engine.tirads import DESCRIPTORS, Advice, Feature, Location
from stn_viewer.reading.finding import NODE_FEATURES, Finding, Kind, OutsideScan, Presence, new_tracking_uid
from stn_viewer.reading.neck import MOST_CHARACTERS
from stn_viewer.reading.read import Read
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.signing import other_side
from stn_viewer.reading.study import Visit
from stn_viewer.reading.trust import with_trusted
from stn_viewer.session import Option


class Editor:
    def __init__(self, session: ReadingSession) -> None:
        self.session = session

    def edit(self, label: str, change: Callable[[Finding], Finding], *, repeating: bool = False) -> bool:
        session = self.session

        def changed(read: Read) -> Read:
            after = change(before := session.saved_finding)
            return read if after == before else read.with_finding(session.key, after)

        title = f"{label} of {session.study.title(session.finding).lower()}" if session.study else label
        return session.edit(title, changed, repeating=repeating)

    def set(self, label: str, **fields: Any) -> bool:
        return self.edit(label, lambda finding: replace(finding, **fields))

    def add(self, kind: Kind = Kind.NODULE, location: Location | None = None) -> None:
        """Start on another finding, on the same images if the study has no others. A lobe is there only once."""
        session = self.session
        if not session.study or session.why_not_editable:
            session.problem.emit(session.why_not_editable)
        elif kind is Kind.LOBE and location and (key := lobe_key(session.read, location)):
            session.select(key)
        else:
            blank = session.new_finding(kind, location)
            for plane, view in session.finding.views.items() if len(session.study.images) <= 2 else ():
                blank = blank.with_view(plane, replace(view, box=None))
            session.offer(blank)

    def discard(self) -> None:
        """Take the selected finding out of the read. Undo brings it back."""
        session = self.session
        if session.study and not session.is_blank:
            title = session.study.title(session.finding)
            if session.edit(f"discard {title.lower()}", lambda read: read.with_finding(session.key, None)):
                session.busy.emit(f"{title} is discarded. Ctrl+Z brings it back.")

    def choose(self, feature: Feature, value: str) -> None:
        self.edit(feature, lambda finding: finding.with_choice(feature, value))

    def answer(self, key: str, value: str | None) -> None:
        """Any descriptor, such as another risk system's question or a node's level."""
        self.edit(key.replace("_", " "), lambda finding: finding.with_answer(key, value))

    def clear(self, feature: Feature) -> None:
        self.answer(feature, None)

    def toggle_node_feature(self, feature: str) -> None:
        seen = {*filter(None, self.session.finding.descriptors.get(NODE_FEATURES, "").split("+"))} ^ {str(feature)}
        self.answer(NODE_FEATURES, "+".join(sorted(seen)) or None)

    @property
    def suggestion(self) -> Suggestion | None:
        """The model's, with the shape that the measured axes give, where they give one."""
        suggestion, shape = self.session.suggester.suggestion, self.session.finding.measured_shape
        if not (suggestion and shape):
            return suggestion
        points = DESCRIPTORS[Feature.SHAPE][shape].points
        facts = {"value": shape, "points": points, "source": "box", "note": "from its sizes", "reliability": None}
        measured = suggestion.features[Feature.SHAPE].model_copy(update=facts)
        return suggestion.model_copy(update={"features": {**suggestion.features, Feature.SHAPE: measured}})

    def accept(self, feature: Feature) -> None:
        suggestion = self.suggestion
        if not suggestion or not (value := suggestion.findings[feature]):
            self.session.problem.emit(f"There is no suggestion for {feature} to accept.")
        elif (descriptor := DESCRIPTORS[feature][value]).covers:
            self.session.problem.emit(f"The model says only “{descriptor.phrase}”. Choose which.")
        else:
            self.edit(feature, lambda finding: finding.with_answer(feature, value, suggestion.model))

    def accept_all(self) -> None:
        session, suggestion = self.session, self.suggestion
        if not (suggestion and session.suggester.is_current):
            session.problem.emit("There is no suggestion to accept yet.")
            return
        features, left = with_trusted(session.finding.features, suggestion)

        def accepted(finding: Finding) -> Finding:
            for feature, value in features.known().items():
                finding = finding.with_answer(feature, value, suggestion.model)
            return finding

        if self.edit("features", accepted) and left:
            session.busy.emit("Left for you: " + ", ".join(f"{feature} ({why})" for feature, why in left.items()))

    def set_location(self, location: Location, pole: Pole | None = None) -> None:
        finding = self.session.finding
        if finding.kind is not Kind.LOBE:
            pole = pole or (finding.pole if location is finding.location else None)
            if self.set("location", location=location, pole=pole):
                self.ask_about_side()

    def set_note(self, text: str) -> bool:
        return self.edit("note", lambda finding: replace(finding, note=_within_limit(text)), repeating=True)

    def decide(self, advice: Advice | None) -> None:
        """The reader's own advice, which may be the same as that of the rules. None leaves it to the rules."""
        nodule = self.session.nodule
        reason = self.session.finding.override_reason if advice else ""
        overridden = nodule.grounds if nodule and advice else ""
        self.set("advice", override=advice, override_reason=reason, overridden=overridden)

    def give_reason(self, text: str) -> bool:
        return self.edit("reason", lambda finding: replace(finding, override_reason=_within_limit(text.strip())))

    def set_presence(self, presence: Presence) -> None:
        self.set("presence", presence=presence)

    def link(self, visit: Visit | None) -> None:
        """Make the selected finding that earlier lesion. None makes it a new one."""
        if not (study := self.session.study):
            return
        finding = self.session.finding
        if visit is None:
            if study.visits_of(finding.lesion):
                self.set("prior", lesion=new_tracking_uid(), number=study.next_number(finding.kind))
        elif self.set(
            "prior", lesion=visit.finding.lesion, number=study.number(visit.finding), earlier_side_wrong=False
        ):
            self.ask_about_side()

    def ask_about_side(self) -> None:
        session, finding = self.session, self.session.finding
        if session.study and not finding.earlier_side_wrong and (side := other_side(session.study, finding)):
            session.ask(
                f"{session.study.title(finding)} was on the other side, the {side}, at its last visit.",
                Option("This is a different one", partial(self.link, None)),
                Option(f"This is on the {side}", partial(self.set_location, side)),
                Option("The earlier side was wrong", partial(self.set, "prior's side", earlier_side_wrong=True)),
            )

    def add_outside_scan(self, scan: OutsideScan) -> bool:
        study = self.session.study

        def added(finding: Finding) -> Finding:
            if scan.day >= ((study and study.day) or date.today()):
                raise UserError(f"{scan.day} is not before this study")
            others = (each for each in finding.outside_scans if each.day != scan.day)
            return replace(finding, outside_scans=tuple(sorted((*others, scan), key=lambda each: each.day)))

        return self.edit("earlier scan", added)

    def mark_ready(self) -> None:
        if self.session.finish_typing() and self.session.save(self.session.store.mark_ready):
            self.session.busy.emit("This study is marked as ready for review.")


def lobe_key(read: Read, location: Location) -> int | None:
    return next(
        (key for key, each in read.findings.items() if (each.kind, each.location) == (Kind.LOBE, location)), None
    )


def _within_limit(text: str) -> str:
    if len(text) > MOST_CHARACTERS:
        raise UserError(f"the text is over the limit of {MOST_CHARACTERS:,} characters")
    return text
