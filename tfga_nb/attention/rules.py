"""Four ways to turn noisy margins into a steady decision."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class Decision(NamedTuple):
    """Each is `(batch, windows)` for a sequence, and `(batch,)` for a step."""

    smoothed: Tensor
    gate: Tensor
    switch: Tensor


def ungated(smoothed: Tensor, gate: float = 0) -> Decision:
    return Decision(smoothed, torch.full_like(smoothed, gate), torch.zeros_like(smoothed))


class Rule(nn.Module):
    """Decides from `(batch, windows)` margins and, if it reads them, `(batch, windows, size)` embeddings."""

    def step(self, margin: Tensor, embedding: Tensor | None = None, state: Any = None) -> tuple[Decision, Any]:
        """One window. The state starts as None."""
        raise NotImplementedError

    def forward(self, margins: Tensor, embeddings: Tensor | None = None) -> Decision:
        decisions, state = [], None
        for index, margin in enumerate(margins.unbind(dim=1)):
            decision, state = self.step(margin, None if embeddings is None else embeddings[:, index], state)
            decisions.append(decision)
        return Decision(*(torch.stack(values, dim=1) for values in zip(*decisions, strict=True)))


class WD(Rule):
    """Each window alone."""

    def step(self, margin: Tensor, embedding: Tensor | None = None, state: Any = None) -> tuple[Decision, Any]:
        return ungated(margin), None


class PBD(Rule):
    """Switch after `persistence` windows in a row favour the other talker."""

    def __init__(self, persistence: int = 3) -> None:
        super().__init__()
        self.persistence = persistence

    def step(self, margin: Tensor, embedding: Tensor | None = None, state: Any = None) -> tuple[Decision, Any]:
        side, against = (torch.where(margin > 0, 1.0, -1.0), 0) if state is None else state
        against = (against + 1) * (margin * side < 0)
        side = torch.where(against >= self.persistence, -side, side)
        return ungated(side), (side, against % self.persistence)


class EBD(Rule):
    """An exponential moving average of the margins."""

    def __init__(self, gate: float = 0.85) -> None:
        super().__init__()
        self.gate = gate

    def step(self, margin: Tensor, embedding: Tensor | None = None, state: Any = None) -> tuple[Decision, Any]:
        smoothed = self.gate * (0 if state is None else state) + (1 - self.gate) * margin
        return ungated(smoothed, self.gate), smoothed


class HMM(Rule):
    """The causal two-state hidden Markov model. `smoothed` is the log-odds of the second talker."""

    def __init__(self, evidence_scale: float = 1.0, switch_probability: float = 0.03) -> None:
        super().__init__()
        self.evidence_scale, self.switch_probability = evidence_scale, switch_probability

    def step(self, margin: Tensor, embedding: Tensor | None = None, state: Any = None) -> tuple[Decision, Any]:
        # The formula above, in a form that cannot overflow.
        carried = 0 if state is None else 2 * torch.atanh((1 - 2 * self.switch_probability) * torch.tanh(state / 2))
        log_odds = self.evidence_scale * margin + carried
        return ungated(log_odds), log_odds


class OfflineHMM(HMM):
    """The same model with hindsight. It has no step-by-step form."""

    def forward(self, margins: Tensor, embeddings: Tensor | None = None) -> Decision:
        causal = HMM(self.evidence_scale, self.switch_probability)
        past, future = causal(margins).smoothed, causal(margins.flip(1)).smoothed.flip(1)
        return ungated(past + future - self.evidence_scale * margins)

    def step(self, margin: Tensor, embedding: Tensor | None = None, state: Any = None) -> tuple[Decision, Any]:
        raise ValueError("The offline model needs the whole sequence; use HMM for one step at a time.")
