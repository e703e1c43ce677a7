"""The fixed steps that turn a raw recording into a model's input."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from tfga_nb.signals.audio import Array, resample
from tfga_nb.signals.electrodes import Montage, interpolation_matrix, load_montage, match_channels

log = logging.getLogger(__name__)


def butterworth_gain(
    frequencies_hz: NDArray[np.float64], rate_hz: float, low_hz: float, high_hz: float
) -> NDArray[np.float64]:
    """The gain of a fourth-order Butterworth band-pass that is run forwards and backwards."""
    warped, low, high = (np.tan(np.pi * hz / rate_hz) for hz in (frequencies_hz, low_hz, high_hz))
    passed = (warped * (high - low)) ** 8
    return passed / (passed + (warped**2 - low * high) ** 8)


def band_pass(signal: Array, rate_hz: float, low_hz: float, high_hz: float, notch_hz: float | None = None) -> Array:
    """Keep `low_hz` to `high_hz` along the last axis with no delay, and remove about 1 Hz around `notch_hz`."""
    if not 0 < low_hz < high_hz < rate_hz / 2:
        raise ValueError(f"A band of {low_hz:g} to {high_hz:g} Hz does not fit a rate of {rate_hz:g} Hz.")
    frequencies_hz = np.linspace(0, rate_hz / 2, signal.shape[-1], endpoint=False)
    gain = butterworth_gain(frequencies_hz, rate_hz, low_hz, high_hz)
    if notch_hz and notch_hz + 0.5 < rate_hz / 2:
        gain *= 1 - butterworth_gain(frequencies_hz, rate_hz, notch_hz - 0.5, notch_hz + 0.5)
    spectrum = fft.dct(signal)  # mirrors the ends: a 0.1 Hz filter would ring on a step for longer than a short clip
    spectrum *= gain.astype(spectrum.dtype)
    return fft.idct(spectrum, overwrite_x=True)


def resample_eeg(eeg: NDArray[Any], from_hz: float, to_hz: float) -> Array:
    """Change the rate of `(channels, samples)` without a jump at either end, where the resampler assumes silence."""
    if from_hz == to_hz:
        return eeg.astype(np.float32)
    first, slope = eeg[:, :1], (eeg[:, -1:] - eeg[:, :1]) / max(eeg.shape[1] - 1, 1)
    level = resample((eeg - first - slope * np.arange(eeg.shape[1])).astype(np.float32), from_hz, to_hz)
    return (level + first + slope * np.arange(level.shape[1]) * (from_hz / to_hz)).astype(np.float32)


@dataclass(frozen=True)
class Recipe:
    """The fixed part of preparing EEG. `reference` names channels to subtract; none means the average of all."""

    montage: Montage = field(default_factory=load_montage)
    rate_hz: int = 128
    low_hz: float = 0.1
    high_hz: float = 45.0
    notch_hz: float | None = None
    reference: tuple[str, ...] = ()
    clean: bool = False  # whether each recording is also cleaned, by a matrix from `fit_cleaning`

    def apply(
        self,
        eeg: NDArray[Any],
        rate_hz: float,
        channel_names: Sequence[str],
        cleaning: NDArray[Any] | None = None,
        largest: float = 20,
    ) -> Array:
        """Prepare raw `(channels, samples)` of any rate, unit and channel order. `cleaning` is a channel matrix."""
        if eeg.ndim != 2 or len(eeg) != len(channel_names):
            raise ValueError(f"The EEG has shape {eeg.shape}; give ({len(channel_names)} channels, samples).")
        mixing = self.channel_matrix(eeg, channel_names)
        mixing = mixing if cleaning is None else cleaning @ mixing
        used = mixing.any(axis=0)
        eeg = resample_eeg(eeg[used] - eeg[used, :1], rate_hz, self.rate_hz)
        return self.filter_and_scale(mixing[:, used].astype(np.float32) @ eeg).clip(-largest, largest)

    def picks(self, channel_names: Sequence[str]) -> list[int]:
        """Which of a file's channels need to be read."""
        sources = usable_channels(self.montage.names, channel_names, np.ones(len(channel_names), bool))
        return sorted({index for index in sources + match_channels(self.reference, channel_names) if index is not None})

    def channel_matrix(self, eeg: NDArray[Any], channel_names: Sequence[str]) -> NDArray[np.float64]:
        """The matrix that orders, interpolates and references the channels of this recording."""
        usable = np.isfinite(eeg).all(axis=1) & (eeg != eeg[:, :1]).any(axis=1)
        for name, source in zip(self.reference, match_channels(self.reference, channel_names), strict=True):
            # A reference channel may well be flat: it is, where the file was already referenced to it.
            if source is not None and not np.isfinite(eeg[source]).all():
                raise ValueError(f"The EEG has no usable channel {name}, which is needed as the reference.")
        return self.matrix_for(usable, channel_names)

    def matrix_for(self, usable: NDArray[np.bool_], channel_names: Sequence[str]) -> NDArray[np.float64]:
        """The same matrix, given which of the channels can be used."""
        sources = usable_channels(self.montage.names, channel_names, usable)
        selection = np.zeros((len(sources), len(usable)))
        for row, source in enumerate(sources):
            if source is not None:
                selection[row, source] = 1
        bad = [row for row, source in enumerate(sources) if source is None]
        if bad:
            log.warning("Interpolated missing or flat channels: %s", ", ".join(self.montage.names[row] for row in bad))
        mixing = interpolation_matrix(self.montage, bad) @ selection
        if not self.reference:
            return mixing - mixing.mean(axis=0)
        for name, source in zip(self.reference, match_channels(self.reference, channel_names), strict=True):
            if source is None:
                raise ValueError(f"The EEG has no channel {name}, which is needed as the reference.")
            mixing[:, source] -= 1 / len(self.reference)
        return mixing

    def filter_and_scale(self, eeg: Array) -> Array:
        """The last steps, for `(channels, samples)` that have the recipe's channels, reference and rate."""
        eeg = band_pass(eeg, self.rate_hz, self.low_hz, self.high_hz, self.notch_hz)
        # Under Gaussian noise the median absolute value is 0.6745 standard deviations.
        unit = np.median(np.abs(eeg[:, :: 1 + eeg.shape[1] // 10_000])) / 0.6745
        if not unit > 0:
            raise ValueError("The EEG is flat, or the same on every channel; check the recording.")
        return np.divide(eeg, np.float32(unit), out=eeg)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Recipe":
        return cls(**{**stored, "montage": Montage.of(**stored["montage"]), "reference": tuple(stored["reference"])})


def usable_channels(wanted: Sequence[str], found: Sequence[str], usable: NDArray[np.bool_]) -> list[int | None]:
    """Like `match_channels`, with None for unusable channels too. Refuses to lose more than a tenth."""
    sources = [index if index is not None and usable[index] else None for index in match_channels(wanted, found)]
    lost = [name for name, source in zip(wanted, sources, strict=True) if source is None]
    if len(lost) > len(wanted) // 10:
        raise ValueError(
            f"The EEG has only {len(wanted) - len(lost)} of the model's {len(wanted)} channels (missing, flat or NaN: "
            f"{', '.join(lost[:8])}{', ...' * (len(lost) > 8)}), and at most {len(wanted) // 10} can be interpolated; "
            "use a recording with these channels, or train a model on yours."
        )
    return sources
