"""Tell which clean tracks share a voice, for a dataset that does not say."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fclusterdata
from scipy.signal import spectrogram

from tfga_nb.recordings.datasets.layout import Download, read_columns
from tfga_nb.signals.audio import Array, read_audio, resample

log = logging.getLogger(__name__)

SAME_VOICE_DB = 3.0  # generous: to join two voices only costs data, but to part one would leak it into the test
PRINT_HZ = np.geomspace(60, 7_000, 80)


def voice_print(speech: Array, rate_hz: int) -> Array:
    """The mean spectrum of the louder half of `speech`, in dB about its own mean."""
    hz, _, power = spectrogram(resample(speech, rate_hz, 16_000), 16_000, "hann", 1_024, 512)
    loud = power[:, power.sum(axis=0) >= np.median(power.sum(axis=0))]
    decibels = np.interp(PRINT_HZ, hz, 10 * np.log10(loud + 1e-7 * loud.mean() + 1e-30).mean(axis=1))
    return decibels - decibels.mean()


def name_voices(tracks: Sequence[Path]) -> dict[str, str]:
    """A name for the voice of each track: that of the first track that sounds like it."""
    prints = np.array([voice_print(*read_audio(track)) for track in tracks]) / np.sqrt(len(PRINT_HZ))
    groups = list(fclusterdata(prints, SAME_VOICE_DB, "distance", method="single")) if len(tracks) > 1 else [1]
    return {track.name.lower(): tracks[groups.index(group)].stem for track, group in zip(tracks, groups, strict=False)}


def track_voices(download: Download) -> dict[str, str]:
    """The voice in each `male_<n>.wav` and `female_<n>.wav`: as a `voices.csv` beside them says, or else by sound."""
    men, women = (list(filter(re.compile(rf"{sex}_\d+\.wav").fullmatch, download.files)) for sex in ("male", "female"))
    for path in download.files.get("voices.csv", []):
        table = read_columns(path, ["file", "voice"], "give each track's file name and its talker").dropna()
        voices = {str(file).lower(): str(voice) for file, voice in zip(table["file"], table["voice"], strict=True)}
        if unnamed := sorted({*men, *women} - set(voices)):
            raise ValueError(f"{path} names no voice for {unnamed[0]}; add a row for every track.")
        return voices
    voices = name_voices(download.require(men)) | name_voices(download.require(women))
    log.warning("Guessed %d voices from the tracks' sound; a voices.csv can name them.", len(set(voices.values())))
    return voices
