"""A listener's decoder, as `calibrate` returns it and a file keeps it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tfga_nb.attention.components import Components
from tfga_nb.attention.steering import Steering
from tfga_nb.base.files import PathLike, refuse_clashes
from tfga_nb.base.stored import Format, Stored, is_onnx, write_arrays
from tfga_nb.evaluation.diagnosis import Diagnosis
from tfga_nb.recordings.speech import AUDIO_ENDINGS
from tfga_nb.recordings.trial import data_label
from tfga_nb.signals.eeg import EEG_ENDINGS
from tfga_nb.signals.recipe import Recipe

INPUT_ENDINGS = {".csv", ".tsv", ".xlsx", ".json", ".safetensors", *AUDIO_ENDINGS, *EEG_ENDINGS}


@dataclass(frozen=True, eq=False)
class Calibration:
    """All that `follow` knows about one listener."""

    FORMAT: ClassVar[Format] = Format("listener's decoder", 2)

    listener: str
    simulated: bool
    recipe: Recipe
    cleaning: NDArray[Any] | None  # (channels, channels)
    weights: NDArray[Any]  # (lags, channels): the ridge that reconstructs the envelope, by which timing is found
    components: Components  # what decides
    steering: Steering
    diagnosis: Diagnosis
    audio_rate_hz: int
    eeg_rate_hz: float
    channel_names: Sequence[str]
    method: str = "ridge regression"

    def __str__(self) -> str:
        unsure = self.method.endswith("without labels") and not self.diagnosis.tracks
        advice = "\nWithout labels, the pool may simply be too small: add listeners to it, or give labels." * unsure
        title = f"Listener {self.listener}, {data_label(self.simulated)}; decoded by {self.method}."
        return f"{title}\n{self.diagnosis}{advice}"

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Settings for JSON, and arrays."""
        steering, sgad = self.steering.to_stored()
        parts = {"recipe": self.recipe.to_json(), "steering": steering, "diagnosis": asdict(self.diagnosis)}
        settings = {**vars(self), **parts}
        arrays = {name: settings.pop(name) for name in ("cleaning", "weights")}
        arrays |= {f"components.{side}": filters for side, filters in vars(settings.pop("components")).items()}
        return settings, {name: array for name, array in (arrays | sgad).items() if array is not None}

    def save(self, path: PathLike) -> None:
        check_decoder_path(path)
        settings, arrays = self.to_stored()
        write_arrays(path, arrays, self.FORMAT.stamp(settings))

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """From what `save` wrote, or from the decoder's ONNX export, whose metadata hold the same."""
        settings = dict(stored.settings["settings"] if stored.session else stored.settings)
        held = stored.settings["arrays"] if stored.session else stored.tensors
        arrays = {name: np.asarray(values) for name, values in held.items()}
        settings |= {"cleaning": arrays.pop("cleaning", None), "weights": arrays.pop("weights")}
        filters = [arrays.pop(name) for name in ("components.eeg", "components.speech") if name in arrays]
        settings["components"] = (
            Components(*filters) if filters else Components.of_ridge(settings["weights"])
        )  # version 1
        settings["recipe"] = Recipe.from_json(settings["recipe"])
        settings["steering"] = Steering.from_stored(settings["steering"], arrays)
        return cls(**{**settings, "diagnosis": Diagnosis(**settings["diagnosis"])})


def check_decoder_path(path: PathLike) -> None:
    """A decoder may have any name, so a slip could hit one of the files that it was fitted to."""
    refuse_clashes([path], [])
    if is_onnx(path):
        raise ValueError(f"The ending of {path} is for exports; give the decoder another, then run `tfga export`.")
    if Path(path).exists():
        with Path(path).open("rb") as file:
            header = file.read(4_096)
        if header and Calibration.FORMAT.name.encode() not in header and Path(path).suffix.lower() in INPUT_ENDINGS:
            raise ValueError(f"{path} is a recording or a table, and would be lost; choose another name.")
