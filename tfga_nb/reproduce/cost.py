"""The time and memory that a training run will take, and the learning curves of one under way."""

import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from tfga_nb.base.hardware import best_device, fastest_precision
from tfga_nb.reproduce.comparison import ModelComparison
from tfga_nb.training.extractor import PlannedBatches
from tfga_nb.training.segments import Segment, TrialSegments


def kept_bytes(compute: Callable[[], Tensor]) -> tuple[Tensor, int]:
    """What `compute` returns, and the memory that it keeps for the backward pass."""
    kept: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        return compute(), sum(kept.values())


def estimate(model: nn.Module, loss: Callable[[Any], Tensor], steps: int) -> dict[str, Any]:
    """The time and memory of training for `steps`, from three steps of a copy on the best device."""
    device, seconds = best_device(), []
    model = deepcopy(model).to(device).train()
    optimizer = torch.optim.Adam(model.parameters(), 0)
    for _ in range(3):
        started = time.perf_counter()
        with fastest_precision(device):
            value, activations = kept_bytes(lambda: loss(model))
        value.backward()
        optimizer.step()
        value.item()  # waits for a GPU to finish
        seconds.append(time.perf_counter() - started)
    memory = activations + 4 * sum(weight.nbytes for weight in model.parameters())  # with gradients and Adam's two
    speed = {"steps": steps, "steps_per_second": 1 / min(seconds), "hours": steps * min(seconds) / 3600}
    return {"device": str(device), **speed, "at_least_gb": memory / 1e9}


def estimate_comparison(comparison: ModelComparison, names: Sequence[str]) -> pd.DataFrame:
    """A row for one run of each model."""
    drawn = PlannedBatches(TrialSegments(comparison.split.train, comparison.audio_rate_hz), comparison.plan)(0, 0)
    batch = Segment(*(part.to(best_device()) for part in drawn))
    plan, models = comparison.plan, (comparison.set_up(name)[0] for name in names)
    rows = [estimate(model, lambda copy: plan.loss(copy, batch, 0), plan.schedule.steps) for model in models]
    return pd.DataFrame(rows, list(names)).round(3)


def learning_curves(folders: Mapping[str, Path], data: str) -> Figure:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    axes = figure.subplots(1, 2)
    for name, folder in folders.items():
        history = pd.read_csv(folder / "history.csv")
        for axis, column in zip(axes, ["loss", "validation"], strict=True):
            axis.plot(history["step"], history[column], ".-", label=name)
            axis.set(xlabel="step", ylabel="training loss" if column == "loss" else "validation score")
    axes[0].legend(fontsize=8)
    figure.suptitle(data)
    return figure
