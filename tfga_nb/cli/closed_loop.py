"""The commands of the closed loop: listen and replay."""

import gc
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Annotated, Any

import typer
from typer import Option

from tfga_nb.cli.options import AudioFile, Decoder, EEGEnd, EEGEvent, EEGFile, EEGStart, OtherSeparator, Streams

commands = typer.Typer()


class StatusLine:
    """One line that is written over. Where there is no terminal, a new line whenever its first part changes."""

    def __init__(self) -> None:
        self.text, self.shown_at = "", 0.0

    def __call__(self, text: str) -> None:
        if text == self.text or time.monotonic() - self.shown_at < 0.1:
            return
        if sys.stdout.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{text[:width]:{width}}", end="", flush=True)
        elif text.partition("|")[0] != self.text.partition("|")[0]:
            print(text, flush=True)
        self.text, self.shown_at = text, time.monotonic()

    def close(self) -> None:
        print(end="\n" if self.text and sys.stdout.isatty() else "")


@contextmanager
def stopped_by_signals() -> Iterator[Event]:
    """Ctrl-C, a kill or a closed terminal sets the event, and interrupts no writing."""
    stop = Event()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    earlier = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)


@commands.command("listen")
def listen_command(
    decoder: Decoder,
    eeg_stream: Annotated[str, Option(help="The name of the LSL stream with the EEG.")],
    audio_stream: Annotated[str | None, Option(help="The name of an LSL stream with the audio.")] = None,
    microphones: Annotated[
        str | None, Option("--input", help="Or a sound card's number or name. Default: the system's.")
    ] = None,
    headphones: Annotated[
        str | None, Option("--output", help="A number, a name or 'default'. With -o alone, nothing is played.")
    ] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="A WAV or FLAC file for what was heard.")] = None,
    decisions_stream: Annotated[str, Option(help="The name of the LSL stream to send.")] = "tfga-decisions",
    seconds: Annotated[float | None, Option(min=0, help="Stop after so much audio. Default: at Ctrl-C.")] = None,
    streams: Streams = None,
    rule: Annotated[str | None, Option(help="hmm (default), sgad, ebd, pbd or wd.")] = None,
    separator: OtherSeparator = "separator",
) -> None:
    """Hear the attended talker, live: EEG from Lab Streaming Layer, and audio from there or a sound card."""
    from tfga_nb.base.files import refuse_clashes
    from tfga_nb.signals.audio import audio_format, audio_writer

    if audio_stream and microphones:
        raise ValueError("Give --audio-stream or --input, not both.")
    if out:
        refuse_clashes([out], [decoder, separator])
        audio_format(out)
    with stopped_by_signals() as stop, ExitStack() as opened:
        import torch

        from tfga_nb.base.hardware import leave_cores_to_torch
        from tfga_nb.base.stored import load
        from tfga_nb.closed_loop.listen import Loop, wait_for
        from tfga_nb.closed_loop.lsl import StreamReader
        from tfga_nb.closed_loop.sound_card import Headphones, Microphones, describe_device
        from tfga_nb.extraction.separating import load_separator
        from tfga_nb.listening.calibration import Calibration

        calibration, model = load(decoder, Calibration), load_separator(separator)
        rule = calibration.steering.choose(rule, live=True)
        device = describe_device(headphones or "default", "output") if headphones or not out else None
        if separator == "separator":  # threads would wait for each other longer than they save
            opened.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        opened.enter_context(leave_cores_to_torch())
        line = opened.enter_context(closing(StatusLine()))
        eeg = opened.enter_context(closing(StreamReader(eeg_stream)))
        if not audio_stream:  # a microphone records at once, and nobody wants what it heard while the EEG was sought
            describe_device(microphones or "default", "input")
            wait_for([eeg], stop, line)
        audio = StreamReader(audio_stream) if audio_stream else Microphones(microphones or "default")
        opened.callback(audio.close)
        if not wait_for([eeg, audio], stop, line):
            return
        loop = Loop(audio, eeg, calibration, streams=streams, rule=rule, separator=model)
        sinks: list[Callable[[Any], Any]] = []
        if device:
            sinks.append(opened.enter_context(closing(Headphones(device, loop.rate_hz))).write)
        if out:
            sinks.append(opened.enter_context(audio_writer(out, loop.rate_hz)))
        if seconds is not None:
            sinks.append(lambda _: stop.set() if loop.aligner.heard >= seconds * loop.rate_hz else None)
        gc.freeze()  # a full collection of torch's objects would take many blocks' time
        opened.callback(gc.unfreeze)
        failure = None
        try:
            loop.run(sinks, decisions_stream, stop, line)
        except ValueError as error:  # raised once the file is safe
            failure = error
    if out:
        print(f"Wrote {out}")
    if failure:
        raise failure


@commands.command("replay")
def replay_command(
    mixture: AudioFile,
    eeg: EEGFile,
    audio_stream: Annotated[str, Option(help="The name to give the audio's stream.")] = "tfga-audio",
    eeg_stream: Annotated[str, Option(help="The name to give the EEG's stream.")] = "tfga-eeg",
    eeg_event: EEGEvent = None,
    eeg_start: EEGStart = 0,
    eeg_end: EEGEnd = None,
    repeat: Annotated[bool, Option("--loop", help="Start again at the end, until Ctrl-C.")] = False,
) -> None:
    """Play a recording as LSL streams, to try `listen` with no amplifier."""
    from tfga_nb.closed_loop.replay import WAIT_SECONDS, Replay, wait_for_a_listener
    from tfga_nb.signals.audio import read_audio
    from tfga_nb.signals.eeg import Alignment, open_eeg

    if audio_stream == eeg_stream:
        raise ValueError("The audio and the EEG need streams of different names.")
    replay = Replay(*read_audio(mixture, mono=False), open_eeg(eeg), Alignment(eeg_event, eeg_start, eeg_end))
    replay.open(audio_stream, eeg_stream)
    print(
        f"Streams {audio_stream!r} and {eeg_stream!r} are open. They play once heard, or in {WAIT_SECONDS} s.",
        flush=True,
    )
    with suppress(KeyboardInterrupt):
        wait_for_a_listener(replay.outlets)
        replay.play()
        while repeat:
            replay.play()
        time.sleep(0.2)  # for the last blocks to leave
