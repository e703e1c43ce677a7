"""The markers of a recording, from its notes and from channels that hold codes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tfga_nb.signals.raw import Raw as Raw
from tfga_nb.signals.raw import annotated, stored_samples

Markers = list[tuple[str, float]]

CODE_CHANNEL = re.compile(r"(?i)mark|trig|\btrg|event|status")
HIGH_BYTE = 0xFF00


def code_channels(raw: Raw) -> list[int]:
    """The channels that may hold codes: by their type or name, or else because they mostly stand still."""
    typed = enumerate(zip(raw.ch_names, raw.get_channel_types(), strict=True))
    if named := [index for index, (name, kind) in typed if kind == "stim" or CODE_CHANNEL.search(name)]:
        return [index for index in named if raw.ch_names[index] not in raw.annotations.description]  # EGI has both
    probe = stored_samples(raw, range(len(raw.ch_names)), 0, min(raw.n_times, 1_000))
    return list(np.flatnonzero((probe[:, 1:] == probe[:, :-1]).sum(axis=1) > 0.9 * probe.shape[1])[-4:])


def channel_markers(raw: Raw, index: int) -> Markers:
    """The moments at which a channel takes a new code."""
    values = stored_samples(raw, [index], 0, raw.n_times)[0]
    samples = np.flatnonzero(np.isfinite(values))
    values, ordinary = values[samples], raw.get_channel_types([index]) != ["stim"]
    if not values.any():
        return []
    values = values * next((scale for scale in (1, 1e3) if scale * np.abs(values).max() > 0.5), 1e6)  # mV and µV
    codes, by_name = values.round().astype(np.int64), CODE_CHANNEL.search(raw.ch_names[index])
    if ordinary and (np.abs(values - codes).max() > 0.3 or (codes.min() != 0 and not by_name)):
        return []
    if not ordinary:
        codes &= 0xFFFF  # BioSemi keeps its own state in the upper bits
        idle = np.sort(codes & HIGH_BYTE)[len(codes) // 2]
        codes = codes ^ idle if idle in (codes[0] & HIGH_BYTE, HIGH_BYTE) else codes  # open inputs read as 1
        codes[codes == HIGH_BYTE] = 0  # the zeros that pad a file
    starts = np.flatnonzero((codes != 0) & (codes != np.append(codes[0] * ordinary, codes[:-1])))
    return [(str(codes[start]), samples[start] / raw.info["sfreq"]) for start in starts]


def find_markers(raw: Raw) -> Markers:
    """Each marker's name and its seconds from the file's first sample, in order of time."""
    markers = [(name, at) for name, at, _ in annotated(raw)]
    markers += [marker for index in code_channels(raw) for marker in channel_markers(raw, index)]
    once = {(plain_marker(name), round(at * raw.info["sfreq"])): (name, float(at)) for name, at in markers}
    return sorted(once.values(), key=lambda marker: marker[1])


def plain_marker(name: str) -> str:
    """Without what people and programs spell in several ways: case, spaces, 11.0 for 11, and an idle high byte."""
    name = re.sub(r"^(-?\d+)\.0$", r"\1", "".join(unicodedata.normalize("NFKC", name).casefold().split()))
    return str(int(name) - HIGH_BYTE) if name.isdecimal() and HIGH_BYTE < int(name) <= 0xFFFF else name


def listed(markers: Sequence[tuple[str, float]]) -> str:
    counts = Counter(name for name, _ in markers).most_common(20)
    return ", ".join(f"{name!r} ({count}x)" for name, count in counts) or "none"


def marker_seconds(markers: Sequence[tuple[str, float]], event: str) -> float:
    """When `event`, such as `S 11` or `S 11#3`, occurred. A marker's own `#` comes first."""
    spellings = [({plain_marker(found), plain_marker(found.rpartition("/")[2])}, at) for found, at in markers]
    name, occurrence = event, None
    if not any(plain_marker(event) in found for found, _ in spellings) and (
        match := re.fullmatch(r"(.*)#\s*(\d+)\s*", event)
    ):
        name, occurrence = match.groups()
    times = [at for found, at in spellings if plain_marker(name) in found]
    if len(times) > 1 and occurrence is None:
        raise ValueError(f"The marker {name!r} occurs {len(times)} times; choose one, as in '{name}#1'.")
    if not 1 <= int(occurrence or 1) <= len(times):
        raise ValueError(f"The EEG has no marker {event!r}; its markers are: {listed(markers)}.")
    return times[int(occurrence or 1) - 1]
