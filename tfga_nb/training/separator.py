"""How the separator is trained: a permutation-invariant loss (Yu and others, 2017) on untidy mixtures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import fft, ndimage
from torch import Tensor

from tfga_nb.base.files import PathLike
from tfga_nb.base.fit import FitSchedule, Objective, fit, frozen
from tfga_nb.base.hardware import infer
from tfga_nb.extraction.separator import Separator
from tfga_nb.recordings.speech import AUDIO_RATE_HZ, at_level, draw_talkers
from tfga_nb.signals.audio import Array
from tfga_nb.signals.si_sdr import si_sdr
from tfga_nb.training.extractor import spectral_snr, spectral_weight_at


def snr(estimates: Tensor, talkers: Tensor) -> Tensor:
    """`(batch, 2)` in dB. A floor 30 dB under the mixture keeps it finite for a silent talker.

    Not SI-SDR, since level matters: streams are crossfaded with the mixture, and a silent talker must give silence.
    """
    floor = 1e-3 * talkers.square().sum(dim=(1, 2))[:, None] + 1e-8
    return 10 * torch.log10((talkers.square().sum(-1) + floor) / ((estimates - talkers).square().sum(-1) + floor))


def in_best_order(estimates: Tensor, talkers: Tensor) -> Tensor:
    """`(batch, 2, samples)` estimates, exchanged wherever that brings them nearer to the talkers."""
    with torch.no_grad():
        exchange = snr(estimates.flip(1), talkers).sum(dim=1) > snr(estimates, talkers).sum(dim=1)
    return torch.where(exchange[:, None, None], estimates.flip(1), estimates)


def separator_loss(model: Separator, batch: tuple[Tensor, Tensor], progress: float) -> Tensor:
    mixture, talkers = batch
    estimates = in_best_order(model(mixture), talkers)
    speaks = talkers.abs().amax(dim=-1) > 0
    spectral = spectral_snr(estimates[speaks], talkers[speaks]).mean()
    return -snr(estimates, talkers).mean() - spectral_weight_at(progress) * spectral


def untidy_mixture(speech: Mapping[str, Array], samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A mixture and its `(2, samples)` talkers: disguised, at unequal levels, at times alone or in noise."""
    talkers = draw_talkers(speech, samples, rng)
    if rng.random() < 0.25:
        talkers[0] *= 10 ** (rng.uniform(-8, 0) / 20)
    if rng.random() < 0.2:  # one talker pauses, now and then for the whole segment
        start = rng.integers(-samples // 2, samples)
        speaking = np.ones(samples, np.float32)
        speaking[max(start, 0) : max(start + rng.integers(samples // 4, 2 * samples), 0)] = 0
        talkers[1] *= ndimage.uniform_filter1d(speaking, 320).round(4)
    mixture = talkers.sum(axis=0)
    if rng.random() < 0.3:  # from white to brown
        spectrum = fft.rfft(rng.standard_normal(samples, np.float32))
        spectrum *= (np.arange(len(spectrum), dtype=np.float32) / len(spectrum) + 0.01) ** -rng.uniform(0, 1)
        mixture += at_level(fft.irfft(spectrum, samples), mixture.std() * 10 ** (-rng.uniform(10, 30) / 20))
    return mixture, talkers


@dataclass(frozen=True)
class UntidyBatches:
    """Batch number `n`: mixtures and their talkers, the same in any process and after any restart."""

    speech: Mapping[str, Array]
    seed: int
    batch_seconds: float = 24

    def __call__(self, number: int, progress: float) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng([self.seed, number])
        seconds = rng.choice([4, 4, 4, 8])
        count = max(round(self.batch_seconds / seconds), 1)
        drawn = [untidy_mixture(self.speech, seconds * AUDIO_RATE_HZ, rng) for _ in range(count)]
        mixtures, talkers = (torch.tensor(np.stack(part), dtype=torch.float32) for part in zip(*drawn, strict=True))
        return mixtures, talkers


def separation_gains(model: Separator, talkers: Tensor) -> Tensor:
    """`(count, 2)`: the SI-SDR improvement in dB for each of `(count, 2, samples)` talkers, mixed in pairs."""
    mixtures = talkers.sum(dim=1)
    estimates = torch.cat([torch.from_numpy(infer(model, batch)) for batch in mixtures.split(8)])
    return si_sdr(in_best_order(estimates, talkers), talkers) - si_sdr(mixtures[:, None], talkers)


def fit_separator(
    model: Separator,
    batches: UntidyBatches,
    validation: Tensor,
    schedule: FitSchedule,
    folder: PathLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Train `model` and return its history. `validation` holds `(count, 2, samples)` of other talkers."""
    objective = Objective(
        batch=batches,
        loss=separator_loss,
        validate=lambda model: float(separation_gains(model, validation).mean()),
        on_best=None if folder is None else lambda model: model.save_pretrained(folder),
    )
    with frozen(model.codec):
        return fit(model, objective, schedule, folder, **options)
