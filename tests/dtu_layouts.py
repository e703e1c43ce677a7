"""Small files in both layouts of the DTU dataset, made like those of `miniatures`."""

import numpy as np
import pandas as pd
import scipy.io
from miniatures import bump, cell, scalp, write_voice

from tfga_nb.signals.electrodes import load_montage

CAP = load_montage().names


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
