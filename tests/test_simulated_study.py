import numpy as np
import pytest

from tfga_nb.recordings.listener import EEG_RATE_HZ, random_listener, response_gain
from tfga_nb.recordings.simulate import draw_switches, simulate_trials
from tfga_nb.recordings.speech import disguised_excerpt, draw_talkers
from tfga_nb.signals.envelope import envelope
from tfga_nb.signals.recipe import band_pass
from tfga_nb.signals.ridge import correlation_from, fit_ridge, lagged_moments


@pytest.mark.parametrize("speed", [0.9, 1.2])
def test_the_pitch_of_a_disguise_follows_its_speed(speed):
    tone = np.sin(2 * np.pi * 200 * np.arange(160_000) / 16_000).astype(np.float32)
    disguised = disguised_excerpt(tone, 16_000, np.random.default_rng(1), speed)
    assert np.abs(np.fft.rfft(disguised)).argmax() == pytest.approx(200 * speed, abs=2)


def test_two_talkers_are_drawn_at_the_length_asked_for(speech):
    assert draw_talkers(speech, 32_000, np.random.default_rng(1)).shape == (2, 32_000)


def test_tracking_scales_one_small_response_on_the_same_noise(speech):
    envelopes = envelope(np.stack([speech["cori"][:160_000], speech["john"][:160_000]]), 16_000, EEG_RATE_HZ)
    attended = np.zeros(envelopes.shape[1], np.int8)
    noise, weak, strong = (
        random_listener(1).hear(envelopes, attended, tracking, np.random.default_rng(0)) for tracking in (0, 0.11, 0.6)
    )
    assert strong.shape == (64, 10 * EEG_RATE_HZ)
    assert np.corrcoef((weak - noise).ravel(), (strong - noise).ravel())[0, 1] > 0.99
    assert 0 < (weak - noise).std() < 0.2 * noise.std()


def test_a_tracking_beyond_the_table_is_refused():
    with pytest.raises(ValueError, match="between 0 and"):
        response_gain(1.5)


def test_n1_lies_near_100_ms_and_differs_between_listeners():
    latencies = [1000 * np.abs(random_listener(seed).filters[1]).argmax() / EEG_RATE_HZ for seed in range(10)]
    assert 80 < np.mean(latencies) < 130 and np.std(latencies) > 0


def test_tracking_holds_at_0_3_on_synthetic_voices(speech):
    """Eight minutes to fit on and four to measure on. `test_simulator` has 0.11 and 0.6, on real speech."""
    rng = np.random.default_rng(0)
    heard = np.hstack([envelope(draw_talkers(speech, 16_000 * 30, rng), 16_000, EEG_RATE_HZ) for _ in range(24)])

    def moments(listener, pair):
        eeg = listener.hear(pair, np.zeros(pair.shape[1], np.int8), 0.3, rng)
        return lagged_moments([tuple(band_pass(one, EEG_RATE_HZ, 1, 9)[..., ::4] for one in (eeg, pair[0]))], lags=14)

    def measured(listener):
        *fitted, test = (moments(listener, pair) for pair in np.split(heard, 3, axis=1))
        return correlation_from(test, fit_ridge(fitted)[:, None])[0]

    assert np.mean([measured(random_listener(seed)) for seed in range(3)]) == pytest.approx(0.3, rel=0.2)


def test_a_stay_is_five_seconds_and_an_exponential_time():
    stays = np.diff(draw_switches(100_000, 18, np.random.default_rng(0)))
    assert stays.min() >= 5 and stays.mean() == pytest.approx(18, abs=0.5)
    assert np.mean(stays < 10) == pytest.approx(1 - np.exp(-5 / 13), abs=0.02)


def test_paired_trials_have_the_same_audio_and_opposite_attention(speech):
    first, second = simulate_trials(speech, listeners=1, trials=2, seconds=20, switch_every=8, paired=True)
    assert np.diff(first.attended).any()
    np.testing.assert_array_equal(first.talkers, second.talkers)
    np.testing.assert_array_equal(first.attended, 1 - second.attended)
