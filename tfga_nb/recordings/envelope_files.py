"""A talker's envelope from a one-column `.npy`, `.csv` or `.mat` file."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from tfga_nb.base.tables import read_text
from tfga_nb.signals.audio import Array

LARGEST_ENVELOPE_BYTES = 200_000_000
LOWEST_ENVELOPE_RATE_HZ = 20  # the decoder reads up to 9 Hz


def _from_text(path: Path) -> list[float]:
    """A title or a header may stand above the numbers. They may also be one long row."""
    lines = [(number, line.strip(" \t,;|\0")) for number, line in enumerate(read_text(path).splitlines(), 1)]
    filled, values = [(number, line) for number, line in lines if line], list[float]()
    if len(filled) == 1:
        filled = [
            (filled[0][0], cell) for cell in re.split(r"[\s;]+" if ";" in filled[0][1] else r"[\s,]+", filled[0][1])
        ]
    for number, line in filled:
        try:
            values.append(float(line.strip('"').replace(",", ".").replace("\u2212", "-")))
        except ValueError:
            if values or re.fullmatch(r"\d[-+\d.,;|\seE]*", line):
                raise ValueError(f"line {number} is {line[:40]!r}, where one number is expected") from None
    return values


def _from_matlab(path: Path) -> Any:
    from pymatreader import read_mat

    arrays = {name: value for name, value in read_mat(path).items() if isinstance(value, np.ndarray) and value.size > 1}
    if len(arrays) != 1 and "envelope" not in arrays:
        raise ValueError(
            f"its arrays are {', '.join(arrays) or 'none'}, where one is expected, or one named 'envelope'"
        )
    return arrays["envelope"] if "envelope" in arrays else arrays.popitem()[1]


def read_envelope(path: Path) -> Array:
    """`(samples,)`, in whatever unit the file has."""
    if path.stat().st_size > LARGEST_ENVELOPE_BYTES:
        raise ValueError(f"{path} is larger than {LARGEST_ENVELOPE_BYTES // 10**6} MB; save the envelope at 128 Hz.")
    read: Any = {".npy": np.load, ".mat": _from_matlab}.get(path.suffix.lower(), _from_text)  # np.load refuses pickles
    try:
        values = np.squeeze(np.asarray(read(path)).astype(np.float32, casting="same_kind"))
    except Exception as error:  # numpy, scipy and h5py fail in many ways on a damaged file
        reason = str(error).split(". ")[0].rstrip(".")
        raise ValueError(f"Cannot read {path} as an envelope ({reason}); give one column of numbers.") from error
    if values.ndim != 1 or len(values) < 2:
        raise ValueError(f"{path} holds an array of shape {values.shape}; an envelope is one column of numbers.")
    if not np.isfinite(values).all():
        raise ValueError(f"{path} holds NaN or infinity at sample {np.isfinite(values).argmin() + 1}; mend it.")
    return values
