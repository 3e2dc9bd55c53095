"""The worklist, with the commands for files, studies and the PACS."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QDialog

from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.study import OpenStudy
from stn_viewer.ui.kit import dialogs
from stn_viewer.ui.kit.commands import Command
from stn_viewer.ui.kit.widgets import label
from stn_viewer.ui.pacs.search_sheet import SearchSheet
from stn_viewer.ui.pacs.settings_sheets import pacs_sheet, ris_sheet
from stn_viewer.ui.studies import sheets
from stn_viewer.ui.studies.notice_bar import NoticeBar
from stn_viewer.ui.studies.worklist_view import WorklistView
from stn_viewer.wording import counted
from stn_viewer.workflow.importer import Importer
from stn_viewer.workflow.organiser import Organiser
from stn_viewer.workflow.pacs_link import PacsLink
from stn_viewer.workflow.upkeep import Upkeep
from stn_viewer.workflow.worklist import WorklistSession

if TYPE_CHECKING:
    from stn_viewer.studies.rearranging import PastImport

_MOST_NAMED = 5


class StudiesPanel(WorklistView):
    """The window places `notices` over the images, and starts `upkeep`."""

    def __init__(self, session: ReadingSession) -> None:
        super().__init__(WorklistSession(session))
        self._session = session
        self.importer, self.organiser, self.upkeep = Importer(session), Organiser(session), Upkeep(session.station)
        self.pacs, self.notices = PacsLink(session, self.importer), NoticeBar(self.organiser)
        self.notices.setParent(self)
        self.open_paths, self.open_view = self.importer.open_paths, self.importer.open_view
        self.is_loading, self.table_offered = self.importer.is_loading, self.importer.table_offered
        session.changed.connect(self.mark_open_study)

    def commands(self) -> Iterator[Command]:
        yield Command("file.open", "File", "Open views or a zip…", "Ctrl+O", self.choose_files)
        yield Command("file.folder", "File", "Open a folder…", "Ctrl+Shift+O", self.choose_folder)
        yield Command("file.undo", "File", "Undo my last import…", "", partial(self.organiser.last_import, self._undo))
        yield Command("study.search", "Study", "Search the worklist", "Ctrl+F", self.start_search)
        yield Command("study.previous", "Study", "Previous study", "PgUp", partial(self.worklist.step, -1))
        yield Command("study.next", "Study", "Next study", "PgDown", partial(self.worklist.step, 1))
        yield from self._filing_commands()
        yield Command("pacs.search", "PACS", "Search…", "Ctrl+P", self.search_pacs)
        yield Command("pacs.priors", "PACS", "Retrieve this patient's priors", "", self._priors, self._why_no_study)
        yield Command("pacs.settings", "PACS", "Settings…", "", lambda: pacs_sheet(self.pacs, self).open())
        yield Command("pacs.ris", "PACS", "RIS settings…", "", lambda: ris_sheet(self.pacs, self).open())

    def shut_down(self) -> None:
        for part in (self.upkeep, self.pacs, self.importer):
            part.close()

    def choose_files(self) -> None:
        dialogs.choose_files(self, "Open a nodule's views, a zip or a DICOMDIR", self.open_paths, several=True)

    def choose_folder(self) -> None:
        dialogs.choose_folder(self, "Open a folder of studies", lambda folder: self.open_paths([folder]))

    def search_pacs(self) -> None:
        (SearchSheet if self.pacs.settings else pacs_sheet)(self.pacs, self).open()

    def _filing_commands(self) -> Iterator[Command]:
        organiser = self.organiser

        def command(
            name: str, text: str, sheet: Callable[[OpenStudy], QDialog], why_not: Callable[[], str] = str
        ) -> Command:
            def run() -> None:
                if self._session.study and self._session.finish_typing():
                    sheet(self._session.study).open()

            return Command(f"study.{name}", "Study", text, "", run, lambda: organiser.why_not() or why_not())

        def of_summary(kind: Callable[..., QDialog]) -> Callable[[OpenStudy], QDialog]:
            return lambda study: kind(organiser, study.summary, self)

        def why_not_merged() -> str:
            return "" if organiser.filing.merged else "This patient is not merged with another."

        yield command("identity", "Change the patient or date…", of_summary(sheets.IdentitySheet))
        yield command("split", "Split the study…", lambda study: sheets.SplitSheet(organiser, study, self))
        yield command("merge", "Merge with another study…", of_summary(sheets.MergeStudiesSheet))
        yield command("remove", "Remove the study…", self._removal_sheet)
        yield command("merge_patients", "Merge with another patient…", of_summary(sheets.MergePatientsSheet))
        yield command(
            "part", "Part merged patients…", lambda _: sheets.PartPatientSheet(organiser, self), why_not_merged
        )
        yield Command("study.names", "Study", "The patient's names", "", self._show_names, self._why_no_study)

    def _removal_sheet(self, study: OpenStudy) -> QDialog:
        text = (
            f"{study.summary.title}'s study of {study.day or 'no date'} will leave the worklist and the patient's "
            'history. You can put it back from the worklist\'s "Removed" list.'
        )
        remove = partial(self.organiser.remove, study.study_id)
        return sheets.ActionSheet(self, "Remove the study", label(text, wrap=True), action="Remove", start=remove)

    def _undo(self, last: "PastImport | None") -> None:
        if not last:
            self._session.problem.emit("You have no import to undo.")
            return
        others = f"; and {len(last.studies) - _MOST_NAMED} more" if len(last.studies) > _MOST_NAMED else ""
        text = (
            f"On {last.at.astimezone():%Y-%m-%d at %H:%M} you added {counted(last.images, 'image')}, for "
            f"{'; '.join(last.studies[:_MOST_NAMED])}{others}. They will be removed, with any study that has no others."
        )
        undo = partial(self.organiser.undo_import, last.import_id)
        sheets.ActionSheet(self, "Undo the import", label(text, wrap=True), action="Undo it", start=undo).open()

    def _show_names(self) -> None:
        dialogs.show_lines(self, "Every spelling of the name", list(self.organiser.filing.spellings) or ["No name"])

    def _why_no_study(self) -> str:
        return "" if self._session.study else "No study is open."

    def _priors(self) -> None:
        if study := self._session.study:
            self.pacs.fetch_priors(study.summary.identity)
