import mne
import numpy as np
import pytest

from tfga_nb.signals.eeg import Alignment, find_markers, marker_seconds, open_eeg, read_eeg, write_eeg
from tfga_nb.signals.electrodes import load_montage


@pytest.fixture(scope="module")
def volts():
    volts = 1e-5 * np.random.default_rng(0).standard_normal((64, 256 * 20)).astype(np.float32)
    volts[:, 256 * 9 : 256 * 9 + 20] += 1e-4  # a pulse at 9 s, to find again
    return volts


@pytest.fixture(scope="module")
def raw(volts, tmp_path_factory):
    write_eeg(path := tmp_path_factory.mktemp("eeg") / "listener.fif", volts, 256, load_montage())
    return open_eeg(path).set_annotations(mne.Annotations([1, 8], 0, "Stimulus/S 11"))


def test_written_eeg_is_read_back_exactly(raw, volts):
    np.testing.assert_array_equal(raw.get_data().astype(np.float32), volts)


def test_a_marker_is_found_by_its_short_name_and_occurrence(raw):
    assert marker_seconds(find_markers(raw), "S 11#2") == 8
    assert Alignment("S 11#1", start=8).locate(raw, seconds=2)[0] == 256 * 9


@pytest.mark.parametrize(("event", "message"), [("S 11", "occurs 2 times"), ("S 12", r"'Stimulus/S 11' \(2x\)")])
def test_an_ambiguous_or_absent_marker_is_refused(raw, event, message):
    with pytest.raises(ValueError, match=message):
        marker_seconds(find_markers(raw), event)


def test_a_clip_begins_where_its_alignment_says(raw):
    clip = read_eeg(raw, range(64), seconds=4, rate_hz=128, alignment=Alignment("S 11#2", start=0.5))
    assert clip.shape == (64, 512)
    assert np.argmax(clip.mean(axis=0) - clip.mean() > 4e-5) == 64


def test_eeg_shorter_than_the_audio_is_refused(raw):
    with pytest.raises(ValueError, match="too short"):
        read_eeg(raw, [0], 30, 128, Alignment())
