"""A child that outlived a killed parent would keep its port, its lease or its memory."""

import multiprocessing
import os
import signal
import threading


def end_with_parent() -> None:
    """In a process that `multiprocessing` started, SIGTERM follows its parent's death."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, name="orphan", daemon=True).start()
