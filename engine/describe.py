"""Describe an image file as JSON: its size, frames, scale and calibrated regions."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from PIL import Image

from engine import cli
from engine.imaging.formats.files import open_scan


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.describe", description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--png", type=Path, metavar="OUT", help="write frame 0 as decoded, in RGB")
    options = parser.parse_args()

    scan = open_scan(options.file)
    if options.png:
        Image.fromarray(scan.decode(0)).save(options.png, "PNG")
    description = {
        "rows": scan.rows,
        "cols": scan.cols,
        "frames": scan.frames,
        "mm_per_px": scan.scale.main and scan.scale.main.mm_per_px,
        "regions": [asdict(region) for region in scan.scale.regions],
    }
    print(json.dumps(description))


if __name__ == "__main__":
    cli.run(main)
