"""The commands for a first look: demo and lessons."""

from pathlib import Path

import typer

from tfga_nb.cli.device import Device
from tfga_nb.cli.options import Speech

commands = typer.Typer()


@commands.command("demo")
def demo_command(out: Path = Path("demo"), speech: Speech = None, seed: int = 0, device: Device = None) -> None:
    """Hear one mixture steered to each talker by simulated EEG."""
    from tfga_nb.cli.demo import demo

    for name, scores in demo(out, speech, seed).items():
        print(f"Attending to {name}: SI-SDR improved by {scores['si_sdr_improvement']:.1f} dB")
    print(
        f"The EEG is simulated{'' if speech else ' and the voices are synthetic'}. Open {out / 'index.html'} to listen."
    )


@commands.command("lessons")
def lessons_command(folder: Path) -> None:
    """Copy the course's notebooks into a folder. Those that are there already are left as they are."""
    from tfga_nb.course.copy import copy_lessons

    copied, kept = copy_lessons(folder)
    print(f"Copied {copied} notebooks" + (f", and left the {kept} that were there." if kept else "."))
    print(f"Open {folder / 'index.ipynb'} in JupyterLab (pip install jupyterlab ipywidgets).")
