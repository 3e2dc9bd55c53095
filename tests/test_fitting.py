"""The loop and the splits around it, on made-up vectors."""

import socket

import numpy as np
import pytest
import torch
from huggingface_hub import close_session

from engine.data.sample import Sample, View
from engine.data.splits import make_splits
from engine.errors import UserError
from engine.imaging.geometry import Plane
from engine.models import text
from engine.models.architecture import Architecture
from engine.models.text import embed_captions
from engine.tirads import Findings, caption
from engine.training.classifier import ensembling, loop
from engine.training.classifier.alignment import Alignment
from engine.training.classifier.cross_validation import run_trials
from engine.training.classifier.job import Job
from engine.training.examples.corpus import Corpus
from engine.training.examples.inputs import InputFile
from engine.training.presets import PRESETS, suited_to
from engine.training.processes import Processes
from engine.training.recipe import Recipe
from engine.training.settings import build_recipe, read_settings

CPU = torch.device("cpu")
KINDS = [
    Findings("solid", margin="smooth"),
    Findings("mixed", margin="smooth"),
    Findings("solid", margin="ill_defined"),
]
TRAINING, HELD_OUT = np.arange(120), np.arange(120, 150)


def made_up_job(folder, signal=(1, 1), texts=None, **settings):
    """150 nodules, two a patient. Each plane's vectors show the labels as strongly as `signal` says."""
    recipe, random = Recipe(**{"epochs": 15, "members": 2} | settings), np.random.default_rng(0)
    kinds, looks = random.integers(3, size=150), random.normal(size=(3, 48))
    folder.mkdir(exist_ok=True)
    inputs = InputFile(folder / "inputs", 48, variants=1)
    records = np.zeros((150, 2), inputs.record)
    records["vector"] = random.normal(size=(150, 2, 48)) + np.array(signal)[:, None] * looks[kinds, None]
    inputs.write(0, records)
    views = tuple(View(folder, None, plane) for plane in Plane)
    samples = [Sample(str(n), views, "", findings=KINDS[kind]) for n, kind in enumerate(kinds)]
    texts = torch.eye(3) if texts is None else texts
    alignment = Alignment([sample.findings for sample in samples], texts, kinds)
    sizes = Architecture(token_width=48, statistics=False, text_width=texts.shape[1])
    corpus = Corpus(samples, np.arange(150) // 2, inputs, recipe, CPU)
    return Job(recipe, sizes, corpus, alignment, None, Processes(CPU), folder / "fits"), kinds


def three_folds(job):
    return make_splits(job.corpus.samples, job.corpus.groups, 3, 1, 0, np.zeros(150, bool))


def fit(job):
    return loop.fit_network(job, job.folder / "fit", TRAINING, HELD_OUT, [0, 0])


@pytest.mark.parametrize(
    ("signal", "views", "low", "high"),
    [((0, 0), "all", -0.2, 0.2), ((0, 1), "all", 0.9, 1), ((0, 1), "transverse", -0.2, 0.2)],
)
def test_cross_validation_finds_signal_only_where_it_may_look(tmp_path, signal, views, low, high):
    job, _ = made_up_job(tmp_path, signal, views=views)
    assert low <= run_trials(job, three_folds(job))[0].report.mean["kappa"].value <= high


def test_no_patient_is_on_two_sides_of_any_split(tmp_path, monkeypatch):
    job, _ = made_up_job(tmp_path, epochs=1)
    seen = []

    def recording(job, checkpoint, training, validation, seed):
        seen.append((set(job.corpus.groups[training]), set(job.corpus.groups[validation])))
        return loop.fit_network(job, checkpoint, training, validation, seed)

    monkeypatch.setattr(ensembling, "fit_network", recording)
    run_trials(job, splits := three_folds(job))
    for (training, validation), trial in zip(seen, np.repeat(splits.trials, 2), strict=True):
        assert not training & validation
        assert not (training | validation) & set(job.corpus.groups[trial.test])


@pytest.mark.parametrize("alignment", ["cmc_l2", "cmc_l1", "infonce"])
def test_images_align_to_real_captions_which_do_not_collapse(encoder_weights, tmp_path, alignment):
    texts = embed_captions([caption(kind) for kind in KINDS], Recipe().text_encoder, CPU)
    assert torch.cosine_similarity(texts[0], texts[1], dim=0) > 0.9
    job, kinds = made_up_job(tmp_path, texts=texts, alignment=alignment)
    network = fit(job).network
    centres = network.align_text(texts)
    assert torch.pdist(centres).min() > 0.8
    aligned = network.align_image(network(job.corpus.views(HELD_OUT, job.encode)).fused)
    assert np.mean(torch.cdist(aligned, centres).argmin(dim=1).numpy() == kinds[HELD_OUT]) > 0.9


def test_the_best_epoch_is_kept_not_the_last(tmp_path, monkeypatch):
    job, _ = made_up_job(tmp_path, signal=(0, 0), epochs=25)
    history, badness = [], loop.Learner.badness
    monkeypatch.setattr(loop.Learner, "badness", lambda *given: history.append(badness(*given)) or history[-1])
    assert badness(fit(job), HELD_OUT) == min(history) < history[-1]


def test_a_fit_that_is_stopped_after_any_epoch_carries_on_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_SECONDS", 0)
    expected = fit(made_up_job(tmp_path / "whole", epochs=5)[0]).state_dict()
    job, _ = made_up_job(tmp_path / "broken", epochs=5)
    ticks = []

    def stop_after_each_new_epoch(epochs):
        ticks.append(epochs)
        if len(ticks) % 2:
            raise KeyboardInterrupt

    job.tick = stop_after_each_new_epoch
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            fit(job)
    job.tick = int
    assert ticks == [1, 1, 1, 2, 1, 3, 1]
    torch.testing.assert_close(fit(job).state_dict(), expected, rtol=0, atol=0)


def test_a_device_that_scales_its_loss_carries_on_from_one_that_did_not(tmp_path, monkeypatch):
    def stop(_epochs):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_SECONDS", 0)
    (job, _), ticks, scaler = made_up_job(tmp_path, epochs=3), [], torch.GradScaler("cpu")
    job.tick = stop
    with pytest.raises(KeyboardInterrupt):
        fit(job)
    monkeypatch.setattr(torch, "GradScaler", lambda enabled: scaler)
    job.tick = ticks.append
    fit(job)
    assert sum(ticks) == 3


def test_the_auxiliary_loss_is_the_sum_of_both_views(tmp_path):
    """With two identical views, each alone has the loss of the pair."""
    losses = []
    for weight in (0, 1):
        job, _ = made_up_job(tmp_path, auxiliary_weight=weight)
        inputs, job.alignment = job.corpus._inputs, None
        inputs.write(0, inputs.read(np.arange(300) // 2 * 2, np.zeros(300, int)))
        torch.manual_seed(0)
        losses.append(loop.Learner(job, TRAINING, 0).eval()(TRAINING, np.random.default_rng(0)).item())
    assert losses[1] == pytest.approx(3 * losses[0], rel=1e-4)


def test_a_cached_text_encoder_never_calls_the_hub(encoder_weights, tmp_path, monkeypatch):
    attempts, name = [], Recipe().text_encoder
    text._load(name)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    monkeypatch.setattr(text, "user_cache_path", lambda *_, **__: tmp_path)
    close_session()  # or an open connection would hide a call
    assert (embed_captions(["A thyroid nodule."], name, CPU).shape, attempts) == ((1, 768), [])


def test_warm_up_is_linear():
    assert [loop.rate_factor(step, 80, 0.05) for step in range(5)] == [0.25, 0.5, 0.75, 1, 1]


def test_presets_hold_the_papers_tables():
    recipes = {name: build_recipe(settings) for name, settings in PRESETS.items()}
    rows = {
        name: (each.learning_rate, each.batch, each.epochs, each.heads, each.alignment)
        for name, each in recipes.items()
    }
    assert rows["flamm-samus"] == (1e-5, 4, 50, "v1", "none")
    assert rows["flamm-densenet"] == (1e-3, 4, 50, "v1", "none")
    assert rows["cmcnet-usfm"] == (1e-5, 128, 200, "v2", "cmc_l1")
    assert rows["cmcnet-biomedclip"] == (1e-3, 128, 50, "v1", "cmc_l2")
    ablations = [recipes[f"e{n}"] for n in range(1, 8)]
    marks = [(e.region == "box", e.views == "all", e.consistency_weight > 0, e.auxiliary_weight > 0) for e in ablations]
    assert ["".join(".x"[mark] for mark in row) for row in zip(*marks, strict=True)] == [
        ".xxxxxx",
        "...xxxx",
        ".....xx",
        "x.x.x.x",
    ]
    assert [build_recipe(suited_to(3000, carrying_on=each)).tuning for each in (False, True)] == ["full", "frozen"]


def test_options_win_over_the_file_and_mistakes_are_named(tmp_path):
    (file := tmp_path / "recipe.toml").write_text('epochs = 7\nheads = "v2"\n')
    recipe = build_recipe(PRESETS["quick"], read_settings(file, ["epochs=9", "statistics=false"]))
    assert (recipe.epochs, recipe.heads, recipe.statistics, recipe.folds) == (9, "v2", False, 2)
    for pairs, cause in (
        (["epoch=3"], "did you mean epochs"),
        (["epochs=0"], "epochs=0"),
        (["region=scan"], "need a box"),
    ):
        with pytest.raises(UserError, match=cause):
            build_recipe(read_settings(None, pairs))
