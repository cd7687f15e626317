import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings as hypothesis_settings

from bench.servers import PostgresServer
from imcat.cli.shop import write_shop
from imcat.core.settings import load_settings
from imcat.core.store import Database, Reader
from imcat.index.catalogue import Catalogue
from imcat.index.versions import Versions
from imcat.trainer.isolation import one_fitter
from tests.histories import BRIEF_DEFAULT
from tests.processes import imcat, needs, running_redis

hypothesis_settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
hypothesis_settings.load_profile("quick")

for variable in [name for name in os.environ if name.startswith("IMCAT_")]:
    del os.environ[variable]


def pytest_addoption(parser):
    parser.addoption(
        "--data", default="../shared/data", help="The folder of public data sets, if there is one."
    )
    parser.addoption(
        "--images", type=Path, help="A folder with an environment for each of docker/install.py's."
    )


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def public_data(request):
    folder = request.config.rootpath / request.config.getoption("--data")
    if not folder.is_dir():
        pytest.skip("no folder of public data sets; see docs/benchmarks.md")
    return folder.resolve()


@pytest.fixture
def settings(tmp_path):
    return load_settings(home=tmp_path / "imcat-data")


@pytest.fixture
def database(settings):
    with Database(settings) as opened:
        yield opened


@pytest.fixture
def reader(database):
    with Reader(database) as opened:
        yield opened


@pytest.fixture(scope="session")
def train_shop(tmp_path_factory):
    """Gives the home of the demo's shop, trained with some options. That is done once for all the workers."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def trained(name, *options):
        folder = shared / f"shop-{name}"
        with FileLock(f"{folder}.lock"):
            if not (folder / "imcat-data/models").exists():
                folder.mkdir(exist_ok=True)
                interactions, items = write_shop(folder)
                imcat("import", "interactions", interactions, cwd=folder)
                imcat("import", "items", items, cwd=folder)
                imcat("train", *options, cwd=folder)
        return shutil.copytree(folder / "imcat-data", tmp_path_factory.mktemp(name) / "imcat-data")

    return trained


@pytest.fixture(scope="session")
def shop_home(train_shop):
    """With the default model. Tests that write take `home`."""
    return train_shop("default", *BRIEF_DEFAULT.split())


@pytest.fixture
def home(shop_home, settings):
    return shutil.copytree(shop_home, settings.home)


@pytest.fixture(scope="session")
def model(shop_home):
    versions = Versions(shop_home / "models")
    return versions.load(versions.current())


@pytest.fixture(scope="session")
def catalogue(shop_home, model):
    with Database(load_settings(home=shop_home)) as database, Reader(database) as reader:
        yield Catalogue(model, reader)


@pytest.fixture(scope="module")
def fitter():
    """Saves importing torch for each fit."""
    with one_fitter():
        yield


@pytest.fixture
def redis_server():
    with running_redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    needs("initdb")
    with PostgresServer() as server:
        yield server
