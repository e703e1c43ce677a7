"""Tell a listener who tracks the speech from one who does not, and both from a wrong clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import linalg, ndimage, signal, stats

from tfga_nb.attention.linear_decoder import window_correlations
from tfga_nb.attention.margins import HOP_SECONDS
from tfga_nb.signals.causal import DECODER_RATE_HZ
from tfga_nb.signals.ridge import Floats, correlation_from, lagged_moments

REACH = 10 * DECODER_RATE_HZ
OFFSETS_SECONDS = np.arange(-REACH, REACH + 1) / DECODER_RATE_HZ
# The decoder finds the response anywhere within its lags, so tracking has a plateau, centred before the truth.
PLATEAU_SAMPLES, PLATEAU_LEAD_SAMPLES = 9, 3


def tracking_by_offset(eegs: Sequence[Floats], envelopes: Sequence[Floats], lags: int) -> NDArray[np.float64]:
    """The held-out correlation if the audio really began `OFFSETS_SECONDS` later in the EEG.

    A shift changes only Xᵀy of the ridge solution, and one cross-correlation gives that for all shifts.
    """
    moments, shifted = [], []
    for start, stop in pairwise(np.linspace(0, max(map(len, envelopes)), 5).astype(int)):
        pieces = [(x, y[start:stop]) for x, y in zip(eegs, envelopes, strict=True) if len(y) > start]
        moments.append(lagged_moments([(x[:, start:], y) for x, y in pieces], lags))
        around = [
            np.pad(x, ((0, 0), (REACH, REACH + lags)))[:, start : start + len(y) + 2 * REACH + lags - 1]
            for x, y in pieces
        ]
        products = np.sum(
            [signal.fftconvolve(x, y[None, ::-1], "valid", 1) for x, (_, y) in zip(around, pieces, strict=True)], axis=0
        )
        shifted.append(sliding_window_view(products, lags, axis=1).transpose(2, 0, 1).reshape(-1, len(OFFSETS_SECONDS)))
    all_xx, all_xy, scores = np.sum([part.xx for part in moments], axis=0), np.sum(shifted, axis=0), []
    for held, xy in zip(moments, shifted, strict=True):
        xx = all_xx - held.xx
        weights = linalg.cho_solve(linalg.cho_factor(xx + 0.01 * xx.diagonal().mean() * np.eye(len(xx))), all_xy - xy)
        scores.append(correlation_from(replace(held, xy=xy), weights))
    return np.mean(scores, axis=0)


def accuracy_by_window(signals: NDArray[Any]) -> list[dict[str, float]]:
    """For a reconstruction, the attended and the ignored envelope, in windows that do not overlap."""
    rows = []
    for seconds in (
        seconds for seconds in (1, 2, 5, 10, 20, 30, 60) if signals.shape[1] >= 5 * seconds * DECODER_RATE_HZ
    ):
        attended, ignored = window_correlations(signals, DECODER_RATE_HZ, seconds)[:: round(seconds / HOP_SECONDS)].T
        count = len(attended)
        right, chance = float((attended > ignored).float().mean()), float(stats.binom.ppf(0.95, count, 0.5) / count)
        rows.append({"window_seconds": seconds, "windows": count, "accuracy": right, "chance": chance})
    return rows


def lead_of_the_attended(signals: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    """For each of some such `(3, samples)`, by how many standard errors the attended envelope matches better."""
    margins = [np.subtract(*window_correlations(one, DECODER_RATE_HZ)[::2].numpy().T) for one in signals]
    spread = np.concatenate([one - one.mean() for one in margins]).std() + 1e-9
    return np.array([one.sum() / (spread * len(one) ** 0.5) for one in margins])


@dataclass(frozen=True)
class Diagnosis:
    """What cross-validation found in one listener's trials."""

    tracking: float
    by_offset: list[float]
    by_window: list[dict[str, float]]

    @property
    def chance_spread(self) -> float:
        """The standard deviation of tracking by chance. Nearly all offsets are wrong ones, so they show it."""
        return float(stats.median_abs_deviation(self.by_offset, scale="normal"))

    @property
    def tracks(self) -> bool:
        return self.tracking > 3 * self.chance_spread

    @property
    def offset_seconds(self) -> float | None:
        """How much later the audio seems to begin in the EEG, if held-out tracking is clearly better there."""
        curve = np.array(self.by_offset)
        middle = ndimage.uniform_filter1d(curve, PLATEAU_SAMPLES)[:-PLATEAU_LEAD_SAMPLES].argmax()
        advised = middle + PLATEAU_LEAD_SAMPLES  # judged there and not at the highest point, which luck has chosen
        better = curve[REACH] < min(0.85 * curve[advised], curve[advised] - 2 * self.chance_spread)
        # 4.5 spreads where `tracks` asks for 3, since this is the best of hundreds of offsets.
        return float(OFFSETS_SECONDS[advised]) if better and curve.max() > 4.5 * self.chance_spread else None

    def verdict(self) -> str:
        figures = f"r = {self.tracking:.3f}, where luck reaches {3 * self.chance_spread:.3f}"
        if (offset := self.offset_seconds) is not None:
            there = np.interp(offset, OFFSETS_SECONDS, self.by_offset)
            return (
                f"The EEG is misaligned: tracking is {there:.3f} at an offset of {offset:+.2f} s and "
                f"{self.by_offset[REACH]:.3f} as given. Add about {offset:+.2f} s to eeg_start and calibrate again."
            )
        if self.tracks:
            return f"The EEG tracks the speech ({figures}) and is in time with it."
        return (
            f"The EEG does not track the speech ({figures}) at any offset up to 10 s, so `follow` will pass the "
            "mixture through. Check that each row pairs the right files and talker, or record for longer."
        )

    def __str__(self) -> str:
        shown = (-5, -2, -1, -0.5, -0.25, 0, 0.25, 0.5, 1, 2, 5)
        offsets = pd.DataFrame([np.interp(shown, OFFSETS_SECONDS, self.by_offset)], ["r"], [f"{at:g}" for at in shown])
        return "\n".join(
            [
                "Cross-validated accuracy, and the level that luck passes one time in twenty:",
                pd.DataFrame(self.by_window).round(2).to_string(index=False),
                "Tracking against the offset of the EEG, in seconds:",
                offsets.round(2).to_string(),
                self.verdict(),
            ]
        )
