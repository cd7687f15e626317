"""Whether a model's slices follow its tags, measured through the code that serves."""

import numpy as np
from scipy.sparse import csr_array

from imcat.core.history import History
from imcat.index.manifest import Agreement
from imcat.index.model import Predictor
from imcat.index.ranking import Orders
from imcat.index.stock import Stock
from imcat.index.tastes import in_batches
from imcat.trainer.dataset import Dataset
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
    histories = [
        History.of_session([model.items.ids[item] for item in row])
        for row in np.split(likes.indices, likes.indptr[1:-1])
    ]
    heads = (
        head for tastes in in_batches(Stock(model), histories) for head in Orders(tastes).heads(depth=CUTOFF)
    )
    listed = [
        (user, model.items.number(item), intent)
        for user, head in enumerate(heads)
        for item, intent in zip(head.items, head.intents, strict=True)
        if intent is not None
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
