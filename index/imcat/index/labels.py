"""Naming each intent by its most distinctive tags."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imcat.index.arrays import Embeddings, Floats, column_lengths, row_lengths

_LABEL_TAGS = 3
_LABEL_CANDIDATES = 20
# Two tags on mostly the same items ("ya", "young-adult") say one thing.
_SAME_MEANING = 0.6
# A label is better short than padded with a tag that is this much less distinctive than its first.
_MINOR = 0.25


@dataclass(frozen=True)
class Intent:
    intent: int
    label: str
    tags: list[str]
    """The whole cluster, most distinctive first."""


def distinctiveness(arrays: Embeddings) -> Floats:
    """(T,). In proportion to the correlation between having the tag and being at home in its intent.

    A rare tag scores low because it marks few of the intent's items; one that is on nearly
    everything, or on a random half, because it marks the other intents' items as much. Items count by
    their likes, so that a label fits what users are shown.
    """
    items, tags = arrays.item_tags.nonzero()
    homes = arrays.home_intents
    weights = (1.0 + arrays.likes) * (row_lengths(arrays.item_tags) > 0)
    total = max(weights.sum(), 1)
    shares = np.bincount(homes, weights, minlength=arrays.intents) / total
    counts = np.bincount(tags, weights[items])
    at_home = np.bincount(tags, weights[items] * (homes[items] == arrays.tag_intents[tags]))
    excess = at_home - counts * shares[arrays.tag_intents]
    return np.asarray(excess / np.sqrt(counts * (total - counts + 1)))


def bare_label(intent: int, *, own: bool) -> str:
    """For an intent that no tag describes."""
    return f"the user's own intent {intent}" if own else f"intent {intent}"


def bare_intents(count: int, *, own: bool) -> list[Intent]:
    return [Intent(intent, bare_label(intent, own=own), []) for intent in range(count)]


def describe_intents(arrays: Embeddings, tags: Sequence[str], *, by_use: bool) -> list[Intent]:
    """`by_use` puts the most used tags first, for slices that say nothing of which are distinctive."""
    scores = column_lengths(arrays.item_tags) if by_use else distinctiveness(arrays)
    order = np.argsort(-scores, kind="stable")
    by_tag = arrays.item_tags.tocsc()
    intents = []
    for intent in range(arrays.intents):
        members = order[arrays.tag_intents[order] == intent]
        leading: dict[str, set[int]] = {}
        for tag in members[:_LABEL_CANDIDATES]:
            if leading and scores[tag] <= _MINOR * scores[members[0]]:
                break
            items = set(by_tag.indices[by_tag.indptr[tag] : by_tag.indptr[tag + 1]].tolist())
            if all(len(items & other) <= _SAME_MEANING * len(items | other) for other in leading.values()):
                leading[tags[tag]] = items
            if len(leading) == _LABEL_TAGS:
                break
        label = ", ".join(leading) or f"intent {intent} (no tags)"
        intents.append(Intent(intent, label, [tags[tag] for tag in members]))
    return intents
