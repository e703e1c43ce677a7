import numpy as np

from tfga_nb import Follower, calibrate, follow
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech

*known, trial = simulate_trials(load_speech(), listeners=1, trials=5, seconds=20)
decoder = calibrate(known)  # print it for the diagnosis; decoder.save(path) keeps it
followed = follow(trial.mixture(), trial.eeg, decoder, audio_rate_hz=16_000, eeg_rate_hz=128)
print(followed.audio.shape, followed.attention.head())

live = Follower(decoder)
blocks = zip(np.split(trial.mixture(), 160), np.split(trial.eeg, 160, axis=1))
heard = np.concatenate([*(live.push(audio, eeg) for audio, eeg in blocks), live.flush()])
assert len(heard) == len(trial.mixture()) + live.delay_seconds * 16_000
