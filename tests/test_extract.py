import json

import mne
import numpy as np
import pytest
import soundfile
import soxr

from tfga_nb import evaluate, extract, si_sdr
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.signals.audio import read_audio
from tfga_nb.signals.eeg import as_raw


@pytest.fixture(scope="module")
def trial(speech):
    return next(simulate_trials(speech, listeners=1, trials=1, seconds=13, seed=1))


@pytest.fixture(scope="module")
def expected(trial, demo_model):
    return extract(trial.mixture(), trial.eeg, demo_model, audio_rate_hz=16_000, eeg_rate_hz=128)


@pytest.fixture
def files(trial, tmp_path):
    mixture, eeg, out = tmp_path / "mélange 1.wav", tmp_path / "écoute 1_raw.fif", tmp_path / "out.wav"
    soundfile.write(mixture, trial.mixture(), 16_000)
    as_raw(trial.eeg, 128, trial.channel_names).save(eeg, verbose="error")
    out.write_bytes(b"earlier work")
    return mixture, eeg, out


def test_the_output_is_the_attended_talker_at_their_level(trial, expected):
    talker = trial.talkers[trial.attended[0]]
    assert si_sdr(expected, talker) > 4
    assert expected @ talker / (talker @ talker) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("name", "encoding", "rate_hz", "channels"),
    [
        ("a.wav", "PCM_16", 44_100, 2),
        ("a.flac", None, 22_050, 1),
        ("a.mp3", None, 48_000, 2),
        ("a.ogg", "OPUS", 48_000, 1),
    ],
)
def test_any_audio_file(tfga, files, trial, expected, name, encoding, rate_hz, channels):
    _, eeg, out = files
    audio = soxr.resample(trial.mixture(), 16_000, rate_hz)
    soundfile.write(out.with_name(name), np.tile(audio[:, None], channels), rate_hz, encoding)
    result = tfga("extract", out.with_name(name), eeg, "--model", "demo", "-o", out)
    written, written_rate_hz = soundfile.read(out)
    assert (result.error, written_rate_hz, written.shape) == (None, rate_hz, audio.shape)
    assert "simulated" in result.notes
    assert si_sdr(soxr.resample(written, rate_hz, 16_000), expected) > 12


@pytest.mark.parametrize(("name", "rate_hz"), [("a.edf", 250), ("a.bdf", 512), ("a.vhdr", 1_000), ("a_raw.fif", 200)])
def test_any_eeg_file_order_spelling_and_marker(tmp_path, trial, demo_model, expected, name, rate_hz):
    rng = np.random.default_rng(0)
    eeg = np.pad(soxr.resample(trial.eeg.T, 128, rate_hz).T, [(0, 0), (2 * rate_hz, rate_hz)], "edge")
    order = rng.permutation(64)
    names = [f"EEG {trial.channel_names[index].upper()}-REF" for index in order]
    raw = as_raw(
        np.vstack([1e-3 * rng.standard_normal((1, eeg.shape[1])), eeg[order] + 1e-4]), rate_hz, ["Audio", *names]
    )
    raw.set_annotations(mne.Annotations([0.5, 1.5], 0, "Stimulus/S 11"))
    path = tmp_path / name
    raw.save(path, verbose="error") if name.endswith("fif") else raw.export(path, verbose="error")
    result = extract(trial.mixture(), path, demo_model, audio_rate_hz=16_000, eeg_event="S 11#2", eeg_start=0.5)
    assert si_sdr(result, expected) > 25


def test_units_plug_names_and_level_do_not_matter(trial, demo_model, expected):
    plugs = [f"{bank}{number}" for bank in "AB" for number in range(1, 33)]
    result = extract(trial.mixture() / 1_000, as_raw(1e6 * trial.eeg, 128, plugs), demo_model, audio_rate_hz=16_000)
    assert np.linalg.norm(1_000 * result - expected) < 0.02 * np.linalg.norm(expected)  # bf16 rounds at about 1 %


@pytest.mark.parametrize("kind", ["silent", "clipped", "brief"])
def test_odd_audio_gives_finite_unclipped_output(trial, demo_model, kind):
    mixture = trial.mixture()
    audio = {"silent": 0 * mixture, "clipped": np.clip(50 * mixture, -1, 1), "brief": mixture[:2_001]}[kind]
    result = extract(audio, trial.eeg, demo_model, audio_rate_hz=16_000, eeg_rate_hz=128)
    assert result.shape == audio.shape
    assert np.abs(result).max() <= min(1, 3 * np.abs(audio).max())


def rewrite_eeg(change):
    return lambda mixture, eeg: change(mne.io.read_raw(eeg, preload=True, verbose="error")).save(
        eeg, overwrite=True, verbose="error"
    )


FAULTS = {
    "too short": rewrite_eeg(lambda raw: raw.crop(0, 5)),
    "only 32 of": rewrite_eeg(lambda raw: raw.pick(range(32))),
    "only 47 of": rewrite_eeg(lambda raw: raw.apply_function(lambda x: 0 * x, picks=range(17))),
    "as EEG": lambda mixture, eeg: eeg.write_bytes(b"not EEG"),
    "as audio": lambda mixture, eeg: mixture.write_bytes(b"not audio"),
    "no file": lambda mixture, eeg: eeg.unlink(),
    "NaN": lambda mixture, eeg: soundfile.write(mixture, np.full(9_000, np.nan), 16_000, "FLOAT"),
    "no audio": lambda mixture, eeg: soundfile.write(mixture, np.zeros(0), 16_000),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_bad_input_gets_one_line_and_loses_nothing(tfga, files, cause):
    mixture, eeg, out = files
    FAULTS[cause](mixture, eeg)
    before = set(out.parent.iterdir())
    result = tfga("extract", mixture, eeg, "--model", "demo", "-o", out)
    assert cause in result.error and "\n" not in result.error and not result.notes
    assert out.read_bytes() == b"earlier work" and set(out.parent.iterdir()) == before


def test_an_input_is_never_overwritten(tfga, files):
    mixture, eeg, _ = files
    assert "also an input" in tfga("extract", mixture, eeg, "--model", "demo", "-o", mixture).error


def test_score(tfga, files, trial, expected):
    mixture, _, out = files
    soundfile.write(out, soxr.resample(expected, 16_000, 48_000), 48_000)
    soundfile.write(clean := out.with_name("clean.wav"), trial.talkers[trial.attended[0]], 16_000)
    scores = json.loads(tfga("score", out, clean, "--mixture", mixture, "--json").out)
    assert scores["si_sdr"] == pytest.approx(float(si_sdr(expected, trial.talkers[trial.attended[0]])), abs=0.2)
    assert {"stoi", "estoi", "pesq_wb", "si_sdr_improvement"} <= set(scores)
    soundfile.write(out, expected[:50_000], 16_000)
    assert "same stretch" in tfga("score", out, clean).error


def test_demo(tfga, tmp_path):
    assert "simulated" in tfga("demo", "--out", tmp_path).out
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "EEG is simulated" in page and "synthetic" in page and page.count("<audio") == 7
    for side in "ab":
        assert si_sdr(*(read_audio(tmp_path / f"{name}_{side}.wav")[0] for name in ("extracted", "talker"))) > 3


def test_demo_weights_on_unseen_real_talkers(real_speech, demo_model):
    trials = simulate_trials(real_speech, 0.6, listeners=10, trials=4, seconds=16, paired=True, seed=7)
    summary = evaluate(trials, demo_model, perceptual=False).summary()
    assert summary["si_sdr_improvement"] >= 7 and summary["right_talker"] >= 0.95
    assert summary["controls"]["other_moment"]["right_talker"] == pytest.approx(0.5, abs=0.12)


def test_real_eeg_files(real_data, real_speech, demo_model, caplog):
    mixture = sum(voice[:96_000] for voice in list(real_speech.values())[:2])
    files = [*(real_data / "eeg_background").glob("*.edf"), real_data / "eeg_formats" / "S003_R01_raw.set"]
    results = {file.name: extract(mixture, file, demo_model, audio_rate_hz=16_000) for file in files}
    assert len(results) == caplog.text.count("channels: P9, P10") == 5
    assert si_sdr(results["S003_R01_raw.set"], results["S003R01.edf"]) > 40
    assert extract(mixture[:16_000], real_data / "eeg_formats/test.bdf", demo_model, audio_rate_hz=16_000).any()
    others = dict.fromkeys(["test.edf", "test.vhdr", "test_bdf_stim_channel.bdf", "test_bin_raw.fif"], "64 channels")
    for name, reason in {"test.bdf": "too short", **others}.items():
        with pytest.raises(ValueError, match=reason):
            extract(mixture, real_data / "eeg_formats" / name, demo_model, audio_rate_hz=16_000)
