"""Read, resample and write sound, whatever form it comes in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike, atomic_path
from tfga_nb.signals.sound_files import sound_blocks

Array = NDArray[np.float32]
LOWEST_AUDIO_HZ = 2_000


def resample(signal: Array, from_hz: float, to_hz: float) -> Array:
    """Change the rate of `(samples,)` or `(channels, samples)`. The first sample stays at time zero."""
    if from_hz == to_hz:
        return signal
    import soxr  # here and not at the top, so that training needs no audio library

    return soxr.resample(signal.T, from_hz, to_hz).T


def _polarity(products: Array, opposite: float = -0.5) -> Array:
    """From the channels' products with each other: -1 for those that would cancel the first, and 1 for the rest."""
    levels = np.sqrt(products.diagonal())
    return np.where(products[0] < opposite * levels[0] * levels, np.float32(-1), np.float32(1))


def as_mono(channels: Array, opposite: float = -0.5) -> Array:
    """The mean of `(channels, samples)`. One whose correlation with the first is below `opposite` is inverted."""
    return _polarity(channels @ channels.T, opposite) / np.float32(len(channels)) @ channels


def in_phase(channels: Array) -> Array:
    """`(channels, samples)`, of which those that would cancel the first are inverted."""
    signs = _polarity(channels @ channels.T)
    return channels if signs.min() > 0 else signs[:, None] * channels


def read_audio(path: PathLike, mono: bool = True) -> tuple[Array, int]:
    """The sound of a file and its rate: `(samples,)` as `as_mono` gives it, or `(channels, samples)` unless `mono`."""

    def read(signs: Array | float) -> tuple[Array, int, Array]:
        # A file need not know its length. Bytes grow in place, and mixing each block spares the channels' memory.
        samples, products, rate_hz = bytearray(), np.zeros((1, 1), np.float32), 0
        for block, rate_hz in sound_blocks(path):  # noqa: B007
            products, channels = products + block.T @ block, block.shape[1]
            samples += (block @ np.full(channels, signs / channels, np.float32) if mono else block).tobytes()
        return np.frombuffer(samples, np.float32), rate_hz, _polarity(products)

    audio, rate_hz, signs = read(1)
    if mono and signs.min() < 0:
        audio = read(signs)[0]
    if 0 <= check_audio(audio, rate_hz, path).min() < audio.max() - 1e-3:  # silence may flicker by a bit
        raise ValueError(f"{path} is never negative, so it holds an envelope and not sound; give the speech itself.")
    return audio if mono else audio.reshape(-1, len(signs)).T, rate_hz


def check_audio(audio: Array, rate_hz: int, name: PathLike) -> Array:
    """`audio`, if it has samples, all are numbers, and their rate can carry speech."""
    if audio.size == 0:
        raise ValueError(f"{name} holds no audio; give a recording.")
    if rate_hz < LOWEST_AUDIO_HZ:
        raise ValueError(
            f"{name} has a sample rate of {rate_hz} Hz, too low for speech; give the sound itself, not an envelope."
        )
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


@contextmanager
def audio_writer(path: PathLike, rate_hz: int, channels: int = 1) -> Iterator[Callable[[Array], None]]:
    """A function that adds `(samples,)` or `(samples, channels)` to a file, which gets its name once it is whole."""
    import soundfile

    container, encoding = audio_format(path)
    with atomic_path(path) as partial:
        try:
            with soundfile.SoundFile(partial, "w", rate_hz, channels, encoding, format=container) as file:
                yield file.write
        except soundfile.LibsndfileError as error:
            raise OSError(f"Cannot write {path}; check that the disk has room and the folder is writable.") from error


def write_audio(path: PathLike, audio: Array, rate_hz: int) -> None:
    """Write `(samples,)` or `(channels, samples)` atomically and without clipping."""
    with audio_writer(path, rate_hz, len(np.atleast_2d(audio))) as write:
        write(below_full_scale(audio).T)
