"""How an extractor is trained: its batches, its loss, and the aids that get a short run going."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from tfga_nb.base.files import PathLike
from tfga_nb.base.fit import FitSchedule, Objective, fit, frozen
from tfga_nb.base.hardware import infer
from tfga_nb.extraction.extractor import Extractor, check_estimate, save_model
from tfga_nb.extraction.tfga_net import TFGANet
from tfga_nb.recordings.trial import digest
from tfga_nb.signals.correlation import pearson
from tfga_nb.signals.si_sdr import si_sdr, si_sdr_loss
from tfga_nb.training.segments import Segment, SegmentSource, stack_segments


def envelope_correlation(cue: Tensor, attended_envelope: Tensor) -> Tensor:
    """`(batch,)`: Pearson's r between the first signal of a cue and a `(batch, samples)` envelope."""
    target = nn.functional.adaptive_avg_pool1d(attended_envelope, cue.shape[-1])
    return pearson(cue[:, 0], target)


def spectral_snr(estimate: Tensor, target: Tensor, floor: float = 0) -> Tensor:
    """`(batch,)`: the signal-to-error ratio in dB between square-rooted magnitude spectrograms.

    `floor` is added to both powers, for targets that may be silent.
    """

    def compressed(audio: Tensor) -> Tensor:
        window = torch.hann_window(512, device=audio.device)
        spectrum = torch.stft(audio, 512, 256, window=window, pad_mode="constant", return_complex=True)
        return (spectrum.real**2 + spectrum.imag**2 + 1e-8).sqrt().sqrt()

    wanted = compressed(target)
    error = (compressed(estimate) - wanted).square().sum(dim=(-2, -1))
    return 10 * torch.log10((wanted.square().sum(dim=(-2, -1)) + floor) / (error + floor + 1e-8))


def spectral_weight_at(progress: float | Tensor) -> Tensor:
    """The spectral loss gets training going, then fades to a fifth over the second half."""
    return torch.as_tensor(1.8 - 1.6 * progress).clamp(max=1)


def estimate_and_cues(model: nn.Module, batch: Segment) -> tuple[Tensor, list[Tensor]]:
    """The output of the model's own `forward` and, for a `TFGANet`, what its EEG encoder gave on the way."""
    cues: list[Tensor] = []
    encoder = model.eeg_encoder if isinstance(model, Extractor) else nn.Identity()
    with encoder.register_forward_hook(lambda module, inputs, cue: cues.append(cue)):
        estimate = model(batch.mixture, batch.eeg)
    check_estimate(estimate, batch.mixture)
    return estimate.float(), cues


@dataclass(frozen=True)
class ExtractorTraining:
    """How to train an extractor: the schedule, the batches and the aids."""

    schedule: FitSchedule = field(default_factory=lambda: FitSchedule(optimizer="muon"))
    batch_seconds: float = 24  # of audio in each step
    segment_seconds: tuple[float, ...] = (4,)  # each batch takes one of these lengths
    envelope_weight: float = 10  # lets the EEG encoder learn without waiting for the separator
    spectral_weight: float = 1  # teaches the quiet harmonics, which SI-SDR hardly hears; blind to phase
    easing_share: float = 0.35  # of the whole training, with clearer EEG and shorter segments
    learn_filters: bool = False  # fixed speech filters save a fifth of each step
    two_stage: bool = False  # the EEG encoder is trained first, alone, and then frozen

    def ease(self, progress: float) -> float:
        return max(1 - progress / self.easing_share, 0) if self.easing_share else 0

    def loss(self, model: nn.Module, batch: Segment, progress: float | Tensor) -> Tensor:
        if self.two_stage:
            model.get_submodule("eeg_encoder").eval()
        estimate, cues = estimate_and_cues(model, batch)
        loss = si_sdr_loss(estimate, batch.target)
        if self.spectral_weight:
            weight = self.spectral_weight * spectral_weight_at(progress)
            loss = loss - weight * spectral_snr(estimate, batch.target).mean()
        if self.envelope_weight and cues:
            loss = loss - self.envelope_weight * envelope_correlation(cues[0], batch.target_envelope).mean()
        return loss

    def changed(self, **changes: Any) -> Self:
        """A copy with some fields replaced: those of its schedule too."""
        timing = {one.name: changes.pop(one.name) for one in fields(FitSchedule) if one.name in changes}
        return replace(self, **{"schedule": replace(self.schedule, **timing), **changes})


@dataclass(frozen=True)
class PlannedBatches:
    """Batch number `n` of a plan, the same in any process and after any restart."""

    source: SegmentSource
    plan: ExtractorTraining

    def __call__(self, number: int, progress: float) -> Segment:
        rng, ease = np.random.default_rng([self.plan.schedule.seed, number]), self.plan.ease(progress)
        seconds = rng.choice(self.plan.segment_seconds) / (2 if rng.random() < ease else 1)
        count = max(round(self.plan.batch_seconds / seconds), 1)
        return stack_segments([self.source.draw(float(seconds), rng, ease) for _ in range(count)])


def mean_improvement(model: nn.Module, segments: Sequence[Segment]) -> float:
    """The mean SI-SDR improvement in dB over segments of equal length."""
    batch = stack_segments(segments)
    parts = zip(batch.mixture.split(8), batch.eeg.split(8), strict=True)
    estimates = np.concatenate([infer(model, *part) for part in parts])
    return float((si_sdr(estimates, batch.target) - si_sdr(batch.mixture, batch.target)).mean())


def is_all_ours(model: nn.Module) -> bool:
    return type(model) is TFGANet and not model.has_own_encoder


@dataclass(frozen=True)
class TrainingData:
    """Where batches come from, and the segments that choose the best weights."""

    source: SegmentSource
    validation: Sequence[Segment]
    outline: str = ""  # a digest of which trials there are
    content: str = ""  # and one of all their samples

    def run_identity(self, model: nn.Module, plan: ExtractorTraining) -> dict[str, str]:
        """What a checkpoint must share with this run to be resumed."""
        code = type(model).forward.__code__
        # The sizes of one of ours say all, in any release.
        layers = "" if is_all_ours(model) else re.sub(r"0x\w+", "", repr((model, code.co_code, code.co_names)))
        shapes = [(name, weight.shape) for name, weight in model.named_parameters()]
        return {
            "data": f"{self.outline} {model.sizes if isinstance(model, TFGANet) else ''} {plan}",
            "the trials' samples": self.content,
            "model": digest(repr((layers, shapes))),
            "init": getattr(model, "loaded_weights", "random"),
        }


def fit_extractor(
    model: nn.Module, data: TrainingData, plan: ExtractorTraining, folder: PathLike | None = None, **options: Any
) -> pd.DataFrame:
    """Train `model` and return its history. `folder` gets the best weights so far and a checkpoint to resume from."""
    fixed = [model.get_submodule("eeg_encoder")] if plan.two_stage else []
    fixed += [model.codec] if isinstance(model, Extractor) and not plan.learn_filters else []
    objective = Objective(
        batch=PlannedBatches(data.source, plan),
        loss=plan.loss,
        validate=lambda model: mean_improvement(model, data.validation),
        on_best=None if folder is None else lambda model: save_model(model, folder),
        identity=data.run_identity(model, plan),
    )
    with frozen(*fixed):
        return fit(model, objective, plan.schedule, folder, **options)
