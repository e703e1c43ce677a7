"""How long a `Follower` takes for each block of 8 ms, on one core, and its lag as the signals show it."""

import gc
import time

import numpy as np
import torch
from scipy import signal

from tfga_nb import Follower, calibrate
from tfga_nb.base.hardware import leave_cores_to_torch
from tfga_nb.recordings.head import at_the_ears
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech
from tfga_nb.signals.audio import resample

torch.set_num_threads(1)
*known, trial = simulate_trials(load_speech(), listeners=1, trials=4, seconds=40)
decoder, ears = calibrate(known, clean=False), at_the_ears(trial.talkers, (-45, 45), 0.3).sum(axis=0)
gc.freeze()  # as `tfga listen` does
for rate_hz, eeg_rate_hz in [(16_000, 125), (48_000, 1_000)]:
    for name, sound in {"clean streams": trial.talkers, "two ears": ears, "one microphone": ears[:1]}.items():
        audio, eeg = resample(sound, 16_000, rate_hz), resample(trial.eeg, 128, eeg_rate_hz)
        follower = Follower(decoder, audio_rate_hz=rate_hz, eeg_rate_hz=eeg_rate_hz, streams=name == "clean streams")
        follower.push(audio[:, : 2 * rate_hz], eeg)
        follower.reset()
        heard, taken = [], []
        with leave_cores_to_torch():
            for blocks in zip(np.split(audio, 5_000, axis=1), np.split(eeg, 5_000, axis=1), strict=True):
                started = time.perf_counter()
                heard.append(follower.push_channels(*blocks))
                taken.append(1e3 * (time.perf_counter() - started))
        lag = signal.correlate(np.concatenate(heard), audio.sum(axis=0)).argmax() - audio.shape[1] + 1
        print(
            f"{name} at {rate_hz} Hz ({follower.way}): lag {1e3 * lag / rate_hz:.1f} ms, {np.mean(taken) / 8:.2f} of "
            f"real time, 99 % of blocks within {np.percentile(taken, 99):.1f} ms, the worst {max(taken):.1f} ms"
        )
gc.unfreeze()
