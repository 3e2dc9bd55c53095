"""Image files with the traits that other tools are known to misread."""

import io
from datetime import time

import cv2
import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from scipy import ndimage

from engine.errors import UserError
from engine.imaging.formats.files import open_scan
from engine.imaging.formats.raster import write_png
from engine.imaging.geometry import Box
from engine.imaging.masks import fill, trace
from engine.imaging.scale import Region, Scale
from engine.imaging.scan import StudyDetails

GREY = np.add.outer(np.arange(48) * 2, np.arange(64) * 2).astype(np.uint8)
RGB = np.stack([GREY] * 3, axis=2)


def item(**elements):
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset


@pytest.fixture
def dicom(tmp_path):
    def scan(values=GREY, photometric="MONOCHROME2", syntax=None, raw=(), **elements):
        image = item(SOPClassUID=uid.UltrasoundImageStorage)
        image.set_pixel_data(values, photometric, 8 * values.itemsize)
        image.update(item(**elements))
        for element in raw:
            image.add_new(*element)
        image.file_meta.TransferSyntaxUID = syntax or uid.ExplicitVRLittleEndian
        image.save_as(tmp_path / "image", enforce_file_format=True)
        return open_scan(tmp_path / "image")

    return scan


def error_of(pixels, expected=RGB):
    return np.abs(pixels.astype(int) - expected).mean()


def clip(path, codec, frames=40):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 10, (64, 48))
    for frame in range(frames):
        writer.write(np.full((48, 64, 3), (0, 0, 20 + 5 * frame), np.uint8))
    writer.release()
    return path


def test_the_ordinary_files(real_data):
    folder = real_data / "ordinary-files"
    base = open_scan(folder / "base.png").decode(0)
    scans = {path.name[:3]: open_scan(path) for path in folder.iterdir() if path.suffix in (".dcm", ".avi", ".bmp")}
    for name in ("01b", "02a", "06_", "07a", "08a", "09_", "13_"):
        assert error_of(scans[name].decode(0), base) < 5, name
    assert (scans["06_"].frames, scans["07a"].frames, scans["13_"].frame_ms) == (8, 8, 100)
    assert [scans[name].scale.main.mm_per_px for name in ("06_", "09_")] == [(0.2, 0.2), (0.15, 0.3)]


@pytest.mark.parametrize(("name", "codec"), [("clip.avi", "MJPG"), ("clip.mp4", "mp4v")])
def test_video_frames_come_right_in_any_order(tmp_path, name, codec):
    scan = open_scan(clip(tmp_path / name, codec).rename(tmp_path / "Юля"))
    assert (scan.frames, scan.rows, scan.cols, scan.frame_ms, scan.scale.main) == (40, 48, 64, 100, None)
    in_order = [scan.decode(frame) for frame in range(40)]
    assert [each[..., 0].mean() for each in in_order] == pytest.approx(range(20, 220, 5), abs=5)
    for frame in (39, 3, 30, 29, 0, 13, 14):
        assert np.array_equal(scan.decode(frame), in_order[frame])
    whole = (tmp_path / "Юля").read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(UserError, match=r"cut off|damaged"):
        open_scan(tmp_path / "cut")


def test_video_dicom_in_several_fragments(tmp_path, dicom):
    stream = encapsulate([clip(tmp_path / "clip.mp4", "mp4v", 5).read_bytes()], fragments_per_frame=3)
    assert dicom(RGB, "RGB", uid.MPEG4HP41, PixelData=stream, NumberOfFrames=5).frames == 5
    with pytest.raises(UserError, match="header says 128 x 48"):
        dicom(RGB, "RGB", uid.MPEG4HP41, PixelData=stream, Columns=128)


def test_stills_and_volumes_give_the_same_pixels(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.bmp")
    Image.fromarray(RGB).save(tmp_path / "b.tif", compression="tiff_lzw")
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / "c.tif")
    Image.fromarray(GREY.astype(np.float32)).save(tmp_path / "d.tif")
    nibabel.save(nibabel.Nifti1Image(GREY.T, np.diag([-1.0, -1, 1, 1])), tmp_path / "e.nii.gz")
    nibabel.save(nibabel.Nifti1Image(GREY[::-1].T, np.diag([-1.0, 1, 1, 1])), tmp_path / "f.nii")
    nrrd.write(str(tmp_path / "g.nrrd"), GREY.T, {"space directions": np.diag([0.1, 0.2]), "space dimension": 2})
    for path in tmp_path.iterdir():
        assert np.array_equal(open_scan(path).decode(0), RGB), path.name
    assert open_scan(tmp_path / "g.nrrd").scale.main.mm_per_px == (0.1, 0.2)
    assert open_scan(tmp_path / "e.nii.gz").scale.main is None


def test_deep_frames_share_one_brightness(tmp_path, dicom):
    loop = np.stack([GREY.astype(np.uint16) * gain for gain in (1, 16, 4)])
    first, *others = map(Image.fromarray, loop)
    first.save(tmp_path / "loop.tif", save_all=True, append_images=[*others, Image.new("L", (8, 6))])
    for scan in (open_scan(tmp_path / "loop.tif"), dicom(loop)):
        assert [scan.decode(frame).max() for frame in range(scan.frames)] == [14, 219, 55]


def test_a_png_keeps_its_scale_until_it_is_resized(tmp_path):
    scale = Scale((Region(Box(0, 0, 32, 48), (0.1, 0.2)), Region(Box(32, 0, 64, 48), (0.3, 0.3))))
    write_png(path := tmp_path / "a.png", Image.fromarray(GREY), synthetic=False, scale=scale)
    assert open_scan(path).scale == scale
    (kept := PngInfo()).add_text("Scale", Image.open(path).info["Scale"])
    Image.fromarray(GREY).resize((128, 96)).save(path, pnginfo=kept)
    assert "resized" in open_scan(path).scale.why_unmeasured


@pytest.mark.parametrize("planar", [0, 1])
@pytest.mark.parametrize("photometric", ["RGB", "YBR_FULL_422"])
@pytest.mark.parametrize("jfif", [True, False])
def test_colour_jpeg_whatever_its_header_says(dicom, planar, photometric, jfif):
    pixels = RGB.copy()
    pixels[:16, :16] = (200, 30, 30)
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=95)
    data = buffer.getvalue() if jfif else buffer.getvalue()[:2] + buffer.getvalue()[20:]
    header = {"PixelData": encapsulate([data]), "PlanarConfiguration": planar, "PhotometricInterpretation": photometric}
    assert error_of(dicom(RGB, "RGB", uid.JPEGBaseline8Bit, **header).decode(0), pixels) < 2


def test_rgb_values_that_are_labelled_ybr(dicom):
    assert error_of(dicom(RGB // 2, "YBR_FULL").decode(0), RGB // 2) == 0


@pytest.mark.parametrize(("stated", "gain"), [(8, 256), (16, 1), (16, 257), (8, 1)])
def test_a_palette_of_any_depth(dicom, stated, gain):
    palette = {}
    for colour in ("Red", "Green", "Blue"):
        palette[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, stated]
        palette[f"{colour}PaletteColorLookupTableData"] = (np.arange(256, dtype="<u2") * gain).tobytes()
    assert error_of(dicom(GREY, "PALETTE COLOR", **palette).decode(0)) == 0


def test_windows_and_voi_tables(dicom):
    deep = GREY.astype(np.uint16) + 1000
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [256, 1000, 16])
    table.add_new("LUTData", "US", (np.arange(256) * 257).tolist())
    for header in (
        {"WindowCenter": [1128, 5], "WindowWidth": [256, 9]},
        {"WindowCenter": 128, "WindowWidth": 256, "RescaleIntercept": -1000, "RescaleSlope": 1},
        {"VOILUTSequence": [table]},
        {"SharedFunctionalGroupsSequence": [item(FrameVOILUTSequence=[item(WindowCenter=1128, WindowWidth=256)])]},
    ):
        assert error_of(dicom(deep, **header).decode(0)) == 0
    for useless in ({"WindowCenter": 0, "WindowWidth": 0}, {"WindowCenter": 30000, "WindowWidth": 400}):
        assert error_of(dicom(**useless).decode(0)) == 0


def test_an_overlay_is_drawn_where_it_belongs(dicom):
    plane = np.eye(8, dtype=np.uint8)
    values = {0x10: ("US", 8), 0x11: ("US", 8), 0x50: ("SS", [3, 61]), 0x100: ("US", 1), 0x102: ("US", 0)}
    values[0x3000] = ("OW", pydicom.pixels.pack_bits(plane))
    drawn = dicom(raw=[((0x6002, element), *value) for element, value in values.items()]).decode(0)
    assert np.argwhere(drawn[..., 0] != GREY).tolist() == [[2, 60], [3, 61], [4, 62], [5, 63]]


def test_spacing_is_trusted_only_where_it_is_the_tissues(dicom):
    def frames(*spacings):
        return [item(PixelMeasuresSequence=[item(PixelSpacing=spacing)]) for spacing in spacings]

    loop = np.stack([GREY, GREY])
    assert dicom(loop, PerFrameFunctionalGroupsSequence=frames([0.3, 0.1], [0.3, 0.1])).pixel_aspect == pytest.approx(3)
    assert dicom(loop, PerFrameFunctionalGroupsSequence=frames([0.3, 0.3], [0.2, 0.2])).scale.main is None
    capture = uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage
    assert dicom(loop, SOPClassUID=capture, PixelSpacing=[0.26, 0.26]).scale.main is None


def test_a_studys_details(dicom):
    request = item(ReasonForTheRequestedProcedure="Goitre", AccessionNumber="A1")
    header = {"PatientSex": "F", "ReferringPhysicianName": "Roe^Jo^^", "InstitutionName": "General"}
    scan = dicom(RequestAttributesSequence=[request], StudyTime="0930", StudyDescription="Neck", **header)
    assert scan.details == StudyDetails("F", "A1", "Roe^Jo", "General", "Goitre", "Neck", time(9, 30))


@given(arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9))))
def test_filling_a_traced_patch_gives_its_pixels(mask):
    patches, count = ndimage.label(mask, np.ones((3, 3)))
    for number in range(1, count + 1):
        patch = ndimage.binary_fill_holes(patches == number)
        assert np.array_equal(fill(trace(patch), *mask.shape), patch)
