"""From some minutes of labelled listening to a decoder for one person."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, stats
from tqdm.auto import tqdm

from tfga_nb.attention.linear_decoder import LinearDecoder
from tfga_nb.base.files import PathLike
from tfga_nb.base.hardware import leave_cores_to_torch
from tfga_nb.evaluation.diagnosis import REACH, Diagnosis, accuracy_by_window, lead_of_the_attended, tracking_by_offset
from tfga_nb.listening.calibration import Calibration
from tfga_nb.recordings.loading import listener_trials
from tfga_nb.recordings.placement import recipe_for
from tfga_nb.recordings.trial import Trial, labels_at
from tfga_nb.signals.causal import DECODER_RATE_HZ, CausalFilter, CausalRecipe
from tfga_nb.signals.cleaning import fit_cleaning_to_pieces
from tfga_nb.signals.correlation import pearson
from tfga_nb.signals.recipe import Recipe

LAGS = 13  # up to 0.375 s, which leaves live use room within its delay
Stretch = tuple[NDArray[Any], NDArray[Any]]


def usable_stretches(trial: Trial, recipe: Recipe, cleaning: NDArray[Any] | None) -> list[Stretch]:
    """Filtered `(channels, samples)` EEG, with the attended and the ignored envelope as `(2, samples)`."""
    if trial.recipe:  # its channels have been mixed and cleaned already
        eeg = CausalFilter(len(trial.eeg), trial.eeg_rate_hz).push(trial.eeg)
    else:
        eeg = CausalRecipe(recipe, cleaning, trial.eeg_rate_hz, trial.channel_names).push(trial.eeg)
    envelopes = CausalFilter(2, trial.eeg_rate_hz).push(trial.envelopes(), mark_gaps=False)
    labels = labels_at(trial.attended, trial.eeg_rate_hz, DECODER_RATE_HZ, eeg.shape[1])
    envelopes = np.where(labels == 1, envelopes[::-1], envelopes)
    present: Any = np.isfinite(eeg).any(axis=0)
    envelopes *= present  # a gap of under a second stays in as zeros, and so does not cut its stretch in two
    bridged = present | ndimage.binary_closing(present, np.ones(DECODER_RATE_HZ))
    runs = ndimage.find_objects(ndimage.label((labels >= 0) & bridged)[0])
    return [
        (scaled_and_clipped(eeg[:, run]), envelopes[:, run])
        for (run,) in runs
        if present[run].sum() >= 4 * DECODER_RATE_HZ
    ]


def scaled_and_clipped(eeg: NDArray[Any]) -> NDArray[Any]:
    """At a common scale and without extremes, so that no one trial or jolt decides the fit."""
    return np.nan_to_num(np.clip(eeg / (np.nanmedian(np.abs(eeg[:, ::4])) + 1e-30), -15, 15))


def held_out_signals(decoder: LinearDecoder, stretches: Sequence[Stretch], talker: int = 0) -> NDArray[Any]:
    """`(3, samples)`: the attended (0) or ignored (1) talker as reconstructed out of fold, and both envelopes."""
    eegs, pairs = zip(*stretches, strict=True)
    return np.vstack([np.hstack(decoder.out_of_fold(eegs, [pair[talker] for pair in pairs])), np.hstack(pairs)])


def refuse_swapped_labels(
    by_trial: dict[Trial, list[Stretch]], decoder: LinearDecoder, signals: NDArray[Any], diagnosis: Diagnosis
) -> None:
    """The ignored talker is tracked too, more weakly, so swapped labels give a decoder that looks sound."""
    stretches = [stretch for own in by_trial.values() for stretch in own]
    other = tracking_by_offset([eeg for eeg, _ in stretches], [pair[1] for _, pair in stretches], LAGS)[REACH]
    # Where most are swapped, the decoder has learnt the wrong response, and only that of the other talker can judge.
    if mostly := other > max(diagnosis.by_offset[REACH], 0) + 3.5 * diagnosis.chance_spread:
        signals = held_out_signals(decoder, stretches, talker=1)
    ends = np.cumsum([sum(eeg.shape[1] for eeg, _ in own) for own in by_trial.values()])
    leads = lead_of_the_attended(np.split(signals, ends[:-1], axis=1))
    names = [trial.name for trial, lead in zip(by_trial, leads, strict=True) if lead < (0 if mostly else -1.5)]
    # Both bars allow for a listener who favours neither talker; one who attends as told stays far from them.
    some = leads.min() < -3 or np.sum(leads[leads < 0] ** 2) > stats.chi2.isf(0.02, len(leads) / 2 + 1)
    if names and (mostly or (some and diagnosis.tracks)):
        raise ValueError(
            f"The labels look swapped: the EEG follows the talker marked as ignored in {len(names)} of {len(leads)} "
            f"trials ({', '.join(names)}); check 'attended' and the order of the talkers, or leave those trials out."
        )


SHORTEST_CALIBRATION_SECONDS, LONGEST_STAY_SECONDS = 30, 60


def calibrate(
    data: PathLike | Iterable[Trial],
    listener: str | None = None,
    switch_every: float | None = None,
    clean: bool = True,
    seed: int = 0,
) -> Calibration:
    """Fit a decoder and its rules to one listener's labelled trials. Print the result for its diagnosis.

    The rules expect a switch every `switch_every` seconds: by default as in the trials, and at least once a minute.
    """
    # Here, since Lightning takes seconds to load and `follow` needs none of it.
    from tfga_nb.training.steering import fit_steering

    trials = listener_trials(data, listener)
    first, recipe = trials[0], recipe_for(trials[0])
    with tqdm(desc="Calibrating", total=4, delay=2, leave=False) as bar, leave_cores_to_torch():
        cleaning = first.cleaning
        if clean and not first.recipe:
            pieces = [(trial.eeg, trial.eeg_rate_hz, trial.channel_names) for trial in trials]
            cleaning = fit_cleaning_to_pieces(recipe, pieces).matrix
        by_trial = {trial: own for trial in trials if (own := usable_stretches(trial, recipe, cleaning))}
        stretches = [stretch for own in by_trial.values() for stretch in own]
        eegs, attended = [eeg for eeg, _ in stretches], [pair[0] for _, pair in stretches]
        if (seconds := sum(eeg.any(axis=0).sum() for eeg in eegs) / DECODER_RATE_HZ) < SHORTEST_CALIBRATION_SECONDS:
            raise ValueError(
                f"Only {seconds:.0f} s of these trials have labels and EEG that is not flat or NaN; "
                f"calibration needs {SHORTEST_CALIBRATION_SECONDS} s, and does well from 8 minutes."
            )
        bar.update()

        decoder = LinearDecoder(DECODER_RATE_HZ, (LAGS - 1) / DECODER_RATE_HZ).fit(eegs, attended)
        signals = held_out_signals(decoder, stretches)
        bar.update()

        tracking, by_offset = float(pearson(*signals[:2])), tracking_by_offset(eegs, attended, LAGS)
        diagnosis = Diagnosis(tracking, by_offset.round(4).tolist(), accuracy_by_window(signals))
        refuse_swapped_labels(by_trial, decoder, signals, diagnosis)
        bar.update()

        switches = sum(np.count_nonzero(np.diff(trial.attended[trial.attended >= 0])) for trial in trials)
        usual_stay = float(np.clip(seconds / max(switches, 1e-9), 5, LONGEST_STAY_SECONDS))
        steering = fit_steering(signals, usual_stay if switch_every is None else switch_every, seed)
    assert decoder.weights is not None
    return Calibration(
        listener=first.listener,
        simulated=first.simulated,
        recipe=recipe,
        cleaning=cleaning,
        weights=decoder.weights,
        steering=steering if diagnosis.tracks else replace(steering, sum_scale=0.0),
        diagnosis=diagnosis,
        audio_rate_hz=first.audio_rate_hz or 16_000,
        eeg_rate_hz=first.eeg_rate_hz,
        channel_names=list(dict.fromkeys([*first.channel_names, *(recipe.reference if first.recipe else ())])),
    )
