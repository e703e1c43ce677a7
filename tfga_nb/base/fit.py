"""One Lightning loop for every model: validation, the best weights, resuming, mixed precision."""

import logging
import math
import signal
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import lightning
import pandas as pd
import torch
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from tqdm.auto import tqdm

from tfga_nb.base.checkpoints import CHECKPOINT_FILE, HISTORY_FILE, AtomicCheckpoints, read_checkpoint, sole_use
from tfga_nb.base.cluster import cluster_plugins, processes, training_device
from tfga_nb.base.cuda_graphs import RecordedLoss, replays_steps
from tfga_nb.base.files import PathLike, write_text
from tfga_nb.base.hardware import gains_from_bf16, leave_cores_to_torch
from tfga_nb.base.optimizer import Muon


@dataclass(frozen=True)
class FitSchedule:
    """How long and how fast to train. Training ends after `steps` or `minutes`, whichever comes first."""

    steps: int = 2_000
    minutes: float | None = None
    steps_per_round: int = 250
    patience: int | None = None  # stop after so many rounds without a better score
    learning_rate: float = 3e-3
    weight_decay: float = 0.02
    optimizer: str = "adamw"  # or "muon"
    warm_up_share: float = 0.02  # of the training, over which the rate rises; it falls over the last 60 %
    halvings: int | None = None  # halve the rate so often, at equal intervals, in place of warm-up and decay
    clip_norm: float | None = 5.0
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.steps, self.steps_per_round) < 1 or not (self.minutes is None or self.minutes > 0):
            raise ValueError("The steps and minutes of training must be above zero.")

    def rate_at(self, progress: float) -> float:
        """The learning rate when the share `progress` of training is done."""
        if self.halvings is not None:
            return self.learning_rate / 2 ** min(int(progress * (self.halvings + 1)), self.halvings)
        return self.learning_rate * max(min(0.05 + progress / self.warm_up_share, 1, (1 - progress) / 0.6), 0.01)


@dataclass(frozen=True)
class Objective:
    """What to learn. `batch` and `loss` are also told the share of training that is done.

    `batch` must depend on its number and that share alone, or a resumed run will differ from an unbroken one.
    """

    batch: Callable[[int, float], Any]
    loss: Callable[[Any, Any, float], Tensor]  # of the model, a batch and the progress
    validate: Callable[[Any], float]  # of the model; higher is better
    on_best: Callable[[Any], None] | None = None
    log_prefix: str = ""  # tells the stages of one run apart in a logger
    identity: Mapping[str, str] = field(default_factory=dict)  # a checkpoint that differs in any is never resumed


@dataclass
class _Round(Dataset[Any]):
    """Numbered batches, each with the progress that it will be used at."""

    batch: Callable[[int, float], Any]
    planned: list[tuple[int, float]]

    def __len__(self) -> int:
        return len(self.planned)

    def __getitem__(self, index: int) -> Any:
        return self.batch(*self.planned[index])


class _Learner(lightning.LightningModule):
    def __init__(
        self,
        model: nn.Module,
        objective: Objective,
        schedule: FitSchedule,
        folder: Path,
        workers: int,
        cuda_graph: bool,
    ) -> None:
        super().__init__()
        self.model, self.objective, self.schedule = model, objective, schedule
        self.folder, self.workers, self.cuda_graph = folder, workers, cuda_graph
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}
        self.losses: list[Tensor] = []
        self.started = time.monotonic()

    @property
    def progress(self) -> float:
        by_time = (time.monotonic() - self.started) / 60 / (self.schedule.minutes or math.inf)
        return max(self.global_step / self.schedule.steps, by_time)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        trained = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        if not trained:
            raise ValueError("The model has no weights to train; all are frozen, or it has none.")
        # One kernel, to keep up with a recorded step. Lightning cannot clip for it.
        fused = self.cuda_graph and replays_steps(self.device) and not self.trainer.gradient_clip_val
        adamw = partial(torch.optim.AdamW, fused=fused or None)
        kind: Any = {"adamw": adamw, "muon": Muon}[self.schedule.optimizer]
        return kind(trained.items(), self.schedule.learning_rate, weight_decay=self.schedule.weight_decay)

    @property
    def batches_per_step(self) -> int:
        return self.trainer.world_size * self.trainer.accumulate_grad_batches

    def train_dataloader(self) -> DataLoader[Any]:
        """Processes take the batches of a step in turn, so two of them learn what one learns from both batches."""
        steps = range(self.global_step, min(self.global_step + self.schedule.steps_per_round, self.schedule.steps))
        places = range(self.global_rank, self.batches_per_step, self.trainer.world_size)
        progress = self.progress
        planned = [
            (step * self.batches_per_step + place, progress + (step - steps[0]) / self.schedule.steps)
            for step in steps
            for place in places
        ]
        return DataLoader(_Round(self.objective.batch, planned), batch_size=None, num_workers=self.workers)

    def on_train_start(self) -> None:
        quiet: dict[str, Any] = {"disable": True} if self.global_rank else {}
        self.bar = tqdm(desc="Training", total=100, delay=2, leave=None, bar_format=BAR_FORMAT, **quiet)
        self.loss: Callable[[Any, float], Tensor] = partial(self.objective.loss, self.model)
        scales_gradients = self.trainer.precision == "16-mixed"  # which would come too late for a recording
        if self.cuda_graph and replays_steps(self.device) and not scales_gradients:
            self.loss = RecordedLoss(self.model, self.objective.loss)

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        place = batch_idx % self.trainer.accumulate_grad_batches * self.trainer.world_size + self.global_rank
        torch.manual_seed(hash((self.schedule.seed, self.global_step, place)) % 2**32)
        # Each process has its own clock, and all must step at one rate.
        progress = self.trainer.strategy.broadcast(self.progress) if self.schedule.minutes else self.progress
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.schedule.rate_at(progress)
        loss = self.loss(batch, progress)
        self.losses.append(loss.detach())
        self.bar.update(min(100 * progress, 100) - self.bar.n)
        if progress >= 1:
            self.trainer.should_stop = True
        return loss

    def on_train_epoch_end(self) -> None:
        if not self.losses:
            return
        loss, self.losses = float(torch.stack(self.losses).mean()), []
        if not math.isfinite(loss) or any(value.isnan().any() for value in self.model.state_dict().values()):
            raise ValueError(
                f"Training gave NaN or infinity by step {self.global_step}; check the data or lower the rate."
            )
        with torch.no_grad():
            score = self.trainer.strategy.broadcast(self.objective.validate(self.model.eval()))
        minutes = (time.monotonic() - self.started) / 60
        measured = {"minutes": minutes, "loss": loss, "validation": score}
        self.history.append({"step": self.global_step, **measured})
        named = {self.objective.log_prefix + name: value for name, value in measured.items()}
        self.log_dict(named, logger=False)  # for callbacks; it would count the steps from 0
        for logger in self.loggers:
            logger.log_metrics(named, self.global_step)
            logger.save()
        self.bar.set_postfix_str(f"step {self.global_step}, validation {score:.3g}", refresh=False)
        rounds_since_best = len(self.history) - 1 - pd.DataFrame(self.history)["validation"].fillna(-math.inf).argmax()
        if rounds_since_best == 0:
            self.best = {name: value.cpu().clone() for name, value in self.model.state_dict().items()}
        if rounds_since_best >= (self.schedule.patience or math.inf):
            self.trainer.should_stop = True
        self.trainer.save_checkpoint(self.folder / CHECKPOINT_FILE, weights_only=False)
        if self.trainer.is_global_zero:
            if (
                rounds_since_best == 0 and self.objective.on_best
            ):  # after the checkpoint, which marks the folder as ours
                self.objective.on_best(self.model)
            write_text(self.folder / HISTORY_FILE, pd.DataFrame(self.history).to_csv(index=False))
        self.model.train()

    def on_train_end(self) -> None:
        self.bar.close()
        self.best = self.trainer.strategy.broadcast(self.best)  # each process has its own batch-norm statistics

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # The round is over. Lightning would count it as still running, and resume with one stray step.
        del checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
        finished = bool(self.trainer.should_stop or self.global_step >= self.schedule.steps)
        checkpoint.update(history=self.history, best=self.best, run=self.description(), finished=finished)

    def description(self) -> dict[str, Any]:
        return {**asdict(self.schedule), **self.objective.identity}

    def resume(self) -> bool:
        """Take up the folder's checkpoint, and say whether its training had finished."""
        checkpoint = read_checkpoint(self.folder / CHECKPOINT_FILE, self.description())
        self.history, self.best = checkpoint["history"], checkpoint["best"]
        self.started -= 60 * self.history[-1]["minutes"]
        return checkpoint["finished"]


BAR_FORMAT = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"


@contextmanager
def frozen(*parts: nn.Module) -> Iterator[None]:
    """Keep these parts' weights fixed for a while. Those that the caller froze stay frozen afterwards."""
    learning = [weight for part in parts for weight in part.parameters() if weight.requires_grad]
    try:
        for weight in learning:
            weight.requires_grad_(False)
        yield
    finally:
        for weight in learning:
            weight.requires_grad_(True)


def fit(
    model: nn.Module,
    objective: Objective,
    schedule: FitSchedule,
    folder: PathLike | None = None,
    workers: int = 0,
    cuda_graph: bool = False,
    **trainer: Any,
) -> pd.DataFrame:
    """Train `model`, leave it on the CPU with its best weights, and return a row for each round.

    With a `folder` the run goes on from its last checkpoint there. Other keywords go to Lightning's `Trainer`;
    its `logger` receives each row. With `cuda_graph` a GPU replays each step, which must then be the same work on
    every batch of tensors.
    """
    if folder is None:
        with tempfile.TemporaryDirectory() as scratch:
            return fit(model, objective, schedule, scratch, workers, cuda_graph, **trainer)
    learner = _Learner(model.train(), objective, schedule, Path(folder), workers, cuda_graph)
    leads = processes(trainer) == 1 or getattr(rank_zero_only, "rank", 0) == 0
    with sole_use(Path(folder)) if leads else nullcontext():
        checkpoint = Path(folder, CHECKPOINT_FILE) if Path(folder, CHECKPOINT_FILE).exists() else None
        if not (checkpoint and learner.resume()):
            _run_trainer(learner, checkpoint, trainer)
        model.cpu().eval().load_state_dict(learner.best)
        if objective.on_best and leads:  # a run may have been stopped between its checkpoint and this
            objective.on_best(model)
    return pd.DataFrame(learner.history)


def _run_trainer(learner: _Learner, checkpoint: Path | None, given: Mapping[str, Any]) -> None:
    device = training_device(given)
    options: dict[str, Any] = {
        "accelerator": device.type,
        "devices": 1,
        "precision": "bf16-mixed" if gains_from_bf16(device) else "32-true",
        "gradient_clip_val": learner.schedule.clip_norm,
        "max_steps": learner.schedule.steps,
        "max_epochs": -1,
        "reload_dataloaders_every_n_epochs": 1,
        "plugins": [AtomicCheckpoints(), *cluster_plugins(given)],
        **dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False),
        "use_distributed_sampler": False,
        **given,
    }
    if device.index is not None and options["devices"] == 1:
        options["devices"] = [device.index]
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings(), leave_cores_to_torch():
        warnings.filterwarnings("ignore", module="lightning")  # advice on workers and loggers
        warnings.filterwarnings("ignore", "Grad strides")  # of 1×1 kernels, where the layouts are the same
        try:
            lightning.Trainer(**options).fit(learner, ckpt_path=checkpoint, weights_only=True)
        except SIGTERMException as stop:  # which by itself would report success
            raise SystemExit(128 + signal.SIGTERM) from stop
