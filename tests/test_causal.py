import numpy as np
import pytest

from tfga_nb.signals.causal import DECODER_RATE_HZ, CausalFilter, CausalRecipe
from tfga_nb.signals.recipe import Recipe


@pytest.mark.parametrize("rate_hz", [64, 250, 1000.3])
def test_blocks_do_not_matter_and_a_gap_stays_in_its_channel_and_ends(rate_hz):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((3, 2_000)) + 1e3
    noise[1, 700:900] = np.nan
    whole, piecemeal = CausalFilter(3, rate_hz).push(noise), CausalFilter(3, rate_hz)
    blocks = np.split(noise, np.sort(rng.integers(2_000, size=300)), axis=1)
    np.testing.assert_allclose(np.hstack([piecemeal.push(block) for block in blocks]), whole, atol=1e-9)
    assert np.isnan(whole).any(axis=1).tolist() == [False, True, False] and np.isfinite(whole[:, -1]).all()


def test_a_peak_comes_out_only_a_little_late():
    bump = np.exp(-0.5 * ((np.arange(512) / 256 - 0.7) / 0.03) ** 2)[None]
    lateness = CausalFilter(1, 256).push(bump, mark_gaps=False)[0].argmax() / DECODER_RATE_HZ - 0.7
    assert lateness == pytest.approx(0.02, abs=0.035)


def test_a_lost_second_is_marked_and_the_average_reference_holds_after_it():
    recipe, eeg = Recipe(), np.random.default_rng(0).standard_normal((64, 5 * 128))
    eeg[:, 256:384] = np.nan
    prepared = CausalRecipe(recipe, None, 128, recipe.montage.names).push(eeg)
    lost_seconds = np.flatnonzero(np.isnan(prepared[0])) / DECODER_RATE_HZ
    assert 2 < lost_seconds[0] < 2.15 and 2.9 < lost_seconds[-1] < 3
    np.testing.assert_allclose(prepared[:, -1].mean(), 0, atol=1e-12)
