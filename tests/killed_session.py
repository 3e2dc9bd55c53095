"""Reads a nodule with mouse and keys, prints what the window holds, and waits to be killed."""

import json
import sys
from pathlib import Path

from PySide6.QtWidgets import QApplication
from reader import Reader

from engine.assets import starter_folder
from engine.imaging.geometry import Box, Plane

home, transverse, transverse_box, longitudinal, longitudinal_box = sys.argv[1:]
application = QApplication([])
reader = Reader(Path(home), starter_folder())
reader.drop([transverse])
reader.press("Alt+2")
QApplication.processEvents()
if longitudinal == transverse:
    reader.click(reader.window.viewer.panes[Plane.LONGITUDINAL].share)
else:
    reader.drop([longitudinal], on=reader.window.viewer.panes[Plane.LONGITUDINAL])
reader.settle()
reader.draw(Plane.TRANSVERSE, Box.parse(transverse_box))
reader.draw(Plane.LONGITUDINAL, Box.parse(longitudinal_box))
suggestion = reader.suggestion()
reader.press("1", "2", "3", "4", "5", "R", "L", "M", "1", "2", ".", "4", "Return")
if reader.session.question:
    reader.click(reader.window.question.options[-1])
    reader.back_to_window()
reader.click(reader.window.features.rows["margin"].chips["extrathyroidal"])
reader.settle()
assert "torch" not in sys.modules
model_pid = reader.station.model.process_id
print(json.dumps([repr(reader.session.finding), suggestion.model_dump(mode="json"), model_pid]), flush=True)
application.exec()
