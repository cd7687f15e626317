"""From the store to a published model, under the lease and on the record."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import dropwhile
from typing import NamedTuple

from imcat.core.catalogue import MAX_OVERLAY
from imcat.core.errors import BusyError, ImcatError, ModelError, StoreError, TrainingError
from imcat.core.settings import Settings
from imcat.core.store import Database, Reader, Snapshot
from imcat.core.store.backend import Check
from imcat.core.store.trainings import LEASE, Cause, State, Trainings
from imcat.index.catalogue import Catalogue
from imcat.index.experimenting import models_on_trial
from imcat.index.folder import write_model
from imcat.index.manifest import Verdict
from imcat.index.model import Model
from imcat.index.versions import LOCK, Versions
from imcat.trainer.config import Device, TrainConfig
from imcat.trainer.fitting import Progress, Reporter
from imcat.trainer.isolation import one_fitter
from imcat.trainer.learning import Learnt
from imcat.trainer.succession import Live, Plan, successor

_NEW_FOR = timedelta(days=7)
_NOTE_EVERY = 1.0
# A schedule takes the lease for a moment, to see whether it is free.
_LEASE_WAIT = 1.0


class Outcome(NamedTuple):
    state: State
    model: Model | None
    verdict: Verdict | None


def read_snapshot(settings: Settings, since: int | None = None) -> Snapshot:
    with Database(settings) as database, Reader(database) as reader:
        snapshot = reader.snapshot(since)
    if not snapshot.histories:
        raise TrainingError(
            f"{database.name} has no interactions; add some with `imcat import interactions FILE`"
        )
    if not any(history.liked for history in snapshot.histories):
        raise TrainingError("no interaction counts as liked; `imcat ratings` shows the rule and changes it")
    return snapshot


def publish(learnt: Learnt, versions: Versions, spared: Collection[str] = ()) -> Model:
    return versions.publish(lambda folder: write_model(folder, *learnt[:3]), spared=spared)


def is_up_to_date(settings: Settings) -> bool:
    """Whether there is a sound model that is held, or has learnt from all that the store holds."""
    versions = Versions.of(settings)
    name, held = versions.pointer()
    try:
        watermark = name and versions.load(name).manifest.training.watermark
    except ModelError:
        return False
    with Database(settings) as database, Reader(database) as reader:
        return held or reader.revision() == watermark


@contextmanager
def lease(database: Database, work: str = LEASE, wait: float | None = _LEASE_WAIT) -> Iterator[Check]:
    """One at a time, across all hosts. It is freed if its holder dies."""
    with ExitStack() as stack:
        try:
            check = stack.enter_context(database.lock(work, wait))
        except BusyError:
            raise TrainingError(
                f"another {work} is already running for the database {database.name}"
            ) from None
        yield check


def train(
    settings: Settings, config: TrainConfig | None, device: Device, report: Reporter, *, force: bool = False
) -> Outcome:
    """Afresh with `config`; or without one, as the live model was, and from it where that will do."""
    with Database(settings) as database, ExitStack() as stack:
        try:
            check_lease = stack.enter_context(lease(database))
        except TrainingError:
            # The user did not start a scheduled one, and cannot know when it ends.
            runs = Trainings(database).recent(2)
            if not any(run.state == "running" and run.cause != "command" for run in runs):
                raise
            report(Progress("Waiting for a scheduled training", 0, 1))
            check_lease = stack.enter_context(lease(database, wait=None))
        return Job(settings, database, check_lease).run("command", config, device, report, force=force)


class Job:
    """For the holder of the lease."""

    def __init__(self, settings: Settings, database: Database, check_lease: Check) -> None:
        self._settings, self._database, self._check_lease = settings, database, check_lease
        self._versions, self._trainings = Versions.of(settings), Trainings(database)

    def run(
        self,
        cause: Cause,
        config: TrainConfig | None,
        device: Device,
        report: Reporter,
        *,
        force: bool = False,
    ) -> Outcome:
        id_ = self._trainings.start(cause)
        try:
            with one_fitter():
                outcome = self._train(config, device, self._noting(id_, report), force)
        except Exception as error:
            known = isinstance(error, ImcatError | OSError)
            self._fail(id_, str(error) if known else f"{type(error).__name__}; the trainer's log says more")
            raise
        except BaseException:
            self._fail(id_, "the trainer was stopped")
            raise
        verdict = outcome.verdict
        self._trainings.finish(
            id_,
            outcome.state,
            model=outcome.model and outcome.model.name,
            verdict=verdict and verdict.model_dump(),
            reason=verdict and verdict.reason,
        )
        return outcome

    def _train(self, config: TrainConfig | None, device: Device, report: Reporter, force: bool) -> Outcome:
        old = self._versions.serving()
        snapshot = read_snapshot(self._settings, old.manifest.training.watermark if old else None)
        with Reader(self._database) as reader:
            live = Live(old, Catalogue(old, reader).stock) if old else None
        chosen = config or TrainConfig.of(old.manifest.training.overrides if old else {})
        plan = Plan(chosen, device, may_warm_start=config is None, is_judged=not force)
        learnt, verdict = successor(snapshot, self._settings.type_weights, live, plan, report)
        if learnt is None:
            return Outcome("refused", None, verdict)
        report(Progress("Publishing", 0, 1))
        with self._database.lock(LOCK), Reader(self._database) as reader:
            self._check_lease()
            if reader.standing().epoch != snapshot.standing.epoch:
                raise TrainingError("a backup was restored meanwhile")
            earlier = predecessors(old, reader) if old else []
            training = learnt.training.model_copy(update={"predecessors": earlier})
            model = publish(
                learnt._replace(training=training), self._versions, models_on_trial(self._database)
            )
            is_live = self._versions.current() == model.name
        report(Progress("Publishing", 1, 1))
        return Outcome("published" if is_live else "held", model, verdict)

    def _noting(self, id_: int, report: Reporter) -> Callable[[Progress], None]:
        noted = 0.0

        def note(progress: Progress) -> None:
            nonlocal noted
            report(progress)
            if time.monotonic() - noted > _NOTE_EVERY:
                with suppress(StoreError):
                    self._trainings.note(id_, progress=progress._asdict())
                noted = time.monotonic()

        return note

    def _fail(self, id_: int, reason: str) -> None:
        with suppress(StoreError):
            self._trainings.finish(id_, "failed", reason=reason)


def predecessors(live: Model, reader: Reader) -> list[tuple[datetime, int]]:
    """Items that came under these models stay new. One training interval is too short to earn likes in."""
    now, training = datetime.now(UTC), live.manifest.training

    def is_past(model: tuple[datetime, int]) -> bool:
        return now - model[0] > _NEW_FOR or reader.count_retagged(model[1]) > MAX_OVERLAY // 2

    return list(dropwhile(is_past, [*training.predecessors, (now, training.watermark)]))
