"""The few operations that decide how long MossFormer2 takes, each as its plain definition and as a fast form.

Signals stay `(batch, frames, width)`: byte for byte a channels-last image of one row or column, which has fast kernels.
"""

from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight
from torch.nn.modules.module import _has_any_global_hook

type Operation[**Arguments] = Callable[Arguments, Tensor]


def is_eager() -> bool:
    """False under `torch.compile`, `torch.export` and `torch.func`, which get the plain definitions."""
    return not (torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active())


@cache
def _keep_freed_memory() -> None:
    """glibc keeps freed blocks up to the largest that it has seen, and hands others back to be cleared again."""
    torch.empty(32_000_000, dtype=torch.uint8)


def sped_up_by[**Arguments](fast: Callable[..., Tensor]) -> Callable[[Operation[Arguments]], Operation[Arguments]]:
    """Run `fast` in place of the decorated definition, which stays at hand as `__wrapped__`."""

    def decorate(plain: Operation[Arguments]) -> Operation[Arguments]:
        @wraps(plain)
        def operation(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Tensor:
            if not is_eager():
                return plain(*arguments, **keywords)
            _keep_freed_memory()
            return fast(*arguments, **keywords)

        return operation

    return decorate


def pad_frames(x: Tensor, multiple: int) -> Tensor:
    """Add zeros to the frames of `(..., frames, width)` until they are a multiple of `multiple`."""
    missing = (x.shape[-2] + multiple - 1) // multiple * multiple - x.shape[-2]
    if not torch.compiler.is_exporting() and not missing:  # an exported graph must serve every length
        return x
    return torch.cat([x, x.new_zeros(*x.shape[:-2], missing, x.shape[-1])], dim=-2)  # F.pad would write it all twice


def _filter(x: Tensor, taps: Tensor) -> Tensor:
    # In bf16, oneDNN's kernel for rows never returns if a thread's share is 16 signals. That for columns is safe.
    width, reach = len(taps), taps.shape[1] // 2
    if x.dtype == torch.bfloat16 and (width % 32 or width <= 16 * torch.get_num_threads()):
        column = F.conv2d(x[:, :, None].permute(0, 3, 1, 2), taps[:, None, :, None], padding=(reach, 0), groups=width)
        return column.permute(0, 2, 3, 1).squeeze(2)
    row = F.conv2d(x[:, None].permute(0, 3, 1, 2), taps[:, None, None], padding=(0, reach), groups=width)
    return row.permute(0, 2, 3, 1).squeeze(1)


class _Depthwise(torch.autograd.Function):
    """A CPU filters fastest along a row, but finds the taps' gradient ten times faster along a column."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor) -> Tensor:
        ctx.save_for_backward(x, taps)
        return _filter(x, taps)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, taps = ctx.saved_tensors
        grad, (width, length) = grad.to(x.dtype).contiguous(), taps.shape
        x_column, grad_column = (signal[:, :, None].permute(0, 3, 1, 2) for signal in (x, grad))
        grad_taps = conv2d_weight(x_column, (width, 1, length, 1), grad_column, 1, (length // 2, 0), 1, width)
        return _filter(grad, taps.flip(1)), grad_taps.view_as(taps)


def _fast_depthwise(x: Tensor, taps: Tensor, dilation: int = 1) -> Tensor:
    if dilation == 1:
        return _Depthwise.apply(x, taps.to(x.dtype))
    # Lay `dilation` frames side by side, and neighbours in time are that far apart.
    batch, frames, width = x.shape
    folded = pad_frames(x, dilation).reshape(batch, -1, dilation * width)
    return _fast_depthwise(folded, taps.repeat(dilation, 1)).reshape(batch, -1, width).narrow(1, 0, frames)


@sped_up_by(_fast_depthwise)
def depthwise(x: Tensor, taps: Tensor, dilation: int = 1) -> Tensor:
    """Filter each signal of `(batch, frames, width)` over time with its own row of `(width, odd length)` taps."""
    width, reach = len(taps), dilation * (taps.shape[1] // 2)
    if torch.compiler.is_exporting():  # the same as an image of one row, which ONNX Runtime filters faster
        return F.conv2d(x.mT[:, :, None], taps[:, None, None], None, 1, (0, reach), (1, dilation), width).squeeze(2).mT
    return F.conv1d(x.mT, taps[:, None], padding=reach, dilation=dilation, groups=width).mT


def plus_depthwise(x: Tensor, taps: Tensor) -> Tensor:
    """`x + depthwise(x, taps)` in one pass: adding 1 to the middle tap lets the input through as well."""
    reach = taps.shape[1] // 2
    return depthwise(x, taps + F.pad(taps.new_ones(1), (reach, reach)))


def random_taps(width: int, length: int) -> nn.Parameter:
    """Taps as torch starts a convolution."""
    return nn.Parameter(torch.empty(width, length).uniform_(-1, 1) / length**0.5)


def _fast_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # A CPU hands 1×1 convolutions to another library, which is up to twice as fast and takes longer to start.
    if x.ndim != 3 or not x.is_cpu or x.numel() * len(weight) < 10_000_000:
        return F.linear(x, weight, bias)
    return F.conv2d(x[:, None].permute(0, 3, 1, 2), weight[..., None, None], bias).permute(0, 2, 3, 1).squeeze(1)


@sped_up_by(_fast_linear)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.linear(x, weight, bias)


class Linear(nn.Linear):
    """`nn.Linear`, faster on long signals."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class _PReLU(torch.autograd.Function):
    """Torch's own backward pass takes five times as long."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(x, slope)
        return F.prelu(x.reshape(-1, x.shape[-1]), slope).view_as(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, slope = ctx.saved_tensors
        grad = grad.to(x.dtype)  # under mixed precision the two can differ
        where_positive = torch.ops.aten.threshold_backward(grad, x, 0)
        return where_positive.lerp_(grad, slope), x.clamp(max=0).mul_(grad).sum_to_size(slope.shape)


@sped_up_by(_PReLU.apply)
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    return F.prelu(x.reshape(-1, x.shape[-1]), slope).reshape(x.shape)


class PReLU(nn.Module):
    """Multiply negative values by a learned slope: one for each of the last axis's `width` signals, or one for all."""

    def __init__(self, width: int = 1) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.full((width,), 0.25))

    def forward(self, x: Tensor) -> Tensor:
        return prelu(x, self.slope.to(x.dtype))


def _fast_instance_norm(x: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
    def one(clip: Tensor) -> Tensor:  # batch norm, with a clip's frames as its batch
        return torch.batch_norm(clip, gain, offset, None, None, True, 0.0, 1e-5, False)

    if not x.is_cpu:  # where a call for each clip would cost more than it saves
        return instance_norm.__wrapped__(x, gain, offset)  # type: ignore[attr-defined]
    return one(x.squeeze(0))[None] if len(x) == 1 else torch.stack([one(clip) for clip in x.unbind()])


@sped_up_by(_fast_instance_norm)
def instance_norm(x: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
    centred = x - x.mean(dim=1, keepdim=True)
    return centred * (gain * ((centred * centred).mean(dim=1, keepdim=True) + 1e-5).rsqrt()) + offset


class InstanceNorm(nn.Module):
    """Give each signal of `(batch, frames, width)` zero mean and unit variance over time, then a gain and an offset."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain, self.offset = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        return instance_norm(x, self.gain, self.offset)


MASK_STARTS = 1 << 20


@lru_cache(maxsize=8)
def _mask_row(length: int, probability: float, dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):  # the row outlives this call, and training may save it
        kept = torch.rand(length, generator=torch.Generator().manual_seed(0)) >= probability
        return kept.to(dtype) / (1 - probability)


def _fast_dropout(x: Tensor, probability: float) -> Tensor:
    # A CPU takes longer to draw a mask than to filter the signal, so masks are stretches of one long random row.
    if not x.is_cpu or probability == 1:
        return F.dropout(x, probability)
    row = _mask_row(1 << (x.numel() + MASK_STARTS).bit_length(), probability, x.dtype)
    return x * row.narrow(0, int(torch.randint(MASK_STARTS, ())), x.numel()).view(x.shape)


@sped_up_by(_fast_dropout)
def dropout(x: Tensor, probability: float) -> Tensor:
    return F.dropout(x, probability)


class Dropout(nn.Dropout):
    """`nn.Dropout`, faster on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training and self.p else input


def has_hooks(model: nn.Module) -> bool:
    kinds = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
    return bool(_has_any_global_hook()) or any(getattr(layer, kind) for layer in model.modules() for kind in kinds)


class Stack(nn.Sequential):
    """`nn.Sequential` for layers that treat each clip of a batch alone.

    Without gradients a CPU takes a few thousand frames at a time, which stay in its cache. A hook gets the whole batch.
    """

    def forward(self, input: Tensor) -> Tensor:
        whole = not is_eager() or torch.is_grad_enabled() or not input.is_cpu or len(input) == 1
        if whole or has_hooks(self):
            return super().forward(input)
        return torch.cat([nn.Sequential.forward(self, part) for part in input.split(max(4_000 // input.shape[1], 1))])
