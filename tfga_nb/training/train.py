"""`train`: split the trials, fit an extractor, and note on it which trials a fair test must leave out."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightning.pytorch.loggers import TensorBoardLogger
from torch import nn

from tfga_nb.base.checkpoints import CHECKPOINT_FILE, HISTORY_FILE
from tfga_nb.base.cluster import processes
from tfga_nb.base.files import PathLike
from tfga_nb.base.fit import FitSchedule
from tfga_nb.base.seeds import seeded
from tfga_nb.base.stored import SETTINGS_FILE, WEIGHTS_FILE
from tfga_nb.extraction.extractor import Extractor
from tfga_nb.extraction.tfga_net import TFGANet
from tfga_nb.recordings.loading import load_trials
from tfga_nb.recordings.placement import recipe_for
from tfga_nb.recordings.splits import DEFAULT_PROTOCOL, Split, make_splits
from tfga_nb.recordings.trial import Trial, trials_digest
from tfga_nb.training.extractor import ExtractorTraining, TrainingData, fit_extractor
from tfga_nb.training.segments import TrialSegments, model_inputs
from tfga_nb.training.two_stage import fit_encoder
from tfga_nb.training.used_trials import content_digest, usage_marks

log = logging.getLogger(__name__)


def default_plan(
    preset: str, trials: Sequence[Trial], fine_tuning: bool = False, processes: int = 1
) -> ExtractorTraining:
    """How `preset` is trained on these trials, unless told otherwise. Several processes share the epochs."""
    if preset != "small":
        steps = 60 * max(round(sum(trial.seconds for trial in trials) / 2 / processes), 1)
        schedule = FitSchedule(
            steps, steps_per_round=1_000, learning_rate=1e-4, weight_decay=0, halvings=2, clip_norm=None
        )
        return ExtractorTraining(
            schedule, 2, (2,), envelope_weight=0, spectral_weight=0, easing_share=0, learn_filters=True
        )
    schedule = FitSchedule(steps_per_round=100, optimizer="muon", learning_rate=5e-4 if fine_tuning else 2.5e-3)
    return ExtractorTraining(schedule, segment_seconds=(min(4, int(max(trial.seconds for trial in trials))),))


def train(
    data: PathLike | Iterable[Trial],
    out: PathLike | None = None,
    preset: str = "small",
    init: nn.Module | PathLike | None = None,
    *,
    protocol: str = DEFAULT_PROTOCOL,
    fold: int = 0,
    plan: ExtractorTraining | None = None,
    **options: Any,
) -> Any:
    """Train on one fold and return the model with its best weights, which `out` keeps. The same call again resumes.

    `init` is a saved model to start from, or any module from `(mixture, eeg)` to speech, which is trained in place.
    Keywords that name a field of the plan or of its schedule replace it: `steps`, `minutes`, `seed`, `learning_rate`,
    `two_stage` and so on. `tensorboard=True` logs into `out`. The others go to Lightning's `Trainer`, as `logger` does.
    """
    named = {one.name for kind in (ExtractorTraining, FitSchedule) for one in fields(kind)}
    changes = {name: value for name in named if (value := options.pop(name, None)) is not None}
    seed, trials = changes.setdefault("seed", plan.schedule.seed if plan else 0), load_trials(data)
    splits = make_splits(trials, protocol, seed)
    if not 0 <= fold < len(splits):
        raise ValueError(f"The protocol {protocol} has folds 0 to {len(splits) - 1} here, not {fold}.")
    if out and not Path(out, CHECKPOINT_FILE).exists():
        for name in (name for name in (WEIGHTS_FILE, SETTINGS_FILE, HISTORY_FILE) if Path(out, name).exists()):
            raise ValueError(f"{out} already holds a model or a {name}, which would be lost; choose another folder.")
    if options.pop("tensorboard", False):
        if not out:
            raise ValueError("TensorBoard's files go into the run folder; give `out`.")
        options["logger"] = TensorBoardLogger(Path(out), name="", version="tensorboard", default_hp_metric=False)
    split = splits[fold]
    counts = map(len, (split.train, split.valid, split.test))
    log.info("%s, fold %d of %d: %d trials to train, %d to validate, %d to test.", protocol, fold, len(splits), *counts)
    with seeded(seed):
        model = starting_model(split.train[0], preset, init)
    # Trials that the split leaves unused share something with its test, so they are no fair test either.
    seen = {trial: trial.prepared(model.recipe) for trial in trials if trial not in split.test}
    model.used_trials = sorted({*model.used_trials, *usage_marks(seen.values())})
    split = Split([seen[trial] for trial in split.train], [seen[trial] for trial in split.valid], split.test)
    fine_tuning = init is not None and isinstance(model, Extractor)
    plan = with_changes(plan or default_plan(preset, split.train, fine_tuning, processes(options)), changes)
    history = fit_to_split(model, split, plan, out, **options)
    log.info("Best SI-SDR improvement on validation: %.2f dB.", history["validation"].max())
    return model


def with_changes(plan: ExtractorTraining, changes: Mapping[str, Any]) -> ExtractorTraining:
    """`minutes` alone lifts the limit on steps, and a short run validates more often."""
    plan = plan.changed(**{**({"steps": 10**9} if "minutes" in changes else {}), **changes})
    longest_round = 20 if plan.schedule.minutes and plan.schedule.minutes < 5 else plan.schedule.steps
    return plan.changed(steps_per_round=min(plan.schedule.steps_per_round, longest_round))


def starting_model(trial: Trial, preset: str, init: nn.Module | PathLike | None) -> Any:
    """A new model for trials like this one, or `init` made ready for them."""
    trial.audio  # noqa: B018  (refuses, with the reason, a dataset that has only envelopes)
    if init is None:
        recipe, rate_hz = model_inputs(None, trial)
        return TFGANet.from_preset(preset, recipe=recipe, audio_rate_hz=rate_hz)
    model: Any = init if isinstance(init, nn.Module) else TFGANet.from_pretrained(init, warn=False)
    if isinstance(model, Extractor):
        model.adapt_to(recipe_for(trial))
    else:
        model.recipe, model.audio_rate_hz = model_inputs(model, trial)
        model.used_trials = getattr(model, "used_trials", [])
    return model


def fit_to_split(
    model: Any, split: Split, plan: ExtractorTraining, out: PathLike | None = None, **options: Any
) -> pd.DataFrame:
    """Train `model`, keep what does best on the split's validation trials, and return the history."""
    model.trained_on_simulated_eeg = all(trial.simulated for trial in split.train)
    source, held_out = (
        TrialSegments(load_trials(part, model.recipe), model.audio_rate_hz) for part in (split.train, split.valid)
    )
    rng, seconds = np.random.default_rng(plan.schedule.seed), plan.segment_seconds[0]
    count = int(np.clip(sum(trial.seconds for trial in split.valid) / seconds, 1, 64))
    digests = trials_digest(source.trials), content_digest([*source.trials, *held_out.trials])
    data = TrainingData(source, [held_out.draw(seconds, rng) for _ in range(count)], *digests)
    if plan.two_stage:
        fit_encoder(model, data, plan, out and Path(out, "encoder"), **options)
    return fit_extractor(model, data, plan, out, **options)
