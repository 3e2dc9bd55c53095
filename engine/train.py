"""Train on a label table or a DDTI folder. Writes a model folder. If it is stopped, run it again to carry on."""

import argparse
import json
from pathlib import Path

from engine import cli
from engine.data.sources import read_dataset
from engine.training.presets import PRESETS, suited_to
from engine.training.settings import build_recipe, read_settings


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m engine.train", description=__doc__)
    cli.add_data_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for the model")
    parser.add_argument(
        "--preset", choices=PRESETS, metavar="NAME", help=f"{', '.join(PRESETS)}; without one, what suits the data"
    )
    cli.add_recipe_options(parser)
    parser.add_argument("--start-from", type=Path, metavar="DIR", help="a model folder to carry on from")
    parser.add_argument("--splits", type=Path, metavar="FILE", help="a saved split, in place of a new one")
    cli.add_encoder_option(parser)
    return parser


def main() -> None:
    options = _parser().parse_args()
    cli.check_unused(options.out)
    asked = read_settings(options.config, options.set)
    dataset = read_dataset(options.data, cli.layout_of(options))

    # After the quick checks: torch takes seconds to load.
    from engine.model_folder.manifest import read_manifest
    from engine.training.processes import joined, with_cpu_to_fall_back_on
    from engine.training.run import Sources, train
    from engine.training.warm_start import settings_of

    with joined() as processes:
        inherited = settings_of(read_manifest(options.start_from)[0]) if options.start_from else {}
        labelled = sum(bool(sample.labels) for sample in dataset.samples)
        preset = (
            PRESETS[options.preset] if options.preset else suited_to(labelled, cuda=processes.device.type == "cuda")
        )
        sources = Sources(options.encoder_weights, options.start_from, options.splits)
        say = cli.say if processes.is_first else lambda _: None
        recipe = build_recipe(inherited, preset, asked)
        report = with_cpu_to_fall_back_on(
            lambda on: train(dataset, options.out, recipe, sources, on, say), processes, say
        )
    if processes.is_first:
        print(json.dumps({"model": str(options.out), **report.headline}))


if __name__ == "__main__":
    cli.run(main)
