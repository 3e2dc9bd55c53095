"""What only a real GPU can show. The training tests also run on one where it is there."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch

from engine.assets import starter_folder
from engine.data.sources import read_dataset
from engine.inference.finding import Finder
from engine.inference.heat import heat_maps
from engine.inference.predictor import Predictor
from engine.training.classifier import loop
from engine.training.processes import Processes, with_cpu_to_fall_back_on
from engine.training.run import Sources, train
from engine.training.settings import build_recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

ON_CUDA = Processes(torch.device("cuda"))
TUNED = {"tuning": "full", "epochs": 3, "split": "holdout", "finder_steps": 0, "encoder_learning_rate": 1e-5}


@pytest.fixture(scope="module")
def exact(encoder_weights):
    return Predictor(starter_folder(), runtime="exact")


@pytest.fixture
def cuda(encoder_weights):
    opened = Predictor(starter_folder())
    assert opened.runtime.description == "CUDA, fp16"
    return opened


@contextmanager
def only_more_memory(spare):
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + spare
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def chances(predictor, views):
    return np.hstack(list(predictor.judge(views).probabilities.values()))


def test_cuda_says_what_fp32_says_in_batches_of_any_size(cuda, exact, phantom_set):
    nodules = [each.views for each in read_dataset(phantom_set).samples]
    for batch in (nodules[:7], nodules[7:12], nodules[12:13]):
        list(cuda.predict_all(batch))
        for views in batch:
            assert chances(cuda, views) == pytest.approx(chances(exact, views), abs=0.01)


def test_cuda_finds_and_explains_as_fp32_does(cuda, exact, phantoms):
    views = phantoms[0].views
    ours, expected = (
        Finder.of(each.manifest, each.runtime).propose(each.viewer.frame(views[0]), 0)[0] for each in (cuda, exact)
    )
    assert ours.box.iou(expected.box) > 0.95
    heats = [np.array([heat.cells for heat in heat_maps(each, views)]) for each in (cuda, exact)]
    assert np.abs(heats[0] - heats[1]).mean() < 0.01


def test_the_app_moves_to_cuda(predictor, exact, phantoms):
    starting = Predictor(starter_folder(), at_once=True)
    starting.runtime.building.join()
    assert chances(starting, phantoms[0].views) == pytest.approx(chances(exact, phantoms[0].views), abs=0.01)
    assert starting.runtime.description == "CUDA, fp16"


def test_out_of_memory_the_cpu_takes_over(cuda, predictor, phantom_set):
    nodules = [each.views for each in read_dataset(phantom_set).samples[:16]]
    with only_more_memory(0):
        answers = list(cuda.predict_all(nodules))
    assert [each.findings for each in answers] == [predictor.predict(views).findings for views in nodules]
    assert "because CUDA failed (CUDA out of memory" in cuda.runtime.description


def test_training_that_does_not_fit_recomputes_and_stays_on_the_gpu(phantom_set, encoder_weights, tmp_path):
    def job(processes):
        return train(read_dataset(phantom_set), tmp_path / "model", recipe, Sources(), processes, told.append)

    recipe, told = build_recipe(TUNED, {"side": 336, "alignment": "none"}), []
    with only_more_memory(2e9):
        with_cpu_to_fall_back_on(job, ON_CUDA, told.append)
    assert any("recompute=true" in each for each in told)
    assert not any("CPU" in each for each in told)
    assert (tmp_path / "model" / "weights.safetensors").exists()


@pytest.mark.parametrize("bf16", [True, False])
def test_the_cpu_finishes_what_the_gpu_began(phantom_set, encoder_weights, tmp_path, monkeypatch, bf16):
    def job(processes):
        return train(read_dataset(phantom_set), tmp_path / "model", recipe, Sources(), processes, told.append)

    def failing_in_the_second_epoch(learner, validation):
        devices.append(learner.network.plane_offsets.device.type)
        if len(devices) == 2:
            raise RuntimeError("CUDA error: unspecified launch failure")
        return badness(learner, validation)

    recipe, told, devices, badness = build_recipe(TUNED, {"side": 56}), [], [], loop.Learner.badness
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: bf16)
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop.Learner, "badness", failing_in_the_second_epoch)
    with_cpu_to_fall_back_on(job, ON_CUDA, told.append)
    assert devices == ["cuda", "cuda", "cpu", "cpu"]
    assert Predictor(tmp_path / "model", runtime="exact").predict(read_dataset(phantom_set).samples[0].views).level
