"""The labelling window, by real keys and mouse."""
# ruff: noqa: F811  (a fixture is imported, and then named as an argument)

import csv
import random
import shutil
from dataclasses import replace
from itertools import combinations

import psutil
import pytest
from labelled import TR4, cases, import_samples, one_view, opinion, quick_cleaning, seat, vote  # noqa: F401
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from reader import LEFT, NO_MODIFIER
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from engine.assets import starter_folder
from engine.data.sample import Sample, View
from engine.data.sources import read_dataset
from engine.errors import UserError
from engine.imaging.geometry import Box, Plane
from engine.inference.decoding import suggest
from engine.inference.protocol import Answer, Status, Task
from engine.inference.suggestion import Proposal
from engine.model_folder.manifest import MANIFEST_FILE, read_manifest
from engine.tirads import Feature, Findings, Size
from stn_viewer import admin
from stn_viewer.labelling.case import Lane
from stn_viewer.labelling.export import export_labels
from stn_viewer.labelling.figures.paper import BLIND
from stn_viewer.labelling.labels import Kind, Stage
from stn_viewer.labelling.models.comparison import ModelComparison
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.workspace.users import Role

pytestmark = pytest.mark.usefixtures("quick_cleaning")
FOUND, BESIDE = Box(150, 120, 270, 200), Box(300, 220, 360, 270)


@pytest.fixture
def reader(sit_down, phantoms):
    """At the reading window, with six cases in the queue: n0 the most disputed, and n5 the least."""
    reader = sit_down()
    import_samples(reader.workspace, [replace(phantoms[n % 3], id=f"n{n}", findings=TR4, level=None) for n in range(6)])
    LabelSet(reader.workspace).set_opinions({n + 1: opinion(0.05 + n / 50) for n in range(6)})
    return reader


@pytest.fixture
def unlabelled(sit_down, phantoms, monkeypatch):
    """At three unlabelled images, with a stand-in for the model that sees FOUND, and BESIDE where that is clicked."""

    def proposal(box):
        (x, y), (x0, y0, x1, y1) = box.centre, box
        return Proposal(box=box, score=0.9, outline=((x0, y), (x, y0), (x1, y), (x, y1)))

    def prepared(views, task, **_):
        heads = {str(feature): {answer: 1.0} for feature, answer in TR4.known().items()}
        box = {Task.FIND: FOUND, Task.PICK: BESIDE}.get(task, views[0].box)
        return lambda: Answer(number=0, suggestion=suggest(heads, {}, "model", None, ""), nodules=(proposal(box),))

    reader = sit_down(model=None)
    monkeypatch.setattr(reader.station.model, "prepared", prepared)
    reader.station.model.status = Status(state="ready")
    images = [Sample(f"n{n}", (View(each.views[0].image, None),), "") for n, each in enumerate(phantoms)]
    import_samples(reader.workspace, images)
    annotate(reader)
    return reader


def annotate(reader):
    window = reader.annotate()
    on_screen(reader)
    return window


def on_screen(reader):
    annotator = reader.front.annotator
    reader.wait(lambda: not annotator.is_loading)
    return annotator.current and annotator.current.opened.case.name


def states(reader):
    return {case.name: (case.stage, case.label and case.label.findings.composition) for case in cases(reader.workspace)}


def click_cell(reader, table, row, column):
    reader.click(table.viewport(), table.visualItemRect(table.item(row, column)).center())


def drag(canvas, *points):
    """Through pixels of the image. One point is a click."""
    QApplication.processEvents()
    handle = canvas.window().windowHandle()
    places = [canvas.mapTo(canvas.window(), canvas.point_on_screen(point)).toPoint() for point in points]
    QTest.mousePress(handle, LEFT, NO_MODIFIER, places[0])
    for place in places[1:]:
        QTest.mouseMove(handle, place)
    QTest.mouseRelease(handle, LEFT, NO_MODIFIER, places[-1])


def choose(reader, choice, starting):
    reader.click(choice)
    row = next(row for row in range(choice.count()) if choice.itemText(row).startswith(starting))
    choice.view().setCurrentIndex(choice.model().index(row, 0))
    QTest.keyClick(choice.view(), Qt.Key.Key_Return)


def answer_sheet(reader, text=""):
    reader.dialog()
    reader.type(text)
    reader.press("Return")
    reader.back_to_annotating()


def test_each_verdict_is_one_key_and_the_next_case_is_already_there(reader, sit_down):
    window = annotate(reader)
    assert "disputes it: composition mixed" in window.queue.votes.reason.text()
    for number, key in enumerate(("Return", "P", "N", "I", "Del")):
        reader.wait(lambda: window.annotator.upcoming)
        reader.press(key)
        if key == "I":
            answer_sheet(reader, "two nodules")
        assert window.queue.name.text() == f"n{number + 1}"  # with no wait
        assert len(window.queue.images.canvases) == 2
    assert list(states(reader).values())[:5] == [
        (Stage.READ_ONCE, "solid"),
        (Stage.READ_ONCE, "mixed"),
        (Stage.WAITING, "solid"),
        (Stage.CONTESTED, None),
        (Stage.UNUSABLE, None),
    ]
    assert LabelSet(reader.workspace).votes()[4][-1].label.findings == TR4  # its reason was typed, and was no command
    reader.wait(lambda: window.queue.progress_text.text().startswith("4 of 6 reviewed"), 30)
    reader.press("Backspace")
    assert on_screen(reader) == "n4"
    reader.press("W", "Q", "Ctrl+Z", "Return")
    assert (states(reader)["n4"], on_screen(reader)) == ((Stage.READ_ONCE, "spongiform"), "n5")

    reader.press("X")
    reader.close()
    again = sit_down()
    assert annotate(again).annotator.current.opened.draft.findings == replace(TR4, margin="ill_defined")
    assert (on_screen(again), states(again)["n5"][0]) == ("n5", Stage.WAITING)


def test_an_image_is_boxed_outlined_and_labelled_in_three_actions(unlabelled):
    reader, window = unlabelled, unlabelled.front
    reader.wait(lambda: window.editor.has_proposal and window.assistant.is_ahead)
    assert (window.annotator.lane, window.editor.draft.has_box, window.assistant.opinion) == (Lane.NEW, False, None)
    reader.press("Return")
    reader.wait(lambda: window.assistant.opinion and window.assistant.is_ahead)
    assert window.editor.draft.findings == Findings()
    reader.press("Ctrl+A", "Return")
    reader.press("Return", "Ctrl+A", "Return")  # with no wait, since the second image's answers were fetched ahead
    for case in cases(reader.workspace)[:2]:
        assert (case.stage, case.label.findings, case.label.marking(0).box) == (Stage.READ_ONCE, TR4, FOUND)
        assert Box.around(case.label.marking(0).outline) == FOUND
    drag(window.queue.images.canvases[0], BESIDE[:2], BESIDE.centre, BESIDE[2:])  # where the proposal is wrong
    reader.wait(lambda: window.assistant.opinion)
    reader.press("Ctrl+A", "Return")
    assert Box.around(cases(reader.workspace)[2].label.marking(0).outline).iou(BESIDE) > 0.9
    (cast,) = LabelSet(reader.workspace).votes()[2]
    assert (cast.saw_model, cast.saw_box, cast.saw_others) == (True, True, False)


def test_nodules_are_added_corrected_measured_and_left_for_another(unlabelled, sit_down, tmp_path):
    reader, window = unlabelled, unlabelled.front
    canvas, editor = window.queue.images.canvases[0], window.editor
    reader.wait(lambda: editor.has_proposal)
    reader.press("Return", "]", "F8")
    drag(canvas, (210, 160), (210, 190), (210, 215))
    assert editor.draft.marking(0).box.y1 > 215
    reader.press("Ctrl+Z", "F4")
    drag(canvas, (155, 160), (200, 160), (265, 160))
    assert editor.draft.size.tenths == pytest.approx(10 * canvas.mm_scale.length((155, 160), (265, 160)), abs=2)
    reader.press("F3", "Ctrl+N")
    assert (on_screen(reader), [each.box for each in canvas.references]) == ("n0#2", [FOUND])
    drag(canvas, BESIDE.centre)
    reader.wait(lambda: editor.has_proposal)
    assert [each.box for each in canvas.marks.proposals] == [BESIDE]
    reader.press("Return", "E", "Return")
    assert on_screen(reader) == "n1"
    reader.press("/")
    assert on_screen(reader) == "n2"
    reader.press("Ctrl+N")  # there is nothing to confirm
    drag(canvas, (100, 100), (150, 150), (200, 180))
    reader.press("Ctrl+N")
    assert on_screen(reader) == "n2#2"
    reader.press("/")

    about = export_labels(reader.workspace, tmp_path / "out", identified=True)
    found = {each.id: each.views[0] for each in read_dataset(tmp_path / "out").samples}
    assert about["left_out"] == {"not a nodule, on an image that has one": 1}
    assert [(found[name].box, found[name].plane) for name in ("n0", "n0#2")] == [
        (box, Plane.LONGITUDINAL) for box in (FOUND, BESIDE)
    ]
    assert (found["n1"].no_nodule, found["n2"].no_nodule) == (True, False)
    reader.close()
    colleague = sit_down(account="ann")
    opened = annotate(colleague).annotator.current.opened
    assert (opened.case.name in ("n0", "n2"), opened.draft.has_box, opened.votes[0].kind) == (True, True, Kind.BOXED)


def test_typed_text_changes_no_answer_out_of_sight(reader):
    window, chance = annotate(reader), random.Random(0)
    before = window.editor.draft, cases(reader.workspace)
    for tab in "245":
        reader.press(f"Ctrl+{tab}")
        page = window.tabs.currentWidget()
        for _ in range(3):
            reader.click(window.status, QPoint(chance.randrange(200), 5))
            reader.type("see below 16 x 14 / p")
            reader.press("Return", "Del", "Backspace", "Ctrl+A", "Ctrl+Z", "Ctrl+N", "Left")
        assert window.tabs.currentWidget() is page
    reader.press("Ctrl+1", "M")
    reader.type("see below 16 x 14")
    reader.press("Tab")
    reader.type("43 x")
    reader.press("Ctrl+N", "Esc")
    assert (window.editor.draft, cases(reader.workspace)) == before


def test_a_size_in_doubt_is_put_to_the_reader_and_a_refused_one_stops_the_verdict(reader):
    window = annotate(reader)
    box = max(window.queue.images.canvases[0].mm_scale.measure(window.editor.draft.marking(0).box))
    reader.press("M")
    reader.type(f"{box / 10:.1f}")
    reader.press("Return")
    answer_sheet(reader)
    assert (window.editor.draft.size, on_screen(reader)) == (Size(10 * round(box)), "n0")
    reader.press("M")
    reader.type("twelve")
    reader.click(window.queue.confirm)
    assert (on_screen(reader), window.close(), reader.window.close()) == ("n0", False, False)
    assert window.banner.isVisible() and "not saved" in window.banner.message.text()
    reader.back_to_annotating()
    reader.wait(window.queue.size_field.hasFocus, 5)
    reader.press("Esc")
    assert window.close()


def test_blind_mode_hides_the_model_other_readers_and_writing(reader):
    window = annotate(reader)

    def shown():
        chips = [each for row in window.queue.features.values() for each in row.chips.values()]
        has_banner = bool(window.queue.images.canvases[0].pixels[:20].any())
        counts = sum(chip.suggested for chip in chips), sum(chip.chosen for chip in chips)
        return *counts, window.queue.votes.table.rowCount(), has_banner

    assert shown() == (1, 5, 2, True)
    reader.wait(lambda: window.annotator.upcoming)
    reader.press("F7")
    assert (on_screen(reader), shown()) == ("Case 1", (0, 0, 0, False))
    reader.press("E", "Return")
    assert (on_screen(reader), shown()) == ("Case 2", (0, 0, 0, False))
    reader.press("R", "Return", "Ctrl+2")
    assert "blind mode" in window.dashboard.note.text() and not window.dashboard.kappas.isVisible()
    votes = LabelSet(reader.workspace).votes()
    assert [votes[case][-1].saw_model for case in (1, 2)] == [True, False]
    reader.press("F7")
    reader.wait(lambda: window.dashboard.found)


def test_a_confusion_matrix_opens_its_cases_and_a_difference_is_settled(reader, sit_down, seat):
    (ann := seat("ann")).set_blind(True)
    vote(ann, 2, composition="mixed")
    vote(ann, 5, composition="mixed", box=BESIDE)
    window = annotate(reader)
    reader.press("Ctrl+2")
    reader.wait(lambda: window.dashboard.kappas.isVisible())
    click_cell(reader, window.dashboard.kappas, list(window.dashboard.found.pairs).index(("ann", "table")), 0)
    assert window.dashboard.matrix.item(0, 1).text() == "2"
    click_cell(reader, window.dashboard.matrix, 0, 1)
    assert (on_screen(reader), window.queue.votes.reason.text()) == ("n1", "The readers differ on composition.")
    reader.press("Return")
    assert "choose an answer" in window.banner.message.text()
    reader.press("E", "Return")
    assert (on_screen(reader), window.queue.votes.reason.text()) == ("n4", "The readers differ on composition, box.")
    drag(window.queue.images.canvases[0], (355, 265))
    assert window.editor.draft.marking(0).box == BESIDE
    reader.press("N")
    assert (on_screen(reader), states(reader)["n1"]) == ("n0", (Stage.SETTLED, "mixed"))
    choose(reader, window.queue.lane, "Adjudication")
    assert on_screen(reader) == "n4"
    reader.close()
    again = sit_down()
    assert (annotate(again).annotator.lane, on_screen(again)) == (Lane.SETTLE, "n4")


def test_a_leader_finds_cases_and_assigns_them_blind_to_an_annotator(reader, sit_down):
    reader.workspace.change_user("ann", name="Ann Ito", role=Role.ANNOTATOR)
    window = annotate(reader)
    reader.press("Ctrl+5")
    reader.type("n4")
    reader.wait(lambda: window.cases.session.found == [5])
    choose(reader, window.cases.assignee, "Ann")
    reader.click(window.cases.require_blind)
    reader.wait(lambda: [window.cases.table.item(0, n).text() for n in (4, 5)] == ["Ann Ito", "blind"])
    assert window.cases.readers.item(1, 2).text() == "1"
    reader.close()
    ann = sit_down(account="ann")
    window = annotate(ann)
    assert (on_screen(ann), window.editor.draft.findings, window.queue.lane.count()) == ("Case 5", Findings(), 3)
    ann.press("Ctrl+5")
    assert "role of annotator" in window.cases.count.text()


def test_a_new_ranking_never_swaps_the_case_that_is_in_sight(reader):
    window = annotate(reader)
    LabelSet(reader.workspace).set_opinions({6: opinion(0.001)})
    window.models.ranked.emit()
    assert on_screen(reader) == "n0"
    reader.press("Return")
    assert on_screen(reader) == "n5"


def test_an_image_is_looked_over_redacted_and_withheld(reader):
    window = annotate(reader)
    reader.press("Ctrl+3")
    reader.wait(lambda: window.exporter.inspected)
    drag(window.export.pane.canvas, (60, 50), (90, 60), (120, 70))
    reader.press("Right", "Right", "Del")
    reader.wait(lambda: window.exporter.inspected)
    assert [each.iou(Box(60, 50, 120, 70)) > 0.8 for each in window.exporter.inspected.redactions] == [True]
    assert [case.name for case in cases(reader.workspace) if case.withheld] == ["n1"]
    assert window.export.pane.title.text() == "Withheld"


def test_a_table_is_matched_in_the_dialog_imported_and_undone(sit_down, phantoms, tmp_path):
    reader = sit_down()
    window, view = annotate(reader), one_view(phantoms[0]).views[0]
    shutil.copy(view.image, tmp_path / "a.dcm")
    box = f"{view.box.x0} {view.box.y0} {view.box.width} {view.box.height}"
    (table := tmp_path / "mine.csv").write_text(f"id,image,box,Rand,site\nq1,a.dcm,{box},glatt,A\n")
    window.offer_import(table)
    sheet = reader.dialog()
    for choices, name, answer in (
        ("columns", "Rand", "margin"),
        ("questions", "“glatt” in margin means", "smooth"),
        ("questions", "A box is", "Left, top, width"),
    ):
        reader.wait(lambda: not sheet.draft.is_looking)
        QApplication.processEvents()
        choose(reader, getattr(sheet, choices)[name], answer)
    reader.wait(sheet.confirm.isEnabled)
    assert (sheet.lines.toPlainText(), len(sheet.draft.looked.thumbnails)) == ("Kept as your own columns: site", 1)
    window.importer.imported.disconnect()  # ranking is another test's
    reader.click(sheet.confirm)
    reader.back_to_annotating()
    reader.wait(lambda: window.annotator.current, 300)
    (case,) = cases(reader.workspace)
    assert (case.label.findings.margin, case.label.marking(0).box, case.extra) == ("smooth", view.box, {"site": "A"})
    window.commands.run("import.undo")
    answer_sheet(reader)
    reader.wait(lambda: not (cases(reader.workspace) or window.annotator.current))


def test_nine_readers_and_their_outcomes_import_through_the_dialog(sit_down, real_data, tmp_path, monkeypatch):
    def in_this_process(_text, arguments, done):
        """The dialog's own command, without the seconds that ten processes would take to start."""
        monkeypatch.setattr("sys.argv", ["stn-admin", f"--home={reader.workspace.home}", *arguments])
        admin._administer()
        return True

    reader, folder, theirs = sit_down(), real_data / "acr-labels", {}
    window = annotate(reader)
    monkeypatch.setattr(window.jobs, "run", in_this_process)
    for table in (*sorted(folder.glob("reader-*.csv")), folder / "nodules.csv"):
        window.offer_import(table)
        sheet = reader.dialog()
        reader.wait(lambda sheet=sheet: not sheet.draft.is_looking)
        with table.open(encoding="utf-8-sig") as file:
            header, *rows = csv.reader(file)
        if table.name != "nodules.csv":
            assert not sheet.confirm.isEnabled()
            choose(reader, sheet.questions["Numbers in the features are"], "ACR points")
            reader.wait(sheet.confirm.isEnabled)
            start = next(n for n, name in enumerate(header) if "COMPOSITION" in name)
            theirs[f"acr-labels/{table.name}"] = [row[start : start + 4] for row in rows]
        reader.click(sheet.confirm)
        reader.back_to_annotating()
    reader.press("Ctrl+2")
    reader.wait(lambda: window.dashboard.found, 300)
    figures = window.dashboard.session.figures
    assert (figures.with_outcome, figures.agreement[BLIND].readers, figures.agreement[BLIND].cases) == (1527, 9, 99)
    for place, feature in enumerate(list(Feature)[:4]):
        columns = {name: [row[place] for row in own] for name, own in theirs.items()}
        expected = fleiss_kappa(aggregate_raters(list(zip(*columns.values(), strict=True)))[0])
        assert figures.agreement[BLIND].features[feature].kappa.value == pytest.approx(expected, abs=1e-4)
        for first, second in combinations(columns, 2):
            expected = cohen_kappa_score(columns[first], columns[second])
            assert figures.dashboard.pairs[first, second][feature].kappa == pytest.approx(expected)
    # From each feature's points: the table's own totals differ from their sum in 184 rows.
    scored = [dict(zip(header, row, strict=True)) for row in rows]
    others = "EchogenicityPts", "ShapePts", "MarginPts", "EchogenicFociPts"
    firsts = [{"Cystic": 0, "Spongiform": 0, "Mixed cystic_solid": 1}.get(row["Composition"], 2) for row in scored]
    points = [
        first and first + sum(int(row[each]) for each in others) for first, row in zip(firsts, scored, strict=True)
    ]
    accuracy = next(each.accuracy for each in figures.raters if each.name == "acr-labels/nodules.csv")
    expected = roc_auc_score([row["Cancer"] == "1" for row in scored], points)
    assert (accuracy.cases, accuracy.auc.value) == (1428, pytest.approx(expected, abs=1e-4))
    assert window.dashboard.paper_tables["Outcomes"].rowCount() == 16

    window.dashboard.session.save_report(tmp_path)
    reader.wait((report := tmp_path / "stn-figures-1/report.html").exists, 300)
    assert (str(accuracy.auc) in report.read_text(), "reader-0" in report.read_text()) == (True, False)


def test_cancelling_an_update_ends_its_training_and_leaves_nothing(reader):
    workspace = reader.workspace
    LabelSet(workspace).freeze_share(20, lambda _: False)
    window, before = annotate(reader), set(workspace.home.iterdir())
    reader.press("Ctrl+4")
    reader.wait(window.model.train.isEnabled)
    reader.click(window.model.train)
    job = psutil.Process(window.jobs.child.process.pid)
    reader.wait(job.children, 300)
    (training,) = job.children()
    reader.click(window.cancel)
    reader.wait(lambda: not (window.jobs.is_running or training.is_running()))
    assert window.status.activity.text() == "Cancelled"
    assert (set(workspace.home.iterdir()), ModelRegistry(workspace).latest()) == (before, None)


def test_a_worse_model_is_named_promoted_only_on_purpose_and_rolled_back(reader, tmp_path, monkeypatch):
    models, starter, used = ModelRegistry(reader.workspace), starter_folder(), []
    (other := tmp_path / "other").mkdir()
    manifest = read_manifest(starter)[0].model_copy(update={"weights_sha256": "other"})
    (other / MANIFEST_FILE).write_text(manifest.model_dump_json(), encoding="utf-8")
    (other / "README.md").write_text("# Its own card")
    old, new = (read_manifest(each)[1] for each in (starter, other))
    worse = ModelComparison(
        old=old, new=new, nodules=20, synthetic=True, tasks={}, gain=None, outcome="worse", notes=[]
    )
    models.add(other, worse)
    with pytest.raises(UserError, match="is worse"):
        models.promote(worse)

    window = annotate(reader)
    monkeypatch.setattr(window.models, "rank_queue", lambda: None)
    monkeypatch.setattr(reader.station.model, "use", used.append)
    reader.press("Ctrl+4")
    reader.wait(window.model.promote.isEnabled)
    reader.click(window.model.rename)
    answer_sheet(reader, "Spring")
    reader.wait(lambda: window.model.verdict.text().startswith("Spring is worse, against Starter"))
    assert window.model.card.toPlainText() == "Its own card"
    reader.click(window.model.promote)
    answer_sheet(reader)
    reader.click(window.model.promote)
    reader.click(reader.dialog().confirm)
    reader.back_to_annotating()
    reader.wait(window.model.roll_back.isEnabled)
    assert (used, models.in_use().name, window.banner.isVisible()) == ([models.in_use()], new, False)
    assert models.lineage() == [models.in_use(), starter]
    with pytest.raises(UserError, match="no longer in use"):
        models.promote(worse.model_copy(update={"new": "third", "outcome": "better"}))
    reader.click(window.model.roll_back)
    reader.wait(lambda: "Rolled back by reader" in window.model.history.text())
    assert used[-1] == models.in_use() == starter


@pytest.mark.parametrize(
    ("sentence", "case", "said"),
    [("Was seen before", "n0", "changed nothing"), ("Not seen before", "n1", "moved on from a case")],
)
def test_a_sentence_typed_beside_the_answers_changes_no_label(sentence, case, said, reader):
    annotator, problems = annotate(reader).annotator, []
    annotator.problem.connect(problems.append)
    reader.wait(lambda: annotator.upcoming)
    drafts = {each.opened.case.name: each.opened.draft for each in (annotator.current, annotator.upcoming)}
    reader.type(sentence)
    assert on_screen(reader) == case
    assert annotator.current.opened.draft == drafts[case]
    assert said in problems[-1]


def test_the_window_reopens_at_the_image_that_was_left_while_the_app_is_still_starting(unlabelled):
    annotator = unlabelled.front.annotator
    annotator.pause()
    annotator.lane = Lane.FIRST  # as in a new window
    annotator.resume()
    unlabelled.station.blind_changed.emit()  # as the workspace does when it has opened
    assert (on_screen(unlabelled), annotator.lane) == ("n0", Lane.NEW)
