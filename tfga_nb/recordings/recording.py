"""The one road from an EEG file and some audio files to `Trial`s."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tfga_nb.recordings.envelope_files import read_envelope
from tfga_nb.recordings.trial import Trial, attention_labels, digest
from tfga_nb.signals.audio import Array, read_audio, resample
from tfga_nb.signals.eeg import SLACK_SECONDS, Alignment, Raw, fit_length, read_eeg
from tfga_nb.signals.envelope import envelope
from tfga_nb.signals.recipe import Recipe
from tfga_nb.signals.sound_files import audio_seconds


@dataclass(frozen=True)
class Row:
    """One trial within a recording."""

    listener: str
    name: str
    audio: tuple[Path, ...]  # a file for each talker, or one stereo file, or none; perhaps of envelopes
    first_attended: int
    alignment: Alignment = field(default_factory=Alignment)
    longest_seconds: float | None = None  # the audio is cut to this
    switches: tuple[float, ...] = ()
    labelled_from: float = 0.0  # attention is unknown before this second
    mixture: Path | None = None
    envelopes: Array | None = field(default=None, repr=False)  # (talkers, samples), in place of files
    story: str | None = None
    voices: tuple[str, str] | None = None
    where: str = field(default="", repr=False)  # for messages, such as "row 3 of trials.csv"
    envelope_rate_hz: float | None = field(default=None, repr=False)  # by default `envelopes` have the EEG's rate
    alone: bool = field(default=False, repr=False)  # there is one talker

    def seconds(self) -> float:
        """How long its files last."""
        rate_hz = self.envelope_rate_hz
        lengths = [len(read_envelope(file)) / rate_hz if rate_hz else audio_seconds(file) for file in self.audio]
        return min(*lengths, self.longest_seconds or np.inf)


@dataclass(frozen=True)
class Recording:
    """An opened EEG recording, the files that it came from, and its trials."""

    raw: Raw
    files: tuple[Path, ...]
    rows: Sequence[Row]


@dataclass(frozen=True)
class Dataset:
    """Recordings that are opened one at a time, and the recipe that suits them. Iterate over it for raw `Trial`s."""

    openers: Sequence[Callable[[], Recording]]
    recipe: Recipe

    def __iter__(self) -> Iterator[Trial]:
        for open_recording in self.openers:
            recording = open_recording()
            yield from (read_trial(recording.raw, row, self.recipe) for row in recording.rows)


def read_talkers(files: Sequence[Path], rate_hz: int | None = None) -> tuple[Array, int, tuple[str, ...]]:
    """`(2, samples)` from two files or one stereo file, at `rate_hz` or the first's own; that rate; their digests."""
    if len(files) == 1:
        talkers, own_rate_hz = read_audio(files[0], mono=False)
        if len(talkers) != 2:
            raise ValueError(
                f"{files[0]} has {len(talkers)} channels, but a stimulus must be stereo, a talker each side."
            )
        rate_hz, digests = rate_hz or own_rate_hz, list(map(digest, talkers))
        talkers = (
            talkers if rate_hz == own_rate_hz else np.stack([resample(one, own_rate_hz, rate_hz) for one in talkers])
        )
    else:
        tracks, digests = [], []
        for track, own_rate_hz in map(read_audio, files):  # one at a time, so that only one is held at its own rate
            rate_hz = rate_hz or own_rate_hz
            tracks.append(resample(track, own_rate_hz, rate_hz))
            digests.append(digest(track))
        talkers = np.stack([track[: min(map(len, tracks))] for track in tracks])
    products, names = talkers @ talkers.T, " and ".join(map(str, files))
    if not products.diagonal().all():
        raise ValueError(f"A talker in {names} is silent; each trial needs two.")
    if abs(products[0, 1]) > 0.95 * np.sqrt(products.diagonal()).prod():
        raise ValueError(f"The two talkers in {names} are the same signal; give each talker's own clean audio.")
    return talkers, rate_hz or own_rate_hz, tuple(digests)


def read_envelopes(row: Row, eeg_rate_hz: float, wanted_hz: float) -> tuple[Array, float]:
    """`(talkers, samples)` and their rate. A lone talker's audio serves only decoding, so it is kept as an envelope."""
    if row.envelopes is not None:
        envelopes, rate_hz = list(row.envelopes), row.envelope_rate_hz or eeg_rate_hz
    elif row.envelope_rate_hz:
        envelopes, rate_hz = list(map(read_envelope, row.audio)), row.envelope_rate_hz
    else:
        envelopes, rate_hz = [envelope(*read_audio(row.audio[0]), wanted_hz)], wanted_hz
    stacked = np.stack([one[: min(map(len, envelopes))] for one in envelopes])
    if not (np.isfinite(stacked).all() and np.ptp(stacked, axis=1).all()):
        raise ValueError("A talker's envelope is flat or holds NaN; check the stimuli.")
    if row.envelope_rate_hz and len(stacked) == 2 and np.corrcoef(stacked)[0, 1] > 0.99:
        raise ValueError("The two talkers have the same envelope; give each talker's own, or only one.")
    return stacked, rate_hz


SIMULATED_MARK = "Simulated by tfga_nb"


def read_trial(raw: Raw, row: Row, recipe: Recipe, audio_rate_hz: int | None = None) -> Trial:
    """The trial of `row`: raw EEG in the recipe's channels and rate, and audio at its own rate or `audio_rate_hz`."""
    try:
        return _read_trial(raw, row, recipe, audio_rate_hz)
    except ValueError as error:
        raise ValueError(f"{row.where or f'Trial {row.name} of {row.listener}'}: {error}") from error


def _read_trial(raw: Raw, row: Row, recipe: Recipe, audio_rate_hz: int | None) -> Trial:
    talkers = mixture = envelopes = None
    if row.envelopes is not None or row.envelope_rate_hz or row.alone:
        given, rate_hz = read_envelopes(row, raw.info["sfreq"], recipe.rate_hz)
        seconds, stimuli = min(given.shape[1] / rate_hz, row.longest_seconds or np.inf), tuple(map(digest, given))
        envelopes = np.pad(resample(given, rate_hz, recipe.rate_hz), [(0, 2 - len(given)), (0, 0)])
    else:
        talkers, audio_rate_hz, stimuli = read_talkers(row.audio, audio_rate_hz)
        seconds = min(talkers.shape[1] / audio_rate_hz, row.longest_seconds or np.inf)
        talkers = talkers[:, : round(seconds * audio_rate_hz)]
        if row.mixture:
            mixture = resample(*read_audio(row.mixture), audio_rate_hz)
            if len(mixture) / audio_rate_hz < seconds - SLACK_SECONDS:
                raise ValueError(
                    f"The mixture {row.mixture} is shorter than its talkers' {seconds:.2f} s; check the files."
                )
            mixture = fit_length(mixture, talkers.shape[1])
    if row.switches and max(row.switches) > seconds:
        raise ValueError(f"The switches reach {max(row.switches):g} s, but the trial lasts only {seconds:.1f} s.")

    picks = recipe.picks(raw.ch_names)
    eeg = read_eeg(raw, picks, seconds, recipe.rate_hz, row.alignment)
    attended = attention_labels(row.first_attended, row.switches, eeg.shape[1], recipe.rate_hz)
    attended[: round(row.labelled_from * recipe.rate_hz)] = -1
    return Trial(
        listener=row.listener,
        name=row.name,
        eeg=eeg,
        eeg_rate_hz=recipe.rate_hz,
        channel_names=tuple(raw.ch_names[pick] for pick in picks),
        attended=attended,
        talkers=talkers,
        audio_rate_hz=audio_rate_hz or 0,
        recorded_mixture=mixture,
        given_envelopes=None if envelopes is None else fit_length(envelopes, eeg.shape[1]),
        story=row.story,
        voices=row.voices,
        stimuli=stimuli,
        montage=recipe.montage,
        simulated=raw.info["description"] == SIMULATED_MARK,
    )
