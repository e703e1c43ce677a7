"""`--device`, for every command that runs a network."""

import os
from typing import Annotated

from typer import Option


def choose_device(name: str | None) -> None:
    if name:
        os.environ["TFGA_DEVICE"] = name  # which the processes that a run starts inherit


Device = Annotated[
    str | None, Option(callback=choose_device, help="cpu, cuda or cuda:N. Default: a GPU that works, or else the CPU.")
]
