"""Work in overlapping windows, and join them without a seam."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

import numpy as np
from tqdm.auto import tqdm

from tfga_nb.signals.audio import Array


def window_starts(samples: int, length: int, hop: int) -> list[int]:
    """Where windows of `length` begin, so that they cover `samples`."""
    return [*range(0, samples - length, hop), max(samples - length, 0)]


def overlap_add(
    process: Callable[[Sequence[int], int], Array], samples: int, length: int, hop: int, batch: int = 4
) -> Array:
    """Join `(..., samples)`. `process(starts, length)` returns `(windows, ..., length)`, and is called in order."""
    length = min(length, samples)
    starts = window_starts(samples, length, hop)
    taper = (np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2).astype(np.float32)
    joined, padded = np.empty(0, np.float32), np.pad(taper, length)
    for first in tqdm(range(0, len(starts), batch), "Windows", unit="batch", delay=2, leave=False):
        together = starts[first : first + batch]
        outputs = process(together, length)
        if first == 0:
            joined = np.zeros((*outputs.shape[1:-1], samples), np.float32)
        for start, output in zip(together, outputs, strict=True):
            neighbours = starts[bisect_right(starts, start - length) : bisect_left(starts, start + length)]
            tapers = sum(padded[length + start - other :][:length] for other in neighbours)
            joined[..., start : start + length] += taper / tapers * output
    return joined
