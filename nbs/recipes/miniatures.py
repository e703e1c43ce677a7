"""Small files in the documented layout of KUL, Cocktail Party and MS-AASD, with the traps of the real ones."""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

from tfga_nb.signals.audio import write_audio
from tfga_nb.signals.ridge import Floats

NEUROSCAN = re.findall(
    r"\w+",
    "FP1 FPZ FP2 AF3 AF4 F7 F5 F3 F1 FZ F2 F4 F6 F8 FT7 FC5 FC3 FC1 FCZ FC2 FC4 FC6 FT8 T7 C5 C3 C1 CZ C2 C4 C6 T8 M1 "
    "TP7 CP5 CP3 CP1 CPZ CP2 CP4 CP6 TP8 M2 P7 P5 P3 P1 PZ P2 P4 P6 P8 PO7 PO5 PO3 POZ PO4 PO6 PO8 CB1 O1 OZ O2 CB2 "
    "HEO VEO EMG Trigger",
)
RNG = np.random.default_rng(0)


def bump(seconds: float, rate_hz: int, at: float) -> Floats:
    return np.exp(-(((np.arange(round(seconds * rate_hz)) / rate_hz - at) / 0.02) ** 2))


def voice(tone_hz: float, seconds: float, burst_at: float, rate_hz: int) -> Floats:
    tone = np.sin(2 * np.pi * tone_hz * np.arange(round(seconds * rate_hz)) / rate_hz)
    return tone * (0.03 + 0.4 * bump(seconds, rate_hz, burst_at)) + 1e-3 * RNG.standard_normal(len(tone))


def write_voice(path: Path, tones_hz: Sequence[float], seconds: float, burst_at: float, rate_hz: int = 8_000) -> None:
    write_audio(path, np.array([voice(tone, seconds, burst_at, rate_hz) for tone in tones_hz], np.float32), rate_hz)


def scalp(channels: int, seconds: float, rate_hz: int, pulses_at: Iterable[float], cz: int = 47) -> Floats:
    """`(samples, channels)` in microvolts, smooth in time."""
    noise = RNG.standard_normal((round(seconds * rate_hz) + 3, channels))
    eeg = noise[3:] + noise[2:-1] + noise[1:-2] + noise[:-3]
    eeg[:, cz] += 200 * sum(bump(seconds, rate_hz, at) for at in pulses_at)
    return eeg


def cell(items: Sequence[Any]) -> NDArray[Any]:
    cells = np.empty((1, len(items)), object)
    for index, item in enumerate(items):
        cells[0, index] = item
    return cells


def write_kul(
    folder: Path,
    listeners: int = 2,
    seconds: float = 10,
    audio_rate_hz: int = 44_100,
    eeg: Callable[[], Floats] | None = None,
) -> None:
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


def write_cocktail(folder: Path, audio: Path) -> None:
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


def write_cnt(path: Path, eeg: Floats, events: Sequence[tuple[float, int]]) -> None:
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


def write_switching(path: Path, codes: Sequence[int], keys: Sequence[int]) -> None:
    """Two trials of 60 s. The keys go first, first again, second in one and second, first in the other."""
    presses = [(3, keys[0]), (12, keys[0]), (32, keys[1]), (63.5, keys[0]), (66, keys[1]), (105, keys[0])]
    events = sorted([(0.5, 71), (1, 255), (2, codes[0]), (65, codes[1]), *presses])
    write_cnt(path, scalp(68, 126, 500, [61.5, 124.5], cz=NEUROSCAN.index("CZ")), events)


def write_ms_aasd(folder: Path, listeners: int = 1) -> None:
    """The man has the tone 1000 and the key 8, the woman 2000 and 7. The code 101 starts the first stimulus."""
    for listener in range(1, listeners + 1):
        write_switching(folder / ".cnt" / f"S{listener}.cnt", codes=[101, 103], keys=[7, 8])
    for number in (1, 3):
        write_voice(folder / "Male_wav" / f"male_{number:03}.wav", [1000], 60, 59.5)
        write_voice(folder / "Female_wav" / f"female_{number:03}.wav", [2000], 60, 59.5)
