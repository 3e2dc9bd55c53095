import json
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial

import pytest
from sessions import User, read_study
from sqlalchemy import text
from support import images, run_module
from test_store import listed, sql

from engine.assets import starter_folder
from engine.errors import UserError
from engine.tirads import Location
from stn_viewer import admin
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.reading.neck import Neck
from stn_viewer.reading.store.reads import ReadingStore
from stn_viewer.studies.intake import Intake
from stn_viewer.workspace import backup
from stn_viewer.workspace.folders import SCRATCH_PREFIX
from stn_viewer.workspace.layout import DATABASE_FILE
from stn_viewer.workspace.restoring import restore
from stn_viewer.workspace.team import join_team
from stn_viewer.workspace.verification import verify
from stn_viewer.workspace.workspace import Workspace


def fill(workspace, phantoms):
    """One study that is signed and amended, and one that is begun."""
    with User(workspace) as user:
        user.open(read_study(workspace, images(phantoms[0]), sign=True).study_id)
        user.amend("Юля: it is on the left.")
        user.editor.set_location(Location.LEFT)
        assert user.sign(), user.problems
    return user.study, read_study(workspace, images(phantoms[1]))


def contents(workspace):
    studies = [ReadingStore(workspace).open(each.study_id) for each in listed(workspace, "phantom")]
    return [(each.summary, each.versions, each.read, each.history.standing) for each in studies]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_verify_finds_each_changed_row(store, phantoms, monkeypatch):
    fill(store, phantoms)
    assert verify(store).problems.found == []
    changes = {
        "UPDATE reads SET value = (SELECT value FROM reads WHERE id = 2) WHERE id = 1": "differ from their log",
        """UPDATE changes SET after = '["Юля"]' WHERE read_id = 2""": "cannot be read",
        "DELETE FROM changes WHERE read_id = 2": "differ from their log",
        "UPDATE reports SET document = replace(document, 'TR4', 'TR2')": "no longer matches",
        "UPDATE reports SET record = replace(record, 'left', 'right')": "no longer matches",
        "DELETE FROM reports WHERE version = 2": "changed since it was signed",
        "DELETE FROM reports WHERE version = 1": "report is gone",
        "DELETE FROM reports": "report is gone",
        "UPDATE patients SET identifier = 'PHANTOM'": "patient or date",
        "UPDATE images SET sha256 = (SELECT sha256 FROM images WHERE id = 3) WHERE id = 1": "images are not those",
    }
    for change, cause in changes.items():
        with store.database.transaction(writing=True) as session, monkeypatch.context() as patch:
            session.execute(text(change))
            patch.setattr(store.database, "transaction", lambda **_: nullcontext(session))
            found = " ".join(verify(store).problems.found)
            session.rollback()
        assert cause in found, change
        assert "Юля" not in found


def test_verify_finds_changed_files_and_the_originals_mend_them(workspace, phantoms, monkeypatch, capsys):
    lost, changed = (image.path for image in fill(workspace, phantoms)[0].images.values())
    weights = ModelRegistry(workspace).keep(starter_folder()) / "weights.safetensors"
    lost.unlink()
    changed.write_bytes(changed.read_bytes()[:-1] + b"?")
    weights.write_bytes(weights.read_bytes()[:-1])
    for job in (["verify"], ["backup", str(workspace.home.parent)]):
        monkeypatch.setattr("sys.argv", ["stn-admin", f"--home={workspace.home}", *job])
        with pytest.raises(SystemExit) as ended:
            admin.main()
        assert all(cause in str(ended.value) for cause in ("cannot be read", "has changed", "cut off"))
        assert json.loads(capsys.readouterr().out)["faults"] == 3
    assert len(list(workspace.home.parent.glob("stn-backup-*.zip"))) == 1
    Intake(workspace).studies(images(phantoms[0]))
    shutil.rmtree(weights.parent)
    assert verify(workspace).problems.found == []


def test_verify_finds_a_damaged_page_and_an_emptied_database_is_not_started_afresh(workspace, phantoms):
    fill(workspace, phantoms)
    ((page,),) = sql(workspace, "SELECT rootpage FROM sqlite_master WHERE name = 'ix_images_sha256'")
    workspace.close()
    with (workspace.home / DATABASE_FILE).open("r+b") as file:
        file.seek(page * 4096 - 40)
        file.write(b"x" * 8)
    assert "the database: it is damaged" in verify(workspace).problems.found[0]
    workspace.close()
    (workspace.home / DATABASE_FILE).write_bytes(b"")
    with pytest.raises(UserError, match="emptied or lost"):
        Workspace(workspace.home)


def test_a_backup_is_of_one_moment_while_work_goes_on(store, phantoms, tmp_path, monkeypatch):
    begun = fill(store, phantoms)[1]
    model = ModelRegistry(store).keep(starter_folder())
    (store.home / "training.toml").write_text("folds = 2")
    expected, copy = contents(store), backup.copy_hashing

    def copy_during_work(source, target):
        ReadingStore(store).edit(begun, "note", replace(begun.read, neck=Neck({"gland": str(begun.revision)})))
        Intake(store).views(images(phantoms[2]))
        return copy(source, target)

    monkeypatch.setattr(backup, "copy_hashing", copy_during_work)
    with store.database.transaction(writing=True) as session:  # a change that is half made, and holds the lock
        session.execute(text("DELETE FROM changes"))
        store.database.snapshot(tmp_path / "during")
        session.rollback()
    with closing(sqlite3.connect(tmp_path / "during")) as during:
        assert during.execute("SELECT count(*) FROM changes").fetchall() == [(15,)]
    assert backup.back_up(store, tmp_path / "b.zip").problems.found == []
    restore(tmp_path / "b.zip", tmp_path / "new")
    with closing(Workspace(tmp_path / "new", "reader")) as restored:
        assert contents(restored) == expected != contents(store)
        assert verify(restored).problems.found == []
        assert (restored.home / "training.toml").read_text() == "folds = 2"
        assert (restored.home / "models" / model.name / "weights.safetensors").is_file()
        assert sorted(os.listdir(restored.home / "models" / model.name)) == sorted(os.listdir(model))  # noqa: PTH208
        assert {path.stat().st_mode & 0o077 for path in (tmp_path / "b.zip", *restored.home.rglob("*"))} == {0}


def test_a_backup_fills_an_empty_team_and_no_other(workspace, team, phantoms, tmp_path):
    fill(workspace, phantoms)
    assert run_module("stn_viewer.admin", "--home", workspace.home, "import", images(phantoms[0])[0].parent).stdout
    backup.back_up(workspace, tmp_path / "b.zip")
    join_team(tmp_path / "seat", team)
    restore(tmp_path / "b.zip", tmp_path / "seat")
    with closing(Workspace(tmp_path / "seat", "reader")) as seat:
        assert contents(seat) == contents(workspace)
        assert [case.label for case in LabelSet(seat).cases()] == [case.label for case in LabelSet(workspace).cases()]
        assert LabelSet(seat).pseudonyms()("n", "x") == LabelSet(workspace).pseudonyms()("n", "x")
        read_study(seat, images(phantoms[2]))
        assert verify(seat).problems.found == []
    with pytest.raises(UserError, match="never overwrites"):
        restore(tmp_path / "b.zip", tmp_path / "seat")


def test_nothing_is_overwritten_and_a_bad_backup_leaves_nothing(workspace, phantoms, tmp_path):
    fill(workspace, phantoms)
    backup.back_up(workspace, good := tmp_path / "b.zip")
    workspace.close()
    before, whole = files(tmp_path), good.read_bytes()
    for attempt in (partial(restore, good, workspace.home), partial(backup.backup_file, good)):
        with pytest.raises(UserError, match="never overwrites"):
            attempt()
    assert files(tmp_path) == before

    def refused(cause):
        with pytest.raises(UserError, match=cause):
            restore(bad, tmp_path / "new")
        assert files(tmp_path).keys() == {*before, bad}

    bad, middle = tmp_path / "bad.zip", len(whole) // 2
    for content in (whole[:middle], whole[:middle] + b"????" + whole[middle + 4 :]):
        bad.write_bytes(content)
        refused("damaged")
    for name in ("../out", str(tmp_path / "out"), "models/../../out", "models/a/..\\..\\..\\out", "C:out", "team.json"):
        bad.write_bytes(whole)
        with zipfile.ZipFile(bad, "a") as archive:
            archive.writestr(name, "x")
        refused("no backup from this release")
    sql(workspace, "UPDATE alembic_version SET version_num = '9999'")
    workspace.close()
    for content, cause in (((workspace.home / DATABASE_FILE).read_bytes(), "newer release"), (b"", "emptied")):
        with zipfile.ZipFile(bad, "w") as archive:
            archive.writestr(DATABASE_FILE, content)
        refused(cause)


def test_nothing_in_a_newer_releases_folder_is_touched(workspace):
    sql(workspace, "UPDATE alembic_version SET version_num = '9999'")
    workspace.close()
    (workspace.home / "images").rename(workspace.home / f"{SCRATCH_PREFIX}{'0' * 16}")
    before = sorted(workspace.home.iterdir()), files(workspace.home)
    with pytest.raises(UserError, match="newer release"):
        Workspace(workspace.home)
    assert (sorted(workspace.home.iterdir()), files(workspace.home)) == before


def test_a_workspace_is_made_private_but_a_folder_with_other_things_is_not(tmp_path):
    for name, others, mode in (("own", [], 0o700), ("shared", ["notes.txt"], 0o755)):
        (home := tmp_path / name).mkdir()
        home.chmod(0o755)
        for file in (DATABASE_FILE, "pacs.json", *others):
            (home / file).touch()
            (home / file).chmod(0o644)
        Workspace(home).close()
        assert home.stat().st_mode & 0o777 == mode
        assert [path.name for path in home.iterdir() if path.stat().st_mode & 0o077] == others
