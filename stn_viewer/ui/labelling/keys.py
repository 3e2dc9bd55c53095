"""The annotators' menus and keys. Answers have the keys that they have in the reading window."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from stn_viewer.labelling.labels import Verdict
from stn_viewer.ui.reading.commands import Command, answer_commands

if TYPE_CHECKING:
    from stn_viewer.ui.labelling.window import AnnotatingWindow


def commands(window: "AnnotatingWindow") -> Iterator[Command]:
    annotator, images = window.annotator, window.queue.images
    anywhere = partial(Command, needs_read=False)
    yield anywhere("File", "Import a label table…", "Ctrl+O", window.choose_table)
    yield anywhere("File", "Import a DDTI folder…", "Ctrl+Shift+O", window.choose_folder)
    yield anywhere("File", "Close", "Ctrl+W", window.close)

    yield Command("Case", "Confirm", "Return Enter", partial(annotator.decide, Verdict.CONFIRMED))
    yield Command("Case", "Correct as suggested", "P", annotator.correct_as_suggested)
    yield Command("Case", "Skip", "N", annotator.skip)
    yield Command("Case", "Flag", "I", partial(annotator.decide, Verdict.FLAGGED))
    yield anywhere("Case", "Unusable, or withhold", "Del", window.discard)
    yield anywhere("Case", "Back", "Backspace", window.go_back)
    yield Command("Case", "Undo", "Ctrl+Z", annotator.undo)
    yield Command("Case", "Redo", "Ctrl+Shift+Z Ctrl+Y", annotator.redo)
    yield from answer_commands(annotator)
    yield Command("Nodule", "Type the size", "M", window.queue.size_field.start)

    for tab in range(window.tabs.count()):
        yield anywhere("View", window.tabs.tabText(tab), f"Ctrl+{tab + 1}", partial(window.tabs.setCurrentIndex, tab))
    yield anywhere("View", "Blind mode", "F7", window.desk.toggle_blind)
    yield Command("View", "Overlays", "O", images.toggle_overlays)
    yield Command("View", "Reset the display", "Home", images.reset)
    yield anywhere("View", "Dismiss", "Esc", window.banner.hide)
    yield anywhere("Help", "Mouse and keys", "F1", window.show_shortcuts)
