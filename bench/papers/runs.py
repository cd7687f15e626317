"""One training and its test figures, kept in a file so that a long job can be stopped and go on."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from imcat.core.settings import Settings
from imcat.index.arrays import entries
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.dataset import like_matrices
from imcat.trainer.evaluation import OURS, TRAINED, assess
from imcat.trainer.judging import judge_lists, judge_model, trained_lists
from imcat.trainer.learning import learn
from imcat.trainer.trials import Trial

NEW_USER_EVERY = 5

Figures = dict[str, Any]


class Run(NamedTuple):
    split: str
    config: TrainConfig
    without_some_users: bool = False
    """Whether every fifth tested user is left out of training."""
    every_item: bool = False
    """Whether the pairwise scorer is also tried on every item."""

    def name(self) -> dict[str, Any]:
        return {"split": self.split, "without_some_users": self.without_some_users} | self.config.settings()


def measure(run: Run, data: Path, device: Device) -> Figures:
    seed = run.config.seed
    trial = Trial.of_folder(data / "splits" / run.split, Settings().type_weights, seed, refit=False)
    everyone = np.arange(len(trial.test.known))
    some, others = (
        trial.test.take(everyone[chosen].tolist())
        for chosen in (everyone % NEW_USER_EVERY == 0, everyone % NEW_USER_EVERY > 0)
    )
    taught = trial.lesson.data
    if run.without_some_users:
        gone = taught.users_of(like_matrices(some.known, taught.items)[0])
        kept = np.setdiff1d(np.arange(taught.likes.shape[0]), gone)
        times = taught.times[entries(taught.strengths, kept)[1]]
        taught = replace(taught, strengths=taught.strengths[kept], times=times)
        trial = trial._replace(lesson=trial.lesson._replace(data=taught))
    learnt = learn(trial.lesson, run.config, device, lambda _: None)
    results, model = assess(trial, learnt, seed, lambda _: None), learnt.model
    ours, trained = results.methods[OURS], results.methods[TRAINED]

    def trained_recall(cases: Any) -> float:
        return judge_lists(
            trained_lists(model, taught, learnt.users, cases.known), cases.wanted
        ).recalls.mean()

    shares = {
        "recall": ours.recall.value,
        "ndcg": ours.ndcg.value,
        "valid": learnt.training.metrics["recall@20"],
        "trained": trained.recall.value,
        "trained_ndcg": trained.ndcg.value,
        "some": trained_recall(some),
        "others": trained_recall(others),
        "cold": ours.short_histories.value if ours.short_histories else None,
        **{f"group{n}": group.value for n, group in enumerate(ours.popularity_groups, 1)},
        **{f"known{count}": found.value for count, found in results.by_likes_known.items()},
    }
    if run.every_item:
        whole = replace(model, backbone=replace(model.backbone, candidates=len(model.items)))
        shares["every_item"] = judge_model(whole, trial.test).recalls.mean()
    return {name: round(100 * float(share), 3) for name, share in shares.items() if share is not None} | {
        "cold_users": ours.short_histories.users if ours.short_histories else 0,
        **learnt.training.agreement.model_dump(include={"rate", "chance"}, exclude_none=True),
        "epochs": learnt.training.rounds,
        "seconds": learnt.training.seconds,
    }


class Results:
    """Figures of the runs that are done. Asking for others puts them in `missing`, in the order asked."""

    def __init__(self, file: Path) -> None:
        self._file = file
        rows = map(json.loads, file.read_text().splitlines() if file.exists() else [])
        self._done = {json.dumps(row["run"]): row["figures"] for row in rows}
        self.missing: dict[str, Run] = {}

    def __call__(self, split: str, settings: dict[str, Any], seeds: int = 1, **more: bool) -> Figures:
        """Means over the seeds, and the `spread` of their recall. Nothing until they are all done."""
        found = []
        for seed in range(seeds):
            run = Run(split, TrainConfig.of(settings | {"seed": seed}), **more)
            figures = self._done.get(name := json.dumps(run.name()))
            if figures and ("every_item" in figures or not run.every_item):
                found.append(figures)
            elif run.every_item or name not in self.missing:
                self.missing[name] = run
        if len(found) < seeds:
            return {}
        means = {name: np.mean([each[name] for each in found]) for name in set.intersection(*map(set, found))}
        return means | {"spread": [pick(each["recall"] for each in found) for pick in (min, max)]}

    def add(self, run: Run, figures: Figures) -> None:
        self._done[json.dumps(run.name())] = figures
        with self._file.open("a") as file:
            print(json.dumps({"run": run.name(), "figures": figures}), file=file)
