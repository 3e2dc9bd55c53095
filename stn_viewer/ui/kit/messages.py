"""What the window says about problems and progress. It all stays in the status bar, so it covers and moves nothing."""

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QStatusBar

from engine.cli import RESEARCH_NOTICE
from stn_viewer.session import Session
from stn_viewer.ui.kit.dialogs import show_lines
from stn_viewer.ui.kit.widgets import ElidedLabel, button, label, row, set_plain_tip
from stn_viewer.workstation import Workstation

_HEIGHT = 26
_MS_TO_READ = 4000
_INPUTS = (QEvent.Type.KeyRelease, QEvent.Type.MouseButtonRelease, QEvent.Type.Wheel)  # shortcuts swallow a key's press
_ROOM_FOR_ACTIVITY = 260  # pixels, which a long reason beside the model's name must leave


class Banner(QFrame):
    """A problem. It goes when it is dismissed, or once it has been up long enough to read and the user has moved on.

    A list of files that were not loaded stays true whatever is done next, so it waits to be dismissed.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setProperty("role", "banner")
        self.message = ElidedLabel()
        self._failures: list[str] = []
        self._superseded = False
        self.more = button("Details", self._show_details, "tool")
        layout = row(self.message, self.more, button("Dismiss [Esc]", self.dismiss, "tool"))
        layout.setContentsMargins(8, 0, 2, 0)
        layout.setStretchFactor(self.message, 1)
        self.setLayout(layout)
        self.hide()
        self.time_to_read = QTimer(self, singleShot=True, interval=_MS_TO_READ)
        self.time_to_read.timeout.connect(self._leave_if_done)
        session.problem.connect(self._show_problem)
        session.files_failed.connect(self._show_failures)
        session.saved.connect(self.supersede)

    def dismiss(self) -> None:
        self.hide()

    def supersede(self) -> None:
        """The user has moved on from what the message was about."""
        self._superseded = True
        self._leave_if_done()

    def showEvent(self, event: QShowEvent) -> None:
        if handle := self.window().windowHandle():
            handle.installEventFilter(self)

    def eventFilter(self, _window: QObject, event: QEvent) -> bool:
        """Only what is done after the time to read counts, so a message waits for a user who has walked away."""
        if event.type() in _INPUTS and not (self.isHidden() or self.time_to_read.isActive() or self.underMouse()):
            self.supersede()
        return False

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._offer_details()

    def _leave_if_done(self) -> None:
        if self._superseded and not (self._failures or self.time_to_read.isActive()):
            self.hide()

    def _show_failures(self, failures: list[str]) -> None:
        others = f" And {len(failures) - 1} more." if len(failures) > 1 else ""
        self._show_problem(f"Not loaded: {failures[0]}.{others}")
        self._failures = failures
        self._offer_details()

    def _show_problem(self, message: str) -> None:
        self._failures, self._superseded = [], False
        self.time_to_read.start()
        self.message.setText(" ".join(message.split()))
        self._offer_details()
        self.show()
        self.raise_()

    def _offer_details(self) -> None:
        room = self.width() - 2 * self.more.sizeHint().width() - 20
        self.more.setVisible(len(self._failures) > 1 or self.message.sizeHint().width() > room)

    def _show_details(self) -> None:
        title = "What was not loaded" if self._failures else "The whole message"
        show_lines(self, title, self._failures or [self.message.text()])


class StatusBar(QStatusBar):
    def __init__(self, station: Workstation, session: Session) -> None:
        super().__init__(sizeGripEnabled=False)
        self._station = station
        self.setFixedHeight(_HEIGHT)
        self.activity = ElidedLabel("small")
        self.activity.setMinimumWidth(_ROOM_FOR_ACTIVITY)
        self.model = ElidedLabel("small")
        self.reader = label(role="small")
        self.addWidget(self.activity, 1)
        self.addPermanentWidget(self.model)
        self.addPermanentWidget(self.reader)
        self.addPermanentWidget(label(RESEARCH_NOTICE, "small"))
        self.banner = Banner(session)
        self.banner.setParent(self)
        self.banner.hide()
        session.busy.connect(self._show_activity)
        session.saved.connect(self._show_saved)
        session.problem.connect(self._clear_activity)
        station.model.status_changed.connect(self._show_model)
        station.studies_changed.connect(self._show_reader)  # which a change of name also announces
        self._show_reader()
        self._show_model()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.banner.setGeometry(self.rect())

    def _show_activity(self, text: str) -> None:
        self.activity.setText(text)
        set_plain_tip(self.activity, text)

    def _show_saved(self) -> None:
        self._show_activity("Saved")

    def _clear_activity(self) -> None:
        self._show_activity("")

    def _show_reader(self) -> None:
        self.reader.setText(f"Reader: {self._station.workspace.user.name}" if self._station.is_ready else "")

    def _show_model(self) -> None:
        status = self._station.model.status
        self.model.setText(f"Model: {status.text if status.state == 'ready' else status.state}")
        set_plain_tip(self.model, self.model.text())
