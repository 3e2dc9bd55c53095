"""Commands as records. The menus, the keys and the shortcut sheet are all made from one table of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence, QShortcut
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit, QMainWindow, QMenu, QPlainTextEdit, QTextEdit

from engine.tirads import Feature, Location
from stn_viewer.ui.kit.answer_keys import ACCEPT_KEYS, CHOICE_KEYS, FEATURE_TITLES, LOCATION_KEYS, answer_name
from stn_viewer.ui.kit.prose import Checkpoint, ProseGuard

_MENUS = ("File", "Edit", "Study", "Finding", "Images", "View", "Report", "PACS", "Labels")
_ENTER = ("Return", "Enter")


@dataclass(frozen=True)
class Command:
    id: str
    menu: str  # a submenu follows a slash
    text: str
    keys: str  # alternatives are parted by spaces
    run: Callable[[], object]
    why_not: Callable[[], str] = str  # why it cannot run now; blank if it can
    edits: bool = False  # it changes an answer, so keys that could be typed text run it only beside the answers
    repeats: bool = False  # while its key is held
    detail: Callable[[], str] = str  # follows its text in the menu


class Answering(Protocol):
    def accept(self, feature: Feature) -> None: ...
    def choose(self, feature: Feature, value: str) -> None: ...
    def clear(self, feature: Feature) -> None: ...
    def set_location(self, location: Location) -> None: ...


def answer_commands(
    editor: Answering, menu: str, why_not: Callable[[], str], why_no_location: Callable[[], str] | None = None
) -> Iterator[Command]:
    """The keys of the five features and the location, which are the same in every window."""
    command = partial(Command, why_not=why_not, edits=True)
    for feature in Feature:
        own = f"{menu}/{FEATURE_TITLES[feature]}"
        yield command(f"{feature}.accept", own, "Accept", ACCEPT_KEYS[feature], partial(editor.accept, feature))
        for value, key in CHOICE_KEYS[feature].items():
            yield command(f"{feature}.{value}", own, answer_name(value), key, partial(editor.choose, feature, value))
        yield command(f"{feature}.clear", own, "Clear", "", partial(editor.clear, feature))
    for place, key in LOCATION_KEYS.items():
        run, rule = partial(editor.set_location, place), why_no_location or why_not
        yield command(f"location.{place}", f"{menu}/Location", place.phrase.capitalize(), key, run, why_not=rule)


class CommandTable:
    """A window's commands, installed as its menus and keys. A key that cannot act says why."""

    def __init__(
        self,
        window: QMainWindow,
        commands: Sequence[Command],
        say: Callable[[str], object],
        why_answers_hidden: Callable[[], str],
        checkpoint: Checkpoint,
    ) -> None:
        ProseGuard(window, say, checkpoint)
        self.commands = {command.id: command for command in commands}
        assert len(self.commands) == len(commands), "two commands have one id"
        self.actions: dict[str, QAction] = {}
        self._window, self._say, self._why_answers_hidden = window, say, why_answers_hidden
        self._menus: dict[str, QMenu] = {}
        for command in sorted(commands, key=_menu_order):
            self.actions[command.id] = action = QAction(_menu_text(command), window)
            action.triggered.connect(lambda _=False, command=command: self.run(command.id))
            self._menu(command.menu).addAction(action)
            for keys in command.keys.split():
                shortcut = QShortcut(QKeySequence(keys), window, autoRepeat=command.repeats)
                shortcut.activated.connect(partial(self._pressed, command, keys))
                if keys in _ENTER:  # a list or a button that has the focus keeps its own Enter
                    shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)

    def run(self, command_id: str) -> None:
        command = self.commands[command_id]
        if reason := command.why_not():
            self._say(reason)
        else:
            command.run()

    def _pressed(self, command: Command, keys: str) -> None:
        if command.edits and _could_be_editing_text(keys):
            if isinstance(QApplication.focusWidget(), QLineEdit | QPlainTextEdit | QTextEdit | QAbstractSpinBox):
                return
            if reason := self._why_answers_hidden():
                self._say(reason)
                return
        self.run(command.id)

    def _menu(self, path: str) -> QMenu:
        if path not in self._menus:
            parent, _, name = path.rpartition("/")
            menu = self._menu(parent).addMenu(name) if parent else self._window.menuBar().addMenu(f"&{name}")
            menu.aboutToShow.connect(partial(self._update, path))
            self._menus[path] = menu
        return self._menus[path]

    def _update(self, path: str) -> None:
        for command in self.commands.values():
            if command.menu == path:
                self.actions[command.id].setEnabled(not command.why_not())
                self.actions[command.id].setText(_menu_text(command, command.detail()))


def _menu_order(command: Command) -> int:
    name = command.menu.split("/")[0]
    return _MENUS.index(name) if name in _MENUS else len(_MENUS) + (name == "Help")


def _menu_text(command: Command, detail: str = "") -> str:
    text = f"{command.text} {detail}".strip().replace("&", "&&")
    return f"{text}\t{command.keys.split()[0]}" if command.keys else text


def _could_be_editing_text(keys: str) -> bool:
    """Dictation software sends these too: characters, Enter, Delete, the arrows, and select-all."""
    last = keys.split("+")[-1] or "+"
    if last in ("Left", "Right", "Up", "Down", "Del", "Backspace") or keys == "Ctrl+A":
        return True
    return not keys.startswith(("Ctrl+", "Alt+")) and (len(last) == 1 or last in (*_ENTER, "Space"))
