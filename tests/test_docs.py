"""The manual against the product."""

import json
import re
from pathlib import Path

import pytest

from imcat.core.settings import Settings
from imcat.trainer.config import TrainConfig

DOCS = Path(__file__).parents[1] / "docs"


def parsed(text):
    return None if text == "chosen" else json.loads(text)


def listed_settings(page, column):
    listed = {}
    for line in (DOCS / page).read_text("utf-8").partition("\n## Settings")[2].splitlines():
        if line.startswith("| `") and (values := (cells := line.split("|"))[column].strip()):
            names = re.findall(r"`(\w+)`", cells[1])
            listed |= zip(names, map(parsed, values.split(", ")), strict=True)
    return listed


def test_every_training_setting_is_listed_with_its_default():
    assert listed_settings("model.md", 2) | {"backbone": None} == TrainConfig().settings()


@pytest.mark.parametrize(
    ("column", "backbones"), [(2, ["bprmf", "neumf", "lightgcn"]), (3, ["multi-iaigcn"])]
)
def test_every_setting_of_the_papers_is_listed_with_its_default(column, backbones):
    taken = {
        name: value for one in backbones for name, value in TrainConfig.of_backbone(one).settings().items()
    }
    for name in ("backbone", "seed", "trend_decay", "recency", "dislike_weight"):
        del taken[name]
    assert listed_settings("papers.md", column) == taken


def test_every_variable_is_listed():
    listed = set(re.findall(r"`IMCAT_(\w+)`", (DOCS / "settings.md").read_text("utf-8")))
    assert listed == {name.upper() for name in Settings.model_fields}
