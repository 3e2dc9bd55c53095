"""Rebuild one of assembly's two networks from TN5000's train.csv. Every fifth row is left out, to choose by."""

import argparse
from pathlib import Path

import numpy as np
import torch

from engine import cli
from engine.assembly.anatomy import CLASSES, picture
from engine.data.sample import Sample
from engine.data.sources import read_dataset
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.progress import progress
from engine.training.assembly.anatomy import STORED, train_anatomy
from engine.training.assembly.marks import train_marks

_SCENES = 500


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.training.assembly", description=__doc__)
    parser.add_argument("network", choices=["marks", "anatomy"])
    parser.add_argument("--data", type=Path, required=True, help="with calipers, image_plane and image_side columns")
    parser.add_argument("--all-rows", action="store_true", help="leave no row out")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: over the weights that ship")
    options = parser.parse_args()
    torch.manual_seed(0)
    samples = [each for row, each in enumerate(read_dataset(options.data).samples) if row % 5 or options.all_rows]
    if options.network == "marks":
        plain = [each for each in samples if each.extra.get("calipers") == "no"]
        plain = plain[:: max(1, len(plain) // _SCENES)]
        twin = train_marks(open_scan(each.views[0].image).decode(0) for each in progress("Drawing", plain))
    else:
        labelled = [each for each in samples if _class_of(each) in CLASSES]
        frames = (Frame(open_scan(each.views[0].image)) for each in progress("Reading", labelled))
        pictures = torch.from_numpy(np.array([picture(frame, frame.area_box, *STORED) for frame in frames]))
        twin = train_anatomy(pictures, torch.tensor([CLASSES.index(_class_of(each)) for each in labelled]))
    twin.save(options.out or twin.network.path)


def _class_of(sample: Sample) -> str:
    return sample.extra.get("image_side") or sample.extra.get("image_plane", "")


if __name__ == "__main__":
    cli.run(main)
