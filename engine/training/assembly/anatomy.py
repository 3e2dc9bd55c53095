"""The network that tells plane and side, from scratch on small pictures of labelled scans."""

import torch
from torch import Tensor
from torch.nn import functional

from engine.assembly.anatomy import MIRRORED, NETWORK, standardised
from engine.training.assembly.fitting import Twin

STORED = 80, 120  # a little larger than the network's input, to crop from
_BATCH = 32


def train_anatomy(pictures: Tensor, classes: Tensor, steps: int = 2000) -> Twin:
    twin, truths = Twin(NETWORK), functional.one_hot(classes, NETWORK.outputs).float()

    def loss() -> Tensor:
        chosen, mirror = torch.randint(len(pictures), (_BATCH,)), torch.rand(_BATCH) < 0.5
        batch = _varied(pictures[chosen], mirror)
        truth = torch.where(mirror[:, None], truths[chosen][:, MIRRORED], truths[chosen])
        share, other = 1 - 0.5 * float(torch.rand(())) ** 2, torch.randperm(_BATCH)  # mixup
        output = twin(share * batch + (1 - share) * batch[other])
        return functional.cross_entropy(output, share * truth + (1 - share) * truth[other])

    twin.fit(loss, steps, decay=0.1)
    return twin


def _varied(pictures: Tensor, mirror: Tensor) -> Tensor:
    """Another depth, width, tilt and grey map."""

    def between(low: float, high: float) -> Tensor:
        return torch.empty(len(pictures)).uniform_(low, high)

    across, down = between(0.72, 1.08), between(0.65, 1.15)
    rows = (
        (across * (1 - 2 * mirror.float()), between(-0.08, 0.08), between(-1, 1) * (1.08 - across)),
        (between(-0.15, 0.15), down, down - 1 + between(-0.08, 0.12)),
    )
    matrices = torch.stack([torch.stack(row, 1) for row in rows], 1)
    grid = functional.affine_grid(matrices, [len(pictures), *NETWORK.inputs], align_corners=False)
    warped = functional.grid_sample(pictures[:, None], grid, align_corners=False)
    return torch.from_numpy(standardised((warped ** between(-0.45, 0.45).exp()[:, None, None, None]).numpy()))
