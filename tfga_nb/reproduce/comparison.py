"""The same trials, the same steps and the same aids for every model, yours too."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
from torch import Tensor, nn
from tqdm.auto import tqdm

from tfga_nb.base.cluster import processes
from tfga_nb.base.files import PathLike
from tfga_nb.base.fit import FitSchedule
from tfga_nb.base.hardware import best_device
from tfga_nb.base.seeds import seeded
from tfga_nb.base.tables import write_csv
from tfga_nb.evaluation.evaluate import evaluate
from tfga_nb.extraction.sizes import PRESETS, Sizes, StackSizes
from tfga_nb.extraction.tfga_net import TFGANet
from tfga_nb.recordings.loading import load_trials
from tfga_nb.recordings.placement import recipe_for
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech, longest_talkers
from tfga_nb.recordings.splits import Split, make_splits
from tfga_nb.recordings.trial import Trial, data_label, digest, trials_digest
from tfga_nb.signals.recipe import Recipe
from tfga_nb.training.extractor import ExtractorTraining
from tfga_nb.training.train import default_plan, fit_to_split
from tfga_nb.training.used_trials import content_digest, usage_marks

_TINY = replace(
    PRESETS["small"], eeg_features=2, stack=replace(PRESETS["small"].stack, width=64, blocks=3, memory_width=64)
)
SMALL_FAMILIES = {
    "paper": _TINY,
    "neuroheed": replace(
        _TINY,
        encoder="transformer",
        eeg_features=32,
        eeg_layers=2,
        separator="dprnn",
        stack=StackSizes(64, 2, chunk=24, memory_width=48),
    ),
    "basen": replace(
        _TINY,
        encoder="convolution",
        eeg_features=32,
        eeg_layers=4,
        fusion="cross-attention",
        separator="tcn",
        sigmoid_mask=True,
        stack=StackSizes(64, 12, chunk=32, memory_width=128),
    ),
}


def model_sizes(families: Mapping[str, Sizes]) -> dict[str, Sizes]:
    """Every model that the paper compares. Several names mean the same model."""
    tfga, neuroheed, basen = (families[name] for name in ("paper", "neuroheed", "basen"))
    return {
        **{"TFGA-Net": tfga, "NeuroHeed": neuroheed, "BASEN": basen, "MossFormer2": tfga},
        **{name: replace(tfga, encoder=name.lower()) for name in ("Envelope", "T-GCN", "F-GCN", "TF-GCN")},
        "TCN": replace(tfga, separator="tcn", stack=basen.stack),
        "DPRNN": replace(tfga, separator="dprnn", stack=neuroheed.stack),
        **{f"depth {depth}": replace(tfga, stack=replace(tfga.stack, blocks=depth)) for depth in range(1, 8)},
    }


class Unprocessed(TFGANet):
    """The row "Mixture": a model that does nothing."""

    def forward(self, mixture: Tensor, eeg: Tensor) -> Tensor:
        return mixture


SMALL_STEPS, SMALL_TRACKING = 1_000, 0.8


def small_plan(steps: int) -> ExtractorTraining:
    schedule = FitSchedule(steps, steps_per_round=min(200, steps), optimizer="muon", learning_rate=6e-3)
    return ExtractorTraining(schedule, batch_seconds=16, segment_seconds=(2,), easing_share=0)


@dataclass(frozen=True)
class ModelComparison:
    """All that a comparison holds fixed. `settings` become columns of its results, and `options` go to Lightning."""

    split: Split
    plan: ExtractorTraining
    families: Mapping[str, Sizes]
    out: PathLike
    settings: Mapping[str, Any]
    test_seconds: float = 4
    audio_rate_hz: int = 16_000
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def simulated(
        cls, out: PathLike, speech: PathLike | None = None, steps: int | None = None, listeners: int = 12
    ) -> Self:
        made = simulate_trials(longest_talkers(load_speech(speech), 2), SMALL_TRACKING, listeners, 16, seconds=16)
        settings = {"data": simulated_label(speech), "tracking": SMALL_TRACKING, "protocol": "loao"}
        split = make_splits(load_trials(made, Recipe()))[0]
        return cls(split, small_plan(steps or SMALL_STEPS), SMALL_FAMILIES, out, settings)

    @classmethod
    def recorded(
        cls,
        out: PathLike,
        data: PathLike | Iterable[Trial],
        protocol: str | None = None,
        steps: int | None = None,
        audio_rate_hz: int = 16_000,
        **options: Any,
    ) -> Self:
        """By default the protocol is the paper's for Cocktail Party with 128 channels, and for KUL otherwise."""
        trials = [trial.prepared(recipe_for(trial)) for trial in load_trials(data)]
        if trials[0].audio.size and trials[0].audio_rate_hz < audio_rate_hz:
            raise ValueError(
                f"The audio is at {trials[0].audio_rate_hz} Hz; prepare it with --audio-rate {audio_rate_hz}."
            )
        protocol = protocol or ("paper-cocktail" if len(trials[0].eeg) == 128 else "paper-kul")
        split = make_splits(trials, protocol)[0]
        plan = default_plan("paper", split.train, processes=processes(options))
        plan = plan.changed(steps=steps or plan.schedule.steps)
        settings = {"data": data_label(trials[0].simulated), "protocol": protocol}
        return cls(split, plan, PRESETS, out, settings, 2, audio_rate_hz, options)

    def set_up(
        self, name: str, seed: int = 0, eeg_encoder: Callable[[], nn.Module] | None = None
    ) -> tuple[TFGANet, ExtractorTraining, Path]:
        """The untrained model, its plan, and its folder, named by all settings so that no stale run is reused."""
        sizes = model_sizes(self.families)["TFGA-Net" if eeg_encoder or name == "Mixture" else name]
        plan = self.plan.changed(seed=seed)
        with seeded(seed):
            kind, encoder = Unprocessed if name == "Mixture" else TFGANet, eeg_encoder() if eeg_encoder else None
            model = kind(sizes, recipe_for(self.split.train[0]), self.audio_rate_hz, encoder)
        own = name if eeg_encoder or name == "Mixture" else None, encoder
        data = (trials_digest(part) + content_digest(part) for part in vars(self.split).values())
        identity = own, sizes, plan, self.audio_rate_hz, self.test_seconds, *data
        return model, plan, Path(self.out, "runs", digest(repr(identity)))

    def run(
        self, name: str, seed: int = 0, perceptual: bool = True, eeg_encoder: Callable[[], nn.Module] | None = None
    ) -> pd.DataFrame:
        """The scores of each test segment for one of `model_sizes`, "Mixture", or TFGA-Net with your own encoder."""
        model, plan, folder = self.set_up(name, seed, eeg_encoder)
        file = folder / ("scores.csv" if perceptual or (folder / "scores.csv").exists() else "si_sdr.csv")
        if not file.exists():
            if name != "Mixture":
                model.used_trials = sorted(usage_marks(self.split.train + self.split.valid))
                fit_to_split(model, self.split, plan, folder, **self.options)
            result = evaluate(self.split.test, model.to(best_device()), self.test_seconds, perceptual=perceptual)
            write_csv(file, result.scores, digits=4)
        trained = {"steps": plan.schedule.steps, "parameters": sum(weight.numel() for weight in model.parameters())}
        scores = pd.read_csv(file, dtype={"listener": str, "trial": str})
        return scores.assign(
            model=name, seed=seed, **self.settings, **dict.fromkeys(trained, 0) if name == "Mixture" else trained
        )

    def compare(self, names: Sequence[str], seeds: int = 2, perceptual: bool = True) -> pd.DataFrame:
        """The runs of several models, with seeds from 0."""
        jobs = [(name, seed) for seed in range(seeds) for name in names if not (seed and name == "Mixture")]
        runs = [self.run(name, seed, perceptual) for name, seed in tqdm(jobs, "Runs", delay=2)]
        return pd.concat(runs, ignore_index=True)


def simulated_label(speech: PathLike | None) -> str:
    return f"simulated EEG; {'real speech' if speech else 'synthetic voices'}"
