"""Where a recording was paused, cut or joined. Time that is known to be missing is put back, as NaN."""

import itertools
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tfga_nb.signals.markers import Markers
from tfga_nb.signals.raw import Raw, annotated

# How time that was put back is annotated. Viewers show the first kind, which is MNE's name, and hide the second.
SKIPPED, CUT_OUT = "BAD_ACQ_SKIP", "BAD_CUT_OUT"
# As EEGLAB (also -99), MNE, BrainVision and ANT mark a break. ANT measures impedances only at a start or a stop.
BREAK_NAME = re.compile(
    r"(?i)(.*/)?((bad.)?boundary|new segment(/.*)?|-99(\.0)?|bad_disconnection|amplifier disconnected)|(?-i:impedance)"
)
CLOCK_ERROR_SECONDS, LONGEST_PAUSE_SECONDS = 0.05, 86_400


def sample_after(seconds: Any, rate_hz: float) -> Any:
    """The first sample after a break, which some formats put on that sample and others half a sample before."""
    return np.floor(np.multiply(seconds, rate_hz) + 0.75).astype(int)


def with_gaps(
    raw: Raw, gaps: dict[int, int], name: str, notes: Sequence[tuple[str, float, float]], timed: Markers
) -> Raw:
    """A view of `raw` with `gaps[n]` lost samples before sample `n`. `notes` move along; `timed` count the gaps."""
    import mne

    class RawWithGaps(mne.io.BaseRaw):  # type: ignore[misc]
        has_gaps = True

        def _read_segment_file(self, data: Any, picks: Any, file: int, first: int, stop: int, *scales: Any) -> None:
            data[:] = np.nan
            for part in np.flatnonzero((edges[:-1] + shifts < stop) & (edges[1:] + shifts > first)):
                start, end = np.clip([first - shifts[part], stop - shifts[part]], *edges[part : part + 2])
                data[:, start + shifts[part] - first :][:, : end - start] = raw.get_data(
                    np.arange(len(raw.ch_names))[picks], start, end, verbose="error"
                )

    rate_hz, gaps = raw.info["sfreq"], dict(sorted(gaps.items()))
    edges, shifts = np.array([0, *gaps, raw.n_times]), np.cumsum([0, *gaps.values()])
    last = raw.n_times + shifts[-1] - 1
    whole = RawWithGaps(raw.info.copy(), last_samps=[last], filenames=raw.filenames[:1], verbose="error")
    moved = [
        (text, at + shifts[np.searchsorted(edges[1:-1], sample_after(at, rate_hz), "right")] / rate_hz, duration)
        for text, at, duration in notes
    ]
    moved += [(name, (at + shift) / rate_hz, gaps[at] / rate_hz) for at, shift in zip(gaps, shifts, strict=False)]
    moved += [(text, at, 0) for text, at in timed]
    texts, onsets, durations = zip(*moved, strict=True) if moved else ([], [], [])
    return whole.set_annotations(mne.Annotations(onsets, durations, texts), verbose="error")


def note_text(note: bytes) -> str:
    """EDF+ asks for UTF-8, and many recorders write their Windows code page."""
    try:
        return note.decode()
    except UnicodeDecodeError:
        return note.decode("cp1252", "replace")


def edf_pauses(path: Path) -> tuple[NDArray[Any], NDArray[Any], Markers] | None:
    """Of an EDF+D or BDF+D file: each record's stored second, the seconds lost before it in all, and the notes.

    MNE joins the records, leaves the notes at the clock's time, and drops those that then lie past the end.
    """
    with path.open("rb") as file:
        if (header := file.read(256))[195:197] != b"+D":
            return None
        fields = file.read(256 * (count := int(header[252:256])))
    sizes = [int(fields[216 * count + 8 * index :][:8]) * (3 if header[0] == 255 else 2) for index in range(count)]
    ends, content = np.cumsum([0, *sizes]), np.memmap(path, mode="r", offset=256 * (count + 1))
    records = content[: len(content) // ends[-1] * ends[-1]].reshape(-1, ends[-1])
    noted = [index for index in range(count) if fields[16 * index + 4 :].startswith(b"Annotations")]
    if not noted:
        raise ValueError(f"{path} is EDF+D but has lost the times of its pauses; export it again.")
    texts = map(bytes, np.hstack([records[:, ends[index] : ends[index + 1]] for index in noted]))
    lists = [found for text in texts if (found := re.findall(rb"([+-][\d.]+)[^\x14]*\x14([^\0]*)", text))]
    starts, stored = np.array([float(found[0][0]) for found in lists]), np.arange(len(lists)) * float(header[244:252])
    lost = starts - starts[0] - stored
    if (np.maximum.accumulate(lost) - lost).max() > CLOCK_ERROR_SECONDS:
        raise ValueError(f"{path} has breaks at which its clock runs backwards; export each part on its own.")
    notes = [(text, at) for found in lists for at, several in found for text in several.split(b"\x14") if text]
    return stored, np.maximum.accumulate(lost), [(note_text(text), float(at) - starts[0]) for text, at in notes]


def brainvision_segments(header: Path) -> list[tuple[float, float]]:
    """The stored second of each New Segment, and the seconds lost before it by its date, or NaN. MNE drops dates."""
    text = "".join(file.read_text("latin-1") for file in (header, header.with_suffix(".vmrk")) if file.is_file())
    interval, segments = re.search(r"(?im)^SamplingInterval\s*=\s*([\d.e+]+)", text), [(0.0, np.nan)]
    for position, date in re.findall(r"(?m)^Mk\d+=New Segment,[^,]*,(\d+),[^,]*,[^,\n]*,?(\d{20})?", text):
        clock = pd.to_datetime(date, format="%Y%m%d%H%M%S%f", errors="coerce") - pd.Timestamp(0)
        segments += [((int(position) - 1) * float(interval[1]) / 1e6, clock.total_seconds())] if interval else []
    return [(at, clock - earlier - (at - before)) for (before, earlier), (at, clock) in itertools.pairwise(segments)]


def neuroscan_pauses(path: Path, width: int) -> list[float]:
    """The seconds at which a CNT file's table of events has the code of a discontinuity, which MNE calls `0`."""
    content = np.memmap(path, mode="r").data
    channels, rate_hz, table = struct.unpack_from("<H4xH508xi", content, 370)
    if not 0 < table < len(content) < 2e9:
        return []
    kind, size = struct.unpack_from("<Bi", content, table)
    events = [struct.unpack_from("<3xBi", content, table + 9 + at) for at in range(0, size, 8 if kind == 1 else 19)]
    places = [at for flags, at in events if flags >> 4 == 0xE]
    return [(at if kind == 3 else (at - 900 - 75 * channels) // (channels * width)) / rate_hz for at in places]


def with_edf_pauses(raw: Raw, stored: NDArray[Any], lost: NDArray[Any], timed: Markers) -> Raw:
    """From what `edf_pauses` found. A user may have cropped `raw`, and renamed or added notes."""
    rate_hz, first, times = raw.info["sfreq"], raw.first_time, {round(at, 4) for _, at in timed}
    steps = zip(sample_after(stored[1:] - first, rate_hz), np.diff(np.round(lost * rate_hz)), strict=True)
    gaps = {int(at): int(length) for at, length in steps if length and 0 < at < raw.n_times}
    timed = timed + [(text, at + first) for text, at, _ in annotated(raw) if round(at + first, 4) in times]
    added = [note for note in annotated(raw) if round(note[1] + first, 4) not in times]
    origin = first + lost[sample_after(stored - first, rate_hz) <= 0][-1]
    return with_gaps(raw, gaps, SKIPPED, added, [(text, at - origin) for text, at in dict.fromkeys(timed)])


def on_the_clock(raw: Raw) -> Raw:
    """`raw`, or a view of it in which the breaks of known length take their time. The others stay annotated."""
    if hasattr(raw, "has_gaps"):
        return raw
    files = [Path(file) for file in raw.filenames if file and Path(file).is_file()]
    for file in files:
        if file.suffix.lower() in (".edf", ".bdf") and (pauses := edf_pauses(file)) and pauses[1][-1] > 1e-4:
            if len(files) > 1:
                raise ValueError(f"This Raw joins {file.name} to other files, so its pauses are lost; give it alone.")
            return with_edf_pauses(raw, *pauses)

    rate_hz, notes = raw.info["sfreq"], annotated(raw)
    # EEGLAB gives what it cut out as a boundary's duration, which MNE clips at the end of the data.
    whole = [(at, length) for text, at, length in notes if text == "boundary" and at + length < raw.duration - 1e-4]
    cuts = [(at, length) for at, length in whole if length * rate_hz > 1.5]
    if type(raw).__name__ == "RawBrainVision" and len(files) == 1:
        cuts += [(at - raw.first_time, length) for at, length in brainvision_segments(files[0].with_suffix(".vhdr"))]
    if type(raw).__name__ == "RawCNT" and len(files) == 1:
        cuts += [(at - raw.first_time, np.nan) for at in neuroscan_pauses(files[0], raw._raw_extras[0]["n_bytes"])]
    lengths: dict[int, float] = {}
    for at, length in cuts:
        if 0 < (sample := int(sample_after(at, rate_hz))) < raw.n_times:
            lengths[sample] = lengths.get(sample, 0) + length
    if not lengths:
        return raw
    known = {at for at, length in lengths.items() if -CLOCK_ERROR_SECONDS < length < LONGEST_PAUSE_SECONDS}
    notes = [
        note for note in notes if not (BREAK_NAME.fullmatch(note[0]) and sample_after(note[1], rate_hz) in lengths)
    ]
    notes += [("boundary", at / rate_hz, 0) for at in lengths.keys() - known]
    return with_gaps(raw, {at: lost for at in known if (lost := round(lengths[at] * rate_hz)) > 0}, CUT_OUT, notes, [])


def counting_cuts(raw: Raw, seconds: float, side: Literal["left", "right"] = "right") -> float:
    """The time on the clock of what a viewer shows at `seconds`. `side` says on which side of a cut at that moment."""
    for text, at, length in annotated(raw):
        if text == CUT_OUT and at < seconds + (0.5 if side == "right" else -0.5) / raw.info["sfreq"]:
            seconds += length
    return seconds
