"""How strong is each brain rhythm at each electrode?"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

BANDS_HZ = {"delta": (0, 4), "theta": (4, 8), "alpha": (8, 12), "beta": (12, 30), "gamma": (30, 50)}


class BandFeatures(nn.Module):
    """PSD and DE of `(..., samples)`, each `(..., 5)`. A band includes its upper edge and not its lower."""

    basis: Tensor
    membership: Tensor

    def __init__(self, rate_hz: int) -> None:
        super().__init__()
        if rate_hz < 64:
            raise ValueError(f"EEG at {rate_hz} Hz has no gamma band; use 64 Hz or more.")
        self.frame = rate_hz
        hertz = torch.arange(1, min(51, (rate_hz + 1) // 2))
        window = torch.hann_window(self.frame, dtype=torch.float64)
        angles = 2 * math.pi * torch.outer(torch.arange(self.frame).double(), hertz) / rate_hz
        scale = window[:, None] * (2 / (rate_hz * window.square().sum())).sqrt()
        self.register_buffer("basis", (scale * torch.cat([angles.cos(), angles.sin()], 1)).float(), persistent=False)
        membership = torch.stack([(hertz > low) & (hertz <= high) for low, high in BANDS_HZ.values()], dim=1)
        self.register_buffer("membership", membership.repeat(2, 1).float(), persistent=False)

    def forward(self, eeg: Tensor) -> tuple[Tensor, Tensor]:
        eeg = F.pad(eeg, (0, torch.sym_max(self.frame - eeg.shape[-1], 0)))
        frames = eeg.unfold(-1, self.frame, self.frame // 2).contiguous()
        variance = (frames @ self.basis).square() @ self.membership
        psd = variance.mean(dim=-2) / (self.membership.sum(dim=0) / 2)
        entropy = 0.5 * torch.log(2 * math.pi * math.e * variance + 1e-8)
        return psd, entropy.mean(dim=-2)
