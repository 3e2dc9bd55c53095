"""Find thyroid nodules. Writes one JSON line for each image."""

import argparse
import json
import sys
from pathlib import Path

from engine import cli
from engine.errors import UserError
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.suitability import Unsuitable
from engine.inference.finding import Finder
from engine.inference.predictor import Predictor
from engine.inference.runtimes.choosing import preference_for
from engine.threads import worked_ahead

_CROPS_AN_IMAGE = 3  # a look, its mirror image, and a closer one


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.find", description=__doc__, epilog=cli.RESEARCH_NOTICE)
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="DICOM, PNG or JPEG")
    parser.add_argument("--frame", type=int, default=0, help="of a cine loop, counted from 0")
    cli.add_model_option(parser)
    cli.add_encoder_option(parser)
    cli.add_runtime_option(parser)
    options = parser.parse_args()
    runtime = preference_for(_CROPS_AN_IMAGE * len(options.images), options.runtime)
    predictor = Predictor(options.model, options.encoder_weights, cli.tell, runtime)
    finder, bad_input = Finder.of(predictor.manifest, predictor.runtime), False
    frames = worked_ahead(lambda image: Frame(open_scan(Path(image)), options.frame), options.images)
    for image, frame in zip(options.images, frames, strict=True):
        try:
            found = finder.propose(frame.result())
            result: dict[str, object] = {"nodules": [each.model_dump() for each in found]}
        except UserError as error:
            result = {"nodules": [], "refused": str(error)}
            if not isinstance(error, Unsuitable):
                cli.say(f"error: {error}")
                bad_input = True
        print(json.dumps({"image": image, **result}), flush=True)
    if bad_input:
        sys.exit(1)


if __name__ == "__main__":
    cli.run(main)
