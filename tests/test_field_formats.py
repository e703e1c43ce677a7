"""Envelopes in `trials.csv`, CND and BIDS give the trials that were written."""

import mne_bids
import numpy as np
import pandas as pd
import pytest
import soundfile
from cnd_layouts import save_hdf5, write_cnd
from scipy.io import savemat

from tfga_nb import load_trials
from tfga_nb.recordings.datasets import open_dataset
from tfga_nb.recordings.envelope_files import read_envelope
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.signals.audio import resample
from tfga_nb.signals.eeg import as_raw, write_eeg


@pytest.fixture(scope="module")
def trials(speech):
    return list(simulate_trials(speech, listeners=2, trials=2, seconds=6, paired=True, montage="biosemi16"))


def assert_alike(read, written, talkers=2, sides=None):
    for number, (one, other) in enumerate(zip(read, written, strict=True)):
        assert one.eeg.shape == other.eeg.shape and not one.envelopes()[talkers:].any()
        assert np.all(one.attended == (other.attended if sides is None else sides[number]))
        eeg = one.eeg[[one.channel_names.index(name) for name in other.channel_names]]
        pairs = [(eeg[3], other.eeg[3]), *zip(one.envelopes()[:talkers], other.envelopes(), strict=False)]
        assert min(np.corrcoef(*pair)[0, 1] for pair in pairs) > 0.95


def envelope_table(folder, trial, ending=".npy", **cells):
    write_eeg(folder / "eeg_raw.fif", trial.eeg, 128, trial.montage)
    savers = {
        ".npy": np.save,
        ".csv": np.savetxt,
        ".mat": lambda path, values: savemat(path, {"env": values, "fs": 100}),
    }
    for side, values in zip("ab", resample(trial.envelopes(), 128, 100), strict=True):
        savers[ending](folder / f"{side}{ending}", values[:, None])
    row = {"listener": "S1", "trial": 1, "eeg": "eeg_raw.fif", "attended": "ab"[trial.attended[0]]}
    row |= {"envelope_a": f"a{ending}", "envelope_b": f"b{ending}", "envelope_rate": 100} | cells
    pd.DataFrame([{name: cell for name, cell in row.items() if cell is not None}]).to_csv(folder / "trials.csv")
    return folder


@pytest.mark.parametrize("ending", [".npy", ".csv", ".mat"])
def test_envelopes_stand_in_for_audio(tmp_path, trials, ending):
    assert_alike(load_trials(envelope_table(tmp_path, trials[0], ending)), trials[:1])


@pytest.mark.parametrize(
    "cells", [{"envelope_b": None}, {"envelope_b": "None"}, {"envelope_b": None, "talker_a": "a.wav"}]
)
def test_one_talker_needs_no_label(tmp_path, trials, cells):
    soundfile.write(tmp_path / "a.wav", trials[0].talkers[0], 16_000)
    read = load_trials(envelope_table(tmp_path, trials[0], attended=None, **cells))
    assert_alike(read, trials[:1], talkers=1, sides=[0])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"envelope_rate": None}, "'envelope_rate': a value is needed"),
        ({"envelope_rate": "1,000"}, "not a rate"),
        ({"envelope_rate": 50}, "EEG is too short"),
        ({"envelope_b": ""}, "'envelope_b': a value is needed"),
        ({"envelope_b": None, "attended": "b"}, "second talker"),
        ({"envelope_b": "a.npy"}, "same envelope"),
    ],
)
def test_a_slip_in_a_row_of_envelopes_is_named(tmp_path, trials, cells, message):
    with pytest.raises(ValueError, match=message):
        load_trials(envelope_table(tmp_path, trials[0], **cells))


def test_a_store_notices_another_envelope_rate(tfga, tmp_path, trials):
    for rate_hz in (100, 200):
        table = envelope_table(tmp_path, trials[0], envelope_rate=rate_hz)
        assert not tfga("prepare", "table", table, tmp_path / "store", "--no-clean").error
        assert load_trials(tmp_path / "store")[0].seconds == 600 / rate_hz


@pytest.mark.parametrize(
    "text", ["0.5\n1.25\n2\n", "Story 1\n\nenvelope\r\n0,5\r\n1,25\r\n2\r\n\r\n", "0.5,1.25,2", '"0,5"\n"1,25"\n2;\n']
)
def test_an_envelope_as_people_save_it(tmp_path, text):
    (tmp_path / "e.csv").write_text(text, encoding="utf-16")
    assert read_envelope(tmp_path / "e.csv").tolist() == [0.5, 1.25, 2]


def test_files_that_are_no_envelope(tmp_path):
    np.save(tmp_path / "pickle.npy", np.array([{}, {}]))
    np.save(tmp_path / "wide.npy", np.ones((9, 2)))
    np.save(tmp_path / "gap.npy", [1, np.nan, 2])
    (tmp_path / "times.csv").write_text("time,envelope\n0.0,0.5\n0.1,0.7\n")
    messages = {"pickle.npy": "Object", "wide.npy": "one column", "gap.npy": "sample 2", "times.csv": "line 2"}
    (tmp_path / "hole.csv").write_text("1\n2\n\n4\n")
    for name, message in {**messages, "hole.csv": "line 3 is empty"}.items():
        with pytest.raises(ValueError, match=message):
            read_envelope(tmp_path / name)


@pytest.mark.parametrize("save", [savemat, save_hdf5])
def test_cnd_with_two_talkers_and_a_table_of_attention(tmp_path, trials, save):
    write_cnd(
        tmp_path / "dataCND", trials, save=save, padding=64
    )  # as many features as trials, so either could be rows
    rows = [f"sub-0{trial.listener[1]};{trial.name};{['Left', 'Right'][trial.attended[0]]}" for trial in trials]
    (table := tmp_path / "who.csv").write_text("\n".join(["My study", "Listener;Trial;Attended", *rows]))
    assert_alike(open_dataset("cnd", tmp_path, attended=table), trials)
    table.write_text("listener,attended\n1,b\n")
    with pytest.raises(ValueError, match="trial 1 of S2"):
        list(open_dataset("cnd", tmp_path, attended=table))
    with pytest.raises(ValueError, match="--attended"):
        open_dataset("cnd", tmp_path)


@pytest.mark.parametrize("save", [savemat, save_hdf5])
@pytest.mark.parametrize(
    ("names", "count", "talkers", "side"),
    [
        (["Speech Envelope Vectors", "Word Onset Vectors"], 2, 1, 0),
        (["loudness"], 1, 1, 0),
        (["unattended envelope", "attended envelope"], 1, 2, 1),
    ],
)
def test_cnd_whose_names_say_enough(tmp_path, trials, save, names, count, talkers, side):
    write_cnd(tmp_path, trials[:count], names, save)
    (tmp_path / "dataStim1.mat").rename(tmp_path / "dataStim.mat")
    assert_alike(open_dataset("cnd", tmp_path), trials[:count], talkers, [side] * count)


def test_cnd_places_unknown_channels_by_chanlocs_and_asks_which_features(tmp_path, trials):
    write_cnd(tmp_path, trials[:2], ["envelope", "envelope derivative"], labels=[f"E{at}" for at in range(16)])
    with pytest.raises(ValueError, match=r"--envelopes.*2: envelope derivative"):
        open_dataset("cnd", tmp_path)
    cap = open_dataset("cnd", tmp_path, envelopes=["1"]).recipe.montage
    np.testing.assert_allclose(cap.directions, trials[0].montage.directions, atol=0.02)


def write_bids(root, trials):
    """A run for each listener: a stereo file, and then two files that begin together."""
    (root / "stimuli").mkdir()
    for subject, (first, second) in {"01": trials[:2], "02": trials[2:]}.items():
        eeg = np.hstack([np.pad(trial.eeg, [(0, 0), (256, 0)], "reflect") for trial in (first, second)])
        raw = as_raw(eeg, 128, first.channel_names)
        raw.info["line_freq"] = 60
        run = mne_bids.BIDSPath(subject, task="listen", root=root)
        run = mne_bids.write_raw_bids(raw, run, format="BrainVision", allow_preload=True, verbose="error")
        events = [{"onset": 1, "duration": 0, "stim_file": "cross.png"}]
        sounds = [(2, first, first.talkers.T), (10, second, second.talkers[0]), (10, second, second.talkers[1])]
        for number, (onset, trial, sound) in enumerate(sounds):
            soundfile.write(root / "stimuli" / (file := f"{subject}_{number}.wav"), sound, 16_000)
            events.append({"onset": onset, "duration": 0, "stim_file": file, "attended": "ab"[trial.attended[0]]})
        path = run.copy().update(suffix="events", extension=".tsv").fpath
        pd.DataFrame(events).to_csv(path, sep="\t", na_rep="n/a", index=False)


def test_bids(tmp_path, trials):
    write_bids(tmp_path, trials)
    assert_alike(dataset := open_dataset("bids", tmp_path), trials)
    assert dataset.recipe.notch_hz == 60
    assert_alike(open_dataset("bids", tmp_path, listeners=["2"], attended="b"), trials[2:], sides=[1, 1])
    with pytest.raises(ValueError, match="stim_file"):
        open_dataset("bids", tmp_path, task="rest")
