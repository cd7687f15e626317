import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from bench.harness import free_port
from imcat.index.versions import Versions

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]

STEPS = """
import torch
from imcat.trainer import team
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.device import choose_device
from imcat.trainer.intent_learner import IntentLearner
from imcat.trainer.paper_learner import PaperLearner
from tests.histories import QUICK, four_groups

with team.joined():
    data, device, found = Dataset.build(*four_groups()), choose_device("auto"), []
    paper = TrainConfig.of({"preset": "paper", "batch_size": 64})
    for kind, config in ((IntentLearner, QUICK), (PaperLearner, paper)):
        learner = kind(data, config, device)
        weights = lambda: torch.cat([part.detach().flatten() for part in learner._loss_of_batch.parameters()])
        before = weights()
        learner.run_round()
        found.append((before, weights(), torch.rand(1, device=device)))
    torch.save(found, f"{torch.distributed.get_rank()}.pt")
"""


def torchrun(*words, **options):
    done = subprocess.run(
        [*TORCHRUN, f"--master-port={free_port()}", *words], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_processes_draw_apart_and_keep_the_same_weights(tmp_path):
    (tmp_path / "steps.py").write_text(STEPS)
    paths = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    torchrun("steps.py", cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths})
    for (before, after, draw), (_, theirs, their_draw) in zip(
        *(torch.load(tmp_path / f"{n}.pt") for n in "01"), strict=True
    ):
        assert torch.equal(after, theirs)
        assert not torch.equal(before, after)
        assert draw != their_draw


@pytest.mark.slow
def test_two_processes_publish_one_model_as_good_as_one_does(home, model):
    brief = "--set=tag_trust=1", "--set=max_rounds=3", "--set=ranker_steps=100"
    printed = torchrun("-m", "imcat.cli", "train", "--device=cpu", *brief)
    versions = Versions(home / "models")
    assert printed.count("Model ") == len(versions.names()) - 1 == 1
    recalls = [found.training.metrics["recall@20"] for found in (versions.manifest(), model.manifest)]
    assert recalls[0] > 0.95 * recalls[1]
