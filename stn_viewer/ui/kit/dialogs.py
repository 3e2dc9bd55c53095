"""Small dialogs. None runs an event loop of its own."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QPlainTextEdit, QPushButton, QWidget

from stn_viewer.ui.kit.widgets import column, row


def choose_files(parent: QWidget, title: str, chosen: Callable[[list[Path]], None], *, several: bool) -> None:
    # DICOM files often have no extension, so the filter that shows everything comes first.
    dialog = QFileDialog(parent, title, filter="All files (*);;Images (*.dcm *.png *.jpg *.jpeg *.zip DICOMDIR)")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles if several else QFileDialog.FileMode.ExistingFile)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.filesSelected.connect(lambda names: chosen([Path(name) for name in names]))
    dialog.open()


def choose_folder(parent: QWidget, title: str, chosen: Callable[[Path], None]) -> None:
    dialog = QFileDialog(parent, title)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    dialog.open()


class Sheet(QDialog):
    """Some widgets over a row of buttons. Enter presses the action, which says whether the dialog is done."""

    def __init__(
        self, parent: QWidget, title: str, *body: QWidget, action: str = "", run: Callable[[], bool] = bool
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.cancel = QPushButton("Cancel" if action else "Close", autoDefault=False)
        self.cancel.clicked.connect(self.reject)
        self.confirm = QPushButton(action, default=True)
        self.confirm.setProperty("role", "primary")
        self.confirm.clicked.connect(lambda: self.accept() if run() else None)
        self.buttons = row(None, self.cancel, self.confirm if action else row())
        self.setLayout(column(*body, self.buttons, spacing=10, margin=14))


def text_box(text: str = "") -> QPlainTextEdit:
    box = QPlainTextEdit(text, readOnly=True)
    box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return box


def show_lines(parent: QWidget, title: str, lines: list[str]) -> None:
    sheet = Sheet(parent.window(), title, text_box("\n".join(lines)))
    sheet.resize(820, 400)
    sheet.show()


def dropped_files(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
