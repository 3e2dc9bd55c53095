"""Whose study is on screen, its status, and a tab for each finding."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QSizePolicy, QTabBar, QWidget

from engine.tirads import Location
from stn_viewer.reading.finding import Finding, Kind, Presence
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.study import OpenStudy
from stn_viewer.studies.records import Status, display_name
from stn_viewer.ui.kit.widgets import ElidedLabel, button, column, label, row, set_plain_tip, set_role
from stn_viewer.wording import counted

_SHORT_TITLES = {Kind.NODULE: "Nodule", Kind.NODE: "Node", Kind.BED: "Bed", Kind.PARATHYROID: "Parathyroid"}


class PatientBar(QWidget):
    def __init__(self, session: ReadingSession) -> None:
        super().__init__()
        self._session, editor = session, Editor(session)
        self.name, self.details = ElidedLabel("patient"), ElidedLabel("muted")
        self.synthetic, self.status, self.late = label("SYNTHETIC", "badge"), label(role="badge"), label(role="danger")
        self.findings = QTabBar(drawBase=False, expanding=False)
        self.findings.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.findings.currentChanged.connect(self._open_tab)
        self._keys: list[int] = []
        self.add = button("+ Nodule", editor.add, "small", "Another nodule (Ctrl+N)")
        self.add_other = button("+ Other", bool, "small")
        self.add_other.setMenu(menu := QMenu(self))
        for kind in (Kind.NODE, Kind.BED, Kind.PARATHYROID):
            menu.addAction(kind.title, partial(editor.add, kind))
        for place in Location:
            menu.addAction(f"Measure the {place.phrase}", partial(editor.add, Kind.LOBE, place))
        self.discard = button("Discard", editor.discard, "small", "Take this finding out of the read (Ctrl+D)")
        patient = row(self.name, self.synthetic, self.status, self.late, self.details, spacing=10)
        # The name is cut short only once nothing is left of the details.
        self.details.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        patient.setStretchFactor(self.details, 1)
        self.setLayout(
            column(patient, row(self.findings, self.add, self.add_other, self.discard, None, spacing=3), spacing=3)
        )
        session.changed.connect(self._refresh)

    def _open_tab(self, tab: int) -> None:
        self._session.select(self._keys[tab])
        self._refresh()

    def _refresh(self) -> None:
        session, study = self._session, self._session.study
        self.synthetic.setVisible(bool(study and study.summary.synthetic))
        self.status.setText(status := _status(study) if study else "")
        self.status.setVisible(bool(status))
        set_role(self.status, "badge signed" if study and study.locked else "badge")
        self.late.setVisible(bool(late := len(study.late_images) if study else 0))
        self.late.setText(f"{counted(late, 'image')} came after signing")
        self.add.setEnabled(session.can_edit)
        self.add_other.setEnabled(session.can_edit)
        self.discard.setEnabled(session.can_edit and not session.is_blank)
        if not study:
            self.name.setText(next((display_name(each.scan.identity) for each in session.first_look.values()), ""))
            return
        identity, accession = study.summary.identity, study.summary.details.accession
        details = [
            f"ID {identity.patient_id}" if identity.patient_id else "No patient ID",
            f"born {identity.birth_date}" if identity.birth_date else "",
            f"scanned {identity.study_date}" if identity.study_date else "",
            f"accession {accession}" if accession else "",
        ]
        self.name.setText(study.summary.title)
        self.details.setText(" · ".join(filter(None, details)))
        set_plain_tip(self.details, self.details.text())
        self._show_tabs(study)

    def _show_tabs(self, study: OpenStudy) -> None:
        session = self._session
        texts = {key: _tab_text(study, finding) for key, finding in study.read.findings.items()}
        if session.is_blank and not study.locked:
            texts[session.key] = f"{_tab_text(study, session.finding)} (new)"
        self._keys = list(texts)
        self.findings.blockSignals(True)
        if list(texts.values()) != [self.findings.tabText(tab) for tab in range(self.findings.count())]:
            while self.findings.count():
                self.findings.removeTab(0)
            for text in texts.values():
                self.findings.addTab(text)
            self.findings.setUsesScrollButtons(len(texts) > 2)
        if session.key in texts:
            self.findings.setCurrentIndex(self._keys.index(session.key))
        self.findings.blockSignals(False)


def _status(study: OpenStudy) -> str:
    if study.is_second_read:
        return "SECOND READ, SIGNED" if study.locked else "SECOND READ"
    if study.is_being_amended:
        return "BEING AMENDED"
    return "" if study.summary.status is Status.UNREAD else study.summary.status.upper()


def _tab_text(study: OpenStudy, finding: Finding) -> str:
    name = (
        study.title(finding) if finding.kind is Kind.LOBE else f"{_SHORT_TITLES[finding.kind]} {study.number(finding)}"
    )
    if finding.presence is not Presence.SEEN:
        return f"{name} · {finding.presence}"
    category = (
        study.system.assess(finding.descriptors, finding.largest).category if finding.kind is Kind.NODULE else None
    )
    return f"{name} · {category.name}" if category else name
