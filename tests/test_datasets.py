import json

import dtu_layouts
import miniatures
import numpy as np
import pytest
import soundfile

from tfga_nb import TFGANet, load_trials, train
from tfga_nb.recordings.datasets import open_dataset
from tfga_nb.recordings.splits import make_splits
from tfga_nb.recordings.store import prepare
from tfga_nb.signals.eeg import as_raw
from tfga_nb.signals.electrodes import load_montage


def prepared(kind, source, **options):
    prepare(open_dataset(kind, source, clean=False, **options), source / "store", workers=1)
    return load_trials(source / "store")


def target_tone(trial, second=1):
    """The tone of whoever is attended at this second."""
    talker = trial.talkers[trial.attended[round(second * trial.eeg_rate_hz)]]
    return np.abs(np.fft.rfft(talker[: trial.audio_rate_hz])).argmax()


def assert_aligned_at_the_end(trials, channel="Cz"):
    for trial in trials:
        pulse = trial.eeg[trial.channel_names.index(channel)]
        top = np.flatnonzero(pulse > pulse.max() / 2).mean()  # the recipe cuts off the pulse's tip
        assert top / trial.eeg_rate_hz == pytest.approx(trial.seconds - 0.5, abs=0.05)
        assert np.abs(trial.envelopes().argmax(axis=1) - top).max() <= 1
        if trial.talkers is not None:
            assert trial.talkers.shape[1] / trial.audio_rate_hz == pytest.approx(trial.seconds, abs=1 / 128)


@pytest.fixture(scope="module")
def kul(tmp_path_factory):
    miniatures.write_kul(folder := tmp_path_factory.mktemp("kul"))
    return folder


def test_kul(kul):
    trials = prepared("kul", kul)
    assert [target_tone(trial) for trial in trials] == 2 * [1100, 1200, 1300, 1400, 2100, 2200, 2300, 2400]
    assert_aligned_at_the_end(trials)
    assert len(list((kul / "store" / "audio").iterdir())) == 4
    assert all(
        len({trial.story for trial in split.test}) == 1 and len(split.test) == 4 for split in make_splits(trials)
    )


def test_kul_subsets_and_missing_files(kul):
    assert [(t.listener, t.name) for t in open_dataset("kul", kul, listeners=["S2"], trials=["3"])] == [("S2", "3")]
    with pytest.raises(FileNotFoundError, match=r"rep_part1_track1_dry.wav, rep_part1_track2_dry.wav"):
        list(open_dataset("kul", kul, trials=["8-9"]))


def test_kul_from_download_to_sound(tfga, kul, tmp_path):
    store, run, out = tmp_path / "store", tmp_path / "run", tmp_path / "out.wav"
    assert "ICA components" in tfga("prepare", "kul", kul, store, "--workers", 2).notes
    assert not tfga("train", store, "--out", run, "--steps", 1).error
    assert TFGANet.from_pretrained(run).recipe == load_trials(store)[0].recipe
    summary = json.loads(tfga("evaluate", store, "--model", run, "--json", "--no-perceptual").out)
    assert (summary["segments"], summary["data"]) == (8, "recorded EEG")
    as_raw(miniatures.scalp(64, 40, 256, [1]).T, 256, load_montage().names).save(
        tmp_path / "new_raw.fif", verbose="error"
    )
    mixture = next(kul.rglob("*.wav"))
    assert not tfga("extract", mixture, tmp_path / "new_raw.fif", "--model", run, "-o", out).error
    assert soundfile.info(out).frames == soundfile.info(mixture).frames


def test_cocktail_party(tmp_path):
    miniatures.write_cocktail(tmp_path / "download", tmp_path / "audio")
    trials = prepared("cocktail", tmp_path / "download")
    assert [(t.listener, t.name) for t in trials[2:5]] == [("S1", "10"), ("S6", "1"), ("S6", "10")]
    books = 3 * [2000] + 5 * [1000]  # the first readme has listeners 1 and 18 the other way round
    assert [round(trial.envelopes()[trial.attended[0], 9], -3) for trial in trials] == books
    assert_aligned_at_the_end(trials, "A1")
    with pytest.raises(ValueError, match="only envelopes"):
        train(trials, steps=1)

    trials = prepared("cocktail", tmp_path / "download", audio=tmp_path / "audio")
    assert [target_tone(trial) for trial in trials] == books
    assert_aligned_at_the_end(trials, "A1")


def test_dtu(tmp_path):
    dtu_layouts.write_dtu(tmp_path)
    trials = prepared("dtu", tmp_path)
    assert [(trial.name, target_tone(trial)) for trial in trials] == [("1", 2000), ("4", 1000)]
    assert_aligned_at_the_end(trials)
    (tmp_path / "S8_expinfo.csv").unlink()
    with pytest.raises(FileNotFoundError, match="cannot be guessed"):
        open_dataset("dtu", tmp_path)


def test_preprocessed_dtu_does_not_put_the_attended_first(tmp_path):
    dtu_layouts.write_dtu_preprocessed(tmp_path)
    trials = prepared("dtu", tmp_path)
    assert [(t.attended[0], round(t.envelopes()[t.attended[0], 9])) for t in trials] == [
        (1, 2000),
        (0, 1000),
        (1, 2000),
    ]
    assert_aligned_at_the_end(trials)


def assert_follows_the_keys(trials, first_key_tone, second_key_tone):
    assert [target_tone(trials[0], second) for second in (1.1, 29.9, 30.1)] == [*2 * [first_key_tone], second_key_tone]
    assert [target_tone(trials[1], second) for second in (1.1, 40.1)] == [second_key_tone, first_key_tone]
    assert all((trial.attended[:127] == -1).all() and (trial.attended[129:] >= 0).all() for trial in trials)
    assert len(trials[0].channel_names) == 60
    assert_aligned_at_the_end(trials)


def test_aasd(tmp_path):
    miniatures.write_switching(tmp_path / "Original EEG" / "S1" / "S1.cnt", codes=[45, 12], keys=[179, 184])
    for number in (35, 2):
        miniatures.write_voice(tmp_path / "Stimuli Audio" / f"mixed_{number:03}.wav", [1000, 2000], 60, 59.5)
    trials = prepared("aasd", tmp_path)
    assert_follows_the_keys(trials, 1000, 2000)
    assert [trial.voices for trial in trials] == [("female", "male"), ("male", "female")]
    with pytest.raises(ValueError, match="--sample-format"):
        open_dataset("aasd", tmp_path, sample_format="int16")


def test_ms_aasd_needs_its_codes(tmp_path):
    miniatures.write_ms_aasd(tmp_path)
    for codes in ({}, {"keys": "male=179,female=184", "first_code": 101}):
        with pytest.raises(ValueError, match=r"7 \(4x\), 8 \(2x\)"):
            prepared("ms-aasd", tmp_path, **codes)
    assert_follows_the_keys(prepared("ms-aasd", tmp_path, keys="female=7, male=8", first_code=101), 2000, 1000)
    miniatures.write_voice(tmp_path / "Mix_wav_Nospace" / "mixed_001.wav", [3000], 60, 59.5)
    with pytest.raises(ValueError, match="not the mixture"):
        prepared("ms-aasd", tmp_path, keys="female=7,male=8", first_code=101)
