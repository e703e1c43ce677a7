"""Train and test every fold, so that each trial is scored once."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from tfga_nb.base.files import PathLike
from tfga_nb.base.tables import write_csv
from tfga_nb.evaluation.evaluate import evaluate
from tfga_nb.evaluation.result import Evaluation
from tfga_nb.recordings.loading import load_trials
from tfga_nb.recordings.splits import DEFAULT_PROTOCOL, make_splits
from tfga_nb.recordings.trial import Trial
from tfga_nb.training.train import starting_model, train
from tfga_nb.training.used_trials import unused


def cross_validate(
    data: PathLike | Iterable[Trial], out: PathLike, protocol: str = DEFAULT_PROTOCOL, seed: int = 0, **settings: Any
) -> Evaluation:
    """Train every fold into `out/foldK`, and pool the scores of their tests, which are kept in `out/scores.csv`."""
    trials, results, scored, init = load_trials(data), list[Evaluation](), set[Trial](), settings.pop("init", None)
    if Path(out, "scores.csv").exists() and not Path(out, "fold0").exists():
        raise ValueError(f"{out} already holds a scores.csv, which would be lost; choose another folder.")
    if init is not None:
        begun = starting_model(trials[0], "small", deepcopy(init))
        if len(unused((trial.prepared(begun.recipe) for trial in trials), begun.used_trials)) < len(trials):
            raise ValueError("The --init model was trained on some of these trials, so no fold could test them fairly.")
    for fold, split in enumerate(make_splits(trials, protocol, seed)):
        if not (fresh := [trial for trial in split.test if trial not in scored]):
            continue
        start = deepcopy(init)  # or a fold would go on from one that had trained on its test
        model = train(trials, Path(out, f"fold{fold}"), init=start, protocol=protocol, fold=fold, seed=seed, **settings)
        results.append(evaluate(fresh, model, results[0].segment_seconds if results else None))
        scored.update(fresh)
    pooled = replace(results[0], scores=pd.concat([result.scores for result in results], ignore_index=True))
    name = type(init).__name__ if isinstance(init, nn.Module) else settings.get("preset", "small")
    write_csv(Path(out, "scores.csv"), pooled.scores.assign(model=name, data=pooled.data, seed=seed))
    return pooled
