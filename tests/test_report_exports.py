import json
import subprocess
from contextlib import closing
from dataclasses import replace

import highdicom
import pydicom
import pytest
from PIL import Image
from reporter import Reporter
from sessions import TR5
from support import altered_dicom, dicom_errors, images, program

from engine.assembly.records import Pole
from engine.errors import Problems
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.tirads import Feature, Location
from engine.tirads.systems import RiskSystem
from stn_viewer.reading.finding import Kind
from stn_viewer.reporting.bundle import export_all
from stn_viewer.reporting.settings import ReportSettings
from stn_viewer.workspace.workspace import Workspace

BOX = Box(8, 10, 60, 50)
pytestmark = pytest.mark.usefixtures("qapp")


@pytest.fixture
def user(workspace):
    with Reporter(workspace) as reporter:
        yield reporter


def read_boxed(user, paths):
    user.open(paths)
    user.read_nodule(TR5, "12 x 8 x 14", Location.LEFT)
    for plane in user.session.finding.views:
        user.box(BOX, plane)


def exported(user, folder):
    problems = Problems()
    written = list(export_all(user.workspace, folder, problems))
    problems.raise_any()
    return written[-1]


def pdf_text(bundle, *options):
    command = [program("pdftotext"), *options, bundle / "report.pdf", "-"]
    return " ".join(subprocess.check_output(command, encoding="utf-8").split())


def test_the_sr_is_verified_and_coded_and_keeps_the_referrer_and_issuer(user, phantoms, tmp_path):
    header = {"ReferringPhysicianName": "Roe^Ann", "IssuerOfPatientID": "CLINIC"}
    paths = [altered_dicom(path, tmp_path / path.name, **header) for path in images(phantoms[0])]
    read_boxed(user, paths)
    signed, bundle = user.signed(), exported(user, tmp_path / "out")
    report = highdicom.sr.srread(bundle / "report.dcm")
    groups = report.content.get_planar_roi_measurement_groups()
    assert {group.tracking_uid for group in groups} == {user.session.finding.lesion}
    sizes = [{each.name.meaning: each.value for each in group.get_measurements()} for group in groups]
    assert sizes == [{"Width": 12, "Depth": 8}, {"Length": 14}]
    assert groups[0].roi.value[[0, 2]].ravel().tolist() == list(BOX)
    assert [group.roi.ContentSequence[0].referenced_sop_instance_uid for group in groups] == [
        open_scan(path).instance_uid for path in paths
    ]
    coded = {each.name.value: each.value.value for each in groups[0].get_qualitative_evaluations()}
    assert {"RID50503": "RID50508", "RID5738": "RID5741", "foci": "RID50571"}.items() <= coded.items()
    assert report.VerificationFlag == "VERIFIED"
    assert report.VerifyingObserverSequence[0].VerificationDateTime.startswith(f"{signed.signed_at:%Y%m%d%H%M%S}")
    for each in map(pydicom.dcmread, bundle.glob("*.dcm")):
        assert (each.IssuerOfPatientID, each.ReferringPhysicianName) == ("CLINIC", "Roe^Ann")
        assert each.StudyInstanceUID == report.StudyInstanceUID
    assert pydicom.dcmread(bundle / "image-1.dcm").Laterality == "L"
    assert json.loads((bundle / "report.fhir.json").read_bytes())["conclusion"] == signed.impression
    pdf = pydicom.dcmread(bundle / "report-pdf.dcm").EncapsulatedDocument
    assert pdf.startswith((bundle / "report.pdf").read_bytes())


def test_an_amendment_is_on_page_one_and_its_sr_replaces_the_first(user, phantoms, tmp_path, monkeypatch):
    user.reporting.save_settings(ReportSettings(letterhead="Example Clinic\n1 High Street"))
    read_boxed(user, images(phantoms[0]))
    user.history.type_outside_scan("2020-03-04 9x7x11")
    user.signed()
    first = pydicom.dcmread(exported(user, tmp_path) / "report.dcm")
    user.reporting.amend()
    user.editor.choose(Feature.FOCI, "none")
    user.signed("The foci were artefact.")
    monkeypatch.delattr(RiskSystem, "assess")  # an export scores nothing again
    bundle = exported(user, tmp_path)
    second = pydicom.dcmread(bundle / "report.dcm")
    (replaced,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert replaced.ReferencedSOPInstanceUID == first.SOPInstanceUID != second.SOPInstanceUID
    assert "RID50507" in {each.value for each in second.iterall() if each.keyword == "CodeValue"}
    page = pdf_text(bundle, "-l", "1")
    order = ["Example Clinic", "The foci were artefact.", "Impression", "Earlier", "Indication"]
    assert sorted(order, key=page.index) == order
    assert [error for path in bundle.glob("*.dcm") for error in dicom_errors(path)] == []


@pytest.mark.parametrize("case", ["png", "isthmus", "normal", "no views", "bare header", "cine", "whole neck"])
def test_every_dicom_that_we_write_is_valid(user, phantoms, tmp_path, case):
    path = images(phantoms[0])[0]
    if case == "png":
        Image.fromarray(open_scan(path).decode(0)).save(path := tmp_path / "a.png")
    elif case == "bare header":
        lacking = dict.fromkeys(["PatientID", "PatientBirthDate", "StudyTime", "SeriesInstanceUID"])
        path = altered_dicom(path, tmp_path / "a", PatientName="Solo", ReferringPhysicianName="Roe", **lacking)
    elif case == "cine":
        frames = open_scan(path).decode(0)[None, ..., 0].repeat(3, axis=0)
        path = altered_dicom(path, tmp_path / "a", frames, SOPClassUID=pydicom.uid.UltrasoundMultiFrameImageStorage)
    read_boxed(user, [path])
    if case == "isthmus":
        user.editor.set_location(Location.ISTHMUS)
    elif case == "normal":
        user.editor.discard()
    elif case == "no views":
        user.editor.set("views", transverse=None)
    elif case == "cine":
        user.editor.set("frame", transverse=replace(user.session.finding.transverse, frame=2))
    elif case == "whole neck":
        user.reporting.save_settings(ReportSettings(system="ata", letterhead="Ü\\" * 60))
        user.editor.answer("micro", "yes")
        user.editor.set("pole", pole=Pole.UPPER)
        user.add_node("echogenic_hilum")
        user.box(BOX, Plane.TRANSVERSE)
        for kind in (Kind.BED, Kind.PARATHYROID):
            user.editor.add(kind)
            user.editor.set_location(Location.RIGHT)
    user.signed()
    bundle = exported(user, tmp_path / "out")
    assert [error for each in bundle.glob("*.dcm") for error in dicom_errors(each)] == []
    if case == "cine":
        report = pydicom.dcmread(bundle / "report.dcm")
        assert [each.value for each in report.iterall() if each.keyword == "ReferencedFrameNumber"] == [3]


def test_reports_on_real_headers_are_valid(real_data, tmp_path):
    for path in [*(real_data / "dicom").glob("*.dcm"), *(real_data / "dicom/other").glob("chr[GHA]*.dcm")]:
        with closing(Workspace(tmp_path / path.stem, "reader")) as workspace, Reporter(workspace) as user:
            user.open([path])
            user.read_nodule(TR5)
            user.signed()
            bundle = exported(user, tmp_path / "out")
        # One scanner's own UIDs have an illegal root, and a report must still refer to them.
        errors = [error for each in bundle.glob("*.dcm") for error in dicom_errors(each) if '"999.999.' not in error]
        assert errors == [], path.name
        report = pydicom.dcmread(bundle / "report.dcm")
        assert str(report.PatientName).rstrip("^") == open_scan(path).identity.name
        assert pydicom.dcmread(path).SOPClassUID in {each.value for each in report.iterall() if each.VR == "UI"}


def test_names_and_notes_stay_text_in_every_form(user, phantoms, tmp_path):
    name, note = "<b>Ωmega</b>^O'Neil & co", "=1+1 <img src=x> {gland} Юля"
    header = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": name, "PatientID": "../x"}
    read_boxed(user, [altered_dicom(images(phantoms[0])[0], tmp_path / "a", **header)])
    user.append("gland", note)
    user.signed()
    bundle = exported(user, tmp_path / "out")
    assert bundle.parent == tmp_path / "out"
    comment = pydicom.dcmread(bundle / "report.dcm").ContentSequence[-1].TextValue
    for text in (pdf_text(bundle), comment, (bundle / "report.txt").read_text(encoding="utf-8")):
        for phrase in ("<b>Ωmega</b>, O'Neil & co", note, "not a cleared medical device"):
            assert phrase in " ".join(text.split())
    assert "Nodule 1, transverse" in pdf_text(bundle)


def test_a_report_whose_image_has_changed_is_refused_and_the_rest_are_exported(user, phantoms, tmp_path):
    for sample in phantoms[:2]:
        read_boxed(user, images(sample))
        user.signed()
        if sample is phantoms[0]:
            path = next(iter(user.study.images.values())).path
            path.write_bytes(path.read_bytes()[:-1] + b"\x55")
    problems = Problems()
    assert list(export_all(user.workspace, tmp_path / "out", problems)) == list((tmp_path / "out").iterdir()) != []
    assert ["not the one that was signed" in each for each in problems.found] == [True]
