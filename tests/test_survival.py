"""Kills, a full disk, a second copy of the app, and a download that stops."""

import csv
import itertools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing import get_context
from pathlib import Path

import pytest
from PIL import Image
from sessions import User, read_study
from sqlalchemy import Engine, event
from support import run_module
from test_backup import contents
from test_released import released  # noqa: F401
from test_store import listed

from engine.assets import starter_folder
from engine.data.table import read_table
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.reading.store.reads import ReadingStore
from stn_viewer.studies.intake import Intake
from stn_viewer.workspace.archive import archived_files
from stn_viewer.workspace.backup import back_up
from stn_viewer.workspace.folders import SCRATCH_PREFIX, scratch_in
from stn_viewer.workspace.layout import is_workspace
from stn_viewer.workspace.restoring import restore
from stn_viewer.workspace.verification import verify
from stn_viewer.workspace.workspace import Workspace

pytestmark = pytest.mark.skipif(os.name != "posix", reason="they fork")
TESTS = Path(__file__).parent


def forked(job, *arguments):
    (child := get_context("fork").Process(target=job, args=arguments)).start()
    return child


def killed_all_along(original, job, every):
    """Copies of a workspace on which `job` was killed, each a few more SQL statements and file operations in."""

    def run(home, last):
        steps = itertools.count()

        def step(*_):
            if next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)

        def audit(name, arguments):
            if name in ("open", "os.rename", "os.mkdir", "os.chmod") and str(original.parent) in str(arguments[0]):
                step()

        for moment in ("after_cursor_execute", "commit"):
            event.listen(Engine, moment, step)
        sys.addaudithook(audit)
        job(home)

    for last in itertools.count(0, every):
        home = shutil.copytree(original, original.with_name(f"killed-{last}"))
        (child := forked(run, home, last)).join()
        assert child.exitcode in (0, -signal.SIGKILL)
        yield home
        assert not list(home.rglob(f"{SCRATCH_PREFIX}*/"))
        if child.exitcode == 0:
            assert last >= 3 * every
            return


def reopened(home):
    workspace = Workspace(home, "reader")
    assert verify(workspace).problems.found == []
    return closing(workspace)


@pytest.fixture
def stills(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for level in (1, 2):
        Image.new("L", (80, 60), level).save(folder / f"{level}.png")
    return sorted(folder.iterdir())


def test_a_killed_import_carries_on(workspace, stills):
    workspace.close()
    for home in killed_all_along(workspace.home, lambda home: Intake(Workspace(home, "reader")).studies(stills), 5):
        with reopened(home) as after:
            result = Intake(after).studies(stills)
            assert (result.added + result.already_there, len(listed(after))) == (2, 1)
        assert len(list(archived_files(home / "images"))) == 2


def test_a_killed_signing_is_whole_or_absent(workspace, stills):
    read = read_study(workspace, stills).read
    workspace.close()

    def sign(home):
        with User(Workspace(home, "reader")) as user:
            user.open(1)
            assert user.sign()

    signed = set()
    for home in killed_all_along(workspace.home, sign, 7):
        with reopened(home) as after:
            study = ReadingStore(after).open(1)
            signed.add((study.locked, len(study.versions), study.summary.status))
            assert study.read == read
    assert signed == {(False, 0, "in progress"), (True, 1, "signed")}


def test_a_killed_migration_is_whole_or_absent(released):  # noqa: F811
    with closing(Workspace(shutil.copytree(released, released.with_name("whole")), "reader")) as whole:
        expected = contents(whole)
    for home in killed_all_along(released, Workspace, 90):
        with reopened(home) as after:
            assert contents(after) == expected
        with closing(sqlite3.connect(home / "backups/revision-0004.sqlite3")) as copy:
            assert copy.execute("SELECT version_num, count(*) FROM alembic_version, reads").fetchall() == [("0004", 5)]


def test_a_kill_as_a_trained_model_is_kept_leaves_it_whole_or_absent(workspace):
    whole = {path.name for path in starter_folder().iterdir()}
    workspace.close()
    for home in killed_all_along(workspace.home, lambda home: ModelRegistry(Workspace(home)).keep(starter_folder()), 9):
        with reopened(home) as after:
            assert {path.name for path in home.glob("models/[!.]*/*")} in (set(), whole)
            assert ModelRegistry(after).in_use() == starter_folder()


def test_a_killed_restore_does_not_pass_for_a_workspace(workspace, stills, tmp_path):
    read_study(workspace, stills)
    back_up(workspace, backup := tmp_path / "b.zip")
    workspace.close()
    (tmp_path / "empty").mkdir()
    for home in killed_all_along(tmp_path / "empty", lambda home: restore(backup, home), 7):
        if not is_workspace(home):
            if (home / "images").exists():  # killed between its last two renames
                shutil.rmtree(home)
            restore(backup, home)
        with reopened(home) as after:
            assert len(ReadingStore(after).images(1)) == 2


def test_random_kills_of_the_window_lose_nothing_that_was_shown_as_saved():
    command = [sys.executable, TESTS.parent / "benchmarks/kills.py", "--kills=4"]
    tally = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (tally["kills"], tally["lost"], tally["faults"]) == (4, 0, 0)
    assert tally["saved"]


def test_two_copies_share_a_new_workspace_and_neither_sweeps_the_others_files(stills, tmp_path):
    def work(home, path):
        with closing(Workspace(home, "reader")) as own:
            read_study(own, [path], sign=True)

    copies = [forked(work, tmp_path / "home", path) for path in stills]
    assert [copy.join() or copy.exitcode for copy in copies] == [0, 0]
    with scratch_in(tmp_path / "home") as in_use, reopened(tmp_path / "home") as after:
        studies = [ReadingStore(after).open(study) for study in (1, 2)]
        assert [(study.revision, len(study.versions)) for study in studies] == [(7, 1), (7, 1)]
        assert in_use.is_dir()


def test_a_full_disk_and_a_read_only_one_are_named_and_lose_nothing(phantoms, tmp_path):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*own_mounts, "mount", "-t", "tmpfs", "x", tmp_path]).returncode:
        pytest.skip("a test cannot mount a disk of its own here")
    files = [view.image for sample in phantoms[:2] for view in sample.views]
    subprocess.run([*own_mounts, sys.executable, TESTS / "failing_disk.py", tmp_path, *files], check=True)


def test_a_download_that_is_cut_off_is_never_used(tmp_path):
    weights = os.urandom(200_000)

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for name, value in {"Content-Length": len(weights), "ETag": '"a"', "X-Repo-Commit": "a" * 40}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(next(bodies) if self.path.endswith(".safetensors") else b"")

    script = """
import sys, time
from engine.errors import UserError
from engine.models.encoder_spec import DEFAULT_ENCODER, ENCODERS
from engine.models.hub import fetch_weights
time.sleep = lambda _: None
for _ in sys.stdin:
    try:
        print(fetch_weights(ENCODERS[DEFAULT_ENCODER]), flush=True)
    except UserError as error:
        print(error, flush=True)
"""
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        own = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", script], env=os.environ | own, **pipes) as client:

            def fetch():
                print(file=client.stdin, flush=True)
                return client.stdout.readline().strip()

            bodies = itertools.chain([weights[:100_000]], itertools.repeat(b""))
            assert "could not be downloaded" in fetch()
            assert not list(tmp_path.rglob("*.safetensors"))
            bodies = itertools.repeat(weights)
            assert Path(fetch()).read_bytes() == weights
        hub.shutdown()


def test_names_stay_text_in_an_identified_export(stills, tmp_path):
    names = {'=HYPERLINK("x")': "@Юля, <b>", "../../山田": "O'Neil\"; --"}
    with (table := stills[0].with_name("labels.csv")).open("w", newline="", encoding="utf-8") as file:
        rows = ([*pair, still.name, "solid"] for pair, still in zip(names.items(), stills, strict=True))
        csv.writer(file).writerows([["id", "patient", "trans_image", "composition"], *rows])
    for job in (["import", table], ["export-labels", out := tmp_path / "out", "--identified"]):
        assert run_module("stn_viewer.admin", "--home", tmp_path / "home", *job).returncode == 0
    assert {sample.id: sample.patient for sample in read_table(out / "labels.csv")} == names
    for written in out.glob("*.csv"):
        cells = itertools.chain(*csv.reader(written.read_text(encoding="utf-8").splitlines()))
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    assert all(path.name.isalnum() for path in (out / "images").iterdir())
