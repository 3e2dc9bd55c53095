"""Damaged copies of our own samples: a one-line refusal or a right answer. STN_FUZZ_ROUNDS makes a longer run."""

import io
import json
import math
import os
import random
import re
import time
import tracemalloc
import zipfile
from collections import Counter
from dataclasses import replace

import pydicom
import pytest
from openpyxl import Workbook
from PIL import Image

from engine.assets import starter_folder
from engine.data.sources import read_dataset
from engine.data.table import read_table, write_table
from engine.errors import Problems, UserError
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.model_folder.manifest import read_manifest
from engine.tirads import Findings

ROUNDS = int(os.environ.get("STN_FUZZ_ROUNDS", "120"))
MOST_SECONDS, MOST_BYTES = 10, 100 * 2**20  # tracing memory makes a reader several times slower
XML = '<?xml version="1.0" encoding="utf-8"?>'
ODD_TEXT = [b"\0", b"\xff", b'"', b"\n", b",", b"<", b"&#0;", b"\\n", b"[" * 5000, "Юля²".encode(), b"x" * 200_000]
ODD_NUMBERS = [b"0", b"-1", b"1e999", b"NaN", b"9" * 400, b"9" * 5000, b"99999999", b"null", b"[]", b"1e-300", b""]


def damaged(sample, chance):
    start = chance.randrange(len(sample))
    end = min(start + chance.choice([1, 1, 4, 40]), len(sample))
    number = chance.choice(list(re.finditer(rb"\d+(\.\d+)?", sample)))
    return chance.choice(
        [
            sample[:start],
            sample[:start] + sample[end:],
            sample[:end] + sample[start:],
            sample[:start] + chance.randbytes(end - start) + sample[end:],
            sample[:start] + bytes([sample[start] ^ 1 << chance.randrange(7)]) + sample[start + 1 :],
            sample[:start] + chance.choice(ODD_TEXT) + sample[start:],
            *[sample[: number.start()] + chance.choice(ODD_NUMBERS) + sample[number.end() :]] * 2,
        ]
    )


def within_caps(read):
    """What it reads, or None if it is refused. The time is this thread's own, so a busy computer adds nothing."""
    tracemalloc.start()
    start = time.thread_time()
    try:
        return read()
    except UserError as error:
        assert "\n" not in str(error)
        return None
    finally:
        seconds, peak = time.thread_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert seconds < MOST_SECONDS and peak < MOST_BYTES


def answers(path, sample, read, damage=damaged, rounds=ROUNDS):
    """Each damaged copy that was not refused, with what was read from it."""
    path.write_bytes(sample)
    read()  # the sound one, which also pays for any imports
    chance, outcomes = random.Random(0), Counter()
    for _ in range(rounds):
        path.write_bytes(copy := damage(sample, chance))
        answer = within_caps(read)
        outcomes[answer is None] += 1
        if answer is not None:
            yield copy, answer
    assert len(outcomes) == 2, "the damage was always refused, or never"


def rezipped(sample, name, change):
    with zipfile.ZipFile(io.BytesIO(sample)) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        for member in source.namelist():
            target.writestr(member, change(source.read(member)) if member == name else source.read(member))
    return buffer.getvalue()


def test_a_damaged_table_never_changes_its_sound_rows(phantoms, tmp_path):
    write_table(path := tmp_path / "labels.csv", phantoms)
    header, *rows = (sample := path.read_bytes()).splitlines()
    sound = {row: replace(each, origin="") for row, each in zip(rows, read_table(path), strict=True)}
    for copy, samples in answers(path, sample, lambda: read_table(path)):
        found, lines = [replace(each, origin="") for each in samples], copy.splitlines()
        if lines[0] == header:
            assert all(sound[line] in found for line in lines if line in sound)


def test_a_damaged_workbook(tmp_path):
    book, path = Workbook(), tmp_path / "labels.xlsx"
    for row in (["id", "composition", "size_mm"], ["a", "solid", 12.4], ["b", "cystic", 30]):
        book.active.append(row)
    book.save(path)
    sample, sheet = path.read_bytes(), "xl/worksheets/sheet1.xml"

    def damage(sample, chance):
        return rezipped(sample, sheet, lambda xml: damaged(xml, chance))

    def xml_of(workbook):
        return zipfile.ZipFile(io.BytesIO(workbook)).read(sheet)

    header, *rows = re.findall(rb"<row.*?</row>", xml_of(sample))
    sound = dict(zip(rows, [("a", "solid"), ("b", "cystic")], strict=True))
    for copy, samples in answers(path, sample, lambda: read_table(path), damage, ROUNDS // 3):
        if header in (xml := xml_of(copy)):
            assert {sound[row] for row in rows if row in xml} <= {(s.id, s.findings.composition) for s in samples}
    far = b'<row r="999999999"><c r="A999999999"><v>1</v></c></row>'
    wide = b"".join(b'<row r="%d"><c r="XFD%d"><v>1</v></c></row>' % (row, row) for row in range(4, 5000))
    for rows in (far, wide):
        path.write_bytes(rezipped(sample, sheet, lambda xml, rows=rows: xml.replace(b"</sheetD", rows + b"</sheetD")))
        with pytest.raises(UserError, match="limit"):
            read_table(path)


def test_a_damaged_ddti_case(tmp_path):
    Image.new("L", (100, 80)).save(tmp_path / "7_1.jpg")
    outline = json.dumps([{"points": [{"x": x, "y": y} for x, y in ((10, 10), (50, 12), (30, 40))]}])
    labels = "<composition>solid</composition><margins>well defined</margins>"
    sample = f"{XML}<case>{labels}<mark><image>1</image><svg>{outline}</svg></mark></case>"

    def read():
        return read_dataset(tmp_path).samples[0]

    for copy, case in answers(tmp_path / "7.xml", sample.encode(), read):
        assert all(Box(0, 0, 100, 80).holds(view.box) for view in case.views)
        if labels.encode() in copy:
            assert case.findings == Findings("solid", None, None, "smooth", None)
        if f"<mark><image>1</image><svg>{outline}<".encode() in copy:
            assert [view.box for view in case.views] == [Box(10, 10, 50, 40)]
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for text in (
        f'<!DOCTYPE case [<!ENTITY e0 "ha">{laughs}]><case>&e9;</case>',
        sample.replace("utf-8", "utf-9"),
        sample.replace("<case>", "<case>" + " " * 5_000_000),
    ):
        (tmp_path / "7.xml").write_text(text)
        assert within_caps(read) is None
    for svg in ('{"a":' * 5000, outline.replace("50", "9" * 400)):
        (tmp_path / "7.xml").write_text(sample.replace(outline, svg))
        assert "cut off" in read_dataset(tmp_path, problems=Problems()).notes[0]


ANNOTATIONS = {
    "a.json": '{"shapes": [{"shape_type": "circle", "points": [[30, 25], [30, 40]]}], "version": "5.4.1"}',
    "a.xml": f"{XML}<annotation><object><bndbox><xmin>16</xmin><ymin>11</ymin><xmax>45</xmax><ymax>40</ymax>"
    "</bndbox></object><folder>scans of 2026</folder></annotation>",
}


@pytest.mark.parametrize("name", ANNOTATIONS)
def test_a_damaged_annotation(tmp_path, name):
    sample = ANNOTATIONS[name].encode()
    shape = re.search(rb'"shape_type.*]]|<bndbox.*bndbox>', sample)[0]
    Image.new("L", (100, 80)).save(tmp_path / "a.png")
    (table := tmp_path / "labels.csv").write_text(f"id,trans_image,trans_box\nn1,a.png,{name}")
    for copy, box in answers(tmp_path / name, sample, lambda: read_table(table)[0].views[0].box):
        assert Box(0, 0, 100, 80).holds(box) and not box.is_empty
        if shape in copy:
            assert box == Box(15, 10, 45, 40)


def test_damaged_dicom_regions_give_the_files_own_scale_or_none(phantoms, tmp_path):
    image = pydicom.dcmread(phantoms[0].views[0].image)
    image.set_pixel_data(image.pixel_array[:60, :80].copy(), "MONOCHROME2", 8)
    (region,) = image.SequenceOfUltrasoundRegions
    region.RegionLocationMinX0 = region.RegionLocationMinY0 = 2
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = 77, 57
    image.save_as(path := tmp_path / "a")
    sample = path.read_bytes()
    start, end = sample.index(b"\x18\x00\x11\x60"), sample.index(b"\x18\x00\x2e\x60") + 16

    def damage(sample, chance):
        copy = bytearray(sample)
        for _ in range(chance.randint(1, 3)):
            copy[chance.randrange(start, end)] = chance.choice([0, 255, 63, chance.randrange(256)])
        return bytes(copy)

    for _, scan in answers(path, sample, lambda: open_scan(path), damage):
        assert 0.1 <= scan.pixel_aspect <= 10
        for found in scan.scale.regions:
            stated = pydicom.dcmread(path).SequenceOfUltrasoundRegions[0]
            assert (stated.PhysicalUnitsXDirection, stated.PhysicalUnitsYDirection) == (3, 3)
            assert found.mm_per_px == (10 * abs(stated.PhysicalDeltaX), 10 * abs(stated.PhysicalDeltaY))
            assert Box(0, 0, 82, 62).holds(found.box) and math.isfinite(scan.scale.measure(found.box)[0])
    spacings = ("PixelSpacing", [0.5, 1e-9]), ("PixelSpacing", [1e-9, 1e-9])
    for element, values in (("PixelAspectRatio", [99999, 1]), *spacings):
        image.SequenceOfUltrasoundRegions = []
        setattr(image, element, values)
        image.save_as(path)
        assert (open_scan(path).pixel_aspect, open_scan(path).scale.regions) == (1, ())


def test_a_damaged_manifest_never_passes_for_the_model(tmp_path):
    sample, (original, identity) = (starter_folder() / "manifest.json").read_bytes(), read_manifest(starter_folder())
    path = tmp_path / "manifest.json"
    for copy, (manifest, name) in answers(path, sample, lambda: read_manifest(tmp_path), rounds=3 * ROUNDS):
        stated, read = json.loads(copy), manifest.model_dump(mode="json")
        assert all(read[part] == stated[part] for part in ("classes", "quality", "weights_sha256", "members"))
        assert (name == identity) == (manifest == original)
    sound = json.loads(sample)
    for part, field, value in (
        ("preprocessing", "side", 99_999_999),
        ("preprocessing", "context", -1),
        ("encoder", "std", [0, 1, 1]),
        ("encoder", "file", "../../other"),
        ("data", "credit", "x" * 2_000_000),
        ("data", "two\nlines", 1),
    ):
        path.write_text(json.dumps(sound | {part: sound[part] | {field: value}}))
        assert within_caps(lambda: read_manifest(tmp_path)) is None, field
