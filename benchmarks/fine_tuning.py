"""Fine-tuning by `engine.train`'s own fitting, beside a plain fp32 loop on the same networks, loss and epochs.

On a CPU it is the `tuned` preset on a small phantom. With CUDA it is the paper's BiomedCLIP recipe on 500 pairs, with
ImageNet's ViT-B/16 in place of BiomedCLIP's, which has the same shape.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from networks import VIT_B
from timing import milliseconds, table_row

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.survey import Survey, survey
from engine.errors import Problems
from engine.imaging.crop import Frame
from engine.imaging.files import open_scan
from engine.models.device import best_device
from engine.training.inputs import jittered
from engine.training.job import Job, prepare_job, pretrained_encoder
from engine.training.learner import Learner
from engine.training.loop import fit_network
from engine.training.presets import PRESETS
from engine.training.processes import Processes
from engine.training.recipe import Recipe
from engine.training.settings import build_recipe


class OpenedEachTime:
    """What a plain data loader does: each use of a view decodes, jitters and crops it afresh."""

    variants = 2

    def __init__(self, job: Job, found: Survey) -> None:
        assert job.encoder
        self._encoder, self._views = job.encoder, [view for sample in found.samples for view in sample.views]

    def read(self, rows: np.typing.NDArray[np.int64], variants: np.typing.NDArray[np.int64]) -> dict[str, object]:
        inputs = []
        for row, variant in zip(rows, variants, strict=True):
            view = self._views[row]
            frame = Frame(open_scan(view.image))
            assert view.box
            inputs.append(
                self._encoder.inputs([(frame, jittered(view.box, frame, 0.06, np.random.default_rng()))], [variant])
            )
        crops, statistics = (torch.cat(each).numpy() for each in zip(*inputs, strict=True))
        return {"crop": crops, "vector": statistics}


def ours(found: Survey, recipe: Recipe, work: Path, processes: Processes) -> Job:
    job = prepare_job(found, recipe, pretrained_encoder(recipe, None), work, "fits", processes)
    validation, training = np.split(np.arange(len(found.samples)), [len(found.samples) // 11])
    fit_network(job, job.folder / "fit", training, validation, [0, 0])
    return job


def plain(job: Job, found: Survey) -> None:
    job.recipe, job.end = job.recipe.model_copy(update={"precision": "fp32"}), None
    job.corpus._inputs = OpenedEachTime(job, found)  # type: ignore[assignment]
    validation, training = np.split(np.arange(len(found.samples)), [len(found.samples) // 11])
    learner, random = Learner(job, training, 0), np.random.default_rng(0)
    optimiser = torch.optim.AdamW([each for each in learner.parameters() if each.requires_grad], 1e-5)
    for _ in range(job.recipe.epochs):
        learner.train()
        for batch in np.array_split(random.permutation(training), -(-len(training) // job.recipe.batch)):
            optimiser.zero_grad()
            learner(batch, random).backward()
            optimiser.step()
        learner.badness(validation)


def main() -> None:
    processes = Processes(best_device())
    on_cuda = processes.device.type == "cuda"
    recipe = (
        build_recipe(PRESETS["cmcnet-biomedclip"], {"encoder": VIT_B}) if on_cuda else build_recipe(PRESETS["tuned"])
    )
    with tempfile.TemporaryDirectory() as scratch:
        samples = write_phantoms(Path(scratch), map(random_nodule, range(550 if on_cuda else 22)), "png")
        found, jobs = survey(samples, Problems()), []
        prepare_job(
            found,
            recipe.model_copy(update={"variants": 1}),
            pretrained_encoder(recipe, None),
            Path(scratch),
            "captions",
            processes,
        )
        fast = milliseconds(lambda: jobs.append(ours(found, recipe, Path(scratch), processes)))
        memory = f", {torch.cuda.max_memory_allocated() / 1e9:.0f} GB" if on_cuda else ""
        slow = milliseconds(lambda: plain(jobs[0], found))
    print("| Device | Pairs x epochs | Time | Speed |\n|---|---|---|---|")
    size = f"{len(samples)} x {recipe.epochs}"
    table_row(processes.device.type, size, f"{fast / 1000:.0f} s{memory}", f"{slow / fast:.2f} x the plain loop")


if __name__ == "__main__":
    main()
