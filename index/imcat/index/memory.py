"""Keeping scratch memory between one batch and the next."""

import numpy as np

# Just under the most that glibc will raise its thresholds to.
_BYTES = 30 << 20


def keep_scratch_memory() -> None:
    """For the rest of this process, let arrays of a few megabytes reuse the memory of those before.

    glibc gives freed memory back to the system, to be faulted in again page by page, until it has seen a
    larger block freed. That was a third of the time that ranking took.
    """
    np.empty(_BYTES, np.uint8)
