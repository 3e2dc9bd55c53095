"""Whole processes: the app until its image is painted, and one prediction. Each beside the least that it could be."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from timing import in_turns, python, table_row

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule

BARE = """
import os, numpy, pyqtgraph
from PySide6.QtWidgets import QApplication
application, view = QApplication([]), pyqtgraph.GraphicsView()
view.addItem(pyqtgraph.ImageItem(numpy.zeros((480, 438), "uint8")))
view.drawForeground = lambda *_: os._exit(0)
view.show()
application.exec()
"""
# The window's code is imported when the app asks for it, so that the order of its start-up is the real one.
APP = """
import builtins, os, sys
importing, drawable = builtins.__import__, sys.argv.pop() == "drawable"
def painted(canvas, _painter):
    if canvas.picture and (canvas.editable or not drawable):
        canvas.window().session.station.model.close()  # or it would go on starting, during the next run
        os._exit(0)
def watching(name, *rest, **named):
    module = importing(name, *rest, **named)
    if name == "stn_viewer.ui.viewer.canvas":
        sys.modules[name].Canvas.paint_overlays = painted
        builtins.__import__ = importing
    return module
builtins.__import__ = watching
from stn_viewer.app import main
main()
"""


def main() -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or our code alone would be compiled again at every start
    print("| Process | Time | Against |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("png", "dcm"):
            first, second = write_phantoms(Path(scratch, kind), [random_nodule(1)], kind)[0].views
            pair = [
                "--trans-image",
                first.image,
                "--trans-box",
                first.box,
                "--long-image",
                second.image,
                "--long-box",
                second.box,
            ]
            app = partial(python, "-c", APP, "--home", Path(scratch, kind, "home"), first.image, second.image)
            jobs: dict[str, Callable[[], object]] = {
                "predict": partial(python, "-m", "engine.predict", *pair),
                "torch": partial(python, "-c", "import torch, timm"),
                "app": partial(app, "shown"),
                "drawable": partial(app, "drawable"),
                "bare": partial(python, "-c", BARE),
            }
            times = in_turns(jobs, 1, 5)
            for what, ours, base, words in (
                ("The window with its image", "app", "bare", "a bare pyqtgraph window"),
                ("The same, ready to draw on", "drawable", "bare", "a bare pyqtgraph window"),
                ("`engine.predict`, one pair", "predict", "torch", "importing torch and timm"),
            ):
                table_row(f"{what}, {kind}", f"{times[ours]:.0f} ms", f"{times[ours] / times[base]:.2f} x {words}")


if __name__ == "__main__":
    main()
