"""Find the samples that a recording lost, and bridge them, so that no filter spreads the loss."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

LONGEST_GAP_SECONDS = 0.1  # a shorter one is only bridged
STUCK_SECONDS = 0.5  # no living electrode gives one value for so long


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


def bridged(eeg: NDArray[Any], rate_hz: float) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """`(channels, samples)` with straight lines where they are NaN or stuck, and where those lines are long.

    A channel that is flat throughout is left so: it may be the reference.
    """
    coarse, lost = eeg[:, :: max(int(STUCK_SECONDS * rate_hz / 4), 1)], np.zeros(eeg.shape, bool)
    still = coarse[:, 1:] == coarse[:, :-1]
    suspects = np.flatnonzero(~np.isfinite(eeg).all(axis=1) | (still[:, 1:] & still[:, :-1]).any(axis=1))
    eeg = eeg.astype(np.result_type(eeg, np.float32), copy=bool(len(suspects)))
    for row in suspects:
        channel, missing = eeg[row], ~np.isfinite(eeg[row])
        stuck = long_runs(np.append(False, channel[1:] == channel[:-1]), STUCK_SECONDS * rate_hz)
        if not (good := ~(missing | stuck | np.roll(stuck, -1))).any():
            channel[:], lost[row] = 0, missing.all()
            continue
        channel[~good] = np.interp(np.flatnonzero(~good), np.flatnonzero(good), channel[good])
        lost[row] = long_runs(~good, LONGEST_GAP_SECONDS * rate_hz + 1)
    return eeg, lost
