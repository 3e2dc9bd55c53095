import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from PIL import Image
from support import altered_dicom, images, opened_study

from engine.errors import UserError
from engine.imaging.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.tirads import Advice, Findings, Location
from stn_viewer.review.measurement import Axis, Caliper
from stn_viewer.review.measuring import with_caliper
from stn_viewer.review.read import Pole
from stn_viewer.review.records import Status
from stn_viewer.store.database import LATEST_REVISION, MIGRATIONS, Database
from stn_viewer.store.reads import ChangedElsewhere
from stn_viewer.store.tables import Table
from stn_viewer.store.workspace import DATABASE_FILE, Workspace

TR4 = Findings("solid", "hypoechoic", "wider_than_tall", "smooth", "none")


def sql(workspace, statement):
    with closing(sqlite3.connect(workspace.home / DATABASE_FILE)) as connection, connection:
        return connection.execute(statement).fetchall()


def as_png(image, target):
    Image.fromarray(open_scan(image).decode(0)).save(target)
    return target


def test_migrations_build_exactly_the_tables_in_the_code(tmp_path):
    database = Database(tmp_path / "new.sqlite3")
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []
    database.engine.dispose()
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == LATEST_REVISION


def test_a_read_and_its_undo_history_outlive_the_source_files(workspace, phantoms, tmp_path):
    copies = [Path(shutil.copy(image, tmp_path)) for image in images(phantoms[0])]
    study = opened_study(workspace, copies)
    opened = study.nodules[0]
    blank = opened.read
    opened.edit("box", boxed := blank.with_box(Plane.TRANSVERSE, Box(0, 0, 40, 30)))
    caliper = Caliper(*blank.transverse.source, (50.25, 60), (90, 61.5))
    everything = replace(boxed, findings=TR4, location=Location.LEFT, pole=Pole.LOWER, biopsy="x", override=Advice.FNA)
    opened.edit("all", with_caliper(everything, opened.picture(Plane.TRANSVERSE), caliper, Axis.WIDTH))
    for copy in copies:
        copy.unlink()
    with closing(Workspace(workspace.home, "reader")) as later:
        again = later.open(study.summary.study_id).nodules[0]
        assert again.read == opened.read
        assert (again.picture(Plane.TRANSVERSE).scan.decode(0) == open_scan(images(phantoms[0])[0]).decode(0)).all()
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
    assert not list((workspace.home / "images").iterdir())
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
    study.nodules[0].picture(Plane.TRANSVERSE).path.unlink()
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
        ("", Status.STARTED),
        ("", Status.SIGNED),
    ]
    found = [[each.identity.patient_id[-1] for each in workspace.worklist(*search)] for search in searches]
    assert found == [["2"], ["4"], ["4", "2"], [], ["4"], []]


def test_newer_and_damaged_databases_are_refused_untouched(workspace):
    sql(workspace, "UPDATE alembic_version SET version_num = '9999'")
    workspace.close()
    path = workspace.home / DATABASE_FILE
    for content, cause in ((path.read_bytes(), "newer release"), (b"not SQLite" * 200, "not a database")):
        path.write_bytes(content)
        with pytest.raises(UserError, match=cause):
            Workspace(workspace.home)
        assert path.read_bytes() == content


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_only_the_owner_can_read_the_workspace(workspace):
    assert {path.stat().st_mode & 0o077 for path in (workspace.home, *workspace.home.iterdir())} == {0}
