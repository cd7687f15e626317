"""Each published model against its equations written as plain loops."""

import math

import numpy as np
import pytest
import torch

from imcat.index.pairwise import Pairwise
from imcat.trainer.backbones import BACKBONES
from imcat.trainer.backbones.trees import k_means, sample_children
from imcat.trainer.config import TrainConfig
from imcat.trainer.dataset import Dataset
from imcat.trainer.exporting import to_onnx
from tests.histories import liking
from tests.trainer.devices import CPU

LIKES = [[0, 1, 2], [1, 2, 3, 4], [0, 4], [3], [2, 5, 0]]
LIKERS = [[user for user, liked in enumerate(LIKES) if item in liked] for item in range(6)]
DATA = Dataset.build([liking(map(str, liked)) for liked in LIKES], {})
EVERYONE, EVERYTHING = torch.arange(5), torch.arange(6)


def backbone_of(name, **settings):
    """With every weight far from where it starts."""
    torch.manual_seed(0)
    config = TrainConfig.of({"backbone": name, "dimensions": 8} | settings)
    backbone = BACKBONES[name](DATA, config, CPU).requires_grad_(False)
    for weights in backbone.parameters():
        weights.normal_()
    backbone.refresh()
    return backbone


def all_scores(backbone):
    return backbone(*backbone.vectors(), EVERYONE, EVERYTHING.expand(5, -1))


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", BACKBONES)
def test_validation_scores_as_training_does(name):
    backbone = backbone_of(name)
    close(backbone.sweep(*backbone.vectors(), EVERYONE), all_scores(backbone))
    unseen = DATA.likes.toarray() == 0
    close(backbone.ranking(*backbone.vectors(), EVERYONE)[unseen], all_scores(backbone)[unseen])


def test_lightgcn_is_the_mean_of_its_layers():
    backbone = backbone_of("lightgcn")
    layers = [(backbone.users, backbone.items)]

    def gathered(vectors, own, others):
        return torch.stack(
            [sum(vectors[n] / math.sqrt(len(row) * len(others[n])) for n in row) for row in own]
        )

    for _ in range(2):
        users, items = layers[-1]
        layers.append((gathered(items, LIKES, LIKERS), gathered(users, LIKERS, LIKES)))
    for actual, side in zip(backbone.vectors(), zip(*layers, strict=True), strict=True):
        close(actual, sum(side) / 3)


def test_neumf_credits_each_like_with_its_share_of_the_slope():
    network, parts = backbone_of("neumf").network, torch.randn(3, 8)
    user = (parts.sum(0) + 1).requires_grad_()
    found = network(user, parts, torch.zeros(3), torch.tensor([4, 1]))
    [slope] = torch.autograd.grad(found["scores"][0], user)
    close(found["terms"], (parts * slope).view(3, 4, 2).sum(2))


def tree(backbone, root, children, guide, barred, sides):
    """Eq. 4 and 5. `sides` has the children's vectors and their children, and then the same for those."""

    def layer(nodes, depth, side):
        vectors, below = sides[side % 2]
        nodes = [node for node in nodes if side % 2 or node != barred]
        logits = torch.tensor([0.1 * (vectors[node] @ guide) if guide is not None else 0.0 for node in nodes])
        found = [vectors[node] if depth == 1 else layer(below[node], depth - 1, side + 1) for node in nodes]
        return sum((share * vector for share, vector in zip(logits.softmax(0), found, strict=True)), 0 * root)

    mix, scale = backbone.trees.mix.softmax(0), math.sqrt(len(set(children) - {barred}))
    return mix[0] * root + scale * sum(mix[depth] * layer(children, depth, 0) for depth in range(1, len(mix)))


@pytest.mark.parametrize(("layers", "guidance"), [(1, True), (2, True), (3, True), (2, False)])
def test_with_one_intent_it_is_ia_gcn(layers, guidance):
    backbone = backbone_of("multi-iaigcn", intents=1, layers=layers, guidance=guidance)
    users, items = backbone.vectors()
    sides = [(items, LIKERS), (users, LIKES)]
    expected = [
        tree(backbone, users[u], LIKES[u], items[i] if guidance else None, i, sides)
        @ tree(backbone, items[i], LIKERS[i], users[u] if guidance else None, u, sides[::-1])
        for u, i in np.ndindex(5, 6)
    ]
    close(all_scores(backbone).flatten(), expected)


@pytest.mark.parametrize("item", [1, 5])
def test_intents_guide_and_are_guided_and_are_weighed_by_attention(item):
    backbone, user = backbone_of("multi-iaigcn", intents=2), 1
    (users, items), trees = backbone.vectors(), backbone.trees
    sides, products, logits = [(items, LIKERS), (users, LIKES)], [], []
    for members in backbone.members[user]:
        liked = [like for like in backbone.history[user][members > 0].tolist() if like != item]
        guide = users[user] + (items[liked].mean(0) if liked else 0)
        wants = tree(backbone, users[user], liked, items[item], item, sides)
        offers = tree(backbone, items[item], LIKERS[item], guide, user, sides[::-1])
        products.append(wants * offers)
        logits.append((wants @ trees.queries) @ (offers @ trees.keys) / 4 if liked else -math.inf)
    joined = (torch.tensor(logits).softmax(0)[:, None] * torch.stack(products)).flatten()
    direct, last = trees.output()
    close(all_scores(backbone)[user, item], joined @ direct + (joined @ trees.hidden).relu() @ last)


def test_k_means_finds_the_groups_of_a_history_largest_first_in_any_order():
    torch.manual_seed(0)
    groups = torch.tensor([0, 0, 0, 0, 1, 1, 1, 2, 2, 3])
    vectors, counts = torch.eye(4)[groups] + 0.1 * torch.randn(10, 4), (groups < 3).float()
    orders = torch.stack([torch.randperm(10) for _ in range(5)])
    expected = groups[orders][:, None] == torch.arange(3)[:, None]
    assert (k_means(vectors[orders], counts[orders], 3) == expected).all()
    assert k_means(vectors[None, :1], counts[None, :1], 3).flatten().tolist() == [1, 0, 0]


def test_sampled_children_stand_for_all_the_neighbours():
    nodes, counts = sample_children(DATA.likes, 2, np.random.default_rng(0))
    for liked, children, weights in zip(LIKES, nodes, counts, strict=True):
        assert len(set(children[weights > 0]) & set(liked)) == min(len(liked), 2)
        assert weights.sum() == len(liked)


@pytest.mark.parametrize(
    ("name", "settings"), [("neumf", {}), ("multi-iaigcn", {"intents": 3, "layers": 2, "guidance": False})]
)
def test_the_exported_scorer_is_the_trained_one(name, settings):
    backbone = backbone_of(name, **settings)
    graph, parts = to_onnx(backbone.served(), 8), np.ones((4, 8), np.float32)
    # The service does not know which of an item's likers is the user, so their own likes score otherwise.
    unseen = np.tile([0, 5], 200)
    verdict = Pairwise(graph)(backbone.users[1].numpy(), parts, np.array([*LIKES[1]]), unseen)
    close(verdict.scores, all_scores(backbone)[1, unseen])
    served = backbone.served()(backbone.users[1], *map(torch.as_tensor, (parts, LIKES[1], unseen)))
    for output, expected in served.items():
        close(getattr(verdict, output), expected)
    assert b"imcat/trainer" not in graph
    assert (backbone.users.numpy().tobytes() in graph) == (name == "multi-iaigcn")
