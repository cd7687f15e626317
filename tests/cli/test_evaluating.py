import json
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from imcat.index.versions import Versions
from tests.processes import IMCAT, imcat

QUICK = [
    f"--set={setting}"
    for setting in ("max_rounds=1", "warmup_steps=10", "dimensions=32", "tag_trust=1", "ranker_steps=20")
]


def test_evaluate_prints_json_writes_the_same_figures_to_a_page_and_publishes_nothing(home, model):
    results = json.loads(imcat("evaluate", "--json", "--html", "report.html", *QUICK).stdout)
    # Guessing would find 20 in 480.
    assert 0.3 < results["recall@20"] < 1
    assert 0.15 < results["ndcg@20"] < 1
    assert Versions(home / "models").current() == model.name
    page = Path("report.html").read_text()
    assert page.count("<svg") == 4
    assert not re.search("<script|src=|href=", page)
    for figures in results["methods"].values():
        value, low, high = (100 * figures["recall@20"][key] for key in ("value", "low", "high"))
        assert f"<td>{value:.1f} ({low:.1f} to {high:.1f})</td>" in page


@pytest.mark.slow
def test_evaluate_prints_tables_and_a_verdict(home):
    printed = " ".join(imcat("evaluate", *QUICK).stdout.split())
    for words in (
        "neighbours alone",
        "intents alone",
        "most liked",
        "1 to 9 likes",
        "imcat is clearly better",
    ):
        assert words in printed
    assert "…" not in printed


def test_a_manifest_keeps_its_headline_figures(shop_home, model):
    manifest = json.loads((shop_home / "models" / model.name / "manifest.json").read_text())
    metrics = manifest["training"]["metrics"]
    assert metrics["recall@20"] > metrics["ndcg@20"] > metrics["popular_recall@20"] > 0
    assert 0.5 < metrics["coverage"] <= 1


@pytest.mark.slow
def test_a_killed_search_goes_on_and_its_file_trains(home):
    command = [IMCAT, "tune", "--trials", "3", *QUICK]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as first:
        assert first.stdout.readline().startswith("Trial 1:")
        first.kill()
    assert re.findall(r"Trial (\d)", imcat(*command[1:]).stdout) == ["2", "3"]
    settings = tomllib.loads(Path("imcat-tuned.toml").read_text())
    assert (settings["max_rounds"], settings["dimensions"]) == (1, 32)
    imcat("train", "--config", "imcat-tuned.toml")
    assert Versions(home / "models").manifest().training.overrides == settings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tune", "--budget", "soon"], "a duration is a number and a unit"),
        (["tune", "--budget", "0.1s"], "the budget ran out"),
        (["tune", "--output", "gone/x.toml"], "cannot write a file at gone/x.toml"),
        (["evaluate", "--html", "."], "cannot write a file at ."),
    ],
)
def test_errors_come_before_the_long_work(home, arguments, message):
    assert message in imcat(*arguments, succeeds=False).stderr
