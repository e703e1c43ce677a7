"""A small loss costs only what was lost."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from tfga_nb import extract, si_sdr
from tfga_nb.listening.extract import prepare_clip
from tfga_nb.signals.causal import CausalRecipe
from tfga_nb.signals.cleaning import fit_cleaning_to_file
from tfga_nb.signals.eeg import Alignment, as_raw, read_eeg
from tfga_nb.signals.electrodes import Montage
from tfga_nb.signals.recipe import Recipe
from tfga_nb.training.segments import labelled_starts

RECIPE = Recipe()
NAMES = RECIPE.montage.names
RATES = {"audio_rate_hz": 16_000, "eeg_rate_hz": 128}


@pytest.fixture(scope="module")
def volts(switching):
    """30 s at 256 Hz, with the offsets of an amplifier that passes DC."""
    offsets = np.random.default_rng(0).normal(0, 0.01, (64, 1))
    return signal.resample_poly(switching.eeg[:, : 30 * 128].astype(float), 2, 1, axis=1) + offsets


def prepared(volts, recipe=RECIPE):
    return prepare_clip(as_raw(volts, 256, recipe.montage.names), recipe, 30, Alignment())


def likeness(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


@pytest.mark.parametrize("filling", [np.nan, np.inf, 0])
@pytest.mark.parametrize("first", [0, 10 * 256, 30 * 256 - 13])
def test_a_lost_packet_leaves_the_rest_as_it_was(volts, filling, first):
    damaged = volts.copy()
    damaged[:, first : first + 13] = filling
    result = prepared(damaged)
    assert likeness(result, prepared(volts)) > 0.99 and result.any(axis=0).all()


@pytest.mark.parametrize("filling", [np.nan, 0.26])
def test_a_channel_is_interpolated_only_while_it_is_lost(volts, filling):
    damaged = volts.copy()
    damaged[12, 10 * 256 : 14 * 256] = filling
    result, whole = prepared(damaged)[12], prepared(volts)[12]
    assert likeness(result[18 * 128 :], whole[18 * 128 :]) > 0.995
    assert likeness(result[10 * 128 : 14 * 128], whole[10 * 128 : 14 * 128]) > 0.7


def test_one_flat_channel_of_eight_and_seven_bad_of_64(volts):
    eight = [NAMES.index(name) for name in ("Fz", "C3", "Cz", "C4", "Pz", "PO7", "PO8", "Oz")]
    small = Recipe(Montage.of([NAMES[index] for index in eight], np.array(RECIPE.montage.positions)[eight]))
    assert (
        likeness(prepared(volts[eight] * (np.arange(8) < 7)[:, None], small)[:7], prepared(volts[eight], small)[:7])
        > 0.95
    )
    raw = as_raw(volts, 256, NAMES)
    raw.info["bads"] = list(NAMES[::10])
    assert likeness(prepare_clip(raw, RECIPE, 30, Alignment()), prepared(volts)) > 0.95


def test_a_long_gap_keeps_its_place_and_is_not_trained_on(volts, switching):
    damaged = volts.copy()
    damaged[:, 10 * 256 : 13 * 256] = np.nan
    eeg = read_eeg(as_raw(damaged, 256, NAMES), range(64), 30, 128, Alignment())
    assert np.flatnonzero(np.isnan(eeg).any(axis=0)).tolist() == list(range(10 * 128, 13 * 128))
    trial = replace(switching, eeg=eeg, attended=switching.attended[: 30 * 128]).prepared(RECIPE)
    assert labelled_starts(trial, 2).tolist() == [*range(8 * 128 + 1), *range(13 * 128, 28 * 128 + 1)]
    assert likeness(trial.eeg[:, 16 * 128 :], prepared(volts)[:, 16 * 128 :]) > 0.99


def test_cleaning_is_fitted_around_losses(switching):
    eeg = switching.eeg.copy()
    eeg[20] += 2e-4 * np.random.default_rng(0).standard_normal(eeg.shape[1])
    eeg[:, :6], eeg[:, 2_000:2_500], eeg[3, 4_000:5_000] = np.nan, np.nan, np.nan
    cleaning = fit_cleaning_to_file(RECIPE, as_raw(eeg, 128, NAMES))
    assert cleaning.repaired == (NAMES[20],) and np.isfinite(cleaning.matrix).all()


def with_lost_packets(eeg):
    return np.where(np.arange(eeg.shape[1]) % 700 < 6, np.nan, eeg).astype(np.float32)


def test_what_calibrate_and_follow_decode_loses_little(volts):
    damaged = with_lost_packets(volts)
    whole, live = (CausalRecipe(RECIPE, None, 256, NAMES).push(eeg) for eeg in (volts, np.nan_to_num(damaged)))
    stored = read_eeg(as_raw(damaged, 256, NAMES), range(64), 30, 128, Alignment())
    assert likeness(live, whole) > 0.99 and likeness(CausalRecipe(RECIPE, None, 128, NAMES).push(stored), whole) > 0.99


def test_extract_bridges_a_packet_and_passes_the_mixture_in_a_long_gap(switching, demo_model):
    mixture, eeg = switching.mixture()[: 8 * 16_000], switching.eeg[:, : 8 * 128].copy()
    whole = extract(mixture, eeg, demo_model, **RATES)
    assert si_sdr(extract(mixture, with_lost_packets(eeg), demo_model, **RATES), whole) > 20
    eeg[:, 5 * 128 :] = np.nan
    assert si_sdr(extract(mixture, eeg, demo_model, **RATES)[84_000:120_000], mixture[84_000:120_000]) > 60
