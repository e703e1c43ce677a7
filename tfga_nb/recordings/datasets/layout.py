"""What the readers of public datasets share."""

import filecmp
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike
from tfga_nb.base.tables import read_text
from tfga_nb.signals.eeg import as_raw
from tfga_nb.signals.markers import Raw

MASTOIDS = ("M1", "M2")


class Download:
    """The files below a folder, by their names in any letter case."""

    def __init__(self, folder: PathLike, remedy: str, other_folders: Sequence[str] = ()) -> None:
        self.folder, self.remedy, self.files = Path(folder), remedy, defaultdict[str, list[Path]](list)
        for path in sorted(self.folder.rglob("*")):
            within = {re.sub(r"[\W_]", "", part.lower()) for part in path.parts[len(self.folder.parts) :]}
            if path.is_file() and within.isdisjoint(other_folders):
                self.files[path.name.lower()].append(path)

    def require(self, names: Iterable[str]) -> list[Path]:
        """The paths of all these files, or an error that lists those that are missing."""
        names = list(names)
        if missing := [name for name in dict.fromkeys(names) if name.lower() not in self.files]:
            more = f" and {len(missing) - 20} more" if len(missing) > 20 else ""
            raise FileNotFoundError(f"{self.folder} lacks {', '.join(missing[:20])}{more}; {self.remedy}.")
        for first, *copies in (self.files[name.lower()] for name in dict.fromkeys(names)):
            if other := next((copy for copy in copies if not filecmp.cmp(first, copy, shallow=False)), None):
                raise ValueError(f"{first} and {other} differ, and either could be meant; move one elsewhere.")
        return [self.files[name.lower()][0] for name in names]

    def numbers(self, template: str) -> list[int]:
        """The numbers that stand for `{}` in the names of files that are here."""
        pattern = re.compile(re.escape(template.lower()).replace(r"\{\}", r"(\d+)"))
        return sorted(int(match[1]) for match in map(pattern.fullmatch, self.files) if match)

    def listeners(self, template: str, wanted: Sequence[str | int]) -> dict[int, Path]:
        """The file of each wanted listener, or of all who are here."""
        numbers = as_numbers(wanted) or self.numbers(template) or [1]
        return dict(zip(numbers, self.require(map(template.format, numbers)), strict=True))


def as_numbers(names: Sequence[str | int]) -> list[int]:
    """Numbers from names such as `3`, `S3` or `1-8`."""
    numbers = set[int]()
    for name in names:
        if not (match := re.fullmatch(r"[a-z]*(\d{1,4})(?:-[a-z]*(\d{1,4}))?", str(name).strip().lower())):
            raise ValueError(f"{name!r} is not a listener or trial of this dataset; write 3, S3 or 1-8.")
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return sorted(numbers)


def select(present: Iterable[int], wanted: Sequence[int], path: Path) -> list[int]:
    """The wanted trials of one file, or all that it has."""
    if absent := sorted(set(wanted) - set(present := list(present))):
        raise ValueError(f"{path} has no trial {', '.join(map(str, absent))}; it has {', '.join(map(str, present))}.")
    return list(wanted or present)


def read_columns(path: Path, names: Sequence[str], remedy: str) -> pd.DataFrame:
    """These columns of a CSV file, without its empty rows."""
    text = read_text(path)
    try:
        table = pd.read_csv(io.StringIO(text), sep=max(",;\t|", key=text.count), skipinitialspace=True, index_col=False)
    except ValueError as error:
        raise ValueError(f"{path} is not a table with its header in the first row; {remedy}.") from error
    table = table.rename(columns=lambda name: name.strip().lower()).dropna(how="all")
    if missing := [name for name in names if name not in table]:
        raise ValueError(f"{path} lacks the columns {', '.join(missing)} in its first row; {remedy}.")
    return table[list(names)].map(lambda cell: cell.strip() if isinstance(cell, str) else cell)


def read_matlab(path: Path, *names: str) -> list[Any]:
    """The named variables of a MATLAB file."""
    from pymatreader import read_mat

    try:
        content = read_mat(path, variable_names=list(names))
    except Exception as error:  # scipy and h5py fail in many ways on a damaged file
        raise ValueError(f"Cannot read {path} as a MATLAB file ({error}); download it again.") from error
    if missing := [name for name in names if name not in content]:
        raise ValueError(f"{path} has no variable '{missing[0]}', so it is not the original download; fetch that.")
    return [content[name] for name in names]


def channels_first(eeg: Any, channels: int, path: Path) -> NDArray[np.float64]:
    """`(channels, samples)`, whichever way round the file has it."""
    eeg = np.asarray(eeg, np.float64)
    if eeg.ndim != 2 or channels not in eeg.shape:
        raise ValueError(f"{path} holds an array of shape {eeg.shape} where {channels} channels are expected.")
    return eeg.T if eeg.shape[1] == channels else eeg


def join_trials(eegs: Sequence[NDArray[np.float64]], rate_hz: float, names: Sequence[str]) -> tuple[Raw, list[float]]:
    """One recording from trials that were stored apart, and the second at which each starts."""
    starts = np.cumsum([0] + [eeg.shape[1] for eeg in eegs[:-1]]) / rate_hz
    return as_raw(np.hstack(eegs), rate_hz, names), starts.tolist()
