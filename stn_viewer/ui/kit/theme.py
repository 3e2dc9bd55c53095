"""The reading-room look. Blue is always the reader, and amber always the model."""

from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from engine.assets import asset
from stn_viewer.reporting.diagram import LEVEL_COLOURS

COLOURS = {
    "window": "#12151a",
    "panel": "#1a1e25",
    "raised": "#252b34",
    "line": "#363e4a",
    "text": "#e3e7ed",
    "muted": "#98a2b1",
    "faint": "#66707f",
    "reader": "#5cb3ff",
    "reader_fill": "#1c4f7e",
    "model": "#f0b552",
    "danger": "#ff8a80",
    "caliper": "#7fe08a",
    "ruler": "#f2f2f2",
    **LEVEL_COLOURS,
}
REFERENCE_COLOURS = ("#d9a0ff", "#6fe3e1", "#ff9ec4", "#d6e07a", "#b0b8ff")  # other findings' and readers' marks


def colour(name: str) -> QColor:
    return QColor(COLOURS[name])


def apply_theme(application: QApplication) -> None:
    if application.styleSheet():  # applying it again would restyle every widget there is
        return
    application.setStyle("Fusion")
    application.styleHints().setColorScheme(Qt.ColorScheme.Dark)
    palette = QPalette(colour("raised"), colour("window"))
    palette.setColor(QPalette.ColorRole.Base, colour("panel"))
    palette.setColor(QPalette.ColorRole.Highlight, colour("reader_fill"))
    palette.setColor(QPalette.ColorRole.PlaceholderText, colour("faint"))
    application.setPalette(palette)
    application.setStyleSheet(Template(asset("style.qss").read_text(encoding="utf-8")).substitute(COLOURS))
    application.setWindowIcon(QIcon(str(asset("icon.svg"))))
