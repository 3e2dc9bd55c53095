"""The Report tab and its dialogs, by real keys and mouse."""

import pytest
from PySide6.QtWidgets import QApplication
from support import images

from engine.errors import UserError
from engine.tirads import Location
from stn_viewer.reporting.session import DRAFT_NOTICE
from stn_viewer.ui.reporting.settings_sheet import SettingsSheet
from stn_viewer.ui.reporting.sign_sheet import SignSheet


@pytest.fixture
def reader(sit_down, phantoms):
    reader = sit_down()
    reader.drop(images(phantoms[0]))
    return reader


def read_tr4(reader):
    reader.press("R", "F", "Y", "Z", "6", "J", "M")
    reader.type("12 x 8 x 14")
    reader.press("Return")


def section(reader, key):
    return reader.window.report.editor.sections[key]


def test_a_normal_study_takes_five_actions_with_opening_it(reader):
    reader.press("Alt+N", "Alt+0")
    assert reader.window.report.neck.templates["normal"].isVisible()
    reader.sign()
    assert reader.gestures + 1 == 5
    assert "The thyroid is normal, with no nodule." in reader.window.report.text.toPlainText()


def test_dictation_cannot_sign(reader):
    reader.press("Ctrl+Return")
    sheet = reader.dialog(SignSheet)
    reader.type("see below")
    reader.press("Tab", "Space")
    assert sheet.isVisible() and not reader.session.study.locked


def test_lobes_and_dictation_change_no_answer(reader):
    read_tr4(reader)
    answers = reader.session.finding
    reader.press("Ctrl+G")
    reader.type("18 x 15 x 45")
    reader.press("Tab")
    reader.type("1.6 x 1.4 x 4.3")
    reader.press("Return")
    reader.answer("16 x 14 x 43")
    reader.press("Ctrl+I")
    reader.type(" See below, 12 x 8.")
    reader.sign()
    report = reader.window.report.reporting.report
    assert reader.session.read.findings[1] == answers
    assert "Left lobe: 1.6 x 1.4 x 4.3 cm" in report.text
    assert report.impression.endswith("is recommended. See below, 12 x 8.")


def test_a_refused_size_stops_signing_and_copying(reader):
    QApplication.clipboard().setText("another patient's report")
    reader.click(reader.window.tabs.tabBar(), reader.window.tabs.tabBar().tabRect(2).center())
    reader.click(reader.window.report.neck.lobes[Location.RIGHT])
    reader.type("big")
    reader.press("Ctrl+Return", "Ctrl+R")
    assert not reader.window.findChildren(SignSheet)
    assert "is not a size" in reader.problem
    assert QApplication.clipboard().text() == ""


def test_a_failed_save_keeps_the_words_and_the_cursor(reader, monkeypatch):
    def full(*_, **__):
        raise UserError("the disk is full")

    reader.press("Ctrl+3")
    reader.click(box := section(reader, "gland").box)
    reader.type("No suspicious")
    with monkeypatch.context() as patch:
        patch.setattr(reader.session.store, "edit", full)
        reader.type(" ")
    reader.type("nodes")
    assert box.toPlainText() == reader.session.read.neck.words["gland"].text == "No suspicious nodes"


def test_nothing_of_one_patient_comes_back_in_anothers_report(reader, phantoms):
    reader.press("Ctrl+I")
    reader.type(" First patient.")
    reader.sign()
    reader.press("Ctrl+R")
    assert "PHANTOM-2" in QApplication.clipboard().text()
    reader.drop(images(phantoms[1]))
    reader.press("Ctrl+I", "Ctrl+Z", "Ctrl+Z", "Ctrl+R")
    copied = QApplication.clipboard().text()
    assert copied.startswith(DRAFT_NOTICE)
    assert "PHANTOM-2" not in copied and "First patient" not in copied


def test_amending_needs_a_reason_and_a_doubt_needs_a_tick(reader):
    read_tr4(reader)
    reader.press("Ctrl+I")
    reader.type(" This TR4 lies deep.")
    reader.sign()
    reader.click(reader.window.report.amend)
    reader.press("Ctrl+1", "0", "Ctrl+3")
    assert "This TR4 lies deep." in section(reader, "impression").warning.text()
    reader.press("Ctrl+Return")
    sheet = reader.dialog(SignSheet)
    reader.press("Return")
    assert "Tick" in sheet.problem.text()
    reader.press("Space", "Return")
    assert "reason" in sheet.problem.text()
    reader.type("foci on review")
    reader.press("Return")
    reader.back_to_window()
    assert "version 2" in reader.window.report.state.text()
    assert "Reason: Foci on review." in reader.window.report.text.toPlainText()


def test_a_site_edits_its_system_and_templates(reader):
    read_tr4(reader)
    reader.window.commands.run("report.settings")
    sheet = reader.dialog(SettingsSheet)
    reader.click(sheet.templates["normal"]["findings"])
    reader.press("Ctrl+A")
    reader.type("{gland} looks well.")
    sheet.system.setFocus()
    reader.press("Down")
    reader.click(sheet.confirm)
    reader.back_to_window()
    reader.press("Alt+N")
    assert section(reader, "gland").box.toPlainText() == "The thyroid looks well."
    assert "(EU-TIRADS 4)" in section(reader, "impression").box.toPlainText()
