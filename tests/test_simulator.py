"""The simulator's promises, measured on real speech by a decoder that shares no code with the package."""

import numpy as np
import pytest
from scipy import linalg, signal

from tfga_nb.recordings.simulate import simulate_trials


def lagged(trial, band_hz, step):
    sos = signal.butter(4, band_hz, "bandpass", fs=128, output="sos")
    envelope = signal.resample_poly(np.abs(trial.talkers[trial.attended[0]]) ** 0.6, 1, 125)
    eeg, envelope = (signal.sosfiltfilt(sos, x)[..., ::step].astype(np.float32) for x in (1e5 * trial.eeg, envelope))
    windows = np.lib.stride_tricks.sliding_window_view(eeg.T, 52 // step + 1, axis=0)
    return windows.reshape(len(windows), -1), envelope[: len(windows)]


def listen(speech, tracking, listeners, band_hz=(1, 9), step=4):
    """For each listener: the moments of 8 minutes to fit on, 2 minutes to tune on and 4 to measure on."""
    trials = simulate_trials(speech, tracking, listeners, trials=7, seconds=120, seed=5)
    for _ in range(listeners):
        parts = [lagged(next(trials), band_hz, step) for _ in range(7)]
        moments = sum(x.T @ x for x, _ in parts[:4]), sum(x.T @ y for x, y in parts[:4])
        yield moments, parts[4], [np.concatenate(side) for side in zip(*parts[5:], strict=True)]


def decode(moments, tuning, test):
    xx, xy = (moment.astype(float) for moment in moments)
    ridges = [xx + 10.0**power * xx.diagonal().mean() * np.eye(len(xx)) for power in range(-3, 3)]
    weights = [linalg.cho_solve(linalg.cho_factor(ridge), xy).astype(np.float32) for ridge in ridges]
    best = max(weights, key=lambda w: np.corrcoef(tuning[0] @ w, tuning[1])[0, 1])
    return np.corrcoef(test[0] @ best, test[1])[0, 1]


@pytest.mark.parametrize("tracking", [0.11, 0.6])
def test_tracking_holds_and_listeners_differ(real_speech, tracking):
    listeners = list(listen(real_speech, tracking, listeners=6))
    own = np.mean([decode(*listener) for listener in listeners])
    totals = [sum(moments[index] for moments, _, _ in listeners) for index in (0, 1)]
    strangers = np.mean([decode((totals[0] - xx, totals[1] - xy), *rest) for (xx, xy), *rest in listeners])
    print(f"own {own:.3f}, strangers {strangers:.3f}")
    assert own == pytest.approx(tracking, rel=0.2)
    assert 0.6 <= strangers / own <= 0.9


@pytest.mark.parametrize(("band_hz", "step"), [((0.1, 1), 8), ((9, 28), 2)])
def test_no_easier_cue_hides_outside_the_band(real_speech, band_hz, step):
    assert decode(*next(listen(real_speech, 0.6, 1, band_hz, step))) < decode(*next(listen(real_speech, 0.6, 1)))


def test_eeg_at_tracking_zero_does_not_depend_on_the_speech(speech):
    quieter = {name: voice[::-1] for name, voice in speech.items()}
    one, other = (next(simulate_trials(voices, 0, 1, 1, 5)) for voices in (speech, quieter))
    assert not np.array_equal(one.talkers, other.talkers)
    np.testing.assert_array_equal(one.eeg, other.eeg)
