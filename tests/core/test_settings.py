import os
from pathlib import Path

import pytest

from imcat.core.errors import InputError
from imcat.core.settings import load_settings


def test_defaults_are_local():
    settings = load_settings()
    assert (settings.host, settings.port, settings.home) == ("127.0.0.1", 8000, Path("imcat-data"))
    assert settings.retrain_every == 6 * 3600


def test_flags_beat_variables_which_beat_the_file(monkeypatch):
    Path("imcat.toml").write_text("port = 1\nworkers = 2\nretrain_every = '15m'\n")
    monkeypatch.setenv("IMCAT_PORT", "3")
    monkeypatch.setenv("IMCAT_WORKERS", "4")
    settings = load_settings(port=5, workers=None)
    assert (settings.port, settings.workers, settings.retrain_every) == (5, 4, 900)


def test_a_misspelt_variable_is_named(monkeypatch):
    monkeypatch.setenv("IMCAT_APIKEY", "secret")
    with pytest.raises(InputError, match=r"IMCAT_APIKEY.*did you mean IMCAT_API_KEY"):
        load_settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("worker = 2", "'worker'; did you mean workers"),
        ("port = ", "imcat.toml"),
        ("port = 0", "port"),
        ("retrain_every = 6", "a number and a unit"),
        ("redis_url = 'user:hunter2@host'", "must start with redis://"),
        ("redis_url = 'redis://:hunter2/x@host'", "percent-encoded"),
        ("models_url = 's3://key:hunter2@bucket'", "AWS_"),
        ("cors_origins = ['shop.example']", "an origin is as in"),
    ],
)
def test_a_bad_file_names_the_cause_and_no_secret(text, message):
    Path("imcat.toml").write_text(text)
    with pytest.raises(InputError, match=message) as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


def test_variables_carry_the_settings_to_another_process(monkeypatch):
    settings = load_settings(
        home="a b",
        api_key="k",
        redis_url="redis://cache",
        retrain_every="0.5s",
        cors_origins="http://a, http://b/",
    )
    monkeypatch.setattr(os, "environ", settings.variables())
    assert load_settings() == settings


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("cart=2", "must be a JSON object"),
        ('{"cart": -1}', "greater than or equal to 0"),
        ('{"cart": NaN}', "type_weights"),
        ('{"Cart": 1}', "lower-case"),
        ('{"dislike": 1}', "dislike_weight"),
    ],
)
def test_bad_type_weights_are_named(monkeypatch, value, message):
    monkeypatch.setenv("IMCAT_TYPE_WEIGHTS", value)
    with pytest.raises(InputError, match=message):
        load_settings()
