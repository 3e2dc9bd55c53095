import json
import shutil
import sqlite3
import zipfile
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial

import pytest
from sqlalchemy import text
from support import images, import_labels
from test_reports import read_study
from test_store import sql

from engine.assets import starter_folder
from engine.errors import UserError
from stn_viewer import admin
from stn_viewer.workspace import backup
from stn_viewer.workspace.layout import DATABASE_FILE
from stn_viewer.workspace.restoring import restore
from stn_viewer.workspace.folders import SCRATCH_PREFIX
from stn_viewer.workspace.team import join_team
from stn_viewer.workspace.workspace import Workspace


def fill(workspace, phantoms):
    """One study that is signed and amended, and one that is begun."""
    signed = read_study(workspace, images(phantoms[0]), {})
    workspace.reports.sign(signed)
    workspace.reports.add_addendum(signed, "Юля: it is on the right.")
    return signed, read_study(workspace, images(phantoms[1]), {})


def contents(workspace):
    studies = [workspace.open(each.study_id) for each in workspace.worklist("phantom")]
    return [(s.summary, s.signed, s.addenda, [(n.read, n.history.done) for n in s.nodules]) for s in studies]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def as_revision_3(workspace):
    sql(workspace, "ALTER TABLE addenda DROP COLUMN sha256")
    sql(workspace, "UPDATE alembic_version SET version_num = '0003'")
    workspace.close()


def test_verify_finds_each_changed_row(store, phantoms, monkeypatch):
    fill(store, phantoms)
    assert store.verify().problems.found == []
    changes = {
        "UPDATE reads SET composition = 'cystic' WHERE id = 1": "nodules have changed",
        "UPDATE views SET x1 = x1 + 1 WHERE read_id = 2": "differs from its log",
        "UPDATE reads SET location = 'Юля' WHERE id = 2": "cannot be read",
        "DELETE FROM changes WHERE read_id = 2": "differs from its log",
        "UPDATE reports SET signed = replace(signed, 'TR4', 'TR2')": "no longer matches",
        "UPDATE reports SET signed = NULL": "text is gone",
        "UPDATE addenda SET text = 'It is on the left.'": "addendum",
        "UPDATE patients SET identifier = 'PHANTOM'": "patient or date",
        "UPDATE images SET sha256 = (SELECT sha256 FROM images WHERE id = 3) WHERE id = 1": "images are not those",
    }
    for change, cause in changes.items():
        with store._database.transaction(writing=True) as session, monkeypatch.context() as patch:
            session.execute(text(change))
            patch.setattr(store._database, "transaction", partial(nullcontext, session))
            found = " ".join(store.verify().problems.found)
            session.rollback()
        assert cause in found, change
        assert "Юля" not in found


def test_verify_finds_changed_files_and_the_originals_mend_them(workspace, phantoms, monkeypatch, capsys):
    lost, changed = (image.path for image in fill(workspace, phantoms)[0].images.values())
    weights = workspace.models.keep(starter_folder()) / "weights.safetensors"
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
    workspace.intake.studies(images(phantoms[0]))
    shutil.rmtree(weights.parent)
    assert workspace.verify().problems.found == []


def test_verify_finds_a_damaged_page_and_an_emptied_database_is_not_started_afresh(workspace, phantoms):
    fill(workspace, phantoms)
    ((page,),) = sql(workspace, "SELECT rootpage FROM sqlite_master WHERE name = 'ix_images_sha256'")
    workspace.close()
    with (workspace.home / DATABASE_FILE).open("r+b") as file:
        file.seek(page * 4096 - 40)
        file.write(b"x" * 8)
    assert "the database: it is damaged" in workspace.verify().problems.found[0]
    workspace.close()
    (workspace.home / DATABASE_FILE).write_bytes(b"")
    with pytest.raises(UserError, match="emptied or lost"):
        Workspace(workspace.home)


def test_a_backup_is_of_one_moment_while_work_goes_on(store, phantoms, tmp_path, monkeypatch):
    nodule = fill(store, phantoms)[1].nodules[0]
    model = store.models.keep(starter_folder())
    (store.home / "training.toml").write_text("folds = 2")
    expected, copy = contents(store), backup.copy_hashing

    def copy_during_work(source, target):
        nodule.edit("biopsy", replace(nodule.read, biopsy=str(nodule.revision)))
        store.intake.views(images(phantoms[2]))
        return copy(source, target)

    monkeypatch.setattr(backup, "copy_hashing", copy_during_work)
    with store._database.transaction(writing=True) as session:  # a change that is half made, and holds the lock
        session.execute(text("DELETE FROM views"))
        store._database.snapshot(tmp_path / "during")
        session.rollback()
    with closing(sqlite3.connect(tmp_path / "during")) as during:
        assert during.execute("SELECT count(*) FROM views").fetchall() == [(4,)]
    assert store.back_up(tmp_path / "b.zip").problems.found == []
    restore(tmp_path / "b.zip", tmp_path / "new")
    with closing(Workspace(tmp_path / "new", "reader")) as restored:
        assert contents(restored) == expected != contents(store)
        assert restored.verify().problems.found == []
        assert (restored.home / "training.toml").read_text() == "folds = 2"
        assert (restored.home / "models" / model.name / "weights.safetensors").is_file()
        assert restored.models.files().keys() == store.models.files().keys()
        assert {path.stat().st_mode & 0o077 for path in (tmp_path / "b.zip", *restored.home.rglob("*"))} == {0}


def test_a_backup_fills_an_empty_team_and_no_other(workspace, team, phantoms, tmp_path):
    fill(workspace, phantoms)
    import_labels(workspace, images(phantoms[0])[0].parent)
    workspace.back_up(tmp_path / "b.zip")
    join_team(tmp_path / "seat", team)
    restore(tmp_path / "b.zip", tmp_path / "seat")
    with closing(Workspace(tmp_path / "seat", "reader")) as seat:
        assert contents(seat) == contents(workspace)
        assert [case.label for case in seat.label_set.cases()] == [case.label for case in workspace.label_set.cases()]
        assert seat.label_set.pseudonyms()("n", "x") == workspace.label_set.pseudonyms()("n", "x")
        read_study(seat, images(phantoms[2]), {}, {})
        assert seat.verify().problems.found == []
    with pytest.raises(UserError, match="never overwrites"):
        restore(tmp_path / "b.zip", tmp_path / "seat")


def test_nothing_is_overwritten_and_a_bad_backup_leaves_nothing(workspace, phantoms, tmp_path):
    fill(workspace, phantoms)
    workspace.back_up(good := tmp_path / "b.zip")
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


def test_a_migration_backs_up_first_or_does_not_start(store, phantoms, tmp_path):
    fill(store, phantoms)
    expected = contents(store)
    as_revision_3(store)
    (store.home / "backups").touch()
    with pytest.raises(UserError, match="backups could not be written"):
        Workspace(store.home)
    assert sql(store, "SELECT * FROM alembic_version") == [("0003",)]
    (store.home / "backups").unlink()
    with closing(Workspace(store.home, "reader")) as upgraded:
        assert contents(upgraded) == expected

    shutil.copytree(store.archive.path("00").parents[1], tmp_path / "back/images")
    shutil.copy(store.home / "backups/revision-0003.sqlite3", tmp_path / "back" / DATABASE_FILE)
    with closing(sqlite3.connect(tmp_path / "back" / DATABASE_FILE)) as copy:
        assert copy.execute("SELECT * FROM alembic_version").fetchall() == [("0003",)]
    with closing(Workspace(tmp_path / "back", "reader")) as back:
        assert contents(back) == expected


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
