"""Score a model on labelled nodules that it has not seen. Writes results.json and report.html."""

import argparse
import json
from pathlib import Path

from engine import cli
from engine.data.sources import read_dataset


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.evaluate", description=__doc__)
    cli.add_data_options(parser)
    cli.add_model_option(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for the report")
    cli.add_encoder_option(parser)
    options = parser.parse_args()

    cli.check_unused(options.out)
    dataset = read_dataset(options.data, cli.layout_of(options))
    from engine.evaluation.scoring import evaluate  # after the quick checks: torch takes seconds to load

    features = evaluate(dataset, options.model, options.encoder_weights, options.out, cli.say).features
    print(json.dumps({"report": str(options.out / "report.html"), **(features.headline if features else {})}))


if __name__ == "__main__":
    cli.run(main)
