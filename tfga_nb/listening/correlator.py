"""Compare what the EEG suggests with two streams, as the samples arrive."""

import logging
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tfga_nb.attention.components import HOP_SAMPLES, SPEECH_AFTER, SPEECH_BEFORE, Matches, speech_columns
from tfga_nb.attention.margins import DECISION_WINDOW_SECONDS, HOP_SECONDS, windows
from tfga_nb.listening.calibration import Calibration
from tfga_nb.listening.timing import Timing, find_timing
from tfga_nb.signals.audio import Array
from tfga_nb.signals.causal import DECODER_RATE_HZ, CausalRecipe
from tfga_nb.signals.envelope import envelope
from tfga_nb.signals.loudness import ENVELOPE_RATE_HZ, LOUDNESS_FEATURES, Loudness
from tfga_nb.signals.ridge import apply_lagged

log = logging.getLogger(__name__)

REMEMBERED_TAKES = round(2 * 3_600 / HOP_SECONDS)  # two hours of live use


class Correlator:
    """From blocks of raw EEG and of two streams to the correlations of each window.

    The first output of each side is the ridge's, for `timing`. The others are those of the decoder's pairs.
    """

    def __init__(self, calibration: Calibration, eeg_rate_hz: float, channel_names: Sequence[str]) -> None:
        if not calibration.diagnosis.tracks:
            log.warning("Calibration found no tracking in this decoder, so the mixture passes through.")
        pairs, self.diagnosis = calibration.components, calibration.diagnosis
        self.eeg_filters = np.concatenate([calibration.weights[None], pairs.eeg])
        self.speech_filters = np.concatenate([np.eye(1, pairs.speech.shape[1]), pairs.speech])
        self.recipe = CausalRecipe(calibration.recipe, calibration.cleaning, eeg_rate_hz, channel_names)
        self.loudness = Loudness()
        self.eeg = np.empty((self.eeg_filters.shape[2], 0))
        self.features = np.zeros((2, len(LOUDNESS_FEATURES), SPEECH_BEFORE))
        self.eeg_outputs = np.empty((len(self.eeg_filters), 0))
        self.speech_outputs = np.empty((2, len(self.speech_filters), 0))
        self.taken = deque([np.empty((3, 0))], REMEMBERED_TAKES)  # the reconstruction and the envelopes so far

    def add_eeg(self, block: NDArray[Any]) -> None:
        self.eeg = np.hstack([self.eeg, self.recipe.push(block)])
        if (complete := self.eeg.shape[1] - self.eeg_filters.shape[1] + 1) > 0:  # a sample needs the EEG after it
            lost = np.isnan(self.eeg[0])  # which spoils its own moment, and only weakens those just before
            outputs = np.where(lost, np.nan, apply_lagged(self.eeg_filters, np.nan_to_num(self.eeg)))
            self.eeg_outputs = np.hstack([self.eeg_outputs, outputs[:, :complete]])
            self.eeg = self.eeg[:, complete:]

    def add_streams(self, streams: Array, rate_hz: float) -> None:
        self.features = np.dstack([self.features, self.loudness.push(envelope(streams, rate_hz, ENVELOPE_RATE_HZ))])
        if (complete := self.features.shape[2] - SPEECH_BEFORE - SPEECH_AFTER) > 0:
            columns = speech_columns(self.features)[:, SPEECH_BEFORE:-SPEECH_AFTER]
            self.speech_outputs = np.dstack([self.speech_outputs, self.speech_filters @ columns.swapaxes(1, 2)])
            self.features = self.features[..., complete:]

    def take(self) -> Tensor:
        """`(windows, 2)` for the windows that have become complete; NaN where over half the EEG was lost."""
        covered = min(self.eeg_outputs.shape[1], self.speech_outputs.shape[2])
        if covered < DECISION_WINDOW_SECONDS * DECODER_RATE_HZ:
            return torch.empty(0, 2)
        signals = np.concatenate([self.eeg_outputs[None, :, :covered], self.speech_outputs[..., :covered]])
        lost = np.isnan(signals[0, 0])
        signals[..., lost] = 0
        correlations = torch.tensor(Matches(signals[:, 1:])(), dtype=torch.float32)
        correlations[windows(torch.tensor(lost), DECODER_RATE_HZ).float().mean(dim=1) > 0.5] = torch.nan
        done = len(correlations) * HOP_SAMPLES
        self.eeg_outputs, self.speech_outputs = self.eeg_outputs[:, done:], self.speech_outputs[..., done:]
        self.taken.append(signals[:, 0, :done].copy())
        return correlations

    def timing(self) -> Timing:
        """How far the windows taken so far show the EEG to be out of time. Live, that is of the last two hours."""
        findable = self.diagnosis.tracks and self.diagnosis.tracking > 0
        return find_timing(np.hstack(self.taken), self.diagnosis.tracking) if findable else Timing()
