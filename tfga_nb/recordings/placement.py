"""Give every channel a place on the head, or leave it out on purpose."""

import logging
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.recordings.trial import Trial
from tfga_nb.signals.eeg import as_raw
from tfga_nb.signals.electrodes import Montage, load_montage, match_channels, plain_name
from tfga_nb.signals.recipe import Recipe

log = logging.getLogger(__name__)


def centred_montage(names: Sequence[str], positions: NDArray[np.float64]) -> Montage:
    """Measured positions, moved so that the sphere that fits them best is centred on the origin."""
    design = np.column_stack([2 * positions, np.ones(len(positions))])
    return Montage.of(names, positions - np.linalg.lstsq(design, np.sum(positions**2, axis=1))[0][:3])


def named_montage(name: str) -> Montage:
    """A standard montage, or one from a file of electrode positions in any form that MNE reads."""
    import mne

    if not Path(name).is_file():
        return load_montage(name)
    positions = mne.channels.read_custom_montage(name, verbose="error").get_positions()["ch_pos"]
    return centred_montage(list(positions), np.array(list(positions.values())))


def own_montage(header: Any) -> Montage:
    """The positions that a file carries."""
    positions = np.array([channel["loc"][:3] for channel in header["chs"]])
    placed = np.flatnonzero(np.isfinite(positions).all(axis=1) & positions.any(axis=1))
    return centred_montage([header.ch_names[index] for index in placed], positions[placed])


def place_channels(
    headers: Sequence[Any], montage: str | None = None, exclude: Sequence[str] = (), reference: Sequence[str] = ()
) -> Montage:
    """The scalp channels of recordings (each an `mne.Info`), in the montage's order. `exclude` may hold `EXG*`."""
    patterns = [plain_name(name) for name in (*exclude, *reference)]
    caps = set()
    for header in headers:
        typed = zip(header.ch_names, header.get_channel_types(), strict=True)
        kept = [name for name, kind in typed if kind == "eeg"]
        caps.add(tuple(name for name in kept if not any(fnmatchcase(plain_name(name), one) for one in patterns)))
    standard = ("biosemi64", "biosemi128", "spherical_1005", "colin27_1005")
    candidates = (named_montage(name) for name in ([montage] if montage else standard))

    def unplaced(candidate: Montage) -> list[str]:
        placed = {cap: set(match_channels(candidate.names, cap)) for cap in caps}
        return sorted({name for cap in caps for index, name in enumerate(cap) if index not in placed[cap]})

    best = min([*candidates, *([] if montage else [own_montage(headers[0])])], key=lambda one: len(unplaced(one)))
    if lacking := unplaced(best):
        raise ValueError(
            f"These channels have no position, so they may not be EEG: {', '.join(lacking[:40])}. "
            "With `tfga prepare`, place them with --montage or leave them out with --exclude."
        )
    sources = [match_channels(best.names, cap) for cap in caps]
    present = [index for index in range(len(best.names)) if any(found[index] is not None for found in sources)]
    if len(present) < 2:
        raise ValueError("Fewer than two EEG channels are left; check the file and --exclude.")
    dropped = {name for header in headers for name in header.ch_names}.difference(*caps)
    names = [best.names[index] for index in present]
    log.info("Channels kept (%d): %s", len(names), ", ".join(names))
    log.info("Channels dropped: %s", ", ".join(sorted(dropped)) or "none")
    return Montage.of(names, [best.positions[index] for index in present])


def default_recipe(montage: Montage, reference: Sequence[str] = ()) -> Recipe:
    """How recordings are prepared unless told otherwise."""
    return Recipe(montage, notch_hz=50, reference=tuple(reference))


def recipe_for(trial: Trial) -> Recipe:
    """The recipe that prepared `trial`, or else the default one for its cap."""
    if trial.recipe:
        return trial.recipe
    return default_recipe(trial.montage or place_channels([as_raw(trial.eeg[:, :1], 1, trial.channel_names).info]))
