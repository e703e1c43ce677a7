from dataclasses import replace

import numpy as np
import pytest

from tfga_nb.recordings.recording import Row, read_trial
from tfga_nb.recordings.splits import make_splits, marks
from tfga_nb.recordings.trial import Trial, attention_labels
from tfga_nb.signals.audio import write_audio
from tfga_nb.signals.eeg import Alignment, as_raw
from tfga_nb.signals.recipe import Recipe

NAMES = Recipe().montage.names


def test_labels_change_at_each_switch():
    np.testing.assert_array_equal(attention_labels(1, [1.0, 2.0], samples=6, rate_hz=2), [1, 1, 0, 0, 1, 1])


@pytest.fixture(scope="module")
def trial():
    """Ten seconds of noise at 256 Hz with a switch at 6 s, prepared."""
    rng = np.random.default_rng(0)
    eeg, talkers = (rng.standard_normal(shape, dtype=np.float32) for shape in [(64, 2_560), (2, 160_000)])
    attended = attention_labels(0, [6.0], 2_560, 256)
    return Trial("S1", "1", eeg, 256, NAMES, attended, 0.1 * talkers, 16_000).prepared(Recipe())


def test_preparing_changes_the_rate_and_moves_no_switch(trial):
    assert (trial.eeg.shape, trial.seconds, trial.attended.argmax()) == ((64, 1_280), 10, 6 * 128)


def test_a_trial_is_never_prepared_twice(trial):
    assert trial.prepared(Recipe()) is trial


def test_the_mixture_less_the_target_is_whoever_is_ignored(trial):
    ignored = np.append(trial.talkers[1, :96_000], trial.talkers[0, 96_000:])
    np.testing.assert_allclose(trial.mixture() - trial.target(), ignored, atol=1e-5)


def read_stereo(path, sides):
    rng = np.random.default_rng(0)
    write_audio(path, rng.uniform(-0.5, 0.5, (2, 24_000)).astype(np.float32)[sides], 8_000)
    raw = as_raw(rng.standard_normal((64, 5_120)), 512, NAMES)
    return read_trial(raw, Row("S1", "1", (path,), 1, Alignment(start=4), switches=(2,)), Recipe())


def test_a_row_gives_as_much_eeg_as_its_audio_lasts(tmp_path):
    read = read_stereo(tmp_path / "two.wav", [0, 1])
    assert (read.eeg.shape, read.talkers.shape, read.attended.argmin()) == ((64, 384), (2, 24_000), 256)


def test_one_talker_on_both_sides_is_refused(tmp_path):
    with pytest.raises(ValueError, match="same signal"):
        read_stereo(tmp_path / "one.wav", [0, 0])


@pytest.fixture(scope="module")
def study(trial):
    """Five listeners hear the same eight trials: four stories twice each, by two pairs of voices."""
    heard = [
        replace(
            trial,
            name=str(n),
            story=str(n // 2),
            voices=(f"f{n // 4}", f"m{n // 4}"),
            stimuli=(f"a{n // 2}", f"b{n // 2}"),
        )
        for n in range(8)
    ]
    return [replace(one, listener=f"S{number}") for number in range(5) for one in heard]


def leaks(split):
    def of(part, kind):
        return set().union(*(marks(trial, kind)[1] for trial in part))

    seen = split.train + split.valid
    return {kind for kind in ("listener", "audio", "talker") if of(seen, kind) & of(split.test, kind)}


def test_the_papers_protocol_shares_audio_the_default_does_not_and_losso_shares_nothing(study):
    assert "audio" in leaks(make_splits(study, "paper-kul")[0])
    assert all("audio" not in leaks(split) for split in make_splits(study))
    assert not any(leaks(split) for split in make_splits(study, "losso"))


def test_holding_out_trials_leaves_none_unused(study):
    split = make_splits(study, "loto")[0]
    assert len(split.train + split.valid + split.test) == len(study)


def test_the_only_listener_cannot_be_held_out(study):
    with pytest.raises(ValueError, match="1 listener group"):
        make_splits(study[:8], "loso")
