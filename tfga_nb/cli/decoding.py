"""The commands that decode attention from labelled trials."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tfga_nb.cli.device import Device
from tfga_nb.cli.options import AsJson, Data

commands = typer.Typer()

Clean = Annotated[bool, Option(help="Repair noisy channels and remove eye and muscle components.")]
OtherStudy = Annotated[Path | None, Option(help="Another study, whose listeners join the pool.")]
NoPool = Annotated[bool, Option("--no-pool", help="Borrow nothing from other listeners.")]


def chosen_pool(pool: Path | None, no_pool: bool) -> Path | bool:
    if pool and no_pool:
        raise ValueError("Give either --pool or --no-pool.")
    return pool or not no_pool


@commands.command("decode")
def decode_command(
    data: Data,
    listener: Annotated[str | None, Option(help="Only this listener. The others are still the pool.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="A folder for the tables, figures and page.")] = None,
    pool: OtherStudy = None,
    no_pool: NoPool = False,
    clean: Clean = True,
    as_json: AsJson = False,
) -> None:
    """Measure how well attention can be read from each listener's EEG."""
    from tfga_nb.evaluation.decoding import decode
    from tfga_nb.evaluation.decoding_result import check_results_folder

    if out:
        check_results_folder(out)
    result = decode(data, listener, pool=chosen_pool(pool, no_pool), clean=clean)
    print(json.dumps(result.to_json(), indent=1) if as_json else result)
    typer.echo(f"Open {result.save(out)}" if out else "Add --out FOLDER for the figures and tables.", err=True)


@commands.command("calibrate")
def calibrate_command(
    data: Data,
    out: Annotated[Path, Option("--out", "-o", help="The decoder file to write.")],
    listener: Annotated[str | None, Option(help="Whose trials, if there are several. The others are the pool.")] = None,
    switch_every: Annotated[float | None, Option(min=5, help="Seconds between switches to expect in use.")] = None,
    unlabelled: Annotated[bool, Option("--unlabelled", help="Start from the pool, and need no 'attended'.")] = False,
    pool: OtherStudy = None,
    no_pool: NoPool = False,
    ridge: Annotated[bool, Option("--ridge", help="Plain ridge regression, as an ONNX graph runs it.")] = False,
    clean: Clean = True,
    device: Device = None,
) -> None:
    """Fit a decoder to one listener, and say whether their EEG tracks the speech."""
    from tfga_nb.listening.calibrate import calibrate
    from tfga_nb.listening.calibration import check_decoder_path

    check_decoder_path(out)
    others = chosen_pool(pool, no_pool)
    calibration = calibrate(data, listener, switch_every, clean, pool=others, unlabelled=unlabelled, ridge=ridge)
    calibration.save(out)
    print(f"{calibration}\nWrote {out}")
