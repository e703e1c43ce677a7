import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from tfga_nb import SGAD, LinearDecoder, Separator, TFGANet, export, extract, follow, si_sdr
from tfga_nb.attention.neural_decoder import NeuralDecoder
from tfga_nb.signals.recipe import Recipe

RATES = {"audio_rate_hz": 16_000, "eeg_rate_hz": 128}
WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "tfga_nb", "scipy"]))
{program}
given = np.load("given.npz")
np.save("heard.npy", attended_talker("model.onnx", given["mixture"], given["eeg"], list(given["names"])))
"""


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    monkeypatch.setattr("tfga_nb.base.hardware.gains_from_bf16", lambda device: False)


def run(path, **inputs):
    return onnxruntime.InferenceSession(path).run(None, {name: np.float32(value) for name, value in inputs.items()})


def metadata(path):
    entries = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    return {key: json.loads(text) for key, text in entries.items()}


@torch.no_grad()
def assert_agrees_at_other_sizes(path, model):
    session, channels = onnxruntime.InferenceSession(path), len(model.recipe.montage.names)
    torch.manual_seed(0)
    for batch, seconds in [(1, 0.1), (4, 0.32), (1, 1.0), (1, 9.37)]:
        mixture, eeg = torch.randn(batch, round(16_000 * seconds)), torch.randn(batch, channels, round(128 * seconds))
        [estimate] = session.run(["estimate"], {"mixture": mixture.numpy(), "eeg": eeg.numpy()})
        assert si_sdr(estimate, model(mixture, eeg)).min() > 60
    silence = {"mixture": np.zeros((1, 16_000), np.float32), "eeg": np.zeros((1, channels, 128), np.float32)}
    np.testing.assert_array_equal(session.run(["estimate"], silence)[0], 0)


def test_demo_in_extract_and_in_the_manuals_program(tfga, tmp_path, demo_model, switching):
    path, mixture, eeg = tmp_path / "model.onnx", switching.mixture()[:208_000], switching.eeg[:, :1_664]
    assert "agrees with torch" in tfga("export", "--model", "demo", "-o", path).out
    assert_agrees_at_other_sizes(path, demo_model)
    assert metadata(path)["channel_names"] == list(switching.channel_names)
    assert sys.prefix.encode() not in path.read_bytes() and str(Path.cwd()).encode() not in path.read_bytes()
    expected = extract(mixture, eeg, demo_model, **RATES)
    assert si_sdr(extract(mixture, eeg, path, **RATES), expected) > 60

    page = (Path(__file__).parent.parent / "docs" / "onnx.md").read_text(encoding="utf-8")
    program = WITHOUT_TORCH.format(program=re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    np.savez(tmp_path / "given.npz", mixture=mixture, eeg=eeg[::-1], names=switching.channel_names[::-1])
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "heard.npy"), expected, atol=1e-3)

    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(ValueError, match="damaged"):
        extract(mixture, eeg, path, **RATES)


def test_the_papers_model_at_128_channels(tmp_path):
    torch.manual_seed(0)
    model = TFGANet.from_preset("paper", "biosemi128", blocks=1)
    export(model, tmp_path / "paper.onnx")
    assert model.training
    assert_agrees_at_other_sizes(tmp_path / "paper.onnx", model.eval())


def test_follow_with_an_exported_separator_and_decoder(tfga, tmp_path, decoder, switching):
    torch.manual_seed(0)
    separator = Separator.from_pretrained()
    separator.separator.stack = separator.separator.stack[:2]  # quicker to export, and the same operations
    export(separator, tmp_path / "separator.onnx")
    decoder.save(tmp_path / "S1")
    assert not tfga("export", "--model", tmp_path / "S1", "-o", tmp_path / "S1.onnx").error
    inputs = switching.mixture()[:320_000], switching.eeg
    for options in ({"live": True}, {"rule": "sgad"}):
        exported = follow(*inputs, tmp_path / "S1.onnx", separator=tmp_path / "separator.onnx", **options, **RATES)
        assert si_sdr(exported.audio, follow(*inputs, decoder, separator=separator, **options, **RATES).audio) > 60
    with pytest.raises(ValueError, match="holds a two-output separator"):
        extract(*inputs, tmp_path / "separator.onnx", **RATES)


def test_the_linear_decoder(tmp_path):
    eeg = np.random.default_rng(0).standard_normal((64, 700))
    eeg -= eeg.mean(axis=1, keepdims=True)
    linear = LinearDecoder(64).fit([eeg], [np.roll(eeg[3], -5)])
    export(linear, tmp_path / "linear.onnx", recipe=Recipe())
    assert si_sdr(run(tmp_path / "linear.onnx", eeg=eeg[None])[0][0], linear.reconstruct(eeg)) > 60
    assert metadata(tmp_path / "linear.onnx")["eeg_rate_hz"] == 64


@pytest.mark.parametrize("encoder", ["cnnt", "fctnet"])
@torch.no_grad()
def test_the_neural_decoders(tmp_path, encoder):
    neural, eeg, streams = NeuralDecoder(encoder, 8, 128, 3).eval(), torch.randn(7, 8, 128), torch.randn(7, 2, 3, 32)
    export(neural, tmp_path / "neural.onnx")
    for ours, theirs in zip(neural(eeg, streams), run(tmp_path / "neural.onnx", eeg=eeg, streams=streams), strict=True):
        assert si_sdr(theirs.ravel(), ours.ravel()) > 60


@torch.no_grad()
def test_the_sgad_step_over_a_thousand_windows(tmp_path):
    rule, margins, embeddings = SGAD(64).eval(), torch.randn(5, 1_000), torch.randn(5, 1_000, 64)
    export(rule, tmp_path / "step.onnx")
    session, steps = onnxruntime.InferenceSession(tmp_path / "step.onnx"), []
    state = {"previous": np.zeros(5, np.float32), "cache": np.zeros((5, 14, 128), np.float32)}
    for margin, embedding in zip(margins.T.numpy(), embeddings.transpose(0, 1).numpy(), strict=True):
        *decision, state["cache"] = session.run(None, {"margin": margin, "embedding": embedding, **state})
        state["previous"] = decision[0]
        steps.append(decision)
    np.testing.assert_allclose(np.transpose(steps, (1, 2, 0)), torch.stack(rule(margins, embeddings)), atol=1e-5)


def test_what_cannot_be_exported(tfga, tmp_path):
    assert "in .onnx" in tfga("export", "--model", "demo", "-o", tmp_path / "model.wav").error
    assert "Only a listener's decoder" in tfga("export", "--model", "demo", "--sgad", "-o", tmp_path / "a.onnx").error
    assert "There is no" in tfga("export", "--model", tmp_path / "absent", "-o", tmp_path / "a.onnx").error
    assert not list(tmp_path.iterdir())
