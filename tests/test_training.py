import json
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
import torch

from tfga_nb import TFGANet, evaluate, load_trials, train
from tfga_nb.base.cluster import processes
from tfga_nb.base.fit import FitSchedule
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.splits import make_splits
from tfga_nb.recordings.store import prepare
from tfga_nb.recordings.table import read_table, write_table
from tfga_nb.training.extractor import ExtractorTraining
from tfga_nb.training.train import default_plan

# Run where the libraries that read and clean files cannot be imported, as on a bare cluster.
TRAINING_PROGRAM = """
import sys
sys.modules.update(dict.fromkeys(["mne", "soundfile", "soxr", "pesq", "pystoi"]))
from tfga_nb import train
from tfga_nb.base.fit import FitSchedule
from tfga_nb.training.extractor import ExtractorTraining
plan = ExtractorTraining(FitSchedule(steps=16, steps_per_round=2, optimizer="muon"), 2, (1,))
train(sys.argv[1], sys.argv[2], plan=plan)
"""


@pytest.fixture(scope="module")
def store(speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_table(simulate_trials(speech, listeners=2, trials=3, seconds=8), folder)
    prepare(read_table(folder), folder / "store", workers=1)
    return folder / "store"


def test_a_killed_run_resumes_to_the_same_weights(store, tmp_path):
    def command(name):
        return [sys.executable, "-c", TRAINING_PROGRAM, store, tmp_path / name]

    subprocess.run(command("unbroken"), check=True)
    with subprocess.Popen(command("killed")) as process:
        while not (tmp_path / "killed" / "history.csv").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
    assert pd.read_csv(tmp_path / "killed" / "history.csv")["step"].max() < 16
    subprocess.run(command("killed"), check=True)
    unbroken, resumed = (torch.load(tmp_path / name / "last.ckpt") for name in ("unbroken", "killed"))
    for weights in ("state_dict", "best"):
        torch.testing.assert_close(resumed[weights], unbroken[weights], rtol=0, atol=0)


def test_simulate_train_evaluate(tfga, tmp_path):
    data, run = tmp_path / "data", tmp_path / "run"
    assert not tfga("simulate", data, "--listeners", 2, "--trials", 4, "--seconds", 8, "--paired").error
    assert not tfga("train", data, "--out", run, "--minutes", 0.01).error
    summary = json.loads(tfga("evaluate", data, "--model", run, "--json").out)
    assert summary["segments"] == 2 * len(make_splits(load_trials(data))[0].test)
    assert summary["data"] == "simulated EEG" and "no evidence" in summary["verdict"]
    assert "other settings" in tfga("train", data, "--out", run, "--steps", 1).error


def test_test_data_never_touch_the_weights(store):
    trials, plan = load_trials(store), ExtractorTraining(FitSchedule(steps=2), 2, (1,))
    before = train(trials, plan=plan).state_dict()
    for trial in make_splits(trials)[0].test:
        trial.eeg[:] *= -3
    torch.testing.assert_close(train(trials, plan=plan).state_dict(), before, rtol=0, atol=0)


def test_a_finished_model_is_not_trained_over(store, tmp_path, demo_model):
    demo_model.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="already holds a model"):
        train(store, tmp_path, steps=1)


def test_cross_validation_scores_every_trial_once(tfga, store, tmp_path):
    result = tfga("train", store, "--out", tmp_path, "--fold", "all", "--protocol", "loso", "--steps", 1)
    assert "over trials" in result.out
    scores = pd.read_csv(tmp_path / "scores.csv").query("eeg == 'own'")
    assert scores.groupby(["listener", "trial"]).size().tolist() == [2] * 6


def test_fine_tuning_on_another_cap_keeps_the_audio_weights(speech, demo_model, caplog):
    trials = list(simulate_trials(speech, listeners=1, trials=3, seconds=4, montage="biosemi32"))
    with caplog.at_level("INFO", "tfga_nb"):
        model = train(trials, init="demo", plan=ExtractorTraining(FitSchedule(steps=1, learning_rate=0), 2, (1,)))
    torch.testing.assert_close(model.separator.state_dict(), demo_model.separator.state_dict())
    assert "time_graph.adjacency" in caplog.text and len(model.recipe.montage.names) == 32
    with pytest.raises(ValueError, match="used every one"):
        evaluate(make_splits(trials)[0].train, model)


def test_the_papers_plan(store, tmp_path):
    trials = load_trials(store)
    schedule = default_plan("paper", trials).schedule
    assert schedule.steps == 60 * 24
    assert [schedule.rate_at(epoch / 60) for epoch in (0, 19.9, 20.1, 59.9)] == [1e-4, 1e-4, 5e-5, 2.5e-5]
    train(
        trials,
        tmp_path,
        "paper",
        plan=ExtractorTraining(FitSchedule(steps=1), 0.5, (0.5,), 0, 0, 0, learn_filters=True),
    )
    assert TFGANet.from_pretrained(tmp_path).sizes.stack.blocks == 6


def test_two_processes_train_and_score_as_one_with_both_batches(store, tmp_path):
    (program := tmp_path / "shared.py").write_text(TRAINING_PROGRAM.replace("plan=plan", "plan=plan, devices=2"))
    subprocess.run([sys.executable, program, store, tmp_path / "two"], check=True, timeout=300)
    plan = ExtractorTraining(FitSchedule(steps=16, steps_per_round=2, optimizer="muon"), 2, (1,))
    train(store, tmp_path / "one", plan=plan, accumulate_grad_batches=2)
    one, two = (torch.load(tmp_path / name / "last.ckpt")["state_dict"] for name in ("one", "two"))
    for name in one:
        if "running_" not in name and "num_batches" not in name:  # batch norm's averages follow one process
            torch.testing.assert_close(two[name], one[name], atol=1e-4, rtol=0)
    one, two = (evaluate(store, tmp_path / name, perceptual=False).scores["si_sdr"] for name in ("one", "two"))
    assert (one - two).abs().max() < 0.1


def test_two_stage_training_leaves_the_encoder_as_the_first_stage_made_it(tfga, store, tmp_path):
    assert not tfga("train", store, "--out", tmp_path, "--steps", 2, "--two-stage").error
    first_stage = torch.load(tmp_path / "encoder" / "last.ckpt")["best"]
    torch.testing.assert_close(TFGANet.from_pretrained(tmp_path).eeg_encoder.state_dict(), first_stage)


def test_experiments_share_their_runs_and_go_on(tfga, tmp_path):
    options = "--out", tmp_path, "--steps", 1, "--seeds", 1, "--listeners", 1
    assert "MossFormer2" in tfga("reproduce", "violin", *options).out
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*/last.ckpt")}
    assert "depth 7" in tfga("reproduce", "layers", *options).out
    assert len(finished) == 3 and len(list(tmp_path.glob("runs/*"))) == 3 + 6
    assert all(path.stat().st_mtime_ns == time for path, time in finished.items())
    assert {"model", "data", "seed", "steps"} <= set(pd.read_csv(tmp_path / "layers.csv"))
    assert (tmp_path / "violin.png").exists()


@pytest.mark.parametrize(("devices", "count"), [(2, 6), ("2", 6), ([0, 3], 6), ("1,", 3), ("auto", 3), (-1, 3)])
def test_processes_are_counted_for_each_of_lightnings_spellings(devices, count):
    assert processes({"devices": devices, "num_nodes": 3, "accelerator": "cpu"}) == count
