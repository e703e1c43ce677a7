import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from loopback import confined_environment
from scipy.signal import correlate

from tfga_nb import si_sdr
from tfga_nb.closed_loop.clocks import Aligner, Chunk
from tfga_nb.closed_loop.sound_card import Headphones, Microphones, describe_device
from tfga_nb.recordings.listener import random_listener
from tfga_nb.recordings.simulate import listener_seed
from tfga_nb.signals.eeg import as_raw
from tfga_nb.signals.envelope import envelope


def aligned(seconds=30, drift=0.0, jitter=0.0, late=0.0, lost=(0, 0)):
    """Each sample of this EEG is its true time, so the result shows which moments were given."""
    aligner, rng, given, sent = Aligner(1, 250, 16_000), np.random.default_rng(0), [], 0
    for block in range(seconds * 50):
        if (due := int((block / 50 - late) * 250 * (1 + drift))) >= sent + 10:
            times, sent = np.arange(sent, due) / 250 / (1 + drift), due
            if not lost[0] < times[0] < lost[1]:
                aligner.add_eeg(Chunk(times[None], 700 + times + rng.uniform(-jitter, jitter)))
        aligner.add_audio(700 + (320 * block + np.arange(320)) / 16_000 + rng.uniform(-jitter, jitter))
        given.append(aligner.take()[0])
    return (given := np.concatenate(given)) - np.arange(len(given)) / 250


@pytest.mark.parametrize("fault", [{}, {"drift": 1e-3}, {"jitter": 0.02}, {"late": 0.6}])
def test_eeg_is_put_on_the_audios_clock(fault):
    errors = aligned(**fault)
    assert len(errors) > 29 * 250 and np.abs(errors[500:]).max() < 0.005


def test_eeg_that_never_came_is_nan_and_the_rest_keeps_its_time():
    errors = aligned(lost=(10, 14))
    assert np.isnan(errors[2_520:3_490]).all() and np.abs(errors[3_520:]).max() < 0.001


@pytest.fixture
def card(monkeypatch):
    """Stands in for sounddevice. It keeps the callbacks, for the test to call."""
    device = {"name": "Card", "index": 0, "max_input_channels": 4, "max_output_channels": 2, "default_samplerate": 48e3}
    card = SimpleNamespace(PortAudioError=RuntimeError)

    def query(name=None, kind=None):
        if name not in (None, 0):
            raise ValueError(name)
        return device if kind else [device]

    def open_stream(rate_hz, block, index, channels, *_, callback):
        card.callback = callback
        return SimpleNamespace(start=lambda: None, channels=channels)

    card.query_devices, card.InputStream, card.OutputStream = query, open_stream, open_stream
    monkeypatch.setitem(sys.modules, "sounddevice", card)
    monkeypatch.setitem(sys.modules, "pylsl", SimpleNamespace(local_clock=lambda: 50.0))
    return card


def test_microphones_are_stamped_when_they_heard(card):
    microphones = Microphones("0")
    card.callback(np.ones((384, 2), "f"), 384, SimpleNamespace(currentTime=7.02, inputBufferAdcTime=7.0), None)
    samples, times = microphones.chunks.get()
    assert samples.shape == (2, 384) and times[[0, -1]] == pytest.approx([49.98, 49.98 + 383 / 48_000])
    with pytest.raises(ValueError, match="has 0 Card"):
        describe_device("USB", "input")


def test_headphones_play_in_order_and_drop_a_lasting_backlog(card):
    headphones, block, ramp = Headphones(describe_device("default", "output"), 16_000), np.ones((128, 2), "f"), 1.0
    card.callback(block, 128, None, None)
    assert not block.any()
    lags = []
    for samples in [8_000] + [128] * 300:
        headphones.write(ramp + np.arange(samples, dtype="f"))
        card.callback(block, 128, None, None)
        assert (np.diff(block, axis=0) == 1).all()
        lags.append((ramp := ramp + samples) - 1 - block[-1, 0])
    assert lags[100] > 7_000 and lags[-1] < 200


@pytest.mark.skipif(sys.platform == "win32", reason="sends Ctrl-C as a signal")
def test_listen_follows_a_replayed_switch_and_outlasts_the_replay(tmp_path, decoder, switching):
    talkers, attended = switching.talkers[:, : 14 * 16_000], np.arange(14 * 128) >= 6 * 128
    listener = random_listener(listener_seed(1, 0))
    eeg = listener.hear(envelope(talkers, 16_000, 128), attended.astype(np.int8), 0.8, np.random.default_rng(0))
    mixture = talkers.sum(axis=0)
    soundfile.write(tmp_path / "mixture.wav", mixture, 16_000, "FLOAT")
    as_raw(eeg[::-1], 128, listener.montage.names[::-1]).save(tmp_path / "eeg_raw.fif", verbose="error")
    decoder.save(tmp_path / "decoder")
    options = {"cwd": tmp_path, "env": confined_environment(tmp_path), "stdout": subprocess.PIPE, "text": True}
    started = []

    def start(*arguments):
        started.append(subprocess.Popen([sys.executable, *arguments], **options))
        return started[-1]

    def until(words):
        assert any(words in line for line in listen.stdout), f"It ended without saying {words!r}."

    streams = "--eeg-stream", "tfga-eeg", "--audio-stream", "tfga-audio"
    replay = "-m", "tfga_nb", "replay", "mixture.wav", "eeg_raw.fif"
    watch = "import pylsl; print(pylsl.StreamInlet(pylsl.resolve_byprop('name', 'tfga-decisions')[0]).pull_sample()[0])"
    try:
        listen = start("-m", "tfga_nb", "listen", "--decoder", "decoder", *streams, "-o", "heard.wav")
        watchdog = threading.Timer(180, listen.kill)
        watchdog.start()
        until("Waiting")
        decisions, first = start("-c", watch), start(*replay)
        until("talker")
        first.kill()
        until("No audio")
        assert start(*replay).wait(120) == 0
        until("No audio")
        listen.send_signal(signal.SIGINT)
        assert listen.wait(60) == 0 and decisions.communicate(timeout=60)[0].count(",") == 1
    finally:
        watchdog.cancel()
        for process in started:
            process.kill()
            process.stdout.close()

    heard = soundfile.read(tmp_path / "heard.wav", dtype="float32")[0]
    assert np.abs(heard).max() <= np.abs(mixture).max() + 1e-6 and not list(tmp_path.glob(".partial*"))
    heard = heard[-len(mixture) :]
    lag = correlate(heard, mixture).argmax() - len(mixture) + 1
    assert 0 < lag <= 0.1 * 16_000
    for talker, passage in enumerate([slice(4 * 16_000, 6 * 16_000), slice(12 * 16_000, 13 * 16_000 + 8_000)]):
        scores = si_sdr(heard[lag:][passage], talkers[:, passage])
        assert scores[talker] > scores[1 - talker] + 6
