"""Train the shipped `separator` weights. Run it again to resume.

python scripts/train_separator.py DATA RUN [--blocks 12 --batch 48 --steps 15000]

DATA holds `speech/train`, `speech/valid` and `speech_extra`, each with a folder for each talker, and `noise`, with
audio files. The defaults made the shipped weights, on one core; the options suit a GPU. RUN/scenes gets the result.
"""

from pathlib import Path

import numpy as np
import torch
import typer

from tfga_nb import Separator, TFGANet
from tfga_nb.base.fit import FitSchedule
from tfga_nb.base.hardware import best_device
from tfga_nb.recordings.speech import AUDIO_RATE_HZ, draw_talkers, load_speech
from tfga_nb.signals.audio import read_audio, resample
from tfga_nb.training.scenes import Scenes, SoundBank
from tfga_nb.training.separator import SceneBatches, fit_separator
from tfga_nb.training.untidy import UntidyBatches


def main(data: Path, run: Path, blocks: int = 4, batch: int = 8, steps: int = 9_000, start_steps: int = 6_000):
    read, extra, held_out = (load_speech(data / part) for part in ("speech/train", "speech_extra", "speech/valid"))
    noises = [resample(*read_audio(file), AUDIO_RATE_HZ) for file in sorted((data / "noise").iterdir())]

    def validation(seconds):
        rng = np.random.default_rng(0)
        pairs = np.stack([draw_talkers(held_out, seconds * AUDIO_RATE_HZ, rng, disguise=False) for _ in range(96)])
        return torch.tensor(pairs.sum(axis=1)), torch.tensor(pairs)

    torch.manual_seed(0)
    model = Separator.from_extractor(TFGANet.from_pretrained("demo", warn=False))
    schedule = FitSchedule(start_steps, optimizer="muon", learning_rate=2e-3, warm_up_share=0.01)
    fit_separator(model, UntidyBatches(read, seed=1), validation(4), schedule, run / "start")

    speech = SoundBank([*read.values(), *extra.values()], best_device(), [1.0] * len(read) + [0.5] * len(extra))
    short, long = (batch, 48_896), (batch // 2, 98_048)  # 192 and 384 frames
    batches = SceneBatches(Scenes(speech, SoundBank(noises, best_device())), [short, short, long])
    schedule = FitSchedule(steps, None, 500, None, 1.2e-3, 0.06, "muon", warm_up_share=0.01)
    model = Separator.from_pretrained(run / "start").deepened(blocks)
    print(fit_separator(model, batches, validation(8), schedule, run / "scenes").to_string())


if __name__ == "__main__":
    typer.run(main)
