from dataclasses import replace

import psutil
import pytest
from support import images, import_labels, opened_study

from engine.assets import starter_folder
from engine.data.table import write_table
from engine.errors import UserError
from engine.inference.decoding import suggest
from engine.model_folder.manifest import MANIFEST_FILE, read_manifest
from engine.tirads import Findings
from stn_viewer.labelling.case import Lane
from stn_viewer.labelling.labels import Kind, Stage, Verdict
from stn_viewer.labelling.models.comparison import ModelComparison
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.test_set import to_freeze

TR4 = Findings("solid", "hypoechoic", "wider_than_tall", "smooth", "none")


def mixed(chance):
    return suggest({"composition": {"mixed": chance, "solid": 1 - chance}}, {}, "model", None, "")


@pytest.fixture
def reader(sit_down, phantoms, tmp_path):
    """At the reading window, with six cases in the queue: n0 the most disputed, and n5 the least."""
    reader = sit_down()
    rows = [replace(phantoms[n % 3], id=f"n{n}", findings=TR4, level=None) for n in range(6)]
    write_table(tmp_path / "t.csv", rows)
    import_labels(reader.workspace, tmp_path / "t.csv")
    reader.workspace.label_set.set_opinions({n + 1: Opinion.of(mixed(0.95 - n / 50)) for n in range(6)})
    return reader


def on_screen(reader):
    annotator = reader.front.annotator
    reader.wait(lambda: not annotator.is_loading)
    return annotator.current and annotator.current.opened.case.name


def states(reader):
    cases = reader.workspace.label_set.cases()
    return {case.name: (case.stage, case.label and case.label.findings.composition) for case in cases}


def click_cell(reader, table, row, column):
    reader.click(table.viewport(), table.visualItemRect(table.item(row, column)).center())


def test_each_verdict_is_one_key_and_the_next_case_is_already_there(reader, sit_down):
    window = reader.annotate()
    assert "disputes it: composition mixed" in window.queue.votes.reason.text()
    for number, key in enumerate(("Return", "P", "N", "I", "Del")):
        reader.wait(lambda: window.annotator.upcoming)
        reader.press(key)
        assert window.queue.name.text() == f"n{number + 1}"  # with no wait
        assert len(window.queue.images.canvases) == 2
    assert list(states(reader).values())[:5] == [
        (Stage.READ_ONCE, "solid"),
        (Stage.READ_ONCE, "mixed"),
        (Stage.WAITING, "solid"),
        (Stage.CONTESTED, None),
        (Stage.UNUSABLE, None),
    ]
    reader.wait(lambda: window.queue.progress_text.text().startswith("4 of 6 reviewed"), 5)
    reader.press("Backspace")
    assert on_screen(reader) == "n4"
    reader.press("W", "Q", "Ctrl+Z", "Return")
    assert (states(reader)["n4"], on_screen(reader)) == ((Stage.READ_ONCE, "spongiform"), "n5")

    reader.press("X", "Ctrl+2", "Return", "Del", "C")  # out of sight, a case takes no keys
    reader.close()
    again = sit_down()
    assert again.annotate().annotator.current.opened.draft.findings == replace(TR4, margin="ill_defined")
    assert (on_screen(again), states(again)["n5"][0]) == ("n5", Stage.WAITING)


def test_blind_mode_hides_the_model_and_other_readers_in_both_windows(reader, phantoms):
    study = opened_study(reader.workspace, images(phantoms[0]))
    nodule, view = study.nodules[0], phantoms[0].views[0]
    nodule.edit("box", nodule.read.with_box(view.plane, view.box))
    reader.workspace.suggestions.keep(nodule.read_id, nodule.read, mixed(0.9))
    reader.desk.open_study(study.summary.study_id)
    reader.settle()
    window = reader.annotate()

    def shown():
        chips = [
            each
            for row in (*window.queue.features.values(), *reader.window.features.rows.values())
            for each in row.chips.values()
        ]
        return (
            sum(chip.suggested for chip in chips),
            sum(chip.chosen for chip in chips),
            window.queue.votes.table.rowCount(),
        )

    assert shown() == (2, 5, 2)
    reader.wait(lambda: window.annotator.upcoming)
    reader.press("F7")
    assert (on_screen(reader), shown()) == ("n0", (0, 0, 0))
    reader.settle()
    assert shown() == (0, 0, 0)
    assert reader.window.model_card.level.text() == "TR–"
    reader.press("E", "Return")
    assert (on_screen(reader), shown()) == ("n1", (0, 0, 0))
    reader.press("R", "Return", "Ctrl+2")
    assert "hidden" in window.dashboard.note.text() and not window.dashboard.kappas.isVisible()
    votes = reader.workspace.label_set.votes()
    assert [votes[case][-1].saw_model for case in (1, 2)] == [True, False]
    reader.press("F7")
    reader.wait(lambda: reader.desk.suggester.suggestion and window.dashboard.found, 5)


def test_a_confusion_matrix_opens_its_cases_and_a_difference_is_settled(reader, sit_down):
    workspace = reader.workspace
    for case in (2, 5):
        opened = workspace.votes.open(case, Kind.READ, blind=True)
        workspace.votes.edit(opened, "edit", opened.draft.with_findings(replace(TR4, composition="mixed")))
        workspace.votes.decide(opened, Verdict.CONFIRMED)
    window = reader.annotate()
    reader.press("Ctrl+2")
    reader.wait(lambda: window.dashboard.kappas.isVisible(), 5)
    click_cell(reader, window.dashboard.kappas, list(window.dashboard.found.pairs).index(("reader", "table")), 0)
    assert window.dashboard.matrix.item(0, 1).text() == "2"
    click_cell(reader, window.dashboard.matrix, 0, 1)
    assert (on_screen(reader), window.queue.votes.reason.text()) == ("n1", "The readers differ on composition.")
    reader.press("Return")
    assert "choose an answer" in window.banner.message.text()
    reader.press("E", "Return")
    assert on_screen(reader) == "n4"
    reader.press("N")
    assert (on_screen(reader), states(reader)["n1"]) == ("n0", (Stage.SETTLED, "mixed"))
    window.annotator.start(Lane.SETTLE, afresh=True)
    assert on_screen(reader) == "n4"
    reader.close()
    again = sit_down()
    assert (again.annotate().annotator.lane, on_screen(again)) == (Lane.SETTLE, "n4")


@pytest.mark.parametrize("which", ["labels", "reading"])
def test_closing_either_window_waits_once_if_a_typed_size_cannot_be_saved(reader, which):
    window = reader.annotate()
    on_screen(reader)
    reader.press("M")
    reader.type("twelve")
    closed = window if which == "labels" else reader.window
    assert not closed.close()
    assert window.banner.isVisible() and "not saved" in window.banner.message.text()
    assert closed.close()


def test_a_new_ranking_never_swaps_the_case_that_is_in_sight(reader):
    window = reader.annotate()
    reader.workspace.label_set.set_opinions({6: Opinion.of(mixed(0.999))})
    window.model.ranked.emit()
    assert on_screen(reader) == "n0"
    reader.press("Return")
    assert on_screen(reader) == "n5"


def test_an_image_is_looked_over_withheld_and_left_out_of_the_export(reader, tmp_path):
    window = reader.annotate()
    reader.press("Ctrl+3")
    reader.wait(lambda: not window.export.large.pixmap().isNull(), 10)
    reader.press("Right", "Right", "Del")
    assert [case.name for case in reader.workspace.label_set.cases() if case.withheld] == ["n1"]
    window.export.export_to(tmp_path)
    reader.wait(lambda: not window.jobs.is_running)
    assert "version 1 to stn-labels-1: 4 nodules" in window.statusBar().activity.text()
    assert len(list((tmp_path / "stn-labels-1/images").iterdir())) == 4


def test_cancelling_an_update_ends_its_training_and_leaves_nothing(reader):
    workspace = reader.workspace
    workspace.label_set.freeze(to_freeze(workspace.label_set.cases(), 20, set()))
    window, before = reader.annotate(), set(workspace.home.iterdir())
    reader.press("Ctrl+4")
    reader.wait(window.model.train.isEnabled, 5)
    reader.click(window.model.train)
    reader.wait(lambda: window.jobs.process.processId())
    job = psutil.Process(window.jobs.process.processId())
    reader.wait(job.children)
    (training,) = job.children()
    reader.click(window.cancel)
    reader.wait(lambda: not window.jobs.is_running, 10)
    assert (window.statusBar().activity.text(), training.is_running()) == ("Cancelled", False)
    assert (set(workspace.home.iterdir()), workspace.models.latest()) == (before, None)


def test_a_worse_model_is_promoted_only_on_purpose_and_rolls_back(reader, tmp_path, monkeypatch):
    models, starter = reader.workspace.models, starter_folder()
    (other := tmp_path / "other").mkdir()
    manifest = read_manifest(starter)[0].model_copy(update={"weights_sha256": "other"})
    (other / MANIFEST_FILE).write_text(manifest.model_dump_json(), encoding="utf-8")
    old, new = (read_manifest(each)[1] for each in (starter, other))
    worse = ModelComparison(
        old=old, new=new, nodules=20, synthetic=True, tasks={}, gain=None, outcome="worse", notes=[]
    )
    models.shelve(other, worse)
    with pytest.raises(UserError, match="is worse"):
        models.promote(worse)

    window = reader.annotate()
    monkeypatch.setattr(window.model, "rank_queue", lambda: None)
    monkeypatch.setattr(reader.desk.model, "start", lambda: None)
    reader.press("Ctrl+4")
    reader.wait(window.model.promote.isEnabled, 5)
    for on_purpose in (False, True):
        assert models.in_use() == starter
        reader.click(window.model.promote)
        sheet = reader.dialog()
        reader.click(sheet.confirm) if on_purpose else reader.press("Return")
        reader.back_to_annotating()
        settled = []
        window.annotator.fetch(models.in_use, settled.append)
        reader.wait(settled.__len__)
    reader.wait(window.model.roll_back.isEnabled, 5)
    assert f"--model={models.in_use()}" in reader.desk.model.process.arguments() and models.in_use().name == new
    with pytest.raises(UserError, match="no longer in use"):
        models.promote(worse.model_copy(update={"new": "third", "outcome": "better"}))
    reader.click(window.model.roll_back)
    reader.wait(lambda: f"--model={starter}" in reader.desk.model.process.arguments(), 5)
    assert models.in_use() == starter
