import shutil

import pytest

from tests.processes import site


@pytest.fixture(scope="session")
def server(shop_home, tmp_path_factory):
    """Two workers on the shop, shared between tests: each writes only to users of its own."""
    home = shutil.copytree(shop_home, tmp_path_factory.mktemp("service") / "home")
    with site(home, {"TZ": "Asia/Tokyo"}) as running:
        yield running


@pytest.fixture
def shop(home):
    """The same, for one test to change as it likes."""
    with site(home) as running:
        yield running
