"""Blocks of audio and EEG in, the attended talker out, one second later.

Work runs on a fixed grid of half seconds, so block sizes cannot matter. The newest half second is only context.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.attention.margins import HOP_SECONDS
from tfga_nb.attention.steering import crossfade
from tfga_nb.base.files import PathLike
from tfga_nb.base.stored import load
from tfga_nb.extraction.exported import load_for_use
from tfga_nb.extraction.separator import Separator
from tfga_nb.extraction.streams import StreamKeeper, separate_windows
from tfga_nb.listening.calibration import Calibration
from tfga_nb.listening.correlator import Correlator
from tfga_nb.listening.inputs import as_samples
from tfga_nb.listening.timing import Timing
from tfga_nb.signals.audio import Array, resample
from tfga_nb.signals.eeg import fit_length

CONTEXT_SECONDS, LOOK_AHEAD_SECONDS, FADE_SECONDS, STALE_SECONDS = 4.0, 0.5, 0.05, 2.0
RAMP_SECONDS = 0.1  # to a new decision: long enough not to click, and no longer, since it adds to the lag
UNDECIDED = 0.5, 0.0


class Follower:
    """Follow attention live. Rates and channels are those of the calibration's trials unless given.

    With `streams`, the audio is the two clean talkers in place of their mixture.
    """

    delay_seconds = HOP_SECONDS + LOOK_AHEAD_SECONDS

    def __init__(
        self,
        decoder: Calibration | PathLike,
        *,
        audio_rate_hz: int | None = None,
        eeg_rate_hz: float | None = None,
        channel_names: Sequence[str] | None = None,
        rule: str | None = None,
        streams: bool = False,
        separator: Separator | PathLike = "separator",
    ) -> None:
        self.calibration = load(decoder, Calibration)
        self.audio_rate_hz = audio_rate_hz or self.calibration.audio_rate_hz
        self.eeg_rate_hz = eeg_rate_hz or self.calibration.eeg_rate_hz
        self.channel_names = self.calibration.channel_names if channel_names is None else channel_names
        self.rule = self.calibration.steering.choose(rule, live=True)
        self.separator = None if streams else load_for_use(separator, Separator)
        self.reset()

    def reset(self) -> None:
        """Forget everything, for a new recording."""
        self.decisions: list[tuple[float, float]] = []  # the second stream's probability and the trust, by window
        self._correlator = Correlator(self.calibration, self.eeg_rate_hz, self.channel_names)
        self._keeper, self._state = StreamKeeper(self.audio_rate_hz), (None, None)
        self._audio = np.zeros((1 if self.separator else 2, 0), np.float32)
        self._dropped, self._hops, self._decision = 0, 0, UNDECIDED
        self._tail, self._ready = np.zeros((2, 0), np.float32), np.zeros(self._sample(self.delay_seconds), np.float32)

    def push(self, audio: NDArray[Any], eeg: NDArray[Any]) -> Array:
        """Take `(samples,)` of audio and raw `(channels, samples)` EEG. Return as much audio, `delay_seconds` late."""
        audio = np.nan_to_num(as_samples(audio, mono=bool(self.separator)), posinf=0, neginf=0)
        if not self.separator and len(audio) != 2:
            raise ValueError("Streams need two channels, one for each clean talker.")
        self._correlator.add_eeg(np.asarray(eeg))
        self._audio, pieces = np.hstack([self._audio, np.atleast_2d(audio)]), [self._ready]
        while self._dropped + self._audio.shape[1] >= self._sample(self._hops * HOP_SECONDS + self.delay_seconds):
            pieces.append(self._hop())
        output, self._ready = np.split(np.concatenate(pieces), [audio.shape[-1]])
        return output

    def timing(self) -> Timing:
        """The offset and drift that the blocks so far show. The follower itself takes its blocks to be in time."""
        return self._correlator.timing()

    def flush(self) -> Array:
        """The last `delay_seconds` of the recording. The follower is then ready for a new one."""
        silence = np.zeros((len(self._audio), self._sample(self.delay_seconds)), np.float32)
        output = self.push(silence, np.empty((len(self.channel_names), 0)))
        self.reset()
        return output

    def _sample(self, seconds: float) -> int:
        return round(seconds * self.audio_rate_hz)

    def _hop(self) -> Array:
        begins = self._hops * HOP_SECONDS
        ends = begins + self.delay_seconds
        first = self._sample(max(ends - CONTEXT_SECONDS, 0))
        self._audio, self._dropped = self._audio[:, first - self._dropped :], first
        context = self._audio[:, : self._sample(ends) - first]
        now = slice(self._sample(begins) - first, self._sample(begins + HOP_SECONDS) - first)
        streams, mixture = self._streams(context, now), context[:, now].sum(axis=0)
        self._correlator.add_streams(streams, self.audio_rate_hz)
        self._hops += 1
        before, self._decision = self._decision, self._decide()
        ramp = np.minimum(np.arange(len(mixture)) / self._sample(RAMP_SECONDS), 1)
        decisions = (old + ramp * (new - old) for old, new in zip(before, self._decision, strict=True))
        output = crossfade(mixture, streams, *decisions)
        ceiling = max(1, np.abs(mixture).max())
        return output.clip(-ceiling, ceiling)

    def _streams(self, context: Array, now: slice) -> Array:
        if not self.separator:
            return context[:, now]
        rates = self.audio_rate_hz, self.separator.audio_rate_hz
        separated = resample(separate_windows(self.separator, resample(context, *rates))[0], *rates[::-1])
        streams = self._keeper.order(fit_length(separated, context.shape[1]), self._dropped)
        piece, fade = streams[:, now].copy(), self._tail.shape[1]
        # Two windows of the separator never agree exactly, so each piece fades in over the end of the last.
        piece[:, :fade] += np.linspace(1, 0, fade, dtype=np.float32) * (self._tail - piece[:, :fade])
        self._tail = streams[:, now.stop : now.stop + self._sample(FADE_SECONDS)]
        return piece

    def _decide(self) -> tuple[float, float]:
        for correlations in self._correlator.take():
            (probability, trust), self._state = self.calibration.steering.step(
                correlations[None], self.rule, self._state
            )
            self.decisions.append((float(probability), float(trust)))
        behind_seconds = (self._hops - 1 - len(self.decisions)) * HOP_SECONDS  # above zero only if the EEG comes late
        return self.decisions[-1] if self.decisions and behind_seconds <= STALE_SECONDS else UNDECIDED
