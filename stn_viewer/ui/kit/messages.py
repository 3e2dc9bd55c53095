"""What the window says about problems and progress. Nothing here blocks the reader."""

import time

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QFrame, QStatusBar, QWidget

from engine.cli import RESEARCH_NOTICE
from stn_viewer.ui.kit.dialogs import show_lines
from stn_viewer.ui.kit.notices import Notices
from stn_viewer.ui.kit.widgets import ElidedLabel, button, label, row, set_plain_tip
from stn_viewer.ui.reading.desk import Desk

_SECONDS_TO_READ = 3
_ROOM_FOR_ACTIVITY = 260  # pixels, which a long reason beside the model's name must leave


class Banner(QFrame):
    """A problem stays up until it is dismissed, or until something else is saved or opened."""

    def __init__(self, notices: Notices) -> None:
        super().__init__()
        self.setProperty("role", "banner")
        self.message = label(wrap=True)
        self._details: list[str] = []
        self.more = button("Details", lambda: show_lines(self, "What was not loaded", self._details))
        layout = row(self.message, self.more, button("Dismiss [Esc]", self.hide), margin=8)
        layout.setStretchFactor(self.message, 1)
        self.setLayout(layout)
        self.hide()
        self._shown_at = 0.0
        notices.problem.connect(self._show_problem)
        notices.files_failed.connect(self._show_failures)
        notices.saved.connect(self._supersede)
        notices.busy.connect(lambda text: self._supersede() if text else None)

    def lie_over(self, stage: QWidget) -> None:
        """Outside any layout, so that a message never moves an image under the mouse."""
        self.setParent(stage)
        stage.installEventFilter(self)

    def eventFilter(self, _stage: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def _show_failures(self, failures: list[str]) -> None:
        others = f" And {len(failures) - 1} more." if len(failures) > 1 else ""
        self._show_problem(f"Not loaded: {failures[0]}.{others}")
        self._details = failures
        self.more.setVisible(bool(others))

    def _show_problem(self, message: str) -> None:
        self._details = []
        self.more.hide()
        self._shown_at = time.monotonic()
        self.message.setText(message)
        self._place()
        self.show()
        self.raise_()

    def _supersede(self) -> None:
        if not self._details and time.monotonic() - self._shown_at > _SECONDS_TO_READ:
            self.hide()

    def _place(self) -> None:
        if stage := self.parentWidget():
            height = self.heightForWidth(stage.width())
            self.setGeometry(0, stage.height() - height, stage.width(), height)


class StatusBar(QStatusBar):
    def __init__(self, desk: Desk, notices: Notices) -> None:
        super().__init__(sizeGripEnabled=False)
        self._desk = desk
        self.activity = ElidedLabel("small")
        self.activity.setMinimumWidth(_ROOM_FOR_ACTIVITY)
        self.model = ElidedLabel("small")
        self.reader = label(role="small")
        self.addWidget(self.activity, 1)
        self.addPermanentWidget(self.model)
        self.addPermanentWidget(self.reader)
        self.addPermanentWidget(label(RESEARCH_NOTICE, "small"))
        notices.busy.connect(self.activity.setText)
        notices.saved.connect(lambda: self.activity.setText("Saved"))
        notices.problem.connect(lambda _: self.activity.clear())
        desk.model.status_changed.connect(self._show_model)
        desk.ready.connect(self._show_reader)
        self._show_reader()
        self._show_model()

    def _show_reader(self) -> None:
        self.reader.setText(self._desk.reader and f"Reader: {self._desk.reader}")

    def _show_model(self) -> None:
        status = self._desk.model.status
        self.model.setText(f"Model: {status.text if status.state == 'ready' else status.state}")
        set_plain_tip(self.model, self.model.text())
