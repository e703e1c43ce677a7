import json
import subprocess
import sys

import pytest
import reference
import torch

from tfga_nb import TFGANet, si_sdr
from tfga_nb.extraction.graph import GraphConvolution


def inputs(model, seconds, batch=2):
    torch.manual_seed(1)
    eeg = torch.randn(batch, len(model.recipe.montage.names), max(round(seconds * model.recipe.rate_hz), 1))
    return torch.randn(batch, round(seconds * model.audio_rate_hz)), eeg


def build(*arguments, **options):
    torch.manual_seed(0)
    return TFGANet.from_preset(*arguments, **options)


def relative_error(ours, theirs):
    return float((ours - theirs).detach().norm() / theirs.detach().norm())


@pytest.mark.skipif(not reference.FOLDER.is_dir(), reason="needs the makers' MossFormer2: run `make reference`")
@pytest.mark.parametrize(("batch", "frames"), [(1, 599), (3, 256), (2, 40)])
def test_stack_matches_its_makers_code(batch, frames):
    torch.manual_seed(0)
    theirs = reference.reference_stack().eval()
    for name, weight in theirs.named_parameters():
        if weight.requires_grad:  # moved off their starting values, so that every gain and offset counts
            weight.data += (0.5 if "qk_offset" in name else 0.03) * torch.randn_like(weight)
    ours, x = reference.our_stack_like(theirs).eval(), torch.randn(batch, frames, 128, requires_grad=True)
    outputs = [stack(x) for stack in (ours, theirs)]
    assert relative_error(*outputs) < 1e-4
    assert relative_error(*(torch.autograd.grad(output.square().sum(), x)[0] for output in outputs)) < 1e-2
    with torch.inference_mode():
        assert relative_error(ours(x), outputs[1]) < 1e-4


@pytest.mark.parametrize("preset", ["small", "paper"])
def test_every_parameter_gets_a_gradient(preset):
    model = build(preset)
    mixture, eeg = inputs(model, 0.5)
    si_sdr(model(mixture, eeg), mixture + torch.randn_like(mixture)).sum().backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None or not weight.grad.any()] == []
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize("graph", ["time_graph", "band_graph"])
@pytest.mark.parametrize("source", ["paper", "demo"])
@torch.no_grad()
def test_the_electrode_graph_changes_the_output(source, graph):
    model = TFGANet.from_pretrained(source) if source == "demo" else build(source).eval()
    mixture, eeg = inputs(model, 0.5)
    before, layer, order = model(mixture, eeg), getattr(model.eeg_encoder, graph), torch.randperm(64)
    assert torch.equal(model(mixture, eeg), before)
    layer.adjacency.copy_(layer.adjacency[order][:, order])
    assert relative_error(model(mixture, eeg), before) > 1e-5


def test_a_learned_graph_stays_symmetric_and_non_negative():
    mixing = GraphConvolution(torch.randn(8, 8), features=2).mixing()
    torch.testing.assert_close(mixing, mixing.T)
    assert mixing.min() >= 0


def test_presets_differ_in_sizes_only():
    small, paper = (build(name, blocks=2) for name in ("small", "paper"))
    assert [(name, type(part)) for name, part in small.named_modules()] == [
        (name, type(part)) for name, part in paper.named_modules()
    ]


@pytest.mark.parametrize("preset", ["small", "paper"])
@pytest.mark.parametrize(
    ("montage", "audio_rate_hz", "eeg_rate_hz", "seconds", "batch"),
    [("biosemi64", 16_000, 128, 0.002, 1), ("biosemi128", 44_100, 128, 0.31, 3), ("biosemi32", 8_000, 64, 1.77, 1)],
)
@torch.no_grad()
def test_any_length_batch_rate_and_montage(preset, montage, audio_rate_hz, eeg_rate_hz, seconds, batch):
    model = build(preset, montage, audio_rate_hz, eeg_rate_hz, blocks=1).eval()
    mixture, eeg = inputs(model, seconds, batch)
    estimate = model(mixture, eeg)
    assert estimate.shape == mixture.shape
    torch.testing.assert_close(model(mixture[-1], eeg[-1]), estimate[-1], atol=1e-4, rtol=1e-3)


def test_mixed_precision_agrees_and_has_gradients():
    model = TFGANet.from_pretrained("demo")
    mixture, eeg = inputs(model, 1, batch=1)
    with torch.autocast("cpu", torch.bfloat16):
        estimate = model(mixture, eeg)
    estimate.square().sum().backward()
    assert si_sdr(estimate, model(mixture, eeg)) > 20
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 99}, "upgrade"), ({"sizes": {}}, "do not fit"), ({"format": "x"}, "holds a x")]
)
def test_a_damaged_or_newer_model_is_refused(tmp_path, demo_model, change, message):
    demo_model.save_pretrained(tmp_path)
    settings = tmp_path / "config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        TFGANet.from_pretrained(tmp_path)


def test_importing_the_package_and_the_command_line_loads_nothing_heavy():
    program = "import sys, tfga_nb.cli.main; sys.exit(bool({'torch', 'numpy', 'mne'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
