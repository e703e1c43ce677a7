"""What the stored files give, through the names that the released manual shows. It runs with every release."""

import numpy as np
import torch

from tfga_nb import Separator, TFGANet, evaluate, extract, follow, load_trials, train

ONNX_FILES = {"paper.onnx": "paper", "separator.onnx": "separator", "S1.onnx": "S1.decoder"}


class OwnEncoder(torch.nn.Conv1d):
    def __init__(self):
        super().__init__(16, 3, 5)


def train_run(folder, out):
    return train(folder / "store", out, init=folder / "paper", protocol="loto", steps=2)


@torch.no_grad()
def outputs(folder):
    inputs, trials = np.load(folder / "inputs.npz"), load_trials(folder / "store")
    streams, eeg, rates = np.float32(inputs["streams"]), np.float32(inputs["eeg"]), {"eeg_rate_hz": 128}
    rates["audio_rate_hz"] = 2_000
    mixture, found = streams.sum(axis=0), {}

    clip = torch.tensor(trials[0].mixture()[None, :2_000]), torch.tensor(trials[0].eeg[None, :, :32])
    for name in ("paper", "neuroheed", "basen", "run"):
        found[f"model {name}"] = TFGANet.from_pretrained(folder / name)(*clip)
    found["model with own encoder"] = TFGANet.from_pretrained(folder / "own", eeg_encoder=OwnEncoder())(*clip)
    found["separator"] = Separator.from_pretrained(folder / "separator")(clip[0])
    found["shipped demo"] = TFGANet.from_pretrained("demo")(clip[0], clip[1][..., :16].repeat(1, 4, 1))
    for name in ("paper", "paper.onnx"):
        found[f"extract with {name}"] = extract(mixture[:2_000], eeg, folder / name, **rates)

    found["store eeg"] = np.stack([trial.eeg[:, ::8] for trial in trials])
    found["store talkers"] = np.stack([trial.talkers[:, ::64] for trial in trials])
    found["store labels"] = np.stack([trial.attended for trial in trials])
    found["scores of the unused trial"] = evaluate(trials, folder / "run", 0.5, False, False).scores["si_sdr"]

    for rule in ("wd", "pbd", "ebd", "sgad", "hmm", "hmm-offline"):
        followed = follow(streams, eeg, folder / "S1.decoder", streams=True, rule=rule, **rates)
        found[f"decoder with {rule}"] = followed.attention[["probability_b", "trust"]]
    for decoder, separator in [("S1.decoder", "separator"), ("S1.onnx", "separator.onnx")]:
        followed = follow(mixture, eeg, folder / decoder, separator=folder / separator, **rates)
        found[f"follow with {decoder}"] = followed.audio[::16]
    return {name: np.asarray(value) for name, value in found.items()}
