"""The commands that make, fetch and prepare trials."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tfga_nb.cli.options import Speech, many, split_commas

commands = typer.Typer()


@commands.command("simulate")
def simulate_command(
    out: Path,
    speech: Speech = None,
    tracking: Annotated[float, Option(help="0.11 is real scalp EEG; 0.6 is the teaching level.")] = 0.6,
    listeners: int = 4,
    trials: Annotated[int, Option(help="For each listener.")] = 8,
    seconds: float = 30,
    switch_every: Annotated[float | None, Option(help="Mean seconds between switches of attention.")] = None,
    paired: Annotated[bool, Option("--paired", help="Each mixture twice, attended both ways.")] = False,
    fingerprints: Annotated[
        bool, Option("--fingerprints", help="Mark each listener and trial, as real EEG is.")
    ] = False,
    same_voice: Annotated[bool, Option("--same-voice", help="Each listener always attends the same voice.")] = False,
    montage: str = "biosemi64",
    seed: int = 0,
) -> None:
    """Write a folder of trials with simulated EEG."""
    from tqdm.auto import tqdm

    from tfga_nb.recordings.simulate import simulate_trials
    from tfga_nb.recordings.speech import load_speech
    from tfga_nb.recordings.table import write_table

    design: dict[str, Any] = {"switch_every": switch_every, "paired": paired, "montage": montage}
    design |= {"fingerprints": fingerprints, "same_voice": same_voice}
    made = simulate_trials(load_speech(speech), tracking, listeners, trials, seconds, seed=seed, **design)
    write_table(tqdm(made, "Simulating", listeners * trials, unit="trial", delay=2), out)
    print(f"Wrote {listeners * trials} trials of simulated EEG{'' if speech else ' and synthetic voices'} to {out}")


@commands.command("download")
def download_command(
    name: Annotated[str, Argument(help="kul, dtu, aasd, ms-aasd or librispeech.")],
    folder: Path,
    only: Annotated[list[str] | None, many("Fetch only the files that match, such as 'S1.mat'.")] = None,
) -> None:
    """Fetch and unpack a public dataset."""
    from tfga_nb.recordings.datasets.download import download

    download(name, folder, split_commas(only))


@commands.command("prepare")
def prepare_command(
    kind: Annotated[str, Argument(help="table, cnd, bids, kul, cocktail, dtu, aasd or ms-aasd.")],
    source: Path,
    out: Path,
    montage: Annotated[str | None, Option(help="table, cnd, bids: a montage's name, or its file.")] = None,
    exclude: Annotated[list[str] | None, many("table, cnd, bids: channels that are not EEG, such as 'EXG*'.")] = None,
    reference: Annotated[list[str] | None, many("'average', or the channels to subtract.")] = None,
    mains: Annotated[float | None, Option(help="The mains frequency to notch out, in Hz.")] = None,
    clean: Annotated[bool, Option(help="Repair noisy channels and remove eye and muscle components.")] = True,
    listeners: Annotated[list[str] | None, many("Only these listeners.", "--listeners", "--listener")] = None,
    trials: Annotated[list[str] | None, many("Only these trials.", "--trials", "--trial")] = None,
    attended: Annotated[str | None, Option(help="cnd, bids: a, b, or a table of listener, trial, attended.")] = None,
    envelopes: Annotated[
        list[str] | None, many("cnd: the features that are talkers a and b, by name or number.")
    ] = None,
    task: Annotated[str | None, Option(help="bids: only this task.")] = None,
    audio: Annotated[Path | None, Option(help="cocktail: the folder of audio, which is not in the download.")] = None,
    keys: Annotated[str | None, Option(help="ms-aasd: the key codes, as 'male=CODE,female=CODE'.")] = None,
    first_code: Annotated[int | None, Option(help="ms-aasd: the code that starts stimulus 001.")] = None,
    sample_format: Annotated[str | None, Option(help="aasd, ms-aasd: int16 or int32, if not detected.")] = None,
    audio_rate: Annotated[int, Option(min=8_000, max=48_000)] = 16_000,
    workers: Annotated[int | None, Option(min=1, help="Default: one for each core, at most 8.")] = None,
) -> None:
    """Filter, clean and store a dataset for decoding or training. Run it again to resume or update."""
    from tfga_nb.recordings.datasets import open_dataset
    from tfga_nb.recordings.store import prepare

    lists = {
        "exclude": exclude,
        "reference": reference,
        "listeners": listeners,
        "trials": trials,
        "envelopes": envelopes,
    }
    options = {name: split_commas(values) for name, values in lists.items()}
    others = {"montage": montage, "audio": audio, "keys": keys, "first_code": first_code}
    others |= {"sample_format": sample_format, "attended": attended, "task": task}
    given: dict[str, Any] = {name: value for name, value in {**options, **others}.items() if value}
    prepare(open_dataset(kind, source, mains_hz=mains, clean=clean, **given), out, audio_rate, workers)
