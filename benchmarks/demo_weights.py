"""Score the `demo` weights on unseen talkers and unseen simulated listeners, each mixture attended both ways.

python benchmarks/demo_weights.py SPEECH OUT.csv
"""

import sys

import pandas as pd

from tfga_nb import TFGANet, evaluate, extract, si_sdr
from tfga_nb.base.tables import write_csv
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech

SEED = 11
speech, model, tables = load_speech(sys.argv[1]), TFGANet.from_pretrained("demo"), []
for tracking, seconds in [(0.6, 8), (0.6, 4), (0.3, 8), (0.11, 8)]:
    trials = simulate_trials(speech, tracking, listeners=20, trials=8, seconds=16, paired=True, seed=SEED)
    headline = (tracking, seconds) == (0.6, 8)
    result = evaluate(trials, model, seconds, controls=tracking == 0.6, perceptual=headline)
    print(f"tracking {tracking}", *(line for line in str(result).splitlines() if not line[1].isdigit()), sep="\n")
    tables.append(result.scores.assign(tracking=tracking, seconds=seconds, model="demo", data=result.data, seed=SEED))
write_csv(sys.argv[2], pd.concat(tables), digits=4)

whole = []
for trial in simulate_trials(speech, 0.6, listeners=20, trials=4, seconds=30, paired=True, seed=SEED):
    mixture, side = trial.mixture(), trial.attended[0]
    scores = si_sdr(extract(mixture, trial.eeg, model, audio_rate_hz=16_000, eeg_rate_hz=128), trial.talkers)
    whole.append(
        {"gain": float(scores[side] - si_sdr(mixture, trial.talkers[side])), "right": scores.argmax().item() == side}
    )
print("`extract` on whole trials of 30 s:", pd.DataFrame(whole).mean().round(2).to_dict())
