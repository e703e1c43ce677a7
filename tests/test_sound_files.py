"""Sound files as recorders, phones and broken copies leave them."""

import av
import numpy as np
import pytest
import soundfile

from tfga_nb import si_sdr
from tfga_nb.listening.inputs import load_mixture
from tfga_nb.signals.audio import read_audio
from tfga_nb.signals.scores import stoi_score
from tfga_nb.signals.sound_files import audio_seconds

RATE_HZ = 48_000
TIME = np.arange(6 * RATE_HZ) / RATE_HZ  # longer than any block
SWEEP = np.round(8_000 * np.sin(2 * np.pi * (200 + 50 * TIME) * TIME)).astype(np.float32) / 2**15


def written(path, audio=SWEEP, rate_hz=RATE_HZ, **options):
    soundfile.write(path, audio.T, rate_hz, **options)
    return path


def encoded(path, codec, pictures=None, sound=True, lost=(), **options):
    with av.open(path, "w", options=options) as file:
        video = pictures and file.add_stream(pictures, 1, width=16, height=16)
        audio = sound and file.add_stream(codec, RATE_HZ, layout="mono")
        if audio:
            frame = av.AudioFrame.from_ndarray(SWEEP[None], "flt", "mono")
            frame.sample_rate, frame.pts = RATE_HZ, 0
            file.mux([one for n, one in enumerate([*audio.encode(frame), *audio.encode(None)]) if n not in lost])
        if video:
            file.mux([*video.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))), *video.encode(None)])
    return path


def test_mp3_has_no_click_anywhere(tmp_path, caplog):
    audio, rate_hz = read_audio(written(tmp_path / "a.mp3"))
    assert (len(audio), rate_hz, caplog.text) == (len(SWEEP), RATE_HZ, "")
    assert np.abs(audio - SWEEP)[2_000:-2_000].max() < 0.02


@pytest.mark.parametrize("loud_start", [True, False])
def test_mp3_without_a_length_header_is_whole_whatever_its_first_rate_suggests(tmp_path, caplog, loud_start):
    sound = SWEEP.copy()
    sound[:9_600] = loud_start * np.random.default_rng(0).uniform(-0.4, 0.4, 9_600)
    content = (path := written(tmp_path / "a.mp3", sound, bitrate_mode="VARIABLE", compression_level=0.3)).read_bytes()
    path.write_bytes(content[content.index(content[:2], content.index(b"Xing") + 160) :])
    assert len(read_audio(path)[0]) / RATE_HZ == pytest.approx(6, abs=0.06) == audio_seconds(path)
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "codec", "pictures"),
    [("a.m4a", "aac", None), ("a.m4a", "alac", None), ("a.mp4", "aac", "mpeg4"), ("a.mkv", "libopus", "mpeg4")],
)
def test_a_phones_memo_and_a_videos_sound_keep_their_time(tmp_path, caplog, name, codec, pictures):
    audio, rate_hz = read_audio(encoded(tmp_path / name, codec, pictures))
    assert rate_hz == RATE_HZ and len(audio) == pytest.approx(len(SWEEP), abs=1_024) and not caplog.text
    assert si_sdr(audio[: len(SWEEP)], SWEEP) > 25


def test_a_video_without_sound_and_a_playlist_are_refused(tmp_path):
    with pytest.raises(ValueError, match="no sound"):
        read_audio(encoded(tmp_path / "a.mp4", None, "mpeg4", sound=False))
    (tmp_path / "list.wav").write_text(f"ffconcat version 1.0\nfile {written(tmp_path / 'a.wav').name}\n")
    with pytest.raises(ValueError, match="Cannot read"):
        read_audio(tmp_path / "list.wav")


@pytest.mark.parametrize(("riff", "data"), [(0, 0), (36, 0), (2**32 - 1, 2**32 - 1), (96_036, 96_000)])
def test_a_wav_header_that_was_never_finished(tmp_path, caplog, riff, data):
    content = bytearray((path := written(tmp_path / "a.wav")).read_bytes())
    content[4:8], content[40:44] = riff.to_bytes(4, "little"), data.to_bytes(4, "little")
    path.write_bytes(content)
    np.testing.assert_array_equal(read_audio(path)[0], SWEEP)
    assert audio_seconds(path) == pytest.approx(6) and not caplog.text


def test_a_big_endian_wav_and_an_empty_file(tmp_path):
    np.testing.assert_array_equal(read_audio(written(tmp_path / "a.wav", subtype="PCM_24", endian="BIG"))[0], SWEEP)
    (tmp_path / "a.mp3").touch()
    with pytest.raises(ValueError, match="no audio"):
        read_audio(tmp_path / "a.mp3")


def test_a_tag_after_a_wav_is_not_sound(tmp_path):
    (path := written(tmp_path / "a.wav")).write_bytes(path.read_bytes() + b"ID3" + 5_000 * b"x")
    np.testing.assert_array_equal(read_audio(path)[0], SWEEP)


def test_a_flac_header_that_was_never_finished(tmp_path, caplog):
    content = bytearray((path := written(tmp_path / "a.flac")).read_bytes())
    content[21:42] = bytes([content[21] & 0xF0, *bytes(20)])
    path.write_bytes(content)
    np.testing.assert_array_equal(read_audio(path)[0], SWEEP)
    assert audio_seconds(path) == pytest.approx(6) and not caplog.text


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.ogg", "a.aiff", "a.m4a"])
def test_a_copy_that_broke_off_says_so(tmp_path, caplog, name):
    path = encoded(tmp_path / name, "aac", movflags="faststart") if "m4a" in name else written(tmp_path / name)
    whole = read_audio(path)[0]
    assert not caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    left = read_audio(path)[0]
    assert RATE_HZ < len(left) < 5 * RATE_HZ and "cut short" in caplog.text
    np.testing.assert_array_equal(left[:RATE_HZ], whole[:RATE_HZ])


@pytest.mark.parametrize("stop", [None, -40_000])
def test_a_flac_that_lost_its_end_or_its_middle_is_refused(tmp_path, stop):
    content = bytearray((path := written(tmp_path / "a.flac")).read_bytes())
    del content[-41_000:stop]
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged, cut short"):
        read_audio(path)


def test_sound_that_a_video_dropped_does_not_move_the_rest(tmp_path, caplog):
    audio = read_audio(encoded(tmp_path / "a.mkv", "aac", lost=range(99, 105)))[0]
    whole = read_audio(encoded(tmp_path / "b.mkv", "aac"))[0]
    assert len(audio) == pytest.approx(len(whole), abs=RATE_HZ / 1_000)  # the container counts in milliseconds
    assert "lacks 0.13 s at 2.1 s" in caplog.text


def test_opposite_polarity_does_not_cancel_and_two_talkers_are_averaged(tmp_path):
    for right, expected in [(-SWEEP / 2, 0.75 * SWEEP), (SWEEP[::-1], (SWEEP + SWEEP[::-1]) / 2)]:
        path = written(tmp_path / "a.wav", stereo := np.stack([SWEEP, right]), subtype="FLOAT")
        for mono in (read_audio(path)[0], load_mixture(stereo.T, RATE_HZ)[0]):
            np.testing.assert_allclose(mono, expected, atol=1e-7)
        np.testing.assert_array_equal(read_audio(path, mono=False)[0], stereo)


@pytest.mark.parametrize(
    ("kind", "values"), [("u1", [0, 128, 192]), ("u2", [0, 32_768, 49_152]), ("i1", [-128, 0, 64])]
)
def test_whole_numbers_are_scaled_about_their_silence(kind, values):
    assert load_mixture(np.array(values, kind), 8_000)[0].tolist() == [-1, 0, 0.5]


def test_an_envelope_is_not_taken_for_sound(tmp_path):
    for envelope, rate_hz in [(SWEEP[:1_280], 128), (np.abs(SWEEP), RATE_HZ)]:
        with pytest.raises(ValueError, match="envelope"):
            read_audio(written(tmp_path / "a.wav", envelope, rate_hz))
    with pytest.raises(ValueError, match="128 Hz"):
        load_mixture(SWEEP, 128)


def test_estoi_leaves_the_callers_random_numbers_alone():
    before = np.random.get_state()  # noqa: NPY002
    stoi_score(SWEEP[:RATE_HZ], SWEEP[:RATE_HZ], RATE_HZ, extended=True)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
