import csv
import subprocess
import sys

import numpy as np
import pytest
from named_screens import LAYOUTS, font, frame_of, named_screen
from PIL import Image, ImageDraw

from engine.data.phantom.nodule import random_nodule
from engine.data.phantom.render import REGION, render
from engine.imaging.burn_in import with_calipers
from engine.imaging.geometry import Box, Plane
from stn_viewer.labelling.deidentify import Cleaned, Withheld, deidentify, layout_key


@pytest.fixture(scope="module")
def phantom():
    view = render(random_nodule(4), Plane.TRANSVERSE)
    return Image.fromarray(view.grey).crop(REGION.box).convert("RGB"), view.box.shifted(-REGION.box.x0, -REGION.box.y0)


def check_clean(screen):
    result = deidentify(frame_of(screen.pixels), [screen.nodule])
    assert isinstance(result, Cleaned)
    assert screen.surviving(screen.pixels) > 0.9
    assert screen.surviving(result.pixels) == 0
    assert np.array_equal(result.pixels[screen.nodule.slices], screen.pixels[screen.nodule.slices])


@pytest.mark.parametrize("seed", range(0, 30, 7))
def test_no_glyph_of_a_name_survives_over_real_scans(real_data, seed):
    with (real_data / "tn5000/train.csv").open() as file:
        row = list(csv.DictReader(file))[seed]
    check_clean(
        named_screen(real_data / "tn5000" / row["view1_image"], Box.parse(row["view1_box"]), LAYOUTS[seed], seed)
    )


def test_no_glyph_of_a_name_survives_on_a_white_page(phantom):
    check_clean(named_screen(*phantom, ("page", "scan"), 1))


def test_writing_on_the_nodule_withholds_the_image_and_calipers_do_not(phantom):
    image, box = phantom
    measured = with_calipers(image, box, np.random.default_rng(0))
    assert isinstance(deidentify(frame_of(np.asarray(measured)), [box]), Cleaned)
    ImageDraw.Draw(measured).text(box.centre, "DOE JANE", "white", font("DejaVuSans.ttf", 15), "mm")
    assert deidentify(frame_of(np.asarray(measured)), [box]) == Withheld("there is writing on the nodule")


def test_a_redaction_is_blackened_unless_it_covers_the_nodule(phantom):
    image, box = phantom
    frame, corner = frame_of(np.asarray(image)), Box(-5, -5, 60, 25)
    assert frame.rgb[:25, :60].any()
    assert not deidentify(frame, [box], [corner]).pixels[:25, :60].any()
    assert deidentify(frame, [box], [box.shifted(5, 5)]) == Withheld("a redaction covers the nodule")


def test_a_page_with_no_scan_is_withheld():
    page = Image.new("RGB", (400, 300), "white")
    ImageDraw.Draw(page).text((30, 30), "DOE JANE", "black", font("DejaVuSans.ttf", 15))
    assert deidentify(frame_of(np.asarray(page))) == Withheld("no scan was found in the image")


def test_a_layout_is_shared_by_screens_of_one_size():
    first, second, other = (
        frame_of(np.full((60, cols, 3), grey, np.uint8)) for cols, grey in ((80, 0), (80, 9), (90, 0))
    )
    assert layout_key(first.scan) == layout_key(second.scan) != layout_key(other.scan)


def test_reading_text_is_silent_and_loads_nothing_that_could_download():
    script = (
        "import sys, numpy; from engine.assembly.text import ocr; blank = numpy.zeros((40, 90, 3), 'u1');"
        "ocr.find_text(blank); ocr.read_text(blank); print({'rapidocr', 'requests', 'torch'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == ("set()", "")


def test_a_steep_gradient_banner_goes_whole_so_that_faint_writing_goes_with_it(phantom):
    image, _ = phantom
    pixels = np.zeros((image.height + 70, image.width, 3), np.uint8)
    pixels[:50], pixels[70:] = np.linspace((20, 40, 70), (130, 150, 190), 50)[:, None], image
    cleaned = deidentify(frame_of(pixels)).pixels
    assert not cleaned[:50].any()
    assert cleaned[90:200].any()


def test_a_green_name_on_bright_tissue_goes_too(real_data):
    with (real_data / "tn5000/test.csv").open(encoding="utf-8") as file:
        place, row = next(each for each in enumerate(csv.DictReader(file)) if each[1]["id"] == "001232")
    image, box = real_data / "tn5000" / row["view1_image"], Box.parse(row["view1_box"])
    check_clean(named_screen(image, box, ("gradient", "faint"), place + 3))
