import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from tfga_nb import TFGANet, si_sdr
from tfga_nb.base.kernels import depthwise
from tfga_nb.extraction.eeg_encoder import EEGEncoder, MultiScaleConvolution
from tfga_nb.extraction.graph import GraphConvolution, electrode_graph, normalize_adjacency
from tfga_nb.extraction.mossformer2 import (
    DilatedFSMN,
    GlobalNorm,
    MaskHead,
    MossFormer2,
    RecurrentModule,
    mossformer2_stack,
)
from tfga_nb.extraction.mossformer_attention import (
    ConvUnit,
    MossFormerAttention,
    global_attention,
    local_attention,
    rotate,
)
from tfga_nb.extraction.sizes import StackSizes
from tfga_nb.extraction.speech_codec import SpeechCodec, apply_mask, band_strengths
from tfga_nb.signals.electrodes import load_montage

CAP = load_montage("biosemi64")
T7 = CAP.names.index("T7")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_the_speech_encoder_is_the_papers_convolution():
    codec, audio = SpeechCodec(filter_count=128, kernel=20), torch.randn(2, 1_000)
    both_signs = torch.cat([codec.analysis, -codec.analysis])[:, None]
    assert_close(codec.encode(audio), F.relu(F.conv1d(audio[:, None], both_signs, stride=10, padding=10)).mT)


@pytest.mark.parametrize("samples", [1, 19, 333])
def test_a_new_codec_returns_any_length_unchanged(samples):
    codec, audio = SpeechCodec(filter_count=128, kernel=20), torch.randn(2, samples)
    assert_close(codec.decode(codec.encode(audio), samples), audio)


@torch.no_grad()
def test_the_ideal_mask_separates_in_the_small_codec(speech):
    talker, other = (torch.tensor(speech[name][:40_000]) for name in ("cori", "john"))
    codec = SpeechCodec(filter_count=1024, kernel=512)
    encoded = codec.encode(talker + other)
    mask = (codec.encode(talker) / (encoded + 1e-9)).clamp(max=1)
    assert si_sdr(codec.decode(encoded * mask, len(talker)), talker) > 12


def test_the_filters_of_a_band_are_measured_and_masked_together():
    two_bands_of_two = torch.tensor([[[3.0, 1, 4, 0]]])
    assert_close(band_strengths(two_bands_of_two, 2), torch.tensor([[[5.0, 1]]]))
    assert_close(apply_mask(two_bands_of_two, torch.tensor([[[0.5, 0]]])), torch.tensor([[[1.5, 0, 2, 0]]]))


def test_an_electrode_is_linked_to_its_neighbours_and_its_mirror_image():
    linked = {CAP.names[index] for index in electrode_graph(CAP)[T7].nonzero()}
    assert {"C5", "FT7", "TP7", "T8"} <= linked and "Cz" not in linked


def test_the_normalised_graph_has_a_gain_of_one():
    assert_close(torch.linalg.eigvalsh(normalize_adjacency(electrode_graph(CAP))).abs().max(), torch.tensor(1.0))


def test_a_graph_convolution_reaches_exactly_the_linked_electrodes():
    adjacency = electrode_graph(CAP)
    layer, view = GraphConvolution(adjacency, features=4).eval(), torch.randn(1, 4, 64, 10)
    poked = view.clone()
    poked[:, :, T7] += 1
    assert torch.equal((layer(poked) - layer(view)).abs().amax(dim=(0, 1, 3)) > 1e-6, adjacency[T7] > 0)


def test_the_time_view_sees_one_electrode_and_the_next_half_second():
    view, pulse = MultiScaleConvolution(128, filters_per_scale=1, features=4).eval(), torch.zeros(1, 3, 256)
    pulse[0, 1, 128] = 1
    change = (view(pulse) - view(0 * pulse)).abs().sum(dim=1)[0]
    assert change.shape == (3, 128) and change.nonzero()[[0, -1]].tolist() == [[1, 33], [1, 64]]


@pytest.mark.parametrize(("channels", "samples"), [(64, 256), (128, 32)])
@pytest.mark.parametrize("views", ["tf", "t", "f"])
def test_the_cue_has_half_the_rate_of_the_eeg_or_one_frame_from_bands_alone(channels, samples, views):
    encoder = EEGEncoder(load_montage(f"biosemi{channels}"), 128, 1, features=4, cue_size=8, views=views)
    assert encoder(torch.randn(3, channels, samples)).shape == (3, 8, 1 if views == "f" else samples // 2)


def test_the_convolution_unit_equals_its_formula():
    unit, x = ConvUnit(6, 8, dropout=0, layer_norm=True), torch.randn(2, 20, 6)
    nn.init.normal_(unit.gain)
    nn.init.normal_(unit.offset)
    hidden = F.silu(unit.linear(F.layer_norm(x, (6,), unit.gain, unit.offset)))
    assert_close(unit(x), hidden + depthwise(hidden, unit.taps))


def test_a_rotated_match_depends_on_distance_and_not_on_place():
    query, key = torch.randn(2, 1, 32).expand(2, 50, 32)
    matches = rotate(query) @ rotate(key).T
    assert_close(matches[3, 10], matches[33, 40], atol=1e-4, rtol=0)
    assert abs(matches[3, 10] - matches[3, 20]) > 0.01


def test_local_and_global_attention_equal_their_formulas():
    queries, keys = 2 * torch.randn(2, 1, 44, 8)
    identity, same_chunk = torch.eye(44)[None], torch.arange(44)[:, None] // 16 == torch.arange(44) // 16
    local = local_attention(queries, keys, identity, chunk=16, dropout=nn.Identity())
    assert_close(local, F.relu(queries @ keys.mT / 16) ** 2 * same_chunk)
    assert_close(global_attention(queries, keys, identity), queries @ keys.mT / 44)


def test_the_first_frame_attends_to_the_last_and_to_no_other_recording():
    x = torch.randn(2, 101, 16, requires_grad=True)
    output = MossFormerAttention(width=16, key_size=32, chunk=8, dropout=0.1).eval()(x)
    output[0, 0].sum().backward()
    assert output.shape == x.shape and x.grad[0, -1].any() and not x.grad[1].any()


def test_the_memory_reaches_fifty_frames_to_each_side():
    u = torch.randn(1, 2_001, 32, requires_grad=True)
    DilatedFSMN(32, taps=39)(u)[0, 1_000].square().sum().backward()
    influence = u.grad[0].norm(dim=-1)
    assert influence[950:1_050].min() > 2 * influence[:940].median()  # instance norm leaves a floor everywhere


@pytest.mark.parametrize("frames", [1, 50, 51])
def test_the_recurrent_module_takes_any_length(frames):
    module = RecurrentModule(width=16, memory_width=32, taps=39, dropout=0.1)
    assert module(torch.randn(2, frames, 16)).shape == (2, frames, 16)


def test_the_stack_has_as_many_weights_as_its_makers():
    theirs, fixed_rotary_speeds = 3_003_688, 16
    assert sum(map(torch.numel, mossformer2_stack(StackSizes()).parameters())) == theirs - fixed_rotary_speeds


def test_global_norm_takes_one_mean_and_spread_for_a_recording():
    uneven = torch.randn(2, 50, 8) * torch.arange(50)[:, None] + 3
    assert_close(GlobalNorm(8)(uneven), F.layer_norm(uneven, (50, 8)))


@torch.no_grad()
def test_a_new_mask_is_near_one_half():
    separator = nn.Sequential(MossFormer2(StackSizes(width=32, blocks=2, chunk=64)), MaskHead(32, 100)).eval()
    mask = separator(torch.randn(1, 600, 32))
    assert mask.shape == (1, 600, 100) and mask.min() >= 0 and abs(mask.mean() - 0.5) < 0.05


def test_eeg_of_another_cap_is_refused(demo_model):
    with pytest.raises(ValueError, match="64 channels"):
        demo_model(torch.randn(2, 16_000), torch.randn(2, 32, 128))


@torch.no_grad()
def test_a_saved_model_comes_back_the_same(tmp_path):
    model, inputs = TFGANet.from_preset("small", blocks=1), (torch.randn(2, 16_000), torch.randn(2, 64, 128))
    model(*inputs)  # moves the running averages of its norms
    model.eval().save_pretrained(tmp_path)
    np.testing.assert_array_equal(TFGANet.from_pretrained(tmp_path)(*inputs), model(*inputs))


def test_any_module_can_be_the_eeg_encoder():
    model = TFGANet.from_preset("small", blocks=1, eeg_encoder=nn.Conv1d(64, 5, kernel_size=32))
    assert model(torch.randn(2, 16_000), torch.randn(2, 64, 128)).shape == (2, 16_000)
