"""From any audio to two streams, whole or live: the choice of a separator, and of a way."""

import os
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from tfga_nb.base.files import PathLike
from tfga_nb.base.hardware import best_device, leave_cores_to_torch
from tfga_nb.base.stored import is_onnx
from tfga_nb.extraction.exported import load_for_use
from tfga_nb.extraction.live_streams import ChosenStreams
from tfga_nb.extraction.separator import Separator
from tfga_nb.extraction.sizes import Sizes
from tfga_nb.extraction.streams import AnySeparator, rate_of, separate
from tfga_nb.extraction.two_ears import ONE_MICROPHONE, PLACE_RATE_HZ, TWO_EARS, with_two_ears
from tfga_nb.extraction.windowed_streams import QUICK_PACE, SLOW_PACE, WindowedStreams
from tfga_nb.signals.audio import Array, as_mono, in_phase, resample
from tfga_nb.signals.eeg import fit_length

type SeparatorSource = AnySeparator | PathLike


class Separated(NamedTuple):
    streams: Array  # (2, samples)
    rate_hz: int
    ways: dict[str, float]  # the share of the time that each way served


def describe_ways(ways: dict[str, float]) -> str:
    used = sorted(((share, way) for way, share in ways.items() if share >= 0.005), reverse=True)
    return used[0][1] if len(used) == 1 else ", ".join(f"{way} for {share:.0%} of the time" for share, way in used)


def load_separator(source: SeparatorSource = "separator") -> AnySeparator:
    """A separator that is ready to run."""
    if not isinstance(source, str | os.PathLike):
        if not callable(source):
            raise ValueError(f"A {type(source).__name__} is no separator; give a folder, a model or a function.")
        return source
    return load_for_use(source if is_onnx(source) else Separator.from_pretrained(source).to(best_device()), Separator)


def live_streams(separator: AnySeparator, rate_hz: int, may_be_clean: bool = True) -> ChosenStreams:
    """Only a network about as small as ours can take quick steps. Nothing is known of what a function costs."""
    sizes = getattr(separator, "sizes", None)
    small = isinstance(sizes, Sizes) and sizes.speech_kernel >= 256 and sizes.stack.blocks * sizes.stack.width <= 768
    return ChosenStreams(WindowedStreams(separator, rate_hz, QUICK_PACE if small else SLOW_PACE), may_be_clean)


def _channels(audio: Array) -> Array:
    audio = np.atleast_2d(np.asarray(audio, np.float32))
    if len(audio) > max(audio.shape[1], 2):
        raise ValueError(f"The audio has shape {audio.shape}; give (channels, samples).")
    return audio


def separate_whole(audio: Array, rate_hz: int, source: SeparatorSource = "separator") -> Separated:
    """With hindsight, from `(samples,)` or `(channels, samples)`. Two channels that differ are also parted by place."""
    separator, audio = load_separator(source), _channels(audio)
    model_rate_hz, stereo = rate_of(separator), len(audio) == 2 and not np.array_equal(*audio)
    if not stereo:
        streams = separate(separator, resample(as_mono(audio), rate_hz, model_rate_hz))
        return Separated(streams, model_rate_hz, {ONE_MICROPHONE: 1.0})
    ears = in_phase(resample(audio, rate_hz, PLACE_RATE_HZ))

    def by_voice(window: slice) -> Array:
        mixture = ears[:, window].mean(axis=0)
        found = separate(separator, resample(mixture, PLACE_RATE_HZ, model_rate_hz))
        return fit_length(resample(found, model_rate_hz, PLACE_RATE_HZ), len(mixture))

    streams, share = with_two_ears(ears, by_voice)
    return Separated(streams, PLACE_RATE_HZ, {TWO_EARS: share, ONE_MICROPHONE: 1 - share})


def separate_live(audio: Array, rate_hz: int, source: SeparatorSource = "separator") -> Separated:
    """The same with no hindsight, as a `Follower` does it, and with the delay taken out."""
    live, audio = live_streams(load_separator(source), rate_hz), _channels(audio)
    audio = audio if len(audio) <= 2 else as_mono(audio)[None]
    starts, ways = range(0, audio.shape[1] + live.steady_delay, rate_hz), dict[str, float]()
    streams = np.empty((2, len(starts) * rate_hz), np.float32)
    with leave_cores_to_torch():
        for start in tqdm(starts, "Separating", unit="s", delay=2, leave=False):
            block = audio[:, start : start + rate_hz]
            block = np.pad(block, ((0, 0), (0, rate_hz - block.shape[1])))
            streams[:, start : start + rate_hz] = live.push(block).steady[1:]
            ways[live.way] = ways.get(live.way, 0) + 1 / len(starts)
    return Separated(streams[:, live.steady_delay :][:, : audio.shape[1]], rate_hz, ways)
