"""Trials from a prepared folder, a `trials.csv` or memory."""

import os
from collections.abc import Iterable
from pathlib import Path

from tqdm.auto import tqdm

from tfga_nb.base.files import PathLike
from tfga_nb.recordings.sheet import read_sheet
from tfga_nb.recordings.store import STORE_FILE, read_store
from tfga_nb.recordings.table import TABLE_FILE, read_table, table_in
from tfga_nb.recordings.trial import Trial
from tfga_nb.signals.recipe import Recipe


def load_trials(source: PathLike | Iterable[Trial], recipe: Recipe | None = None) -> list[Trial]:
    """The trials of a prepared folder or of a `trials.csv`. Those of a table are raw, unless a `recipe` is given."""
    if not isinstance(source, str | os.PathLike):
        trials = source
    elif Path(source, STORE_FILE).is_file():
        trials = read_store(source)
    elif table_in(source):
        trials = tqdm(iter(read_table(source, recipe=recipe)), "Reading trials", unit="trial", delay=2)
    else:
        raise FileNotFoundError(
            f"{source} has no {TABLE_FILE} and is not prepared; run `tfga prepare` or `tfga simulate`."
        )
    return [trial.prepared(recipe) if recipe else trial for trial in trials]


def listener_trials(data: PathLike | Iterable[Trial], listener: str | None = None) -> list[Trial]:
    """The trials of one listener, who need not be named if there is no other. Of a table, only their files are read."""

    def the_one(names: Iterable[str]) -> str:
        if not (known := list(dict.fromkeys(names))):
            raise ValueError("There are no rows of trials; check the table.")
        chosen = (
            [listener]
            if listener in known
            else [name for name in known if not listener or name.casefold() == listener.casefold()]
        )
        if len(chosen) != 1:
            raise ValueError(f"Name one listener with --listener; the trials are of: {', '.join(known)}.")
        return str(chosen[0])

    if isinstance(data, str | os.PathLike) and not Path(data, STORE_FILE).is_file() and (table := table_in(data)):
        dataset = read_table(table, listeners=[the_one(cells.text("listener") for cells in read_sheet(table))])
        return list(tqdm(iter(dataset), "Reading trials", unit="trial", delay=2))
    trials = load_trials(data)
    name = the_one(trial.listener for trial in trials)
    return [trial for trial in trials if trial.listener == name]
