"""A talker's envelope as the hearing brain takes it: compressed, adapting to what went before, and keen on onsets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from tfga_nb.signals.causal import CausalFilter

ENVELOPE_RATE_HZ = 128
LOUDNESS_FEATURES = ("envelope", "relative", "logarithm", "adapted", "onset", "onset after a pause", "sharp onset")


class RunningMean:
    """An exponential mean of the samples so far, along the last axis of blocks."""

    def __init__(self, seconds: float, rows: int) -> None:
        self.keep, self.memory = np.exp(-1 / (seconds * ENVELOPE_RATE_HZ)), np.zeros((rows + 1, 1))

    def push(self, block: NDArray[Any]) -> NDArray[np.float64]:
        counted = np.vstack([block, np.ones(block.shape[1])])  # so that the mean is right from the first sample
        sums, self.memory = signal.lfilter([1], [1, -self.keep], counted, zi=self.memory)
        return sums[:-1] / sums[-1]


class Loudness:
    """From blocks of `(talkers, samples)` envelopes at 128 Hz to `(talkers, features, samples)`, filtered, at 32 Hz.

    Only the first feature, the envelope itself, depends on the talker's level.
    """

    def __init__(self, talkers: int = 2) -> None:
        self.means = {seconds: RunningMean(seconds, talkers) for seconds in (10, 0.25, 0.05, 0.012)}
        self.filter = CausalFilter(talkers * len(LOUDNESS_FEATURES), ENVELOPE_RATE_HZ)

    def unfiltered(self, envelopes: NDArray[Any]) -> NDArray[np.float64]:
        positive = np.maximum(envelopes, 0)
        relative = np.minimum(positive / (self.means[10].push(positive) + 1e-30), 8)  # unbounded after a long silence
        logarithm, rested = np.log(relative + 0.2), 1 / (self.means[0.25].push(relative) + 0.3)
        onset, sharp = (np.maximum(logarithm - np.log(self.means[s].push(relative) + 0.2), 0) for s in (0.05, 0.012))
        # The factors give the features about equal size in speech, so that one penalty suits them all.
        features = relative, logarithm, 1.4 * relative * rested, 2.5 * onset, 2.5 * onset * rested, 12 * sharp
        return np.stack([envelopes, *features], axis=1)

    def push(self, envelopes: NDArray[Any]) -> NDArray[np.float64]:
        rows = self.unfiltered(envelopes).reshape(-1, envelopes.shape[1])
        return self.filter.push(rows, mark_gaps=False).reshape(len(envelopes), len(LOUDNESS_FEATURES), -1)
