"""Sixteen listeners, two Dutch stories at once (Das, Francart and Bertrand).
Talker `a` is track 1. The voices are unnamed, since sources disagree on which stories share a narrator."""

import logging
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tfga_nb.base.files import PathLike
from tfga_nb.recordings.datasets.layout import Download, as_numbers, channels_first, join_trials, read_matlab, select
from tfga_nb.recordings.placement import default_recipe
from tfga_nb.recordings.recording import Dataset, Recording, Row
from tfga_nb.signals.eeg import Alignment
from tfga_nb.signals.electrodes import load_montage

log = logging.getLogger(__name__)


def kul_stimuli(trial: dict[str, Any], where: str) -> tuple[list[str], int, str]:
    """The dry files of tracks 1 and 2, which change ears; which is attended; and the story, which a repeat shares."""
    by_ear = [str(name).strip().replace("_hrtf", "_dry") for name in trial["stimuli"]]
    parsed = [re.fullmatch(r"(?:rep_)?(part\d)_track([12])_dry\.wav", name) for name in by_ear]
    tracks, ear = [int(match[2]) for match in parsed if match], str(trial["attended_ear"]).strip().upper()
    if sorted(tracks) != [1, 2] or ear not in ("L", "R") or tracks["LR".index(ear)] != int(trial["attended_track"]):
        raise ValueError(
            f"{where}: the attended ear {ear} of {by_ear} does not hold track {trial['attended_track']}, "
            "so the label cannot be trusted; download the file again."
        )
    assert parsed[0]
    return [by_ear[tracks.index(track)] for track in (1, 2)], int(trial["attended_track"]) - 1, parsed[0][1]


def open_kul(download: Download, listener: int, path: Path, wanted: Sequence[int]) -> Recording:
    (stored,) = read_matlab(path, "trials")
    trials = {int(trial["TrialID"]): trial for trial in (stored if isinstance(stored, list) else [stored])}
    rate_hz = float(next(iter(trials.values()))["FileHeader"]["SampleRate"])
    eegs = {number: channels_first(trial["RawData"]["EegData"], 64, path) for number, trial in trials.items()}
    raw, starts = join_trials(list(eegs.values()), rate_hz, load_montage("biosemi64").names)
    chosen = select(trials, wanted or [number for number in trials if number <= 8], path)
    stimuli = {number: kul_stimuli(trials[number], f"{path}, trial {number}") for number in chosen}
    download.require(name for names, _, _ in stimuli.values() for name in names)
    rows = [
        Row(
            f"S{listener}",
            str(number),
            tuple(download.require(names)),
            attended,
            Alignment(start=starts[list(trials).index(number)]),
            longest_seconds=eegs[number].shape[1] / rate_hz,  # the audio outlasts the EEG
            story=story,
        )
        for number, (names, attended, story) in stimuli.items()
    ]
    return Recording(raw, (path,), rows)


def read_kul(source: PathLike, listeners: Sequence[str | int] = (), trials: Sequence[str | int] = ()) -> Dataset:
    """KUL from Zenodo record 21415059 (version 2.1): by default trials 1 to 8 of every listener in `source`."""
    download = Download(source, "run `tfga download kul`, or unpack stimuli.zip")
    files = download.listeners("S{}.mat", listeners).items()
    for _, path in files:
        with path.open("rb") as file:
            if re.search(rb"Created on: .* 20(1\d|2[0-5])\b", file.read(116)):  # MATLAB's header; 2.1 is of 2026
                log.warning("%s predates KUL 2.1, which corrects 70 ms of misalignment; run `tfga download kul`.", path)
    return Dataset(
        [partial(open_kul, download, *file, as_numbers(trials)) for file in files], default_recipe(load_montage())
    )
