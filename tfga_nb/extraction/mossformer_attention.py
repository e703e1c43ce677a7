"""Look closely at nearby frames, and cheaply at all of them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfga_nb.base.kernels import Dropout, Linear, pad_frames, plus_depthwise, random_taps


def scale_norm(x: Tensor, gain: Tensor) -> Tensor:
    """Scale each frame of `(..., width)` to a root mean square of `gain`."""
    mean_square = torch.linalg.vecdot(x, x)[..., None] / x.shape[-1]
    return x * (gain * mean_square.clamp(min=1e-10).rsqrt()).to(x.dtype)


class ConvUnit(nn.Module):
    """The paper's ConvM: norm, linear layer, SiLU, and a short filter over time that is added to its own input."""

    def __init__(self, width_in: int, width_out: int, dropout: float, layer_norm: bool = False) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width_in if layer_norm else 1))
        self.offset = nn.Parameter(torch.zeros(width_in)) if layer_norm else None
        self.linear = Linear(width_in, width_out)
        self.taps = random_taps(width_out, 17)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        x = scale_norm(x, self.gain) if self.offset is None else F.layer_norm(x, x.shape[-1:], self.gain, self.offset)
        return self.dropout(plus_depthwise(F.silu(self.linear(x)), self.taps))


def position_angles(frames: int, pairs: int, device: torch.device) -> Tensor:
    """`(frames, pairs)`: angles that turn from once in 6 frames down to once in about 60,000."""
    speeds = 10_000 ** (-torch.arange(pairs, device=device) / pairs)
    return torch.arange(frames, device=device)[:, None] * speeds


def position_code(x: Tensor) -> Tensor:
    """`(frames, width)`: the sines and cosines of those angles, to add to `(batch, frames, width)`."""
    angles = position_angles(x.shape[1], x.shape[2] // 2, x.device)
    return torch.cat([angles.sin(), angles.cos()], dim=-1).to(x.dtype)


def rotate(x: Tensor, pairs: int = 16) -> Tensor:
    """Rotate features `i` and `i + pairs` of `(..., frames, width)` by each frame's angle."""
    angles = position_angles(x.shape[-2], pairs, x.device)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    first, second, rest = x.split([pairs, pairs, x.shape[-1] - 2 * pairs], dim=-1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin, rest], dim=-1)


def local_attention(queries: Tensor, keys: Tensor, values: Tensor, chunk: int, dropout: nn.Module) -> Tensor:
    """Within each `chunk` frames of `(batch, frames, width)`: ReLU(Q Kᵀ / chunk)² V."""
    frames = values.shape[1]
    queries, keys, values = (pad_frames(x, chunk).unflatten(1, (-1, chunk)) for x in (queries / chunk, keys, values))
    matches = F.relu(queries @ keys.mT)
    return (dropout(matches * matches) @ values).flatten(1, 2).narrow(1, 0, frames)


def global_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Over all the frames of `(batch, frames, width)`: Q (Kᵀ V) / frames."""
    return queries @ (keys.mT @ values / values.shape[1])


class MossFormerAttention(nn.Module):
    """Gated local and global attention on `(batch, frames, width)`."""

    def __init__(self, width: int, key_size: int, chunk: int, dropout: float) -> None:
        super().__init__()
        self.chunk = chunk
        self.to_values = ConvUnit(width, 4 * width, dropout)
        self.to_shared = ConvUnit(width, key_size, dropout)
        self.scales = nn.Parameter(0.02 * torch.randn(4, 1, 1, key_size))
        self.shifts = nn.Parameter(torch.zeros(4, 1, 1, key_size))
        self.dropout = Dropout(dropout)
        self.to_output = ConvUnit(2 * width, width, dropout)

    def forward(self, x: Tensor) -> Tensor:
        delayed, current = x.chunk(2, dim=-1)
        shifted = torch.cat([F.pad(delayed, (0, 0, 1, -1)), current], dim=-1)
        values, shared = self.to_values(shifted), self.to_shared(shifted)
        copies = torch.addcmul(self.shifts.to(shared.dtype), shared, self.scales.to(shared.dtype))
        local_query, global_query, local_key, global_key = rotate(copies, min(16, shared.shape[-1] // 2))
        nearby = local_attention(local_query, local_key, values, self.chunk, self.dropout)
        attended = nearby + global_attention(global_query, global_key, values)
        (v, u), (attended_v, attended_u) = values.chunk(2, dim=-1), attended.chunk(2, dim=-1)
        return x + self.to_output(attended_u * v * torch.sigmoid(attended_v * u))
