"""EEG in the Brain Imaging Data Structure (BIDS), with the sounds that `events.tsv` names as `stim_file`."""

import io
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from tfga_nb.base.files import PathLike, existing_file
from tfga_nb.base.tables import read_text
from tfga_nb.recordings.datasets.attended import Attended, plain_label
from tfga_nb.recordings.datasets.layout import as_numbers
from tfga_nb.recordings.placement import default_recipe, place_channels
from tfga_nb.recordings.recording import Dataset, Recording, Row
from tfga_nb.recordings.sheet import column_name
from tfga_nb.recordings.speech import AUDIO_ENDINGS
from tfga_nb.recordings.table import SIDES, pin_rows
from tfga_nb.signals.audio import read_audio
from tfga_nb.signals.eeg import Alignment, Raw, open_eeg
from tfga_nb.signals.raw import reading

log = logging.getLogger(__name__)

BIDS_ENDINGS = [".vhdr", ".edf", ".bdf", ".set"]


def open_run(run: Any) -> Raw:
    """With the channel types, bad channels and positions of the files beside it."""
    from mne_bids import read_raw_bids

    with reading(run.fpath):
        return open_eeg(read_raw_bids(run, verbose="error"))


def open_bids(run: Any, rows: Sequence[Row]) -> Recording:
    raw = open_run(run)
    return Recording(raw, tuple(filter(None, raw.filenames)), rows)


def sound_events(run: Any) -> Iterator[tuple[str, float, pd.DataFrame]]:
    """Each onset of sound: where that is written, its second, and its events. mne-bids does not read `stim_file`."""
    if not (path := run.find_matching_sidecar("events", ".tsv", on_error="ignore")):
        return
    events = pd.read_csv(io.StringIO(read_text(path)), sep="\t", dtype=str, index_col=False).dropna(how="all")
    events = events.rename(columns=lambda name: name.strip().lower()).map(str.strip, na_action="ignore")
    events = events.reindex(columns=["onset", "duration", "stim_file", "attended"])
    events = events[[Path(str(file)).suffix.lower() in AUDIO_ENDINGS for file in events["stim_file"]]]
    if (onsets := pd.to_numeric(events["onset"], errors="coerce")).isna().any():
        raise ValueError(f"{path} has a sound whose onset is not a number; give it in seconds, as in 12.5.")
    for _, together in events.groupby(onsets):
        onset = float(together["onset"].iloc[0])
        yield f"{path}, onset {onset:g}", onset, together


def event_row(run: Any, number: int, event: tuple[str, float, pd.DataFrame], attended: Attended) -> Row:
    """A stereo file, or two files that begin together, are talkers a and b. One sound is a lone talker."""
    (where, onset, together), listener = event, f"sub-{run.subject}"
    files = [existing_file(run.root / "stimuli" / name.removeprefix("stimuli/")) for name in together["stim_file"]]
    if len(files) > 2:
        raise ValueError(f"{where}: {len(files)} sounds begin together, and a trial has one talker or two.")
    channels = read_audio(files[0], mono=False)[0] if len(files) == 1 else None
    if alone := channels is not None and bool((channels == channels[0]).all()):
        log.info("Sounds of one channel are taken as one talker. For a mixture, name its talkers in a trials.csv.")
    elif not attended.given and (stated := set(together["attended"].dropna().map(column_name))):
        if len(stated) > 1 or not stated <= set(SIDES):
            raise ValueError(f"{where}: 'attended' is {' and '.join(sorted(stated))}; write a, b, left or right.")
        attended = Attended(stated.pop())
    side = 0 if alone else attended.side(listener, str(number))
    row = Row(listener, str(number), tuple(files), side, Alignment(start=onset), where=where, alone=alone)
    seconds = pd.to_numeric(together["duration"], errors="coerce").max()
    return replace(row, longest_seconds=float(seconds)) if seconds > 1 else row  # a shorter one is the trigger's


def read_bids(
    source: PathLike,
    listeners: Sequence[str | int] = (),
    trials: Sequence[str | int] = (),
    task: str | None = None,
    attended: PathLike | None = None,
    montage: str | None = None,
    exclude: Sequence[str] = (),
    reference: Sequence[str] = (),
) -> Dataset:
    """A listener's trials are numbered from 1, through their sessions and runs."""
    from mne_bids import find_matching_paths

    existing_file(Path(source, "dataset_description.json"))
    runs = find_matching_paths(source, tasks=task, suffixes="eeg", extensions=BIDS_ENDINGS, ignore_nosub=True)
    wanted, numbers = {plain_label(str(name)) for name in listeners}, as_numbers(trials)
    if absent := wanted - {plain_label(run.subject) for run in runs}:
        raise ValueError(f"{source} has no EEG of the subjects {', '.join(sorted(absent))}; check --listeners.")
    openers, headers, counts, sides = [], [], Counter[str](), Attended(attended)
    for run in sorted(runs, key=lambda run: [(len(part or ""), part or "") for part in run.entities.values()]):
        if wanted and plain_label(run.subject) not in wanted:
            continue
        events = list(enumerate(sound_events(run), counts[run.subject] + 1))
        counts[run.subject] += len(events)
        if rows := [event_row(run, *event, sides) for event in events if event[0] in (numbers or event[:1])]:
            raw = open_run(run)
            openers.append(partial(open_bids, run, pin_rows(raw, rows)))
            headers.append(raw.info)
    if not openers:
        raise ValueError(
            f"No events.tsv beside the {len(runs)} EEG recordings of {source} names a sound in the column stim_file; "
            "check --task and --trials, add that column, or describe the trials in a trials.csv."
        )
    recipe = default_recipe(place_channels(headers, montage, exclude, reference), reference)
    return Dataset(openers, replace(recipe, notch_hz=headers[0]["line_freq"] or recipe.notch_hz))
