"""Muon (Jordan and others, 2024), which learns more in each step of a short run.
Torch's own takes matrices only and computes in bf16, which most CPUs run slowly; this one is float32."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor


def orthogonalize(matrices: Tensor) -> Tensor:
    """`(..., rows, columns)` with their singular values brought near 1, by five Newton-Schulz steps."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalize(matrices.mT).mT
    x = (matrices / (matrices.norm(dim=(-2, -1), keepdim=True) + 1e-7)).reshape(-1, *matrices.shape[-2:])
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.reshape(matrices.shape)


class Muon(torch.optim.AdamW):
    """Muon for the matrices of linear layers, with AdamW's size of step. AdamW without decay for the rest."""

    def __init__(self, named: Iterable[tuple[str, Tensor]], lr: float, weight_decay: float) -> None:
        groups: dict[bool, list[Tensor]] = {False: [], True: []}
        for name, weight in named:
            groups["weight" in name.rpartition(".")[2] and weight.ndim == 2 and min(weight.shape) >= 32].append(weight)
        rest: dict[str, Any] = {"params": groups[False], "weight_decay": 0.0}
        super().__init__(
            [rest, {"params": groups[True]}], lr, betas=(0.9, 0.98), weight_decay=weight_decay, foreach=True
        )

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        by_shape = defaultdict(list)  # matrices of one shape go together, which saves a GPU most of its launches
        for weight in self.param_groups[1]["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            self._step_matrices(weights, self.param_groups[1]["lr"], self.param_groups[1]["weight_decay"])
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, weights: list[Any], rate: float, decay: float) -> None:
        for weight in weights:
            if not self.state[weight]:  # AdamW's loader expects a step count in every state
                self.state[weight] = {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
        gradients, momenta = [weight.grad for weight in weights], [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 0.1)
        updates = orthogonalize(torch.stack(gradients).lerp_(torch.stack(momenta), 0.9)).contiguous()
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_sub_(weights, updates.unbind(), alpha=0.2 * rate * max(updates.shape[1:]) ** 0.5)
        for weight in weights:
            weight.grad = None  # so that AdamW passes over it
