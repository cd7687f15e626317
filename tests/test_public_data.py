"""The product on real data sets, which are not in the repository. See docs/benchmarks.md."""

import csv
import gzip
import json
from pathlib import Path
from unicodedata import normalize

import pytest

from bench.intents import measure_agreement
from tests.processes import imcat, serving

pytestmark = pytest.mark.slow

# Given, to save the time of choosing them.
_GIVEN = ("tag_trust=1", "neighbour_ridge=30", "neighbour_tag_share=0.1", "tag_ridge=30")


def train(*settings):
    imcat("train", *(f"--set={setting}" for setting in (*_GIVEN, *settings)))


def test_the_main_job_on_movielens(public_data):
    files = [public_data / "raw/ml-latest-small" / f"{name}.csv" for name in ("ratings", "movies", "tags")]
    summary = imcat("import", "interactions", files[0]).stdout
    assert "100,836 new interactions" in summary
    assert "48,580 of 100,836 are liked" in summary
    imcat("import", "items", *files[1:])
    train("max_rounds=15")
    with serving("up", *files) as server:
        films = server.json("/recommend/1")["items"]
        assert [film["title"][-1] for film in films] == [")"] * 10
        reason = server.json("/explain", user="1", item=films[0]["item"])["intents"][0]
        assert reason["contribution"] > 0
        assert all(cause["title"] for cause in reason["because"])
        asked = [{"user": user, "item": item} for user in range(1, 101) for item in server.items(user)]
        leading = [reason for pair in asked for reason in server.json("/explain", **pair)["intents"][:1]]
        assert sum(bool(reason["tags"]) for reason in leading) > 0.5 * len(leading)

        # Fashion rules this log, and best-sellers must not answer every question.
        for film in server.listed("/similar/1", n=3):
            assert "animation" in server.json("/items", item=film)["tags"]
        assert len(set(server.listed("/similar/1219")) & set(server.listed("/popular"))) <= 2
        for film in server.send_json("POST", "/recommend", {"liked_tags": ["western"]})["items"]:
            assert "western" in server.json("/items", item=film["item"])["tags"]


def test_accuracy_on_lastfm(public_data):
    results = json.loads(imcat("evaluate", "--json", "--split", public_data / "splits/lastfm").stdout)
    assert results["recall@20"] >= 0.345
    assert results["settings"]["tag_trust"] == 1


def test_explanations_follow_the_tags_on_lastfm(public_data):
    split = public_data / "splits/lastfm"
    imcat("import", "interactions", split / "train.csv.gz")
    imcat("import", "items", split / "tags.csv.gz")
    train("max_rounds=12")
    with serving("serve") as server:
        rate, chance, shares, removal = measure_agreement(server, split, users=100)
    assert rate >= 0.8 > 0.3 >= chance
    # A hundred users measure this to within about 0.03.
    assert removal >= 0.87
    assert 0 < min(shares) <= max(shares) <= 0.35


def test_shelf_names_do_not_label_goodbooks_intents(public_data):
    for kind, name in [("interactions", "ratings"), ("items", "books")]:
        with gzip.open(public_data / f"raw/goodbooks/{name}.csv.gz", "rt", encoding="utf-8") as file:
            rows = csv.DictReader(file)
            some = [
                row for row in rows if int(row["book_id"]) <= 3000 and int(row.get("user_id", 0)) % 10 == 0
            ]
        with Path("some.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([some[0].keys(), *(row.values() for row in some)])
        imcat("import", kind, "some.csv")
    train("max_rounds=2", "neighbours=10", "ranker_units=0")
    with serving("serve") as server:
        labelling = {
            tag for intent in server.json("/intents")["intents"] for tag in intent["label"].split(", ")
        }
    assert not labelling & {"to-read", "owned", "currently-reading", "books-i-own"}
    assert all(any(genre in tag for tag in labelling) for genre in ("fantasy", "mystery", "romance"))


@pytest.mark.parametrize(
    ("log", "items", "separator"),
    [
        ("ml-latest-small/ratings.csv", "ml-latest-small/movies.csv", ","),
        ("goodbooks/ratings.csv.gz", "goodbooks/books.csv.gz", ","),
        ("movietweetings-100k/ratings.dat", "movietweetings-100k/movies.dat", "::"),
    ],
)
def test_raw_files_import_as_they_are(public_data, log, items, separator):
    has_header = separator == ","

    def imported(kind, name, columns):
        path = public_data / "raw" / name
        with (gzip.open if name.endswith(".gz") else open)(path, "rt", encoding="utf-8") as file:
            lines = file.read().removesuffix("\n").split("\n")[has_header:]
        return lines, imcat("import", kind, path, *[f"--columns={columns}"] * (not has_header)).stdout

    lines, said = imported("interactions", log, "user,item,rating,time")
    assert f"{len(set(lines)):,} new interactions, {len(lines) - len(set(lines)):,} duplicates" in said
    counts = [len({line.split(separator)[column] for line in lines}) for column in (0, 1)]
    assert "{:,} users and {:,} items".format(*counts[:: -1 if "goodbooks" in log else 1]) in said
    lines, said = imported("items", items, "item,title,tags")
    tags = {
        normalize("NFKC", tag).lower() for line in lines for tag in line.rpartition(separator)[2].split("|")
    } - {""}
    assert f"{len(lines):,} new or changed items, 0 unchanged, {len(tags):,} distinct tags" in said
    assert "not in the catalogue" not in said
