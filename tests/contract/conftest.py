"""One suite for every model. Each is trained on the demo's shop, briefly, through the command line."""

import pytest

from imcat.core.settings import load_settings
from imcat.core.store import Database, Reader
from imcat.index.catalogue import Catalogue
from imcat.index.versions import Versions
from tests.histories import BRIEF_DEFAULT
from tests.processes import running_redis, serving

BRIEF = "--set=learning_rate=0.02 --set=max_rounds=8 --set=pretraining_rounds=4 --set=alignment_items=64"
MODELS = {
    "default": BRIEF_DEFAULT,
    "b-imcat": f"--backbone=bprmf {BRIEF}",
    "n-imcat": f"--backbone=neumf {BRIEF}",
    "l-imcat": f"--preset=paper {BRIEF}",
    # Without IMCAT, BPRMF is served by the same code as LightGCN.
    **{name: f"--backbone={name} --set=imcat=false {BRIEF}" for name in ("neumf", "lightgcn")},
    "multi-iaigcn": "--backbone=multi-iaigcn --set=learning_rate=0.02 --set=max_rounds=2 --set=dimensions=16",
}
USUAL = ("default", "n-imcat")


@pytest.fixture(
    scope="package",
    params=[name if name in USUAL else pytest.param(name, marks=pytest.mark.slow) for name in MODELS],
)
def name(request):
    return request.param


@pytest.fixture(scope="package")
def catalogue(train_shop, name):
    settings = load_settings(home=train_shop(name, *MODELS[name].split()))
    versions = Versions(settings.models)
    with Database(settings) as database, Reader(database) as reader:
        yield Catalogue(versions.load(versions.current()), reader)


@pytest.fixture(scope="package")
def model(catalogue):
    return catalogue.model


@pytest.fixture(scope="package")
def server(train_shop, name):
    home = train_shop(name, *MODELS[name].split())
    with (
        running_redis() as cache,
        serving("serve", "--no-retrain", f"--home={home}", env={"IMCAT_REDIS_URL": cache.url}) as running,
    ):
        running.home = home
        yield running
