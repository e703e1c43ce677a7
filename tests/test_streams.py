import numpy as np
import pytest
import torch

from tfga_nb import Separator, si_sdr
from tfga_nb.base.fit import FitSchedule
from tfga_nb.extraction.streams import StreamKeeper, count_swaps, separate
from tfga_nb.recordings.speech import draw_talkers
from tfga_nb.training.scenes import Scenes, SoundBank
from tfga_nb.training.separator import SceneBatches, fit_separator, in_best_order, separation_gains, snr
from tfga_nb.training.untidy import UntidyBatches

RATE_HZ = 16_000


@pytest.fixture(scope="module")
def talkers(speech):
    """Both fall silent for longer than a window."""
    pair = np.stack([np.resize(speech[name], 48 * RATE_HZ) for name in ("cori", "john")])
    pair[:, 18 * RATE_HZ : 30 * RATE_HZ] = 0
    return pair


@torch.no_grad()
def test_the_outputs_of_a_separator_made_from_an_extractor_add_up_to_the_mixture(talkers, demo_model):
    mixture = torch.tensor(talkers[:, :64_000]).sum(dim=0)
    assert si_sdr(Separator.from_extractor(demo_model).eval()(mixture[None])[0].sum(dim=0), mixture) > 10


@torch.no_grad()
def test_the_shipped_separator_gives_each_talker_an_output(talkers):
    pair = torch.tensor(talkers[:, :64_000])
    matches = si_sdr(Separator.from_pretrained()(pair.sum(dim=0, keepdim=True))[0][:, None], pair)
    assert matches.amax(dim=1).min() > 4 and matches.argmax(dim=1).sum() == 1


def test_windows_in_any_order_are_put_back_even_after_a_pause(talkers):
    keeper = StreamKeeper(RATE_HZ)
    for start, exchanged in zip(range(0, 41 * RATE_HZ, 4 * RATE_HZ), [0, 1, 1, 0, 1, 0, 1, 0, 0, 1, 0], strict=True):
        window = talkers[:, start : start + 8 * RATE_HZ]
        np.testing.assert_array_equal(keeper.order(window[::-1] if exchanged else window, start), window)


def test_separated_streams_keep_their_talkers_through_a_pause(talkers):
    streams = separate(Separator.from_pretrained(), talkers.sum(axis=0))
    assert count_swaps(streams, talkers, RATE_HZ) == 0
    assert max(si_sdr(streams, talkers).mean(), si_sdr(streams[::-1].copy(), talkers).mean()) > 5


def test_a_swap_is_counted_once(talkers):
    swapped = np.hstack([talkers[:, : 40 * RATE_HZ], talkers[::-1, 40 * RATE_HZ :]])
    assert count_swaps(swapped, talkers, RATE_HZ) == 1


def test_the_loss_takes_the_better_order():
    pair = torch.randn(3, 2, 100, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(in_best_order(pair.flip(1), pair), pair)
    assert snr(pair, pair).min() > 20 and snr(pair.flip(1), pair).max() < 0


def test_a_few_steps_improve_a_new_separator(speech, demo_model):
    torch.manual_seed(0)
    model, rng = Separator.from_extractor(demo_model).eval(), np.random.default_rng(5)
    validation = torch.tensor(np.stack([draw_talkers(speech, 48_000, rng, disguise=False) for _ in range(8)]))
    validation = validation.sum(dim=1), validation
    before, schedule = separation_gains(model, *validation).mean(), FitSchedule(6, optimizer="muon", learning_rate=2e-3)
    history = fit_separator(model, UntidyBatches(speech, seed=0, batch_seconds=8), validation, schedule)
    assert history["validation"].max() > before


def test_scenes_repeat_by_their_number_and_hold_their_talkers(speech):
    hum = [np.sin(np.arange(9_000, dtype="f"))]
    banks = (SoundBank(sounds, torch.device("cpu")) for sounds in ([voice[:80_000] for voice in speech.values()], hum))
    batches = SceneBatches(Scenes(*banks), [(24, 16_000), (2, 32_000)])
    mixtures, talkers = batches(1, 0)
    torch.testing.assert_close(batches(1, 0)[0], mixtures)
    assert not torch.equal(batches(3, 0)[0], mixtures) and batches(1, 0.9)[1].shape == (2, 2, 32_000)
    above_noise = si_sdr(mixtures, talkers.sum(dim=1))
    assert 3 < above_noise.min() < 20 and 0.2 < (above_noise > 60).float().mean() < 0.8


@torch.no_grad()
def test_added_blocks_start_by_changing_nothing(talkers):
    model, mixture = Separator.from_pretrained(), torch.tensor(talkers[:, :16_000]).sum(dim=0, keepdim=True)
    deeper = model.deepened(model.sizes.stack.blocks + 2).eval()
    assert len(deeper.separator.stack) == len(model.separator.stack) + 4
    torch.testing.assert_close(deeper(mixture), model(mixture))
