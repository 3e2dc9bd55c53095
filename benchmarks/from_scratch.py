"""Labelling a folder of images in the real window with three keys each, and how soon the next image is on screen.

The script takes every first proposal, right or wrong. An image with none is skipped.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import open_window, wait
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from timing import milliseconds

from engine.data.sources import read_dataset
from stn_viewer.labelling.store.intake import ImportedLabels, LabelIntake
from stn_viewer.labelling.store.label_set import LabelSet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of images with no annotations")
    dataset = read_dataset(parser.parse_args().images)
    with tempfile.TemporaryDirectory() as folder, open_window(Path(folder, "home")) as reading:
        workspace = reading.session.station.workspace
        LabelIntake(workspace).add(dataset, dataset.samples, "folder", ImportedLabels())
        window = reading.annotate()
        annotator, assistant, handle, waits = window.annotator, window.assistant, window.windowHandle(), []
        window.activateWindow()
        wait(lambda: window.isActiveWindow() and assistant.marks)
        QTest.qWait(3000)  # nothing was fetched ahead for the first

        def confirm() -> None:
            QTest.keyClick(handle, Qt.Key.Key_Return)
            window.repaint()

        for _ in dataset.samples[1:]:
            while not assistant.is_ahead:  # as it is by the time that a person has looked at this one
                QTest.qWait(20)
            if not window.editor.has_proposal:
                QTest.keyClick(handle, Qt.Key.Key_N)
                continue
            QTest.keyClick(handle, Qt.Key.Key_Return)
            wait(lambda: assistant.opinion or assistant.refusal)
            QTest.keyClick(handle, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
            shown, before = annotator.current, time.thread_time()
            took = milliseconds(confirm), 1000 * (time.thread_time() - before)
            if annotator.current is shown:  # the model declined it
                QTest.keyClick(handle, Qt.Key.Key_N)
            else:
                waits.append(took)
        labels = [case.label for case in LabelSet(workspace).cases() if case.label]
        whole = sum(label.has_answers and bool(label.marking(0).outline) for label in labels)
        clock, cpu = zip(*waits, strict=True)  # a busy machine stretches only the first
        times = {"median_ms": round(median(clock)), "median_cpu_ms": round(median(cpu)), "most_cpu_ms": round(max(cpu))}
        print(json.dumps({"images": len(dataset.samples) - 1, "outlined_and_labelled": whole, **times}))


if __name__ == "__main__":
    main()
