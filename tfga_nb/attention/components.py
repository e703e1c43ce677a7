"""The decoder that `decode` and `follow` use: pairs of filters, one for the EEG and one for the speech.

Ridge regression is the case of one pair, whose speech filter only picks the envelope.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from tfga_nb.attention.linear_decoder import cca
from tfga_nb.attention.margins import DECISION_WINDOW_SECONDS, HOP_SECONDS
from tfga_nb.signals.causal import DECODER_RATE_HZ
from tfga_nb.signals.loudness import LOUDNESS_FEATURES
from tfga_nb.signals.ridge import Floats, Moments

LAGS = 13  # the EEG is read up to 0.375 s ahead
SPEECH_BEFORE, SPEECH_AFTER, COSINES = 4, 8, 8  # the speech from 0.125 s back to 0.25 s ahead, in so many shapes
PAIRS = 16
SHAPES = fft.dct(np.eye(SPEECH_BEFORE + 1 + SPEECH_AFTER), norm="ortho", axis=0)[:COSINES]
SPEECH_COLUMNS = 1 + (len(LOUDNESS_FEATURES) - 1) * COSINES
HOP_SAMPLES = round(HOP_SECONDS * DECODER_RATE_HZ)


def speech_columns(loudness: Floats) -> Floats:
    """`(talkers, samples, SPEECH_COLUMNS)` from `Loudness`: the envelope, then each other feature in each shape."""
    padded = np.pad(loudness[:, 1:], [(0, 0), (0, 0), (SPEECH_BEFORE, SPEECH_AFTER)])
    shaped = sliding_window_view(padded, SHAPES.shape[1], axis=2).swapaxes(1, 2) @ SHAPES.T.astype(loudness.dtype)
    return np.concatenate([loudness[:, 0, :, None], shaped.reshape(*shaped.shape[:2], -1)], axis=2)


@dataclass(frozen=True, eq=False)
class Components:
    """The two outputs of each pair rise and fall together for the attended talker. Better pairs are larger."""

    eeg: NDArray[Any]  # (pairs, lags, channels)
    speech: NDArray[Any]  # (pairs, SPEECH_COLUMNS)

    @classmethod
    def of_ridge(cls, weights: Floats) -> Self:
        """From `(lags, channels)` weights."""
        return cls(weights[None], np.eye(1, SPEECH_COLUMNS))

    @classmethod
    def of_cca(cls, moments: Moments, penalty: float, speech_penalty: float = 0.05, pairs: int = PAIRS) -> Self:
        """From the moments of lagged EEG and the attended talker's `speech_columns`."""
        r, eeg, speech = cca(moments.of_targets(slice(1, None)), pairs, penalty, speech_penalty)
        return cls((eeg * r).T.reshape(pairs, LAGS, -1), np.pad((speech * r).T, [(0, 0), (1, 0)]))


class Matches:
    """How well the EEG matches two streams, in windows that begin every half second.

    `signals` is `(3, pairs, samples)`: the outputs for the EEG and for each stream. A match is Pearson's r over all
    the pairs at once. Sums are kept, so that windows of another length cost next to nothing.
    """

    def __init__(self, signals: Floats) -> None:
        pairs, hops = signals[0].size // signals.shape[-1], signals.shape[-1] // HOP_SAMPLES
        cut = signals[..., : hops * HOP_SAMPLES].reshape(3, pairs, hops, HOP_SAMPLES)
        sums = np.einsum("spht->sph", cut), np.einsum("spht,spht->sh", cut, cut)
        by_hop = *sums, np.einsum("pht,spht->sh", cut[0], cut[1:])
        self.running = [np.cumulative_sum(one, axis=-1, dtype=float, include_initial=True) for one in by_hop]

    def __call__(self, seconds: float = DECISION_WINDOW_SECONDS) -> NDArray[np.float64]:
        """`(windows, 2)`; 0 where a signal is silent."""
        hops = round(seconds / HOP_SECONDS)
        sums, squares, products = (one[..., hops:] - one[..., :-hops] for one in self.running)
        means = sums / (hops * HOP_SAMPLES)
        powers = squares - np.einsum("sph,sph->sh", sums, means)
        powers[powers <= 1e-12 * self.running[1][:, -1:] + 1e-24] = np.inf  # less is only rounding
        return ((products - np.einsum("ph,sph->sh", sums[0], means[1:])) / np.sqrt(powers[0] * powers[1:])).T
