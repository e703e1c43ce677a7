"""The fixed steps that turn a raw recording into a model's input."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from tfga_nb.signals.audio import Array, resample
from tfga_nb.signals.electrodes import Montage, interpolation_matrix, load_montage, match_channels, plugs_among
from tfga_nb.signals.gaps import bridged, carries_signal

log = logging.getLogger(__name__)


def butterworth_gain(
    frequencies_hz: NDArray[np.float64], rate_hz: float, low_hz: float, high_hz: float
) -> NDArray[np.float64]:
    """The gain of a fourth-order Butterworth band-pass that is run forwards and backwards."""
    warped, low, high = (np.tan(np.pi * hz / rate_hz) for hz in (frequencies_hz, low_hz, high_hz))
    passed = (warped * (high - low)) ** 8
    return np.asarray(passed / (passed + (warped**2 - low * high) ** 8))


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
    """`(channels, samples)` at another rate, each starting from zero. Short gaps are bridged, and long ones are NaN."""
    eeg, lost = bridged(eeg, from_hz)
    eeg = eeg - eeg[:, :1]
    if from_hz != to_hz:
        slope = eeg[:, -1:] / max(eeg.shape[1] - 1, 1)  # the resampler assumes silence beyond either end
        level = resample((eeg - slope * np.arange(eeg.shape[1])).astype(np.float32), from_hz, to_hz)
        eeg = level + slope * np.arange(level.shape[1]) * (from_hz / to_hz)
    eeg = eeg.astype(np.float32)
    if lost.any():
        eeg[lost.take((np.arange(eeg.shape[1]) * (from_hz / to_hz)).round().astype(int), axis=1, mode="clip")] = np.nan
    return eeg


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
        """Prepare raw `(channels, samples)` of any rate, unit and channel order. `cleaning` is a channel matrix.

        Where too many channels are lost for too long to be bridged, the result is exactly zero.
        """
        if eeg.ndim != 2 or len(eeg) != len(channel_names):
            raise ValueError(f"The EEG has shape {eeg.shape}; give ({len(channel_names)} channels, samples).")
        picks = self.picks(channel_names)
        eeg, names = resample_eeg(eeg[picks], rate_hz, self.rate_hz), [channel_names[pick] for pick in picks]
        usual, cleaning = (
            self.channel_matrix(eeg, names),
            np.eye(len(self.montage.names)) if cleaning is None else cleaning,
        )
        live, (eeg, lost) = carries_signal(eeg), bridged(eeg, self.rate_hz)
        # Filtered before it is mixed, so that a change of channels cannot ring.
        eeg = band_pass(eeg, self.rate_hz, self.low_hz, self.high_hz, self.notch_hz)
        mixed = (cleaning @ usual).astype(np.float32) @ eeg
        if len(damaged := np.flatnonzero(lost[live].any(axis=0))):
            patterns, which = np.unique(np.packbits(lost[:, damaged], axis=0), axis=1, return_inverse=True)
            for during in (damaged[which.ravel() == index] for index in range(patterns.shape[1])):
                mixing = self.matrix_or_nan(live & ~lost[:, during[0]], names)
                mixed[:, during] = np.nan_to_num(cleaning @ mixing) @ eeg[:, during]
            if blank := np.count_nonzero(~mixed.any(axis=0)):
                log.warning("The EEG is lost for %.1f of %.1f s.", blank / self.rate_hz, eeg.shape[1] / self.rate_hz)
        return in_robust_units(mixed).clip(-largest, largest)

    def picks(self, channel_names: Sequence[str]) -> list[int]:
        """Which of a file's channels need to be read. Plugs tell their cap only if all are there."""
        sources = usable_channels(self.montage.names, channel_names, np.ones(len(channel_names), bool))
        sources += [*match_channels(self.reference, channel_names), *plugs_among(channel_names)[1]]
        return sorted({index for index in sources if index is not None})

    def channel_matrix(self, eeg: NDArray[Any], channel_names: Sequence[str]) -> NDArray[np.float64]:
        """The matrix that orders, interpolates and references the channels of this recording."""
        mixing = self.matrix_for(carries_signal(eeg), channel_names)
        for name, source in zip(self.reference, match_channels(self.reference, channel_names), strict=True):
            # A reference channel may well be flat: it is, where the file was already referenced to it.
            if not np.isfinite(eeg[source]).any():
                raise ValueError(f"The EEG has no usable channel {name}, which is needed as the reference.")
        return mixing

    def matrix_or_nan(self, usable: NDArray[np.bool_], channel_names: Sequence[str]) -> NDArray[np.float64]:
        """The same matrix for a moment, at which too few channels are no reason to stop."""
        try:
            return self.matrix_for(usable, channel_names)
        except ValueError:
            return np.full((len(self.montage.names), len(channel_names)), np.nan)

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

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Recipe":
        return cls(**{**stored, "montage": Montage.of(**stored["montage"]), "reference": tuple(stored["reference"])})


def in_robust_units(eeg: Array) -> Array:
    """Scaled in place by one factor, which extremes and blank stretches do not move."""
    some = np.abs(eeg[:, :: 1 + eeg.shape[1] // 10_000])
    # Under Gaussian noise the median absolute value is 0.6745 standard deviations.
    if not some.any() or not (unit := np.median(some[:, some.any(axis=0)]) / 0.6745) > 0:
        raise ValueError("The EEG is flat, or the same on every channel; check the recording.")
    return np.divide(eeg, np.float32(unit), out=eeg)


def usable_channels(wanted: Sequence[str], found: Sequence[str], usable: NDArray[np.bool_]) -> list[int | None]:
    """Like `match_channels`, with None for unusable channels too. Refuses to lose more than a quarter."""
    sources = [index if index is not None and usable[index] else None for index in match_channels(wanted, found)]
    lost = [name for name, source in zip(wanted, sources, strict=True) if source is None]
    if len(lost) > len(wanted) // 4:
        raise ValueError(
            f"The EEG has only {len(wanted) - len(lost)} of the model's {len(wanted)} channels (missing, flat or NaN: "
            f"{', '.join(lost[:8])}{', ...' * (len(lost) > 8)}), and at most {len(wanted) // 4} can be interpolated; "
            "use a recording with these channels, or train a model on yours."
        )
    return sources
