"""Players, spectrograms, heads, sliders and commands, in one style for every notebook."""

import base64
import html
import io
import logging
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import soundfile
import torch
from IPython.display import HTML, Image, display
from matplotlib import pyplot
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike, NDArray

from tfga_nb.signals.electrodes import Montage

QUICK = bool(os.environ.get("IN_TEST"))  # set by nbdev_test, under which notebooks train for fewer steps


def set_up() -> None:
    """Seed torch, print short numbers, and draw in the course's style."""
    torch.manual_seed(0)
    torch.set_printoptions(precision=2, sci_mode=False, linewidth=110)
    np.set_printoptions(precision=2, suppress=True, linewidth=110)
    colours = cycler(color=["#2563b0", "#d9660b", "#17846a", "#7b4fb5", "#c23a4b", "#6b7280"])
    style: Any = {"figure.figsize": (8.5, 2.8), "figure.constrained_layout.use": True, "axes.prop_cycle": colours}
    pyplot.rcParams.update(style | {"axes.spines.top": False, "axes.spines.right": False, "axes.titlesize": 11})
    # The notebooks say once, in words, that their EEG is simulated.
    logging.getLogger("tfga_nb.extraction.extractor").addFilter(lambda record: "only simulated" not in record.msg)


def listen(sounds: Mapping[str, ArrayLike | torch.Tensor], rate_hz: int = 16_000) -> Any:
    """A labelled player for each `(samples,)` sound. All are scaled alike, so a quiet one sounds quiet."""
    clips = {label: np.asarray(one.detach() if torch.is_tensor(one) else one) for label, one in sounds.items()}
    peak, players = max(np.abs(clip).max() for clip in clips.values()) + 1e-9, []
    for label, clip in clips.items():
        soundfile.write(file := io.BytesIO(), 0.7 * clip.squeeze() / peak, rate_hz, format="MP3")
        player = f'<audio controls src="data:audio/mpeg;base64,{base64.b64encode(file.getvalue()).decode()}"></audio>'
        players.append(
            f'<div style="display:inline-block;margin:4px 16px 4px 0">{html.escape(label)}<br>{player}</div>'
        )
    return HTML("".join(players))


def draw_spectrogram(axis: Any, audio: ArrayLike | torch.Tensor, title: str = "", rate_hz: int = 16_000) -> None:
    """The power of `(samples,)` up to 4 kHz, from black through red to white over the same 55 dB every time."""
    frame, samples = round(0.032 * rate_hz), np.asarray(audio.detach() if torch.is_tensor(audio) else audio)
    with np.errstate(divide="ignore"):  # digital silence has no logarithm
        axis.specgram(samples, NFFT=frame, Fs=rate_hz, noverlap=frame * 3 // 4, cmap="magma", vmin=-95, vmax=-40)
    axis.set(xlabel="time (s)", ylabel="frequency (Hz)", ylim=(0, 4_000), facecolor="black", title=title)


def draw_head(axis: Any, montage: Montage, values: Any = "0.3", **style: Any) -> NDArray[np.float64]:
    """Draw the electrodes from above, coloured by `values`, and return their `(channels, 2)` places."""
    x, y, z = montage.directions.T
    radius, bearing = np.arccos(z) / (np.pi / 2), np.arctan2(y, x)
    places = np.stack([radius * np.cos(bearing), radius * np.sin(bearing)], axis=1)
    circle = np.linspace(0, 2 * np.pi, 100)
    axis.plot(np.cos(circle), np.sin(circle), [-0.15, 0, 0.15], [0.99, 1.18, 0.99], color="0.6", linewidth=1)
    axis.scatter(*places.T, c=values, zorder=3, **{"s": 14, **style})
    axis.set_aspect("equal")
    axis.set_axis_off()
    return places


def picture(figure: Any) -> Any:
    """A figure as an image, which any notebook shows, whether or not pyplot made it."""
    figure.savefig(file := io.BytesIO(), format="png")
    pyplot.close(figure)
    return Image(file.getvalue())


def slider(draw: Callable[[Any], Any], label: str, values: Sequence[Any], start: Any) -> None:
    """Show the figure that `draw(start)` returns and, with ipywidgets installed, a slider over `values`."""
    shown = display(picture(draw(start)), display_id=True)
    if not find_spec("ipywidgets"):
        return print("For a slider here: pip install ipywidgets")
    from ipywidgets import SelectionSlider

    style = {"description_width": "initial"}
    control = SelectionSlider(options=values, value=start, description=label, continuous_update=False, style=style)
    control.observe(lambda change: shown.update(picture(draw(change.new))), "value")
    display(control)


def tfga(*arguments: object) -> None:
    """Run `tfga ARGUMENTS` as a terminal would, in a new process, and print what it says."""
    done = subprocess.run([sys.executable, "-m", "tfga_nb", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    print(done.stdout, end="")
