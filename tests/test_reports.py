import subprocess
from contextlib import closing
from dataclasses import replace

import highdicom
import pydicom
import pytest
from PIL import Image
from support import altered_dicom, dicom_errors, images, opened_study, program, run_module, transverse_picture

from engine.errors import UserError
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.tirads import Advice, Feature, Findings, Location, parse_sizes
from stn_viewer.reading.follow_up import follow_up
from stn_viewer.reading.read import BIOPSY_RESULTS, Read
from stn_viewer.reading.signing import blockers
from stn_viewer.reading.study import Notes
from stn_viewer.reporting.bundle import write_bundle
from stn_viewer.reporting.dicom.structured_report import dicom_objects
from stn_viewer.reporting.text import report_text
from stn_viewer.reporting.wording import compose
from stn_viewer.workspace.workspace import Workspace

TR3 = Findings("solid", "isoechoic", "wider_than_tall", "smooth", "none")
TR4 = replace(TR3, echogenicity="hypoechoic")
TR5 = replace(TR4, margin="lobulated_or_irregular", foci="macro+punctate")
BOX = Box(8, 10, 60, 50)


def answered(read, findings=TR4, sizes="12 x 8 x 14", **fields):
    for plane in read.views:
        read = read.with_box(plane, BOX)
    return replace(read, findings=findings, location=Location.LEFT, **fields).with_typed_sizes(parse_sizes(sizes))


def read_study(workspace, paths, *nodules):
    """Each nodule is the arguments of `answered`."""
    study = opened_study(workspace, paths)
    for _ in nodules[1:]:
        workspace.add_nodule(study.summary.study_id, Read())
    study = workspace.open(study.summary.study_id)
    for nodule, options in zip(study.nodules, nodules, strict=False):
        nodule.edit("read", answered(nodule.read, **options))
    return study


def signed_bundle(workspace, study, folder, addenda=()):
    workspace.reports.sign(study)
    for text in addenda:
        workspace.reports.add_addendum(study, text)
    return write_bundle(workspace.document(workspace.report_id(study)), folder)


def impression(study):
    return compose(study)[0][-1].lines


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda read: replace(read, location=None), "no answer for location"),
        (lambda read: replace(read, findings=replace(TR4, margin=None)), "no answer for margin"),
        (lambda read: replace(read, findings=replace(TR4, echogenicity="anechoic")), "only to cystic"),
        (lambda read: replace(read, sizes=()), "needs a size"),
        (lambda read: replace(read, sizes=read.sizes[:2]), "there is no length"),
        (
            lambda read: replace(read, sizes=read.sizes[:2]).with_box(Plane.LONGITUDINAL, Box(50, 50, 90, 90)),
            "estimate",
        ),
        (lambda read: replace(read, override=Advice.FNA, override_reason=" "), "without a reason"),
        (lambda read: read.with_answer(Feature.SHAPE, "taller_than_wide"), "12 mm wide and 8 mm deep"),
        (lambda read: Read(), "blank"),
    ],
)
def test_what_blocks_signing_says_why(workspace, phantoms, change, cause):
    study = read_study(workspace, images(phantoms[0]), {})
    assert blockers(study) == []
    study.nodules[0].edit("spoil", change(study.nodules[0].read))
    with pytest.raises(UserError, match=f"Nodule 1: .*{cause}"):
        workspace.reports.sign(study)
    assert workspace.signed_reports() == []


def test_a_signed_study_is_locked_and_takes_addenda(workspace, phantoms):
    study = read_study(workspace, images(phantoms[0]), {})
    stale = workspace.open(study_id := study.summary.study_id)
    workspace.reports.sign(study)
    signed = study.signed
    assert (signed.reader, len(signed.image_hashes), signed.rules[:3]) == ("reader", 2, "ACR")
    for attempt in (
        stale.nodules[0].undo,
        lambda: workspace.reports.save_notes(stale, Notes(gland="late")),
        lambda: workspace.add_nodule(study_id, Read()),
        lambda: workspace.reports.sign(stale),
    ):
        with pytest.raises(UserError, match="signed"):
            attempt()
    workspace.reports.add_addendum(study, "The nodule is on the right.")
    again = workspace.open(study_id)
    assert (again.signed, again.nodules[0].read) == (signed, study.nodules[0].read)
    text = report_text(again.signed, again.addenda)
    assert text.index("has 1 addendum") < text.index("IMPRESSION") < text.index("on the right")


def test_what_another_window_changed_is_never_signed_unseen(workspace, phantoms):
    study = read_study(workspace, images(phantoms[0]), {})
    other = workspace.open(study.summary.study_id).nodules[0]
    other.edit("answers", replace(other.read, findings=TR5))
    with pytest.raises(UserError, match="another window"):
        workspace.reports.sign(study)


def test_nodules_are_ranked_and_at_most_two_are_biopsied(workspace, phantoms):
    study = read_study(
        workspace,
        images(phantoms[0]),
        {"findings": TR3, "sizes": "30"},
        {"sizes": "14.5"},
        {"sizes": "22"},
        {"findings": TR5, "sizes": "25", "biopsy": BIOPSY_RESULTS[1]},
        {"findings": TR5, "sizes": "6", "override": Advice.NONE, "override_reason": "frail"},
    )
    sections, nodules = compose(study)
    assert [(each.number, each.advice) for each in nodules] == [
        (4, "cytology"),
        (5, "none"),
        (3, "fna"),
        (2, "fna"),
        (1, "follow"),
    ]
    assert [section.heading for section in sections] == ["Nodule 4", "Nodule 5", "Nodule 3", "Nodule 2", "Impression"]
    assert "reader's decision: frail. ACR's advice: Follow up" in impression(study)[1]
    assert impression(study)[3] == "Nodule 2, left lobe, 15 mm: TR4. FNA (15 mm or more)."
    assert f"Follow up. Next scan due {study.summary.identity.study_date.year + 1}-" in impression(study)[4]
    courses = [follow_up(study, each.number, each.read) for each in study.nodules]
    assert [str(each.due) in impression(study)[4] for each in courses if each.passed_over] == [True]


@pytest.mark.parametrize(
    ("earlier", "now", "expected"),
    [
        ([("20250101", {"sizes": "10 x 6 x 11"})], {}, ["20% and 2 mm", "It has grown", "due 2027-01-01"]),
        ([("20250101", {"sizes": "14"})], {}, ["cannot be judged", "due 2027-01-01"]),
        (
            [("20250101", {"findings": TR3, "sizes": "6 x 6 x 6"})],
            {"sizes": "6 x 6 x 6"},
            ["rescan in a year", "due 2027-01-01"],
        ),
        ([("20230101", {}), ("20250101", {})], {}, ["no significant growth", "due 2028-01-01"]),
        ([("20210101", {}), ("20240101", {})], {}, ["follow-up can stop"]),
        ([("20210101", {"sizes": "7 x 5 x 9"}), ("20250101", {})], {}, ["due 2027-01-01"]),
    ],
)
def test_growth_and_the_next_due_date(workspace, phantoms, tmp_path, earlier, now, expected):
    link = None
    for day, options in [*earlier, ("20260101", now)]:
        path = altered_dicom(images(phantoms[0])[0], tmp_path / day, StudyDate=day, StudyInstanceUID=f"1.{day}")
        study = read_study(workspace, [path], options | {"prior_nodule_id": link})
        assert len(study.priors) == [each for each, _ in [*earlier, ("20260101", now)]].index(day)
        link = study.nodules[0].nodule_id
    text = " ".join(line for section in compose(study)[0] for line in section.lines)
    assert [phrase for phrase in expected if phrase not in text] == []


def test_priors_are_the_same_patients_and_a_colleagues_count_once_signed(workspace, phantoms, tmp_path):
    old = [
        altered_dicom(images(each)[0], tmp_path / each.id, StudyDate="20200101", StudyInstanceUID=f"1.{n}")
        for n, each in enumerate(phantoms)
    ]
    read_study(workspace, old[1:2], {})
    with closing(Workspace(workspace.home, "colleague")) as colleague:
        theirs = read_study(colleague, old[:1], {})
        assert opened_study(workspace, images(phantoms[0])).priors == {}
        colleague.reports.sign(theirs)
    assert list(opened_study(workspace, images(phantoms[0])).priors) == [theirs.nodules[0].nodule_id]


def test_the_sr_holds_the_boxes_sizes_and_features_under_one_tracking_uid(qapp, workspace, phantoms, tmp_path):
    bundle = signed_bundle(workspace, read_study(workspace, images(phantoms[0]), {"findings": TR5}), tmp_path)
    report = highdicom.sr.srread(bundle / "report.dcm")
    groups = report.content.get_planar_roi_measurement_groups()
    assert len({group.tracking_uid for group in groups}) == 1
    sizes = [{each.name.meaning: each.value for each in group.get_measurements()} for group in groups]
    assert sizes == [{"Width": 12, "Depth": 8}, {"Length": 14}]
    assert groups[0].roi.value[[0, 2]].ravel().tolist() == list(BOX)
    assert [group.roi.ContentSequence[0].referenced_sop_instance_uid for group in groups] == [
        open_scan(image).instance_uid for image in images(phantoms[0])
    ]
    assert {"macro", "punctate", "TR5", "advice_fna"} <= {
        each.value.value for each in groups[0].get_qualitative_evaluations()
    }
    key = pydicom.dcmread(bundle / "image-1.dcm")
    assert (key.Laterality, key.StudyInstanceUID, key.PatientID) == ("L", report.StudyInstanceUID, "PHANTOM-2")


def test_an_amended_sr_names_the_one_that_it_replaces(qapp, workspace, phantoms):
    study = read_study(workspace, images(phantoms[0]), {"findings": TR5})
    workspace.reports.sign(study)
    first = dicom_objects(workspace.document(workspace.report_id(study)))[-1]
    workspace.reports.add_addendum(study, "The nodule is on the right.")
    second = dicom_objects(workspace.document(workspace.report_id(study)))[-1]
    (replaced,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert replaced.ReferencedSOPInstanceUID == first.SOPInstanceUID != second.SOPInstanceUID
    assert "PredecessorDocumentsSequence" not in first


@pytest.mark.parametrize("case", ["pair", "png", "isthmus", "no nodule", "no views", "bare header", "cine", "amended"])
def test_every_dicom_that_we_write_is_valid(qapp, workspace, phantoms, tmp_path, case):
    paths = images(phantoms[0])
    if case == "png":
        Image.fromarray(open_scan(paths[0]).decode(0)).save(paths := tmp_path / "a.png")
    elif case == "bare header":
        paths = altered_dicom(
            paths[0],
            tmp_path / "a",
            PatientID=None,
            PatientBirthDate=None,
            StudyTime=None,
            SeriesInstanceUID=None,
            PatientName="Solo",
        )
    elif case == "cine":
        frames = open_scan(paths[0]).decode(0)[None, ..., 0].repeat(3, axis=0)
        paths = altered_dicom(
            paths[0], tmp_path / "a", frames, SOPClassUID=pydicom.uid.UltrasoundMultiFrameImageStorage
        )
    study = read_study(workspace, paths if isinstance(paths, list) else [paths], {"findings": TR5})
    nodule = study.nodules[0]
    changes = {
        "isthmus": {"location": Location.ISTHMUS},
        "no nodule": {"removed": True},
        "no views": {"transverse": None, "longitudinal": None},
        "cine": {"transverse": replace(nodule.read.transverse, frame=2)},
    }
    nodule.edit(case, replace(nodule.read, **changes.get(case, {})))
    bundle = signed_bundle(workspace, study, tmp_path, ["One.", "Two."] if case == "amended" else ())
    written = [bundle / "report.dcm", *bundle.glob("image-*.dcm"), images(phantoms[0])[0]]
    assert [error for path in written for error in dicom_errors(path)] == []
    if case == "cine":
        assert [
            each.value for each in pydicom.dcmread(written[0]).iterall() if each.keyword == "ReferencedFrameNumber"
        ] == [3]
    if case == "no nodule":
        assert "No thyroid nodule" in (bundle / "report.txt").read_text(encoding="utf-8")


def test_reports_on_real_headers_are_valid(qapp, real_data, tmp_path):
    files = [*(real_data / "dicom").glob("*.dcm"), *(real_data / "dicom/other").glob("chr[GHA]*.dcm")]
    for path in files:
        with closing(Workspace(tmp_path / path.stem)) as workspace:
            bundle = signed_bundle(workspace, read_study(workspace, [path], {}), tmp_path / "out")
        # One scanner's own UIDs have an illegal root, and a report must still refer to them.
        errors = [error for each in bundle.glob("*.dcm") for error in dicom_errors(each) if '"999.999.' not in error]
        assert errors == [], path.name
        report = pydicom.dcmread(bundle / "report.dcm")
        assert str(report.PatientName).rstrip("^") == open_scan(path).identity.name
        assert pydicom.dcmread(path).SOPClassUID in {each.value for each in report.iterall() if each.VR == "UI"}


def test_names_and_notes_stay_text_in_every_form(workspace, phantoms, tmp_path):
    name, note = "<b>Ωmega</b>^O'Neil & co", "=1+1 <img src=x> Юля"
    odd = altered_dicom(
        images(phantoms[0])[0], tmp_path / "a", SpecificCharacterSet="ISO_IR 192", PatientName=name, PatientID="../x"
    )
    study = read_study(workspace, [odd], {})
    workspace.reports.save_notes(study, Notes(right_lobe=tuple(parse_sizes("20 x 15 x 50")), gland=note))
    workspace.reports.sign(study)
    arguments = "--home", workspace.home, "export-reports", tmp_path / "out"
    assert run_module("stn_viewer.admin", *arguments).returncode == 0
    (bundle,) = (tmp_path / "out").iterdir()
    pdf = subprocess.check_output([program("pdftotext"), "-layout", bundle / "report.pdf", "-"], encoding="utf-8")
    comment = pydicom.dcmread(bundle / "report.dcm").ContentSequence[-1].TextValue
    for text in (pdf, comment, (bundle / "report.txt").read_text(encoding="utf-8")):
        for phrase in ("<b>Ωmega</b>, O'Neil & co", note, "20 x 15 x 50 mm, 7.9 mL", "not a cleared medical device"):
            assert phrase in " ".join(text.split())
    assert "Nodule 1, transverse" in " ".join(pdf.split())


def test_an_image_that_changed_after_signing_is_not_exported(qapp, workspace, phantoms, tmp_path):
    study = read_study(workspace, images(phantoms[0]), {})
    path = transverse_picture(study.nodules[0]).path
    path.write_bytes(path.read_bytes()[:-1] + b"\x55")
    with pytest.raises(UserError, match="not the one that was signed"):
        signed_bundle(workspace, study, tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []
