"""A made-up scanner's study, with burned-in labels, calipers and read-outs, over phantoms or given images.

study = made_up_study(seed=1, nodules=3)
paths = study.write(folder)  # DICOM; or write(folder, "png")
study.nodules[0].side, study.nodules[0].size_mm, study.lobes["right"].size_mm, study.isthmus_mm
"""

import io
import math
from dataclasses import dataclass, field, replace

import numpy as np
from named_screens import font
from PIL import Image, ImageDraw
from pydicom import Dataset, uid

from engine.data.phantom.files import write_dicom
from engine.data.phantom.nodule import random_nodule
from engine.data.phantom.render import REGION, PhantomView, render
from engine.imaging.geometry import Box, Plane
from engine.imaging.scale import Region, Scale
from engine.imaging.scan import Scan
from engine.tirads import Location

_KEYS = "right left isthmus transverse longitudinal upper mid lower nodule lobe"
LANGUAGES = {
    name: dict(zip(_KEYS.split(), words.split("|"), strict=True))
    for name, words in {
        "english": "RT|LT|ISTHMUS|TRANS|SAG|SUP|MID|INF|NOD |",
        "english long": "Right|Left|Isthmus|Trv|Long|Upper|Mid|Lower|#|Lobe",
        "spanish": "DER|IZQ|ISTMO|TRANSV|LONG|SUP|MEDIO|INF|NÓDULO |LÓBULO",
        "german": "RE|LI|ISTHMUS|QUER|LÄNGS|KRAN|MITTE|KAUD|KNOTEN |SD",
        "french": "DROIT|GAUCHE|ISTHME|AXIAL|SAG|SUP|MOY|INF|N|LOBE",
        "chinese": "右叶|左叶|峡部|横切|纵切|上极|中部|下极|结节|",
    }.items()
}
READOUTS = {
    "philips": "{glyph} Dist  {cm:.2f} cm",
    "ge": "{number} L {cm:.2f} cm",
    "siemens": "D{number}={mm:.1f} mm",
    "canon": "Dist {letter}   {mm:.1f} mm",
    "samsung": "D{number} {cm:.2f} cm",
    "mindray": "{number} Dist {cm:.2f}cm",
}


@dataclass(frozen=True)
class Style:
    language: str = "english"
    readout: str = "philips"
    font: str = "DejaVuSans.ttf"
    text_px: int = 16
    screen: tuple = (800, 600)
    label_at: tuple = (0.3, 0.88)  # shares of the screen
    readout_at: tuple = (0.02, 0.8)
    ink: tuple = (255, 255, 255)
    arm: int = 6
    stroke: int = 2
    dotted: bool = True
    second_glyph: str = "×"  # with "+", the pairs are told apart by digits
    comma: bool = False
    jpeg: int = 0
    two_lines: bool = False  # of the label
    numbered: bool = True  # or else a nodule's label has only its side, plane and pole


PLAIN = Style()


@dataclass
class Truth:
    side: str
    pole: str | None
    size_mm: dict
    views: dict = field(default_factory=dict)  # plane: (image's index, box)


@dataclass
class Screen:
    pixels: np.ndarray
    region: Region
    calipers: list

    def scan(self, scaled=True):
        return Scan(*self.pixels.shape[:2], lambda _: self.pixels, scale=Scale((self.region,) if scaled else ()))


@dataclass
class Study:
    seed: int
    screens: list = field(default_factory=list)
    nodules: list = field(default_factory=list)
    lobes: dict = field(default_factory=dict)
    isthmus_mm: float | None = None

    def write(self, folder, file_format="dcm", **header):
        """`header` replaces DICOM elements by keyword. The DICOM files are grey."""
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"IM{number}.{file_format}" for number in range(1, len(self.screens) + 1)]
        for number, (path, screen) in enumerate(zip(paths, self.screens, strict=True), 1):
            if file_format != "dcm":
                Image.fromarray(screen.pixels).save(path)
                continue
            own = {
                "Manufacturer": "Made-up scanner",
                "SOPInstanceUID": uid.generate_uid(entropy_srcs=[repr((self.seed, number, header))]),
                "InstanceNumber": number,
                "ImageComments": "",
                "SequenceOfUltrasoundRegions": [_region_item(screen.region)],
            }
            view = PhantomView(Plane.TRANSVERSE, screen.pixels.max(axis=2), np.empty((0, 2)))
            write_dicom(path, random_nodule(self.seed), [view], **own | header)
        return paths


def _region_item(region):

    item = Dataset()
    item.RegionSpatialFormat, item.RegionDataType, item.RegionFlags = 1, 1, 0
    item.RegionLocationMinX0, item.RegionLocationMinY0 = region.box[:2]
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = region.box.x1 - 1, region.box.y1 - 1
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = 3
    item.PhysicalDeltaX, item.PhysicalDeltaY = (mm / 10 for mm in region.mm_per_px)
    return item


def phantom_pictures(plane, side, seed):
    """A scan and its nodule's box. `made_up_study` takes any function like this one."""
    nodule = random_nodule(seed)
    view = render(replace(nodule, location=Location(side)), plane)
    return Image.fromarray(view.grey).crop(REGION.box), view.box.shifted(-REGION.box.x0, -REGION.box.y0)


def scan_box(picture, style):
    """Where a picture goes on the screen."""
    width, height = style.screen
    zoom = min(0.74 * width / picture.width, 0.72 * height / picture.height)
    left, top = round(0.15 * width), round(0.12 * height)
    return Box(left, top, left + round(picture.width * zoom), top + round(picture.height * zoom))


def draw_screen(picture, label, calipers=(), mm_per_px=0.1, style=PLAIN, readouts_mm=None):
    """Calipers are in the screen's pixels. The read-outs are their lengths, unless others are given."""
    (width, height), box = style.screen, scan_box(picture, style)
    screen = Image.new("RGB", style.screen)
    screen.paste(picture.resize((box.width, box.height), Image.Resampling.BICUBIC), box[:2])
    draw, face = ImageDraw.Draw(screen), font(style.font, style.text_px)
    draw.rectangle((0, 0, width, 0.07 * height), (35, 62, 95))
    draw.text((12, 0.015 * height), "LI, LONG    00482913    General Hospital", "white", face)
    draw.text((0.8 * width, 0.015 * height), "MI 0.9  TIS 0.1", "white", face)
    for row, setting in enumerate(("L12-5", "32Hz", f"{box.height * mm_per_px / 10:.1f}cm", "Gn 60", "P Low", "R")):
        draw.text((8, 0.12 * height + row * 1.35 * style.text_px), setting, (210, 210, 210), face)
    label = label.replace(" ", "\n", 1) if style.two_lines else label
    draw.text((style.label_at[0] * width, style.label_at[1] * height), label, style.ink, face)
    lengths = [math.dist(each[:2], each[2:]) * mm_per_px for each in calipers]
    for index, caliper in enumerate(calipers):
        _draw_caliper(draw, caliper, index, style)
    for index, mm in enumerate(lengths if readouts_mm is None else readouts_mm):
        glyph = style.second_glyph if index % 2 else "+"
        text = READOUTS[style.readout].format(glyph=glyph, number=index + 1, letter="ABCD"[index], mm=mm, cm=mm / 10)
        text = text.replace(".", ",") if style.comma else text
        at = style.readout_at[0] * width, style.readout_at[1] * height + index * 1.4 * style.text_px
        draw.rectangle(draw.textbbox(at, text, face), "black")
        draw.text(at, text, style.ink, face)
    if style.jpeg:
        screen.save(saved := io.BytesIO(), "JPEG", quality=style.jpeg)
        screen = Image.open(saved)
    return Screen(np.asarray(screen), Region(box, (mm_per_px, mm_per_px)), list(calipers))


def _draw_caliper(draw, caliper, index, style):
    start, end = np.round(np.reshape(caliper, (2, 2)))
    arm, slanted = style.arm, index % 2 and style.second_glyph == "×"
    for x, y in (start, end):
        for dx, dy in ((arm - 1, arm - 1), (arm - 1, 1 - arm)) if slanted else ((arm, 0), (0, arm)):
            draw.line([(x - dx, y - dy), (x + dx, y + dy)], style.ink, style.stroke)
    if style.dotted:
        for x, y in np.linspace(start, end, int(math.dist(start, end) / 8) + 2)[1:-1].round():
            draw.rectangle((x, y, x + style.stroke // 2, y + style.stroke // 2), style.ink)
    if style.second_glyph == "+":
        draw.text(tuple(start - arm), str(index + 1), style.ink, font(style.font, style.text_px), "rs")


def made_up_study(seed=0, nodules=2, style=PLAIN, pictures=phantom_pictures, lobes=True, twins=False, extra=0):
    """Each lobe and nodule is measured in two planes. `twins` adds each nodule's frames without calipers."""
    random, study, words = np.random.default_rng(seed), Study(seed), LANGUAGES[style.language]

    def label(*keys, number=""):
        return " ".join(filter(None, (words[key] for key in keys if key))) + str(number)

    def add(picture, text, ends=(), mm_per_px=0.1):
        study.screens.append(draw_screen(picture, text, ends, mm_per_px, style))
        return [round(math.dist(each[:2], each[2:]) * mm_per_px, 1) for each in ends]

    def diameters(centre, *lengths_px):
        """Across, and then down, both a little tilted."""
        tilt = random.uniform(-0.25, 0.25)
        ways = [np.array([math.cos(angle), math.sin(angle)]) for angle in (tilt, tilt + math.pi / 2)]
        pairs = zip(ways, lengths_px, strict=True)
        return [(*(centre - way * px / 2), *(centre + way * px / 2)) for way, px in pairs if px]

    def gland(plane, side, across_mm, depth_mm):
        picture, _ = pictures(plane, side, int(random.integers(10**6)))
        box = scan_box(picture, style)
        scale = random.uniform(56, 64) / box.width
        ends = diameters(np.add(box.centre, (0, -0.12 * box.height)), across_mm / scale, depth_mm / scale)
        return add(picture, label(side, "lobe" * (side != "isthmus"), plane.value), ends, scale)

    if lobes:
        for side in ("right", "left"):
            width, depth = gland(Plane.TRANSVERSE, side, random.uniform(13, 22), random.uniform(11, 19))
            (length,) = gland(Plane.LONGITUDINAL, side, random.uniform(36, 52), 0)
            study.lobes[side] = Truth(side, None, {"width": width, "depth": depth, "length": length})
        (study.isthmus_mm,) = gland(Plane.TRANSVERSE, "isthmus", 0, random.uniform(2.2, 5))
    for index in range(nodules):
        side, pole = ("right", "left")[index % 2], ("mid", "lower", "upper")[(index + seed) % 3]
        truth, nodule_seed = Truth(side, pole, {}), int(random.integers(10**6))
        for plane in Plane:
            picture, box = pictures(plane, side, nodule_seed)
            place = scan_box(picture, style)
            zoom, scale = place.width / picture.width, random.uniform(38, 52) / place.width
            box = Box.around(np.reshape(box, (2, 2)) * zoom + place[:2])
            text = label(side, plane.value, pole, "nodule", number=index // 2 + 1)
            text = text if style.numbered else label(side, plane.value, pole)
            if twins:
                add(picture, text, (), scale)
            truth.views[plane] = len(study.screens), box
            down = box.height if plane is Plane.TRANSVERSE else 0
            sizes = add(picture, text, diameters(np.array(box.centre), box.width, down), scale)
            truth.size_mm |= dict(zip(("width", "depth") if down else ("length",), sizes, strict=True))
        study.nodules.append(truth)
    for index in range(extra):
        side, plane = ("right", "left")[index % 2], list(Plane)[index // 2 % 2]
        pole = ("upper", "mid", "lower")[index % 3]
        add(pictures(plane, side, int(random.integers(10**6)))[0], label(side, plane.value, pole))
    return study
