"""The paper's rival separators: the TCN (Luo and Mesgarani, 2019) and the DPRNN (Luo, Chen and Yoshioka, 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfga_nb.base.kernels import PReLU, depthwise, pad_frames, random_taps
from tfga_nb.extraction.mossformer2 import GlobalNorm
from tfga_nb.extraction.sizes import StackSizes


class DilatedBlock(nn.Module):
    """One residual block on `(batch, frames, width)`."""

    def __init__(self, width: int, hidden: int, dilation: int = 1) -> None:
        super().__init__()
        self.widen = nn.Sequential(nn.Linear(width, hidden), PReLU(), GlobalNorm(hidden))
        self.taps, self.dilation = random_taps(hidden, 3), dilation
        self.narrow = nn.Sequential(PReLU(), GlobalNorm(hidden), nn.Linear(hidden, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.narrow(depthwise(self.widen(x), self.taps, self.dilation))


def tcn(sizes: StackSizes) -> nn.Sequential:
    """`blocks` blocks, whose dilation doubles up to `chunk` and then starts again."""
    dilations = [2 ** (block % sizes.chunk.bit_length()) for block in range(sizes.blocks)]
    blocks = [DilatedBlock(sizes.width, sizes.memory_width, dilation) for dilation in dilations]
    return nn.Sequential(*blocks, GlobalNorm(sizes.width), PReLU())


class RecurrentPath(nn.Module):
    """Read `(batch, rows, columns, width)` along the columns, both ways, and return it with the two axes exchanged."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, hidden, batch_first=True, bidirectional=True)
        self.narrow, self.norm = nn.Linear(2 * hidden, width), GlobalNorm(width)

    def forward(self, table: Tensor) -> Tensor:
        read = self.narrow(self.lstm(table.flatten(0, 1))[0]).reshape(len(table), -1, table.shape[-1])
        return (table + self.norm(read).view(table.shape)).transpose(1, 2)


class DPRNN(nn.Module):
    """`blocks` pairs of paths over chunks of `chunk` frames, on `(batch, frames, width)`."""

    def __init__(self, sizes: StackSizes) -> None:
        super().__init__()
        self.hop = sizes.chunk // 2
        self.paths = nn.Sequential(*(RecurrentPath(sizes.width, sizes.memory_width) for _ in range(2 * sizes.blocks)))
        self.finish = nn.Sequential(GlobalNorm(sizes.width), PReLU())

    def forward(self, x: Tensor) -> Tensor:
        halves = F.pad(pad_frames(x, self.hop), (0, 0, self.hop, self.hop)).unflatten(1, (-1, self.hop))
        early, late = self.paths(torch.cat([halves[:, :-1], halves[:, 1:]], dim=2)).chunk(2, dim=2)
        return self.finish((late[:, :-1] + early[:, 1:]).flatten(1, 2).narrow(1, 0, x.shape[1]))
