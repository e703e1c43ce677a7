"""Read text as people save it, write CSV files in which names stay names, and read the project's results."""

from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from tfga_nb.base.files import PathLike, bundled, write_text


def read_text(path: PathLike) -> str:
    """A file in UTF-8, UTF-16 or Windows-1252. Among more encodings, a few accented names are often guessed wrong."""
    found = from_bytes(Path(path).read_bytes(), threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"])
    if not found:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as 'CSV UTF-8'.")
    return str(max(found, key=lambda match: match.encoding.startswith("utf")))  # nothing else is valid UTF by chance


def write_csv(path: PathLike, table: pd.DataFrame, digits: int = 5) -> None:
    """Write `table` atomically, without its index and with no cell that a spreadsheet would run."""
    safe = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell)
    write_text(path, safe.to_csv(index=False, float_format=f"%.{digits}g", lineterminator="\n"))


def read_results(name: str, folder: PathLike | None = None) -> pd.DataFrame:
    """A table that `tfga reproduce` wrote into `folder`; by default the project's own."""
    return pd.read_csv(Path(folder or bundled("data/results"), f"{name}.csv"))
