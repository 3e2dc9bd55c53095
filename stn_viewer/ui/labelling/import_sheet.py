"""What the app needs to know of a table before it imports it."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QWidget

from engine.tirads.spelling import Numbers
from stn_viewer.ui.kit.dialogs import Sheet, choose_files
from stn_viewer.ui.kit.widgets import button, label, row

_NUMBERS = {"It has none": None, "ACR points": Numbers.POINTS, "The CMCNet paper's codes": Numbers.CODES}


class ImportSheet(Sheet):
    def __init__(self, parent: QWidget, path: Path, start: Callable[[list[str]], None]) -> None:
        reader, column_map = (
            QLineEdit(placeholderText="By default, the table's name"),
            QLineEdit(placeholderText="None"),
        )
        numbers = QComboBox()
        numbers.addItems(list(_NUMBERS))

        def choose_map() -> None:
            choose_files(self, "A TOML map", lambda paths: column_map.setText(str(paths[0])), several=False)

        def run() -> bool:
            options = {
                "reader": reader.text().strip(),
                "numbers": _NUMBERS[numbers.currentText()],
                "map": column_map.text(),
            }
            start(["import", str(path.absolute()), *(f"--{name}={value}" for name, value in options.items() if value)])
            return True

        browse = button("Choose…", choose_map)
        browse.setAutoDefault(False)
        form = QFormLayout(body := QWidget())
        form.addRow("Whose labels", reader)
        form.addRow("Bare numbers", numbers)
        form.addRow("Map of its headings", row(column_map, browse))
        super().__init__(parent, "Import labels", label(path.name, "heading"), body, action="Import", run=run)
        self.setMinimumWidth(480)
