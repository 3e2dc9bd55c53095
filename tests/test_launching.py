"""The moment in which the window is up and the workspace is not."""

import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from reader import Reader
from support import images, run_module

from engine.imaging.geometry import Plane
from stn_viewer.workspace.layout import DATABASE_FILE
from stn_viewer.workspace.workspace import Workspace

TRANS, LONG = Plane


@pytest.fixture
def launched(qtbot, tmp_path):
    """The workspace opens only once `reader.gate` is set."""
    readers = []

    def launch(paths):
        readers.append(Reader(tmp_path / "home", tmp_path / "no-model", paths, threading.Event()))
        return readers[-1]

    yield launch
    for reader in readers:
        reader.gate.set()
        reader.close()


def test_the_images_show_first_and_take_no_box_until_it_can_be_saved(launched, phantoms):
    transverse, longitudinal = images(phantoms[0])
    reader = launched([longitudinal, transverse])
    window, canvas = reader.window, reader.window.viewer.panes[TRANS].canvas
    reader.wait(canvas.isVisible)
    place = canvas.mapTo(window, canvas.rect().center()), canvas.size()
    assert (canvas.picture.path, window.patient.name.text()) == (transverse, "SYNTHETIC, Phantom 2")
    assert not window.patient.status.isVisible()
    reader.drag(TRANS, (150, 120), (300, 230))
    reader.press("R")
    assert canvas.box is None

    reader.gate.set()
    reader.wait(lambda: canvas.editable)
    reader.settle()
    assert (canvas.mapTo(window, canvas.rect().center()), canvas.size()) == place
    assert (canvas.picture.name, canvas.box, reader.session.finding.features.composition) == (
        transverse.name,
        None,
        None,
    )
    reader.drag(TRANS, (150, 120), (300, 230))
    assert reader.session.finding.views[TRANS].box


def test_two_patients_are_never_shown_together(launched, phantoms):
    reader = launched([images(phantoms[0])[0], images(phantoms[1])[1]])
    reader.gate.set()
    reader.wait(reader.window.banner.isVisible)
    assert "two different patients" in reader.window.banner.message.text()
    assert [pane.canvas.picture for pane in reader.window.viewer.panes.values()] == [None, None]


def test_images_that_cannot_be_kept_leave_the_screen(launched, phantoms, tmp_path):
    (file := tmp_path / "view.dcm").write_bytes(images(phantoms[0])[0].read_bytes())
    reader = launched([file])
    reader.wait(reader.window.viewer.panes[TRANS].canvas.isVisible)
    file.unlink()
    reader.gate.set()
    reader.wait(reader.window.banner.isVisible)
    assert not reader.window.viewer.panes[TRANS].canvas.isVisible()


def test_a_workspace_that_is_refused_ends_the_app_and_is_left_as_it_was(tmp_path, phantoms):
    Workspace(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / DATABASE_FILE)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = sorted(tmp_path.iterdir())
    result = run_module("stn_viewer", "--home", tmp_path, *images(phantoms[0]), timeout=60)
    assert (result.returncode, sorted(tmp_path.iterdir())) == (1, before)
    assert result.stderr.splitlines()[-1].endswith("is from a newer release of STN Viewer; upgrade to open it")


def test_the_window_needs_neither_the_database_library_nor_pydicom():
    script = "import sys, stn_viewer.ui.launching; print(sorted({'sqlalchemy', 'pydicom'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
