"""The one cross-validation of `decode` and `calibrate`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfga_nb.attention.components import LAGS, PAIRS, SPEECH_COLUMNS, Components, Matches, speech_columns
from tfga_nb.base.workers import for_each_listener
from tfga_nb.evaluation.study import Heard, Study
from tfga_nb.signals.causal import DECODER_RATE_HZ
from tfga_nb.signals.ridge import (
    Moments,
    apply_lagged,
    best_penalty,
    correlation_from,
    lagged_moments,
    ridge_path,
    solve_ridge,
)

# A fold is the same stretch of time in every trial of every listener, so a passage that is repeated, or that others
# heard too, is never on both sides. The penalty, and how much to borrow, are chosen within the other folds.
TIME_FOLDS = 5


class Method(NamedTuple):
    name: str
    penalty: float = 0
    pool_worth_seconds: float = 0  # the whole pool counts for as much as this of the listener's own listening

    def pool_share(self, own_seconds: float) -> float:
        return 1 - own_seconds / (own_seconds + self.pool_worth_seconds)


RIDGE = Method("ridge regression")
UNPOOLED = RIDGE, Method("CCA", 0.1)
POOLED = Method("CCA", 0.02, 300), Method("CCA", 0.02, 1_000)
POOL_ALONE = Method("CCA", 0.02, np.inf)


def pooled(own: Moments, others: Moments, share: float) -> Moments:
    """The EEG's own covariance is measured far better than its faint response to speech, so it borrows half as much."""
    return replace((1 - share) * own + share * others, xx=own.xx + share / 2 * (others.xx - own.xx))


def block_samples(study: Study) -> int:
    """A fifth of a trial, so short that everyone has every fold. Longer trials go through the folds again."""
    return -(-min(study.ends) // TIME_FOLDS)


class Fold:
    """One listener's blocks of one fold, end to end."""

    def __init__(self, pieces: Sequence[tuple[NDArray[Any], NDArray[Any], NDArray[Any]]], channels: int) -> None:
        """A piece is EEG that runs on past its block, both talkers' columns, and each sample's place, or -1."""
        nothing = np.zeros((channels, 0), np.float32), np.zeros((2, 0, SPEECH_COLUMNS), np.float32), np.zeros(0, int)
        pieces = pieces or [nothing]
        self.moments = lagged_moments([(eeg, columns[0]) for eeg, columns, _ in pieces], LAGS)
        self.pieces, self.lengths = pieces, np.array([np.sum(places >= 0) for *_, places in pieces])
        self.places = np.concatenate([places[places >= 0] for *_, places in pieces])

    @cached_property
    def _joined(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        lengths = [len(places) + LAGS for *_, places in self.pieces]
        eegs, scored = [], []
        for (eeg, _, places), length, start in zip(self.pieces, lengths, np.cumsum([0, *lengths]), strict=False):
            eegs.append(np.pad(eeg[:, :length], [(0, 0), (0, max(length - eeg.shape[1], 0))]))
            scored.append(start + np.flatnonzero(places >= 0))
        columns = np.concatenate([columns[:, places >= 0] for _, columns, places in self.pieces], axis=1)
        return np.hstack(eegs), np.concatenate(scored), columns.swapaxes(1, 2)

    def signals(self, decoder: Components) -> NDArray[np.float32]:
        """`(3, pairs, samples)`: the decoder's outputs for the EEG, the attended and the ignored talker."""
        eeg, scored, columns = self._joined
        outputs = apply_lagged(decoder.eeg, eeg).take(scored, axis=1)
        return np.concatenate([outputs[None], decoder.speech.astype(np.float32) @ columns])


def cut_folds(trials: Sequence[Heard], block: int) -> list[Fold]:
    """A sample's place counts the usable samples before it, through all the trials."""
    pieces, before = [list[Any]() for _ in range(TIME_FOLDS)], 0
    for trial in trials:
        columns, usable = trial.attended_first(speech_columns(trial.loudness)), trial.attended >= 0
        places = np.where(usable, before + np.cumsum(usable) - 1, -1)
        before += int(usable.sum())
        for number, start in enumerate(range(0, len(usable), block)):
            if usable[during := slice(start, start + block)].any():
                pieces[number % TIME_FOLDS].append((trial.eeg[:, start:], columns[:, during], places[during]))
    return [Fold(own, len(trials[0].eeg)) for own in pieces]


def held_out_signals(folds: Sequence[Fold], decoder_for: Callable[[int], Components]) -> NDArray[np.float32]:
    """`(3, pairs, samples)` in order of time, each fold by its own decoder."""
    signals = np.zeros((3, PAIRS, sum(len(fold.places) for fold in folds)), np.float32)
    for number, fold in enumerate(folds):
        if len(fold.places):
            outputs = fold.signals(decoder_for(number))
            # One size for the EEG and one for both talkers, since a window may span folds that chose differently.
            sizes = np.sqrt(np.mean(outputs**2, axis=2).sum(axis=1)) + 1e-30
            sizes[1:] = sizes[1:].mean()
            signals[:, : outputs.shape[1], fold.places] = outputs / sizes[:, None, None]
    return signals


@dataclass(frozen=True)
class Pool:
    """The summed moments of some listeners, and their number of samples, in each fold."""

    moments: Sequence[Moments]
    samples: NDArray[Any]

    @classmethod
    def of(cls, folds: Sequence[Fold]) -> "Pool":
        return cls([fold.moments for fold in folds], np.array([len(fold.places) for fold in folds]))

    def plus(self, other: "Pool", sign: int = 1) -> "Pool":
        moments = [one + sign * two for one, two in zip(self.moments, other.moments, strict=True)]
        return Pool(moments, self.samples + sign * other.samples)

    def mean_without(self, folds: Sequence[int]) -> Moments:
        """The moments of one sample, on average, outside `folds`."""
        kept = [fold for fold in range(TIME_FOLDS) if fold not in folds]
        total = sum((self.moments[fold] for fold in kept[1:]), self.moments[kept[0]])
        return 1 / max(int(self.samples[kept].sum()), 1) * total


def moments_of(study: Study, index: int) -> Pool:
    return Pool.of(cut_folds(study[index].trials, block_samples(study)))


def pool_of(study: Study, members: range) -> Pool | None:
    return reduce(Pool.plus, for_each_listener(partial(moments_of, study), members, "Pooling")) if members else None


def clearest(matches: Mapping[Method, NDArray[Any]]) -> Method:
    """The method whose `(windows, 2)` matches favour the attended talker most, for their spread.

    Choosing on a few minutes is itself noisy, so the usual pooling gives way only to a lead that is unlikely by luck.
    """
    margins = {method: np.subtract(*one[::2].T) for method, one in matches.items()}
    clarity = {method: one / (one.std() + 1e-9) for method, one in margins.items()}
    best = max(clarity, key=lambda method: clarity[method].mean())
    if POOLED[0] not in clarity:
        return best
    lead = clarity[best] - clarity[POOLED[0]]
    return best if lead.sum() > 1.645 * lead.std() * len(lead) ** 0.5 else POOLED[0]


@dataclass(frozen=True, eq=False)
class Fitted:
    """A listener's decoder, fitted to all their trials, and what its like made of each fold without seeing it."""

    method: str
    decoder: Components
    ridge: NDArray[Any]  # (lags, channels), the field's standard, from their own trials alone
    signals: NDArray[np.float32]  # (3, pairs, samples) in order of time, as from `Fold.signals`
    ridge_signals: NDArray[np.float32]  # (3, samples): the reconstruction and the two envelopes
    folds: Sequence[tuple[NDArray[Any], NDArray[Any]]]  # the places of each fold's samples, and its blocks' lengths


class CrossValidation:
    """Fits one listener's decoders without any one or two of the folds."""

    def __init__(self, folds: Sequence[Fold], pool: Pool | None, methods: Sequence[Method] | None = None) -> None:
        self.folds, self.own, self.pool = folds, Pool.of(folds), pool
        self.methods = methods or (*UNPOOLED, *(POOLED if pool else ()))
        self.filled = [number for number, fold in enumerate(folds) if len(fold.places)]
        if len(self.filled) < 3:
            raise ValueError("The labelled EEG lies in too small a part of the trials' time to be cross-validated.")
        self.known: dict[frozenset[int], tuple[NDArray[Any], dict[Method, Components]]] = {}

    def moments_without(self, method: Method, *folds: int) -> Moments:
        own = self.own.mean_without(folds)
        share = method.pool_share(np.delete(self.own.samples, list(folds)).sum() / DECODER_RATE_HZ)
        return pooled(own, self.pool.mean_without(folds), share) if share and self.pool else own

    def _without(self, *folds: int) -> tuple[NDArray[Any], dict[Method, Components]]:
        """The ridge's weights for each penalty, and every other method's decoder."""
        if (left_out := frozenset(folds)) not in self.known:
            others = [method for method in self.methods if method != RIDGE]
            decoders = {one: Components.of_cca(self.moments_without(one, *folds), one.penalty) for one in others}
            self.known[left_out] = ridge_path(self.own.mean_without(folds).of_targets(0)), decoders
        return self.known[left_out]

    def fit_without(self, *unseen: int) -> tuple[Method, Components, Components]:
        """The method that does best within the other folds, its decoder, and the ridge."""
        inner = {self.folds[number]: self._without(*unseen, number) for number in self.filled if number not in unseen}
        by_penalty = np.mean(
            [correlation_from(fold.moments.of_targets(0), path) for fold, (path, _) in inner.items()], 0
        )
        own = self.own.mean_without(unseen).of_targets(0)
        weights = solve_ridge(own.xx, own.xy, best_penalty(by_penalty))
        ridge = Components.of_ridge(weights.reshape(LAGS, -1))

        def matches_of(method: Method) -> NDArray[Any]:
            matches = []
            for fold, (path, decoders) in inner.items():
                tried = decoders.get(method) or Components.of_ridge(path[:, by_penalty.argmax()].reshape(LAGS, -1))
                matches.append(Matches(fold.signals(tried))())
            return np.concatenate(matches)

        method = clearest({one: matches_of(one) for one in self.methods}) if self.methods[1:] else self.methods[0]
        return method, self._without(*unseen)[1].get(method, ridge), ridge

    def run(self) -> Fitted:
        fits = {number: self.fit_without(number) for number in self.filled}
        signals = held_out_signals(self.folds, lambda number: fits[number][1])
        ridge_signals = held_out_signals(self.folds, lambda number: fits[number][2])[:, 0].copy()
        method, decoder, ridge = self.fit_without()
        layout = [(fold.places, fold.lengths) for fold in self.folds]
        share = method.pool_share(signals.shape[2] / DECODER_RATE_HZ)
        name = f"{method.name}, {100 * share:.0f} % from the pool" if share else method.name
        return Fitted(name, decoder, ridge.eeg[0], signals, ridge_signals, layout)


def by_trial(signals: NDArray[Any], trials: Sequence[Heard]) -> list[NDArray[Any]]:
    """Held-out signals, parted into their trials."""
    return np.split(signals, np.cumsum([np.sum(trial.attended >= 0) for trial in trials])[:-1], axis=-1)


def exchanged_labels(trials: Sequence[Heard]) -> list[Heard]:
    return [replace(trial, attended=np.where(trial.attended < 0, -1, 1 - trial.attended)) for trial in trials]
