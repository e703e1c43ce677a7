import numpy as np
import pytest

from tfga_nb.signals.audio import read_audio, resample, write_audio
from tfga_nb.signals.envelope import envelope
from tfga_nb.signals.windows import overlap_add, window_starts

TIME = np.arange(48_000) / 48_000
TWO_TONES = (np.sin(2 * np.pi * 1_000 * TIME) + np.sin(2 * np.pi * 11_000 * TIME)).astype(np.float32) / 2
NOISE = np.random.default_rng(0).standard_normal(1_000).astype(np.float32)


def test_resampling_neither_aliases_nor_delays():
    low_tone = np.sin(2 * np.pi * 1_000 * TIME[::3]) / 2
    np.testing.assert_allclose(resample(TWO_TONES, 48_000, 16_000)[200:-200], low_tone[200:-200], atol=1e-3)


def test_a_stereo_file_is_read_as_the_mean_of_its_channels(tmp_path):
    write_audio(tmp_path / "stereo.flac", np.stack([TWO_TONES, np.zeros_like(TWO_TONES)]) / 2, 48_000)
    mono, rate_hz = read_audio(tmp_path / "stereo.flac")
    assert rate_hz == 48_000
    np.testing.assert_allclose(mono, TWO_TONES / 4, atol=1e-6)


def test_a_file_that_is_not_sound_is_refused(tmp_path):
    (tmp_path / "text.flac").write_text("not sound")
    with pytest.raises(ValueError, match="Cannot read"):
        read_audio(tmp_path / "text.flac")


def test_the_envelope_is_the_compressed_amplitude_with_no_delay():
    time = np.arange(44_100) / 44_100
    amplitude = 1 + 0.5 * np.sin(2 * np.pi * 3 * time)
    measured = envelope((amplitude * np.sin(2 * np.pi * 4_096 * time)).astype(np.float32), 44_100, 128)
    assert measured.shape == (128,)
    ratio = measured / np.interp(np.arange(128) / 128, time, amplitude) ** 0.6
    np.testing.assert_allclose(ratio[1:], ratio.mean(), atol=0.01)


def test_the_envelope_grows_with_the_level_to_the_power_0_6():
    np.testing.assert_allclose(envelope(2 * NOISE, 16_000, 128), 2**0.6 * envelope(NOISE, 16_000, 128), rtol=0.01)


def unchanged(starts, length):
    return np.stack([NOISE[start : start + length] for start in starts])


@pytest.mark.parametrize("samples", [1, 99, 100, 101, 1_000])
def test_unchanged_windows_join_to_the_whole(samples):
    np.testing.assert_allclose(overlap_add(unchanged, samples, length=100, hop=50), NOISE[:samples], atol=1e-5)


def test_several_outputs_of_a_window_are_joined_apart():
    def both_signs(starts, length):
        return np.stack([unchanged(starts, length), -unchanged(starts, length)], axis=1)

    np.testing.assert_allclose(overlap_add(both_signs, 1_000, 100, 50), [NOISE, -NOISE], atol=1e-5)


def test_the_last_window_ends_with_the_recording():
    assert window_starts(260, 100, 50) == [0, 50, 100, 150, 160]
    assert window_starts(200, 100, 50) == [0, 50, 100]


def test_overlap_hides_the_steps_between_windows():
    def random_level(starts, length):
        return np.stack([np.full(length, np.random.default_rng(start).uniform(0.5, 1.5)) for start in starts])

    butted, faded = (overlap_add(random_level, 800, length=100, hop=hop) for hop in (100, 50))
    assert np.abs(np.diff(faded)).max() < 0.1 * np.abs(np.diff(butted)).max()
