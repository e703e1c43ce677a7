"""Eighteen listeners, a man and a woman telling Danish stories (Fuglsang, Wong and Hjortkjær, 2018)."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tfga_nb.base.files import PathLike
from tfga_nb.recordings.datasets.layout import (
    Download,
    as_numbers,
    channels_first,
    join_trials,
    read_columns,
    read_matlab,
    select,
)
from tfga_nb.recordings.placement import default_recipe
from tfga_nb.recordings.recording import Dataset, Recording, Row
from tfga_nb.signals.eeg import Alignment, as_raw
from tfga_nb.signals.electrodes import load_montage
from tfga_nb.signals.recipe import Recipe

log = logging.getLogger(__name__)

VOICES, END_CODE = ("male", "female"), 191
LABEL_COLUMNS = ["attend_mf", "n_speakers", "wavfile_male", "wavfile_female", "trigger"]


def match_onsets(triggers: Sequence[int], codes: Sequence[int], path: Path) -> list[int | None]:
    """For each trial's trigger in turn, the index of its event; None if it was broken off, as one of S8's was."""
    onsets: list[int | None] = []
    index = -1
    for trigger in triggers:
        if trigger not in codes[index + 1 :]:
            raise ValueError(f"The triggers in the labels do not follow the events in {path}; export its own expinfo.")
        index = codes.index(trigger, index + 1)
        onsets.append(index if list(codes[index + 1 : index + 2]) == [END_CODE] else None)
    return onsets


def attended_voice(code: float, path: Path) -> int:
    if code not in (1, 2):
        raise ValueError(f"{path} gives {code} as the attended talker, where 1 (male) or 2 (female) is expected.")
    return int(code) - 1


def read_labels(path: Path) -> pd.DataFrame:
    labels = read_columns(path, LABEL_COLUMNS, "export the whole of expinfo, unchanged")
    if not labels["n_speakers"].isin([1, 2]).all():
        raise ValueError(f"{path} has a row whose n_speakers is not 1 or 2; export expinfo again, unchanged.")
    return labels.set_axis(range(1, len(labels) + 1))


def open_raw_dtu(download: Download, listener: int, path: Path, labels_path: Path, wanted: Sequence[int]) -> Recording:
    labels, (data,) = read_labels(labels_path), read_matlab(path, "data")
    names, events, rate_hz = list(data["dim"]["chan"]["eeg"]), data["event"]["eeg"], float(data["fsample"]["eeg"])
    onsets = match_onsets(list(labels["trigger"]), [int(code) for code in np.ravel(events["value"])], path)
    chosen = labels.loc[select(labels.index[labels["n_speakers"] == 2], wanted, path)]
    download.require(chosen[["wavfile_male", "wavfile_female"]].to_numpy().ravel())
    rows, seconds = [], (np.ravel(events["sample"]).astype(float) - 1) / rate_hz  # MATLAB counts from 1
    for number, label in zip(chosen.index, chosen.to_dict("records"), strict=True):
        if (onset := onsets[number - 1]) is None:
            log.warning("Trial %d of S%d was broken off, and is left out.", number, listener)
            continue
        audio = tuple(download.require([label["wavfile_male"], label["wavfile_female"]]))
        start, end = seconds[onset : onset + 2].tolist()
        attended = attended_voice(label["attend_mf"], labels_path)
        rows.append(
            Row(f"S{listener}", str(number), audio, attended, Alignment(start=start), end - start, voices=VOICES)
        )
    return Recording(as_raw(channels_first(data["eeg"], len(names), path), rate_hz, names), (path,), rows)


def open_preprocessed_dtu(listener: int, path: Path, wanted: Sequence[int]) -> Recording:
    (data,) = read_matlab(path, "data")
    eegs = [channels_first(eeg, 66, path)[:64] for eeg in data["eeg"]]
    raw, starts = join_trials(eegs, 64, load_montage("biosemi64").names)
    rows, codes = [], np.ravel(data["event"]["eeg"]["value"])
    for number in select(range(1, len(eegs) + 1), wanted, path):
        attended, start = attended_voice(codes[number - 1], path), Alignment(start=starts[number - 1])
        pair = np.stack([np.ravel(data[name][number - 1]) for name in ("wavA", "wavB")]).astype(np.float32)
        rows.append(
            Row(
                f"S{listener}",
                str(number),
                (),
                attended,
                start,
                envelopes=pair[[attended, 1 - attended]],  # stored attended first, which a model would learn
                voices=VOICES,
            )
        )
    return Recording(raw, (path,), rows)


def read_dtu(source: PathLike, listeners: Sequence[str | int] = (), trials: Sequence[str | int] = ()) -> Dataset:
    """The two-talker trials of DTU, from Zenodo record 1199011."""
    download, wanted = Download(source, "run `tfga download dtu`"), as_numbers(trials)
    if download.numbers("S{}_data_preproc.mat") and not download.numbers("S{}_expinfo.csv"):
        log.info("Reading the preprocessed files, which have no audio; the raw ones need S<n>_expinfo.csv beside them.")
        files = download.listeners("S{}_data_preproc.mat", listeners)
        return Dataset(
            [partial(open_preprocessed_dtu, *file, wanted) for file in files.items()], Recipe(rate_hz=64, high_hz=30)
        )
    files = download.listeners("S{}.mat", listeners)
    remedy = "the labels cannot be guessed, so in MATLAB run: load S1 expinfo; writetable(expinfo, 'S1_expinfo.csv')"
    labels = Download(source, remedy).require(f"S{listener}_expinfo.csv" for listener in files)
    openers = [
        partial(open_raw_dtu, download, *file, label, wanted) for file, label in zip(files.items(), labels, strict=True)
    ]
    return Dataset(openers, default_recipe(load_montage()))
