"""Open an EEG file and cut out the stretch that goes with a sound."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike, atomic_path, existing_file
from tfga_nb.signals.audio import Array
from tfga_nb.signals.electrodes import Montage
from tfga_nb.signals.recipe import resample_eeg

Raw = Any  # mne.io.BaseRaw, named without importing MNE


EEG_ENDINGS = {".bdf", ".edf", ".fif", ".gz", ".vhdr", ".vmrk", ".eeg", ".set", ".fdt", ".cnt", ".gdf", ".mat"}


def open_eeg(source: PathLike | Raw) -> Raw:
    """An `mne.io.Raw` for a file of any format that MNE reads. A `Raw` is passed through."""
    import mne

    if isinstance(source, mne.io.BaseRaw):
        return source
    path = existing_file(source)
    try:
        return mne.io.read_raw(path, verbose="error")
    except Exception as error:  # each format's reader fails in its own way
        raise unreadable(path, error) from error


def unreadable(path: PathLike | None, error: Exception) -> ValueError:
    reason = " ".join(str(error).split())[:150] or type(error).__name__
    return ValueError(f"Cannot read {path} as EEG ({reason}); give a whole BDF, EDF, FIF, .vhdr or .set file.")


def as_raw(eeg: NDArray[Any], rate_hz: float, channel_names: Sequence[str]) -> Raw:
    """A `Raw` around `(channels, samples)` in memory."""
    import mne

    if eeg.ndim != 2 or len(eeg) != len(channel_names):
        raise ValueError(
            f"The EEG has shape {eeg.shape}; give ({len(channel_names)} channels, samples), or its channel names."
        )
    return mne.io.RawArray(eeg, mne.create_info(list(channel_names), rate_hz, "eeg"), verbose="error")


def write_eeg(path: PathLike, volts: Array, rate_hz: float, montage: Montage, description: str | None = None) -> None:
    """Write `(channels, samples)` and the electrode positions as a FIF file."""
    import mne

    raw = as_raw(volts, rate_hz, montage.names)
    raw.info["description"] = description
    positions = dict(zip(montage.names, np.array(montage.positions), strict=True))
    raw.set_montage(mne.channels.make_dig_montage(positions, coord_frame="head"), verbose="error")
    with atomic_path(path) as partial:
        raw.save(partial, verbose="error")


def find_markers(raw: Raw) -> list[tuple[str, float]]:
    """Each marker's name and its seconds from the file's first sample, in order of time."""
    notes = raw.annotations
    markers = [(str(name), at - raw.first_time) for name, at in zip(notes.description, notes.onset, strict=True)]
    for index in np.flatnonzero(np.array(raw.get_channel_types()) == "stim"):
        codes = raw.get_data([index])[0].astype(np.int64) & 0xFFFF  # BioSemi keeps its own state in the upper bits
        starts = np.flatnonzero((codes != 0) & (codes != np.append(0, codes[:-1])))
        markers += [(str(codes[start]), start / raw.info["sfreq"]) for start in starts]
    once = {(name, round(at * raw.info["sfreq"])): (name, float(at)) for name, at in markers}
    return sorted(once.values(), key=lambda marker: marker[1])


def marker_seconds(markers: Sequence[tuple[str, float]], event: str) -> float:
    """When `event`, such as `S 11` or `S 11#3`, occurred."""
    name, occurrence = match.groups() if (match := re.fullmatch(r"(.*)#\s*(\d+)\s*", event)) else (event, None)
    wanted = "".join(name.lower().split())
    spellings = [("".join(found.lower().split()), at) for found, at in markers]
    times = [at for found, at in spellings if wanted in (found, found.rpartition("/")[2])]
    if len(times) > 1 and occurrence is None:
        raise ValueError(f"The marker {name!r} occurs {len(times)} times; choose one, as in '{name}#1'.")
    if not 1 <= int(occurrence or 1) <= len(times):
        counts = Counter(found for found, _ in markers).most_common(20)
        listed = ", ".join(f"{found!r} ({count}x)" for found, count in counts) or "none"
        raise ValueError(f"The EEG has no marker {event!r}; its markers are: {listed}.")
    return times[int(occurrence or 1) - 1]


SLACK_SECONDS = 0.05  # rounding can leave EEG a few samples short of its audio
LARGEST_DRIFT = 0.01


@dataclass(frozen=True)
class Alignment:
    """Where the audio lies in an EEG recording: seconds after the marker `event`, or after the first sample."""

    event: str | None = None
    start: float = 0.0
    end: float | None = None  # corrects the drift between the sound card's clock and the amplifier's

    def locate(self, raw: Raw, seconds: float) -> tuple[int, int, float]:
        """First sample, stop sample and the true rate of the EEG that covers `seconds` of audio."""
        origin = marker_seconds(find_markers(raw), self.event) if self.event else 0.0
        rate_hz, samples = raw.info["sfreq"], raw.n_times
        span = seconds if self.end is None else self.end - self.start
        if not np.isfinite([self.start, span]).all() or abs(span - seconds) > LARGEST_DRIFT * seconds + SLACK_SECONDS:
            raise ValueError(
                f"The EEG's start and end are {span:.2f} s apart but the audio lasts {seconds:.2f} s, "
                "which is more than clock drift; check both times."
            )
        start, recorded = origin + self.start, samples / rate_hz
        if start < 0 or start + span > recorded + SLACK_SECONDS or start >= recorded:
            raise ValueError(
                f"The EEG is too short for the audio: it covers 0 to {recorded:.2f} s and the audio needs {start:.2f} "
                f"to {start + span:.2f} s; give the matching recording, correct its start, or shorten the audio."
            )
        first = round(start * rate_hz)
        return first, min(first + max(round(span * rate_hz), 1), samples), rate_hz * (span / seconds)


def fit_length(signal: NDArray[Any], samples: int) -> NDArray[Any]:
    """Cut the last axis to `samples`, or repeat its last value up to there."""
    missing = samples - signal.shape[-1]
    return (
        np.pad(signal, [(0, 0)] * (signal.ndim - 1) + [(0, missing)], "edge") if missing > 0 else signal[..., :samples]
    )


def read_samples(raw: Raw, picks: Sequence[int], first: int, stop: int) -> NDArray[np.float64]:
    """`(channels, samples)` as recorded. Channels that the file marks as bad are flat, so a recipe repairs them."""
    try:
        block = raw.get_data(list(picks), first, stop, verbose="error")
    except Exception as error:  # a file that was cut short opens, and fails only here
        raise unreadable(raw.filenames[0], error) from error
    block[[raw.ch_names[pick] in raw.info["bads"] for pick in picks]] = 0
    return block


def read_eeg(raw: Raw, picks: Sequence[int], seconds: float, rate_hz: float, alignment: Alignment) -> Array:
    """The channels `picks` during `seconds` of audio, as `(channels, samples)` at `rate_hz`, without their offsets."""
    first, stop, true_rate_hz = alignment.locate(raw, seconds)
    eeg = np.zeros((len(picks), max(round(seconds * rate_hz), 1)), np.float32)
    together = max(1, 8_000_000 // (stop - first))  # so that a long recording is never in memory at its own rate
    for row in range(0, len(picks), together):
        block = read_samples(raw, picks[row : row + together], first, stop)
        lowered = resample_eeg(block - block[:, :1], true_rate_hz, rate_hz)
        eeg[row : row + together] = fit_length(lowered, eeg.shape[1])
    return eeg
