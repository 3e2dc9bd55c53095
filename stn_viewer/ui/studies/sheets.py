"""The dialogs that put right how a study is filed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QFormLayout, QLineEdit, QListWidget, QListWidgetItem, QWidget
from shiboken6 import isValid

from engine.errors import UserError
from engine.imaging.scan import Identity
from stn_viewer.reading.study import OpenStudy
from stn_viewer.studies.records import Patient, StudySummary, described, display_name
from stn_viewer.ui.kit.dialogs import Sheet
from stn_viewer.ui.kit.widgets import label, sentence
from stn_viewer.ui.studies.notice_bar import with_studies
from stn_viewer.workflow.organiser import Done, Failed, Organiser
from stn_viewer.workflow.typed_dates import typed_date

Item = TypeVar("Item")

_LONGEST_VALUE = 64  # what DICOM holds of a name or an ID


class ActionSheet(Sheet):
    """A sheet whose action runs in the background. It stays open, with the reason, if that is refused."""

    def __init__(
        self, parent: QWidget, title: str, *body: QWidget, action: str, start: Callable[[Done, Failed], object]
    ) -> None:
        self.outcome, self._start = label(role="danger", wrap=True), start
        super().__init__(parent, title, *body, self.outcome, action=action, run=self._run)
        self.setMinimumWidth(560)

    def _run(self) -> bool:
        self.confirm.setEnabled(False)
        try:
            self._start(self._finish, self._refuse)
        except UserError as error:
            self._refuse(str(error))
        return False

    def _finish(self) -> None:
        if isValid(self):  # it may have been closed meanwhile
            self.accept()

    def _refuse(self, reason: str) -> None:
        if isValid(self):
            self.outcome.setText(sentence(reason))
            self.confirm.setEnabled(True)


class _Picker(QListWidget, Generic[Item]):
    """A list in which nothing is chosen until it is clicked."""

    def __init__(self, text_of: Callable[[Item], str]) -> None:
        super().__init__()
        self._text_of = text_of
        self.offered: Sequence[Item] = ()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def offer(self, items: Sequence[Item]) -> None:
        if isValid(self):
            self.clear()
            self.offered = items
            self.addItems(list(map(self._text_of, items)))

    def chosen(self, what: str) -> Item:
        if not self.selectedItems():
            raise UserError(f"click {what} in the list first")
        return self.offered[self.currentRow()]


class IdentitySheet(ActionSheet):
    """Type a patient and a date. Patients who are here already are offered as the ID or name is typed."""

    def __init__(self, organiser: Organiser, study: StudySummary, parent: QWidget) -> None:
        self._organiser, self._study, who = organiser, study, study.identity
        values = {
            "Patient ID": who.patient_id,
            "Name": display_name(who) if who.name else "",
            "Born": str(who.birth_date or ""),
            "Issuer of the ID": who.issuer,
            "Date of the study": str(who.study_date or ""),
        }
        self.fields = {title: QLineEdit(text, maxLength=_LONGEST_VALUE) for title, text in values.items()}
        self._id, self._name, self._born, self._issuer, self._day = self.fields.values()
        self._spelled = {self._name.text(): who.name}  # each name as it is shown, and as it is stored
        self._name.setPlaceholderText("Family, Given")
        for field in (self._born, self._day):
            field.setPlaceholderText("2026-01-31")
        form = QFormLayout(body := QWidget())
        for title, field in self.fields.items():
            form.addRow(label(title), field)
        self.patients = _Picker[Patient](with_studies)
        hint = label("Or click a patient who is here already:", "muted")
        super().__init__(
            parent, "Change the patient or date", body, hint, self.patients, action="Change", start=self._go
        )
        for field in (self._id, self._name):
            field.textEdited.connect(lambda text: organiser.find_patients(text, self.patients.offer))
        for field in (self._id, self._name, self._born, self._issuer):
            field.textEdited.connect(lambda _: self.patients.clearSelection())
        self.patients.itemPressed.connect(self._fill_in)

    def _fill_in(self) -> None:
        who = self.patients.chosen("a patient").identity
        self._id.setText(who.patient_id)
        self._name.setText(display_name(who) if who.name else "")
        self._born.setText(str(who.birth_date or ""))
        self._issuer.setText(who.issuer)
        self._spelled[self._name.text()] = who.name

    def _go(self, done: Done, failed: Failed) -> None:
        study_id, day = self._study.study_id, typed_date(self._day.text())
        if self.patients.selectedItems():
            self._organiser.move(study_id, self.patients.chosen("a patient"), day, done, failed)
            return
        if "\\" in self._id.text() + self._name.text() + self._issuer.text():
            raise UserError("a name or an ID cannot hold a backslash")
        name = self._spelled.get(self._name.text()) or "^".join(
            part.strip() for part in self._name.text().split(",", 1)
        )
        typed = Identity(self._id.text().strip(), self._issuer.text().strip(), name, typed_date(self._born.text()))
        self._organiser.change_identity(study_id, replace(typed, study_date=day), done, failed)


class MergePatientsSheet(ActionSheet):
    def __init__(self, organiser: Organiser, study: StudySummary, parent: QWidget) -> None:
        def merge(done: Done, failed: Failed) -> None:
            organiser.merge_patients(study.study_id, self.patients.chosen("the other patient"), done, failed)

        self.search, self.patients = QLineEdit(placeholderText="The other's name or ID"), _Picker[Patient](with_studies)
        text = label(f"Who else is {described(study.identity)}? Their studies will share one history.", wrap=True)
        super().__init__(parent, "Merge patients", text, self.search, self.patients, action="Merge", start=merge)
        self.search.textChanged.connect(lambda text: organiser.find_patients(text, self.patients.offer))


class PartPatientSheet(ActionSheet):
    def __init__(self, organiser: Organiser, parent: QWidget) -> None:
        def part(done: Done, failed: Failed) -> None:
            organiser.part_patient(self.patients.chosen("one"), done, failed)

        self.patients = _Picker[Patient](with_studies)
        self.patients.offer(organiser.filing.merged)
        text = label("These are merged as one person. Which of them is someone else?", wrap=True)
        super().__init__(parent, "Part patients", text, self.patients, action="Part", start=part)


class MergeStudiesSheet(ActionSheet):
    def __init__(self, organiser: Organiser, study: StudySummary, parent: QWidget) -> None:
        def merge(done: Done, failed: Failed) -> None:
            organiser.merge(study.study_id, self.studies.chosen("the other study").study_id, done, failed)

        def offer(found: list[StudySummary]) -> None:
            self.studies.offer([each for each in found if each.study_id != study.study_id])

        self.search = QLineEdit(study.identity.patient_id, placeholderText="Name, ID, accession or date")
        self.studies = _Picker[StudySummary](_study_line)
        text = label(f"Which study is the same examination as {_study_line(study)}?", wrap=True)
        super().__init__(parent, "Merge studies", text, self.search, self.studies, action="Merge", start=merge)
        self.search.textChanged.connect(lambda text: organiser.find_studies(text, offer))
        organiser.find_studies(self.search.text(), offer)


class SplitSheet(ActionSheet):
    def __init__(self, organiser: Organiser, study: OpenStudy, parent: QWidget) -> None:
        def split(done: Done, failed: Failed) -> None:
            chosen = [image_ids[index.row()] for index in self.images.selectedIndexes()]
            organiser.split(study.study_id, chosen, done, failed)

        image_ids, self.images = list(study.images), QListWidget()
        self.images.setViewMode(QListWidget.ViewMode.IconMode)
        self.images.setMovement(QListWidget.Movement.Static)
        self.images.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.images.setSelectionMode(QListWidget.SelectionMode.MultiSelection)
        self.images.setProperty("role", "gallery")
        self.images.setIconSize(QSize(160, 120))
        for number, image in enumerate(study.images.values(), 1):
            (thumbnail := QPixmap()).loadFromData(image.thumbnail)
            self.images.addItem(QListWidgetItem(thumbnail, f"Image {number}"))
        text = (
            "Click the images that belong to another examination. They become a study of their own, which then opens."
        )
        super().__init__(parent, "Split the study", label(text, wrap=True), self.images, action="Split", start=split)
        self.resize(900, 560)


def _study_line(study: StudySummary) -> str:
    facts = study.title, study.identity.patient_id, study.details.accession, study.identity.study_date, study.status
    return " · ".join(str(fact) for fact in facts if fact)
