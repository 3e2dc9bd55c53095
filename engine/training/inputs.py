"""Each view's input to training, made once and kept on disk."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from engine.data.sample import View
from engine.imaging.crop import Frame
from engine.imaging.echo_statistics import STATISTIC_COUNT
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.models.encoder import ViewEncoder
from engine.models.tuned_end import TunedEnd
from engine.progress import progress
from engine.threads import worked_ahead
from engine.training.recipe import Recipe
from engine.training.record_file import RecordFile

_MOST_GAIN = 0.1
_CALIPERS_EVERY = 3


class InputFile(RecordFile):
    """`vector` has a frozen encoder's output. A tuned one needs the `crop`, or the `tokens` that its end takes."""

    def __init__(self, path: Path, width: int, side: int, variants: int, tokens: Sequence[int] = (0,)) -> None:
        fields = [("vector", np.float32, (width,)), ("crop", np.uint8, (side, side)), ("tokens", np.float16, tokens)]
        super().__init__(path, np.dtype(fields), variants)


def prepare_inputs(
    path: Path, views: Sequence[View], encoder: ViewEncoder, end: TunedEnd | None, token_width: int, recipe: Recipe
) -> InputFile:
    """Carries on from whatever `path` holds already."""
    frozen, side = recipe.tuning == "frozen", encoder.preprocessing.side
    width = token_width * frozen + STATISTIC_COUNT * recipe.statistics
    tokens = tuple(end.start(encoder.mean.new_zeros(1, side, side)).shape[1:]) if end else (0,)
    inputs = InputFile(path, width, 0 if frozen or end else side, recipe.variants, tokens)
    mirrored = [variant % 2 == 1 for variant in range(recipe.variants)]
    remaining = range(inputs.complete_views(), len(views))

    def cropped(number: int) -> tuple[Tensor, Tensor]:
        view, random = views[number], np.random.default_rng([recipe.seed, number])
        frame = Frame(open_scan(view.image), view.frame)
        box = view.box or frame.area_box
        boxed = [(frame, box)]
        for variant in range(1, recipe.variants):
            marked = frame.with_calipers(box, random) if view.box and variant % _CALIPERS_EVERY == 2 else frame
            boxed.append((marked, jittered(box, frame, recipe.box_jitter, random)))
        crops, statistics = encoder.inputs(boxed, mirrored)
        return torch.cat([crops[:1], regained(crops[1:], random)]) if end else crops, statistics

    shown = progress("Encoding images" if frozen or end else "Cropping images", remaining, silent=not remaining)
    for number, cropping in zip(shown, worked_ahead(cropped, remaining), strict=True):
        (crops, statistics), records = cropping.result(), np.zeros(recipe.variants, inputs.record)
        if frozen:
            records["vector"] = encoder.describe(crops, statistics).numpy()
        else:
            records["vector"] = statistics.numpy()
            if end:
                records["tokens"] = end.start(crops).numpy()
            else:
                records["crop"] = crops.numpy()
        inputs.write(number, records)
    return inputs


def regained(crops: Tensor, random: np.random.Generator) -> Tensor:
    """Each whole crop a little brighter or darker."""
    gains = torch.from_numpy(random.uniform(1 - _MOST_GAIN, 1 + _MOST_GAIN, (len(crops), 1, 1)))
    return (crops * gains.to(crops.device, torch.float32)).clamp(max=255)


def jittered(box: Box, frame: Frame, amount: float, random: np.random.Generator) -> Box:
    """As another reader might have drawn it, but never so that it turns from wide to tall or back."""
    moves = random.uniform(-amount, amount, 4) * (box.width, box.height, box.width, box.height)
    moved = Box(*np.rint(np.array(box) + moves).astype(int).tolist()).clipped(frame.scan.bounds)
    return box if moved.is_empty or frame.scan.shape_of(moved) != frame.scan.shape_of(box) else moved
