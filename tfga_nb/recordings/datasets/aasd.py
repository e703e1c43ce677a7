"""Listeners who switch attention at will, and press a key when they do.
Talker `a` is the left ear in AASD, and the man in MS-AASD."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from tfga_nb.base.files import PathLike
from tfga_nb.recordings.datasets.layout import MASTOIDS, Download, as_numbers, read_columns, select
from tfga_nb.recordings.placement import default_recipe, place_channels
from tfga_nb.recordings.recording import Dataset, Recording, Row, read_talkers
from tfga_nb.signals.audio import read_audio, resample
from tfga_nb.signals.eeg import Alignment, fit_length
from tfga_nb.signals.formats import open_cnt
from tfga_nb.signals.markers import find_markers
from tfga_nb.signals.raw import Raw

log = logging.getLogger(__name__)

TRIAL_SECONDS, STIMULI = 60, 60
NOT_SCALP = ("HEO*", "VEO*", "EMG", "EKG", "Trigger", "CB1", "CB2")


def codes_found(raw: Raw) -> str:
    counts = Counter(name for name, _ in find_markers(raw))
    return (
        ", ".join(f"{name} ({count}x)" for name, count in sorted(counts.items(), key=lambda item: -item[1])) or "none"
    )


def attention_from_presses(presses: Sequence[tuple[float, int]]) -> tuple[int, float, tuple[float, ...]]:
    """The first attended talker, the second from which that is known, and the switches."""
    changes = [next(same) for _, same in itertools.groupby(presses, key=lambda press: press[1])]
    if not changes:
        return 0, TRIAL_SECONDS, ()
    return changes[0][1], changes[0][0], tuple(at for at, _ in changes[1:])


def switching_rows(
    raw: Raw, path: Path, listener: int, keys: Mapping[str, int], first_code: int, wanted: Sequence[int]
) -> list[Row]:
    """A row without audio for each trial, numbered as recorded. Its `story` is the number of its stimulus."""
    markers, codes = find_markers(raw), {str(first_code + number): number + 1 for number in range(STIMULI)}
    starts = [(codes[name], at) for name, at in markers if name in codes and name not in keys]
    if not starts or not set(keys) <= {name for name, _ in markers}:
        raise ValueError(
            f"{path} should have the trial codes {first_code} to {first_code + STIMULI - 1} and the keys "
            f"{' and '.join(keys)}, but its codes are: {codes_found(raw)}."
        )
    rows, ends = [], [at for _, at in starts[1:]] + [raw.n_times / raw.info["sfreq"]]
    for number in select(range(1, len(starts) + 1), wanted, path):
        stimulus, start = starts[number - 1]
        seconds = min(TRIAL_SECONDS, ends[number - 1] - start)
        presses = [(at - start, keys[name]) for name, at in markers if name in keys and start <= at < start + seconds]
        first, known_from, switches = attention_from_presses(presses)
        rows.append(
            Row(
                f"S{listener}",
                str(number),
                (),
                first,
                Alignment(start=start),
                seconds,
                switches,
                known_from,
                story=f"{stimulus:03}",
            )
        )
    return rows


def switching_dataset(
    files: Mapping[int, Path], sample_format: str, opener: Callable[[int, Path], Recording]
) -> Dataset:
    montage = place_channels(
        [open_cnt(path, sample_format).info for path in files.values()], "spherical_1005", NOT_SCALP, MASTOIDS
    )
    return Dataset([partial(opener, *file) for file in files.items()], default_recipe(montage, MASTOIDS))


AASD_KEYS, AASD_FIRST_CODE = {"179": 0, "184": 1}, 11
EARLY_EVENTS_SECONDS = {14: 0.048}  # this listener's event table runs ahead of the trigger channel


def open_aasd(download: Download, sample_format: str, wanted: Sequence[int], listener: int, path: Path) -> Recording:
    raw = open_cnt(path, sample_format)
    raw.annotations.onset += EARLY_EVENTS_SECONDS.get(listener, 0)
    rows = switching_rows(raw, path, listener, AASD_KEYS, AASD_FIRST_CODE, wanted)
    files = download.require(f"mixed_{row.story}.wav" for row in rows)
    sides = [("male", "female") if int(row.story or 0) <= 30 else ("female", "male") for row in rows]
    complete = [
        replace(row, audio=(file,), voices=voices) for row, file, voices in zip(rows, files, sides, strict=True)
    ]
    return Recording(raw, (path,), complete)


def read_aasd(
    source: PathLike, listeners: Sequence[str | int] = (), trials: Sequence[str | int] = (), sample_format: str = "auto"
) -> Dataset:
    """The switching trials of AASD, from the original EEG of Zenodo record 17413336."""
    download = Download(source, "run `tfga download aasd`")
    opener = partial(open_aasd, download, sample_format, as_numbers(trials))
    return switching_dataset(download.listeners("S{}.cnt", listeners), sample_format, opener)


@cache
def check_pairing(male: Path, female: Path, mixture: Path) -> None:
    """That files of one number are the talkers of that stimulus is our assumption, which a mixture can confirm."""
    from tfga_nb.signals.correlation import pearson  # loads torch, which the workers of `prepare` mostly do without

    talkers, rate_hz, _ = read_talkers([male, female])
    mixed = fit_length(resample(*read_audio(mixture), rate_hz), talkers.shape[1])
    if pearson(mixed, talkers).abs().min() < 0.2:
        raise ValueError(
            f"{mixture} is not the mixture of {male.name} and {female.name}; describe the trials in a trials.csv."
        )


def track_voices(download: Download) -> dict[str, str]:
    """The talker of each track, as a `voices.csv` beside them says. A guess could leak one into a test."""
    for path in download.files.get("voices.csv", []):
        table = read_columns(path, ["file", "voice"], "give each track's file name and its talker").dropna()
        voices = {str(file).lower(): str(voice) for file, voice in zip(table["file"], table["voice"], strict=True)}
        if unnamed := sorted(set(filter(re.compile(r"(fe)?male_\d+\.wav").fullmatch, download.files)) - set(voices)):
            raise ValueError(f"{path} names no voice for {unnamed[0]}; add a row for every track.")
        return voices
    log.info("MS-AASD does not name its talkers. To hold them out, add a voices.csv with the columns file and voice.")
    return {}


def open_ms_aasd(
    download: Download,
    sample_format: str,
    wanted: Sequence[int],
    keys: Mapping[str, int],
    first_code: int,
    voices: Mapping[str, str],
    listener: int,
    path: Path,
) -> Recording:
    raw, complete = open_cnt(path, sample_format), []
    rows = switching_rows(raw, path, listener, keys, first_code, wanted)
    files = iter(download.require(f"{sex}_{row.story}.wav" for row in rows for sex in ("male", "female")))
    for row, male, female in zip(rows, files, files, strict=True):
        for mixture in download.files.get(f"mixed_{row.story}.wav", []):
            check_pairing(male, female, mixture)
        named = (voices[male.name.lower()], voices[female.name.lower()]) if voices else None
        complete.append(replace(row, audio=(male, female), voices=named))
    return Recording(raw, (path,), complete)


def read_ms_aasd(
    source: PathLike,
    listeners: Sequence[str | int] = (),
    trials: Sequence[str | int] = (),
    keys: str = "",
    first_code: int | None = None,
    sample_format: str = "auto",
) -> Dataset:
    """MS-AASD from Zenodo record 17149387. `keys` is like `male=179,female=184`; `first_code` starts stimulus 001."""
    download = Download(source, "run `tfga download ms-aasd`")
    files = download.listeners("S{}.cnt", listeners)
    stated = {voice.lower(): code.strip() for voice, code in re.findall(r"(?i)((?:fe)?male)\s*=([^,]+)", keys)}
    if len(set(stated.values())) != 2 or first_code is None:
        path = next(iter(files.values()))
        raise ValueError(
            "MS-AASD's codes are undocumented, and a wrong guess would invert every label; ask its authors, then pass "
            f"--keys male=CODE,female=CODE and --first-code CODE. "
            f"The codes in {path} are: {codes_found(open_cnt(path, sample_format))}."
        )
    talker_of = {stated["male"]: 0, stated["female"]: 1}
    opener = partial(
        open_ms_aasd, download, sample_format, as_numbers(trials), talker_of, first_code, track_voices(download)
    )
    return switching_dataset(files, sample_format, opener)
