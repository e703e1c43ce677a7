"""Know a trial again that training used, even under another name, so that no test holds it."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tfga_nb.recordings.trial import Trial, digest

SIGNATURE_BITS, LEAST_AGREEMENT = 256, 0.8  # unrelated EEG agrees in half of the bits


def eeg_signature(trial: Trial) -> int:
    """Whether prepared EEG rises or falls at places spread over it. Another cleaning or filter changes few of them."""
    span = max(min(round(trial.eeg_rate_hz / 16), trial.eeg.shape[1] // 2), 1)
    starts = np.linspace(0, trial.eeg.shape[1] - 2 * span, SIGNATURE_BITS).astype(int)
    channels = 37 * np.arange(SIGNATURE_BITS) % len(trial.eeg)  # a prime stride, so that neighbours in time lie apart
    pieces = trial.eeg[channels[:, None], starts[:, None] + np.arange(2 * span)]
    return int.from_bytes(np.packbits(pieces[:, span:].sum(axis=1) > pieces[:, :span].sum(axis=1)).tobytes())


def _heard(trial: Trial) -> str:
    return digest(repr(sorted(trial.sounds)))


def usage_marks(trials: Iterable[Trial]) -> set[str]:
    """For `used_trials`: each prepared trial by its names and sounds, and by its sounds and EEG."""
    return {mark for trial in trials for mark in (trial.key, f"{_heard(trial)} {eeg_signature(trial):x}")}


def unused(trials: Iterable[Trial], marks: Iterable[str]) -> list[Trial]:
    """Those of the prepared `trials` that no mark names."""
    signatures = defaultdict(list)
    for name, _, signature in (mark.partition(" ") for mark in marks):
        signatures[name].append(int(signature or "0", 16))

    def was_used(trial: Trial) -> bool:
        differing = ((eeg_signature(trial) ^ other).bit_count() for other in signatures.get(_heard(trial), ()))
        return trial.key in signatures or any(count <= (1 - LEAST_AGREEMENT) * SIGNATURE_BITS for count in differing)

    return [trial for trial in trials if not (signatures and was_used(trial))]


def content_digest(trials: Iterable[Trial]) -> str:
    """Changes with any sample or label of the trials."""
    arrays = [(trial.sounds, (trial.eeg, trial.attended, trial.recorded_mixture)) for trial in trials]
    return digest(repr([(sounds, [digest(one) for one in own if one is not None]) for sounds, own in arrays]))
