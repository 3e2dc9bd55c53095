"""From pixels to readings, and the command."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter
from scanner_study import Style, draw_screen, made_up_study, phantom_pictures, scan_box
from support import run_module

from engine.assembly.grouping import assemble
from engine.assembly.reading import ImageReader
from engine.assembly.records import Found, ImageReading
from engine.assembly.text import lines
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.imaging.scan import Scan

SMALL = Style(screen=(640, 480), text_px=14)
CROSSED = [(230, 200, 380, 210), (310, 160, 304, 250)]  # 15.0 and 9.0 mm


@pytest.fixture(scope="module")
def picture():
    return phantom_pictures(Plane.TRANSVERSE, "right", 3)[0]


def assembled(*scans):
    reader = ImageReader()
    return assemble({str(index): reader.read(scan) for index, scan in enumerate(scans)})


def test_the_command_keeps_two_patients_and_loose_stills_apart(tmp_path):
    first = made_up_study(1, nodules=1, style=SMALL, twins=True)
    first.write(tmp_path / "a")
    second = made_up_study(2, nodules=1, style=replace(SMALL, language="german", readout="siemens"), lobes=False)
    second.write(tmp_path / "b")
    second.write(tmp_path / "c", "png")
    (tmp_path / "c/cut.png").write_bytes((tmp_path / "c/IM1.png").read_bytes()[:300])
    result = run_module("engine.assemble", tmp_path, "--no-finder")
    assert result.returncode == 1
    assert "cut.png: the file is damaged" in result.stderr
    assert not any(private in result.stdout + result.stderr for private in ("00482913", "Hospital"))
    one, two, stills = map(json.loads, result.stdout.splitlines())
    for found, truth in ((one, first), (two, second), (stills, second)):
        (nodule,) = found["nodules"]
        assert (nodule["side"], nodule["pole"]) == ("right", truth.nodules[0].pole)
        assert nodule["size_mm"] == pytest.approx(truth.nodules[0].size_mm, abs=0.11)
    assert all(one["nodules"][0]["checked"].values())
    assert one["lobes"] == {side: pytest.approx(lobe.size_mm, abs=0.11) for side, lobe in first.lobes.items()}
    assert one["isthmus_mm"] == pytest.approx(first.isthmus_mm, abs=0.11)
    assert two["lobes"] == {"right": None, "left": None}
    for view, (index, box) in zip(one["nodules"][0]["views"], first.nodules[0].views.values(), strict=True):
        assert (view["image"], view["measured_on"]) == (f"a/IM{index}.dcm", f"a/IM{index + 1}.dcm")  # the twin
        assert Box(*view["box"]).iou(box) > 0.7
    assert stills["nodules"][0]["checked"] == {"width": True, "depth": True, "length": False}
    for image, screen in zip(stills["images"], second.screens, strict=True):
        assert image["scales"][0]["mm_per_px"] == pytest.approx(screen.region.mm_per_px, rel=0.02)


@pytest.mark.parametrize("scaled", [True, False])
def test_a_readout_that_its_calipers_contradict_is_not_offered(picture, scaled):
    screen = draw_screen(
        picture, "RT TRANS NOD 1", CROSSED, style=replace(SMALL, dotted=False), readouts_mm=[18.0, 9.0]
    )
    (nodule,) = assembled(screen.scan(scaled)).nodules
    # With no scale, nothing says which of the two is wrong.
    assert nodule.size_mm == {"width": None, "depth": 9.0 if scaled else None, "length": None}
    assert any(conflict.about == "width" and 18.0 in conflict.choices_mm for conflict in nodule.conflicts)


def test_calipers_without_a_readout_give_an_unchecked_size(picture):
    style = replace(SMALL, ink=(255, 60, 60), second_glyph="+", dotted=False)
    (nodule,) = assembled(draw_screen(picture, "LT SAG N2", CROSSED, style=style, readouts_mm=[]).scan()).nodules
    assert nodule.size_mm == {"width": None, "depth": pytest.approx(9, abs=0.2), "length": pytest.approx(15, abs=0.2)}
    assert {(size.checked, size.source) for size in nodule.sizes.values()} == {(False, "calipers")}


def test_each_half_of_a_split_screen_has_its_own_plane(picture):
    both = Image.new("L", (2 * picture.width, picture.height))
    both.paste(picture)
    both.paste(phantom_pictures(Plane.LONGITUDINAL, "right", 3)[0], (picture.width, 0))
    style = Style(label_at=(0.2, 0.6))
    calipers = [(200, 170, 320, 175), (262, 130, 258, 220), (480, 170, 630, 165)]
    screen = draw_screen(both, "RT TRANS NOD 1" + " " * 40 + "SAG", calipers, style=style)
    (nodule,) = assembled(screen.scan()).nodules
    assert nodule.size_mm == {"width": 12.0, "depth": 9.0, "length": 15.0}
    middle = scan_box(both, style).centre[0]
    assert [(view.plane, view.box.x0 > middle) for view in nodule.views] == [
        ("transverse", False),
        ("longitudinal", True),
    ]


def test_a_name_in_the_banner_is_no_label_and_repeated_writing_is_read_once(picture, monkeypatch):
    patches, read_text = [], lines.read_text
    monkeypatch.setattr(lines, "read_text", lambda patch: patches.append(patch) or read_text(patch))
    reader = ImageReader()
    reading = reader.read(draw_screen(picture, "", style=SMALL).scan())
    assert reading.panes[0].label.model_dump(exclude_none=True) == {}
    assert reading.panes[0].measurements == ()
    assert ImageReading.model_validate_json(reading.model_dump_json()) == reading
    first = len(patches)
    assert reader.read(draw_screen(picture, "LT SAG", style=SMALL).scan()).panes[0].label.side == "left"
    assert len(patches) - first <= 3 < first


def test_the_best_frame_of_a_loop_shows_the_nodule_largest_or_else_is_the_sharpest(picture):
    frames = [np.asarray(picture.filter(ImageFilter.GaussianBlur(blur)).convert("RGB")) for blur in (1, 0, 0.7)]
    loop = Scan(picture.height, picture.width, frames.__getitem__, frames=3)
    assert ImageReader().read(loop).frame == 1
    sides = iter((20, 30, 60))
    assert ImageReader(lambda _: [Found(box=Box(0, 0, side := next(sides), side), score=0.9)]).read(loop).frame == 2


@pytest.mark.parametrize(("name", "mm"), [("philips_cx50_palette", 10.6), ("philips_epiq7c_jpeglossless_mono", 33.0)])
def test_real_readouts_agree_with_their_calipers(real_data, name, mm):
    (image,) = assembled(open_scan(real_data / f"dicom/{name}.dcm")).images
    assert [(each.readout_mm, each.checked) for each in image.measurements] == [(mm, True)]


def test_real_calipers_plane_and_side(real_data):
    measured, plain = assembled(*(open_scan(real_data / f"tn5000/images/00000{n}.jpg") for n in (2, 3))).images
    assert (measured.plane, measured.side, measured.side_source) == ("transverse", "right", "anatomy")
    assert [Box(478, 80, 549, 140).holds(Box.around([each[:2], each[2:]])) for each in measured.calipers] == [True]
    assert plain.calipers == ()


@pytest.mark.parametrize("name", ["LI LONG", "LONG"])
def test_a_name_that_reads_as_a_label_neither_splits_the_screen_nor_moves_the_nodule(picture, monkeypatch, name):
    written = [lines.Line(name, Box(10, 5, 90, 22), True), lines.Line("DROIT AXIAL N1", Box(400, 430, 560, 447), True)]
    monkeypatch.setattr(lines.LineReader, "read", lambda *_: written)
    (pane,) = ImageReader().read(draw_screen(picture, "", style=SMALL).scan()).panes
    assert (pane.label.side, pane.label.plane) == ("right", "transverse")
