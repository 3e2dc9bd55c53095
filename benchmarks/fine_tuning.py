"""Fine-tuning by `engine.train`'s own fitting, beside a plain fp32 loop on the same networks, loss and epochs.

On a CPU it is the `tuned` preset on a small phantom. With CUDA it is the paper's BiomedCLIP recipe on 600 pairs.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from timing import milliseconds, python, table_row

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sources import TABLE_NAME, read_dataset
from engine.data.splits import Trial
from engine.data.survey import Survey, survey_labelled
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.training.classifier.job import Job, prepare_job, pretrained_encoder
from engine.training.classifier.learner import Learner
from engine.training.classifier.loop import fit_network
from engine.training.examples.inputs import jittered
from engine.training.presets import PRESETS
from engine.training.processes import Processes, best_device
from engine.training.recipe import Recipe
from engine.training.run import splits_for
from engine.training.settings import build_recipe

PAPER = "cmcnet-biomedclip"
# As on a 16 GB card, of which the driver keeps some.
ON_A_SMALL_GPU = """
import torch
torch.cuda.set_per_process_memory_fraction(15e9 / torch.cuda.get_device_properties(0).total_memory)
from engine.train import main
main()
print(torch.cuda.max_memory_reserved())
"""


class OpenedEachTime:
    """What a plain data loader does: each use of a view decodes, jitters and crops it afresh."""

    variants = 2

    def __init__(self, job: Job, found: Survey) -> None:
        assert job.encoder
        self._encoder, self._views = job.encoder, [view for sample in found.samples for view in sample.views]
        self.crops = SimpleNamespace(crops=lambda *_: self._latest)

    def read(self, rows: np.typing.NDArray[np.int64], variants: np.typing.NDArray[np.int64]) -> dict[str, object]:
        inputs = []
        for row, variant in zip(rows, variants, strict=True):
            view = self._views[row]
            frame = Frame(open_scan(view.image))
            assert view.box
            inputs.append(
                self._encoder.inputs([(frame, jittered(view.box, frame, 0.06, np.random.default_rng()))], [variant])
            )
        self._latest, statistics = (torch.cat(each).numpy() for each in zip(*inputs, strict=True))
        return {"vector": statistics}


def plain(job: Job, trial: Trial) -> None:
    job = replace(job, recipe=job.recipe.model_copy(update={"precision": "fp32"}), end=None)
    learner, random = Learner(job, trial.training, 0), np.random.default_rng(0)
    optimiser = torch.optim.AdamW([each for each in learner.parameters() if each.requires_grad], 1e-5)
    for _ in range(job.recipe.epochs):
        learner.train()
        for batch in np.array_split(random.permutation(trial.training), -(-len(trial.training) // job.recipe.batch)):
            optimiser.zero_grad()
            learner(batch, random).backward()
            optimiser.step()
        learner.badness(trial.validation)


def compare(data: Path, recipe: Recipe, work: Path) -> None:
    """Ours includes making its inputs."""
    processes, found = Processes(best_device()), survey_labelled(read_dataset(data))
    encoder, jobs = pretrained_encoder(recipe, None), []
    trial = splits_for(found.samples, found.groups, recipe, None).trials[0]
    prepare_job(found, recipe.model_copy(update={"variants": 1}), encoder, work, "captions", processes)

    def ours() -> None:
        jobs.append(job := prepare_job(found, recipe, encoder, work, "fits", processes))
        fit_network(job, job.folder / "fit", trial.training, trial.validation, [0, 0])

    fast, memory = milliseconds(ours), ""
    if processes.device.type == "cuda":  # the plain loop keeps our crops, or it would only be waiting for a decoder
        memory = f"{torch.cuda.max_memory_allocated() / 1e9:.0f} GB"
    else:
        jobs[0].corpus._inputs = OpenedEachTime(jobs[0], found)  # type: ignore[assignment]
    slow = milliseconds(partial(plain, jobs[0], trial))
    what = f"Fitting {len(trial.training)} pairs for {recipe.epochs} epochs, {processes.device.type.upper()}"
    table_row(what, f"{fast / 1000:.0f} s", f"{slow / fast:.2f} x the plain loop", memory)


def time_command(data: Path, work: Path) -> None:
    given, printed = ("--data", data, "--preset", PAPER, "--out"), []
    whole = milliseconds(partial(python, "-m", "engine.train", *given, work / "whole"))
    table_row("The whole of `engine.train`", f"{whole / 1000:.0f} s", "", "")
    small = milliseconds(lambda: printed.append(python("-c", ON_A_SMALL_GPU, *given, work / "small")))
    table_row("The same, within 15 GB", f"{small / 1000:.0f} s", "", f"{int(printed[0].split()[-1]) / 1e9:.0f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phantoms", type=Path, metavar="DIR", help="where to keep them for the next run")
    options, on_cuda = parser.parse_args(), torch.cuda.is_available()
    with tempfile.TemporaryDirectory() as scratch:
        if not ((data := options.phantoms or Path(scratch, "phantoms")) / TABLE_NAME).exists():
            write_phantoms(data, map(random_nodule, range(600 if on_cuda else 24)), "png")
        print("| What | Time | Speed | Memory |\n|---|---|---|---|")
        compare(data, build_recipe(PRESETS[PAPER if on_cuda else "tuned"]), Path(scratch))
        if on_cuda:
            torch.cuda.empty_cache()
            time_command(data, Path(scratch))


if __name__ == "__main__":
    main()
