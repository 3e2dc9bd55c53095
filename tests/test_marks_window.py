"""The finder, heat maps, accept-all and similar cases, in the real window."""

import shutil

import pytest
from labelled import import_samples
from support import images

from engine.assets import starter_folder
from engine.data.sources import read_dataset
from engine.imaging.geometry import Plane
from engine.tirads import Findings, caption
from stn_viewer.reading.measurement import SizeSource

TRANSVERSE, LONGITUDINAL = Plane


@pytest.fixture
def reader(sit_down, predictor):
    return sit_down(starter_folder())


def marks(reader, plane, kind):
    canvas = reader.window.viewer.panes[plane].canvas
    reader.wait(lambda: getattr(canvas.marks, kind), 30)
    return getattr(canvas.marks, kind)


def test_from_a_click_to_boxes_calipers_and_heat(reader, phantoms):
    reader.drop(images(sample := phantoms[0]))
    for view in sample.views:
        canvas = reader.window.viewer.panes[view.plane].canvas
        reader.wait(lambda pane=reader.window.viewer.panes[view.plane]: "drag a box" in pane.hint.text())
        if not canvas.marks.proposals:
            reader.click(canvas, canvas.point_on_screen(view.box.centre).toPoint())
        assert marks(reader, view.plane, "proposals")[0].box.iou(view.box) > 0.5
    assert [reader.box(plane) for plane in Plane] == [None, None]
    reader.press("Return")
    assert all(reader.box(view.plane).iou(view.box) > 0.5 for view in sample.views)
    reader.press("Ctrl+Z")
    assert [reader.box(plane) for plane in Plane] == [None, None]

    for view in sample.views:
        reader.draw(view.plane, view.box)
    reader.press("F4")
    assert [len(marks(reader, plane, "calipers")) for plane in Plane] == [2, 1]
    assert reader.session.finding.sizes == ()
    reader.press("Return")
    assert [each.source for each in reader.session.finding.sizes] == [SizeSource.CALIPER] * 3
    assert reader.session.sizing.size.tenths == pytest.approx(sample.size.tenths, rel=0.05)

    reader.suggestion()
    reader.press("F8", "F8")
    assert [marks(reader, plane, "heat").feature for plane in Plane] == ["echogenicity"] * 2
    reader.press("F7")
    reader.settle()
    shown = [pane.canvas.marks for pane in reader.window.viewer.panes.values()]
    assert not any(each.heat or each.outline or each.proposals for each in shown)


def test_a_split_screen_gives_each_pane_its_own_half_and_accept_all_is_choosy(reader, real_data, tmp_path):
    samples = read_dataset(real_data / "ddti").samples
    views = next(each.views for each in samples if each.id == "102")
    reader.drop([shutil.copy(views[0].image, tmp_path)])
    reader.press("I")
    for _ in Plane:
        marks(reader, reader.session.active_plane, "proposals")
        reader.press("Return")
    assert not reader.box(TRANSVERSE).overlaps(reader.box(LONGITUDINAL).grown(-0.1))
    suggestion = reader.suggestion()
    assert reader.session.finding.features == Findings()
    reader.press("Ctrl+A")
    accepted = reader.session.finding.features.known()
    assert accepted.items() <= suggestion.findings.known().items()
    assert "shape" in accepted
    assert "margin (too weak)" in reader.window.statusBar().activity.text()


def test_enter_in_a_field_takes_no_box(reader, real_data):
    reader.drop([real_data / "ddti" / "101_1.jpg"])
    marks(reader, TRANSVERSE, "proposals")
    reader.press("M")
    reader.type("12")
    reader.press("Return")
    assert (reader.session.sizing.size.tenths, reader.box(TRANSVERSE)) == (120, None)


def test_the_most_similar_confirmed_nodule_is_its_own_twin(reader, phantoms):
    import_samples(reader.workspace, phantoms)
    reader.drop(images(sample := phantoms[1]))
    for view in sample.views:
        reader.draw(view.plane, view.box)
    reader.suggestion()
    reader.press("Ctrl+4")
    rows = reader.window.similar.rows
    reader.wait(lambda: sum(each.isVisible() for each in rows) == 3, 30)
    assert rows[0].description.text() == caption(sample.findings, sample.location)
    reader.press("F7")
    reader.settle()
    assert not any(each.isVisible() for each in rows)
