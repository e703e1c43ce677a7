"""Write CSV files in which names stay names, and read the project's results."""

from pathlib import Path

import pandas as pd

from tfga_nb.base.files import PathLike, bundled, write_text


def write_csv(path: PathLike, table: pd.DataFrame, digits: int = 5) -> None:
    """Write `table` atomically, without its index and with no cell that a spreadsheet would run."""
    safe = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell)
    write_text(path, safe.to_csv(index=False, float_format=f"%.{digits}g", lineterminator="\n"))


def read_results(name: str, folder: PathLike | None = None) -> pd.DataFrame:
    """A table that `tfga reproduce` wrote into `folder`; by default the project's own."""
    return pd.read_csv(Path(folder or bundled("data/results"), f"{name}.csv"))
