"""Whether a model's slices follow its tags, measured through the code that serves."""

import numpy as np
from scipy.sparse import csr_array

from imcat.index.bulk import scored
from imcat.index.manifest import Agreement
from imcat.index.model import Predictor
from imcat.index.stock import Stock
from imcat.trainer.dataset import Dataset, sessions
from imcat.trainer.metrics import CUTOFF

_USERS = 500
# Of the way from chance to perfect agreement.
_NEEDED = 0.4
# Above this nearly every item has the same intent, and agreement tells nothing.
_MAX_CHANCE = 0.9


def measure_agreement(model: Predictor, data: Dataset, seed: int) -> Agreement:
    """On the top 20 of some of the users in `data`.

    Where that tells nothing, only the default follows its tags, since each is bound to its slice.
    """
    embeddings, bound = model.embeddings, model.backbone is None
    if model.backbone and not model.backbone.clusters_tags:
        return Agreement()
    likes = data.likes[np.random.default_rng(seed).permutation(data.likes.shape[0])[:_USERS]]
    histories = sessions(likes, model.items)
    heads = (head for orders in scored(Stock(model), histories) for head in orders.heads(depth=CUTOFF))
    listed = [
        (user, item, intent)
        for user, head in enumerate(heads)
        for item, intent in zip(head.items.tolist(), head.intents.tolist(), strict=True)
        if intent >= 0
    ]
    users, items, leading = np.array(listed, np.intp).reshape(-1, 3).T
    shared = csr_array(embeddings.item_tags[items].multiply((likes @ data.item_tags).sign()[users]))
    by_cluster = shared @ np.eye(embeddings.intents)[embeddings.tag_intents]
    if not (judged := by_cluster.any(axis=1)).any():
        return Agreement(follows_tags=bound)
    leading, expected = leading[judged], by_cluster[judged].argmax(axis=1)
    shares = [np.bincount(part, minlength=embeddings.intents) / len(part) for part in (leading, expected)]
    rate, chance = float(np.mean(leading == expected)), float(shares[0] @ shares[1])
    follows = bound if chance > _MAX_CHANCE else rate - chance >= _NEEDED * (1 - chance)
    return Agreement(rate=round(rate, 4), chance=round(chance, 4), follows_tags=follows)
