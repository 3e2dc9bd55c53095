import random
import subprocess
import sys
from contextlib import contextmanager

import pytest
from filed_studies import JANE, bring, listed, names_in, notices, opened, tiny_dicom, write_study
from orthanc import listening, running_orthanc
from PIL import Image
from pydicom import Dataset, dcmread, uid
from reporter import Reporter
from scanner_study import made_up_study
from servers import Ris, push, settings_for, web_settings
from sessions import TR4
from support import dicom_errors, free_port, program, run_module, wait

from engine.assembly.records import Axis
from engine.assets import starter_folder
from engine.errors import UserError
from engine.tirads import Feature
from stn_viewer.reading.sessions.offers import Offers
from stn_viewer.reporting.outbox import Outbox
from stn_viewer.reporting.ris.settings import RisSettings, save_ris_settings
from stn_viewer.studies.pacs.client import FoundStudy, connect
from stn_viewer.studies.pacs.settings import save_settings
from stn_viewer.studies.prepared import load_prepared
from stn_viewer.studies.rearranging import Rearranger
from stn_viewer.studies.records import Status
from stn_viewer.workflow.preparation import Preparation
from stn_viewer.workflow.sending import send_waiting
from stn_viewer.workflow.service.settings import Listen, load_service_settings
from stn_viewer.workflow.service.sources import Pushes, WatchedFolder
from stn_viewer.workflow.waited_model import WaitedModel
from stn_viewer.workspace.archive import archived_files
from stn_viewer.workspace.verification import verify

RECEIVER = """
quiet_seconds = 1
[listen]
address = "127.0.0.1"
port = {port}
senders = [{{ title = "SCANNER", host = "127.0.0.1" }}]
"""


@pytest.fixture(scope="module")
def scanned():
    return made_up_study(seed=1, nodules=1, lobes=False)


@contextmanager
def serving(home, port):
    """With no encoder, since loading the model would take most of the time."""
    (home / "receiver.toml").write_text(RECEIVER.format(port=port))
    command = [
        sys.executable,
        "-m",
        "stn_viewer.admin",
        f"--home={home}",
        "serve",
        f"--encoder-weights={home / 'none'}",
    ]
    with (home.parent / "log").open("a") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            wait(lambda: listening(port) or process.poll() is not None)
            assert process.poll() is None, (home.parent / "log").read_text()
            yield process
        finally:
            process.kill()


def prepared(workspace, study_id):
    with workspace.transaction() as session:
        return load_prepared(session, study_id)


def held_by(settings, identity, folder):
    folder.mkdir()
    connect(settings).retrieve(FoundStudy(identity), folder)
    return {dcmread(path).SOPClassUID: path for path in folder.iterdir()}


def test_a_study_is_pushed_prepared_signed_and_reaches_two_archives_and_the_ris(workspace, scanned, tmp_path, qapp):
    port, archive_port, web_port = free_port(), free_port(), free_port()
    scanned.write(folder := tmp_path / "in", **JANE, StudyDate="20260101", AccessionNumber="A1")
    save_settings(workspace.home, dimse := settings_for(archive_port, send_on_signing=True))
    with running_orthanc(tmp_path / "orthanc", archive_port), Ris() as ris, Reporter(workspace) as user:
        save_ris_settings(workspace.home, RisSettings(host="127.0.0.1", port=ris.port, send_pdf=True))
        push(archive_port, [tiny_dicom("prior", day="20250101", StudyDescription="Thyroid", **JANE)])
        with serving(workspace.home, port):
            sending = [program("/usr/bin/storescu"), "-aet", "SCANNER", "-aec", "STNVIEWER", "127.0.0.1", str(port)]
            subprocess.run([*sending, *folder.iterdir()], check=True)
            wait(lambda: len(listed(workspace, "h1")) == 2 and listed(workspace, "2025")[0].summary.status == "unread")
            (study_id,) = (each.summary.study_id for each in listed(workspace))
            wait(lambda: len(names_in(workspace, study_id)) == len(scanned.screens) and prepared(workspace, study_id))
            offers = Offers(user.session)
            assert len(user.open(study_id).other_studies) == 1
            offers.take(offers.waiting[0])
            for feature, value in zip(Feature, TR4, strict=True):
                user.editor.answer(feature, value)
            report = user.signed()
            wait(lambda: not Outbox(workspace).waiting())
        measured = sorted(size.tenths / 10 for size in report.lesions[0].sizes.values())
        assert measured == pytest.approx(sorted(scanned.nodules[0].size_mm.values()), abs=0.11)
        (message,) = ris.messages
        assert (message["OBR.18"], report.impression.splitlines()[0] in str(message)) == ("A1", True)
        by_dimse = held_by(dimse, report.identity, tmp_path / "dimse")
    save_ris_settings(workspace.home, None)
    save_settings(workspace.home, web := web_settings(web_port))
    with running_orthanc(tmp_path / "second", free_port(), web_port=web_port):
        for _ in range(2):
            Outbox(workspace).send(user.study.versions[0].report_id)
            assert send_waiting(workspace, connect) == [""]
        by_web = held_by(web, report.identity, tmp_path / "web")
    for held in (by_dimse, by_web):
        assert held.keys() == {uid.ComprehensiveSRStorage, uid.EncapsulatedPDFStorage, uid.SecondaryCaptureImageStorage}
        assert dicom_errors(held[uid.ComprehensiveSRStorage]) == []
    assert len(list((tmp_path / "web").iterdir())) == len(list((tmp_path / "dimse").iterdir()))
    assert not any(secret in (tmp_path / "log").read_text() for secret in ("DOE", "H1", "1970"))


def test_killing_the_service_at_random_loses_and_doubles_nothing(workspace):
    """What was acknowledged is never sent again, and what was not is."""
    chance, port = random.Random(1), free_port()
    unsent = [tiny_dicom(f"i{n}", f"1.2.{n % 4}", **JANE | {"PatientID": f"H{n % 4}"}) for n in range(60)]

    def send(count):
        statuses = push(port, unsent[:count], "SCANNER", "STNVIEWER")
        unsent[:count] = [each for each, status in zip(unsent, statuses, strict=False) if status != 0]

    def filed():
        return sum(len(names_in(workspace, each.summary.study_id)) for each in listed(workspace))

    for _ in range(3):
        with serving(workspace.home, port):
            goal = filed() + chance.randint(1, 8)
            send(16)
            wait(lambda: filed() >= goal)  # noqa: B023
    with serving(workspace.home, port):
        send(len(unsent))
        wait(lambda: not any(workspace.home.glob("incoming/pushed/*/*")))
        wait(lambda: all(prepared(workspace, each.summary.study_id) for each in listed(workspace)))
    assert (unsent, filed(), [each.summary.status for each in listed(workspace)]) == ([], 60, [Status.UNREAD] * 4)
    assert (len(list(archived_files(workspace.home / "images"))), verify(workspace).problems.found) == (60, [])


def test_only_listed_senders_are_heard_and_a_bad_file_is_set_aside(workspace, tmp_path):
    senders = [{"title": "SCANNER", "host": "127.0.0.1"}]
    pushes, good = Pushes(workspace, tmp_path, 60), tiny_dicom("a", **JANE)
    bad = tiny_dicom("b", **JANE, PixelData=b"\0\0")
    with pushes.listen(Listen(address="127.0.0.1", port=(port := free_port()), senders=senders)):
        assert push(port, [good], "OTHER", "STNVIEWER") == [0x0124]
        assert push(port, [good], "SCANNER", "STNVIEWER", ("127.0.0.2", 0)) == push(port, [good], "SCANNER") == [None]
        assert not pushes.has_waiting()
        assert push(port, [bad, good, good], "SCANNER", "STNVIEWER") == [0, 0, 0]
    pushes.import_waiting()
    (study,) = (each.summary for each in listed(workspace))
    assert (study.status, len(names_in(workspace, study.study_id))) == (Status.RECEIVING, 1)
    assert "could not be read" in notices(workspace, study.study_id)[0]
    assert (len(list((tmp_path / "unreadable").iterdir())), pushes.has_waiting()) == (1, False)
    assert Rearranger(workspace).last_import() is None


def test_a_watched_folder_is_imported_once_it_is_still_and_is_left_alone(workspace, tmp_path):
    write_study(tmp_path / "in/one", "ab", **JANE)
    Image.new("L", (40, 30)).save(tmp_path / "in/loose.png")
    WatchedFolder(workspace, tmp_path / "in", tmp_path, 3600).import_new()
    assert listed(workspace) == []
    (watched := WatchedFolder(workspace, tmp_path / "in", tmp_path, 0)).import_new()
    write_study(tmp_path / "in", "c", **JANE)
    watched.import_new()
    (study_id,) = (each.summary.study_id for each in listed(workspace))
    assert names_in(workspace, study_id) == ["a", "b", "c"]
    Rearranger(workspace).remove(study_id)
    (tmp_path / "watched.json").unlink()
    WatchedFolder(workspace, tmp_path / "in", tmp_path, 0).import_new()
    assert (listed(workspace), len(list((tmp_path / "in").rglob("*")))) == ([], 5)


def test_the_service_is_off_until_it_is_set_up(workspace):
    result = run_module("stn_viewer.admin", "--home", workspace.home, "serve")
    assert (result.returncode, "is off until it is set up" in result.stderr) == (1, True)
    for text, cause in (
        ("priors = true", "needs a .listen., .poll. or .watch. section"),
        ('[listen]\naddress = "127.0.0.1"\nport = 11112', "listen senders: field required"),
        ("[poll]\nevery = 5", "poll every: extra inputs"),
        ("[poll", "receiver.toml: Expected"),
    ):
        (workspace.home / "receiver.toml").write_text(text)
        with pytest.raises(UserError, match=cause):
            load_service_settings(workspace.home)


def scanner_report(path, like):
    """The right lobe is 4.4 cm long."""

    def item(kind, value, meaning, **elements):
        (code := Dataset()).update({"CodeValue": value, "CodingSchemeDesignator": "SCT", "CodeMeaning": meaning})
        (made := Dataset()).update({"ValueType": kind, "ConceptNameCodeSequence": [code], **elements})
        return made

    (unit := Dataset()).CodeValue = "cm"
    (value := Dataset()).update({"NumericValue": "4.4", "MeasurementUnitsCodeSequence": [unit]})
    length = item("NUM", "410668003", "Length", MeasuredValueSequence=[value])
    report = dcmread(like, stop_before_pixels=True)
    del report.Rows
    report.update(item("CONTAINER", "29565003", "Right lobe", ContentSequence=[length], Modality="SR"))
    report.SOPClassUID = uid.ComprehensiveSRStorage
    report.save_as(path)
    return path


def test_a_prepared_study_has_suggestions_and_the_scanners_sizes_until_its_images_change(
    workspace, scanned, tmp_path, predictor, monkeypatch, request
):
    scanned.write(folder := tmp_path / "in", **JANE)
    assert bring(workspace, scanner_report(tmp_path / "report", folder / "IM1.dcm")) == []
    (study_id,) = bring(workspace, folder)
    preparation = Preparation(workspace, model := WaitedModel(starter_folder()))
    request.addfinalizer(model.close)
    assert (prepared(workspace, study_id), list(preparation.prepare_all())) == (None, [study_id])
    ready = prepared(workspace, study_id)
    (nodule,) = ready.assembly.nodules
    views = {view.plane: (int(view.image), view.frame, view.box) for view in nodule.views}
    assert (ready.suggestion_for(views).model, ready.suggestion_for({})) == (predictor.identity, None)
    assert ready.unread == ()
    assert ready.assembly.right_lobe.size_mm[Axis.LENGTH] == 44

    part = Rearranger(workspace).split(study_id, [min(opened(workspace, study_id).images)])
    assert prepared(workspace, study_id) is None
    monkeypatch.setattr("engine.assembly.reading.ImageReader.read", None)  # each reading has been stored
    assert list(preparation.prepare_all()) == [part, study_id]
    assert (len(prepared(workspace, part).assembly.images), prepared(workspace, part).unread) == (1, ())
