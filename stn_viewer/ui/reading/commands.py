"""Every command, as one table. The menus, the keys and the shortcut sheet are all made from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from engine.imaging.geometry import Plane
from engine.tirads import Feature
from stn_viewer.ui.kit.answer_keys import (
    ACCEPT_KEYS,
    CHOICE_KEYS,
    FEATURE_TITLES,
    GIVE_KEYS,
    LOCATION_KEYS,
    answer_name,
)
from stn_viewer.ui.reading.feature_panel import Answering
from stn_viewer.ui.reading.patient_bar import TOOL_KEYS
from stn_viewer.reading.box_editing import Grip

if TYPE_CHECKING:
    from stn_viewer.ui.reading.main_window import MainWindow

_DIRECTIONS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
_RESIZES = {"Left": "Narrower", "Right": "Wider", "Up": "Shorter", "Down": "Taller"}
_STEP = 12  # grey levels


@dataclass(frozen=True)
class Command:
    menu: str  # a submenu follows a slash
    text: str
    keys: str  # alternatives are parted by spaces
    run: Callable[[], object]
    needs_read: bool = True
    repeats: bool = False  # while its key is held
    when_idle: bool = False  # its key is left to a field that is being typed in


def commands(window: "MainWindow") -> Iterator[Command]:
    for group in (_file, _edit, _read, _images, _view, _report):
        yield from group(window)
    yield Command("Labels", "Review labels", "F6", window.annotate, needs_read=False)
    yield Command("Labels", "Blind mode", "F7", window.desk.toggle_blind, needs_read=False)
    yield Command("Help", "Mouse and keys", "F1", window.show_shortcuts, needs_read=False)
    yield Command("Help", "Restart the model", "", window.desk.model.start, needs_read=False)


def _file(window: "MainWindow") -> Iterator[Command]:
    yield Command("File", "Open views or a zip…", "Ctrl+O", window.choose_files, needs_read=False)
    yield Command("File", "Open a folder…", "Ctrl+Shift+O", window.choose_folder, needs_read=False)
    for plane in Plane:
        yield Command("File", f"Open the {plane} view…", "", window.panes[plane].choose_file)
    yield Command("File", "Search the worklist", "Ctrl+F", window.search_worklist, needs_read=False)
    yield Command("File", "Previous study", "PgUp", partial(window.worklist.step, -1), needs_read=False)
    yield Command("File", "Next study", "PgDown", partial(window.worklist.step, 1), needs_read=False)
    yield Command("File", "Quit", "Ctrl+Q", window.close, needs_read=False)


def _edit(window: "MainWindow") -> Iterator[Command]:
    editor = window.desk.editor
    yield Command("Edit", "Undo", "Ctrl+Z", editor.undo, repeats=True)
    yield Command("Edit", "Redo", "Ctrl+Shift+Z Ctrl+Y", editor.redo, repeats=True)
    for tool, key in TOOL_KEYS.items():
        yield Command("Edit", f"{tool} tool", key, partial(window.use_tool, tool))
    yield Command("Edit", "Take the proposed boxes or calipers", "Return Enter", window.take_proposed, when_idle=True)
    yield Command("Edit", "Remove the box or calipers", "Del", window.remove_drawing)
    for key, (dx, dy) in _DIRECTIONS.items():
        move, resize = partial(window.nudge_box, Grip.WHOLE), partial(window.nudge_box, Grip.RIGHT | Grip.BOTTOM)
        yield Command("Edit/Move the box", key, key, partial(move, dx, dy), repeats=True)
        yield Command("Edit/Move the box by ten", key, f"Shift+{key}", partial(move, 10 * dx, 10 * dy), repeats=True)
        yield Command("Edit/Resize the box", _RESIZES[key], f"Ctrl+{key}", partial(resize, dx, dy), repeats=True)


def answer_commands(editor: Answering) -> Iterator[Command]:
    for feature in Feature:
        menu = f"Nodule/{FEATURE_TITLES[feature]}"
        yield Command(menu, "Accept", ACCEPT_KEYS[feature], partial(editor.accept, feature))
        for value, key in CHOICE_KEYS[feature].items():
            yield Command(menu, answer_name(value), key, partial(editor.choose, feature, value))
        yield Command(menu, "Clear", "", partial(editor.clear, feature))
    for location, key in LOCATION_KEYS.items():
        yield Command("Nodule/Location", location.phrase.capitalize(), key, partial(editor.set_location, location))


def _read(window: "MainWindow") -> Iterator[Command]:
    desk, editor = window.desk, window.desk.editor
    yield Command("Nodule", "Accept all that are sound", "Ctrl+A `", editor.accept_all)
    yield from answer_commands(editor)
    yield Command("Nodule", "Type the size", "M", window.type_size)
    yield Command("Nodule", "Confirm the box's size", "N", editor.confirm_estimates)
    yield Command("Nodule", "Beside its prior", "Ctrl+B", window.history.show_comparison)
    yield Command("Nodule", "Another nodule", "Ctrl+N", desk.add_nodule)
    yield Command("Nodule", "Next nodule", "Ctrl+Tab", desk.next_nodule)
    yield Command("Nodule", "No nodule", "Ctrl+D", partial(editor.set, "no nodule", removed=True))


def _images(window: "MainWindow") -> Iterator[Command]:
    desk, browser = window.desk, window.browser
    yield Command("Images", "Previous image", ",", partial(browser.step_image, -1), repeats=True)
    yield Command("Images", "Next image", ".", partial(browser.step_image, 1), repeats=True)
    yield Command("Images", "Previous frame", ";", partial(browser.step_frame, -1), repeats=True)
    yield Command("Images", "Next frame", "'", partial(browser.step_frame, 1), repeats=True)
    yield Command("Images", "Play or pause", "/", browser.toggle_playing)
    for plane, key in GIVE_KEYS.items():
        yield Command("Images", f"Use as {plane}", key, partial(browser.give, plane))
    yield Command("Images", "Use in both panes", "I", lambda: desk.editor.share_image(desk.active_plane.other))
    yield Command("Images", "Swap views", "P", desk.editor.swap_views)
    yield Command("Images", "Close this view", "", lambda: desk.editor.close_view(desk.active_plane))


def _view(window: "MainWindow") -> Iterator[Command]:
    desk = window.desk
    yield Command("View", "Other pane", "Space", lambda: desk.activate(desk.active_plane.other))
    yield Command("View", "Zoom in", "+ =", lambda: window.canvas.zoom(1), repeats=True)
    yield Command("View", "Zoom out", "-", lambda: window.canvas.zoom(-1), repeats=True)
    yield Command("View", "Brighter", "Alt+Up", lambda: window.canvas.adjust(_STEP, 0), repeats=True)
    yield Command("View", "Darker", "Alt+Down", lambda: window.canvas.adjust(-_STEP, 0), repeats=True)
    yield Command("View", "More contrast", "Alt+Right", lambda: window.canvas.adjust(0, 2 * _STEP), repeats=True)
    yield Command("View", "Less contrast", "Alt+Left", lambda: window.canvas.adjust(0, -2 * _STEP), repeats=True)
    yield Command("View", "Reset the display", "Home", lambda: window.canvas.reset())
    yield Command("View", "Next heat map", "F8", desk.explain_next)
    yield Command("View", "Overlays", "O", window.toggle_overlays)
    yield Command("View", "Worklist", "F2", window.toggle_worklist, needs_read=False)
    for tab in range(window.tabs.count()):
        yield Command(
            "View", f"{window.tabs.tabText(tab)} tab", f"Ctrl+{tab + 1}", partial(window.tabs.setCurrentIndex, tab)
        )
    yield Command("View", "Dismiss, or go back", "Esc", window.escape, needs_read=False)


def _report(window: "MainWindow") -> Iterator[Command]:
    reporter = window.reporter
    yield Command("Report", "Sign…", "Ctrl+Return Ctrl+Enter", reporter.sign)
    yield Command("Report", "Copy as text", "Ctrl+R", reporter.copy)
    yield Command("Report", "Save as PDF and DICOM…", "Ctrl+E", reporter.export)
    yield Command("Report", "Add an addendum…", "", reporter.add_addendum)
    yield Command("PACS", "Search…", "Ctrl+P", window.search_pacs, needs_read=False)
    yield Command("PACS", "Retrieve this patient's priors", "", window.retrieve_priors)
    yield Command("PACS", "Send the report", "", reporter.send)
    yield Command("PACS", "Settings…", "", window.set_up_pacs, needs_read=False)


def install(window: QMainWindow, table: list[Command]) -> dict[Command, QAction]:
    menus: dict[str, QMenu] = {}

    def menu(path: str) -> QMenu:
        if path not in menus:
            parent, _, name = path.rpartition("/")
            menus[path] = menu(parent).addMenu(name) if parent else window.menuBar().addMenu(f"&{name}")
        return menus[path]

    actions = {}
    for command in table:
        actions[command] = action = QAction(command.text, window, autoRepeat=command.repeats)
        action.setShortcuts([QKeySequence(keys) for keys in command.keys.split()])
        action.triggered.connect(lambda _=False, command=command: command.run())
        menu(command.menu).addAction(action)
        if command.when_idle:
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            window.addAction(action)
    return actions
