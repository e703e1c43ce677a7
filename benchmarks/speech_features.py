"""Window accuracy of CNNT with each kind of speech features, wav2vec 2.0's real weights included.

python benchmarks/speech_features.py SPEECH OUT.csv

Eight simulated listeners hear the same eight mixtures of 30 s: six to train on, one to validate and one to test.
"""

import sys
import time

import numpy as np
import pandas as pd
import torch

from tfga_nb.attention.neural_decoder import DecoderTrial, NeuralDecoder, pretrain
from tfga_nb.attention.speech_features import FEATURES
from tfga_nb.base.tables import write_csv
from tfga_nb.recordings.listener import random_listener
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech
from tfga_nb.signals.recipe import Recipe

mixtures = list(simulate_trials(load_speech(sys.argv[1]), listeners=1, trials=8, seconds=30))
rng, recipe, heard, rows = np.random.default_rng(0), Recipe(), [], []
for number, seed, side in np.ndindex(8, 8, 2):
    attended = np.full(30 * 128, side, np.int8)
    volts = random_listener(seed).hear(mixtures[number].envelopes(), attended, 0.6, rng)
    heard.append((number, recipe.apply(volts, 128, recipe.montage.names), attended))

for kind, features in FEATURES.items():
    started = time.perf_counter()
    streams = [np.stack([features(voice, 16_000) for voice in mixture.talkers]) for mixture in mixtures]
    print(f"{kind}: {time.perf_counter() - started:.1f} s for 8 minutes of speech")
    trials = [DecoderTrial(eeg, streams[number], attended) for number, eeg, attended in heard]
    torch.manual_seed(0)
    decoder = NeuralDecoder("cnnt", 64, 128, streams[0].shape[1])
    pretrain(decoder, trials[:96], trials[96:112], epochs=2)
    for index, trial in enumerate(trials[112:]):
        right = (decoder.decode(trial.eeg, trial.streams).margins > 0).numpy() == trial.attended[0]
        rows.append({"features": kind, "listener": index // 2, "trial": index % 2, "accuracy": right.mean()})
table = pd.DataFrame(rows).assign(model="cnnt", data="simulated EEG", seed=0)
write_csv(sys.argv[2], table)
print(table.groupby(["features", "listener"]).accuracy.mean().groupby("features").agg(["mean", "sem"]).round(3))
