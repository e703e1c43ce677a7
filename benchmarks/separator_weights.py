"""Score the separators on talkers that they never heard: the figures of their model cards.

python benchmarks/separator_weights.py DATA ROOM.sofa OUT.csv [--separator FOLDER] [--only NAME]

DATA is the tests' folder of real data. ROOM.sofa holds a dummy head's responses in a room, at 16 kHz.
"""

from itertools import combinations
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import typer
from scipy import signal
from tqdm.auto import tqdm

from tfga_nb import si_sdr
from tfga_nb.base.tables import write_csv
from tfga_nb.extraction.separating import load_separator, separate_live, separate_whole
from tfga_nb.extraction.streams import count_swaps
from tfga_nb.recordings.speech import at_level, excerpt, load_speech

RATE_HZ, SEED = 16_000, 11
PLACES = [(-45, 45), (-30, 30), (-60, 60), (-20, 50), (-90, 15)]
# Ears, condition, and the seconds and the number of recordings for each pair of talkers.
CASES = [(1, condition, *size) for size in [(6, 8), (120, 1), (24, 1)] for condition in ("clean", "noise", "room")]
CASES += [(2, condition, 40, 1) for condition in ("clean", "noise", "room", "room and noise")]


def responses(path):
    with h5py.File(path) as file:
        return dict(zip(np.round((file["SourcePosition"][:, 0] + 180) % 360 - 180), file["Data.IR"][:], strict=True))


def placed(voices, head, angles):
    """`(voices, 2, samples)`, equally loud."""
    pairs = zip(voices, angles, strict=True)
    heard = np.array([signal.fftconvolve(voice[None], head[at], axes=1)[:, : len(voice)] for voice, at in pairs])
    return at_level(heard.reshape(len(heard), -1)).reshape(heard.shape).astype(np.float32)


def scene(voices, crowd, ears, condition, heads, angles, rng):
    """The channels, and the talkers as their mean holds them, echo included. Noise is babble, 10 dB under a talker."""
    head, samples = heads["room" in condition], voices.shape[1]
    heard = placed(voices, head, angles)[:, :ears] if ears == 2 or "room" in condition else at_level(voices)[:, None]
    channels = heard.sum(axis=0)
    if "noise" in condition:
        others = [excerpt(voice, samples, rng) for voice in 3 * crowd]
        babble = placed(others, head, rng.choice(list(head), len(others))).sum(axis=0)[:ears]
        channels += babble / babble.std() * heard.std() / 10**0.5
    return channels, heard.mean(axis=1)


def main(data: Path, room: Path, out: Path, separator: str = "separator", only: str = ""):
    speech, crowd = load_speech(data / "speech/test"), list(load_speech(data / "speech/valid").values())
    sexes = pd.read_csv(data / "speech/talkers.tsv", sep="\t", dtype=str).set_index("talker")["sex"]
    heads, rows = [responses(next((data / "ears").glob("*.sofa"))), responses(room)], []
    ways = {"whole": (separate_whole, load_separator(separator))}
    ways["live"] = separate_live, load_separator(separator)
    for number, pair in enumerate(tqdm(list(combinations(speech, 2)))):
        for case, (ears, condition, seconds, count) in enumerate(CASES):
            rng = np.random.default_rng([SEED, number, case])
            for _ in range(count):
                voices = np.stack([excerpt(speech[name], seconds * RATE_HZ, rng) for name in pair])
                channels, talkers = scene(voices, crowd, ears, condition, heads, PLACES[number % len(PLACES)], rng)
                for way, (separate, model) in ways.items():
                    if (way == "live" and seconds in (6, 120)) or only not in f"{way} {ears}":
                        continue
                    streams = separate(channels, RATE_HZ, model).streams
                    best = max(si_sdr(np.array(order), talkers).mean() for order in (streams, streams[::-1]))
                    row = {"model": way, "ears": ears, "condition": condition, "seconds": seconds}
                    row |= {
                        "talkers": " and ".join(pair),
                        "voices": "unlike" if len(set(sexes[[*pair]])) > 1 else "like",
                    }
                    row["si_sdr_improvement"] = float(best - si_sdr(channels.mean(axis=0), talkers).mean())
                    rows.append(row | {"swaps": count_swaps(streams, talkers, RATE_HZ)})
    scores = pd.DataFrame(rows).assign(data="real speech, no EEG", seed=SEED)
    write_csv(out, scores, digits=4)
    cases = ["model", "ears", "seconds", "condition"]
    print(scores.pivot_table(["si_sdr_improvement", "swaps"], cases, "voices", margins=True).round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
