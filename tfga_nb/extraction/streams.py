"""Keep each talker in their own stream, for a recording of any length."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from scipy import fft
from torch import nn

from tfga_nb.base.hardware import infer
from tfga_nb.extraction.extractor import MODEL_WINDOW_SECONDS, best_batch
from tfga_nb.extraction.separator import PUBLISHED
from tfga_nb.extraction.sizes import Sizes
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


type SeparatingFunction = Callable[[Array], Any]  # from `(samples,)` at 16 kHz to two streams as long
type AnySeparator = nn.Module | SeparatingFunction
FUNCTION_RATE_HZ, PUBLISHED_WINDOW_SECONDS = 16_000, 2  # its makers run the published model on such windows


def rate_of(separator: AnySeparator) -> int:
    return getattr(separator, "audio_rate_hz", FUNCTION_RATE_HZ)


def as_streams(output: Any, samples: int) -> Array:
    """`(2, samples)`, from what a user's separator returned."""
    rows = output if isinstance(output, list | tuple) else [output]
    streams = np.array(
        [row.detach().cpu().float().numpy() if torch.is_tensor(row) else row for row in rows], np.float32
    )
    streams = streams.squeeze()
    streams = streams.T if streams.shape == (samples, 2) else streams
    if streams.shape != (2, samples):
        raise ValueError(f"The separator returned {streams.shape}; it must return (2, {samples}).")
    if not np.isfinite(streams).all():
        raise ValueError("The separator returned NaN or infinity.")
    return streams


def at_mixture_level(streams: Array, mixture: Array) -> Array:
    """Each stream scaled, perhaps by a negative number, so that their sum is nearest to the mixture."""
    units = streams / (np.linalg.norm(streams, axis=1, keepdims=True) + np.float32(1e-20))
    return np.linalg.solve(units @ units.T + 1e-3 * np.eye(2), units @ mixture).astype(np.float32)[:, None] * units


def separate_windows(separator: AnySeparator, mixtures: Array) -> Array:
    """From `(windows, samples)` to `(windows, 2, samples)`, at any level."""
    if isinstance(separator, nn.Module):
        scale = (20 * np.sqrt(np.mean(mixtures**2, axis=1, keepdims=True)) + 1e-12).astype(np.float32)
        outputs = infer(separator, mixtures / scale)
        if keeps_level(separator):
            return outputs * scale[:, None]
    else:
        outputs = [separator(mixture.copy()) for mixture in mixtures]  # type: ignore[assignment]
    return np.stack(
        [at_mixture_level(as_streams(one, len(mix)), mix) for one, mix in zip(outputs, mixtures, strict=True)]
    )


def keeps_level(separator: AnySeparator) -> bool:
    """Ours do. Most others are trained on a score that is blind to level and sign."""
    sizes = getattr(separator, "sizes", None)
    return isinstance(sizes, Sizes) and sizes.separator != PUBLISHED


def in_windows(
    streams_at: Callable[[list[slice]], Iterable[Array]], samples: int, length: int, rate_hz: int, batch: int = 1
) -> Array:
    """Join the pairs of streams that `streams_at` gives for windows that overlap by half, each talker in their own."""
    keeper = StreamKeeper(rate_hz)

    def process(starts: Sequence[int], length: int) -> Array:
        outputs = streams_at([slice(start, start + length) for start in starts])
        return np.stack([keeper.order(streams, start) for streams, start in zip(outputs, starts, strict=True)])

    return overlap_add(process, samples, length, length // 2, batch)


def separate(separator: AnySeparator, mixture: Array) -> Array:
    """`(2, samples)` stable streams of a mixture at the separator's rate. A function is given the whole of it."""
    if not isinstance(separator, nn.Module):
        return separate_windows(separator, mixture[None])[0]
    published = getattr(getattr(separator, "sizes", None), "separator", None) == PUBLISHED
    length = round((PUBLISHED_WINDOW_SECONDS if published else MODEL_WINDOW_SECONDS) * rate_of(separator))
    return in_windows(
        lambda windows: separate_windows(separator, np.stack([mixture[window] for window in windows])),
        len(mixture),
        length,
        rate_of(separator),
        best_batch(separator, length),
    )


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
