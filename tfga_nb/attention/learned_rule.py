"""What a rule with weights needs beside its idea: a way to run it in blocks, and batches to train it on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tfga_nb.attention.rules import Decision, Rule


class LearnedRule(Rule):
    """A rule that takes several windows at once. It defines `run`, and gets `step` and `forward`."""

    def run(self, margins: Tensor, embeddings: Tensor | None, state: Any) -> tuple[Decision, Any]:
        raise NotImplementedError

    def step(self, margin: Tensor, embedding: Tensor | None = None, state: Any = None) -> tuple[Decision, Any]:
        with torch.no_grad():  # or the state would drag the record of every earlier step along
            decision, state = self.run(margin[:, None], None if embedding is None else embedding[:, None], state)
        return Decision(*(values[:, 0] for values in decision)), state

    def forward(self, margins: Tensor, embeddings: Tensor | None = None) -> Decision:
        decisions, state = [], None
        for start in range(0, margins.shape[1], 32):  # in blocks, since attention costs the square of the length
            block = slice(start, start + 32)
            decision, state = self.run(margins[:, block], None if embeddings is None else embeddings[:, block], state)
            decisions.append(decision)
        return Decision(*(torch.cat(values, dim=1) for values in zip(*decisions, strict=True)))


def fit_rule(
    rule: Rule, loss: Callable[..., Tensor], train: list[Tensor], valid: list[Tensor], steps: int, seed: int
) -> pd.DataFrame:
    """Train on excerpts of `[margins, embeddings, labels, nearness]`, half of them with the talkers exchanged."""
    from tfga_nb.base.fit import FitSchedule, Objective, fit  # here, since Lightning takes seconds to load

    def batch(number: int, progress: float) -> list[Tensor]:
        rng, (trials, windows) = np.random.default_rng([seed, number]), train[0].shape
        start, chosen = int(rng.integers(max(windows - 128, 0) + 1)), torch.tensor(rng.integers(trials, size=16))
        margins, embeddings, labels, nearness = (part[chosen, start : start + 128] for part in train)
        margins[::2], labels[::2] = -margins[::2], torch.where(labels[::2] < 0, -1, 1 - labels[::2])
        return [margins, embeddings, labels, nearness]

    schedule = FitSchedule(steps, steps_per_round=25, patience=4, learning_rate=1e-2, weight_decay=1e-4, seed=seed)
    objective = Objective(batch, lambda model, drawn, _: loss(model, drawn), lambda model: -float(loss(model, valid)))
    return fit(rule, objective, schedule, accelerator="cpu", precision="32-true")  # too small to gain from more
