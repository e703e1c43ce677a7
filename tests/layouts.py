"""Small files in the documented layout of each public dataset, with the traps of the real ones.

Every talker has a tone of its own, and ends in a burst. The EEG has a pulse at Cz at the same instant.
"""

import re
import struct

import numpy as np
import pandas as pd
import scipy.io
import soundfile

from tfga_nb.signals.electrodes import load_montage

CAP = load_montage("biosemi64").names
NEUROSCAN = re.findall(
    r"\w+",
    "FP1 FPZ FP2 AF3 AF4 F7 F5 F3 F1 FZ F2 F4 F6 F8 FT7 FC5 FC3 FC1 FCZ FC2 FC4 FC6 FT8 T7 C5 C3 C1 CZ C2 C4 C6 T8 M1 "
    "TP7 CP5 CP3 CP1 CPZ CP2 CP4 CP6 TP8 M2 P7 P5 P3 P1 PZ P2 P4 P6 P8 PO7 PO5 PO3 POZ PO4 PO6 PO8 CB1 O1 OZ O2 CB2 "
    "HEO VEO EMG Trigger",
)
RNG = np.random.default_rng(0)


def bump(seconds, rate_hz, at):
    return np.exp(-(((np.arange(round(seconds * rate_hz)) / rate_hz - at) / 0.02) ** 2))


def voice(tone_hz, seconds, burst_at, rate_hz):
    tone = np.sin(2 * np.pi * tone_hz * np.arange(round(seconds * rate_hz)) / rate_hz)
    return tone * (0.03 + 0.4 * bump(seconds, rate_hz, burst_at)) + 1e-3 * RNG.standard_normal(len(tone))


def write_voice(path, tones_hz, seconds, burst_at, rate_hz=8_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.stack([voice(tone, seconds, burst_at, rate_hz) for tone in tones_hz], 1), rate_hz)


def scalp(channels, seconds, rate_hz, pulses_at, cz=47):
    """`(samples, channels)` in microvolts, smooth in time."""
    noise = RNG.standard_normal((round(seconds * rate_hz) + 3, channels))
    eeg = noise[3:] + noise[2:-1] + noise[1:-2] + noise[:-3]
    eeg[:, cz] += 200 * sum(bump(seconds, rate_hz, at) for at in pulses_at)
    return eeg


def cell(items):
    cells = np.empty((1, len(items)), object)
    for index, item in enumerate(items):
        cells[0, index] = item
    return cells


def write_kul(folder, listeners=2, seconds=10, audio_rate_hz=44_100, eeg=None):
    """Track `t` of part `p` has the tone 100 p + 1000 t. Trial 9 is a repeat whose audio is not there."""
    for part, track in np.ndindex(4, 2):
        path = folder / "stimuli" / "stimuli" / f"part{part + 1}_track{track + 1}_dry.wav"
        write_voice(path, [100 * (part + 1) + 1000 * (track + 1)], 1.2 * seconds, seconds - 0.5, audio_rate_hz)
    for listener in range(1, listeners + 1):
        trials = []
        for index in range(9):
            track, ears = 1 + (4 <= index < 8), [1, 2] if (index + listener) % 3 else [2, 1]
            kind, repeat = "hrtf" if index % 2 else "dry", "rep_" * (index == 8)
            trials.append(
                {
                    "RawData": {"EegData": eeg() if eeg else scalp(64, seconds, 128, [seconds - 0.5])},
                    "FileHeader": {"SampleRate": np.uint8(128)},
                    "TrialID": np.uint8(index + 1),
                    "attended_ear": "LR"[ears.index(track)],
                    "attended_track": np.uint8(track),
                    "stimuli": cell([f"{repeat}part{index % 4 + 1}_track{ear}_{kind}.wav" for ear in ears]).T,
                }
            )
        scipy.io.savemat(folder / f"S{listener}.mat", {"trials": cell(trials)})


def write_cocktail(folder, audio):
    """20000 has the tone 1000 and Journey 2000. Listener 6 has no run 2, and its run 10 is transposed."""
    for run in (1, 2, 10):
        for book, tone in [("20000", 1000), ("Journey", 2000)]:
            (books := folder / "Cocktail Party" / "Stimuli" / "Envelopes" / book).mkdir(parents=True, exist_ok=True)
            outline = tone + run + 1000 * bump(6.2, 128, 5.5)
            scipy.io.savemat(books / f"{book}_{run}_env.mat", {"envelope": outline[:, None], "fsEnv": 128})
            write_voice(audio / book / f"{book}_{run}.wav", [tone], 6.3, 5.5)
        for listener in (1, 18) if run == 2 else (1, 6, 18):
            (own := folder / "Cocktail Party" / "EEG" / f"Subject{listener}").mkdir(parents=True, exist_ok=True)
            arrays = {"eegData": scalp(128, 6 + 1 / 128, 128, [5.5], cz=0), "mastoids": RNG.standard_normal((769, 2))}
            arrays = {name: array.T if (listener, run) == (6, 10) else array for name, array in arrays.items()}
            scipy.io.savemat(own / f"Subject{listener}_Run{run}.mat", {**arrays, "fs": 128})


def write_dtu(folder):
    """The man has the tone 1000 and the woman 2000. Trial 2 has one talker, and trial 3 is broken off."""
    starts, triggers = np.array([1, 8, 15, 19]), [110, 120, 110, 130]
    samples = np.stack([starts, starts + np.array([5, 5, 2, 5])], 1).ravel() * 512 + 1
    codes = np.stack([triggers, [191, 191, 192, 191]], 1).ravel()
    data = {
        "eeg": scalp(73, 26, 512, starts[[0, 3]] + 4.5),
        "fsample": {"eeg": 512},
        "dim": {"chan": {"eeg": cell([*CAP, *(f"EXG{n}" for n in range(1, 9)), "Status"])}},
        "event": {"eeg": {"sample": samples, "value": cell(list(codes))}},
    }
    scipy.io.savemat(folder / "S8.mat", {"data": data})
    men, women = ([f"{name}_story1_trial_{n}.wav" for n in range(4)] for name in ("aske", "marianne"))
    for man, woman in zip(men, women, strict=True):
        write_voice(folder / "AUDIO" / man, [1000], 5, 4.5)
        write_voice(folder / "AUDIO" / woman, [2000], 5, 4.5)
    labels = {"attend_mf": [2, 1, 2, 1], "n_speakers": [2, 1, 2, 2], "trigger": triggers, "wavfile_male": men}
    pd.DataFrame(labels | {"wavfile_female": [women[0], "", *women[2:]]}).to_csv(folder / "S8_expinfo.csv", index=False)


def write_dtu_preprocessed(folder):
    """The man's envelope lies near 1000 and the woman's near 2000; wavA is the attended one."""
    attended, events = [2, 1, 2], np.zeros((1, 3), [("sample", object), ("value", object)])
    for index, code in enumerate(attended):
        events[0, index] = 1, cell([code])
    pairs = [[1000 * sex + 1000 * bump(5, 64, 4.5)[:, None] for sex in (code, 3 - code)] for code in attended]
    data = {"eeg": cell([scalp(66, 5, 64, [4.5]) for _ in attended]), "event": {"eeg": events}}
    data |= {"wavA": cell([pair[0] for pair in pairs]), "wavB": cell([pair[1] for pair in pairs])}
    scipy.io.savemat(folder / "S1_data_preproc.mat", {"data": data})


def write_cnt(path, eeg, events):
    """A Neuroscan file at 500 Hz with 32-bit samples; `events` are (second, code)."""
    header, channels = bytearray(900 + 75 * len(NEUROSCAN)), len(NEUROSCAN)
    samples = np.round(eeg * 100).astype("<i4").tobytes()
    for offset, form, value in [(370, "<H", channels), (376, "<H", 500), (864, "<i", len(eeg))]:
        struct.pack_into(form, header, offset, value)
    struct.pack_into("<i", header, 886, len(header) + len(samples))
    for index, name in enumerate(NEUROSCAN):
        place = np.cos(index) * (5 + index), np.sin(index) * (5 + index)
        struct.pack_into("<10s9xff32xf8xf", header, 900 + 75 * index, name.encode(), *place, 204.8, 0.01)
    offsets = [(code, len(header) + (round(at * 500) + 1) * channels * 4) for at, code in events]
    table = b"".join(struct.pack("<HBBi11x", code, 0, 0, offset) for code, offset in offsets)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header + samples + struct.pack("<Bii", 2, len(table), 0) + table)


def write_switching(path, codes, keys):
    """Two trials of 60 s. The keys go first, first again, second in one and second, first in the other."""
    presses = [(3, keys[0]), (12, keys[0]), (32, keys[1]), (63.5, keys[0]), (66, keys[1]), (105, keys[0])]
    events = sorted([(0.5, 71), (1, 255), (2, codes[0]), (65, codes[1]), *presses])
    write_cnt(path, scalp(68, 126, 500, [61.5, 124.5], cz=NEUROSCAN.index("CZ")), events)
