"""Spectra that look far back and hardly ahead (Mauler and Martin, 2007), at any audio rate.

A frame is a whole number of hops of 8 ms, so its bins lie at the same frequencies whatever the rate.
"""

import numpy as np
import torch
from torch import Tensor

from tfga_nb.signals.audio import Array

FRAME_HOP_SECONDS = 0.008


def hop_samples(rate_hz: int) -> int:
    return round(FRAME_HOP_SECONDS * rate_hz)


def _rise(samples: int, device: torch.device) -> Tensor:
    return torch.sin(torch.pi / 2 * (torch.arange(samples, device=device) + 0.5) / samples)


def lopsided_window(hop: int, hops: int, device: torch.device) -> Tensor:
    """It rises slowly over all hops but the last, and falls within that."""
    return torch.cat([_rise((hops - 1) * hop, device), _rise(hop, device).flip(0)])


def synthesis_window(hop: int, hops: int, device: torch.device) -> Tensor:
    """For a frame's last two hops. With the lopsided window it makes a Hann window, whose halves add up to one."""
    rise = _rise(hop, device)
    return torch.cat([rise, rise.flip(0)]).square() / lopsided_window(hop, hops, device)[-2 * hop :]


def spectra_of(audio: Tensor, window: Tensor, hop: int) -> Tensor:
    """`(..., frames, bins)`: a frame for each hop of `(..., samples)` at which a whole window ends."""
    return torch.fft.rfft(audio.unfold(-1, len(window), hop) * window)


def audio_of(spectra: Tensor, window: Tensor, tail: Tensor) -> tuple[Tensor, Tensor]:
    """A hop of audio for each frame, one hop late, and the `(..., 1, hop)` tail that the next call needs."""
    early, late = (torch.fft.irfft(spectra)[..., -len(window) :] * window).chunk(2, dim=-1)
    return (early + torch.cat([tail, late[..., :-1, :]], dim=-2)).flatten(-2), late[..., -1:, :]


class Late:
    """Delays blocks of `(*shape, samples)` by so many samples."""

    def __init__(self, samples: int, *shape: int) -> None:
        self.held = np.zeros((*shape, samples), np.float32)

    def __call__(self, block: Array) -> Array:
        output, self.held = np.split(np.concatenate([self.held, block], axis=-1), [block.shape[-1]], axis=-1)
        return output
