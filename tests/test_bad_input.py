"""Faulty recordings through the commands other than `extract`, which has its own in test_extract.py."""

import shutil
from pathlib import Path

import h5py
import miniatures
import mne
import numpy as np
import pytest
import scipy.io
import soundfile

from tfga_nb import calibrate, follow, load_trials, si_sdr
from tfga_nb.recordings.datasets import open_dataset
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.table import write_table
from tfga_nb.signals.eeg import as_raw

PLUGS = [f"{bank}{number}" for bank in "AB" for number in range(1, 33)]
RATES = {"audio_rate_hz": 16_000, "eeg_rate_hz": 128}


@pytest.fixture(scope="module")
def clean_study(speech, tmp_path_factory):
    write_table(simulate_trials(speech, listeners=1, trials=3, seconds=12), folder := tmp_path_factory.mktemp("study"))
    return folder


@pytest.fixture
def study(clean_study, tmp_path):
    return Path(shutil.copytree(clean_study, tmp_path / "étude 1"))


def change_eeg(study, change):
    for file in study.glob("eeg/*"):
        change(mne.io.read_raw(file, preload=True, verbose="error")).save(file, overwrite=True, verbose="error")


def change_audio(study, change):
    for file in study.glob("audio/*"):
        soundfile.write(file, change(soundfile.read(file)[0]), 16_000, "FLOAT")


FAULTS = {
    "NaN": lambda study: change_audio(study, lambda audio: audio * np.nan),
    "silent": lambda study: change_audio(study, lambda audio: audio * 0),
    "too short": lambda study: change_eeg(study, lambda raw: raw.crop(0, 5)),
    "flat": lambda study: change_eeg(study, lambda raw: raw.apply_function(lambda x: 0 * x, picks=range(20))),
    "as EEG": lambda study: [file.write_bytes(file.read_bytes()[:100]) for file in study.glob("eeg/*")],
    "no rows": lambda study: (table := study / "trials.csv").write_text(table.read_text().splitlines()[0]),
}
COMMANDS = {
    "prepare": "prepare table {} out --workers 1",
    "calibrate": "calibrate {} -o out",
    "train": "train {} --out out --steps 1 --protocol loto",
    "evaluate": "evaluate {} --model demo",
}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_study_gets_one_line_that_names_the_cause(tfga, study, monkeypatch, cause, command):
    monkeypatch.chdir(study.parent)
    FAULTS[cause](study)
    error = tfga(*(word.format(study) for word in COMMANDS[command].split())).error
    assert cause in error and "\n" not in error


def test_microvolts_plug_names_and_a_flat_channel_calibrate_alike(study):
    def as_another_lab_saves_it(raw):
        eeg = 1e6 * raw.get_data()
        eeg[10] = 0
        return as_raw(eeg, 128, PLUGS)

    usual = calibrate(study, clean=False).diagnosis.tracking
    change_eeg(study, as_another_lab_saves_it)
    assert calibrate(study, clean=False).diagnosis.tracking == pytest.approx(usual, abs=0.03) and usual > 0.3


def test_follow_with_plug_names_and_missing_channels(decoder, switching):
    def followed(rows, names):
        return follow(switching.talkers, switching.eeg[rows], decoder, streams=True, channel_names=names, **RATES)

    usual = followed(slice(None), switching.channel_names)
    assert si_sdr(followed(slice(2, None), PLUGS[2:]).audio, usual.audio) > 15
    with pytest.raises(ValueError, match="only 32 of"):
        followed(slice(32), switching.channel_names[:32])
    with pytest.raises(ValueError, match="NaN"):
        follow(np.full(16_000, np.nan), switching.eeg, decoder, **RATES)


@pytest.mark.parametrize(("samples", "cause"), [(np.zeros(16_000), "silent"), (np.full(16_000, np.nan), "NaN")])
def test_score_refuses_a_reference_without_speech(tfga, tmp_path, speech, samples, cause):
    soundfile.write(tmp_path / "estimate.wav", speech["cori"][:16_000], 16_000)
    soundfile.write(tmp_path / "reference.wav", samples, 16_000, "FLOAT")
    assert cause in tfga("score", tmp_path / "estimate.wav", tmp_path / "reference.wav").error


def test_a_formula_for_a_name_stays_text_in_the_scores(tfga, study):
    (table := study / "trials.csv").write_text(table.read_text().replace("\nS1,", "\n=1+1,"))
    assert load_trials(study)[0].listener == "=1+1"
    assert not tfga("train", study, "--out", study / "run", "--fold", "all", "--protocol", "loto", "--steps", 1).error
    assert all(line.startswith("'=1+1,") for line in (study / "run" / "scores.csv").read_text().splitlines()[1:])


def test_matlab_7_3_reads_like_the_older_format(tmp_path):
    miniatures.write_cocktail(tmp_path, tmp_path / "audio")
    [older] = open_dataset("cocktail", tmp_path, listeners=["1"], trials=["1"])
    file = next(tmp_path.rglob("Subject1_Run1.mat"))
    arrays = {name: array for name, array in scipy.io.loadmat(file).items() if not name.startswith("__")}
    with h5py.File(file, "w", userblock_size=512) as stored:
        for name, array in arrays.items():
            stored.create_dataset(name, data=array.T.astype(float)).attrs["MATLAB_class"] = np.bytes_("double")
    with file.open("r+b") as stored:
        stored.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    [newer] = open_dataset("cocktail", tmp_path, listeners=["1"], trials=["1"])
    np.testing.assert_array_equal(newer.eeg, older.eeg)


def test_a_cnt_file_without_events_is_named(tmp_path):
    miniatures.write_ms_aasd(tmp_path)
    miniatures.write_cnt(tmp_path / ".cnt" / "S1.cnt", miniatures.scalp(68, 5, 500, [1]), [])
    with pytest.raises(ValueError, match=r"S1\.cnt"):
        list(open_dataset("ms-aasd", tmp_path, keys="female=7,male=8", first_code=101))


def test_empty_samples_at_the_end_of_a_cnt_file_move_no_trial(tmp_path):
    miniatures.write_ms_aasd(tmp_path)
    eeg, events, trials = miniatures.scalp(68, 63, 500, [30]), [(2, 101), (3, 7), (30, 8)], []
    for padding in (0, 700):
        miniatures.write_cnt(tmp_path / ".cnt" / "S1.cnt", np.pad(eeg, [(0, padding), (0, 0)]), events)
        trials += open_dataset("ms-aasd", tmp_path, keys="female=7,male=8", first_code=101)
    np.testing.assert_array_equal(*(trial.eeg for trial in trials))
