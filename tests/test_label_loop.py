"""The whole loop, small: corrupt labels, find them, correct them by the keyboard, retrain, compare and promote."""

import importlib
import io
import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from labelled import cases, import_labels
from PIL import Image

from engine.assets import starter_folder
from engine.data.sample import Sample, View
from engine.data.table import write_table
from engine.errors import UserError
from engine.imaging.formats.raster import write_png
from engine.imaging.geometry import Box, Plane
from engine.inference.decoding import suggest
from engine.model_folder.manifest import MANIFEST_FILE, SEEN_BY_FINDER_FILE, SEEN_FILE, read_manifest
from engine.tirads import Feature, Findings
from stn_viewer.labelling.models import registry
from stn_viewer.labelling.models import runs as model_runs
from stn_viewer.labelling.models.comparison import Outcome
from stn_viewer.labelling.store.label_set import LabelSet, Pseudonyms
from stn_viewer.ui.kit.answer_keys import CHOICE_KEYS

BRIGHTNESS = {"hyperechoic": 1.6, "hypoechoic": 0.6, "very_hypoechoic": 0.25}
SETTINGS = ["--preset=quick", "--set", "side=28", "alignment=none", "members=1", "folds=4", "epochs=25"]
SETTINGS += ["finder_steps=0"]


def discs(folder, count, random):
    """A phantom that is quick to draw: a disc in speckle, whose brightness is its one label."""
    for number, (answer, brightness) in zip(range(count), cycle(BRIGHTNESS.items())):
        (x, y), (down, across) = random.integers(36, 60, 2).tolist(), np.ogrid[:96, :96]
        tissue = np.where(np.hypot(across - x, down - y) < 16, brightness, 1) * random.uniform(90, 120)
        grey = (tissue * random.gamma(12, 1 / 12, (96, 96))).clip(0, 255).astype(np.uint8)
        write_png(path := folder / f"{number}.png", Image.fromarray(np.pad(grey, 8)), synthetic=True)
        view = View(path, Box(x - 8, y - 8, x + 24, y + 24), Plane.TRANSVERSE)
        yield Sample(f"n{number}", (view,), "", f"p{number}", Findings(echogenicity=answer))


def in_this_process(module, arguments, _on_line=None):
    """The real command, without the seconds that each new process takes to load torch or to build its graphs."""
    sys.argv[1:] = [*arguments, *["--runtime=exact"] * (module == "engine.predict")]
    with redirect_stdout(io.StringIO()) as output:
        importlib.import_module(module).main()
    return output.getvalue().splitlines()


@pytest.mark.parametrize(
    ("seen", "dropped", "outcome", "said"),
    [
        (0, False, Outcome.WORSE, "proposes 0 of 15"),
        (12, False, Outcome.UNCLEAR, "proposes 0 of 3"),
        (15, False, Outcome.UNCLEAR, "finders were not compared"),
        (15, True, Outcome.WORSE, "has no finder"),
    ],
)
def test_a_comparison_says_what_becomes_of_the_finder(workspace, tmp_path, monkeypatch, seen, dropped, outcome, said):
    write_table(tmp_path / "t.csv", discs(tmp_path, 30, np.random.default_rng(0)))
    import_labels(workspace, tmp_path / "t.csv")
    LabelSet(workspace).freeze_share(50, lambda _: False)
    frozen = [case for case in cases(workspace) if case.frozen]
    old, new = (shutil.copytree(starter_folder(), tmp_path / name) for name in ("old", "new"))
    (old / SEEN_BY_FINDER_FILE).write_text("\n".join(case.digests[0] for case in frozen[:seen]), encoding="utf-8")
    manifest = read_manifest(new)[0].model_copy(update={"familiar_within": 2} | ({"finder": None} if dropped else {}))
    (new / MANIFEST_FILE).write_text(manifest.model_dump_json(), encoding="utf-8")
    answer = suggest({"echogenicity": {"hypoechoic": 1.0}}, {}, "model", None, "")
    monkeypatch.setattr(registry, "starter_folder", lambda: old)
    monkeypatch.setattr(model_runs.ModelRuns, "_predict", lambda _, _model, own: [answer] * len(own))
    monkeypatch.setattr(model_runs.ModelRuns, "_finds", lambda _, model, own: [model == old] * len(own))
    comparison = model_runs.ModelRuns(workspace).compare(new)
    assert (comparison.outcome, said in comparison.summary) == (outcome, True)


@pytest.mark.parametrize(("seen", "start"), [(5, "promoted"), (30, "starter")])
def test_an_update_carries_on_from_the_latest_model_with_patients_left_to_measure_on(
    workspace, tmp_path, monkeypatch, seen, start
):
    write_table(tmp_path / "t.csv", discs(tmp_path, 30, np.random.default_rng(0)))
    import_labels(workspace, tmp_path / "t.csv")
    LabelSet(workspace).freeze_share(20, lambda _: False)
    lineage, commands = [tmp_path / "promoted", shutil.copytree(starter_folder(), tmp_path / "starter")], []
    lineage[0].mkdir()
    (lineage[0] / SEEN_FILE).write_text("\n".join(case.digests[0] for case in cases(workspace)[:seen]))
    monkeypatch.setattr(registry.ModelRegistry, "lineage", lambda _: lineage)
    monkeypatch.setattr(model_runs.processes, "run", lambda _module, arguments, _: commands.append(arguments))
    with pytest.raises(UserError, match="training failed"):
        model_runs.ModelRuns(workspace).update([])
    assert f"--start-from={tmp_path / start}" in commands[0]


def test_the_queue_finds_corrupted_labels_and_correcting_them_gives_a_better_model(
    sit_down, encoder_weights, tmp_path, monkeypatch
):
    monkeypatch.setattr(model_runs.processes, "run", in_this_process)
    monkeypatch.setattr(sys, "argv", ["engine"])
    # A workspace's random secret makes the pseudonyms, and through them the training's order and folds.
    # With so few nodules, not every draw shows a gain.
    monkeypatch.setattr(Pseudonyms, "__init__", lambda self, _secret: setattr(self, "_secret", b"1"))
    random, reader = np.random.default_rng(0), sit_down()
    samples, workspace = list(discs(tmp_path, 120, random)), reader.workspace
    truth = {sample.id: sample.findings.echogenicity for sample in samples}
    for place in random.choice(120, 12, replace=False):
        wrong = random.choice([answer for answer in BRIGHTNESS if answer != truth[f"n{place}"]])
        samples[place] = replace(samples[place], findings=Findings(echogenicity=str(wrong)))
    write_table(tmp_path / "t.csv", samples)
    import_labels(workspace, tmp_path / "t.csv")
    LabelSet(workspace).freeze_share(30, lambda _: False)
    runs, models = model_runs.ModelRuns(workspace), registry.ModelRegistry(workspace)

    def chances_of_the_truth():
        frozen = [case for case in cases(workspace) if case.frozen]
        said = zip(frozen, runs._predict(models.in_use(), frozen), strict=True)
        return np.array([each.features[Feature.ECHOGENICITY].probabilities[truth[case.name]] for case, each in said])

    model_runs.write_training_table(workspace, tmp_path / "export")
    in_this_process("engine.train", [f"--data={tmp_path / 'export'}", f"--out={tmp_path / 'first'}", *SETTINGS])
    monkeypatch.setattr(registry, "starter_folder", lambda: tmp_path / "first")
    assert runs.rank(models.in_use()) == {"out_of_fold": 84, "predicted": 36, "unranked": 0}
    before, annotator, found = chances_of_the_truth(), reader.annotate().annotator, 0
    for _ in range(18):
        reader.wait(lambda: annotator.current)
        opened = annotator.current.opened
        found += opened.draft.findings.echogenicity != truth[opened.case.name]
        reader.press(CHOICE_KEYS[Feature.ECHOGENICITY][truth[opened.case.name]], "Return")
    assert found >= 10

    comparison = runs.update(SETTINGS)
    assert "started afresh" in comparison.summary  # the model in use had trained on every patient
    assert (comparison.nodules, comparison.synthetic) == (36, True)
    assert comparison.gain.value >= 0
    models.promote(comparison, anyway=True)
    # Discs are too easy for kappa to tell the two apart, so the gain shows in the probability given to the truth.
    gains = chances_of_the_truth() - before
    assert gains.mean() > 3 * gains.std() / 36**0.5
