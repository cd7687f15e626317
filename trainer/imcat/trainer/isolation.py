"""Fitting in a process of its own: torch and FAISS are not safe in one, and its memory is then given back."""

import multiprocessing
import signal
from contextlib import suppress
from multiprocessing.connection import Connection

from imcat.core.errors import ImcatError, TrainingError
from imcat.trainer.fitting import FitRequest, Fitted, Progress, Reporter


def fit_apart(request: FitRequest, report: Reporter) -> Fitted:
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_fit, args=(request, sender), name="imcat-fit")
    with receiver:
        with sender:
            process.start()
        try:
            while isinstance(message := receiver.recv(), Progress):
                report(message)
        except EOFError:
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


def _fit(request: FitRequest, sender: Connection) -> None:
    # The parent answers Ctrl-C. If the parent dies, the next report breaks the pipe and ends this too.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    from imcat.trainer.fit import fit

    with suppress(BrokenPipeError):
        try:
            sender.send(fit(request, sender.send))
        except ImcatError as error:
            sender.send(error)
