"""The decoder on real EEG: against ridge regression, with less calibration, without labels, and with a control."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm.auto import tqdm

from tfga_nb.attention.components import LAGS, Components, Matches
from tfga_nb.attention.linear_decoder import LinearDecoder
from tfga_nb.base.files import PathLike
from tfga_nb.evaluation.accuracy import share_right
from tfga_nb.evaluation.held_out import POOL_ALONE, POOLED, CrossValidation, Method, Pool, cut_folds, held_out_signals
from tfga_nb.evaluation.study import Heard
from tfga_nb.evaluation.unlabelled import guess_labels
from tfga_nb.reproduce.dtu_excerpt import block_of, excerpt_files, with_pools
from tfga_nb.signals.causal import DECODER_RATE_HZ

# Penalties for the EEG and the speech, the pool's worth in seconds, and the number of pairs.
SETTINGS_GRID = list(product((0.01, 0.1), (0.05, 0.3), (0, 300, 1_000), (4, 16)))


def a_quarter(trials: Sequence[Heard]) -> list[Heard]:
    """The first quarter of the trials. Of one that it ends in, that share of each fold."""
    block, shares = block_of(trials), np.clip(len(trials) / 4 - np.arange(len(trials)), 0, 1)
    within = np.arange(len(trials[0].attended)) % block / block
    kept = [(trial, np.where(within < share, trial.attended, -1)) for trial, share in zip(trials, shares, strict=True)]
    return [replace(trial, attended=labels) for trial, labels in kept if labels.max() >= 0]


def without_labels(trials: Sequence[Heard], pool: Pool, rng: np.random.Generator) -> NDArray[Any]:
    """Held-out signals, when the attended talker is on an unknown side in each trial."""
    block, sides = block_of(trials), rng.integers(2, size=len(trials))
    hidden = [
        replace(trial, loudness=trial.loudness[:: 1 - 2 * side], alone=False)
        for trial, side in zip(trials, sides, strict=True)
    ]
    first_guess = CrossValidation(cut_folds(hidden, block), pool, [POOL_ALONE]).run()
    guessed = guess_labels(hidden, first_guess, pool, block, mean_stay=60)
    signals = CrossValidation(cut_folds(guessed, block), pool, POOLED).run().signals
    wrong = [trial.attended[trial.attended >= 0] != side for trial, side in zip(guessed, sides, strict=True)]
    return np.where(np.concatenate(wrong), signals[[0, 2, 1]], signals)


def variants(trials: Sequence[Heard], pool: Pool, rng: np.random.Generator) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each way to decode one listener, with its held-out signals. All are scored on all the trials."""
    eegs, envelopes = [trial.eeg for trial in trials], [trial.envelopes for trial in trials]
    ridge = LinearDecoder(DECODER_RATE_HZ, (LAGS - 1) / DECODER_RATE_HZ)
    reconstruction = np.hstack(ridge.out_of_fold(eegs, [pair[0] for pair in envelopes]))
    yield "ridge regression", np.vstack([reconstruction, np.hstack(envelopes)])
    folds = cut_folds(trials, block_of(trials))
    yield "default", CrossValidation(folds, pool).run().signals
    yield "no pool", CrossValidation(folds, None).run().signals
    brief = CrossValidation(cut_folds(a_quarter(trials), block_of(trials)), pool)
    yield "a quarter of the calibration", held_out_signals(folds, lambda fold: brief.fit_without(fold)[1])
    yield "no labels", without_labels(trials, pool, rng)
    yield "the pool alone", CrossValidation(folds, pool, [POOL_ALONE]).run().signals
    for number, (penalty, speech_penalty, worth, pairs) in enumerate(SETTINGS_GRID):
        fits, method = CrossValidation(folds, pool), Method("CCA", penalty, worth)
        decoders = [
            Components.of_cca(fits.moments_without(method, fold), penalty, speech_penalty, pairs)
            for fold in range(len(folds))
        ]
        yield f"settings {number}", held_out_signals(folds, decoders.__getitem__)


def compare_decoders(data: PathLike, seed: int = 0) -> pd.DataFrame:
    """A row for each listener, variant and window."""
    files, rng, rows = excerpt_files(data), np.random.default_rng(seed), list[dict[str, Any]]()

    def score(listener: str, model: str, signals: NDArray[Any]) -> None:
        matches = Matches(signals)
        rows.extend(
            {"listener": listener, "model": model, "window_seconds": seconds, "accuracy": share_right(matches(seconds))}
            for seconds in (1, 2, 5, 10, 30)
        )

    for name, trials, pool in tqdm(with_pools(files), "Comparing decoders", len(files), unit="listener"):
        for model, signals in variants(trials, pool, rng):
            score(name, model, signals)
    for name, trials, pool in tqdm(with_pools(files, backwards=True), "The control", len(files), unit="listener"):
        score(name, "speech backwards", CrossValidation(cut_folds(trials, block_of(trials)), pool).run().signals)

    scores = pd.DataFrame(rows)
    on_grid = scores["model"].str.startswith("settings")
    tried = scores[on_grid & (scores["window_seconds"] == 5)].pivot_table("accuracy", "model", "listener")
    by_the_others = tried.rsub(tried.sum(axis=1), axis=0).idxmax()
    chosen = scores[scores["model"] == scores["listener"].map(by_the_others)].assign(model="settings from the others")
    return pd.concat([scores[~on_grid], chosen]).assign(data="real EEG, a constructed competitor", seed=seed)


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """Percent right."""
    return (100 * scores.pivot_table("accuracy", "model", "window_seconds", sort=False)).round(1)
