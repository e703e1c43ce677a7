"""How `stored/` was written: `python write_fixtures.py stored`, with the package at commit 91456b1.

The files stand for what users of that release have on disk. Never write them again with a later version.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from released_outputs import ONNX_FILES, OwnEncoder, outputs, train_run

from tfga_nb import Separator, TFGANet, calibrate, export
from tfga_nb.base import hardware
from tfga_nb.recordings.datasets import open_dataset
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech
from tfga_nb.recordings.store import prepare
from tfga_nb.recordings.table import write_table
from tfga_nb.signals.audio import resample

hardware.gains_from_bf16 = lambda device: False  # float32 gives the same outputs on every processor
folder, speech = Path(sys.argv[1]), load_speech()
TINY = {"speech_filters": 16, "speech_kernel": 32, "eeg_filters_per_scale": 1, "eeg_features": 2, "cue_size": 4}
TINY |= {"width": 8, "blocks": 1, "key_size": 8, "chunk": 32, "memory_width": 8, "memory_taps": 5, "eeg_layers": 1}


def unsettled(model):
    """With every weight off its starting value, so that each gain and offset counts."""
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return model.eval()


torch.manual_seed(0)
for preset in ("paper", "neuroheed", "basen"):
    unsettled(TFGANet.from_preset(preset, "biosemi16", 8_000, **TINY)).save_pretrained(folder / preset)
unsettled(TFGANet.from_preset("paper", "biosemi16", 8_000, 128, OwnEncoder(), **TINY)).save_pretrained(folder / "own")
unsettled(Separator(TFGANet.from_pretrained(folder / "paper").sizes, 8_000)).save_pretrained(folder / "separator")

with tempfile.TemporaryDirectory() as scratch:
    write_table(simulate_trials(speech, listeners=1, trials=3, seconds=1, montage="biosemi16"), scratch)
    prepare(open_dataset("table", scratch), folder / "store", 8_000, workers=1)
train_run(folder, folder / "run")

*known, trial = simulate_trials(speech, 0.6, 1, 4, 30, switch_every=8, montage="biosemi16")
calibrate(known).save(folder / "S1.decoder")
for name, source in ONNX_FILES.items():
    export(folder / source, folder / name, sgad="step" in name)

streams, microvolts = resample(trial.talkers, 16_000, 2_000)[:, :24_000], 1e6 * trial.eeg[:, :1_536]
np.savez_compressed(folder / "inputs.npz", streams=np.float16(streams), eeg=np.float16(microvolts))
np.savez_compressed(folder / "outputs.npz", **{name: np.float32(value) for name, value in outputs(folder).items()})
