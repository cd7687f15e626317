"""What can be checked of the GPU path, with a GPU and without."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        dense = [t for t in tree_leaves(result) if isinstance(t, torch.Tensor) and t.layout == torch.strided]
        self.seen.append((operation, [tensor.shape for tensor in dense]))
        return result

    def transfers(self):
        """Those that would read a value back from a GPU, or send it one."""
        reads = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        sends = torch.ops.aten.lift_fresh.default
        return [operation for operation, _ in self.seen if reads & set(operation.tags) or operation == sends]
