"""`decode`: how well attention can be read from each listener's EEG, and from the group's."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tfga_nb.base.workers import for_each_listener
from tfga_nb.evaluation.accuracy import minimal_switch_duration
from tfga_nb.evaluation.decoding_result import Decoding
from tfga_nb.evaluation.diagnosis import OFFSETS_SECONDS, diagnose, swapped_labels
from tfga_nb.evaluation.held_out import CrossValidation, Pool, block_samples, cut_folds, pool_of
from tfga_nb.evaluation.intervals import mean_interval
from tfga_nb.evaluation.responses import DELAYS_SECONDS, response_functions
from tfga_nb.evaluation.study import Source, Study, open_study
from tfga_nb.signals.correlation import pearson


def decode_listener(study: Study, everyone: Pool | None, index: int) -> dict[str, pd.DataFrame]:
    """This listener's rows of each table. `everyone` includes them."""
    person, block = study[index], block_samples(study)
    folds = cut_folds(person.trials, block)
    fitted = CrossValidation(folds, everyone and everyone.plus(Pool.of(folds), -1)).run()
    diagnosis, luck = diagnose(person.trials, fitted)
    curve = pd.DataFrame(diagnosis.by_window)
    summary = {
        "minutes": person.seconds / 60,
        "talkers": 1 if all(trial.alone for trial in person.trials) else 2,
        "r_attended": diagnosis.tracking,
        "r_ignored": float(pearson(*fitted.ridge_signals[::2])),
        "mesd_seconds": minimal_switch_duration(curve),
        "offset_seconds": diagnosis.offset_seconds or 0.0,
        "tracks": diagnosis.tracks,
        "decoder": fitted.method,
        "verdict": swapped_labels(person.trials, fitted, diagnosis, block) or diagnosis.verdict(),
    }
    axes = {"talker": ["attended", "ignored"], "delay_seconds": DELAYS_SECONDS, "channel": person.recipe.montage.names}
    cells = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    tables = {
        "listeners": pd.DataFrame([summary]),
        "accuracy": curve,
        "luck": luck.accuracies.reset_index(names="turn").melt("turn", var_name="window_seconds"),
        "responses": pd.DataFrame({"weight": response_functions(person.trials).ravel()}, cells).reset_index(),
        "offsets": pd.DataFrame({"offset_seconds": OFFSETS_SECONDS, "above_luck": diagnosis.above_luck()}),
    }
    return {name: table.assign(listener=person.name)[["listener", *table]] for name, table in tables.items()}


def group_accuracy(accuracy: pd.DataFrame, luck: pd.DataFrame) -> pd.DataFrame:
    """The mean curve, at the lengths that everyone has. Its level of chance is that of the mean, turn by turn."""
    if (count := accuracy["listener"].nunique()) == 1:
        return accuracy.drop(columns="listener")
    by_luck = luck.groupby(["window_seconds", "turn"])["value"].mean().groupby("window_seconds").quantile(0.95)
    rows: list[dict[str, Any]] = []
    for seconds, own in accuracy.groupby("window_seconds"):
        if len(own) == count:
            low, high = np.clip(mean_interval(own["accuracy"]), 0, 1)
            rows.append(
                {"window_seconds": seconds, "windows": own["windows"].sum(), "accuracy": own["accuracy"].mean()}
                | {"low": low, "high": high, "chance": by_luck[seconds], "ridge": own["ridge"].mean()}
            )
    return pd.DataFrame(rows)


def decode(data: Source, listener: str | None = None, *, pool: Source | bool = True, clean: bool = True) -> Decoding:
    """Decode attention in a folder or trials: of every listener, or of one. Print the result, or `save` it.

    Each decoder borrows from the other listeners in `data`, and from those of a study given as `pool`, as far as that
    helps; with `pool=False`, from nobody.
    """
    with open_study(data, listener, pool, clean, everyone=listener is None) as (study, count):
        everyone = pool_of(study, range(len(study))) if pool is not False and len(study) > 1 else None
        parts = list(for_each_listener(partial(decode_listener, study, everyone), range(count), "Decoding"))
    tables = {name: pd.concat([part[name] for part in parts], ignore_index=True) for name in parts[0]}
    group = group_accuracy(tables["accuracy"], tables.pop("luck"))
    simulated = any(person.simulated for person in study.outlines[:count])
    return Decoding(**tables, group=group, montage=study.outlines[0].recipe.montage, simulated=simulated)
