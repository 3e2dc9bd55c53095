"""What the reader must know or decide about whose the open study is."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from stn_viewer.studies.records import Patient, described
from stn_viewer.ui.kit.widgets import button, column, label, row
from stn_viewer.workflow.organiser import Organiser

_MOST_SHOWN = 2  # the images need the room, and the next one comes up as each is settled


class NoticeBar(QFrame):
    """It takes no keys, so that nothing typed can answer it."""

    def __init__(self, organiser: Organiser) -> None:
        super().__init__()
        self._organiser, self._lines = organiser, list[QWidget]()
        self.texts: list[str] = []
        self.buttons: list[QPushButton] = []
        self._layout = column(spacing=3, margin=5)
        self.setLayout(self._layout)
        self.setProperty("role", "banner")
        self.hide()
        organiser.changed.connect(self._refresh)

    def _refresh(self) -> None:
        for line in self._lines:
            line.hide()
            line.deleteLater()
        self._lines, self.texts, self.buttons = [], [], []
        organiser, filing = self._organiser, self._organiser.filing
        if filing.is_removed:
            self._add("This study has been removed.", {"Put it back": partial(organiser.put_back, filing.study_id)})
        for match in filing.near_matches:
            answers = {
                "Same person": partial(organiser.merge_patients, filing.study_id, match),
                "Someone else": partial(organiser.mark_distinct, filing.study_id, match),
            }
            self._add(
                f"Is this the same person as {with_studies(match)}? Until you say so, they share no priors.", answers
            )
        for notice in filing.notices:
            self._add(notice.text, {"Dismiss": partial(organiser.dismiss, notice)})
        self.setVisible(bool(self._lines))

    def _add(self, text: str, answers: Mapping[str, Callable[[], object]]) -> None:
        if len(self._lines) == _MOST_SHOWN:
            return
        message, buttons = label(text, wrap=True), [button(name, run, "small") for name, run in answers.items()]
        (line := QWidget()).setLayout(layout := row(message, *buttons))
        layout.setStretchFactor(message, 1)
        self._layout.addWidget(line)
        self._lines.append(line)
        self.texts.append(text)
        self.buttons += buttons


def with_studies(patient: Patient) -> str:
    days = ", ".join(str(day or "no date") for day in patient.days[-3:])
    return described(patient.identity) + (f" · scanned {days}" if days else "")
