"""Fitting in a process of its own: torch and FAISS are not safe in one, and its memory is then given back."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from typing import Self

from imcat.core.errors import ImcatError, TrainingError
from imcat.core.orphans import end_with_parent
from imcat.trainer.fitting import FitRequest, Fitted, Progress, Reporter


class _Fitter:
    def __init__(self, *, leads: bool) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        # As an argument, a large request would make `start` wait for ever on a process that died early.
        self._process = context.Process(target=_serve, args=(theirs, leads), name="imcat-fit")
        with theirs:
            self._process.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._process.terminate()
        self.dismiss()

    def dismiss(self) -> None:
        self._pipe.close()
        self._process.join()

    def fit(self, request: FitRequest, report: Reporter) -> Fitted:
        try:
            self._pipe.send(request)
            while isinstance(message := self._pipe.recv(), Progress):
                report(message)
        except (EOFError, ConnectionError):
            self._process.join()
            status = self._process.exitcode
            hint = ", perhaps for want of memory" if status == -signal.SIGKILL else ""
            raise TrainingError(f"the training process died with status {status}{hint}") from None
        if isinstance(message, ImcatError):
            raise message
        fitted: Fitted = message
        return fitted


_kept: ContextVar[_Fitter | None] = ContextVar("fitter", default=None)


def fit_apart(request: FitRequest, report: Reporter) -> Fitted:
    kept = _kept.get()
    with nullcontext(kept) if kept else _Fitter(leads=False) as fitter:
        return fitter.fit(request, report)


@contextmanager
def one_fitter(*, leads: bool = False) -> Iterator[None]:
    """One process, started now, does all the block's fits. If it `leads`, torchrun's others help."""
    if _kept.get():
        yield
        return
    with _Fitter(leads=leads) as fitter:
        token = _kept.set(fitter)
        try:
            yield
        finally:
            _kept.reset(token)
        if leads:
            fitter.dismiss()


def rank_in_team() -> int | None:
    """None unless torchrun has started several of this command."""
    is_team = "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1
    return int(os.environ["RANK"]) if is_team else None


def follow() -> None:
    """Take part in the leader's fits until it has no more. The leader reports their errors."""
    from imcat.trainer import team
    from imcat.trainer.fit import fit

    with team.joined():
        nothing: FitRequest | None = None
        while request := team.from_leader(nothing):
            with suppress(ImcatError):
                fit(request)


def _serve(parent: Connection, leads: bool) -> None:
    # The parent answers Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent()
    from imcat.trainer import team
    from imcat.trainer.fit import fit

    with team.joined() if leads else nullcontext():
        with suppress(EOFError, ConnectionError):
            while True:
                try:
                    parent.send(fit(team.from_leader(parent.recv()), parent.send))
                except ImcatError as error:
                    parent.send(error)
                # A learner refers to itself.
                gc.collect()
        team.from_leader(None)
