import json
import re
import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from PIL import Image, ImageDraw, PngImagePlugin
from support import altered_dicom, images, import_labels, opened_study, run_module

from engine.data.sample import View
from engine.data.sources import read_dataset
from engine.data.table import read_table, write_table
from engine.errors import UserError
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.inference.decoding import suggest
from engine.tirads import Findings, Level, Location, Size
from stn_viewer.labelling.export import TEST_FOLDER, export_labels
from stn_viewer.labelling.labels import Kind, Verdict
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.test_set import to_freeze
from stn_viewer.workspace.workspace import Workspace

PLANTED = ("Quillfeather", "MRN7734001", "19570203", "20240917", "1.2.826.0.1.999")
TR4 = Findings("solid", "hypoechoic", "wider_than_tall", "smooth", "none")


def content(sample):
    views = [(view.box, view.plane) for view in sample.views]
    return repr((sample.findings, sample.location, sample.level, sample.size, views))


def imported(workspace, table, samples):
    write_table(table, samples)
    assert import_labels(workspace, table).problems.found == []


def test_import_then_export_gives_the_same_labels_and_nothing_planted(phantoms, tmp_path):
    name, number, born, day, uid = PLANTED
    source, pixels = images(phantoms[0])[0], pydicom.dcmread(images(phantoms[0])[0]).pixel_array
    area = Frame(open_scan(source)).area
    lettering = Image.new("L", pixels.shape[::-1])
    for corner in ((4, 2), (4, pixels.shape[0] - 13)):
        ImageDraw.Draw(lettering).text(corner, f"{name} {number} {born}", 255)
    burned_in = (np.asarray(lettering) > 0) & ~area
    assert burned_in.sum() > 500
    pixels = np.where(burned_in, 255, pixels).astype(np.uint8)
    header = {"PatientName": name, "PatientID": number, "PatientBirthDate": born, "StudyDate": day}
    dicom = altered_dicom(source, tmp_path / f"{name}.dcm", pixels, StudyInstanceUID=uid, **header)
    (notes := PngImagePlugin.PngInfo()).add_text("Author", name)
    Image.fromarray(pixels).save(png := tmp_path / f"{number}.png", pnginfo=notes)
    box = phantoms[0].views[0].box
    samples = [
        replace(phantoms[0], id=f"{name}-1", patient="", views=(replace(phantoms[0].views[0], image=dicom),)),
        replace(phantoms[0], id=f"={number}", patient=number, views=(View(png, box), View(png, None), View(png, box))),
        replace(phantoms[1], findings=Findings("cystic_or_spongiform", foci="macro+punctate"), level=None, size=None),
        replace(phantoms[2], findings=Findings(), level=Level.TR3, location=None),
    ]
    write_table(table := tmp_path / f"{name}.csv", samples)
    for job in (["import", table, "--reader", name], ["export-labels", out := tmp_path / "out"]):
        assert (result := run_module("stn_viewer.admin", "--home", tmp_path / "home", *job)).returncode == 0
    assert json.loads(result.stdout) == {"version": 1, "nodules": 4, "frozen_nodules": 0, "left_out": {}}

    exported = {content(sample): sample for sample in read_dataset(out).samples}
    assert sorted(exported) == sorted(map(content, samples))
    first, second, *others = (exported[content(sample)] for sample in samples)
    assert first.patient == second.patient not in {sample.patient for sample in others}
    for path in out.rglob("*"):
        written = str(path.relative_to(out)).encode() + (path.read_bytes() if path.is_file() else b"")
        assert not [word for word in (*PLANTED, "phantom-") if word.lower().encode() in written.lower()]
    for sample in (first, second):
        grey = np.asarray(Image.open(sample.views[0].image))
        assert not grey[burned_in].any()
        assert (grey[box.slices] == pixels[box.slices]).all()
    assert [open_scan(sample.views[0].image).synthetic for sample in (first, second)] == [True, False]


def test_only_settled_answers_leave_and_the_version_follows_them(workspace, phantoms, tmp_path):
    partial = replace(phantoms[0], findings=Findings(margin="smooth"), level=None)
    imported(
        workspace,
        tmp_path / "t.csv",
        [replace(partial, id=name, views=phantoms[name in "df"].views) for name in "abcdef"],
    )
    drafted, flagged, unusable, withheld, corrected, _on_the_withheld_image = cases = [
        each.case_id for each in workspace.label_set.cases()
    ]
    suggestion = suggest({"composition": {"mixed": 0.01, "solid": 0.99}}, {}, "model", None, "")
    workspace.label_set.set_opinions(dict.fromkeys(cases, Opinion.of(suggestion)))

    def exported(folder, **options):
        about = export_labels(workspace, tmp_path / folder, **options)
        return about, {sample.id: sample.findings for sample in read_dataset(tmp_path / folder).samples}

    before = exported("1")
    verdicts = {drafted: None, flagged: Verdict.FLAGGED, unusable: Verdict.UNUSABLE, corrected: Verdict.CONFIRMED}
    for case, verdict in verdicts.items():
        opened = workspace.votes.open(case, Kind.READ, blind=False)
        workspace.votes.edit(opened, "edit", opened.draft.with_findings(TR4))
        if verdict:
            workspace.votes.decide(opened, verdict)
        else:
            assert exported("2") == before
    workspace.label_set.withhold(withheld, True)
    about, rows = exported("3")
    assert (about["version"], sum(about["left_out"].values())) == (2, 4)
    assert rows.keys() < before[1].keys()
    assert exported("4", identified=True)[1] == {"a": partial.findings, "e": TR4}
    assert "e,read,1,yes" in (tmp_path / "4/provenance.csv").read_text()
    with pytest.raises(UserError, match="not empty"):
        exported("4")
    with closing(Workspace(tmp_path / "elsewhere")) as other:
        import_labels(other, tmp_path / "t.csv")
        export_labels(other, tmp_path / "5")
    assert before[1].keys().isdisjoint(sample.id for sample in read_dataset(tmp_path / "5").samples)


def test_nothing_of_a_frozen_patient_reaches_training_however_it_arrives(store, phantoms, phantom_set, tmp_path):
    imported(store, tmp_path / "first.csv", phantoms[:1])
    store.label_set.freeze(to_freeze(store.label_set.cases(), 50, set()))

    later = altered_dicom(images(phantoms[1])[0], tmp_path / "later", PatientID="PHANTOM-2", PatientName="")
    study = opened_study(store, [later])
    read = replace(study.nodules[0].read, findings=TR4, location=Location.LEFT).with_typed_sizes([Size(120)])
    study.nodules[0].edit("all", read)
    store.reports.sign(study)
    Image.fromarray(open_scan(images(phantoms[0])[0]).decode(0)).save(copy := tmp_path / "copy.jpg", quality=85)
    by_name, stranger = read_table(phantom_set / "labels.csv")[:2]
    near_copy = replace(phantoms[0], id="copy", patient="", views=(View(copy, phantoms[0].views[0].box),))
    imported(store, tmp_path / "second.csv", [replace(by_name, patient="Phantom-2"), near_copy, stranger])

    assert export_labels(store, out := tmp_path / "out")["frozen_nodules"] == 4
    assert list(map(content, read_dataset(out).samples)) == [content(stranger)]
    assert len(list((out / "images").iterdir())) == 2
    assert len(read_dataset(out / TEST_FOLDER).samples) == store.label_set.frozen_count() == 4


def test_oblong_pixels_leave_square_so_that_the_shape_holds(workspace, phantoms, tmp_path):
    image = altered_dicom(
        images(phantoms[0])[0], tmp_path / "a", SequenceOfUltrasoundRegions=None, PixelAspectRatio=[2, 1]
    )
    imported(workspace, tmp_path / "t.csv", [replace(phantoms[0], views=(View(image, Box(200, 120, 260, 160)),))])
    export_labels(workspace, tmp_path / "out")
    (view,) = read_dataset(tmp_path / "out").samples[0].views
    assert (view.box, open_scan(view.image).rows) == (Box(200, 240, 260, 320), 2 * open_scan(image).rows)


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
    assert all(re.search(cause, line) for cause, line in zip(causes, result.stderr.splitlines()[1:], strict=True))


def test_ddti_comes_back_as_it_went_in_with_its_credit(workspace, real_data, tmp_path):
    (folder := tmp_path / "ddti").mkdir()
    for case in sorted((real_data / "ddti").glob("*.xml"))[::25]:
        for path in (case, *case.parent.glob(f"{case.stem}_*")):
            shutil.copy(path, folder)
    import_labels(workspace, folder)
    assert "Pedraza" in export_labels(workspace, tmp_path / "out")["credit"]
    came, went = (sorted(map(content, read_dataset(each).samples)) for each in (folder, tmp_path / "out"))
    assert came == went
