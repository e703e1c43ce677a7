"""Read from an `mne.io.Raw`, with errors that a user can act on."""

import io
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike

Raw = Any  # mne.io.BaseRaw, named without importing MNE


@contextmanager
def reading(path: PathLike | None, what: str = "EEG") -> Iterator[None]:
    """Keep a format's reader quiet, and turn its failure into one line."""
    import mne

    handlers, level = logging.root.handlers[:], logging.root.level  # Curry's reader sets up logging of its own
    try:
        with mne.use_log_level("error"), redirect_stdout(io.StringIO()):
            yield
    except Exception as error:  # each fails in its own way
        if isinstance(error, ImportError) or "pip install" in str(error):
            raise ValueError(f'{path} needs an extra reader; in the project, run: pip install ".[formats]"') from error
        reason = " ".join(str(error).split())[:150] or type(error).__name__
        raise ValueError(
            f"Cannot read {path} as {what} ({reason}); give a whole file, in a form that docs/own-recordings.md lists."
        ) from error
    finally:
        logging.root.handlers[:] = handlers
        logging.root.setLevel(level)


def stored_samples(raw: Raw, picks: Iterable[int], first: int, stop: int) -> NDArray[np.float64]:
    with reading(raw.filenames[0]):  # a file that was cut short opens, and fails only here
        return raw.get_data(list(picks), first, stop)


def annotated(raw: Raw) -> list[tuple[str, float, float]]:
    """Each annotation's text, its seconds from the first sample, and its duration."""
    notes = raw.annotations
    return list(zip(map(str, notes.description), notes.onset - raw.first_time, notes.duration, strict=True))
