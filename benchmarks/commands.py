"""Wall time and peak memory of the commands that users wait for, on inputs of real size. Linux only.

python benchmarks/commands.py [start] [extract] [follow] [decode] [prepare] [long-file]

Memory is the largest sum, over the command and its workers, of their proportional set sizes.
"""

import os
import runpy
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import psutil
import soundfile

from tfga_nb.recordings.listener import random_listener
from tfga_nb.recordings.recording import SIMULATED_MARK
from tfga_nb.recordings.speech import excerpt, load_speech
from tfga_nb.signals.audio import resample
from tfga_nb.signals.eeg import as_raw, write_eeg
from tfga_nb.signals.electrodes import load_montage
from tfga_nb.signals.envelope import envelope

write_kul = runpy.run_path(Path(__file__).parent.parent / "nbs/recipes/miniatures.py")["write_kul"]
RNG = np.random.default_rng(0)


def measure(title, *arguments):
    started, before, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    command = [Path(sys.executable).with_name("tfga"), *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak = max(peak, sum(one.memory_full_info().pss for one in [process, *process.children(recursive=True)]))
        except psutil.Error:  # one of them has just ended
            continue
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{title} failed: {command}")
    wall, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - before
    print(f"{title}: {wall:.1f} s, {cpu:.1f} s of CPU, {peak / 1e9:.2f} GB", flush=True)


def background(seconds):
    silence = np.zeros((2, seconds * 128), np.float32)
    return random_listener(0).hear(silence, np.zeros(seconds * 128, np.int8), 0, RNG)


def write_long_files(folder, seconds, audio_rate_hz, panning=((1, 0), (0, 1))):
    """Stereo speech, and 64 channels at 1 kHz."""
    voices = [resample(voice, 16_000, audio_rate_hz) for voice in list(load_speech().values())[:2]]
    soundfile.write(
        folder / "two.wav",
        np.stack([np.resize(v, seconds * audio_rate_hz) for v in voices], 1) @ np.float32(panning),
        audio_rate_hz,
    )
    as_raw(resample(background(seconds), 128, 1_000), 1_000, load_montage().names).save(
        folder / "long_raw.fif", overwrite=True, verbose="error"
    )


def start(folder):
    for command in ([sys.executable, "-c", "import tfga_nb"], [Path(sys.executable).with_name("tfga"), "--help"]):
        taken = timeit.repeat(lambda command=command: subprocess.run(command, capture_output=True), number=1, repeat=5)
        print(f"{command[-1]}: {np.median(taken):.2f} s")
    measure("demo", "demo", "--out", folder)


def extract(folder):
    write_long_files(folder, 600, 48_000)
    files = folder / "two.wav", folder / "long_raw.fif"
    measure("extract, 10 minutes at 48 kHz", "extract", *files, "--model", "demo", "-o", folder / "out.wav")


def follow(folder):
    design = "--listeners", 1, "--trials", 20, "--seconds", 60, "--tracking", 0.3
    measure("simulate, 20 minutes", "simulate", folder / "trials", *design)
    measure("calibrate, 20 minutes of 64 channels", "calibrate", folder / "trials", "-o", folder / "decoder")
    arguments = folder / "two.wav", folder / "long_raw.fif", "--decoder", folder / "decoder", "-o", folder / "out.wav"
    for minutes, rate_hz, options in [(6, 48_000, []), (6, 48_000, ["--live"]), (60, 16_000, []), (60, 48_000, [])]:
        write_long_files(folder, 60 * minutes, rate_hz, [[0.5, 0.5]] * 2)  # a mixture, so that it is separated
        measure(f"follow {' '.join(options)}, {minutes} minutes at {rate_hz} Hz", "follow", *arguments, *options)


def decode(folder):
    """Raw simulated EEG of 64 channels, 50 trials of a minute for each listener."""
    voices, rows = list(load_speech().values())[:2], []
    pairs = [envelope(np.stack([excerpt(voice, 60 * 16_000, RNG) for voice in voices]), 16_000, 128) for _ in range(50)]
    for trial, side in np.ndindex(50, 2):
        np.save(folder / f"{trial}{'ab'[side]}.npy", pairs[trial][side])
    for number in range(1, 21):
        listener, file = random_listener(number), f"S{number}_raw.fif"
        eegs = [listener.hear(pair, np.full(60 * 128, trial % 2), 0.11, RNG) for trial, pair in enumerate(pairs)]
        write_eeg(folder / file, np.hstack(eegs), 128, listener.montage, SIMULATED_MARK)
        rows += [f"S{number},{at},{file},{60 * at},{at}a.npy,{at}b.npy,128,{'ab'[at % 2]}" for at in range(50)]
        if number in (10, 20):
            header = "listener,trial,eeg,eeg_start,envelope_a,envelope_b,envelope_rate,attended"
            (folder / "trials.csv").write_text("\n".join([header, *rows]))
            measure(f"decode, {number} listeners of 50 minutes", "decode", folder, "--out", folder / "decoded")


def prepare(folder):
    write_kul(folder, listeners=1, seconds=390, eeg=lambda: 1e6 * background(390).T.astype(float))
    measure("prepare, one KUL listener", "prepare", "kul", folder, folder / "one")
    for listener in range(2, 11):
        (folder / f"S{listener}.mat").hardlink_to(folder / "S1.mat")
    measure("prepare, two KUL listeners", "prepare", "kul", folder, folder / "two", "--listeners", "1-2")
    measure("prepare, ten KUL listeners", "prepare", "kul", folder, folder / "ten")


def long_file(folder):
    write_long_files(folder, 3_600, 16_000)
    (folder / "trials.csv").write_text("listener,trial,eeg,stimulus,attended\nS1,1,long_raw.fif,two.wav,a\n")
    measure("prepare, one trial of an hour at 1 kHz", "prepare", "table", folder, folder / "store")


CASES = {
    "start": start,
    "extract": extract,
    "follow": follow,
    "decode": decode,
    "prepare": prepare,
    "long-file": long_file,
}
for name in sys.argv[1:] or CASES:
    with tempfile.TemporaryDirectory() as scratch:
        CASES[name](Path(scratch))
