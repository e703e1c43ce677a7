"""Ridge regression as an attention decoder, tuned without fooling itself."""

from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from typing import Self

import numpy as np
import torch

from tfga_nb.attention.margins import DECISION_WINDOW_SECONDS, Decoded, windows
from tfga_nb.signals.correlation import pearson
from tfga_nb.signals.ridge import PENALTIES, Floats, apply_lagged, fit_ridge, lagged_moments


class LinearDecoder:
    """Reconstructs the attended envelope from EEG up to `lag_seconds` later. Filter both first: 1 to 9 Hz is usual."""

    def __init__(self, rate_hz: float, lag_seconds: float = 0.4, penalties: Floats = PENALTIES, folds: int = 4) -> None:
        self.rate_hz, self.penalties, self.folds = rate_hz, np.asarray(penalties, float), folds
        self.lags = round(lag_seconds * rate_hz) + 1
        self.weights: Floats | None = None  # (lags, channels)

    def fit(self, eegs: Sequence[Floats], envelopes: Sequence[Floats]) -> Self:
        """Fit to trials of `(channels, samples)` EEG and their attended `(samples,)` envelopes."""
        pairs = [(centred(eeg), centred(envelope)) for eeg, envelope in zip(eegs, envelopes, strict=True)]
        for eeg, envelope in pairs:
            if eeg.ndim != 2 or eeg.shape != (len(pairs[0][0]), *envelope.shape):
                raise ValueError(
                    f"EEG {eeg.shape} and envelope {envelope.shape}: give (channels, samples) and (samples,)."
                )
        longest = max((len(envelope) for eeg, envelope in pairs if eeg.any() and envelope.any()), default=0)
        if longest < self.folds * self.lags:
            raise ValueError(f"Fitting needs a trial of {self.folds * self.lags} samples or more that is not flat.")
        edges = np.linspace(0, longest, self.folds + 1).astype(int)
        blocks = [
            [(eeg[:, start:], y[start:stop]) for eeg, y in pairs if len(y) > start] for start, stop in pairwise(edges)
        ]
        self.weights = fit_ridge([lagged_moments(block, self.lags) for block in blocks], self.penalties).reshape(
            self.lags, -1
        )
        return self

    def reconstruct(self, eeg: Floats) -> Floats:
        """The envelope `(samples,)` that `(channels, samples)` of EEG suggests."""
        if self.weights is None or np.shape(eeg)[:-1] != self.weights.shape[1:]:
            raise ValueError(
                "Fit the decoder first, and give it (channels, samples) with the channels that it was fitted to."
            )
        return apply_lagged(self.weights, centred(eeg))

    def out_of_fold(self, eegs: Sequence[Floats], envelopes: Sequence[Floats], folds: int = 5) -> list[Floats]:
        """Each trial's reconstruction, with every passage from a decoder that was fitted without it."""
        reconstructions: list[Floats] = [np.empty(len(envelope)) for envelope in envelopes]
        for start, stop in pairwise(np.linspace(0, max(map(len, envelopes)), folds + 1).astype(int)):
            rest = [
                (x[:, part], y[part])
                for part in (slice(start), slice(stop, None))
                for x, y in zip(eegs, envelopes, strict=True)
                if len(y[part])
            ]
            decoder = copy(self).fit([x for x, _ in rest], [y for _, y in rest])
            for reconstruction, eeg in zip(reconstructions, eegs, strict=True):
                reconstruction[start:stop] = decoder.reconstruct(eeg)[start:stop]
        return reconstructions

    def decode(self, eeg: Floats, streams: Floats, window_seconds: float = DECISION_WINDOW_SECONDS) -> Decoded:
        """Margins between two `(2, samples)` envelopes. A linear decoder has no embedding."""
        return envelope_margins(self.reconstruct(eeg), streams, self.rate_hz, window_seconds)


def window_correlations(signals: Floats, rate_hz: float, seconds: float = DECISION_WINDOW_SECONDS) -> torch.Tensor:
    """`(windows, 2)`: how the first row of `(3, samples)`, a reconstruction, correlates with the other two."""
    cut = windows(torch.tensor(signals), rate_hz, seconds)
    return pearson(cut[:, :1], cut[:, 1:]).float()


def envelope_margins(
    reconstruction: Floats, streams: Floats, rate_hz: float, seconds: float = DECISION_WINDOW_SECONDS
) -> Decoded:
    correlations = window_correlations(np.vstack([reconstruction, streams]), rate_hz, seconds)
    return Decoded(correlations[:, 1] - correlations[:, 0], torch.zeros(len(correlations), 0))


def centred(signal: Floats) -> Floats:
    signal = np.asarray(signal, np.float64)
    if not np.isfinite(signal).all():
        raise ValueError("The EEG or the envelope holds NaN or infinity; cut that stretch out.")
    return signal - signal.mean(axis=-1, keepdims=True)
