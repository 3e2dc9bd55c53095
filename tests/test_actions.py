"""How many actions a day's work takes in the real window. Typing one text is one action, and paging is left out."""

from datetime import date

import pytest
from sessions import TR3, TR4, TR5
from support import altered_dicom, images

from engine.assembly.records import (
    Assembly,
    Axis,
    Conflict,
    ImageSummary,
    ProposedSize,
    ProposedView,
    Source,
    Structure,
)
from engine.imaging.geometry import Plane
from engine.inference.suggestion import Suggestion
from engine.tirads import Feature, Location
from stn_viewer.reading.finding import Kind
from stn_viewer.reading.measurement import Caliper
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.reading.signing import Weight, checks
from stn_viewer.studies.intake import Intake
from stn_viewer.studies.prepared import Prepared, keep_prepared, unprepared_studies
from stn_viewer.ui.kit.answer_keys import CHOICE_KEYS, LOCATION_KEYS

NODULES = ((TR5, Location.RIGHT), (TR4, Location.LEFT), (TR3, Location.ISTHMUS))


@pytest.fixture
def arrived(workspace, phantoms, tmp_path):
    """Imports one study of three nodules, whose images are 1 to 6, and later ones of the same patient."""

    def study(day="20260110"):
        (folder := tmp_path / day).mkdir()
        header = {"PatientID": "P", "PatientName": "A^B", "StudyDate": day, "StudyInstanceUID": f"1.2.{day}"}
        for number, image in enumerate((image for each in phantoms for image in images(each)), 1):
            altered_dicom(image, folder / str(number), InstanceNumber=number, **header)
        Intake(workspace).studies([folder])

    return study


def open_from_worklist(reader):
    worklist = reader.window.studies.list
    reader.wait(worklist.count)
    reader.click(worklist.viewport(), worklist.visualItemRect(worklist.item(0)).center())
    reader.settle()


def sized(**mm):
    return {
        Axis(axis): ProposedSize(mm=size, axis=axis, checked=True, source=Source.READOUT) for axis, size in mm.items()
    }


def sure_of(answers):
    """A made-up suggestion that is right, reliable and sure."""
    reliability = {"kappa": 0.7, "interval": (0.6, 0.8), "cases": 100}
    rest = {"points": 0, "not_assessed": [], "source": "model", "reliability": reliability}
    features = {
        feature: {"value": [value] if feature is Feature.FOCI else value, "probabilities": {value: 0.9}, **rest}
        for feature, value in zip(Feature, answers, strict=True)
    }
    facts = {"points": 0, "level": "TR3", "level_is_minimum": False, "level_probabilities": {}, "second_opinion": None}
    return Suggestion.model_validate({"features": features, "caption": "", "model": "made-up", **facts})


def prepare(workspace, phantoms, first_image=1, conflicts=()):
    def views(place):
        known = {"plane_source": Source.LABEL, "box_source": Source.FINDER}
        pairs = enumerate(phantoms[place].views, first_image + 2 * place)
        return [ProposedView(image=str(key), plane=view.plane, box=view.box, **known) for key, view in pairs]

    def sizes(place):
        across, along = (view.box for view in phantoms[place].views)
        return sized(width=across.width / 10 + 1, depth=min(across.width, across.height) / 10, length=along.width / 10)

    nodules = [
        Structure(side=side, views=views(place), sizes=sizes(place), conflicts=conflicts)
        for place, (_, side) in enumerate(NODULES)
    ]
    lobe = Structure(sizes=sized(width=18, depth=16, length=45))
    assembly = Assembly(nodules=nodules, right_lobe=lobe, left_lobe=lobe, isthmus=Structure(sizes=sized(depth=3.1)))
    with workspace.transaction(writing=True) as session:
        prepared = Prepared(assembly=assembly, suggestions=[sure_of(answers) for answers, _ in NODULES])
        assert keep_prepared(session, *unprepared_studies(session)[0], prepared)


def reported(reader):
    return {each.title: each.category for each in reader.window.report.reporting.report.lesions}


def test_with_correct_proposals_three_nodules_are_signed_in_fifteen_actions(arrived, workspace, phantoms, sit_down):
    arrived()
    prepare(workspace, phantoms)
    open_from_worklist(reader := sit_down())
    assert (reader.session.read.findings, reader.window.offers.isVisible()) == ({}, True)
    reader.press(*["F9", "Ctrl+A"] * 3, "F9", "Alt+0")
    reader.sign()
    assert reported(reader) == {"Nodule 1": "TR5", "Nodule 2": "TR4", "Nodule 3": "TR3"}
    assert len(reader.session.study.findings(Kind.LOBE)) == 3
    assert reader.gestures <= 15

    arrived("20270101")
    prepare(workspace, phantoms, first_image=7)
    reader.station.studies_changed.emit()
    reader.settle()
    open_from_worklist(reader)
    assert "seems to be Nodule 1 of 2026-01-10" in reader.window.offers.text.text()
    reader.press("F9", "F9", "Shift+F9", "Shift+F9", "Shift+F9")
    assert [(each.number, each.presence) for each in reader.session.read.findings.values()] == [
        (1, "seen"),
        (2, "seen"),
        (3, "not seen"),
    ]
    assert not reader.window.offers.isVisible()


def test_a_side_that_is_in_dispute_is_shown_and_left_blank(arrived, workspace, phantoms, sit_down):
    arrived()
    prepare(workspace, phantoms, conflicts=[Conflict(about="side", message="The label and the anatomy differ.")])
    open_from_worklist(reader := sit_down())
    assert "anatomy differ" in reader.window.offers.warning.text()
    reader.press("F9")
    assert (reader.session.finding.location, len(reader.session.finding.sizes)) == (None, 3)


def test_signing_asks_about_what_the_scanner_shows_and_the_read_does_not(arrived, workspace, phantoms, sit_down):
    arrived()
    prepare(workspace, phantoms)
    open_from_worklist(reader := sit_down())
    reporting, study = reader.window.report.reporting, reader.session.study
    assert [text.split(" on ")[1] for text in reporting.review().to_confirm] == [
        f"image {number}, and is not in this report." for number in (1, 3, 5)
    ]
    box = phantoms[0].views[0].box
    study.assembly = study.assembly.model_copy(
        update={"images": (ImageSummary(image="1", side=Location.RIGHT, side_source=Source.LABEL),)}
    )
    Measurer(reader.session).set_caliper(
        Caliper(1, 0, (box.x0, box.centre[1]), (box.x1, box.centre[1]), Plane.TRANSVERSE)
    )
    reader.press("L", "Shift+F9", "Shift+F9")
    assert [check.text for check in checks(study) if check.weight is Weight.CONFIRM] == [
        "Nodule 1: it is placed on the left, but one of its images is labelled right."
    ]


def test_three_nodules_with_gland_and_nodes_take_45_actions_by_hand(arrived, phantoms, sit_down):
    arrived()
    open_from_worklist(reader := sit_down())
    for place, (answers, side) in enumerate(NODULES):
        if place:
            reader.press("Ctrl+N")
        reader.window.viewer.show_image(1 + 2 * place, 0)
        reader.settle()
        reader.draw(Plane.TRANSVERSE, (150, 120, 280, 210))
        reader.press(*(CHOICE_KEYS[feature][value] for feature, value in zip(Feature, answers, strict=True)))
        reader.press(LOCATION_KEYS[side], "M")
        reader.type("13 x 9 x 16")
        reader.press("Return")
    reader.press("Ctrl+G")
    for text, key in (("18 x 16 x 45", "Tab"), ("17 x 15 x 44", "Tab"), ("3.1", "Return")):
        reader.type(text)
        reader.press(key)
    reader.press("Alt+0")
    reader.sign()
    assert reported(reader) == {"Nodule 1": "TR5", "Nodule 2": "TR4", "Nodule 3": "TR3"}
    assert len(reader.session.study.findings(Kind.LOBE)) == 3
    assert reader.gestures <= 45


def test_a_prior_that_was_never_read_here_takes_three_actions(sit_down, phantoms):
    reader = sit_down()
    reader.drop(images(phantoms[0]))
    reader.press("R", "F", "Y", "Z", "6", "J", "M")
    reader.type("12 x 8 x 14")
    reader.press("Return")
    reader.gestures = 0
    reader.press("Ctrl+H")
    reader.type("18 Mar 2024 9 x 6 x 10 TR3")
    reader.press("Return")
    assert (reader.gestures, reader.session.nodule.plan.grown.earlier.day) == (3, date(2024, 3, 18))
    assert "TR3" in reader.window.history.growth.text()

    reader.choose(reader.window.history.result, "Bethesda II,")
    reader.type("2024-04-02")
    reader.press("Return")
    assert reader.window.history.biopsies.texts == ["2024-04-02: Bethesda II, benign"]
    assert reader.session.nodule.plan.undecided
    reader.click(reader.window.history.agree)
    assert not reader.session.nodule.plan.undecided
