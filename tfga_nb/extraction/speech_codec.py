"""Take a waveform apart into numbers that a mask can sort, and put it together again."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def fourier_filters(count: int, kernel: int) -> Tensor:
    """`(count, kernel)`: cosines, then sines, whose transpose undoes them if `count >= kernel`."""
    time, frequencies = torch.arange(kernel).double() + 0.5, (torch.arange(count // 2).double() + 0.5) / count
    angles = 2 * math.pi * torch.outer(frequencies, time)
    taper = torch.sin(math.pi * time / kernel) * (2 / count) ** 0.5
    return (taper * torch.cat([angles.cos(), angles.sin()])).float()


class SpeechCodec(nn.Module):
    """Between `(batch, samples)` and non-negative `(batch, frames, filters)`."""

    def __init__(self, filters: int, kernel: int) -> None:
        super().__init__()
        if kernel % 2 or filters % 4:
            raise ValueError("The speech kernel must be even, and the number of filters a multiple of 4.")
        self.stride = kernel // 2
        self.analysis = nn.Parameter(fourier_filters(filters // 2, kernel))
        self.synthesis = nn.Parameter(fourier_filters(filters // 2, kernel))

    def encode(self, audio: Tensor) -> Tensor:
        # Padded so that frame i is centred on sample i * stride, and every sample lies in two frames.
        halves = (audio.shape[-1] + self.stride - 1) // self.stride + 2
        padded = F.pad(audio, (self.stride, (halves - 1) * self.stride - audio.shape[-1]))
        blocks = padded.unflatten(-1, (halves, self.stride))
        outputs = torch.cat([blocks[..., :-1, :], blocks[..., 1:, :]], dim=-1) @ self.analysis.T
        return torch.cat([outputs, -outputs], dim=-1).relu_()

    def decode(self, encoded: Tensor, samples: int) -> Tensor:
        positive, negative = encoded.chunk(2, dim=-1)
        early, late = ((positive - negative) @ self.synthesis).chunk(2, dim=-1)
        return (late[..., :-1, :] + early[..., 1:, :]).flatten(-2).narrow(-1, 0, samples)


def band_strengths(encoded: Tensor, filters_per_band: int) -> Tensor:
    """`(batch, frames, bands)`: how strong each band is, whatever its phase."""
    by_band = encoded.unflatten(-1, (filters_per_band, -1))
    return ((by_band * by_band).sum(dim=-2) + 1e-12).sqrt()


def apply_mask(encoded: Tensor, mask: Tensor) -> Tensor:
    """Scale the filters of `(..., frames, filters)` by their band's entry in `(..., frames, bands)`."""
    return (encoded.unflatten(-1, (-1, mask.shape[-1])) * mask[..., None, :]).flatten(-2)
