import numpy as np
import pytest
import torch

from tfga_nb import LinearDecoder
from tfga_nb.attention.neural_decoder import DECODER_ENCODERS, DecoderTrial, NeuralDecoder, band_matrices, pretrain
from tfga_nb.attention.speech_features import envelope_features, mel_features, speech_features
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.signals.correlation import pearson
from tfga_nb.signals.recipe import Recipe, band_pass


def test_pearson_equals_numpys():
    pair = np.random.default_rng(0).standard_normal((2, 192))
    assert pearson(*torch.tensor(pair)).item() == pytest.approx(np.corrcoef(pair)[0, 1], abs=1e-5)


def test_at_the_quality_of_real_eeg_longer_windows_are_right_more_often(speech):
    trials = [
        (*(band_pass(signal, 128, 1, 9)[:, ::4] for signal in (trial.eeg, trial.envelopes())), trial.attended[0])
        for trial in simulate_trials(speech, tracking=0.11, listeners=1, trials=16, seconds=60)
    ]
    known, tests = trials[:8], trials[8:]
    decoder = LinearDecoder(rate_hz=32).fit([eeg for eeg, *_ in known], [pair[side] for _, pair, side in known])
    short, long = (
        np.mean([(decoder.decode(eeg, pair, seconds).margins > 0).numpy() == side for eeg, pair, side in tests])
        for seconds in (1, 10)
    )
    assert 0.52 < short < long


@pytest.mark.parametrize(("hertz", "band"), [(120, 0), (1_000, 5), (3_000, 10)])
def test_a_tone_falls_in_its_mel_band(hertz, band):
    tone = np.sin(2 * np.pi * hertz * np.arange(8_000, dtype=np.float32) / 8_000)
    assert mel_features(tone, 8_000).mean(axis=1).argmax() == band


def test_the_features_of_one_sound_are_stored_once(speech, tmp_path):
    audio = speech["cori"][:64_000]
    for _ in range(2):
        np.testing.assert_array_equal(speech_features("mel", audio, 16_000, tmp_path), mel_features(audio, 16_000))
    assert len(list(tmp_path.iterdir())) == 1


def test_an_alpha_wave_passes_the_alpha_band_alone():
    wave = torch.cos(2 * torch.pi * 10 * (torch.arange(128) + 0.5) / 128)
    spreads = (wave @ band_matrices(128)).std(dim=1, correction=0)
    torch.testing.assert_close(spreads, torch.tensor([0, 0, 0.5**0.5, 0, 0]))


@pytest.fixture(scope="module")
def trials(listening):
    features = (np.stack([envelope_features(voice, 16_000) for voice in trial.talkers]) for trial in listening)
    return [DecoderTrial(trial.prepared(Recipe()).eeg, next(features), trial.attended) for trial in listening]


@pytest.mark.parametrize("encoder", DECODER_ENCODERS)
def test_a_neural_decoder_learns_the_talker_and_favours_no_place(trials, encoder):
    torch.manual_seed(0)
    decoder, test = NeuralDecoder(encoder, channels=64, rate_hz=128, speech_features=1), trials[4]
    pretrain(decoder, trials[:3], trials[3:4], epochs=4, batch=24)
    margins, embeddings = decoder.decode(test.eeg, test.streams)
    assert embeddings.shape == (119, 64)
    assert np.mean((margins > 0).numpy() == test.attended[127::64]) > 0.6
    torch.testing.assert_close(decoder.decode(test.eeg, test.streams[::-1].copy()).margins, -margins)
