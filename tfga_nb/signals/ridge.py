"""Ridge regression with time lags: the linear way from EEG to speech."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

Floats = NDArray[np.floating[Any]]


@dataclass
class Moments:
    """All that ridge regression needs of some data. Those of separate data add up. Signals must have zero mean."""

    xx: NDArray[np.float64]
    xy: NDArray[np.float64]  # (weights,), or (weights, targets)
    yy: Any  # a number, or (targets, targets)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.xx + other.xx, self.xy + other.xy, self.yy + other.yy)

    def __rmul__(self, factor: float) -> "Moments":
        return Moments(factor * self.xx, factor * self.xy, factor * self.yy)

    def of_targets(self, chosen: int | slice) -> "Moments":
        return Moments(self.xx, self.xy[:, chosen], self.yy[chosen, chosen])


def lagged_moments(pieces: Sequence[tuple[Floats, Floats]], lags: int) -> Moments:
    """Moments of pairs of `(channels, samples)` EEG and a target, `(samples,)` or `(samples, targets)`.

    EEG may go on past its target, and is zero after.
    """
    channels, targets, yy = len(pieces[0][0]), pieces[0][1].shape[1:], np.float64(0)
    xx, xy, ends = np.zeros((lags, channels, lags, channels)), np.zeros((lags, channels, *targets)), []
    for eeg, given in pieces:
        precision = np.result_type(eeg, given, np.float32)  # of one piece's products; their sums are always double
        target = np.asarray(given, precision)
        yy += target.T @ target
        padded = np.zeros((len(target) + lags, channels), precision)
        padded[: eeg.shape[1]] = eeg.T[: len(padded)]
        for lag in range(lags):
            xx[0, :, lag] += padded[: len(target)].T @ padded[lag : lag + len(target)]
            xy[lag] += padded[lag : lag + len(target)].T @ target
        ends.append(np.stack([padded[:lags], padded[len(target) : len(target) + lags]]))
    # The block for lags i and j depends only on j - i, apart from the samples at the two ends.
    edges, signs = np.concatenate(ends), np.tile([[-1], [1]], (len(ends), 1))  # a later lag loses a head, gains a tail
    for lag in range(1, lags):
        change = np.tensordot(signs * edges[:, lag - 1], edges[:, lag - 1 : -1], (0, 0))
        xx[lag, :, lag:] = xx[lag - 1, :, lag - 1 : -1] + change
        xx[lag, :, :lag] = xx[:lag, :, lag].transpose(2, 0, 1)
    return Moments(xx.reshape(lags * channels, -1), xy.reshape(-1, *targets), yy)


def apply_lagged(weights: Floats, eeg: Floats) -> Floats:
    """The reconstruction `(..., samples)` by `(..., lags, channels)` weights."""
    by_lag = (weights.astype(eeg.dtype).reshape(-1, len(eeg)) @ eeg).reshape(*weights.shape[:-1], eeg.shape[1])
    total = by_lag[..., 0, :].copy()
    for lag in range(1, weights.shape[-2]):
        total[..., :-lag] += by_lag[..., lag, lag:]
    return total


PENALTIES = 10.0 ** np.arange(-5, 4)


def ridge_path(moments: Moments, penalties: Floats = PENALTIES) -> NDArray[np.float64]:
    """`(weights, penalties)`: one ridge solution for each relative penalty.

    Penalties are relative to the mean diagonal, so units do not matter. One tridiagonal reduction serves them all.
    """
    size = len(moments.xy)
    workspace = int(linalg.lapack.dsytrd_lwork(size, lower=1)[0])
    packed, diagonal, beside, scales, _ = linalg.lapack.dsytrd(moments.xx.T, lower=1, lwork=workspace)
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(columns: NDArray[np.float64], direction: str) -> NDArray[np.float64]:
        if size == 1:
            return columns
        return np.vstack(
            [columns[:1], linalg.lapack.dormqr("L", direction, reflectors, scales, columns[1:], 64 * size)[0]]
        )

    rotated = rotate(moments.xy[:, None], "T")
    bands = [
        [np.append(0, beside), diagonal + penalty * diagonal.mean(), np.append(beside, 0)] for penalty in penalties
    ]
    return rotate(np.hstack([linalg.solve_banded((1, 1), band, rotated) for band in bands]), "N")


def correlation_from(moments: Moments, weights: Floats) -> NDArray[np.float64]:
    """The correlation of target and reconstruction, for each column of `weights`."""
    power = np.sum(weights * (moments.xx @ weights), axis=0)
    covariance = np.sum(moments.xy.reshape(len(weights), -1) * weights, axis=0)  # each column may have its own target
    return covariance / np.sqrt(power * moments.yy + 1e-300)


def held_out_correlations(parts: Sequence[Moments], penalties: Floats = PENALTIES) -> NDArray[np.float64]:
    """`(parts, penalties)`: the correlation on each part when fitted on the others."""
    others = (sum(rest[1:], rest[0]) for rest in ([p for p in parts if p is not part] for part in parts))
    return np.stack(
        [correlation_from(part, ridge_path(rest, penalties)) for part, rest in zip(parts, others, strict=True)]
    )


def best_penalty(scores: Floats, penalties: Floats = PENALTIES) -> float:
    """Where the scores of rising penalties peak."""
    best = penalties[(peak := scores.argmax())]
    if 0 < peak < len(penalties) - 1 and penalties[0] > 0:
        # Neighbouring penalties often nearly tie. The top of a parabola through them lies between, and is steadier.
        curvature, slope, _ = np.polyfit(np.log(penalties[peak - 1 : peak + 2]), scores[peak - 1 : peak + 2], 2)
        best = np.exp(-slope / (2 * curvature))
    return float(best)


def solve_ridge(xx: Floats, xy: Floats, penalty: float) -> NDArray[np.float64]:
    """The weights at one relative penalty above zero, for each column of `xy`."""
    factor = linalg.cho_factor(penalised(xx, penalty).T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, xy, check_finite=False)


def penalised(covariance: Floats, penalty: float) -> NDArray[np.float64]:
    raised = np.array(covariance, np.float64)
    raised[np.diag_indices_from(raised)] += penalty * raised.diagonal().mean()
    return raised


def fit_ridge(parts: Sequence[Moments], penalties: Floats = PENALTIES) -> NDArray[np.float64]:
    """The weights for all the parts together, at the penalty that cross-validates best."""
    penalties = np.unique(penalties)
    best = best_penalty(held_out_correlations(parts, penalties).mean(axis=0), penalties)
    return ridge_path(sum(parts[1:], parts[0]), np.array([best]))[:, 0]
