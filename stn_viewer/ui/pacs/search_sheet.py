"""The dialog that searches the PACS."""

from datetime import date
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QCheckBox, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget
from shiboken6 import isValid

from engine.errors import UserError
from stn_viewer.studies.records import display_name
from stn_viewer.ui.kit.widgets import button, row
from stn_viewer.ui.pacs.settings_sheets import ServerSheet
from stn_viewer.workflow.pacs_link import PacsLink
from stn_viewer.workflow.typed_dates import typed_date

if TYPE_CHECKING:
    from stn_viewer.studies.pacs.client import Found, FoundStudy


class SearchSheet(ServerSheet):
    """Enter searches. Retrieve, or a double click, fetches the chosen studies."""

    def __init__(self, link: PacsLink, parent: QWidget) -> None:
        hints = {"patient_id": "Patient ID", "name": "Family name", "accession": "Accession", "day": "Date, 2026-01-31"}
        self.terms = {name: QLineEdit(placeholderText=hint, maxLength=64) for name, hint in hints.items()}
        self.results = QTreeWidget()
        self.results.setRootIsDecorated(False)
        self.results.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.results.setHeaderLabels(["Patient", "ID", "Born", "Date", "Accession", "Description"])
        self.with_priors = QCheckBox("With priors")
        self.with_priors.setChecked(True)
        (terms := QWidget()).setLayout(row(*self.terms.values()))
        super().__init__(parent, "Search the PACS", terms, self.results, action="Search", run=self._search)
        self._link, self.retrieve = link, button("Retrieve", self._retrieve)
        self._found: list[FoundStudy] = []
        self.buttons.insertWidget(0, self.retrieve)
        self.buttons.insertWidget(1, self.with_priors)
        self.retrieve.setEnabled(False)
        self.results.itemSelectionChanged.connect(self._count_chosen)
        self.results.itemDoubleClicked.connect(self._retrieve)
        self.say("with nothing filled in, it finds today's ultrasound studies")
        self.resize(820, 440)

    def _search(self) -> bool:
        patient_id, name, accession, typed_day = (field.text().strip() for field in self.terms.values())
        try:
            day = typed_date(typed_day) or (None if patient_id or name or accession else date.today())
        except UserError as error:
            self.say(str(error))
            return False
        self.say("Searching…")
        self._link.search(patient_id, name, [day] if day else [], accession, self._list, self.say)
        return False

    def _list(self, found: "Found") -> None:
        if not isValid(self):
            return
        self._found = found.studies
        self.results.clear()
        for study in found.studies:
            who, details = study.identity, study.details
            cells = display_name(who), who.patient_id, who.birth_date, who.study_date
            texts = [str(cell or "") for cell in (*cells, details.accession, details.description)]
            self.results.addTopLevelItem(QTreeWidgetItem(texts))
        for place in range(self.results.columnCount()):
            self.results.resizeColumnToContents(place)
        if first := self.results.topLevelItem(0):
            self.results.setCurrentItem(first)
        if found.why_cut_short:
            self.say(f"{len(found.studies)} found, and there may be more: {found.why_cut_short}. Narrow the search")
        elif len(found.studies) > 1:
            self.say(f"{len(found.studies)} found. Hold Ctrl or Shift to choose several")
        else:
            self.say("1 found" if found.studies else "no ultrasound study matches")

    def _chosen(self) -> list["FoundStudy"]:
        return [self._found[row] for row in sorted(map(self.results.indexOfTopLevelItem, self.results.selectedItems()))]

    def _count_chosen(self) -> None:
        count = len(self.results.selectedItems())
        self.retrieve.setEnabled(count > 0)
        self.retrieve.setText(f"Retrieve {count} studies" if count > 1 else "Retrieve")

    def _retrieve(self) -> None:
        self._link.fetch(self._chosen(), priors=self.with_priors.isChecked())
        self.accept()
