"""Open an EEG file and cut out the stretch that goes with a sound."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike, atomic_path
from tfga_nb.signals.audio import Array
from tfga_nb.signals.breaks import BREAK_NAME, CUT_OUT, SKIPPED, counting_cuts, on_the_clock, sample_after
from tfga_nb.signals.electrodes import Montage
from tfga_nb.signals.formats import read_file
from tfga_nb.signals.gaps import zeros_as_lost
from tfga_nb.signals.markers import Markers, find_markers, listed, marker_seconds
from tfga_nb.signals.raw import Raw as Raw
from tfga_nb.signals.raw import annotated, stored_samples
from tfga_nb.signals.recipe import resample_eeg

log = logging.getLogger(__name__)

EEG_ENDINGS = {".bdf", ".edf", ".fif", ".gz", ".vhdr", ".vmrk", ".eeg", ".set", ".fdt", ".cnt", ".gdf", ".mat"}
EEG_ENDINGS |= {".raw", ".mff", ".cdt", ".dat", ".dap", ".xdf", ".txt"}


def open_eeg(source: PathLike | Raw) -> Raw:
    """An `mne.io.Raw` for a file or a `Raw`, which is not altered. Pauses of known length are put back as NaN."""
    import mne

    return on_the_clock(source if isinstance(source, mne.io.BaseRaw) else read_file(source))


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


SLACK_SECONDS = 0.05  # rounding can leave EEG a few samples short of its audio
LARGEST_DRIFT = 0.01


@dataclass(frozen=True)
class Alignment:
    """Where the audio lies in an EEG recording: seconds after the marker `event`, or after the first sample."""

    event: str | None = None
    start: float = 0.0
    end: float | None = None  # corrects the drift between the sound card's clock and the amplifier's
    anchor: float | None = None  # once pinned, the moment that the user pointed at

    def pinned(self, raw: Raw, markers: Markers | None = None) -> "Alignment":
        """With `start` and `end` counted from the first sample, pauses included."""
        if self.anchor is not None:
            return self
        if self.event:
            at = marker_seconds(find_markers(raw) if markers is None else markers, self.event)
            return replace(self, start=at + self.start, end=None if self.end is None else at + self.end, anchor=at)
        start, end = counting_cuts(raw, self.start), None if self.end is None else counting_cuts(raw, self.end, "left")
        if start > self.start + SLACK_SECONDS:
            log.warning("The EEG's start is taken as a viewer shows it, without the breaks; a marker is surer.")
        return replace(self, start=start, end=end, anchor=start)

    def locate(self, raw: Raw, seconds: float) -> tuple[int, int, float]:
        """First sample, stop sample and the true rate of the EEG that covers `seconds` of audio."""
        place, rate_hz, recorded = self.pinned(raw), raw.info["sfreq"], raw.duration
        start, span = place.start, seconds if place.end is None else place.end - place.start
        times = [start, start + span - SLACK_SECONDS, place.anchor or 0.0]
        for text, at, _ in annotated(raw):
            if (
                BREAK_NAME.fullmatch(text)
                and min(times) * rate_hz + 0.5 < sample_after(at, rate_hz) < max(times) * rate_hz
            ):
                raise ValueError(
                    f"The EEG has a break of unknown length at {at:.2f} s ({text!r}), after which it no longer lines "
                    "up with the audio; leave this trial out, or use the audio on one side, with a start on that side."
                )
        if not np.isfinite([start, span]).all() or abs(span - seconds) > LARGEST_DRIFT * seconds + SLACK_SECONDS:
            raise ValueError(
                f"The EEG's start and end are {span:.2f} s apart but the audio lasts {seconds:.2f} s, "
                "which is more than clock drift; check both times."
            )
        if start < 0 or start + span > recorded + SLACK_SECONDS or start >= recorded:
            raise ValueError(
                f"The EEG is too short for the audio: it covers 0 to {recorded:.2f} s and the audio needs {start:.2f} "
                f"to {start + span:.2f} s; give the matching recording, correct its start, or shorten the audio."
            )
        if not self.event and start < 1 and start + span + SLACK_SECONDS < recorded:  # under 1 s may be a latency
            mention_markers(raw, start, recorded - span)
        first = round(start * rate_hz)
        return first, min(first + max(round(span * rate_hz), 1), raw.n_times), rate_hz * (span / seconds)


def mention_markers(raw: Raw, start: float, latest: float) -> None:
    """Say so if the audio is put at the start of a file, but would fit after one of its markers too."""
    fitting = [(name, at) for name, at in find_markers(raw) if start + 0.01 < at < latest + SLACK_SECONDS]
    if fitting := [(name, at) for name, at in fitting if not BREAK_NAME.fullmatch(name) and name[:4].upper() != "BAD_"]:
        log.warning(
            "The audio is taken to begin %g s into the EEG, which has markers from %.2f s on: %s. If it began at one "
            "of them, name that with --eeg-event, or in the column eeg_event.",
            *(start, fitting[0][1], listed(fitting)),
        )


def fit_length(signal: NDArray[Any], samples: int) -> NDArray[Any]:
    """Cut the last axis to `samples`, or repeat its last value up to there."""
    missing = samples - signal.shape[-1]
    return (
        np.pad(signal, [(0, 0)] * (signal.ndim - 1) + [(0, missing)], "edge") if missing > 0 else signal[..., :samples]
    )


def read_samples(raw: Raw, picks: Sequence[int], first: int, stop: int) -> NDArray[np.float64]:
    """`(channels, samples)` as recorded, and NaN where lost. Channels marked bad are flat, so a recipe repairs them."""
    block = zeros_as_lost(stored_samples(raw, picks, first, stop))
    for _, at, length in (note for note in annotated(raw) if note[0] in (SKIPPED, CUT_OUT)):
        block[:, slice(*np.maximum(sample_after([at, at + length], raw.info["sfreq"]) - first, 0))] = np.nan
    block[[raw.ch_names[pick] in raw.info["bads"] for pick in picks]] = 0
    return block


def read_span(raw: Raw, picks: Sequence[int], first: int, stop: int, from_hz: float, to_hz: float) -> Array:
    """Samples `first` to `stop` at another rate, without their offsets. Long gaps stay NaN."""
    together = max(1, 8_000_000 // (stop - first))  # so that a long recording is never in memory at its own rate
    groups = np.array_split(np.array(picks), -(-len(picks) // together))
    return np.vstack([resample_eeg(read_samples(raw, group.tolist(), first, stop), from_hz, to_hz) for group in groups])


def read_eeg(raw: Raw, picks: Sequence[int], seconds: float, rate_hz: float, alignment: Alignment) -> Array:
    """The channels `picks` during `seconds` of audio, as `(channels, samples)` at `rate_hz`, without their offsets."""
    eeg = read_span(raw, picks, *alignment.locate(raw, seconds), rate_hz)
    return fit_length(eeg, max(round(seconds * rate_hz), 1))
