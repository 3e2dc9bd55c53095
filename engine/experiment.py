"""Run the paper's experiments. Each writes results.json and report.html. If it is stopped, run it again to carry on."""

import argparse
from pathlib import Path

from engine import cli
from engine.data.sources import read_dataset
from engine.experiments.catalogue import NAMES
from engine.training.settings import read_settings


def _experiment(text: str) -> str:
    return dict(zip("123456", NAMES, strict=True)).get(text, text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m engine.experiment", description=__doc__)
    parser.add_argument(
        "names", nargs="+", type=_experiment, choices=NAMES, metavar="NAME", help=f"{', '.join(NAMES)}; or 1 to 6"
    )
    cli.add_data_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets a folder for each experiment")
    parser.add_argument(
        "--scale",
        choices=["paper", "small"],
        help="paper: its encoders, fully tuned (the default with CUDA); small: a frozen DINOv2-S (the default without)",
    )
    cli.add_recipe_options(parser)
    parser.add_argument("--splits", type=Path, metavar="FILE", help="a saved split, in place of a new one")
    parser.add_argument("--vqa", metavar="MODEL", help="for comparison: an image-text model's hub name or folder")
    parser.add_argument("--lora-steps", type=cli.positive, default=0, metavar="N", help="also tune that model")
    cli.add_encoder_option(parser)
    return parser


def main() -> None:
    options = _parser().parse_args()
    settings = read_settings(options.config, options.set)
    dataset = read_dataset(options.data, cli.layout_of(options))

    # After the quick checks: torch takes seconds to load.
    from engine.experiments.session import Plan, run_experiments
    from engine.training.processes import joined
    from engine.training.run import Sources

    with joined() as processes:
        small = options.scale == "small" if options.scale else processes.device.type != "cuda"
        sources = Sources(options.encoder_weights, splits=options.splits)
        plan = Plan(options.names, small, settings, sources, options.vqa, options.lora_steps)
        say = cli.say if processes.is_first else lambda _: None
        for report in run_experiments(dataset, options.out, plan, processes, say):
            print(report, flush=True)


if __name__ == "__main__":
    cli.run(main)
