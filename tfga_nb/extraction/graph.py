"""Let electrodes share evidence with their neighbours and their mirror images."""

import numpy as np
import torch
from torch import Tensor, nn

from tfga_nb.signals.electrodes import Montage


def electrode_graph(montage: Montage, reach_degrees: float = 30.0) -> Tensor:
    """The symmetric `(channels, channels)` adjacency of a montage."""
    directions = montage.directions
    degrees = np.degrees(np.arccos(np.clip(directions @ directions.T, -1, 1)))
    short = np.exp(-((degrees / reach_degrees) ** 2)) * (degrees <= reach_degrees)
    mirror = ((directions * [-1, 1, 1]) @ directions.T).argmax(axis=1)
    long = 0.25 * np.eye(len(directions))[mirror]
    return torch.tensor(np.maximum(short, np.maximum(long, long.T)), dtype=torch.float32)


def normalize_adjacency(adjacency: Tensor) -> Tensor:
    """Scale a symmetric graph so that its largest eigenvalue is 1."""
    inverse_root = adjacency.sum(dim=1, keepdim=True).clamp(min=1e-6).rsqrt()
    return inverse_root * adjacency * inverse_root.T


def norm_and_elu(features: int) -> nn.Sequential:
    """The paper's ε, starting in the straight part of the ELU."""
    norm = nn.BatchNorm2d(features)
    nn.init.constant_(norm.weight, 0.4)
    nn.init.ones_(norm.bias)
    return nn.Sequential(norm, nn.ELU())


class GraphConvolution(nn.Module):
    """Equation 4 on `(batch, features, channels, time)`. The first weight spans `taps` steps of time."""

    def __init__(self, adjacency: Tensor, features: int, taps: int = 3) -> None:
        super().__init__()
        self.adjacency = nn.Parameter(adjacency.clone())
        # No biases: the batch norm that follows each weight would remove them.
        self.first = nn.Conv2d(features, features, (1, taps), bias=False)
        self.second = nn.Conv2d(features, features, 1, bias=False)
        self.inner, self.outer = norm_and_elu(features), norm_and_elu(features)

    def mixing(self) -> Tensor:
        return normalize_adjacency(((self.adjacency + self.adjacency.T) / 2).clamp(min=0))

    def forward(self, view: Tensor) -> Tensor:
        reach = self.first.kernel_size[1] // 2
        padded = torch.cat([view[..., :1]] * reach + [view] + [view[..., -1:]] * reach, dim=-1)  # repeat both ends
        return self.outer(self.second(self.mixing() @ self.inner(self.first(padded))) + view)
