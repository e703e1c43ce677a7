"""Score the shipped separator on unseen talkers, and measure what bf16 costs it and `demo`.

python benchmarks/separator_weights.py SPEECH OUT.csv
"""

import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from tfga_nb import Separator, TFGANet
from tfga_nb.base.tables import write_csv
from tfga_nb.recordings.speech import draw_talkers, load_speech
from tfga_nb.training.extractor import mean_improvement
from tfga_nb.training.segments import FreshSegments
from tfga_nb.training.separator import separation_gains

SEED = 11
speech, rng = load_speech(sys.argv[1]), np.random.default_rng(SEED)
separator, demo = Separator.from_pretrained(), TFGANet.from_pretrained("demo")
talkers = torch.tensor(np.stack([draw_talkers(speech, 64_000, rng, disguise=False) for _ in range(300)]))
segments = [FreshSegments(speech, demo.recipe, listeners=range(20), disguise=False).draw(8, rng) for _ in range(100)]

for bf16 in (True, False):
    with patch("tfga_nb.base.hardware.gains_from_bf16", return_value=bf16):
        gains, extracted = separation_gains(separator, talkers).mean(dim=1), mean_improvement(demo, segments)
    print(f"{'bf16' if bf16 else 'float32'}: separator {gains.mean():.3f} dB, demo {extracted:.3f} dB")
print(f"separator: tenth percentile {gains.quantile(0.1):.1f} dB")
scores = pd.DataFrame({"segment": range(len(gains)), "si_sdr_improvement": gains})
write_csv(sys.argv[2], scores.assign(model="separator", data="real speech, no EEG", seed=SEED), digits=4)
