"""One listener, two talkers, and who was attended when."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tfga_nb.signals.audio import Array, resample
from tfga_nb.signals.cleaning import Cleaning, fit_cleaning
from tfga_nb.signals.eeg import fit_length
from tfga_nb.signals.electrodes import Montage
from tfga_nb.signals.envelope import envelope
from tfga_nb.signals.gaps import long_runs
from tfga_nb.signals.recipe import Recipe

Labels = NDArray[np.int8]


def attention_labels(first: int, switches: Sequence[float], samples: int, rate_hz: float) -> Labels:
    """Start on talker `first` and change at each of the `switches`, given in seconds."""
    switches_so_far = np.searchsorted(np.sort(switches), np.arange(samples) / rate_hz, side="right")
    return ((first + switches_so_far) % 2).astype(np.int8)


def labels_at(labels: Labels, from_hz: float, to_hz: float, samples: int) -> Labels:
    """The same labels at another rate."""
    return labels[np.minimum((np.arange(samples) * (from_hz / to_hz)).astype(int), len(labels) - 1)]


def digest(content: str | NDArray[np.generic]) -> str:
    """A short name that only equal content shares."""
    return hashlib.sha256(
        content.encode() if isinstance(content, str) else np.ascontiguousarray(content).data
    ).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Trial:
    """One stretch of listening, from any source. Audio and EEG start at the same instant and last equally long."""

    listener: str
    name: str
    eeg: Array  # (channels, eeg_samples)
    eeg_rate_hz: float
    channel_names: tuple[str, ...]
    attended: Labels  # (eeg_samples,): talker 0 or 1, and -1 where unknown
    talkers: Array | None  # (2, samples); None where a dataset has only envelopes
    audio_rate_hz: int
    recorded_mixture: Array | None = None  # (samples,), where it is not the sum of the talkers
    given_envelopes: Array | None = None  # (2, eeg_samples), where there is no audio; a lone talker has zeros below
    story: str | None = None
    voices: tuple[str, str] | None = None
    stimuli: tuple[str, ...] = ()  # digests of the talkers' sound as it was first read
    montage: Montage | None = None  # the positions of the channels, where known
    recipe: Recipe | None = None  # None while the EEG is raw
    cleaning: NDArray[np.float64] | None = None  # the matrix that cleaned the prepared EEG
    simulated: bool = False

    @property
    def seconds(self) -> float:
        return self.eeg.shape[1] / self.eeg_rate_hz

    @cached_property
    def sounds(self) -> tuple[str, ...]:
        """A digest of each talker's sound, by which splits find audio that trials share."""
        return self.stimuli or tuple(map(digest, self.envelopes() if self.talkers is None else self.talkers))

    @property
    def key(self) -> str:
        """Tells this trial from all others, those of the same name in another dataset too."""
        return digest(repr((self.listener, self.name, sorted(self.sounds))))

    @property
    def audio(self) -> Array:
        """`talkers`, for uses that cannot do without them."""
        if self.talkers is None:
            raise ValueError(
                f"Trial {self.name} of {self.listener} has only envelopes or one talker; extraction needs audio of two."
            )
        return self.talkers

    def mixture(self, during: slice = slice(None)) -> Array:
        """What the listener heard, in the audio samples `during`."""
        return self.audio[:, during].sum(axis=0) if self.recorded_mixture is None else self.recorded_mixture[during]

    def target(self) -> Array:
        """Whoever is attended at each moment; the first talker where that is unknown."""
        on_second = labels_at(self.attended, self.eeg_rate_hz, self.audio_rate_hz, self.audio.shape[1]) == 1
        return np.where(on_second, self.audio[1], self.audio[0])

    def envelopes(self) -> Array:
        """`(2, eeg_samples)`: both talkers' envelopes at the EEG's rate."""
        if self.given_envelopes is not None:
            return self.given_envelopes
        outlines = np.stack([envelope(talker, self.audio_rate_hz, self.eeg_rate_hz) for talker in self.audio])
        return fit_length(outlines, self.eeg.shape[1])

    def prepared(self, recipe: Recipe, cleaning: Cleaning | None = None) -> "Trial":
        """This trial with its EEG as `recipe` makes it. A cleaning is fitted to it if needed and not given."""
        if self.recipe == recipe:
            return self
        try:
            raw = self.eeg, self.eeg_rate_hz, self.channel_names
            if recipe.clean and cleaning is None and not (self.recipe and self.recipe.clean):
                cleaning = fit_cleaning(recipe, *raw)
            eeg = recipe.apply(*raw, cleaning.matrix if cleaning else None)
        except ValueError as error:
            raise ValueError(f"Trial {self.name} of {self.listener}: {error}") from error
        rates, envelopes = (self.eeg_rate_hz, recipe.rate_hz), self.given_envelopes
        attended = labels_at(self.attended, *rates, eeg.shape[1])
        attended[long_runs(~eeg.any(axis=0), recipe.rate_hz)] = -1  # a second or more without EEG is not used
        return replace(
            self,
            eeg=eeg,
            eeg_rate_hz=recipe.rate_hz,
            channel_names=recipe.montage.names,
            attended=attended,
            given_envelopes=None if envelopes is None else fit_length(resample(envelopes, *rates), eeg.shape[1]),
            montage=recipe.montage,
            recipe=recipe,
            cleaning=cleaning.matrix if cleaning else None,
        )


def trials_digest(trials: Sequence[Trial]) -> str:
    """Changes with the trials, their labels or their preparation."""
    return digest(repr([(trial.key, digest(trial.eeg[:, :128]), digest(trial.attended)) for trial in trials]))


def data_label(simulated: bool) -> str:
    return "simulated EEG" if simulated else "recorded EEG"
