"""The demo's generated shop: customers who each have a few of eight hobbies, and the products for them."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Hobby(NamedTuple):
    tags: list[str]
    goods: list[str]


HOBBIES = [
    Hobby(tags.split(", "), goods.split(", "))
    for tags, goods in [
        ("camping, hiking, backpacking, climbing, trail running, bushcraft", "pack, jacket, boots, lamp"),
        ("baking, sourdough, pastry, cake decorating, pizza, biscuits", "tin, scraper, scales, cookbook"),
        ("coffee, espresso, pour-over, cold brew, roasting, latte art", "grinder, kettle, beans, cup"),
        ("gardening, herbs, roses, vegetables, composting, bonsai", "trowel, gloves, planter, shears"),
        ("photography, portrait, landscape, film, macro, darkroom", "lens, tripod, filter, strap"),
        ("cycling, gravel, touring, commuting, mountain bike, racing", "helmet, saddle, tyre, pump"),
        ("guitar, jazz, blues, folk, recording, synthesizer", "songbook, pedal, amplifier, cable"),
        ("painting, watercolour, oils, sketching, calligraphy, printmaking", "brush, paper, easel, palette"),
    ]
]
# These say nothing of taste, as in real catalogues.
SHOP_TAGS = ["bestseller", "gift idea", "on sale"]
_GRADES = ["Classic", "Compact", "Deluxe", "Everyday", "Pro", "Starter"]
_BRANDS = ["Alder", "Birch", "Cedar", "Hazel", "Larch", "Rowan", "Willow"]
_PRODUCTS_PER_HOBBY = 60
_CUSTOMERS = 1500


def write_shop(folder: Path, seed: int = 0) -> tuple[Path, Path]:
    """Write the files of interactions and of items, and return their paths."""
    rng = np.random.default_rng(seed)
    products: list[tuple[int, str, str]] = []
    specialities = []
    for hobby in HOBBIES:
        for _ in range(_PRODUCTS_PER_HOBBY):
            tags = rng.choice(hobby.tags[1:], 2, replace=False).tolist()
            title = f"{rng.choice(_GRADES)} {tags[0]} {rng.choice(hobby.goods)}"
            products.append(
                (len(products) + 1, title, "|".join([hobby.tags[0], *tags, rng.choice(SHOP_TAGS)]))
            )
            specialities.append(tags)
    appeal = rng.lognormal(0, 0.6, len(products))
    hobby_of = np.repeat(np.arange(len(HOBBIES)), _PRODUCTS_PER_HOBBY)
    tags_of = np.array(specialities)

    purchases = []
    for customer in range(1, _CUSTOMERS + 1):
        chances = 0.02 * appeal
        for number in rng.choice(len(HOBBIES), rng.integers(1, 4), replace=False):
            favourite = (tags_of == rng.choice(HOBBIES[number].tags[1:])).any(axis=1)
            chances += appeal * ((hobby_of == number) + 4 * favourite)
        bought = rng.choice(len(products), rng.integers(6, 25), replace=False, p=chances / chances.sum())
        purchases += [(customer, product + 1, "purchase") for product in bought.tolist()]

    brands, prices = (
        rng.choice(_BRANDS, len(products)),
        np.ceil(rng.lognormal(3.4, 0.7, len(products))) - 0.05,
    )
    rows = [
        (*product, brand, f"{price:.2f}")
        for product, brand, price in zip(products, brands, prices, strict=True)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    return (
        _write(folder / "generated-interactions.csv", ("user", "item", "type"), purchases),
        _write(folder / "generated-items.csv", ("item", "title", "tags", "brand", "price"), rows),
    )


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path
