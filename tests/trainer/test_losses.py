"""Each loss against its equation written as plain loops."""

import math
from itertools import combinations, product

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from imcat.trainer import losses, partitions, softmax
from imcat.trainer.alignment import Alignment
from imcat.trainer.config import TrainConfig
from imcat.trainer.embeddings import unit
from imcat.trainer.sampling import Slots
from imcat.trainer.similar_sets import draw_similar
from tests.trainer.devices import CPU


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def close(actual, expected):
    np.testing.assert_allclose(actual.detach(), expected, rtol=2e-4, atol=1e-5)


def cosine(a, b):
    return float(a @ b / a.norm() / b.norm())


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.03)])
@pytest.mark.parametrize("negatives", [12, 4])
def test_the_softmax_and_its_gradient(monkeypatch, dtype, tolerance, negatives):
    monkeypatch.setattr(partitions, "product_dtype", lambda _: dtype)
    queries, candidates = (unit(torch.randn(n, 4)).requires_grad_() for n in (3, 12))
    priors, pairs = 0.2 * torch.rand(12), [(0, 1), (0, 5), (2, 1), (1, 7)]
    loss = softmax.Softmax(priors, TrainConfig(temperature=0.5, negatives=negatives))
    rivals = (drawn := loss.negatives()).tolist()

    def power(query, candidate):
        return ((queries[query] @ candidates[candidate] + priors[candidate]) / 0.5).exp()

    expected = 0
    for q, c in pairs[:3]:
        expected -= (
            power(q, c) / (power(q, c) + sum(power(q, r) for r in rivals) * 12 / negatives)
        ).log() / 3
    actual = loss(queries, Slots(*torch.tensor(pairs).T, torch.tensor([1.0, 1, 1, 0])), drawn, candidates)
    results = [[value, *torch.autograd.grad(value, [queries, candidates])] for value in (actual, expected)]
    assert len(set(rivals)) == negatives
    torch.testing.assert_close(*results, rtol=0, atol=tolerance)


def test_equations_1_and_2():
    scores = 3 * torch.randn(4, 2)
    terms = [-math.log(1 / (1 + math.exp(false - true))) for true, false in scores[:3].tolist()]
    close(losses.bpr_loss(scores, torch.tensor([1.0, 1, 1, 0])), np.mean(terms))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.03)])
def test_a_large_batchs_denominators_and_their_gradient(monkeypatch, dtype, tolerance):
    monkeypatch.setattr(partitions, "product_dtype", lambda _: dtype)
    sides, weights = [unit(torch.randn(2, 300, 4)).requires_grad_() for _ in range(2)], torch.rand(2, 2, 300)
    logits = sides[0] @ sides[1].mT
    found = (
        torch.stack(logs)
        for logs in (partitions.two_way_log_partitions(*sides), (logits.logsumexp(2), logits.logsumexp(1)))
    )
    results = [[logs, *torch.autograd.grad((logs * weights).sum(), sides)] for logs in found]
    torch.testing.assert_close(*results, rtol=0, atol=tolerance)


@pytest.mark.parametrize("eta", [1.0, 3.0])
def test_equations_4_to_6(eta):
    tags, centres = torch.randn(6, 4), torch.randn(3, 4)
    kernel = [[(1 + float((t - m).square().sum()) / eta) ** (-(eta + 1) / 2) for m in centres] for t in tags]
    q = [[value / sum(row) for value in row] for row in kernel]
    sharp = [[row[k] ** 2 / sum(other[k] for other in q) for k in range(3)] for row in q]
    target = [[value / sum(row) for value in row] for row in sharp]
    divergence = sum(target[t][k] * math.log(target[t][k] / q[t][k]) for t, k in product(range(6), range(3)))

    assignment = losses.soft_assignment(tags, centres, eta)
    close(assignment, q)
    close(losses.target_distribution(assignment), target)
    close(losses.clustering_loss(assignment), divergence / 6)


def reference_alignment(user, item, sets, weight, has_users, temperature):
    """Eq. 16 and 17. user(j, k) and item(j, k) are vectors; sets[k][m] starts with the batch's m-th item."""
    total = 0
    for k, batch in enumerate(sets):
        for m, positives in enumerate(batch):
            with_users = [j for j in positives if has_users(j)]
            for source, other, members in ((user, item, positives), (item, user, with_users)):
                anchor = source(positives[0], k)
                denominator = sum(
                    math.exp(cosine(anchor, other(rival[0], k)) / temperature) for rival in batch
                )
                logs = [
                    math.log(math.exp(cosine(anchor, other(j, k)) / temperature) / denominator)
                    for j in members
                ]
                total -= np.mean(logs) * weight(m, k) / len(batch)
    return total / (2 * len(sets))


def test_equations_11_to_13():
    users, items, weights = torch.randn(2, 5, 1, 3), torch.randn(2, 5, 1, 3), torch.rand(2, 5)
    present = torch.ones(2, 5, 1)
    expected = reference_alignment(
        lambda j, k: users[k, j, 0],
        lambda j, k: items[k, j, 0],
        [[[j] for j in range(5)]] * 2,
        lambda m, k: float(weights[k, m]),
        lambda j: True,
        0.2,
    )
    close(losses.alignment_loss(users, items, present, present, weights, 0.2), expected)


@pytest.mark.parametrize("switch", [None, "align_items", "align_tags", "projection_head"])
@torch.no_grad()
def test_equations_7_to_17_together(switch):
    tags_of = [{0, 1, 3}, {0, 1, 4}, {2, 3}, {2, 4}, {3}, {0, 1}]
    membership = np.array([0, 0, 0, 1, 1])
    likes = [(0, 0), (1, 0), (1, 2), (2, 1), (0, 4), (2, 2)]
    config = TrainConfig(intents=2, dimensions=8, similar_positives=2, **{switch: False} if switch else {})
    item_tags = csr_array(np.array([[t in tags for t in range(5)] for tags in tags_of], dtype=np.float32))
    alignment = Alignment(item_tags, config, CPU)
    alignment.follow(membership)
    alignment.pair(draw_similar(item_tags, membership, 2, 0.7, np.random.default_rng(0)))
    alignment.b0.normal_()
    alignment.b1.normal_()
    users, items, tags = torch.randn(3, 8), torch.randn(6, 8), torch.randn(5, 8)
    slots = Slots(*torch.tensor(likes).T, torch.ones(len(likes)))

    def part(k):
        return slice(4 * k, 4 * k + 4)

    def in_cluster(j, k):
        return [t for t in tags_of[j] if membership[t] == k]

    def head(vector, k):  # Eq. 14
        if not config.projection_head:
            return vector
        return torch.nn.functional.leaky_relu(vector @ alignment.w1[k] + alignment.b1[k, 0]) @ alignment.w2[k]

    def user(j, k):  # Eq. 7
        return head(torch.stack([users[u, part(k)] for u, i in likes if i == j]).mean(0), k)

    def item(j, k):  # Eq. 8 and 10
        mean = tags[in_cluster(j, k)].mean(0) if in_cluster(j, k) else torch.zeros(8)
        projected = mean @ alignment.w0[:, part(k)] + alignment.b0[k, 0]
        return head(config.align_tags * unit(projected) + config.align_items * unit(items[j, part(k)]), k)

    def weight(m, k):  # Eq. 9
        powers = [math.exp(len(in_cluster(likes[m][1], other))) for other in range(2)]
        return powers[k] / sum(powers)

    torch.manual_seed(1)
    drawn, _ = alignment.positives(slots.column)
    sets = [[[row[0], *(j for j in row[1:] if j != row[0])] for row in batch] for batch in drawn.tolist()]
    liked = {i for _, i in likes}
    others = {j for batch in sets for row in batch for j in row[1:]}
    assert others & liked
    assert others - liked
    likers = losses.mean_by_group(users[slots.row], slots.column, slots.weights, len(items))
    torch.manual_seed(1)
    close(
        alignment(alignment.draw(slots.column, slots.weights), *likers, items, tags),
        reference_alignment(user, item, sets, weight, liked.__contains__, 0.2),
    )


def test_independence_is_distance_correlation():
    intents = torch.randn(3, 6)

    def centred(vector):
        d = np.array([[abs(float(a - b)) for b in vector] for a in vector])
        return [d[i, j] - d[i].mean() - d[:, j].mean() + d.mean() for i, j in product(range(6), repeat=2)]

    def covariance(x, y):
        return math.sqrt(np.mean([a * b for a, b in zip(centred(x), centred(y), strict=True)]))

    expected = sum(
        covariance(x, y) / math.sqrt(covariance(x, x) * covariance(y, y)) for x, y in combinations(intents, 2)
    )
    close(losses.independence_loss(intents), expected)
    close(losses.independence_loss(torch.stack([intents[0], 1 - 3 * intents[0]])), 1)


def test_focus():
    items, remoteness, weights = torch.randn(4, 2, 3), torch.rand(4, 2), torch.rand(4)
    terms = [weights[i] * remoteness[i, k] * items[i, k, n] ** 2 for i, k, n in np.ndindex(4, 2, 3)]
    close(losses.focus_loss(items, remoteness, weights), sum(terms))
