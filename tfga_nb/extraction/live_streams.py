"""Two streams from audio as it arrives, in whichever way suits the sound."""

from collections import deque
from typing import NamedTuple

import numpy as np

from tfga_nb.extraction.live_ears import ROUND_HOPS, LiveEars, ears_delay
from tfga_nb.extraction.two_ears import (
    CLEAN_STREAMS,
    LEAST_SECOND_PLACE_DB,
    ONE_MICROPHONE,
    TWO_EARS,
    both_speak,
    likeness,
    low_powers,
)
from tfga_nb.extraction.windowed_streams import WindowedStreams
from tfga_nb.signals.audio import Array
from tfga_nb.signals.short_lag import Late, hop_samples

TRIAL_ROUNDS, SETTLING_ROUNDS, JUDGED_ROUNDS = 6, 16, 20
CLEAN_LIKENESS, ENTERING_LIKENESS, LEAVING_LIKENESS = 0.15, 0.48, 0.62
WAYS = ONE_MICROPHONE, TWO_EARS, CLEAN_STREAMS


class Found(NamedTuple):
    """`(3, samples)` each: the mixture and its two streams."""

    soonest: Array  # as late as the way in use must be
    steady: Array  # always as late as the slowest way, so that it keeps time with the EEG


def with_sum(streams: Array) -> Array:
    return np.vstack([streams.sum(axis=0), streams])


class GivenStreams:
    """The two channels are the talkers. They are as late as those of two ears, so that the two can be compared."""

    way = CLEAN_STREAMS

    def __init__(self, rate_hz: int) -> None:
        self.delay = self.steady_delay = ears_delay(hop_samples(rate_hz))
        self.late = Late(self.delay, 2)

    def push(self, audio: Array) -> Found:
        if len(audio) != 2:
            raise ValueError("Streams need two channels, one for each clean talker.")
        return Found(*[with_sum(self.late(audio))] * 2)


class ChosenStreams:
    """Stereo is parted by place, and judged twice a second. The network takes over while that fails, and for mono.

    All work lies on a grid of hops and rounds, so the size of the blocks does not matter.
    """

    def __init__(self, microphone: WindowedStreams, may_be_clean: bool = True) -> None:
        self.microphone, self.may_be_clean, self.hop = microphone, may_be_clean, hop_samples(microphone.rate_hz)
        self.steady_delay, self.way, self.earlier_way = microphone.delay, ONE_MICROPHONE, ONE_MICROPHONE
        self.ears: LiveEars | None = None
        self.late_channels = Late(ears_delay(self.hop), 2)
        self.later = Late(microphone.delay - ears_delay(self.hop), 2, 3)
        self.taken, self.rounds, self.channel_products = 0, 0, np.zeros((3, 1))
        self.apart: list[Array] = []  # for each way, the difference of its streams in this round
        self.quick: list[Array] = []
        self.products, self.powers = deque[Array](maxlen=3), deque[Array](maxlen=JUDGED_ROUNDS)
        self.exchanged = dict.fromkeys(WAYS, False)

    @property
    def delay(self) -> int:
        return self.steady_delay if self.way == ONE_MICROPHONE else ears_delay(self.hop)

    def push(self, audio: Array) -> Found:
        """From `(channels, samples)`."""
        if len(audio) == 2 and not self.ears:
            self.ears, self.microphone.resting = LiveEars(self.hop), True
            self.way = self.earlier_way = TWO_EARS
        if not self.ears:
            return Found(*[self.microphone.push(audio[0])] * 2)
        audio, pieces, length = self._in_phase(np.broadcast_to(audio, (2, audio.shape[1]))), [], ROUND_HOPS * self.hop
        for block in np.split(audio, range(length - self.taken, audio.shape[1], length), axis=1):
            pieces.append(self._separate(block, self.ears))
            if self.taken == length:
                self._choose(self.ears)
        return Found(*np.concatenate(pieces, axis=-1))

    def _in_phase(self, audio: Array) -> Array:
        """With the second channel inverted wherever all the sound so far shows that it would cancel the first."""
        left, right = audio
        products = np.hstack([self.channel_products, [left * right, left * left, right * right]]).cumsum(axis=1)
        self.channel_products, (cross, *powers) = products[:, -1:], products[:, 1:]
        return np.stack([left, np.where(cross < -0.98 * np.sqrt(powers[0] * powers[1]), -right, right)])

    def _separate(self, block: Array, ears: LiveEars) -> Array:
        halves = with_sum(self.late_channels(block) / 2)
        quick = np.stack([np.vstack([halves[0], ears.push(block)]), halves])
        by_voice = self.microphone.push(block.mean(axis=0))[None]
        found = np.stack([np.vstack([by_voice, quick]), np.vstack([by_voice, self.later(quick)])], axis=1)
        self.apart.append(found[:, 1, 1] - found[:, 1, 2])
        self.quick.append(quick[:, 1:])
        before, now = (
            found[WAYS.index(way)][:, [0, 2, 1] if self.exchanged[way] else [0, 1, 2]]
            for way in (self.earlier_way, self.way)
        )
        faded = np.minimum((self.taken + np.arange(block.shape[1], dtype=np.float32)) / (4 * self.hop), 1)
        self.taken += block.shape[1]
        return before + faded * (now - before)

    def _choose(self, ears: LiveEars) -> None:
        apart, quick = np.hstack(self.apart), np.concatenate(self.quick, axis=-1)
        self.earlier_way, self.taken, self.apart, self.quick = self.way, 0, [], []
        if not quick.any():  # silence says nothing
            return
        self.rounds += 1
        self.products.append(apart @ apart.T)
        self.powers.append(np.stack([low_powers(streams, 4 * self.hop) for streams in quick]))
        together = np.sum(self.products, axis=0)[:, WAYS.index(self.way)]
        exchanged = self.exchanged[self.way]
        for place, way in enumerate(WAYS[:2]):  # each stands by in the order of the streams that are heard
            self.exchanged[way] = bool(exchanged != (together[place] < 0))
        cross, left, right = self.channel_products[:, 0]
        if cross**2 >= 0.999 * left * right:  # one sound in both channels
            self.way, self.microphone.resting = ONE_MICROPHONE, False
        elif self.rounds >= TRIAL_ROUNDS:
            best = self._best_way(ears)
            # The network wakes a round before it takes over, to find the order of the streams.
            self.way = self.way if best == ONE_MICROPHONE and self.microphone.resting else best
            self.microphone.resting = ONE_MICROPHONE not in (best, self.earlier_way)

    def _best_way(self, ears: LiveEars) -> str:
        placed, channels = np.concatenate(self.powers, axis=2)
        most = ENTERING_LIKENESS if self.way == CLEAN_STREAMS else CLEAN_LIKENESS
        if self.may_be_clean and both_speak(channels) and likeness(channels) < most:
            return CLEAN_STREAMS
        leaving = LEAVING_LIKENESS if self.rounds >= SETTLING_ROUNDS else 1  # a room takes some seconds to learn
        most = ENTERING_LIKENESS if self.way == ONE_MICROPHONE else leaving
        works = np.median(ears.second_places) > LEAST_SECOND_PLACE_DB and both_speak(placed) and likeness(placed) < most
        return TWO_EARS if works else ONE_MICROPHONE
