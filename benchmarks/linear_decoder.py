"""LinearDecoder against the mtrf package on real EEG, with the same lags, penalties and folds.

python benchmarks/linear_decoder.py FOLDER_OF_NPZ
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from mtrf import TRF
from tqdm.auto import tqdm

from tfga_nb import LinearDecoder
from tfga_nb.reproduce.sgad_real import load_listener
from tfga_nb.signals.recipe import band_pass

PENALTIES, FOLDS = 10.0 ** np.arange(-3, 3), 4


def ours(eeg, envelope, rate_hz):
    started = time.perf_counter()
    decoder = LinearDecoder(rate_hz, penalties=PENALTIES, folds=FOLDS).fit(list(eeg), [envelope] * len(eeg))
    return time.perf_counter() - started, {"ours": decoder.reconstruct}


def theirs(eeg, envelope, rate_hz):
    # mtrf folds by trial, so each block of time goes in as one. Its penalty is absolute and is multiplied by the rate.
    eegs = [np.hstack(block).T.astype(float) for block in np.split(eeg, FOLDS, axis=-1)]
    envelopes = [np.tile(block, len(eeg))[:, None].astype(float) for block in np.split(envelope, FOLDS)]
    model, penalties = TRF(direction=-1), PENALTIES * np.mean([np.sum(x**2, axis=0) for x in eegs]) / rate_hz
    started = time.perf_counter()
    model.train(envelopes, eegs, rate_hz, 0, 0.4, list(penalties), k=-1, verbose=False)
    seconds = time.perf_counter() - started
    # Its final fit saw blocks, and ours whole trials. Untimed, fit it to those too, at the penalty that it chose.
    whole, trials = TRF(direction=-1), [trial.T.astype(float) for trial in eeg]
    penalty = float(model.regularization) * FOLDS / len(eeg)
    whole.train([envelope[:, None].astype(float)] * len(eeg), trials, rate_hz, 0, 0.4, penalty, verbose=False)
    return seconds, {"mtrf": partial(predict, model), "mtrf on whole trials": partial(predict, whole)}


def predict(model, trial):
    return model.predict(response=trial.T.astype(float))[0].ravel()


rows = []
for file in tqdm(sorted(Path(sys.argv[1]).glob("S*.npz"))):
    *signals, rate_hz = load_listener(file)
    eeg, envelope = (band_pass(signal, rate_hz, 1, 9) for signal in signals)
    eeg, cut = eeg / eeg.std(), 40 * rate_hz  # fit on the first 40 s of every trial, test on the last 10 s
    for fit in (ours, theirs):
        seconds, decoders = fit(eeg[..., :cut], envelope[:cut], rate_hz)
        for name, reconstruct in decoders.items():
            r = np.mean([np.corrcoef(reconstruct(trial[:, cut:]), envelope[cut:])[0, 1] for trial in eeg])
            rows.append({"listener": file.stem, "decoder": name, "r": r, "fit_seconds": seconds})
table = pd.DataFrame(rows).pivot(index="listener", columns="decoder")
table.loc["mean"] = table.mean()
print(table.round(4).to_string())
