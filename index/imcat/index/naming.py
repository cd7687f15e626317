"""The names that operators give to intents. A name follows its tags from model to model."""

from collections.abc import Callable, Sequence

import numpy as np

from imcat.core.errors import ConflictError, NotFoundError
from imcat.core.store import IntentName, Writer
from imcat.index.model import Model

_LEADING_TAGS = 20
# Scattered more widely than this, its tags no longer make one intent.
_LEAST_SHARE = 1 / 3


def placed(model: Model, names: Sequence[IntentName]) -> dict[int, str]:
    """By intent. Of two names for one, the later holds."""
    return {home: name.name for name in sorted(names) if (home := _home(model, name)) is not None}


def renaming(model: Model, intent: int, name: str | None) -> Callable[[Writer], None]:
    """None gives it back the label that it was trained with."""
    model.check_intent(intent, NotFoundError)
    if model.has_own_intents:
        raise ConflictError("this model's intents differ from user to user, so they have no names", "intent")
    tags = model.intents[intent].tags[:_LEADING_TAGS] if model.follows_tags else []
    return lambda writer: writer.name_intent(intent, name, tags, lambda old: _home(model, old) == intent)


def _home(model: Model, name: IntentName) -> int | None:
    """Where tags say nothing of an intent, it is known by its number."""
    if not (model.follows_tags and model.tags):
        is_there = name.intent < len(model.intents) and not (name.tags or model.has_own_intents)
        return name.intent if is_there else None
    if not name.tags:
        return (
            name.intent if name.intent < len(model.intents) and not model.intents[name.intent].tags else None
        )
    numbers, weights = model.tag_vocabulary.places(name.tags), 1 / np.sqrt(1 + np.arange(len(name.tags)))
    shares = np.bincount(model.embeddings.tag_intents[numbers], weights * (numbers >= 0)) / weights.sum()
    return int(shares.argmax()) if shares.max() >= _LEAST_SHARE else None
