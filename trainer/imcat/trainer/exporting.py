"""Writing a pairwise scorer as ONNX, which `imcat.index.pairwise` runs without torch."""

import copy
import logging
import warnings

import torch
from torch import nn


def to_onnx(scorer: nn.Module, width: int) -> bytes:
    """`scorer` takes one user of that `width`, and histories and candidates of any length."""
    scorer = copy.deepcopy(scorer).cpu().eval()
    given = {
        "user": torch.zeros(width),
        "parts": torch.zeros(3, width),
        "history": torch.zeros(3, dtype=torch.long),
        "candidates": torch.zeros(5, dtype=torch.long),
    }
    any_length = {0: torch.export.Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            scorer,
            kwargs=given,
            output_names=list(scorer(**given)),
            dynamic_shapes=dict.fromkeys(given, any_length) | {"user": None},
            dynamo=True,
            verbose=False,
        )
    assert program
    for node in program.model.graph:
        # They hold stack traces, and so the paths of the installed source.
        node.metadata_props.clear()
    return bytes(program.model_proto.SerializeToString())
