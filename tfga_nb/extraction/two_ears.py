"""Separate a stereo recording by place, wherever that works, and by voice elsewhere."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import fft

from tfga_nb.extraction.streams import in_windows
from tfga_nb.signals.audio import Array
from tfga_nb.signals.correlation import pearson
from tfga_nb.signals.demixing import (
    DEMIXING_FRAME,
    Sliced,
    Spectra,
    channel_products,
    hand_back,
    improve_demixing,
    leak,
    left_and_right,
    overlap,
    second_place,
    times,
)

CLEAN_STREAMS, TWO_EARS, ONE_MICROPHONE = "clean streams", "two ears", "one microphone"
PLACE_RATE_HZ = 16_000
STILL_SAMPLES, MOVING_SAMPLES, MOVING_ADVANTAGE = 16 * PLACE_RATE_HZ, 4 * PLACE_RATE_HZ, 0.8
LEAST_SECOND_PLACE_DB = 1.5
LEAST_FRAMES, LEAST_OVERLAP, LEAST_SWING_DB, MOST_LIKENESS_BY_PLACE = 32, 0.003, 3.5, 0.5


def _spectra(audio: Array, frame: int) -> Spectra:
    window = torch.hann_window(frame)
    spectra = torch.stft(torch.tensor(audio), frame, window=window, pad_mode="constant", return_complex=True)
    return spectra.mT.numpy()


def _audio(spectra: Spectra, frame: int, samples: int) -> Array:
    return torch.istft(torch.from_numpy(spectra).mT, frame, window=torch.hann_window(frame), length=samples).numpy()


def by_place(ears: Array, rounds: int = 10) -> Array:
    """Two streams of `(2, samples)` at 16 kHz, which add up to the mean of the ears."""
    level = np.float32(ears.std() + 1e-20)
    spectra = _spectra(ears / level, DEMIXING_FRAME)
    products, demixing = channel_products(spectra), left_and_right(spectra.shape[-1])
    for _ in range(rounds):
        demixing, to_talkers = Sliced(improve_demixing(products, demixing)).finish()
    short = _spectra(_audio(times(to_talkers.astype(np.complex64), spectra), DEMIXING_FRAME, ears.shape[1]), 1_024)
    return level * _audio(hand_back(short, leak(short)), 1_024, ears.shape[1])


def has_second_place(ears: Array) -> bool:
    products = channel_products(_spectra(ears / np.float32(ears.std() + 1e-20), DEMIXING_FRAME))
    return second_place(products, products.mean(axis=0)) > LEAST_SECOND_PLACE_DB


def low_powers(streams: Array, frame: int = 512) -> Array:
    """`(2, frames, 128)`: the power up to 4 kHz, in frames of 32 ms."""
    frames = streams[:, : streams.shape[1] // frame * frame].reshape(2, -1, frame)
    powers = np.abs(fft.rfft(frames * np.hanning(frame).astype(np.float32))[..., :128]) ** 2
    return np.pad(powers, ((0, 0), (0, 0), (0, 128 - powers.shape[-1])))


def both_speak(powers: Array) -> bool:
    """With the talkers in one place, parting by place gives speech and noise, or some tones and the rest."""
    if powers.shape[1] < LEAST_FRAMES or overlap(powers.sum(axis=1)) < LEAST_OVERLAP:
        return False
    return bool(_levels(powers.sum(axis=2)).std(axis=1).min() > LEAST_SWING_DB)


def likeness(powers: Array) -> float:
    """How much two streams rise and fall together, band by band. A voice and its own echo do, and two voices do not."""
    outline = powers.sum(axis=(0, 2))
    levels = _levels(powers.reshape(2, -1, 8, 16).sum(axis=3))[:, outline > 0.01 * outline.mean()]  # without pauses
    return float(pearson(*levels.transpose(0, 2, 1).copy()).mean())


def _levels(powers: Array) -> Array:
    return 10 * np.log10(powers + 0.01 * powers.mean(axis=1, keepdims=True) + 1e-30)


def with_two_ears(ears: Array, by_voice: Callable[[slice], Array]) -> tuple[Array, float]:
    """Streams of `(2, samples)` at 16 kHz, and the share of the time in which they are by place.

    A long fit is best while the talkers keep still, and short ones while they move. `by_voice` serves where none works.
    """
    chosen = list[bool]()

    def best(window: slice) -> Array:
        part = ears[:, window]
        chosen.append(False)
        if not has_second_place(part):
            return by_voice(window)
        powers = low_powers(still := by_place(part))
        if not both_speak(powers) or likeness(powers) > MOST_LIKENESS_BY_PLACE:
            return by_voice(window)
        chosen[-1] = True
        moving = in_windows(
            lambda short: [by_place(part[:, short[0]], 6)], part.shape[1], MOVING_SAMPLES, PLACE_RATE_HZ
        )
        leaks = [leak(_spectra(streams, 1_024)) for streams in (still, moving)]
        return moving if leaks[1] < MOVING_ADVANTAGE * leaks[0] else still

    streams = in_windows(lambda windows: map(best, windows), ears.shape[1], STILL_SAMPLES, PLACE_RATE_HZ)
    return streams, float(np.mean(chosen))
