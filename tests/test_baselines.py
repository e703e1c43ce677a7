import pytest
import torch

from tfga_nb import TFGANet
from tfga_nb.extraction.baselines import signal_weights
from tfga_nb.extraction.parts import SEPARATORS
from tfga_nb.extraction.sizes import StackSizes

SIZES = {
    "tcn": StackSizes(width=32, blocks=6, chunk=32, memory_width=64),
    "dprnn": StackSizes(width=32, blocks=2, chunk=40, memory_width=32),
    "mossformer2": StackSizes(width=32, blocks=2, key_size=32, chunk=128, memory_width=32, dropout=0),
}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", SEPARATORS)
def test_a_separator_keeps_its_frames_in_place(name):
    frames = torch.randn(4, 401, 32, requires_grad=True)
    output = SEPARATORS[name](SIZES[name])(frames)
    output[:, 200].square().sum().backward()
    assert output.shape == frames.shape and frames.grad.norm(dim=(0, 2)).argmax() == 200


def test_cross_attention_pairs_signals_that_rise_and_fall_together():
    keys = torch.randn(1, 200, 8)
    weights = signal_weights(0.3 * keys.flip(-1) + 0.7 * torch.randn(1, 200, 8), keys)[0]
    assert weights.argmax(dim=1).tolist() == list(range(7, -1, -1))


@pytest.mark.parametrize(
    ("preset", "parts"),
    [
        ("neuroheed", {}),
        ("basen", {}),
        ("small", {"encoder": "transformer", "fusion": "cross-attention"}),
        ("small", {"encoder": "t-gcn", "separator": "tcn"}),
    ],
)
@torch.no_grad()
def test_the_baselines_and_blends_of_their_parts_return_the_mixtures_shape(preset, parts):
    assert TFGANet.from_preset(preset, **parts)(torch.randn(2, 2_000), torch.randn(2, 64, 16)).shape == (2, 2_000)
