"""Listeners, talkers and switches of attention, put together into trials."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from tfga_nb.recordings.listener import EEG_RATE_HZ, patches, random_listener
from tfga_nb.recordings.speech import AUDIO_RATE_HZ, at_level, excerpt
from tfga_nb.recordings.trial import Trial, attention_labels
from tfga_nb.signals.audio import Array, below_full_scale
from tfga_nb.signals.electrodes import Montage, load_montage
from tfga_nb.signals.envelope import envelope

SHORTEST_STAY_SECONDS = 5


def draw_switches(seconds: float, mean_stay: float | None, rng: np.random.Generator) -> list[float]:
    """The times of the switches in a trial; none if `mean_stay` is None. Stays are exponential, so hard to foresee."""
    if mean_stay is None:
        return []
    if not mean_stay >= SHORTEST_STAY_SECONDS:
        raise ValueError(f"Attention stays for at least {SHORTEST_STAY_SECONDS} s, so it cannot switch more often.")
    most = int(seconds / SHORTEST_STAY_SECONDS)
    times = np.cumsum(SHORTEST_STAY_SECONDS + rng.exponential(mean_stay - SHORTEST_STAY_SECONDS, most))
    return times[times < seconds].tolist()


def switch_waves(switches: list[float], samples: int, montage: Montage) -> Array:
    """`(channels, samples)`: a wave of unit size after each switch."""
    delays = np.arange(samples) / EEG_RATE_HZ - np.array(switches)[:, None] - 0.4
    course = np.exp(-0.5 * (delays / 0.12) ** 2).sum(axis=0)
    return (patches(montage, np.array([[0, -0.6, 0.8]]), 3) * course).astype(np.float32)


# The spread of each electrode's band power in real EEG (nine DTU listeners): between people, and between trials.
LISTENER_FINGERPRINT_DB, TRIAL_FINGERPRINT_DB = 1.6, 0.9


def with_fingerprint(eeg: Array, spread_db: float, rng: np.random.Generator) -> Array:
    """Give each electrode a random level in each band, which stays throughout and says nothing about the speech."""
    frequencies_hz, centres_hz = np.linspace(0, EEG_RATE_HZ / 2, eeg.shape[1]), [2, 6, 10, 20, 40]
    decibels = [np.interp(frequencies_hz, centres_hz, row) for row in rng.normal(0, spread_db, (len(eeg), 5))]
    return fft.idct(fft.dct(eeg) * 10 ** (np.array(decibels, np.float32) / 20))


LONGEST_TRIAL_SECONDS = 2 * 3600


def listener_seed(seed: int, person: int) -> int:
    return seed * 2**20 + person


@dataclass(frozen=True)
class StudyDesign:
    """Who hears what in a simulated study."""

    switch_every: float | None = None  # the mean seconds between switches of attention
    paired: bool = False  # each mixture is heard twice, attended both ways
    montage: str = "biosemi64"
    switch_signature_volts: float = 0  # a wave in the EEG after each switch; off, as a real one's size is unknown
    fixed_partners: bool = False  # each voice always meets the same other, so a split can hold out talkers cheaply
    fingerprints: bool = False  # each listener and each trial have their own gains and spectra
    same_voice: bool = False  # all trials have the first two voices, and each listener always attends the same one

    def draw_voices(self, names: list[str], rng: np.random.Generator) -> tuple[str, str]:
        first, second = map(str, rng.choice(names, 2, replace=False))
        if self.fixed_partners:
            couple = 2 * int(rng.integers(len(names) // 2))
            first, second = names[couple : couple + 2]
        return (names[0], names[1]) if self.same_voice else (first, second)


def simulate_trials(
    speech: Mapping[str, Array],
    tracking: float = 0.6,
    listeners: int = 4,
    trials: int = 8,
    seconds: float = 30,
    *,
    seed: int = 0,
    **design: Any,
) -> Iterator[Trial]:
    """`trials` trials for each listener, one at a time. Another `seed` gives other listeners and other mixtures.

    Other keywords are the fields of `StudyDesign`, such as `switch_every` and `paired`.
    """
    study = StudyDesign(**design)
    if min(listeners, trials) < 1 or not 1 <= seconds <= LONGEST_TRIAL_SECONDS or not 0 <= seed < 2**32:
        raise ValueError(f"Ask for 1 or more listeners and trials, 1 to {LONGEST_TRIAL_SECONDS} s, and a seed from 0.")
    if study.paired and trials % 2:
        raise ValueError(f"Paired trials come in twos, so {trials} for each listener will not do; give an even number.")
    if study.same_voice and (study.paired or study.switch_every):
        raise ValueError("A listener who keeps to the same voice cannot also switch or attend both ways; choose one.")
    per_mixture, typical_samples = 1 + study.paired, np.median([len(voice) for voice in speech.values()])
    parts = min(listeners * trials // per_mixture, int(np.clip(typical_samples / AUDIO_RATE_HZ / seconds, 3, 8)))
    for person in range(listeners):
        listener = random_listener(listener_seed(seed, person), load_montage(study.montage))
        rng, attended = np.random.default_rng([seed, person]), np.zeros(0, np.int8)
        for number in range(trials):
            if study.paired and number % 2:
                attended = 1 - attended
            else:
                names, part = study.draw_voices(list(speech), rng), (person * trials + number) // per_mixture % parts
                # A mixture draws on one part of the speech, its `story`, so that a split can keep audio apart.
                voices = [np.array_split(speech[name], parts)[part] for name in names]
                talkers = fitting_pair(voices, round(seconds * AUDIO_RATE_HZ), rng)
                envelopes = envelope(talkers, AUDIO_RATE_HZ, EEG_RATE_HZ)
                switches = draw_switches(seconds, study.switch_every, rng)
                side = person % 2 if study.same_voice else int(rng.integers(2))
                attended = attention_labels(side, switches, envelopes.shape[1], EEG_RATE_HZ)
            eeg = listener.hear(envelopes, attended, tracking, rng)
            if study.fingerprints:
                eeg = with_fingerprint(eeg, LISTENER_FINGERPRINT_DB, np.random.default_rng([seed, person, 1]))
                eeg = with_fingerprint(eeg, TRIAL_FINGERPRINT_DB, np.random.default_rng([seed, person, 2, number]))
            if study.switch_signature_volts:
                eeg += study.switch_signature_volts * switch_waves(switches, eeg.shape[1], listener.montage)
            yield Trial(
                listener=f"S{person + 1}",
                name=str(number + 1),
                eeg=eeg,
                eeg_rate_hz=EEG_RATE_HZ,
                channel_names=listener.montage.names,
                attended=attended,
                talkers=talkers,
                audio_rate_hz=AUDIO_RATE_HZ,
                story=f"part {part + 1}",
                voices=names,
                montage=listener.montage,
                simulated=True,
            )


def fitting_pair(voices: list[Array], samples: int, rng: np.random.Generator) -> Array:
    """Equally loud stretches of two talkers, such that neither they nor their sum clip."""
    talkers = at_level(np.stack([excerpt(voice, samples, rng) for voice in voices]))
    return below_full_scale(np.vstack([talkers, talkers.sum(axis=0)]))[:2]
