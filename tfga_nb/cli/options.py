"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Data = Annotated[Path, Argument(help="A prepared folder, or a folder with trials.csv.")]
Model = Annotated[str, Option(help="A run folder, or 'demo' (which knows only simulated EEG).")]
Speech = Annotated[
    Path | None, Option(help="A folder with a folder of audio for each talker. Default: synthetic voices.")
]
AudioFile = Annotated[Path, Argument(help="WAV, FLAC, MP3, Opus, M4A, or a video.")]
EEGFile = Annotated[Path, Argument(help="BDF, EDF, FIF, BrainVision (.vhdr) or EEGLAB (.set).")]
AudioOut = Annotated[Path, Option("--out", "-o", help="The WAV or FLAC file to write.")]
EEGEvent = Annotated[str | None, Option(help="The marker at which the audio begins, such as 'S 11#3'.")]
EEGStart = Annotated[float, Option(help="Seconds from the marker, or the first sample, to the audio's start.")]
EEGEnd = Annotated[float | None, Option(help="Likewise to its end; removes clock drift.")]
Decoder = Annotated[Path, Option(help="The file that `tfga calibrate` wrote for this listener.")]
Streams = Annotated[bool | None, Option(help="Whether two channels are the clean talkers. Default: as they sound.")]
OtherSeparator = Annotated[
    str, Option(help="Another separator: a folder, an exported .onnx, or alibabasglab/MossFormer2_SS_16K.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
NarrowBand = Annotated[bool, Option("--narrow-band", help="Narrow-band PESQ in place of wide-band.")]
Devices = Annotated[int, Option(min=1, help="GPUs on each machine, or processes where there is none.")]
Nodes = Annotated[int, Option(min=1, help="Machines, as started by SLURM.")]


def many(help_text: str, *names: str) -> Any:
    return Option(*names, help=f"{help_text} Repeat it, or separate with commas.")


def split_commas(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or [] for part in value.split(",") if part.strip()]
