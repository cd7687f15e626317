"""Each equation as one pure function. Numbers are those of the IMCAT paper (Wu et al., ICDE 2023).

Shapes: T tags, K intents, d dimensions and c = d / K; a batch of B queries or M items.
Where the paper sums over tags or items these take the mean, so that weights hold for any size of data.
"""

import torch
from torch import Tensor
from torch.nn import functional

from imcat.trainer.partitions import two_way_log_partitions


def bpr_loss(scores: Tensor, weights: Tensor) -> Tensor:
    """Eq. 1 and 2. scores (P, 2), of a true pair and a false one; weights (P,)."""
    return softmax_loss(scores[:, 0], scores[:, 1], weights)


def softmax_loss(positive: Tensor, rivals: Tensor, weights: Tensor) -> Tensor:
    """The loss of picking each true pair out of its rivals. With one rival each, it is BPR.

    positive (P,): the pairs' logits. rivals (P,): the log of their rivals' summed powers. weights (P,).
    """
    return (functional.softplus(rivals - positive) * weights).sum() / weights.sum().clamp(min=1e-9)


def soft_assignment(tags: Tensor, centres: Tensor, eta: float = 1.0) -> Tensor:
    """Eq. 4. tags (T, d), centres (K, d) -> Q (T, K), by a Student's t kernel."""
    distances = tags.square().sum(1, keepdim=True) - 2 * tags @ centres.T + centres.square().sum(1)
    return (-(eta + 1) / 2 * torch.log1p(distances / eta)).softmax(1)


def target_distribution(assignment: Tensor) -> Tensor:
    """Eq. 5. Q (T, K) -> Q-hat (T, K), sharpened and evened across clusters."""
    sharpened = assignment.square() / assignment.sum(0)
    return sharpened / sharpened.sum(1, keepdim=True)


def clustering_loss(assignment: Tensor) -> Tensor:
    """Eq. 6. Q (T, K) -> KL(Q-hat || Q), with Q-hat held constant."""
    target = target_distribution(assignment.detach())
    return (target * (target.log() - assignment.log())).sum(1).mean()


def mean_by_group(vectors: Tensor, group: Tensor, weights: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """Eq. 7. vectors (P, d), their group (P,) and weights (P,) -> means (groups, d), totals (groups,)."""
    counts = weights.new_zeros(groups).index_add_(0, group, weights)
    shares = weights / counts.index_select(0, group).clamp(min=1e-9)
    return vectors.new_zeros(groups, vectors.shape[1]).index_add_(0, group, vectors * shares[:, None]), counts


def relatedness(tag_counts: Tensor) -> Tensor:
    """Eq. 9. Each item's count of tags in each cluster (M, K) -> M (M, K)."""
    return tag_counts.softmax(1)


def set_contrast(
    anchors: Tensor, positives: Tensor, present: Tensor, log_partition: Tensor, weights: Tensor
) -> Tensor:
    """Eq. 17 for every intent, which is Eq. 12 or 13 where an item's only positive is itself.

    anchors (K, M, c), already divided by the temperature; positives (K, M, S, c), of which `present`
    (K, M, S) count; log_partition (K, M), the log of each denominator; weights (K, M), from Eq. 9.
    """
    terms = log_partition[..., None] - (anchors[:, :, None] * positives).sum(3)
    return ((terms * present).sum(2) / present.sum(2).clamp(min=1) * weights).mean(1)


def alignment_loss(
    users: Tensor, items: Tensor, has_users: Tensor, has_items: Tensor, weights: Tensor, temperature: float
) -> Tensor:
    """Eq. 16, which is Eq. 11 where S = 1. The batch's items are each other's negatives.

    users and items (K, M, S, c): u-bar and z-bar of each item (at S = 0) and of items similar to it.
    has_users and has_items (K, M, S): which of those exist. weights (K, M), from Eq. 9.
    """
    users, items = functional.normalize(users, dim=3), functional.normalize(items, dim=3)
    user_anchors, item_anchors = users[:, :, 0] / temperature, items[:, :, 0] / temperature
    over_items, over_users = two_way_log_partitions(user_anchors, items[:, :, 0])
    user_to_item = set_contrast(user_anchors, items, has_items, over_items, weights)
    item_to_user = set_contrast(item_anchors, users, has_users, over_users, weights)
    return (user_to_item + item_to_user).mean() / 2


def independence_loss(intents: Tensor) -> Tensor:
    """The distance correlation of the (K, d) intent vectors, summed over pairs, as in KGIN."""
    distances = (intents[:, :, None] - intents[:, None, :]).abs()
    centred = (
        distances
        - distances.mean(1, keepdim=True)
        - distances.mean(2, keepdim=True)
        + distances.mean((1, 2), keepdim=True)
    ).flatten(1)
    covariance = (centred @ centred.T / centred.shape[1]).clamp(min=1e-12).sqrt()
    variance = covariance.diagonal()
    return (covariance / (variance[:, None] * variance).sqrt()).triu(1).sum()


def focus_loss(items: Tensor, remoteness: Tensor, weights: Tensor) -> Tensor:
    """Not in the paper: how much of the items' vectors lies in intents that their tags are not about.

    items (I, K, c), of length 1; remoteness (I, K), 0 for an item's main intent and 1 where it has
    no tag; weights (I,), which sum to 1. Without this, training borrows the slices of minor tags for
    other ends, and an explanation names an intent that has nothing to do with the item.
    """
    return (items.square().sum(2) * remoteness).sum(1) @ weights
