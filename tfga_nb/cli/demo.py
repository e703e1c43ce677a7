"""What `tfga demo` runs: one mixture, two states of mind."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfga_nb.base.files import PathLike
from tfga_nb.cli.report import Clip, Timeline, write_report
from tfga_nb.extraction.tfga_net import TFGANet
from tfga_nb.listening.calibrate import calibrate
from tfga_nb.listening.extract import extract
from tfga_nb.listening.follow import follow
from tfga_nb.recordings.listener import random_listener
from tfga_nb.recordings.simulate import listener_seed, simulate_trials
from tfga_nb.recordings.speech import AUDIO_RATE_HZ, load_speech
from tfga_nb.recordings.trial import attention_labels
from tfga_nb.signals.audio import Array, write_audio
from tfga_nb.signals.scores import score_segment

DEMO_TRACKING, DEMO_SECONDS = 0.6, 10
SCORE_LABELS = {
    "si_sdr": "SI-SDR (dB)",
    "si_sdr_improvement": "Improvement (dB)",
    "stoi": "STOI",
    "estoi": "ESTOI",
    "pesq_wb": "PESQ (wide-band)",
}


def scored_clip(title: str, audio: Array, scores: dict[str, float]) -> Clip:
    shown = {SCORE_LABELS[name]: "missing" if math.isnan(value) else f"{value:.2f}" for name, value in scores.items()}
    return Clip(title, audio, AUDIO_RATE_HZ, shown)


def switch_scene(out: PathLike, voices: Mapping[str, Array], seed: int) -> list[Clip | Timeline]:
    """Calibrate on four minutes, then follow a listener who switches twice."""
    trials = simulate_trials(voices, DEMO_TRACKING, 1, 9, 30, switch_every=18, seed=seed)
    *known, last = trials
    switches, samples = [10, 20], last.eeg.shape[1]
    trial = replace(last, attended=attention_labels(0, switches, samples, last.eeg_rate_hz))
    eeg = random_listener(listener_seed(seed, 0)).hear(
        trial.envelopes(), trial.attended, DEMO_TRACKING, np.random.default_rng(seed)
    )
    mixture, decoder = trial.mixture(), calibrate(known, clean=False)
    followed = follow(mixture, eeg, decoder, audio_rate_hz=AUDIO_RATE_HZ, eeg_rate_hz=trial.eeg_rate_hz)
    write_audio(Path(out, "switching_mixture.wav"), mixture, AUDIO_RATE_HZ)
    write_audio(Path(out, "switching_followed.wav"), followed.audio, AUDIO_RATE_HZ)
    scores = score_segment(followed.audio, trial.target(), AUDIO_RATE_HZ, mixture, perceptual=False)
    return [
        Timeline(followed.attention, switches),
        scored_clip("The voice follows", followed.audio, scores),
        Clip("Both talkers at once", mixture, AUDIO_RATE_HZ),
    ]


def demo(out: PathLike = "demo", speech: PathLike | None = None, seed: int = 0) -> dict[str, dict[str, float]]:
    """Write the demo's WAV files and `index.html` into `out`, and return the scores for each attended voice."""
    model, voices = TFGANet.from_pretrained("demo"), load_speech(speech, most_seconds=60)
    pair = list(simulate_trials(voices, DEMO_TRACKING, 1, 2, DEMO_SECONDS, paired=True, seed=seed))
    mixture, results = pair[0].mixture(), {}
    write_audio(Path(out, "mixture.wav"), mixture, AUDIO_RATE_HZ)
    sections: dict[str, list[Clip | Timeline]] = {
        "What the listener hears": [Clip("Both talkers at once", mixture, AUDIO_RATE_HZ)]
    }
    for side, trial in enumerate(sorted(pair, key=lambda trial: trial.attended[0])):
        name, talker = (trial.voices or "ab")[side], trial.audio[side]
        estimate = extract(mixture, trial.eeg, model, audio_rate_hz=AUDIO_RATE_HZ, eeg_rate_hz=trial.eeg_rate_hz)
        results[name] = score_segment(estimate, talker, AUDIO_RATE_HZ, mixture)
        write_audio(Path(out, f"talker_{'ab'[side]}.wav"), talker, AUDIO_RATE_HZ)
        write_audio(Path(out, f"extracted_{'ab'[side]}.wav"), estimate, AUDIO_RATE_HZ)
        sections[f"Attending to {name}"] = [
            scored_clip("Extracted from the mixture", estimate, results[name]),
            Clip(f"{name} alone, for comparison", talker, AUDIO_RATE_HZ),
        ]
    sections["Attention switches at 10 and 20 s"] = switch_scene(out, voices, seed)
    notice = (
        f"The EEG is simulated, at tracking {DEMO_TRACKING}; real scalp EEG is far noisier, at about 0.11. "
        f"The voices are {'from your speech folder' if speech else 'synthetic'}."
    )
    write_report(Path(out, "index.html"), "One mixture, two states of mind", notice, sections)
    return results
