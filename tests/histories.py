"""Generated histories. Nothing here needs more than the trainer does."""

import numpy as np

from imcat.core.history import History
from imcat.trainer.config import TrainConfig

QUICK = TrainConfig(intents=4, dimensions=32, max_rounds=3, batch_size=64, tag_trust=1, ranker_steps=100)
BRIEF_DEFAULT = "--set=tag_trust=1 --set=max_rounds=6 --set=ranker_steps=100"


def liking(liked, seen=(), disliked=()):
    """Plain likes, all at one moment."""
    strengths = dict.fromkeys(seen, 0.0) | dict.fromkeys(disliked, -1.0) | dict.fromkeys(liked, 1.0)
    return History(list(strengths), list(strengths.values()), [0.0] * len(strengths))


def four_groups(users=120, items=240, tags=12, likes=10):
    """Histories and tags. Each group of users likes only its quarter of the items, which tags follow."""
    rng = np.random.default_rng(0)
    liked = [
        [str(4 * n + user % 4) for n in rng.choice(items // 4, likes, replace=False)] for user in range(users)
    ]
    names = {str(item): [f"t{item % tags}", f"t{(item + 4) % tags}"] if tags else [] for item in range(items)}
    return list(map(liking, liked)), names
