"""The open study's report: its draft, its templates, and signing, amending and copying it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from psygnal import Signal

from engine.errors import UserError
from engine.tirads import Location
from engine.tirads.systems import SYSTEMS
from stn_viewer.reading.finding import Kind, Presence
from stn_viewer.reading.neck import MOST_CHARACTERS, Words
from stn_viewer.reading.read import Read
from stn_viewer.reading.sessions.editor import lobe_key
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.signing import Check, Weight
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reporting.draft import Draft, compose
from stn_viewer.reporting.report import (
    ADDENDUM,
    HEADINGS,
    IMPRESSION,
    Section,
    SignedReport,
    report_text,
    sections_text,
)
from stn_viewer.reporting.settings import TEMPLATE_TITLES, ReportSettings
from stn_viewer.reporting.signing import all_checks, report_in_force, signed_report, unsigned_sections
from stn_viewer.reporting.wording import neck
from stn_viewer.tasks import Task
from stn_viewer.workspace.users import Permission

if TYPE_CHECKING:
    from stn_viewer.reporting.outbox import Outbox

DRAFT_NOTICE = "DRAFT, NOT SIGNED"
_MOST_BLOCKERS_SHOWN = 6
_NOT_FINDINGS = {HEADINGS[key] for key in ("indication", "comparison", "technique", "impression")} | {"Signed"}


class Part(StrEnum):
    REPORT = "report"
    FINDINGS = "findings"
    IMPRESSION = "impression"


@dataclass(frozen=True)
class Review:
    """What is put before the signer. A signature covers this and nothing else."""

    study_id: int
    draft: Draft
    text: str
    to_confirm: tuple[str, ...]
    remarks: tuple[str, ...]
    is_amendment: bool


class ReportSession:
    """Its messages go out through the reading session. It imports the stores late, as SQLAlchemy is slow to load."""

    sending_changed = Signal()

    def __init__(self, reading: ReadingSession) -> None:
        self.reading = reading
        self.settings = ReportSettings()
        self.sending = ""  # how far the version in force has got to the PACS and the RIS
        self._report_id: int | None = None
        self._catching_up = Task(reading.station.worker)
        reading.station.studies_changed.connect(self._catch_up)
        reading.changed.connect(self._follow_version)

    @property
    def draft(self) -> Draft | None:
        """There is one whenever the study can still change, however little has been answered."""
        study = self.reading.study
        return compose(study, self.settings) if study and not study.locked else None

    @property
    def report(self) -> SignedReport | None:
        """The version in force."""
        return report_in_force(self.reading.study) if self.reading.study else None

    @property
    def is_veiled(self) -> bool:
        """Whether the draft quotes earlier answers that blind mode hides. It shows at signing."""
        study = self.reading.study
        return bool(study and not study.locked and any(self.reading.hides(visit.signer) for visit in study.visits))

    def save_settings(self, settings: ReportSettings) -> None:
        """Raises a `UserError`."""
        from stn_viewer.reporting.store import save_settings

        save_settings(self.reading.station.workspace, settings)
        self._catching_up.cancel()
        self._use(settings)

    def toggle_template(self, key: str) -> None:
        """A pattern of the gland, or an operation. Choosing it again takes it back."""
        was_on = key in neck.template_keys(self.reading.read)

        def toggled(read: Read) -> Read:
            if key in neck.SURGERY:
                return self._with_absent_lobes(read, () if was_on else neck.SURGERY[key])
            if "thyroidectomy" in neck.template_keys(read):
                raise UserError("the thyroid is marked as removed; take that back first")
            return _answered(read, neck.PATTERN, None if was_on else key)

        if self.reading.finish_typing() and self.reading.edit(TEMPLATE_TITLES[key].lower(), toggled):
            self.reading.busy.emit(f"{TEMPLATE_TITLES[key]}{': taken back' if was_on else ''}")

    def toggle_nodes_surveyed(self) -> None:
        """Without this, a report with no node says that they were not assessed."""
        was_on = neck.NODES in self.reading.read.neck.answers
        if self.answer(neck.NODES, None if was_on else neck.NODES_SURVEYED):
            self.reading.busy.emit("Lymph nodes: not assessed" if was_on else "Lymph nodes: none is suspicious")

    def answer(self, key: str, value: str | None) -> bool:
        return self.reading.edit(key, lambda read: _answered(read, key, value))

    def type_section(self, key: str, text: str) -> bool:
        """The whole of the section, as the reader has made it read."""

        def words(draft: Draft) -> Words | None:
            if len(text) > MOST_CHARACTERS + len(draft.parts[key].generated):
                raise UserError(f"the text is over the limit of {MOST_CHARACTERS:,} characters")
            return draft.parts[key].typed(text)

        return self._set_words(f"typing in {HEADINGS[key].lower()}", key, words, repeating=True)

    def keep_words(self, key: str) -> None:
        """The reader has checked that their words still hold."""
        label = f"keep the words in {HEADINGS[key].lower()}"
        self._set_words(label, key, lambda draft: Words(draft.parts[key].text, draft.parts[key].generated))

    def reset_section(self, key: str) -> None:
        self._set_words(f"reset {HEADINGS[key].lower()}", key, lambda _draft: None)

    def review(self) -> Review | None:
        """None if the study cannot be signed, and the user has been told why."""
        reading = self.reading
        if not reading.finish_typing():
            return None
        if reason := reading.why_not_editable or self._why_not_signable():
            reading.problem.emit(reason)
            return None
        assert reading.study
        draft = compose(study := reading.study, self.settings)
        found = all_checks(study, draft)
        if blockers := [check for check in found if check.weight is Weight.BLOCKS]:
            if blockers[0].key is not None and blockers[0].key != reading.key:
                reading.select(blockers[0].key)
            shown = _texts(blockers, Weight.BLOCKS)[:_MOST_BLOCKERS_SHOWN]
            reading.problem.emit("\n".join(["This study cannot be signed yet.", *shown]))
            return None
        text = report_text(draft.header, unsigned_sections(study, draft))
        to_confirm, remarks = _texts(found, Weight.CONFIRM), _texts(found, Weight.REMARK)
        return Review(study.study_id, draft, text, to_confirm, remarks, study.is_being_amended)

    def sign(self, review: Review, confirmed: Collection[str] = (), reason: str = "") -> bool:
        """`confirmed` are those of `review.to_confirm` that the signer stands by. An amendment needs a `reason`."""
        reading = self.reading

        def write(study: OpenStudy) -> None:
            draft = compose(study, self.settings)
            if reading.is_opening or study.locked or (study.study_id, draft) != (review.study_id, review.draft):
                raise UserError("the report has changed since it was shown; look at it again")
            for check in all_checks(study, draft):
                if check.weight is Weight.BLOCKS or (check.weight is Weight.CONFIRM and check.text not in confirmed):
                    raise UserError(check.text.rstrip("."))
            if study.versions and not reason.strip():
                raise UserError("an amendment needs a reason")
            signer = reading.station.workspace.user.name
            report = signed_report(study, draft, self.settings, signer, reason, reading.store.models(study))
            reading.store.sign(
                study, report.to_json(), report.signed_at, report.due, confirmed, self._outbox().queue_signed
            )

        if signed := reading.save(write):
            reading.busy.emit("Signed. Ctrl+R copies the report.")
        return signed

    def amend(self) -> None:
        if self._has_open_study() and self.reading.save(self.reading.store.begin_amendment):
            self.reading.busy.emit("Correct the findings or the words, and sign. The signed report stands until then.")

    def abandon_amendment(self) -> None:
        if self._has_open_study() and self.reading.save(self.reading.store.abandon_amendment):
            self.reading.busy.emit("The signed report stands as it was.")

    def copy(self, part: Part = Part.REPORT) -> str:
        """What the clipboard must now hold. Where there is nothing to copy it is empty, so no other report stays."""
        reading = self.reading
        if not (self._has_open_study() and reading.finish_typing() and (study := reading.study)):
            return ""
        if self.is_veiled:
            reading.problem.emit("Blind mode hides this draft, since it quotes a colleague's earlier read.")
            return ""
        if draft := self.draft:
            sections = unsigned_sections(study, draft)
            text = f"{DRAFT_NOTICE}\n\n{_part_text(part, sections, report_text(draft.header, sections))}"
        else:
            report = self.report
            assert report
            text = _part_text(part, report.sections, report.text)
        reading.busy.emit(f"Copied the {part}{', marked as a draft' if draft else ''}.")
        return text

    def export(self, folder: Path) -> None:
        """The version in force, as text, PDF and DICOM. It needs a QGuiApplication."""
        reading, workspace = self.reading, self.reading.station.workspace
        if not (self.has_report() and (study := reading.study)):
            return
        report_id = study.versions[-1].report_id

        def write() -> Path:
            from stn_viewer.reporting.bundle import export_report  # highdicom is slow to import

            return export_report(workspace, report_id, study.study_id, folder)

        reading.busy.emit("Writing the report…")
        reading.station.worker.run(write, lambda written: reading.busy.emit(f"Saved in {written.name}"), reading.fail)

    def send(self) -> None:
        if not (self.has_report() and (study := self.reading.study)):
            return
        try:
            self._outbox().send(study.versions[-1].report_id)
        except UserError as error:
            self.reading.problem.emit(f"The report was not sent: {error}.")
        self.reading.station.studies_changed.emit()

    def has_report(self) -> bool:
        """If not, the user is told."""
        if not self._has_open_study():
            return False
        if not (self.reading.study and self.reading.study.versions):
            self.reading.problem.emit("There is no report until the study is signed.")
            return False
        return True

    def _has_open_study(self) -> bool:
        if self.reading.is_opening or not self.reading.study:
            self.reading.problem.emit(self.reading.why_not_editable)
            return False
        return True

    def _why_not_signable(self) -> str:
        user = self.reading.station.workspace.user
        if not user.may(Permission.SIGN):
            return f"As {user.role}, you may not sign. Mark the study as ready for review."
        try:
            self._use(self._stored_settings())  # a colleague may have changed the risk system
        except UserError as error:
            return f"This study cannot be signed: {error}."
        return ""

    def _stored_settings(self) -> ReportSettings:
        from stn_viewer.reporting.store import load_settings

        return load_settings(self.reading.station.workspace)

    def _use(self, settings: ReportSettings) -> None:
        if settings != self.settings:
            self.settings = settings
            self.reading.use_system(SYSTEMS[settings.system])

    def _outbox(self) -> "Outbox":
        from stn_viewer.reporting.outbox import Outbox

        return Outbox(self.reading.station.workspace)

    def _follow_version(self) -> None:
        study = self.reading.study
        if self._report_id != (report_id := study.versions[-1].report_id if study and study.versions else None):
            self._report_id, self.sending = report_id, ""
            self._catch_up()

    def _catch_up(self) -> None:
        report_id = self._report_id

        def load() -> tuple[ReportSettings, str]:
            return self._stored_settings(), self._outbox().state_of(report_id) if report_id else ""

        def show(loaded: tuple[ReportSettings, str]) -> None:
            settings, self.sending = loaded
            self._use(settings)
            self.sending_changed.emit()

        self._catching_up.start(load, show, self.reading.problem.emit)

    def _set_words(
        self, label: str, key: str, words: Callable[[Draft], Words | None], *, repeating: bool = False
    ) -> bool:
        def changed(read: Read) -> Read:
            assert self.reading.study
            every = {**read.neck.words, key: words(compose(self.reading.study, self.settings))}
            notes = {name: text for name, text in read.neck.notes.items() if name != key}
            kept = {name: each for name, each in every.items() if each}
            return replace(read, neck=replace(read.neck, words=kept, notes=notes))

        return self.reading.edit(label, changed, repeating=repeating)

    def _with_absent_lobes(self, read: Read, absent: Collection[Location]) -> Read:
        spare = self.reading.next_key()
        for index, location in enumerate(Location):
            key = lobe_key(read, location) or spare + index
            lobe = read.findings.get(key) or self.reading.new_finding(Kind.LOBE, location)
            if location in absent:
                read = read.with_finding(key, replace(lobe, presence=Presence.REMOVED))
            elif lobe.presence is Presence.REMOVED:
                was_measured = lobe.sizes or lobe.views or lobe.note
                read = read.with_finding(key, replace(lobe, presence=Presence.SEEN) if was_measured else None)
        return read


def _answered(read: Read, key: str, value: str | None) -> Read:
    answers = {name: each for name, each in {**read.neck.answers, key: value}.items() if each}
    return replace(read, neck=replace(read.neck, answers=answers))


def _texts(found: list[Check], weight: Weight) -> tuple[str, ...]:
    return tuple(dict.fromkeys(check.text for check in found if check.weight is weight))


def _part_text(part: Part, sections: Collection[Section], whole: str) -> str:
    if part is Part.REPORT:
        return whole
    if part is Part.FINDINGS:
        return sections_text(each for each in sections if each.heading not in _NOT_FINDINGS)
    # An addendum may reverse the impression that it follows.
    return sections_text(each for each in sections if each.heading in (IMPRESSION, ADDENDUM))
