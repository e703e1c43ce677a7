"""Where the electrodes sit, what they are called, and how to stand in for a missing one."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfga_nb.base.files import ASSETS


@dataclass(frozen=True)
class Montage:
    """Electrode names and their positions in metres from the head's centre: x to the right ear, y to the nose, z up."""

    names: tuple[str, ...]
    positions: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, names: Sequence[str], positions: Any) -> "Montage":
        """From any sequence of names and `(channels, 3)` positions."""
        return cls(tuple(map(str, names)), tuple(tuple(map(float, position)) for position in positions))

    @property
    def directions(self) -> NDArray[np.float64]:
        """`(channels, 3)` unit vectors from the centre of the head."""
        return np.array(self.positions) / np.linalg.norm(self.positions, axis=1, keepdims=True)


@cache
def load_montage(name: str = "biosemi64") -> Montage:
    """`biosemi64`, `biosemi128`, or any of MNE's standard montages."""
    if name in ("biosemi64", "biosemi128"):
        table = np.loadtxt(ASSETS / f"{name}.tsv", dtype=str, skiprows=1)
        return Montage.of(list(table[:, 0]), table[:, 1:])
    import mne

    positions = mne.channels.make_standard_montage(name).get_positions()["ch_pos"]
    return Montage.of(list(positions), list(positions.values()))


OLD_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}


@lru_cache(4_096)
def plain_name(name: str) -> str:
    """A channel name without its decoration, in lower case."""
    name = re.sub(r"^(eeg[\s:_-]+|\d-)", "", name.strip().lower()).strip(". ")
    name = re.sub(r"\s*[-_:]\s*(ref|le|re|avg?|car|cms|a[12]|m[12])$", "", name)
    return OLD_NAMES.get(name, name)


PLUGS = [f"{bank}{number}" for bank in "abcdefgh" for number in range(1, 33)]
PLUG_NUMBERS = {plug: number for number, plug in enumerate(PLUGS)}


def plugs_among(names: Sequence[str]) -> tuple[int, list[int]]:
    """The size of the BioSemi cap whose plugs, A1 and on, these names are, and which are plugs; or 0 and none."""
    numbers = {index: PLUG_NUMBERS[name] for index, name in enumerate(map(plain_name, names)) if name in PLUG_NUMBERS}
    counts = Counter(number // 32 for number in numbers.values())
    banks = next(bank for bank in range(9) if counts[bank] <= 8)  # A1, C3 and F7 are 10-20 names too
    numbers = {index: number for index, number in numbers.items() if number < 32 * banks}
    size = next(size for size in (16, 32, 64, 128, 160, 256) if size > max(numbers.values(), default=0))
    return (size, list(numbers)) if 2 * len(numbers) > size else (0, [])


def plain_names(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """Forms of one recording's names to compare with `others`: plugs become places, unless those are plugs too."""
    plain, size = [plain_name(name) for name in names], plugs_among(names)[0]
    if not 0 < size <= 64 or sum(plain_name(name) in PLUGS[2:64] for name in others) > len(others) / 8:
        return plain
    place_of = dict(zip(PLUGS, map(plain_name, load_montage(f"biosemi{size}").names), strict=False))
    return [place_of.get(name, name) for name in plain]


def match_channels(wanted: Sequence[str], found: Sequence[str]) -> list[int | None]:
    """For each wanted channel, its index among those found, or None."""
    holders, indices = defaultdict(list), list[int | None]()
    for index, plain in enumerate(plain_names(found, wanted)):
        holders[plain].append(index)
    for name, matches in zip(wanted, map(holders.__getitem__, plain_names(wanted, found)), strict=True):
        if len(matches) > 1:
            raise ValueError(f"The channels {[found[i] for i in matches]} could each be {name}; rename or drop one.")
        indices.append(matches[0] if matches else None)
    return indices


def interpolation_matrix(montage: Montage, bad: Sequence[int]) -> NDArray[np.float64]:
    """The `(channels, channels)` matrix that keeps the good channels and rebuilds the `bad` ones by splines."""
    identity = np.eye(len(montage.names))
    if not len(bad):
        return identity
    import mne

    raw = mne.io.RawArray(identity, mne.create_info(list(montage.names), 1.0, "eeg"), verbose="error")
    positions = dict(zip(montage.names, 0.095 * montage.directions, strict=True))
    raw.set_montage(mne.channels.make_dig_montage(positions, coord_frame="head"), verbose="error")
    raw.info["bads"] = [montage.names[index] for index in bad]
    return raw.interpolate_bads(origin=(0, 0, 0), verbose="error").get_data()
