"""Speech in, EEG out, with a dial for how much the EEG tells."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from tfga_nb.recordings.trial import Labels
from tfga_nb.signals.audio import Array
from tfga_nb.signals.electrodes import Montage, load_montage

EEG_RATE_HZ = 128
PEAK_SECONDS = np.array([0.05, 0.10, 0.19])
PEAK_WIDTH_SECONDS = np.array([0.015, 0.022, 0.035])
PEAK_HEIGHTS = np.array([0.6, -1.0, 0.6])
IGNORED_GAINS = np.array([0.8, 0.25, 0.15])
PEAK_DIRECTIONS = np.array([[0, 0.75, 0.66], [0, 0.4, 0.92], [0, 0, 1]])  # from the forehead to the crown
LATENCY_SPREAD_SECONDS, TOPOGRAPHY_SPREAD, STRENGTH_SPREAD = 0.008, 0.45, 0.1


def patches(montage: Montage, centres: NDArray[np.float64], sharpness: float) -> NDArray[np.float64]:
    """`(channels, centres)`: a smooth hill around each direction, of zero mean and unit mean square."""
    hills = np.exp(sharpness * montage.directions @ (centres / np.linalg.norm(centres, axis=1, keepdims=True)).T)
    return (hills - hills.mean(axis=0)) / hills.std(axis=0)


def random_fields(montage: Montage, count: int, sharpness: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """`(channels, count)` smooth random topographies."""
    centres = rng.standard_normal((count * 4, 3)) + np.array([0, 0, 0.7])
    fields = (patches(montage, centres, sharpness) * rng.standard_normal(count * 4)).reshape(-1, count, 4).sum(axis=2)
    return fields / fields.std(axis=0)


BACKGROUND_SOURCES = 24


def noise_spectra(frequencies_hz: NDArray[np.float64], alpha_hz: float) -> tuple[Array, Array]:
    """The amplitude spectra of 1/f noise and of alpha."""
    pink = (frequencies_hz + 0.1) ** -0.5
    alpha = 1.2 * np.exp(-0.5 * ((frequencies_hz - alpha_hz) / 0.8) ** 2)
    return pink.astype(np.float32), alpha.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Listener:
    """One simulated brain and cap."""

    montage: Montage
    kernels: Array  # (peaks, lags)
    topographies: Array  # (channels, sources): the peaks, then the background, then two of alpha
    alpha_hz: float

    def hear(self, envelopes: Array, attended: Labels, tracking: float, rng: np.random.Generator) -> Array:
        """EEG in volts at 128 Hz for `(2, samples)` envelopes at that rate, attending as `attended` says."""
        return self.respond(envelopes, attended, response_gain(tracking), rng)

    def respond(self, envelopes: Array, attended: Labels, gain: float, rng: np.random.Generator) -> Array:
        """As `hear`, with the size of the response given directly."""
        samples, peaks = envelopes.shape[1], len(self.kernels)
        length = fft.next_fast_len(samples + self.kernels.shape[1], real=True)
        frequencies_hz = fft.rfftfreq(length, 1 / EEG_RATE_HZ)
        white = rng.standard_normal((self.topographies.shape[1], len(frequencies_hz), 2), dtype=np.float32)
        sources = white.view(np.complex64)[..., 0] * np.float32(np.sqrt(length / 2))
        pink, alpha = noise_spectra(frequencies_hz, self.alpha_hz)
        sources[:-2] *= pink
        sources[-2:] *= alpha

        # The brain adapts to the level, and answers change more than steady sound.
        swings = envelopes / (envelopes.mean(axis=1, keepdims=True) + 1e-9) - envelopes.any(axis=1, keepdims=True)
        heard, ignored = np.where(attended == 1, swings[::-1], swings)
        drive = fft.rfft(heard + IGNORED_GAINS[:, None] * ignored, length)
        adaptation = frequencies_hz / np.hypot(frequencies_hz, 1.5)
        sources[:peaks] += gain * drive * fft.rfft(self.kernels, length) * adaptation

        scalp = self.topographies @ fft.irfft(sources, length)[:, :samples]
        return 1e-5 * (scalp + 0.2 * rng.standard_normal(scalp.shape, dtype=np.float32))


@lru_cache(maxsize=4_096)
def random_listener(seed: int, montage: Montage | None = None) -> Listener:
    """The listener with this seed, wearing `montage` (64 BioSemi channels by default)."""
    montage, rng = montage or load_montage(), np.random.default_rng(seed)
    latencies = PEAK_SECONDS + LATENCY_SPREAD_SECONDS * (rng.normal() + rng.normal(0, 0.5, 3))
    lags = np.arange(round(0.4 * EEG_RATE_HZ)) / EEG_RATE_HZ
    kernels = PEAK_HEIGHTS[:, None] * np.exp(-0.5 * ((lags - latencies[:, None]) / PEAK_WIDTH_SECONDS[:, None]) ** 2)
    kernels *= np.exp(rng.normal(0, STRENGTH_SPREAD))

    responding = patches(montage, PEAK_DIRECTIONS, 3) + TOPOGRAPHY_SPREAD * random_fields(montage, 3, 4, rng)
    background = 0.25 * random_fields(montage, BACKGROUND_SOURCES, 4, rng)
    occipital = patches(montage, np.array([[-0.35, -0.9, 0.2], [0.35, -0.9, 0.2]]) + rng.normal(0, 0.1, (2, 3)), 5)
    topographies = np.hstack([responding, background, occipital])
    return Listener(montage, kernels.astype(np.float32), topographies.astype(np.float32), rng.uniform(9, 11.5))


GAIN_FOR_TRACKING = {0.0: 0.0, 0.11: 0.0061, 0.3: 0.0163, 0.6: 0.04, 0.8: 0.078, 0.9: 0.14}


def response_gain(tracking: float) -> float:
    """The size of the response at which a linear decoder reaches the correlation `tracking`."""
    if not 0 <= tracking <= max(GAIN_FOR_TRACKING):
        raise ValueError(f"Tracking must lie between 0 and {max(GAIN_FOR_TRACKING)}, not {tracking}.")
    return float(np.interp(tracking, list(GAIN_FOR_TRACKING), list(GAIN_FOR_TRACKING.values())))
