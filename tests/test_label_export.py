"""What leaves in an export, and what never does."""

import csv
import json
import shutil
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from labelled import TR4, cases, import_labels, import_samples, one_view, opinion, quick_cleaning, vote  # noqa: F401
from named_screens import font, named_screen
from PIL import Image, ImageDraw, PngImagePlugin
from pycocotools.coco import COCO
from sessions import read_study
from support import altered_dicom, images, run_module

from engine.data.formats.export import ExportFormat
from engine.data.groups import fingerprint, signature
from engine.data.outcome import Outcome
from engine.data.sample import View
from engine.data.sources import read_dataset
from engine.data.survey import pixel_digest
from engine.data.table import read_table, write_table
from engine.errors import UserError
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.model_folder.manifest import SEEN_FILE
from engine.tirads import Findings, Level
from stn_viewer.labelling.export import TEST_FOLDER, export_labels
from stn_viewer.labelling.export_tables import write_key
from stn_viewer.labelling.labels import Stage, Verdict
from stn_viewer.labelling.models.training_images import TrainedOn
from stn_viewer.labelling.own_columns import is_plain
from stn_viewer.labelling.store.cleaning import Cleaner
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.store.votes import VoteStore
from stn_viewer.workspace import people
from stn_viewer.workspace.workspace import Workspace

PLANTED = ("Quillfeather", "MRN7734001", "19570203", "20240917", "1.2.826.0.1.999")
quickly = pytest.mark.usefixtures("quick_cleaning")


def content(sample):
    views = [(view.box, view.plane, view.outline, view.no_nodule) for view in sample.views]
    return repr((sample.findings, sample.location, sample.level, sample.size, sample.outcome, views))


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def everything_in(folder):
    files = (str(each.relative_to(folder)).encode() + each.read_bytes() for each in folder.rglob("*.*"))
    return b"".join(files).lower()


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
    box, own = phantoms[0].views[0].box, {"Remark": f"call {name}", "Seen": day, "Age": "52"}
    samples = [
        replace(
            phantoms[0], id=f"{name}-1", patient="", views=(replace(phantoms[0].views[0], image=dicom),), extra=own
        ),
        replace(phantoms[0], id=f"={number}", patient=number, views=(View(png, box), View(png, None), View(png, box))),
        one_view(phantoms[1], findings=Findings("cystic_or_spongiform", foci="macro+punctate"), size=None),
        one_view(phantoms[2], findings=Findings(), level=Level.TR3, location=None, outcome=Outcome.BENIGN),
    ]
    write_table(table := tmp_path / f"{name}.csv", samples)
    for job in (["import", table, "--reader", name], ["export-labels", out := tmp_path / "out"]):
        assert (result := run_module("stn_viewer.admin", "--home", tmp_path / "home", *job)).returncode == 0
    assert json.loads(result.stdout) == {"version": 1, "nodules": 4, "frozen_nodules": 0, "left_out": {}}

    exported = {content(sample): sample for sample in read_dataset(out).samples}
    assert sorted(exported) == sorted(map(content, read_table(table)))
    first, second, *others = (exported[content(sample)] for sample in read_table(table))
    assert first.patient == second.patient not in {sample.patient for sample in others}
    assert not [word for word in (*PLANTED, "phantom-") if word.lower().encode() in everything_in(out)]
    for sample in (first, second):
        grey = np.asarray(Image.open(sample.views[0].image))
        assert not grey[burned_in].any()
        assert (grey[box.slices] == pixels[box.slices]).all()
    scans = [open_scan(sample.views[0].image) for sample in (first, second)]
    assert [scan.synthetic for scan in scans] == [True, False]
    assert scans[0].scale.measure(box) == pytest.approx(open_scan(dicom).scale.measure(box))

    with closing(Workspace(tmp_path / "home")) as workspace:
        write_key(workspace, tmp_path / "key.csv")
        with workspace.transaction() as session:
            logged = [event.action for event in people.events(session)]
    key = {row["pseudonym"]: row["original"] for row in rows(tmp_path / "key.csv")}
    assert {heading: key.get(text, text) for heading, text in first.extra.items()} == own
    assert (key[first.id], key[first.patient], key[first.views[0].image.stem]) == (f"{name}-1", number, dicom.name)
    assert {key[row["reader"]] for row in rows(out / "votes.csv")} == {name}
    assert logged[-2:] == ["exported labels", "exported the key to the pseudonyms"]


def test_writing_in_the_scan_is_removed_or_the_image_withheld_and_a_redaction_holds(workspace, phantoms, tmp_path):
    view = phantoms[0].views[0]
    frame = Frame(open_scan(view.image))
    tissue, box = (
        Image.fromarray(frame.rgb).crop(frame.area_box),
        view.box.shifted(-frame.area_box.x0, -frame.area_box.y0),
    )
    screen = named_screen(tissue, box, ("page", "scan"), 1)
    Image.fromarray(screen.pixels).save(tmp_path / "page.png")
    ImageDraw.Draw(tissue).text(box.centre, "DOE JANE", "white", font("DejaVuSans.ttf", 15), "mm")
    tissue.save(tmp_path / "on.png")
    views = {"page": View(tmp_path / "page.png", screen.nodule), "on": View(tmp_path / "on.png", box)}
    import_samples(workspace, [one_view(phantoms[0], id=name, views=(each,)) for name, each in views.items()])
    redaction = Box(screen.nodule.x0, screen.nodule.y1 + 5, screen.nodule.x1, screen.nodule.y1 + 25)
    Cleaner(workspace).set_redactions(open_scan(tmp_path / "page.png"), [redaction])
    for out in (tmp_path / "first", tmp_path / "remembered"):
        about = export_labels(workspace, out)
        assert (about["de_identified"], about["left_out"]) == (True, {"there is writing on the nodule": 1})
        (image,) = (out / "images").iterdir()
        pixels = open_scan(image).decode(0)
        assert (screen.surviving(pixels), pixels[redaction.slices].any()) == (0, False)
        assert np.array_equal(pixels[screen.nodule.slices], screen.pixels[screen.nodule.slices])


@pytest.mark.parametrize(
    ("heading", "text", "plain"),
    [
        *(("Notes", text, False) for text in ("Jane", "JD", "J D", "王", "2024-01-02", "2.1.24", "1234567", "Dr Low")),
        *((heading, "12", False) for heading in ("PatientID", "birth_month", "Bed No.")),
        ("Age", "93", False),
        *(("Notes", text, True) for text in ("52", "0.4372", "12,5 mm", "F", "yes", "TR4", "Papillary carcinoma")),
    ],
)
def test_only_cells_that_cannot_name_anyone_are_plain(heading, text, plain):
    assert is_plain(heading, text) is plain


@quickly
def test_a_column_that_is_kept_as_it_is_ends_the_claim_to_be_de_identified(workspace, phantoms, tmp_path):
    import_samples(workspace, [one_view(phantoms[0], extra={"Notes": "Quillfeather", "Sex": "F"})])
    vote(workspace, 1, Verdict.FLAGGED, note="Ask Quillfeather")
    export_labels(workspace, tmp_path / "flagged")
    assert b"quill" not in everything_in(tmp_path / "flagged")
    vote(workspace, 1)
    claims = [
        export_labels(workspace, tmp_path / each, kept_columns=[each])["de_identified"] for each in ("Sex", "Notes")
    ]
    assert (claims, b"quill" in everything_in(tmp_path / "Notes")) == ([True, False], True)


@quickly
def test_only_settled_answers_leave_and_the_version_follows_them(workspace, phantoms, tmp_path):
    partial, label_set = replace(phantoms[0], findings=Findings(margin="smooth"), level=None), LabelSet(workspace)
    import_samples(workspace, [replace(partial, id=name, views=phantoms[name in "df"].views) for name in "abcdef"])
    drafted, flagged, unusable, withheld, corrected, _on_the_withheld_image = all_cases = range(1, 7)
    label_set.set_opinions(dict.fromkeys(all_cases, opinion(0.99)))

    def exported(folder, **options):
        about = export_labels(workspace, tmp_path / folder, **options)
        return about, {sample.id: sample.findings for sample in read_dataset(tmp_path / folder).samples}

    before, votes = exported("1"), VoteStore(workspace)
    verdicts = {drafted: None, flagged: Verdict.FLAGGED, unusable: Verdict.UNUSABLE, corrected: Verdict.CONFIRMED}
    for case, verdict in verdicts.items():
        votes.edit(opened := votes.open(case), "edit", opened.draft.with_findings(TR4))
        if verdict:
            votes.decide(opened, verdict)
        else:
            assert exported("2") == before
    label_set.withhold(withheld, True)
    about, found = exported("3")
    assert (about["version"], sum(about["left_out"].values())) == (2, 4)
    assert found.keys() < before[1].keys()
    assert exported("4", identified=True)[1] == {"a": partial.findings, "e": TR4}
    assert "e,read,1,yes" in (tmp_path / "4/provenance.csv").read_text()
    own = [(row["id"], row["verdict"]) for row in rows(tmp_path / "4/votes.csv") if row["reader"] == "reader"]
    assert own == [("b", "flagged"), ("c", "unusable"), ("e", "confirmed")]
    with pytest.raises(UserError, match="not empty"):
        exported("4")
    with closing(Workspace(tmp_path / "elsewhere")) as other:
        import_labels(other, tmp_path / "t.csv")
        export_labels(other, tmp_path / "5")
    assert before[1].keys().isdisjoint(sample.id for sample in read_dataset(tmp_path / "5").samples)


@quickly
@pytest.mark.parametrize("kind", [None, *ExportFormat])
def test_each_export_comes_back_unchanged_and_adds_no_copies(workspace, phantoms, tmp_path, kind):
    view = phantoms[0].views[0]
    (x0, y0, x1, y1), (x, y) = map(float, view.box), view.box.centre
    outlined = replace(view, outline=((x0, y), (x, y0), (x1, y), (x, y1)))
    normal = one_view(phantoms[1], findings=Findings(), size=None, location=None, outcome=None)
    samples = [
        one_view(phantoms[0], views=(outlined,), outcome=Outcome.MALIGNANT, extra={"labelled_by": "model"}),
        replace(normal, views=(View(normal.views[0].image, None, no_nodule=True),)),
        one_view(phantoms[2]),
    ]
    import_samples(workspace, samples)
    LabelSet(workspace).freeze(cases(workspace)[2:])
    about = export_labels(workspace, out := tmp_path / "out", kind=kind)
    assert (about["model_labelled"], about["frozen_nodules"], "model-labelled" in about["credit"]) == (1, 1, True)
    assert sorted(map(content, read_dataset(out).samples)) == sorted(map(content, samples[:2]))
    if kind is ExportFormat.COCO:
        coco = COCO(out / "annotations/instances_default.json")
        assert (len(coco.imgs), [each["bbox"][:2] for each in coco.anns.values()]) == (2, [[x0, y0]])
        assert any(name.endswith(".json") for name in zipfile.ZipFile(out / f"{TEST_FOLDER}.zip").namelist())
    with closing(Workspace(tmp_path / "elsewhere")) as other:
        import_labels(other, out)
        (boxed,) = (case for case in cases(other) if case.label.has_box)
        assert (boxed.model_labelled, boxed.label, boxed.outcome) == (True, cases(workspace)[0].label, "malignant")
        assert boxed.views[0].image.open().scan.scale.measure(view.box) == pytest.approx(
            open_scan(view.image).scale.measure(view.box)
        )
    before = [case.label for case in cases(workspace)]
    assert import_labels(workspace, out, "back").added == 0
    assert [case.label for case in cases(workspace)] == before


@quickly
def test_nothing_of_a_frozen_patient_reaches_training_however_it_arrives(store, phantoms, phantom_set, tmp_path):
    import_samples(store, phantoms[:1])
    LabelSet(store).freeze_share(50, lambda _: False)
    later = altered_dicom(images(phantoms[1])[0], tmp_path / "later", PatientID="PHANTOM-2", PatientName="")
    read_study(store, [later], sign=True)
    Image.fromarray(open_scan(images(phantoms[0])[0]).decode(0)).save(copy := tmp_path / "copy.jpg", quality=85)
    by_name, stranger = read_table(phantom_set / "labels.csv")[:2]
    near_copy = replace(phantoms[0], id="copy", patient="", views=(View(copy, phantoms[0].views[0].box),))
    import_samples(store, [replace(by_name, patient="Phantom-2"), near_copy, stranger])

    assert export_labels(store, out := tmp_path / "out")["frozen_nodules"] == 4
    assert list(map(content, read_dataset(out).samples)) == [content(stranger)]
    assert len(list((out / "images").iterdir())) == 2
    assert len(read_dataset(out / TEST_FOLDER).samples) == LabelSet(store).frozen_count() == 4


def test_a_model_that_trained_on_an_export_is_known_to_have_seen_the_originals(workspace, phantoms, tmp_path):
    import_samples(workspace, [one_view(phantoms[0])])
    Cleaner(workspace).set_redactions(open_scan(images(phantoms[0])[0]), [Box(60, 50, 200, 70)])
    export_labels(workspace, tmp_path / "out")
    exported = Frame(open_scan(next((tmp_path / "out/images").iterdir())))
    with closing(Workspace(tmp_path / "elsewhere")) as other:
        import_samples(other, map(one_view, phantoms))
        assert pixel_digest(exported.rgb) not in cases(other)[0].digests
        (tmp_path / SEEN_FILE).write_text(f"{pixel_digest(exported.rgb)} {signature(fingerprint(exported))}\n")
        assert list(map(TrainedOn(tmp_path), cases(other))) == [True, False, False]
    (tmp_path / SEEN_FILE).write_text(pixel_digest(exported.rgb))  # as the first release's model folders have it
    assert TrainedOn(tmp_path)(cases(workspace)[0])


@quickly
def test_oblong_pixels_leave_square_so_that_the_shape_holds(workspace, phantoms, tmp_path):
    image = altered_dicom(
        images(phantoms[0])[0], tmp_path / "a", SequenceOfUltrasoundRegions=None, PixelAspectRatio=[2, 1]
    )
    corners = ((200, 140), (230, 120), (260, 160))
    import_samples(workspace, [replace(phantoms[0], views=(View(image, Box(200, 120, 260, 160), outline=corners),))])
    export_labels(workspace, tmp_path / "out")
    (view,) = read_dataset(tmp_path / "out").samples[0].views
    assert (view.box, open_scan(view.image).rows) == (Box(200, 240, 260, 320), 2 * open_scan(image).rows)
    assert view.outline == tuple((x, 2 * y) for x, y in corners)
    import_labels(workspace, tmp_path / "out", "back")
    assert (cases(workspace)[0].stage, cases(workspace)[0].label.marking(0).outline) == (Stage.WAITING, corners)


@quickly
def test_ddti_comes_back_as_it_went_in_with_its_credit(workspace, real_data, tmp_path):
    (folder := tmp_path / "ddti").mkdir()
    for case in sorted((real_data / "ddti").glob("*.xml"))[::50]:
        for path in (case, *case.parent.glob(f"{case.stem}_*")):
            shutil.copy(path, folder)
    import_labels(workspace, folder)
    assert "Pedraza" in export_labels(workspace, tmp_path / "out")["credit"]
    came, went = (sorted(map(content, read_dataset(each).samples)) for each in (folder, tmp_path / "out"))
    assert came == went


@quickly
def test_the_first_releases_workspace_exports_the_same_labels(real_data, tmp_path):
    zipfile.ZipFile(real_data / "released/workspace-0004.zip").extractall(tmp_path / "home")
    with closing(Workspace(tmp_path / "home")) as workspace:
        about = export_labels(workspace, tmp_path / "out")
        (flagged,) = (vote for own in LabelSet(workspace).votes().values() for vote in own if vote.verdict == "flagged")
    assert rows(tmp_path / "out/labels.csv") == rows(real_data / "released/labels.csv")
    assert (about["left_out"], flagged.note[:9]) == ({"flagged, or its readers differ": 1}, "Addendum:")
