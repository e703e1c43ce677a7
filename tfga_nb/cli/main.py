"""The `tfga` program. Each command imports what it needs only when it runs, so that `--help` is instant."""

import io
import logging
import os
import sys
from contextlib import nullcontext, redirect_stdout

import typer

from tfga_nb.cli import closed_loop, datasets, decoding, learning, listening, research

app = typer.Typer(
    help="From two talkers and a listener's EEG, return the attended talker.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


for group in (learning, decoding, listening, closed_loop, datasets, research):
    app.add_typer(group.commands)


def main() -> None:
    """`ValueError` and `OSError`, which a user can mend, become one line. Any other is a bug and keeps its trace."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no failure
    shared_run = any(word.startswith(("--devices", "--nodes")) for word in sys.argv)
    first_process = not shared_run or all(os.environ.get(rank, "0") == "0" for rank in ("LOCAL_RANK", "SLURM_PROCID"))
    handler, said = logging.StreamHandler(), set[str]()

    def only_once(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    handler.addFilter(only_once)
    logging.getLogger("tfga_nb").addHandler(handler)
    logging.getLogger("tfga_nb").setLevel(logging.INFO if first_process else logging.ERROR)
    try:
        with nullcontext() if first_process else redirect_stdout(io.StringIO()):  # the others would only repeat it
            app()
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {' '.join(str(error).split())}")
