import numpy as np
import pytest

from tfga_nb.signals.eeg import open_eeg
from tfga_nb.signals.gaps import bridged
from tfga_nb.signals.recipe import Recipe


@pytest.mark.parametrize("fault", ["rail", "another level after a gap"])
def test_a_jump_costs_only_its_own_moment(switching, fault):
    eeg = switching.eeg.copy()
    if fault == "rail":
        eeg[5, 1_280:1_318] = 0.262
    else:
        eeg[:, 1_280:] += np.random.default_rng(0).normal(0, 1e-3, (64, 1))
        eeg[:, 1_280:1_408] = np.nan
    whole, damaged = (Recipe().apply(one, 128, switching.channel_names) for one in (switching.eeg, eeg))
    for during in (slice(768, 1_280), slice(1_408, 1_920)):
        assert np.corrcoef(whole[:, during].ravel(), damaged[:, during].ravel())[0, 1] > 0.9


def test_real_blinks_are_no_jumps(real_data):
    for file in (real_data / "eeg_background").glob("*.edf"):
        eeg = open_eeg(file).get_data()[:, :-160]
        np.testing.assert_array_equal(bridged(eeg, 160)[0], eeg)
