import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from PIL import Image
from sessions import User, read_study
from sqlalchemy import make_url, text
from support import altered_dicom, free_port, images

from engine.errors import UserError
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Plane
from engine.tirads import Advice, Feature, Location
from stn_viewer.reading.measurement import Caliper
from stn_viewer.reading.store.reads import ReadingStore
from stn_viewer.studies import worklist
from stn_viewer.studies.intake import Intake
from stn_viewer.studies.records import Status
from stn_viewer.workspace import database
from stn_viewer.workspace.layout import DATABASE_FILE
from stn_viewer.workspace.schema import LATEST_REVISION, MIGRATIONS
from stn_viewer.workspace.tables.base import Table
from stn_viewer.workspace.team import Team, join_team
from stn_viewer.workspace.workspace import Workspace


def listed(workspace, *search):
    with workspace.transaction() as session:
        return worklist.search(session, *search)


@pytest.fixture
def workspace(store):
    return store


def sql(workspace, statement):
    with workspace.database.transaction(writing=True) as session:
        result = session.execute(text(statement))
        return result.all() if result.returns_rows else []


def as_png(image, target):
    Image.fromarray(open_scan(image).decode(0)).save(target)
    return target


def test_migrations_build_exactly_the_tables_in_the_code(workspace):
    declared = {"include_name": lambda name, *_: "trigrams" not in (name or "")}  # each database has its own kind
    with workspace.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=declared), Table.metadata) == []
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == LATEST_REVISION


def test_a_read_and_its_undo_history_outlive_the_source_files(workspace, phantoms, tmp_path):
    copies = [Path(shutil.copy(image, tmp_path)) for image in images(phantoms[0])]
    with User(workspace) as user:
        user.open(copies)
        user.box()
        boxed, source = user.study.read, user.session.finding.transverse.source
        user.measurer.set_caliper(Caliper(*source, (150.25, 160), (270, 161.5), Plane.TRANSVERSE))
        user.editor.decide(Advice.FNA)
        study = user.study
    for copy in copies:
        copy.unlink()
    with closing(Workspace(workspace.home, "reader")) as later, User(later) as user:
        assert user.open(study.study_id).read == study.read != boxed
        assert (user.study.picture(source[0]).scan.decode(0) == open_scan(images(phantoms[0])[0]).decode(0)).all()
        user.session.undo()
        user.session.undo()
        assert user.open(study.study_id).read == boxed


def test_the_same_files_reopen_the_same_finding(workspace, phantoms, tmp_path):
    pngs = [as_png(image, tmp_path / f"{n}.png") for n, image in enumerate(images(phantoms[1]))]
    for paths in (images(phantoms[0]), pngs):
        (finding,) = read_study(workspace, paths).read.findings.values()
        with User(workspace) as user:
            for again in (paths[::-1], paths[:1]):
                user.open(again)
                assert user.session.finding == finding
    assert len(listed(workspace)) == 2


def test_patients_are_matched_by_id_and_blank_ids_never_are(workspace, phantoms, tmp_path):
    image = images(phantoms[0])[0]
    Intake(workspace).views([image])
    Intake(workspace).views([altered_dicom(image, tmp_path / "later", StudyInstanceUID="1.2.3")])
    assert sql(workspace, "SELECT count(DISTINCT patient_id), count(*) FROM studies") == [(1, 2)]
    for uid in ("1.2.4", "1.2.5"):
        Intake(workspace).views([altered_dicom(image, tmp_path / uid, PatientID="", StudyInstanceUID=uid)])
    assert sql(workspace, "SELECT count(*) FROM patients") == [(3,)]


def test_two_patients_never_form_one_nodule(workspace, phantoms, tmp_path):
    first, second = images(phantoms[0])[0], images(phantoms[1])[1]
    with pytest.raises(UserError, match="two different patients"):
        Intake(workspace).views([first, second])
    assert listed(workspace) == []
    assert not list(workspace.archive.path("00").parent.parent.iterdir())
    for path, cause in ((first, "two different patients"), (as_png(first, tmp_path / "a.png"), "named patient")):
        with pytest.raises(UserError, match=cause):
            Intake(workspace).into_study(read_study(workspace, [path]).summary, second)


def test_two_windows_never_overwrite_each_other(workspace, phantoms):
    with User(workspace) as here, closing(Workspace(workspace.home, "colleague")) as other, User(other) as there:
        for user in (here, there):
            user.open(images(phantoms[0]))
        here.editor.choose(Feature.COMPOSITION, "solid")
        there.editor.set_location(Location.LEFT)
        there.settle()
        assert "changed in another window" in there.problems[-1]
        assert there.session.finding == here.session.finding
        assert there.session.finding.location is None


def test_a_lost_archive_copy_is_named_and_can_be_restored(workspace, phantoms):
    study = read_study(workspace, images(phantoms[0]))
    next(iter(study.images.values())).path.unlink()
    with pytest.raises(UserError, match=r"copy of phantom-2-transverse\.dcm is missing"):
        ReadingStore(workspace).open(study.study_id)
    Intake(workspace).views(images(phantoms[0]))
    assert ReadingStore(workspace).open(study.study_id).read == study.read


def test_the_worklist_searches_any_script_and_filters_by_status(workspace, phantoms, tmp_path):
    Intake(workspace).views(
        [
            altered_dicom(
                images(phantoms[0])[0], tmp_path / "a", SpecificCharacterSet="ISO_IR 192", PatientName="Ørsted^Юля"
            )
        ],
    )
    read_study(workspace, images(phantoms[1]))
    searches = [
        ("юля ØRS", None),
        ("phantom-4", None),
        ("2026-01", None),
        ("%", None),
        ('"ntom-', None),
        ("ntom-4 sy", Status.IN_PROGRESS),
        ("", Status.UNREAD),
        ("", Status.IN_PROGRESS),
        ("", Status.SIGNED),
    ]
    found = [[each.identity.patient_id[-1] for each in listed(workspace, *search)] for search in searches]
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


def test_a_database_on_another_host_must_prove_who_it_is(team, tmp_path):
    checked = database._tls(make_url("postgresql://ann@db.hospital.example/stn"))
    assert checked.check_hostname
    assert checked.verify_mode.name == "CERT_REQUIRED"
    assert database._tls(make_url("postgresql://ann@db.hospital.example/stn?sslmode=disable")) is False
    with pytest.raises(UserError, match="no trusted TLS connection"):  # this server has none
        join_team(tmp_path / "home", Team(database=f"{team.database}?sslmode=verify-full", folder=team.folder))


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
    for address, cause in attempts.items():
        with pytest.raises(UserError, match=cause) as refusal:
            join_team(tmp_path / "home", Team(database=address, folder=team.folder))
        assert "secret" not in str(refusal.value)
    assert not (tmp_path / "home").exists()


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_a_teams_images_are_open_to_its_group_whatever_the_umask(team, phantoms, tmp_path):
    team.folder.chmod(0o2770)
    join_team(tmp_path / "home", team)
    umask = os.umask(0o077)
    try:
        with closing(Workspace(tmp_path / "home")) as workspace:
            Intake(workspace).views(images(phantoms[0]))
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
