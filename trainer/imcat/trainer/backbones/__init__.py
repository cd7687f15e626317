"""The published models that IMCAT is put on, and Multi-IAIGCN. docs/papers.md has each reading taken."""

from imcat.trainer.backbones.bprmf import BPRMF
from imcat.trainer.backbones.lightgcn import LightGCN
from imcat.trainer.backbones.multi_iaigcn import MultiIAIGCN
from imcat.trainer.backbones.neumf import NeuMF
from imcat.trainer.config import BackboneName

BACKBONES: dict[BackboneName | None, type[BPRMF]] = {
    "bprmf": BPRMF,
    "neumf": NeuMF,
    "lightgcn": LightGCN,
    "multi-iaigcn": MultiIAIGCN,
}
