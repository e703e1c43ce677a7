"""Which device to use, and whether 16-bit arithmetic pays on it."""

from contextlib import AbstractContextManager

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def gains_from_bf16(device: torch.device) -> bool:
    """Whether `device` has arithmetic units for bf16. Others emulate it, more slowly than they run float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fastest_precision(device: torch.device) -> AbstractContextManager[object]:
    """A context that computes in bf16 where that is faster, and in float32 elsewhere."""
    return torch.autocast(device.type, torch.bfloat16, enabled=gains_from_bf16(device))


def leave_cores_to_torch() -> AbstractContextManager[object]:
    """A context in which numpy uses one thread. Its idle threads spin, and halve the speed of torch beside them."""
    return threadpool_limits(1, "blas")


def infer(model: torch.nn.Module, *inputs: ArrayLike | torch.Tensor) -> NDArray[np.float32]:
    """Run `model` on arrays where its weights are, in evaluation mode and at the fastest precision."""
    device = next(model.parameters(), torch.zeros(0)).device
    in_training = [part for part in model.modules() if part.training]
    try:
        with torch.inference_mode(), fastest_precision(device):
            copies = (torch.asarray(one, device=device, copy=True) for one in inputs)  # the model may write to them
            return (model.eval() if in_training else model)(*copies).float().cpu().numpy()
    finally:
        for part in in_training:
            part.training = True
