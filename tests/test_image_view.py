"""What is painted lies where the mouse and the boxes are told that it lies."""

from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from engine.imaging.geometry import Box
from engine.imaging.scan import Scan
from stn_viewer.studies.records import Picture
from stn_viewer.ui.viewer.image_view import ImageView

PATCH = Box(60, 30, 80, 50)


def showing(qtbot, aspect=1.0):
    pixels = np.full((80, 101, 3), 40, np.uint8)  # an odd width, so that rows are not padded as Qt's own are
    pixels[PATCH.slices] = 200, 100, 0
    qtbot.addWidget(view := ImageView())
    view.resize(500, 400)
    view.show_picture(Picture(1, "a", Path("a"), Scan(80, 101, lambda _: pixels, header_aspect=aspect)), pixels)
    return view


def painted(view):
    image = view.grab().toImage()
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., 2::-1]


@pytest.mark.parametrize("aspect", [1.0, 1.5])
def test_a_box_stays_on_its_pixels_through_zoom_pan_and_resizing(qtbot, aspect):
    view = showing(qtbot, aspect)
    for change in (
        view.reset,
        lambda: view.zoom(2, QPointF(330, 190)),
        lambda: view.pan(QPointF(100, 100), QPointF(60, 115)),
        lambda: view.resize(640, 480),
        view.reset,
    ):
        change()
        (rows, cols), place = np.nonzero(painted(view)[..., 0] > 120), view.to_screen(PATCH)
        assert (cols.min(), rows.min(), cols.max() + 1, rows.max() + 1) == pytest.approx(place.getCoords(), abs=1)
        assert place.height() / place.width() == pytest.approx(aspect)
        assert view.to_image(place.topLeft()).toTuple() == pytest.approx(PATCH[:2])


def test_contrast_and_a_new_frame_are_painted(qtbot):
    view = showing(qtbot)
    x, y = view.to_screen(PATCH).center().toPoint().toTuple()
    assert painted(view)[y, x].tolist() == [200, 100, 0]
    view.adjust(0, 127.5)
    assert painted(view)[y, x] == pytest.approx([255, 72.5, 0], abs=1)
    view.show_picture(view.picture, np.full_like(view.pixels, 255))
    assert painted(view)[y, x].tolist() == [255, 255, 255]
