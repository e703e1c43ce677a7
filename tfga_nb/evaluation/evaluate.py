"""Score a model, then give it the wrong EEG and score it again."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, cpu_count, delayed
from torch import nn
from tqdm.auto import tqdm

from tfga_nb.base.files import PathLike
from tfga_nb.base.hardware import best_device, infer
from tfga_nb.evaluation.result import CONTROLS, OWN, Evaluation
from tfga_nb.extraction.extractor import MODEL_WINDOW_SECONDS, check_estimate, stated_recipe
from tfga_nb.extraction.tfga_net import TFGANet
from tfga_nb.recordings.loading import load_trials
from tfga_nb.recordings.trial import Trial, data_label
from tfga_nb.signals.audio import Array
from tfga_nb.signals.scores import LONGEST_SEGMENT_SECONDS, PesqMode, score_segment
from tfga_nb.signals.si_sdr import si_sdr
from tfga_nb.training.segments import check_mixtures, cut_segment, labelled_starts, model_inputs
from tfga_nb.training.used_trials import unused

log = logging.getLogger(__name__)


def segment_starts(trial: Trial, seconds: float) -> list[int]:
    """The first EEG samples of labelled segments that follow one another."""
    starts, free = [], labelled_starts(trial, seconds)
    while len(free):
        starts.append(int(free[0]))
        free = free[np.searchsorted(free, free[0] + round(seconds * trial.eeg_rate_hz)) :]
    return starts


def eeg_from_elsewhere(trial: Trial, start: int, length: int, rng: np.random.Generator) -> Array | None:
    """`length` samples of this trial's EEG that do not overlap those from `start`, if it has any."""
    places = np.arange(trial.eeg.shape[1] - length + 1)
    places = places[np.abs(places - start) >= length]
    return trial.eeg[:, (place := rng.choice(places)) : place + length] if len(places) else None


def score_estimates(
    names: dict[str, Any], estimates: dict[str, Array], audio: Array, **settings: Any
) -> list[dict[str, Any]]:
    """A row for each EEG that steered one segment. The slow scores are taken for the listener's own only."""
    (mixture, target, ignored), rows = audio, []
    for eeg, estimate in estimates.items():
        wanted = {**settings, "perceptual": settings["perceptual"] and eeg == OWN}
        row = {**names, "eeg": eeg, "right_talker": np.nan}
        if target.any() and ignored.any():
            row["right_talker"] = float(si_sdr(estimate, target) > si_sdr(estimate, ignored))
        rows.append(row | score_segment(estimate, target, mixture=mixture, **wanted))
    return rows


def run_segments(
    model: nn.Module, trials: Sequence[Trial], rate_hz: int, seconds: float, controls: bool, seed: int
) -> Iterator[tuple[dict[str, Any], dict[str, Array], Array]]:
    """For each segment: its names, the model's output for each EEG, and the mixture, target and ignored talker."""
    rng = np.random.default_rng(seed)
    for trial in tqdm(trials, "Evaluating", unit="trial", delay=2):
        strangers = [other for other in trials if other.listener != trial.listener]
        for start in segment_starts(trial, seconds):
            segment = cut_segment(trial, start, seconds, rate_hz)
            donors = [trial, *(strangers and [strangers[rng.integers(len(strangers))]])] if controls else []
            # Another listener may have heard the same audio, so their EEG is from another moment too.
            wrong = [eeg_from_elsewhere(donor, start, segment.eeg.shape[1], rng) for donor in donors]
            eegs = {OWN: segment.eeg.numpy()}
            eegs |= {name: eeg for name, eeg in zip(CONTROLS, wrong, strict=False) if eeg is not None}
            mixtures = segment.mixture.repeat(len(eegs), 1)
            outputs = infer(model, mixtures, np.stack([*eegs.values()]))
            check_estimate(outputs, mixtures)
            names = {"listener": trial.listener, "trial": trial.name, "start_seconds": start / trial.eeg_rate_hz}
            audio = torch.stack([segment.mixture, segment.target, segment.ignored]).numpy()
            yield names, dict(zip(eegs, outputs, strict=True)), audio


def evaluate(
    data: PathLike | Iterable[Trial],
    model: nn.Module | PathLike,
    seconds: float | None = None,
    controls: bool = True,
    perceptual: bool = True,
    include_used: bool = False,
    pesq_mode: PesqMode = "wb",
    seed: int = 0,
) -> Evaluation:
    """Score a saved model, or any module from `(mixture, eeg)` to speech, on segments of the trials.

    Trials that its training used are left out unless `include_used`.
    Segments last as long as the windows of `extract` unless told otherwise; less where no trial would hold two.
    """
    if seconds is not None and not 0.5 <= seconds <= LONGEST_SEGMENT_SECONDS:
        raise ValueError(f"Segments must last 0.5 to {LONGEST_SEGMENT_SECONDS} s, not {seconds:g}.")
    model = model if isinstance(model, nn.Module) else TFGANet.from_pretrained(model).to(best_device())
    if not (given := load_trials(data, stated_recipe(model))):
        raise ValueError("There are no trials to score.")
    recipe, rate_hz = model_inputs(model, given[0])
    marks = () if include_used else getattr(model, "used_trials", ())
    if not (trials := unused(load_trials(given, recipe), marks)):
        raise ValueError("The model's training used every one of these trials; give others, or pass --include-used.")
    check_mixtures(trials)
    if len(trials) < len(given):
        log.info("Scoring the %d of %d trials that training did not use.", len(trials), len(given))
    seconds = seconds or min(MODEL_WINDOW_SECONDS, max(max(trial.seconds for trial in trials) // 2, 1))
    if not (count := sum(len(segment_starts(trial, seconds)) for trial in trials)):
        raise ValueError(f"No trial has {seconds:g} s of labelled attention in a row; use shorter --seconds.")
    settings = {"rate_hz": rate_hz, "perceptual": perceptual, "pesq_mode": pesq_mode}
    segments = run_segments(model, trials, rate_hz, seconds, controls, seed)
    workers = min(cpu_count(), 8) if perceptual and count > 60 else 1  # starting them takes seconds
    scored = Parallel(workers, max_nbytes=None)(delayed(score_estimates)(*segment, **settings) for segment in segments)
    kind = data_label(any(trial.simulated for trial in trials))
    return Evaluation(pd.DataFrame([row for rows in scored for row in rows]), kind, seconds)
