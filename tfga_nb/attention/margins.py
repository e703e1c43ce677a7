"""Decision windows and their margins: the correlation with the second stream minus that with the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

DECISION_WINDOW_SECONDS, HOP_SECONDS = 1.0, 0.5


def windows(signal: Tensor, rate_hz: float, seconds: float = DECISION_WINDOW_SECONDS) -> Tensor:
    """A view `(windows, ..., window samples)` of `(..., samples)`."""
    if rate_hz * HOP_SECONDS % 1 or signal.shape[-1] < round(seconds * rate_hz):
        raise ValueError(
            f"Windows need {seconds:g} s or more at an even rate, not {signal.shape[-1]} samples at {rate_hz} Hz."
        )
    return signal.unfold(-1, round(seconds * rate_hz), round(HOP_SECONDS * rate_hz)).movedim(-2, 0)


class Decoded(NamedTuple):
    margins: Tensor  # (windows,)
    embeddings: Tensor  # (windows, embedding_size), where the size may be 0


Switches = list[tuple[float, int]]  # when attention moved, and to whom


def stamps(count: int) -> NDArray[np.float64]:
    """The second at which each of `count` windows ends."""
    return DECISION_WINDOW_SECONDS + HOP_SECONDS * np.arange(count)


def find_switches(labels: NDArray[Any], times: NDArray[Any]) -> Switches:
    """Where labels change from one talker to the other. Unknown stretches are passed over."""
    known, times = labels[labels >= 0], times[labels >= 0]
    return [(float(times[index]), int(known[index])) for index in np.flatnonzero(known[1:] != known[:-1]) + 1]


@dataclass(frozen=True)
class Evidence:
    """What a decoder made of some trials, and the truth."""

    margins: Tensor  # (trials, windows)
    embeddings: Tensor  # (trials, windows, embedding_size)
    labels: Tensor  # (trials, windows): who is attended at each window's end; -1 if unknown or padding
    switches: Sequence[Switches]

    @classmethod
    def of(cls, decoded: Sequence[Decoded], attended: Sequence[NDArray[Any]], rate_hz: float) -> "Evidence":
        """From each trial's decoded windows and its label for every sample."""
        ends = [np.round(stamps(len(one.margins)) * rate_hz).astype(int) - 1 for one in decoded]
        labels = [torch.tensor(truth[at], dtype=torch.long) for truth, at in zip(attended, ends, strict=True)]
        return cls(
            pad_sequence([one.margins.float() for one in decoded], batch_first=True),
            pad_sequence([one.embeddings.float() for one in decoded], batch_first=True),
            pad_sequence(labels, batch_first=True, padding_value=-1),
            [find_switches(truth, np.arange(len(truth)) / rate_hz) for truth in attended],
        )


def gaussian_evidence(attended: Sequence[NDArray[Any]], rate_hz: float, accuracy: float, seed: int = 0) -> Evidence:
    """Margins whose sign is right with this probability, away from switches. Overlapping windows share noise."""
    rng, size = np.random.default_rng(seed), float(torch.special.ndtri(torch.tensor(accuracy)))
    spread = (rate_hz * DECISION_WINDOW_SECONDS) ** 0.5  # of a sample, so that a window's mean has 1
    noisy = [size * (2.0 * labels - 1) + rng.normal(0, spread, len(labels)) for labels in attended]
    margins = [windows(torch.tensor(samples), rate_hz).mean(dim=-1) for samples in noisy]
    return Evidence.of([Decoded(margin, torch.zeros(len(margin), 0)) for margin in margins], attended, rate_hz)
