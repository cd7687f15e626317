"""Two stored models side by side."""

from collections.abc import Sequence

from imcat.core.errors import InputError
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader
from imcat.index.catalogue import Catalogue
from imcat.index.model import Model
from imcat.index.versions import Versions
from imcat.trainer.gate import set_exam
from imcat.trainer.judging import judge_lists, stock_lists


def compared(settings: Settings, names: Sequence[str]) -> dict[str, dict[str, object]]:
    """Each one's facts, by its name. One is compared with the live model, and none means the newest two."""
    versions = Versions.of(settings)
    names = [*names, versions.current() or ""] if len(names) == 1 else names or versions.names()[-2:]
    if len(names) != 2 or names[0] == names[1]:
        raise InputError("it takes two models to compare; `imcat models` lists them")
    models = [versions.load(versions.kept(name)) for name in names]
    facts = [_facts(model, other) for model, other in zip(models, models[::-1], strict=True)]
    with Database(settings) as database, Reader(database) as reader:
        cases = set_exam(reader.snapshot(max(model.manifest.training.watermark for model in models)), 0).cases
        for model, found in zip(models, facts, strict=True):
            found["users with newer likes"] = len(cases.known)
            if cases:
                lists = stock_lists(Catalogue(model, reader).stock, cases.known)
                accuracy = judge_lists(lists, cases.wanted).named()
                found |= {f"{name} on those": value for name, value in accuracy.items()}
    return dict(zip(names, facts, strict=True))


def _facts(model: Model, other: Model) -> dict[str, object]:
    training, labels = model.manifest.training, {intent.intent: intent.label for intent in other.intents}
    theirs = other.manifest.training.settings
    return {
        "items": len(model.items),
        "interactions": training.accepted,
        "started from": training.parent,
        "seconds": training.seconds,
        **{f"held-out {name}": value for name, value in training.metrics.items()},
        "intent agreement": training.agreement.rate,
        **{name: value for name, value in training.settings.items() if theirs.get(name) != value},
        **{f"intent {one.intent}": one.label for one in model.intents if labels.get(one.intent) != one.label},
    }
