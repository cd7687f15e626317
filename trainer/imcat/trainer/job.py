"""From the store to a published model."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import dropwhile
from pathlib import Path

from filelock import FileLock, Timeout

from imcat.core.catalogue import MAX_OVERLAY
from imcat.core.errors import ModelError, TrainingError
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader, Snapshot
from imcat.index.folder import write_model
from imcat.index.manifest import Manifest
from imcat.index.model import Model
from imcat.index.versions import Versions
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.fitting import Reporter
from imcat.trainer.learning import Learnt, Lesson, learn

_NEW_FOR = timedelta(days=7)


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


def publish(learnt: Learnt, versions: Versions) -> Model:
    return versions.publish(lambda folder: write_model(folder, learnt.model, learnt.tags, learnt.training))


def train(settings: Settings, config: TrainConfig, device: Device, report: Reporter) -> Model:
    with lease(settings.models, "training"):
        snapshot = read_snapshot(settings)
        lesson, watermark = Lesson.of(snapshot.histories, snapshot.tags, config.seed), snapshot.revision
        del snapshot
        learnt = learn(lesson, config, device, report, watermark)
        training = learnt.training.model_copy(update={"predecessors": _predecessors(settings)})
        return publish(learnt._replace(training=training), Versions(settings.models))


def _predecessors(settings: Settings) -> list[tuple[datetime, int]]:
    """Items that came under these models stay new. One training interval is too short to earn likes in."""
    if (live := live_manifest(settings)) is None:
        return []
    now = datetime.now(UTC)
    earlier = [*live.training.predecessors, (now, live.training.watermark)]
    with Database(settings) as database, Reader(database) as reader:
        return list(
            dropwhile(
                lambda model: now - model[0] > _NEW_FOR or reader.count_retagged(model[1]) > MAX_OVERLAY // 2,
                earlier,
            )
        )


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
    return train(settings, TrainConfig.of(live.training.overrides if live else {}), device, report)


@contextmanager
def lease(folder: Path, work: str) -> Iterator[None]:
    """One at a time. The system frees the lock if its holder dies."""
    try:
        lock = FileLock(folder / ".lease").acquire(blocking=False)
    except Timeout:
        raise TrainingError(f"another {work} is already running for {folder}") from None
    with lock:
        yield
