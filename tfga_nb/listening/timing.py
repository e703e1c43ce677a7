"""Find a small offset and clock drift of the EEG from the recording itself, with no labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from tfga_nb.signals.causal import DECODER_RATE_HZ

FINE_RATE_HZ, PASSAGE_SECONDS = 128, 5
TRIED_OFFSETS_SECONDS, TRIED_DRIFTS_PPM = np.arange(-40, 41) / FINE_RATE_HZ, np.arange(-300, 301, 2.5)
# From one passage to the next, the EEG tracks the first stream, the second, or neither.
TRACKING_CHANGES = np.array([[0.89, 0.1, 0.01], [0.1, 0.89, 0.01], [0.01, 0.01, 0.98]])
CONVINCING_LOG_ODDS, HARMLESS_SECONDS = 5.0, 0.015


@dataclass(frozen=True)
class Timing:
    """How much later than stated the audio begins in the EEG, and how much faster the EEG's clock runs."""

    offset_seconds: float = 0.0
    drift_ppm: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.offset_seconds or self.drift_ppm)

    def __str__(self) -> str:
        drift = f" and a clock drift of {self.drift_ppm:+.0f} ppm" if self.drift_ppm else ""
        return f"an offset of {self.offset_seconds:+.3f} s{drift}"


def passage_correlations(signals: NDArray[Any], reach: int) -> NDArray[np.float64]:
    """`(passages, 2, 2 * reach + 1)`: the first row, up to `reach` fine samples earlier or later, with the others."""
    fine = signal.resample_poly(signals, FINE_RATE_HZ, DECODER_RATE_HZ, axis=1)
    length = PASSAGE_SECONDS * FINE_RATE_HZ
    envelopes = fine[1:, : fine.shape[1] // length * length].reshape(2, -1, length).swapaxes(0, 1)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(fine[0], reach), length + 2 * reach)[::length, None]
    products = signal.fftconvolve(around, envelopes[..., ::-1], "valid", axes=2)
    powers = np.mean(around**2, axis=2, keepdims=True) * np.mean(envelopes**2, axis=2, keepdims=True)
    return products / length / np.sqrt(np.where(powers > 1e-20 * powers.max(), powers, np.inf))  # 0 in silence


def timing_log_odds(signals: NDArray[Any], tracking: float) -> NDArray[np.float64]:
    """`(drifts, offsets)`: the log-odds that the EEG tracks the streams with that timing, against not at all."""
    seconds = signals.shape[1] / DECODER_RATE_HZ
    reach = round((1 + 1e-6 * TRIED_DRIFTS_PPM[-1] * seconds) * FINE_RATE_HZ)  # most lags are wrong, and show the noise
    correlations = passage_correlations(signals, reach)
    noise = np.mean(correlations**2) / (np.mean(correlations != 0) + 1e-9) + 1e-9
    belief, log_odds = np.full(3, 1 / 3), np.zeros((len(TRIED_DRIFTS_PPM), len(TRIED_OFFSETS_SECONDS)))
    for passage, by_lag in enumerate(correlations):
        odds = np.vstack([np.exp(tracking * (by_lag - tracking / 2) / noise * (by_lag != 0)), np.ones(2 * reach + 1)]).T
        shifts = TRIED_OFFSETS_SECONDS + 1e-6 * TRIED_DRIFTS_PPM[:, None] * (passage + 0.5) * PASSAGE_SECONDS
        belief = belief @ TRACKING_CHANGES * odds[reach + np.round(shifts * FINE_RATE_HZ).astype(int)]
        total = belief @ np.ones(3)
        belief, log_odds = belief / total[..., None], log_odds + np.log(total)
    return log_odds


def find_timing(signals: NDArray[Any], tracking: float) -> Timing:
    """From `(3, samples)`, a reconstruction and two envelopes, of a listener whose usual correlation is `tracking`.

    A timing must convincingly beat both the stated one and EEG that tracks nothing; a drift, every plain offset too.
    """
    seconds = signals.shape[1] / DECODER_RATE_HZ
    if seconds < 2 * PASSAGE_SECONDS:
        return Timing()
    log_odds = timing_log_odds(signals, tracking)
    steady = log_odds[len(log_odds) // 2]
    found, to_beat = Timing(), max(steady[len(steady) // 2], 0)
    if steady.max() > to_beat + CONVINCING_LOG_ODDS:
        found, to_beat = Timing(float(TRIED_OFFSETS_SECONDS[steady.argmax()])), steady.max()
    if log_odds.max() > max(to_beat + CONVINCING_LOG_ODDS, steady.max() + CONVINCING_LOG_ODDS / 2):
        drift, offset = np.unravel_index(log_odds.argmax(), log_odds.shape)
        found = Timing(float(TRIED_OFFSETS_SECONDS[offset]), float(TRIED_DRIFTS_PPM[drift]))
    at_the_ends = found.offset_seconds + 1e-6 * found.drift_ppm * np.array([0, seconds])
    return found if np.abs(at_the_ends).max() > HARMLESS_SECONDS else Timing()
