import json
import re
from dataclasses import replace

import pytest
import torch

from engine.data.layout import Layout
from engine.data.sources import read_dataset
from engine.experiments import text_only
from engine.experiments.catalogue import EXPERIMENTS
from engine.experiments.session import Plan, run_experiments
from engine.experiments.vqa_model import VqaModel, picture_of
from engine.training.classifier import ensembling
from engine.training.processes import Processes
from engine.training.run import Sources

ALONE = Processes(torch.device("cpu"))
TINY = {"encoder": "resnet18", "side": 64, "epochs": 2, "folds": 2}


def run(dataset, out, names, settings):
    reports = run_experiments(dataset, out, Plan(names, True, settings, Sources()), ALONE, print)
    return [(json.loads(report.with_name("results.json").read_text()), report.read_text("utf-8")) for report in reports]


@pytest.mark.parametrize(("small", "counts"), [(False, [6, 15, 8, 4, 4]), (True, [6, 15, 8, 4, 3])])
def test_every_arm_is_a_distinct_valid_recipe(small, counts):
    assert [len(Plan([], small, {}, Sources()).recipes(name)) for name in EXPERIMENTS] == counts


def test_an_experiment_writes_one_page_and_is_not_run_twice(phantom_set, encoder_weights, tmp_path, monkeypatch):
    dataset = replace(read_dataset(phantom_set), name="<script>x</script>.csv")
    ((results, page),) = run(dataset, tmp_path, ["alignments"], TINY)
    assert list(results["arms"]) == ["InfoNCE", "centre loss", "CMCLoss L1", "CMCLoss L2"]
    assert len({json.dumps(arm["distance"]) for arm in results["arms"].values()}) == 4
    assert {"kappa", "f1"} <= set(results["arms"]["CMCLoss L2"]["difference"])
    assert set(re.findall(r'src="(.{10})', page)) == {"data:image"}
    assert "<script>" not in page
    assert "Every image was synthetic" in page
    monkeypatch.delattr(ensembling, "fit_network")
    assert run(dataset, tmp_path, ["alignments"], TINY)[0][0] == results


def test_text_alone_gives_the_level_on_real_labels(real_data, encoder_weights, tmp_path):
    layout = Layout(
        {"margin": ["MargA"], "foci": ["Calcs1", "Calcs2", "Calcs3"]},
        {"shape": {"y": "taller", "n": "wider", "cant assess": ""}, "foci": {"": "none"}},
    )
    dataset = read_dataset(real_data / "acr-labels/nodules.csv", layout)
    ((results, page),) = run(dataset, tmp_path, ["text"], {"folds": 5})
    assert "synthetic" not in page
    assert results["tasks"]["level"]["cases"] > 1400
    assert results["mean"]["accuracy"]["value"] >= 0.98


def test_text_alone_on_a_phantom_is_called_synthetic(phantom_set, encoder_weights, tmp_path, monkeypatch):
    monkeypatch.setattr(text_only, "FEWEST_POINTS", 10_000)  # the figure is slow, and beside the point
    ((results, page),) = run(read_dataset(phantom_set), tmp_path, ["text"], {"folds": 2})
    assert "Every image was synthetic" in page
    assert results["synthetic"] is True


def test_vqa_reads_the_image_once_for_the_same_answers_and_can_be_tuned(phantoms, encoder_weights):
    model, picture = VqaModel("HuggingFaceTB/SmolVLM-256M-Instruct", torch.device("cpu")), picture_of(phantoms[0].views)
    classes = {"shape": ("wider_than_tall", "taller_than_wide"), "level": ("TR1", "TR3", "TR5")}
    together, adapters = model.answers(picture, classes), model.add_lora()
    alone = model.logits(picture, "level", classes["level"])
    assert torch.allclose(together["level"], alone, atol=1e-2)
    alone.log_softmax(0)[0].backward()
    assert any(adapter.grad.abs().sum() > 0 for adapter in adapters)
