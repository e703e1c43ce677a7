"""Muon (Jordan and others, 2024), which learns more in each step of a short run.
Torch's own takes matrices only and computes in bf16, which most CPUs run slowly; this one is float32."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor


def orthogonalize(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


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
        group = self.param_groups[1]
        with torch.no_grad():
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                # AdamW's loader expects a step count in every state.
                state = self.state[weight]
                state.setdefault("step", torch.zeros(()))
                momentum = state.setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.1)
                update = orthogonalize(weight.grad.lerp(momentum, 0.9))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=0.2 * group["lr"] * max(weight.shape) ** 0.5)
                weight.grad = None  # so that AdamW passes over it
        super().step()
        return loss
