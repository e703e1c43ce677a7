import numpy as np
import pandas as pd
import pytest

from tfga_nb.recordings.loading import load_trials
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.store import prepare
from tfga_nb.recordings.table import read_table, write_table
from tfga_nb.signals.recipe import Recipe


def test_a_written_table_gives_back_its_trials(speech, tmp_path):
    simulated = list(simulate_trials(speech, listeners=1, trials=2, seconds=20, switch_every=8))
    write_table(simulated, tmp_path)
    for written, read in zip(simulated, read_table(tmp_path), strict=True):
        np.testing.assert_array_equal(read.attended, written.attended)
        np.testing.assert_allclose(read.talkers, written.talkers, atol=1e-6)
        np.testing.assert_allclose(read.prepared(Recipe()).eeg, written.prepared(Recipe()).eeg, atol=1e-3)


def test_a_mistake_in_a_table_is_reported_by_row_and_column(speech, tmp_path):
    write_table(simulate_trials(speech, listeners=1, trials=2, seconds=1), tmp_path)
    table = pd.read_csv(tmp_path / "trials.csv").assign(attended=["a", "both"])
    table.to_csv(tmp_path / "trials.csv", sep=";", index=False)
    with pytest.raises(ValueError, match="row 3, column 'attended'"):
        read_table(tmp_path)


def test_a_store_gives_what_its_table_gives_and_holds_each_pair_once(speech, tmp_path):
    source, store = tmp_path / "source", tmp_path / "store"
    write_table(simulate_trials(speech, listeners=1, trials=4, seconds=5, paired=True), source)
    prepare(read_table(source), store, workers=1)
    for stored, direct in zip(load_trials(store), load_trials(source, Recipe(notch_hz=50)), strict=True):
        np.testing.assert_allclose(stored.eeg, direct.eeg, atol=1e-5)
        np.testing.assert_array_equal(stored.talkers, direct.talkers)
        assert stored.key == direct.key
    assert [len(list((store / part).iterdir())) for part in ("trials", "audio")] == [4, 2]
