"""The mouse and every key, on one sheet."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFormLayout, QWidget

from stn_viewer.ui.kit.commands import Command
from stn_viewer.ui.kit.widgets import column, label, row

_MOUSE = {
    "Drag": "Draw a box",
    "Drag inside": "Move it",
    "Drag an edge": "Resize it",
    "Ctrl drag": "Calipers",
    "Wheel": "Page through images",
    "Shift wheel": "Step through frames",
    "Ctrl wheel": "Zoom at the cursor",
    "Shift drag": "Pan",
    "Right drag": "Brightness, contrast",
}
_LINES_A_COLUMN = 32


class ShortcutSheet(QDialog):
    def __init__(self, table: Iterable[Command], parent: QWidget, *, calipers: bool = True) -> None:
        super().__init__(parent)
        self.setWindowTitle("Mouse and keys")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        sections = {"Mouse": {keys: text for keys, text in _MOUSE.items() if calipers or text != "Calipers"}}
        for command in table:
            if command.keys:
                sections.setdefault(command.menu.split("/")[-1], {})[command.keys.split()[0]] = command.text
        layout = row(spacing=22, margin=16)
        lines = _LINES_A_COLUMN
        for title, entries in sections.items():
            if lines + len(entries) >= _LINES_A_COLUMN:
                form, lines = QFormLayout(verticalSpacing=3), 0
                holder = column(None)
                holder.insertLayout(0, form)
                layout.addLayout(holder)
            form.addRow(label(title, "section"))
            for keys, text in entries.items():
                form.addRow(label(keys, "reader"), label(text))
            lines += len(entries) + 1
        self.setLayout(layout)
