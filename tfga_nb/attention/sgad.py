"""A moving average that knows when to forget."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfga_nb.attention.margins import Evidence, stamps
from tfga_nb.attention.rules import Decision, Rule

CACHE_WINDOWS, KEY_SIZE, HEADS = 15, 16, 4


class StateDetector(nn.Module):
    """From tokens and a cache of earlier keys and values to the logit of a switch."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(inputs, 32), nn.GELU())
        self.to_query, self.to_key_and_value = nn.Linear(32, HEADS * KEY_SIZE), nn.Linear(32, 2 * HEADS * KEY_SIZE)
        ages = torch.arange(CACHE_WINDOWS - 1, -1, -1)
        self.age_bias = nn.Parameter(torch.tensor([-0.7, -0.3, 0, 0.2])[:, None] * ages)
        self.readout = nn.Sequential(nn.Linear(32 + HEADS * KEY_SIZE, 32), nn.GELU(), nn.Linear(32, 1))

    def forward(self, inputs: Tensor, cache: Tensor) -> tuple[Tensor, Tensor]:
        """`(batch, windows)` logits and the new cache, from `(batch, windows, inputs)` and `(batch, 14, 128)`."""
        tokens, count = self.embed(inputs), inputs.shape[1]
        remembered = torch.cat([cache, self.to_key_and_value(tokens)], dim=1)
        keys, values = remembered.unflatten(-1, (2, HEADS, KEY_SIZE)).permute(2, 0, 3, 1, 4)
        queries = self.to_query(tokens).unflatten(-1, (HEADS, KEY_SIZE)).transpose(1, 2)
        place = torch.arange(keys.shape[2], device=keys.device) - torch.arange(count, device=keys.device)[:, None]
        bias = self.age_bias[:, place.clamp(0, CACHE_WINDOWS - 1)].masked_fill(
            (place < 0) | (place >= CACHE_WINDOWS), -torch.inf
        )
        attended = (queries @ keys.mT / KEY_SIZE**0.5 + bias).softmax(dim=-1) @ values
        logits = self.readout(torch.cat([tokens, attended.transpose(1, 2).flatten(2)], dim=-1))[..., 0]
        return logits, remembered[:, count:]


def recursive_update(gates: Tensor, margins: Tensor, previous: Tensor) -> Tensor:
    """The gated moving average over `(batch, windows)`, going on from `(batch,)`."""
    kept, added, span = gates, (1 - gates) * margins, 1
    while span < gates.shape[1]:
        added = added + kept * F.pad(added, (span, -span))
        kept, span = kept * F.pad(kept, (span, -span), value=1), 2 * span
    return added + kept * previous[:, None]


class SGADState(NamedTuple):
    smoothed: Tensor  # (batch,)
    cache: Tensor  # (batch, 14, 128): the keys and values of the windows before the present one


class SGAD(Rule):
    """The state-guided adaptive decision. With `embedding_size=0` it reads margins alone."""

    input_mean: Tensor
    input_scale: Tensor

    def __init__(self, embedding_size: int = 64, detect_state: bool = True) -> None:
        super().__init__()
        self.embedding_size = embedding_size
        self.detector = StateDetector(1 + embedding_size) if detect_state else None
        self.gate_slope, self.gate_bias = nn.Parameter(torch.tensor(2.0)), nn.Parameter(torch.tensor(2.2))
        self.log_confidence = nn.Parameter(torch.tensor(1.0))  # turns a smoothed margin into log-odds, for the loss
        self.register_buffer("input_mean", torch.zeros(1 + embedding_size))
        self.register_buffer("input_scale", torch.ones(1 + embedding_size))

    def run(self, margins: Tensor, embeddings: Tensor | None, state: SGADState | None) -> tuple[Decision, SGADState]:
        """Go on from `state` through `(batch, windows)`."""
        if state is None:
            state = SGADState(
                margins.new_zeros(len(margins)),
                margins.new_zeros(len(margins), CACHE_WINDOWS - 1, 2 * HEADS * KEY_SIZE),
            )
        switch, cache = torch.zeros_like(margins), state.cache
        if self.detector is not None:
            logits, cache = self.detector(
                (self.inputs(margins, embeddings) - self.input_mean) * self.input_scale, cache
            )
            switch = logits.to(margins.dtype).sigmoid()
        gate = (self.gate_bias - F.softplus(self.gate_slope) * switch).sigmoid().clamp(0.05, 0.95)
        smoothed = recursive_update(gate, margins, state.smoothed)
        return Decision(smoothed, gate, switch), SGADState(smoothed[:, -1], cache)

    def inputs(self, margins: Tensor, embeddings: Tensor | None) -> Tensor:
        if not self.embedding_size:
            return margins[..., None]
        if embeddings is None or embeddings.shape != (*margins.shape, self.embedding_size):
            raise ValueError(f"This SGAD needs an embedding of size {self.embedding_size} with each margin.")
        return torch.cat([margins[..., None], embeddings], dim=-1)

    def step(self, margin: Tensor, embedding: Tensor | None = None, state: Any = None) -> tuple[Decision, Any]:
        # No gradient, or the state would drag the record of every earlier step along.
        with torch.no_grad():
            decision, state = self.run(margin[:, None], None if embedding is None else embedding[:, None], state)
        return Decision(*(values[:, 0] for values in decision)), state

    def forward(self, margins: Tensor, embeddings: Tensor | None = None) -> Decision:
        decisions, state = [], None
        for start in range(0, margins.shape[1], 32):  # in blocks, since attention costs the square of the length
            block = slice(start, start + 32)
            decision, state = self.run(margins[:, block], None if embeddings is None else embeddings[:, block], state)
            decisions.append(decision)
        return Decision(*(torch.cat(values, dim=1) for values in zip(*decisions, strict=True)))


LABEL_REACH_SECONDS, BURN_IN_WINDOWS = 5.0, 2


def triangular_labels(evidence: Evidence) -> Tensor:
    """`(trials, windows)`: how near each window is to a switch."""
    times = stamps(evidence.labels.shape[1])[:, None]
    distances = [
        np.abs(times - [at for at, _ in switches]).min(axis=1, initial=np.inf) for switches in evidence.switches
    ]
    return torch.tensor(np.maximum(1 - np.array(distances) / LABEL_REACH_SECONDS, 0), dtype=torch.float32)


@dataclass(frozen=True)
class SGADLoss:
    state_weight: float = 0.5
    smoothness_weight: float = 0.05

    def __call__(self, rule: SGAD, batch: list[Tensor], progress: float = 0) -> Tensor:
        margins, embeddings, labels, nearness = (part.to(rule.gate_bias.device) for part in batch)
        smoothed, gate, switch = rule(margins, embeddings)
        log_odds = rule.log_confidence.exp() * rule.input_scale[0] * smoothed
        losses = F.binary_cross_entropy_with_logits(log_odds, labels.clamp(min=0).float(), reduction="none")
        if rule.detector is not None:
            losses = losses + self.state_weight * F.binary_cross_entropy_with_logits(
                switch.logit(1e-6), nearness, reduction="none"
            )
        losses = losses + self.smoothness_weight * gate.diff(prepend=gate[:, :1]).square()
        counted = labels[:, BURN_IN_WINDOWS:] >= 0
        return (losses[:, BURN_IN_WINDOWS:] * counted).sum() / counted.sum().clamp(min=1)


def fit_sgad(
    rule: SGAD, train: Evidence, valid: Evidence, loss: SGADLoss | None = None, steps: int = 400, seed: int = 0
) -> pd.DataFrame:
    """Train `rule`, leave it with its best weights, and return the history."""
    from tfga_nb.base.fit import (
        FitSchedule,
        Objective,
        fit,
    )  # Lightning takes seconds to load, and only training needs it

    loss, seen = loss or SGADLoss(), rule.inputs(train.margins, train.embeddings)[train.labels >= 0]
    rule.input_mean[1:] = seen.mean(dim=0)[1:]  # a margin's zero has a meaning, and stays
    rule.input_scale[:] = (seen - rule.input_mean).square().mean(dim=0).clamp(min=1e-20).rsqrt()
    rule.input_scale[1:] /= max(rule.embedding_size, 1) ** 0.5  # together, the embedding weighs as much as the margin
    training, held_out = (
        [part.margins, part.embeddings, part.labels, triangular_labels(part)] for part in (train, valid)
    )

    def batch(number: int, progress: float) -> list[Tensor]:
        rng, length = np.random.default_rng([seed, number]), min(train.margins.shape[1], 128)
        start, chosen = rng.integers(train.margins.shape[1] - length + 1), rng.integers(len(train.margins), size=16)
        margins, embeddings, labels, nearness = (part[chosen, start : start + length] for part in training)
        margins[::2], labels[::2] = -margins[::2], torch.where(labels[::2] < 0, -1, 1 - labels[::2])
        return [margins, embeddings, labels, nearness]

    schedule = FitSchedule(steps, steps_per_round=25, patience=4, learning_rate=1e-2, weight_decay=1e-4, seed=seed)
    objective = Objective(batch, loss, lambda model: -float(loss(model, held_out)))
    return fit(
        rule, objective, schedule, accelerator="cpu", precision="32-true"
    )  # too small to gain from anything else
