"""Stack the two modules, and end in a mask."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfga_nb.base.kernels import InstanceNorm, Linear, PReLU, Stack, depthwise, random_taps
from tfga_nb.extraction.mossformer_attention import ConvUnit, MossFormerAttention, position_code
from tfga_nb.extraction.sizes import StackSizes


class DilatedFSMN(nn.Module):
    """Add to each frame of `(batch, frames, width)` a memory of the frames around it."""

    def __init__(self, width: int, taps: int) -> None:
        super().__init__()
        self.project = nn.Sequential(Linear(width, width), nn.ReLU(), Linear(width, width, bias=False))
        self.near_taps, self.far_taps = random_taps(width, taps), random_taps(2 * width, taps)
        self.after_near = nn.Sequential(InstanceNorm(width), PReLU(width))
        self.after_far = nn.Sequential(InstanceNorm(width), PReLU(width))

    def forward(self, u: Tensor) -> Tensor:
        projected = self.project(u)
        near = self.after_near(depthwise(projected, self.near_taps))
        sources = zip((near, projected), self.far_taps.chunk(2), strict=True)
        far = [torch.add(*depthwise(source, taps, dilation=2).chunk(2, dim=-1)) for source, taps in sources]
        return u + self.after_far(torch.cat(far, dim=-1))


class RecurrentModule(nn.Module):
    """MossFormer2's RNN-free recurrent module on `(batch, frames, width)`."""

    def __init__(self, width: int, memory_width: int, taps: int, dropout: float) -> None:
        super().__init__()
        self.enter = nn.Sequential(Linear(width, memory_width), PReLU(), nn.LayerNorm(memory_width))
        self.to_u = ConvUnit(memory_width, memory_width, dropout, layer_norm=True)
        self.to_v = ConvUnit(memory_width, memory_width, dropout, layer_norm=True)
        self.memory = DilatedFSMN(memory_width, taps)
        self.leave = nn.Sequential(nn.LayerNorm(memory_width), Linear(memory_width, width))

    def forward(self, x: Tensor) -> Tensor:
        inner = self.enter(x)
        return x + self.leave(inner + self.to_v(inner) * self.memory(self.to_u(inner)))


def mossformer2_stack(sizes: StackSizes) -> nn.Sequential:
    """Attention and memory in turn, on `(batch, frames, width)`."""
    modules: list[nn.Module] = []
    for _ in range(sizes.blocks):
        modules.append(MossFormerAttention(sizes.width, sizes.key_size, sizes.chunk, sizes.dropout))
        modules.append(RecurrentModule(sizes.width, sizes.memory_width, sizes.memory_taps, sizes.dropout))
    return Stack(*modules)


class GlobalNorm(nn.Module):
    """Normalise `(batch, frames, width)` over frames and width together."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain, self.offset = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.mean(dim=(1, 2), keepdim=True)
        inverse_spread = ((centred * centred).mean(dim=(1, 2), keepdim=True) + 1e-8).rsqrt()
        return torch.addcmul(self.offset, centred, self.gain * inverse_spread)


class MossFormer2(nn.Module):
    """A separator: from `(batch, frames, width)` to the same shape."""

    def __init__(self, sizes: StackSizes) -> None:
        super().__init__()
        width = sizes.width
        self.position_scale = nn.Parameter(torch.tensor(0.1))
        self.stack = mossformer2_stack(sizes)
        self.norm = nn.Sequential(nn.LayerNorm(width), GlobalNorm(width))
        self.to_gate = nn.Sequential(PReLU(), nn.Linear(width, width), nn.Linear(width, 2 * width))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.position_scale.to(x.dtype) * position_code(x)
        content, gate = self.to_gate(x + self.norm(self.stack(x))).chunk(2, dim=-1)
        return content.tanh() * gate.sigmoid()


class MaskHead(nn.Linear):
    """From a separator's `(batch, frames, width)` to a non-negative mask."""

    def __init__(self, width: int, bands: int, sigmoid: bool = False) -> None:
        super().__init__(width, bands)
        self.sigmoid = sigmoid
        nn.init.normal_(self.weight, std=0.2 / width**0.5)
        nn.init.constant_(self.bias, 0 if sigmoid else 0.5)

    def forward(self, input: Tensor) -> Tensor:
        return (torch.sigmoid if self.sigmoid else F.relu)(super().forward(input))
