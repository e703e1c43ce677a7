"""Guess who was attended with other listeners' decoder, learn from the guess, and guess again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from tfga_nb.attention.components import HOP_SAMPLES, Matches
from tfga_nb.attention.margins import HOP_SECONDS
from tfga_nb.attention.rules import OfflineHMM
from tfga_nb.evaluation.held_out import POOLED, CrossValidation, Fitted, Pool, by_trial, cut_folds
from tfga_nb.evaluation.study import Heard


def relabelled(trials: Sequence[Heard], fitted: Fitted, mean_stay: float) -> list[Heard]:
    """With the labels that the held-out matches favour, given that attention stays for a while."""
    matches = Matches(fitted.signals)()
    # The sum needs no labels, and shows how large a margin to expect. Each sample counts in two windows.
    scale = max(matches.sum(axis=1).mean(), 0.01) / (2 * matches.var(axis=0).mean() + 1e-9)
    rule, guessed = OfflineHMM(float(scale), HOP_SECONDS / mean_stay), []
    for trial, signals in zip(trials, by_trial(fitted.signals, trials), strict=True):
        labels, usable = trial.attended.copy(), trial.attended >= 0
        if len(own := Matches(signals)()) and not trial.alone:
            # As margins for the second talker, whichever way the last guess had them.
            middles = HOP_SAMPLES * np.arange(1, len(own) + 1)
            margins = np.diff(own)[:, 0] * (1 - 2 * labels[usable][middles])
            log_odds = rule(torch.tensor(margins)[None]).smoothed[0]
            labels[usable] = np.interp(np.arange(usable.sum()), middles, log_odds) > 0
        guessed.append(replace(trial, attended=labels))
    return guessed


def guess_labels(trials: Sequence[Heard], fitted: Fitted, pool: Pool, block: int, mean_stay: float) -> list[Heard]:
    """From what the pool's decoder made of the trials. Each guess is by a decoder that was fitted to other folds."""
    first = relabelled(trials, fitted, mean_stay)
    return relabelled(first, CrossValidation(cut_folds(first, block), pool, POOLED).run(), mean_stay)
