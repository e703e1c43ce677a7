from pathlib import Path

import miniatures
import numpy as np
import pytest

from tfga_nb.recordings.datasets import open_dataset
from tfga_nb.recordings.datasets.aasd import attention_from_presses
from tfga_nb.recordings.datasets.cocktail import ATTENDED_JOURNEY
from tfga_nb.recordings.datasets.download import download
from tfga_nb.recordings.datasets.dtu import match_onsets
from tfga_nb.recordings.datasets.kul import kul_stimuli
from tfga_nb.recordings.datasets.layout import Download, channels_first, join_trials


def test_files_are_found_in_hidden_folders_and_any_case_and_absent_ones_are_listed(tmp_path):
    (tmp_path / ".cnt").mkdir()
    for name in ("S10.cnt", "s2.CNT"):
        (tmp_path / ".cnt" / name).touch()
    found = Download(tmp_path, "fetch it again")
    assert list(found.listeners("S{}.cnt", [])) == [2, 10]
    with pytest.raises(FileNotFoundError, match=r"lacks S1\.cnt, S3\.cnt"):
        found.listeners("S{}.cnt", ["S1-3"])


def test_transposed_eeg_is_turned():
    assert channels_first(np.zeros((500, 64)), 64, Path("S1.mat")).shape == (64, 500)


def test_a_joined_trial_starts_where_the_one_before_ends():
    assert join_trials([np.zeros((1, 256)), np.zeros((1, 64))], 128, ["Cz"])[1] == [0, 2]


def test_kuls_attended_ear_must_hold_its_attended_track():
    by_ear = ["rep_part1_track2_hrtf.wav", "rep_part1_track1_hrtf.wav"]
    trial = {"stimuli": by_ear, "attended_ear": "R", "attended_track": 1}
    assert kul_stimuli(trial, "") == (["rep_part1_track1_dry.wav", "rep_part1_track2_dry.wav"], 0, "part1")
    with pytest.raises(ValueError, match="cannot be trusted"):
        kul_stimuli(trial | {"attended_ear": "L"}, "")


def test_kul_gives_its_first_eight_trials_by_default(tmp_path):
    miniatures.write_kul(tmp_path, listeners=1, seconds=2, audio_rate_hz=8_000)
    assert [trial.name for trial in open_dataset("kul", tmp_path)] == list("12345678")


def test_cocktail_partys_labels_differ_from_its_first_readme_for_16_listeners():
    assert len(ATTENDED_JOURNEY ^ set(range(18, 34))) == 16


def test_a_dtu_trial_that_was_broken_off_shifts_no_later_label():
    assert match_onsets([7, 9, 7], [7, 191, 9, 192, 7, 191], Path("S8.mat")) == [0, None, 4]


def test_dtu_labels_that_do_not_follow_the_events_are_refused():
    with pytest.raises(ValueError, match="do not follow"):
        match_onsets([9, 7], [7, 191, 9, 191], Path("S8.mat"))


def test_the_same_key_twice_is_no_switch():
    assert attention_from_presses([(1.2, 1), (9.0, 1), (20.5, 0), (41.0, 1)]) == (1, 1.2, (20.5, 41.0))


def test_absent_listeners_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"lacks S2\.mat, S3\.mat"):
        open_dataset("kul", tmp_path, listeners=["2-3"])


def test_another_readers_option_is_refused(tmp_path):
    with pytest.raises(ValueError, match="--keys does not apply"):
        open_dataset("kul", tmp_path, keys="male=1")


def test_cocktail_party_must_be_fetched_by_hand(tmp_path):
    with pytest.raises(ValueError, match="no audio"):
        download("cocktail", tmp_path)
