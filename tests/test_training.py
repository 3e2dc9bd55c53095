import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from support import run_module

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sample import Dataset, Sample, View
from engine.errors import UserError
from engine.evaluation.metrics import measure
from engine.imaging.echo_statistics import STATISTIC_COUNT
from engine.imaging.suitability import Unsuitable
from engine.inference.predictor import Predictor
from engine.models.text import embed_captions
from engine.tirads import Findings, caption
from engine.training import ensembling
from engine.training.alignment import Alignment
from engine.training.corpus import Corpus
from engine.training.loop import fit_network
from engine.training.recipe import PRESETS, Recipe
from engine.training.run import train

SHORT = Recipe(epochs=20, members=2, folds=3, repeats=1)
KINDS = [
    Findings("solid", margin="smooth"),
    Findings("mixed", margin="smooth"),
    Findings("solid", margin="ill_defined"),
]


def made_up_corpus(signal, count=150):
    """Two nodules a patient, whose vectors show their labels as strongly as `signal` says."""
    generator = torch.Generator().manual_seed(0)
    kinds = torch.randint(3, (count,), generator=generator)
    width = 32 + STATISTIC_COUNT
    vectors = (
        torch.randn(count, width, generator=generator) + signal * torch.randn(3, width, generator=generator)[kinds]
    )
    samples = [Sample(str(n), (), "", findings=KINDS[kind]) for n, kind in enumerate(kinds)]
    slots = torch.arange(count)[:, None]
    return Corpus(samples, vectors[:, None], torch.zeros(count, 2), slots, np.arange(count) // 2, True), kinds


@pytest.fixture(scope="module")
def trained(tmp_path_factory, encoder_weights):
    folder = tmp_path_factory.mktemp("training")
    samples = write_phantoms(folder / "data", map(random_nodule, range(100, 124)), "png")
    result = run_module("engine.train", "--data", "data/labels.csv", "--out", "model", "--preset", "quick", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder / "model", samples


@pytest.mark.parametrize(("signal", "low", "high"), [(0, -0.2, 0.2), (1, 0.9, 1)])
def test_cross_validation_finds_signal_and_only_signal(signal, low, high):
    corpus, kinds = made_up_corpus(signal)
    out_of_fold = ensembling.cross_validate(corpus, Alignment(corpus.samples, torch.eye(3)[kinds]), SHORT, lambda: None)
    assert low <= measure(out_of_fold, corpus.classes, corpus.labels, corpus.groups, 3).mean_kappa <= high


def test_no_patient_is_on_two_sides_of_any_split(monkeypatch):
    corpus, kinds = made_up_corpus(1, count=60)
    seen = []

    def recording(corpus, alignment, training, validation, *rest):
        seen.append((set(corpus.groups[training]), set(corpus.groups[validation])))
        return fit_network(corpus, alignment, training, validation, *rest)

    monkeypatch.setattr(ensembling, "fit_network", recording)
    alignment = Alignment(corpus.samples, torch.eye(3)[kinds])
    ensembling.cross_validate(corpus, alignment, replace(SHORT, epochs=1), lambda: None)
    assert all(not training & validation for training, validation in seen)
    unseen = [set(corpus.groups) - training - validation for training, validation in seen[:: SHORT.members]]
    assert sorted(group for fold in unseen for group in fold) == list(range(30))


def test_images_align_to_real_captions_which_do_not_collapse(encoder_weights):
    corpus, kinds = made_up_corpus(1)
    texts = embed_captions([caption(kind) for kind in KINDS], SHORT.text_encoder, torch.device("cpu"))
    assert torch.cosine_similarity(texts[0], texts[1], dim=0) > 0.9
    network = fit_network(
        corpus, Alignment(corpus.samples, texts[kinds]), np.arange(120), np.arange(120, 150), SHORT, 0
    )
    centres = network.align_text(texts)
    assert torch.pdist(centres).min() > 0.8
    nearest = torch.cdist(network(corpus.views(np.arange(120, 150))).aligned, centres).argmin(dim=1)
    assert (nearest == kinds[120:]).float().mean() > 0.9


def test_the_model_folder_describes_itself(trained):
    folder, _ = trained
    assert {path.name for path in folder.iterdir()} == {
        "README.md",
        "manifest.json",
        "metrics.json",
        "weights.safetensors",
    }
    assert json.loads((folder / "metrics.json").read_text())["tasks"]["composition"]["reliability"]["cases"] == 24
    assert "Every image was synthetic" in (folder / "README.md").read_text(encoding="utf-8")


def test_a_synthetic_model_answers_for_phantoms_and_for_nothing_else(trained, tmp_path):
    folder, samples = trained
    predictor, view = Predictor(folder), samples[0].views[0]
    assert predictor.predict(samples[0].views).second_opinion is not None
    Image.fromarray(np.asarray(Image.open(view.image))).save(tmp_path / "unmarked.png")
    with pytest.raises(Unsuitable, match="only synthetic"):
        predictor.predict([View(tmp_path / "unmarked.png", view.box, view.plane)])


def test_a_run_never_overwrites_a_model(trained):
    folder, samples = trained
    before = (folder / "weights.safetensors").read_bytes()
    with pytest.raises(UserError, match="never overwrites"):
        train(Dataset(samples, "again"), folder, PRESETS["quick"], None, print)
    assert (folder / "weights.safetensors").read_bytes() == before


def test_bad_data_fails_before_training_and_leaves_nothing(phantoms, tmp_path):
    mixed_up = replace(phantoms[0], views=(phantoms[0].views[0], phantoms[1].views[1]))
    for samples, cause in ((phantoms, "at least 10"), ([mixed_up], "two different patients")):
        with pytest.raises(UserError, match=cause):
            train(Dataset(samples, "bad"), tmp_path / "model", PRESETS["quick"], None, print)
    assert not list(tmp_path.iterdir())
