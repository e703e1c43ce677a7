"""Live streams from one microphone: the last seconds are separated afresh, and only their newest part is played.

Work runs on a fixed grid of steps, so block sizes cannot matter.
"""

import numpy as np

from tfga_nb.extraction.streams import AnySeparator, StreamKeeper, rate_of, separate_windows
from tfga_nb.signals.audio import Array, resample
from tfga_nb.signals.eeg import fit_length

CONTEXT_SECONDS, FADE_SECONDS, RESAMPLING_SECONDS = 4.0, 0.008, 0.04
QUICK_PACE, SLOW_PACE = (0.08, 0.02), (0.5, 0.5)  # the step and the look-ahead, in seconds


class WindowedStreams:
    """While `resting`, it only listens, and each stream is half the mixture."""

    def __init__(self, separator: AnySeparator, rate_hz: int, pace: tuple[float, float]) -> None:
        self.separator, self.rate_hz, self.model_rate_hz = separator, rate_hz, rate_of(separator)
        self.step, self.delay = round(pace[0] * rate_hz), round(pace[0] * rate_hz) + int(pace[1] * rate_hz)
        self.keeper, self.resting, self.steps = StreamKeeper(self.model_rate_hz), False, 0
        self.lead = round(RESAMPLING_SECONDS * rate_hz)  # before each step, for the resampler to settle
        self.audio, self.context = np.zeros(self.lead, np.float32), np.zeros(0, np.float32)
        self.ready, self.tail = np.zeros((3, self.delay), np.float32), np.zeros((2, 0), np.float32)

    def push(self, mixture: Array) -> Array:
        """From `(samples,)` to `(3, samples)`: the mixture and its two streams, `delay` samples late."""
        self.audio, pieces = np.append(self.audio, mixture), [self.ready]
        while len(self.audio) >= self.lead + self.delay:
            pieces.append(self._step(self.audio[: self.lead + self.delay]))
            self.audio, self.steps = self.audio[self.step :], self.steps + 1
        output, self.ready = np.split(np.hstack(pieces), [len(mixture)], axis=1)
        return output

    def _step(self, newest: Array) -> Array:
        ratio, now = self.model_rate_hz / self.rate_hz, slice(self.lead, self.lead + self.step)
        resampled, length = (
            resample(newest, self.rate_hz, self.model_rate_hz),
            round(CONTEXT_SECONDS * self.model_rate_hz),
        )
        fresh = resampled[round(self.lead * ratio) :]  # it replaces the look-ahead of the step before
        kept = len(self.context) - len(fresh) + round(self.step * ratio)
        self.context = np.append(self.context[: max(kept, 0)], fresh)[-length:]
        if self.resting:
            self.tail = self.tail[:, :0]
            return np.float32([[1], [0.5], [0.5]]) * newest[now]
        # The first seconds repeat to fill the window, since each new length would cost a slow first call.
        window = np.pad(self.context, (length - len(self.context), 0), "wrap")
        streams = self.keeper.order(
            separate_windows(self.separator, window[None])[0], self.steps * round(self.step * ratio)
        )
        streams = fit_length(resample(streams[:, -len(resampled) :], self.model_rate_hz, self.rate_hz), len(newest))
        piece, fade = streams[:, now].copy(), self.tail.shape[1]
        # Two windows of the separator never agree exactly, so each piece fades in over the end of the last.
        piece[:, :fade] += np.linspace(1, 0, fade, dtype=np.float32) * (self.tail - piece[:, :fade])
        self.tail = streams[:, now.stop : now.stop + round(FADE_SECONDS * self.rate_hz)]
        return np.vstack([newest[now], piece])
