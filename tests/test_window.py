import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication, QLabel
from reader import Reader
from support import altered_dicom, images, run_module

from engine.assets import starter_folder
from engine.data.sources import read_dataset
from engine.imaging.geometry import Box, Plane
from engine.inference.protocol import Task
from engine.tirads import Feature, Findings, Location, Size
from stn_viewer.reading.measurement import SizeSource
from stn_viewer.workspace.layout import DATABASE_FILE

TRANS, LONG = Plane
BOX = Box(150, 120, 300, 230)


def near(box):
    """A screen pixel is a little over one image pixel."""
    return pytest.approx(tuple(box), abs=2)


@pytest.fixture
def reader(sit_down, phantoms):
    """With a pair open and no model, as for reading by hand."""
    reader = sit_down()
    reader.drop(images(phantoms[0]))
    return reader


@pytest.fixture
def assisted(sit_down, phantoms, predictor):
    reader = sit_down(starter_folder())
    reader.drop(images(phantoms[0]))
    reader.draw(TRANS, BOX)
    reader.suggestion()
    return reader


@pytest.mark.parametrize("source", ["phantom", "ddti"])
def test_a_killed_app_leaves_the_read_whole(source, request, sit_down, phantoms, predictor, tmp_path):
    if source == "ddti":
        cases = read_dataset(request.getfixturevalue("real_data") / "ddti").samples
        views = next(case.views for case in cases if len(case.views) == 2 and len(set(images(case))) == 1)
    else:
        views = phantoms[0].views
    copies = [Path(shutil.copyfile(view.image, tmp_path / view.image.name)) for view in views]
    arguments = [str(each) for copy, view in zip(copies, views, strict=True) for each in (copy, view.box)]
    command = [sys.executable, Path(__file__).with_name("killed_session.py"), tmp_path / "home", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as app:
        left, suggested, model_pid = json.loads(app.stdout.readline())
        model = psutil.Process(model_pid)
        app.kill()
    for copy in set(copies):
        copy.unlink()
    Reader.wait(lambda: not model.is_running() or model.status() == psutil.STATUS_ZOMBIE, 20)

    reader = sit_down()
    worklist = reader.window.studies.list
    reader.wait(worklist.count)
    reader.click(worklist.viewport(), worklist.visualItemRect(worklist.item(0)).center())
    reader.settle()
    read = reader.session.finding
    assert repr(read) == left
    assert [reader.box(plane) for plane in Plane] == [near(view.box) for view in views]
    assert (read.features.margin, read.location, read.sizes[0].size) == ("extrathyroidal", Location.LEFT, Size(124))
    assert reader.window.reader_card.level.text() in ("TR4", "TR5")
    assert reader.session.suggester.suggestion.model_dump(mode="json") == suggested

    options = ["--trans-image", views[0].image, "--trans-box", reader.box(TRANS)]
    options += ["--long-image", views[1].image, "--long-box", reader.box(LONG)]
    predicted = json.loads(run_module("engine.predict", *options).stdout)
    for feature in Feature:
        in_app = suggested["features"][feature]["probabilities"]
        assert predicted["features"][feature]["probabilities"] == pytest.approx(in_app, abs=1e-5)
    assert predicted["model"] == suggested["model"]


def test_a_box_moves_and_resizes_by_any_edge_or_corner(reader):
    reader.drag(TRANS, (300, 230), (150, 120))
    assert reader.box(TRANS) == near(BOX)
    for x, y in [(x, y) for x in (0, None, 2) for y in (1, None, 3)]:
        before = reader.box(TRANS)
        start = before.centre[0] if x is None else before[x], before.centre[1] if y is None else before[y]
        reader.drag(TRANS, start, (start[0] + 20, start[1] + 12))
        held = range(4) if (x, y) == (None, None) else (x, y)
        assert reader.box(TRANS) == near([at + (20, 12)[edge % 2] * (edge in held) for edge, at in enumerate(before)])
        reader.press("Ctrl+Z")
        assert reader.box(TRANS) == before


def test_keys_nudge_the_box_and_undo_covers_boxes_and_labels_alike(reader):
    reader.draw(LONG, BOX)
    drawn = reader.session.finding
    reader.click(reader.window.features.rows[Feature.COMPOSITION].chips["mixed"])
    reader.press("Right", "Right", "Shift+Down", "Ctrl+Left")
    x0, y0, x1, y1 = drawn.longitudinal.box
    assert reader.box(LONG) == (x0 + 2, y0 + 10, x1 + 1, y1 + 10)
    reader.press("P")
    last = reader.session.finding
    assert (last.transverse.image_id, last.longitudinal.box) == (drawn.longitudinal.image_id, None)
    reader.press(*["Ctrl+Z"] * 3)
    assert reader.session.finding == drawn
    reader.press(*["Ctrl+Shift+Z"] * 3)
    assert reader.session.finding == last


def test_level_advice_and_caption_follow_the_answers(reader):
    card = reader.window.reader_card
    reader.press("R", "F", "Y", "X")
    assert (card.level.text(), card.detail.text()) == ("TR–", "Still to answer: foci.")
    reader.press("6", "J")
    assert card.level.text() == "TR4"
    assert card.detail.text().startswith("Size needed")
    assert card.caption.text().startswith("A thyroid nodule in the right lobe, showing solid")
    reader.draw(TRANS, BOX)
    assert card.detail.text().startswith("Size needed")  # the longitudinal view might be longer
    reader.draw(LONG, BOX)
    assert "15\u00a0mm, estimated" in card.facts.text()
    reader.press("N")
    assert "estimated" not in card.facts.text()
    assert reader.session.finding.sizes[0].source is SizeSource.BOX
    reader.press("M", "9", "Return")
    reader.answer("9 mm")
    assert card.detail.text().startswith("No FNA")
    reader.press("8", "0")
    assert (card.level.text(), card.facts.text()) == ("TR5", "8 points · 9\u00a0mm · highly\u00a0suspicious")
    reader.press("A")
    assert (card.level.text(), card.facts.text()) == ("TR–", "The answers conflict")


def test_zoom_pan_and_brightness_leave_the_read_alone(reader):
    reader.draw(TRANS, BOX)
    canvas, before, cursor = reader.window.viewer.panes[TRANS].canvas, reader.session.finding, QPointF(120, 200)
    under, width = canvas.to_image(cursor), canvas.to_screen(BOX).width()
    buttons, phase = Qt.MouseButton.NoButton, Qt.ScrollPhase.NoScrollPhase
    wheel = QWheelEvent(
        cursor, cursor, QPoint(), QPoint(0, 240), buttons, Qt.KeyboardModifier.ControlModifier, phase, False
    )
    QApplication.sendEvent(canvas, wheel)
    assert canvas.to_screen(BOX).width() == pytest.approx(width * 1.44)
    assert (canvas.to_image(cursor) - under).manhattanLength() < 0.01
    reader.drag(TRANS, (200, 200), (230, 200), Qt.MouseButton.MiddleButton)
    assert canvas.to_image(cursor).x() == pytest.approx(under.x() - 30, abs=2)
    reader.drag(TRANS, (200, 200), (200, 150), Qt.MouseButton.RightButton)
    assert canvas.levels[1] < 250
    shown = canvas.grab().toImage()
    reader.press("O")
    assert canvas.grab().toImage() != shown
    reader.drag(TRANS, (200, 200), (230, 200))
    reader.press("Home")
    assert (canvas.to_screen(BOX).width(), *canvas.levels) == pytest.approx((width, 0, 255))
    assert reader.session.finding == before


def test_pixels_that_are_not_square_are_shown_true(reader, phantoms, tmp_path):
    spacing = {"SequenceOfUltrasoundRegions": None, "PixelSpacing": [0.2, 0.1]}
    reader.drop([altered_dicom(images(phantoms[1])[0], tmp_path / "tall", **spacing)])
    square = reader.window.viewer.panes[TRANS].canvas.to_screen(Box(0, 0, 200, 100))
    assert square.width() == pytest.approx(square.height())


def test_bad_input_gets_a_message_and_leaves_the_read_intact(reader, phantoms, tmp_path):
    reader.draw(TRANS, BOX)
    reader.press("R")
    before = reader.session.finding
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "cut.dcm").write_bytes(images(phantoms[1])[0].read_bytes()[:5000])
    for paths, cause in (
        ([tmp_path / "notes.txt"], "not a DICOM"),
        ([images(phantoms[1])[0], tmp_path / "cut.dcm"], "cut off"),
        ([images(phantoms[1])[0], images(phantoms[2])[1]], "two different patients"),
    ):
        reader.drop(paths)
        assert cause in reader.problem
    reader.drag(TRANS, (50, 300), (120, 301))
    assert "box is empty" in reader.problem
    reader.drag(TRANS, (60, 300), (60, 300))
    reader.drag(TRANS, (200, 200), (260, 260), release=False)
    reader.press("Esc")
    reader.release()
    assert reader.session.finding == before
    assert reader.window.studies.list.count() == 1
    reader.wait(reader.window.model_card.retry.isVisible)
    assert "not a model folder" in reader.window.model_card.detail.text()


def test_a_change_that_cannot_be_saved_is_not_shown(reader):
    with closing(sqlite3.connect(reader.workspace.home / DATABASE_FILE)) as other:
        other.execute("BEGIN IMMEDIATE")
        reader.press("R")
    assert "not saved" in reader.problem
    assert reader.session.finding.features == Findings()
    reader.press("R")
    assert reader.session.finding.features == Findings("solid")


def test_names_stay_text_and_cannot_widen_the_window(reader, phantoms, tmp_path):
    name = "<h1>O'Neil & co</h1>" + "W" * 40
    reader.drop([altered_dicom(images(phantoms[1])[0], tmp_path / ("W" * 120), PatientName=name)])
    assert reader.window.patient.name.text() == name
    assert {label.textFormat() for label in reader.window.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
    assert reader.window.minimumSizeHint().width() <= 1366


def test_no_key_has_two_commands(reader):
    keys = [key for command in reader.window.commands.commands.values() for key in command.keys.split()]
    assert len(keys) == len(set(keys)) > 50


def test_suggestions_follow_the_drag_and_never_become_answers(assisted, phantoms):
    first = assisted.suggestion()
    assert assisted.session.finding.features == Findings()
    assisted.press("3")
    assisted.drag(TRANS, (225, 230), (225, 330), release=False)
    assert assisted.suggestion().findings.shape == "taller_than_wide" != first.findings.shape
    assisted.release()
    assert assisted.session.finding.features == Findings(shape="wider_than_tall")
    settled = assisted.suggestion()
    assert assisted.window.model_card.caption.text() == settled.caption

    # The answer to a question about one nodule arrives once another is on screen.
    model = psutil.Process(assisted.station.model.process_id)
    model.suspend()
    assisted.press("Right")
    assisted.drop(images(phantoms[1]))
    model.resume()
    answers = []
    assisted.station.model.channel(Task.EMBED).ask(phantoms[0].views, answers.append)  # which is answered after it
    assisted.wait(lambda: answers)
    assert assisted.session.suggester.suggestion is None


def test_a_dead_model_process_is_restarted(assisted):
    assisted.press("E")
    before, first = assisted.session.finding, assisted.suggestion()
    psutil.Process(assisted.station.model.process_id).kill()
    assisted.wait(lambda: "restarted" in assisted.problem)
    assisted.press("Shift+Right")
    assert assisted.suggestion() != first
    assert replace(assisted.session.finding, transverse=before.transverse) == before

    assisted.drag(TRANS, (200, 408), (400, 436))
    assisted.wait(lambda: "outside the scan area" in assisted.window.model_card.detail.text())
    assert assisted.session.suggester.suggestion is None
