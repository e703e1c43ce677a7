"""Pearson's r."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F


def pearson(first: Tensor | ArrayLike, second: Tensor | ArrayLike) -> Tensor:
    """The correlation along the last axis, in float32 or better; 0 where either signal is constant."""

    def standardised(values: Tensor | ArrayLike) -> Tensor:
        signal = torch.as_tensor(values)
        signal = signal.to(torch.promote_types(signal.dtype, torch.float32))
        return F.normalize(signal - signal.mean(dim=-1, keepdim=True), dim=-1)

    return (standardised(first) * standardised(second)).sum(dim=-1)
