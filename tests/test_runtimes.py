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
from engine.inference.onnx_build import preparing
from engine.inference.predictor import Predictor
from engine.inference.runtimes import choosing, graph_files, onnx_runtime
from engine.inference.runtimes.fidelity import CHECK_SEEDS, phantom_crops
from engine.inference.runtimes.graph_files import GraphFiles, Plan
from engine.inference.runtimes.runtime import Stage
from engine.model_folder.manifest import read_manifest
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


@pytest.fixture
def pretend_cuda(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(choosing.shutil, "which", str)
    return lambda opening: monkeypatch.setattr(choosing.Opening, "_cuda", opening)


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(("when", "cause"), [("opening", "driver version"), ("running", "out of memory")])
def test_when_cuda_fails_the_cpu_takes_over_and_says_so(predictor, phantoms, pretend_cuda, when, cause, at_once):
    def cuda(_opening):
        if when == "opening":
            raise RuntimeError("CUDA driver version is insufficient")
        return Spy(predictor.runtime, lasts=0)

    told = []
    pretend_cuda(cuda)
    failing = Predictor(starter_folder(), tell=lambda text, _: told.append(text), at_once=at_once)
    if at_once:
        failing.runtime.building.join()
    assert failing.predict(phantoms[0].views).findings == predictor.predict(phantoms[0].views).findings
    assert ["so the CPU takes over" in each for each in told] == ([] if at_once else [True])
    assert failing.runtime.description.startswith(f"{predictor.runtime.description}, because CUDA failed")
    assert cause in failing.runtime.description


def test_the_app_is_answered_by_the_cpu_while_cuda_opens(predictor, phantoms, pretend_cuda):
    opened, cuda = threading.Event(), Spy(predictor.runtime)
    pretend_cuda(lambda _: opened.wait() and cuda)
    starting = Predictor(starter_folder(), at_once=True)
    assert starting.predict(phantoms[0].views).findings == predictor.predict(phantoms[0].views).findings
    assert starting.runtime.description == predictor.runtime.description
    opened.set()
    starting.runtime.building.join()
    starting.predict(phantoms[1].views)
    assert (starting.runtime.description, cuda.encoded) == (Spy.description, [2])


def test_a_few_nodules_do_not_wait_for_cuda():
    assert [choosing.preference_for(crops, "auto") for crops in (2, 10_000)] == ["cpu", "auto"]
    assert choosing.preference_for(2, "exact") == "exact"


def test_on_first_use_the_app_is_answered_while_the_fast_path_is_built(predictor, phantoms, monkeypatch):
    built = threading.Event()
    monkeypatch.setattr(choosing.Opening, "_as_planned", lambda *_: None)
    monkeypatch.setattr(choosing.Opening, "_prepared", lambda *_: built.wait() and Spy(predictor.runtime))
    first = Predictor(starter_folder(), runtime="cpu", at_once=True)
    assert first.predict(phantoms[0].views).findings == predictor.predict(phantoms[0].views).findings
    assert first.runtime.description == "CPU, fp32"
    built.set()
    first.runtime.building.join()
    assert first.runtime.description == Spy.description


def test_the_app_is_told_why_the_fast_path_could_not_be_built(predictor, monkeypatch):
    monkeypatch.setattr(choosing.Opening, "_as_planned", lambda *_: None)
    failed = subprocess.CompletedProcess([], 1, "", "error: the disk is full")
    monkeypatch.setattr(choosing.subprocess, "run", lambda *_, **__: failed)
    runtime = Predictor(starter_folder(), runtime="cpu", at_once=True).runtime
    runtime.building.join()
    assert runtime.description == "CPU, fp32, as the fast path could not be built (the disk is full)"


def test_training_recomputes_and_then_carries_on_without_cuda_but_not_past_other_faults():
    def job(processes, error):
        tried.append((processes.device.type, processes.short_of_memory))
        if processes.device.type == "cuda":
            raise error
        return "done"

    def trained(error):
        return with_cpu_to_fall_back_on(lambda on: job(on, error), Processes(torch.device("cuda")), told.append)

    tried, told = [], []
    assert trained(torch.OutOfMemoryError("CUDA out of memory")) == "done"
    assert tried == [("cuda", False), ("cuda", True), ("cpu", True)]
    assert ("recompute=true" in told[0], "the CPU takes over" in told[1]) == (True, True)
    assert trained(RuntimeError("cuDNN error: CUDNN_STATUS_NOT_INITIALIZED")) == "done"
    with pytest.raises(RuntimeError, match="shapes"):
        trained(RuntimeError("shapes differ"))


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


def test_a_new_exporter_is_given_another_try_with_the_graphs_that_there_are(monkeypatch):
    before = GraphFiles(starter_folder(), *read_manifest(starter_folder()))
    installed = graph_files.version
    monkeypatch.setattr(graph_files, "version", lambda name: "99" if name == "torch" else installed(name))
    after = GraphFiles(starter_folder(), *read_manifest(starter_folder()))
    assert after.plan != before.plan
    assert (after.exact, after.fast("0")) == (before.exact, before.fast("0"))


def test_images_with_a_core_each_come_out_as_they_do_one_by_one(predictor, monkeypatch):
    monkeypatch.setattr(onnx_runtime, "THREADS_ASKED", 2)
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
