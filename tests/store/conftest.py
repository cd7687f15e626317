"""Every test here runs on both databases."""

import pytest

from imcat.core.settings import load_settings


@pytest.fixture(params=["sqlite", "postgres"])
def kind(request):
    return request.param


@pytest.fixture
def settings(kind, request, tmp_path, monkeypatch):
    if kind == "postgres":
        monkeypatch.setenv("IMCAT_DATABASE_URL", request.getfixturevalue("postgres").new_database())
    return load_settings(home=tmp_path / "imcat-data")
