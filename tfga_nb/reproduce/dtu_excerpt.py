"""The real EEG that data/README.md describes: listeners who heard one passage of one talker ten times."""

from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path

import numpy as np

from tfga_nb.base.files import PathLike
from tfga_nb.evaluation.held_out import TIME_FOLDS, Pool, cut_folds
from tfga_nb.evaluation.study import Heard, read_listener
from tfga_nb.recordings.trial import Trial
from tfga_nb.signals.audio import Array
from tfga_nb.signals.electrodes import load_montage


def excerpt_files(folder: PathLike) -> list[Path]:
    if len(files := sorted(Path(folder).glob("S*.npz"))) < 6:
        raise ValueError(f"{folder} has {len(files)} files S<n>.npz and needs six or more; see data/README.md.")
    return files


def load_listener(path: Path) -> tuple[Array, Array, int]:
    """`(trials, channels, samples)` of EEG and the `(samples,)` envelope as stored, and their rate."""
    with np.load(path) as stored:
        eeg, envelope, rate_hz = stored["eeg"].transpose(0, 2, 1), stored["envelope"], int(stored["rate_hz"])
    return eeg.astype(np.float32), envelope.astype(np.float32), rate_hz


def excerpt_trials(path: Path, backwards: bool = False) -> Iterator[Trial]:
    """As trials with a lone talker, whose speech may run `backwards` as a control."""
    eegs, envelope, rate_hz = load_listener(path)
    cap, labels = load_montage(f"biosemi{eegs.shape[1]}"), np.zeros(len(envelope), np.int8)
    pair = np.stack([envelope[::-1] if backwards else envelope, np.zeros_like(envelope)])
    for number, eeg in enumerate(eegs, 1):
        yield Trial(path.stem, str(number), eeg, rate_hz, cap.names, labels, None, 0, given_envelopes=pair, montage=cap)


def block_of(trials: Sequence[Heard]) -> int:
    return -(-len(trials[0].attended) // TIME_FOLDS)


def with_pools(files: Sequence[Path], backwards: bool = False) -> Iterator[tuple[str, Sequence[Heard], Pool]]:
    """Each listener's name and trials, and the pool of the others. The excerpt has been cleaned already."""
    people = [read_listener(excerpt_trials(file, backwards), clean=False) for file in files]
    own = [Pool.of(cut_folds(person.trials, block_of(person.trials))) for person in people]
    everyone = reduce(Pool.plus, own)
    for person, moments in zip(people, own, strict=True):
        yield person.name, person.trials, everyone.plus(moments, -1)
