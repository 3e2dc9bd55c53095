"""No way of drawing loses a size or gives it to the wrong thing. By the real mouse and keys."""

import numpy as np
import pydicom
import pytest
from PIL import Image
from support import images
from viewing import number_of, page, write_study

from engine.imaging.geometry import Box, Plane
from engine.tirads import Advice
from stn_viewer.reading.finding import Kind
from stn_viewer.reading.signing import blockers

TRANS, LONG = Plane
BOX = Box(150, 120, 300, 230)


@pytest.fixture
def reader(sit_down, phantoms, tmp_path):
    """At the first of six images, where a pixel is a tenth of a millimetre."""
    reader = sit_down()
    reader.drop([write_study(phantoms[0], tmp_path / "study")])
    return reader


def open_png(sit_down, tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "a.png")
    reader = sit_down()
    reader.drop([tmp_path / "a.png"])
    return reader


def mm(reader, key=None):
    finding = reader.session.read.findings[key] if key else reader.session.finding
    return {each.axis.value: pytest.approx(each.size.tenths / 10, abs=0.35) for each in finding.sizes}


def views(reader):
    return {plane: number_of(reader, view.source) for plane, view in reader.session.finding.views.items()}


def calibrate(reader, start, end, typed):
    reader.press("F5")
    reader.drag(TRANS, start, end)
    reader.dialog()
    reader.type(typed)
    reader.press("Return")
    if not reader.session.question:
        reader.back_to_window()


def test_a_depth_on_the_longitudinal_view_leaves_the_transverse_one(reader):
    reader.press("R", "F", "U", "Z", "6", "J", "F4")
    reader.drag(TRANS, (170, 180), (250, 180))
    reader.drag(TRANS, (210, 120), (210, 230))
    page(reader, "Space")
    reader.drag(LONG, (150, 180), (240, 180))
    reader.drag(LONG, (200, 150), (200, 215))
    assert mm(reader) == {"width": 8, "depth": 11, "length": 9, "longitudinal depth": 6.5}
    assert (reader.session.nodule.plan.advice, blockers(reader.session.study)) == (Advice.FNA, [])


def test_an_oblique_long_axis_is_the_length_and_an_end_can_be_dragged(reader):
    page(reader, "]", "Space", "F4")
    reader.drag(LONG, (150, 100), (270, 260))
    reader.drag(LONG, (180, 202), (244, 154))
    assert mm(reader) == {"length": 20, "longitudinal depth": 8}
    reader.drag(LONG, (270, 260), (240, 220))
    assert (mm(reader), reader.session.question) == ({"length": 15, "longitudinal depth": 8}, None)
    reader.drag(LONG, (200, 150), (200, 430))
    assert "not inside one calibrated region" in reader.problem
    reader.press("Del")
    assert mm(reader) == {}


def test_a_shorter_line_replaces_the_largest_size_only_when_the_reader_says_so(reader):
    reader.press("F4")
    reader.drag(TRANS, (120, 180), (320, 180))
    reader.drag(TRANS, (160, 165), (280, 165))
    reader.answer("Keep both")
    assert mm(reader) == {"width": 20, "oblique": 12}
    reader.press("Ctrl+Z")
    reader.drag(TRANS, (160, 165), (280, 165))
    reader.answer("It corrects")
    assert mm(reader) == {"width": 12}

    reader.press("Del", "M")
    reader.type("25 x 8 x 12")  # the length first, as many write it
    reader.press("Return")
    reader.drag(TRANS, (160, 165), (280, 165))
    assert "25.0 mm" in reader.session.question.text
    reader.dialog()
    reader.press("Esc")
    assert reader.session.finding.largest.tenths == 250


@pytest.mark.parametrize("work", ["box", "calipers", "typed"])
def test_measuring_on_another_image_leaves_the_nodule_as_it_was(reader, work):
    if work == "typed":
        page(reader, "[", "Space", "M")
        reader.type("15 x 11 x 20")
        reader.press("Return")
    else:
        reader.press("F4" if work == "calipers" else "F3")
        reader.draw(TRANS, BOX)
    key, nodule = reader.session.key, reader.session.finding
    page(reader, ".", ".", ".", "F4")
    reader.drag(TRANS, (100, 100), (160, 100))
    assert reader.session.finding == nodule
    reader.answer("It is a new lymph node")
    assert (reader.session.finding.kind, views(reader), mm(reader)) == (Kind.NODE, {TRANS: 4}, {"width": 6})
    assert reader.session.read.findings[key] == nodule
    assert [each.use for each in reader.window.viewer.filmstrip.thumbnails] == ["N1 T", "", "", "LN1 T", "", ""]


def test_drawing_paging_and_drawing_gives_two_views(reader):
    reader.draw(TRANS, BOX)
    first = reader.session.finding
    page(reader, ".")
    reader.drag(TRANS, (100, 120), (330, 230), release=False)
    assert reader.session.finding == first
    reader.release()
    reader.dialog()
    reader.press("Return")
    reader.back_to_window()
    assert (views(reader), reader.session.finding.transverse) == ({TRANS: 1, LONG: 2}, first.transverse)
    panes = reader.window.viewer.panes
    assert [panes[plane].canvas.box for plane in Plane] == [reader.box(plane) for plane in Plane]

    page(reader, "Space", ".")  # the transverse pane, paged to the longitudinal view
    before = reader.box(LONG)
    reader.press("Right")
    assert (panes[TRANS].title.text(), reader.box(LONG)) == ("Longitudinal", before.shifted(1, 0))
    assert reader.session.finding.transverse == first.transverse


def test_calipers_go_with_a_box_that_is_redrawn_elsewhere_and_stay_with_one_that_is_adjusted(reader):
    reader.draw(TRANS, BOX)
    reader.press("F4")
    reader.drag(TRANS, (150, 180), (300, 180))
    reader.press("F3", "Shift+Down", "Ctrl+Right")
    assert mm(reader) == {"width": 15}
    reader.draw(TRANS, Box(340, 260, 420, 330))
    assert (mm(reader), reader.session.sizing.is_estimate) == ({}, True)
    assert "Ctrl+Z" in reader.problem
    reader.press("Ctrl+Z")
    assert mm(reader) == {"width": 15}


@pytest.mark.parametrize("boxed", [True, False])
def test_a_line_on_a_neighbour_in_the_same_image_is_not_this_nodules(reader, boxed):
    if boxed:
        reader.draw(TRANS, Box(80, 120, 180, 200))
    reader.press("F4")
    reader.drag(TRANS, (80, 160), (180, 160))
    first = reader.session.key
    reader.drag(TRANS, (260, 160), (400, 160))
    reader.answer("It is a new nodule")
    assert (mm(reader, first), mm(reader)) == ({"width": 10}, {"width": 14})
    assert [each.name for each in reader.window.viewer.canvas.references] == ["Nodule 1"]


def test_3_for_a_3_cm_ruler_is_asked_about_and_one_scale_serves_two_nodules(sit_down, phantoms, tmp_path):
    reader = open_png(sit_down, tmp_path, pydicom.dcmread(images(phantoms[0])[0]).pixel_array)
    calibrate(reader, (460, 34), (460, 334), "3")
    assert reader.session.read.calibrations == ()
    reader.dialog()
    reader.press("Return")
    reader.back_to_window()
    reader.drag(TRANS, (100, 180), (200, 180))
    first = reader.session.key
    page(reader, "Ctrl+N")
    reader.drag(TRANS, (250, 250), (400, 250))
    assert (mm(reader, first), mm(reader)) == ({"width": 10}, {"width": 15})
    calibrate(reader, (460, 34), (460, 334), "6 cm")
    assert (mm(reader, first), mm(reader)) == ({"width": 20}, {"width": 30})


def test_each_half_of_a_split_png_has_its_own_scale(sit_down, phantoms, tmp_path):
    halves = [pydicom.dcmread(each).pixel_array[:, 90:390] for each in images(phantoms[0])]
    reader = open_png(sit_down, tmp_path, np.hstack(halves))
    page(reader, "I", "Space")
    calibrate(reader, (20, 50), (20, 350), "30 mm")
    reader.answer("The left half only")
    reader.drag(TRANS, (80, 180), (200, 180))
    reader.drag(LONG, (380, 180), (500, 180))
    assert (mm(reader), "not inside one calibrated" in reader.problem) == ({"width": 12}, True)
    calibrate(reader, (580, 50), (580, 350), "45 mm")
    reader.answer("The right half only")
    reader.drag(LONG, (380, 180), (500, 180))
    assert mm(reader) == {"width": 12, "length": 18}
    calibrate(reader, (580, 50), (580, 350), "15 mm")
    reader.answer("The whole image")
    assert mm(reader) == {"width": 6, "length": 6}
