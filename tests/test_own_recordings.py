"""The usual laboratory case: one long file, markers, stereo stimuli, clock drift, and channels that are not EEG."""

import miniatures
import mne
import numpy as np
import pytest
import soundfile
from test_datasets import assert_aligned_at_the_end, target_tone

from tfga_nb import load_trials
from tfga_nb.recordings.table import read_table
from tfga_nb.signals.electrodes import load_montage

DRIFT = 1.004
CLEAN = f"""listener,trial,eeg,stimulus,attended,eeg_event,eeg_start,eeg_end,switches
P1,1,eeg/P1.bdf,audio/one.wav,left,11#1,0.25,{0.25 + 20 * DRIFT:.2f},7.5 12
P1,2,eeg/P1.bdf,audio/two.wav,right,11#2,0.25,{0.25 + 20 * DRIFT:.2f},
"""
NOT_EEG = ["EXG*", "Erg1"]


@pytest.fixture
def lab(tmp_path):
    eeg = 1e-6 * miniatures.scalp(67, 50, 256, [start + 0.25 + 19.5 * DRIFT for start in (2, 26)]).T
    raw = mne.io.RawArray(
        eeg, mne.create_info([*load_montage().names, "EXG1", "EXG2", "Erg1"], 256, "eeg"), verbose="error"
    )
    (tmp_path / "eeg").mkdir()
    raw.set_annotations(mne.Annotations([2, 26, 49], 0, ["11", "11", "99"])).export(
        tmp_path / "eeg/P1.bdf", verbose="error"
    )
    miniatures.write_voice(tmp_path / "audio" / "one.wav", [1000, 2000], 20, 19.5)
    miniatures.write_voice(tmp_path / "audio" / "two.wav", [1100, 2100], 20, 19.5)
    (tmp_path / "trials.csv").write_text(CLEAN)
    return tmp_path


def prepare(tfga, lab, *options):
    return tfga("prepare", "table", lab, lab / "store", "--exclude", ",".join(NOT_EEG), "--no-clean", *options)


def test_markers_stereo_and_drift(tfga, lab):
    result = prepare(tfga, lab, "--reference", "EXG1,EXG2")
    assert "kept (64)" in result.notes and "dropped: EXG1, EXG2, Erg1" in result.notes
    first, second = trials = load_trials(lab / "store")
    assert [target_tone(first, at) for at in (7.4, 7.6, 12.1)] + [target_tone(second)] == [1000, 2000, 1000, 2100]
    assert_aligned_at_the_end(trials)


def test_a_channel_without_a_position_never_passes_as_eeg(lab):
    with pytest.raises(ValueError, match=r"no position.*EXG1, EXG2, Erg1"):
        load_trials(lab)


SPELLINGS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.", "0,").replace("7.5", "7,5"),
    "no-break spaces and whole numbers with a point": CLEAN.replace("P1,1,", "P1\xa0,1.0,").replace("5 12", "5\xa012"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "headers in any case": CLEAN.replace("listener", " Listener")
    .replace("eeg_start", "EEG Start")
    .replace("left", "LEFT"),
    "title and empty rows": "Study 4, spring\n\n" + CLEAN.replace("\n", "\n,,,,,,,,\n"),
    "Windows paths": CLEAN.replace("audio/one", "Audio\\ONE").replace("eeg/P1", "D:\\study\\eeg\\P1"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_as_people_save_it(lab, spelling):
    expected = [opener().rows for opener in read_table(lab, exclude=NOT_EEG).openers]
    (lab / "trials.csv").write_bytes(SPELLINGS[spelling].encode())
    assert repr([opener().rows for opener in read_table(lab, exclude=NOT_EEG).openers]) == repr(expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("right", "both", "row 3, column 'attended'"),
        ("11#2", "11#1", "overlaps"),
        ("11#2", "11", "row 3, column 'eeg_event': The marker '11' occurs 2 times"),
        ("11#2", "12", r"'11' \(2x\), '99' \(1x\)"),
        ("two.wav", "three.wav", "row 3, column 'stimulus'"),
        ("7.5 12", "12 7.5", "row 2, column 'switches'"),
        ("7.5 12", '"7,12"', "one time or two"),
        ("7.5 12", "7500", "row 2.*lasts only"),
        ("#1,0.25", "#1,soon", "row 2, column 'eeg_start'"),
        ("#1,0.25", "#1,NaN", "row 2, column 'eeg_start'"),
        ("#1,0.25", "#1,3", "more than clock drift"),
        ("P1,2", "P1,1", "row 3, column 'trial'"),
        ("eeg_start", "eeg_strat", "looks like 'eeg_start'"),
        ("listener", "who", "no header"),
    ],
)
def test_a_mistake_is_named(lab, old, new, message):
    (lab / "trials.csv").write_text(CLEAN.replace(old, new))
    with pytest.raises(ValueError, match=message):
        list(read_table(lab, exclude=NOT_EEG))


def test_only_what_changed_is_redone(tfga, lab):
    def redone(*options):
        before = {file: file.stat().st_mtime_ns for file in lab.glob("store/trials/*")}
        assert not prepare(tfga, lab, *options).error
        files = list(lab.glob("store/trials/*"))
        assert len(files) == len(list(lab.glob("store/audio/*"))) == len(load_trials(lab / "store")) == 2
        return sum(before.get(file) != file.stat().st_mtime_ns for file in files)

    assert [redone(), redone()] == [2, 0]
    (lab / "store" / "store.json").unlink()  # as a kill leaves it: no index, and one trial short
    next(lab.glob("store/trials/*")).unlink()
    assert redone() == 1
    (lab / "trials.csv").write_text(CLEAN.replace("right", "left"))
    assert redone() == 1
    miniatures.write_voice(lab / "audio" / "two.wav", [1500, 2500], 20, 19.5)
    assert redone() == 1 and target_tone(load_trials(lab / "store")[1]) == 1500
    next(lab.glob("store/audio/*")).write_bytes(b"damaged")
    assert redone() == 1
    assert redone("--mains", 60) == 2


def test_writing_to_a_loaded_trial_leaves_the_store_alone(tfga, lab):
    prepare(tfga, lab)
    load_trials(lab / "store")[0].eeg[:] = 0
    assert np.abs(load_trials(lab / "store")[0].eeg).max() > 1


def test_a_pair_heard_with_the_sides_exchanged_is_stored_once(tfga, lab):
    soundfile.write(
        lab / "audio" / "two.wav", soundfile.read(lab / "audio" / "one.wav", dtype="int32")[0][:, ::-1], 8_000, "PCM_24"
    )
    prepare(tfga, lab)
    assert [target_tone(trial) for trial in load_trials(lab / "store")] == [1000, 1000]
    assert len(list(lab.glob("store/audio/*"))) == 1


def test_simulating_never_replaces_a_users_table(tfga, lab):
    options = "--listeners", 1, "--trials", 1, "--seconds", 1
    assert "of your own" in tfga("simulate", lab, *options).error
    assert (lab / "trials.csv").read_text() == CLEAN
    assert not any(tfga("simulate", lab / "new", *options, "--seed", seed).error for seed in (0, 1))
