"""One pair through the default path, beside torch and stock ONNX Runtime in fp32; and how well the paths agree."""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from timing import in_turns, python, table_row

from engine.assets import starter_folder
from engine.data.sample import View
from engine.data.sources import read_dataset
from engine.imaging.suitability import Unsuitable
from engine.inference.predictor import Predictor
from engine.inference.runtimes.fidelity import Check
from engine.inference.runtimes.graph_files import GraphFiles
from engine.inference.runtimes.onnx_runtime import OnnxRuntime
from engine.inference.runtimes.runtime import Floats, Runtime, Stage

VIT_B = "vit_base_patch16_224.augreg2_in21k_ft_in1k"
AGREEMENT_HEADER = "\n| Model | Path | When | Same top answer | Mean difference | Close calls |\n" + "|---" * 6 + "|"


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
    files, pair = GraphFiles(folder, ours.manifest, ours.identity), Check.of(ours.manifest).first(2)
    # With its defaults, each graph's idle threads spin on the cores that the next graph needs.
    tuned = OnnxRuntime(files.read_stages(files.exact), "fp32")
    baselines: dict[str, Runtime] = {"torch": exact.runtime, "stock ONNX": StockOnnx(files), "tuned ONNX": tuned}
    runtimes = baselines | {"ours": ours.runtime}
    times = in_turns({key: partial(pair.probabilities, each) for key, each in runtimes.items()}, 10, 3)
    speeds = (f"{times[key] / times['ours']:.2f} x {key} fp32" for key in baselines)
    table_row(name, ours.runtime.description, f"{times['ours']:.0f} ms", *speeds)


def agreement(name: str, ours: Predictor, exact: Predictor, nodules: list[tuple[View, ...]]) -> None:
    judged = []
    for views in nodules:
        with suppress(Unsuitable):
            judged.append((exact.judge(views), ours.judge(views), ours.judge(views, rough=True)))
    expected, settled, rough = zip(*judged, strict=True)
    close_calls = f"{sum(each.is_close_call for each in rough)} of {len(rough)}" if ours.runtime.exact else ""
    for when, answers, in_fp32 in (("At rest", settled, close_calls), ("In mid-drag", rough, "")):
        pairs = [
            (first.probabilities[task], second.probabilities[task])
            for first, second in zip(answers, expected, strict=True)
            for task in first.probabilities
        ]
        same = sum(first.argmax() == second.argmax() for first, second in pairs)
        difference = np.mean([np.abs(first - second).mean() for first, second in pairs])
        table_row(name, ours.runtime.description, when, f"{same} of {len(pairs)}", f"{difference:.4f}", in_fp32)


def trained_large(data: Path | None, scratch: Path) -> Path:
    if not data:
        python("-m", "engine.dataset", "phantom", "--count=20", "--out", data := scratch / "phantom")
    settings = "--preset=quick", "--set", f"encoder={VIT_B}", "pooling=global", "statistics=false"
    python("-m", "engine.train", "--data", data, "--out", scratch / "model", *settings)
    return scratch / "model"


def read_options(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="real, labelled images; without it, ViT-B learns from phantoms")
    parser.add_argument("--large", type=Path, metavar="DIR", help="a ViT-B/16 model, in place of training one")
    return parser.parse_args()


def main() -> None:
    options = read_options(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        large = options.large or trained_large(options.data, Path(scratch))
        models = {"Starter": starter_folder(), "ViT-B/16 CMCNet": large}
        print("| Model | Path | One pair | Speed | Speed | Speed |\n|---|---|---|---|---|---|")
        for name, folder in models.items():
            time_pair(name, folder)
        if options.data:
            nodules = [sample.views for sample in read_dataset(options.data).samples]
            print(AGREEMENT_HEADER)
            for name, folder in models.items():
                agreement(name, Predictor(folder, runtime="cpu"), Predictor(folder, runtime="exact"), nodules)


if __name__ == "__main__":
    main()
