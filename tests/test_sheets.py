"""A table as spreadsheets save it, and a store that follows its files."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from tfga_nb import load_trials
from tfga_nb.recordings.sheet import read_sheet
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.store import prepare
from tfga_nb.recordings.table import read_table, write_table
from tfga_nb.signals.eeg import open_eeg


def only_row(folder, titles, cells, encoding="utf-8"):
    (folder / "trials.csv").write_text(f"listener,eeg,{titles}\nS1,a.edf,{cells}\n", encoding=encoding)
    (row,) = read_sheet(folder / "trials.csv")
    return row


def workbook(path, *sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("title", "cell", "column", "seconds"),
    [
        ("eeg_start (s)", "2.5", "eeg_start", [2.5]),
        ("EEG Start [ms]", "250", "eeg_start", [0.25]),
        ("eeg_start_ms", "250", "eeg_start", [0.25]),
        ("EEGStartTime", "2.5", "eeg_start", [2.5]),
        ("eeg.end (in min)", "1.5", "eeg_end", [90]),
        ("switch_times", "7 12", "switches", [7, 12]),
        ("Switch times / ms", "7000 12500", "switches", [7, 12.5]),
    ],
)
def test_a_time_is_read_in_the_unit_of_its_header(tmp_path, title, cell, column, seconds):
    assert only_row(tmp_path, title, cell).seconds(column) == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("title", "message"),
    [
        ("eeg_start (samples)", "unknown unit"),
        ("eeg_start,eeg_start (ms)", "twice"),
        *((title, "like 'eeg_start'") for title in ["Start [ms]", "audio_onset", "eeg_offset_s", "eeg_start_sample"]),
        *((title, "like 'eeg_event'") for title in ["Trigger code", "start marker"]),
        ("attention switches", "like 'switches'"),
        ("story_id", "like 'story'"),
        ("mixture_file", "like 'mixture'"),
    ],
)
def test_a_column_that_may_be_meant_for_us_is_not_passed_over(tmp_path, title, message):
    with pytest.raises(ValueError, match=message):
        only_row(tmp_path, title, "1")


def test_the_users_own_columns_stay_theirs(tmp_path):
    titles = "eeg_start,onset,start date,reaction time (ms),eeg (quality),switch count,my trigger,notes,time,audio,name"
    row = only_row(tmp_path, titles, "1,2,3,4,5,6,7,8,9,10,11")
    assert set(row.header) == {"listener", "eeg", "eeg_start"} and row.text("eeg") == "a.edf"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("story", ["Élève", "Søren’s œuvre", "€5"])
def test_text_in_any_usual_encoding(tmp_path, encoding, story):
    assert only_row(tmp_path, "story", story, encoding).text("story") == story


def test_a_file_is_found_however_its_accents_and_case_are_spelt(tmp_path):
    (tmp_path / "Zoe\u0308").mkdir()
    (file := tmp_path / "Zoe\u0308" / "Mix.wav").touch()
    assert only_row(tmp_path, "mixture", "zo\xeb/mix.WAV").file("mixture").samefile(file)


def test_a_workbook_keeps_its_text_and_its_errors(tmp_path):
    rows = [["Study 4"], [], ["Listener", "EEG", "eeg_start"], ["007", "a.edf", 1.125], [8, "b.edf", "#REF!"]]
    first, second = read_sheet(workbook(tmp_path / "trials.xlsx", [["Notes"]], rows))
    assert (first.text("listener"), first.second("eeg_start"), second.text("listener")) == ("007", 1.125, "8")
    with pytest.raises(ValueError, match="row 5, column 'eeg_start'"):
        second.second("eeg_start")
    with pytest.raises(ValueError, match="each hold trials"):
        read_sheet(workbook(tmp_path / "trials.xlsx", rows, rows))


@pytest.fixture
def study(speech, tmp_path):
    write_table(simulate_trials(speech, listeners=1, trials=1, seconds=3), tmp_path / "study")
    return tmp_path / "study"


def prepared(study):
    prepare(read_table(study), study.parent / "store", workers=1)
    return load_trials(study.parent / "store")[0]


def test_a_folder_with_a_workbook_gives_its_trials_and_is_not_written_over(study):
    (expected,) = load_trials(study)
    pd.read_csv(study / "trials.csv").to_excel(study / "trials.xlsx", index=False)
    (study / "trials.csv").unlink()
    assert [trial.key for trial in load_trials(study)] == [expected.key]
    workbook(study / "trials.xlsx", [["listener", "eeg"], ["S1", "mine.edf"]])
    with pytest.raises(ValueError, match="of your own"):
        write_table([], study)


def test_a_file_of_the_same_name_size_and_time_is_read_again(study):
    def rewrite(path, write):
        before = path.stat()
        write()
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert path.stat().st_size == before.st_size

    (a,), (b,), (eeg,) = (study.rglob(name) for name in ("*_a.wav", "*_b.wav", "*.fif"))
    before, sounds = prepared(study), (a.read_bytes(), b.read_bytes())
    talkers, samples = before.talkers.copy(), before.eeg.copy()
    rewrite(a, lambda: a.write_bytes(sounds[1]))
    rewrite(b, lambda: b.write_bytes(sounds[0]))
    np.testing.assert_array_equal(prepared(study).talkers, talkers[::-1])
    raw = open_eeg(eeg).load_data(verbose="error").apply_function(lambda x: -x, verbose="error")
    raw.save(eeg, overwrite=True, verbose="error")
    prepared(study)
    rewrite(eeg, lambda: raw.apply_function(lambda x: -x, verbose="error").save(eeg, overwrite=True, verbose="error"))
    np.testing.assert_allclose(prepared(study).eeg, samples, atol=1e-4)


def test_a_copied_study_redoes_nothing(study, caplog):
    caplog.set_level("INFO", "tfga_nb")
    prepared(study)
    prepared(shutil.copytree(study, study.with_name("copy"), copy_function=shutil.copyfile))
    assert "1 were up to date" in caplog.text


def test_a_damaged_index_is_named_and_mended_but_anothers_is_kept(study):
    key, path = prepared(study).key, study.parent / "store" / "store.json"
    index = json.loads(whole := path.read_text())
    changes = [{"trials": None}, {"trials": ["../x"]}, {"recipe": {}}, {"audio_rate_hz": None}]
    for damaged in ["", whole[:99], "[]", *(json.dumps(index | change) for change in changes)]:
        path.write_text(damaged)
        with pytest.raises(ValueError, match=r"store\.json is damaged; run `tfga prepare`"):
            load_trials(path.parent)
        assert prepared(study).key == key
    path.write_text(json.dumps(index | {"version": 99}))
    with pytest.raises(ValueError, match="newer"):
        prepared(study)
    shutil.rmtree(path.parent / "trials")
    path.write_text('{"shop": "B12"}')
    with pytest.raises(ValueError, match="not written by tfga_nb"):
        prepared(study)
