"""The labelling window's menus and keys. Answers and tools have the keys that they have in the reading window."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from stn_viewer.labelling.labels import Verdict
from stn_viewer.reading.box_editing import Grip
from stn_viewer.ui.kit.answer_keys import GIVE_KEYS
from stn_viewer.ui.kit.commands import Command, answer_commands
from stn_viewer.ui.labelling.case_images import TOOL_KEYS

if TYPE_CHECKING:
    from stn_viewer.ui.labelling.window import LabellingWindow

_DIRECTIONS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}


def commands(window: "LabellingWindow") -> Iterator[Command]:
    importing = partial(Command, why_not=window.importer.why_not)
    yield importing("import.file", "File", "Import a table or annotation file…", "Ctrl+O", window.choose_file)
    yield importing("import.folder", "File", "Import a folder…", "Ctrl+Shift+O", window.choose_folder)
    yield importing("import.undo", "File", "Undo an import…", "", window.offer_undo)
    yield Command("close", "File", "Close", "Ctrl+W", window.close)
    yield from _deciding(window)
    yield from _drawing(window)
    for tab in range(window.tabs.count()):
        show = partial(window.tabs.setCurrentIndex, tab)
        yield Command(f"tab.{tab}", "View", window.tabs.tabText(tab), f"Ctrl+{tab + 1}", show)
    yield Command("blind", "View", "Blind mode", "F7", window.toggle_blind)
    yield Command("dismiss", "View", "Dismiss", "Esc", window.banner.dismiss)
    yield Command("help", "Help", "Mouse and keys", "F1", window.show_shortcuts)


def _why_no_case(window: "LabellingWindow") -> str:
    if not window.queue.isVisible():
        return "That works on the Queue tab, where the case is in sight."
    return "" if window.annotator.current else "No case is open."


def _deciding(window: "LabellingWindow") -> Iterator[Command]:
    annotator, editor, why_no_case = window.annotator, window.editor, partial(_why_no_case, window)

    def discard() -> None:
        if window.export.isVisible():
            window.exporter.toggle_withheld()
        else:
            annotator.decide(Verdict.UNUSABLE)

    def why_no_discard() -> str:
        return "" if window.export.isVisible() else why_no_case()

    def why_no_back() -> str:
        return "" if window.queue.isVisible() else why_no_case()

    edit = partial(Command, why_not=why_no_case, edits=True)
    yield edit("go_on", "Case", "Take the proposed box, or confirm", "Return Enter", editor.go_on)
    yield edit("accept.all", "Case", "Accept every suggestion for a blank", "Ctrl+A `", editor.accept_all)
    yield edit("correct", "Case", "Correct as suggested", "P", editor.correct_as_suggested)
    yield edit("no_nodule", "Case", "No nodule", "/", editor.say_no_nodule)
    yield edit("add_nodule", "Case", "Confirm, and add another nodule", "Ctrl+N", annotator.add_nodule)
    yield edit("hand_over", "Case", "Leave the box for another to describe", "Ctrl+B", annotator.hand_over)
    yield edit("skip", "Case", "Skip", "N", annotator.skip)
    yield edit("flag", "Case", "Flag…", "I", window.queue.ask_to_flag)
    yield edit("discard", "Case", "Unusable, or withhold", "Del", discard, why_not=why_no_discard)
    yield edit("back", "Case", "Back", "Backspace", annotator.back, why_not=why_no_back)
    yield edit("undo", "Edit", "Undo", "Ctrl+Z", annotator.undo)
    yield edit("redo", "Edit", "Redo", "Ctrl+Shift+Z Ctrl+Y", annotator.redo)
    yield from answer_commands(editor, "Nodule", why_no_case)
    yield edit("size", "Nodule", "Type the size", "M", window.queue.start_size)


def _drawing(window: "LabellingWindow") -> Iterator[Command]:
    editor, images = window.editor, window.queue.images

    def why_no_image() -> str:
        return _why_no_case(window) or ("" if images.canvases else "This case has no image.")

    def why_not_drawable() -> str:
        return why_no_image() or ("" if images.overlays else "The overlays are hidden; press O to show them.")

    def nudge(grip: Grip, dx: int, dy: int) -> None:
        editor.nudge_box(images.active, grip, dx, dy)

    view, edit = partial(Command, why_not=why_no_image), partial(Command, why_not=why_not_drawable, edits=True)
    for tool, key in TOOL_KEYS.items():
        yield view(f"tool.{tool.name.lower()}", "Edit", f"{tool} tool", key, partial(images.use_tool, tool))
    yield edit("box.remove", "Edit", "Remove the box", "Shift+Del", lambda: editor.set_box(images.active, None))
    for key, (dx, dy) in _DIRECTIONS.items():
        move, resize = partial(nudge, Grip.WHOLE, dx, dy), partial(nudge, Grip.RIGHT | Grip.BOTTOM, dx, dy)
        yield edit(f"box.move.{key}", "Edit/Move the box", key, key, move, repeats=True)
        yield edit(f"box.resize.{key}", "Edit/Move its corner", key, f"Ctrl+{key}", resize, repeats=True)
    for plane, key in GIVE_KEYS.items():
        name = partial(lambda plane: editor.set_plane(images.active, plane), plane)
        yield edit(f"plane.{plane}", "Nodule", f"This view is {plane}", key, name)
    yield view("pane.next", "View", "Next view", "Space", images.activate_next)
    yield view("zoom.in", "View", "Zoom in", "+ =", lambda: images.canvases[images.active].zoom(1), repeats=True)
    yield view("zoom.out", "View", "Zoom out", "-", lambda: images.canvases[images.active].zoom(-1), repeats=True)
    yield view("overlays", "View", "Overlays", "O", images.toggle_overlays)
    yield view("reset", "View", "Reset the display", "Home", images.reset)
