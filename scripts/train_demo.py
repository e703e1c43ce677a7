"""Train the shipped `demo` weights. Run it again to resume.

python scripts/train_demo.py SPEECH RUN

SPEECH holds `train` and `valid`, each with a folder for each talker.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from tfga_nb import TFGANet
from tfga_nb.base.files import ASSETS
from tfga_nb.base.fit import FitSchedule
from tfga_nb.recordings.speech import load_speech
from tfga_nb.training.extractor import ExtractorTraining, TrainingData, fit_extractor
from tfga_nb.training.segments import FreshSegments

speech, run = map(Path, sys.argv[1:])
STEPS = 11_000
schedule = FitSchedule(STEPS, optimizer="muon", learning_rate=2.5e-3, warm_up_share=260 / STEPS)
plan = ExtractorTraining(schedule, segment_seconds=(4, 4, 4, 8), easing_share=4_550 / STEPS)

torch.manual_seed(0)
model = TFGANet.from_preset("small")
model.trained_on_simulated_eeg = True
source = FreshSegments(load_speech(speech / "train"), model.recipe)
held_out = FreshSegments(
    load_speech(speech / "valid"), model.recipe, listeners=range(2**61, 2**61 + 50), disguise=False
)
rng = np.random.default_rng(0)
fit_extractor(model, TrainingData(source, [held_out.draw(4, rng) for _ in range(96)]), plan, run)
model.save_pretrained(ASSETS / "demo", torch.float16)
