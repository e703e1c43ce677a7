"""Protocols that keep the test's trials, audio, talkers or listeners from training, named as in the SGAD paper."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tfga_nb.recordings.trial import Trial

HELD_OUT = {
    "loto": ("trial",),
    "loao": ("audio",),
    "lospo": ("talker",),
    "loso": ("listener",),
    "losao": ("listener", "audio"),
    "losso": ("listener", "talker"),
}
PAPER_SHARES = {"paper-kul": (1 / 8, 1 / 8), "paper-cocktail": (5 / 30, 2 / 30)}  # test, validation
PROTOCOLS, DEFAULT_PROTOCOL, FOLDS = (*HELD_OUT, *PAPER_SHARES), "loao", 5


def marks(trial: Trial, kind: str) -> tuple[tuple[str, ...], set[str]]:
    """The group by which a trial is held out, and all that it must then not share with training."""
    if kind in ("trial", "listener"):
        group = (trial.listener, trial.name) if kind == "trial" else (trial.listener,)
        return group, {repr(group)}
    sounds = tuple(sorted(trial.sounds))
    if kind == "audio":
        story = (f"story {trial.story.casefold()}",) if trial.story else ()
        return story or sounds, {*story, *sounds}
    if trial.voices is None:
        raise ValueError(
            f"Trial {trial.name} of {trial.listener} does not name its voices, so talkers cannot be held out."
        )
    voices = sorted(voice.casefold() for voice in trial.voices)
    return tuple(voices), {*voices, *sounds}


Trials = list[Trial]


def hold_out(trials: Sequence[Trial], kinds: Sequence[str], seed: int) -> Iterator[tuple[Trials, Trials]]:
    """Each fold's `(rest, held out)`. Nothing is yielded if the trials cannot be parted by these kinds."""
    marked = [[marks(trial, kind) for trial in trials] for kind in kinds]
    groups = [sorted({group for group, _ in of_kind}) for of_kind in marked]
    rng = np.random.default_rng(seed)
    ranks = [dict(zip(of_kind, rng.permutation(len(of_kind)), strict=True)) for of_kind in groups]
    # Where groups share much, a fifth of them can touch nearly every trial; then hold out one group at a time.
    for folds in dict.fromkeys([min(FOLDS, max(map(len, groups))), max(map(len, groups))]):
        homes = [[rank[group] % folds for group, _ in of_kind] for rank, of_kind in zip(ranks, marked, strict=True)]
        parted = []
        for fold in range(folds):
            held = _held_in_fold(np.array(homes), fold)
            rest = np.ones(len(trials), bool)
            for of_kind in marked:
                taken = set().union(*(shared for _, shared in itertools.compress(of_kind, held)))
                rest &= [taken.isdisjoint(shared) for _, shared in of_kind]
            parted.append((list(itertools.compress(trials, rest)), list(itertools.compress(trials, held))))
        if all(len(rest) >= len(trials) / 4 for rest, _ in parted) or folds == max(map(len, groups)):
            yield from ((rest, held) for rest, held in parted if rest and held)
            return


def _held_in_fold(homes: np.ndarray, fold: int) -> np.ndarray:
    """The trials whose first kind lives in this fold and, if there is a second, one of that kind's homes among them."""
    held = homes[0] == fold % (homes[0].max() + 1)
    for of_kind in homes[1:]:
        present = np.unique(of_kind[held])
        held &= of_kind == present[fold % len(present)]
    return held


@dataclass(frozen=True)
class Split:
    """One fold."""

    train: Trials
    valid: Trials
    test: Trials


def make_splits(trials: Sequence[Trial], protocol: str = DEFAULT_PROTOCOL, seed: int = 0) -> list[Split]:
    """Every fold of `protocol`, or an error that says why the data cannot support it."""
    protocol = protocol.lower()
    if protocol not in PROTOCOLS:
        raise ValueError(f"There is no protocol {protocol!r}; choose from {', '.join(PROTOCOLS)}.")
    if len(trials) < 3:
        raise ValueError(
            f"Training, validation and test need a trial each, but there are only {len(trials)}; add trials."
        )
    if protocol in PAPER_SHARES:
        return paper_splits(trials, *PAPER_SHARES[protocol], seed)
    splits, kinds = [], HELD_OUT[protocol]
    for rest, test in hold_out(trials, kinds, seed):
        # With too little left, validation holds out trials only. That may flatter it, but never the test.
        inner = itertools.chain(hold_out(rest, kinds[:1], seed), hold_out(rest, ["trial"], seed))
        splits += [Split(train, valid, test) for train, valid in itertools.islice(inner, 1)]
    if not splits:
        found = " and ".join(f"{len({marks(trial, kind)[0] for trial in trials})} {kind} group(s)" for kind in kinds)
        raise ValueError(
            f"The protocol {protocol} cannot part these trials: with {found}, holding one out leaves fewer than two "
            "trials that share nothing with it; add data or choose another --protocol."
        )
    return splits


def paper_splits(trials: Sequence[Trial], test_share: float, valid_share: float, seed: int) -> list[Split]:
    """Random trials of every listener. Each further fold moves on to the next ones."""
    rng, splits = np.random.default_rng(seed), [Split([], [], []) for _ in range(round(1 / test_share))]
    for listener in sorted({trial.listener for trial in trials}):
        own = sorted((trial for trial in trials if trial.listener == listener), key=lambda trial: trial.name)
        tests, valids = (max(round(share * len(own)), 1) for share in (test_share, valid_share))
        if len(own) < 3:
            raise ValueError(f"The paper's protocol needs 3 trials of each listener, and {listener} has {len(own)}.")
        order = rng.permutation(len(own))
        for fold, split in enumerate(splits):
            turned = [own[index] for index in np.roll(order, -fold * tests)]
            split.test.extend(turned[:tests])
            split.valid.extend(turned[tests : tests + valids])
            split.train.extend(turned[tests + valids :])
    return splits
