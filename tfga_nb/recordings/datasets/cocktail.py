"""Thirty-three listeners, two books by Jules Verne (Broderick and others, 2018)."""

import logging
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from tfga_nb.base.files import PathLike
from tfga_nb.recordings.datasets.layout import MASTOIDS, Download, as_numbers, channels_first, read_matlab
from tfga_nb.recordings.recording import Dataset, Recording, Row
from tfga_nb.signals.eeg import as_raw
from tfga_nb.signals.electrodes import load_montage
from tfga_nb.signals.recipe import Recipe

log = logging.getLogger(__name__)

BOOKS = ("20000", "Journey")  # in the left ear and the right
# The corrected list. The first readme names listeners 18 to 33, which is the wrong book for 16.
ATTENDED_JOURNEY = {1, 2, 4, 5, 11, 12, 14, 16, 20, 22, 23, 26, 28, 29, 30, 33}
# The same record holds these experiments, whose EEG files have the same names.
OTHER_EXPERIMENTS = ("naturalspeech", "naturalspeechreverse", "speechinnoise", "n400")


def open_cocktail(listener: int, run: int, path: Path, stimuli: Sequence[Path], has_audio: bool) -> Recording:
    scalp, mastoids, rate_hz = read_matlab(path, "eegData", "mastoids", "fs")
    eeg = np.vstack([channels_first(scalp, 128, path), channels_first(mastoids, 2, path)])
    envelopes = None
    if not has_audio:
        read = [np.ravel(read_matlab(file, "envelope")[0]) for file in stimuli]
        envelopes = np.stack([envelope[: min(map(len, read))] for envelope in read]).astype(np.float32)
    row = Row(
        f"S{listener}",
        str(run),
        tuple(stimuli) if has_audio else (),
        int(listener in ATTENDED_JOURNEY),
        longest_seconds=eeg.shape[1] / float(rate_hz),
        envelopes=envelopes,
        story=f"run {run}",
        voices=BOOKS,
    )
    return Recording(as_raw(eeg, float(rate_hz), (*load_montage("biosemi128").names, *MASTOIDS)), (path,), [row])


def read_cocktail(
    source: PathLike,
    listeners: Sequence[str | int] = (),
    trials: Sequence[str | int] = (),
    audio: PathLike | None = None,
) -> Dataset:
    """Cocktail Party from Dryad. `audio` is a folder with `20000_<run>.wav` and `Journey_<run>.wav`."""
    download = Download(source, "unpack 'Cocktail Party.zip' from doi:10.5061/dryad.070jc there", OTHER_EXPERIMENTS)
    present = sorted({int(match[1]) for name in download.files if (match := re.match(r"subject(\d+)_run", name))})
    runs, wanted = [], as_numbers(trials)
    for listener in as_numbers(listeners) or present or [1]:
        found = download.numbers(f"Subject{listener}_Run{{}}.mat")
        kept = [run for run in found if run in (wanted or found)] or wanted or [1]
        if absent := sorted(set(wanted or range(1, max(kept))) - set(kept)):
            log.info("Listener %d has no run %s.", listener, ", ".join(map(str, absent)))
        runs += [(listener, run) for run in kept]
    paths = download.require(f"Subject{listener}_Run{run}.mat" for listener, run in runs)
    stimuli, ending = (Download(audio, "--audio needs both books"), ".wav") if audio else (download, "_env.mat")
    files = stimuli.require(f"{book}_{run}{ending}" for _, run in runs for book in BOOKS)
    if not audio:
        log.info("This download has envelopes and no audio: it serves attention decoding, but not extraction.")
    openers = [
        partial(open_cocktail, *run, paths[n], files[2 * n : 2 * n + 2], bool(audio)) for n, run in enumerate(runs)
    ]
    return Dataset(openers, Recipe(load_montage("biosemi128"), reference=MASTOIDS))
