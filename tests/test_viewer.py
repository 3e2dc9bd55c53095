"""Looking at a study in the real window: layouts, paging, priors, the free ruler, thumbnails, messages and plots."""

import random
from datetime import date

import pytest
from pyqtgraph import InfiniteLine
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtWidgets import QAbstractButton, QMenu
from sessions import User
from viewing import CINE_FRAMES, number_of, page, turn_wheel, write_study

from engine.imaging.geometry import Box, Plane
from engine.tirads import Size
from engine.tirads.growth import AXES, Scan
from engine.tirads.systems import ACR
from stn_viewer.reading.finding import Finding
from stn_viewer.reading.signing import checks
from stn_viewer.studies.intake import Intake
from stn_viewer.ui.reading.growth_chart import GrowthChart
from stn_viewer.workspace.users import Role
from stn_viewer.workspace.workspace import Workspace

TRANS, LONG = Plane
BOX = Box(150, 120, 300, 230)
CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def reader(sit_down, phantoms, tmp_path):
    reader = sit_down()
    reader.drop([write_study(phantoms[0], tmp_path / "study")])
    return reader


def on_screen(widget):
    return QRect(widget.mapToGlobal(QPoint()), widget.size())


def screen_px_per_mm(canvas):
    return canvas.to_screen(BOX).width() / canvas.mm_scale.measure(BOX)[0]


def test_one_image_has_the_room_until_a_second_is_asked_for(reader):
    viewer = reader.window.viewer
    alone = viewer.canvas.screen_px_per_px
    assert not viewer.panes[LONG].isVisible()
    assert viewer.panes[TRANS].width() > 0.75 * viewer.width()
    reader.draw(TRANS, BOX)
    reader.click(viewer.stage.tabs[LONG])
    reader.settle()
    assert [pane.detail.text() for pane in viewer.stage.open_panes] == ["image 1 of 6", "image 2 of 6"]
    assert viewer.canvas.screen_px_per_px < alone
    page(reader, "Alt+1")
    assert (viewer.stage.open_panes, viewer.canvas.screen_px_per_px) == ([viewer.panes[LONG]], alone)
    saved = reader.session.read
    reader.press("Right", "Del")  # the box is out of sight
    assert (reader.session.read, reader.problem) == (saved, "This image has no box.")
    page(reader, "Esc")
    assert viewer.stage.open_panes == [viewer.panes[TRANS]]


def test_undo_and_redo_show_the_drawing_that_they_change(reader):
    viewer = reader.window.viewer
    reader.draw(TRANS, BOX)
    drawn = reader.box(TRANS)
    reader.press("Shift+Right")
    for key, box in (("Ctrl+Z", drawn), ("Ctrl+Y", drawn.shifted(10, 0))):
        page(reader, "Alt+1", ".", "Space", "O", "Alt+3", key)
        assert (viewer.canvas.isVisible(), viewer.canvas.overlays, viewer.canvas.box) == (True, True, box)


def test_the_wheel_and_keys_page_and_change_nothing_until_a_frame_is_given(reader):
    viewer, canvas = reader.window.viewer, reader.window.viewer.canvas
    reader.draw(TRANS, BOX)
    before, detail = reader.session.read, viewer.panes[TRANS].detail
    turn_wheel(reader, canvas, 2)
    assert (detail.text(), canvas.box) == ("image 3 of 6", None)
    for _ in range(4):  # a touchpad
        turn_wheel(reader, canvas, -0.25)
    assert detail.text() == "image 2 of 6"
    reader.press("/")
    assert reader.problem == "This image is not a cine loop."
    page(reader, *"......")
    turn_wheel(reader, canvas, -2, CTRL)
    zoomed = canvas.to_screen(BOX)
    reader.press("/")
    reader.wait(lambda: viewer.navigator.source()[1] == 2, 10)
    reader.press("/")
    reader.click(viewer.stage.cine.slider, QPoint(viewer.stage.cine.slider.width() - 3, 5))
    page(reader, ";")
    image_id, frame = viewer.navigator.source()
    turn_wheel(reader, canvas, 1, SHIFT)
    frame = (frame + 1) % CINE_FRAMES
    assert detail.text() == f"image 6 of 6, frame {frame + 1} of {CINE_FRAMES}"
    assert (canvas.pixels == reader.session.study.images[image_id].open().scan.decode(frame)).all()
    assert (reader.session.read, canvas.to_screen(BOX)) == (before, zoomed)
    page(reader, "]")
    assert (reader.session.finding.longitudinal.source, canvas.box) == ((image_id, frame), reader.box(TRANS))


def test_thumbnails_mark_what_was_not_shown_and_what_came_after_signing(reader, phantoms, tmp_path):
    viewer = reader.window.viewer

    def marked(what):
        reader.settle()
        return [place for place, each in enumerate(viewer.filmstrip.thumbnails, 1) if getattr(each, what)]

    assert marked("unviewed") == [2, 3, 4, 5, 6]
    reader.click(viewer.filmstrip.viewport(), viewer.filmstrip.visualItemRect(viewer.filmstrip.item(3)).center())
    assert marked("unviewed") == [2, 3, 5, 6]  # the fifth may have been decoded, but nobody has seen it
    page(reader, "Ctrl+.")
    assert (marked("unviewed"), viewer.unviewed.text()) == ([3, 5, 6], "● 3 not looked at")
    assert "3 of 6 images" in checks(reader.session.study)[-1].text
    reader.sign()
    reader.drop([write_study(phantoms[0], tmp_path / "late", count=1, first=7)])
    assert marked("late") == [7]


def test_the_grid_pages_and_a_click_opens_an_image(reader):
    viewer = reader.window.viewer
    reader.draw(TRANS, BOX)
    saved = reader.session.read
    page(reader, "Alt+3", "Right", "]")
    tiles = viewer.stage.grid.tiles
    assert [number_of(reader, tile.source) for tile in tiles] == [1, 2, 3, 4]
    assert ([each.name for each in tiles[0].canvas.references], reader.session.read) == (["Nodule 1"], saved)
    turn_wheel(reader, tiles[0].canvas, 1)
    assert [tile.title.text() for tile in tiles] == ["5", "6", "", ""]
    reader.click(tiles[1].canvas)
    reader.settle()
    assert (viewer.stage.grid.isVisible(), number_of(reader, viewer.panes[TRANS].source)) == (False, 6)
    assert reader.session.read == saved


def test_the_scan_area_fills_the_pane_and_the_choice_is_remembered(reader, sit_down):
    canvas = reader.window.viewer.canvas
    whole, tissue = canvas.screen_px_per_px, canvas.mm_scale.main.box
    page(reader, "End", ".")
    assert canvas.screen_px_per_px > 1.05 * whole
    assert canvas.rect().contains(canvas.to_screen(tissue.grown(-0.03)).toRect())
    reader.close()
    assert sit_down().window.viewer.scan_area.isChecked()


def test_the_free_ruler_measures_on_a_signed_study_and_enters_nothing(reader):
    reader.sign()
    canvas, signed = reader.window.viewer.canvas, reader.session.read
    reader.press("Shift+F4")
    reader.drag(TRANS, (100, 100), (220, 260))
    reader.drag(TRANS, (300, 100), (400, 100))
    reader.drag(TRANS, (400, 100), (350, 100))
    assert [canvas.mm_scale.length(*each) for each in canvas.rulers] == pytest.approx([20, 5], abs=0.3)
    page(reader, ".")
    assert canvas.rulers == []
    page(reader, ",")
    assert (len(canvas.rulers), reader.session.read, reader.session.study.locked) == (2, signed, True)
    reader.press("Del")
    assert canvas.rulers == []


def test_any_prior_stands_beside_today_at_the_same_millimetres_a_pixel(sit_down, phantoms, tmp_path):
    colleague = Workspace(tmp_path / "home", "reader")
    Intake(colleague).studies([write_study(phantoms[0], tmp_path / "unread", 2, "20230101", mm_per_px=0.15)])
    with User(colleague) as user:
        user.open([write_study(phantoms[0], tmp_path / "read", 3, "20250101", mm_per_px=0.08) / "IM2"])
        user.box(BOX)
        user.read_nodule()
        assert user.sign(), user.problems
    Intake(colleague).studies([tmp_path / "read"])
    colleague.close()
    reader = sit_down()
    reader.drop([write_study(phantoms[0], tmp_path / "today")])
    viewer = reader.window.viewer
    prior, today = viewer.stage.prior, viewer.panes[TRANS]

    def same_scale():
        return screen_px_per_mm(prior.canvas) == pytest.approx(screen_px_per_mm(today.canvas))

    page(reader, "F9", "Ctrl+B")
    assert (prior.title.text(), prior.canvas.box) == ("Prior, 2025-01-01", BOX)
    assert "image 2 of 3" in prior.detail.text() and same_scale()
    before, fitted = reader.session.read, screen_px_per_mm(today.canvas)
    turn_wheel(reader, prior.canvas, -3, CTRL)
    assert same_scale() and screen_px_per_mm(today.canvas) > 1.5 * fitted
    turn_wheel(reader, prior.canvas, 1)
    assert (prior.detail.text(), today.detail.text(), same_scale()) == (
        "image 3 of 3",
        "2026-01-01 · image 1 of 6",
        True,
    )
    reader.press("[")
    assert (reader.session.read, "another study" in reader.problem) == (before, True)

    reader.click(viewer.priors)
    menu = viewer.priors.findChild(QMenu)
    reader.click(menu, menu.actionGeometry(menu.actions()[1]).center())
    reader.back_to_window()
    assert (prior.title.text(), prior.canvas.box, same_scale()) == ("Prior, 2023-01-01", None, True)
    reader.drop([write_study(phantoms[1], tmp_path / "another patient", 2, "20260202")])
    assert (prior.isVisible(), today.canvas.is_matched) == (False, False)


def test_a_blind_reader_sees_a_priors_images_without_a_colleagues_marks(sit_down, phantoms, tmp_path):
    colleague = Workspace(tmp_path / "home", "colleague")
    with User(colleague) as user:
        user.open([write_study(phantoms[0], tmp_path / "read", 1, "20250101") / "IM1"])
        user.box(BOX)
        user.read_nodule()
        assert user.sign(), user.problems
    Workspace(tmp_path / "home", "reader").close()
    colleague.change_user("reader", role=Role.RADIOLOGIST)
    colleague.close()
    reader = sit_down()
    reader.drop([write_study(phantoms[0], tmp_path / "today", 2)])
    viewer = reader.window.viewer
    page(reader, "Ctrl+Shift+B")
    reader.click(canvas := viewer.stage.prior.canvas)
    assert ([each.box for each in canvas.references], viewer.filmstrip.thumbnails[0].use) == ([BOX], "Prior N1 T")
    page(reader, "F7")
    assert (canvas.isVisible(), canvas.references, canvas.box) == (True, [], None)
    assert viewer.filmstrip.thumbnails[0].use == "Prior"


def test_images_in_their_own_window_take_the_same_mouse_and_keys(reader):
    viewer = reader.window.viewer
    page(reader, "F12")
    second = viewer.image_window
    assert viewer.canvas.window() is second and "Phantom" in second.patient.text()
    reader.back_to_window()
    turn_wheel(reader, viewer.canvas, 1)
    page(reader, ".", "[")
    assert number_of(reader, reader.session.finding.transverse.source) == 3
    reader.press("/")
    assert second.status.banner.isVisible()
    second.close()
    reader.settle()
    assert viewer.canvas.window() is reader.window and viewer.canvas.isVisible()


def test_a_damaged_image_says_so_and_paging_goes_on(reader):
    viewer = reader.window.viewer
    damaged = list(reader.session.study.images.values())[3]
    damaged.path.unlink()
    page(reader, *"...")
    pane = viewer.panes[TRANS]
    assert "missing or damaged" in pane.notice.text() and not pane.shows_canvas
    turn_wheel(reader, pane, 1)
    assert (number_of(reader, pane.source), damaged.image_id in reader.session.study.viewed) == (5, False)


def test_a_message_covers_and_moves_nothing_and_leaves_when_the_reader_moves_on(reader):
    window, banner = reader.window, reader.window.statusBar().banner
    before = on_screen(window.viewer.canvas)
    banner.time_to_read.setInterval(10**6)
    reader.session.problem.emit("A long message. " * 40)
    reader.settle()
    others = [
        each for each in window.findChildren(QAbstractButton) if each.isVisible() and not banner.isAncestorOf(each)
    ]
    clear = [each.visibleRegion().translated(each.mapToGlobal(QPoint())) for each in (*others, window.viewer.filmstrip)]
    assert not any(each.intersects(on_screen(banner)) for each in clear)
    assert (banner.isVisible(), banner.more.isVisible(), on_screen(window.viewer.canvas)) == (True, True, before)
    reader.press("R")
    assert banner.isVisible()
    banner.time_to_read.start(0)
    reader.wait(banner.isHidden, 10)

    banner.time_to_read.setInterval(10**6)
    reader.press("/")
    banner.time_to_read.stop()
    reader.settle()
    assert banner.isVisible()
    reader.press(".")
    assert banner.isHidden()


def test_no_key_has_two_commands(reader):
    keys = [key for command in reader.window.commands.commands.values() for key in command.keys.split()]
    assert [key for key in set(keys) if keys.count(key) > 1] == []


def test_the_plots_have_the_sizes_the_volumes_and_the_thresholds(qtbot):
    qtbot.addWidget(chart := GrowthChart())
    scans = [
        Scan(date(year, 1, 1), dict(zip(AXES, map(Size, tenths), strict=False)))
        for year, tenths in ((2022, (100, 100, 100)), (2023, ()), (2024, (110,)), (2025, (100, 100, 200)))
    ]
    chart.present(scans, ACR.category("TR4").thresholds)
    drawn = [
        (
            plot.listDataItems()[0].yData.tolist(),
            [each.value() for each in plot.items() if isinstance(each, InfiniteLine)],
        )
        for plot in chart.plots
    ]
    assert (drawn[0][0], sorted(drawn[0][1])) == ([10, 11, 20], [10, 15])
    assert (*drawn[1][0], *drawn[1][1]) == pytest.approx((0.524, 1.047, 0.785), abs=1e-3)
    chart.present(scans[:2], None)
    assert chart.isHidden()


def test_no_order_of_keys_and_drags_changes_a_drawing_that_is_out_of_sight(reader, phantoms, tmp_path):
    Intake(reader.workspace).studies([write_study(phantoms[0], tmp_path / "prior", 2, "20230101")])
    reader.station.studies_changed.emit()
    viewer, session, chance = reader.window.viewer, reader.session, random.Random(4)
    moving = [*",.;'/O", "Space", "Esc", "End", "F3", "F4", "Shift+F4", "Alt+1", "Alt+2", "Alt+2", "Alt+3"]
    moving += ["Ctrl+Shift+B", "Ctrl+Tab", "Ctrl+N", "Ctrl+Z", *"[]IP"]
    changes = 0
    for _ in range(150):
        key, before = session.key, session.read
        shown = {pane.source for pane in viewer.panes.values() if pane.isVisible() and viewer.overlays}
        if chance.random() < 0.5:
            reader.press(chance.choice(moving))
            continue
        if (panes := viewer.stage.open_panes) and chance.random() < 0.6:
            reader.wait(lambda: not viewer.is_loading)
            for pane in panes:
                pane.canvas.reset()  # a drag that only pans would take the next one off the pane
            shown = {pane.source for pane in panes if viewer.overlays}
            reader.drag(chance.choice(panes).plane, *((chance.randint(60, 400), chance.randint(60, 350)) for _ in "ab"))
        else:
            reader.press(chance.choice(["Right", "Ctrl+Down", "Del", "Return"]))
        assert session.read.with_finding(key, None) == before.with_finding(key, None)
        old = before.findings.get(key, Finding())
        for plane, view in old.views.items():
            if (view, old.calipers_on(plane)) != (session.finding.views.get(plane), session.finding.calipers_on(plane)):
                changes += 1
                assert not old.has_work_on(plane) or view.source in shown
        if session.question:
            reader.answer(chance.choice(session.question.options).text)
    assert changes > 3
