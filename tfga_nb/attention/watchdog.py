"""Believe the EEG only while it tracks the speech. A rule alone finds runs in pure noise, and grows sure of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tfga_nb.attention.margins import HOP_SECONDS
from tfga_nb.attention.rules import HMM, OfflineHMM

LOSS_EVERY_SECONDS, RETURN_AFTER_SECONDS, TRUST_AT_FIRST = 600, 300, 0.8


@dataclass(frozen=True)
class Watchdog:
    """A Markov model of three states: the EEG tracks the first stream, the second, or neither.

    Attention stays for a while, so one stream must keep matching. That is a sharper test than that either does.
    """

    attended: float  # the usual match of a window with the attended talker; 0 for EEG that is never to be trusted
    ignored: float
    variance: float
    switch_probability: float

    @classmethod
    def fit(cls, matches: NDArray[Any], mean_stay: float) -> Self:
        """From held-out `(windows, 2)` matches with the attended and the ignored talker."""
        attended, ignored = matches.mean(axis=0).clip(0).tolist()
        return cls(attended, min(ignored, attended), float(matches.var(axis=0).mean()), HOP_SECONDS / mean_stay)

    @cached_property
    def changes(self) -> NDArray[np.float64]:
        """The probability of going from each row's state to each column's."""
        switch, loss = self.switch_probability, HOP_SECONDS / LOSS_EVERY_SECONDS
        back = HOP_SECONDS / RETURN_AFTER_SECONDS / 2
        moves = np.array([[0, switch, loss], [switch, 0, loss], [back, back, 0]])
        return moves + np.diag(1 - moves.sum(axis=1))

    def odds(self, matches: Tensor) -> NDArray[np.float64]:
        """`(windows, 3)`: how much likelier each state makes a window than no tracking does. A lost one gives 1."""
        usual = np.array([[self.attended, self.ignored, 0], [self.ignored, self.attended, 0]])
        log_odds = (matches.numpy() @ usual - np.sum(usual**2, axis=0) / 2) / self.variance
        # Halved, since each window shares half its samples with the next.
        return np.exp(np.nan_to_num(log_odds / 2).clip(-50, 50))

    def _believe(self, before: NDArray[Any] | None, odds: NDArray[Any]) -> NDArray[np.float64]:
        at_first = np.array([TRUST_AT_FIRST / 2, TRUST_AT_FIRST / 2, 1 - TRUST_AT_FIRST])
        belief = odds * (at_first if before is None else before @ self.changes)
        return belief / belief.sum()

    def _trust(self, beliefs: NDArray[Any]) -> Tensor:
        return torch.tensor(beliefs[:, :2].sum(axis=1) / beliefs.sum(axis=1) * (self.attended > 0)).float()

    def step(self, matches: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The trust after one `(1, 2)` window. The state starts as None."""
        belief = self._believe(state, self.odds(matches)[0])
        return self._trust(belief[None]), belief

    def __call__(self, matches: Tensor, hindsight: bool) -> Tensor:
        odds, belief, later = self.odds(matches), None, np.ones(3)
        beliefs = np.array([belief := self._believe(belief, one) for one in odds])
        for window in reversed(range(len(odds) - 1) if hindsight else []):
            later = self.changes @ (odds[window + 1] * later / later.sum())
            beliefs[window] *= later
        return self._trust(beliefs)


@dataclass(frozen=True)
class SumWatchdog:
    """That of decoders stored in version 1: two states, told apart by the sum of the two matches."""

    usual_sum: float
    sum_scale: float  # the log-odds for tracking that a unit of the sum gives

    def _excess(self, matches: Tensor) -> Tensor:
        return (matches.sum(dim=-1) - self.usual_sum / 2).nan_to_num()

    def step(self, matches: Tensor, state: Any) -> tuple[Tensor, Any]:
        watched, state = HMM(self.sum_scale, HOP_SECONDS / 600).step(self._excess(matches), None, state)
        return watched.smoothed.sigmoid() * (self.sum_scale > 0), state

    def __call__(self, matches: Tensor, hindsight: bool) -> Tensor:
        watched = (OfflineHMM if hindsight else HMM)(self.sum_scale, HOP_SECONDS / 600)(self._excess(matches)[None])
        return watched.smoothed[0].sigmoid() * (self.sum_scale > 0)
