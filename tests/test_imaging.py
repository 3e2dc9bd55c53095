import csv
import json
from datetime import date

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage
from support import altered_dicom, run_module

from engine.data.groups import fingerprint, group_samples, lookalikes
from engine.data.phantom.render import REGION
from engine.data.sources import read_dataset
from engine.errors import UserError
from engine.imaging.crop import Frame, Preprocessing
from engine.imaging.echo_statistics import STATISTIC_COUNT, _blurred_within, _percentile, echo_statistics
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.imaging.scale import Region, Scale
from engine.imaging.scan import Identity, check_one_nodule
from engine.imaging.suitability import Unsuitable, check_suitable


@pytest.fixture
def view(phantoms):
    return phantoms[0].views[0]


def frame_of(pixels, folder):
    Image.fromarray(np.asarray(pixels, np.uint8)).save(folder / "frame.png")
    return Frame(open_scan(folder / "frame.png"))


def test_real_scanners_files_match_their_references(real_data):
    folder = real_data / "dicom"
    with (folder / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 16
    for row in rows:
        scan = open_scan(folder / row["file"])
        reference = Image.open(folder / "reference" / row["file"].replace(".dcm", ".png")).convert("RGB")
        assert np.abs(np.asarray(reference, int) - scan.decode(0)).max() <= 2, row["file"]
        assert scan.frames == int(row["frames"])
        if row["mm_per_px_x"] and "cropped" not in row["file"]:
            expected = float(row["mm_per_px_x"]), float(row["mm_per_px_y"])
            assert scan.scale.main.mm_per_px == pytest.approx(expected, abs=1e-6)
        else:
            assert scan.scale.main is None


def test_names_follow_their_character_set(real_data):
    assert open_scan(real_data / "dicom/other/chrGreek.dcm").identity.name == "Διονυσιος"


def test_describe_command(view, tmp_path):
    described = json.loads(run_module("engine.describe", view.image, "--png", tmp_path / "out.png").stdout)
    assert (described["frames"], described["mm_per_px"]) == (1, pytest.approx([0.1, 0.1]))
    assert Image.open(tmp_path / "out.png").size == (described["cols"], described["rows"])


def test_bad_files_get_a_plain_message(view, tmp_path):
    whole = view.image.read_bytes()
    for suffix in ("png", "jpg"):
        Image.fromarray(open_scan(view.image).decode(0)).save(tmp_path / f"whole.{suffix}")
    cases = {
        "empty": (b"", "empty"),
        "notes.png": (b"Dear colleague", "not a DICOM, PNG or JPEG"),
        "header.dcm": (whole[:700], "cut off"),
        "half.dcm": (whole[: len(whole) // 2], "cut off"),
        "nearly.dcm": (whole[:-10], "cut off"),
        "half.png": ((tmp_path / "whole.png").read_bytes()[:9000], "cut off"),
        "half.jpg": ((tmp_path / "whole.jpg").read_bytes()[:9000], "cut off"),
    }
    for name, (content, cause) in cases.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UserError, match=f"{name}: .*{cause}"):
            open_scan(tmp_path / name)
    for path, cause in ((tmp_path / "gone.dcm", "no such file"), (tmp_path, "folder|permission")):
        with pytest.raises(UserError, match=cause):
            open_scan(path)


def test_oversized_images_and_damaged_video_are_refused(view, tmp_path):
    with pytest.raises(UserError, match="25 megapixels"):
        open_scan(altered_dicom(view.image, tmp_path / "huge.dcm", Rows=60000, Columns=60000))
    video = pydicom.dcmread(view.image)
    video.file_meta.TransferSyntaxUID = pydicom.uid.MPEG4HP41
    video.PixelData = pydicom.encaps.encapsulate([b"\0" * 64])
    video.save_as(tmp_path / "video.dcm")
    with pytest.raises(UserError, match="video is damaged"):
        open_scan(tmp_path / "video.dcm")


def test_other_encodings_give_the_same_pixels(view, tmp_path):
    expected = open_scan(view.image).decode(0)
    grey = expected[..., 0]
    bare = pydicom.dcmread(view.image)
    bare.preamble, bare.file_meta = None, pydicom.FileMetaDataset()
    bare.save_as(tmp_path / "bare", implicit_vr=True, little_endian=True)
    altered_dicom(view.image, tmp_path / "inverted", 255 - grey, "MONOCHROME1")
    altered_dicom(view.image, tmp_path / "deep", grey.astype(np.uint16) * 257)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(grey)).save(tmp_path / "turned.png", exif=exif)
    for name in ("bare", "inverted", "deep", "deep.png", "turned.png"):
        scan = open_scan(tmp_path / name)
        assert np.array_equal(scan.decode(0), expected), name
        assert (scan.rows, scan.cols) == grey.shape


def test_shape_is_judged_in_millimetres(view, tmp_path):
    (region,) = pydicom.dcmread(view.image).SequenceOfUltrasoundRegions
    region.PhysicalDeltaX, region.PhysicalDeltaY = -0.01, 0.02
    by_region = altered_dicom(view.image, tmp_path / "a", SequenceOfUltrasoundRegions=[region])
    by_spacing = altered_dicom(view.image, tmp_path / "b", SequenceOfUltrasoundRegions=None, PixelSpacing=[0.2, 0.1])
    box = Box(100, 100, 200, 160)
    for scan in map(open_scan, (by_region, by_spacing)):
        assert scan.scale.measure(box) == pytest.approx((10, 12))
        assert (scan.shape_of(box), scan.pixel_aspect) == ("taller_than_wide", pytest.approx(2))


def test_untrustworthy_scales_give_no_millimetres(view, tmp_path):
    halved = altered_dicom(view.image, tmp_path / "a", open_scan(view.image).decode(0)[::2, ::2, 0].copy())
    filler = altered_dicom(view.image, tmp_path / "b", SequenceOfUltrasoundRegions=None, PixelSpacing=[1, 1])
    assert "resized" in open_scan(halved).scale.why_unmeasured
    assert [open_scan(path).scale.measure(Box(50, 50, 90, 90)) for path in (halved, filler)] == [None, None]


def test_each_pane_has_its_own_scale_and_a_box_across_two_has_none():
    scale = Scale((Region(Box(0, 0, 100, 100), (0.1, 0.1)), Region(Box(100, 0, 200, 100), (0.2, 0.2))))
    measured = [scale.measure(Box(x, 10, x + 40, 30)) for x in (10, 110, 80)]
    assert measured == [(4, 2), (8, 4), None]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (Identity("1"), Identity("2"), "two different patients"),
        (Identity("1", study_uid="9"), Identity("2", study_uid="9"), "two different patients"),
        (Identity("1", name="A"), Identity("1", name="B"), "two different patients"),
        (Identity(study_uid="8"), Identity(study_uid="9"), "may be of two patients"),
        (Identity("1", study_date=date(2025, 1, 1)), Identity("1", study_date=date(2026, 1, 1)), "different days"),
    ],
)
def test_views_that_cannot_be_one_nodule(first, second, cause):
    with pytest.raises(UserError, match=cause):
        check_one_nodule(first, second)


def test_text_outside_the_scan_changes_nothing_that_a_model_sees(view, tmp_path):
    plain = Image.fromarray(open_scan(view.image).decode(0))
    marked = plain.copy()
    ImageDraw.Draw(marked).text((200, REGION.box.y1 + 4), "TIRADS 4A", fill="white", font_size=22)
    low = Box(150, 280, 330, REGION.box.y1)
    first, second = (frame_of(image, tmp_path) for image in (plain, marked))
    assert first.area_box == REGION.box
    assert np.array_equal(first.crop(low, Preprocessing()), second.crop(low, Preprocessing()))
    assert np.array_equal(echo_statistics(first, low), echo_statistics(second, low))


@pytest.mark.parametrize(
    "box", [Box(30, 34, 34, 38), Box(0, 0, 480, 438), Box(440, 34, 450, 404), Box(30, 400, 450, 404)]
)
def test_statistics_exist_for_extreme_boxes(view, box):
    values = echo_statistics(Frame(open_scan(view.image)), box)
    assert values.shape == (STATISTIC_COUNT,)
    assert np.isfinite(values).all()


def test_doppler_is_refused_but_a_tint_is_not(view, tmp_path):
    grey = open_scan(view.image).decode(0)
    tinted = grey * np.array([1.0, 0.8, 0.4])
    check_suitable(frame_of(tinted, tmp_path), view.box)
    x, y = map(int, view.box.centre)
    for pixels in (grey.copy(), tinted):
        pixels[y - 20 : y + 20, x - 20 : x + 20] = (220, 20, 10)
        with pytest.raises(Unsuitable, match="Doppler"):
            check_suitable(frame_of(pixels, tmp_path), view.box)


def test_unsuitable_boxes_and_modalities(view, tmp_path):
    with pytest.raises(Unsuitable, match="outside the scan"):
        check_suitable(Frame(open_scan(view.image)), Box(200, 408, 400, 436))
    with pytest.raises(Unsuitable, match="CT, not ultrasound"):
        check_suitable(Frame(open_scan(altered_dicom(view.image, tmp_path / "ct", Modality="CT"))), view.box)
    wiped = open_scan(view.image).decode(0).copy()
    wiped[view.box.grown(0.2).slices] = 0
    with pytest.raises(Unsuitable, match="blank"):
        check_suitable(frame_of(wiped, tmp_path), view.box)


def test_a_resized_copy_or_a_shared_patient_joins_groups(phantoms, tmp_path):
    frames = [Frame(open_scan(sample.views[0].image)) for sample in phantoms]
    Image.fromarray(frames[0].rgb).resize((720, 657)).save(tmp_path / "copy.jpg", quality=80)
    prints = np.stack([fingerprint(frame) for frame in (*frames, Frame(open_scan(tmp_path / "copy.jpg")))])
    first, second, third, copy = group_samples([[], ["p"], ["p"], []], lookalikes(prints, range(4)))
    assert first == copy != second == third


def test_ddti_scan_areas_and_duplicates(real_data):
    samples = read_dataset(real_data / "ddti").samples
    prints, owners = [], []
    for number, sample in enumerate(samples):
        for image in {view.image for view in sample.views}:
            frame = Frame(open_scan(image))
            prints.append(fingerprint(frame))
            owners.append(number)
            assert frame.area_box.x0 > 30, image.name  # clear of the grey bar
            assert frame.area_box.y1 < 336, image.name  # and of the lettering below the deepest scans
            assert all(frame.area[view.box.slices].mean() > 0.8 for view in sample.views if view.image == image)
    groups = group_samples([[]] * len(samples), lookalikes(prints, owners))
    members = [
        {sample.id for sample, own in zip(samples, groups, strict=True) if own == group} for group in set(groups)
    ]
    assert sorted((each for each in members if len(each) > 1), key=len) == [
        {"353", "396"},
        {"150", "233", "323", "326", "349"},
    ]


@given(st.integers(0, 2**32), st.integers(1, 90), st.integers(1, 90), st.sampled_from([0.7, 3.0, 7.0]))
def test_the_statistics_short_cuts_give_what_the_libraries_give(seed, rows, cols, sigma):
    random = np.random.default_rng(seed)
    grey, inside = random.random((rows, cols), np.float32), np.zeros((rows, cols), bool)
    inside[random.integers(rows, size=3), random.integers(cols, size=3)] = True
    assert np.array_equal(_blurred_within(grey, inside, sigma), ndimage.gaussian_filter(grey, sigma)[inside])
    assert _percentile(grey.ravel(), 0, 10, 99.7) == pytest.approx(np.percentile(grey, [0, 10, 99.7]), abs=1e-6)
