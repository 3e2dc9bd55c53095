import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import engine
from engine.data.sources import read_dataset
from engine.errors import UserError


@pytest.fixture(scope="module")
def model(predictor):
    return engine.load(runtime="cpu")


def test_importing_the_package_loads_no_library():
    script = "import sys, engine; print({'numpy', 'pydantic', 'torch'} & set(sys.modules), callable(engine.load))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["set()", "True"]


def test_paths_and_arrays_give_what_the_commands_give(model, predictor, phantom_set):
    across, along = read_dataset(phantom_set).samples[0].views
    expected = predictor.predict([across, along])
    assert model.predict((str(across.image), across.box), (along.image, list(along.box))) == expected
    grey, rgb = np.asarray(Image.open(across.image).convert("L")), np.asarray(Image.open(along.image).convert("RGB"))
    assert model.predict(transverse=(grey, np.array(across.box, float)), longitudinal=(rgb, along.box)) == expected
    assert model.find(grey) == model.find(across.image)


def test_an_array_that_is_changed_in_place_is_read_again(model, phantom_set):
    view = read_dataset(phantom_set).samples[0].views[0]
    grey = np.array(Image.open(view.image).convert("L"))
    before = model.predict((grey, view.box))
    grey[view.box.slices] //= 3
    assert model.predict((grey, view.box)).features != before.features


@pytest.mark.parametrize(
    ("view", "cause"),
    [
        (None, "no image"),
        ("a.png", r"as \(image, box\)"),
        (("gone.png", (0, 0, 9, 9)), "no such file"),
        ((np.zeros((50, 50)), (0, 0, 9, 9)), "uint8"),
        ((np.zeros((3, 50, 50), np.uint8), (0, 0, 9, 9)), "rows x columns"),
        ((np.zeros((50, 50), np.uint8), (0, 0, 9)), "not a box"),
        ((np.zeros((50, 50), np.uint8), (0, 0, 9, 9)), "outside the scan area"),
    ],
)
def test_bad_input_is_named(model, view, cause):
    with pytest.raises(UserError, match=cause):
        model.predict(view)
