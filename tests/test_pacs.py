import socket
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from filed_studies import JANE, listed, notices, opened, tiny_dicom
from orthanc import listening, running_orthanc
from pydicom import Dataset, dcmread, encaps, uid
from pynetdicom import build_context, evt
from servers import certificate, mock_pacs, push, settings_for, slow_link, web_settings
from support import free_port

from engine.errors import UserError
from engine.imaging.formats.dicom_header import read_identity
from stn_viewer.studies.pacs import client
from stn_viewer.studies.pacs.client import FoundStudy, connect
from stn_viewer.studies.pacs.settings import PacsSettings, checked, load_settings, save_settings
from stn_viewer.studies.pacs.transfers import fetch_priors, fetch_study
from stn_viewer.workflow.service.settings import Poll
from stn_viewer.workflow.service.sources import Poller

RETIRED, PRIVATE = "1.2.840.10008.5.1.4.1.1.6", "1.3.46.670589.2.5.1.1"
PROTOCOLS = ("get", "move", "web")


def without_pixels(name, kind, **elements):
    dataset = tiny_dicom(name, SOPClassUID=kind, **elements)
    for tag in [each.tag for each in dataset if each.tag.group in (0x28, 0x7FE0)]:
        del dataset[tag]
    return dataset


def mixed_study():
    """Eight objects, of which four are sound images, one is a clip that is not, and three are no images."""
    header = JANE | {"StudyDescription": "US THYROID"}
    clip = tiny_dicom("clip", SOPClassUID=uid.UltrasoundMultiFrameImageStorage, **header)
    clip.file_meta.TransferSyntaxUID, clip.PixelData = uid.MPEG4HP41, encaps.encapsulate([b"no video"])
    clip["PixelData"].is_undefined_length = True
    kinds = RETIRED, uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage, uid.VLPhotographicImageStorage
    others = uid.RawDataStorage, PRIVATE, uid.KeyObjectSelectionDocumentStorage
    return [
        clip,
        *(without_pixels(kind, kind, **header) for kind in others),
        *(tiny_dicom(kind, SOPClassUID=kind, **header) for kind in (*kinds, uid.UltrasoundImageStorage)),
    ]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Each protocol's settings for one Orthanc."""
    port, move_port, web_port = free_port(), free_port(), free_port()
    with running_orthanc(tmp_path_factory.mktemp("orthanc"), port, move_port, web_port, UnknownSopClassAccepted=True):
        earlier = [
            {"StudyDescription": "Sono Schilddrüse"},
            {"StudyDescription": "US", "BodyPartExamined": "THYROID", "PatientName": "DOE^JANE^M"},
            {"StudyDescription": ""},
            {"StudyDescription": "US ABDOMEN"},
            {"StudyDescription": "US NECK CAROTID"},
            {"StudyDescription": "CT THYROID", "Modality": "CT"},
            {"StudyDescription": "US THYROID", "PatientName": "ROE^RAY", "PatientBirthDate": "19500101"},
        ]
        priors = [tiny_dicom(f"p{n}", f"1.2.2{n}", f"201{n}0101", **JANE | each) for n, each in enumerate(earlier)]
        priors[-1].PatientID = "H11"
        assert set(push(port, [*mixed_study(), *priors])) == {0}
        yield {
            "get": settings_for(port),
            "move": settings_for(port, move_port=move_port),
            "web": web_settings(web_port),
        }


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_kind_of_object_arrives_and_what_is_missing_is_counted(archive, workspace, protocol):
    (pacs := connect(archive[protocol])).echo()
    (study,) = pacs.find("H1", "doe, jane", [date(2026, 1, 1)]).studies
    result = fetch_study(pacs, workspace, study)
    withheld = protocol == "get"  # Orthanc cannot negotiate a private class for C-GET
    assert (result.added, result.is_all_there, len(result.failures)) == (4, not withheld, 2)
    (notice,) = notices(workspace, *result.study_ids)
    assert f"only {7 - withheld} of 8 files could be loaded from the PACS" in notice
    assert not listening(archive["move"].move_port)


@pytest.mark.parametrize("protocol", ["get", "web"])
def test_priors_are_the_patients_own_ultrasounds_of_the_neck(archive, workspace, protocol):
    pacs, today = connect(archive[protocol]), read_identity(tiny_dicom("a", **JANE))
    assert [each.identity.study_date.year for each in pacs.priors(today)] == [2011, 2010, 2012]
    assert pacs.priors(replace(today, patient_id="H?1", name="")) == []
    own_words = connect(archive[protocol].model_copy(update={"thyroid_words": "abdomen"}))
    assert len(own_words.priors(today)) == 4
    assert fetch_priors(pacs, workspace, today).added == 3
    assert (listed(workspace), [each.is_prior for each in listed(workspace, "h1")]) == ([], [True] * 3)


def test_polling_takes_thyroid_studies_once_and_again_when_they_grow(archive, workspace, tmp_path, monkeypatch):
    def study(name, number, description):
        header = {"PatientID": f"P{number}", "PatientName": "POLL", "StudyDescription": description}
        return tiny_dicom(name, f"1.2.9{number}", "20260505", **header)

    def poll():
        Poller(workspace, Poll(), tmp_path).fetch_new(pacs, date(2026, 5, 6))

    pacs, fetched = connect(archive["get"]), []
    retrieve = pacs.retrieve
    monkeypatch.setattr(pacs, "retrieve", lambda *arguments: fetched.append(1) or retrieve(*arguments))
    push(archive["get"].port, [study("x", 1, "Thyroid"), study("y", 2, "Liver")])
    poll()
    poll()
    assert (len(fetched), [each.summary.identity.patient_id for each in listed(workspace)]) == (1, ["P1"])
    (ours := study("key", 1, "Thyroid")).Manufacturer = "STN Viewer"
    push(archive["get"].port, [study("z", 1, "Thyroid"), ours])
    poll()
    assert len(opened(workspace, listed(workspace)[0].summary.study_id).images) == 2


def test_wrong_titles_passwords_and_urls_are_named(archive):
    for settings, change, cause in (
        (archive["get"], {"their_title": "OTHER"}, "check both AE titles"),
        (archive["web"], {"password": "wrong"}, "the user or the password is wrong"),
        (archive["web"], {"url": archive["web"].url + "/nothing"}, "check the URL"),
    ):
        with pytest.raises(UserError, match=cause):
            connect(settings.model_copy(update=change)).echo()
    with pytest.raises(UserError, match="unencrypted"):
        checked(PacsSettings, {"url": "http://pacs.invalid/web", "user": "a", "password": "b"})


def test_a_server_that_heeds_case_ignores_the_modality_and_cancels_still_gives_its_matches():
    def find(event):
        if event.identifier.PatientName == "DOE*":
            for modality in ("US", "CT"):
                (match := Dataset()).update(
                    {"StudyInstanceUID": f"1.{ord(modality[0])}", "ModalitiesInStudy": modality}
                )
                yield 0xFF00, match
            yield 0xFE00, None

    with mock_pacs((evt.EVT_C_FIND, find)) as port:
        found = connect(settings_for(port)).find(name="Doe")
    assert ([each.modalities for each in found.studies], "it cancelled" in found.why_cut_short) == ([("US",)], True)


def test_a_duplicate_counts_as_stored_and_a_refusal_is_put_into_words():
    answers = iter([0x0111, 0, 0xA7FF])
    with mock_pacs((evt.EVT_C_STORE, lambda _: next(answers))) as port:
        (pacs := connect(settings_for(port))).store([tiny_dicom("a"), tiny_dicom("b")])
        with pytest.raises(UserError, match="out of resources, such as disk space"):
            pacs.store([tiny_dicom("c")])


@pytest.mark.parametrize("stalls", [False, True])
def test_a_transfer_times_out_on_silence_and_not_on_length(workspace, monkeypatch, stalls):
    def get(_event):
        yield 2
        for each in (tiny_dicom("small", **JANE), large):
            yield 0xFF00, each

    monkeypatch.setattr(client, "SECONDS_OF_SILENCE", 2)
    (large := tiny_dicom("large", **JANE)).set_pixel_data(np.zeros((800, 800), np.uint8), "MONOCHROME2", 8)
    with mock_pacs((evt.EVT_C_GET, get)) as port, slow_link(port, 0.07, 100_000 if stalls else 2**30) as near:
        result = fetch_study(connect(settings_for(near)), workspace, FoundStudy(read_identity(large), instances=2))
    assert (result.added, result.is_all_there) == ((1, False) if stalls else (2, True))
    assert ["only 1 of 2" in each and "stopped answering" in each for each in result.failures] == [True] * stalls


def test_during_a_c_move_only_the_requested_study_from_the_pacs_is_taken(workspace):
    def move(_event):
        wanted, other = tiny_dicom("slipped in", **JANE), tiny_dicom("other", "1.2.7", PatientID="H7")
        answers.extend(
            push(move_port, [other], "ARCHIVE", "STNVIEWER") + push(move_port, [wanted], "OTHER", "STNVIEWER")
        )
        answers.extend(push(move_port, [wanted], "ARCHIVE", "STNVIEWER", ("127.0.0.2", 0)))
        yield "127.0.0.1", move_port, {"contexts": [build_context(uid.UltrasoundImageStorage)], "ae_title": "STNVIEWER"}
        yield 1
        yield 0xFF00, real

    move_port, answers, real = free_port(), [], tiny_dicom("a", **JANE)
    with mock_pacs((evt.EVT_C_MOVE, move)) as port:
        result = fetch_study(
            connect(settings_for(port, move_port=move_port)), workspace, FoundStudy(read_identity(real))
        )
    assert (answers, result.added, result.failures) == ([0x0124, 0x0124, None], 1, [])
    assert len(listed(workspace)) == 1


def test_tls_needs_a_trusted_certificate_and_c_move_over_it_needs_ours(tmp_path):
    (server, server_key), (ours, our_key) = certificate(tmp_path, "server"), certificate(tmp_path, "client")
    secured = {"DicomTlsEnabled": True, "DicomTlsCertificate": server, "DicomTlsPrivateKey": server_key}
    port, move_port = free_port(), free_port()
    viewer = {"AET": "STNVIEWER", "Host": "127.0.0.1", "Port": move_port, "UseDicomTls": True}
    secured |= {"DicomTlsTrustedCertificates": ours, "DicomModalities": {"viewer": viewer}}
    settings = settings_for(port, tls=True, trusted_certificate=server, move_port=move_port)
    with pytest.raises(UserError, match="give our certificate file"):
        save_settings(tmp_path, settings)
    settings = settings.model_copy(update={"our_certificate": ours, "our_key": our_key})
    with running_orthanc(tmp_path / "orthanc", port, **secured):
        (pacs := connect(settings)).store([tiny_dicom("a", **JANE)])
        (folder := tmp_path / "back").mkdir()
        assert pacs.retrieve(*pacs.find("H1").studies, folder).arrived == 1
        assert dcmread(next(folder.iterdir())).PatientID == "H1"
        with pytest.raises(UserError, match="not trusted"):
            connect(settings.model_copy(update={"trusted_certificate": ours})).echo()


def test_a_port_that_is_taken_is_named_and_the_first_releases_settings_load(tmp_path):
    (tmp_path / "pacs.json").write_text(
        '{"host": "127.0.0.1", "port": 104, "their_title": "A", "send_on_signing": true}'
    )
    assert load_settings(tmp_path).send_on_signing
    with socket.create_server(("127.0.0.1", 0)) as taken, mock_pacs() as port:
        pacs = connect(settings_for(port, move_port=taken.getsockname()[1]))
        assert "cannot be opened here" in pacs.retrieve(FoundStudy(read_identity(tiny_dicom("a"))), tmp_path).trouble
