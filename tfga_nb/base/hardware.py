"""Which device to use, and whether 16-bit arithmetic pays on it."""

import logging
import os
import re
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

log = logging.getLogger(__name__)


def best_device() -> torch.device:
    """What `--device` or `TFGA_DEVICE` names; by default a CUDA GPU that works, or else the CPU."""
    return _working_device(os.environ.get("TFGA_DEVICE", "auto").strip().lower())


@cache
def _working_device(name: str) -> torch.device:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError(f"There is no device {name!r}; choose auto, cpu, cuda, or a GPU by its number, as in cuda:1.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    device = torch.device("cuda" if name == "auto" else name)
    # Each process of a run tries its own GPU. One that this torch was not built for fails only at its first kernel.
    own = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0) % max(torch.cuda.device_count(), 1)
    try:
        torch.ones(1, device=f"cuda:{own if device.index is None else device.index}").add(1).item()
    except (RuntimeError, AssertionError) as error:
        reason = f"This torch cannot use the GPU ({str(error).strip().splitlines()[0]})"
        if name != "auto":
            raise ValueError(f"{reason}; install a build that can, or use --device cpu.") from error
        log.warning("%s, so the CPU does the work.", reason)
        return torch.device("cpu")
    return device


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
            if not torch.is_tensor(output := (model.eval() if in_training else model)(*copies)):
                raise ValueError(f"The model returned a {type(output).__name__}; it must return one tensor.")
            return output.float().cpu().numpy()
    finally:
        for part in in_training:
            part.training = True
