"""Read, resample and write sound, whatever form it comes in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike, atomic_path, existing_file

Array = NDArray[np.float32]


def resample(signal: Array, from_hz: float, to_hz: float) -> Array:
    """Change the rate of `(samples,)` or `(channels, samples)`. The first sample stays at time zero."""
    if from_hz == to_hz:
        return signal
    import soxr  # here and not at the top, so that training needs no audio library

    return soxr.resample(signal.T, from_hz, to_hz).T


MAX_AUDIO_HOURS = 6


@contextmanager
def _open_audio(path: PathLike) -> Iterator[Any]:
    import soundfile

    try:
        with existing_file(path).open("rb") as stream, soundfile.SoundFile(stream) as file:
            if file.frames > MAX_AUDIO_HOURS * 3600 * file.samplerate:
                raise ValueError(f"{path} is cut short or lasts over {MAX_AUDIO_HOURS} hours; save it again in parts.")
            yield file
    except soundfile.LibsndfileError as error:
        reason = error.error_string.rstrip(".")
        raise ValueError(f"Cannot read {path} as audio ({reason}); give a WAV, FLAC, MP3 or Opus file.") from error


def audio_seconds(path: PathLike) -> float:
    """How long a file lasts, by its header."""
    with _open_audio(path) as file:
        return file.frames / file.samplerate


def read_audio(path: PathLike, mono: bool = True) -> tuple[Array, int]:
    """The samples of an audio file and their rate: `(samples,)`, or `(channels, samples)` unless `mono`."""
    with _open_audio(path) as file:
        audio, filled = np.empty((1 if mono else file.channels, file.frames), np.float32), 0
        average = np.full((1, file.channels), 1 / file.channels, np.float32)
        while len(block := file.read(1 << 18, dtype="float32", always_2d=True)):
            audio[:, filled : filled + len(block)] = average @ block.T if mono else block.T
            filled += len(block)
        return check_audio(audio[0, :filled] if mono else audio[:, :filled], path), file.samplerate


def check_audio(audio: Array, name: PathLike) -> Array:
    """`audio`, if it has samples and all are numbers."""
    if audio.size == 0:
        raise ValueError(f"{name} holds no audio; give a recording.")
    if not np.isfinite(audio).all():
        raise ValueError(f"{name} holds samples that are NaN or infinite; repair or export it again.")
    return audio


def below_full_scale(audio: Array) -> Array:
    """`audio`, turned down as a whole if it would clip."""
    peak = max(float(audio.max()), -float(audio.min()))
    return audio * np.float32(0.99 / peak) if peak > 0.99 else audio


def audio_format(path: PathLike) -> tuple[str, str]:
    """The container and encoding that the ending of `path` asks for; WAV if it has none."""
    formats = {"": ("WAV", "PCM_24"), ".wav": ("WAV", "PCM_24"), ".flac": ("FLAC", "PCM_24")}
    if (ending := Path(path).suffix.lower()) not in formats:
        raise ValueError(f"Cannot write audio as {ending}; end the name {path} in .wav or .flac.")
    return formats[ending]


def write_audio(path: PathLike, audio: Array, rate_hz: int) -> None:
    """Write `(samples,)` or `(channels, samples)` atomically and without clipping."""
    import soundfile

    container, encoding = audio_format(path)
    with atomic_path(path) as partial:
        try:
            soundfile.write(partial, below_full_scale(audio).T, rate_hz, encoding, format=container)
        except soundfile.LibsndfileError as error:
            raise OSError(f"Cannot write {path}; check that the disk has room and the folder is writable.") from error
