"""Every experiment by its name, as `tfga reproduce` runs it."""

from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from tfga_nb.base.files import PathLike, atomic_path
from tfga_nb.base.tables import write_csv
from tfga_nb.reproduce import audit, decoder, follow, layers, table1, table2, violin
from tfga_nb.reproduce.comparison import ModelComparison
from tfga_nb.reproduce.sgad import FULL_EXPERIMENT, SGADExperiment, reproduce_sgad
from tfga_nb.reproduce.sgad_real import reproduce_real

COMPARISONS = {"table1": table1, "table2": table2, "violin": violin, "layers": layers}
DATA_OPTIONS = ("data", "protocol", "audio_rate", "devices", "nodes")
OPTIONS = {
    **dict.fromkeys(COMPARISONS, ("speech", "steps", "seeds", "listeners")),
    "audit": ("speech", "steps", "seeds", "listeners"),
    "follow": ("speech", "listeners", "seed"),
    "sgad": ("data", "speech", "features", "decoders", "epochs", "folds", "seed"),
    "sgad-real": ("data", "seed"),
    "decoder": ("data", "seed"),
}


def keep(name: str, experiment: ModuleType, out: PathLike, scores: pd.DataFrame) -> pd.DataFrame:
    """Write the scores and the experiment's figure, and return its summary."""
    write_csv(Path(out, f"{name}.csv"), scores, digits=4)
    with atomic_path(Path(out, f"{name}.png")) as file:
        experiment.draw(scores).savefig(file, dpi=110)
    return experiment.summary(scores)


def run(name: str, out: PathLike, **options: Any) -> pd.DataFrame:
    """Options that are not given take the defaults of the experiment's own module."""
    if name in COMPARISONS:
        seeds = options.pop("seeds", 1 if "data" in options else 2)
        spelt = {{"audio_rate": "audio_rate_hz", "nodes": "num_nodes"}.get(key, key): options[key] for key in options}
        comparison = (ModelComparison.recorded if "data" in options else ModelComparison.simulated)(out, **spelt)
        return keep(name, COMPARISONS[name], out, COMPARISONS[name].measure(comparison, seeds))
    if name == "audit":
        return keep(name, audit, out, audit.audit(out, **options))
    if name == "follow":
        return keep(name, follow, out, follow.compare_ways(**options))
    data, speech = options.pop("data", None), options.pop("speech", None)
    if name == "sgad":
        summary = reproduce_sgad(out, data, speech, replace(FULL_EXPERIMENT if data else SGADExperiment(), **options))
    elif data is None:
        raise ValueError(f"{name} needs the DTU excerpt as --data; data/README.md describes it.")
    elif name == "decoder":
        write_csv(Path(out, "decoder.csv"), rows := decoder.compare_decoders(data, **options), digits=4)
        return decoder.summary(rows)
    else:
        summary = reproduce_real(out, data, **options)
    scores = ["accuracy", "sw_f1", "sdl_seconds", "miss_rate"]
    return summary.set_index(["data", "decoder", "protocol", "model"])[scores].round(2)


def reproduce(name: str, out: PathLike, **options: Any) -> pd.DataFrame:
    """Run an experiment into `out`. The keywords are the options of `tfga reproduce`."""
    if (name := name.lower()) not in OPTIONS:
        raise ValueError(f"There is no experiment {name!r}; choose from {', '.join(OPTIONS)}.")
    taken = (*DATA_OPTIONS, "steps", "seeds") if name in COMPARISONS and "data" in options else OPTIONS[name]
    if unused := [option for option in options if option not in taken]:
        raise ValueError(f"{name} takes --{', --'.join(taken)} here, and not --{unused[0]}.".replace("_", "-"))
    return run(name, out, **options)
