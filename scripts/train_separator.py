"""Train the shipped `separator` weights. Run it again to resume.

python scripts/train_separator.py SPEECH RUN

SPEECH holds `train` and `valid`, each with a folder for each talker.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from tfga_nb import TFGANet
from tfga_nb.base.files import ASSETS
from tfga_nb.base.fit import FitSchedule
from tfga_nb.extraction.separator import Separator
from tfga_nb.recordings.speech import AUDIO_RATE_HZ, draw_talkers, load_speech
from tfga_nb.training.separator import UntidyBatches, fit_separator

speech, run = map(Path, sys.argv[1:])
schedule = FitSchedule(6_000, optimizer="muon", learning_rate=2e-3, warm_up_share=0.01)

model = Separator.from_extractor(TFGANet.from_pretrained("demo", warn=False))
held_out, rng = load_speech(speech / "valid"), np.random.default_rng(0)
validation = np.stack([draw_talkers(held_out, 4 * AUDIO_RATE_HZ, rng, disguise=False) for _ in range(96)])
fit_separator(model, UntidyBatches(load_speech(speech / "train"), seed=1), torch.tensor(validation), schedule, run)
model.save_pretrained(ASSETS / "separator", torch.float16)
