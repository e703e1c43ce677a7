"""One door to all the readers, which `tfga prepare` uses."""

import inspect
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tfga_nb.base.files import PathLike
from tfga_nb.recordings.datasets.aasd import read_aasd, read_ms_aasd
from tfga_nb.recordings.datasets.bids import read_bids
from tfga_nb.recordings.datasets.cnd import read_cnd
from tfga_nb.recordings.datasets.cocktail import read_cocktail
from tfga_nb.recordings.datasets.dtu import read_dtu
from tfga_nb.recordings.datasets.kul import read_kul
from tfga_nb.recordings.recording import Dataset
from tfga_nb.recordings.table import read_table

log = logging.getLogger(__name__)

READERS: dict[str, Callable[..., Dataset]] = {
    "table": read_table,
    "cnd": read_cnd,
    "bids": read_bids,
    "kul": read_kul,
    "cocktail": read_cocktail,
    "dtu": read_dtu,
    "aasd": read_aasd,
    "ms-aasd": read_ms_aasd,
}


def open_dataset(
    kind: str,
    source: PathLike,
    reference: Sequence[str] = (),
    mains_hz: float | None = None,
    clean: bool = True,
    **options: Any,
) -> Dataset:
    """A dataset with its recipe. `reference` is `["average"]` or channel names; other keywords go to the reader."""
    if (reader := READERS.get(kind.lower())) is None:
        raise ValueError(f"There is no dataset {kind!r}; choose from {', '.join(READERS)}.")
    taken = inspect.signature(reader).parameters
    if foreign := [name for name in options if name not in taken]:
        raise ValueError(f"--{foreign[0].replace('_', '-')} does not apply to {kind}; leave it out.")
    channels = tuple(name for name in reference if name.lower() != "average")
    dataset = reader(source, **options, **({"reference": channels} if "reference" in taken else {}))
    recipe = replace(dataset.recipe, clean=clean, notch_hz=mains_hz or dataset.recipe.notch_hz)
    recipe = replace(recipe, reference=channels) if reference else recipe
    log.info(
        "%d channels at %d Hz, %g to %g Hz, notch: %s, reference: %s.",
        *(len(recipe.montage.names), recipe.rate_hz, recipe.low_hz, recipe.high_hz),
        *(recipe.notch_hz or "none", " and ".join(recipe.reference) or "average"),
    )
    return replace(dataset, recipe=recipe)
