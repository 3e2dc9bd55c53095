"""How well and how fast a study is assembled: on real TN5000 images, and on made-up studies drawn over them."""

import argparse
import csv
import importlib
import math
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from engine.assembly.grouping import assemble
from engine.assembly.reading import ImageReader
from engine.assembly.records import Assembly, Axis, Structure
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box, Plane

sys.path.append(str(Path(__file__).parents[1] / "tests"))
made_up = importlib.import_module("scanner_study")

Rows = list[dict[str, str]]

# The reader was written with the first of each, and is measured on the second.
STYLES: dict[str, tuple[list[Any], list[Any]]] = {
    "language": (["english", "spanish", "german", "english long"], ["french", "chinese", "english"]),
    "readout": (["philips", "ge", "siemens", "samsung"], ["canon", "mindray"]),
    "font": (
        ["DejaVuSans.ttf", "LiberationSans-Bold.ttf", "DejaVuSansMono.ttf", "LiberationSansNarrow-Regular.ttf"],
        ["NimbusRoman-Regular.otf", "URWGothic-Book.otf", "NimbusMonoPS-Bold.otf", "NotoSansCJK-Regular.ttc"],
    ),
    "screen": ([(800, 600), (1024, 768), (640, 480)], [(960, 720), (1280, 872), (720, 540)]),
    "label_at": ([(0.3, 0.88), (0.2, 0.72)], [(0.55, 0.87), (0.45, 0.74)]),
    "readout_at": ([(0.02, 0.8), (0.72, 0.14)], [(0.7, 0.62), (0.02, 0.88)]),
    "ink": ([(255, 255, 255), (255, 255, 0), (0, 255, 0)], [(0, 230, 255), (255, 170, 40), (225, 225, 225)]),
}


def images(rows: Rows) -> None:
    counts, reader = Counter[str](), ImageReader()

    def tally(name: str, right: bool) -> None:
        counts[name] += right
        counts[f"{name}, of"] += 1

    for row in rows:
        (summary,) = assemble({"": reader.read(open_scan(Path(row["view1_image"])))}).images
        box = Box.parse(row["view1_box"]).grown(0.25)
        near = Box(box.x0 - 10, box.y0 - 10, box.x1 + 10, box.y1 + 10)
        if row["calipers"] == "yes":
            tally("calipers found", any(near.holds(Box.around([each[:2], each[2:]])) for each in summary.calipers))
        elif row["calipers"] == "no":
            tally("calipers invented", bool(summary.calipers))
        if row["image_plane"]:
            tally("plane right", summary.plane == row["image_plane"])
        if row["image_side"] in ("right", "left"):
            tally("side right", summary.side == row["image_side"])
            tally("side wrong", summary.side not in (None, row["image_side"]))
    for name in counts:
        if total := counts[f"{name}, of"]:
            print(f"{name}: {counts[name]} of {total}, {counts[name] / total:.1%}")


def _study(rows: Rows, seed: int, held_out: bool, **options: Any) -> tuple[Any, Any]:
    random = np.random.default_rng(seed)
    chosen = {name: pools[held_out][random.integers(len(pools[held_out]))] for name, pools in STYLES.items()}
    chosen |= options.pop("style", {})
    if chosen["language"] == "chinese":
        chosen["font"] = "NotoSansCJK-Regular.ttc"
    flips = {name: bool(random.random() < 0.4) for name in ("dotted", "comma", "two_lines")}
    style = made_up.Style(
        **chosen,
        **flips,
        text_px=round(chosen["screen"][1] / random.uniform(32, 46)),
        arm=int(random.integers(4, 9)),
        stroke=int(random.integers(1, 3)),
        second_glyph=random.choice(["+", "×"]),
        jpeg=int(random.choice([0, 0, 75, 90])),
        numbered=bool(random.random() < 0.8),
    )

    def pictures(plane: Plane, side: str, seed: int) -> tuple[Image.Image, Box]:
        wanted = "" if plane is Plane.LONGITUDINAL else "middle" if side == "isthmus" else side
        fitting = [r for r in rows if (r["calipers"], r["image_plane"], r["image_side"]) == ("no", plane, wanted)]
        row = fitting[seed % len(fitting)]
        return Image.open(row["view1_image"]).convert("RGB"), Box.parse(row["view1_box"])

    return made_up.made_up_study(seed, style=style, pictures=pictures, **options), style


def _assembled(study: Any, scaled: bool) -> Assembly:
    reader = ImageReader()
    return assemble({str(index): reader.read(screen.scan(scaled)) for index, screen in enumerate(study.screens)})


def _is_right(structure: Structure | None, truth: Any) -> bool:
    if structure is None or structure.side != truth.side:
        return False
    return all(abs((structure.size_mm[Axis(axis)] or math.inf) - mm) <= 0.3 for axis, mm in truth.size_mm.items())


def studies(rows: Rows, seeds: list[int], held_out: bool) -> None:
    """Even seeds have DICOM's scale, and odd ones are stills."""
    counts = Counter[str]()
    for seed in seeds:
        study, style = _study(rows, seed, held_out, nodules=3)
        assembly = _assembled(study, scaled=seed % 2 == 0)
        lobes = {"right": assembly.right_lobe, "left": assembly.left_lobe}
        right = [any(_is_right(each, truth) for each in assembly.nodules) for truth in study.nodules]
        right += [_is_right(lobes[side], truth) for side, truth in study.lobes.items()]
        isthmus = [made_up.Truth("isthmus", None, {"depth": study.isthmus_mm})]
        offered = [(each, study.nodules) for each in assembly.nodules] + [(assembly.isthmus, isthmus)]
        offered += [(lobes[side], [truth]) for side, truth in study.lobes.items()]
        for structure, truths in offered:
            for axis, size in structure.sizes.items() if structure else ():
                true = [each.size_mm.get(axis, math.inf) for each in truths if each.side == structure.side]  # type: ignore[union-attr]
                wrong = all(abs(size.mm - mm) > 0.3 for mm in true)
                counts[f"sizes {'checked' if size.checked else 'unchecked'}, {'wrong' if wrong else 'right'}"] += 1
        counts["nodules and lobes"] += len(right)
        counts["nodules and lobes, wholly right"] += sum(right)
        counts["isthmus right"] += _is_right(assembly.isthmus, isthmus[0])
        if not all(right):
            print(f"seed {seed}: {right} {style}")
    for name in sorted({*counts, "sizes checked, wrong", "sizes unchecked, wrong"}):
        print(f"{name}: {counts[name]}")


def speed(rows: Rows) -> None:
    study, _ = _study(rows, 0, False, nodules=3, twins=True, extra=43, style={"screen": (1024, 768)})
    started = time.process_time()
    _assembled(study, scaled=True)
    print(f"{len(study.screens)} images of 1024 x 768: {time.process_time() - started:.1f} CPU-seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["images", "studies", "speed"])
    parser.add_argument("table", type=Path, help="TN5000's train.csv or test.csv")
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(200, 216)), help="one for each study")
    parser.add_argument("--familiar", action="store_true", help="the styles that the reader was written with")
    options = parser.parse_args()
    with options.table.open(encoding="utf-8") as file:
        rows = [row | {"view1_image": str(options.table.parent / row["view1_image"])} for row in csv.DictReader(file)]
    if options.part == "studies":
        studies(rows, options.seeds, held_out=not options.familiar)
    else:
        (images if options.part == "images" else speed)(rows)


if __name__ == "__main__":
    main()
