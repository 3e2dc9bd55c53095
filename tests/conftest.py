import os
import shutil
import threading
import uuid
from contextlib import closing
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("STN_PREPARE", "0")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # each core has a worker, and spinning threads would fight over them

import pytest
from hypothesis import settings
from sqlalchemy import create_engine, make_url

from engine.assets import starter_folder
from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.errors import UserError
from engine.models.encoder_spec import DEFAULT_ENCODER, ENCODERS
from engine.models.hub import fetch_weights
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.layout import DATABASE_FILE, is_workspace
from stn_viewer.workspace.team import Team, join_team
from stn_viewer.workspace.workspace import Workspace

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

    return Predictor(starter_folder(), runtime="cpu")


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    Database(path := tmp_path_factory.mktemp("empty") / DATABASE_FILE, path.parent).close()
    return path


@pytest.fixture
def home(empty_database, tmp_path):
    """A workspace's folder with its tables made already, which is most of the time that a new one takes."""
    (folder := tmp_path / "home").mkdir(mode=0o700, exist_ok=True)
    if not is_workspace(folder):
        shutil.copy(empty_database, folder)
    return folder


@pytest.fixture
def workspace(home):
    opened = Workspace(home, "reader")
    yield opened
    opened.close()


@pytest.fixture
def team(tmp_path):
    """An empty database on the server that STN_TEST_POSTGRES names, and a folder."""
    if not (server := os.environ.get("STN_TEST_POSTGRES")):
        assert not os.environ.get("CI"), "STN_TEST_POSTGRES is not set"
        pytest.skip("STN_TEST_POSTGRES is not set")
    url, name = make_url(server), f"stn_test_{uuid.uuid4().hex}"
    engine = create_engine(url.set(drivername="postgresql+pg8000"), isolation_level="AUTOCOMMIT")
    (folder := tmp_path / "shared").mkdir()
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield Team(database=url.set(database=name).render_as_string(hide_password=False), folder=folder)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    """A workspace on each kind of database."""
    if request.param == "postgresql":
        join_team(tmp_path / "home", request.getfixturevalue("team"))
    else:
        request.getfixturevalue("home")
    with closing(Workspace(tmp_path / "home", "reader")) as opened:
        yield opened


@pytest.fixture
def sit_down(qtbot, home, tmp_path):
    import reader as reader_module

    readers = []

    def open_window(model=tmp_path / "no-model", account="reader"):
        readers.append(reader_module.Reader(home, model, account=account))
        return readers[-1]

    yield open_window
    for reader in readers:
        reader.close()
        for window in filter(None, (reader.window, reader.window.labelling)):
            window.deleteLater()
    reader_module.delete_closed_windows()


@pytest.fixture(autouse=True)
def no_leaked_worker():
    before = set(threading.enumerate())
    yield
    assert not [thread for thread in set(threading.enumerate()) - before if thread.name == "worker"]
