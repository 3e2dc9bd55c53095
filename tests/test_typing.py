"""Typed and dictated text never changes an answer that the reader cannot see, by real keys and mouse."""

import random
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import pytest
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLineEdit, QWidget
from reader import NO_MODIFIER
from support import altered_dicom, images

from engine.imaging.geometry import Box, Plane
from engine.tirads import Findings, Location, Size
from stn_viewer.reading.finding import Kind
from stn_viewer.reading.sessions.editor import lobe_key
from stn_viewer.ui.reading.main_window import FEATURES_TAB
from stn_viewer.workspace.layout import DATABASE_FILE

TR5 = Findings("solid", "hypoechoic", "wider_than_tall", "smooth", "punctate")
SENTENCES = (
    "see below",
    "16 x 14 x 43",
    "No suspicious nodes, 2.5 cm [left]; it's stable.",
    "the quick brown fox jumps over a lazy dog 1234567890",
)


@pytest.fixture
def reader(sit_down, phantoms):
    """With a TR5 nodule that is ready to sign."""
    reader = sit_down()
    reader.drop(images(phantoms[0]))
    reader.press("R", "F", "Y", "Z", "0", "J", "M")
    reader.type("12 x 8 x 14")
    reader.press("Return")
    assert (reader.session.finding.features, reader.session.finding.largest) == (TR5, Size(140))
    return reader


def tenths(finding):
    return [each.size.tenths for each in finding.sizes]


def nodules(reader):
    return [replace(each, note="") for each in reader.session.study.findings(Kind.NODULE).values()]


def test_lobe_sizes_and_words_on_the_report_tab_are_not_answers(reader):
    before, lobes = nodules(reader), reader.window.report.neck.lobes
    reader.press("Ctrl+3")
    reader.click(lobes[Location.RIGHT])
    reader.type("18 x 15 x 45")
    reader.press("Tab")
    reader.type("16 x 14 x 43")
    reader.click(lobes[Location.RIGHT])
    reader.press("Return")
    reader.type("see")
    read = reader.session.read
    assert tenths(read.findings[lobe_key(read, Location.LEFT)]) == [160, 140, 430]
    assert nodules(reader) == before
    assert "only on the Features tab" in reader.problem


def test_keys_just_after_another_nodule_or_study_is_asked_for_leave_the_last_one_alone(reader, phantoms):
    first, before = reader.session.study.study_id, nodules(reader)
    reader.press("Ctrl+N", "Q")
    assert (nodules(reader)[:1], reader.session.finding.features) == (before, Findings("cystic"))
    reader.drop(images(phantoms[1]))
    reader.press("R")
    second, gate = reader.session.study, threading.Event()
    reader.settle()
    reader.station.worker.run(gate.wait, bool, bool)  # a slow disk
    reader.press("PgDown", "Q", "L", "Ctrl+Z", "Ctrl+D")
    assert "Another study is opening" in reader.problem
    gate.set()
    reader.settle()
    assert (reader.session.study.study_id, nodules(reader)[:1]) == (first, before)
    assert reader.session.store.open(second.study_id).revision == 1


def test_a_size_outlives_a_look_at_another_window(reader):
    reader.press("M")
    reader.type("16 x 9 x 1")
    (other := QWidget()).show()
    other.activateWindow()
    reader.wait(other.isActiveWindow, 5)
    reader.back_to_window()
    reader.type("9")
    reader.press("Return")
    other.close()
    assert (tenths(reader.session.finding), reader.session.finding.features) == ([160, 90, 190], TR5)


def test_a_refused_size_stops_signing_leaving_and_closing_until_it_is_mended(reader):
    key = reader.session.key
    reader.press("M")
    reader.type("12x8x19 nm")
    reader.press("Return", "Ctrl+Return", "Ctrl+N")
    assert not reader.window.close()
    assert "not a size" in reader.problem
    assert (QApplication.activeModalWidget(), reader.session.key) == (None, key)
    reader.press("Backspace", "Backspace")
    reader.type("mm.")
    reader.press("Ctrl+Return")
    assert (reader.dialog().windowTitle()[:4], tenths(reader.session.finding)) == ("Sign", [120, 80, 190])


def test_a_typed_size_goes_to_its_own_nodule_or_is_dropped_by_escape(reader):
    reader.press("M")
    reader.type("1,3cm")
    reader.click(reader.window.patient.add)
    assert (tenths(nodules(reader)[0]), reader.session.finding.sizes) == ([130], ())
    reader.press("M", "7", "Esc", "R")
    assert (reader.session.finding.sizes, reader.session.finding.features) == ((), Findings("solid"))


def test_centimetres_are_put_to_the_reader_with_one_key_for_the_likely_meaning(reader):
    reader.draw(Plane.TRANSVERSE, Box(100, 120, 350, 230))
    reader.press("M")
    reader.type("2.4 x 1.0 x 2.0")
    reader.press("Ctrl+Return")
    assert "far from the box" in reader.dialog().text.text()
    reader.type("see below ")
    assert (tenths(reader.session.finding), reader.session.study.versions) == ([120, 80, 140], ())
    reader.press("Return")
    reader.back_to_window()
    assert reader.session.finding.largest == Size(240)

    reader.press("Ctrl+3")
    reader.click(reader.window.report.neck.lobes[Location.LEFT])
    reader.type("1.6 x 1.4 x 4.3")
    reader.press("Return")
    reader.answer("16 x 14 x 43 mm")
    assert reader.session.read.findings[lobe_key(reader.session.read, Location.LEFT)].largest == Size(430)


def test_undo_in_a_note_never_brings_back_another_patients_text(reader, phantoms):
    note = reader.window.features.note
    reader.click(note)
    reader.type("Her text")
    reader.press("Ctrl+A", "Backspace")
    reader.drop(images(phantoms[1]))
    reader.click(note)
    reader.press("Ctrl+Z", "Ctrl+Z")
    assert (note.toPlainText(), reader.session.finding.note) == ("", "")


def test_a_save_that_fails_in_mid_sentence_moves_no_cursor_and_loses_no_word(reader):
    reader.click(reader.window.features.note)
    reader.type("No suspicious")
    with closing(sqlite3.connect(reader.workspace.home / DATABASE_FILE)) as other:
        other.execute("BEGIN IMMEDIATE")
        reader.type(" ")
    assert "not saved" in reader.problem
    reader.type("nodes")
    assert reader.session.finding.note == "No suspicious nodes"


def test_a_pasted_reason_is_kept_whole(reader):
    reader.press("Ctrl+2")
    reader.choose(reader.window.history.override, "Follow-up")
    QApplication.clipboard().setText(reason := "Frail, and declines a biopsy. " * 30)
    reader.press("Ctrl+V", "Return")
    assert reader.session.finding.override_reason == reason.strip()


def test_copying_never_leaves_the_last_patients_report_on_the_clipboard(reader, phantoms):
    reader.sign()
    reader.press("Ctrl+R")
    assert "PHANTOM-2" in QApplication.clipboard().text()
    reader.drop(images(phantoms[1]))
    reader.press("Ctrl+R")
    assert "PHANTOM-2" not in QApplication.clipboard().text()


def test_undo_shows_what_it_changes(reader):
    first = reader.session.key
    reader.press("Ctrl+N", "Q", "Ctrl+Z", "Ctrl+3", "Ctrl+Z")
    assert (reader.session.key, reader.session.finding.sizes) == (first, ())
    assert reader.window.tabs.currentIndex() == FEATURES_TAB


def test_the_file_dialog_keeps_no_folders_name(sit_down, phantoms, tmp_path):
    (folder := tmp_path / "Zanzibarova").mkdir()
    file = altered_dicom(images(phantoms[0])[1], folder / "long.dcm")
    reader = sit_down()
    reader.press("Ctrl+O")
    dialog = reader.window.findChild(QFileDialog)
    dialog.setDirectory(str(folder))
    QTest.keyClicks(name := dialog.findChild(QLineEdit), str(file))
    QTest.keyClick(name, Qt.Key.Key_Return)
    reader.settle()
    assert list(reader.session.finding.views) == [Plane.LONGITUDINAL]
    reader.wait(
        lambda: QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete) or list(tmp_path.glob("home/qt/*")), 10
    )
    assert not [path for path in tmp_path.glob("home/qt/*") if "Zanzibarova" in path.read_text()]


@pytest.mark.parametrize("tab", range(4))
def test_a_monkey_that_types_everywhere_changes_no_answer_unseen(tab, reader, phantoms):
    """A click may change what it lands on. Typing may change only the selected finding, while its answers show."""
    chance, window, session = random.Random(tab), reader.window, reader.session
    reader.press("Ctrl+N", "R", "D", "Y", "Z", "6", "L", f"Ctrl+{tab + 1}")
    places = [each for each in window.centralWidget().findChildren(QWidget) if not each.findChildren(QWidget)]
    places = [each for each in places if not each.visibleRegion().isEmpty()]
    points = [each.mapTo(window, each.visibleRegion().boundingRect().center()) for each in places]
    points += [QPoint(chance.randrange(window.width()), chance.randrange(30, window.height())) for _ in range(10)]
    assert len(points) > 40
    unseen = []

    def watch():
        nonlocal known
        now = session.study.findings(Kind.NODULE, Kind.NODE)
        for key in now.keys() | known.keys() if typing else ():
            if (was := known.get(key)) != (finding := now.get(key)):
                only_history = was and finding and (was.descriptors, was.sizes) == (finding.descriptors, finding.sizes)
                shown = window.history.isVisible() and only_history and was.location == finding.location
                if key != session.key or not (window.features.isVisible() or shown):
                    unseen.append((point, was, finding))
        known = now

    known, typing = {}, False
    session.changed.connect(watch)
    watch()
    for point in points:
        typing = False
        reader.press(f"Ctrl+{tab + 1}")
        QTest.mouseClick(window.windowHandle(), Qt.MouseButton.LeftButton, NO_MODIFIER, point)
        typing = True
        if not QApplication.activePopupWidget():
            sentence = chance.choice(SENTENCES)
            reader.type(sentence[(start := chance.randrange(len(sentence) - 5)) : start + 6])
            reader.press(chance.choice(["Return", "Tab", "Del", "Left"]))
        typing = False
        for each in QApplication.topLevelWidgets():
            if each.isVisible() and (isinstance(each, QDialog) or each is QApplication.activePopupWidget()):
                each.close()
        window.activateWindow()
        QApplication.processEvents()
        reader.press("Esc", "Esc")
    assert unseen == []
    assert session.study.versions == ()


@pytest.mark.parametrize(
    "sentence", ["Looks solid", "No suspicious lymph nodes are seen.", "16 x 14 x 43", "see below"]
)
def test_a_sentence_beside_the_answers_is_taken_back(sentence, reader):
    before = reader.session.read
    reader.type(sentence)
    reader.press("Return")
    assert (reader.session.read, "looked like text" in reader.problem) == (before, True)
    reader.press("Esc", "Q")
    assert reader.session.finding.features.composition == "cystic"


def test_dictation_in_the_impression_starts_a_line_of_its_own(reader):
    reader.press("Ctrl+I")
    reader.type("Discussed.")
    assert reader.window.report.reporting.draft.parts["impression"].text.endswith("\nDiscussed.")
