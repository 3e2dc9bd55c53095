"""Everything that the reader can do to a lesion's history: links to earlier visits, typed priors and biopsies."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from engine.errors import UserError
from engine.tirads.cytology import Bethesda, Biopsy
from engine.tirads.special_cases import SpecialCase
from engine.tirads.systems import YES
from stn_viewer.reading.finding import Finding, OutsideScan, Presence
from stn_viewer.reading.read import Read
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.sessions.typed_history import possible_dates, typed_scan
from stn_viewer.reading.study import RecordedBiopsy, Visit
from stn_viewer.session import Option


class HistoryEditor:
    def __init__(self, session: ReadingSession) -> None:
        self.session, self._editor = session, Editor(session)
        self.link = self._editor.link

    def mark(self, visit: Visit, presence: Presence) -> None:
        """Say what has become of an earlier lesion. One that is seen starts with its place, and no answers."""
        session, then = self.session, visit.finding
        if not (session.study and session.finish_typing()):
            return
        finding = Finding(then.lesion, session.study.number(then), then.kind, presence)
        finding = replace(finding, location=then.location, pole=then.pole)
        if presence is Presence.SEEN and session.is_blank:
            finding = replace(finding, transverse=session.finding.transverse, longitudinal=session.finding.longitudinal)
        key, label = session.next_key(), f"mark {session.study.title(then).lower()} as {presence}"
        session.edit(
            label, lambda read: read.with_finding(key, finding), select=key if presence is Presence.SEEN else None
        )

    def type_outside_scan(self, text: str) -> bool:
        """False if the text was refused."""
        if not text.strip():
            return True
        try:
            typed = typed_scan(text, self.session.system)
        except UserError as error:
            return self._refuse(error)
        measurer = Measurer(self.session)
        return self._on_day(typed.days, lambda day: measurer.type_outside_scan(day, typed.sizes, typed.level))

    def remove_outside_scan(self, scan: OutsideScan) -> None:
        kept = tuple(each for each in self.session.finding.outside_scans if each != scan)
        self._editor.set("earlier scan", outside_scans=kept)

    def type_biopsy(self, day: str, result: Bethesda | None) -> bool:
        """`day` may be blank or a question mark. False if it was refused."""
        if not day.strip(" ?"):
            return self.add_biopsy(Biopsy(None, result))
        try:
            days = possible_dates(day.strip(" ?"))
        except UserError as error:
            return self._refuse(error)
        return self._on_day(days, lambda chosen: self.add_biopsy(Biopsy(chosen, result)))

    def add_biopsy(self, biopsy: Biopsy) -> bool:
        session = self.session
        if session.is_blank or session.is_opening:
            session.problem.emit("Enter the nodule first, and then its biopsy.")
            return False
        return session.save(lambda study: session.store.add_biopsy(study, session.key, biopsy))

    def withdraw_biopsy(self, recorded: RecordedBiopsy) -> None:
        """Undo does not reach a biopsy, so the reader is asked first."""
        withdraw = partial(
            self.session.save, lambda study: self.session.store.withdraw_biopsy(study, recorded.biopsy_id)
        )
        question = f"{recorded.entered_by} entered this biopsy. It will no longer count at any visit."
        self.session.ask(question, Option("Withdraw it", withdraw))

    def toggle_special_case(self, case: SpecialCase) -> None:
        """FDG uptake is one nodule's. The others are the patient's."""

        def toggled(read: Read) -> Read:
            cases = {*read.neck.special_cases} ^ {case}
            return replace(read, neck=replace(read.neck, special_cases=tuple(c for c in SpecialCase if c in cases)))

        if case is SpecialCase.FDG_AVID:
            self._editor.answer(case, None if self.session.finding.descriptors.get(case) else YES)
        else:
            self.session.edit(case.phrase, toggled)

    def _on_day(self, days: Sequence[date], save: Callable[[date], bool]) -> bool:
        if len(days) == 1:
            return save(days[0])
        options = (Option(f"{day.day} {day:%B %Y}", partial(save, day)) for day in days)
        self.session.ask("That date could be read in two ways.", *options)
        return True

    def _refuse(self, error: UserError) -> bool:
        self.session.problem.emit(f"That was not saved: {error}.")
        return False
