"""Recordings with a time stamp for each sample: XDF, and the tables of OpenBCI and Muse."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from tfga_nb.signals.breaks import SKIPPED, with_gaps
from tfga_nb.signals.markers import CODE_CHANNEL, Markers
from tfga_nb.signals.raw import Raw


def regular_clock(stamps: NDArray[np.float64]) -> tuple[float, float, NDArray[Any]]:
    """The first sample's time, the true rate, and how many samples were lost before each.

    Packets come late by chance and then catch up. After a loss, even the earliest of the next seconds is late.
    """
    index, reach, first = np.arange(len(stamps)), min(240, len(stamps) // 2), stamps[0]
    stamps = stamps - first
    period = np.median(stamps[reach:] - stamps[:-reach]) / reach
    if not 0 < period < 1 / 30:
        raise ValueError(f"its rows are {period:.3g} s apart; record every sample, with times in seconds")
    late, window = stamps - period * index, round(5 / period) | 1
    earliest = ndimage.minimum_filter1d(late, window, origin=-(window // 2), mode="nearest")
    part = np.append(0, np.cumsum(np.diff(earliest) > max(0.6 * period, 1.5 * np.quantile(late - earliest, 0.9))))
    means = np.array([np.bincount(part, values) / np.bincount(part) for values in (index, stamps)])
    across, along = np.array([index, stamps]) - means[:, part]
    period = across @ along / (across @ across)
    offsets = (means[1] - period * means[0])[part]
    lost = np.maximum.accumulate(np.round((offsets - offsets[0]) / period)).astype(int)
    if np.quantile(np.abs(offsets[0] + period * (index + lost) - stamps), 0.99) > 1:
        raise ValueError("its time stamps jump about, so its breaks cannot be measured")
    return first + offsets[0], round(1 / period, 3), lost


def from_stamps(
    microvolts: NDArray[Any], names: Sequence[str], is_eeg: Sequence[bool], stamps: NDArray[Any], markers: Markers
) -> Raw:
    """`(samples, channels)` and markers, on the clock of the computer that stamped them."""
    import mne

    first, rate_hz, lost = regular_clock(stamps)
    info = mne.create_info(list(names), rate_hz, ["eeg" if one else "misc" for one in is_eeg])
    raw = mne.io.RawArray((microvolts * np.where(is_eeg, 1e-6, 1)).T, info)
    gaps = {int(at): int(lost[at] - lost[at - 1]) for at in np.flatnonzero(np.diff(lost)) + 1}
    # Jitter can put a marker of the first sample just before it.
    return with_gaps(raw, gaps, SKIPPED, [], [(text, max(at - first, 0)) for text, at in markers if at > first - 0.05])


def read_xdf(path: Path) -> Raw:
    """The one EEG stream, with the markers of all streams that have no regular rate."""
    import pyxdf

    logging.getLogger("pyxdf.pyxdf").setLevel(logging.ERROR)
    streams = pyxdf.load_xdf(path, dejitter_timestamps=False)[0]  # its smoothing would spread a loss under a second
    regular, markers = [], []
    for stream in (stream for stream in streams if len(stream["time_stamps"])):
        if stream["info"]["channel_format"] == ["string"] or not float(stream["info"]["nominal_srate"][0]):
            markers += [(str(row[0]), at) for row, at in zip(stream["time_series"], stream["time_stamps"], strict=True)]
        else:
            regular.append(stream)
    eeg = [stream for stream in regular if str(stream["info"]["type"][0]).upper() in ("EEG", "EXG")] or regular
    if len(eeg) != 1:
        raise ValueError(f"it needs one EEG stream, and has {[stream['info']['name'][0] for stream in eeg]}")
    samples, described = eeg[0]["time_series"], eeg[0]["info"]
    for tag in ("desc", "channels"):
        described = (described.get(tag) or [None])[0] or {}
    channels = described.get("channel") or [{}] * samples.shape[1]
    names = [(channel.get("label") or [None])[0] or f"Ch{number}" for number, channel in enumerate(channels, 1)]
    kinds = [(channel.get("type") or [None])[0] or "EEG" for channel in channels]
    is_eeg = [
        kind.upper() in ("EEG", "EXG") and "AUX" not in name.upper() for name, kind in zip(names, kinds, strict=True)
    ]
    return from_stamps(samples, names, is_eeg, eeg[0]["time_stamps"], markers)


BRAINFLOW_CHANNELS = {15: 4, 24: 8, 32: 16}  # by the number of columns: Ganglion, Cyton, and Cyton with Daisy


def openbci_columns(table: pd.DataFrame, remarks: str) -> pd.DataFrame:
    """Time in seconds, EEG and markers, from the OpenBCI GUI's own file of any version or from its BrainFlow file."""
    table = table.apply(pd.to_numeric, errors="coerce")
    stated = re.search(r"(?i)channels\s*=\s*(\d+)", remarks)
    count = int(stated[1]) if stated else BRAINFLOW_CHANNELS[table.shape[1]]
    if not (clocks := [column for column in table if table[column].median() > 1e9]):
        raise ValueError("it has no column of Unix times; record with version 4 or later of the OpenBCI GUI")
    eeg = table.iloc[:, 1 : count + 1].set_axis([f"EXG Channel {number}" for number in range(count)], axis=1)
    stamps, after = table[clocks[0]], table.columns[table.columns.get_loc(clocks[0]) + 1 :]
    stamps = stamps.where((stamps / stamps.median() - 1).abs() < 0.01)  # not a header, or a last line that was cut
    eeg.insert(0, "time", stamps / (1_000 if stamps.median() > 1e11 else 1))
    return eeg.assign(Marker=table[after[0]]) if len(after) and table[after[0]].notna().any() else eeg


def read_headset_table(path: Path) -> Raw:
    """OpenBCI's files, or a first column of times and one for each channel, as from muse-lsl and Mind Monitor."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        top = file.readlines(10_000)
    remarks, line = "".join(line for line in top if line[0] == "%"), next(line for line in top if line[0] != "%")
    separator, named = max(",\t;", key=line.count), "time" in line.lower() and not remarks
    width = max(row.count(separator) for row in top) + 1
    settings: dict[str, Any] = {"index_col": False} if named else {"names": range(width), "comment": "%"}
    table = pd.read_csv(path, sep=separator, skipinitialspace=True, low_memory=False, **settings)
    table = table if named else openbci_columns(table, remarks)
    times = table.pop(next(name for name in table if "time" in name.lower()))
    if not pd.api.types.is_numeric_dtype(times):
        times = (
            pd.to_datetime(times, format="ISO8601", errors="coerce", utc=True) - pd.Timestamp(0, tz="UTC")
        ).dt.total_seconds()
    notes = table.pop("Elements").dropna() if "Elements" in table else pd.Series()
    if any(name.startswith("RAW_") for name in table):  # Mind Monitor's other columns are band powers and sensors
        table = table.filter(regex="^RAW_|Marker").rename(columns=lambda name: name.removeprefix("RAW_"))
    is_eeg = [not CODE_CHANNEL.search(name) and "AUX" not in name.upper() for name in table]
    numbers = table.apply(pd.to_numeric, errors="coerce")
    sampled = times.notna() & numbers.loc[:, is_eeg].notna().any(axis=1)
    markers = [(str(text), times[row]) for row, text in notes.items()]
    return from_stamps(numbers[sampled].to_numpy(float), list(table), is_eeg, times[sampled].to_numpy(float), markers)
