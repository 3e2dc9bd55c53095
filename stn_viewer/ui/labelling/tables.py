"""Read-only tables of text."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from stn_viewer.ui.kit.theme import colour

Cell = str | tuple[str, str]  # with the name of its colour


class TextTable(QTableWidget):
    def __init__(self, clicked: Callable[[int, int], object] | None = None, *, stretched: bool = True) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionMode(self.SelectionMode.SingleSelection if clicked else self.SelectionMode.NoSelection)
        self.setCornerButtonEnabled(False)
        self.setWordWrap(False)
        modes = QHeaderView.ResizeMode
        self.horizontalHeader().setSectionResizeMode(modes.Stretch if stretched else modes.ResizeToContents)
        self.horizontalHeader().setStretchLastSection(not stretched)
        self.verticalHeader().setSectionResizeMode(modes.Fixed)
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.verticalHeader().setMaximumWidth(300)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setSectionsClickable(False)
        if clicked:
            self.cellClicked.connect(clicked)
            self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)

    def fill(self, columns: Sequence[str], rows: Sequence[Sequence[Cell]], names: Sequence[str] = ()) -> None:
        self.clearSelection()
        self.setRowCount(len(rows))
        self.setColumnCount(len(columns))
        self.setHorizontalHeaderLabels(list(columns))
        self.setVerticalHeaderLabels(list(names))
        self.verticalHeader().setVisible(bool(names))
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                text, tint = (cell, "text") if isinstance(cell, str) else cell
                item = QTableWidgetItem(text)
                item.setForeground(colour(tint))
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                self.setItem(row, column, item)
