"""CNNT and FCTNet, the SGAD paper's decoders. Their names, input and output size are its; their layers are ours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import fft
from torch import Tensor, nn
from torch.nn import functional as F

from tfga_nb.attention.margins import Decoded, windows
from tfga_nb.base.files import PathLike
from tfga_nb.base.fit import FitSchedule, Objective, fit
from tfga_nb.signals.bands import BANDS_HZ
from tfga_nb.signals.causal import DECODER_RATE_HZ
from tfga_nb.signals.correlation import pearson


def band_matrices(rate_hz: int) -> Tensor:
    """`(5, samples, samples)`: multiplying a window of 1 s by each gives one band, and lets nothing later leak in."""
    transform, hertz = fft.dct(np.eye(rate_hz), norm="ortho"), np.arange(rate_hz) / 2
    kept = [transform[:, (hertz >= low) & (hertz < high)] for low, high in BANDS_HZ.values()]
    return torch.tensor(np.stack([columns @ columns.T for columns in kept]), dtype=torch.float32)


EMBEDDING_SIZE, SPATIAL_FILTERS = 64, 4


class BandFilters(nn.Module):
    """From `(batch, channels, samples)` to `(batch, 5 * filters, samples)`, band by band."""

    bands: Tensor

    def __init__(self, channels: int, rate_hz: int) -> None:
        super().__init__()
        self.spatial = nn.Linear(channels, 5 * SPATIAL_FILTERS, bias=False)
        self.register_buffer("bands", band_matrices(rate_hz), persistent=False)

    def forward(self, eeg: Tensor) -> Tensor:
        filtered = self.spatial(eeg.mT).unflatten(-1, (5, -1))  # commutes with the bands, and is cheaper first
        return torch.einsum("btnf,ntu->bnfu", filtered, self.bands).flatten(1, 2)


def looking_forwards(rate_hz: int, width: int, groups: int) -> nn.Sequential:
    """A convolution over the next quarter of a second, which also lowers the rate to that of the speech features."""
    taps, stride = rate_hz // 4, rate_hz // DECODER_RATE_HZ
    convolution = nn.Conv1d(5 * SPATIAL_FILTERS, width, taps, stride, groups=groups, bias=False)
    return nn.Sequential(nn.ZeroPad1d((0, taps - stride)), convolution, nn.BatchNorm1d(width))


def transformer_layer() -> nn.Module:
    return nn.TransformerEncoderLayer(EMBEDDING_SIZE, 2, EMBEDDING_SIZE, dropout=0, batch_first=True, norm_first=True)


class CNNT(nn.Module):
    """From `(batch, channels, samples)` to `(batch, frames, 64)`."""

    def __init__(self, channels: int, rate_hz: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(BandFilters(channels, rate_hz), looking_forwards(rate_hz, 16, groups=1))
        self.over_time = nn.Sequential(nn.Linear(16, EMBEDDING_SIZE), transformer_layer())

    def forward(self, eeg: Tensor) -> Tensor:
        return self.over_time(self.convolutions(eeg).mT)


class FCTNet(nn.Module):
    """From `(batch, channels, samples)` to `(batch, frames, 64)`."""

    def __init__(self, channels: int, rate_hz: int) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(BandFilters(channels, rate_hz), looking_forwards(rate_hz, 5 * 8, groups=5))
        self.band_queries = nn.Parameter(torch.zeros(5, 8))
        self.band_priors = nn.Parameter(torch.zeros(5, 1))
        self.over_time = nn.Sequential(nn.Linear(5 * 8, EMBEDDING_SIZE), transformer_layer())

    def forward(self, eeg: Tensor) -> Tensor:
        by_band = self.convolutions(eeg).mT.unflatten(-1, (5, 8))
        weights = ((by_band * self.band_queries).sum(dim=-1, keepdim=True) + self.band_priors).softmax(dim=-2)
        return self.over_time((5 * weights * by_band).flatten(-2))


DECODER_ENCODERS = {"cnnt": CNNT, "fctnet": FCTNet}


class NeuralDecoder(nn.Module):
    """An EEG encoder and a projection of speech features, compared window by window."""

    def __init__(self, encoder: str, channels: int, rate_hz: int, speech_features: int) -> None:
        super().__init__()
        if encoder not in DECODER_ENCODERS or rate_hz % DECODER_RATE_HZ:
            raise ValueError(
                f"Choose an encoder from {', '.join(DECODER_ENCODERS)}, and a rate that is a multiple of 32 Hz."
            )
        self.rate_hz, self.eeg_encoder = rate_hz, DECODER_ENCODERS[encoder](channels, rate_hz)
        self.project_speech = nn.Linear(speech_features, EMBEDDING_SIZE, bias=False)

    def forward(self, eeg: Tensor, streams: Tensor) -> Decoded:
        """Windows of `(batch, channels, samples)` EEG and `(batch, 2, features, frames)` speech."""
        brain = self.eeg_encoder(eeg)
        correlations = pearson(brain.mT[:, None].float(), self.project_speech(streams.mT).mT.float()).mean(dim=-1)
        return Decoded(correlations[:, 1] - correlations[:, 0], brain.mean(dim=1))

    def cut(self, eeg: NDArray[Any], streams: NDArray[Any]) -> tuple[Tensor, Tensor]:
        """The windows of a whole trial, as views."""
        cuts = windows(torch.as_tensor(eeg), self.rate_hz), windows(torch.as_tensor(streams), DECODER_RATE_HZ)
        return cuts[0][: len(cuts[1])], cuts[1][: len(cuts[0])]

    @torch.no_grad()
    def decode(self, eeg: NDArray[Any], streams: NDArray[Any]) -> Decoded:
        """A whole trial: prepared `(channels, samples)` and `(2, features, frames)`."""
        device, batches = self.project_speech.weight.device, (cut.split(256) for cut in self.cut(eeg, streams))
        parts = [self(one.to(device).float(), two.to(device).float()) for one, two in zip(*batches, strict=True)]
        return Decoded(*(torch.cat(values).float().cpu() for values in zip(*parts, strict=True)))


class DecoderTrial(NamedTuple):
    """One trial as a decoder sees it."""

    eeg: NDArray[Any]  # (channels, samples), prepared
    streams: NDArray[Any]  # (2, features, frames)
    attended: NDArray[Any]  # (samples,)


@dataclass
class SteadyWindows:
    """Random batches of the windows that have one known label throughout, with the streams in random order."""

    decoder: NeuralDecoder
    trials: Sequence[DecoderTrial]
    size: int
    seed: int

    def __post_init__(self) -> None:
        self.cuts = [self.decoder.cut(trial.eeg, trial.streams) for trial in self.trials]
        self.index = []
        for number, trial in enumerate(self.trials):
            labels = windows(torch.tensor(trial.attended), self.decoder.rate_hz)
            low, high = labels[: len(self.cuts[number][0])].aminmax(dim=1)
            self.index += [(number, at, int(low[at])) for at in np.flatnonzero((low == high) & (low >= 0)).tolist()]
        if not self.index:
            raise ValueError("No window has a known attended talker; check the labels.")

    def __call__(self, number: int, progress: float = 0) -> tuple[Tensor, Tensor, Tensor]:
        rng = np.random.default_rng([self.seed, number])
        chosen = [self.index[place] for place in rng.integers(len(self.index), size=self.size)]
        eeg, streams = (torch.stack([self.cuts[trial][side][at] for trial, at, _ in chosen]).float() for side in (0, 1))
        swapped, labels = torch.tensor(rng.random(self.size) < 0.5), torch.tensor([label == 1 for *_, label in chosen])
        return eeg, torch.where(swapped[:, None, None, None], streams.flip(1), streams), (labels ^ swapped).float()


def margin_loss(decoder: NeuralDecoder, batch: Sequence[Tensor], progress: float = 0) -> Tensor:
    eeg, streams, labels = (part.to(decoder.project_speech.weight.device) for part in batch)
    # Margins lie within ±2. The factor lets a clear one count as nearly certain.
    return F.binary_cross_entropy_with_logits(4 * decoder(eeg, streams).margins, labels)


def pretrain(
    decoder: NeuralDecoder,
    train: Sequence[DecoderTrial],
    valid: Sequence[DecoderTrial],
    epochs: float = 50,
    seed: int = 0,
    batch: int = 48,
    folder: PathLike | None = None,
) -> pd.DataFrame:
    """Train `decoder`, keep its best weights on `valid`, freeze it, and return the history. A `folder` resumes."""
    batches, held_out = SteadyWindows(decoder, train, batch, seed), SteadyWindows(decoder, valid, 512, seed)(0)
    steps = max(round(epochs * len(batches.index) / batch), 1)
    per_round = -(-steps // max(round(epochs), 4))
    schedule = FitSchedule(steps, steps_per_round=per_round, learning_rate=8e-3, weight_decay=1e-4, seed=seed)
    objective = Objective(batches, margin_loss, lambda model: -float(margin_loss(model, held_out)))
    history = fit(decoder, objective, schedule, folder)
    decoder.requires_grad_(False)
    return history
