"""A canvas with a header over it and a hint under it. It knows of no session, so every window can use it."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QStackedWidget, QWidget

from stn_viewer.ui.kit.widgets import ElidedLabel, column, label, row, set_role
from stn_viewer.ui.viewer.canvas import Canvas


class Pane(QFrame):
    pressed = Signal()  # anywhere in it

    def __init__(self) -> None:
        super().__init__()
        self.canvas = Canvas()
        self.title, self.detail, self.hint = ElidedLabel("heading"), ElidedLabel("small"), ElidedLabel("small")
        self.notice = label(role="muted", wrap=True)
        self.notice.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.under_notice = column()  # for buttons
        self.header = row(self.title, self.detail, None, spacing=10)
        self._empty, self._stack = QWidget(), QStackedWidget()
        self._empty.setLayout(column(None, self.notice, row(None, self.under_notice, None), None, margin=6))
        self._stack.addWidget(self.canvas)
        self._stack.addWidget(self._empty)
        footer = row(self.hint)
        for line in (self.header, footer):
            line.setContentsMargins(5, 1, 5, 1)
        self.setLayout(layout := column(self.header, self._stack, footer, spacing=0, margin=1))
        layout.setStretchFactor(self._stack, 1)
        self.setProperty("role", "pane")
        self.canvas.pressed.connect(self.pressed)

    @property
    def shows_canvas(self) -> bool:
        return self._stack.currentWidget() is self.canvas

    def set_active(self, active: bool) -> None:
        self.canvas.active = active
        set_role(self, "active pane" if active else "pane")

    def show_canvas(self) -> None:
        self._stack.setCurrentWidget(self.canvas)

    def show_notice(self, text: str) -> None:
        """In place of the image."""
        self.notice.setText(text)
        self._stack.setCurrentWidget(self._empty)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.pressed.emit()
