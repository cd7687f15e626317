"""Training under torchrun. Each process draws its own batches, and all take the same step from their mean."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

# The others wait while the leader reads the store and fits the ranker. If it dies, torchrun ends them.
_PATIENCE = timedelta(days=1)


@contextmanager
def joined() -> Iterator[None]:
    gpus = torch.cuda.device_count()
    if gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % gpus)
    # NCCL refuses two processes on one GPU.
    has_own_gpu = gpus >= int(os.environ["LOCAL_WORLD_SIZE"])
    distributed.init_process_group("cpu:gloo,cuda:nccl" if has_own_gpu else "gloo", timeout=_PATIENCE)
    yield
    distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def from_leader[T](value: T) -> T:
    """For whatever decides what to do next, since sums on a GPU differ in their last digits."""
    box: list[Any] = [value]
    if size() > 1:
        distributed.broadcast_object_list(box, 0, device=torch.device("cpu"))
    told: T = box[0]
    return told


def draw_apart(seed: int) -> None:
    """Once the weights have been drawn alike."""
    if size() > 1:
        torch.manual_seed(seed + 1 + distributed.get_rank())


def average(tensors: Sequence[Tensor]) -> None:
    """In place, by one exchange."""
    flat = torch.cat([tensor.flatten() for tensor in tensors]) / size()
    distributed.all_reduce(flat)
    for tensor, part in zip(tensors, torch.split(flat, [tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(part.view_as(tensor))
