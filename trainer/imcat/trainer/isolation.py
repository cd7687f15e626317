"""Fitting in a process of its own: torch and FAISS are not safe in one, and its memory is then given back."""

import multiprocessing
import signal
from contextlib import suppress
from multiprocessing.connection import Connection

from imcat.core.errors import ImcatError, TrainingError
from imcat.trainer.fitting import FitRequest, Fitted, Progress, Reporter


def fit_apart(request: FitRequest, report: Reporter) -> Fitted:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_fit, args=(theirs,), name="imcat-fit")
    with ours:
        with theirs:
            process.start()
        try:
            # As an argument, a large request would make `start` wait for ever on a process that died early.
            ours.send(request)
            while isinstance(message := ours.recv(), Progress):
                report(message)
        except (EOFError, ConnectionError):
            process.join()
            hint = ", perhaps for want of memory" if process.exitcode == -9 else ""
            raise TrainingError(f"the training process died with status {process.exitcode}{hint}") from None
        finally:
            process.terminate()
            process.join()
    if isinstance(message, ImcatError):
        raise message
    fitted: Fitted = message
    return fitted


def _fit(parent: Connection) -> None:
    # The parent answers Ctrl-C. If the parent dies, the next report breaks the pipe and ends this too.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    from imcat.trainer.fit import fit

    with suppress(EOFError, ConnectionError):
        try:
            parent.send(fit(parent.recv(), parent.send))
        except ImcatError as error:
            parent.send(error)
