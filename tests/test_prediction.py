import json
import os
import shutil
import socket
from dataclasses import replace

import pytest
from support import run_module
from test_format_1 import FORMAT_1_MODEL

from engine.assets import starter_folder
from engine.data.sources import read_dataset
from engine.data.table import write_table
from engine.errors import UserError
from engine.inference.predictor import Predictor
from engine.tirads import Feature, score


def test_the_starter_is_small_and_says_what_it_is(predictor):
    assert sum(path.stat().st_size for path in starter_folder().iterdir()) < 40 * 10**6
    data = predictor.manifest.data
    assert (data.name, data.synthetic_only, "model-labelled" in data.labels) == ("TN5000", False, True)
    assert set(predictor.manifest.quality) == set(Feature) - {Feature.SHAPE}


def test_real_cysts_come_out_cystic_and_anechoic(predictor, real_data):
    samples = read_dataset(real_data / "tn5000" / "test.csv").samples
    cysts = [each for each in samples if each.findings.composition == "cystic"][:10]
    answers = [
        each.findings
        for each in predictor.predict_all([each.views for each in cysts])
        if not isinstance(each, UserError)
    ]
    assert sum((each.composition, each.echogenicity) == ("cystic", "anechoic") for each in answers) >= 7


def test_shape_comes_from_the_transverse_view_alone(predictor, phantoms):
    transverse, longitudinal = phantoms[1].views
    for views in ([transverse], [longitudinal, transverse]):
        shape = predictor.predict(views).features[Feature.SHAPE]
        assert (shape.value, shape.source) == ("taller_than_wide", "box")
    assert predictor.predict([longitudinal]).features[Feature.SHAPE].value is None


def test_both_views_count(predictor, phantoms):
    both, one = predictor.predict(phantoms[0].views), predictor.predict(phantoms[0].views[:1])
    echogenicity = both.features[Feature.ECHOGENICITY]
    assert echogenicity.probabilities != one.features[Feature.ECHOGENICITY].probabilities
    assert both.level == score(both.findings).level


def test_a_table_gets_a_line_for_every_row_whatever_is_wrong_with_it(predictor, phantoms):
    good, other = phantoms[0], phantoms[1]
    folder = good.views[0].image.parent
    rows = [
        replace(good, id="gone", views=(replace(good.views[0], image=folder / "gone.dcm"),)),
        replace(good, id="mixed", views=(good.views[0], other.views[1])),
        replace(good, id="unboxed", views=(replace(good.views[0], box=None),)),
        good,
    ]
    write_table(folder / "rows.csv", rows)
    result = run_module("engine.predict", "--data", folder / "rows.csv")
    gone, mixed, unboxed, predicted = map(json.loads, result.stdout.splitlines())
    assert "no such file" in gone["refused"]
    assert "two different patients" in mixed["refused"]
    assert "no box" in unboxed["refused"]
    assert predicted["level_probabilities"] == pytest.approx(
        predictor.predict(good.views).level_probabilities, abs=1e-5
    )
    assert isinstance(predicted["features"]["foci"]["value"], list)
    assert result.returncode == 1
    assert "rows.csv: row 2" in result.stderr


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("weights.safetensors", lambda data: data[:1000], "damaged or cut off"),
        ("weights.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged or cut off"),
        ("weights.safetensors", None, "missing"),
        ("manifest.json", None, "not a model folder"),
        ("manifest.json", lambda data: data[:200], "damaged"),
        ("manifest.json", lambda data: data.replace(b'"format": 2', b'"format": 3'), "newer release"),
        ("manifest.json", lambda data: data.replace(b'"members": 1', b'"members": 2'), "do not fit"),
        ("manifest.json", lambda data: data.replace(b'"solid"', b'"liquid"'), "not TI-RADS classes"),
    ],
)
def test_a_broken_model_is_refused(tmp_path, name, damage, cause):
    path = shutil.copytree(starter_folder(), tmp_path / "model") / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(UserError, match=cause):
        Predictor(path.parent)


def test_after_first_use_nothing_touches_the_network(encoder_weights, phantoms, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    assert Predictor(starter_folder()).predict(phantoms[0].views).level
    assert attempts == []


def test_offline_the_starter_answers_and_a_model_that_needs_a_download_says_why(phantoms, tmp_path):
    view = phantoms[0].views[0]
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1", "XDG_CACHE_HOME": str(tmp_path)}
    given = "--trans-image", view.image, "--trans-box", *view.box
    assert (
        0 < json.loads(run_module("engine.predict", *given, "--runtime=exact", env=offline).stdout)["risk"]["score"] < 1
    )
    result = run_module("engine.predict", *given, "--model", FORMAT_1_MODEL, env=offline)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "could not be downloaded" in result.stderr
