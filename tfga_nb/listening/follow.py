"""Separate, gather evidence, and steer: a whole recording, through switches of attention."""

import logging
import math
from collections.abc import Iterator
from copy import copy
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm.auto import tqdm

from tfga_nb.attention.margins import DECISION_WINDOW_SECONDS, HOP_SECONDS, stamps
from tfga_nb.attention.steering import crossfade
from tfga_nb.base.files import PathLike
from tfga_nb.base.hardware import leave_cores_to_torch
from tfga_nb.base.stored import load
from tfga_nb.extraction.separating import SeparatorSource, describe_ways, separate_whole
from tfga_nb.extraction.two_ears import CLEAN_STREAMS, ONE_MICROPHONE
from tfga_nb.listening.calibration import Calibration
from tfga_nb.listening.correlator import Correlator
from tfga_nb.listening.inputs import InputOptions, load_eeg, load_mixture
from tfga_nb.listening.live import Follower
from tfga_nb.listening.timing import TRIED_DRIFTS_PPM, Timing
from tfga_nb.listening.two_talkers import are_streams
from tfga_nb.signals.audio import Array, as_mono, below_full_scale, resample
from tfga_nb.signals.eeg import Alignment, Raw, fit_length, read_samples

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Followed:
    """The attended speech, and who was followed when. It can stand in for its `audio` array."""

    audio: Array
    rate_hz: int
    attention: pd.DataFrame  # seconds, stream, probability_b, trust
    offset_seconds: float = 0.0  # how much later than stated the audio was found to begin in the EEG
    drift_ppm: float = 0.0  # how much faster the EEG's clock was found to run
    streams: bool = False  # whether the two channels were the talkers
    way: str = ONE_MICROPHONE  # or "two ears" or "clean streams": where the streams came from, most of the time

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.audio, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.audio)


def stream_names(probability: NDArray[Any]) -> NDArray[np.str_]:
    return np.select([probability <= 0.4, probability >= 0.6], ["a", "b"], "mixture")


def attention_table(seconds: NDArray[Any], decisions: Any) -> pd.DataFrame:
    probability, trust = np.reshape(decisions, (-1, 2)).T
    stream = stream_names(probability)
    return pd.DataFrame({"seconds": seconds, "stream": stream, "probability_b": probability, "trust": trust})


BLOCK_SECONDS = 10  # so that an hour needs little more memory than its audio


class AlignedEEG:
    """The raw EEG that goes with some audio, read block by block."""

    def __init__(self, raw: Raw, calibration: Calibration, seconds: float, alignment: Alignment) -> None:
        self.raw, self.seconds, self.picks = raw, seconds, calibration.recipe.picks(raw.ch_names)
        self.channel_names = [raw.ch_names[pick] for pick in self.picks]
        slow_clock = 1e-6 * TRIED_DRIFTS_PPM[0] if alignment.end is None else 0  # leaves EEG shorter than its audio
        self.first, _, self.rate_hz = alignment.locate(raw, seconds * (1 + slow_clock))

    def retimed(self, timing: Timing) -> Self:
        moved = copy(self)
        moved.first += round(timing.offset_seconds * self.rate_hz)
        moved.rate_hz *= 1 + 1e-6 * timing.drift_ppm
        return moved

    def blocks(self, title: str) -> Iterator[tuple[int, NDArray[np.float64]]]:
        """The second at which each block begins, and its samples. Any from before the recording are NaN."""
        end = min(self.first + max(round(self.seconds * self.rate_hz), 1), self.raw.n_times)
        for second in tqdm(range(0, int(np.ceil(self.seconds)), BLOCK_SECONDS), title, delay=2, leave=False):
            start, stop = (min(self.first + round(at * self.rate_hz), end) for at in (second, second + BLOCK_SECONDS))
            block = np.full((len(self.picks), stop - start), np.nan)
            if stop > start:
                block[:, max(-start, 0) :] = read_samples(self.raw, self.picks, max(start, 0), stop)
            yield second, block


def filled_correlator(streams: Array, rate_hz: int, eeg: AlignedEEG, calibration: Calibration) -> Correlator:
    correlator = Correlator(calibration, eeg.rate_hz, eeg.channel_names)
    for second, block in eeg.blocks("Reading the EEG"):
        correlator.add_eeg(block)
        correlator.add_streams(streams[:, second * rate_hz : (second + BLOCK_SECONDS) * rate_hz], rate_hz)
    return correlator


def correlate(streams: Array, rate_hz: int, eeg: AlignedEEG, calibration: Calibration) -> Tensor:
    """`(windows, 2)`: how the envelope that the EEG suggests correlates with each of `(2, samples)` streams."""
    return filled_correlator(streams, rate_hz, eeg, calibration).take()


def decide(correlations: Tensor, calibration: Calibration, rule: str) -> pd.DataFrame:
    """The table of attention."""
    correlations = correlations if len(correlations) else torch.full((1, 2), torch.nan)  # shorter than a window
    decisions = torch.stack(calibration.steering(correlations, rule), dim=1).numpy()
    # With hindsight a decision belongs to the middle of its window; without, it cannot act before the end.
    return attention_table(stamps(len(decisions)) - (rule == "hmm-offline") * DECISION_WINDOW_SECONDS / 2, decisions)


def steer(mixture: Array, rate_hz: int, streams: Array, streams_rate_hz: int, attention: pd.DataFrame) -> None:
    """Crossfade `mixture`, in place, as the table says."""
    for second in range(0, int(np.ceil(len(mixture) / rate_hz)), BLOCK_SECONDS):
        block, lead = mixture[second * rate_hz : (second + BLOCK_SECONDS) * rate_hz], min(second, 1)
        around = streams[:, (second - lead) * streams_rate_hz : (second + BLOCK_SECONDS + 1) * streams_rate_hz]
        pair = fit_length(resample(around, streams_rate_hz, rate_hz), lead * rate_hz + len(block))[:, lead * rate_hz :]
        times = second + np.arange(len(block)) / rate_hz
        decisions = (np.interp(times, attention["seconds"], attention[name]) for name in ("probability_b", "trust"))
        block[:] = crossfade(block, pair, *decisions)


class Run(NamedTuple):
    audio: Array
    attention: pd.DataFrame
    timing: Timing
    ways: dict[str, float]


@dataclass(frozen=True)
class Choices:
    rule: str
    streams: bool
    separator: SeparatorSource


def mixture_of(channels: Array, streams: bool) -> Array:
    return channels.sum(axis=0) if streams else channels[0] if len(channels) == 1 else as_mono(channels)


def run_offline(channels: Array, rate_hz: int, eeg: AlignedEEG, calibration: Calibration, choices: Choices) -> Run:
    """A whole recording with hindsight."""
    if choices.streams:
        pair, pair_rate_hz, ways = channels, rate_hz, {CLEAN_STREAMS: 1.0}
    else:
        pair, pair_rate_hz, ways = separate_whole(channels, rate_hz, choices.separator)
    correlator = filled_correlator(pair, pair_rate_hz, eeg, calibration)
    correlations = correlator.take()
    if timing := correlator.timing():
        correlations = correlate(pair, pair_rate_hz, eeg.retimed(timing), calibration)
    attention = decide(correlations, calibration, choices.rule)
    steer(audio := mixture_of(channels, choices.streams), rate_hz, pair, pair_rate_hz, attention)
    del pair  # makes room for the copy that turning down takes
    return Run(below_full_scale(audio), attention, timing, ways)


def run_live(channels: Array, rate_hz: int, eeg: AlignedEEG, calibration: Calibration, choices: Choices) -> Run:
    """The same through a live follower, with the delay taken out; a second time if the first was out of time."""
    channels = channels if len(channels) <= 2 else as_mono(channels)[None]

    def pushed(eeg: AlignedEEG) -> Run:
        inputs: dict[str, Any] = {
            "audio_rate_hz": rate_hz,
            "eeg_rate_hz": eeg.rate_hz,
            "channel_names": eeg.channel_names,
        }
        follower, ways = Follower(calibration, **inputs, **vars(choices), steady=True), list[str]()
        delay = round(follower.delay_seconds * rate_hz)
        output = np.empty(channels.shape[1] + delay, np.float32)
        with leave_cores_to_torch():
            for first, block in eeg.blocks("Following"):
                for second in range(first, min(first + BLOCK_SECONDS, math.ceil(eeg.seconds))):
                    piece = follower.push(channels[:, second * rate_hz : (second + 1) * rate_hz], block)
                    output[second * rate_hz :][: len(piece)], block = piece, block[:, :0]
                    ways.append(follower.way)
            output[-delay:] = follower.drain()
        attention = attention_table(stamps(len(follower.decisions)), follower.decisions)
        return Run(
            output[delay:], attention, follower.timing(), {way: ways.count(way) / len(ways) for way in set(ways)}
        )

    run = pushed(eeg)
    return pushed(eeg.retimed(run.timing))._replace(timing=run.timing) if run.timing else run


def follow(
    mixture: PathLike | NDArray[Any],
    eeg: PathLike | Raw | NDArray[Any],
    decoder: Calibration | PathLike,
    *,
    streams: bool | None = None,
    rule: str | None = None,
    live: bool = False,
    separator: SeparatorSource = "separator",
    **options: Unpack[InputOptions],
) -> Followed:
    """The attended talker through switches of attention, with the mixture's rate and length.

    Inputs are as for `extract`. `streams` says whether two channels are the clean talkers; by default their sound does.
    Other stereo is separated by place where that works. `separator` is a model, its folder, or any function from a
    mixture at 16 kHz to two streams.
    """
    calibration = load(decoder, Calibration)
    rule = calibration.steering.choose(rule, live)
    channels, rate_hz = load_mixture(mixture, options.get("audio_rate_hz"), mono=False)
    choices = Choices(rule, are_streams(channels, rate_hz, streams), separator)
    raw, alignment = load_eeg(eeg, calibration.channel_names, options)
    aligned = AlignedEEG(raw, calibration, channels.shape[1] / rate_hz, alignment)
    audio, attention, timing, ways = (run_live if live else run_offline)(
        channels, rate_hz, aligned, calibration, choices
    )

    if not choices.streams:
        log.info("Separated with %s.", describe_ways(ways))
    if timing:
        log.warning("The EEG is out of time with the audio, so it was read with %s.", timing)
    distrusted = (attention["trust"] < 0.2).sum() * HOP_SECONDS
    if calibration.diagnosis.tracks and distrusted > 0.2 * aligned.seconds:
        log.warning(
            "For %.0f of %.0f s the EEG was flat, lost or did not track the speech, and the mixture passed through; "
            "check the alignment and the listener.",
            distrusted,
            aligned.seconds,
        )
    return Followed(
        audio, rate_hz, attention, streams=choices.streams, way=max(ways, key=ways.__getitem__), **asdict(timing)
    )
