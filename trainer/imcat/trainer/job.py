"""From the store to a published model."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from filelock import FileLock, Timeout

from imcat.core.errors import ModelError, TrainingError
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader, Snapshot
from imcat.index.folder import write_model
from imcat.index.manifest import Manifest, Training
from imcat.index.model import Model
from imcat.index.versions import Versions
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.fitting import FitRequest, Reporter
from imcat.trainer.isolation import fit_apart


def read_snapshot(settings: Settings) -> Snapshot:
    with Database(settings) as database, Reader(database) as reader:
        snapshot = reader.snapshot()
    if not snapshot.histories:
        raise TrainingError(
            f"{database.path} has no interactions; add some with `imcat import interactions FILE`"
        )
    if not any(history.liked for history in snapshot.histories):
        raise TrainingError("no interaction counts as liked; `imcat ratings` shows the rule and changes it")
    return snapshot


def build_model(request: FitRequest, versions: Versions, watermark: int, report: Reporter) -> Model:
    """Fit, index and publish."""
    started = time.monotonic()
    fitted = fit_apart(request, report)
    training = Training(
        watermark=watermark,
        settings=asdict(request.config),
        overrides=request.config.overrides(),
        device=fitted.device,
        rounds=fitted.rounds,
        seconds=round(time.monotonic() - started, 1),
        metrics=fitted.validation.named() if fitted.validation else {},
    )
    data = request.data
    return versions.publish(
        lambda folder: write_model(folder, fitted.arrays, data.items, data.tags, training)
    )


def train(settings: Settings, config: TrainConfig, device: Device, report: Reporter) -> Model:
    with _lease(settings):
        snapshot = read_snapshot(settings)
        data, watermark = Dataset.build(snapshot.histories, snapshot.tags), snapshot.revision
        del snapshot
        request = FitRequest(*data.hold_out(config.seed), final=data, config=config, device=device)
        return build_model(request, Versions(settings.models), watermark, report)


def live_manifest(settings: Settings) -> Manifest | None:
    """None if there is no model, or none that could be read: either way one has to be trained."""
    try:
        return Versions(settings.models).manifest()
    except ModelError:
        return None


def is_up_to_date(settings: Settings) -> bool:
    """Whether there is a sound model that has learnt from all that the store holds."""
    versions = Versions(settings.models)
    try:
        name = versions.current()
        watermark = name and versions.load(name).manifest.training.watermark
    except ModelError:
        return False
    with Database(settings) as database, Reader(database) as reader:
        return reader.revision() == watermark


def retrain(settings: Settings, device: Device, report: Reporter) -> Model:
    """Train with the settings that were chosen for the live model."""
    live = live_manifest(settings)
    return train(settings, TrainConfig().changed(live.training.overrides if live else {}), device, report)


@contextmanager
def _lease(settings: Settings) -> Iterator[None]:
    """One training at a time. The system frees the lock if its holder dies."""
    try:
        lock = FileLock(settings.models / ".lease").acquire(blocking=False)
    except Timeout:
        raise TrainingError(f"another training is already running for {settings.models}") from None
    with lock:
        yield
