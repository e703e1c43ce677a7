"""The first of two stages, after Shin, Choi and Lee (2026): the EEG encoder picks the moment that goes with its EEG.

All candidates share the listener, the trial and the voice, so recognising those is no shortcut.
"""

from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfga_nb.base.files import PathLike
from tfga_nb.base.fit import Objective, fit
from tfga_nb.signals.correlation import pearson
from tfga_nb.training.extractor import ExtractorTraining, PlannedBatches, TrainingData
from tfga_nb.training.segments import Segment, stack_segments


def moment_correlations(cue: Tensor, attended_envelope: Tensor, candidates: int = 8) -> Tensor:
    """`(batch, candidates)`: the mean correlation of a cue's signals with each rotation of the envelope."""
    envelope = F.adaptive_avg_pool1d(attended_envelope, cue.shape[-1])
    rotated = torch.stack([envelope.roll(k * cue.shape[-1] // candidates, -1) for k in range(candidates)], dim=1)
    return pearson(cue[:, None].float(), rotated[:, :, None]).mean(dim=-1)


def moment_loss(encoder: nn.Module, batch: Segment, progress: float = 0) -> Tensor:
    cue = encoder(batch.eeg)
    chosen = (10 * moment_correlations(cue, batch.target_envelope)).log_softmax(dim=1)[:, 0]
    # Correlation ignores a constant, which could name the listener to the separator, so the mean is pressed to zero.
    return cue.mean(dim=-1).square().mean() - chosen.mean()


def fit_encoder(
    model: nn.Module, data: TrainingData, plan: ExtractorTraining, folder: PathLike | None = None, **options: Any
) -> pd.DataFrame:
    """The first stage: train the EEG encoder alone, for half as long as the plan's second stage."""
    if not isinstance(encoder := getattr(model, "eeg_encoder", None), nn.Module):
        raise ValueError("Two stages need a model with an `eeg_encoder` that returns (batch, features, frames).")
    held_out, whole = stack_segments(data.validation), plan.schedule

    def validate(encoder: nn.Module) -> float:
        device = next(encoder.parameters()).device
        return -float(moment_loss(encoder, Segment(*(part.to(device) for part in held_out))))

    schedule = replace(whole, steps=max(whole.steps // 2, 1), minutes=whole.minutes and whole.minutes / 2)
    batches, identity = PlannedBatches(data.source, plan), data.run_identity(model, plan)
    objective = Objective(batches, moment_loss, validate, log_prefix="encoder/", identity=identity)
    return fit(encoder, objective, schedule, folder, **options)
