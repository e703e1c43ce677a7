"""A study's listeners as the decoder reads them: filtered, at 32 Hz, and in memory one at a time."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike
from tfga_nb.base.workers import for_each_listener
from tfga_nb.recordings.loading import Listeners
from tfga_nb.recordings.placement import recipe_for
from tfga_nb.recordings.trial import Labels, Trial, labels_at
from tfga_nb.signals.audio import resample
from tfga_nb.signals.causal import DECODER_RATE_HZ, CausalFilter, CausalRecipe
from tfga_nb.signals.cleaning import fit_cleaning_to_pieces
from tfga_nb.signals.eeg import fit_length
from tfga_nb.signals.loudness import ENVELOPE_RATE_HZ, Loudness
from tfga_nb.signals.recipe import Recipe

log = logging.getLogger(__name__)

SHORTEST_LISTENING_SECONDS = 30


@dataclass(frozen=True, eq=False)
class Heard:
    """One trial. Its EEG is zero, and its label -1, where either is missing."""

    name: str
    eeg: NDArray[np.float32]  # (channels, samples)
    loudness: NDArray[np.float32]  # (2, features, samples)
    attended: Labels
    alone: bool  # one talker, whose rival is the same speech at another time

    def attended_first(self, pair: NDArray[Any]) -> NDArray[Any]:
        """`(2, samples, ...)` for the two talkers, as the attended and the ignored one; zero where that is unknown."""
        labels = self.attended.reshape(-1, *[1] * (pair.ndim - 2))
        return np.where(labels == 1, pair[::-1], pair) * (labels >= 0)

    @property
    def envelopes(self) -> NDArray[np.float32]:
        return self.attended_first(self.loudness[:, 0])


def hear(trial: Trial, recipe: Recipe, cleaning: NDArray[Any] | None, rival_lead: float = 0.5) -> Heard:
    """`trial` through the filters of live use. A lone talker's rival is `rival_lead` of the trial ahead."""
    if trial.recipe:  # its channels have been mixed and cleaned already
        eeg = CausalFilter(len(trial.eeg), trial.eeg_rate_hz).push(trial.eeg)
        if trial.recipe.montage.names != recipe.montage.names:
            eeg = recipe.matrix_for(np.ones(len(eeg), bool), trial.channel_names) @ eeg
    else:
        eeg = CausalRecipe(recipe, cleaning, trial.eeg_rate_hz, trial.channel_names).push(trial.eeg)
    envelopes = resample(trial.envelopes(), trial.eeg_rate_hz, ENVELOPE_RATE_HZ)
    envelopes = envelopes - np.quantile(envelopes, 0.01, axis=1, keepdims=True).clip(max=0)  # some come standardised
    loudness = fit_length(Loudness().push(envelopes), eeg.shape[1])
    if alone := not envelopes[1].any():
        loudness[1] = np.roll(loudness[0], -round(rival_lead * eeg.shape[1]), axis=1)
    labels = labels_at(trial.attended, trial.eeg_rate_hz, DECODER_RATE_HZ, eeg.shape[1])
    labels[~np.isfinite(eeg).any(axis=0)] = -1
    eeg[:, labels < 0] = np.nan
    # At a common scale and without extremes, so that no one trial, jolt or listener decides the fit.
    scale = np.median(np.abs(np.nan_to_num(eeg[:, labels >= 0][:, ::4]))) if labels.max() >= 0 else 1
    eeg = np.nan_to_num(np.clip(eeg / (scale + 1e-30), -15, 15), copy=False)
    return Heard(trial.name, eeg.astype(np.float32), loudness.astype(np.float32), labels, alone)


@dataclass(frozen=True, eq=False)
class Participant:
    """One person's trials, and how their EEG was recorded and prepared."""

    name: str
    trials: Sequence[Heard]
    simulated: bool
    recipe: Recipe
    cleaning: NDArray[Any] | None
    audio_rate_hz: int
    eeg_rate_hz: float
    channel_names: Sequence[str]

    @property
    def seconds(self) -> float:
        return sum(int(np.sum(trial.attended >= 0)) for trial in self.trials) / DECODER_RATE_HZ


def read_listener(
    given: Iterable[Trial], clean: bool, recipe: Recipe | None = None, labelled: bool = True
) -> Participant:
    """On the channels of `recipe`, or their own. If not `labelled`, all time counts as spent on the first talker."""
    trials = [replace(trial, talkers=None, recorded_mixture=None, given_envelopes=trial.envelopes()) for trial in given]
    trials = trials if labelled else [replace(trial, attended=np.zeros_like(trial.attended)) for trial in trials]
    first = trials[0]
    recipe, cleaning = recipe or recipe_for(first), first.cleaning
    if clean and not first.recipe:
        pieces = [(trial.eeg, trial.eeg_rate_hz, trial.channel_names) for trial in trials]
        cleaning = fit_cleaning_to_pieces(recipe, pieces).matrix
    leads = np.linspace(0.2, 0.8, len(trials) + 2)[1:-1]  # all different, in case the trials repeat one passage
    heard = [hear(trial, recipe, cleaning, lead) for trial, lead in zip(trials, leads, strict=True)]
    listener = Participant(
        name=first.listener,
        trials=[trial for trial in heard if trial.eeg.any()],
        simulated=first.simulated,
        recipe=recipe,
        cleaning=cleaning,
        audio_rate_hz=first.audio_rate_hz or 16_000,
        eeg_rate_hz=first.eeg_rate_hz,
        channel_names=list(dict.fromkeys([*first.channel_names, *(recipe.reference if first.recipe else ())])),
    )
    if listener.seconds < SHORTEST_LISTENING_SECONDS:
        raise ValueError(
            f"Only {listener.seconds:.0f} s of {listener.name}'s trials have labels and EEG that is not flat or NaN; "
            f"a decoder needs {SHORTEST_LISTENING_SECONDS} s, and does well from 8 minutes."
        )
    return listener


def read_another(listeners: Listeners, recipe: Recipe, clean: bool, lending: bool, name: str) -> Participant | str:
    """One who is only `lending` their data, and cannot be read, is no reason to stop: that gives a warning's text."""
    try:
        return read_listener(listeners.trials(name, recipe), clean, recipe)
    except (ValueError, OSError) as error:
        if not lending:
            raise
        return f"{name} is left out of the pool. {error}"


class Study:
    """Listeners on one set of channels. Their samples wait in `folder`, so memory does not grow with their number."""

    ARRAYS = ("eeg", "loudness", "attended")

    def __init__(self, folder: Path) -> None:
        self.folder, self.outlines, self.ends = folder, list[Participant](), list[int]()

    def add(self, listener: Participant) -> None:
        for number, trial in enumerate(listener.trials):
            arrays = {name: getattr(trial, name) for name in self.ARRAYS}
            np.savez(self.folder / f"{len(self)}_{number}.npz", **arrays)
        self.ends.append(max(int(np.flatnonzero(trial.attended >= 0)[-1]) + 1 for trial in listener.trials))
        empty: Any = dict.fromkeys(self.ARRAYS)
        self.outlines.append(replace(listener, trials=[replace(trial, **empty) for trial in listener.trials]))

    def read(self, listeners: Listeners, names: Sequence[str], clean: bool, lending: bool) -> None:
        """Add listeners on the channels of the first."""
        job = partial(read_another, listeners, self.outlines[0].recipe, clean, lending)
        for listener in for_each_listener(job, names, "Reading", here=bool(listeners.given)):
            if isinstance(listener, str):
                log.warning(listener)
            else:
                self.add(listener)

    def __len__(self) -> int:
        return len(self.outlines)

    def __getitem__(self, index: int) -> Participant:
        trials = []
        for number, trial in enumerate(self.outlines[index].trials):
            with np.load(self.folder / f"{index}_{number}.npz") as arrays:
                trials.append(replace(trial, **arrays))
        return replace(self.outlines[index], trials=trials)


Source = PathLike | Iterable[Trial]


@contextmanager
def open_study(
    data: Source, listener: str | None, pool: Source | bool, clean: bool, labelled: bool = True, everyone: bool = False
) -> Iterator[tuple[Study, int]]:
    """A study that begins with `listener`, or with `everyone`, and how many that is. Those after them are the pool.

    The pool is the rest of `data`, or another study's listeners too, or if `pool` is False nobody.
    """
    listeners = Listeners(data)
    names = listeners.names if everyone else [listeners.the_one(listener)]
    with TemporaryDirectory(prefix="tfga-") as folder:
        study = Study(Path(folder))
        study.add(read_listener(listeners.trials(names[0], None, labelled), clean, None, labelled))
        study.read(listeners, names[1:], clean, lending=False)
        if pool is not False:
            study.read(listeners, [name for name in listeners.names if name not in names], clean, lending=True)
        if not isinstance(pool, bool):
            study.read(others := Listeners(pool), others.names, clean, lending=True)
        yield study, len(names)
