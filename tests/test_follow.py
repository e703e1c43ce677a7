from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
import torch

from tfga_nb import Follower, Separator, calibrate, follow, si_sdr
from tfga_nb.attention.steering import RULES
from tfga_nb.base.stored import load
from tfga_nb.extraction.streams import count_swaps, separate
from tfga_nb.listening.calibration import Calibration
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import at_level, draw_talkers
from tfga_nb.recordings.table import write_table
from tfga_nb.reproduce.sgad_real import steered_scores
from tfga_nb.signals.eeg import as_raw
from tfga_nb.training.separator import separation_gains

RATES = {"audio_rate_hz": 16_000, "eeg_rate_hz": 128}


def gain(audio, trial):
    target, mixture = trial.target()[: len(audio)], trial.mixture()[: len(audio)]
    return float(si_sdr(audio, target) - si_sdr(mixture, target))


def in_blocks(follower, audio, eeg, cuts):
    """`cuts` are in audio samples; each block brings the EEG that has been recorded by then."""
    blocks = zip(np.split(audio, cuts), np.split(eeg, -(-np.array(cuts, int) // 125), axis=1), strict=True)
    return np.concatenate([*(follower.push(*block) for block in blocks), follower.flush()])


def test_from_a_folder_of_trials_to_a_report(tfga, tmp_path, listening, switching):
    write_table([replace(trial, listener="<b>=Zoë") for trial in listening[:3]], tmp_path / "trials")
    calibrated = tfga("calibrate", tmp_path / "trials", "-o", tmp_path / "décodeur 1")
    assert "tracks the speech" in calibrated.out and "chance" in calibrated.out

    stereo = soxr.resample(np.tile(switching.mixture()[:, None], 2), 16_000, 44_100)
    eeg = np.pad(1e6 * soxr.resample(switching.eeg.T, 128, 500).T[::-1], [(0, 0), (1_000, 0)], "edge")
    names = [f"EEG {name.upper()}-REF" for name in switching.channel_names[::-1]]
    as_raw(eeg, 500, names).save(tmp_path / "late_raw.fif", verbose="error")
    inputs = tmp_path / "mix.flac", tmp_path / "late_raw.fif", "--decoder", tmp_path / "décodeur 1", "--eeg-start", 2
    for options, least, seconds in [(["--live"], 1, 16), (["--report", tmp_path / "report.html"], 4, 60)]:
        soundfile.write(tmp_path / "mix.flac", stereo[: seconds * 44_100], 44_100)
        assert not tfga("follow", *inputs, "-o", tmp_path / "out.wav", *options).error
        audio, rate_hz = soundfile.read(tmp_path / "out.wav", dtype="float32")
        assert (rate_hz, audio.shape) == (44_100, (seconds * 44_100,))
        assert gain(soxr.resample(audio, 44_100, 16_000), switching) > least
    assert {"a", "b"} <= set(pd.read_csv(tmp_path / "out.attention.csv")["stream"])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;=Zoë" in page and "<b>=" not in page and "data:image/png" in page


@pytest.mark.parametrize("rule", RULES)
def test_clean_streams_keep_their_names_under_every_rule(decoder, switching, rule):
    followed = follow(switching.talkers, switching.eeg, decoder, streams=True, rule=rule, **RATES)
    truth = switching.attended[(128 * followed.attention["seconds"]).astype(int) - 1]
    assert np.mean((followed.attention["probability_b"] > 0.5) == truth) > 0.7
    assert gain(followed.audio, switching) > 1


def test_live_output_depends_neither_on_the_blocks_nor_on_the_future(decoder, switching):
    follower, rng = Follower(decoder), np.random.default_rng(0)
    audio, eeg = switching.mixture()[:64_000], switching.eeg[:, :512]
    whole = in_blocks(follower, audio, eeg, [])
    assert follower.delay_seconds <= 0.1 and len(whole) == len(audio) + 1_600 and not whole[:1_600].any()
    for cuts in (range(160, 64_000, 160), np.sort(rng.integers(64_000, size=40))):
        np.testing.assert_allclose(in_blocks(follower, audio, eeg, cuts), whole, atol=1e-5)
    changed = in_blocks(follower, np.append(audio[:48_000], -audio[48_000:]), eeg * (np.arange(512) < 384), [])
    np.testing.assert_array_equal(changed[:48_000], whole[:48_000])
    assert not np.allclose(changed[48_000:], whole[48_000:])


@pytest.mark.parametrize("live", [False, True])
def test_lost_eeg_passes_the_mixture_and_recovers(decoder, switching, live):
    eeg, mixture = switching.eeg.copy(), switching.mixture()
    eeg[:, 10 * 128 : 16 * 128], eeg[5, 30 * 128 :] = np.nan, 0
    lost, whole = (
        follow(switching.talkers, x, decoder, streams=True, live=live, **RATES) for x in (eeg, switching.eeg)
    )
    np.testing.assert_allclose(lost.audio[192_000:240_000], mixture[192_000:240_000], atol=1e-6)
    assert si_sdr(lost.audio[400_000:], whole.audio[400_000:]) > 15


def test_lost_audio_becomes_silence(decoder, switching):
    audio = switching.mixture()[:96_000].copy()
    audio[32_000:48_000] = np.nan
    output = in_blocks(Follower(decoder), audio, switching.eeg[:, :768], [])
    assert np.isfinite(output).all() and np.abs(output[36_000:48_000]).max() < 1e-3 < output[80_000:].std()


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("kind", ["silent", "clipped", "brief"])
def test_odd_audio_gives_finite_unclipped_output(decoder, switching, kind, live):
    mixture = switching.mixture()[:32_000]
    audio = {"silent": 0 * mixture, "clipped": np.clip(50 * mixture, -1, 1), "brief": mixture[:301]}[kind]
    result = follow(audio, switching.eeg, decoder, live=live, **RATES).audio
    assert result.shape == audio.shape and np.abs(result).max() <= min(1, 3 * np.abs(audio).max())


def test_calibration_names_a_wrong_clock_and_eeg_without_a_response(listening, speech, switching):
    late = calibrate([replace(trial, eeg=np.roll(trial.eeg, 384, axis=1)) for trial in listening[:3]], clean=False)
    assert late.diagnosis.offset_seconds == pytest.approx(3, abs=0.2) and "misaligned" in str(late)
    deaf = calibrate(simulate_trials(speech, 0, 1, 3, 60), clean=False)
    assert "does not track" in str(deaf)
    mixture = switching.mixture()[:160_000]
    np.testing.assert_array_equal(follow(mixture, switching.eeg, deaf, **RATES).audio, mixture)


def test_calibration_on_a_small_cap_and_what_it_refuses(speech):
    trials = list(simulate_trials(speech, 0.6, 2, 2, 40, montage="biosemi16"))
    assert calibrate(trials, "S2").weights.shape == (13, 16)
    for data, message in [(trials, "S1, S2"), ([replace(trials[0], attended=0 * trials[0].attended - 1)], "Only 0 s")]:
        with pytest.raises(ValueError, match=message):
            calibrate(data)


def test_a_decoder_file_opens_whole_or_is_refused(tmp_path, decoder, switching):
    decoder.save(path := tmp_path / "decoder")
    for rule in RULES:
        results = [
            follow(switching.talkers, switching.eeg, x, streams=True, rule=rule, **RATES) for x in (decoder, path)
        ]
        pd.testing.assert_frame_equal(*(result.attention for result in results))
    stored = path.read_bytes()
    for content, message in [(stored[:-9], "damaged"), (stored.replace(b'version\\": 2', b'version\\": 9'), "upgrade")]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            load(path, Calibration)
    (table := tmp_path / "trials.csv").write_text("listener,trial")
    with pytest.raises(ValueError, match="would be lost"):
        decoder.save(table)


def test_the_separator_on_unseen_real_talkers(real_speech):
    model, rng = Separator.from_pretrained(), np.random.default_rng(0)
    talkers = torch.tensor(np.stack([draw_talkers(real_speech, 64_000, rng, disguise=False) for _ in range(48)]))
    assert separation_gains(model, talkers.sum(dim=1), talkers).mean() >= 8
    pair = np.stack([at_level(voice[:1_440_000]) for voice in list(real_speech.values())[:2]])
    pair[0, 320_000:560_000], pair[:, 800_000:960_000] = 0, 0
    assert count_swaps(separate(model, pair.sum(axis=0)), pair, 16_000) == 0


def test_the_rules_of_follow_on_real_eeg(real_data):
    files = sorted((real_data / "eeg_listening").glob("S*.npz"))[:2]
    accuracy = steered_scores(files, np.random.default_rng(0)).groupby("model")["accuracy"].mean()
    assert accuracy["hmm-offline"] > accuracy["hmm"] > accuracy["wd"] + 0.1 > 0.65
