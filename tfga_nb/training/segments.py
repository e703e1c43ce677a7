"""Batches of mixture, EEG and target, cut from trials or simulated afresh."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from tfga_nb.extraction.extractor import stated_recipe
from tfga_nb.recordings.listener import EEG_RATE_HZ, random_listener
from tfga_nb.recordings.placement import recipe_for
from tfga_nb.recordings.speech import AUDIO_RATE_HZ, draw_talkers
from tfga_nb.recordings.trial import Trial, labels_at
from tfga_nb.signals.audio import Array, resample
from tfga_nb.signals.correlation import pearson
from tfga_nb.signals.eeg import fit_length
from tfga_nb.signals.envelope import envelope
from tfga_nb.signals.recipe import Recipe


class Segment(NamedTuple):
    """One example, or with a leading axis a batch. The target is whoever is attended at each moment."""

    mixture: Tensor
    eeg: Tensor
    target: Tensor
    ignored: Tensor
    target_envelope: Tensor  # at the EEG's rate


class SegmentSource(Protocol):
    """Draws training examples. `ease` falls from 1 to 0 early in training, for sources that can start easier."""

    def draw(self, seconds: float, rng: np.random.Generator, ease: float) -> Segment: ...


def stack_segments(segments: Sequence[Segment]) -> Segment:
    return Segment(*map(torch.stack, zip(*segments, strict=True)))


def as_segment(*arrays: Array) -> Segment:
    return Segment(*(torch.tensor(array, dtype=torch.float32) for array in arrays))


def cut_segment(trial: Trial, start: int, seconds: float, audio_rate_hz: int) -> Segment:
    """`seconds` of a prepared trial from EEG sample `start` on, the coarser grid, so that the audio cannot drift."""
    eeg_rate_hz, samples = trial.eeg_rate_hz, round(seconds * audio_rate_hz)
    in_eeg = slice(start, start + round(seconds * eeg_rate_hz))
    first = round(start / eeg_rate_hz * trial.audio_rate_hz)
    in_audio = slice(first, first + round(seconds * trial.audio_rate_hz))
    audio = np.vstack([trial.mixture(in_audio), trial.audio[:, in_audio]])
    audio = fit_length(resample(audio, trial.audio_rate_hz, audio_rate_hz), samples)
    on_second = labels_at(trial.attended[in_eeg], eeg_rate_hz, audio_rate_hz, samples) == 1
    target, ignored = np.where(on_second, audio[:0:-1], audio[1:])
    outline = fit_length(envelope(target, audio_rate_hz, eeg_rate_hz), in_eeg.stop - start)
    return as_segment(audio[0], trial.eeg[:, in_eeg], target, ignored, outline)


def check_mixtures(trials: Sequence[Trial]) -> None:
    """SI-SDR compares samples, so a mixture that does not hold its talkers in time makes every score meaningless."""
    for trial in (trial for trial in trials if trial.recorded_mixture is not None):
        opening = slice(60 * trial.audio_rate_hz)
        if pearson(np.array(trial.mixture(opening)), np.array(trial.audio[:, opening])).abs().max() < 0.15:
            raise ValueError(
                f"The mixture of trial {trial.name} of {trial.listener} does not hold its talkers sample for sample; "
                "give the right file, in time with them, or leave the column empty."
            )


def labelled_starts(trial: Trial, seconds: float) -> np.ndarray:
    """The EEG samples from which attention is known for `seconds`."""
    length, unknown_so_far = round(seconds * trial.eeg_rate_hz), np.append(0, np.cumsum(trial.attended < 0))
    return np.flatnonzero(unknown_so_far[length:] == unknown_so_far[: max(len(unknown_so_far) - length, 0)])


@dataclass(frozen=True)
class TrialSegments:
    """Random segments of prepared trials."""

    trials: Sequence[Trial]
    audio_rate_hz: int

    def __post_init__(self) -> None:
        check_mixtures(self.trials)

    def draw(self, seconds: float, rng: np.random.Generator, ease: float = 0) -> Segment:
        for index in rng.permutation(len(self.trials)).tolist():
            if len(starts := labelled_starts(self.trials[index], seconds)):
                return cut_segment(self.trials[index], int(rng.choice(starts)), seconds, self.audio_rate_hz)
        raise ValueError(f"No trial has {seconds:g} s of labelled attention in a row; use shorter segments.")


CLEAREST_TRACKING = 0.9


@dataclass(frozen=True)
class FreshSegments:
    """Newly simulated segments. `listeners` are seeds, by default far from those that `simulate_trials` takes."""

    speech: Mapping[str, Array]
    recipe: Recipe
    tracking: float = 0.6
    listeners: range = range(2**62, 2**62 + 4_000)
    disguise: bool = True

    def draw(self, seconds: float, rng: np.random.Generator, ease: float = 0) -> Segment:
        talkers = draw_talkers(self.speech, round(seconds * AUDIO_RATE_HZ), rng, self.disguise)
        envelopes = envelope(talkers, AUDIO_RATE_HZ, EEG_RATE_HZ)
        listener = random_listener(self.listeners[rng.integers(len(self.listeners))], self.recipe.montage)
        tracking = self.tracking + ease * (CLEAREST_TRACKING - self.tracking)
        volts = listener.hear(envelopes, np.zeros(envelopes.shape[1], np.int8), tracking, rng)
        eeg = self.recipe.apply(volts, EEG_RATE_HZ, self.recipe.montage.names)
        return as_segment(talkers.sum(axis=0), eeg, talkers[0], talkers[1], envelopes[0])


def model_inputs(model: nn.Module | None, trial: Trial) -> tuple[Recipe, int]:
    """The recipe and the audio rate that `model` states, or else those that suit `trial`."""
    rate_hz = getattr(model, "audio_rate_hz", trial.audio_rate_hz if trial.recipe else AUDIO_RATE_HZ)
    return stated_recipe(model) or recipe_for(trial), rate_hz
