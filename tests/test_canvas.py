"""The tools of a pane that has no session, by the mouse: outlines, redactions and others' marks."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from engine.imaging.geometry import Box
from engine.imaging.masks import fill, trace
from engine.imaging.scan import Scan
from stn_viewer.studies.records import Picture
from stn_viewer.ui.viewer.canvas import Tool
from stn_viewer.ui.viewer.pane import Pane
from stn_viewer.viewing.marks import Marks, Reference
from stn_viewer.viewing.outline_editing import brushed, handles, pulled

PIXELS = np.zeros((200, 300, 3), np.uint8)
SCAN = Scan(200, 300, lambda _: PIXELS)
DISC = trace(np.hypot(*np.ogrid[-100:100, -150:150]) < 50)
LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
points = st.tuples(st.integers(-20, 320), st.integers(-20, 220))


@pytest.fixture
def canvas(qtbot):
    qtbot.addWidget(pane := Pane())
    canvas = pane.canvas
    canvas.show_picture(Picture(1, "a", Path("a"), SCAN), PIXELS)
    canvas.editable = True
    canvas.outline_dropped.connect(lambda outline: setattr(canvas, "outline", outline))
    canvas.redactions_dropped.connect(lambda boxes: setattr(canvas, "redactions", boxes))
    pane.resize(602, 500)
    pane.show()
    yield canvas


def stroke(canvas, *path, modifier=PLAIN):
    window = canvas.window()
    places = [canvas.mapTo(window, canvas.point_on_screen(point)).toPoint() for point in path]
    QTest.mousePress(window.windowHandle(), LEFT, modifier, places[0])
    for place in places[1:]:
        QTest.mouseMove(window.windowHandle(), place)
    canvas.grab()  # painted in mid-drag
    QTest.mouseRelease(window.windowHandle(), LEFT, modifier, places[-1])


def inside(outline):
    return fill(outline, SCAN.rows, SCAN.cols)


def test_the_brush_corrects_the_models_outline_and_the_eraser_can_remove_it(canvas):
    canvas.marks, canvas.tool = Marks(outline=DISC), Tool.BRUSH
    stroke(canvas, (190, 100), (210, 100), (230, 100))
    assert inside(canvas.outline)[[100, 100, 110], [150, 232, 225]].tolist() == [True, True, False]
    stroke(canvas, (150, 40), (150, 70), modifier=Qt.KeyboardModifier.ControlModifier)
    assert inside(canvas.outline)[[60, 60, 100], [150, 135, 232]].tolist() == [False, True, True]
    canvas.tool, canvas.marks = Tool.ERASER, Marks()
    canvas.resize_brush(20)
    stroke(canvas, (90, 70), (240, 70), (240, 130), (90, 130))
    assert canvas.outline == ()
    canvas.tool = Tool.BRUSH
    stroke(canvas, (60, 60))
    assert inside(canvas.outline).sum() == pytest.approx(np.pi * 40**2, rel=0.02)


def test_a_dragged_point_takes_its_neighbours_with_it_and_a_miss_changes_nothing(canvas):
    canvas.outline, canvas.tool = DISC, Tool.POINTS
    stroke(canvas, (150, 100), (170, 110))
    assert canvas.outline == DISC
    held = max(canvas.outline_handles(), key=lambda index: DISC[index][0])
    stroke(canvas, DISC[held], (230, 100))
    assert canvas.outline[held] == pytest.approx((230, 100), abs=0.5)
    assert 1 < sum(new != old for new, old in zip(canvas.outline, DISC, strict=True)) < len(DISC) / 5


def test_redactions_are_added_moved_and_removed_one_at_a_time(canvas):
    canvas.tool = Tool.REDACT
    stroke(canvas, (10, 10), (100, 40))
    stroke(canvas, (200, 150), (330, 190))
    stroke(canvas, (50, 25), (60, 45))
    assert set(canvas.redactions) == {Box(20, 30, 110, 60), Box(200, 150, 300, 190)}
    stroke(canvas, (250, 170))
    assert canvas.redactions == [Box(20, 30, 110, 60)]


def test_others_marks_are_shown_and_nothing_hidden_can_be_changed(canvas):
    bare = canvas.grab().toImage()
    canvas.references = [Reference("<b>Reader 2", Box(90, 40, 210, 160), DISC)]
    assert canvas.grab().toImage() != bare
    canvas.overlays, canvas.tool = False, Tool.BRUSH
    assert canvas.grab().toImage() == bare
    stroke(canvas, (150, 100), (160, 100))
    assert canvas.outline == ()


@settings(max_examples=40)
@given(st.lists(points, min_size=1, max_size=4), st.integers(1, 20))
def test_painting_never_loses_the_nodule_and_erasing_never_adds_to_it(path, radius):
    before = inside(DISC)
    assert (inside(brushed(DISC, path, radius, SCAN, erase=False)) >= before).all()
    assert (inside(brushed(DISC, path, radius, SCAN, erase=True)) <= before).all()


@given(st.sampled_from([DISC, ((10, 10), (90, 10), (50, 60))]), st.integers(3, 200), st.integers(0, 99), points)
def test_pulling_one_handle_leaves_the_others_and_stays_on_the_image(outline, spacing, choice, to):
    grips = handles(outline, spacing)
    after = pulled(outline, grips, held := grips[choice % len(grips)], to, SCAN)
    assert after[held] == pytest.approx(np.clip(to, 0, (300, 200)), abs=0.01)
    assert all(after[index] == outline[index] for index in grips if index != held)
    assert all(0 <= x <= 300 and 0 <= y <= 200 for x, y in after)
