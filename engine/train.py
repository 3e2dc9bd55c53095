"""Train CMCNet on a label table or a DDTI folder. Writes a model folder with its cross-validated figures."""

import argparse
import json
from pathlib import Path

from engine import cli
from engine.data.sources import read_dataset
from engine.errors import UserError
from engine.training.recipe import PRESETS, recipe_for


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.train", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a label table or a DDTI folder")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for the model")
    parser.add_argument("--preset", choices=PRESETS, default="default", help="quick: a short run, to try a table")
    parser.add_argument(
        "--text-encoder", type=Path, metavar="DIR", help="a folder with ModernBERT, in place of the hub"
    )
    cli.add_encoder_option(parser)
    cli.add_numbers_option(parser)
    options = parser.parse_args()

    dataset = read_dataset(options.data, options.numbers)
    recipe = recipe_for(options.preset, len(dataset.samples), options.text_encoder)
    try:
        from engine.training.run import train  # after the quick checks: torch takes seconds to load
    except ModuleNotFoundError as error:
        raise UserError(f'training needs {error.name}; in the project\'s folder, run: pip install ".[all]"') from None

    report = train(dataset, options.out, recipe, options.encoder, cli.say)
    kappas = {task: figures.reliability.kappa for task, figures in report.tasks.items()}
    print(json.dumps({"model": str(options.out), "kappa": kappas, "mean_kappa": report.mean_kappa}))


if __name__ == "__main__":
    cli.run(main)
