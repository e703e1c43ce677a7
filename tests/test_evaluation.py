from dataclasses import replace

import numpy as np
import pytest

from tfga_nb import evaluate, extract, si_sdr, train
from tfga_nb.evaluation.diagnosis import REACH, Diagnosis, tracking_by_offset
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.signals.causal import CausalFilter


@pytest.fixture(scope="module")
def evaluation(speech, demo_model):
    trials = simulate_trials(speech, tracking=0.6, listeners=2, trials=4, seconds=12, paired=True)
    return evaluate(trials, demo_model, seconds=4, perceptual=False)


def test_the_demo_follows_the_eeg_in_time(evaluation):
    assert evaluation.verdict().startswith("The model follows")


def test_a_model_that_is_right_with_any_eeg_is_not_said_to_follow_it(evaluation):
    assert "no evidence" in replace(evaluation, scores=evaluation.scores.assign(right_talker=1.0)).verdict()


def test_only_the_listener_whom_training_never_met_is_scored(speech, tmp_path):
    trials = list(simulate_trials(speech, listeners=3, trials=2, seconds=2))
    model = train(trials, tmp_path, init="demo", protocol="loso", steps=1, batch_seconds=2)
    [scored] = set(evaluate(trials, tmp_path, perceptual=False, controls=False).scores["listener"])
    assert {trial.listener for trial in trials if trial.key not in model.used_trials} == {scored}


def test_extract_follows_a_listener_through_switches(switching, demo_model):
    mixture, target = switching.mixture(), switching.target()
    estimate = extract(mixture, switching.eeg, demo_model, audio_rate_hz=16_000, eeg_rate_hz=128)
    assert np.diff(switching.attended).any() and estimate.shape == mixture.shape and si_sdr(estimate, target) > 2


def diagnose(trials, late_seconds=0):
    eegs = [CausalFilter(16, 128).push(np.roll(trial.eeg, late_seconds * 128, axis=1)) for trial in trials]
    envelopes = [CausalFilter(2, 128).push(trial.envelopes(), mark_gaps=False)[trial.attended[0]] for trial in trials]
    curve = tracking_by_offset(eegs, envelopes, lags=13)
    return Diagnosis(curve[REACH], curve.tolist(), [])


def test_a_diagnosis_tells_a_response_from_a_wrong_clock_and_from_none(speech):
    hearing, deaf = (list(simulate_trials(speech, tracking, 1, 4, 60, montage="biosemi16")) for tracking in (0.3, 0))
    in_time, late, absent = diagnose(hearing), diagnose(hearing, late_seconds=3), diagnose(deaf)
    assert [case.tracks for case in (in_time, late, absent)] == [True, False, False]
    assert in_time.offset_seconds is None and absent.offset_seconds is None
    assert late.offset_seconds == pytest.approx(3, abs=0.15)
