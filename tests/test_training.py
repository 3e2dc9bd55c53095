"""Whole runs on phantoms, with real encoders."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support import free_port, run_module
from test_format_1 import FORMAT_1_MODEL

from engine.data.sample import Dataset, View
from engine.data.sources import read_dataset
from engine.errors import UserError
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.imaging.suitability import Unsuitable
from engine.inference.predictor import Predictor
from engine.model_folder.held_out import read_held_out
from engine.model_folder.manifest import read_manifest, seen_images
from engine.models.encoder_spec import encoder_named
from engine.models.hub import fetch_weights
from engine.training.examples.inputs import jittered
from engine.training.presets import PRESETS
from engine.training.processes import Processes, best_device
from engine.training.run import Sources, train
from engine.training.settings import build_recipe
from engine.training.warm_start import settings_of

ALONE = Processes(best_device())
NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}  # only a CPU repeats a run to the same bytes
TINY = {"encoder": "resnet18", "side": 64, "variants": 2, "batch": 8, "split": "holdout", "finder_steps": 0}
TUNED = TINY | {"side": 32, "tuning": "full", "epochs": 4, "encoder_learning_rate": 1e-4}


def arguments(data, out, settings):
    return ["--data", str(data), "--out", str(out), "--set", *(f"{name}={value}" for name, value in settings.items())]


def weights(folder):
    return load_file(folder / "weights.safetensors")


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, phantom_set, encoder_weights):
    folder = tmp_path_factory.mktemp("tuned") / "model"
    result = run_module("engine.train", *arguments(phantom_set, folder, TUNED), env=NO_GPU)
    assert result.returncode == 0, result.stderr
    return folder


def test_the_model_folder_describes_itself(tuned):
    assert [path.name for path in tuned.parent.iterdir()] == ["model"]
    assert json.loads((tuned / "metrics.json").read_text())["recipe"]["tuning"] == "full"
    assert "Every image was synthetic" in (tuned / "README.md").read_text(encoding="utf-8")
    assert len((tuned / "splits.csv").read_text().splitlines()) == 31
    tested = {line.split(",")[0] for line in (tuned / "splits.csv").read_text().splitlines() if line.endswith(",test")}
    assert {each.id for each in read_held_out(tuned)} == tested
    assert all(sum(each.probabilities["level"].values()) == pytest.approx(1, abs=1e-3) for each in read_held_out(tuned))


def test_evaluating_the_same_table_scores_only_the_test_split_as_training_did(tuned, phantom_set, tmp_path):
    result = run_module("engine.evaluate", "--data", phantom_set, "--model", tuned, "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    ours, theirs = (json.loads(path.read_text()) for path in (tmp_path / "results.json", tuned / "metrics.json"))
    assert ours["tasks"]["level"]["cases"] == (tuned / "splits.csv").read_text().count(",test")
    for task, figures in theirs["tasks"].items():
        assert ours["tasks"][task]["confusion"] == figures["confusion"]
    assert ours["mean"]["calibration_error"]["value"] == pytest.approx(
        theirs["mean"]["calibration_error"]["value"], abs=1e-3
    )


def test_a_killed_run_resumes_to_the_same_model(tuned, phantom_set, tmp_path):
    eager = "from engine.training.classifier import loop; loop.CHECKPOINT_EVERY_SECONDS = 0; "
    eager += "from engine.train import main; main()"
    given, checkpoint = arguments(phantom_set, tmp_path / "model", TUNED), tmp_path / "model.unfinished/fits/fit-0-0"
    with subprocess.Popen([sys.executable, "-c", eager, *given], env=NO_GPU) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert 0 < torch.load(checkpoint)["epochs"] < TUNED["epochs"]
    assert not (tmp_path / "model").exists()
    with pytest.raises(UserError, match="other data or settings"):
        train(
            read_dataset(phantom_set), tmp_path / "model", build_recipe(TUNED, {"epochs": 7}), Sources(), ALONE, print
        )
    assert "Resuming" in run_module("engine.train", *given, env=NO_GPU).stderr
    for name in ("weights.safetensors", "metrics.json"):
        assert (tmp_path / "model" / name).read_bytes() == (tuned / name).read_bytes()


def test_two_processes_take_the_same_steps_as_one(phantom_set, encoder_weights, tmp_path):
    """Without dropout or augmentation, and with equal shares of each batch, the gradients are the same."""
    settings = TINY | {"variants": 1, "dropout": 0, "members": 1, "epochs": 4}
    roles = ["train"] * 24 + ["validation", "test"] * 3
    rows = [f"{sample.id},{role}" for sample, role in zip(read_dataset(phantom_set).samples, roles, strict=True)]
    (splits := tmp_path / "splits.csv").write_text("\n".join(["id,split", *rows]))
    on_cpu = Processes(torch.device("cpu"))
    train(read_dataset(phantom_set), tmp_path / "one", build_recipe(settings), Sources(splits=splits), on_cpu, print)
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    given = ["-m", "engine.train", "--splits", splits, *arguments(phantom_set, tmp_path / "two", settings)]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    result = run_module("torch.distributed.run", *launch, *given, env=NO_GPU | loopback)
    assert "in 2 processes" in result.stderr
    assert len(result.stdout.splitlines()) == 1, result.stderr
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), rtol=0, atol=2e-3)


def test_partial_tuning_in_half_precision_changes_and_stores_only_its_part(phantom_set, encoder_weights, tmp_path):
    settings = TINY | {
        "tuning": "partial",
        "tuned_blocks": 1,
        "epochs": 1,
        "precision": "bf16",
        "side": 32,
        "variants": 1,
    }
    dataset = read_dataset(phantom_set)
    train(dataset, tmp_path / "model", build_recipe(settings), Sources(), ALONE, print)
    stored = {key: each for key, each in weights(tmp_path / "model").items() if key.startswith("encoder.")}
    assert {key.split(".")[2] for key in stored} == {"layer4"}
    published = load_file(fetch_weights(encoder_named("resnet18")))
    assert not torch.equal(stored["encoder.trunk.layer4.1.bn2.bias"], published["layer4.1.bn2.bias"])
    assert Predictor(tmp_path / "model", runtime="exact").predict(dataset.samples[0].views).level


def test_starting_from_a_format_1_model_keeps_what_it_knew_and_its_finder(phantom_set, encoder_weights, tmp_path):
    inherited = settings_of(read_manifest(FORMAT_1_MODEL)[0])
    recipe = build_recipe(inherited, PRESETS["quick"], {"epochs": 1, "learning_rate": 1e-9})
    dataset = replace(read_dataset(phantom_set), samples=read_dataset(phantom_set).samples[:10])
    train(dataset, tmp_path / "model", recipe, Sources(start=FORMAT_1_MODEL), ALONE, print)
    manifests = [read_manifest(each)[0] for each in (FORMAT_1_MODEL, tmp_path / "model")]
    old, new = (
        weights(folder)["members.1.heads.classifiers.echogenicity.weight"][
            manifest.classes["echogenicity"].index("isoechoic")
        ]
        for folder, manifest in zip((FORMAT_1_MODEL, tmp_path / "model"), manifests, strict=True)
    )
    assert torch.allclose(old.float(), new.float(), atol=1e-6)
    assert "research use only" in manifests[1].data.terms
    assert manifests[1].finder == manifests[0].finder
    assert seen_images(tmp_path / "model") > seen_images(FORMAT_1_MODEL)


def test_the_baseline_needs_no_boxes_and_never_suggests(phantom_set, encoder_weights, tmp_path):
    samples = read_dataset(phantom_set).samples
    unboxed = [replace(each, views=tuple(replace(view, box=None) for view in each.views)) for each in samples]
    recipe = build_recipe(PRESETS["baseline"], TINY, {"tuning": "frozen", "epochs": 1})
    assert list(train(Dataset(unboxed, "whole"), tmp_path / "model", recipe, Sources(), ALONE, print).tasks) == [
        "level"
    ]
    with pytest.raises(Unsuitable, match="only a level"):
        Predictor(tmp_path / "model", runtime="exact").predict(samples[0].views)


def test_a_synthetic_model_answers_for_phantoms_and_for_nothing_else(tuned, phantom_set, tmp_path):
    predictor, views = Predictor(tuned, runtime="cpu"), read_dataset(phantom_set).samples[0].views
    assert "torch" not in predictor.runtime.description
    assert predictor.predict(views).second_opinion is not None
    Image.fromarray(np.asarray(Image.open(views[0].image))).save(tmp_path / "unmarked.png")
    with pytest.raises(Unsuitable, match="only synthetic"):
        predictor.predict([View(tmp_path / "unmarked.png", views[0].box, views[0].plane)])


def test_a_run_never_overwrites_a_model(tuned, phantom_set):
    before = (tuned / "weights.safetensors").read_bytes()
    assert "never overwrites" in run_module("engine.train", "--data", phantom_set, "--out", tuned).stderr
    assert (tuned / "weights.safetensors").read_bytes() == before


def test_bad_data_fails_before_training_and_leaves_nothing(phantoms, tmp_path):
    mixed_up = replace(phantoms[0], views=(phantoms[0].views[0], phantoms[1].views[1]))
    for samples, cause in ((phantoms, "at least 10"), ([mixed_up], "two different patients")):
        with pytest.raises(UserError, match=cause):
            train(Dataset(samples, "bad"), tmp_path / "model", build_recipe(), Sources(), ALONE, print)
    assert not list(tmp_path.iterdir())


def test_jitter_never_changes_the_shape(phantoms):
    frame, random = Frame(open_scan(phantoms[0].views[0].image)), np.random.default_rng(0)
    boxes = {jittered(Box(100, 100, 201, 200), frame, 0.1, random) for _ in range(100)}
    assert len(boxes) > 20
    assert {frame.scan.shape_of(box) for box in boxes} == {"wider_than_tall"}
