from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from tfga_nb.attention.margins import Decoded, Evidence, gaussian_evidence, stamps, windows
from tfga_nb.attention.rules import EBD, HMM, PBD, OfflineHMM
from tfga_nb.attention.sgad import SGAD, fit_sgad, recursive_update, triangular_labels
from tfga_nb.attention.switch_metrics import count_outcomes, match_delays, switch_scores
from tfga_nb.evaluation.rule_comparison import compare_rules, summarize_rules
from tfga_nb.recordings.simulate import draw_switches
from tfga_nb.recordings.trial import attention_labels
from tfga_nb.training.steering import fixed_rules

MARGINS = torch.tensor([[1.0, -1, 1, -1, -1, 1]])


def switching_evidence(trials, seed):
    rng = np.random.default_rng(seed)
    attended = [attention_labels(n % 2, draw_switches(60, 18, rng), 60 * 16, 16) for n in range(trials)]
    return gaussian_evidence(attended, 16, accuracy=0.77, seed=seed)


def test_windows_last_a_second_and_overlap_by_half():
    cut = windows(torch.arange(192), rate_hz=64)
    assert cut.shape == (5, 64) and cut[:, 0].tolist() == [0, 32, 64, 96, 128]


def test_gaussian_margins_are_as_accurate_as_asked():
    margins = gaussian_evidence([np.ones(16 * 5_000)], 16, accuracy=0.77).margins
    assert (margins > 0).float().mean().item() == pytest.approx(0.77, abs=0.02)


def test_a_switch_matches_once_in_its_direction_and_within_five_seconds_after():
    assert match_delays([(10, 1)], [(9.5, 1), (11, 0), (12, 1), (13, 1)]) == [2]
    assert match_delays([(10, 1)], [(15.5, 1)]) == []
    assert match_delays([(10, 1), (11, 0), (12, 1)], [(13, 1)]) == [3]


def test_the_scores_of_a_false_alarm_a_late_switch_and_a_miss():
    times = stamps(59)
    smoothed = torch.tensor(((times >= 4) & (times < 5)) | (times >= 12)).float() - 0.5
    evidence = Evidence.of([Decoded(smoothed, torch.zeros(59, 0))], [attention_labels(0, [10.2, 20.2], 300, 10)], 10)
    by_hand = {"accuracy": 34 / 59, "sw_f1": 2 / 5, "sdl_seconds": 1.8, "miss_rate": 1 / 2}
    assert switch_scores(count_outcomes(smoothed[None], evidence)) == pytest.approx(by_hand, abs=1e-5)


def test_persistence_waits_for_windows_in_a_row():
    assert PBD(2)(MARGINS).smoothed.tolist() == [[1, 1, 1, 1, -1, -1]]


def test_the_moving_average_starts_from_zero():
    assert EBD(0.5)(MARGINS).smoothed[0, :3].tolist() == [0.5, -0.25, 0.375]


def test_both_markov_models_equal_a_sum_over_every_history():
    paths = torch.tensor(list(product([-1.0, 1.0], repeat=6)))
    changes = (paths[:, 1:] != paths[:, :-1]).sum(dim=1)
    weights = 0.1**changes * 0.9 ** (5 - changes) * torch.exp(1.5 * paths @ MARGINS[0] / 2)
    log_odds = torch.logit(weights @ (paths > 0).float() / weights.sum())
    assert_close(OfflineHMM(1.5, 0.1)(MARGINS).smoothed[0], log_odds)
    assert_close(HMM(1.5, 0.1)(MARGINS).smoothed[0, -1], log_odds[-1])


def test_sgads_update_with_a_fixed_gate_is_the_moving_average():
    margins = torch.randn(2, 70, generator=torch.Generator().manual_seed(0))
    assert_close(recursive_update(torch.full((2, 70), 0.8), margins, torch.zeros(2)), EBD(0.8)(margins).smoothed)


def test_a_trained_sgad_suspects_a_switch_near_one():
    torch.manual_seed(0)
    rule, test = SGAD(embedding_size=0), switching_evidence(200, 2)
    fit_sgad(rule, switching_evidence(100, 0), switching_evidence(20, 1), steps=100)
    switch, nearness = rule(test.margins).switch, triangular_labels(test)
    assert switch[nearness > 0.7].mean() > switch[nearness == 0].mean() + 0.01


def test_the_comparison_finds_memory_and_hindsight_better_and_ebd_equal_to_itself():
    train, valid, test = (switching_evidence(40, seed) for seed in range(3))
    rows = compare_rules(fixed_rules(train), valid, test, pd.DataFrame({"listener": "none", "trial": range(40)}))
    summary = summarize_rules(rows).set_index("model")
    assert summary.loc["EBD", "f1_over_ebd_at_equal_sdl"] == pytest.approx(0, abs=1e-5)
    assert summary.loc["WD", "f1_over_hmm_high"] < 0
    assert summary.loc["HMM, offline", "accuracy"] > summary.loc["HMM", "accuracy"]
