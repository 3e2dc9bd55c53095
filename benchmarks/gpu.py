"""Suggestions on CUDA: one pair beside eager fp32, and a drag and whole commands beside the same computer's CPU."""

import tempfile
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import torch
from networks import AGREEMENT_HEADER, agreement, read_options, trained_large
from timing import in_turns, milliseconds, python, table_row

from engine.assets import starter_folder
from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sample import View
from engine.data.sources import read_dataset
from engine.inference.predictor import Predictor
from engine.inference.runtimes.fidelity import Check
from engine.inference.runtimes.torch_runtime import TorchRuntime


def time_pair(name: str, folder: Path) -> None:
    """From two crops in the computer's memory to their probabilities there."""
    ours, exact = Predictor(folder), Predictor(folder, runtime="exact").runtime
    assert isinstance(exact, TorchRuntime)
    eager, pair = TorchRuntime(exact.stages, torch.device("cuda")), Check.of(ours.manifest).first(2)
    runtimes = {"eager": eager, "ours": ours.runtime}
    times = in_turns({key: partial(pair.probabilities, each) for key, each in runtimes.items()}, 10, 20)
    speed = f"{times['eager'] / times['ours']:.2f} x eager fp32"
    table_row(f"One pair, {name}; {ours.runtime.description}", f"{times['ours']:.2f} ms", speed)


def time_drag(views: tuple[View, ...]) -> None:
    def move(predictor: Predictor) -> None:
        assert views[0].box
        step = next(steps)
        predictor.predict([replace(views[0], box=views[0].box.shifted(step % 20, step // 20)), *views[1:]], rough=True)

    steps, cuda, cpu = count(), Predictor(starter_folder()), Predictor(starter_folder(), runtime="cpu")
    times = in_turns({"cuda": partial(move, cuda), "cpu": partial(move, cpu)}, 5, 20)
    table_row("A moved box, without the window", f"{times['cuda']:.1f} ms", f"{times['cpu'] / times['cuda']:.2f} x CPU")


def time_command(what: str, *arguments: object) -> None:
    ours, cpu = (milliseconds(partial(python, "-m", *arguments, "--runtime", each)) for each in ("auto", "cpu"))
    table_row(what, f"{ours / 1000:.1f} s", f"{cpu / ours:.2f} x CPU")


def main() -> None:
    options = read_options(__doc__)
    if not torch.cuda.is_available():
        print("There is no GPU.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        large = options.large or trained_large(None, Path(scratch))
        print(f"| On {torch.cuda.get_device_name()} | Time | Speed |\n|---|---|---|")
        time_pair("starter", starter_folder())
        time_pair("ViT-B/16 CMCNet", large)
        time_drag(write_phantoms(Path(scratch, "dragged"), [random_nodule(1)])[0].views)
        if options.data:
            nodules = [sample.views for sample in read_dataset(options.data).samples]
            images = sorted({view.image for views in nodules for view in views})
            time_command(f"`engine.predict`, {len(nodules)} nodules", "engine.predict", "--data", options.data)
            time_command(f"`engine.find`, {len(images)} images", "engine.find", *images)
            print(AGREEMENT_HEADER)
            agreement("Starter", Predictor(starter_folder()), Predictor(starter_folder(), runtime="exact"), nodules)


if __name__ == "__main__":
    main()
