"""Whether names survive de-identification, in 30 made-up screen layouts over real TN5000 images."""

import argparse
import csv
import importlib
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from engine.imaging.geometry import Box
from stn_viewer.labelling.deidentify import Withheld, deidentify

sys.path.append(str(Path(__file__).parents[1] / "tests"))
screens = importlib.import_module("named_screens")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="TN5000's train.csv or test.csv")
    parser.add_argument("--each", type=int, default=4, help="images for each layout")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with options.table.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    chosen = np.random.default_rng(options.seed).permutation(len(rows))[: options.each * len(screens.LAYOUTS)]
    counts, started = Counter[str](), time.process_time()
    for place, index in enumerate(chosen.tolist()):
        row, layout = rows[index], screens.LAYOUTS[place % len(screens.LAYOUTS)]
        image, box = options.table.parent / row["view1_image"], Box.parse(row["view1_box"])
        screen = screens.named_screen(image, box, layout, index + options.seed)
        result = deidentify(screens.frame_of(screen.pixels), [screen.nodule])
        if isinstance(result, Withheld):
            counts["withheld"] += 1
            print(row["id"], *layout, "withheld:", result.reason)
            continue
        inside = screen.nodule.slices
        counts["nodule untouched"] += np.array_equal(result.pixels[inside], screen.pixels[inside])
        if share := screen.surviving(result.pixels):
            counts["with a glyph pixel left"] += 1
            print(row["id"], *layout, f"{share:.1%} of a name's pixels are left")
    seconds = (time.process_time() - started) / len(chosen)
    print(f"{len(chosen)} screens, {seconds:.2f} CPU-seconds each")
    for name in ("nodule untouched", "withheld", "with a glyph pixel left"):
        print(f"{name}: {counts[name]}")


if __name__ == "__main__":
    main()
