"""Describe an experiment in a spreadsheet, `trials.csv`, and get `Trial`s."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tfga_nb.base.files import PathLike
from tfga_nb.base.tables import write_csv
from tfga_nb.recordings.placement import default_recipe, place_channels
from tfga_nb.recordings.recording import SIMULATED_MARK, Dataset, Recording, Row
from tfga_nb.recordings.sheet import Cells, column_name, read_sheet
from tfga_nb.recordings.trial import Trial, digest
from tfga_nb.signals.audio import write_audio
from tfga_nb.signals.eeg import SLACK_SECONDS, Alignment, open_eeg, write_eeg
from tfga_nb.signals.markers import Raw, find_markers
from tfga_nb.signals.recipe import Recipe

TABLE_FILE = "trials.csv"
SIDES = {"a": 0, "left": 0, "l": 0, "talker_a": 0, "b": 1, "right": 1, "r": 1, "talker_b": 1}


def table_in(source: PathLike) -> Path | None:
    """`source` if it is a file, or else the table in that folder."""
    return next(filter(Path.is_file, [Path(source), Path(source, TABLE_FILE), Path(source, "trials.xlsx")]), None)


def side_of(cells: Cells) -> int:
    if (side := column_name(cells.text("attended"))) not in SIDES:
        raise cells.error("attended", f"{cells.text('attended')!r} is not a, b, left or right")
    return SIDES[side]


def speech_columns_of(cells: Cells) -> list[str]:
    """The columns that give this row's talkers. Audio comes before envelopes, since it serves every command."""
    if cells.optional("stimulus"):
        if cells.optional("talker_a") or cells.optional("talker_b"):
            raise cells.error("stimulus", "give either this or talker_a and talker_b")
        return ["stimulus"]
    kinds = (kind for kind in ("talker", "envelope") if cells.optional(f"{kind}_a") or cells.optional(f"{kind}_b"))
    kind = next(kinds, "talker" if "talker_a" in cells.header or "envelope_a" not in cells.header else "envelope")
    # An empty cell may be a slip, so a lone talker needs a table without that column, or "none" in it.
    alone = cells.typed(f"{kind}_b").lower() == "none" or not {"talker_b", "envelope_b"} & set(cells.header)
    return [f"{kind}_a"] if alone else [f"{kind}_a", f"{kind}_b"]


def parse_row(cells: Cells, labelled: bool = True) -> Row:
    columns = speech_columns_of(cells)
    alone = columns[-1].endswith("_a")
    side = side_of(cells) if labelled and (cells.optional("attended") or not alone) else 0
    if alone and (side or cells.optional("switches")):
        raise cells.error(columns[0][:-1] + "b", "attention is on a second talker, so a value is needed")
    switches = cells.seconds("switches")
    if any(later <= earlier for earlier, later in itertools.pairwise([0, *switches])):
        raise cells.error("switches", "the times must be above zero and rising")
    voices = cells.optional("voice_a") or cells.optional("voice_b")
    return Row(
        listener=cells.text("listener"),
        name=cells.text("trial"),
        audio=tuple(map(cells.file, columns)),
        first_attended=side,
        alignment=Alignment(cells.optional("eeg_event"), cells.second("eeg_start") or 0.0, cells.second("eeg_end")),
        switches=tuple(switches),
        mixture=cells.file("mixture") if cells.optional("mixture") else None,
        story=cells.optional("story"),
        voices=(cells.text("voice_a"), cells.text("voice_b")) if voices else None,
        where=cells.where,
        envelope_rate_hz=cells.rate_hz("envelope_rate") if columns[0] == "envelope_a" else None,
        alone=alone,
    )


def pin_rows(raw: Raw, rows: Sequence[Row]) -> list[Row]:
    """The rows of one file with their markers turned into seconds. Rows that share any EEG are refused."""
    markers = find_markers(raw) if any(row.alignment.event for row in rows) else []
    pinned, spans = [], []
    for row in rows:
        try:
            alignment = row.alignment.pinned(raw, markers)
        except ValueError as error:
            raise ValueError(f"{row.where}, column 'eeg_event': {error}") from error
        pinned.append(replace(row, alignment=alignment))
        start, end = alignment.start, alignment.end
        spans.append((start, start + row.seconds() if end is None else end, row.where))
    for (_, stop, one), (start, _, other) in itertools.pairwise(sorted(spans)):
        if start < stop - SLACK_SECONDS:
            raise ValueError(f"{other}, column 'eeg_start': it overlaps {one} in the EEG; say where each trial begins.")
    return pinned


def open_recording(path: Path, rows: Sequence[Row]) -> Recording:
    raw = open_eeg(path)
    return Recording(raw, (path, *filter(None, raw.filenames)), rows)


def read_table(
    source: PathLike,
    montage: str | None = None,
    exclude: Sequence[str] = (),
    reference: Sequence[str] = (),
    listeners: Sequence[str] = (),
    trials: Sequence[str] = (),
    recipe: Recipe | None = None,
    labelled: bool = True,
) -> Dataset:
    """The trials of a `trials.csv`, or of the folder that holds it. With a `recipe`, only its channels are read.

    Unless `labelled`, the column `attended` is passed over.
    """
    path = table_in(source) or (Path(source, TABLE_FILE) if Path(source).is_dir() else Path(source))
    by_file, names = defaultdict(list), set()
    for cells in read_sheet(path):
        name = cells.text("listener"), cells.text("trial")
        if name in names:
            raise cells.error("trial", f"{name[0]} already has a trial {name[1]}; give each its own name")
        names.add(name)
        if name[0] in (listeners or name) and name[1] in (trials or name):
            by_file[cells.file("eeg").resolve()].append(parse_row(cells, labelled))
    absent = (set(listeners) - {name[0] for name in names}) | (set(trials) - {name[1] for name in names})
    if absent or not by_file:
        raise ValueError(f"{path} has no rows{f' for {sorted(absent)}' if absent else ''}; check the table.")
    openers, headers = [], []
    for file, rows in by_file.items():
        raw = open_eeg(file)
        openers.append(partial(open_recording, file, pin_rows(raw, rows)))
        headers.append(raw.info)
    recipe = recipe or default_recipe(place_channels(headers, montage, exclude, reference), reference)
    return Dataset(openers, recipe)


def write_table(trials: Iterable[Trial], folder: PathLike) -> None:
    """Write simulated trials as WAV and FIF files beside a `trials.csv`."""
    folder, rows, written = Path(folder), [], set[str]()
    if table := table_in(folder):
        earlier = (cells.typed("eeg") for cells in read_sheet(table))
        if not all(re.fullmatch(r"eeg/.+_[0-9a-f]{8}_raw\.fif", file) for file in earlier):
            raise ValueError(f"{folder} has a {table.name} of your own, which would be lost; choose another folder.")
    for trial in trials:
        assert trial.montage and trial.voices and trial.simulated
        # Named by their content, so that they never replace a file that an earlier table still names.
        sounds = {"talker_a": trial.audio[0], "talker_b": trial.audio[1], "mixture": trial.mixture()}
        files = {column: f"audio/{digest(sound)}_{column}.wav" for column, sound in sounds.items()}
        for column in (column for column in sounds if files[column] not in written):
            write_audio(folder / files[column], sounds[column], trial.audio_rate_hz)
        written.update(files.values())
        eeg_file = f"eeg/{trial.listener}_{trial.name}_{digest(trial.eeg)[:8]}_raw.fif"
        write_eeg(folder / eeg_file, trial.eeg, trial.eeg_rate_hz, trial.montage, SIMULATED_MARK)
        switches = (np.flatnonzero(np.diff(trial.attended)) + 1) / trial.eeg_rate_hz
        rows.append(
            {"listener": trial.listener, "trial": trial.name, "eeg": eeg_file, **files}
            | {"attended": "ab"[trial.attended[0]], "switches": " ".join(map(str, switches)), "story": trial.story}
            | {"voice_a": trial.voices[0], "voice_b": trial.voices[1]}
        )
    write_csv(folder / TABLE_FILE, pd.DataFrame(rows))  # last, so that an interrupted folder never passes as whole
