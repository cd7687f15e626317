"""The manual against the product."""

import re
from dataclasses import asdict
from pathlib import Path

from imcat.core.settings import Settings
from imcat.trainer.config import TrainConfig

DOCS = Path(__file__).parents[1] / "docs"


def test_every_training_setting_is_listed_with_its_default():
    listed = {}
    for keys, defaults in re.findall(
        r"^\| (`.+`) \| ((?:[\d., ]|chosen)+) \|", (DOCS / "model.md").read_text("utf-8"), re.M
    ):
        values = [None if value == "chosen" else float(value) for value in defaults.split(", ")]
        listed |= zip(keys.replace("`", "").split(", "), values, strict=True)
    assert listed == asdict(TrainConfig())


def test_every_variable_is_listed():
    listed = set(re.findall(r"`IMCAT_(\w+)`", (DOCS / "operations.md").read_text("utf-8")))
    assert listed == {name.upper() for name in Settings.model_fields}
