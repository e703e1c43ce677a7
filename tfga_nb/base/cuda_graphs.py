"""Replay a loss and its gradients as a CUDA graph. A plain step on a GPU spends most of its time launching kernels.

The optimiser, clipping, checkpoints and the exchange between GPUs stay outside, and see an ordinary loss.
"""

import logging
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

log = logging.getLogger(__name__)

MOST_SHAPES = 8  # of batch; each recording keeps the memory of its step


def replays_steps(device: torch.device) -> bool:
    return device.type == "cuda"


def record[Result](work: Callable[[], Result]) -> Callable[[], Result]:
    """A function that repeats the kernels of `work`, on the same tensors, and returns its refreshed result."""
    stream, graph, mode = torch.cuda.Stream(), torch.cuda.CUDAGraph(), torch.cuda.get_sync_debug_mode()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        work()  # libraries set themselves up in their first call
        try:
            torch.cuda.set_sync_debug_mode("error")  # a wait for the GPU is safer to find here than while recording
            work()
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        result = work()

    def replay() -> Result:
        graph.replay()
        return result

    return replay


class _WithGradients(torch.autograd.Function):
    """A loss whose gradients for `weights` are known already."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: list[Tensor], *weights: Tensor) -> Tensor:
        ctx.gradients = gradients
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *torch._foreach_mul(ctx.gradients, scale)


class RecordedLoss:
    """`loss(model, batch, progress)`, recorded once for each shape of batch. Python in it runs only while it records.

    It records on a twin of the model, whose weights no earlier step or wrapper has tied to another stream.
    """

    def __init__(self, model: nn.Module, loss: Callable[[Any, Any, Any], Tensor]) -> None:
        self.model, self.loss, self.failed = model, loss, False
        self.twin = deepcopy(model, {id(buffer): buffer for buffer in model.buffers()})
        for layer in self.twin.modules():
            if isinstance(layer, nn.RNNBase):
                layer.flatten_parameters()
        self.weights, self.copies = (
            [weight for weight in one.parameters() if weight.requires_grad] for one in (model, self.twin)
        )
        self.progress = torch.zeros((), device=self.weights[0].device)
        self.recordings: dict[Any, tuple[Sequence[Tensor], Callable[[], Any]]] = {}

    def __call__(self, batch: Sequence[Tensor], progress: float) -> Tensor:
        shapes = tuple(part.shape for part in batch)
        with torch.no_grad():
            torch._foreach_copy_([*self.copies], [*self.weights])
        if shapes not in self.recordings and not self.failed and len(self.recordings) < MOST_SHAPES:
            self._try_to_record(shapes, deepcopy(batch))
        if shapes not in self.recordings:
            return self.loss(self.model, batch, progress)
        inputs, replay = self.recordings[shapes]
        torch._foreach_copy_(list(inputs), list(batch))
        self.progress.fill_(progress)
        loss, gradients = replay()
        used = [place for place, gradient in enumerate(gradients) if gradient is not None]
        return _WithGradients.apply(loss, [gradients[at] for at in used], *(self.weights[at] for at in used))

    def _try_to_record(self, shapes: Any, inputs: Sequence[Tensor]) -> None:
        device = self.progress.device
        mixed = torch.is_autocast_enabled(device.type)

        def work() -> tuple[Tensor, Any]:
            with torch.autocast(device.type, enabled=mixed, cache_enabled=False):  # a cached cast would go stale
                loss = self.loss(self.twin, inputs, self.progress)
            with torch.autocast(device.type, enabled=False):
                return loss.detach(), torch.autograd.grad(loss, self.copies, allow_unused=True)

        statistics = [buffer.clone() for buffer in self.model.buffers()]
        try:
            with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
                self.recordings[shapes] = inputs, record(work)
        except RuntimeError as error:
            self.failed = True
            reason = str(error).strip().splitlines()[0]
            log.warning("The step could not be recorded as a CUDA graph (%s), so training takes plain steps.", reason)
        for buffer, before in zip(self.model.buffers(), statistics, strict=True):  # the trial runs were no steps
            buffer.copy_(before)
