"""Trials from a prepared folder, a `trials.csv` or memory."""

import os
from collections.abc import Iterable
from pathlib import Path

from tqdm.auto import tqdm

from tfga_nb.base.files import PathLike
from tfga_nb.recordings.sheet import read_sheet
from tfga_nb.recordings.store import STORE_FILE, read_store, stored_listeners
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


class Listeners:
    """The people in a folder or among trials. Of a folder, only the files of the one who is asked for are read."""

    def __init__(self, data: PathLike | Iterable[Trial]) -> None:
        self.store, self.table, self.given = None, None, list[Trial]()
        if isinstance(data, str | os.PathLike) and Path(data, STORE_FILE).is_file():
            self.store, names = data, stored_listeners(data)
        elif isinstance(data, str | os.PathLike) and (table := table_in(data)):
            self.table, names = table, [cells.text("listener") for cells in read_sheet(table)]
        else:
            self.given = load_trials(data)
            names = [trial.listener for trial in self.given]
        self.names = list(dict.fromkeys(names))
        if not self.names:
            raise ValueError("There are no rows of trials; check the table.")

    def the_one(self, listener: str | None) -> str:
        """Who is meant. The name may be in any case, or left out if there is no other."""
        if listener in self.names:
            return str(listener)
        chosen = [name for name in self.names if not listener or name.casefold() == listener.casefold()]
        if len(chosen) != 1:
            raise ValueError(f"Name one listener with --listener; the trials are of: {', '.join(self.names)}.")
        return chosen[0]

    def trials(self, name: str, recipe: Recipe | None = None, labelled: bool = True) -> Iterable[Trial]:
        """A table's trials are raw, and have only the channels of `recipe`. Its labels are read if `labelled`."""
        if self.store:
            return read_store(self.store, name)
        if self.table:
            dataset = read_table(self.table, listeners=[name], recipe=recipe, labelled=labelled)
            return tqdm(iter(dataset), "Reading trials", unit="trial", delay=2, leave=False)
        return [trial for trial in self.given if trial.listener == name]
