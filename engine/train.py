"""Train on one or more data sets. Writes a model folder. If it is stopped, run it again to carry on."""

import argparse
import json
from pathlib import Path

from engine import cli
from engine.data.sources import read_dataset
from engine.training.credits import credited, read_credits
from engine.training.presets import PRESETS, suited_to
from engine.training.settings import build_recipe, read_settings


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m engine.train", description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        action="append",
        required=True,
        help="a label table or a data set's folder; repeatable, and the first with feature labels is the main one",
    )
    cli.add_layout_options(parser)
    parser.add_argument(
        "--test", type=Path, action="append", default=[], metavar="DATA", help="only to measure on; repeatable"
    )
    parser.add_argument(
        "--healthy", type=Path, action="append", default=[], metavar="DATA", help="the same, of images with no nodule"
    )
    parser.add_argument("--credits", type=Path, metavar="FILE", help="a TOML file of the data sets' credits and terms")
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
    credits, layout = read_credits(options.credits), cli.layout_of(options)
    datasets, tests, healthy = (
        [credited(read_dataset(path, layout), path, credits) for path in paths]
        for paths in (options.data, options.test, options.healthy)
    )

    # After the quick checks: torch takes seconds to load.
    from engine.model_folder.manifest import read_manifest
    from engine.training.processes import joined, with_cpu_to_fall_back_on
    from engine.training.run import Sources, train
    from engine.training.warm_start import settings_of

    with joined() as processes:
        inherited = settings_of(read_manifest(options.start_from)[0]) if options.start_from else {}
        labelled = next(filter(None, (sum(bool(each.labels) for each in own.samples) for own in datasets)), 0)
        preset = PRESETS[options.preset] if options.preset else suited_to(labelled, carrying_on=bool(inherited))
        sources = Sources(
            options.encoder_weights, options.start_from, options.splits, datasets[1:], tests, healthy, credits
        )
        say = cli.say if processes.is_first else lambda _: None
        recipe = build_recipe(inherited, preset, asked)
        report = with_cpu_to_fall_back_on(
            lambda on: train(datasets[0], options.out, recipe, sources, on, say), processes, say
        )
    if processes.is_first:
        print(json.dumps({"model": str(options.out), **(report.headline if report else {})}))


if __name__ == "__main__":
    cli.run(main)
