"""What `make gpu-check` runs. The recorded step is also tested on a CPU, where a replay is a plain call."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from tfga_nb import SGAD, Separator, TFGANet, extract, follow, si_sdr, train
from tfga_nb.base import cuda_graphs
from tfga_nb.extraction.sizes import PRESETS
from tfga_nb.recordings.loading import load_trials
from tfga_nb.recordings.placement import recipe_for
from tfga_nb.recordings.simulate import simulate_trials

GPU = torch.cuda.is_available()
needs_gpu = pytest.mark.skipif(not GPU, reason="needs a CUDA GPU")
RATES = {"audio_rate_hz": 16_000, "eeg_rate_hz": 128}


@pytest.fixture(scope="module")
def trials(speech):
    raw = list(simulate_trials(speech, listeners=1, trials=4, seconds=8))
    return load_trials(raw, recipe_for(raw[0]))


@pytest.fixture
def recordings(monkeypatch):
    """The work that was recorded."""
    recorded, record = [], cuda_graphs.record if GPU else lambda work: (work(), work)[1]
    monkeypatch.setattr("tfga_nb.base.fit.replays_steps", lambda device: True)
    monkeypatch.setattr(cuda_graphs, "record", lambda work: (record(work), recorded.append(work))[0])
    return recorded


def tiny():
    torch.manual_seed(0)
    return TFGANet.from_preset("small", blocks=1)


def trained(trials, model, out=None, **options):
    options = {
        "steps": 6,
        "steps_per_round": 3,
        "batch_seconds": 8,
        "precision": "32-true",
        "cuda_graph": True,
        **options,
    }
    return train(trials, out, init=model, **options)


def agreement(first, second, start):
    """In dB, of what two runs changed in the weights and statistics."""
    changes = [
        torch.cat([(value - start[name]).flatten() for name, value in one.state_dict().items() if value.ndim])
        for one in (first, second)
    ]
    return -10 * torch.log10((changes[0] - changes[1]).square().sum() / changes[0].square().sum())


@pytest.mark.parametrize("accumulated", [1, 2])
def test_recorded_steps_learn_what_plain_steps_learn(trials, recordings, accumulated):
    plain = trained(trials, tiny(), cuda_graph=False, accumulate_grad_batches=accumulated)
    assert not recordings
    recorded = trained(trials, tiny(), accumulate_grad_batches=accumulated)
    assert len(recordings) == 2  # short segments at first, then long ones
    assert agreement(plain, recorded, tiny().state_dict()) > 20
    assert plain.eeg_encoder.norm.num_batches_tracked == recorded.eeg_encoder.norm.num_batches_tracked


def test_a_recorded_run_resumes(trials, recordings, tmp_path):
    from lightning import Callback

    class Stop(Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 4:
                raise InterruptedError

    with pytest.raises(InterruptedError):
        trained(trials, tiny(), tmp_path, callbacks=[Stop()])
    assert agreement(trained(trials, tiny(), tmp_path), trained(trials, tiny()), tiny().state_dict()) > 20


def test_a_step_that_cannot_be_recorded_is_taken_plainly(trials, recordings, monkeypatch, caplog):
    class Waits(torch.nn.Identity):
        def forward(self, x):
            return x / max(float(x.detach().std()), 1e-3)

    def refuse(work):
        raise RuntimeError("no graphs here")

    if not GPU:
        monkeypatch.setattr(cuda_graphs, "record", refuse)
    start = tiny()
    start.speech_norm = Waits()
    fallen_back, plain = (trained(trials, deepcopy(start), cuda_graph=choice) for choice in (True, False))
    assert caplog.text.count("plain steps") == 1 and agreement(plain, fallen_back, start.state_dict()) > 20


@needs_gpu
def test_a_recorded_step_works_under_data_parallel(trials, recordings):
    shared = trained(trials, tiny(), strategy="ddp")
    assert recordings and agreement(trained(trials, tiny()), shared, tiny().state_dict()) > 20


@needs_gpu
@pytest.mark.parametrize("name", [*PRESETS, "separator", "sgad"])
@torch.no_grad()
def test_a_model_gives_on_cuda_what_it_gives_on_the_cpu(name):
    torch.manual_seed(0)
    mixture = 0.05 * torch.randn(2, 16_000)
    if name in PRESETS:
        model, inputs = TFGANet.from_preset(name), [mixture, torch.randn(2, 64, 128)]
    elif name == "sgad":
        model, inputs = SGAD(embedding_size=0), [0.3 * torch.randn(2, 60)]
    else:
        model, inputs = Separator.from_pretrained(), [mixture]
    here, there = model.eval()(*inputs), model.cuda()(*(one.cuda() for one in inputs))
    assert si_sdr(there[0].cpu(), here[0]).min() > 40


@needs_gpu
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_takes_recorded_steps_in_mixed_precision(trials, recordings, preset):
    torch.manual_seed(0)
    model = TFGANet.from_preset(preset)
    before = deepcopy(dict(model.named_parameters()))
    train(trials, preset=preset, init=model, steps=4, cuda_graph=True)
    moved = [not torch.equal(weight, before[name]) for name, weight in model.named_parameters()]
    assert recordings and np.mean(moved) > 0.9


@needs_gpu
def test_extract_and_follow_on_cuda_agree_with_the_cpu(decoder, switching, monkeypatch):
    heard = {}
    for device in ("cpu", "cuda"):
        monkeypatch.setenv("TFGA_DEVICE", device)
        inputs = switching.mixture()[:320_000], switching.eeg
        heard[device] = np.stack([extract(*inputs, "demo", **RATES), follow(*inputs, decoder, **RATES).audio])
    assert si_sdr(heard["cuda"], heard["cpu"]).min() > 20
