"""Rules and paging, on a catalogue of 50,000."""

import asyncio
import shutil
from dataclasses import replace

import numpy as np
import pytest

from bench.harness import eventually
from imcat.core.catalogue import Item
from imcat.core.rules import Filter, parse_condition
from imcat.core.store import writing
from imcat.index.arrays import Neighbours
from imcat.index.search import Indexes
from imcat.index.versions import Versions
from imcat.index.vocabulary import Vocabulary
from imcat.service.live_model import LiveModel
from tests.index.test_versions import copy_of
from tests.processes import site

SIZE = 50_000


def enlarged(model):
    """Each of the shop's items a hundred times over, so there are ties everywhere."""
    rows, embeddings = np.arange(SIZE) % len(model.items), model.embeddings
    names = ("vectors", "history_weights", "priors", "likes", "item_tags", "lengths")
    embeddings = replace(embeddings, **{name: getattr(embeddings, name)[rows] for name in names})
    return replace(
        model,
        items=Vocabulary([*model.items.ids, *(f"copy {n}" for n in range(len(model.items), SIZE))]),
        embeddings=embeddings,
        indexes=Indexes.build(embeddings),
        neighbours=Neighbours(*(part[rows] for part in vars(model.neighbours).values())),
        tag_ridge=replace(
            model.tag_ridge, marks=model.tag_ridge.marks[rows], gains=model.tag_ridge.gains[rows]
        ),
        traits=model.traits[rows],
        trend=model.trend[rows],
    )


@pytest.fixture(scope="module")
def large(shop_home, model, tmp_path_factory):
    home = shutil.copytree(shop_home, tmp_path_factory.mktemp("large") / "home")
    published = Versions(home / "models").publish(copy_of(enlarged(model)))
    with site(home) as server:
        server.model = published
        yield server


def test_a_filter_that_few_items_pass_still_fills_the_list(large):
    rare = [f"copy {n}" for n in range(1000, SIZE, 4100)]
    large.change([{"item": item, "tags": ["rare"], "attributes": {"lot": 7}} for item in rare])
    large.record({"user": "narrow", "item": 1})
    for path in ("/recommend/narrow", "/similar/1", "/popular", "/trending"):
        for rule in ({"tag": "rare"}, {"any_tag": ["rare", "nothing"]}, {"where": "lot>=7", "intent": 2}):
            assert len(set(large.listed(path, **rule)) & set(rare)) == 10
            assert sorted(large.listed(path, n=20, **rule)) == sorted(rare)
    large.record([{"user": "narrow", "item": item} for item in rare[:3]])
    assert len(large.items("narrow", tag="rare")) == 9
    empty = large.json("/recommend/narrow", tag="nothing")
    assert (empty["items"], empty["next"]) == ([], None)


def test_excluding_the_top_gives_the_next(large):
    best = large.items("1", n=400)
    for count in (50, 300):
        assert large.items("1", n=50, exclude=best[:count]) == best[count : count + 50]


def test_a_hundred_near_identical_items_give_two_of_a_brand(large):
    best = large.items("2", n=108)
    large.change([{"item": item, "attributes": {"maker": "Same"}} for item in best[:100]])
    assert large.items("2", max_per="maker:2") == best[:2] + best[100:]
    assert large.items("2", max_per="maker:2", where="maker=same") == best[:2]
    first = large.json("/recommend/2", max_per="maker:2", where="maker=same")
    assert large.items("2", max_per="maker:2", where="maker=same", cursor=first["next"]) == best[2:4]
    large.change({"item": best[50], "attributes": {"maker": "Other"}})
    assert large.items("2", max_per="maker:2") == [*best[:2], best[50], *best[100:107]]


@pytest.mark.parametrize(
    ("condition", "matches"),
    [
        ("year=1990", "ab"),
        ("YEAR == 1990.0", "ab"),
        ("year!=1990", "cd"),
        ("year>1990", "c"),
        ("year<=1990", "ab"),
        ("code=007", "a"),
        ("code=7", "b"),
        ("code=12345678901234567891", "c"),
        ("colour=red|dark blue", "abc"),
        ("colour!=red|green", "cd"),
        ('colour=["a|b"]', "d"),
        ("sale=true", "ab"),
        ("sale=1", "c"),
        ("added>=2026-03-01", "ab"),
        ("added<2026-03-01T00:00:01Z", "ac"),
        ("added>1000", ""),
        ("unheard=1", ""),
    ],
)
def test_conditions_mean_the_same_for_text_from_a_file_and_for_json(large, condition, matches):
    attributes = {
        "a": {"Year": "1990", "code": "007", "colour": "Red", "sale": "TRUE", "added": "2026-03-01"},
        "b": {
            "year": 1990,
            "code": 7,
            "colour": ["green", "red"],
            "sale": True,
            "added": "2026-03-02T10:00:00",
        },
        "c": {
            "year": 2001.5,
            "code": "12345678901234567891",
            "colour": "dark  blue",
            "sale": 1,
            "added": "2026-03-01T07:00:00+08:00",
        },
        "d": {"year": "unknown", "code": "12345678901234567892", "colour": "a|b", "sale": False},
    }
    large.change([{"item": id_, "tags": ["probe"], "attributes": held} for id_, held in attributes.items()])
    assert "".join(large.listed("/popular", tag="probe", where=condition)) == matches


@pytest.mark.parametrize(("path", "options"), [("/recommend/pager", {}), ("/similar/5", {"diversity": 0.5})])
def test_paging_to_the_end_never_repeats_across_interactions_and_a_model_swap(large, path, options):
    large.record({"user": "pager", "item": 5})
    served, models, cursor = [], set(), {}
    while cursor is not None:
        page = large.json(path, n=70, **options, **cursor)
        served += [entry["item"] for entry in page["items"]]
        models.add(page["model"])
        assert len(page["next"] or "") < 8000
        cursor = page["next"] and {"cursor": page["next"]}
        large.record({"user": "pager", "item": len(served) % 480 + 1})
        if len(served) == 350:
            other = replace(large.model, trend=large.model.trend[::-1])
            name = Versions(large.home / "models").publish(copy_of(other)).name
            eventually(lambda name=name: large.log().count(f"Serving the model {name}") == 2)
    assert (len(served), len(set(served)), len(models)) == (1000, 1000, 2)


def test_a_cursor_is_bound_to_its_user_and_query_but_not_to_n_or_the_order_of_options(large):
    cursor = large.json("/recommend/3", not_tag=["x", "y"])["next"]
    assert large.items("3", not_tag=["y", "x"], n=5, cursor=cursor) == large.items("3", n=15)[10:]
    for path, options in [
        ("/recommend/4", {}),
        ("/similar/3", {}),
        ("/recommend/3", {"intent": 0}),
        ("/recommend/3", {"not_tag": "x"}),
        ("/recommend/3", {"cursor": cursor[:-7]}),
    ]:
        refused = large.get(path, params={"not_tag": ["x", "y"], "cursor": cursor} | options)
        assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, "cursor")


def test_a_user_with_50000_interactions_gets_every_kind_of_answer(large):
    ids = large.model.items.ids
    for start in range(0, SIZE, 10_000):
        large.record(
            [{"user": "heavy", "item": ids[n % 49_000], "id": n} for n in range(start, start + 10_000)]
        )
    listed = large.items("heavy")
    assert len(set(listed) - set(ids[:49_000])) == 10
    assert large.json("/explain", user="heavy", item=listed[0])["intents"][0]["because"]
    assert len(large.json("/users/heavy", n=1000)["interactions"]) == 1000


def test_others_are_answered_while_a_first_rule_reads_the_catalogue(home, settings, database, reader):
    with writing(database) as writer:
        writer.edit_items([(f"more {n}", lambda _, n=n: Item(attributes={"size": n})) for n in range(3000)])

    async def turns_while_reading():
        await (live := LiveModel(Versions.of(settings), database, reader)).refresh()
        reading, turns = asyncio.create_task(live.read_column("size")), 0
        while not reading.done():
            turns += 1
            await asyncio.sleep(0)
        return turns, live.get().facts

    turns, facts = asyncio.run(turns_while_reading())
    assert (turns > 5, facts.used) == (True, ["size"])
    assert facts.matching(Filter(conditions=(parse_condition("size<100"),))).sum() == 100
