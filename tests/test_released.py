"""What users stored with the release at commit 91456b1, and the programs that its manual showed them."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from released_outputs import outputs, train_run

from tfga_nb import TFGANet, extract, si_sdr

RELEASED = Path(__file__).parent / "released"
STORED = RELEASED / "stored"


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    monkeypatch.setattr("tfga_nb.base.hardware.gains_from_bf16", lambda device: False)


def test_every_stored_format_gives_what_it_gave():
    now, then = outputs(STORED), np.load(STORED / "outputs.npz")
    assert set(now) == set(then)
    for name, value in now.items():
        np.testing.assert_allclose(value, then[name], rtol=0, atol=1e-3 * np.abs(then[name]).max(), err_msg=name)


def test_the_same_call_takes_up_a_released_run(tmp_path):
    resumed = train_run(STORED, shutil.copytree(STORED / "run", tmp_path / "run"))
    torch.testing.assert_close(resumed.state_dict(), TFGANet.from_pretrained(STORED / "run").state_dict())


@pytest.mark.parametrize("page", ["python", "following", "attention"])
def test_the_released_manuals_python(page):
    runpy.run_path(RELEASED / "examples" / f"{page}.py")


def test_the_released_program_without_torch():
    attended_talker = runpy.run_path(RELEASED / "examples" / "onnx_without_torch.py")["attended_talker"]
    model, rng = TFGANet.from_pretrained(STORED / "paper"), np.random.default_rng(0)
    mixture, eeg = rng.standard_normal(8_000), rng.standard_normal((16, 128))
    heard = attended_talker(STORED / "paper.onnx", mixture, eeg, model.recipe.montage.names)
    assert si_sdr(heard, extract(mixture, eeg, model, audio_rate_hz=8_000, eeg_rate_hz=128)) > 50


@pytest.mark.parametrize(
    ("module", "names"),
    {
        "linear_decoder": "LinearDecoder",
        "neural_decoder": "NeuralDecoder pretrain",
        "speech_features": "speech_features",
        "rules": "WD PBD EBD HMM OfflineHMM",
        "sgad": "SGAD fit_sgad",
        "switch_metrics": "switch_scores",
    }.items(),
)
def test_the_import_paths_that_the_released_manual_names(module, names):
    exec(f"from tfga_nb.attention.{module} import {names.replace(' ', ', ')}", {})
