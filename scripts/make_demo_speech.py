"""Synthesise the demo voices with Piper. Needs `pip install piper-tts huggingface_hub soundfile soxr`."""

import tomllib
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

RATE_HZ = 16_000
VOICES = {"ljspeech": ("US", "medium"), "john": ("US", "medium"), "cori": ("GB", "high"), "norman": ("US", "medium")}
SCRIPTS = Path(__file__).parent
TEXTS = tomllib.loads((SCRIPTS / "demo_text.toml").read_text(encoding="utf-8"))

for name, (country, quality) in VOICES.items():
    stem = f"en/en_{country}/{name}/{quality}/en_{country}-{name}-{quality}.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", stem + ending) for ending in ("", ".json")))
    sentences = [chunk.audio_float_array for chunk in voice.synthesize(" ".join(TEXTS[name].split()))]
    pause = np.zeros(voice.config.sample_rate // 5, np.float32)
    speech = np.concatenate([part for sentence in sentences for part in (sentence, pause)])
    speech = soxr.resample(speech, voice.config.sample_rate, RATE_HZ)
    folder = SCRIPTS.parent / "tfga_nb" / "assets" / "synthetic_speech" / name
    folder.mkdir(parents=True, exist_ok=True)
    soundfile.write(folder / f"{name}.opus", 0.05 * speech / speech.std(), RATE_HZ, "OPUS", format="OGG")
    print(f"{name}: {len(speech) / RATE_HZ:.0f} s")
