"""Kill the real window at random moments of scripted reading, and look for everything that it showed as saved."""

import argparse
import itertools
import json
import os
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QApplication
from scripted_read import Patients, steps

from stn_viewer.reading.read import Read
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.store.reads import ReadingStore
from stn_viewer.ui.kit.loop import QtLoop
from stn_viewer.ui.reading.main_window import MainWindow
from stn_viewer.workspace.folders import SCRATCH_PREFIX
from stn_viewer.workspace.verification import verify
from stn_viewer.workspace.workspace import Workspace
from stn_viewer.workstation import Workstation

MOST_STEPS, LONGEST_DELAY_SECONDS = 27, 0.06  # a little over one study, and over one step


class Shown(NamedTuple):
    """What the window held when its status bar said "Saved"."""

    study_id: int
    revision: int
    read: Read
    documents: list[str]


def read_until_killed(home: Path, patients: Patients, life: int, tell: Connection) -> None:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    application = QApplication([])
    # The model is not started: suggestions are not edits, and it takes longer to start than a window lives here.
    session = ReadingSession(Workstation(home, partial(Workspace, home, "reader"), QtLoop()))
    (window := MainWindow(session)).show()

    def note_saved() -> None:
        study = session.study
        assert study
        tell.send(Shown(study.study_id, study.revision, study.read, [each.document for each in study.versions]))

    session.saved.connect(note_saved)
    session.problem.connect(lambda message: tell.send(RuntimeError(message)))
    for number in itertools.count():
        views = patients.write(f"{life}-{number}")
        for doing, step in steps(window, views, random.Random(f"{life} {number}")):
            tell.send(doing)
            step()
            application.processEvents()


def one_life(home: Path, patients: Patients, life: int, chance: random.Random) -> tuple[str, list[Shown]]:
    """What it was doing when it was killed, and what it had shown as saved. A fork is ready far sooner than Python."""
    context = get_context("fork")
    hear, tell = context.Pipe(duplex=False)
    app = context.Process(target=read_until_killed, args=(home, patients, life, tell))
    app.start()
    tell.close()
    heard = []
    for _ in range(chance.randint(1, MOST_STEPS)):  # counted in steps, so that a slow computer reaches signing too
        heard.append(hear.recv())
        while not isinstance(heard[-1], str):
            heard.append(hear.recv())
    time.sleep(chance.uniform(0, LONGEST_DELAY_SECONDS))
    app.kill()
    app.join()
    with suppress(EOFError):
        while True:
            heard.append(hear.recv())
    if app.exitcode != -signal.SIGKILL or any(isinstance(each, Exception) for each in heard):
        raise SystemExit(f"the window failed before it was killed: {heard[-3:]}")
    return [each for each in heard if isinstance(each, str)][-1], [each for each in heard if isinstance(each, Shown)]


def is_kept(workspace: Workspace, shown: Shown) -> bool:
    """Of the last state that a study showed. The disk may be one change ahead of it, and never behind."""
    study = ReadingStore(workspace).open(shown.study_id)
    signed = [each.document for each in study.versions][: len(shown.documents)] == shown.documents
    if study.revision == shown.revision:
        return signed and study.read == shown.read
    return signed and study.revision == shown.revision + 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    options, chance = parser.parse_args(), random.Random(0)
    tally = Counter(dict.fromkeys(("saved", "lost", "faults", "scratch_left"), 0))
    with tempfile.TemporaryDirectory() as scratch:
        home, patients = Path(scratch, "home"), Patients(Path(scratch))
        Workspace(home, "reader").close()
        for life in range(options.kills):
            doing, saved = one_life(home, patients, life, chance)
            with closing(Workspace(home, "reader")) as workspace:
                tally["faults"] += len(verify(workspace).problems.found)
                tally["lost"] += sum(not is_kept(workspace, shown) for shown in {s.study_id: s for s in saved}.values())
            tally["scratch_left"] += len(list(home.rglob(f"{SCRATCH_PREFIX}*/")))
            tally.update({"kills": 1, f"killed_{doing}": 1, "saved": len(saved)})
    print(json.dumps(tally))
    raise SystemExit(bool(tally["lost"] or tally["faults"] or tally["scratch_left"]))


if __name__ == "__main__":
    main()
