"""Give every channel a place on the head, or leave it out on purpose."""

import io
import json
import logging
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tfga_nb.base.tables import read_text
from tfga_nb.recordings.trial import Trial
from tfga_nb.signals.eeg import as_raw
from tfga_nb.signals.electrodes import Montage, load_montage, match_channels, plain_name, plugs_among
from tfga_nb.signals.markers import CODE_CHANNEL
from tfga_nb.signals.raw import reading
from tfga_nb.signals.recipe import Recipe

log = logging.getLogger(__name__)


def centred_montage(names: Sequence[str], positions: NDArray[np.float64]) -> Montage:
    """Measured positions, moved so that the sphere that fits them best is centred on the origin."""
    design = np.column_stack([2 * positions, np.ones(len(positions))])
    return Montage.of(names, positions - np.linalg.lstsq(design, np.sum(positions**2, axis=1))[0][:3])


def nose_along_x(path: Path, names: Sequence[str], positions: NDArray[np.float64]) -> bool:
    """Whether a table has EEGLAB's axes, x to the nose and y to the left: by its 10-05 names, or else as it says."""
    standard = load_montage("spherical_1005")
    known = [(row, index) for index, row in enumerate(match_channels(standard.names, names)) if row is not None]
    if len(known) > max(len(names) / 2, 3):
        own, usual = positions[[row for row, _ in known]], standard.directions[[index for _, index in known]]
        agreement = (own - own.mean(axis=0)).T @ usual
        return bool(agreement[0, 1] - agreement[1, 0] > agreement[0, 0] + agreement[1, 1])
    sidecar = path.with_name(path.stem.removesuffix("electrodes") + "coordsystem.json")
    system = json.loads(sidecar.read_bytes()).get("EEGCoordinateSystem", "") if sidecar.is_file() else ""
    return path.suffix.lower() == ".ced" or system.startswith(("EEGLAB", "CTF", "4DBti", "KitYokogawa"))


def read_positions(path: Path) -> dict[str, Any]:
    """The positions in BIDS's electrodes.tsv, EEGLAB's .ced, CapTrak's .bvct, or any form that MNE reads."""
    import mne

    if (ending := path.suffix.lower()) == ".bvct":
        import defusedxml.ElementTree  # noqa: F401  MNE uses it without importing it

        return mne.channels.read_dig_captrak(path).get_positions()["ch_pos"]
    if ending not in (".tsv", ".ced"):
        return mne.channels.read_custom_montage(path).get_positions()["ch_pos"]
    table = pd.read_csv(io.StringIO(read_text(path)), sep="\t", index_col=False, dtype=str).rename(columns=str.strip)
    table = table[["labels", "X", "Y", "Z"]] if ending == ".ced" else table.iloc[:, :4]
    table = table.set_index(table.columns[0]).apply(pd.to_numeric, errors="coerce").dropna()
    names, positions = list(table.index.str.strip()), table.to_numpy(float)
    turned = positions[:, [1, 0, 2]] * [-1, 1, 1] if nose_along_x(path, names, positions) else positions
    return {name: position for name, position in zip(names, turned, strict=True) if position.any()}


def named_montage(name: str) -> Montage:
    """A standard montage, or one from a file of electrode positions in any unit."""
    if not Path(name).is_file():
        return load_montage(name)
    with reading(name, "electrode positions"):
        positions = read_positions(Path(name))
        montage = centred_montage(list(positions), np.array(list(positions.values())))
    radius = np.median(np.linalg.norm(montage.positions, axis=1))
    return montage if 0.05 < radius < 0.15 else Montage.of(montage.names, np.array(montage.positions) * 0.095 / radius)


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
    caps = set()  # all of a file's names, by which its plugs are known, and the indices of those to place
    for header in headers:
        typed = enumerate(zip(header.ch_names, header.get_channel_types(), strict=True))
        kept = {
            index: plain_name(name) for index, (name, kind) in typed if kind == "eeg" and not CODE_CHANNEL.search(name)
        }
        excluded = {index for index, name in kept.items() if any(fnmatchcase(name, one) for one in patterns)}
        caps.add((tuple(header.ch_names), frozenset(kept.keys() - excluded)))

    def sources(candidate: Montage) -> list[list[int | None]]:
        """For each cap and each place, its channel. A channel that has two names, as T7 and T3, takes the first."""
        found = [(match_channels(candidate.names, names), kept) for names, kept in caps]
        return [
            [one if one in kept and row.index(one) == at else None for at, one in enumerate(row)] for row, kept in found
        ]

    def unplaced(candidate: Montage) -> list[str]:
        rows = zip(caps, sources(candidate), strict=True)
        return sorted({names[index] for (names, kept), row in rows for index in kept.difference(row)})

    plugs = max(plugs_among(names)[0] for names, _ in caps)
    standard = [f"biosemi{max(plugs, 64)}", "spherical_1005", "colin27_1005"]
    candidates = [named_montage(name) for name in ([montage] if montage else standard)]
    if not montage:  # so few plugs could also be part of a larger cap, so the file's own word comes first
        candidates.insert(0 if 0 < plugs < 64 else len(standard), own_montage(headers[0]))
    best = min(candidates, key=lambda one: len(unplaced(one)))
    if lacking := unplaced(best):
        raise ValueError(
            f"These channels have no position, so they may not be EEG: {', '.join(lacking[:40])}. "
            "With `tfga prepare`, place them with --montage or leave them out with --exclude."
        )
    if 0 < plugs < 64 and not montage and best is not candidates[0]:
        log.warning("A1 to A%d are taken for BioSemi's cap of that size; for another cap, give --montage.", plugs)
    present = sorted({at for row in sources(best) for at, source in enumerate(row) if source is not None})
    if len(present) < 2:
        raise ValueError("Fewer than two EEG channels are left; check the file and --exclude.")
    dropped = {name for names, kept in caps for index, name in enumerate(names) if index not in kept}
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
