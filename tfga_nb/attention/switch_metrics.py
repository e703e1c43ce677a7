"""Accuracy, Sw-F1 and the switch detection latency."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from tfga_nb.attention.margins import Evidence, Switches, find_switches, stamps

TOLERANCE_SECONDS = 5.0


def match_delays(true: Switches, reported: Switches) -> list[float]:
    """The delay of each true switch that was found: to the same talker, within the tolerance after it, once."""
    delays, unused = [], list(reported)
    for at, talker in true:
        match = next((one for one in unused if one[1] == talker and 0 <= one[0] - at <= TOLERANCE_SECONDS), None)
        if match:
            unused.remove(match)
            delays.append(match[0] - at)
    return delays


COUNTS = ("windows", "right", "true", "reported", "matched", "delay_seconds")


def count_outcomes(smoothed: Tensor, evidence: Evidence) -> NDArray[np.float64]:
    """`(trials, 6)`: the `COUNTS` of decisions whose sign is that of `smoothed`. Counts can be pooled."""
    rows, times = [], stamps(smoothed.shape[1])
    for decided, labels, true in zip((smoothed > 0).numpy(), evidence.labels.numpy(), evidence.switches, strict=True):
        known = labels >= 0
        reported = find_switches(decided[known], times[known])
        delays = match_delays(true, reported)
        rows.append([known.sum(), np.sum(decided == labels), len(true), len(reported), len(delays), sum(delays)])
    return np.array(rows, float)


def switch_scores(counts: NDArray[Any]) -> dict[str, Any]:
    """The four scores from `(..., trials, 6)` counts. One with nothing to count is NaN."""
    windows, right, true, reported, matched, delay = np.moveaxis(counts.sum(axis=-2), -1, 0)
    with np.errstate(invalid="ignore"):
        f1, latency = 2 * matched / (true + reported), delay / matched
        return {"accuracy": right / windows, "sw_f1": f1, "sdl_seconds": latency, "miss_rate": 1 - matched / true}
