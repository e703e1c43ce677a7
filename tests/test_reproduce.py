from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from tfga_nb.attention.steering import DEFAULT_RULE, RULES
from tfga_nb.base.tables import read_results
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.table import write_table
from tfga_nb.reproduce import audit, comparison, experiments, follow, sgad, sgad_real
from tfga_nb.reproduce.comparison import SMALL_FAMILIES, ModelComparison
from tfga_nb.reproduce.cost import estimate_comparison, kept_bytes, learning_curves
from tfga_nb.reproduce.summaries import quoted_table
from tfga_nb.training.steering import fixed_rules

SMALL_PLAN = comparison.small_plan


def one_segment_plan(steps):
    return SMALL_PLAN(steps).changed(batch_seconds=1, segment_seconds=(1,), optimizer="adamw")


def two_settings_each(train):
    return {name: dict(list(dial.items())[:2]) for name, dial in fixed_rules(train).items()}


@pytest.fixture(scope="module")
def data(speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_table(simulate_trials(speech, listeners=1, trials=3, seconds=4, montage="biosemi16"), folder)
    return folder


@pytest.fixture(scope="module")
def small(data, tmp_path_factory):
    recorded = ModelComparison.recorded(tmp_path_factory.mktemp("out"), data, "loto")
    return replace(recorded, plan=one_segment_plan(1), families=SMALL_FAMILIES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table3"], "choose from table1"),
        (["table1", "--folds", 2], "not --folds"),
        (["table1", "--audio-rate", 8_000], "not --audio-rate"),
        (["table1", "--data", "trials", "--listeners", 2], "not --listeners"),
        (["audit", "--data", "trials"], "not --data"),
        (["follow", "--steps", 2], "not --steps"),
        (["sgad", "--seeds", 2], "not --seeds"),
        (["sgad-real"], "needs the DTU excerpt"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(tfga, tmp_path, arguments, message):
    assert message in tfga("reproduce", *arguments, "--out", tmp_path).error
    assert not list(tmp_path.iterdir())


def test_two_names_of_one_model_share_a_run_and_your_encoder_meets_the_same_segments(small):
    ours = small.run("TFGA-Net", perceptual=False)
    yours = small.run("linear", perceptual=False, eeg_encoder=lambda: nn.Conv1d(16, 4, 52, stride=2))
    pd.testing.assert_frame_equal(small.run("TF-GCN", perceptual=False).assign(model="TFGA-Net"), ours)
    segments = ["listener", "trial", "start_seconds", "eeg"]
    pd.testing.assert_frame_equal(yours[segments], ours[segments])
    assert yours["si_sdr"].notna().all() and not yours["si_sdr"].equals(ours["si_sdr"])
    figure = learning_curves({"TFGA-Net": small.set_up("TF-GCN")[2]}, "simulated EEG")
    assert [axis.lines[0].get_xdata().tolist() for axis in figure.axes] == [[1], [1]]


def test_the_gradient_of_a_square_keeps_only_its_input():
    x = torch.ones(1_000, requires_grad=True)
    assert kept_bytes(lambda: x.square().sum())[1] == 4_000


def test_the_estimate_of_a_run_has_its_steps_and_room_for_its_weights(small):
    row = estimate_comparison(small, ["BASEN"]).loc["BASEN"]
    weights_gb = sum(weight.nbytes for weight in small.set_up("BASEN")[0].parameters()) / 1e9
    assert row["steps"] == 1 and row["at_least_gb"] > 4 * weights_gb


@pytest.mark.parametrize(("name", "quoted"), [("table1", quoted_table(1)), ("table2", quoted_table(2))])
def test_a_table_on_your_data_has_the_quoted_models_that_are_built(tfga, monkeypatch, data, tmp_path, name, quoted):
    monkeypatch.setattr(comparison, "PRESETS", SMALL_FAMILIES)
    options = "--steps", 1, "--protocol", "loto", "--audio-rate", 16_000, "--devices", 1, "--nodes", 1
    assert "TF" in tfga("reproduce", name, "--data", data, "--out", tmp_path, *options).out
    scores = read_results(name, tmp_path)
    assert set(scores["model"]) == set(quoted["model"]) - {"UBESD", "M3ANet"}
    assert (set(scores["seed"]), set(scores["protocol"]), scores["steps"].max()) == ({0}, {"loto"}, 1)
    assert (tmp_path / f"{name}.png").exists()


def test_audio_below_the_rate_asked_for_is_refused(tfga, data, tmp_path):
    assert "prepare it" in tfga("reproduce", "table1", "--data", data, "--out", tmp_path, "--audio-rate", 44_100).error


def test_the_audit_tries_both_trainings_and_the_demo_with_and_without_a_response(tfga, monkeypatch, tmp_path):
    def shorter(voices, tracking, listeners, trials, seconds, **design):
        return simulate_trials(voices, tracking, listeners, 3, 8, **design)

    monkeypatch.setattr(audit, "simulate_trials", shorter)
    monkeypatch.setattr(audit, "small_plan", one_segment_plan)
    monkeypatch.setattr(audit, "AUDIT_PROTOCOLS", {"loso": "new listeners"})
    assert (
        "no evidence" in tfga("reproduce", "audit", "--out", tmp_path, "--steps", 1, "--seeds", 1, "--listeners", 3).out
    )
    models = read_results("audit", tmp_path).groupby("tracking")["model"].agg(set)
    assert models.to_dict() == {tracking: {"end to end", "two-stage", "demo"} for tracking in (0, 0.6)}
    assert (tmp_path / "audit.png").exists()


def test_follow_is_compared_with_extract_under_every_rule(tfga, monkeypatch, tmp_path):
    conditions = (follow.Condition(0.6, calibration_minutes=1, live=True),)
    monkeypatch.setattr(follow, "compare_ways", partial(follow.compare_ways, seconds=4, conditions=conditions))
    assert DEFAULT_RULE in tfga("reproduce", "follow", "--out", tmp_path, "--listeners", 1, "--seed", 3).out
    scores = read_results("follow", tmp_path)
    whole, ears = ["perfect choice", "extract", *RULES], f"two ears, {DEFAULT_RULE}"
    assert scores["model"].tolist() == [*whole, "live", ears, "two ears, live", *whole, ears]
    assert set(scores["seed"]) == {3}
    assert scores.query("model == 'perfect choice'")["si_sdr_improvement"].min() > 2
    assert (tmp_path / "follow.png").exists()


def test_sgad_is_tried_on_gaussian_margins_and_with_and_without_a_signature(tfga, monkeypatch, tmp_path):
    tiny = partial(sgad.SGADExperiment, listeners=1, trials=3, sgad_steps=1, protocols=("loto",))
    monkeypatch.setattr(experiments, "SGADExperiment", tiny)
    monkeypatch.setattr(sgad, "SIMULATED_SECONDS", 10)
    monkeypatch.setattr(sgad, "ABLATIONS", {})
    monkeypatch.setattr(sgad, "fixed_rules", two_settings_each)
    options = "--decoders", "cnnt", "--epochs", 0.1, "--folds", 1, "--seed", 2
    assert "SGAD" in tfga("reproduce", "sgad", "--out", tmp_path, *options).out
    assert read_results("sgad", tmp_path)[["data", "decoder", "seed"]].drop_duplicates().to_numpy().tolist() == [
        ["Gaussian margins", "none", 2],
        ["simulated EEG", "cnnt", 2],
        ["simulated EEG with a switch signature", "cnnt", 2],
    ]


def test_sgad_on_your_data_starts_from_the_full_experiment(tfga, monkeypatch, data, tmp_path):
    monkeypatch.setattr(experiments, "FULL_EXPERIMENT", sgad.SGADExperiment(protocols=("loso",)))
    result = tfga("reproduce", "sgad", "--data", data, "--out", tmp_path)
    assert "Skipping loso" in result.notes and "No protocol can part" in result.error


def test_constructed_switches_test_every_listener_once(tfga, monkeypatch, tmp_path, decoder):
    rng = np.random.default_rng(0)
    for number in range(6):
        envelope = rng.standard_normal(32 * 64)
        eeg = envelope[:, None] * rng.standard_normal(16) + rng.standard_normal((2, len(envelope), 16))
        np.savez(tmp_path / f"S{number}.npz", eeg=eeg, envelope=envelope, rate_hz=64)
    monkeypatch.setattr(sgad_real, "DRAWS", 1)
    monkeypatch.setattr(sgad_real, "SGADExperiment", partial(sgad.SGADExperiment, sgad_steps=1))
    monkeypatch.setattr(sgad_real, "fit_steering", lambda signals, mean_stay: decoder.steering)
    monkeypatch.setattr(sgad, "fixed_rules", two_settings_each)
    assert "constructed switches" in tfga("reproduce", "sgad-real", "--data", tmp_path, "--out", tmp_path).out
    assert read_results("sgad_real", tmp_path).groupby(["data", "model", "listener"]).size().tolist() == [1] * 2 * 6 * 6
    assert set(read_results("sgad_real_follow", tmp_path)["model"]) == set(RULES)
    assert read_results("sgad_real_windows", tmp_path)["accuracy"].min() > 0.9
