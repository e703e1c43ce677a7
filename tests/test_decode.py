"""`decode` and the decoder, against independent answers, controls and real EEG."""

import json
from dataclasses import replace

import mtrf
import numpy as np
import pandas as pd
import pytest
import torch
from cnd_layouts import write_cnd
from scipy import stats

from tfga_nb import calibrate, decode, follow
from tfga_nb.attention.components import LAGS, Matches, speech_columns
from tfga_nb.attention.watchdog import Watchdog
from tfga_nb.evaluation.accuracy import expected_switch_duration, share_right
from tfga_nb.evaluation.held_out import CrossValidation, Pool, cut_folds
from tfga_nb.evaluation.responses import DELAYS, MARGIN, RESPONSE_PENALTY, response_functions
from tfga_nb.evaluation.study import read_listener
from tfga_nb.listening.correlator import Correlator
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.table import write_table
from tfga_nb.reproduce.dtu_excerpt import block_of, excerpt_files, with_pools
from tfga_nb.signals.ridge import apply_lagged


@pytest.fixture(scope="module")
def study(speech):
    return list(simulate_trials(speech, 0.6, listeners=3, trials=4, seconds=30, paired=True, montage="biosemi16"))


@pytest.fixture(scope="module")
def heard(study):
    return [read_listener(study[first : first + 4], clean=False).trials for first in (0, 4)]


def test_from_a_cnd_folder_to_a_page_in_two_commands(tfga, tmp_path, study):
    write_cnd(tmp_path / "dataCND", study)
    rows = [{"listener": trial.listener, "trial": trial.name, "attended": "ab"[trial.attended[0]]} for trial in study]
    pd.DataFrame(rows).to_csv(table := tmp_path / "attended.csv")
    options = "--attended", table, "--no-clean", "--workers", 1
    assert not tfga("prepare", "cnd", tmp_path / "dataCND", tmp_path / "prepared", *options).error
    found = json.loads(tfga("decode", tmp_path / "prepared", "--out", tmp_path / "out", "--json").out)
    assert list(found["listeners"]) == ["S1", "S2", "S3"]
    for one in found["listeners"].values():
        assert one["r_attended"] > one["r_ignored"] + 0.1 and one["offset_seconds"] == 0
        assert all(one["accuracy"][seconds] > one["chance"][seconds] > 0.5 for seconds in ("1", "2", "5"))
    each = pd.read_csv(tmp_path / "out" / "accuracy.csv").query("window_seconds == 1")["accuracy"]
    bounds = stats.ttest_1samp(each, 0).confidence_interval()
    assert found["group"]["low"]["1"] == pytest.approx(bounds.low, abs=1e-3)
    assert (tmp_path / "out" / "decoding.html").read_text(encoding="utf-8").count("data:image/png") == 4
    assert "would be lost" in tfga("decode", tmp_path / "prepared", "--out", own_folder(tmp_path)).error


def own_folder(folder):
    (folder / "listeners.csv").write_text("name,age")
    return folder


def test_one_listener_is_named_safely_and_their_offset_is_found(tmp_path, study):
    late = [replace(trial, listener="=<b>", eeg=np.roll(trial.eeg, 256, axis=1)) for trial in study[:4]]
    result = decode(late, clean=False)
    assert result.listeners["offset_seconds"][0] == pytest.approx(2, abs=0.2) and "misaligned" in str(result)
    assert "<b>" not in result.save(tmp_path).read_text(encoding="utf-8")
    assert "\n'=<b>," in (tmp_path / "listeners.csv").read_text()


def test_eeg_that_holds_nothing_stays_at_chance(speech):
    deaf = decode(simulate_trials(speech, 0, 2, 4, 40, montage="biosemi16", fingerprints=True), clean=False)
    assert not deaf.listeners["tracks"].any()
    assert (deaf.group["accuracy"] < deaf.group["chance"] + 0.02).all()
    # The 640 windows of 1 s overlap by half, and cross-validation doubles the variance once more.
    least, most = (stats.binom.ppf(0.95, count, 0.5) / count for count in (640, 160))
    assert least < deaf.group["chance"][0] < most


def test_no_decoder_sees_the_time_that_it_is_scored_on(heard):
    def without_fold_2(own, other):
        return CrossValidation(cut_folds(own, 192), Pool.of(cut_folds(other, 192))).fit_without(2)[1]

    def spoilt(trials):
        inside = np.abs(np.arange(960) - 480) < 96 - LAGS
        return [
            replace(one, eeg=np.where(inside, -9 * one.eeg, one.eeg), loudness=one.loudness * ~inside) for one in trials
        ]

    before, after = without_fold_2(*heard), without_fold_2(*map(spoilt, heard))
    np.testing.assert_allclose(np.abs(after.eeg), np.abs(before.eeg), atol=1e-6)


def test_a_pool_that_misleads_is_not_used(heard):
    opposite = [replace(trial, eeg=-trial.eeg[::-1]) for trial in heard[1]]
    fitted = CrossValidation(cut_folds(heard[0], 192), Pool.of(cut_folds(opposite, 192))).run()
    assert "pool" not in fitted.method
    assert share_right(Matches(fitted.signals)()) > share_right(Matches(fitted.ridge_signals)()) - 0.02


def test_the_response_functions_equal_mtrfs(heard):
    envelopes, eegs = ([np.float64(getattr(one, name).T) for one in heard[0]] for name in ("envelopes", "eeg"))
    model, strength = mtrf.TRF(), RESPONSE_PENALTY * np.mean([np.sum(one**2) / 2 for one in envelopes]) / 32
    model.train(envelopes, eegs, 32, DELAYS[0] / 32, DELAYS[-1] / 32, strength, verbose=False)
    ours, theirs = response_functions(heard[0]), model.weights[:, MARGIN:-MARGIN]
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.999


def test_the_tracking_equals_mtrfs_on_the_same_folds(study, heard):
    ours = decode(study[:4], clean=False).listeners.iloc[0]
    blocks = [
        [(one.envelopes.T[at : at + 192], one.eeg.T[at : at + 192]) for one in heard[0]] for at in range(0, 960, 192)
    ]
    scores = []
    for penalty in (0.001, 0.01, 0.1):
        parts = []
        for held in blocks:
            envelopes, eegs = zip(*(piece for block in blocks if block is not held for piece in block), strict=True)
            model, strength = mtrf.TRF(-1), penalty * np.mean(np.square(eegs)) * 192 / 32
            model.train([one[:, :1] for one in envelopes], list(eegs), 32, 0, (LAGS - 1) / 32, strength, verbose=False)
            rebuilt = model.predict(response=[eeg for _, eeg in held])
            parts += [np.hstack([one, pair])[:-LAGS] for one, (pair, _) in zip(rebuilt, held, strict=True)]
        scores.append(np.corrcoef(np.vstack(parts).T)[0, 1:])
    np.testing.assert_allclose([ours["r_attended"], ours["r_ignored"]], max(scores, key=lambda r: r[0]), atol=0.03)


@pytest.mark.parametrize("accuracy", [0.55, 0.6, 0.65, 0.9])
def test_the_switch_duration_equals_that_of_the_markov_chain(accuracy):
    def stays_high(rungs):
        time_on = (accuracy / (1 - accuracy)) ** np.arange(rungs)
        return time_on[np.arange(rungs) >= 0.65 * (rungs - 1)].sum() >= 0.8 * time_on.sum()

    below = int(np.ceil(0.65 * (next(filter(stays_high, range(5, 99))) - 1)))
    moves = accuracy * np.eye(below, k=1) + (1 - accuracy) * np.eye(below, k=-1)
    moves[0, 0] = 1 - accuracy
    steps = np.linalg.solve(np.eye(below) - moves, np.ones(below))
    expected = np.average(steps, weights=((1 - accuracy) / accuracy) ** np.arange(below))
    assert expected_switch_duration([2], [accuracy])[0] == pytest.approx(2 * expected)


def test_a_match_is_pearsons_r_over_all_pairs():
    signals = np.random.default_rng(0).standard_normal((3, 4, 100)) + 5
    window = signals[..., 16:80] - signals[..., 16:80].mean(axis=2, keepdims=True)
    np.testing.assert_allclose(Matches(signals)(2)[1], np.corrcoef(window.reshape(3, -1))[0, 1:])


def test_live_blocks_give_the_matches_that_calibration_would(decoder, switching):
    correlator, taken = Correlator(decoder, 128, switching.channel_names), []
    for talkers, eeg in zip(np.split(switching.talkers, 120, 1), np.split(switching.eeg, 120, 1), strict=True):
        correlator.add_eeg(eeg)
        correlator.add_streams(talkers, 16_000)
        taken.append(correlator.take())
    [trial] = read_listener([switching], clean=False).trials
    outputs = apply_lagged(decoder.components.eeg, np.float32(decoder.cleaning) @ trial.eeg)
    speech = decoder.components.speech @ speech_columns(trial.loudness).swapaxes(1, 2)
    whole, live = Matches(np.concatenate([outputs[None], speech]))(), torch.cat(taken)
    assert np.corrcoef(live.ravel(), whole[: len(live)].ravel())[0, 1] > 0.99


def test_calibration_without_labels_follows_a_new_trial(tfga, tmp_path, study):
    write_table([*study[:3], *study[4:]], tmp_path)
    table = pd.read_csv(tmp_path / "trials.csv")
    table.assign(attended=table["attended"].where(table["listener"] != "S1")).to_csv(tmp_path / "trials.csv")
    options = "--listener", "S1", "--no-clean", "-o", tmp_path / "decoder"
    assert "a value is needed" in tfga("calibrate", tmp_path, *options).error
    assert "without labels" in tfga("calibrate", tmp_path, "--unlabelled", *options).out
    new, rates = study[3], {"audio_rate_hz": 16_000, "eeg_rate_hz": 128}
    followed = follow(new.talkers, new.eeg, tmp_path / "decoder", streams=True, **rates).attention
    assert np.mean((followed["probability_b"] > 0.5) == new.attended[0]) > 0.9
    with pytest.raises(ValueError, match="--pool"):
        calibrate(study[:4], clean=False, unlabelled=True)


@pytest.mark.parametrize("hindsight", [False, True])
def test_the_watchdog_equals_a_sum_over_all_paths(hindsight):
    watchdog, matches = Watchdog(0.2, 0.05, 0.04, 0.1), torch.tensor([[0.3, 0], [-0.2, 0.1], [0, -0.4], [0.1, 0.5]])
    usual = np.array([[0.2, 0.05], [0.05, 0.2], [0, 0]])
    likely = np.sqrt(stats.norm.pdf(matches.numpy()[:, None], usual, 0.2).prod(axis=2))
    paths = np.array(list(np.ndindex((3,) * (4 if hindsight else 2))))
    weights = np.array([0.4, 0.4, 0.2])[paths[:, 0]] * watchdog.changes[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    weights *= likely[np.arange(paths.shape[1]), paths].prod(axis=1)
    assert watchdog(matches, hindsight)[1] == pytest.approx(np.average(paths[:, 1] < 2, weights=weights), abs=1e-5)


def test_on_real_eeg_the_decoder_beats_ridge_regression(real_data):
    gains = []
    for _, trials, pool in with_pools(excerpt_files(real_data / "eeg_listening")[:2]):
        fitted = CrossValidation(cut_folds(trials, block_of(trials)), pool).run()
        gains.append(share_right(Matches(fitted.signals)(5)) - share_right(Matches(fitted.ridge_signals)(5)))
    assert min(gains) > 0 and np.mean(gains) > 0.05
