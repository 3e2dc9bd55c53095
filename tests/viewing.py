"""A study to page through, and the mouse's wheel."""

import numpy as np
import pydicom
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from support import altered_dicom, images

CINE_FRAMES = 4


def write_study(sample, folder, count=6, day="20260101", mm_per_px=0.1, first=1):
    """Stills that all differ, and last a loop."""
    folder.mkdir(exist_ok=True)
    source = images(sample)[0]
    original = pydicom.dcmread(source)
    region = original.SequenceOfUltrasoundRegions[0]
    region.PhysicalDeltaX = region.PhysicalDeltaY = mm_per_px / 10
    for number in range(first, first + count):
        frames = [np.roll(original.pixel_array, 3 * number + frame, axis=1) for frame in range(CINE_FRAMES)]
        altered_dicom(
            source,
            folder / f"IM{number}",
            np.stack(frames) if number == 6 else frames[0],
            InstanceNumber=number,
            SOPInstanceUID=f"1.2.3.{day}.{number}",
            StudyInstanceUID=f"1.2.3.{day}",
            StudyDate=day,
            SequenceOfUltrasoundRegions=[region],
        )
    return folder


def turn_wheel(reader, widget, notches, modifier=Qt.KeyboardModifier.NoModifier):
    """Towards the reader, as for the next image."""
    at = widget.mapTo(widget.window(), widget.rect().center())
    QTest.wheelEvent(widget.window().windowHandle(), at, QPoint(0, round(-120 * notches)), QPoint(), modifier)
    reader.settle()


def page(reader, *keys):
    reader.press(*keys)
    reader.settle()


def number_of(reader, source):
    """Of an image, as the filmstrip gives it."""
    return list(reader.session.study.images).index(source[0]) + 1
