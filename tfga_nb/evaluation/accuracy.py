"""How often the attended talker matches better, how often luck would do as well, and how fast that could steer."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from tfga_nb.attention.components import Matches
from tfga_nb.evaluation.held_out import Fitted
from tfga_nb.signals.causal import DECODER_RATE_HZ

WINDOWS_SECONDS, PERMUTATIONS = (1, 2, 5, 10, 20, 30, 60), 100
# Two folds that resemble each other by luck count twice, since each is scored by a decoder fitted to the other.
# Permutations without a new fit miss that.
WIDER_FOR_FITTING = 2**0.5


def share_right(matches: NDArray[Any]) -> float:
    """Of `(windows, 2)` matches with the attended and the ignored talker. A tie is half right."""
    leads: Any = matches[:, 0] - matches[:, 1]
    return float(np.mean(np.sign(leads) + 1) / 2)


class Permutations:
    """The same held-out outputs, with the speech turned round within each block so that it no longer fits the EEG.

    All trials and listeners are turned alike. A passage that they share then counts as often in luck as in earnest.
    """

    def __init__(self, fitted: Fitted, windows_seconds: list[int]) -> None:
        samples = fitted.signals.shape[-1]
        fold, first, length, order = (np.zeros(samples, int) for _ in range(4))
        places = np.concatenate([own for own, _ in fitted.folds])
        lengths = np.concatenate([own for _, own in fitted.folds])
        fold[places] = np.repeat(np.arange(len(fitted.folds)), [len(own) for own, _ in fitted.folds])
        first[places], length[places] = np.repeat(lengths.cumsum() - lengths, lengths), np.repeat(lengths, lengths)
        order[places] = np.arange(samples)
        accuracies, means, turned = [], [], fitted.signals.copy()
        for turns in np.random.default_rng(0).uniform(0.1, 0.9, (PERMUTATIONS, len(fitted.folds))):
            source = places[first + (order - first + (turns[fold] * length).astype(int)) % length]
            fitted.signals[1:].take(source, axis=2, out=turned[1:], mode="clip")
            matches = Matches(turned)
            accuracies.append([share_right(matches(seconds)) for seconds in windows_seconds])
            means.append(matches().mean(axis=0))
        widened = 0.5 + WIDER_FOR_FITTING * (np.array(accuracies) - 0.5)
        self.accuracies = pd.DataFrame(widened.clip(0, 1), columns=windows_seconds)
        self.matches = WIDER_FOR_FITTING * np.array(means)  # (permutations, 2): the mean match with each talker


def accuracy_by_window(fitted: Fitted) -> tuple[pd.DataFrame, Permutations]:
    """Windows begin every half second. The 95 % interval is Wilson's, for as many as fit without overlap."""
    seconds = fitted.signals.shape[-1] // DECODER_RATE_HZ
    lengths = [length for length in WINDOWS_SECONDS if length <= seconds]
    ours, ridge, luck = Matches(fitted.signals), Matches(fitted.ridge_signals), Permutations(fitted, lengths)
    rows = []
    for length in lengths:
        right, count, z = share_right(ours(length)), seconds // length, stats.norm.ppf(0.975)
        middle, half = count * right + z**2 / 2, z * np.sqrt(count * right * (1 - right) + z**2 / 4)
        rows.append(
            {"window_seconds": length, "windows": count, "accuracy": right}
            | {"low": (middle - half) / (count + z**2), "high": (middle + half) / (count + z**2)}
            | {"chance": luck.accuracies[length].quantile(0.95), "ridge": share_right(ridge(length))}
        )
    return pd.DataFrame(rows), luck


def expected_switch_duration(window_seconds: ArrayLike, accuracy: ArrayLike) -> NDArray[np.float64]:
    """The seconds that a gain control needs to reach the new talker, for accuracies above one half.

    The control steps up or down a ladder after each window (Geirnaert, Francart and Bertrand, 2020). The ladder is the
    shortest, of five rungs or more, on which it stays above 65 % of the way up for 80 % of the time.
    """
    p = np.minimum(accuracy, 1 - 1e-9)
    log_odds, rungs = np.log(p / (1 - p)), np.full(np.shape(p), 5)
    while (
        short := np.floor(np.logaddexp(np.log(0.8), np.log(0.2) + rungs * log_odds) / log_odds) < 0.65 * (rungs - 1)
    ).any():
        rungs += short
    target, durations = np.ceil(0.65 * (rungs - 1) + 1), []
    for right, goal in np.broadcast(p, target):
        starts, against = np.arange(1, goal), (1 - right) / right
        steps = (goal - starts) / (2 * right - 1) + right * (against**goal - against**starts) / (2 * right - 1) ** 2
        durations.append(np.average(steps, weights=against**starts))
    return np.asarray(window_seconds, float) * durations


def minimal_switch_duration(curve: pd.DataFrame) -> float:
    """The least of those along a curve of accuracy, among its points that beat luck; NaN if none does."""
    points = curve[(curve["accuracy"] > curve["chance"].clip(lower=0.501)) & (curve["windows"] >= 5)]
    if points.empty:
        return np.nan
    lengths = np.linspace(points["window_seconds"].min(), points["window_seconds"].max(), 1_000)
    return float(
        expected_switch_duration(lengths, np.interp(lengths, points["window_seconds"], points["accuracy"])).min()
    )
