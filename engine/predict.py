"""Suggest TI-RADS features. Writes one JSON line for each nodule of a table, a DDTI folder or one pair of views."""

import argparse
import json
import sys
from pathlib import Path

from engine import cli
from engine.data.sample import Sample, View
from engine.data.sources import read_dataset
from engine.data.table import PREFIXES
from engine.errors import UserError
from engine.imaging.geometry import Box
from engine.imaging.suitability import Unsuitable
from engine.inference.predictor import Predictor
from engine.inference.runtimes.choosing import preference_for


def main() -> None:
    options = _parser().parse_args()
    samples = _samples(options)
    runtime = preference_for(sum(len(each.views) for each in samples), options.runtime)
    predictor = Predictor(options.model, options.encoder_weights, cli.tell, runtime)
    bad_input = False
    for sample, answer in zip(samples, predictor.predict_all([each.views for each in samples]), strict=True):
        if isinstance(answer, UserError):
            result = {"refused": str(answer)}
            if not isinstance(answer, Unsuitable):
                cli.say(f"error: {sample.origin}: {answer}")
                bad_input = True
        else:
            result = answer.model_dump(mode="json", exclude={"embedding"})
        print(json.dumps({"id": sample.id, **result}), flush=True)
    if bad_input:
        sys.exit(1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m engine.predict", description=__doc__, epilog=cli.RESEARCH_NOTICE)
    parser.add_argument("--data", type=Path, help="a label table or a DDTI folder")
    for plane, name in PREFIXES.items():
        parser.add_argument(f"--{name}-image", type=Path, metavar="FILE", help=f"the {plane} view of one nodule")
        parser.add_argument(f"--{name}-box", nargs="+", metavar="N", help="its box: x0 y0 x1 y1 in pixels")
    cli.add_model_option(parser)
    cli.add_encoder_option(parser)
    cli.add_runtime_option(parser)
    cli.add_layout_options(parser)
    return parser


def _samples(options: argparse.Namespace) -> list[Sample]:
    views = []
    for plane, name in PREFIXES.items():
        image, box = getattr(options, f"{name}_image"), getattr(options, f"{name}_box")
        if bool(image) != bool(box):
            raise UserError(f"--{name}-image and --{name}-box go together")
        if image:
            views.append(View(image, Box.parse(" ".join(box)), plane))
    if bool(views) == bool(options.data):
        raise UserError("give either --data, or one nodule with --trans-image and --trans-box (or --long-...)")
    if views:
        return [Sample(views[0].image.stem, tuple(views), "the nodule")]
    dataset = read_dataset(options.data, cli.layout_of(options))
    for note in dataset.notes:
        cli.say(note)
    return dataset.samples


if __name__ == "__main__":
    cli.run(main)
