"""The commands that train, evaluate and reproduce."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tfga_nb.cli.device import Device
from tfga_nb.cli.options import AsJson, Data, Devices, Model, NarrowBand, Nodes, Speech, many, split_commas

commands = typer.Typer()


@commands.command("train")
def train_command(
    data: Data,
    out: Annotated[Path, Option(help="The run folder. The same command again resumes it.")],
    preset: Annotated[str, Option(help="small; or paper, neuroheed or basen with the paper's training.")] = "small",
    init: Annotated[str | None, Option(help="A model to start from: a run folder or 'demo'.")] = None,
    protocol: Annotated[
        str, Option(help="loao, loto, lospo, loso, losao, losso, paper-kul or paper-cocktail.")
    ] = "loao",
    fold: Annotated[str, Option(help="A fold's number from 0, or 'all' to cross-validate.")] = "0",
    minutes: Annotated[float | None, Option(help="Train each fold for this long.")] = None,
    steps: Annotated[int | None, Option(help="Or for this many steps.")] = None,
    two_stage: Annotated[bool, Option("--two-stage", help="Train the EEG encoder first, then freeze it.")] = False,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Also log the history into OUT/tensorboard.")] = False,
    workers: Annotated[int, Option(min=0, help="Processes that cut batches.")] = 0,
    cuda_graph: Annotated[bool, Option("--cuda-graph", help="On a GPU, replay each step as a CUDA graph.")] = False,
    device: Device = None,
    devices: Devices = 1,
    nodes: Nodes = 1,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Train TFGA-Net on trials."""
    if not (fold.isdigit() or fold.lower() == "all"):
        raise ValueError(f"--fold takes a number or 'all', not {fold!r}.")
    from tfga_nb.evaluation.cross_validation import cross_validate
    from tfga_nb.training.train import train

    settings: dict[str, Any] = {"preset": preset, "init": init, "minutes": minutes, "steps": steps, "workers": workers}
    settings |= {"two_stage": two_stage, "tensorboard": tensorboard, "devices": devices, "num_nodes": nodes}
    settings["cuda_graph"] = cuda_graph
    if fold.isdigit():
        train(data, out, protocol=protocol, fold=int(fold), seed=seed, **settings)
        print(f"The model is in {out}. Score it with: tfga evaluate {data} --model {out}")
    else:
        print(cross_validate(data, out, protocol, seed, **settings))


@commands.command("evaluate")
def evaluate_command(
    data: Data,
    model: Model,
    seconds: Annotated[float | None, Option(help="Of each segment. Default: 8, or less for short trials.")] = None,
    controls: Annotated[bool, Option(help="Repeat with EEG from another moment and another listener.")] = True,
    perceptual: Annotated[bool, Option(help="Include STOI, ESTOI and PESQ, which take most of the time.")] = True,
    include_used: Annotated[bool, Option("--include-used", help="Also score the trials that training used.")] = False,
    narrow_band: NarrowBand = False,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """Score a model, and test whether the EEG steers it."""
    from tfga_nb.evaluation.evaluate import evaluate

    result = evaluate(data, model, seconds, controls, perceptual, include_used, "nb" if narrow_band else "wb")
    print(json.dumps(result.summary(), indent=1) if as_json else result)


@commands.command("reproduce")
def reproduce_command(
    name: Annotated[str, Argument(help="table1, table2, violin, layers, audit, follow, sgad, sgad-real or decoder.")],
    data: Annotated[Path | None, Option(help="Prepared trials, for the paper's scale. Default: simulated.")] = None,
    out: Path = Path("runs/results"),
    speech: Speech = None,
    steps: Annotated[int | None, Option(min=1, help="Of each model's training, in place of the usual.")] = None,
    seeds: Annotated[int | None, Option(min=1, help="Runs of each model. Default: 2, or 1 with --data.")] = None,
    listeners: Annotated[int | None, Option(min=1, help="Simulated listeners, in place of the usual.")] = None,
    protocol: Annotated[str | None, Option(help="With --data. Default: the paper's.")] = None,
    audio_rate: Annotated[int | None, Option(help="With --data. Default: 16000; the paper has 44100.")] = None,
    device: Device = None,
    devices: Annotated[int | None, Option(min=1, help="With --data: GPUs on each machine.")] = None,
    nodes: Annotated[int | None, Option(min=1, help="With --data: machines, as started by SLURM.")] = None,
    features: Annotated[str | None, Option(help="sgad: envelope (default), mel or wav2vec.")] = None,
    decoders: Annotated[list[str] | None, many("sgad: cnnt, fctnet or linear. Default: the first two.")] = None,
    epochs: Annotated[float | None, Option(min=0, help="sgad: of pretraining. Default: 1, or 50 with --data.")] = None,
    folds: Annotated[int | None, Option(min=1, help="sgad: of each protocol. Default: 1, or 5 with --data.")] = None,
    seed: Annotated[int | None, Option(min=0, help="follow, sgad, sgad-real and decoder.")] = None,
) -> None:
    """Run an experiment and write its tables and figure. Run it again to resume."""
    given = {**locals(), "device": None, "decoders": tuple(split_commas(decoders)) or None}
    from tfga_nb.reproduce.experiments import reproduce

    print(reproduce(**{key: value for key, value in given.items() if value is not None}).to_string())
    print(f"The results are in {out}")
