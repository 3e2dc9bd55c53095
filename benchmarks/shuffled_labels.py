"""A control: with the labels dealt out to the wrong nodules, cross-validated kappa should be near 0."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.cli import say
from engine.data.sources import read_dataset
from engine.training.processes import joined
from engine.training.run import Sources, train
from engine.training.settings import build_recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    dataset = read_dataset(parser.parse_args().data)
    samples = [each for each in dataset.samples if each.labels and each.views]
    others = (samples[place] for place in np.random.default_rng(0).permutation(len(samples)))
    shuffled = [
        replace(own, findings=other.findings, level=other.level) for own, other in zip(samples, others, strict=True)
    ]
    recipe = build_recipe({"repeats": 1, "variants": 1, "finder_steps": 0})
    with tempfile.TemporaryDirectory() as scratch, joined() as processes:
        report = train(replace(dataset, samples=shuffled), Path(scratch, "model"), recipe, Sources(), processes, say)
    assert report
    print(f"Mean kappa with shuffled labels: {report.mean['kappa']}")


if __name__ == "__main__":
    main()
