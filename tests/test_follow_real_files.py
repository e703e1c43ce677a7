"""`calibrate` and `follow` on recordings that are out of time, dichotic, mislabelled or full of small gaps."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from scipy import interpolate, signal

from tfga_nb import Follower, calibrate, follow, si_sdr
from tfga_nb.evaluation.diagnosis import REACH, Diagnosis, tracking_by_offset
from tfga_nb.evaluation.study import hear
from tfga_nb.listening.follow import AlignedEEG
from tfga_nb.listening.timing import Timing, find_timing
from tfga_nb.listening.two_talkers import holds_two_talkers
from tfga_nb.recordings.placement import recipe_for
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.reproduce.sgad_real import load_listener
from tfga_nb.signals.causal import CausalFilter
from tfga_nb.signals.eeg import Alignment, as_raw

RATES = {"audio_rate_hz": 16_000, "eeg_rate_hz": 128}


def retimed(samples, rate_hz, late=0.0, ppm=0):
    """As recorded `late` seconds later, by a clock that runs `ppm` fast."""
    index = np.arange(samples.shape[-1])
    times = np.clip((index - late * rate_hz) / (1 + 1e-6 * ppm), 0, index[-1])
    return interpolate.CubicSpline(index, samples, axis=-1)(times)


@pytest.mark.parametrize(("late", "live"), [(0.06, False), (-0.25, False), (0.25, False), (-0.12, True)])
def test_follow_finds_an_offset_uses_it_and_says_so(decoder, switching, caplog, late, live):
    usual = follow(switching.talkers, switching.eeg, decoder, streams=True, live=live, **RATES)
    assert (usual.offset_seconds, usual.drift_ppm, caplog.text) == (0, 0, "")
    moved = follow(switching.talkers, retimed(switching.eeg, 128, late), decoder, streams=True, live=live, **RATES)
    assert moved.offset_seconds == pytest.approx(late, abs=0.01) and moved.drift_ppm == 0
    assert f"offset of {moved.offset_seconds:+.3f} s" in caplog.text
    assert si_sdr(moved.audio, switching.target()) > si_sdr(usual.audio, switching.target()) - 1.5


def test_follow_uses_the_drift_that_was_found(decoder, switching, monkeypatch):
    usual = follow(switching.talkers, switching.eeg, decoder, streams=True, **RATES)
    monkeypatch.setattr("tfga_nb.listening.correlator.find_timing", lambda *_: Timing(0.125, 5_000))
    moved = follow(switching.talkers, retimed(switching.eeg, 128, 0.125, 5_000), decoder, streams=True, **RATES)
    assert si_sdr(moved.audio[:-32_000], usual.audio[:-32_000]) > 25


def test_eeg_that_a_slow_clock_left_short_is_accepted():
    raw = as_raw(np.zeros((1, 128 * 1_000 - 13)), 128, ["Cz"])  # 100 ppm
    cap = SimpleNamespace(recipe=SimpleNamespace(picks=lambda names: [0]))
    assert sum(block.shape[1] for _, block in AlignedEEG(raw, cap, 1_000, Alignment()).blocks("")) == raw.n_times


def test_a_live_follower_tells_an_offset(decoder, switching):
    follower = Follower(decoder, streams=True)
    follower.push(switching.talkers[:, :320_000], retimed(switching.eeg[:, :2_560], 128, 0.1))
    assert follower.timing().offset_seconds == pytest.approx(0.1, abs=0.015)


def made_up_signals(minutes, tracking, seed, late=0.0, ppm=0):
    """A reconstruction that correlates by `tracking` with one stream, then with the other."""
    white = np.random.default_rng(seed).standard_normal((3, minutes * 60 * 32))
    noise, *streams = CausalFilter(3, 32).push(white)
    attended = np.where(np.arange(len(noise)) // (45 * 32) % 2, *streams)
    return np.vstack([retimed(noise + tracking * attended, 32, late, ppm), streams])


@pytest.mark.parametrize(("late", "ppm"), [(0, 100), (0, -30), (0.2, 200), (-0.06, 0), (0, 0)])
def test_offset_and_drift_at_the_tracking_of_real_eeg(late, ppm):
    found = find_timing(made_up_signals(40, 0.11, 0, late, ppm), 0.11)
    assert (found.offset_seconds, found.drift_ppm / 1e3) == pytest.approx((late, ppm / 1e3), abs=0.012)
    assert bool(found.drift_ppm) == bool(ppm)


def test_no_timing_is_found_in_noise_in_silence_or_beyond_reach():
    assert not any(find_timing(made_up_signals(3, 0, seed), 0.11) for seed in range(20))
    assert not find_timing(made_up_signals(3, 0.5, 0, late=0.6), 0.5)
    assert not find_timing(np.zeros((3, 3_200)), 0.11)


def test_a_stream_that_dies_away_does_not_hide_the_offset():
    signals = made_up_signals(4, 0.4, 0, late=0.125)
    signals[2] *= np.exp(-np.arange(signals.shape[1]) / 10)
    assert find_timing(signals, 0.4) == Timing(0.125)


def test_real_eeg_is_called_misaligned_only_if_it_is(real_data):
    eeg, envelope, rate_hz = load_listener(real_data / "eeg_listening" / "S8.npz")
    outline = CausalFilter(1, rate_hz).push(envelope[None], mark_gaps=False)[0]
    for half, late in [(eeg[:5], 0), (eeg[::2], 0), (eeg[:5], -0.25)]:
        eegs = [CausalFilter(64, rate_hz).push(np.roll(x, round(late * rate_hz), 1), mark_gaps=False) for x in half]
        curve = tracking_by_offset(eegs, [outline] * 5, lags=13)
        found = Diagnosis(curve[REACH], curve.tolist(), []).offset_seconds
        assert found == (pytest.approx(late, abs=0.1) if late else None)


def test_only_a_talker_in_each_channel_counts_as_two_talkers(switching):
    first, second = switching.talkers[:, :240_000]
    both, times = first + second, np.arange(240_000) / 16_000
    noise = 0.05 * np.random.default_rng(0).standard_normal(240_000)

    def far_ear(talker):
        return np.roll(signal.lfilter([0.2], [1, -0.7], talker), 10)

    two = [(first, second), (first, second / 10), (first + second / 40, second), (first * (times < 8), second)]
    others = [both, -both, np.roll(both, 4_000), far_ear(both), 0 * both, noise, times % 0.5 < 0.01]
    ordinary = [*((both, other) for other in others), (first + far_ear(second), second + far_ear(first))]
    found = [holds_two_talkers(np.array(pair, np.float32), 16_000) for pair in two + ordinary]
    assert found == [True] * len(two) + [False] * len(ordinary)


@pytest.mark.parametrize("live", [False, True])
def test_a_talker_in_each_ear_is_followed_as_streams(tfga, tmp_path, decoder, switching, live):
    talkers, eeg = switching.talkers[:, :128_000], switching.eeg[:, :1_024]
    stated = follow(talkers, eeg, decoder, streams=True, live=live, **RATES).audio
    np.testing.assert_array_equal(follow(talkers, eeg, decoder, live=live, **RATES).audio, stated)
    soundfile.write(tmp_path / "ears.wav", talkers.T, 16_000, "FLOAT")
    as_raw(eeg, 128, switching.channel_names).save(tmp_path / "eeg_raw.fif", verbose="error")
    decoder.save(tmp_path / "decoder")
    inputs = tmp_path / "ears.wav", tmp_path / "eeg_raw.fif", "--decoder", tmp_path / "decoder", *["--live"] * live
    assert "its own talker" in tfga("follow", *inputs, "-o", tmp_path / "out.wav").notes
    assert si_sdr(soundfile.read(tmp_path / "out.wav", dtype="float32")[0], stated) > 60


def test_other_stereo_is_separated(decoder, switching):
    talkers, mixture = switching.talkers[:, :48_000], switching.mixture()[:48_000]
    opposed = follow(np.stack([mixture, -mixture]), switching.eeg, decoder, **RATES)
    assert not opposed.streams and si_sdr(opposed.audio, follow(mixture, switching.eeg, decoder, **RATES).audio) > 40
    assert follow(talkers, switching.eeg, decoder, streams=False, **RATES).way == "two ears"


@pytest.fixture(scope="module")
def small_cap(speech):
    return list(simulate_trials(speech, 0.6, 1, 4, 60, montage="biosemi16"))


@pytest.mark.parametrize("swapped", ["1, 2, 3, 4", "1, 2, 4", "2, 3", "3"])
def test_calibrate_names_the_trials_whose_labels_are_swapped(small_cap, swapped):
    trials = [replace(trial, attended=1 - trial.attended) if trial.name in swapped else trial for trial in small_cap]
    with pytest.raises(ValueError, match=rf"swapped.*\({swapped}\)"):
        calibrate(trials, clean=False)


def with_lost_packets(eeg):
    """A quarter of a second of every two."""
    return np.where(np.arange(eeg.shape[1]) % 256 >= 224, np.nan, eeg)


def test_lost_packets_cost_calibration_only_their_own_samples(small_cap):
    trial = replace(small_cap[0], eeg=with_lost_packets(small_cap[0].eeg))
    heard = hear(trial, recipe_for(trial), None)
    eeg, envelopes = heard.eeg, heard.envelopes
    kept = eeg.any(axis=0)
    assert kept.sum() >= 0.875 * 60 * 32 and np.isfinite(eeg).all() and not envelopes[:, ~kept].any()


@pytest.mark.parametrize("live", [False, True])
def test_lost_packets_do_not_switch_follow_off(decoder, switching, live):
    whole, lossy = (
        follow(switching.talkers, eeg, decoder, streams=True, live=live, **RATES).attention
        for eeg in (switching.eeg, with_lost_packets(switching.eeg))
    )
    assert lossy["trust"].mean() > 0.9 and np.mean(lossy["stream"] == whole["stream"]) > 0.9
