import numpy as np
import pandas as pd
import pytest
import torch
from mtrf import TRF

from tfga_nb import SGAD, LinearDecoder
from tfga_nb.attention import linear_decoder
from tfga_nb.attention.rules import EBD, HMM, PBD, WD
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.table import write_table
from tfga_nb.reproduce.sgad import SGADExperiment, reproduce_sgad
from tfga_nb.reproduce.sgad_real import load_listener
from tfga_nb.signals.recipe import band_pass

RULES = {"WD": WD, "PBD": PBD, "EBD": EBD, "HMM": HMM, "SGAD": SGAD, "SGAD on margins": lambda: SGAD(0)}


@pytest.fixture(params=RULES)
def rule(request):
    torch.manual_seed(0)
    return RULES[request.param]()


def stored_values(state):
    parts = () if state is None else state if isinstance(state, tuple) else (state,)
    assert not any(part.requires_grad for part in parts)
    return sum(part.untyped_storage().nbytes() for part in parts)


@pytest.mark.parametrize("length", [1, 14, 33, 200])
def test_stepping_equals_the_whole_sequence_and_state_does_not_grow(rule, length):
    margins, embeddings = torch.randn(3, length), torch.randn(3, length, 64)
    whole, state, sizes = rule(margins, embeddings), None, set()
    for index in range(length):
        decision, state = rule.step(margins[:, index], embeddings[:, index], state)
        torch.testing.assert_close(tuple(decision), tuple(values[:, index] for values in whole))
        sizes.add(stored_values(state))
    assert len(sizes) == 1


@pytest.mark.parametrize("cut", [1, 20, 32, 45])
def test_later_input_never_changes_earlier_output(rule, cut):
    margins, embeddings = torch.randn(2, 70), torch.randn(2, 70, 64)
    before = [values.clone() for values in rule(margins, embeddings)]
    margins[:, cut:], embeddings[:, cut:] = -9 * margins[:, cut:], 9
    after = rule(margins, embeddings)
    assert all(torch.equal(one[:, :cut], other[:, :cut]) for one, other in zip(before, after, strict=True))
    assert not torch.equal(before[0], after.smoothed)


def test_sgad_remembers_fifteen_windows_and_its_gate_falls_with_the_switch_probability():
    torch.manual_seed(0)
    margins = torch.randn(1, 60, requires_grad=True)
    decision = SGAD(0)(margins)
    assert torch.autograd.grad(decision.switch[0, 40], margins)[0][0].nonzero().ravel().tolist() == list(range(26, 41))
    assert (decision.gate[0, decision.switch[0].argsort()].diff() <= 0).all()
    assert decision.gate.min() >= 0.05 and decision.gate.max() <= 0.95


def test_the_linear_decoder_equals_mtrf_at_one_penalty():
    rng = np.random.default_rng(0)
    eeg = linear_decoder.centred(rng.standard_normal((6, 3_000)))
    envelope = linear_decoder.centred(np.roll(eeg[0], -3) + np.roll(eeg[4], -7) + rng.standard_normal(3_000))
    theirs = TRF(direction=-1)
    theirs.train(envelope[:, None], eeg.T, 20, 0, 0.4, 0.5 * 3_000 / 20, verbose=False)
    ours = LinearDecoder(20, penalties=[0.5]).fit([eeg], [envelope])
    np.testing.assert_allclose(ours.reconstruct(eeg), theirs.predict(response=eeg.T)[0].ravel(), atol=0.02)


def test_a_repeated_stimulus_is_never_in_two_folds(monkeypatch):
    rng, folds, moments = np.random.default_rng(0), [], linear_decoder.lagged_moments
    monkeypatch.setattr(
        linear_decoder, "lagged_moments", lambda pieces, lags: folds.append(pieces) or moments(pieces, lags)
    )
    story = np.repeat(rng.standard_normal(200), 2) * np.tile([1, -1], 200)  # every even stretch has zero mean
    LinearDecoder(10).fit([rng.standard_normal((3, n)) for n in (400, 400, 150)], [story, story, story[:150]])
    heard = [set(np.concatenate([target for _, target in pieces]).round(9)) for pieces in folds]
    assert len(folds) == 4 and sum(map(len, heard)) == len(set().union(*heard)) == 400


@pytest.mark.parametrize(
    ("eeg", "message"),
    [(np.ones((500, 4)), "channels, samples"), (np.ones((4, 500)), "not flat"), (np.full((4, 500), np.nan), "NaN")],
)
def test_bad_input_to_the_linear_decoder(eeg, message):
    with pytest.raises(ValueError, match=message):
        LinearDecoder(64).fit([eeg], [np.arange(500)])


def test_the_linear_decoder_on_real_eeg(real_data):
    correlations = []
    for file in (real_data / "eeg_listening").glob("S*.npz"):
        eeg, envelope = (band_pass(signal, 64, 1, 9) for signal in load_listener(file)[:2])
        decoder = LinearDecoder(32).fit(list(eeg[..., :2_560:2]), [envelope[:2_560:2]] * 10)
        correlations += [np.corrcoef(decoder.reconstruct(x[:, 2_560::2]), envelope[2_560::2])[0, 1] for x in eeg]
    assert np.mean(correlations) >= 0.10


def test_the_experiment_runs_on_a_folder_and_resumes(speech, tmp_path, caplog):
    write_table(simulate_trials(speech, listeners=1, trials=6, seconds=20, switch_every=8), tmp_path / "data")
    experiment = SGADExperiment(sgad_steps=2, features="mel", decoders=("linear", "fctnet"), protocols=("loso", "loao"))
    first = reproduce_sgad(tmp_path / "out", tmp_path / "data", experiment=experiment)
    assert "Skipping loso" in caplog.text and len(first) == 2 * 9
    written = {file: file.stat().st_mtime_ns for file in tmp_path.glob("out/.parts/*")}
    pd.testing.assert_frame_equal(reproduce_sgad(tmp_path / "out", tmp_path / "data", experiment=experiment), first)
    assert written == {file: file.stat().st_mtime_ns for file in tmp_path.glob("out/.parts/*")}
    assert {"model", "data", "seed"} <= set(pd.read_csv(tmp_path / "out" / "sgad.csv"))
