import socket

from filed_studies import JANE, bring, listed, names_in, tiny_dicom, write_study
from orthanc import running_orthanc
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from scanner_study import made_up_study
from servers import push, settings_for
from sessions import read_study
from support import free_port, images

from stn_viewer.reporting.outbox import Outbox
from stn_viewer.studies.pacs.settings import load_settings, save_settings
from stn_viewer.studies.records import Status
from stn_viewer.workflow import upkeep


def rows(reader):
    widget = reader.window.studies.list
    return [widget.item(row).text() for row in range(widget.count())]


def click_row(reader, view, row):
    reader.wait(lambda: view.model().rowCount() > row)
    reader.click(view.viewport(), view.visualRect(view.model().index(row, 0)).center())


def from_menu(reader, command):
    reader.window.commands.actions[command].trigger()
    return reader.dialog()


def fill(reader, field, text):
    reader.click(field)
    field.selectAll()
    reader.type(text)


def confirm(reader, sheet):
    closed = []
    sheet.accepted.connect(lambda: closed.append(True))
    reader.click(sheet.confirm)
    reader.wait(closed.__len__, 20)
    reader.back_to_window()


def test_a_folder_opens_at_its_first_study_and_lists_what_failed(sit_down, tmp_path):
    write_study(tmp_path / "in", "ab", **JANE, AccessionNumber="A17")
    write_study(tmp_path / "in", "c", "1.2.2", PatientID="H2", PatientName="<b>Roe</b>")
    (tmp_path / "in/notes").write_text("not an image")
    (reader := sit_down()).drop([tmp_path / "in"])
    assert rows(reader) == ["<b>Roe</b>\nH2\n2026-01-01 · unread", "DOE, JANE\nH1 · A17\n2026-01-01 · unread"]
    assert (len(reader.session.study.images), reader.session.study.summary.status) == (2, Status.UNREAD)
    assert "notes: this is not a DICOM" in reader.problem


def test_searching_is_not_answering_and_next_follows_a_shrinking_list(sit_down, tmp_path):
    reader = sit_down()
    for number in range(3):
        bring(
            reader.workspace, write_study(tmp_path / str(number), str(number), f"1.{number}", PatientID=f"ID-R{number}")
        )
    reader.press("F2", "Ctrl+F")
    reader.type("id-r1")
    reader.press("Return")
    reader.settle()
    assert (reader.session.study.summary.identity.patient_id, len(rows(reader))) == ("ID-R1", 1)
    assert reader.session.read.findings == {}
    reader.press("Ctrl+F", "Backspace", "Esc")
    reader.choose(reader.window.studies.status, "Unread")
    reader.press("R")
    reader.settle()
    reader.press("PgDown")
    reader.settle()
    assert (reader.session.study.summary.identity.patient_id, len(rows(reader))) == ("ID-R0", 2)


def test_a_near_match_is_asked_about_over_the_images_and_can_be_parted_again(sit_down, tmp_path):
    reader = sit_down()
    bring(reader.workspace, write_study(tmp_path / "a", "a", day="20250101", **JANE))
    reader.press("F2")
    reader.drop([write_study(tmp_path / "b", "b", "1.2.2", **JANE | {"PatientName": "DOE^JANE^M"})])
    bar = reader.window.studies.notices
    assert bar.isVisible()
    assert "same person as DOE, JANE · ID H1 · born 1970-03-04 · scanned 2025-01-01" in bar.texts[0]
    reader.click(bar.buttons[0])
    reader.settle()
    assert (bar.isVisible(), len(reader.session.study.other_studies)) == (False, 1)
    sheet = from_menu(reader, "study.part")
    reader.press("Return")
    assert sheet.outcome.text() == "Click one in the list first."
    click_row(reader, sheet.patients, 1)
    confirm(reader, sheet)
    assert (bar.isVisible(), reader.session.study.other_studies) == (False, ())


def test_stills_are_split_given_a_patient_and_a_date_and_removed(sit_down, tmp_path):
    reader = sit_down()
    bring(reader.workspace, write_study(tmp_path / "a", "a", **JANE))
    (folder := tmp_path / "scans").mkdir()
    for level in range(3):
        Image.new("L", (40, 30), level).save(folder / f"{level}.png")
    reader.drop([folder])
    click_row(reader, (sheet := from_menu(reader, "study.split")).images, 2)
    confirm(reader, sheet)
    assert names_in(reader.workspace, reader.session.study.study_id) == ["2.png"]

    sheet = from_menu(reader, "study.identity")
    fill(reader, sheet.fields["Name"], "doe")
    click_row(reader, sheet.patients, 0)
    fill(reader, sheet.fields["Date of the study"], "3/4/2025")
    reader.press("Return")
    assert "could be 2025-04-03 or 2025-03-04" in sheet.outcome.text()
    fill(reader, sheet.fields["Date of the study"], "3 Apr 2025")
    confirm(reader, sheet)
    assert (rows(reader)[0], len(reader.session.study.other_studies)) == ("DOE, JANE\nH1\n2025-04-03 · unread", 1)

    confirm(reader, from_menu(reader, "study.remove"))
    assert (reader.session.study, len(rows(reader))) == (None, 2)
    reader.choose(reader.window.studies.status, "Removed")
    click_row(reader, reader.window.studies.list, 0)
    reader.settle()
    reader.click(reader.window.studies.notices.buttons[0])
    reader.settle()
    assert len(listed(reader.workspace)) == 3
    confirm(reader, from_menu(reader, "file.undo"))
    assert [each.summary.title for each in listed(reader.workspace)] == ["DOE, JANE"]


def test_late_images_are_marked_and_a_signed_study_is_not_a_radiologists_to_move(sit_down, tmp_path):
    first = sit_down()
    read_study(first.workspace, [write_study(tmp_path / "a", "a", **JANE) / "a"], sign=True)
    first.close()
    (reader := sit_down(account="colleague")).drop([write_study(tmp_path / "b", "b", **JANE)])
    assert rows(reader)[0].endswith("signed\nNew images since signing")
    reader.window.commands.actions["study.identity"].trigger()
    assert "needs an administrator" in reader.problem


def test_what_is_imported_is_prepared_in_a_child_and_then_offered(sit_down, tmp_path, monkeypatch):
    monkeypatch.setenv(upkeep.PREPARE_VARIABLE, "1")
    monkeypatch.setattr(upkeep, "_LOOK_EVERY_SECONDS", 0.2)
    made_up_study(seed=1, nodules=1, lobes=False).write(tmp_path / "in", **JANE)
    reader = sit_down()
    reader.station.model.encoder = tmp_path / "none"  # the calipers alone are enough, and quicker
    reader.window.studies.upkeep.start()
    reader.drop([tmp_path / "in"])
    reader.wait(reader.window.offers.isVisible, 300)
    assert reader.session.read.findings == {}
    reader.press("F9")
    assert len(reader.session.finding.diameters) == 3


def test_the_pacs_is_set_up_and_several_studies_are_retrieved_with_their_priors(sit_down, tmp_path):
    with running_orthanc(tmp_path / "orthanc", port := free_port()):
        other = tiny_dicom("b", "1.2.2", PatientID="H2", PatientName="ROE")
        push(port, [tiny_dicom("a", **JANE), other, tiny_dicom("p", "1.2.3", "20240101", **JANE)])
        (reader := sit_down()).press("Ctrl+P")
        sheet = reader.dialog()
        for name, text in (("host", "127.0.0.1"), ("port", str(port)), ("their_title", "ARCHIVE")):
            fill(reader, sheet.texts[name], text)
        reader.click(sheet.test)
        reader.wait(lambda: "answered" in sheet.outcome.text(), 30)
        confirm(reader, sheet)
        assert load_settings(reader.workspace.home) == settings_for(port)

        reader.press("Ctrl+P")
        fill(reader, (sheet := reader.dialog()).terms["day"], "1 Jan 2026")
        reader.press("Return")
        reader.wait(lambda: sheet.outcome.text().startswith("2 found."), 30)
        second = sheet.results.visualItemRect(sheet.results.topLevelItem(1)).center()
        QTest.mouseClick(
            sheet.results.viewport(), Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, second
        )
        reader.click(sheet.retrieve)
        reader.back_to_window()
    assert (len(rows(reader)), len(listed(reader.workspace, "h1")), reader.problem) == (2, 2, "")
    assert reader.session.study.day.year == 2026


def test_a_failed_send_is_kept_across_restarts_and_retried(sit_down, phantoms, tmp_path):
    reader = sit_down()
    save_settings(reader.workspace.home, settings := settings_for(free_port(), send_on_signing=True))
    read_study(reader.workspace, images(phantoms[0]), sign=True)
    reader.close()
    reader = sit_down()
    reader.wait(lambda: "has not been sent" in reader.problem)
    with running_orthanc(tmp_path / "orthanc", settings.port):
        reader.window.studies.pacs.retry()
        reader.wait(lambda: not Outbox(reader.workspace).waiting())


def test_a_server_that_never_answers_does_not_stop_the_reader(sit_down, phantoms):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (reader := sit_down()).window.studies.pacs.set_up(settings_for(silent.getsockname()[1]))
        reader.drop(images(phantoms[0]))
        reader.window.commands.run("pacs.priors")
        silent.settimeout(60)
        with silent.accept()[0]:
            reader.press("R", "F")
            assert reader.window.studies.is_loading()
            assert reader.session.finding.features.echogenicity == "hypoechoic"
            reader.wait(lambda: "did not answer" in reader.problem, 30)


def test_long_names_and_many_notices_cannot_enlarge_a_small_window(sit_down, tmp_path):
    reader, name = sit_down(), "Wolfeschlegelsteinhausen^" + "Maria " * 6
    for number in range(4):
        reader.drop(
            [write_study(tmp_path / str(number), "ab", f"1.{number}", **JANE | {"PatientName": f"{name}{number}"})]
        )
    assert len(reader.window.studies.notices.texts) == 2
    assert reader.window.size().toTuple() == (1366, 720)
