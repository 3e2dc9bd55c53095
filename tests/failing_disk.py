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
from stn_viewer.model.client import ModelClient
from stn_viewer.workspace.backup import back_up
from stn_viewer.workspace.layout import DATABASE_FILE
from stn_viewer.workspace.verification import verify
from stn_viewer.workspace.workspace import Workspace


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


def sit_down():
    reader = Reader(home, disk / "no-model")
    reader.session.open_study(1)
    reader.settle()
    return reader


def refused(reader, key, cause):
    before = reader.session.finding
    reader.press("Escape", key)
    assert "not saved" in reader.problem and cause in reader.problem, reader.problem
    assert (reader.session.finding, reader.window.statusBar().activity.text()) == (before, "")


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
    back_up(reader.workspace, disk / "b.zip")
(disk / "filler").unlink()
assert reader.session.store.open(1).read == reader.session.read
assert reader.session.finding.features == Findings("solid")
reader.press("Q")
saved = reader.session.finding
assert saved.features != Findings("solid")
assert (verify(reader.workspace).problems.found, list(disk.glob("*.zip")), list(disk.rglob(".stn*"))) == ([], [], [])
reader.close()

mount("--bind", "-o", "ro", home / DATABASE_FILE, home / DATABASE_FILE)
reader = sit_down()
assert reader.session.finding == saved
refused(reader, "R", "read-only")
assert back_up(reader.workspace, disk / "b.zip").problems.found == []
reader.close()

mount("--rbind", "-o", "ro", disk, disk)
with pytest.raises(UserError, match=r"(?i)read-only"):
    Workspace(home, "reader").set_blind(True)
