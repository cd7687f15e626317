import shutil

import pytest

from tests.processes import serving


@pytest.fixture(scope="session")
def server(shop_home, tmp_path_factory):
    """Two workers on the shop, shared between tests: each writes only to users of its own."""
    home = shutil.copytree(shop_home, tmp_path_factory.mktemp("service") / "home")
    with serving(
        "serve", "--workers=2", "--no-retrain", f"--home={home}", env={"TZ": "Asia/Tokyo"}
    ) as running:
        yield running
