"""Experiments, as they bear on the stored models."""

from imcat.core.errors import ConflictError, FormatError, InputError, ModelError
from imcat.core.experiments import ARMS, LEAST_SHARE, LIVE, POPULAR, Experiment
from imcat.core.store import Database
from imcat.core.store.backend import WRITE_TIMEOUT
from imcat.core.store.experiments import Experiments
from imcat.index.versions import LOCK, Versions


def start_experiment(
    database: Database, versions: Versions, control: str, treatment: str, share: float
) -> Experiment:
    if not LEAST_SHARE <= share <= 1 - LEAST_SHARE:
        raise InputError(f"the share is from {LEAST_SHARE} to {1 - LEAST_SHARE}", "share")
    with database.lock(LOCK, WRITE_TIMEOUT):
        for arm, name in zip(ARMS, (control, treatment), strict=True):
            if name not in (known := [LIVE, POPULAR, *versions.names()]):
                raise InputError(f"the {arm} is one of {', '.join(known)}", arm)
            try:
                if name not in (LIVE, POPULAR):
                    versions.load(name)
            except (ModelError, FormatError) as error:
                raise ConflictError(str(error), arm) from None
        return Experiments(database).start(control, treatment, share)


def models_on_trial(database: Database) -> set[str]:
    return running.models if (running := Experiments(database).running()) else set()
