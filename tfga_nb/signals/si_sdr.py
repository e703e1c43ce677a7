"""One number for how much of an estimate is the wanted talker."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor


def si_sdr(estimate: Tensor | ArrayLike, reference: Tensor | ArrayLike) -> Tensor:
    """SI-SDR in dB along the last axis, from -80 to 80. A silent estimate or reference scores -80."""
    estimate, reference = torch.as_tensor(estimate), torch.as_tensor(reference)
    if estimate.shape[-1] != reference.shape[-1]:
        raise ValueError(f"The estimate has {estimate.shape[-1]} samples and the reference {reference.shape[-1]}.")
    estimate, reference = _unit_length(estimate), _unit_length(reference)
    alpha = (estimate * reference).sum(dim=-1, keepdim=True)
    distortion = (alpha * reference - estimate).square().sum(dim=-1)
    distortion = torch.where(alpha[..., 0] == 0, 1.0, distortion)
    return 10 * torch.log10((alpha[..., 0].square() + 1e-8) / (distortion + 1e-8))


def _unit_length(signal: Tensor) -> Tensor:
    """With both signals at length 1, one small constant guards the ratio at every level."""
    signal = signal if signal.dtype == torch.float64 else signal.float()
    return signal / torch.linalg.vector_norm(signal, dim=-1, keepdim=True).clamp(min=1e-12)


def si_sdr_loss(estimate: Tensor, reference: Tensor) -> Tensor:
    """The paper's training loss: the negative SI-SDR, averaged over the batch."""
    return -si_sdr(estimate, reference).mean()
