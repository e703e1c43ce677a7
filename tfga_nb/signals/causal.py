"""Prepare EEG as it arrives, in blocks of any size, with gaps."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from tfga_nb.signals.gaps import LONGEST_GAP_SECONDS, zeros_as_lost
from tfga_nb.signals.recipe import Recipe

DECODER_RATE_HZ, BAND_HZ, ORDERS = 32, (1, 9), (2, 4)


class CausalFilter:
    """Band-pass blocks of `(channels, samples)` and bring them to 32 Hz.

    It delays and skews, so an envelope must pass through it too. A channel with no new value for 0.1 s is NaN.
    """

    def __init__(self, channels: int, rate_hz: float) -> None:
        if not rate_hz >= DECODER_RATE_HZ:
            raise ValueError(f"A rate of {rate_hz:g} Hz is too low; give {DECODER_RATE_HZ} Hz or more.")
        edges = zip(ORDERS, BAND_HZ, ["highpass", "lowpass"], strict=True)
        self.sections = np.vstack([signal.butter(*edge, fs=rate_hz, output="sos") for edge in edges])
        self.rate_hz, self.taken, self.given = rate_hz, 0, 0
        self.memory = np.zeros((len(self.sections), channels, 2))
        self.last_input, self.last_output = np.full((channels, 1), np.nan), np.zeros((channels, 1))
        self.level, self.last_change = np.zeros((channels, 1)), np.full((channels, 1), -np.inf)

    def push(self, block: NDArray[Any], mark_gaps: bool = True) -> NDArray[np.float64]:
        """The output samples whose time has now been reached."""
        if not block.shape[1]:
            return np.empty((len(block), 0))
        first, steps = self.taken, self._steps(block)
        self.taken += block.shape[1]
        levels = steps.cumsum(axis=1)
        levels += self.level  # starts at zero, so an amplifier's offset is no step
        filtered, self.memory = signal.sosfilt(self.sections, levels, zi=self.memory)
        filtered = np.hstack([self.last_output, filtered])
        changes = np.maximum.accumulate(np.where(steps != 0, np.arange(first, self.taken), self.last_change), axis=1)
        self.level, self.last_output, self.last_change = levels[:, -1:], filtered[:, -1:], changes[:, -1:]

        times = np.arange(self.given, int(self.taken * DECODER_RATE_HZ / self.rate_hz) + 1) * (
            self.rate_hz / DECODER_RATE_HZ
        )
        times = times[times <= self.taken - 1]
        self.given += len(times)
        after = np.ceil(times).astype(int)  # too little is left above 16 Hz to alias
        early, late = filtered[:, after - first], filtered[:, after - first + 1]
        output = late + (after - times) * (early - late)
        if mark_gaps:
            output[after - np.maximum(changes[:, after - first], 0) > LONGEST_GAP_SECONDS * self.rate_hz] = np.nan
        return output

    def _steps(self, block: NDArray[Any]) -> NDArray[np.float64]:
        """How far each sample lies from the last good one; 0 for a lost sample."""
        held = np.hstack([self.last_input, block])
        if not (finite := np.isfinite(held)).all():
            last_good = np.maximum.accumulate(finite * np.arange(held.shape[1]), axis=1)
            held = np.take_along_axis(held, last_good, axis=1)
        self.last_input, steps = held[:, -1:], np.diff(held)
        return steps if finite.all() else np.nan_to_num(steps, copy=False)


class CausalRecipe:
    """From blocks of raw `(channels, samples)` to the recipe's channels, filtered, at 32 Hz. Lost samples are NaN."""

    def __init__(self, recipe: Recipe, cleaning: NDArray[Any] | None, rate_hz: float, names: Sequence[str]) -> None:
        self.recipe, self.names, self.filter = recipe, names, CausalFilter(len(names), rate_hz)
        self.cleaning = np.eye(len(recipe.montage.names)) if cleaning is None else cleaning
        recipe.matrix_for(np.ones(len(names), bool), names)  # refuses the wrong cap before any work
        self.mixing = lru_cache(64)(self._mixing)

    def push(self, block: NDArray[Any]) -> NDArray[np.float64]:
        if block.ndim != 2 or len(block) != len(self.names):
            raise ValueError(f"The EEG has shape {block.shape}; give ({len(self.names)} channels, samples).")
        filtered = self.filter.push(zeros_as_lost(block))
        usable, output = np.isfinite(filtered), np.empty((len(self.cleaning), filtered.shape[1]))
        changes = np.flatnonzero((usable[:, 1:] != usable[:, :-1]).any(axis=0)) + 1
        for run in np.split(np.arange(filtered.shape[1]), changes) if filtered.size else []:
            output[:, run] = self.mixing(usable[:, run[0]].tobytes()) @ np.nan_to_num(filtered[:, run])
        return output

    def _mixing(self, usable: bytes) -> NDArray[np.float64]:
        return self.cleaning @ self.recipe.matrix_or_nan(np.frombuffer(usable, bool), self.names)
