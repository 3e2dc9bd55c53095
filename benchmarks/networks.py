"""One pair through the default path, beside torch and stock ONNX Runtime in fp32; and how well the paths agree."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from timing import in_turns, python, table_row

from engine.assets import starter_folder
from engine.data.sample import View
from engine.data.sources import read_dataset
from engine.imaging.suitability import Unsuitable
from engine.inference.fidelity import Check
from engine.inference.graph_files import GraphFiles
from engine.inference.predictor import Predictor
from engine.inference.runtime import Floats, Runtime, Stage
from engine.inference.torch_runtime import TorchRuntime

VIT_B = "vit_base_patch16_224.augreg2_in21k_ft_in1k"


class StockOnnx:
    """The model's exported graphs, with every option left as it comes."""

    description, batch = "stock", 1
    exact: Callable[[], Runtime] | None = None

    def __init__(self, files: GraphFiles) -> None:
        from onnxruntime import InferenceSession  # only after the engine has turned its telemetry off

        self._sessions = {stage: InferenceSession(files.read(name)) for stage, name in files.exact.items()}

    def run(self, stage: Stage, *inputs: Floats) -> list[Floats]:
        session = self._sessions[stage]
        names = [each.name for each in session.get_inputs()]
        rows = [[each[None]] for each in inputs[0]] if stage is Stage.ENCODER else [list(inputs)]
        outputs = [session.run(None, dict(zip(names, row, strict=True))) for row in rows]
        return [np.concatenate(each) for each in zip(*outputs, strict=True)]


def time_pair(name: str, folder: Path) -> None:
    ours, exact = Predictor(folder, runtime="cpu"), Predictor(folder, runtime="exact")
    stock, pair = StockOnnx(GraphFiles(folder, ours.manifest, ours.identity)), Check.of(ours.manifest).first(2)
    runtimes: dict[str, Runtime] = {"torch": exact.runtime, "stock": stock, "ours": ours.runtime}
    times = in_turns({key: partial(pair.probabilities, each) for key, each in runtimes.items()}, 4, 3)
    speeds = (f"{times[key] / times['ours']:.2f} x {key} fp32" for key in ("torch", "stock"))
    table_row(name, ours.runtime.description, f"{times['ours']:.0f} ms", *speeds)
    if torch.cuda.is_available():
        assert isinstance(exact.runtime, TorchRuntime)
        fast, eager = Predictor(folder).runtime, TorchRuntime(exact.runtime.stages, torch.device("cuda"))
        jobs: dict[str, Callable[[], object]] = {
            "eager": partial(pair.probabilities, eager),
            "ours": partial(pair.probabilities, fast),
        }
        times = in_turns(jobs, 10, 20)
        table_row(
            name, fast.description, f"{times['ours']:.2f} ms", f"{times['eager'] / times['ours']:.2f} x eager", ""
        )


def agreement(name: str, folder: Path, nodules: list[tuple[View, ...]]) -> None:
    ours, exact = Predictor(folder), Predictor(folder, runtime="exact")
    same, differences = [], []
    for views in nodules:
        try:
            pairs = list(zip(*(each.judge(views).probabilities.values() for each in (ours, exact)), strict=True))
        except Unsuitable:
            continue
        same += [first.argmax() == second.argmax() for first, second in pairs]
        differences += [np.abs(first - second).mean() for first, second in pairs]
    print(f"| {name} | {ours.runtime.description} | {sum(same)} of {len(same)} | {np.mean(differences):.4f} |")


def trained_large(data: Path | None, scratch: Path) -> Path:
    if not data:
        python("-m", "engine.dataset", "phantom", "--count=20", "--out", data := scratch / "phantom")
    settings = "--preset=quick", "--set", f"encoder={VIT_B}", "pooling=global", "statistics=false"
    python("-m", "engine.train", "--data", data, "--out", scratch / "model", *settings)
    return scratch / "model"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="real, labelled images; without it, ViT-B learns from phantoms")
    parser.add_argument("--large", type=Path, metavar="DIR", help="a ViT-B/16 model, in place of training one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        large = options.large or trained_large(options.data, Path(scratch))
        models = {"Starter": starter_folder(), "ViT-B/16 CMCNet": large}
        print("| Model | Path | One pair | Speed | Speed |\n|---|---|---|---|---|")
        for name, folder in models.items():
            time_pair(name, folder)
        if options.data:
            nodules = [sample.views for sample in read_dataset(options.data).samples]
            print("\n| Model | Path | Same top answer as fp32 | Mean probability difference |\n|---|---|---|---|")
            for (name, folder), every in zip(models.items(), (1, 5), strict=True):
                agreement(name, folder, nodules[::every])


if __name__ == "__main__":
    main()
