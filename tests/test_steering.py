import numpy as np
import pytest
import torch

from tfga_nb import follow, si_sdr
from tfga_nb.attention.rules import HMM
from tfga_nb.attention.steering import Steering, crossfade
from tfga_nb.attention.watchdog import Watchdog
from tfga_nb.signals.causal import DECODER_RATE_HZ
from tfga_nb.training.steering import exchanged_evidence, fit_steering

STREAMS, PROBABILITY = np.array([[1] * 4, [10] * 4], np.float32), np.array([0, 0.2, 0.5, 1])
STEERING = Steering({"hmm": HMM(1.5, 0.01)}, {"hmm": 1.0}, Watchdog(0.3, 0, 0.045, 0.01))
RATES = {"audio_rate_hz": 16_000, "eeg_rate_hz": 128}


@pytest.fixture(scope="module")
def correlations():
    """A minute on the second stream, a minute on the first, and two of noise alone."""
    expected = torch.tensor([[0, 0.3], [0.3, 0], [0, 0], [0, 0]]).repeat_interleave(120, dim=0)
    return expected + 0.3 * torch.randn(480, 2, generator=torch.Generator().manual_seed(0))


def test_the_crossfade_weighs_the_streams_by_their_probability():
    faded = crossfade(STREAMS.sum(axis=0), STREAMS, PROBABILITY, trust=np.ones(4))
    np.testing.assert_allclose(faded, (1 - PROBABILITY) * 1 + PROBABILITY * 10, rtol=1e-6)


def test_without_trust_the_crossfade_returns_the_mixture():
    assert crossfade(STREAMS.sum(axis=0), STREAMS, PROBABILITY, trust=np.zeros(4))[2] == 11


def test_steering_follows_the_evidence_and_the_watchdog_overrules_noise(correlations):
    probability, _ = STEERING(correlations, "hmm")
    assert probability[60:120].mean() > 0.9 and probability[140:240].mean() < 0.1
    assert (probability[360:] - 0.5).abs().max() < 0.1


def test_steering_in_steps_equals_the_whole(correlations):
    state, steps = (None, None), []
    for window in correlations:
        (probability, _), state = STEERING.step(window[None], "hmm", state)
        steps.append(probability)
    torch.testing.assert_close(torch.cat(steps), STEERING(correlations, "hmm")[0])


def test_fitted_probabilities_beat_a_coin_and_gain_from_memory_and_hindsight():
    rng = np.random.default_rng(0)

    def signals(minutes):
        noise, attended, ignored = rng.standard_normal((3, minutes * 60 * DECODER_RATE_HZ))
        return np.stack([noise + 0.12 * attended, attended, ignored])

    steering = fit_steering(signals(10), mean_stay=20)
    test = exchanged_evidence((signals(2) for _ in range(40)), 20, rng)

    def brier_score(name):
        probability = (steering.confidence[name] * steering.rules[name](test.margins).smoothed).sigmoid()
        return (probability - test.labels).square().mean()

    assert brier_score("hmm-offline") < brier_score("sgad") < brier_score("wd") < 0.25


def test_follow_gains_more_from_clean_streams_than_from_the_mixture(decoder, switching):
    mixture, target = switching.mixture(), switching.target()
    separated = follow(mixture, switching.eeg, decoder, **RATES).audio
    clean = follow(switching.talkers, switching.eeg, decoder, streams=True, **RATES).audio
    assert si_sdr(mixture, target) + 2 < si_sdr(separated, target) < si_sdr(clean, target)


def test_eeg_played_backwards_costs_next_to_nothing(decoder, switching):
    blind = follow(switching.talkers, switching.eeg[:, ::-1], decoder, streams=True, **RATES).audio
    assert si_sdr(blind, switching.target()) > si_sdr(switching.mixture(), switching.target()) - 0.3
