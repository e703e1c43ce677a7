"""Compare the envelope that the EEG suggests with those of two streams, as the samples arrive."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tfga_nb.attention.linear_decoder import window_correlations
from tfga_nb.attention.margins import DECISION_WINDOW_SECONDS, HOP_SECONDS, windows
from tfga_nb.listening.calibration import Calibration
from tfga_nb.listening.timing import Timing, find_timing
from tfga_nb.signals.audio import Array
from tfga_nb.signals.causal import DECODER_RATE_HZ, CausalFilter, CausalRecipe
from tfga_nb.signals.envelope import envelope
from tfga_nb.signals.ridge import apply_lagged

log = logging.getLogger(__name__)

ENVELOPE_RATE_HZ = 128


class Correlator:
    """From blocks of raw EEG and of two streams to the correlations of each window."""

    def __init__(self, calibration: Calibration, eeg_rate_hz: float, channel_names: Sequence[str]) -> None:
        if not calibration.diagnosis.tracks:
            log.warning("Calibration found no tracking in this decoder, so the mixture passes through.")
        self.weights, self.diagnosis = calibration.weights, calibration.diagnosis
        self.recipe = CausalRecipe(calibration.recipe, calibration.cleaning, eeg_rate_hz, channel_names)
        self.envelope_filter = CausalFilter(2, ENVELOPE_RATE_HZ)
        self.eeg = np.empty((self.weights.shape[1], 0))
        self.reconstruction, self.envelopes = np.empty(0), np.empty((2, 0))
        self.taken = [np.empty((3, 0))]  # the reconstruction and the envelopes of the windows so far

    def add_eeg(self, block: NDArray[Any]) -> None:
        self.eeg = np.hstack([self.eeg, self.recipe.push(block)])
        if (complete := self.eeg.shape[1] - len(self.weights) + 1) > 0:  # a sample needs the EEG that follows it
            lost = np.isnan(self.eeg[0])  # which spoils its own moment, and only weakens those just before
            reconstruction = np.where(lost, np.nan, apply_lagged(self.weights, np.nan_to_num(self.eeg)))
            self.reconstruction = np.append(self.reconstruction, reconstruction[:complete])
            self.eeg = self.eeg[:, complete:]

    def add_streams(self, streams: Array, rate_hz: float) -> None:
        outlines = self.envelope_filter.push(envelope(streams, rate_hz, ENVELOPE_RATE_HZ), mark_gaps=False)
        self.envelopes = np.hstack([self.envelopes, outlines])

    def take(self) -> Tensor:
        """`(windows, 2)` for the windows that have become complete; NaN where over half the EEG was lost."""
        covered = min(len(self.reconstruction), self.envelopes.shape[1])
        if covered < DECISION_WINDOW_SECONDS * DECODER_RATE_HZ:
            return torch.empty(0, 2)
        signals = np.vstack([self.reconstruction[:covered], self.envelopes[:, :covered]])
        lost = np.isnan(signals[0])
        signals[:, lost] = 0
        correlations = window_correlations(signals, DECODER_RATE_HZ)
        correlations[windows(torch.tensor(lost), DECODER_RATE_HZ).float().mean(dim=1) > 0.5] = torch.nan
        done = len(correlations) * round(HOP_SECONDS * DECODER_RATE_HZ)
        self.reconstruction, self.envelopes = self.reconstruction[done:], self.envelopes[:, done:]
        self.taken.append(signals[:, :done])
        return correlations

    def timing(self) -> Timing:
        """How far the windows taken so far show the EEG to be out of time."""
        return find_timing(np.hstack(self.taken), self.diagnosis.tracking) if self.diagnosis.tracks else Timing()
