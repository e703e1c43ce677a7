"""The rows and cells of a table of trials, as spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce
from pathlib import Path

import numpy as np

from tfga_nb.base.files import existing_file
from tfga_nb.base.tables import read_text
from tfga_nb.recordings.envelope_files import LOWEST_ENVELOPE_RATE_HZ

LARGEST_TABLE_BYTES = 20_000_000
TIME_COLUMNS = ("eeg_start", "eeg_end", "switches")
COLUMNS = (
    *("listener", "trial", "eeg", "attended", "talker_a", "talker_b", "stimulus", "mixture"),
    *("eeg_event", *TIME_COLUMNS, "story", "voice_a", "voice_b"),
    *("envelope_a", "envelope_b", "envelope_rate"),
)
IN_A_SECOND = {
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 1_000.0),
    **dict.fromkeys(["min", "minutes"], 1 / 60),
}
SPELLINGS = {name.replace("_", ""): name for name in COLUMNS} | {"switch": "switches"}
# What else people call the optional columns, give or take VAGUE words. To pass one over would be wrong in silence.
OTHER_NAMES = {
    "eeg_start": r"(start|onset|offset|begin|delay|latency|lag|shift|t0)+",
    "eeg_end": r"end|stop",
    "eeg_event": r"(start|onset)?(event|marker|trigger)+",
    "switches": r"switch(es|ing)?(onsets?|points?)?",
    "mixture": r"mix(ed|ture)?",
    "story": r"story",
    "voice_a": r"voice(a|1|left)",
    "voice_b": r"voice(b|2|right)",
    "envelope_b": r"env(elope)?(b|2|right)",
}
VAGUE = r"eeg|audio|sound|stim(ulus)?|trial|attention|times?|samples?|code|file|path|wav|name|(?<=_)(id|at)$|_"


def column_name(cell: str) -> str:
    return re.sub(r"[\s_.-]+", "_", unicodedata.normalize("NFKC", cell).strip().lower())


def split_unit(cell: str) -> tuple[str, str]:
    """The column that a header such as `EEG start [ms]` or `switch_times` names, and its unit."""
    units = "|".join(filter(None, IN_A_SECOND))
    found = re.fullmatch(rf"(.*?)(?:_?[(\[](?:in_)?(.*)[)\]]|[_/,]+(?:in_)?({units}))?[_:*]*", column_name(cell))
    assert found
    squashed = found[1].replace("_", "")
    timed = SPELLINGS.get(re.sub(r"times?$", "", squashed))
    name = timed if timed in TIME_COLUMNS else SPELLINGS.get(squashed)
    return name or found[1], (found[2] or found[3] or "").strip("_")


def read_header(line: Sequence[str], where: str) -> dict[str, tuple[int, float]]:
    """The place of each of our columns, and how many of its unit make a second. The others are the user's own."""
    header, plain, split = dict[str, tuple[int, float]](), list(map(column_name, line)), list(map(split_unit, line))
    for place, (cell, (name, unit)) in enumerate(zip(line, split, strict=True)):
        if name in TIME_COLUMNS and unit not in IN_A_SECOND:
            raise ValueError(f"{where}: the column '{cell}' has an unknown unit; give the times in s, ms or min.")
        if name in TIME_COLUMNS or (name in COLUMNS and (plain[place] == name or name not in plain)):
            if name in header:
                raise ValueError(f"{where}: '{line[header[name][0]]}' and '{cell}' are one column, twice; keep one.")
            header[name] = place, IN_A_SECOND.get(unit, 1)
    absent = [name for name in COLUMNS if name not in header]
    for cell, (name, _) in zip(line, split, strict=True):
        meant = [one for one in absent if re.fullmatch(OTHER_NAMES.get(one, one), re.sub(VAGUE, "", name))]
        if name not in COLUMNS and (meant := meant or get_close_matches(name, absent, 1, 0.85)):
            raise ValueError(
                f"{where}: the column '{cell}' looks like '{meant[0]}'; rename it so, or 'my {cell}' if it is a note."
            )
    return header


def _grids(path: Path) -> Iterator[tuple[str, str, list[list[str]]]]:
    """Each sheet of a workbook, or a text parted by each separator: its name, that separator, and its rows."""
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"):
        from openpyxl import load_workbook

        try:
            for sheet in load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some writers state too few rows
                rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
                yield f"{path}, sheet '{sheet.title}'", ",", rows
        except Exception as error:  # zip, XML and openpyxl's own errors share no narrower base
            raise ValueError(f"Cannot read {path} as a workbook; save it as .xlsx or 'CSV UTF-8'.") from error
        return
    text = read_text(path)
    try:
        for mark in ",;\t|":
            yield str(path), mark, list(csv.reader(io.StringIO(text, None), delimiter=mark, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"{path} is not a table ({error}); save it as 'CSV UTF-8'.") from error


def read_sheet(path: Path, needed: Sequence[str] = ("listener", "eeg")) -> list["Cells"]:
    """The filled rows below the header, which is the first row to name the `needed` columns."""
    if existing_file(path).stat().st_size > LARGEST_TABLE_BYTES:
        raise ValueError(f"{path} is larger than {LARGEST_TABLE_BYTES // 10**6} MB, too large for a table of trials.")
    tables = dict[str, list[Cells]]()
    for name, separator, lines in _grids(path):
        filled = ((f"{name}, row {number}", line) for number, line in enumerate(lines, 1) if "".join(line).strip())
        for top, titles in filled:
            if name not in tables and set(needed) <= {split_unit(cell[:100])[0] for cell in titles}:
                header, rows = read_header(titles, top), tables.setdefault(name, [])
                for where, line in filled:
                    if name == str(path) and "".join(line[len(titles) :]).strip():
                        raise ValueError(f"{where}: more cells than columns; quote cells that hold '{separator}'.")
                    rows.append(Cells(header, line, path.parent, where, separator))
    if len(tables) > 1:
        raise ValueError(f"{' and '.join(tables)} each hold trials; put those that you want on one sheet.")
    if not tables:
        columns = f"column{'s' * (len(needed) > 1)} {' and '.join(map(repr, needed))}"
        raise ValueError(f"{path} has no header with the {columns}; see docs/own-recordings.md.")
    return tables.popitem()[1]


def _find_child(folder: Path, name: str) -> Path:
    """Windows ignores letter case, and macOS spells an accent as a letter and a mark."""

    def plain(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    others = [] if (folder / name).exists() else [path for path in folder.glob("*") if plain(path.name) == plain(name)]
    return others[0] if len(others) == 1 else folder / name


@dataclass(frozen=True)
class Cells:
    """One row of the sheet. Each getter's error names the row and the column."""

    header: dict[str, tuple[int, float]]
    line: Sequence[str]
    folder: Path
    where: str
    separator: str

    def typed(self, column: str) -> str:
        place = self.header[column][0] if column in self.header else len(self.line)
        return self.line[place].strip().strip("\0\u200b\ufeff") if place < len(self.line) else ""

    def error(self, column: str, problem: str) -> ValueError:
        return ValueError(f"{self.where}, column '{column}': {problem}.")

    def optional(self, column: str) -> str | None:
        return None if self.typed(column).lower() in ("", "na", "n/a", "nan", "null", "-") else self.text(column)

    def text(self, column: str) -> str:
        if not self.typed(column):
            raise self.error(column, "a value is needed")
        # Names that look alike must be alike, or one story would count as two and leak through a split.
        plain = " ".join(unicodedata.normalize("NFKC", self.typed(column)).split())
        return re.sub(r"^(\d+)[.,]0$", r"\1", plain)

    def file(self, column: str) -> Path:
        typed = (self.typed(column) or self.text(column)).replace("\\", "/")
        path, parts = self.folder / typed, Path(typed).parts
        # An absolute path of Windows means nothing here: look for the longest tail that exists.
        for first in range(len(parts) if re.match(r"[A-Za-z]:", typed) else 1):
            found = reduce(_find_child, parts[first:], self.folder)
            if found.is_file() or (found.suffix.lower() == ".mff" and found.is_dir()):
                return found
        raise self.error(column, f"there is no file {path}")

    def seconds(self, column: str) -> list[float]:
        # An offset of "NA" may mean none or unknown, and the wrong reading would misalign the trial unseen.
        text = self.text(column) if column == "eeg_start" and self.typed(column) else self.optional(column) or ""
        words = re.split(r"[\s;]+|,\s+", text) if text else []
        try:
            numbers = [float(word.replace(",", ".").replace("\u2212", "-")) for word in words]
        except ValueError:
            numbers = [math.nan]
        if not np.isfinite(numbers).all():
            raise self.error(column, f"{text!r} is not a number; write 12.5 or 12,5, or leave it empty")
        if self.separator != ";" and any(re.fullmatch(r"[1-9]\d{0,2},\d{3}", word) for word in words):
            raise self.error(column, f"the comma in {text!r} may mark decimals or thousands; use a point or nothing")
        if column == "switches" and self.separator == "," and len(words) == 1 and "," in text:
            raise self.error(column, f"{text!r} may be one time or two; use a decimal point, or a space between two")
        return [number / self.header[column][1] for number in numbers]

    def rate_hz(self, column: str) -> float:
        found = re.fullmatch(r"(\d+(?:\.\d*|,(?!\d{3}\b)\d+)?) ?(hz)?", self.text(column).lower())
        if not found or not (rate_hz := float(found[1].replace(",", "."))) >= LOWEST_ENVELOPE_RATE_HZ:
            raise self.error(column, f"{self.text(column)!r} is not a rate of {LOWEST_ENVELOPE_RATE_HZ} Hz or more")
        return rate_hz

    def second(self, column: str) -> float | None:
        if len(numbers := self.seconds(column)) > 1:
            raise self.error(column, "give one number")
        return numbers[0] if numbers else None
