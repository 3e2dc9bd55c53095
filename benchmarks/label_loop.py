"""The annotators' loop in the real window, on phantoms with a tenth of their labels corrupted. All of it is synthetic.

A scripted annotator, who knows the truth, works through the first 15% of the queue by the keyboard.
"""

import argparse
import json
import random
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from harness import Heartbeat, open_window, wait
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from timing import milliseconds

from engine.cli import say
from engine.data.sample import Sample
from engine.data.sources import read_dataset
from engine.data.table import write_table
from engine.errors import Problems
from engine.tirads import Feature, Findings, choices, parts
from stn_viewer.labelling.figures.paper import load_figures
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.ui.kit.answer_keys import CHOICE_KEYS
from stn_viewer.ui.labelling.window import LabellingWindow
from stn_viewer.workspace.layout import TRAINING_FILE


def corrupted(samples: list[Sample], chance: random.Random, features: int) -> list[Sample]:
    """A tenth of the nodules get that many wrong answers. No level is given, since it would betray them."""
    noisy = [replace(sample, level=None) for sample in samples]
    for place in chance.sample(range(len(noisy)), len(noisy) // 10):
        for feature in chance.sample(list(Feature), features):
            findings = noisy[place].findings
            wrong = chance.choice(
                [each for each in choices(feature) if each not in (findings[feature], "undetermined")]
            )
            noisy[place] = replace(noisy[place], findings=findings.changed(feature, wrong))
    return noisy


def press(window: LabellingWindow, key: str) -> None:
    QTest.keyClick(window.windowHandle(), QKeySequence(key)[0].key())  # type: ignore[index]


def review(window: LabellingWindow, truth: dict[str, Findings], cases: int) -> dict[str, float]:
    annotator, found, waits, heartbeat = window.annotator, 0, [], Heartbeat()
    window.activateWindow()
    wait(window.isActiveWindow)
    for _ in range(cases):
        wait(lambda: annotator.current and annotator.upcoming)
        assert annotator.current
        opened = annotator.current.opened
        right = truth[opened.case.name]
        found += opened.draft.findings != right
        for feature, value in right.known().items():
            if opened.draft.findings[feature] != value:
                for answer in ["none"] * (feature is Feature.FOCI) + parts(value):
                    press(window, CHOICE_KEYS[feature][answer])
                    QTest.qWait(10)
        assert opened.draft.findings == right
        waits.append(milliseconds(lambda: press(window, "Return")))
    return {"corrupted_found": found, "next_case_ms": median(waits), "longest_stall_ms": heartbeat.longest_stall_ms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phantoms", nargs="+", type=Path, help="from `python -m engine.dataset phantom`")
    parser.add_argument("--config", type=Path, help="training settings, on top of the quick preset")
    parser.add_argument("--frozen", type=int, default=30, metavar="PERCENT")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--features", type=int, default=1, choices=range(1, 6), help="wrong in each corrupted nodule")
    options = parser.parse_args()
    samples = [sample for each in options.phantoms for sample in read_dataset(each).samples]
    with tempfile.TemporaryDirectory() as folder, open_window(home := Path(folder, "home")) as reading:
        write_table(
            table := Path(folder, "noisy.csv"), corrupted(samples, random.Random(options.seed), options.features)
        )
        (home / TRAINING_FILE).write_text(options.config.read_text() if options.config else "")
        window, models = reading.annotate(), ModelRegistry(reading.session.station.workspace)
        window.annotator.problem.connect(say)
        QTest.qWait(500)
        stalls: dict[str, float] = {}

        def run(job: str, *arguments: str) -> None:
            heartbeat = Heartbeat()
            window.jobs.run(job, [job, *arguments], lambda result: say(f"{job}: {json.dumps(result)[:200]}"))
            wait(lambda: not window.jobs.is_running)
            stalls[job] = max(stalls.get(job, 0), heartbeat.longest_stall_ms)

        run("import", str(table))
        run("freeze", f"--percent={options.frozen}")
        run("update-model", "--preset=quick", "--afresh")
        run("promote", "--anyway")
        run("rank")
        window.annotator.start(afresh=True)
        reviewed = review(window, {sample.id: sample.findings for sample in samples}, round(0.15 * len(samples)))
        run("update-model", "--preset=quick")
        comparison = models.latest()
        assert comparison
        sample = load_figures(window.annotator.workspace, Problems()).dashboard.sampled
        result = {"corrupted": len(samples) // 10, **reviewed, "random_sample": vars(sample), "stalls_ms": stalls}
        print(json.dumps(result | {"comparison": comparison.model_dump(mode="json")}))


if __name__ == "__main__":
    main()
