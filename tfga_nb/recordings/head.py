"""What two ears hear of talkers around a round head, for lessons and tests that have no measured room."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, signal

from tfga_nb.recordings.speech import AUDIO_RATE_HZ
from tfga_nb.signals.audio import Array

HEAD_SECONDS = 0.0875 / 343  # that sound takes for the head's radius


def ear_responses(degrees: float) -> Array:
    """`(2, 256)`, left and right, for sound from so far to the right: the delay and shadow of Brown and Duda (1998)."""
    off_axis = np.radians(np.abs(degrees - np.array([[-90], [90]])))
    delay = HEAD_SECONDS * np.where(off_axis < np.pi / 2, -np.cos(off_axis), off_axis - np.pi / 2)
    turning = 2j * np.pi * fft.rfftfreq(256, 1 / AUDIO_RATE_HZ)
    treble = 1.05 + 0.95 * np.cos(off_axis * 180 / 150)
    shadow = (2 + treble * turning * HEAD_SECONDS) / (2 + turning * HEAD_SECONDS)
    return fft.irfft(shadow * np.exp(-turning * (delay + 0.001))).astype(np.float32)


def at_the_ears(talkers: Array, degrees: Sequence[float], echo_seconds: float = 0, seed: int = 0) -> Array:
    """`(talkers, 2 ears, samples)` at 16 kHz. Echoes from all sides, 6 dB down, fade by 60 dB in `echo_seconds`."""
    rng, heard, length = np.random.default_rng(seed), [], max(round(echo_seconds * AUDIO_RATE_HZ), 1)
    sides = np.arange(-90, 91, 15)
    for talker, direction in zip(talkers, degrees, strict=True):
        echoes = rng.standard_normal((len(sides), length)) * (rng.random((len(sides), length)) < 0.02)
        echoes *= 10 ** (-3 * np.arange(length) / length) * (np.arange(length) > 48)
        arrivals = np.vstack([np.eye(1, length), 0.5 * echoes / (np.linalg.norm(echoes) + 1e-9)])
        responses = np.stack([ear_responses(angle) for angle in (direction, *sides)])
        response = signal.fftconvolve(arrivals[:, None], responses, axes=2).sum(axis=0)
        heard.append(signal.fftconvolve(talker[None], response, axes=1)[:, : len(talker)])
    return np.array(heard, np.float32)
