import numpy as np
import pytest

from tfga_nb.recordings.placement import place_channels
from tfga_nb.signals.eeg import as_raw
from tfga_nb.signals.electrodes import interpolation_matrix, load_montage, match_channels

CAP = load_montage("biosemi64")


def test_names_match_without_their_decoration_and_in_their_old_spelling():
    assert match_channels(["Fp1", "FC5", "T7", "Oz"], ["Status", "T3", "Fc5.", "EEG FP1-REF"]) == [3, 2, 1, None]


def test_plug_names_stand_for_the_64_channel_cap():
    assert match_channels(CAP.names, [f"{bank}{number}" for bank in "AB" for number in range(1, 33)]) == list(range(64))


def test_two_channels_for_one_name_are_refused():
    with pytest.raises(ValueError, match="could each be Cz"):
        match_channels(["Cz"], ["CZ", "Cz."])


def test_interpolation_restores_a_smooth_field_and_a_constant_one():
    field, lost = CAP.directions @ [0.3, 0.8, 0.5], [CAP.names.index(name) for name in ("Fz", "C3", "P9")]
    damaged, matrix = field.copy(), interpolation_matrix(CAP, lost)
    damaged[lost] = 0
    assert np.abs(matrix @ damaged - field).max() < 0.03
    np.testing.assert_allclose(matrix.sum(axis=1), 1, atol=1e-3)


def test_a_channel_without_a_position_must_be_excluded_or_be_the_reference():
    header = as_raw(np.zeros((6, 10)), 128, ["EEG CZ-REF", "Fp1", "O2", "EXG1", "EXG2", "Erg1"]).info
    with pytest.raises(ValueError, match="EXG1, EXG2, Erg1"):
        place_channels([header])
    assert place_channels([header], exclude=["erg*"], reference=["EXG1", "EXG2"]).names == ("Fp1", "Cz", "O2")
