import numpy as np
import pytest
import soundfile
import soxr
import torch
from scipy import linalg, signal

from tfga_nb import Follower, follow, si_sdr
from tfga_nb.extraction.live_ears import LiveEars
from tfga_nb.extraction.separating import separate_live, separate_whole
from tfga_nb.recordings.head import at_the_ears, ear_responses
from tfga_nb.signals import demixing
from tfga_nb.signals.eeg import fit_length

RATE_HZ = 16_000
RATES = {"audio_rate_hz": RATE_HZ, "eeg_rate_hz": 128}
both_ways = pytest.mark.parametrize("separate", [separate_whole, separate_live])


@pytest.fixture(scope="module")
def women(speech):
    return np.stack([speech[name][: 12 * RATE_HZ] for name in ("cori", "ljspeech")])


@pytest.fixture(scope="module")
def couple(speech):
    return np.stack([speech[name][: 8 * RATE_HZ] for name in ("john", "ljspeech")])


def score(streams, talkers, start=0):
    streams, talkers = streams[:, start:], talkers[:, start:]
    return float(max(si_sdr(streams, talkers).mean(), si_sdr(streams[::-1].copy(), talkers).mean()))


def random_covariances(rng):
    spectra = rng.standard_normal((2, 2, 9, 5)) + 1j * rng.standard_normal((2, 2, 9, 5))
    return [demixing.as_matrices(demixing.channel_products(one).sum(axis=0)) for one in spectra]


def test_the_closed_form_gives_scipys_generalised_eigenvectors():
    first, second = random_covariances(np.random.default_rng(0))
    rows, to_talkers = demixing.best_demixing(first, second)
    for place in range(5):
        vectors = linalg.eigh(first[..., place], second[..., place])[1].conj().T
        ratios = rows[..., place] / vectors
        np.testing.assert_allclose(ratios[:, 0], ratios[:, 1], rtol=1e-8)
        expected = np.linalg.inv(vectors).mean(axis=0)[:, None] * vectors
        np.testing.assert_allclose(to_talkers[..., place], expected, atol=1e-8)


def test_causal_filters_are_the_least_squares_solution():
    rng, taps = np.random.default_rng(0), 6
    colouring = np.fft.rfft(rng.standard_normal((2, 3, 4)), demixing.DEMIXING_FRAME)
    wanted = np.fft.rfft(rng.standard_normal((2, 2, 12)), demixing.DEMIXING_FRAME)
    products = demixing.channel_products(colouring).sum(axis=0)
    work = demixing.causal_filters(wanted, products, np.zeros((2, 2, taps), np.float32), 30)
    sources = np.fft.irfft(colouring)[..., :32]
    delayed = np.stack([np.roll(sources[channel], lag, 1).ravel() for channel in (0, 1) for lag in range(taps)], 1)
    targets = np.fft.irfft(demixing.times(wanted, colouring))[..., :32].reshape(2, -1)
    expected = np.linalg.lstsq(delayed, targets.T)[0].T.reshape(2, 2, taps)
    np.testing.assert_allclose(demixing.Sliced(work).finish(), expected, atol=0.03)


def test_the_far_ear_hears_later_and_duller():
    left, right = ear_responses(90)
    assert 0.55e-3 < (left.argmax() - right.argmax()) / RATE_HZ < 0.8e-3 and left.std() < right.std() / 2


@both_ways
@pytest.mark.parametrize(("echo_seconds", "least"), [(0, 15), (0.3, 8)])
def test_like_voices_are_parted_by_place(women, separate, echo_seconds, least):
    heard = at_the_ears(women, (-40, 35), echo_seconds)
    streams, _, ways = separate(heard.sum(axis=0), RATE_HZ)
    assert score(streams, heard.mean(axis=1), 8 * RATE_HZ) > least and ways["two ears"] > 0.5


@pytest.mark.parametrize(
    ("separate", "kind"),
    [(separate_whole, kind) for kind in ("nearly the same", "one direction", "a dead channel", "opposite polarity")]
    + [(separate_live, kind) for kind in ("one direction", "opposite polarity")],
)
def test_stereo_without_places_is_as_good_as_one_microphone(couple, separate, kind):
    mixture, hiss = couple.sum(axis=0), 1e-3 * np.random.default_rng(0).standard_normal((2, couple.shape[1]), "f")
    heard = at_the_ears(couple, (30, 30)) if kind == "one direction" else couple[:, None]
    gains = {"a dead channel": [[1], [0]], "opposite polarity": [[1], [-1]]}.get(kind, [[1], [0.98]])
    ears = heard.sum(axis=0) * np.float32(gains) + hiss
    streams, _, ways = separate(ears, RATE_HZ)
    alone = separate(ears.mean(axis=0) if kind == "one direction" else mixture, RATE_HZ).streams
    assert score(streams, heard.mean(axis=1), 72_000) > score(alone, heard.mean(axis=1), 72_000) - 1
    assert ways["one microphone"] > 0.4


@both_ways
def test_silence_before_between_and_throughout(women, separate):
    heard = at_the_ears(women, (-40, 35))
    heard[..., : 2 * RATE_HZ] = heard[..., 7 * RATE_HZ : 9 * RATE_HZ] = 0
    streams = separate(heard.sum(axis=0), RATE_HZ).streams
    assert score(streams, heard.mean(axis=1), 5 * RATE_HZ) > 10
    assert not separate(np.zeros((2, 20_000), np.float32), RATE_HZ).streams.any()
    assert separate(heard.sum(axis=0)[:, 50_000:50_100], RATE_HZ).streams.shape == (2, 100)


@pytest.mark.parametrize("rate_hz", [8_000, 44_100])
def test_live_separation_at_other_rates(women, couple, rate_hz):
    heard, brief = at_the_ears(women, (-40, 35)), couple[:, : 4 * RATE_HZ]
    for audio, talkers, start, least in [
        (heard.sum(axis=0), heard.mean(axis=1), 8, 12),
        (brief.sum(axis=0), brief, 2, 4),
    ]:
        streams = separate_live(soxr.resample(audio.T, RATE_HZ, rate_hz).T, rate_hz).streams
        streams = fit_length(soxr.resample(streams.T, rate_hz, RATE_HZ).T, talkers.shape[1])
        assert score(streams, talkers, start * RATE_HZ) > least


@pytest.mark.parametrize("way", ["clean streams", "two ears", "one microphone"])
def test_each_way_is_chosen_named_and_short_in_lag(decoder, switching, way):
    seconds = 6 if way == "one microphone" else 10
    talkers, eeg = switching.talkers[:, : seconds * RATE_HZ], switching.eeg
    ears = at_the_ears(talkers, (-40, 35)).sum(axis=0)
    audio = {"clean streams": talkers, "two ears": ears, "one microphone": ears.mean(axis=0)}[way]
    assert follow(audio, eeg, decoder, **RATES).way == way

    follower = Follower(decoder)
    heard = follower.push(audio, eeg)
    assert follower.way == way
    mixture = np.atleast_2d(audio).mean(axis=0)
    lag = signal.correlate(heard[80_000:], mixture[80_000:]).argmax() - len(mixture) + 80_001
    assert lag == follower.delay_seconds * RATE_HZ <= (0.1 if way == "one microphone" else 0.02) * RATE_HZ
    assert np.abs(heard).max() <= np.abs(mixture).max()

    follower.reset()
    cuts = np.sort(np.random.default_rng(0).integers(seconds * RATE_HZ, size=60))
    blocks = zip(np.split(audio, cuts, axis=-1), np.split(eeg, -(-cuts // 125), axis=1), strict=True)
    np.testing.assert_allclose(np.concatenate([follower.push(*block) for block in blocks]), heard, atol=1e-4)


@pytest.mark.parametrize("live", [[], ["--live"]])
def test_the_command_writes_both_streams(tfga, tmp_path, women, live):
    heard = at_the_ears(women, (-40, 35))
    soundfile.write(tmp_path / "ears.flac", soxr.resample(heard.sum(axis=0).T, RATE_HZ, 22_050), 22_050)
    assert "two ears" in tfga("separate", tmp_path / "ears.flac", "-o", tmp_path / "two.wav", *live).out
    streams, rate_hz = soundfile.read(tmp_path / "two.wav", dtype="float32")
    assert (rate_hz, streams.shape) == (22_050, (12 * 22_050, 2))
    assert score(soxr.resample(streams, 22_050, RATE_HZ).T, heard.mean(axis=1), 8 * RATE_HZ) > 12
    assert "also an input" in tfga("separate", tmp_path / "ears.flac", "-o", tmp_path / "ears.flac").error


def test_any_function_can_separate(decoder, switching):
    mixture, talkers = switching.mixture(), switching.talkers
    clean = follow(talkers, switching.eeg, decoder, streams=True, **RATES).audio
    for function in (lambda _: -9 * talkers, lambda _: talkers.T, lambda _: tuple(torch.tensor(talkers))):
        assert si_sdr(follow(mixture, switching.eeg, decoder, separator=function, **RATES).audio, clean) > 40
    halves = Follower(decoder, separator=lambda audio: (audio, audio))
    assert halves.delay_seconds == 1 and halves.push(mixture[:32_000], switching.eeg[:, :256])[16_000:].any()
    with pytest.raises(ValueError, match=r"must return \(2, 960000\)"):
        follow(mixture, switching.eeg, decoder, separator=lambda audio: audio, **RATES)


def test_a_second_talker_who_starts_late_brings_no_burst(women):
    talkers = women[:, : 6 * RATE_HZ] * np.float32(np.arange(6 * RATE_HZ) // (3 * RATE_HZ) == [[0], [1]])
    ears = at_the_ears(talkers, (-40, 35)).sum(axis=0)
    assert np.abs(LiveEars(128).push(ears)).max() < 1.5 * np.abs(ears).max()


def test_a_talker_who_is_20_db_quieter_is_still_parted_by_place(women):
    heard = at_the_ears(women * np.float32([[1], [0.1]]), (-40, 35))
    assert score(separate_whole(heard.sum(axis=0), RATE_HZ).streams, heard.mean(axis=1)) > 15
    with pytest.raises(ValueError, match="channels, samples"):
        separate_whole(heard.sum(axis=0).T, RATE_HZ)
