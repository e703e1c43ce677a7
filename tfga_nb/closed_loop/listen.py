"""The closed loop: audio and EEG from streams, through a follower, to whatever wants the sound."""

import time
from collections.abc import Callable, Sequence
from queue import Empty
from threading import Event
from typing import Any

import numpy as np

from tfga_nb.closed_loop.clocks import Aligner, Chunk
from tfga_nb.closed_loop.lsl import StreamForm, StreamReader, open_outlet
from tfga_nb.closed_loop.sound_card import Microphones
from tfga_nb.listening.calibration import Calibration
from tfga_nb.listening.follow import stream_names
from tfga_nb.listening.live import Follower
from tfga_nb.signals.audio import LOWEST_AUDIO_HZ, Array

type Source = StreamReader | Microphones

DECISIONS = StreamForm(0, ("probability_b", "trust"))
STALLED_SECONDS, BEHIND_SECONDS = 1.0, 0.5


def wait_for(sources: Sequence[Source], stop: Event, show: Callable[[str], None]) -> bool:
    """Until all have been found, or it is time to stop."""
    while (missing := [one for one in sources if not one.form]) and not stop.wait(0.05):
        for source in sources:
            if source.error:
                raise source.error
        seen = f" (found: {', '.join(map(repr, missing[0].others))})" if missing[0].others else ""
        show(f"Waiting for {' and '.join(repr(one.name) for one in missing)}{seen}")
    return not missing


def eeg_channels(eeg: Source, calibration: Calibration) -> Sequence[str]:
    assert eeg.form
    if any(names := eeg.form.channel_names):
        return names
    if len(names) != len(calibration.channel_names):
        raise ValueError(
            f"The stream {eeg.name!r} has {len(names)} channels without labels, and the decoder knows "
            f"{len(calibration.channel_names)}; have the stream label them."
        )
    return calibration.channel_names


def pending(source: Source, wait_seconds: float = 0) -> Chunk | None:
    """All that has arrived, as one chunk."""
    if source.error:
        raise source.error
    try:
        chunks = [source.chunks.get(timeout=wait_seconds)]
    except Empty:
        return None
    chunks += [source.chunks.get() for _ in range(source.chunks.qsize())]
    return Chunk(*(np.concatenate(part, axis=-1) for part in zip(*chunks, strict=True)))


class Loop:
    """`choices` go to the `Follower`. Both sources must have been found."""

    def __init__(self, audio: Source, eeg: Source, calibration: Calibration, **choices: Any) -> None:
        assert audio.form and eeg.form
        channels, self.rate_hz = len(audio.form.channel_names), round(audio.form.rate_hz)
        if channels > 2 or self.rate_hz < LOWEST_AUDIO_HZ:
            raise ValueError(
                f"The stream {audio.name!r} has {channels} channels at {self.rate_hz} Hz; audio needs one or two, "
                f"at {LOWEST_AUDIO_HZ} Hz or more."
            )
        names = eeg_channels(eeg, calibration)
        self.audio, self.eeg, self.picks = audio, eeg, calibration.recipe.picks(names)
        inputs: dict[str, Any] = {"eeg_rate_hz": eeg.form.rate_hz, "channel_names": [names[at] for at in self.picks]}
        self.follower = Follower(calibration, audio_rate_hz=self.rate_hz, **inputs, **choices)
        self.aligner = Aligner(len(self.picks), eeg.form.rate_hz, self.rate_hz)
        # Every library is slow in its first call, which should not be a block that someone waits for.
        noise = np.random.default_rng(0).normal
        self.follower.push(
            noise(0, 0.1, (channels, 2 * self.rate_hz)), noise(size=(len(self.picks), 2 * int(eeg.form.rate_hz)))
        )
        self.follower.reset()
        self.arrivals = dict.fromkeys(["audio", "EEG"], time.monotonic())
        self.behind = False

    def run(
        self, sinks: Sequence[Callable[[Array], Any]], decisions: str, stop: Event, show: Callable[[str], None]
    ) -> None:
        """Until `stop` is set. Each decision goes out on the LSL stream `decisions`, stamped with its first sound."""
        outlet, told = open_outlet(decisions, "Attention", DECISIONS), 0
        while not stop.is_set():
            audio = pending(self.audio, 0.1)
            if eeg := pending(self.eeg):
                self.aligner.add_eeg(Chunk(eeg.samples[self.picks], eeg.times))
            if audio:
                self.aligner.add_audio(audio.times)
                self.behind = len(audio.times) > BEHIND_SECONDS * self.rate_hz
                heard = self.follower.push_channels(audio.samples, self.aligner.take()).clip(-1, 1)
                for sink in sinks:
                    sink(heard)
                for decision in self.follower.decisions[told:]:
                    outlet.push_sample(decision, self.aligner.now)
                told = len(self.follower.decisions)
            self.arrivals |= {name: time.monotonic() for name, came in (("audio", audio), ("EEG", eeg)) if came}
            show(self.status())

    def status(self) -> str:
        stalled = [name for name, at in self.arrivals.items() if time.monotonic() - at > STALLED_SECONDS]
        if stalled:
            return f"No {' or '.join(stalled)}: {'waiting' if 'audio' in stalled else 'the mixture passes through'}"
        probability, trust = self.follower.decision
        choice = str(stream_names(np.array(probability)))
        scale = ("-" * round(10 * probability) + "o").ljust(11, "-")
        choice = "the mixture" if choice == "mixture" else f"talker {choice}"
        choice += " (falling behind)" * self.behind
        return f"{choice:11} | a {scale} b | trust {trust:4.0%} | {self.follower.way}"
