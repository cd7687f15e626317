"""Where a step runs. The step itself is the same everywhere; on a GPU it replays as one CUDA graph."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from imcat.core.errors import TrainingError
from imcat.trainer.config import Device

_STEPS_BEFORE_CAPTURE = 3


def choose_device(name: Device) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise TrainingError("--device cuda was asked for, but PyTorch finds no CUDA GPU")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@cache
def product_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 is several times faster where the hardware multiplies it, and elsewhere it crawls."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # Older PyTorch cannot be asked.
        native = hasattr(torch.cpu, "get_capabilities") and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


def replayed(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """`step`, which must keep its shapes fixed, read nothing back and change tensors only in place."""
    return _Graphed(step) if device.type == "cuda" else step


class _Graphed:
    """Each call is exactly one step: the first few run eagerly, as capture requires, and the rest replay."""

    def __init__(self, step: Callable[[], None]) -> None:
        self._step = step
        self._calls = 0
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        if self._calls < _STEPS_BEFORE_CAPTURE:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step()
            torch.cuda.current_stream().wait_stream(self._stream)
        else:
            if self._calls == _STEPS_BEFORE_CAPTURE:
                with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._step()
            self._graph.replay()
        self._calls += 1


def to_tensor(array: object, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.tensor(array, dtype=dtype, device=device)
