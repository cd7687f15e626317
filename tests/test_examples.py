"""The manual's examples, run against the demo's shop."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from typer.main import get_command

from bench.harness import IMCAT, eventually
from imcat.cli.main import app
from imcat.cli.shop import write_shop
from tests.processes import needs, serving

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Other tests run these, which take minutes or never end. Here they are only parsed.
LONG = ("train", "evaluate", "tune", "serve", "scheduler", "up")


def blocks(page):
    """Each one's language and text, and the JSON that it is said to print."""
    pattern = r"```(sh|python)\n(.*?)```(?:\s*```json\n(.*?)```)?"
    return re.findall(pattern, page.read_text("utf-8"), re.DOTALL)


def commands(text):
    lines = re.split(r"\n(?=\S)", text.replace("\\\n", ""))
    return [(line, words) for line in lines if (words := shlex.split(line, comments=True))]


def shape(value):
    if isinstance(value, dict):
        return {name: shape(inner) for name, inner in value.items()}
    return shape(value[0]) if isinstance(value, list) and value else isinstance(value, str)


def write_files():
    write_shop(Path())
    for name in ("products.csv", "movies.csv", "tags.csv"):
        Path(name).write_text("item,title,tags\nnew thing,New,jazz\n")
    Path("ratings.csv").write_text("user,item,rating\nsomeone,1,5\n")
    book = openpyxl.Workbook()
    for row in [("customer", "sku", "date"), ("someone", 2, "03/04/26")]:
        book.active.append(row)
    book.save("orders.xlsx")


def test_every_example_runs_and_prints_what_is_shown(home):
    needs("curl")
    write_files()
    env, ran = os.environ | {"PATH": f"{IMCAT.parent}:{os.environ['PATH']}", "KEY": "unused"}, 0

    def run(*words):
        words = [str(word).replace("http://127.0.0.1:8000", str(server.base_url)) for word in words]
        done = subprocess.run(words, env=env, capture_output=True, text=True)
        assert done.returncode == 0, (words, done.stdout, done.stderr)
        return done.stdout

    with serving("serve", "--no-retrain") as server:
        for language, text, shown in (block for page in PAGES for block in blocks(page)):
            if language == "python" and "imcat.client" in text:
                assert run(sys.executable, "-c", text)
            for line, words in commands(text) if language == "sh" else ():
                if words[0] == "curl":
                    printed = json.loads(run("sh", "-c", line.replace("curl", "curl --fail-with-body", 1)))
                    assert not shown or shape(printed) == shape(json.loads(shown)), line
                elif words[0] == "imcat" and words[1] in LONG:
                    get_command(app).commands[words[1]].make_context(words[1], words[2:])
                elif words[0] == "imcat":
                    run(*words)
                    if words[1:3] == ["experiments", "stop"]:
                        eventually(lambda: "arm" not in server.json("/recommend/1", preview=True))
                ran += words[0] in ("curl", "imcat")
    assert ran > 30


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
