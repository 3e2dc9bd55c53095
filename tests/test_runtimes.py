"""The fast paths against the exact one."""

import shutil
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

from engine.assets import starter_folder
from engine.data.sources import read_dataset
from engine.imaging.crop import Preprocessing
from engine.inference import choosing, onnx_runtime, preparing
from engine.inference import predictor as predicting
from engine.inference.fidelity import CHECK_SEEDS, phantom_crops
from engine.inference.graph_files import GraphFiles
from engine.inference.manifest import read_manifest
from engine.inference.plan import Plan
from engine.inference.predictor import Predictor
from engine.inference.runtime import Stage
from engine.models.architecture import Design
from engine.models.encoder import ViewEncoder
from engine.models.encoder_spec import DEFAULT_ENCODER, ENCODERS
from engine.models.tuned_end import TunedEnd
from engine.training.processes import Processes, with_cpu_to_fall_back_on


@pytest.fixture(scope="module")
def exact(encoder_weights):
    return Predictor(starter_folder(), runtime="exact")


def chances(predictor, views):
    return np.hstack(list(predictor.judge(views).probabilities.values()))


class Spy:
    """A runtime that notes the size of each batch that it encodes, and may run out of memory."""

    description, exact = "CUDA, pretended", None

    def __init__(self, runtime, batch=1, lasts=1000):
        self.runtime, self.batch, self.lasts, self.encoded = runtime, batch, lasts, []

    def run(self, stage, *inputs):
        if stage is Stage.ENCODER:
            self.encoded.append(len(inputs[0]))
        if len(self.encoded) > self.lasts:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return self.runtime.run(stage, *inputs)


def test_the_default_path_says_what_fp32_says_on_real_images(predictor, exact, real_data):
    nodules = [each.views for each in read_dataset(real_data / "ddti").samples if each.views][::40]
    assert np.mean([np.abs(chances(predictor, each) - chances(exact, each)) for each in nodules]) < 0.01
    assert [predictor.predict(each).findings for each in nodules] == [exact.predict(each).findings for each in nodules]


def test_a_close_call_is_settled_in_fp32(predictor, exact, phantoms, monkeypatch):
    monkeypatch.setattr(predicting, "_CLOSE_CALL", 1.1)
    assert chances(predictor, phantoms[0].views) == pytest.approx(chances(exact, phantoms[0].views), abs=1e-4)


def test_after_first_use_neither_torch_nor_telemetry_starts(predictor):
    script = (
        "import os, sys; from engine.predict import Predictor, cli; Predictor(cli.starter_folder(), runtime='cpu'); "
        "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "1"]


def test_a_moved_box_encodes_one_view_and_a_table_goes_in_batches(predictor, phantoms, tmp_path):
    dragging = Predictor(starter_folder(), runtime=(spy := Spy(predictor.runtime)))
    moved, other = phantoms[0].views
    for step in range(3):
        dragging.predict([replace(moved, box=moved.box.shifted(step, 0)), other])
    assert spy.encoded == [2, 1, 1]
    batching = Predictor(starter_folder(), runtime=(spy := Spy(predictor.runtime, batch=16)))
    nodules = [phantoms[0].views, [replace(moved, image=tmp_path / "gone")], phantoms[1].views]
    first, gone, last = batching.predict_all(nodules)
    assert spy.encoded == [4]
    assert (first, last) == (dragging.predict(nodules[0]), dragging.predict(nodules[2]))
    assert "no such file" in str(gone)


@pytest.mark.parametrize("when", ["opening", "running"])
def test_when_cuda_fails_the_cpu_takes_over_and_says_so(predictor, phantoms, monkeypatch, when):
    def cuda(_opening):
        if when == "opening":
            raise RuntimeError("CUDA driver version is insufficient")
        return Spy(predictor.runtime, lasts=0)

    told = []
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(choosing.shutil, "which", str)
    monkeypatch.setattr(choosing.Opening, "_cuda", cuda)
    failing = Predictor(starter_folder(), tell=lambda text, _: told.append(text))
    assert failing.predict(phantoms[0].views).findings == predictor.predict(phantoms[0].views).findings
    assert "so the CPU takes over" in told[0]
    assert failing.runtime.description.endswith("because CUDA failed")


def test_on_first_use_the_app_is_answered_while_the_fast_path_is_built(predictor, phantoms, monkeypatch):
    built = threading.Event()
    monkeypatch.setattr(choosing.Opening, "_as_planned", lambda *_: None)
    monkeypatch.setattr(choosing.Opening, "_prepared", lambda *_: (built.wait() and Spy(predictor.runtime), ""))
    first = Predictor(starter_folder(), runtime="cpu", at_once=True)
    assert first.predict(phantoms[0].views).findings == predictor.predict(phantoms[0].views).findings
    assert first.runtime.description == "CPU, fp32"
    built.set()
    first.runtime.building.join()
    assert first.runtime.description == Spy.description


def test_the_app_is_told_why_the_fast_path_could_not_be_built(predictor, monkeypatch):
    monkeypatch.setattr(choosing.Opening, "_as_planned", lambda *_: None)
    monkeypatch.setattr(choosing.Opening, "_prepared", lambda *_: (None, "the disk is full"))
    runtime = Predictor(starter_folder(), runtime="cpu", at_once=True).runtime
    runtime.building.join()
    assert runtime.description == "CPU, fp32, as the fast path could not be built (the disk is full)"


def test_training_carries_on_without_cuda_but_not_past_other_faults():
    def job(processes, error=None):
        if processes.device.type == "cuda":
            raise error or torch.OutOfMemoryError("CUDA out of memory")
        return "done"

    on_cuda, told = Processes(torch.device("cuda")), []
    assert with_cpu_to_fall_back_on(job, on_cuda, told.append) == "done"
    assert "recompute=true" in told[0]
    with pytest.raises(RuntimeError, match="shapes"):
        with_cpu_to_fall_back_on(lambda on: job(on, RuntimeError("shapes differ")), on_cuda, told.append)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_says_what_fp32_says(exact, phantoms):
    fast = Predictor(starter_folder())
    assert fast.runtime.description == "CUDA, fp16"
    for each in phantoms:
        assert chances(fast, each.views) == pytest.approx(chances(exact, each.views), abs=0.01)


def test_an_unfaithful_fast_path_is_never_chosen(predictor, monkeypatch, tmp_path):
    manifest, identity = read_manifest(starter_folder())
    files = GraphFiles(starter_folder(), manifest, identity)
    graphs = {stage: files.read(name) for stage, name in files.exact.items()}
    model = onnx.load_from_string(graphs[Stage.ENCODER])
    largest = max(model.graph.initializer, key=lambda each: len(each.raw_data))
    largest.CopyFrom(numpy_helper.from_array(-numpy_helper.to_array(largest), largest.name))
    files.cache = tmp_path
    files.write(files.fast("0"), model.SerializeToString())
    monkeypatch.setattr(preparing, "_SPARED", (0,))
    plan = preparing.choose_plan(manifest, files, graphs)
    assert (plan.path, "moved its probabilities" in plan.why) == ("fp32", True)


def test_a_damaged_graph_is_not_read_and_shipped_ones_are(predictor, tmp_path):
    manifest, identity = read_manifest(model := shutil.copytree(starter_folder(), tmp_path / "model"))
    files = GraphFiles(model, manifest, identity)
    assert Plan.model_validate_json(files.read(files.plan)).path != "torch"
    files.cache = tmp_path / "cache"
    files.write(name := files.exact[Stage.HEADS], b"whole")
    next(files.cache.iterdir()).write_bytes(b"who")
    assert files.read(name) is None
    files.write(name, b"shipped", model)
    assert files.read(name) == b"shipped"


def test_images_with_a_core_each_come_out_as_they_do_one_by_one(predictor, monkeypatch):
    monkeypatch.setattr(onnx_runtime, "_THREADS", 2)
    files = GraphFiles(starter_folder(), predictor.manifest, predictor.identity)
    graphs = files.read_stages(files.exact)
    runtime, crops = onnx_runtime.OnnxRuntime(graphs, "int8"), phantom_crops(predictor.manifest, CHECK_SEEDS[:3])
    together, apart = runtime.run(Stage.ENCODER, crops), [runtime.run(Stage.ENCODER, each[None]) for each in crops]
    assert runtime.batch == 2
    for ours, expected in zip(together, zip(*apart, strict=True), strict=True):
        np.testing.assert_allclose(ours, np.concatenate(expected), atol=1e-4)


@pytest.mark.parametrize(("pooling", "blocks"), [("zones", 2), ("zones", 7), ("global", 1)])
def test_a_cut_encoder_gives_the_same_output_and_gradients(encoder_weights, pooling, blocks):
    design = Design(pooling=pooling, tuning="partial", tuned_blocks=blocks)
    encoder = ViewEncoder(ENCODERS[DEFAULT_ENCODER], Preprocessing(56), design, encoder_weights)
    crops, end = 255 * torch.rand(2, 56, 56, generator=torch.Generator().manual_seed(0)), TunedEnd.of(encoder)
    tuned = [each for each in encoder.parameters() if each.requires_grad]
    whole, cut = encoder(crops), end.finish(end.start(crops))
    torch.testing.assert_close(cut, whole, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(each.square().mean(), tuned) for each in (cut, whole)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
