"""What the service should answer, worked out slowly, from dictionaries, with nothing cached."""

import operator
import re
from collections import Counter

import numpy as np

from imcat.core.history import History, judge
from imcat.core.interactions import FIVE_STARS, TYPE_WEIGHTS
from imcat.index.diversity import diversified
from imcat.index.overlay import Overlay, Shelf
from imcat.index.ranking import Orders
from imcat.index.stock import Stock
from imcat.index.tastes import Tastes

BLANK = {"title": None, "tags": [], "attributes": {}, "hidden": False, "deleted": False, "retagged": False}


def values(item, name):
    held = item["attributes"].get(name, [])
    return held if isinstance(held, list) else [held]


def meets(item, condition):
    name, sign, operand = re.fullmatch(r"(\w+)(=|!=|<|>=)(.+)", condition).groups()
    if sign in ("=", "!="):
        return any(value in operand.split("|") for value in values(item, name)) == (sign == "=")
    compare = operator.lt if sign == "<" else operator.ge
    return any(compare(float(value), float(operand)) for value in values(item, name))


def passes(item, options):
    tags = set(item["tags"])
    return (
        not (item["hidden"] or item["deleted"])
        and tags >= set(options.get("tag", []))
        and (not options.get("any_tag") or tags & set(options["any_tag"]))
        and not tags & set(options.get("not_tag", []))
        and all(meets(item, condition) for condition in options.get("where", []))
    )


class Reference:
    def __init__(self, items):
        self.items = {item.pop("item"): BLANK | item for item in items}
        self.events = {}

    def change(self, item, deleted=False, **fields):
        old = self.items.get(item, BLANK)
        if deleted:
            new = BLANK | {"tags": old["tags"], "deleted": True}
        else:
            start = BLANK if old["deleted"] else old
            attributes = start["attributes"] | fields.get("attributes", {})
            new = start | fields | {"attributes": {k: v for k, v in attributes.items() if v is not None}}
        retagged = (set(old["tags"]), old["deleted"]) != (set(new["tags"]), new["deleted"])
        self.items[item] = new | {"retagged": old["retagged"] or retagged}

    def record(self, user, item, type, time, value=None):
        self.events.setdefault(user, []).append((item, type, value, time))

    def history(self, user):
        return judge(self.events.get(user, []), FIVE_STARS, TYPE_WEIGHTS)

    def stock(self, model):
        def is_added(id_, item):
            number = model.items.number(id_)
            return number is None or (item["retagged"] and not model.embeddings.likes[number])

        added = sorted(id_ for id_, item in self.items.items() if is_added(id_, item) and not item["deleted"])
        tags = [sorted(set(model.tag_vocabulary.numbers(self.items[id_]["tags"]))) for id_ in added]
        return Stock(model, Overlay(added, Shelf.of_tags(model, tags)))

    def asker(self, model, route, subject):
        """The stock that ranks for them, their history, and their stated tags."""
        stock = self.stock(model)
        if route == "similar":
            return stock.for_purpose("similar"), History.of_session([subject]), []
        if route == "session":
            history, tags = History.of_session(subject[0]), sorted(model.tag_vocabulary.numbers(subject[1]))
            return stock.for_purpose("stated tags") if tags else stock, history, tags
        return stock, self.history(subject), []

    def page(self, model, route, subject, options, served):
        """Its entries, without their intents, and whether there is more."""
        stock, history, tags = self.asker(model, route, subject)
        orders, ids, intent = (
            Orders(Tastes(stock, [history], tags)),
            stock.ids(np.arange(stock.size)),
            options.get("intent"),
        )
        scores, merits = self._scores(orders, route, intent)
        allow_seen = options.get("allow_seen") and route != "similar"
        barred = {item for item, strength in zip(*history[:2], strict=True) if strength < 0 or not allow_seen}
        barred |= {*served, *options.get("exclude", [])}
        numbers = {id_: number for number, id_ in enumerate(ids)}
        order = [n for id_, n in numbers.items() if id_ not in barred and passes(self.items[id_], options)]
        order.sort(key=lambda n: (merits[n], -n), reverse=True)
        if options.get("diversity") and intent is None:
            [order] = diversified(orders, [np.array(order, int)], options["n"], options["diversity"])
        entries, counts = [], Counter()
        caps = [cap.split(":") for cap in options.get("max_per", [])]
        for n in order:
            item = self.items[ids[n]]
            groups = [(name, value, int(limit)) for name, limit in caps for value in values(item, name)]
            if len(entries) < options["n"] and all(counts[group] < group[2] for group in groups):
                counts.update(groups)
                entries.append((ids[n], item["title"], scores[n]))
        return entries, len(order) > len(entries)

    def _scores(self, orders, route, intent):
        stock = orders.tastes.stock
        items = np.arange(stock.size)
        if orders.tastes.personal[0]:
            return [orders.scorer.scores(items[None], one)[0].tolist() for one in (None, intent)]
        scores = popular = stock.popular.scores.take(items).tolist()
        if route == "trending":
            heat = Counter()
            for user in sorted(self.events):
                for item, strength in zip(*self.history(user)[:2], strict=True):
                    heat[item] += max(strength, 0)
            scores = [float(np.float32(heat[id_])) for id_ in stock.ids(items)]
        return scores, list(zip((stock.homes.take(items) == intent).tolist(), scores, popular, strict=True))
