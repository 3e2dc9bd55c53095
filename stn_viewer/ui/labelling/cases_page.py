"""The leader's page: every case, who has it and why it was flagged, and each reader's progress."""

from collections.abc import Callable

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from stn_viewer.labelling.labels import Stage
from stn_viewer.labelling.sessions.annotator import Annotator
from stn_viewer.labelling.sessions.case_list import CaseList
from stn_viewer.ui.kit.fields import Choice
from stn_viewer.ui.kit.widgets import ElidedLabel, button, column, label, row, sentence
from stn_viewer.ui.labelling.tables import Cell, TextTable
from stn_viewer.wording import counted
from stn_viewer.workspace.users import User

_STAGES: dict[object, str] = {None: "Every stage"} | {stage: stage.capitalize() for stage in Stage}
_PROGRESS = [
    "Reader",
    "Role",
    "Assigned and waiting",
    "Boxed",
    "Read",
    "Of those, blind",
    "Flagged",
    "Adjudicated",
    "Last active",
]


class CasesPage(QWidget):
    def __init__(self, annotator: Annotator, cases: CaseList, open_cases: Callable[[list[int]], None]) -> None:
        super().__init__()
        self.session, self._annotator, self._open_cases = cases, annotator, open_cases
        self.search = QLineEdit(placeholderText="Search ids, patients, readers and flags", clearButtonEnabled=True)
        self.search.textChanged.connect(lambda words: cases.search(words, cases.stage))
        self.stage = Choice(lambda stage: cases.search(cases.words, Stage(str(stage)) if stage else None))
        self.assignee, self.count = Choice(self._assign), ElidedLabel("muted")
        for choice in (self.stage, self.assignee):
            choice.setFixedWidth(180)
        self.table, self.readers = TextTable(stretched=False), TextTable()
        self.table.setSelectionBehavior(self.table.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(self.table.SelectionMode.ExtendedSelection)
        self.table.itemSelectionChanged.connect(self._show_count)
        self.table.cellDoubleClicked.connect(lambda line, _: open_cases(cases.found[line:]))
        self.readers.setFixedHeight(7 * self.readers.verticalHeader().defaultSectionSize())
        self.require_blind = button("Require blind reads", lambda: cases.require_blind(self._chosen, True))
        self._actions = QWidget()
        allow = button("Allow open reads", lambda: cases.require_blind(self._chosen, False))
        self._actions.setLayout(
            row(self.assignee, self.require_blind, allow, button("Open", lambda: open_cases(self._chosen)))
        )
        below = row(self.count, self._actions)
        below.setStretchFactor(self.count, 1)
        self.setLayout(
            column(
                row(self.search, self.stage), self.table, below, label("Readers", "section"), self.readers, margin=10
            )
        )
        cases.changed.connect(self._present)
        for signal in (annotator.cases_changed, annotator.station.blind_changed):
            signal.connect(self._refresh)

    @property
    def _chosen(self) -> list[int]:
        """Those that are selected or, if none is, all that were found."""
        lines = sorted(index.row() for index in self.table.selectionModel().selectedRows())
        return [self.session.listed[line].case_id for line in lines] or self.session.found

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()
        self.search.setFocus()

    def _refresh(self) -> None:
        if self.isVisible():
            self.session.refresh()

    def _assign(self, choice: object) -> None:
        if choice:
            self.session.assign(self._chosen, choice if isinstance(choice, User) else None)
        self.assignee.setCurrentIndex(0)

    def _present(self) -> None:
        session = self.session
        rows: list[list[Cell]] = [
            [
                each.name,
                each.patient,
                each.stage,
                ", ".join(each.readers),
                each.assignee,
                ", ".join(each.marks),
                ("; ".join(each.flags), "danger"),
            ]
            for each in session.listed
        ]
        self.table.fill(["Case", "Patient", "Stage", "Readers", "Assigned to", "Marks", "Flagged by, and why"], rows)
        progress = [
            [
                *(each.user.name, each.user.role),
                *(
                    f"{count:,}"
                    for count in (each.assigned, each.boxed, each.read, each.blind, each.flagged, each.adjudicated)
                ),
                f"{each.last_active.astimezone():%Y-%m-%d %H:%M}" if each.last_active else "–",
            ]
            for each in session.readers
        ]
        self.readers.fill(_PROGRESS, progress)
        self.stage.present(_STAGES, session.stage)
        people: dict[object, str] = {each.user: each.user.name for each in session.readers}
        self.assignee.present({None: "Assign to…", "anyone": "Anyone", **people}, None)
        self._actions.setEnabled(bool(session.found))
        self._show_count()

    def _show_count(self) -> None:
        found, listed = len(self.session.found), len(self.session.listed)
        selected = len(self.table.selectionModel().selectedRows())
        text = counted(found, "case") + (f", the first {listed:,} of them listed" if listed < found else "")
        acting = f"the {selected:,} selected" if selected else "all of them"
        self.count.setText(sentence(self._annotator.why_answers_hidden) or f"{text}. The buttons act on {acting}.")
