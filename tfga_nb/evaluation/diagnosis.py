"""Tell a listener who tracks the speech from one who does not, and both from a wrong clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, signal, stats

from tfga_nb.attention.components import LAGS, Matches
from tfga_nb.evaluation.accuracy import Permutations, accuracy_by_window
from tfga_nb.evaluation.held_out import RIDGE, CrossValidation, Fitted, by_trial, cut_folds, exchanged_labels
from tfga_nb.evaluation.study import Heard
from tfga_nb.signals.causal import DECODER_RATE_HZ
from tfga_nb.signals.correlation import pearson
from tfga_nb.signals.ridge import Floats, correlation_from, lagged_moments, solve_ridge

REACH = 10 * DECODER_RATE_HZ
OFFSETS_SECONDS = np.arange(-REACH, REACH + 1) / DECODER_RATE_HZ
# The decoder finds the response anywhere within its lags, so tracking has a plateau, centred before the truth.
PLATEAU_SAMPLES, PLATEAU_LEAD_SAMPLES = 9, 3


def tracking_by_offset(eegs: Sequence[Floats], envelopes: Sequence[Floats], lags: int = LAGS) -> NDArray[np.float64]:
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
        scores.append(correlation_from(replace(held, xy=xy), solve_ridge(all_xx - held.xx, all_xy - xy, 0.01)))
    return np.mean(scores, axis=0)


def lead_of_the_attended(signals: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    """For each trial's held-out signals, by how many standard errors the attended talker matches better."""
    margins = [np.subtract(*Matches(one)()[::2].T) for one in signals]
    spread = np.concatenate([one - one.mean() for one in margins if len(one)]).std() + 1e-9
    return np.array([one.sum() / (spread * max(len(one), 1) ** 0.5) for one in margins])


@dataclass(frozen=True)
class Diagnosis:
    """What cross-validation found in one listener's trials."""

    tracking: float  # of the attended envelope, by ridge regression
    by_offset: list[float]
    by_window: list[dict[str, float]]  # empty without labels
    lead_over_luck: float = 0.0  # of the decoder's own match, in standard deviations of its permutations

    @property
    def chance_spread(self) -> float:
        """The standard deviation of tracking by chance. Nearly all offsets are wrong ones, so they show it."""
        return float(stats.median_abs_deviation(self.by_offset, scale="normal"))

    @property
    def tracks(self) -> bool:
        return self.tracking > 3 * self.chance_spread or self.lead_over_luck > 3

    @property
    def offset_seconds(self) -> float | None:
        """How much later the audio seems to begin in the EEG, if held-out tracking is clearly better there."""
        curve = np.array(self.by_offset)
        middle = ndimage.uniform_filter1d(curve, PLATEAU_SAMPLES)[:-PLATEAU_LEAD_SAMPLES].argmax()
        advised = middle + PLATEAU_LEAD_SAMPLES  # judged there and not at the highest point, which luck has chosen
        better = curve[REACH] < min(0.85 * curve[advised], curve[advised] - 2 * self.chance_spread)
        # 4.5 spreads where `tracks` asks for 3, since this is the best of hundreds of offsets.
        return float(OFFSETS_SECONDS[advised]) if better and curve.max() > 4.5 * self.chance_spread else None

    def above_luck(self, offsets_seconds: ArrayLike = OFFSETS_SECONDS) -> NDArray[np.float64]:
        """Tracking there, in standard deviations of luck. The search's r is lower than `tracking`, being untuned."""
        return np.interp(np.asarray(offsets_seconds), OFFSETS_SECONDS, self.by_offset) / (self.chance_spread + 1e-9)

    def verdict(self) -> str:
        figures = f"r = {self.tracking:.3f}, where luck reaches {3 * self.chance_spread:.3f}"
        if self.lead_over_luck:
            match = f"the decoder's match is {self.lead_over_luck:z.1f} standard deviations above luck's"
            by_match_alone = self.tracks and self.tracking <= 3 * self.chance_spread
            figures = f"{match}, though r is only {self.tracking:.3f}" if by_match_alone else f"{figures}; {match}"
        if (offset := self.offset_seconds) is not None:
            there, here = self.above_luck([offset, 0])
            return (
                f"The EEG is misaligned: tracking is {there:.1f} standard deviations above luck at an offset of "
                f"{offset:+.2f} s, and {here:z.1f} as given. Add about {offset:+.2f} s to eeg_start and try again."
            )
        if self.tracks:
            return f"The EEG tracks the speech ({figures}) and is in time with it."
        return (
            f"The EEG does not track the speech ({figures}) at any offset up to 10 s, so `follow` will pass the "
            "mixture through. Check that each row pairs the right files and talker, or record for longer."
        )

    def __str__(self) -> str:
        shown = (-5, -2, -1, -0.5, -0.25, 0, 0.25, 0.5, 1, 2, 5)
        offsets = pd.DataFrame([self.above_luck(shown)], columns=[f"{at:g}" for at in shown])
        accuracy = [
            "Cross-validated accuracy, its 95 % interval, what luck passes one time in twenty, and the plain ridge's:",
            pd.DataFrame(self.by_window).round(2).to_string(index=False),
        ]
        return "\n".join(
            [
                *(accuracy if self.by_window else []),
                "Tracking with the EEG offset by so many seconds, in standard deviations of luck:",
                offsets.to_string(index=False, float_format="{:z.1f}".format),
                self.verdict(),
            ]
        )


def diagnose(trials: Sequence[Heard], fitted: Fitted, labelled: bool = True) -> tuple[Diagnosis, Permutations]:
    """Without labels, tracking is of both talkers together, since labels that the EEG chose would flatter it."""
    (curve, luck), talkers = accuracy_by_window(fitted), slice(1 if labelled else 2)
    envelopes = [trial.envelopes[talkers].sum(axis=0) for trial in trials]
    by_offset = tracking_by_offset([trial.eeg for trial in trials], envelopes).round(4).tolist()
    match, by_luck = Matches(fitted.signals)().mean(axis=0)[talkers].sum(), luck.matches[:, talkers].sum(axis=1)
    lead = float(match / (np.sqrt(np.mean(by_luck**2)) + 1e-9))
    if not labelled:
        return Diagnosis(by_offset[REACH], by_offset, [], lead), luck
    by_window: Any = curve.to_dict("records")
    return Diagnosis(float(pearson(*fitted.ridge_signals[:2])), by_offset, by_window, lead), luck


def swapped_labels(trials: Sequence[Heard], fitted: Fitted, diagnosis: Diagnosis, block: int) -> str | None:
    """A warning, if the labels look swapped. The ignored talker is tracked too, so such a decoder looks sound."""
    if all(trial.alone for trial in trials):
        return None
    other = tracking_by_offset([trial.eeg for trial in trials], [trial.envelopes[1] for trial in trials])[REACH]
    signals = fitted.signals
    # Where most are swapped, the decoder has learnt the wrong response, and only that of the other talker can judge.
    if mostly := other > max(diagnosis.by_offset[REACH], 0) + 3.5 * diagnosis.chance_spread:
        signals = CrossValidation(cut_folds(exchanged_labels(trials), block), None, [RIDGE]).run().signals[[0, 2, 1]]
    leads = lead_of_the_attended(by_trial(signals, trials))
    names = [trial.name for trial, lead in zip(trials, leads, strict=True) if lead < (0 if mostly else -1.5)]
    # Both bars allow for a listener who favours neither talker; one who attends as told stays far from them.
    some = leads.min() < -3 or np.sum(leads[leads < 0] ** 2) > stats.chi2.isf(0.02, len(leads) / 2 + 1)
    if not (names and (mostly or (some and diagnosis.tracks))):
        return None
    return (
        f"The labels look swapped: the EEG follows the talker marked as ignored in {len(names)} of {len(leads)} "
        f"trials ({', '.join(names)}); check 'attended' and the order of the talkers, or leave those trials out."
    )
