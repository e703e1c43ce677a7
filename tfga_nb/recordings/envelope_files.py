"""A talker's envelope from a one-column `.npy`, `.csv` or `.mat` file."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from tfga_nb.base.tables import read_text
from tfga_nb.signals.audio import Array

LARGEST_ENVELOPE_BYTES = 200_000_000
LOWEST_ENVELOPE_RATE_HZ = 20  # the decoder reads up to 9 Hz


def _from_text(path: Path) -> list[float]:
    """A title or a header may stand above the numbers. They may also be one long row."""
    lines = unicodedata.normalize("NFKC", read_text(path)).replace("\u2212", "-").splitlines()
    filled = [(number, text) for number, line in enumerate(lines, 1) if (text := line.strip(" \t,;|\0"))]
    if len(filled) == 1:
        number, row = filled[0]
        filled = [(number, cell) for cell in re.split(r"[\s;]+" if ";" in row else r"[\s,]+", row)]
    values, places = [], list[int]()
    for number, text in filled:
        try:
            values.append(float(text.strip('"').replace(",", ".")))
            places.append(number)
        except ValueError:
            if values or re.fullmatch(r"(?i)\d[-+\d.e]*[,;|\s]+\d.*|n/?a|#[\w/]+[!?]|#n/a", text):
                raise ValueError(f"line {number} is {text[:40]!r}, where one number is expected") from None
    if not values:
        raise ValueError("no line is one number")
    if np.ptp(steps := np.diff(places) if len(places) > 1 else np.zeros(1)):
        raise ValueError(f"line {places[steps.argmax()] + 1} is empty, and may be a lost sample")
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
