import base64
import json
from dataclasses import replace
from datetime import UTC, date, datetime
from xml.etree import ElementTree

import hl7
import pytest
from filed_studies import JANE, actions, bring, write_study
from hypothesis import given
from hypothesis import strategies as st
from reporter import Reporter
from servers import Ris
from sqlalchemy import update

from engine.imaging.scan import Identity, StudyDetails
from engine.tirads import Size
from stn_viewer.reporting.outbox import Outbox
from stn_viewer.reporting.report import ReportedLesion, Section, SignedReport
from stn_viewer.reporting.ris.fhir import diagnostic_report
from stn_viewer.reporting.ris.oru import oru_message
from stn_viewer.reporting.ris.settings import RisSettings, save_ris_settings
from stn_viewer.studies.pacs.client import connect
from stn_viewer.studies.rearranging import Rearranger
from stn_viewer.workflow.sending import send_waiting
from stn_viewer.workspace.tables.base import now
from stn_viewer.workspace.tables.studies import ClaimRow

SETTINGS = RisSettings(host="127.0.0.1", port=2575)
REPORT = SignedReport(
    "seed",
    1,
    Identity("H|1", "A&B", "Müller^Zoë^^Dr^Jr", date(1970, 3, 4), "1.2.3", date(2026, 1, 1)),
    "Ann ~ Lee",
    datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
    (),
    (Section("Impression", ("<b>TR4</b> & more",)),),
    "IMPRESSION\n<b>TR4</b> & more\n",
    StudyDetails("F", "ACC^1", "Ref^Bo"),
    (ReportedLesion("nodule", 1, "Nodule 1", "2.25.1", sizes={"width": Size(123)}, category_label="TR4"),),
)


def text_in(message):
    lines = (each for each in message.segments("OBX") if str(each[2]) == "TX")
    return [message.unescape(str(each[5])) for each in lines]


@pytest.fixture
def ris(workspace):
    with Ris() as server:
        save_ris_settings(workspace.home, SETTINGS.model_copy(update={"port": server.port}))
        yield server


@pytest.fixture
def signer(workspace, ris, tmp_path):
    with Reporter(workspace) as user:
        user.open(*bring(workspace, write_study(tmp_path / "in", "a", **JANE, AccessionNumber="A1")))
        user.read_nodule()
        user.signed()
        yield user


def amend(signer):
    signer.amend()
    signer.append("impression", "Discussed by phone.")
    return signer.signed("A call was made.")


@given(st.lists(st.text("|^~\\&\r\n\x0b\x1c\tEX0D.br é甲MSH"), max_size=4).map("OBX|".join))
def test_any_text_stays_text_in_hl7_and_fhir(text):
    report = replace(REPORT, text=f"A{text}Z", signer=f"A{text}Z")
    raw = oru_message(report, SETTINGS)
    message = hl7.parse(raw)
    assert not set(raw) & set("\x0b\x1c\n")
    assert [str(each[0]) for each in message] == ["MSH", "PID", "PV1", "OBR", *["OBX"] * (len(message) - 4)]
    assert (text_in(message), message["OBR.32.1.1.2"]) == (report.text.splitlines(), report.signer)
    resource = json.loads(diagnostic_report(report))
    assert base64.b64decode(resource["presentedForm"][0]["data"]).decode() == report.text
    assert len(list(ElementTree.fromstring(resource["text"]["div"]).iter())) == 2


def test_the_fields_that_a_ris_files_by():
    message = hl7.parse(oru_message(REPORT, SETTINGS, b"%PDF"))
    expected = {
        "MSH.9.1.3": "ORU_R01",
        "MSH.12": "2.5.1",
        "MSH.18": "UNICODE UTF-8",
        "PID.3": "H|1",
        "PID.3.1.4": "A&B",
    }
    expected |= {"PID.5": "Müller", "PID.5.1.4": "Jr", "PID.7": "19700304", "PID.8": "F", "OBR.3": "ACC^1"}
    expected |= {"OBR.16.1.2": "Ref", "OBR.18": "ACC^1", "OBR.22": "20260102030405+0000", "OBR.25": "F"}
    expected |= {"OBX.5": "1.2.3", "OBX4.5.1.5": "JVBERg=="}
    assert {field: message[field] for field in expected} == expected
    assert len(message["MSH.10"]) <= 20


def test_a_fhir_report_has_its_patient_lesions_and_nothing_blank():
    first, amended = (json.loads(diagnostic_report(replace(REPORT, version=n), b"%PDF")) for n in (1, 2))
    assert (first["status"], amended["status"], first["id"]) == ("final", "amended", amended["id"])
    patient, nodule = first["contained"]
    assert (patient["name"][0]["given"], first["conclusion"]) == (["Zoë"], "<b>TR4</b> & more")
    assert (first["result"], nodule["component"][0]["valueQuantity"]["value"]) == ([{"reference": "#nodule-1"}], 12.3)
    bare = diagnostic_report(replace(REPORT, identity=Identity(), details=StudyDetails(), lesions=(), sections=()))
    assert not any(blank in bare for blank in ('""', "null", "[]", "{}"))


def test_a_report_and_then_its_amendment_arrive_once(signer, ris, workspace):
    reports = [signer.reporting.report]
    assert [send_waiting(workspace, connect) for _ in range(2)] == [[""], []]
    reports.append(amend(signer))
    send_waiting(workspace, connect)
    assert [(each["OBR.3"], each["OBR.25"]) for each in ris.messages] == [("A1", "F"), ("A1", "C")]
    assert list(map(text_in, ris.messages)) == [each.text.splitlines() for each in reports]
    assert actions(workspace, signer.study.study_id).count("sent a report") == 2


def test_only_an_acceptance_of_that_very_message_counts(signer, ris, workspace):
    def of_another(message):
        (answer := message.create_ack())["MSA.2"] = "other"
        return answer

    outbox, report_id = Outbox(workspace), signer.study.versions[0].report_id
    for ris.answer, cause in (
        (lambda message: message.create_ack("AE"), "refused it (AE)"),
        (of_another, "another message"),
        (lambda _: None, "no HL7 acknowledgement"),
    ):
        send_waiting(workspace, connect)
        assert cause in outbox.state_of(report_id)
    ris.answer = lambda message: message.create_ack("CA")
    assert (send_waiting(workspace, connect, retrying=False), send_waiting(workspace, connect)) == ([], [""])
    assert (outbox.state_of(report_id), len({each["MSH.10"] for each in ris.messages})) == ("Sent to the RIS.", 1)


def test_a_refused_version_neither_blocks_its_amendment_nor_follows_it(signer, ris, workspace):
    amend(signer)
    ris.answer = lambda message: message.create_ack("AR" if message["OBR.25"] == "F" else "AA")
    send_waiting(workspace, connect)
    ris.answer = lambda message: message.create_ack()
    assert (send_waiting(workspace, connect), Outbox(workspace).waiting()) == ([], [])
    assert [each["OBR.25"] for each in ris.messages] == ["F", "C"]


def test_what_another_seat_is_sending_waits_until_that_seat_has_died(signer, ris, workspace):
    assert (outbox := Outbox(workspace)).claim(*outbox.waiting())
    amend(signer)
    assert send_waiting(workspace, connect) == []
    with workspace.transaction(writing=True) as session:
        session.execute(update(ClaimRow).values(until=now()))
    assert send_waiting(workspace, connect) == ["", ""]


def test_a_report_that_was_signed_for_another_patient_goes_out_only_as_an_amendment(signer, ris, workspace):
    study = signer.study
    Rearranger(workspace).change_identity(study.study_id, replace(study.summary.identity, patient_id="H2"))
    signer.open(study.study_id)
    signer.reporting.send()
    assert ("amend the report first" in signer.problems[-1], send_waiting(workspace, connect)) == (True, [])
    amend(signer)
    send_waiting(workspace, connect)
    assert [each["PID.3"] for each in ris.messages] == ["H2"]
