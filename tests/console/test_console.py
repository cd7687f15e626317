"""The console, in Chromium."""

import csv
import re
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from imcat.cli.shop import write_shop
from tests.processes import serving

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"
ODD_ID = "a/../b?c#d&why=<i>"


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def section(page, title):
    return page.locator("section.panel").filter(has=page.get_by_role("heading", name=title, exact=True))


def titles(answer):
    return [entry["title"] for entry in answer["items"]]


@pytest.fixture
def shop(home):
    with serving("serve", "--no-retrain") as server:
        yield server


def test_from_an_empty_store_to_a_model_and_back_from_the_next(page):
    interactions, items = write_shop(Path())
    with items.open() as file:
        header, *rows = csv.reader(file)
    with items.open("w") as file:
        csv.writer(file).writerows(
            [header, *([id_, MARKUP + title, f"{MARKUP}{tags}", *rest] for id_, title, tags, *rest in rows)]
        )
    interactions.write_text(interactions.read_text().replace("user,", "Patron,", 1).partition("\n101,")[0])

    with serving("serve", env={"IMCAT_API_KEY": "secret", "IMCAT_READ_KEY": "reader"}) as server:
        page.goto(str(server.base_url))
        for key, then in (("wrong", "was refused"), ("reader", "needs the full key"), ("secret", "Welcome")):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator("main")).to_contain_text(then)
        server.headers["X-API-Key"] = "secret"

        page.get_by_label("Items file").set_input_files(items)
        expect(section(page, "Items")).to_contain_text("480 new or changed items")
        page.get_by_label("Interactions file").set_input_files(interactions)
        expect(page.get_by_role("alert")).to_contain_text("Patron")
        expect(button(page, "Import and train")).to_be_disabled()
        section(page, "Interactions").get_by_label("Columns' roles").fill("user=Patron")
        page.keyboard.press("Tab")
        expect(section(page, "Interactions")).to_contain_text("100 users")
        assert server.json("/users")["users"] == []

        button(page, "Import and train").click()
        expect(section(page, "Training")).to_contain_text("held-out recall", timeout=200_000)
        expect(section(page, "For the user 1")).to_contain_text(MARKUP, timeout=200_000)
        expect(section(page, "Accuracy").get_by_role("listitem")).to_have_count(4)
        section(page, "For the user 1").get_by_role("link").first.click()
        expect(page.get_by_role("dialog").locator(".tags").first).to_contain_text(MARKUP)
        page.keyboard.press("Escape")

        page.get_by_role("link", name="Intents", exact=True).click()
        expect(page.locator(".map")).to_contain_text("<script>")
        page.get_by_role("button", name="Rename").first.click()
        page.keyboard.type("<b>Named</b>\n")
        expect(page.get_by_role("heading", name="<b>Named</b>")).to_be_visible()
        first = server.json("/intents")

        page.get_by_role("link", name="Models").click()
        expect(page.get_by_role("img", name="Held-out recall by round")).to_be_visible()
        button(page, "Retrain now").click()
        expect(button(page, "Roll back to this")).to_be_visible(timeout=200_000)
        expect(section(page, "The gate")).to_contain_text("Too few to judge by")
        assert (later := server.json("/intents"))["intents"][0]["label"] == "<b>Named</b>"
        button(page, "Roll back to this").click()
        button(page, "Release the hold").click()
        expect(page.locator(".notice")).to_have_count(0)
        assert server.json("/models")["live"] == first["model"]
        assert later["intents"][0]["tags"][0] in first["intents"][0]["tags"]
        expect(page.locator("main :is(script, img, b)")).to_have_count(0)


def test_a_user_and_their_explanation_by_keyboard_and_by_link(page, shop):
    shop.record([{"user": ODD_ID, "item": item} for item in (61, 62, 200)])
    page.goto(f"{shop.base_url}/#/users")
    page.get_by_role("searchbox").fill("a/")
    expect(page.locator(".ids a")).to_have_text([ODD_ID])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    answer = shop.json("/recommend", user=ODD_ID, n=12, preview=True)
    cards = section(page, "Recommended").get_by_role("link")
    expect(cards).to_have_text(titles(answer))
    expect(section(page, "History").get_by_role("listitem")).to_have_count(3)
    expect(section(page, "Intent profile").get_by_role("listitem")).to_have_count(8)
    expect(page.locator(".row")).to_have_count(2)

    cards.first.press("Enter")
    why = shop.json("/explain", user=ODD_ID, item=answer["items"][0]["item"])
    for _ in ("opened", "from its address"):
        expect(page.get_by_role("dialog")).to_contain_text(f"Its score is {why['score']:.2f}")
        expect(page.locator("dialog .bars > li")).to_have_count(9)
        expect(page.locator("dialog .detail").first).to_contain_text(why["intents"][0]["because"][0]["title"])
        page.reload()
    button(page, "Close").click()
    expect(page).to_have_url(re.compile(re.escape(quote(ODD_ID, safe="")) + "$"))
    assert shop.json("/traffic")["total"]["answers"] == 0


def test_the_sandbox_writes_nothing_and_an_item_can_be_hidden(page, shop, reader):
    revision, cards = reader.revision(), page.locator(".card > a")
    page.goto(f"{shop.base_url}/#/sandbox")
    expect(cards).to_have_text(titles(shop.json("/popular", n=12, preview=True)))
    page.get_by_role("searchbox").fill("JAZZ")
    [item] = shop.json("/items", q="jazz", n=1)["items"]
    section(page, "Find items").get_by_role("button").first.click()
    for _ in ("picked", "from its address"):
        wanted = shop.send_json("POST", "/recommend", {"history": [item["item"]], "n": 12, "preview": True})
        expect(cards).to_have_text(titles(wanted))
        page.reload()
    cards.first.click()
    expect(page.get_by_role("dialog")).to_contain_text(item["title"])
    assert (reader.revision(), shop.json("/traffic")["total"]["answers"]) == (revision, 0)

    page.get_by_role("dialog").get_by_role("link", name=item["title"], exact=True).first.click()
    expect(cards).to_have_text(titles(shop.json("/similar", item=item["item"], n=12)))
    button(page, "Hide").click()
    expect(button(page, "Show again")).to_be_visible()
    assert shop.json("/items", item=item["item"])["hidden"]


def test_an_experiment_the_reference_and_every_page_on_a_phone(page, shop):
    page.goto(f"{shop.base_url}/#/impact")
    button(page, "Start").click()
    expect(page.locator(".verdict")).to_contain_text("too early")
    for user in range(1, 141):
        answer = shop.json("/recommend", user=user)
        if answer["arm"] == "treatment":
            shop.record({"user": user, "item": answer["items"][0]["item"], "request": answer["request"]})
    button(page, "Stop the experiment").click()
    expect(page.locator(".verdict")).to_contain_text("The treatment has the higher")
    expect(section(page, "By placement")).to_contain_text("140")

    page.goto(f"{shop.base_url}/docs")
    page.get_by_text("/similar/{item}", exact=True).click()
    page.get_by_label("item", exact=True).fill("61")
    button(page, "Send").click()
    expect(page.locator("pre")).to_contain_text('"source": "similar"')

    shop.change({"item": 1, "title": "w" * 300, "tags": ["x" * 300], "attributes": {"y" * 99: MARKUP * 9}})
    page.set_viewport_size({"width": 360, "height": 700})
    for place in (
        "",
        "users",
        "users?user=1",
        "sandbox?liked=1",
        "intents",
        "items",
        "items?item=1",
        "models",
        "impact",
        "data",
        "api",
    ):
        page.goto("about:blank")
        page.goto(f"{shop.base_url}/#/{place}")
        expect(page.locator("h1")).not_to_contain_text("cannot be shown")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, place
    button(page, "Dark theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 18, 24)")
