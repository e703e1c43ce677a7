"""A run folder is never taken for something that it is not, and a cluster's habits do no harm."""

import os
import signal
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from safetensors.torch import load_file, save_file
from test_own_model import QUICK, RATES, Gain
from test_released import STORED

from tfga_nb import TFGANet, evaluate, extract, follow, load_weights, train
from tfga_nb.base import hardware
from tfga_nb.base.cluster import cluster_plugins
from tfga_nb.evaluation.cross_validation import cross_validate
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.splits import make_splits
from tfga_nb.signals.recipe import Recipe
from tfga_nb.training.used_trials import unused, usage_marks


@pytest.fixture(scope="module")
def trials(speech):
    return list(simulate_trials(speech, listeners=2, trials=3, seconds=4))


def after_a_step(action):
    return {"callbacks": [LambdaCallback(on_train_batch_end=lambda *_: action())]}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_sigterm_is_no_success_and_the_run_goes_on(trials, tmp_path):
    with pytest.raises(SystemExit) as stop:
        train(trials, tmp_path, init=Gain(), **QUICK, **after_a_step(lambda: signal.raise_signal(signal.SIGTERM)))
    assert stop.value.code == 143
    train(trials, tmp_path, init=Gain(), **QUICK)
    assert (tmp_path / "history.csv").read_text().splitlines()[-1].startswith("2,")


@pytest.mark.parametrize("part", ["train", "valid"])
def test_changed_samples_or_another_start_are_not_resumed(trials, tmp_path, part):
    model = train(trials, tmp_path, init=Gain(), **QUICK)
    for start in (model, Gain()):
        train(trials, tmp_path, init=start, **QUICK)
    with pytest.raises(ValueError, match=r"other settings \(init\)"):
        train(trials, tmp_path, init=load_weights(Gain(), tmp_path), **QUICK)
    changed = getattr(make_splits(trials)[0], part)[0]
    others = [replace(one, eeg=one.eeg[:, ::-1]) if one is changed else one for one in trials]
    with pytest.raises(ValueError, match="samples"):
        train(others, tmp_path, init=Gain(), **QUICK)


@pytest.mark.parametrize("name", ["config.json", "history.csv", "last.ckpt", "scores.csv"])
def test_a_users_file_is_never_replaced(trials, tmp_path, name):
    (tmp_path / name).write_text('{"room": "B12"}')
    with pytest.raises(ValueError, match=name):
        (cross_validate if name == "scores.csv" else train)(trials, tmp_path, init=Gain(), **QUICK)
    if name == "config.json":
        with pytest.raises(ValueError, match="would be lost"):
            TFGANet.from_pretrained(STORED / "paper").save_pretrained(tmp_path)
    assert (tmp_path / name).read_text() == '{"room": "B12"}'


def test_two_runs_cannot_share_a_folder(trials, tmp_path):
    second_run = after_a_step(lambda: train(trials, tmp_path, init=Gain(), **QUICK))
    with pytest.raises(ValueError, match="Another run is using"):
        train(trials, tmp_path, init=Gain(), **QUICK, **second_run)


def test_a_damaged_checkpoint_is_named(trials, tmp_path):
    weights = train(trials, tmp_path, init=Gain(), **QUICK).read.weight.detach().numpy().tobytes()
    whole = (tmp_path / "last.ckpt").read_bytes()
    for content in (b"", whole[:-100], whole.replace(weights, weights[::-1])):
        (tmp_path / "last.ckpt").write_bytes(content)
        with pytest.raises(ValueError, match=r"last\.ckpt is damaged"):
            train(trials, tmp_path, init=Gain(), **QUICK)


def test_nan_weights_are_neither_saved_nor_loaded(trials, tmp_path):
    model = Gain()
    model.read.weight.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(ValueError, match="NaN"):
        train(trials, tmp_path, init=model, **{**QUICK, "steps": 1})
    assert not (tmp_path / "weights.safetensors").exists()
    (model := TFGANet.from_pretrained(STORED / "paper")).save_pretrained(tmp_path)
    model.mask_head.bias.data[0] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        model.save_pretrained(tmp_path)
    save_file(load_file(file := tmp_path / "weights.safetensors") | {"mask_head.bias": model.mask_head.bias}, file)
    with pytest.raises(ValueError, match="NaN"):
        TFGANet.from_pretrained(tmp_path)


def test_renaming_hides_no_training_trial(trials):
    model = train(trials, init=Gain(), **QUICK)
    renamed = [replace(trial, listener=f"sub-{trial.listener}", name=f"run {trial.name}") for trial in trials]
    scores = [evaluate(data, model, perceptual=False, controls=False).scores["si_sdr"] for data in (trials, renamed)]
    np.testing.assert_array_equal(*scores)


def test_a_trial_is_known_after_another_preparation_and_not_taken_for_another_hearing(speech):
    raw = list(simulate_trials(speech, 0.9, listeners=1, trials=8, seconds=4, paired=True))
    marks = usage_marks(trial.prepared(Recipe()) for trial in raw[::2])
    again = [replace(trial, listener="X").prepared(Recipe(low_hz=1, high_hz=30)).prepared(Recipe()) for trial in raw]
    assert unused(again, marks) == again[1::2]


def test_cross_validation_refuses_a_start_that_saw_the_trials_before_any_work(trials, tmp_path):
    with pytest.raises(ValueError, match="trained on some of these"):
        cross_validate(trials, tmp_path, init=train(trials, init=Gain(), **QUICK), **QUICK)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("job", [{"SLURM_NTASKS": "4"}, {"SLURM_NTASKS": "4", "SLURM_STEP_NUM_TASKS": "4"}])
def test_one_process_inside_a_slurm_job_of_several_tasks(trials, tmp_path, monkeypatch, job):
    for name, value in {**job, "SLURM_PROCID": "3"}.items():
        monkeypatch.setenv(name, value)
    train(trials, tmp_path, init=Gain(), **QUICK)
    assert (tmp_path / "history.csv").exists()


def test_lightning_starts_the_processes_that_srun_did_not(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "1")
    assert not cluster_plugins({"devices": 4})[0].creates_processes_externally
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert cluster_plugins({"devices": 2, "num_nodes": 2}) == []
    with pytest.raises(ValueError, match="srun started 4"):
        cluster_plugins({"devices": 4, "num_nodes": 2})


def test_extract_and_follow_leave_the_random_numbers_alone(tmp_path, decoder, switching):
    decoder.save(tmp_path / "S1")
    inputs, before = (switching.mixture()[:32_000], switching.eeg), torch.get_rng_state()
    extract(*inputs, "demo", **RATES)
    for live in (False, True):
        follow(*inputs, tmp_path / "S1", live=live, **RATES)
    assert torch.equal(torch.get_rng_state(), before)


def test_an_onnx_file_that_names_another_file_is_not_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load(STORED / "paper.onnx"), "model.onnx", save_as_external_data=True, location="other.bin")
    with pytest.raises(ValueError, match="other files"):
        extract(np.ones(16_000), np.ones((16, 128)), "model.onnx", **RATES)


@pytest.mark.skipif(torch.cuda.is_available(), reason="stands in for a GPU that torch cannot use")
def test_a_gpu_that_does_not_work(tfga, monkeypatch, caplog):
    monkeypatch.setattr(hardware, "_working_device", hardware._working_device.__wrapped__)
    monkeypatch.setenv("TFGA_DEVICE", "auto")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert hardware.best_device().type == "cpu" and "the CPU does the work" in caplog.text
    command = "evaluate", STORED / "store", "--model", STORED / "run", "--seconds", 0.5, "--no-perceptual", "--device"
    assert "cannot use the GPU" in tfga(*command, "cuda").error and "no device" in tfga(*command, "gpu").error
    assert not tfga(*command, "CPU").error


def test_an_edited_model_is_not_given_the_weights_of_the_earlier_one(trials, tmp_path):
    train(trials, tmp_path, init=Gain(), **QUICK)
    (edited := Gain()).read.padding_mode = "reflect"
    with pytest.raises(ValueError, match=r"other settings \(model\)"):
        train(trials, tmp_path, init=edited, **QUICK)


def test_a_mixture_that_is_out_of_time_with_its_talkers_is_refused(trials):
    noise = np.random.default_rng(0).normal(0, 0.1, 64_000).astype(np.float32)
    evaluate([replace(one, recorded_mixture=one.mixture() + noise) for one in trials], Gain(), perceptual=False)
    late = [replace(trial, recorded_mixture=np.roll(trial.mixture(), 800)) for trial in trials]
    for use in (lambda: evaluate(late, Gain()), lambda: train(late, init=Gain(), **QUICK)):
        with pytest.raises(ValueError, match="does not hold its talkers"):
            use()


def test_a_model_that_returns_a_pair_is_named(trials):
    (model := Gain()).register_forward_hook(lambda module, inputs, output: (output, output))
    with pytest.raises(ValueError, match="returned a tuple"):
        evaluate(trials, model)
