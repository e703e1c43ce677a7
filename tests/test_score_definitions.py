import numpy as np
import pandas as pd
import pytest
import torch

from tfga_nb.evaluation.intervals import independent_units
from tfga_nb.signals.correlation import pearson
from tfga_nb.signals.scores import score_segment, summarize
from tfga_nb.signals.si_sdr import si_sdr, si_sdr_loss

TALKER, OTHER = torch.randn(2, 4, 16_000, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("level", [1, 1e-4, -1])
def test_si_sdr_equals_its_formula_at_any_level_and_sign(level):
    estimate = TALKER + 0.1 * OTHER
    along = TALKER * (estimate * TALKER).sum(dim=1, keepdim=True) / TALKER.square().sum(dim=1, keepdim=True)
    expected = 20 * torch.log10(along.norm(dim=1) / (along - estimate).norm(dim=1))
    torch.testing.assert_close(si_sdr(level * estimate, TALKER), expected, atol=1e-3, rtol=0)


def test_the_loss_is_minus_20_for_a_distortion_of_a_tenth():
    torch.testing.assert_close(si_sdr_loss(TALKER + 0.1 * OTHER, TALKER), torch.tensor(-20.0), atol=0.1, rtol=0)


def test_si_sdr_and_pearsons_r_measure_the_same_angle():
    wave = torch.sin(torch.arange(1_000) * torch.pi / 10)
    blurred = wave + 0.5 * wave.roll(5)
    r = pearson(blurred, wave)
    torch.testing.assert_close(10 * torch.log10(r**2 / (1 - r**2)), si_sdr(blurred, wave), atol=1e-3, rtol=0)


def test_a_summary_counts_a_silent_talker_and_averages_the_rest(speech):
    talker, other = speech["cori"][:32_000], speech["john"][:32_000]
    pairs = [(talker, talker), (talker + other, talker), (other, 0 * talker)]
    table = pd.DataFrame([score_segment(*pair, 16_000) for pair in pairs])
    assert table["stoi"][0] == pytest.approx(1, abs=1e-5)
    assert summarize(table)["missing"]["stoi"] == 1
    assert summarize(table)["stoi"] == pytest.approx(table["stoi"][:2].mean(), abs=1e-5)


def test_a_delay_of_2_ms_ruins_si_sdr_and_not_stoi(speech):
    talker = speech["cori"][:64_000]
    scores = score_segment(np.roll(talker, 32), talker, 16_000)
    assert scores["si_sdr"] < 0 and scores["stoi"] > 0.9


@pytest.mark.parametrize(("listeners", "unit"), [(4, "trial"), (5, "listener")])
def test_intervals_are_over_listeners_from_five_on(listeners, unit):
    assert independent_units(pd.DataFrame({"listener": range(listeners)}))[-1] == unit
