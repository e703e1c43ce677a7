"""Continuous-event Neural Data (CND), the MATLAB layout of the CNSP initiative."""

import logging
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike
from tfga_nb.recordings.datasets.attended import Attended
from tfga_nb.recordings.datasets.layout import Download, as_numbers, channels_first, join_trials, select
from tfga_nb.recordings.placement import default_recipe, named_montage, place_channels
from tfga_nb.recordings.recording import Dataset, Recording, Row
from tfga_nb.signals.eeg import Alignment

log = logging.getLogger(__name__)

IGNORED_NAME, ATTENDED_NAME = r"(?i)(un|non|not)[ _-]?att|ignor|distract|masker", r"(?i)attend|target"
LARGEST_MISMATCH = 0.1  # of the lengths of a trial's EEG and stimulus, before it is mentioned


def read_struct(path: Path, names: Sequence[str]) -> dict[str, Any]:
    """The struct in a file, under any of these names."""
    from pymatreader import read_mat

    try:
        content = read_mat(path, variable_names=list(names))
    except Exception as error:  # scipy and h5py fail in many ways on a damaged file
        raise ValueError(f"Cannot read {path} as a MATLAB file ({error}); copy or save it again.") from error
    struct = next((content[name] for name in names if name in content), None)
    if not isinstance(struct, dict) or "data" not in struct or not np.ravel(struct.get("fs", 0)).any():
        raise ValueError(f"{path} has no struct '{names[0]}' with the fields 'data' and 'fs', so it is not CND.")
    return struct


def matlab_cells(value: Any) -> list[Any]:
    """A cell array's contents in MATLAB's order, down each column, however the reader nested or squeezed them."""
    if not isinstance(value, list) and np.asarray(value).dtype != object:
        return [value]
    return [cell for column in zip(*map(matlab_cells, value), strict=True) for cell in column]


def talker_features(names: Sequence[str], wanted: Sequence[str], path: Path) -> list[int]:
    """Which features are the envelopes of talkers a and b: as `wanted`, or else as their names say."""
    known = {spelling: at for at, name in enumerate(names) for spelling in (name.casefold(), str(at + 1))}
    chosen = [known.get(str(one).casefold(), -1) for one in wanted]
    chosen = chosen or [at for at, name in enumerate(names) if re.search(r"(?i)env", name) or len(names) == 1]
    derived = not wanted and any(re.search(r"(?i)deriv|onset|diff|rectif", names[at]) for at in chosen)
    if len(chosen) not in (1, 2) or -1 in chosen or derived:
        listed = "; ".join(f"{at + 1}: {name}" for at, name in enumerate(names))
        raise ValueError(
            f"Say which features of {path} are the talkers' envelopes, as in --envelopes 1 or --envelopes 1,2. "
            f"It has {listed}."
        )
    return chosen


def named_side(names: Sequence[str]) -> int | None:
    """The attended talker, if there is only one or the features' names tell."""
    ignored = [bool(re.search(IGNORED_NAME, name)) for name in names]
    if len(names) == 2 and not (sum(ignored) == 1 and re.search(ATTENDED_NAME, names[ignored.index(False)])):
        return None
    return int(len(names) == 2 and ignored[0])


def read_channels(neural: dict[str, Any], montage: str | None, path: Path) -> tuple[list[str], NDArray[np.float64]]:
    """Their names, and their positions in our axes; NaN where `chanlocs` has none."""
    places = neural.get("chanlocs")
    if isinstance(places, list) and places and isinstance(places[0], dict):  # a cell of structs
        places = {field: [place[field] for place in places] for field in places[0]}
    if not isinstance(places, dict) or "labels" not in places:
        if not montage:
            raise ValueError(f"{path} has no chanlocs; give --montage, with its channels in the order of the data.")
        places = {"labels": named_montage(montage).names}
    names = [str(label).strip() for label in places["labels"]]
    x, y, z = (
        np.array([np.append(one, np.nan)[0] for one in places.get(axis, [[]] * len(names))], float) for axis in "XYZ"
    )
    positions = np.column_stack([-y, x, z])  # EEGLAB's x is to the nose, and its y to the left
    radii = np.linalg.norm(positions[np.isfinite(positions).all(axis=1)], axis=1)
    return names, positions * 0.095 / (np.median(radii) if radii.any() else 1)


def open_cnd(
    listener: str,
    files: tuple[Path, Path],
    features: Sequence[str],
    attended: Attended,
    montage: str | None,
    wanted: Sequence[int],
) -> Recording:
    path, stimulus_path = files
    neural, stim = read_struct(path, ["eeg", "neural"]), read_struct(stimulus_path, ["stim"])
    (channels, positions), rate_hz = read_channels(neural, montage, path), float(neural["fs"])
    eegs, cells = matlab_cells(neural["data"]), matlab_cells(stim["data"])
    names = [str(name) for name in matlab_cells(stim.get("names", []))]
    names = names or [f"feature {at + 1}" for at in range(len(cells) // len(eegs))]
    if len(cells) != len(names) * len(eegs):
        raise ValueError(
            f"{path} has {len(eegs)} trials, but {stimulus_path} has {len(cells)} cells for {len(names)} features; "
            "each feature needs a cell for each trial."
        )
    chosen, padding = talker_features(names, features, stimulus_path), int(neural.get("paddingStartSample", 0))
    log.info("Talkers, as a and b: %s.", " and ".join(repr(names[at]) for at in chosen))
    side = None if attended.given and len(chosen) == 2 else named_side([names[at] for at in chosen])
    numbers = select((number for number, eeg in enumerate(eegs, 1) if np.size(eeg)), wanted, path)
    if not numbers:
        raise ValueError(f"{path} holds no EEG; leave that listener out with --listeners.")
    eegs = [channels_first(eegs[number - 1], len(channels), path)[:, padding:] for number in numbers]
    (raw, starts), rows = join_trials(eegs, rate_hz, channels), []
    for channel, position in zip(raw.info["chs"], positions, strict=True):
        channel["loc"][:3] = position
    for number, eeg, start in zip(numbers, eegs, starts, strict=True):
        envelopes = [np.squeeze(cells[(number - 1) * len(names) + at]) for at in chosen]
        if any(one.ndim != 1 or len(one) < 2 for one in envelopes):
            raise ValueError(f"In trial {number} of {stimulus_path} an envelope is not one column; see --envelopes.")
        samples, seconds = min(map(len, envelopes)), eeg.shape[1] / rate_hz
        if abs((heard := samples / float(stim["fs"])) - seconds) > LARGEST_MISMATCH * seconds + padding / rate_hz:
            log.warning("Trial %d of %s has %.0f s of EEG and %.0f s of stimulus.", number, listener, seconds, heard)
        rows.append(
            Row(
                listener,
                str(number),
                (),
                attended.side(listener, str(number)) if side is None else side,
                Alignment(start=start),
                longest_seconds=seconds,
                envelopes=np.stack([one[:samples] for one in envelopes]).astype(np.float32),
                envelope_rate_hz=float(stim["fs"]),
            )
        )
    return Recording(raw, (path,), rows)


def read_cnd(
    source: PathLike,
    listeners: Sequence[str | int] = (),
    trials: Sequence[str | int] = (),
    envelopes: Sequence[str] = (),
    attended: PathLike | None = None,
    montage: str | None = None,
    exclude: Sequence[str] = (),
    reference: Sequence[str] = (),
) -> Dataset:
    """A folder with `dataSub<n>.mat`, and `dataStim.mat` or a `dataStim<n>.mat` for each listener."""
    folder = Download(source, "give the folder dataCND of one experiment")
    written = {int(found[1]): found[1] for name in folder.files if (found := re.fullmatch(r"datasub(\d+).mat", name))}
    openers, sides = [], Attended(attended)
    for number in as_numbers(listeners) or sorted(written) or [1]:
        own = f"dataStim{written.get(number, number)}.mat"
        names = f"dataSub{written.get(number, number)}.mat", own if own.lower() in folder.files else "dataStim.mat"
        path, stimulus_path = folder.require(names)
        files = path, stimulus_path
        openers.append(partial(open_cnd, f"S{number}", files, envelopes, sides, montage, as_numbers(trials)))
    cap = place_channels([openers[0]().raw.info], montage, exclude, reference)
    return Dataset(openers, default_recipe(cap, reference))
