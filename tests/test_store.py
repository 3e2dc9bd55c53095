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
from support import altered_dicom, images

from engine.errors import UserError
from engine.imaging.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.tirads import Advice, Findings, Location, Size
from stn_viewer.demo import fill_demo
from stn_viewer.review.assessment import assess
from stn_viewer.review.read import SizeSource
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
    opened = workspace.open(read_id := workspace.import_views(copies))
    blank = opened.read
    opened.edit("box", boxed := blank.with_box(Plane.TRANSVERSE, Box(0, 0, 40, 30)))
    opened.edit("all", replace(boxed, findings=TR4, location=Location.LEFT).with_size(Size(146), SizeSource.TYPED))
    for copy in copies:
        copy.unlink()
    with closing(Workspace(workspace.home, "reader")) as later:
        again = later.open(read_id)
        assert again.read == opened.read
        assert (again.picture(Plane.TRANSVERSE).pixels == open_scan(images(phantoms[0])[0]).decode(0)).all()
        again.undo()
        assert later.open(read_id).read == boxed
        again.undo()
        assert later.open(read_id).read == blank


def test_the_same_files_reopen_the_same_read(workspace, phantoms, tmp_path):
    pngs = [as_png(image, tmp_path / f"{n}.png") for n, image in enumerate(images(phantoms[1]))]
    for paths in (images(phantoms[0]), pngs):
        assert workspace.import_views(paths) == workspace.import_views(paths[::-1]) == workspace.import_views(paths[:1])
    assert len(workspace.worklist()) == 2


def test_patients_are_matched_by_id_and_blank_ids_never_are(workspace, phantoms, tmp_path):
    image = images(phantoms[0])[0]
    workspace.import_views([image])
    workspace.import_views([altered_dicom(image, tmp_path / "later", StudyInstanceUID="1.2.3")])
    assert sql(workspace, "SELECT count(DISTINCT patient_id), count(*) FROM studies") == [(1, 2)]
    for uid in ("1.2.4", "1.2.5"):
        workspace.import_views([altered_dicom(image, tmp_path / uid, PatientID="", StudyInstanceUID=uid)])
    assert sql(workspace, "SELECT count(*) FROM patients") == [(3,)]


def test_two_patients_never_form_one_nodule(workspace, phantoms, tmp_path):
    first, second = images(phantoms[0])[0], images(phantoms[1])[1]
    with pytest.raises(UserError, match="two different patients"):
        workspace.import_views([first, second])
    assert workspace.worklist() == []
    assert not list((workspace.home / "images").iterdir())
    for path, cause in ((first, "two different patients"), (as_png(first, tmp_path / "a.png"), "named patient")):
        with pytest.raises(UserError, match=cause):
            workspace.import_into(workspace.open(workspace.import_views([path])).summary, second)


def test_readers_and_windows_never_overwrite_each_other(workspace, phantoms):
    read_id = workspace.import_views(images(phantoms[0]))
    here, there = workspace.open(read_id), workspace.open(read_id)
    here.edit("answers", replace(here.read, findings=TR4))
    with pytest.raises(ChangedElsewhere):
        there.edit("location", replace(there.read, location=Location.LEFT))
    assert there.read.location is None
    with closing(Workspace(workspace.home, "colleague")) as colleague:
        assert colleague.open(colleague.import_views(images(phantoms[0]))).read.findings == Findings()
    assert workspace.open(read_id).read == here.read


def test_advice_rests_on_a_typed_size_or_a_marked_estimate_and_nothing_else(workspace, phantoms, tmp_path):
    def assessed(paths, box, size=None):
        opened = workspace.open(workspace.import_views(paths))
        read = replace(opened.read, findings=TR4).with_box(Plane.TRANSVERSE, box).with_size(size, SizeSource.TYPED)
        result = assess(read, opened.pictures)
        return result.size, result.size_is_estimate, result.recommendation.advice

    dicom, box = images(phantoms[0]), Box(100, 100, 245, 200)
    assert assessed(dicom, box) == (Size(145), True, Advice.FNA)
    assert assessed(dicom, box, Size(120)) == (Size(120), False, Advice.FOLLOW)
    assert assessed(dicom, Box(0, 0, 245, 200)) == (None, False, Advice.SIZE_NEEDED)
    assert assessed([as_png(dicom[0], tmp_path / "a.png")], box) == (None, False, Advice.SIZE_NEEDED)


def test_a_lost_archive_copy_is_named_and_can_be_restored(workspace, phantoms):
    read_id = workspace.import_views(images(phantoms[0]))
    workspace.open(read_id).picture(Plane.TRANSVERSE).path.unlink()
    with pytest.raises(UserError, match=r"copy of phantom-2-transverse\.dcm is missing"):
        workspace.open(read_id)
    assert workspace.open(workspace.import_views(images(phantoms[0]))).summary.read_id == read_id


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


def test_the_demo_is_synthetic_unanswered_and_added_once(workspace):
    first = fill_demo(workspace)
    assert fill_demo(workspace) == first
    assert [(each.synthetic, each.findings) for each in workspace.worklist()] == [(True, Findings())] * 4
