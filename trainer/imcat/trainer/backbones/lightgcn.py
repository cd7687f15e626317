"""LightGCN (He et al., 2020): BPRMF's vectors, averaged with their neighbours' in the graph of likes."""

import torch
from scipy.sparse import block_array, csr_array
from torch import Tensor

from imcat.index.arrays import row_lengths, scaled_rows
from imcat.trainer.backbones.bprmf import BPRMF
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.sparse import SparseMatrix


class LightGCN(BPRMF):
    def __init__(self, data: Dataset, config: TrainConfig, device: torch.device) -> None:
        super().__init__(data, config, device)
        graph = csr_array(block_array([[None, data.likes], [data.likes.T, None]], format="csr"))
        damping = row_lengths(graph).clip(min=1) ** -0.5
        self._graph = SparseMatrix(scaled_rows(scaled_rows(graph, damping).T.tocsr(), damping), device)
        self._layers = config.layers

    def vectors(self) -> tuple[Tensor, Tensor]:
        total = layer = torch.cat([self.users, self.items])
        for _ in range(self._layers):
            layer = self._graph @ layer
            total = total + layer
        users, items = torch.split(total / (self._layers + 1), [len(self.users), len(self.items)])
        return users, items
