"""What the machine does to a command: a full disk, Ctrl-C, a kill, another locale, files cut short."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from tfga_nb import extract
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.table import write_table
from tfga_nb.signals.eeg import as_raw

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and signals")
COMMANDS = {
    "extract": "extract mix.wav eeg_raw.fif --model demo -o out.wav",
    "follow": "follow mix.wav eeg_raw.fif --decoder decoder -o out.wav",
    "calibrate": "calibrate trials -o decoder --no-clean",
    "export": "export --model decoder -o out.onnx",
    "simulate": "simulate more --listeners 1 --trials 1",
    "prepare": "prepare table trials store --no-clean --workers 1",
    "train": "train trials --out run --steps 1 --protocol loto",
    "demo": "demo --out .",
    "lessons": "lessons course",
}


@pytest.fixture
def desk(tmp_path, monkeypatch, speech, decoder, switching):
    """A working directory with inputs for every command, and earlier outputs."""
    monkeypatch.chdir(tmp_path)
    soundfile.write("mix.wav", switching.mixture()[:80_000], 16_000)
    as_raw(switching.eeg[:, :640], 128, switching.channel_names).save("eeg_raw.fif", verbose="error")
    write_table(simulate_trials(speech, listeners=1, trials=3, seconds=12), "trials")
    decoder.save("decoder")
    for name in ("out.wav", "out.onnx", "mixture.wav"):
        (tmp_path / name).write_bytes(b"earlier work")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@posix_only
@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk_gives_one_line_and_loses_nothing(tfga, desk, command):
    import resource

    before, limits = contents(desk), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))  # writes fail as they do without room
    try:
        error = tfga(*COMMANDS[command].split()).error
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.startswith("Error: ") and "\n" not in error and ("disk has room" in error or "too large" in error)
    assert before.items() <= contents(desk).items() and not list(desk.rglob(".partial*"))


@pytest.mark.parametrize("command", COMMANDS)
def test_ctrl_c_in_mid_write_loses_nothing(tfga, desk, monkeypatch, command):
    def interrupt(*paths):
        raise KeyboardInterrupt

    before = contents(desk)
    monkeypatch.setattr("pathlib.Path.replace", interrupt)
    assert tfga(*COMMANDS[command].split()).error
    assert contents(desk) == before


@posix_only
def test_a_kill_in_mid_write_loses_nothing(desk):
    program = """
import os, soundfile
from tfga_nb.cli.main import main
write = soundfile.SoundFile.write
soundfile.SoundFile.write = lambda file, audio: (write(file, audio[:99]), file.flush(), os.kill(os.getpid(), 9))
main()"""
    before = contents(desk)
    assert subprocess.run([sys.executable, "-c", program, *COMMANDS["extract"].split()]).returncode == -signal.SIGKILL
    assert before.items() < contents(desk).items()


@pytest.mark.parametrize("command", ["extract", "follow"])
@pytest.mark.parametrize("name", ["eeg_raw.fif", "eeg.edf", "eeg.vhdr"])
def test_eeg_that_was_cut_short(tfga, desk, switching, command, name):
    if not name.endswith("fif"):
        as_raw(switching.eeg[:, :640], 128, switching.channel_names).export(name, verbose="error")
    samples = desk / name.replace(".vhdr", ".eeg")
    samples.write_bytes(samples.read_bytes()[:50_000])
    error = tfga(*COMMANDS[command].replace("eeg_raw.fif", name).split()).error
    assert ("too short" in error or "Cannot read" in error) and (desk / "out.wav").read_bytes() == b"earlier work"


def test_audio_that_was_cut_short_gives_what_is_left(desk):
    (desk / "cut.wav").write_bytes((desk / "mix.wav").read_bytes()[: 44 + 2 * 30_000])
    left = soundfile.read("mix.wav", 30_000, dtype="float32")[0]
    expected = extract(left, "eeg_raw.fif", "demo", audio_rate_hz=16_000)
    np.testing.assert_array_equal(extract("cut.wav", "eeg_raw.fif", "demo"), expected)


def test_weights_that_were_cut_short(tfga, desk, demo_model):
    demo_model.save_pretrained("model")
    (weights := desk / "model" / "weights.safetensors").write_bytes(weights.read_bytes()[:-1])
    for command in ("extract mix.wav eeg_raw.fif -o out.wav", "evaluate trials", "export -o out.onnx"):
        assert "damaged" in tfga(*command.split(), "--model", "model").error


@pytest.mark.parametrize("option", ["-o mix.wav", "--table eeg_raw.fif", "--report decoder", "--report out.wav"])
def test_follow_never_writes_over_an_input_or_another_output(tfga, desk, option):
    before = contents(desk)
    error = tfga(*COMMANDS["follow"].split(), *option.split()).error
    assert ("also an input" in error or "Two outputs" in error) and contents(desk) == before


def test_sizes_past_the_limits_are_refused(tfga, desk):
    soundfile.write("long.flac", np.zeros(7 * 3_600 * 10), 10)
    for command in ("extract", "follow"):
        assert "over 6 hours" in tfga(*COMMANDS[command].replace("mix.wav", "long.flac").split()).error
    assert "7200 s" in tfga("simulate", "more", "--seconds", 1e9).error
    with (desk / "trials" / "trials.csv").open("ab") as table:
        table.truncate(30_000_000)
    assert "20 MB" in tfga(*COMMANDS["calibrate"].split()).error


def test_spawned_workers_in_an_ascii_locale_without_pesq(desk):
    """As on Windows and macOS, whose workers start afresh."""
    table = desk / "trials" / "trials.csv"
    table.write_text(table.read_text(encoding="utf-8").replace("\nS1,", "\nZoë 张,"), encoding="utf-8")
    (desk / "study.py").write_text("""
import multiprocessing, sys
sys.modules["pesq"] = None
from tfga_nb.cli.main import main
if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    for command in sys.argv[1:]:
        sys.argv[1:] = command.split()
        try:
            main()
        except SystemExit as stop:
            assert not stop.code, stop.code
""")
    commands = [f"{COMMANDS['train']} --workers 1", "evaluate trials --model run", "score mix.wav mix.wav --json"]
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output([sys.executable, "study.py", *commands], env=environment, text=True)
    scores = json.loads(printed[printed.index("{") :])
    assert "pesq_wb is missing" in printed and scores["pesq_wb"] is None and scores["stoi"] > 0.99
