"""The commands that fit a decoder to labelled trials."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tfga_nb.cli.device import Device
from tfga_nb.cli.options import Data

commands = typer.Typer()


@commands.command("calibrate")
def calibrate_command(
    data: Data,
    out: Annotated[Path, Option("--out", "-o", help="The decoder file to write.")],
    listener: Annotated[str | None, Option(help="Whose trials, if there are several listeners.")] = None,
    switch_every: Annotated[float | None, Option(min=5, help="Seconds between switches to expect in use.")] = None,
    clean: Annotated[bool, Option(help="Repair noisy channels and remove eye and muscle components.")] = True,
    device: Device = None,
) -> None:
    """Fit a decoder to one listener, and say whether their EEG tracks the speech."""
    from tfga_nb.listening.calibrate import calibrate
    from tfga_nb.listening.calibration import check_decoder_path

    check_decoder_path(out)
    calibration = calibrate(data, listener, switch_every, clean)
    calibration.save(out)
    print(f"{calibration}\nWrote {out}")
