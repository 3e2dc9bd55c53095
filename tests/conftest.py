import os
import threading
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import pytest
from hypothesis import settings

from engine.assets import starter_folder
from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.errors import UserError
from engine.models.encoder_spec import DEFAULT_ENCODER, ENCODERS
from engine.models.hub import fetch_weights
from stn_viewer.store.workspace import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("STN_TEST_DATA")):
        pytest.skip("STN_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """Three synthetic DICOM pairs, of three patients."""
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), map(random_nodule, (2, 4, 5)))


@pytest.fixture(scope="session")
def encoder_weights():
    try:
        return fetch_weights(ENCODERS[DEFAULT_ENCODER])
    except UserError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def phantom_set(tmp_path_factory):
    """A folder of 30 synthetic PNG pairs and their table."""
    folder = tmp_path_factory.mktemp("phantom-set")
    write_phantoms(folder, map(random_nodule, range(100, 130)), "png")
    return folder


@pytest.fixture(scope="session")
def predictor(encoder_weights):
    from engine.inference.predictor import Predictor

    return Predictor(starter_folder())


@pytest.fixture
def workspace(tmp_path):
    opened = Workspace(tmp_path / "home", "reader")
    yield opened
    opened.close()


@pytest.fixture
def sit_down(qtbot, tmp_path):
    from reader import Reader

    readers = []

    def open_window(model=tmp_path / "no-model"):
        readers.append(Reader(tmp_path / "home", model))
        return readers[-1]

    yield open_window
    for reader in readers:
        reader.close()
        reader.window.deleteLater()


@pytest.fixture(autouse=True)
def no_leaked_loader():
    yield
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("loading")]
