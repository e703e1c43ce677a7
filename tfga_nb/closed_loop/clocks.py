"""Put EEG on the audio's clock, by the time stamps of both."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Times = NDArray[np.float64]

JUMP_SECONDS, SETTLING_SECONDS, LONGEST_WAIT_SECONDS, KEPT_SECONDS = 0.15, 2.0, 1.0, 5.0


class Chunk(NamedTuple):
    samples: NDArray[Any]  # (channels, samples)
    times: Times  # on this machine's LSL clock


class SteadyClock:
    """Samples are taken evenly, but stamped when they happen to arrive. This follows drift and gaps, and not jitter."""

    def __init__(self, rate_hz: float) -> None:
        self.rate_hz, self.last, self.seconds_running = rate_hz, -np.inf, 0.0

    def __call__(self, stamps: Times) -> Times:
        runs = np.split(stamps, np.flatnonzero(np.abs(np.diff(stamps)) > JUMP_SECONDS) + 1)
        return np.concatenate([self._steady(run) for run in runs])

    def _steady(self, stamps: Times) -> Times:
        steps = np.arange(1, len(stamps) + 1) / self.rate_hz
        starts = float(np.mean(stamps - steps))
        if abs(starts - self.last) > JUMP_SECONDS:
            self.last, self.seconds_running = starts, 0.0
        self.seconds_running = min(self.seconds_running + steps[-1], max(SETTLING_SECONDS, steps[-1]))
        times = self.last + steps * (1 + np.clip((starts - self.last) / self.seconds_running, -0.5, 0.5))
        self.last = times[-1]
        return times


class Aligner:
    """Gives the EEG of each moment of the audio, at the EEG's nominal rate. What never came is NaN."""

    def __init__(self, channels: int, eeg_rate_hz: float, audio_rate_hz: int) -> None:
        self.eeg_rate_hz, self.audio_rate_hz = eeg_rate_hz, audio_rate_hz
        self.eeg_clock, self.audio_clock = SteadyClock(eeg_rate_hz), SteadyClock(audio_rate_hz)
        self.eeg = Chunk(np.empty((channels, 0)), np.empty(0))
        self.wanted, self.planned, self.heard, self.now = np.empty(0), 0, 0, -np.inf

    def add_eeg(self, chunk: Chunk) -> None:
        times = self.eeg_clock(chunk.times)
        kept = (self.eeg.times < times[0]) & (self.eeg.times > times[-1] - KEPT_SECONDS)
        self.eeg = Chunk(np.hstack([self.eeg.samples[:, kept], chunk.samples]), np.append(self.eeg.times[kept], times))

    def add_audio(self, stamps: Times) -> None:
        times, step = self.audio_clock(stamps), self.audio_rate_hz / self.eeg_rate_hz
        places = np.arange(self.planned, np.ceil((self.heard + len(times)) / step)) * step - self.heard
        self.wanted = np.append(self.wanted, times[places.astype(int).clip(0, len(times) - 1)])
        self.planned, self.heard, self.now = self.planned + len(places), self.heard + len(times), times[-1]

    def take(self) -> NDArray[np.float64]:
        """`(channels, samples)` for the moments whose EEG has come, or is no longer waited for."""
        samples, times = self.eeg
        settled = max(times[-1] if len(times) else -np.inf, self.now - LONGEST_WAIT_SECONDS)
        due, self.wanted = np.split(self.wanted, [np.argmax(np.append(self.wanted, np.inf) > settled)])
        if len(times) < 2 or not len(due):
            return np.full((len(samples), len(due)), np.nan)
        after = np.searchsorted(times, due).clip(1, len(times) - 1)
        gaps = times[after] - times[after - 1]
        shares = (due - times[after - 1]) / np.maximum(gaps, 1e-9)
        found = samples[:, after - 1] + shares * (samples[:, after] - samples[:, after - 1])
        if len(spent := np.flatnonzero(times < due[-1])) > 2:
            self.eeg = Chunk(samples[:, spent[-2] :], times[spent[-2] :])
        return np.where((np.abs(shares - 0.5) < 0.51) & (gaps < 2.5 / self.eeg_rate_hz), found, np.nan)
