"""Keep each talker in their own stream, for a recording of any length."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from tfga_nb.base.hardware import infer
from tfga_nb.extraction.extractor import MODEL_WINDOW_SECONDS, best_batch
from tfga_nb.extraction.separator import Separator
from tfga_nb.signals.audio import Array
from tfga_nb.signals.windows import overlap_add


def voiceprints(streams: Array) -> Array:
    """`(2, 255)`: the mean log spectrum of each stream, without its level, over the frames in which it leads."""
    frames = np.pad(streams, ((0, 0), (0, -streams.shape[1] % 512))).reshape(2, -1, 512)
    power = np.abs(fft.rfft(frames * np.hanning(512).astype(np.float32))[..., 1:-1]) ** 2
    loudness = power.sum(axis=-1) + 1e-12
    weights = np.sqrt(loudness) * (loudness / loudness.sum(axis=0)) ** 2
    shapes = np.log(power / loudness[..., None] + 1e-6)
    return np.einsum("sf,sfk->sk", weights / weights.sum(axis=1, keepdims=True), shapes)


VOICE_WEIGHT, VOICE_MEMORY_SECONDS = 1.0, 60


class StreamKeeper:
    """Puts the two outputs of each window, given in turn, into the order of the earlier ones.

    Two clues each give about -1 (exchange) to 1 (keep): the waveforms where windows overlap and, since those say
    nothing in a pause, each stream's remembered voiceprint.
    """

    def __init__(self, rate_hz: int) -> None:
        self.rate_hz, self.start, self.previous = rate_hz, 0, np.zeros((2, 0), np.float32)
        self.voices, self.seconds_heard = np.zeros((2, 255)), np.zeros(2)
        self.usual_power = 1e-12

    def order(self, streams: Array, start: int) -> Array:
        """`(2, samples)` that begin at sample `start` of the recording, exchanged if need be."""
        power, prints = np.mean(streams**2, axis=1), voiceprints(streams)
        new_seconds = max(start + streams.shape[1] - self.start - self.previous.shape[1], 0) / self.rate_hz
        kept = np.exp(-new_seconds / VOICE_MEMORY_SECONDS)
        self.usual_power = max(kept * self.usual_power, float(power.max()), 1e-12)
        presence = np.minimum(10 * power / self.usual_power, 1)
        if self.by_overlap(streams, start) + VOICE_WEIGHT * self.by_voice(prints, presence) < 0:
            streams, prints, presence = streams[::-1], prints[::-1], presence[::-1]
        self.seconds_heard = kept**presence * self.seconds_heard + new_seconds * presence
        self.voices += (new_seconds * presence / (self.seconds_heard + 1e-9))[:, None] * (prints - self.voices)
        self.start, self.previous = start, streams
        return streams

    def by_overlap(self, streams: Array, start: int) -> float:
        before = np.subtract(*self.previous[:, start - self.start :][:, : streams.shape[1]])
        now = np.subtract(*streams[:, : len(before)])
        quiet = 0.02 * self.usual_power * max(len(before), 1)
        return float(np.sum(before * now) / (np.sum(before**2 + now**2) / 2 + quiet))

    def by_voice(self, prints: Array, presence: Array) -> float:
        apart = self.voices[0] - self.voices[1]
        nearer_first = 2 * (prints - self.voices.mean(axis=0)) @ apart / (apart @ apart + 1e-9)
        familiarity = min(self.seconds_heard.min() / 10, 1)
        return float(familiarity * (np.clip(nearer_first, -1.5, 1.5) * presence) @ [0.5, -0.5])


def separate_windows(model: Separator, mixtures: Array) -> Array:
    """From `(windows, samples)` to `(windows, 2, samples)`, at any level."""
    scale = (20 * np.sqrt(np.mean(mixtures**2, axis=1, keepdims=True)) + 1e-12).astype(np.float32)
    return infer(model, mixtures / scale) * scale[:, None]


def separate(model: Separator, mixture: Array) -> Array:
    """`(2, samples)` stable streams of a mixture at the model's rate."""
    keeper, length = StreamKeeper(model.audio_rate_hz), round(MODEL_WINDOW_SECONDS * model.audio_rate_hz)

    def process(starts: Sequence[int], length: int) -> Array:
        outputs = separate_windows(model, np.stack([mixture[start : start + length] for start in starts]))
        return np.stack([keeper.order(streams, start) for streams, start in zip(outputs, starts, strict=True)])

    return overlap_add(process, len(mixture), length, length // 2, best_batch(model, length))


def stream_order(streams: Array, talkers: Array, samples: int) -> Array:
    """For each stretch of `samples`: near 1 if the streams are in the talkers' order, near -1 if not, 0 if silent."""
    ours, true = (
        np.subtract(*pair[:, : pair.shape[1] // samples * samples]).reshape(-1, samples) for pair in (streams, talkers)
    )
    return np.sum(ours * true, axis=1) / (np.sum(true**2, axis=1) + 1e-12)


def count_swaps(streams: Array, talkers: Array, rate_hz: int) -> int:
    """How often the order that fits the clean talkers changes, judged every 2 s."""
    order = stream_order(streams, talkers, 2 * rate_hz)
    return int(np.count_nonzero(np.diff(np.sign(order[order != 0]))))
