"""From histories to a model that is ready to save."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Literal, NamedTuple, Self

from imcat.core.errors import TrainingError
from imcat.core.history import History
from imcat.index.arrays import Floats
from imcat.index.manifest import Training
from imcat.index.memory import keep_scratch_memory
from imcat.index.model import Predictor
from imcat.index.pairwise import NEEDS_EXTRA
from imcat.index.ranker import Ranker
from imcat.trainer.agreement import measure_agreement
from imcat.trainer.calibration import assemble, calibrate
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.dataset import Dataset, like_matrices
from imcat.trainer.fitting import FitRequest, Fitted, HeldOut, Progress, Reporter
from imcat.trainer.indexing import widened
from imcat.trainer.inheritance import Parent
from imcat.trainer.isolation import fit_apart
from imcat.trainer.metrics import Accuracy
from imcat.trainer.splitting import Cases, Division, hold_out

_MAX_CASES = 12_000


class Lesson(NamedTuple):
    data: Dataset
    """What the first fit learns from."""
    cases: Cases
    """Likes outside that, in random order."""
    final: Dataset | None
    """If given, what the model learns from in the end."""
    validation: Literal["time", "random", "given"]

    @classmethod
    def of(cls, histories: Sequence[History], tags: Mapping[str, Iterable[str]], seed: int) -> Self:
        """The usual one: choose by an eighth of the likes, then learn from all."""
        return cls.of_data(Dataset.build(histories, tags), histories, seed)

    @classmethod
    def of_data(cls, whole: Dataset, histories: Sequence[History], seed: int) -> Self:
        """The same, where `whole` has been built from those histories."""
        return cls.divided(whole, *hold_out(histories, seed), seed, refit=True)

    @classmethod
    def divided(cls, whole: Dataset, division: Division, cases: Cases, seed: int, *, refit: bool) -> Self:
        if refit and not cases:
            return cls(whole, cases, None, division.kind)
        first = whole.of_users(division.kept)
        return cls(first, cases.sample(_MAX_CASES, seed), whole if refit else None, division.kind)

    def request(self, config: TrainConfig, device: Device) -> FitRequest:
        known, wanted = (like_matrices(part, self.data.items)[0] for part in self.cases)
        return FitRequest(
            self.data, HeldOut(known, wanted) if self.cases else None, self.final, config, device
        )


class Learnt(NamedTuple):
    model: Predictor
    tags: list[str]
    training: Training
    accuracy: Accuracy | None
    """Of each of the lesson's cases, if there were enough."""
    users: Floats | None = None
    """(U, d). A backbone's trained users, to compare folding in with."""


def learn(
    lesson: Lesson, config: TrainConfig, device: Device, report: Reporter, parent: Parent | None = None
) -> Learnt:
    """Afresh. Of a `parent`, only the numbering of its intents is kept."""
    started = time.monotonic()
    if parent:
        clusters = parent.clusters(lesson.data, config.intents)
        final = lesson.final and replace(lesson.final, clusters=clusters)
        lesson = lesson._replace(data=replace(lesson.data, clusters=clusters), final=final)
    curves: dict[str, list[tuple[int, float]]] = {}

    def plot(now: Progress) -> None:
        report(now)
        # A round that was not judged repeats the last recall.
        if now.recall is not None:
            points = curves.setdefault(now.stage, [])
            if not points or points[-1][1] != now.recall:
                points.append((now.done, now.recall))

    fitted = _fitted(lesson.request(config, device), plot)
    chosen, accuracy = fitted.config, None
    metrics: dict[str, float] = {}
    model = assemble(lesson.data, fitted.first, chosen, Ranker.fixed("untrained"))
    if lesson.cases:
        model, chosen, accuracy, metrics = calibrate(model, lesson.data, lesson.cases, chosen, report)
    if lesson.final and fitted.final:
        model = assemble(lesson.final, fitted.final, chosen, model.ranker)
    model, search = widened(model, lesson.final or lesson.data, config.seed, report)
    agreement = measure_agreement(model, lesson.final or lesson.data, config.seed)
    training = Training(
        watermark=0,
        settings={name: value for name, value in chosen.settings().items() if value is not None},
        overrides=config.overrides(),
        device=fitted.device,
        rounds=fitted.rounds,
        pretraining_rounds=fitted.pretraining_rounds,
        seconds=round(time.monotonic() - started, 1),
        validation=lesson.validation,
        metrics=metrics,
        curves=curves,
        agreement=agreement,
        search=search,
    )
    return Learnt(model, lesson.data.tags.ids, training, accuracy, fitted.users)


def relearn(parent: Parent, data: Dataset, device: Device, report: Reporter) -> Learnt:
    """From the parent's vectors, with its ranker and all that it chose.

    Nothing is validated, since the parent has learnt from whatever could be held out.
    """
    started, training = time.monotonic(), parent.training
    config = TrainConfig.of(training.settings | training.overrides)
    data = replace(data, clusters=parent.clusters(data, config.intents))
    fitted = _fitted(FitRequest(data, None, None, config, device, parent.start(data)), report)
    model = assemble(data, fitted.first, fitted.config, parent.model.ranker)
    model, search = widened(model, data, config.seed, report)
    changes = {
        "search": search,
        "device": fitted.device,
        "seconds": round(time.monotonic() - started, 1),
        "agreement": measure_agreement(model, data, config.seed),
    }
    return Learnt(model, data.tags.ids, training.model_copy(update=changes), None)


def _fitted(request: FitRequest, report: Reporter) -> Fitted:
    keep_scratch_memory()
    if request.config.is_pairwise and not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise TrainingError(f"the backbone {request.config.backbone} is served through ONNX: {NEEDS_EXTRA}")
    return fit_apart(request, report)
