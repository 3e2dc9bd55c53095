import shutil
from contextlib import closing

import pytest
from PIL import Image
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QScrollArea
from stn_viewer.ui.viewer.comparison import Comparison
from support import images

from engine.assets import starter_folder
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.tirads import Findings, Location
from stn_viewer.demo import fill_demo
from stn_viewer.studies.records import Status
from stn_viewer.ui.reading.thyroid_map import ZOOM
from stn_viewer.workspace.workspace import Workspace

TRANS, LONG = Plane


@pytest.fixture(scope="module")
def demo_home(tmp_path_factory):
    with closing(Workspace(tmp_path_factory.mktemp("demo"), "reader")) as workspace:
        fill_demo(workspace)
    return workspace.home


@pytest.fixture
def reader(demo_home, sit_down, tmp_path):
    shutil.copytree(demo_home, tmp_path / "home")
    reader = sit_down()
    reader.settle()
    reader.press("PgDown")
    reader.settle()
    return reader


def mm(reader):
    return {each.axis.value: pytest.approx(each.size.tenths / 10, abs=0.3) for each in reader.desk.read.sizes}


def test_the_demo_has_three_nodules_a_cine_and_a_signed_prior_and_is_added_once(reader):
    study = reader.desk.study
    assert [nodule.read.findings for nodule in study.nodules] == [Findings()] * 3
    assert (max(image.frames for image in study.images.values()), len(study.priors)) == (9, 1)
    assert fill_demo(reader.workspace) == study.summary.study_id
    assert [each.status for each in reader.workspace.worklist()] == [
        Status.STARTED,
        Status.SIGNED,
        *[Status.UNREAD] * 2,
    ]
    assert all(each.synthetic for each in reader.workspace.worklist())


def test_from_open_images_to_a_signed_report_in_twelve_gestures(sit_down, phantoms, predictor):
    reader = sit_down(starter_folder())
    reader.drop(images(phantoms[0]))
    for view in phantoms[0].views:
        reader.draw(view.plane, view.box)
    suggestion = reader.suggestion()
    reader.press("1", "2", "3", "4", "5", "J", "N")
    reader.sign()
    reader.press("Ctrl+R")
    assert reader.gestures <= 12
    assert reader.desk.study.signed.models == (suggestion.model,)
    assert f"right lobe, 17 mm: {suggestion.level}." in QApplication.clipboard().text()

    signed = reader.desk.read
    reader.press("T", "Ctrl+Z", "Ctrl+N", "Ctrl+D")
    reader.draw(TRANS, Box(50, 50, 100, 100))
    assert reader.desk.read == signed
    assert "addendum" in reader.problem


def test_browsing_changes_nothing_until_one_key_gives_a_frame_to_the_nodule(reader):
    before, strip, canvas = reader.desk.read, reader.window.filmstrip, reader.window.panes[TRANS].canvas
    reader.press(*["."] * 9)
    reader.settle()
    reader.press("+", "Right", "Del")
    zoomed = canvas.to_screen(Box(0, 0, 100, 100))
    reader.press("/")
    reader.wait(lambda: reader.window.browser.source()[1] == 3, 10)
    reader.press("/")
    reader.click(strip.slider, QPoint(strip.slider.width() - 3, 5))
    reader.press(";", ";")
    reader.wait(lambda: canvas.editable)
    image_id, frame = reader.window.browser.source()
    assert (reader.desk.read, canvas.box, canvas.to_screen(Box(0, 0, 100, 100))) == (before, None, zoomed)
    assert (canvas.pixels == reader.desk.study.images[image_id].open().scan.decode(frame)).all()

    reader.press("]")
    reader.settle()
    assert reader.desk.read.longitudinal.source == (image_id, frame) != (image_id, 0)
    assert canvas.box == before.transverse.box
    reader.press("Ctrl+Z")
    assert reader.desk.read == before


def test_a_box_drawn_on_an_image_being_looked_at_takes_that_image(reader):
    before = reader.desk.read
    reader.press(".", ".")
    reader.settle()
    looking = reader.window.browser.source()
    reader.draw(TRANS, Box(150, 120, 300, 230))
    assert reader.desk.read.transverse.source == looking != before.transverse.source
    reader.press("Ctrl+Z")
    assert reader.window.browser.source() == before.transverse.source


def test_calipers_find_their_axes_and_the_tool_stays(reader):
    reader.press("F4")
    reader.drag(TRANS, (150, 180), (300, 180))
    reader.drag(TRANS, (220, 120), (220, 230))
    reader.drag(LONG, (120, 150), (280, 270))
    assert mm(reader) == {"width": 15, "depth": 11, "length": 20}
    reader.drag(TRANS, (300, 180), (340, 180))
    assert mm(reader) == {"width": 19, "depth": 11, "length": 20}
    assert "calipers" in reader.window.place.note.text()
    reader.drag(TRANS, (100, 380), (100, 430))
    assert "not inside one calibrated region" in reader.problem
    reader.press("Del")
    assert list(mm(reader)) == ["length"]


def test_a_png_is_calibrated_along_its_ruler(sit_down, phantoms, tmp_path):
    Image.fromarray(open_scan(images(phantoms[0])[0]).decode(0)).save(tmp_path / "a.png")
    reader = sit_down()
    reader.drop([tmp_path / "a.png"])
    reader.press("F5")
    reader.drag(TRANS, (460, 34), (460, 334))
    reader.dialog()
    reader.type("3 cm")
    reader.press("Return")
    reader.back_to_window()
    reader.drag(TRANS, (150, 180), (300, 180))
    assert mm(reader) == {"width": 15}
    assert "ruler" in reader.window.place.note.text()


def test_three_nodules_a_prior_an_override_and_notes_reach_the_report(reader):
    window = reader.window
    reader.press("R", "F", "Y", "Z", "0", "N", "Ctrl+2")
    reader.click(window.map, QPoint(24, 26) * ZOOM)
    assert (reader.desk.read.location, reader.desk.read.pole) == (Location.RIGHT, "upper")
    reader.choose(window.history.prior, "2025")
    assert "20% and 2 mm" in window.history.growth.text()
    assert window.history.plot.isVisible()
    reader.press("Ctrl+B")
    comparison = reader.dialog(Comparison)
    reader.wait(lambda: len(comparison.canvases) == 4, 10)
    reader.back_to_window()

    reader.press("Ctrl+Tab", "E", "D", "Y", "Z", "6", "L", "N")
    assert not any(each.isVisible() for each in window.findChildren(Comparison))
    reader.choose(window.history.override, "FNA")
    reader.press("Ctrl+Return")
    assert "Nodule 2: its advice is overridden without a reason" in reader.problem
    assert "Nodule 3: no answer for composition" in reader.problem
    reader.click(window.history.reason)
    reader.type("PET avid")
    reader.press("Return", "Ctrl+Tab", "Ctrl+D", "Ctrl+3")
    reader.click(window.report.notes["lymph_nodes"].viewport())
    reader.type("None enlarged")
    assert reader.workspace.open(reader.desk.study.summary.study_id).notes.lymph_nodes == "None enlarged"
    reader.press("Esc")
    reader.sign()
    text = window.report.text.toPlainText()
    for phrase in ("right lobe, upper, 18 mm: TR5. It has grown. FNA", "decision: PET avid", "None enlarged"):
        assert phrase in text
    assert "Nodule 3" not in text
    assert "signed" in window.worklist.list.item(0).text()


def test_a_folder_opens_at_its_first_image_and_lists_what_failed(sit_down, phantoms, tmp_path):
    shutil.copytree(images(phantoms[0])[0].parent, tmp_path / "in")
    reader = sit_down()
    reader.drop([tmp_path / "in"])
    assert (len(reader.window.worklist.studies), reader.window.filmstrip.list.count()) == (3, 2)
    assert reader.window.panes[TRANS].canvas.isVisible()
    assert "labels.csv: this is not a DICOM" in reader.problem


def test_searching_the_worklist_and_a_remembered_layout(reader, sit_down):
    reader.press("Ctrl+F")
    reader.type("phantom-3")
    reader.press("Return")
    reader.settle()
    assert (reader.desk.study.summary.identity.patient_id, reader.window.worklist.list.count()) == ("PHANTOM-3", 1)
    reader.press("R", "F2")
    assert reader.desk.read.findings == Findings("solid")
    reader.close()
    assert not sit_down().window.worklist.isVisible()


def test_nothing_scrolls_or_overflows_on_a_small_screen(reader):
    for tab in "123":
        reader.press(f"Ctrl+{tab}")
        reader.settle()
        page = reader.window.tabs.currentWidget()
        assert isinstance(page, QScrollArea)
        assert (page.horizontalScrollBar().maximum(), page.verticalScrollBar().maximum()) == (0, 0)
    assert reader.window.size().toTuple() == (1366, 720)
