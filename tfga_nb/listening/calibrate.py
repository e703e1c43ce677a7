"""From some minutes of listening to a decoder for one person."""

from dataclasses import replace

import numpy as np
from tqdm.auto import tqdm

from tfga_nb.attention.watchdog import Watchdog
from tfga_nb.base.hardware import leave_cores_to_torch
from tfga_nb.evaluation.diagnosis import diagnose, swapped_labels
from tfga_nb.evaluation.held_out import POOL_ALONE, POOLED, RIDGE, CrossValidation, block_samples, cut_folds, pool_of
from tfga_nb.evaluation.study import Participant, Source, open_study
from tfga_nb.evaluation.unlabelled import guess_labels
from tfga_nb.listening.calibration import Calibration

LONGEST_STAY_SECONDS = 60


def usual_stay(listener: Participant) -> float:
    switches = sum(np.count_nonzero(np.diff(trial.attended[trial.attended >= 0])) for trial in listener.trials)
    return float(np.clip(listener.seconds / max(switches, 1e-9), 5, LONGEST_STAY_SECONDS))


def calibrate(
    data: Source,
    listener: str | None = None,
    switch_every: float | None = None,
    clean: bool = True,
    seed: int = 0,
    *,
    pool: Source | bool = True,
    unlabelled: bool = False,
    ridge: bool = False,
) -> Calibration:
    """Fit a decoder and its rules to one listener's trials. Print the result for its diagnosis.

    It borrows from the other listeners in `data`, and from those of a study given as `pool`, as far as that helps;
    with `pool=False`, from nobody. From a pool, an `unlabelled` listener needs no labels. `ridge` keeps to plain ridge.
    The rules expect a switch every `switch_every` seconds: by default as in the trials, and at least once a minute.
    """
    # Here, since Lightning takes seconds to load and `follow` needs none of it.
    from tfga_nb.training.steering import fit_steering

    with open_study(data, listener, False if ridge else pool, clean, labelled=not unlabelled) as (study, _):
        person, others, block = study[0], pool_of(study, range(1, len(study))), block_samples(study)
    if unlabelled and not others:
        raise ValueError(
            "Without labels, calibration starts from other listeners who have them; add those to the study, or give "
            "--pool, and leave out --ridge and --no-pool."
        )
    stay = usual_stay(person) if switch_every is None else switch_every
    with tqdm(desc="Calibrating", total=3, delay=2, leave=False) as bar, leave_cores_to_torch():
        methods = [POOL_ALONE] if unlabelled else [RIDGE] if ridge else None
        fitted = CrossValidation(cut_folds(person.trials, block), others, methods).run()
        bar.update()
        diagnosis, _ = diagnose(person.trials, fitted, labelled=not unlabelled)
        if unlabelled and others:
            guessed = guess_labels(person.trials, fitted, others, block, stay)
            fitted = CrossValidation(cut_folds(guessed, block), others, POOLED).run()
        elif complaint := swapped_labels(person.trials, fitted, diagnosis, block):
            raise ValueError(complaint)
        bar.update()
        steering = fit_steering(fitted.signals, stay, seed)
    return Calibration(
        listener=person.name,
        simulated=person.simulated,
        recipe=person.recipe,
        cleaning=person.cleaning,
        weights=fitted.ridge,
        components=fitted.decoder,
        steering=steering if diagnosis.tracks else replace(steering, watchdog=Watchdog(0, 0, 1, 0)),
        diagnosis=diagnosis,
        audio_rate_hz=person.audio_rate_hz,
        eeg_rate_hz=person.eeg_rate_hz,
        channel_names=person.channel_names,
        method=f"{fitted.method}{', without labels' * unlabelled}",
    )
