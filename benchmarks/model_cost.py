"""What the starter costs: a suggestion beside one view through DINOv2-S, and its finder beside the first release's."""

from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import timm
import torch
from timing import in_turns, table_row

from engine.assets import starter_folder
from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.inference.finding import Finder
from engine.inference.predictor import Predictor

FIRST_STARTER = Path(__file__).parents[1] / "tests" / "format_1_model"


def main() -> None:
    new, old = (Predictor(folder, runtime="cpu") for folder in (starter_folder(), FIRST_STARTER))
    dinov2 = timm.create_model("vit_small_patch14_dinov2", img_size=196).eval().requires_grad_(False)
    with TemporaryDirectory() as scratch:
        view, steps = write_phantoms(Path(scratch), [random_nodule(2)])[0].views[0], count()
        frame = new.viewer.frame(view)

        def suggest(predictor: Predictor) -> None:
            """For a box that it has not met lately."""
            assert view.box
            step = next(steps) % 49
            predictor.predict([replace(view, box=view.box.shifted(step % 7, step // 7))], rough=True)

        jobs = {"timm": partial(dinov2, torch.zeros(1, 3, 196, 196))}
        for name, predictor in (("new", new), ("old", old)):
            jobs[f"{name} view"] = partial(suggest, predictor)
            jobs[f"{name} finder"] = partial(Finder.of(predictor.manifest, predictor.runtime).propose, frame)
        times = in_turns(jobs, 8, 2)
    print("| What | Time | Against |\n|---|---|---|")
    view_time, finder_time = times["new view"], times["new finder"]
    table_row("A view to its suggestion", f"{view_time:.0f} ms", f"{view_time / times['timm']:.2f} of DINOv2-S in timm")
    table_row("", "", f"{view_time / times['old view']:.2f} of the first starter")
    table_row(
        "Finding in one image", f"{finder_time:.0f} ms", f"{times['old finder'] / finder_time:.1f} x the first starter"
    )


if __name__ == "__main__":
    main()
