"""The commands that take a recording: extract, follow, separate, export and score."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tfga_nb.cli.device import Device
from tfga_nb.cli.options import (
    AsJson,
    AudioFile,
    AudioOut,
    Decoder,
    EEGEnd,
    EEGEvent,
    EEGFile,
    EEGStart,
    NarrowBand,
    OtherSeparator,
    Streams,
)

commands = typer.Typer()


@commands.command("extract")
def extract_command(
    mixture: AudioFile,
    eeg: EEGFile,
    model: Annotated[str, Option(help="A run folder, an exported .onnx, or 'demo' (which knows only simulated EEG).")],
    out: AudioOut,
    eeg_event: EEGEvent = None,
    eeg_start: EEGStart = 0,
    eeg_end: EEGEnd = None,
    window: Annotated[float, Option(min=0.5, max=60, help="Seconds that the model sees at once.")] = 8,
    device: Device = None,
) -> None:
    """Write the attended talker of a mixture."""
    from tfga_nb.base.files import refuse_clashes
    from tfga_nb.signals.audio import audio_format, read_audio, write_audio

    refuse_clashes([out], [mixture, eeg, model])
    audio_format(out)
    audio, rate_hz = read_audio(mixture)
    from tfga_nb.listening.extract import extract

    alignment: dict[str, Any] = {"eeg_event": eeg_event, "eeg_start": eeg_start, "eeg_end": eeg_end}
    write_audio(out, extract(audio, eeg, model, audio_rate_hz=rate_hz, window_seconds=window, **alignment), rate_hz)
    print(f"Wrote {out}")


@commands.command("follow")
def follow_command(
    mixture: AudioFile,
    eeg: EEGFile,
    decoder: Decoder,
    out: AudioOut,
    eeg_event: EEGEvent = None,
    eeg_start: EEGStart = 0,
    eeg_end: EEGEnd = None,
    streams: Streams = None,
    rule: Annotated[
        str | None, Option(help="hmm-offline (default), hmm (default if live), sgad, ebd, pbd or wd.")
    ] = None,
    live: Annotated[bool, Option("--live", help="Run the file through the live follower, with no hindsight.")] = False,
    table: Annotated[Path | None, Option(help="The table of attention. Default: OUT with .attention.csv.")] = None,
    report: Annotated[Path | None, Option(help="An HTML page with the timeline and players.")] = None,
    separator: OtherSeparator = "separator",
    device: Device = None,
) -> None:
    """Write the attended talker through switches of attention, and a table of who that was."""
    from tfga_nb.base.files import refuse_clashes
    from tfga_nb.signals.audio import as_mono, audio_format, read_audio, write_audio

    table = table or out.with_suffix(".attention.csv")
    refuse_clashes([out, table, *filter(None, [report])], [mixture, eeg, decoder, separator])
    audio_format(out)
    audio, rate_hz = read_audio(mixture, mono=False)  # a bad file is refused before torch loads
    from tfga_nb.base.stored import load
    from tfga_nb.base.tables import write_csv
    from tfga_nb.listening.calibration import Calibration
    from tfga_nb.listening.follow import follow, mixture_of

    audio = audio if len(audio) <= 2 else as_mono(audio)[None]
    calibration = load(decoder, Calibration)
    alignment: dict[str, Any] = {"eeg_event": eeg_event, "eeg_start": eeg_start, "eeg_end": eeg_end}
    followed = follow(
        audio,
        eeg,
        calibration,
        audio_rate_hz=rate_hz,
        streams=streams,
        rule=rule,
        live=live,
        separator=separator,
        **alignment,
    )
    write_audio(out, followed.audio, followed.rate_hz)
    write_csv(table, followed.attention, digits=6)
    if report:
        from tfga_nb.cli.report import write_follow_report

        write_follow_report(report, mixture_of(audio, followed.streams), followed, calibration)
    print(f"Wrote {', '.join(map(str, filter(None, [out, table, report])))}")


@commands.command("separate")
def separate_command(
    mixture: AudioFile,
    out: AudioOut,
    live: Annotated[bool, Option("--live", help="With no hindsight, as `listen` does it.")] = False,
    separator: OtherSeparator = "separator",
    device: Device = None,
) -> None:
    """Write the two talkers of a mixture as the two channels of a file. It needs no EEG."""
    from tfga_nb.base.files import refuse_clashes
    from tfga_nb.signals.audio import audio_format, read_audio, resample, write_audio

    refuse_clashes([out], [mixture, separator])
    audio_format(out)
    audio, rate_hz = read_audio(mixture, mono=False)
    from tfga_nb.extraction.separating import describe_ways, separate_live, separate_whole
    from tfga_nb.listening.two_talkers import are_streams
    from tfga_nb.signals.eeg import fit_length

    if are_streams(audio, rate_hz, None):
        write_audio(out, audio, rate_hz)
        print(f"Wrote {out}, from clean streams")
        return
    streams, streams_rate_hz, ways = (separate_live if live else separate_whole)(audio, rate_hz, separator)
    write_audio(out, fit_length(resample(streams, streams_rate_hz, rate_hz), audio.shape[1]), rate_hz)
    print(f"Wrote {out}, separated with {describe_ways(ways)}")


@commands.command("export")
def export_command(
    model: Annotated[str, Option(help="'demo', 'separator', a run folder, or a listener's decoder.")],
    out: Annotated[Path, Option("--out", "-o", help="The .onnx file to write.")],
    sgad: Annotated[bool, Option("--sgad", help="Of a decoder, write one SGAD step instead.")] = False,
) -> None:
    """Write a model as ONNX, after checking it against torch."""
    from tfga_nb.listening.export import export

    agreement = export(model, out, sgad)
    print(f"Wrote {out}, which agrees with torch to {agreement:.0f} dB")


@commands.command("score")
def score_command(
    estimate: Path,
    reference: Annotated[Path, Argument(help="The clean talker.")],
    mixture: Annotated[Path | None, Option(help="Also give the improvement over this.")] = None,
    narrow_band: NarrowBand = False,
    as_json: AsJson = False,
) -> None:
    """SI-SDR, STOI, ESTOI and PESQ of one file."""
    from tfga_nb.signals.scores import score_files

    scores = score_files(estimate, reference, mixture, "nb" if narrow_band else "wb")
    if as_json:
        print(json.dumps(scores, indent=1))
        return
    missing, segments = scores.pop("missing"), scores.pop("segments")
    for name, value in scores.items():
        note = f"  ({missing[name]} of {segments} segments could not be scored)" if missing.get(name) else ""
        print(f"{name:20}{'missing' if value is None else f'{value:.3f}'}{note}")
