"""The paper's losses, all for labels that may be missing."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def focal_loss(logits: Tensor, allowed: Tensor, gamma: float, class_weights: Tensor | None = None) -> Tensor:
    """The mean of -(1 - p)^gamma log p over labelled rows, p being the probability of the classes a label allows.

    A row that allows no class is not labelled, and adds nothing.
    """
    labelled = allowed.any(dim=-1)
    allowed = allowed | ~labelled[..., None]
    log_p = logits.log_softmax(dim=-1).masked_fill(~allowed, -torch.inf).logsumexp(dim=-1)
    losses = -((1 - log_p.exp()).clamp(min=1e-7) ** gamma) * log_p
    if class_weights is not None:
        losses = losses * (allowed * class_weights).sum(dim=-1) / allowed.sum(dim=-1)
    return (losses * labelled).sum() / labelled.sum().clamp(min=1)


def text_centres(texts: Tensor, owners: Tensor, count: int) -> Tensor:
    """C: the mean T of the nodules that share each combination of features."""
    sums = texts.new_zeros(count, texts.shape[1]).index_add(0, owners, texts)
    return sums / torch.bincount(owners, minlength=count).clamp(min=1)[:, None]


def cmc_loss(
    aligned: Tensor,
    centres: Tensor,
    own: Tensor,
    rivals: Tensor,
    margin: float,
    weights: tuple[float, float],
    norm: int,
) -> Tensor:
    """w_margin * max(0, margin - D(S, C_other)) + w_centre * D(S, C_own), with D the L1 or L2 distance.

    `rivals` (nodules x centres) marks the centres that contradict a nodule's labels; the hinge is their mean.
    """
    margin_weight, centre_weight = weights
    distances = torch.cdist(aligned, centres, p=norm)
    push = ((margin - distances).relu() * rivals).sum(dim=1) / rivals.sum(dim=1).clamp(min=1)
    pull = distances.gather(1, own[:, None])[:, 0]
    return (margin_weight * push + centre_weight * pull).mean()


def info_nce(aligned: Tensor, texts: Tensor, rivals: Tensor, temperature: float) -> Tensor:
    """Image to text and text to image within a batch. Only `rivals` (nodules x nodules) count as negatives."""
    own = torch.arange(len(aligned), device=aligned.device)
    logits = (aligned @ texts.T / temperature).masked_fill(~rivals & (own[:, None] != own), -torch.inf)
    return (cross_entropy(logits, own) + cross_entropy(logits.T, own)) / 2


def consistency_loss(view_logits: Tensor, present: Tensor) -> Tensor:
    """KL(p || q) + KL(q || p), averaged over each pair of one nodule's views."""
    log_p = view_logits.log_softmax(dim=-1)
    divergence = (log_p.exp()[:, :, None] * (log_p[:, :, None] - log_p[:, None])).sum(dim=-1)
    pairs = (present[:, :, None] & present[:, None]).triu(1)
    return ((divergence + divergence.mT) * pairs).sum() / pairs.sum().clamp(min=1)
