"""Models that users bring: a plain module, a subclass of TFGANet, and an EEG encoder."""

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch.loggers import CSVLogger
from torch import nn
from torch.testing import assert_close

from tfga_nb import TFGANet, evaluate, export, extract, load_weights, si_sdr, train
from tfga_nb.evaluation.cross_validation import cross_validate
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.splits import make_splits
from tfga_nb.recordings.table import write_table

QUICK = {"steps": 2, "batch_seconds": 2, "segment_seconds": (1,)}
RATES = {"audio_rate_hz": 16_000, "eeg_rate_hz": 128}


class Gain(nn.Module):
    def __init__(self):
        super().__init__()
        self.read = nn.Conv1d(64, 1, 5, padding=2)

    def forward(self, mixture, eeg):
        return mixture * nn.functional.interpolate(self.read(eeg), mixture.shape[-1], mode="linear")[:, 0].sigmoid()


class Echoing(TFGANet):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.echo = nn.Parameter(torch.tensor(0.5))

    def forward(self, mixture, eeg):
        return super().forward(mixture, eeg) + self.echo * mixture


@pytest.fixture(scope="module")
def trials(speech):
    return list(simulate_trials(speech, listeners=2, trials=3, seconds=4))


def test_a_plain_module_is_trained_kept_scored_and_used(trials, tmp_path, tfga):
    model = Gain()
    before = model.read.weight.clone()
    assert train(trials, tmp_path, init=model, **QUICK) is model and not torch.equal(model.read.weight, before)
    result = evaluate(trials, model, perceptual=False)
    tested = {(trial.listener, trial.name) for trial in make_splits(trials)[0].test}
    assert set(zip(result.scores["listener"], result.scores["trial"], strict=True)) == tested
    assert set(result.summary()["controls"]) == {"other_moment", "other_listener"}
    again = load_weights(Gain(), tmp_path)
    pd.testing.assert_frame_equal(evaluate(trials, again, perceptual=False).scores, result.scores)
    export(again, tmp_path / "gain.onnx")
    heard = [extract(trials[0].mixture(), trials[0].eeg, one, **RATES) for one in (again, tmp_path / "gain.onnx")]
    assert si_sdr(*heard) > 30
    assert "holds a model of your own" in tfga("evaluate", tmp_path, "--model", tmp_path).error
    with pytest.raises(ValueError, match="do not fit this Linear"):
        load_weights(nn.Linear(1, 1), tmp_path)


def test_a_module_without_weights_is_scored_and_left_as_it_was(trials):
    class Untouched(nn.Module):
        def forward(self, mixture, eeg):
            return mixture

    model = Untouched()
    np.testing.assert_allclose(evaluate(trials, model, perceptual=False).scores["si_sdr_improvement"], 0, atol=1e-5)
    assert model.training and not hasattr(model, "recipe")
    with pytest.raises(ValueError, match="no weights"):
        train(trials, init=model, **QUICK)


@pytest.mark.parametrize("use", [lambda data, model: train(data, init=model, **QUICK), evaluate])
def test_an_output_of_another_shape_is_named(trials, use):
    model = Gain()
    model.register_forward_hook(lambda module, inputs, output: output[:, None])
    with pytest.raises(ValueError, match="must return that shape"):
        use(trials, model)


def test_a_subclass_keeps_its_own_forward_on_any_cap_and_is_never_loaded_as_a_plain_one(speech, tmp_path, demo_model):
    trials = list(simulate_trials(speech, listeners=1, trials=3, seconds=2, montage="biosemi16"))
    model = Echoing.from_pretrained("demo")
    assert_close(model.separator.state_dict(), demo_model.separator.state_dict())
    assert train(trials, tmp_path, init=model, **QUICK) is model and model.echo != 0.5
    assert Echoing.from_pretrained(tmp_path).echo == model.echo
    with pytest.raises(ValueError, match="holds a Echoing"):
        evaluate(trials, tmp_path)


def test_frozen_weights_stay_frozen(trials):
    model = TFGANet.from_preset("small", blocks=1)
    before = [weight.clone() for weight in model.eeg_encoder.requires_grad_(False).parameters()]
    train(trials, init=model, **QUICK)
    assert_close(list(model.eeg_encoder.parameters()), before, rtol=0, atol=0)
    assert model.codec.analysis.requires_grad and not any(one.requires_grad for one in model.eeg_encoder.parameters())


def test_no_fold_starts_from_the_weights_of_another(trials, tmp_path):
    model = Gain()
    cross_validate(trials, tmp_path, "loso", init=model, **QUICK)
    alone = train(trials, init=model, protocol="loso", fold=1, **QUICK)
    assert_close(load_weights(Gain(), tmp_path / "fold1").state_dict(), alone.state_dict())


@pytest.mark.parametrize("features", [3, 8])
def test_demo_with_another_encoder_keeps_its_audio_weights(trials, tmp_path, demo_model, features):
    encoder = nn.Conv1d(64, features, 9)
    before, model = encoder.weight.clone(), TFGANet.from_pretrained("demo", eeg_encoder=encoder)
    assert model.eeg_encoder is encoder and torch.equal(encoder.weight, before)
    for part in ("codec", "speech_norm", "fusion.speech", "separator", "mask_head"):
        assert_close(model.get_submodule(part).state_dict(), demo_model.get_submodule(part).state_dict())
    train(trials, tmp_path, init=model, **QUICK)
    assert_close(TFGANet.from_pretrained(tmp_path, nn.Conv1d(64, features, 9)).state_dict(), model.state_dict())


def test_a_logger_receives_the_history(trials, tmp_path):
    logger = CSVLogger(tmp_path, "log")
    train(trials, tmp_path, init=Gain(), logger=logger, **{**QUICK, "steps": 5, "steps_per_round": 2})
    history, logged = pd.read_csv(tmp_path / "history.csv"), pd.read_csv(f"{logger.log_dir}/metrics.csv")
    assert history["step"].tolist() == [2, 4, 5]
    pd.testing.assert_frame_equal(logged[history.columns], history)


def test_a_logger_tells_the_two_stages_apart(trials, tmp_path):
    train(trials, logger=(logger := CSVLogger(tmp_path)), two_stage=True, **QUICK)
    assert pd.read_csv(f"{logger.log_dir}/metrics.csv")[["encoder/loss", "loss"]].count().tolist() == [1, 1]


def test_tensorboard(tfga, trials, tmp_path):
    write_table(trials, tmp_path)
    assert not tfga("train", tmp_path, "--out", tmp_path / "run", "--steps", 1, "--tensorboard").error
    [events] = tmp_path.glob("run/tensorboard/events.*")
    assert events.read_bytes().count(b"validation") == 1
