"""Read from an `mne.io.Raw`, with errors that a user can act on."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike

Raw = Any  # mne.io.BaseRaw, named without importing MNE


def unreadable(
    path: PathLike | None, error: Exception, what: str = "EEG", remedy: str = "a whole file in a format of the manual"
) -> ValueError:
    if isinstance(error, ImportError) or "pip install" in str(error):
        return ValueError(f'{path} needs a reader that is an extra; in the project, run: pip install ".[formats]"')
    reason = " ".join(str(error).split())[:150] or type(error).__name__
    return ValueError(f"Cannot read {path} as {what} ({reason}); give {remedy}.")


def stored_samples(raw: Raw, picks: Iterable[int], first: int, stop: int) -> NDArray[np.float64]:
    try:
        return raw.get_data(list(picks), first, stop, verbose="error")
    except Exception as error:  # a file that was cut short opens, and fails only here
        raise unreadable(raw.filenames[0], error) from error


def annotated(raw: Raw) -> list[tuple[str, float, float]]:
    """Each annotation's text, its seconds from the first sample, and its duration."""
    notes = raw.annotations
    return list(zip(map(str, notes.description), notes.onset - raw.first_time, notes.duration, strict=True))
