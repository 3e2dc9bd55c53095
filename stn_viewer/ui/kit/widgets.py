"""Small widgets that the panels share. None takes the keyboard's focus, so shortcuts outlive any click."""

from collections.abc import Callable
from html import escape

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QAbstractButton,
    QBoxLayout,
    QFrame,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from stn_viewer.ui.kit.theme import colour


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Always plain text: a name that looks like markup is still a name."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("role", role)
    return widget


def set_plain_tip(widget: QWidget, text: str) -> None:
    """Qt would read markup in a tip, and wraps only one that is a paragraph."""
    widget.setToolTip(f"<p>{escape(text)}</p>")


def button(text: str, action: Callable[[], object], role: str = "", tip: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setProperty("role", role)
    widget.setToolTip(tip)
    widget.clicked.connect(lambda: action())
    return widget


def set_role(widget: QWidget, role: str) -> None:
    """Change which rule of the style sheet applies."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def row(*items: QWidget | QBoxLayout | None, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    """None is a gap that takes up the spare room."""
    layout = QBoxLayout(QBoxLayout.Direction.LeftToRight)
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QWidget):
            layout.addWidget(item)
        else:
            layout.addLayout(item)
    return layout


def column(*items: QWidget | QBoxLayout | None, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    layout = row(*items, spacing=spacing, margin=margin)
    layout.setDirection(QBoxLayout.Direction.TopToBottom)
    return layout


def scrolling(*items: QWidget | QBoxLayout | None) -> QScrollArea:
    (page := QWidget()).setLayout(column(*items, spacing=10, margin=6))
    scroller = QScrollArea(widgetResizable=True)
    scroller.setFrameShape(QFrame.Shape.NoFrame)
    scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    scroller.setWidget(page)
    return scroller


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "." if text else ""


def points_text(points: int) -> str:
    return f"{points} point{'' if points == 1 else 's'}"


def percent(probability: float) -> str:
    """Never 0% or 100%: no model is that sure."""
    return "<1%" if probability < 0.005 else ">99%" if probability >= 0.995 else f"{probability:.0%}"


class ElidedLabel(QLabel):
    """One line that gives way, so that a long name cannot widen the window."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width() + 1)
        QPainter(self).drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, text)


class Chip(QAbstractButton):
    """One possible answer: its key, its name, and what the model makes of it."""

    def __init__(self, text: str, key: str, detail: str = "") -> None:
        super().__init__()
        self.setText(text)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._key, self._detail = key, detail
        self.chosen = self.suggested = False
        self.probability: float | None = None
        self.verdict = ""

    def present(
        self, chosen: bool, suggested: bool = False, probability: float | None = None, verdict: str = ""
    ) -> None:
        probability = probability and round(probability, 2)  # its bar shows no more, and each change is a repaint
        if (chosen, suggested, probability, verdict) != (self.chosen, self.suggested, self.probability, self.verdict):
            self.chosen, self.suggested, self.probability, self.verdict = chosen, suggested, probability, verdict
            self.update()

    def sizeHint(self) -> QSize:
        lines = 2 if self._detail else 1
        return QSize(self.fontMetrics().horizontalAdvance(self.text()) + 28, self.fontMetrics().height() * lines + 10)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setOpacity(1 if self.isEnabled() or self.chosen else 0.45)
        frame = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        edge = "model" if self.suggested else "reader" if self.chosen else "faint" if self.underMouse() else "raised"
        painter.setPen(QPen(colour(edge), 1))
        painter.setBrush(colour("reader_fill" if self.chosen else "raised"))
        painter.drawRoundedRect(frame, 4, 4)
        if self.probability:
            bar = QRectF(4, frame.bottom() - 3, (frame.width() - 7) * self.probability, 2)
            painter.fillRect(bar, colour("model" if self.suggested else "faint"))

        inside = frame.adjusted(6, 2, -6, -4 if self._detail else -2)
        align = Qt.AlignmentFlag
        first_line = align.AlignTop if self._detail else align.AlignVCenter
        painter.setPen(colour("text"))
        painter.drawText(inside, align.AlignLeft | first_line, self.text())
        small = painter.font()
        small.setPixelSize(11)
        painter.setFont(small)
        # Drawn as a key cap, so that a digit is not taken for points.
        cap = QRectF(frame.right() - 17, frame.top() + 3 if self._detail else frame.center().y() - 7, 14, 14)
        painter.setPen(colour("faint"))
        painter.setBrush(colour("window"))
        painter.drawRoundedRect(cap, 3, 3)
        painter.setPen(colour("muted"))
        painter.drawText(cap, align.AlignCenter, self._key)
        painter.drawText(inside, align.AlignLeft | align.AlignBottom, self._detail)
        painter.setPen(colour("model" if self.suggested else "muted"))
        painter.drawText(inside, align.AlignRight | align.AlignBottom, self.verdict)
