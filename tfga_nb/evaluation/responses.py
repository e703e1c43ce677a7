"""Forward response functions: what each channel does after the envelope of each talker rises."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tfga_nb.evaluation.study import Heard
from tfga_nb.signals.causal import DECODER_RATE_HZ
from tfga_nb.signals.ridge import lagged_moments, solve_ridge

DELAYS, MARGIN = (
    np.arange(-7, 20),
    3,
)  # the outermost delays stand in for all beyond them, so they are fitted and dropped
DELAYS_SECONDS = DELAYS[MARGIN:-MARGIN] / DECODER_RATE_HZ
RESPONSE_PENALTY = 0.1  # the same for everyone, so that sizes can be compared


def response_functions(trials: Sequence[Heard]) -> NDArray[np.float64]:
    """`(2, delays, channels)` for the attended and the ignored talker, fitted together.

    The unit is standard deviations of the EEG for one of the envelope.
    """
    pieces = [(np.pad(trial.envelopes, [(0, 0), (int(DELAYS[-1]), 0)]), trial.eeg.T) for trial in trials]
    moments = lagged_moments(pieces, len(DELAYS))  # its first lag is the longest delay
    weights = solve_ridge(moments.xx, moments.xy, RESPONSE_PENALTY)
    weights *= np.sqrt(moments.xx.diagonal().mean() / moments.yy.diagonal().mean())
    return weights.reshape(len(DELAYS), 2, -1)[::-1][MARGIN:-MARGIN].swapaxes(0, 1)
