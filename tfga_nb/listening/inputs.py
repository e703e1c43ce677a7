"""The audio and the EEG that `extract` and `follow` are given: files, arrays or an `mne.io.Raw`."""

import os
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
import torch
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike
from tfga_nb.signals.audio import Array, as_mono, check_audio, read_audio
from tfga_nb.signals.eeg import Alignment, Raw, as_raw, open_eeg


class InputOptions(TypedDict, total=False):
    """What arrays do not know about themselves, and where the audio lies in the EEG."""

    audio_rate_hz: int | None
    eeg_rate_hz: float | None
    channel_names: Sequence[str] | None  # of an EEG array; by default the model's, in its order
    eeg_event: str | None  # the marker at which the audio begins
    eeg_start: float  # seconds from that marker, or from the first sample, to the start of the audio
    eeg_end: float | None  # likewise to its end, which removes clock drift


def as_channels(audio: NDArray[Any]) -> NDArray[Any]:
    """`(channels, samples)`, from one or two channels in either orientation."""
    audio = np.asarray(audio)
    if audio.ndim not in (1, 2) or (audio.ndim == 2 and min(audio.shape) > 2):
        raise ValueError(f"The mixture has shape {audio.shape}; give (samples,), or two channels.")
    return audio.T if audio.ndim == 2 and audio.shape[1] in (1, 2) and len(audio) != 2 else np.atleast_2d(audio)


def as_floats(channels: NDArray[Any]) -> Array:
    """Whole numbers are brought to the range from -1 to 1."""
    if channels.dtype.kind in "iu":
        if channels.itemsize > 4:
            raise ValueError(f"The mixture is {channels.dtype}, which has no full scale; give floats from -1 to 1.")
        unsigned = channels.dtype.kind == "u"  # then silence is mid-range
        channels = channels / 2.0 ** (8 * channels.itemsize - 1) - unsigned
    return channels.astype(np.float32, copy=len(channels) == 1)  # one channel is steered in place; two never are


def load_mixture(mixture: PathLike | NDArray[Any], rate_hz: int | None, mono: bool = True) -> tuple[Array, int]:
    """Audio and its rate, from a file or an array."""
    if isinstance(mixture, str | os.PathLike):
        return read_audio(mixture, mono)
    if not rate_hz or rate_hz < 0:
        raise ValueError("An array does not know its rate; pass the mixture's as `audio_rate_hz`.")
    channels = check_audio(as_floats(as_channels(mixture)), rate_hz, "The mixture")
    return as_mono(channels) if mono else channels, rate_hz


def load_eeg(
    eeg: PathLike | Raw | NDArray[Any], usual_names: Sequence[str], options: InputOptions
) -> tuple[Raw, Alignment]:
    """A `Raw` from a file, a `Raw` or a `(channels, samples)` array, and where the audio lies in it."""
    if unknown := set(options) - set(InputOptions.__annotations__):
        raise TypeError(f"There is no keyword {min(unknown)!r}; inputs take {', '.join(InputOptions.__annotations__)}.")
    alignment = Alignment(options.get("eeg_event"), options.get("eeg_start", 0.0), options.get("eeg_end"))
    if not isinstance(eeg, np.ndarray | torch.Tensor):
        return open_eeg(eeg), alignment
    if not (rate_hz := options.get("eeg_rate_hz")):
        raise ValueError("An array does not know its rate; pass the EEG's as `eeg_rate_hz`.")
    names = options.get("channel_names")
    return as_raw(np.asarray(eeg), rate_hz, usual_names if names is None else names), alignment
