"""Importing labels: no copies, undo, and ordinary folders."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from labelled import TR4, cases, import_labels, import_samples, one_view, state, vote
from PIL import Image
from support import run_module

from engine.data.formats.export import ExportFormat, export_dataset
from engine.data.outcome import Outcome
from engine.data.sample import Dataset, Sample, View
from engine.data.table import write_table
from engine.errors import UserError
from engine.imaging.geometry import Box
from engine.tirads import Findings, Size
from stn_viewer.labelling.case import Lane
from stn_viewer.labelling.labels import Stage
from stn_viewer.labelling.store.imports import past_imports, undo_import
from stn_viewer.labelling.store.intake import holds_labels
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.store.queue import LabelQueue
from stn_viewer.labelling.test_set import by_patient
from stn_viewer.studies.records import Purpose
from stn_viewer.workspace.tables.studies import StudyRow
from stn_viewer.workspace.verification import verify


def contents(workspace):
    return [(case.name, len(case.views), case.stage, case.label, case.outcome, case.extra) for case in cases(workspace)]


def test_importing_again_adds_nothing_and_another_table_overwrites_nothing(store, phantoms):
    sample = one_view(phantoms[0])
    import_samples(store, [sample])
    assert import_samples(store, [sample]).already_there == 1
    assert (
        import_samples(store, [replace(sample, findings=replace(TR4, margin="ill_defined"))], "other").relabelled == 1
    )
    assert [each.label.findings.margin for each in LabelSet(store).votes()[1]] == ["smooth", "ill_defined"]
    assert (state(store, 1), len(past_imports(store))) == ((Stage.CONTESTED, None), 2)
    with store.transaction() as session:
        assert session.get_one(StudyRow, 1).purpose == Purpose.LABELLING


def test_more_columns_add_no_copies_and_each_import_can_be_undone(store, phantoms):
    bare = [Sample(f"image {n}", (View(each.views[0].image, None),), "") for n, each in enumerate(phantoms)]
    steps = (
        bare,
        [one_view(each, findings=Findings(), size=None, location=None) for each in phantoms],  # other ids, with boxes
        [one_view(each, id=f"image {n}") for n, each in enumerate(phantoms)],
        [replace(each, id=f"image {n}", extra={"site": "A"}) for n, each in enumerate(phantoms)],  # a second view
        [Sample(f"image {n}", (), "", outcome=Outcome.BENIGN) for n in range(3)],
    )
    before = []
    for number, samples in enumerate(steps):
        before.append(contents(store))
        import_samples(store, samples, "pathology" if number == 4 else "table")
        assert len(cases(store)) == 3
    assert import_samples(store, bare, "the folder again").already_there == 3
    assert contents(store)[0][1:] == (2, Stage.WAITING, cases(store)[0].label, "benign", {"site": "A"})
    assert [case.sample(case.label).views[1].box for case in cases(store)] == [each.views[1].box for each in phantoms]
    with pytest.raises(UserError, match="undo that one first"):
        undo_import(store, past_imports(store)[-1].import_id)
    for past, expected in zip(past_imports(store), reversed(before), strict=True):
        undo_import(store, past.import_id)
        assert contents(store) == expected
    assert (past_imports(store), verify(store).problems.found) == ([], [])


def test_undoing_an_import_keeps_what_readers_have_done(workspace, phantoms):
    import_samples(workspace, map(one_view, phantoms))
    vote(workspace, 2, margin="ill_defined")
    assert vars(undo_import(workspace, 1)) == {"removed": 2, "restored": 1}
    assert (state(workspace, 2), len(cases(workspace))) == ((Stage.READ_ONCE, replace(TR4, margin="ill_defined")), 1)


def test_two_nodules_on_one_image_stay_two(workspace, phantoms):
    view = phantoms[0].views[0]
    both = [
        one_view(phantoms[0], id=name, views=(replace(view, box=box),))
        for name, box in (("a", view.box), ("b", Box(20, 60, 70, 99)))
    ]
    import_samples(workspace, both)
    import_samples(workspace, [replace(each, id=f"other {each.id}") for each in reversed(both)], "another tool")
    assert [len(own) for own in LabelSet(workspace).votes().values()] == [2, 2]
    assert [case.label.marking(0).box for case in cases(workspace)] == [each.views[0].box for each in both]


def test_two_tables_that_both_count_from_one_are_not_taken_for_the_same_nodules(workspace):
    def table(*millimetres):
        return [Sample(str(n), (), "", findings=TR4, size=Size(10 * mm)) for n, mm in enumerate(millimetres)]

    assert import_samples(workspace, table(10, 20, 30, 40), "first").added == 4
    assert import_samples(workspace, table(11, 19, 31, 12), "second").added == 0
    other = import_samples(workspace, table(30, 8, 12, 25), "elsewhere")
    assert (other.added, other.notes[0].endswith("different nodules")) == (4, True)
    assert import_samples(workspace, table(30, 8, 12, 25), "elsewhere").already_there == 4
    assert import_samples(workspace, table(31, 8, 12, 24), "elsewhere too").added == 0
    assert import_samples(workspace, table(10, 20, 30, 40), "told", same_ids=False).added == 4
    assert [len(own) for own in LabelSet(workspace).votes().values()] == [2] * 8 + [1] * 4


def test_a_folder_of_images_becomes_a_queue_and_an_annotated_one_imports_by_itself(workspace, phantoms, tmp_path):
    (folder := tmp_path / "raw").mkdir()
    for each in phantoms:
        shutil.copy(each.views[0].image, folder)
    import_labels(workspace, folder)
    queue = LabelQueue(workspace)
    assert (queue.left_off_in(), queue.take(Lane.NEW), queue.counts()[Stage.UNLABELLED]) == (Lane.NEW, 1, 3)

    export_dataset(Dataset(list(map(one_view, phantoms)), "set"), coco := tmp_path / "coco", ExportFormat.COCO)
    for ours in coco.glob("nodules.*"):
        ours.unlink()
    assert (holds_labels(coco), holds_labels(folder)) == (True, False)
    import_labels(workspace, coco)
    assert [case.label.marking(0).box for case in cases(workspace)[3:]] == [each.views[0].box for each in phantoms]


def test_images_in_a_folder_for_each_patient_stay_together(workspace, tmp_path):
    for number, noise in enumerate(np.random.default_rng(0).integers(40, 200, (8, 64, 64), np.uint8)):
        (folder := tmp_path / "raw" / f"visit {number // 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise).save(folder / f"{number}.png")
    import_labels(workspace, tmp_path / "raw")
    assert [[case.name for case in patient] for patient in by_patient(cases(workspace))] == [
        [str(number), str(number + 1)] for number in range(0, 8, 2)
    ]


def test_bad_rows_are_named_and_the_rest_import(phantoms, tmp_path):
    lost, outside = (
        replace(phantoms[0].views[0], **each) for each in ({"image": tmp_path / "x"}, {"box": Box(900, 9, 990, 90)})
    )
    views = {"good": phantoms[0].views, "lost": (lost,), "outside": (outside,)}
    views["mixed up"] = phantoms[0].views[0], phantoms[1].views[1]
    write_table(tmp_path / "t.csv", [replace(phantoms[0], id=name, views=each) for name, each in views.items()])
    result = run_module("stn_viewer.admin", "--home", tmp_path / "home", "import", tmp_path / "t.csv")
    assert (result.returncode, json.loads(result.stdout)["added"]) == (1, 1)
    causes = ("row 3: .*no such file", "row 4: .*outside", "row 5: .*two different patients")
    assert all(re.search(cause, result.stderr) for cause in causes)
