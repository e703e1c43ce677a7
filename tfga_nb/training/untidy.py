"""Mixtures without echo, on which a new separator starts. On whole scenes it would learn too slowly at first."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy import fft, ndimage
from torch import Tensor

from tfga_nb.recordings.speech import AUDIO_RATE_HZ, at_level, draw_talkers
from tfga_nb.signals.audio import Array


def untidy_mixture(speech: Mapping[str, Array], samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A mixture and its `(2, samples)` talkers: disguised, at unequal levels, at times alone or in noise."""
    talkers = draw_talkers(speech, samples, rng)
    if rng.random() < 0.25:
        talkers[0] *= 10 ** (rng.uniform(-8, 0) / 20)
    if rng.random() < 0.2:  # one talker pauses, now and then for the whole segment
        start = rng.integers(-samples // 2, samples)
        speaking = np.ones(samples, np.float32)
        speaking[max(start, 0) : max(start + rng.integers(samples // 4, 2 * samples), 0)] = 0
        talkers[1] *= ndimage.uniform_filter1d(speaking, 320).round(4)
    mixture = talkers.sum(axis=0)
    if rng.random() < 0.3:  # from white to brown
        spectrum = fft.rfft(rng.standard_normal(samples, np.float32))
        spectrum *= (np.arange(len(spectrum), dtype=np.float32) / len(spectrum) + 0.01) ** -rng.uniform(0, 1)
        mixture = mixture + at_level(
            fft.irfft(spectrum, samples), float(mixture.std()) * 10 ** (-rng.uniform(10, 30) / 20)
        )
    return mixture, talkers


@dataclass(frozen=True)
class UntidyBatches:
    """Batch number `n`: mixtures and their talkers, the same in any process and after any restart."""

    speech: Mapping[str, Array]
    seed: int
    batch_seconds: float = 24

    def __call__(self, number: int, progress: float) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self.seed, number])
        seconds = int(rng.choice([4, 4, 4, 8]))
        count = max(round(self.batch_seconds / seconds), 1)
        drawn = [untidy_mixture(self.speech, seconds * AUDIO_RATE_HZ, rng) for _ in range(count)]
        mixtures, talkers = (torch.tensor(np.stack(part), dtype=torch.float32) for part in zip(*drawn, strict=True))
        return mixtures, talkers
