"""The worklist: a search field, a filter and the studies that they find."""

from datetime import date

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from stn_viewer.studies.records import MOST_LISTED, Listing, Status, WorklistEntry
from stn_viewer.ui.kit.fields import Choice
from stn_viewer.ui.kit.theme import colour
from stn_viewer.ui.kit.widgets import column, label
from stn_viewer.workflow.worklist import WorklistSession

_SHOWN: tuple[Status | Listing, ...] = (Listing.ALL, *Status, Listing.DUE, Listing.REMOVED)
_LETTERS_IN_A_LINE = 20


class WorklistView(QWidget):
    def __init__(self, worklist: WorklistSession) -> None:
        super().__init__()
        self.worklist = worklist
        self._listed: list[WorklistEntry] = []
        self.search = QLineEdit(placeholderText="Search [Ctrl+F]")
        self.search.setToolTip("By name, patient ID, accession or date")
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.status = Choice(lambda _: self._search())
        self.status.present({each: each.capitalize() for each in _SHOWN}, Listing.ALL)
        self.note = label(role="small", wrap=True)
        self.list = QListWidget()
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemPressed.connect(self._open_pressed)
        self.setLayout(column(self.search, self.status, self.note, self.list, spacing=4))
        self.search.textChanged.connect(lambda _: self._search())
        worklist.changed.connect(self._refresh)

    def start_search(self) -> None:
        if dock := self.parentWidget():
            dock.show()
        self.search.setFocus()
        self.search.selectAll()

    def mark_open_study(self) -> None:
        self.list.setCurrentRow(self.worklist.open_row)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """From the search field: Enter opens the first match."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.window().setFocus()
            self.worklist.open_first_match()

    def _open_pressed(self, item: QListWidgetItem) -> None:
        self.window().setFocus()
        self.worklist.open(self.list.row(item))

    def _search(self) -> None:
        self.worklist.search(self.search.text(), _SHOWN[self.status.currentIndex()])

    def _refresh(self) -> None:
        if (entries := self.worklist.entries) != self._listed:
            self._listed, scrolled = entries, self.list.verticalScrollBar().value()
            self.list.clear()
            for entry in entries:
                marks = _marks(entry)
                self.list.addItem(item := QListWidgetItem("\n".join([*_lines(entry), *marks])))
                if marks:
                    item.setForeground(colour("danger"))
            self.list.verticalScrollBar().setValue(scrolled)
        self.note.setText(self._note())
        self.note.setVisible(bool(self.note.text()))
        self.mark_open_study()

    def _note(self) -> str:
        if self._listed:
            return f"The first {MOST_LISTED}. Search for others." if len(self._listed) == MOST_LISTED else ""
        narrowed = self.worklist.text or self.worklist.shown is not Listing.ALL
        return "No study matches." if narrowed else "Studies that you open are listed here."


def _lines(entry: WorklistEntry) -> list[str]:
    study = entry.summary
    numbers = [each for each in (study.identity.patient_id, study.details.accession) if each]
    if len(together := " · ".join(numbers)) <= _LETTERS_IN_A_LINE:
        numbers = [together]
    status = "prior" if entry.is_prior and study.status is Status.UNREAD else study.status
    due = f"Due {entry.due}" if entry.due and entry.due >= date.today() else ""
    lines = study.title, *numbers, f"{study.identity.study_date or 'No date'} · {status}", due
    return [" ".join(line.split()) for line in lines if line]


def _marks(entry: WorklistEntry) -> list[str]:
    marks = {
        f"Overdue since {entry.due}": entry.due and entry.due < date.today(),
        "New images since signing": entry.has_late_images,
        "Has a notice": entry.has_notice,
    }
    return [text for text, applies in marks.items() if applies]
