"""The first release's starter, as it was shipped: a frozen DINOv2-S with a finder on its maps."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from engine.data.sources import read_dataset
from engine.data.survey import survey_labelled
from engine.errors import UserError
from engine.inference import predictor as predicting
from engine.inference.finding import Finder
from engine.inference.predictor import Predictor
from engine.model_folder.manifest import read_manifest, read_seen

FORMAT_1_MODEL = Path(__file__).with_name("format_1_model")


@pytest.fixture(scope="module")
def fast(encoder_weights):
    return Predictor(FORMAT_1_MODEL, runtime="cpu")


@pytest.fixture(scope="module")
def exact(encoder_weights):
    return Predictor(FORMAT_1_MODEL, runtime="exact")


def chances(predictor, views):
    return np.hstack(list(predictor.judge(views).probabilities.values()))


def test_it_keeps_its_identity():
    assert read_manifest(FORMAT_1_MODEL)[1] == "cmcnet-5cc86c493e6b"


def test_it_suggests_and_finds(fast, phantoms):
    view = phantoms[1].views[0]
    suggestion = fast.predict([view])
    assert (suggestion.risk, suggestion.features["shape"].note) == (None, "from the transverse box")
    assert "anechoic" in suggestion.features["echogenicity"].not_assessed
    view, finder = phantoms[0].views[0], Finder.of(fast.manifest, fast.runtime)
    assert finder.at(fast.viewer.frame(view), view.box.centre).box.iou(view.box) > 0.5


def test_it_knows_its_training_images_by_their_exact_pixels(real_data):
    dataset = read_dataset(real_data / "ddti")
    dataset.samples[12:] = []
    found = survey_labelled(dataset, or_boxed=True)
    seen = found.shares_group_with(read_seen(FORMAT_1_MODEL))
    assert seen.tolist() == [bool(each.labels) for each in found.samples]


def test_the_fast_path_says_what_fp32_says_and_fp32_settles_close_calls(fast, exact, real_data, monkeypatch):
    nodules = [each.views for each in read_dataset(real_data / "ddti").samples if each.views][::60]
    assert np.mean([np.abs(chances(fast, each) - chances(exact, each)) for each in nodules]) < 0.01
    monkeypatch.setattr(predicting, "_CLOSE_CALL", 1.1)
    assert chances(fast, nodules[0]) == pytest.approx(chances(exact, nodules[0]), abs=1e-4)


def test_an_encoder_folder_must_hold_the_very_same_weights(tmp_path, encoder_weights, fast, phantoms):
    shutil.copyfile(encoder_weights, tmp_path / "model.safetensors")
    assert Predictor(FORMAT_1_MODEL, tmp_path).predict(phantoms[0].views) == fast.predict(phantoms[0].views)
    (tmp_path / "model.safetensors").write_bytes(encoder_weights.read_bytes()[:-4])
    with pytest.raises(UserError, match="damaged"):
        Predictor(FORMAT_1_MODEL, tmp_path)
