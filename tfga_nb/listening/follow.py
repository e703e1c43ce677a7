"""Separate, gather evidence, and steer: a whole recording, through switches of attention."""

import logging
from collections.abc import Iterator
from copy import copy
from dataclasses import asdict, dataclass
from typing import Any, Self, Unpack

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
from tfga_nb.extraction.exported import load_for_use
from tfga_nb.extraction.separator import Separator
from tfga_nb.extraction.streams import separate
from tfga_nb.listening.calibration import Calibration
from tfga_nb.listening.correlator import Correlator
from tfga_nb.listening.inputs import InputOptions, load_eeg, load_mixture
from tfga_nb.listening.live import Follower
from tfga_nb.listening.timing import TRIED_DRIFTS_PPM, Timing
from tfga_nb.listening.two_talkers import streams_or_mixture
from tfga_nb.signals.audio import Array, below_full_scale, resample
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

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.audio, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.audio)


def attention_table(seconds: NDArray[Any], decisions: Any) -> pd.DataFrame:
    probability, trust = np.reshape(decisions, (-1, 2)).T
    stream = np.select([probability <= 0.4, probability >= 0.6], ["a", "b"], "mixture")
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


def run_offline(
    audio: Array, rate_hz: int, eeg: AlignedEEG, calibration: Calibration, rule: str, separator: Separator | None
) -> tuple[Array, pd.DataFrame, Timing]:
    """A whole recording with hindsight. Without a separator, `audio` is the two streams."""
    if separator:
        pair_rate_hz = separator.audio_rate_hz
        pair = separate(separator, resample(audio, rate_hz, pair_rate_hz))
    else:
        audio, pair, pair_rate_hz = audio.sum(axis=0), audio, rate_hz
    correlator = filled_correlator(pair, pair_rate_hz, eeg, calibration)
    correlations = correlator.take()
    if timing := correlator.timing():
        correlations = correlate(pair, pair_rate_hz, eeg.retimed(timing), calibration)
    attention = decide(correlations, calibration, rule)
    steer(audio, rate_hz, pair, pair_rate_hz, attention)
    del pair  # makes room for the copy that turning down takes
    return below_full_scale(audio), attention, timing


def run_live(
    audio: Array, rate_hz: int, eeg: AlignedEEG, calibration: Calibration, rule: str, separator: Separator | None
) -> tuple[Array, pd.DataFrame, Timing]:
    """The same through a live follower, with the delay taken out; a second time if the first was out of time."""
    delay = round(Follower.delay_seconds * rate_hz)
    output = np.empty(audio.shape[-1] + delay, np.float32)
    choices: dict[str, Any] = {"audio_rate_hz": rate_hz, "rule": rule, "streams": not separator, "separator": separator}

    def pushed(eeg: AlignedEEG) -> Follower:
        follower = Follower(calibration, eeg_rate_hz=eeg.rate_hz, channel_names=eeg.channel_names, **choices)
        with leave_cores_to_torch():
            for second, block in eeg.blocks("Following"):
                piece = follower.push(audio[..., second * rate_hz : (second + BLOCK_SECONDS) * rate_hz], block)
                output[second * rate_hz :][: len(piece)] = piece
        return follower

    follower = pushed(eeg)
    if timing := follower.timing():
        follower = pushed(eeg.retimed(timing))
    decisions = follower.decisions
    output[-delay:] = follower.flush()
    return output[delay:], attention_table(stamps(len(decisions)), decisions), timing


def follow(
    mixture: PathLike | NDArray[Any],
    eeg: PathLike | Raw | NDArray[Any],
    decoder: Calibration | PathLike,
    *,
    streams: bool | None = None,
    rule: str | None = None,
    live: bool = False,
    separator: Separator | PathLike = "separator",
    **options: Unpack[InputOptions],
) -> Followed:
    """The attended talker through switches of attention, with the mixture's rate and length.

    Inputs are as for `extract`. `streams` says whether two channels are the clean talkers; by default their sound does.
    """
    calibration = load(decoder, Calibration)
    rule = calibration.steering.choose(rule, live)
    audio, rate_hz = load_mixture(mixture, options.get("audio_rate_hz"), mono=streams is False)
    audio = streams_or_mixture(audio, rate_hz) if streams is None else audio
    streams = audio.ndim == 2
    if streams and (len(audio) != 2 or np.array_equal(*audio)):
        raise ValueError("Streams need two different channels, one for each clean talker; give a stereo file.")
    raw, alignment = load_eeg(eeg, calibration.channel_names, options)
    aligned = AlignedEEG(raw, calibration, audio.shape[-1] / rate_hz, alignment)
    model = None if streams else load_for_use(separator, Separator)
    audio, attention, timing = (run_live if live else run_offline)(audio, rate_hz, aligned, calibration, rule, model)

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
    return Followed(audio, rate_hz, attention, streams=streams, **asdict(timing))
