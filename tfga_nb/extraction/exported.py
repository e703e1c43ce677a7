"""An ONNX file that `extract` and `follow` can use as they use a torch model."""

from dataclasses import asdict
from typing import Any, cast

from torch import Tensor, nn

from tfga_nb.base.files import PathLike
from tfga_nb.base.hardware import best_device
from tfga_nb.base.onnx_files import run_session
from tfga_nb.base.stored import Stored, is_onnx, load, read_stored
from tfga_nb.extraction.extractor import Extractor
from tfga_nb.extraction.separator import Separator
from tfga_nb.extraction.sizes import Sizes
from tfga_nb.extraction.tfga_net import TFGANet
from tfga_nb.signals.recipe import Recipe


def describe_eeg(recipe: Recipe) -> dict[str, Any]:
    return {"eeg_rate_hz": recipe.rate_hz, "channel_names": recipe.montage.names, "preprocessing": recipe.to_json()}


def describe_model(model: Any) -> dict[str, Any]:
    """All that a program must know to feed an export of an extractor or a separator."""
    description = {"audio_rate_hz": model.audio_rate_hz}
    if isinstance(model, Extractor | Separator):
        description["sizes"] = asdict(model.sizes)
    if not isinstance(model, Separator):
        description |= describe_eeg(model.recipe) | {"trained_on_simulated_eeg": model.trained_on_simulated_eeg}
    return description


class ExportedModel(nn.Module):
    """An exported extractor or separator, run by ONNX Runtime."""

    def __init__(self, stored: Stored) -> None:
        super().__init__()
        self.session, about = stored.session, stored.settings
        self.audio_rate_hz = about["audio_rate_hz"]
        self.trained_on_simulated_eeg = about.get("trained_on_simulated_eeg")
        self.sizes = Sizes.from_json(about["sizes"]) if "sizes" in about else None
        self.recipe = Recipe.from_json(about["preprocessing"]) if "preprocessing" in about else None

    def forward(self, *inputs: Tensor) -> Tensor:
        return run_session(self.session, inputs)[0]


def load_for_use[Network: (TFGANet, Separator)](source: nn.Module | PathLike, kind: type[Network]) -> Network:
    """A network that is ready to run: as given, in ONNX Runtime, or loaded onto the best device."""
    if isinstance(source, nn.Module):
        return cast(Network, source)
    if is_onnx(source):
        return cast(Network, ExportedModel(read_stored(source, kind.FORMAT)))
    return load(source, kind).to(best_device())
