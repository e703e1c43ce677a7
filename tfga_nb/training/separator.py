"""How a separator is trained: a permutation-invariant loss (Yu and others, 2017) on random scenes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from tfga_nb.base.files import PathLike
from tfga_nb.base.fit import FitSchedule, Objective, fit, frozen
from tfga_nb.base.hardware import infer
from tfga_nb.base.seeds import seeded
from tfga_nb.extraction.separator import Separator
from tfga_nb.signals.si_sdr import si_sdr
from tfga_nb.training.extractor import spectral_snr, spectral_weight_at
from tfga_nb.training.scenes import Scenes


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


def separator_loss(model: nn.Module, batch: tuple[Tensor, Tensor], progress: float | Tensor) -> Tensor:
    mixture, talkers = batch
    estimates = in_best_order(model(mixture), talkers)
    spectral = spectral_snr(estimates.flatten(0, 1), talkers.flatten(0, 1), floor=1.0).mean()
    return -snr(estimates, talkers).mean() - spectral_weight_at(progress) * spectral


@dataclass(frozen=True)
class SceneBatches:
    """Batch number `n`: mixtures and their talkers, the same after any restart on the same kind of device.

    Shapes are a count and samples. The first serves until `short_share` of the training is done, and then all in turn.
    """

    scenes: Scenes
    shapes: Sequence[tuple[int, int]]
    short_share: float = 0.4
    seed: int = 0

    def __call__(self, number: int, progress: float) -> tuple[Tensor, Tensor]:
        with seeded(hash((self.seed, number)) % 2**32, self.scenes.device):
            return self.scenes(*self.shapes[number % len(self.shapes) if progress > self.short_share else 0])


def separation_gains(model: nn.Module, mixtures: Tensor, talkers: Tensor) -> Tensor:
    """`(count, 2)`: the SI-SDR improvement in dB for the `(count, 2, samples)` talkers of each mixture."""
    estimates = torch.cat([torch.from_numpy(infer(model, batch)) for batch in mixtures.split(16)]).to(talkers.device)
    return si_sdr(in_best_order(estimates, talkers), talkers) - si_sdr(mixtures[:, None], talkers)


def fit_separator(
    model: Separator,
    batches: Callable[[int, float], tuple[Tensor, Tensor]],
    validation: tuple[Tensor, Tensor],
    schedule: FitSchedule,
    folder: PathLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Train `model` and return its history. `validation` holds mixtures of other talkers, and those talkers."""
    objective = Objective(
        batch=batches,
        loss=separator_loss,
        validate=lambda model: float(separation_gains(model, *validation).mean()),
        on_best=None if folder is None else lambda model: model.save_pretrained(folder, torch.float16),
    )
    with frozen(getattr(model, "codec", nn.Identity())):
        return fit(model, objective, schedule, folder, **options)
