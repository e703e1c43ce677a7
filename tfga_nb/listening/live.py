"""Blocks of audio and EEG in, the attended talker out, 20 to 100 ms later.

The sound does not wait for the decision, which follows it on a fixed grid, so block sizes cannot matter.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.attention.margins import DECISION_WINDOW_SECONDS, HOP_SECONDS
from tfga_nb.attention.steering import crossfade
from tfga_nb.base.files import PathLike
from tfga_nb.base.stored import load
from tfga_nb.extraction.live_streams import GivenStreams
from tfga_nb.extraction.separating import SeparatorSource, live_streams, load_separator
from tfga_nb.listening.calibration import Calibration
from tfga_nb.listening.correlator import Correlator
from tfga_nb.listening.inputs import as_channels, as_floats
from tfga_nb.listening.timing import Timing
from tfga_nb.signals.audio import Array

TICKS_PER_HOP = 4  # the EEG, the envelopes and the rule each get their own moment, so that no block does all three
TICK_SECONDS, STALE_SECONDS = HOP_SECONDS / TICKS_PER_HOP, 3.0
RAMP_SECONDS = 0.1  # to a new decision: long enough not to click
UNDECIDED = 0.5, 0.0


class Follower:
    """Follow attention live. Rates and channels are those of the calibration's trials unless given.

    `streams` says whether two channels are the clean talkers; by default their sound does. `way` says what it chose.
    `delay_seconds` is that of the way in use; with `steady`, always that of the slowest.
    """

    def __init__(
        self,
        decoder: Calibration | PathLike,
        *,
        audio_rate_hz: int | None = None,
        eeg_rate_hz: float | None = None,
        channel_names: Sequence[str] | None = None,
        rule: str | None = None,
        streams: bool | None = None,
        separator: SeparatorSource = "separator",
        steady: bool = False,
    ) -> None:
        self.calibration = load(decoder, Calibration)
        self.audio_rate_hz = audio_rate_hz or self.calibration.audio_rate_hz
        self.eeg_rate_hz = eeg_rate_hz or self.calibration.eeg_rate_hz
        self.channel_names = self.calibration.channel_names if channel_names is None else channel_names
        self.rule = self.calibration.steering.choose(rule, live=True)
        self.streams, self.separator = streams, None if streams else load_separator(separator)
        self.steady = steady
        self.reset()
        self.delay_seconds = self._source.steady_delay / self.audio_rate_hz

    @property
    def way(self) -> str:
        """Where the streams now come from: "clean streams", "two ears" or "one microphone"."""
        return self._source.way

    def reset(self) -> None:
        """Forget everything, for a new recording."""
        self.decisions: list[tuple[float, float]] = []  # the second stream's probability and the trust, by window
        self.decision = self._earlier_decision = UNDECIDED  # the one that steers the sound now
        rate_hz, separator = self.audio_rate_hz, self.separator
        self._source = (
            GivenStreams(rate_hz) if separator is None else live_streams(separator, rate_hz, self.streams is None)
        )
        self._correlator = Correlator(self.calibration, self.eeg_rate_hz, self.channel_names)
        self._eeg, self._eeg_read = np.empty((len(self.channel_names), 0)), 0
        self._streams: list[Array] = []
        self._ticks, self._steered, self._state, self._channels = 0, 0, (None, None), 1
        self._peak = np.float32(0)

    def push(self, audio: NDArray[Any], eeg: NDArray[Any]) -> Array:
        """Take audio of one or two channels and raw `(channels, samples)` EEG. Return as many samples, but late."""
        return self.push_channels(as_channels(audio), np.asarray(eeg))

    def push_channels(self, audio: NDArray[Any], eeg: NDArray[Any]) -> Array:
        """The same for audio that is known to be `(channels, samples)`, however few the samples."""
        audio = np.nan_to_num(as_floats(audio), posinf=0, neginf=0)
        if eeg.ndim != 2 or len(eeg) != len(self._eeg):
            raise ValueError(f"The EEG has shape {eeg.shape}; give ({len(self._eeg)} channels, samples).")
        (soonest, steady), pieces = self._source.push(audio), [np.zeros(0, np.float32)]
        self.delay_seconds = (self._source.steady_delay if self.steady else self._source.delay) / self.audio_rate_hz
        self._eeg, self._channels = np.hstack([self._eeg, eeg]), len(audio)
        found = np.vstack([steady if self.steady else soonest, steady[1:]])
        while found.shape[1]:
            to_tick = self._tick_sample(self._ticks + 1) - self._steered
            now, found = np.split(found, [to_tick], axis=1)
            pieces.append(self._steer(now[0], now[1:3]))
            self._streams.append(now[3:])
            if now.shape[1] == to_tick:
                self._tick()
        return np.concatenate(pieces)

    def timing(self) -> Timing:
        """The offset and drift that the blocks so far show. The follower itself takes its blocks to be in time."""
        return self._correlator.timing()

    def drain(self) -> Array:
        """The last `delay_seconds` of the recording."""
        silence = np.zeros(
            (2 if self.streams else self._channels, round(self.delay_seconds * self.audio_rate_hz)), np.float32
        )
        return self.push_channels(silence, self._eeg[:, :0])

    def flush(self) -> Array:
        """The last `delay_seconds` of the recording. The follower is then ready for a new one."""
        output = self.drain()
        self.reset()
        return output

    def _tick_sample(self, ticks: int) -> int:
        return round(ticks * TICK_SECONDS * self.audio_rate_hz) + self._source.steady_delay

    def _steer(self, mixture: Array, streams: Array) -> Array:
        since_tick = self._steered - self._tick_sample(self._ticks) + np.arange(len(mixture))
        ramp = np.clip(since_tick / (RAMP_SECONDS * self.audio_rate_hz), 0, 1)
        decisions = (old + ramp * (new - old) for old, new in zip(self._earlier_decision, self.decision, strict=True))
        self._steered += len(mixture)
        ceiling = np.maximum(np.maximum.accumulate(np.abs(mixture)), self._peak)  # the mixture's peak so far
        self._peak = ceiling[-1]
        return crossfade(mixture, streams, *decisions).clip(-ceiling, ceiling)

    def _tick(self) -> None:
        self._ticks += 1
        seconds = self._ticks * TICK_SECONDS
        # No more than has been recorded by now, however far ahead a block has brought it.
        due, self._eeg = np.split(self._eeg, [int(seconds * self.eeg_rate_hz) - self._eeg_read], axis=1)
        self._correlator.add_eeg(due)
        self._eeg_read += due.shape[1]
        if self._ticks % TICKS_PER_HOP == 0:
            samples = self._steered - self._tick_sample(self._ticks - TICKS_PER_HOP)
            self._correlator.add_streams(np.hstack(self._streams)[:, -samples:], self.audio_rate_hz)
            self._streams = []
        for correlations in self._correlator.take():
            decided, self._state = self.calibration.steering.step(correlations[None], self.rule, self._state)
            self.decisions.append((float(decided[0]), float(decided[1])))
        age = seconds - DECISION_WINDOW_SECONDS - HOP_SECONDS * (len(self.decisions) - 1)  # it grows if the EEG is late
        self._earlier_decision = self.decision
        self.decision = self.decisions[-1] if self.decisions and age <= STALE_SECONDS else UNDECIDED
