"""Test Recall@20 on logs that are split at one moment, beside the items most liked just before it.

The test is the latest fifth of the likes, as in `imcat evaluate`. Recent popularity gets the window that did
best on imcat's validation stretch, and also the one that does best on the test, known only in hindsight.
"""

import csv
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.harness import arguments, imcat, print_header, print_row
from imcat.core.settings import load_settings
from imcat.core.store import Snapshot
from imcat.trainer.config import TrainConfig
from imcat.trainer.intervals import bootstrap
from imcat.trainer.job import read_snapshot
from imcat.trainer.judging import judge_lists, judge_model
from imcat.trainer.learning import learn
from imcat.trainer.metrics import CUTOFF
from imcat.trainer.splitting import Cases
from imcat.trainer.trials import Trial

DAYS = (1, 3, 7, 14, 30, 90, 180, 365, 730, 1825, 36500)
DAY = 86400


def imported(folder: Path, home: Path) -> Snapshot:
    files = {"interactions": [folder / "ratings.csv"], "items": [folder / "movies.csv", folder / "tags.csv"]}
    if (folder / "ratings.dat").exists():
        for kind, name, header in [
            ("interactions", "ratings", ["user", "item", "rating", "time"]),
            ("items", "movies", ["item", "title", "genres"]),
        ]:
            rows = [line.split("::") for line in (folder / f"{name}.dat").read_text("utf-8").splitlines()]
            files[kind] = [home / f"{name}.csv"]
            with files[kind][0].open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([header, *rows])
    for kind, paths in files.items():
        imcat("import", kind, *paths, "--home", home)
    return read_snapshot(load_settings(home=home))


def recent_popularity(snapshot: Snapshot, cases: Cases, days: int) -> np.ndarray:
    """Each user's recall."""
    moment = min(min(history.times) for history in cases.wanted)
    counts = Counter(
        item
        for history in snapshot.histories
        for item, strength, time in zip(*history, strict=True)
        if strength > 0 and moment - days * DAY <= time < moment
    )
    order = [item for item, _ in counts.most_common()]
    seen = [set(history.items) for history in cases.known]
    lists = [[item for item in order[: CUTOFF + len(met)] if item not in met][:CUTOFF] for met in seen]
    return judge_lists(lists, cases.wanted).recalls


def main() -> None:
    options = arguments(__doc__, ["movietweetings-100k", "ml-latest-small"]).parse_args()
    print_header(
        "Log",
        "Users",
        "imcat",
        "Blind to time",
        "Popularity",
        "Recent popularity",
        "Lead",
        "In hindsight",
        "Lead",
    )
    for name in options.splits:
        with tempfile.TemporaryDirectory() as home:
            snapshot = imported(options.data / "raw" / name, Path(home))
        trial = Trial.of_store(snapshot, 0)
        ours, blind = (
            judge_model(learn(trial.lesson, config, "auto", lambda _: None).model, trial.test).recalls
            for config in (TrainConfig(), replace(TrainConfig(), trend_decay=0, recency=0))
        )
        windows = {days: recent_popularity(snapshot, trial.test, days) for days in DAYS}
        valid = trial.lesson.cases.as_of(trial.lesson.data.times.max())
        foreseen = max(DAYS, key=lambda days, s=snapshot, v=valid: recent_popularity(s, v, days).mean())
        known = np.array([bool(history.liked) for history in trial.test.known])
        for users, chosen in [("all", known | True), ("with earlier likes", known)]:
            cells = [f"{100 * recalls[chosen].mean():.2f}" for recalls in (ours, blind, windows[DAYS[-1]])]
            for days in (foreseen, max(DAYS, key=lambda days, c=chosen, w=windows: w[days][c].mean())):
                [lead] = bootstrap([100 * (ours - windows[days])[chosen]], 0)
                cells.append(f"{100 * windows[days][chosen].mean():.2f} ({days} d)")
                cells.append(f"{lead.value:.2f} ({lead.low:.2f} to {lead.high:.2f})")
            print_row(name, f"{users}: {chosen.sum():,}", *cells)


if __name__ == "__main__":
    main()
