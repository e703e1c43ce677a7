"""Find the samples that a recording lost, and bridge them, so that no filter spreads the loss."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

LONGEST_GAP_SECONDS = 0.1  # a shorter one is only bridged
STUCK_SECONDS = 0.5  # no living electrode gives one value for so long
JUMP_STEPS, JUMP_SWINGS = 200, 5  # how far no brain moves: in usual steps at once, and in usual swings over a gap


def long_runs(mask: Any, samples: float) -> NDArray[np.bool_]:
    """`mask` without its runs of fewer than about `samples`."""
    size = int(samples) | 1
    return ndimage.maximum_filter1d(ndimage.minimum_filter1d(mask, size, mode="constant"), size)


def zeros_as_lost(eeg: NDArray[Any]) -> NDArray[Any]:
    """With NaN where three or more channels are all exactly zero, which is how many recorders fill a lost packet."""
    if len(eeg) < 3 or eeg[0].all() or (filled := eeg.any(axis=0)).all():
        return eeg
    return np.where(filled, eeg, np.nan)


def carries_signal(eeg: NDArray[Any]) -> NDArray[np.bool_]:
    """For each of `(channels, samples)`, whether it has two different numbers."""
    return np.fmax.reduce(eeg, axis=1) > np.fmin.reduce(eeg, axis=1)


def usual_change(eeg: NDArray[Any], lag: int) -> NDArray[Any]:
    """How far `(..., samples)` commonly move in `lag` samples; infinite if that cannot be told."""
    stride = 1 + eeg.shape[-1] // 128
    steps: Any = eeg[..., lag::stride] - eeg[..., :-lag:stride]  # nested in the calls, it takes mypy a minute
    changes = np.sort(np.abs(steps))
    usual = changes[..., changes.shape[-1] * 3 // 4] if changes.size else np.zeros(eeg.shape[:-1])
    return np.where(usual > 0, usual, np.inf)


def without_jumps(values: NDArray[Any], places: NDArray[Any], rate_hz: float) -> NDArray[Any]:
    """A channel's good samples, joined up where it hit its rail or came back from a gap at another level."""
    at_once, over_gap = (
        JUMP_STEPS * usual_change(values, 1),
        JUMP_SWINGS * usual_change(values, max(int(rate_hz / 4), 1)),
    )
    steps = np.diff(values, prepend=values[0])
    limits = np.where(np.diff(places, prepend=places[0]) > 1, min(at_once, over_gap), at_once)
    return values - np.cumsum(steps * (np.abs(steps) > limits), dtype=float)


@np.errstate(invalid="ignore")
def bridged(eeg: NDArray[Any], rate_hz: float) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """`(channels, samples)` with straight lines where they are NaN or stuck, and where those lines are long.

    Jumps are taken out, since a filter would ring for many seconds.
    A channel that is flat throughout is left so: it may be the reference.
    """
    coarse, lost = eeg[:, :: max(int(STUCK_SECONDS * rate_hz / 4), 1)], np.zeros(eeg.shape, bool)
    still = coarse[:, 1:] == coarse[:, :-1]
    calm = np.ptp(eeg, axis=1) < JUMP_STEPS * usual_change(eeg, 1)  # which NaN and infinity are not
    suspects = np.flatnonzero(~calm | (still[:, 1:] & still[:, :-1]).any(axis=1))
    eeg = eeg.astype(np.result_type(eeg, np.float32), copy=bool(len(suspects)))
    for row in suspects:
        channel, missing = eeg[row], ~np.isfinite(eeg[row])
        stuck = long_runs(np.append(False, channel[1:] == channel[:-1]), STUCK_SECONDS * rate_hz)
        if not (good := ~(missing | stuck | np.roll(stuck, -1))).any():
            channel[:], lost[row] = 0, missing.all()
            continue
        channel[good] = without_jumps(channel[good], np.flatnonzero(good), rate_hz)
        channel[~good] = np.interp(np.flatnonzero(~good), np.flatnonzero(good), channel[good])
        lost[row] = long_runs(~good, LONGEST_GAP_SECONDS * rate_hz + 1)
    return eeg, lost
