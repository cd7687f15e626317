import torch

from imcat.trainer.adamw import AdamW


def test_it_steps_as_pytorchs_own_does_also_where_a_gradient_comes_late():
    ours, theirs = ([torch.ones(3, 2, requires_grad=True) for _ in range(2)] for _ in range(2))
    optimisers = AdamW(ours, 0.1, 0.01), torch.optim.AdamW(theirs, 0.1, weight_decay=0.01, fused=True)
    for step in range(5):
        for tables, optimiser in zip((ours, theirs), optimisers, strict=True):
            sum(table.square().sum() for table in tables[: 1 + (step > 1)]).backward()
            optimiser.step()
    assert all(map(torch.equal, ours, theirs))
    assert not torch.equal(*ours)
