"""A reader at the window while a real, small disk fills up and then turns read-only. It needs mounts of its own."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from PySide6.QtWidgets import QApplication
from reader import Reader

from engine.errors import UserError
from engine.tirads import Findings
from stn_viewer.ui.model.client import ModelClient
from stn_viewer.workspace.layout import DATABASE_FILE
from stn_viewer.workspace.workspace import Workspace


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def sit_down():
    reader = Reader(home, disk / "no-model")
    reader.desk.open_study(1)
    reader.settle()
    return reader


def refused(reader, key, cause):
    before = reader.desk.read
    reader.press("Escape", key)
    assert "not saved" in reader.problem and cause in reader.problem, reader.problem
    assert (reader.desk.read, reader.window.statusBar().activity.text()) == (before, "")


disk, *files = map(Path, sys.argv[1:])
home, application = disk / "home", QApplication([])
ModelClient.start = lambda _: None
mount("-t", "tmpfs", "-o", "size=8m", "small", disk)
reader = Reader(home, disk / "no-model")
reader.drop(files[:2])
reader.press("R")

with suppress(OSError):
    (disk / "filler").write_bytes(bytes(8 * 2**20))
refused(reader, "Q", "disk is full")
reader.drop(files[2:])
assert "No space left" in reader.problem, reader.problem
with pytest.raises(UserError, match=r"disk is full|No space left"):
    reader.workspace.back_up(disk / "b.zip")
(disk / "filler").unlink()
assert reader.workspace.open(1).nodules[0].read.findings == Findings("solid")
reader.press("Q")
saved = reader.desk.read
assert saved.findings != Findings("solid")
assert (reader.workspace.verify().problems.found, list(disk.glob("*.zip")), list(disk.rglob(".stn*"))) == ([], [], [])
reader.close()

mount("--bind", "-o", "ro", home / DATABASE_FILE, home / DATABASE_FILE)
reader = sit_down()
assert reader.desk.read == saved
refused(reader, "R", "read-only")
assert reader.workspace.back_up(disk / "b.zip").problems.found == []
reader.close()

mount("--rbind", "-o", "ro", disk, disk)
with pytest.raises(UserError, match=r"(?i)read-only"):
    Workspace(home, "reader").set_blind(True)
