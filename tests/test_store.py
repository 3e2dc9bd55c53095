import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from PIL import Image
from sqlalchemy import create_engine, text
from support import altered_dicom, free_port, images, opened_study, transverse_picture

from engine.errors import Problems, UserError
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.tirads import Advice, Findings, Location
from stn_viewer.demo import fill_demo
from stn_viewer.reading.measurement import Axis, Caliper
from stn_viewer.reading.measuring import with_caliper
from stn_viewer.reading.read import Pole
from stn_viewer.studies.records import ChangedElsewhere, Status
from stn_viewer.workspace.layout import DATABASE_FILE
from stn_viewer.workspace.schema import LATEST_REVISION, MIGRATIONS
from stn_viewer.workspace.tables.base import Table
from stn_viewer.workspace.team import Team, join_team
from stn_viewer.workspace.workspace import Workspace

TR4 = Findings("solid", "hypoechoic", "wider_than_tall", "smooth", "none")


@pytest.fixture
def workspace(store):
    return store


def sql(workspace, statement):
    with workspace._database.transaction(writing=True) as session:
        result = session.execute(text(statement))
        return result.all() if result.returns_rows else []


def as_png(image, target):
    Image.fromarray(open_scan(image).decode(0)).save(target)
    return target


def test_migrations_build_exactly_the_tables_in_the_code(workspace):
    declared = {"include_name": lambda name, *_: "trigrams" not in (name or "")}  # each database has its own kind
    with workspace._database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=declared), Table.metadata) == []
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == LATEST_REVISION


def test_a_read_and_its_undo_history_outlive_the_source_files(workspace, phantoms, tmp_path):
    copies = [Path(shutil.copy(image, tmp_path)) for image in images(phantoms[0])]
    study = opened_study(workspace, copies)
    opened = study.nodules[0]
    blank = opened.read
    opened.edit("box", boxed := blank.with_box(Plane.TRANSVERSE, Box(0, 0, 40, 30)))
    caliper = Caliper(*blank.transverse.source, (50.25, 60), (90, 61.5))
    everything = replace(boxed, findings=TR4, location=Location.LEFT, pole=Pole.LOWER, biopsy="x", override=Advice.FNA)
    opened.edit("all", with_caliper(everything, transverse_picture(opened), caliper, Axis.WIDTH))
    for copy in copies:
        copy.unlink()
    with closing(Workspace(workspace.home, "reader")) as later:
        again = later.open(study.summary.study_id).nodules[0]
        assert again.read == opened.read
        assert (transverse_picture(again).scan.decode(0) == open_scan(images(phantoms[0])[0]).decode(0)).all()
        for expected in (boxed, blank):
            again.undo()
            assert later.open(study.summary.study_id).nodules[0].read == expected


def test_the_same_files_reopen_the_same_read(workspace, phantoms, tmp_path):
    pngs = [as_png(image, tmp_path / f"{n}.png") for n, image in enumerate(images(phantoms[1]))]
    for paths in (images(phantoms[0]), pngs):
        assert len({workspace.intake.views(each) for each in (paths, paths[::-1], paths[:1])}) == 1
    assert len(workspace.worklist()) == 2


def test_patients_are_matched_by_id_and_blank_ids_never_are(workspace, phantoms, tmp_path):
    image = images(phantoms[0])[0]
    workspace.intake.views([image])
    workspace.intake.views([altered_dicom(image, tmp_path / "later", StudyInstanceUID="1.2.3")])
    assert sql(workspace, "SELECT count(DISTINCT patient_id), count(*) FROM studies") == [(1, 2)]
    for uid in ("1.2.4", "1.2.5"):
        workspace.intake.views([altered_dicom(image, tmp_path / uid, PatientID="", StudyInstanceUID=uid)])
    assert sql(workspace, "SELECT count(*) FROM patients") == [(3,)]


def test_two_patients_never_form_one_nodule(workspace, phantoms, tmp_path):
    first, second = images(phantoms[0])[0], images(phantoms[1])[1]
    with pytest.raises(UserError, match="two different patients"):
        workspace.intake.views([first, second])
    assert workspace.worklist() == []
    assert not list(workspace.archive.path("00").parent.parent.iterdir())
    for path, cause in ((first, "two different patients"), (as_png(first, tmp_path / "a.png"), "named patient")):
        with pytest.raises(UserError, match=cause):
            workspace.intake.into_study(opened_study(workspace, [path]).summary, second)


def test_readers_and_windows_never_overwrite_each_other(workspace, phantoms):
    here, there = (opened_study(workspace, images(phantoms[0])).nodules[0] for _ in range(2))
    here.edit("answers", replace(here.read, findings=TR4))
    with pytest.raises(ChangedElsewhere):
        there.edit("location", replace(there.read, location=Location.LEFT))
    assert there.read.location is None
    with closing(Workspace(workspace.home, "colleague")) as colleague:
        assert opened_study(colleague, images(phantoms[0])).nodules[0].read.findings == Findings()
    assert opened_study(workspace, images(phantoms[0])).nodules[0].read == here.read


def test_a_lost_archive_copy_is_named_and_can_be_restored(workspace, phantoms):
    study = opened_study(workspace, images(phantoms[0]))
    transverse_picture(study.nodules[0]).path.unlink()
    with pytest.raises(UserError, match=r"copy of phantom-2-transverse\.dcm is missing"):
        workspace.open(study.summary.study_id)
    assert opened_study(workspace, images(phantoms[0])).summary == study.summary


def test_the_worklist_searches_any_script_and_filters_by_status(workspace, phantoms, tmp_path):
    opened_study(
        workspace,
        [
            altered_dicom(
                images(phantoms[0])[0], tmp_path / "a", SpecificCharacterSet="ISO_IR 192", PatientName="Ørsted^Юля"
            )
        ],
    )
    nodule = opened_study(workspace, images(phantoms[1])).nodules[0]
    nodule.edit("answers", replace(nodule.read, findings=TR4))
    searches = [
        ("юля ØRS", None),
        ("phantom-4", None),
        ("2026-01", None),
        ("%", None),
        ('"ntom-', None),
        ("ntom-4 sy", Status.STARTED),
        ("", Status.UNREAD),
        ("", Status.STARTED),
        ("", Status.SIGNED),
    ]
    found = [[each.identity.patient_id[-1] for each in workspace.worklist(*search)] for search in searches]
    assert found == [["2"], ["4"], ["4", "2"], [], [], ["4"], ["2"], ["4"], []]


def test_newer_and_damaged_databases_are_refused_untouched(workspace):
    sql(workspace, "UPDATE alembic_version SET version_num = '9999'")
    workspace.close()
    if workspace.team:
        with pytest.raises(UserError, match="newer release"):
            Workspace(workspace.home)
        return
    path = workspace.home / DATABASE_FILE
    for content, cause in ((path.read_bytes(), "newer release"), (b"not SQLite" * 200, "not a database")):
        path.write_bytes(content)
        with pytest.raises(UserError, match=cause):
            Workspace(workspace.home)
        assert path.read_bytes() == content


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_only_the_owner_can_read_the_workspace(workspace):
    assert {path.stat().st_mode & 0o077 for path in (workspace.home, *workspace.home.iterdir())} == {0}


def test_a_workspace_of_the_first_release_opens_whole(tmp_path):
    with closing(Workspace(tmp_path / "now", "reader")) as source:
        fill_demo(source)
        listed = source.worklist()
        before = [source.open(each.study_id) for each in listed]
    shutil.copytree(tmp_path / "now/images", tmp_path / "then/images")
    engine, config = create_engine(f"sqlite:///{tmp_path / 'then' / DATABASE_FILE}"), Config()
    config.set_main_option("script_location", str(MIGRATIONS))
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
    engine.dispose()
    with closing(sqlite3.connect(tmp_path / "then" / DATABASE_FILE)) as old, old:
        tables = old.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'")
        tables = [name for (name,) in tables]
        old.execute("ATTACH ? AS now", [str(tmp_path / "now" / DATABASE_FILE)])
        for table in tables:
            columns = ", ".join(f'"{each[1]}"' for each in old.execute(f"PRAGMA main.table_info({table})"))
            old.execute(f"INSERT INTO main.{table} SELECT {columns} FROM now.{table}")
        old.execute("DELETE FROM main.reports WHERE signed IS NULL")  # an edit did not make one then

    with closing(Workspace(tmp_path / "then", "reader")) as upgraded:
        assert upgraded.worklist() == listed
        assert {each.status for each in listed} == set(Status)
        assert len(upgraded.worklist("phantom-1")) == 2
        for study in before:
            again = upgraded.open(study.summary.study_id)
            assert (again.signed, again.priors) == (study.signed, study.priors)
            assert [(n.read, n.history.done) for n in again.nodules] == [
                (n.read, n.history.done) for n in study.nodules
            ]
        upgraded.take_in_signed(Problems())
        assert [case.label.findings.echogenicity for case in upgraded.label_set.cases()] == ["hypoechoic"]


def test_a_database_that_cannot_be_reached_is_named_without_its_password(team, tmp_path, monkeypatch):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    url = team.url.set(password="hunter2-secret")
    attempts = {
        url.render_as_string(hide_password=False): "password authentication failed",
        f"postgresql://{url.username}@{url.host}:{url.port}/{url.database}": "PGPASSWORD",
        url.set(port=free_port()).render_as_string(hide_password=False): "connection",
        "postgresql://ann:hunter2@secret@127.0.0.1/stn": "%40",
        "mysql://ann:hunter2-secret@127.0.0.1/stn": "should look like",
    }
    for database, cause in attempts.items():
        with pytest.raises(UserError, match=cause) as refusal:
            join_team(tmp_path / "home", Team(database=database, folder=team.folder))
        assert "secret" not in str(refusal.value)
    assert not (tmp_path / "home").exists()


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_a_teams_images_are_open_to_its_group_whatever_the_umask(team, phantoms, tmp_path):
    team.folder.chmod(0o2770)
    join_team(tmp_path / "home", team)
    umask = os.umask(0o077)
    try:
        with closing(Workspace(tmp_path / "home")) as workspace:
            workspace.intake.views(images(phantoms[0]))
    finally:
        os.umask(umask)
    assert {(path.is_dir(), path.stat().st_mode & 0o777) for path in team.folder.rglob("*")} == {
        (True, 0o770),
        (False, 0o660),
    }
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with pytest.raises(UserError, match="not this team's folder"):
        join_team(tmp_path / "second", Team(database=team.database, folder=elsewhere))
    join_team(tmp_path / "second", team)
    assert (tmp_path / "second/team.json").stat().st_mode & 0o077 == 0
