import socket
import subprocess
from dataclasses import replace

import pydicom
import pytest
from orthanc import running_orthanc
from support import altered_dicom, dicom_errors, free_port, images, program

from engine.errors import UserError
from engine.imaging.geometry import Box, Plane
from stn_viewer.studies.pacs.client import Pacs
from stn_viewer.studies.pacs.settings import PacsSettings, save_settings
from stn_viewer.studies.pacs.transfers import fetch_study


def settings_for(port, **others):
    return PacsSettings(**{"host": "127.0.0.1", "port": port, "their_title": "ARCHIVE"} | others)


def stock(pacs, phantoms, tmp_path):
    """Two patients. The first has a prior."""
    prior = {
        "StudyDate": "20240101",
        "StudyInstanceUID": "1.2.1",
        "SeriesInstanceUID": "1.2.2",
        "SOPInstanceUID": "1.2.3",
    }
    paths = [
        *images(phantoms[0]),
        *images(phantoms[1]),
        altered_dicom(images(phantoms[0])[0], tmp_path / "prior", **prior),
    ]
    pacs.store([pydicom.dcmread(path) for path in paths])


def stored_reports(pacs, study_uid, folder):
    folder.mkdir()
    pacs.retrieve(study_uid, folder)
    return [path for path in folder.iterdir() if pydicom.dcmread(path).Modality == "SR"]


def read_and_sign(reader):
    reader.press("[", ".", "]")
    reader.settle()
    for plane in Plane:
        reader.draw(plane, Box(150, 120, 310, 230))
    reader.press("R", "F", "Y", "Z", "6", "J", "N")
    reader.sign()
    assert reader.desk.is_signed, reader.problem


def test_a_study_is_found_retrieved_read_signed_and_stored_back(sit_down, phantoms, tmp_path):
    pacs = Pacs(settings_for(port := free_port()))
    with running_orthanc(tmp_path / "orthanc", port):
        stock(pacs, phantoms, tmp_path)
        reader = sit_down()
        reader.press("Ctrl+P")
        sheet = reader.dialog()
        for name, text in (("host", "127.0.0.1"), ("port", str(port)), ("their_title", "ARCHIVE")):
            reader.click(sheet.texts[name])
            reader.type(text)
        sheet.switches["send_on_signing"].click()
        reader.click(sheet.test)
        reader.wait(lambda: "answered" in sheet.outcome.text(), 20)
        reader.click(sheet.confirm)
        reader.back_to_window()

        reader.press("Ctrl+P")
        sheet = reader.dialog()
        reader.click(sheet.terms["patient_id"])
        reader.type("PHANTOM-2")
        reader.press("Return")
        reader.wait(lambda: sheet.outcome.text() == "2 found.", 20)
        reader.click(sheet.retrieve)
        reader.back_to_window()
        study = reader.desk.study
        assert (len(study.images), study.summary.identity.study_date.year, reader.problem) == (2, 2026, "")
        assert {each.identity.study_date.year for each in reader.workspace.worklist()} == {2024, 2026}

        read_and_sign(reader)
        reader.wait(lambda: reader.window.pacs.state_of(study) == "Stored in the PACS.", 30)
        (report,) = stored_reports(pacs, study.summary.identity.study_uid, tmp_path / "back")
        assert "TR4. FNA" in pydicom.dcmread(report).ContentSequence[-1].TextValue
        assert dicom_errors(report) == []


def test_a_failed_send_is_kept_across_restarts_and_retried(sit_down, phantoms, tmp_path):
    reader = sit_down()
    reader.window.pacs.set_up(settings := settings_for(free_port(), send_on_signing=True))
    (folder := tmp_path / "in").mkdir()
    for number, image in enumerate(images(phantoms[0])):
        (folder / str(number)).write_bytes(image.read_bytes())
    reader.drop([folder])
    read_and_sign(reader)
    reader.wait(lambda: "has not reached the PACS" in reader.problem, 30)
    uid = reader.desk.study.summary.identity.study_uid
    reader.close()
    reader = sit_down()
    reader.wait(lambda: "has not reached the PACS" in reader.problem, 30)
    with running_orthanc(tmp_path / "orthanc", settings.port):
        reader.window.pacs.retry.start(50)
        reader.wait(lambda: not reader.workspace.outbox.waiting(), 30)
        assert len(stored_reports(Pacs(settings), uid, tmp_path / "back")) == 1


def test_a_server_that_never_answers_does_not_stop_the_reader(sit_down, phantoms, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (tmp_path / "home").mkdir()
        save_settings(tmp_path / "home", settings_for(silent.getsockname()[1]))
        reader = sit_down()
        reader.drop(images(phantoms[0]))
        reader.window.retrieve_priors()
        silent.settimeout(20)
        with silent.accept()[0]:
            reader.press("R", "F")
            assert reader.window.importer.is_loading()
            assert reader.desk.read.findings.echogenicity == "hypoechoic"
            reader.wait(lambda: "did not answer" in reader.problem, 20)


def test_c_move_and_wrong_titles_and_wildcard_ids(workspace, phantoms, tmp_path):
    port, move_port = free_port(), free_port()
    with running_orthanc(tmp_path / "orthanc", port, move_port):
        stock(pacs := Pacs(settings_for(port, move_port=move_port)), phantoms, tmp_path)
        found = pacs.find(name="synthetic, phantom 4")
        assert [each.identity.patient_id for each in found] == ["PHANTOM-4"]
        assert fetch_study(pacs, workspace, found[0].identity, lambda _: True).added == 2
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", move_port)) != 0
        assert pacs.priors(replace(found[0].identity, patient_id="PHANTOM-?", name="")) == []
        with pytest.raises(UserError, match="check both AE titles"):
            Pacs(settings_for(port, their_title="OTHER")).echo()


def test_tls_works_only_with_a_trusted_certificate(tmp_path):
    for name in ("server", "client"):
        request = f"req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        files = "-keyout", tmp_path / f"{name}.key", "-out", tmp_path / f"{name}.pem"
        subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
    server, server_key, client, client_key = (
        str(tmp_path / f"{name}.{kind}") for name in ("server", "client") for kind in ("pem", "key")
    )
    secured = {
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": server,
        "DicomTlsPrivateKey": server_key,
        "DicomTlsTrustedCertificates": client,
    }
    with running_orthanc(tmp_path / "orthanc", port := free_port(), **secured):
        ours = {"tls": True, "our_certificate": client, "our_key": client_key}
        assert Pacs(settings_for(port, trusted_certificate=server, **ours)).find("anyone") == []
        with pytest.raises(UserError, match="not trusted"):
            Pacs(settings_for(port, trusted_certificate=client, **ours)).echo()
