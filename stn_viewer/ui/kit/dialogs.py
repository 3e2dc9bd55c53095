"""Small dialogs. None runs an event loop of its own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QDir, QMimeData, QSettings, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QFileDialog, QPlainTextEdit, QPushButton, QWidget

from stn_viewer.session import Session
from stn_viewer.ui.kit.widgets import button, column, label, row


def keep_dialog_settings_in(folder: Path) -> None:
    """Qt's file dialog records the folders that it visits, whose names may be patients'."""
    for form in (QSettings.Format.NativeFormat, QSettings.Format.IniFormat):
        QSettings.setPath(form, QSettings.Scope.UserScope, str(folder))


def _file_dialog(parent: QWidget, title: str, mode: QFileDialog.FileMode) -> QFileDialog:
    dialog = QFileDialog(parent, title)
    # The system's own dialogs add to its lists of recent files, which are outside the workspace.
    dialog.setOption(QFileDialog.Option.DontUseNativeDialog)
    dialog.setFileMode(mode)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.finished.connect(lambda _: _forget_visits(dialog))
    return dialog


def _forget_visits(dialog: QFileDialog) -> None:
    """Where Qt's settings cannot be moved, as in the Windows registry, they then hold no folder's name."""
    dialog.setHistory([])
    dialog.setDirectory(QDir.homePath())


def choose_files(parent: QWidget, title: str, chosen: Callable[[list[Path]], object], *, several: bool) -> None:
    mode = QFileDialog.FileMode.ExistingFiles if several else QFileDialog.FileMode.ExistingFile
    dialog = _file_dialog(parent, title, mode)
    dialog.filesSelected.connect(lambda names: chosen([Path(name) for name in names]))
    dialog.open()


def choose_folder(parent: QWidget, title: str, chosen: Callable[[Path], object]) -> None:
    dialog = _file_dialog(parent, title, QFileDialog.FileMode.Directory)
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


class QuestionSheet(QDialog):
    """A session's question. Enter takes the likely answer, and no other typed character does anything."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        self.setWindowTitle("Which did you mean?")
        self.setMinimumWidth(420)
        self.text, self.options = label(role="heading", wrap=True), list[QPushButton]()
        self._list = column()
        cancel = row(None, button("Neither [Esc]", self.reject))
        self.setLayout(column(self.text, self._list, cancel, spacing=10, margin=14))
        session.asked.connect(self._follow)

    def reject(self) -> None:
        self._session.answer(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not event.isAutoRepeat():
            self.options[0].click()
        else:
            super().keyPressEvent(event)

    def _follow(self) -> None:
        for each in self.options:
            each.hide()
            each.deleteLater()
        self.options = []
        if not (question := self._session.question):
            self.hide()
            return
        self.text.setText(question.text)
        for place, option in enumerate(question.options):
            text, role = (option.text, "") if place else (f"{option.text} [Enter]", "primary")
            self.options.append(button(text, partial(self._session.answer, option), role))
            self._list.addWidget(self.options[-1])
        self.adjustSize()
        self.open()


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
