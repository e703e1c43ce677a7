import mne
import numpy as np
import pytest

from tfga_nb.recordings.listener import random_listener
from tfga_nb.signals.cleaning import fit_cleaning
from tfga_nb.signals.recipe import Recipe, band_pass, butterworth_gain

RECIPE = Recipe(notch_hz=50)
NAMES = RECIPE.montage.names


def test_the_band_pass_equals_mnes_away_from_the_edges():
    noise, butterworth = np.random.default_rng(0).standard_normal((2, 128 * 300)), {"order": 4, "ftype": "butter"}
    by_mne = mne.filter.filter_data(noise, 128, 0.1, 45, method="iir", iir_params=butterworth, verbose="error")
    np.testing.assert_allclose(band_pass(noise, 128, 0.1, 45)[:, 10_000:-10_000], by_mne[:, 10_000:-10_000], atol=1e-5)


def test_the_gain_is_a_half_at_the_edges_of_the_band():
    np.testing.assert_allclose(butterworth_gain(np.array([1.0, 9]), 128, 1, 9), 0.5)


@pytest.fixture(scope="module")
def volts():
    """A 10 Hz rhythm at 512 Hz, under hum, offsets, drift and noise."""
    rng, time = np.random.default_rng(0), np.arange(512 * 6) / 512
    rhythm = np.outer(RECIPE.montage.directions[:, 1], np.sin(2 * np.pi * 10 * time))
    hum = np.outer(rng.normal(2, 1, 64), np.sin(2 * np.pi * 50 * time))
    return 1e-5 * (rhythm + hum + rng.normal(0, 500, (64, 1)) + 3 * time + 0.2 * rng.standard_normal(rhythm.shape))


def test_neither_the_unit_nor_the_order_of_channels_matters(volts):
    prepared = RECIPE.apply(volts, 512, NAMES)
    np.testing.assert_allclose(RECIPE.apply(1e6 * volts[::-1], 512, NAMES[::-1]), prepared, atol=1e-3)


def test_too_many_lost_channels_are_refused(volts):
    with pytest.raises(ValueError, match="only 32 of the model's 64"):
        RECIPE.apply(volts[:32], 512, NAMES[:32])


def test_cleaning_takes_out_blinks_muscle_and_a_loose_channel_and_keeps_the_brain():
    rng, time, directions = np.random.default_rng(0), np.arange(128 * 60) / 128, RECIPE.montage.directions
    brain = random_listener(0).hear(np.zeros((2, len(time)), np.float32), np.zeros(len(time), np.int8), 0, rng)

    def around(name, sharpness):
        return np.exp(sharpness * (directions @ directions[NAMES.index(name)] - 1))[:, None]

    blinks = 2e-4 * around("Fpz", 6) * np.exp(-(((time % 3.1 - 1.5) / 0.1) ** 2))
    muscle = 6e-5 * around("T7", 25) * band_pass(rng.standard_normal(len(time)), 128, 20, 60) * (time % 5 < 1.5)
    recorded = brain + blinks + muscle + rng.normal(3e-5, 2e-5, (64, 1)) * np.sin(2 * np.pi * 50 * time)
    recorded[NAMES.index("C4")] = 0
    recorded[NAMES.index("P3")] += 8e-5 * rng.standard_normal(len(time))

    cleaning, wanted = fit_cleaning(RECIPE, recorded, 128, NAMES), RECIPE.apply(brain, 128, NAMES)
    assert cleaning.repaired == ("P3",)
    assert np.corrcoef(RECIPE.apply(recorded, 128, NAMES, cleaning.matrix).ravel(), wanted.ravel())[0, 1] > 0.93
    assert 0.7 < np.sum((cleaning.matrix @ wanted) ** 2) / np.sum(wanted**2) < 1.2
