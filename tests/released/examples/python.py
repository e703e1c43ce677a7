from tfga_nb import TFGANet, evaluate, extract, si_sdr
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech

model = TFGANet.from_pretrained("demo")
trials = list(simulate_trials(load_speech(), listeners=1, trials=2, seconds=16, paired=True))
trial = trials[0]
speech = extract(trial.mixture(), trial.eeg, model, audio_rate_hz=16_000, eeg_rate_hz=128)
print(si_sdr(speech, trial.talkers[trial.attended[0]]))
print(evaluate(trials, model, perceptual=False))
