import json
import shutil
import zipfile

import numpy as np
import pydicom
import pytest
from filed_studies import listed, names_in
from PIL import Image
from pydicom.fileset import FileSet
from support import altered_dicom, images

from engine.errors import UserError
from engine.imaging.formats import gdcm_process
from engine.imaging.formats.files import open_scan
from stn_viewer import admin
from stn_viewer.studies import unpacking
from stn_viewer.studies.intake import Intake
from stn_viewer.workspace.archive import archived_files


@pytest.fixture
def folder(phantoms, tmp_path):
    """Two patients, in files whose names say nothing of their order."""
    (folder := tmp_path / "disc" / "deep").mkdir(parents=True)
    first, second = images(phantoms[0])
    for name, number in (("a", 10), ("b", 2), ("c", 9)):
        altered_dicom(first, folder / name, InstanceNumber=number, SOPInstanceUID=f"1.2.{number}")
    shutil.copy(images(phantoms[1])[0], folder.parent / "other")
    (folder / "cut").write_bytes(second.read_bytes()[:4000])
    (folder / ".DS_Store").write_bytes(b"x")
    return folder.parent


def summaries(workspace):
    return [entry.summary for entry in listed(workspace)]


def names(workspace):
    studies = sorted(summaries(workspace), key=lambda study: study.identity.patient_id)
    return [names_in(workspace, study.study_id) for study in studies]


@pytest.mark.parametrize("packed", [False, True])
def test_studies_are_grouped_and_ordered_and_a_bad_file_is_listed(workspace, folder, packed):
    path = folder.with_name("disc.zip") if packed else folder
    shutil.make_archive(folder, "zip", folder)
    result = Intake(workspace).studies([path])
    assert names(workspace) == [["b", "c", "a"], ["other"]]
    assert len(result.failures) == 1
    assert "deep/cut: the file is damaged or cut off" in result.failures[0]
    again = Intake(workspace).studies([path])
    assert (result.added, again.added, again.already_there) == (4, 0, 4)
    assert sum(path.is_file() for path in (workspace.home / "images").rglob("*")) == 4


def test_a_dicomdir_loads_what_it_lists_whatever_the_letter_case(workspace, phantoms, tmp_path):
    disc = FileSet()
    for image in images(phantoms[0]):
        disc.add(pydicom.dcmread(image))
    disc.write(tmp_path / "disc")
    (tmp_path / "disc/viewer.exe").write_bytes(b"MZ")
    (tmp_path / "disc/PT000000").rename(tmp_path / "disc/pt000000")
    result = Intake(workspace).studies([tmp_path / "disc/DICOMDIR"])
    assert (result.added, result.failures) == (2, [])
    (tmp_path / "disc/IHE_PDI").mkdir()
    Image.new("L", (40, 30)).save(tmp_path / "disc/IHE_PDI/logo.jpg")
    whole = Intake(workspace).studies([tmp_path / "disc"])
    assert (whole.added, whole.already_there, whole.failures) == (0, 2, [])


def test_an_image_is_known_by_its_uid_and_pixels_together(workspace, phantoms, tmp_path):
    image = images(phantoms[0])[0]
    (folder := tmp_path / "in").mkdir()
    rewrapped = pydicom.dcmread(image)
    rewrapped.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    rewrapped.save_as(folder / "same")
    altered_dicom(image, folder / "different", 255 - rewrapped.pixel_array, SOPInstanceUID=rewrapped.SOPInstanceUID)
    assert Intake(workspace).studies([image, folder]).added == 2
    assert len(list(archived_files(workspace.home / "images"))) == 2


def test_headerless_images_group_by_folder_in_natural_order(workspace, tmp_path):
    for level, name in enumerate(["one/10.png", "one/9.png", "two/1.jpg"]):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (40, 30), level).save(path)
    for _ in range(2):
        Intake(workspace).studies([tmp_path / "in"])
        assert sorted(names(workspace)) == [["1.jpg"], ["9.png", "10.png"]]
    assert {study.title for study in summaries(workspace)} == {"one", "two"}


def test_a_zips_names_lead_nowhere_and_its_size_is_limited(workspace, phantoms, tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "in.zip", "w") as archive:
        archive.writestr("../../../escaped.dcm", images(phantoms[0])[0].read_bytes())
    assert Intake(workspace).studies([path]).added == 1
    assert not list(tmp_path.rglob("escaped.dcm"))
    for limit, cause in (("MOST_UNPACKED_BYTES", "unpacks to more"), ("MOST_FILES", "more than 0 files")):
        with monkeypatch.context() as patch, pytest.raises(UserError, match=cause):
            patch.setattr(unpacking, limit, 0)
            Intake(workspace).studies([path])
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(UserError, match="zip is damaged"):
        Intake(workspace).studies([path])


def test_malformed_times_and_numbers_do_not_stop_a_file(workspace, phantoms, tmp_path):
    whole = altered_dicom(images(phantoms[0])[0], tmp_path / "a", ContentTime="101010", SeriesNumber=7777).read_bytes()
    (tmp_path / "a").write_bytes(
        whole.replace(b"101010", b"25:x9 ", 1).replace(b"7777", b"one ", 1).replace(b"20260101", b"1/1/2026", 1)
    )
    assert Intake(workspace).studies([tmp_path / "a"]).added == 1
    assert summaries(workspace)[0].identity.study_date is None


@pytest.mark.parametrize("syntax", [pydicom.uid.JPEGLSLossless, pydicom.uid.RLELossless])
def test_compressed_cine_decodes_frame_by_frame(phantoms, tmp_path, syntax):
    frames = np.random.default_rng(0).integers(256, size=(5, 31, 33), dtype=np.uint8)
    dataset = pydicom.dcmread(altered_dicom(images(phantoms[0])[0], tmp_path / "a", frames, CineRate=20))
    dataset.compress(syntax, encoding_plugin="pydicom" if syntax == pydicom.uid.RLELossless else "pyjpegls")
    dataset.save_as(tmp_path / "a")
    scan = open_scan(tmp_path / "a")
    assert (scan.frames, scan.frame_ms) == (5, 50)
    assert np.array_equal(scan.decode(3)[..., 0], frames[3])


def test_a_decoder_that_aborts_costs_one_file(real_data):
    path = real_data / "dicom/philips_epiq7c_jpeglossless_mono.dcm"
    expected = open_scan(path).decode(0)
    gdcm_process._child().kill()
    with pytest.raises(UserError, match="stopped the decoder"):
        open_scan(path)
    assert np.array_equal(open_scan(path).decode(0), expected)


def test_the_real_folder_loads_whole(workspace, real_data):
    result = Intake(workspace).studies(sorted((real_data / "dicom").glob("*.dcm")))
    assert (result.added + result.already_there, result.failures) == (16, [])


def test_the_import_command(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["stn-admin", "--home", str(tmp_path / "home"), "import", str(folder)])
    with pytest.raises(SystemExit, match="cut: the file is damaged"):
        admin.main()
    assert json.loads(capsys.readouterr().out) == {"studies": 2, "added": 4, "already_there": 0, "failed": 1}


def test_a_secondary_capture_with_an_odd_length_jpeg_fragment(phantoms, tmp_path):
    colour = np.full((32, 48, 3), (200, 40, 0), np.uint8)
    Image.fromarray(colour).save(tmp_path / "a.jpg", quality=95, subsampling="4:2:2")
    jpeg = (tmp_path / "a.jpg").read_bytes()
    jpeg += b"\0" * (1 - len(jpeg) % 2)
    dataset = pydicom.dcmread(altered_dicom(images(phantoms[0])[0], tmp_path / "a", colour, "RGB"))
    dataset.SOPClassUID, dataset.PhotometricInterpretation = pydicom.uid.SecondaryCaptureImageStorage, "YBR_FULL_422"
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
    del dataset.PixelData
    dataset.save_as(tmp_path / "a")
    # By hand, since pydicom would pad it: the element, an empty offset table, the fragment, and the delimiter.
    item = b"\xfe\xff\x00\xe0"
    pixels = b"\xe0\x7f\x10\x00OB\0\0\xff\xff\xff\xff" + item + bytes(4) + item + len(jpeg).to_bytes(4, "little") + jpeg
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes() + pixels + b"\xfe\xff\xdd\xe0" + bytes(4))
    assert np.abs(open_scan(tmp_path / "a").decode(0).astype(int) - colour).max() <= 3
