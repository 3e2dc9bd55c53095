"""Setting up the PACS, and searching it."""

from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget
from shiboken6 import isValid

from engine.errors import UserError
from stn_viewer.studies.pacs.settings import PacsSettings, checked_settings
from stn_viewer.studies.records import display_name
from stn_viewer.ui.kit.dialogs import Sheet
from stn_viewer.ui.kit.widgets import button, label, row, sentence
from stn_viewer.workflow.pacs_link import PacsLink

if TYPE_CHECKING:
    from stn_viewer.studies.pacs.client import FoundStudy

_TEXTS = {
    "host": ("Host", ""),
    "port": ("Port", "often 104 or 11112"),
    "their_title": ("The PACS's AE title", ""),
    "our_title": ("This app's AE title", "STNVIEWER"),
    "move_port": ("Port here, for C-MOVE", "blank uses C-GET, and opens no port"),
    "trusted_certificate": ("Trusted certificate file", "blank uses the system's"),
    "our_certificate": ("Our certificate file", "if the PACS asks for one"),
    "our_key": ("Our key file", ""),
}
_SWITCHES = {"tls": "Use TLS", "send_on_signing": "Send each report when it is signed"}


class _PacsSheet(Sheet):
    def __init__(self, parent: QWidget, title: str, *body: QWidget, action: str, run: Callable[[], bool]) -> None:
        self.outcome = label(wrap=True)
        super().__init__(parent, title, *body, self.outcome, action=action, run=run)

    def say(self, text: str) -> None:
        if isValid(self):  # an answer may come after the dialog has closed
            self.outcome.setText(text if text.endswith("…") else sentence(text))


class SettingsSheet(_PacsSheet):
    def __init__(self, link: PacsLink, parent: QWidget) -> None:
        saved = link.settings.model_dump() if link.settings else {}
        self.texts = {
            name: QLineEdit(str(saved.get(name) or ""), placeholderText=hint) for name, (_, hint) in _TEXTS.items()
        }
        self.switches = {name: QCheckBox(text) for name, text in _SWITCHES.items()}
        form = QFormLayout(body := QWidget())
        form.setHorizontalSpacing(16)
        for name, field in self.texts.items():
            form.addRow(label(_TEXTS[name][0]), field)
        for name, switch in self.switches.items():
            switch.setChecked(bool(saved.get(name)))
            form.addRow(switch)
        super().__init__(parent, "PACS settings", body, action="Save", run=self.act)
        self._link, self.test = link, button("Test the connection", self._test)
        self.buttons.insertWidget(0, self.test)
        self.buttons.insertWidget(1, button("Turn off", self._turn_off))
        self.resize(520, self.sizeHint().height())

    def act(self) -> bool:
        return (settings := self._entered()) is not None and self._save(settings)

    def _save(self, settings: PacsSettings | None) -> bool:
        try:
            self._link.set_up(settings)
        except UserError as error:
            self.say(str(error))
            return False
        return True

    def _entered(self) -> PacsSettings | None:
        texts = {name: text for name, field in self.texts.items() if (text := field.text().strip())}
        try:
            return checked_settings({**texts, **{name: switch.isChecked() for name, switch in self.switches.items()}})
        except UserError as error:
            self.say(str(error))
            return None

    def _test(self) -> None:
        if settings := self._entered():
            self.say("Testing…")
            self._link.ask(settings, lambda pacs: pacs.echo(), lambda _: self.say("the PACS answered"), self.say)

    def _turn_off(self) -> None:
        if self._save(None):
            self.accept()


class SearchSheet(_PacsSheet):
    """Enter searches. Retrieve, or a double click, fetches the chosen study."""

    def __init__(self, link: PacsLink, parent: QWidget) -> None:
        hints = {"patient_id": "Patient ID", "name": "Family name", "accession": "Accession", "day": "Date, 2026-01-31"}
        self.terms = {name: QLineEdit(placeholderText=hint, maxLength=64) for name, hint in hints.items()}
        self.results = QTreeWidget()
        self.results.setRootIsDecorated(False)
        self.results.setHeaderLabels(["Patient", "ID", "Born", "Date", "Accession", "Description"])
        self.with_priors = QCheckBox("With its priors")
        self.with_priors.setChecked(True)
        (terms := QWidget()).setLayout(row(*self.terms.values()))
        super().__init__(parent, "Search the PACS", terms, self.results, action="Search", run=self.act)
        self._link, self.retrieve = link, button("Retrieve", self._retrieve)
        self._found: list[FoundStudy] = []
        self.buttons.insertWidget(0, self.retrieve)
        self.buttons.insertWidget(1, self.with_priors)
        self.retrieve.setEnabled(False)
        self.results.itemDoubleClicked.connect(self._retrieve)
        self.say("with nothing filled in, it finds today's ultrasound studies")
        self.resize(820, 440)

    def act(self) -> bool:
        patient_id, name, accession, typed_day = (field.text().strip() for field in self.terms.values())
        try:
            day = (
                date.fromisoformat(typed_day)
                if typed_day
                else None
                if patient_id or name or accession
                else date.today()
            )
        except ValueError:
            self.say("give the date as year-month-day, such as 2026-01-31")
            return False
        if self._link.settings:
            self.say("Searching…")
            self._link.ask(
                self._link.settings, lambda pacs: pacs.find(patient_id, name, day, accession), self._list, self.say
            )
        return False

    def _list(self, found: list["FoundStudy"]) -> None:
        if not isValid(self):
            return
        self._found = found
        self.results.clear()
        for study in found:
            who = study.identity
            cells = (
                display_name(who),
                who.patient_id,
                who.birth_date,
                who.study_date,
                study.accession,
                study.description,
            )
            self.results.addTopLevelItem(QTreeWidgetItem([str(cell or "") for cell in cells]))
        for place in range(self.results.columnCount()):
            self.results.resizeColumnToContents(place)
        if first := self.results.topLevelItem(0):
            self.results.setCurrentItem(first)
        self.retrieve.setEnabled(bool(found))
        self.say(f"{len(found)} found" if found else "no ultrasound study matches")

    def _retrieve(self) -> None:
        self._link.fetch(self._found[self.results.currentIndex().row()].identity, priors=self.with_priors.isChecked())
        self.accept()
