"""Files as recorders write them give the samples that were recorded, at the moments when they were."""

import sys

import mne
import numpy as np
import pandas as pd
import pybv
import pytest
from eeg_writers import write_cnt, write_edf, write_egi, write_xdf

from tfga_nb.recordings.placement import place_channels
from tfga_nb.signals.eeg import Alignment, as_raw, open_eeg, read_samples
from tfga_nb.signals.formats import open_cnt
from tfga_nb.signals.markers import find_markers, marker_seconds

RATE, NAMES = 128, ["TP9", "AF7", "FCC3h", "TP10"]
VOLTS = 2e-5 * np.random.default_rng(0).standard_normal((4, 30 * RATE))
KEPT = np.r_[: 5 * RATE, 9 * RATE : 15 * RATE, 18 * RATE : 30 * RATE]  # paused from 5 to 9 s, and from 15 to 18 s
PAUSED = np.where(np.isin(np.arange(30 * RATE), KEPT), VOLTS, np.nan)


def assert_gives(source, expected, first_second, seconds, *where):
    raw = open_eeg(source)
    first, stop, _ = Alignment(*where).locate(raw, seconds)
    wanted = expected[:, first_second * RATE : (first_second + seconds) * RATE]
    np.testing.assert_allclose(read_samples(raw, range(4), first, stop), wanted, atol=1.1e-7)


def brainvision(folder, volts, markers):
    pybv.write_brainvision(data=volts, sfreq=RATE, ch_names=NAMES, fname_base="a", folder_out=folder)
    with (folder / "a.vmrk").open("a", encoding="utf-8") as file:
        file.writelines(f"Mk{number}={marker}\n" for number, marker in enumerate(markers, 1))
    return folder / "a.vhdr"


def paused_file(folder, ending):
    """With the markers `go` at 10 s and `late` at 27 s on the clock."""
    if ending == "vhdr":
        dates = [
            f"New Segment,,{at * RATE + 1},1,0,202403011000{clock:02}000000" for at, clock in [(0, 0), (5, 9), (11, 18)]
        ]
        return brainvision(
            folder, VOLTS[:, KEPT], [*dates, f"Comment,go,{6 * RATE + 1},1,0", f"Comment,late,{20 * RATE + 1},1,0"]
        )
    if ending == "set":
        notes = mne.Annotations(
            [5 - 0.5 / RATE, 6, 11 - 0.5 / RATE, 20], [4, 0, 3, 0], ["boundary", "go", "boundary", "late"]
        )
        as_raw(VOLTS[:, KEPT], RATE, NAMES).set_annotations(notes).export(folder / "a.set", verbose="error")
        return folder / "a.set"
    if ending == "xdf":
        return write_xdf(folder / "a.xdf", VOLTS[:, KEPT], NAMES, RATE, 500 + KEPT / RATE, [(510, "go"), (527, "late")])
    starts = KEPT[::RATE] / RATE + 0.25  # EDF+ may begin within the header's second
    return write_edf(folder / f"a.{ending}", VOLTS[:, KEPT], NAMES, RATE, starts, [(10.25, "go"), (27.25, "late")])


@pytest.mark.parametrize("ending", ["edf", "bdf", "vhdr", "set", "xdf"])
def test_all_stays_aligned_across_breaks_of_known_length(tmp_path, ending):
    path = paused_file(tmp_path, ending)
    assert_gives(path, PAUSED, 0, 30)
    assert_gives(path, PAUSED, 10, 15, "go")
    assert_gives(open_eeg(path), PAUSED, 7, 22, "late", -20)
    shown = 12 if ending in ("vhdr", "set") else 19  # as viewers count
    assert_gives(path, PAUSED, 19, 5, None, shown, shown + 5)


@pytest.mark.parametrize("ending", ["edf", "vhdr", "set"])
def test_a_users_cropped_raw_is_aligned_and_not_altered(tmp_path, ending):
    raw = mne.io.read_raw(paused_file(tmp_path, ending), preload=True, verbose="error").crop(5.5)
    before = raw.copy()
    assert_gives(raw, PAUSED, 10, 15, "go")
    assert_gives(raw, PAUSED, 27, 3, "late")
    assert list(raw.annotations) == list(before.annotations) and np.array_equal(raw.get_data(), before.get_data())


@pytest.mark.parametrize("kind", ["joined", "undated", "boundary", "cnt"])
def test_a_break_of_unknown_length_refuses_only_what_it_shifts(tmp_path, kind):
    whole = as_raw(VOLTS, RATE, NAMES).set_annotations(mne.Annotations([8, 12], 0, ["11", "word boundary"]))
    source = {
        "joined": lambda: mne.concatenate_raws([whole.copy().crop(0, 10, False), whole.copy().crop(10)]),
        "undated": lambda: brainvision(tmp_path, VOLTS, ["New Segment,,1281,1,0", "Stimulus,11,1025,1,0"]),
        "boundary": lambda: whole.set_annotations(whole.annotations + mne.Annotations(10, 1 / RATE, "boundary")),
        "cnt": lambda: write_cnt(tmp_path / "a.cnt", VOLTS, NAMES, RATE, "<i4", [(1025, 11, 0), (1280, 0, 0xE0)]),
    }[kind]()
    assert_gives(source, VOLTS, 0, 10)
    assert_gives(source, VOLTS, 10, 20, None, 10)
    for across in (Alignment(start=9), Alignment("11", 3)):
        with pytest.raises(ValueError, match=r"break of unknown length at 10\.00 s"):
            across.locate(open_eeg(source), 5)


def test_what_mne_filled_with_zeros_is_lost():
    raw = as_raw(VOLTS, RATE, NAMES).set_annotations(mne.Annotations([5, 15], [4, 3], "BAD_ACQ_SKIP"))
    assert_gives(raw, PAUSED, 0, 30)


@pytest.mark.parametrize(("where", "seconds", "said"), [((), 20, True), (("go",), 20, False), ((), 28, False)])
def test_a_marker_that_could_be_the_start_is_mentioned(caplog, where, seconds, said):
    Alignment(*where).locate(as_raw(VOLTS, RATE, NAMES).set_annotations(mne.Annotations(4, 0, "go")), seconds)
    assert ("--eeg-event" in caplog.text and "'go'" in caplog.text) == said


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_notes_in_either_encoding(tmp_path, encoding):
    path = write_edf(tmp_path / "a.bdf", VOLTS, NAMES, RATE, range(30), [(3, "Tür € auf")], encoding)
    assert find_markers(open_eeg(path)) == [("Tür € auf", 3)]


def test_renamed_brainvision_is_not_read_from_the_files_that_took_its_old_name(tmp_path):
    brainvision(tmp_path, VOLTS, ["Stimulus,S 11,129,1,0"])
    for file in list(tmp_path.iterdir()):
        file.rename(file.with_stem("S1"))
    brainvision(tmp_path, -VOLTS, ["Stimulus,S 11,257,1,0"])
    assert_gives(tmp_path / "S1.eeg", VOLTS, 1, 5, "S 11")


@pytest.mark.parametrize(("sample_type", "wrong"), [("<i2", "int32"), ("<i4", "int16")])
def test_cnt_of_either_width_with_long_names(tmp_path, sample_type, wrong):
    assert_gives(path := write_cnt(tmp_path / "a.cnt", VOLTS, NAMES, RATE, sample_type, []), VOLTS, 0, 30)
    with pytest.raises(ValueError, match="--sample-format"):
        open_cnt(path, wrong)


def test_a_place_on_a_cnt_files_screen_does_not_make_a_channel_eeg(tmp_path):
    raw = open_eeg(write_cnt(tmp_path / "a.cnt", VOLTS, [*NAMES[:3], "VEO"], RATE, "<i2", []))
    with pytest.raises(ValueError, match=r"no position.*VEO"):
        place_channels([raw.info])


def test_egi_raw(tmp_path):
    assert_gives(write_egi(tmp_path / "a.raw", VOLTS, RATE), VOLTS, 0, 30)


@pytest.mark.parametrize(("name", "module"), [("a.xdf", "pyxdf"), ("a.cnt", "antio")])
def test_a_missing_reader_gives_the_install_line(tmp_path, monkeypatch, name, module):
    (tmp_path / name).write_bytes(b"RIFF")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=r'pip install "\.\[formats\]"'):
        open_eeg(tmp_path / name)


@pytest.mark.parametrize("program", ["muse-lsl", "Mind Monitor", "OpenBCI", "BrainFlow"])
def test_headset_tables_with_lost_samples(tmp_path, program):
    stamps, eeg, codes = 1.7e9 + KEPT / RATE, 1e6 * VOLTS[:, KEPT], 11 * (KEPT == 10 * RATE)
    table, remarks = pd.DataFrame({"timestamps": stamps, **dict(zip(NAMES, eeg, strict=True))}), ""
    if program == "muse-lsl":
        text = table.assign(**{"Right AUX": 0, "Marker0": codes}).to_csv(index=False)
    elif program == "Mind Monitor":
        table = (
            table.set_index(pd.to_datetime(table.pop("timestamps"), unit="s")).add_prefix("RAW_").assign(Delta_TP9=1)
        )
        note = pd.DataFrame({"Elements": "/Marker/11"}, table.index[codes > 0])
        text = pd.concat([table, note]).sort_index().to_csv(index_label="TimeStamp")
    elif program == "OpenBCI":
        remarks = "%OpenBCI Raw EXG Data\n%Number of channels = 4\n%Sample Rate = 128 Hz\n"
        text = remarks + pd.DataFrame([KEPT % 256, *eeg, 0 * KEPT, 1_000 * stamps, codes]).T.to_csv(index=False) + "3,1"
    else:
        text = pd.DataFrame([KEPT % 256, *eeg, *[0 * KEPT] * 8, stamps, codes]).T.to_csv(
            sep="\t", index=False, header=False
        )
    (tmp_path / "a.csv").write_text(text, newline="")
    assert_gives(tmp_path / "a.csv", PAUSED, 10, 15, "11")
    assert open_eeg(tmp_path / "a.csv").get_channel_types().count("eeg") == 4


def test_late_packets_are_no_loss_and_a_lost_packet_is_one(tmp_path):
    true_hz, rng = 256.3, np.random.default_rng(0)
    kept = np.delete(np.arange(15_360), np.r_[2_400:2_412, 9_600:9_660])
    lateness = rng.exponential(0.006, 1_280) + np.isin(np.arange(1_280), [500]) * 0.3
    stamps = kept / true_hz + lateness[kept // 12]
    pd.DataFrame({"timestamps": stamps, "TP9": kept + 1}).to_csv(tmp_path / "a.csv", index=False)
    raw = open_eeg(tmp_path / "a.csv")
    misplaced = np.abs(1e6 * raw.get_data()[0] - 1 - np.arange(raw.n_times))
    assert np.nanquantile(misplaced, 0.99) < 1.1 and raw.info["sfreq"] == pytest.approx(true_hz, abs=0.02)


def test_a_number_sign_in_a_marker():
    markers = [("Story #1", 1.0), ("Story #2", 2.0), ("Story #2", 3.0), ("11.0", 4.0), ("Story", 5.0)]
    assert [marker_seconds(markers, event) for event in ("story #1", "Story #2#2", "11")] == [1, 3, 4]


@pytest.mark.parametrize(
    ("name", "kind", "idle", "unit"),
    [("Status", "stim", idle, 1) for idle in (0, 0x1FF00, 0x100)]
    + [("Marker", "eeg", 0, 1), ("TRIG", "eeg", 0, 1e-6), ("DC9", "eeg", 0, 1e-6)],
)
def test_codes_in_a_channel(name, kind, idle, unit):
    codes = np.full(30 * RATE, idle)
    codes[RATE : RATE + 4] += 7
    codes[5 * RATE : 6 * RATE] += 200
    info = mne.create_info([*NAMES, name], RATE, ["eeg"] * 4 + [kind])
    assert find_markers(mne.io.RawArray([*VOLTS, codes * unit], info, verbose="error")) == [("7", 1), ("200", 5)]
