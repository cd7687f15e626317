"""What an evaluation learns from and is tested on: a folder of split files, or a split of the store."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple, Self

from imcat.core.errors import InputError
from imcat.core.files.columns import INTERACTIONS, ITEMS
from imcat.core.files.interactions import InteractionFile
from imcat.core.files.items import ItemFile, read_catalogue
from imcat.core.files.table import Table
from imcat.core.history import Event, History, judge
from imcat.core.interactions import FIVE_STARS
from imcat.core.store import Snapshot
from imcat.trainer.dataset import Dataset
from imcat.trainer.learning import Lesson
from imcat.trainer.splitting import Cases, Division, at_random, by_time

_TEST_SHARE = 1 / 5


class Trial(NamedTuple):
    lesson: Lesson
    test: Cases
    split: Literal["time", "random", "given"]

    @classmethod
    def of_store(cls, snapshot: Snapshot, seed: int) -> Self:
        """A fifth of the likes is the test, and the rest is learnt from exactly as `imcat train` would."""
        division = by_time(snapshot.histories, _TEST_SHARE)
        if division is None or not any(history.liked for history in division.cases().known):
            division = at_random(snapshot.histories, _TEST_SHARE, seed)
        return cls._checked(Lesson.of(division.kept, snapshot.tags, seed), division)

    @classmethod
    def of_folder(cls, folder: Path, weights: Mapping[str, float], seed: int, *, refit: bool) -> Self:
        """From train, valid, test and (if there is one) tags, each .csv or .csv.gz.

        Fitting and histories use train, and choices use valid. With `refit`, valid joins the final fit and
        the histories. Either way a user's items in those two are not ranked.
        """
        train, valid, test, tags = read_split(folder, weights)
        both = [first.joined(later) for first, later in zip(train, valid, strict=True)]
        unlearnt = [first.joined(later.only_seen()) for first, later in zip(train, valid, strict=True)]
        whole = Dataset.build(both, tags)
        division = Division(train, valid, "given")
        lesson = Lesson.divided(whole, division, division.cases(), seed, refit=refit)
        return cls._checked(lesson, Division(both if refit else unlearnt, test, "given"))

    @classmethod
    def _checked(cls, lesson: Lesson, test: Division) -> Self:
        if not test.cases().wanted or not lesson.data.strengths.nnz:
            raise InputError(
                "there are too few likes to evaluate: some are needed to train on, and some to test"
            )
        return cls(lesson, test.cases(), test.kind)


def read_split(
    folder: Path, weights: Mapping[str, float]
) -> tuple[list[History], list[History], list[History], dict[str, list[str]]]:
    """Each user's train, valid and test, and each item's tags."""
    parts = [_read_histories(folder, name, weights) for name in ("train", "valid", "test")]
    users = list(dict.fromkeys(user for part in parts for user in part))
    train, valid, test = ([part.get(user, History()) for user in users] for part in parts)
    valid = [later.without(first.items) for first, later in zip(train, valid, strict=True)]
    path = _find(folder, "tags")
    catalogue = read_catalogue([ItemFile(Table.at(path, ITEMS))] if path else [])
    return train, valid, test, {id_: sorted(entry.item.tags) for id_, entry in catalogue.items()}


def _find(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / f"{name}.csv.gz", folder / f"{name}.csv") if path.exists()), None)


def _read_histories(folder: Path, name: str, weights: Mapping[str, float]) -> dict[str, History]:
    path = _find(folder, name)
    if path is None:
        raise InputError(f"{folder} has no {name}.csv or {name}.csv.gz")
    file = InteractionFile(Table.at(path, INTERACTIONS), weights)
    # As in the store, a row that is repeated counts once.
    events: defaultdict[str, dict[Event, None]] = defaultdict(dict)
    for row in file:
        if row.type == "rating":
            raise InputError(
                f"{path}: a split has no rating scale, so it cannot hold ratings; keep only the likes"
            )
        events[row.user][row.item, row.type, row.value, row.time or 0.0] = None
    return {
        user: judge(sorted(rows, key=lambda event: event[3]), FIVE_STARS, weights)
        for user, rows in events.items()
    }
