"""One HTML page with players, spectrograms and scores, that needs no other file."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
import soundfile
from matplotlib.figure import Figure

from tfga_nb.base.files import PathLike, write_text
from tfga_nb.listening.calibration import Calibration
from tfga_nb.listening.follow import Followed
from tfga_nb.listening.timing import Timing
from tfga_nb.recordings.trial import data_label
from tfga_nb.signals.audio import Array, below_full_scale


@dataclass(frozen=True)
class Clip:
    """One sound on the page."""

    title: str
    audio: Array
    rate_hz: int
    scores: Mapping[str, str] = field(default_factory=dict)

    def player(self) -> str:
        file = io.BytesIO()
        soundfile.write(file, below_full_scale(self.audio), self.rate_hz, "PCM_16", format="WAV")
        return data_address("audio/wav", file)

    def spectrogram(self) -> str:
        figure, file = Figure(figsize=(5.6, 1.9), layout="constrained"), io.BytesIO()
        axis, frame = figure.subplots(), round(0.032 * self.rate_hz)
        with np.errstate(divide="ignore"):  # digital silence has no logarithm
            axis.specgram(
                self.audio, NFFT=frame, Fs=self.rate_hz, noverlap=frame // 2, cmap="magma", vmin=-90, vmax=-40
            )
        axis.set(xlabel="time (s)", ylabel="Hz", ylim=(0, 4_000), facecolor="black")
        figure.savefig(file, format="jpeg", dpi=130)
        return data_address("image/jpeg", file)


@dataclass(frozen=True)
class Timeline:
    """A table of attention as a chart, with the true switches if they are known."""

    attention: pd.DataFrame
    switches: Sequence[float] = ()

    def chart(self) -> str:
        figure, file = Figure(figsize=(10, 2.2), layout="constrained"), io.BytesIO()
        axis, seconds = figure.subplots(), self.attention["seconds"]
        axis.plot(seconds, self.attention["probability_b"], label="who is followed")
        axis.plot(seconds, self.attention["trust"], "--", color="0.6", label="trust in the EEG, 0 to 1")
        if len(self.switches):
            axis.vlines(self.switches, 0, 1, "C3", ":", label="true switch")
        axis.set(
            xlabel="time (s)", ylim=(-0.05, 1.05), yticks=[0, 0.5, 1], yticklabels=["stream a", "mixture", "stream b"]
        )
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        figure.savefig(file, format="png", dpi=130)
        return data_address("image/png", file)


def data_address(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def write_report(path: PathLike, title: str, notice: str, sections: Mapping[str, Sequence[Clip | Timeline]]) -> None:
    """Write a page with a heading and a row of clips for each section."""
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    write_text(path, template.render(title=title, notice=notice, sections=sections))


REPORTED_SECONDS = 120  # a page with an hour of audio in it would not open


def write_follow_report(path: PathLike, mixture: Array, followed: Followed, calibration: Calibration) -> None:
    """The timeline of a whole recording, and players for its beginning."""
    shown, source = slice(REPORTED_SECONDS * followed.rate_hz), data_label(calibration.simulated)
    pair = {
        "The mixture": mixture,
        "The followed talker": followed.audio,
    }
    clips = [Clip(title, audio[shown], followed.rate_hz) for title, audio in pair.items()]
    heading = f"The first {REPORTED_SECONDS} s" if len(followed) > shown.stop else "The audio"
    notice = f"The decoder was fitted to {source}. In calibration: {calibration.diagnosis.verdict()}"
    if timing := Timing(followed.offset_seconds, followed.drift_ppm):
        notice += f" This recording was read with {timing}."
    sections: dict[str, Sequence[Clip | Timeline]] = {
        "Attention over time": [Timeline(followed.attention)],
        heading: clips,
    }
    write_report(path, f"Following {calibration.listener}", notice, sections)
