"""Describe an experiment in a spreadsheet, `trials.csv`, and get `Trial`s."""

import csv
import glob
import io
import itertools
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tfga_nb.base.files import PathLike, existing_file
from tfga_nb.base.tables import write_csv
from tfga_nb.recordings.placement import default_recipe, place_channels
from tfga_nb.recordings.recording import SIMULATED_MARK, Dataset, Recording, Row
from tfga_nb.recordings.trial import Trial, digest
from tfga_nb.signals.audio import audio_seconds, write_audio
from tfga_nb.signals.eeg import SLACK_SECONDS, Alignment, Raw, find_markers, marker_seconds, open_eeg, write_eeg
from tfga_nb.signals.recipe import Recipe

TABLE_FILE = "trials.csv"
LARGEST_TABLE_BYTES = 20_000_000
COLUMNS = (
    *("listener", "trial", "eeg", "attended", "talker_a", "talker_b", "stimulus", "mixture"),
    *("eeg_event", "eeg_start", "eeg_end", "switches", "story", "voice_a", "voice_b"),
)


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def read_sheet(path: Path) -> list["Cells"]:
    """The filled rows below the header."""
    if existing_file(path).stat().st_size > LARGEST_TABLE_BYTES:
        raise ValueError(f"{path} is larger than {LARGEST_TABLE_BYTES // 10**6} MB, too large for a table of trials.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        sheets = {mark: list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"}
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{path} is not UTF-8 text; in your spreadsheet, save it as 'CSV UTF-8'.") from error
    for separator, lines in sheets.items():
        for top, line in enumerate(lines):
            if {"listener", "eeg"} <= set(header := [column_name(cell) for cell in line]):
                check_header(header, f"{path}, row {top + 1}")
                below = [
                    (number, line) for number, line in enumerate(lines[top + 1 :], top + 2) if "".join(line).strip()
                ]
                return [Cells.of(header, line, path, number, separator) for number, line in below]
    raise ValueError(f"{path} has no header with the columns 'listener' and 'eeg'; see docs/own-recordings.md.")


def check_header(header: Sequence[str], where: str) -> None:
    for name in filter(None, header):
        if name in COLUMNS and header.count(name) > 1:
            raise ValueError(f"{where}: the column '{name}' occurs twice; keep one.")
        # Other columns are the user's own notes. A misspelt one would silently lose an offset or the switches.
        if name not in COLUMNS and (meant := get_close_matches(name, set(COLUMNS) - set(header), 1, 0.85)):
            raise ValueError(f"{where}: the column '{name}' looks like '{meant[0]}'; rename it.")


@dataclass(frozen=True)
class Cells:
    """One row of the sheet. Each getter's error names the row and the column."""

    values: dict[str, str]
    folder: Path
    where: str
    separator: str

    @classmethod
    def of(cls, header: Sequence[str], line: Sequence[str], path: Path, number: int, separator: str) -> "Cells":
        if any(cell.strip() for cell in line[len(header) :]):
            raise ValueError(f"{path}, row {number}: more cells than columns; quote cells that hold '{separator}'.")
        values = {name: cell.strip() for name, cell in zip(header, line, strict=False)}
        return cls(values, path.parent, f"{path}, row {number}", separator)

    def error(self, column: str, problem: str) -> ValueError:
        return ValueError(f"{self.where}, column '{column}': {problem}.")

    def optional(self, column: str) -> str | None:
        return (
            None if self.values.get(column, "").lower() in ("", "na", "n/a", "nan", "null", "-") else self.text(column)
        )

    def text(self, column: str) -> str:
        if not self.values.get(column):
            raise self.error(column, "a value is needed")
        # Names that look alike must be alike, or one story would count as two and leak through a split.
        plain = " ".join(unicodedata.normalize("NFKC", self.values[column]).split())
        return re.sub(r"^(\d+)[.,]0$", r"\1", plain)

    def file(self, column: str) -> Path:
        typed = (self.values.get(column) or self.text(column)).replace("\\", "/")
        path = self.folder / typed
        if path.is_file():
            return path
        # Windows ignores letter case, and its absolute paths mean nothing here: look for the longest tail that exists.
        parts = Path(typed).parts
        for first in range(len(parts) if re.match(r"[A-Za-z]:", parts[0]) else 1):
            pattern = "".join(
                f"[{c.lower()}{c.upper()}]" if c.isalpha() else glob.escape(c) for c in "/".join(parts[first:])
            )
            if not Path(pattern).is_absolute() and len(found := list(self.folder.glob(pattern))) == 1:
                return found[0]
        raise self.error(column, f"there is no file {path}")

    def seconds(self, column: str) -> list[float]:
        # An offset of "NA" may mean none or unknown, and the wrong reading would misalign the trial unseen.
        text = self.text(column) if column == "eeg_start" and self.values.get(column) else self.optional(column) or ""
        words = re.split(r"[\s;]+|,\s+", text) if text else []
        try:
            numbers = [float(word.replace(",", ".").replace("\u2212", "-")) for word in words]
        except ValueError:
            numbers = [math.nan]
        if not np.isfinite(numbers).all():
            raise self.error(column, f"{text!r} is not in seconds; write 12.5 or 12,5, or leave it empty")
        if self.separator != ";" and any(re.fullmatch(r"[1-9]\d{0,2},\d{3}", word) for word in words):
            raise self.error(column, f"the comma in {text!r} may mark decimals or thousands; use a point or nothing")
        if column == "switches" and self.separator == "," and len(words) == 1 and "," in text:
            raise self.error(column, f"{text!r} may be one time or two; use a decimal point, or a space between two")
        return numbers

    def second(self, column: str) -> float | None:
        if len(numbers := self.seconds(column)) > 1:
            raise self.error(column, "give one number")
        return numbers[0] if numbers else None


SIDES = {"a": 0, "left": 0, "l": 0, "talker_a": 0, "b": 1, "right": 1, "r": 1, "talker_b": 1}


def parse_row(cells: Cells) -> Row:
    if (side := column_name(cells.text("attended"))) not in SIDES:
        raise cells.error("attended", f"{cells.text('attended')!r} is not a, b, left or right")
    if cells.optional("stimulus") and (cells.optional("talker_a") or cells.optional("talker_b")):
        raise cells.error("stimulus", "give either this or talker_a and talker_b")
    switches = cells.seconds("switches")
    if any(later <= earlier for earlier, later in itertools.pairwise([0, *switches])):
        raise cells.error("switches", "the times must be above zero and rising")
    voices = cells.optional("voice_a") or cells.optional("voice_b")
    return Row(
        listener=cells.text("listener"),
        name=cells.text("trial"),
        audio=tuple(map(cells.file, ["stimulus"] if cells.optional("stimulus") else ["talker_a", "talker_b"])),
        first_attended=SIDES[side],
        alignment=Alignment(cells.optional("eeg_event"), cells.second("eeg_start") or 0.0, cells.second("eeg_end")),
        switches=tuple(switches),
        mixture=cells.file("mixture") if cells.optional("mixture") else None,
        story=cells.optional("story"),
        voices=(cells.text("voice_a"), cells.text("voice_b")) if voices else None,
        where=cells.where,
    )


def pin_rows(raw: Raw, rows: Sequence[Row]) -> list[Row]:
    """The rows of one file with their markers turned into seconds. Rows that share any EEG are refused."""
    markers = find_markers(raw) if any(row.alignment.event for row in rows) else []
    pinned, spans = [], []
    for row in rows:
        event, start, end = row.alignment.event, row.alignment.start, row.alignment.end
        try:
            origin = marker_seconds(markers, event) if event else 0.0
        except ValueError as error:
            raise ValueError(f"{row.where}, column 'eeg_event': {error}") from error
        pinned.append(replace(row, alignment=Alignment(None, origin + start, None if end is None else origin + end)))
        stop = start + min(map(audio_seconds, row.audio)) if end is None else end
        spans.append((origin + start, origin + stop, row.where))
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
) -> Dataset:
    """The trials of a `trials.csv`, or of the folder that holds it. With a `recipe`, only its channels are read."""
    path = Path(source, TABLE_FILE) if Path(source).is_dir() else Path(source)
    by_file, names = defaultdict(list), set()
    for cells in read_sheet(path):
        name = cells.text("listener"), cells.text("trial")
        if name in names:
            raise cells.error("trial", f"{name[0]} already has a trial {name[1]}; give each its own name")
        names.add(name)
        if name[0] in (listeners or name) and name[1] in (trials or name):
            by_file[cells.file("eeg").resolve()].append(parse_row(cells))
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
    if (folder / TABLE_FILE).exists():
        earlier = (cells.values.get("eeg", "") for cells in read_sheet(folder / TABLE_FILE))
        if not all(re.fullmatch(r"eeg/.+_[0-9a-f]{8}_raw\.fif", file) for file in earlier):
            raise ValueError(f"{folder} has a {TABLE_FILE} of your own, which would be lost; choose another folder.")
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
