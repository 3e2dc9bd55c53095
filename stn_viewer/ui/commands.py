"""Every command, as one table. The menus, the keys and the shortcut sheet are all made from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from engine.imaging.geometry import Plane
from engine.tirads import Feature
from stn_viewer.review.box_editing import Grip
from stn_viewer.ui.answer_keys import ACCEPT_KEYS, CHOICE_KEYS, FEATURE_TITLES, LOCATION_KEYS, answer_name

if TYPE_CHECKING:
    from stn_viewer.ui.main_window import MainWindow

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


def commands(window: "MainWindow") -> Iterator[Command]:
    desk = window.desk
    yield Command("File", "Open views…", "Ctrl+O", window.choose_files, needs_read=False)
    for plane in Plane:
        yield Command("File", f"Open the {plane} view…", "", window.panes[plane].choose_file)
    yield Command("File", "Same image in the other pane", "I", lambda: desk.share_image(desk.active_plane.other))
    yield Command("File", "Close this view", "", lambda: desk.close_view(desk.active_plane))
    yield Command("File", "Another nodule on these images", "Ctrl+N", desk.add_nodule)
    yield Command("File", "Previous read", "PgUp", partial(window.worklist.step, -1), needs_read=False)
    yield Command("File", "Next read", "PgDown", partial(window.worklist.step, 1), needs_read=False)
    yield Command("File", "Quit", "Ctrl+Q", window.close, needs_read=False)

    yield Command("Edit", "Undo", "Ctrl+Z", desk.undo, repeats=True)
    yield Command("Edit", "Redo", "Ctrl+Shift+Z Ctrl+Y", desk.redo, repeats=True)
    yield Command("Edit", "Swap views", "P", desk.swap_views)
    yield Command("Edit", "Remove the box", "Del", lambda: desk.set_box(desk.active_plane, None))
    for key, (dx, dy) in _DIRECTIONS.items():
        move, resize = partial(desk.nudge_box, Grip.WHOLE), partial(desk.nudge_box, Grip.RIGHT | Grip.BOTTOM)
        yield Command("Edit/Move the box", key, key, partial(move, dx, dy), repeats=True)
        yield Command("Edit/Move the box by ten", key, f"Shift+{key}", partial(move, 10 * dx, 10 * dy), repeats=True)
        yield Command("Edit/Resize the box", _RESIZES[key], f"Ctrl+{key}", partial(resize, dx, dy), repeats=True)

    for feature in Feature:
        menu = f"Read/{FEATURE_TITLES[feature]}"
        yield Command(menu, "Accept the suggestion", ACCEPT_KEYS[feature], partial(desk.accept, feature))
        for value, key in CHOICE_KEYS[feature].items():
            yield Command(menu, answer_name(value), key, partial(desk.choose, feature, value))
        yield Command(menu, "Clear", "", partial(desk.clear, feature))
    for location, key in LOCATION_KEYS.items():
        yield Command("Read/Location", location.phrase.capitalize(), key, partial(desk.set_location, location))
    yield Command("Read", "Type the size", "M", window.place.start_typing)
    yield Command("Read", "Confirm the box's size", "N", desk.confirm_box_size)

    yield Command("View", "Other pane", "Space", lambda: desk.activate(desk.active_plane.other))
    yield Command("View", "Zoom in", "+ =", lambda: window.canvas.zoom(1), repeats=True)
    yield Command("View", "Zoom out", "-", lambda: window.canvas.zoom(-1), repeats=True)
    yield Command("View", "Brighter", "]", lambda: window.canvas.adjust(_STEP, 0), repeats=True)
    yield Command("View", "Darker", "[", lambda: window.canvas.adjust(-_STEP, 0), repeats=True)
    yield Command("View", "More contrast", ".", lambda: window.canvas.adjust(0, 2 * _STEP), repeats=True)
    yield Command("View", "Less contrast", ",", lambda: window.canvas.adjust(0, -2 * _STEP), repeats=True)
    yield Command("View", "Reset zoom and brightness", "Home", lambda: window.canvas.reset())
    yield Command("View", "Hide or show overlays", "O", window.toggle_overlays)
    yield Command("View", "Hide or show the worklist", "F2", window.toggle_worklist, needs_read=False)
    yield Command("View", "Dismiss, or abandon a drag", "Esc", window.escape, needs_read=False)

    yield Command("Help", "Mouse and keys", "F1", window.show_shortcuts, needs_read=False)
    yield Command("Help", "Restart the model", "", desk.model.start, needs_read=False)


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
    return actions
