"""What the first release stored opens whole."""

import json
import shutil
import sqlite3
import time
import zipfile
from contextlib import closing

import pytest
from sessions import User
from support import run_module

from engine.errors import UserError
from engine.tirads import Location
from engine.tirads.cytology import Bethesda
from stn_viewer.reading.finding import Kind
from stn_viewer.reading.store.reads import ReadingStore
from stn_viewer.studies import worklist
from stn_viewer.studies.records import Status
from stn_viewer.workspace import database, schema
from stn_viewer.workspace.layout import DATABASE_FILE
from stn_viewer.workspace.restoring import restore
from stn_viewer.workspace.team import join_team
from stn_viewer.workspace.verification import verify
from stn_viewer.workspace.workspace import Workspace


@pytest.fixture
def released(real_data, tmp_path):
    """As it lay on disk."""
    with zipfile.ZipFile(real_data / "released/workspace-0004.zip") as backup:
        backup.extractall(tmp_path / "home")
    return tmp_path / "home"


def alter(home, *statements):
    with closing(sqlite3.connect(home / DATABASE_FILE)) as old, old:
        for statement in statements:
            old.execute(statement)


def on_postgresql(home, team):
    """The same rows in a team's database, still at revision 0004."""
    source, target = database._sqlite(home / DATABASE_FILE), database._postgresql(team.url)
    with source.connect() as rows, target.execution_options(writing=True).begin() as connection:
        schema.upgrade(connection, "0004")
        schema.replace_rows(rows, connection)
    source.dispose()
    target.dispose()
    shutil.move(home / "images", team.folder)
    shutil.rmtree(home)
    join_team(home, team)


@pytest.mark.skipif(time.tzname[0] != "UTC", reason="the reports were exported in UTC")
@pytest.mark.parametrize("way", ["in place", "restored", "postgresql"])
def test_the_released_workspace_opens_whole(way, released, real_data, request, tmp_path):
    if way == "restored":
        restore(real_data / "released/workspace-0004.zip", released := tmp_path / "restored")
    elif way == "postgresql":
        on_postgresql(released, request.getfixturevalue("team"))
    with closing(Workspace(released, "reader")) as workspace, User(workspace) as user:
        assert verify(workspace).problems.found == []
        with workspace.transaction() as session:
            listed = {each.study_id: each.status for each in worklist.search(session)}
        assert listed == {1: Status.SIGNED, 2: Status.AMENDED, 3: Status.SIGNED, 4: Status.IN_PROGRESS}

        first = user.open(1).read.findings[1]
        study = user.open(2)
        assert (study.read.findings[2].lesion, study.title(user.session.finding)) == (first.lesion, "Nodule 1")
        assert (user.plan.biopsy.result, bool(user.plan.grown)) == (Bethesda.II, True)
        assert [each.signature.addenda for each in study.versions] == [
            (),
            ("On review there are punctate echogenic foci.",),
        ]
        assert user.session.store.stored_suggestion(study, user.session.finding)
        assert user.open(3).versions[0].signature.signer == "reader"

        study = user.open(4)
        assert (study.read.calibrations[0].mm_per_px, user.session.sizing.size.tenths) == (0.1, 131)
        while study.history.done:
            user.session.undo()
        assert (user.study.read.findings, user.study.read.calibrations) == ({}, ())
    with closing(Workspace(released, "reader-b")) as colleague:
        second = ReadingStore(colleague).open(3, second_read=True)
        assert (second.locked, second.read.findings[5].features.foci) == (True, "none")

    result = run_module("stn_viewer.admin", "--home", released, "export-reports", tmp_path / "reports")
    assert result.returncode == 0, result.stderr
    exported = {path.parent.name: path.read_text() for path in tmp_path.glob("reports/*/report.txt")}
    assert {path.stem: path.read_text() for path in real_data.glob("released/reports/*")}.items() <= exported.items()


def test_notes_a_removed_nodule_and_a_prior_in_a_second_read_come_along(released):
    lobe = json.dumps([{"tenths": each} for each in (180, 160, 450)])
    alter(
        released,
        f"""UPDATE reports SET notes = '{{"right_lobe": {lobe}, "gland": "Coarse, Юля."}}' WHERE id = 4""",
        "UPDATE studies SET study_date = '2026-09-01' WHERE id = 4",
        "UPDATE reads SET prior_nodule_id = 5 WHERE id = 4",
        "UPDATE changes SET after = json_set(after, '$.prior_nodule_id', 5) WHERE read_id = 4",
        "UPDATE reads SET biopsy = 'malignant (Bethesda VI)' WHERE id = 5",
        "INSERT INTO nodules VALUES (6, 4, 2, '2027-01-01'), (7, 1, 2, '2027-01-01')",
        *(
            "INSERT INTO reads (id, nodule_id, reader_id, revision, sizes, calibrations, override_reason, removed, "
            f"updated_at, created_at) VALUES ({key}, {key}, {reader}, 0, '[]', '[]', '', 0, '2027-01-01', '2027-01-01')"
            for key, reader in ((6, 1), (7, 2))
        ),
    )
    with closing(Workspace(released, "reader")) as workspace, User(workspace) as user:
        assert verify(workspace).problems.found == []
        study = user.open(4)
        (lobe,) = study.findings(Kind.LOBE).values()
        assert (lobe.location, lobe.largest.tenths, study.read.neck.notes) == (
            Location.RIGHT,
            450,
            {"gland": "Coarse, Юля."},
        )
        assert (len(study.findings(Kind.NODULE)), user.plan.biopsy.result) == (1, Bethesda.VI)
        assert user.plan.comparisons[0].earlier.category.name == "TR4"


def test_a_report_that_was_tampered_with_is_not_made_good_by_the_migration(released):
    alter(released, "UPDATE reports SET signed = replace(signed, 'TR5', 'TR2')", "UPDATE addenda SET text = 'No.'")
    with closing(Workspace(released, "reader")) as workspace:
        assert [fault.split(":")[0] for fault in verify(workspace).problems.found] == ["study 2", "study 3"]


def test_a_migration_backs_up_first_or_does_not_start(released):
    def revision(path):
        with closing(sqlite3.connect(path)) as file:
            return file.execute("SELECT version_num, count(*) FROM alembic_version, reads").fetchone()

    (released / "backups").touch()
    with pytest.raises(UserError, match="backups could not be written"):
        Workspace(released)
    assert revision(released / DATABASE_FILE) == ("0004", 5)
    (released / "backups").unlink()
    with closing(Workspace(released)) as workspace, workspace.database.engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1
    assert revision(released / "backups/revision-0004.sqlite3") == ("0004", 5)
