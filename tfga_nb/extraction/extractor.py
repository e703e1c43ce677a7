"""What an extractor, any module from `(mixture, eeg)` to speech, knows besides its layers; saving and loading it.

Training notes on it its `recipe`, its `audio_rate_hz`, its `used_trials` and whether it was `trained_on_simulated_eeg`.
"""

import logging
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from tfga_nb.base.files import PathLike
from tfga_nb.base.stored import Format, Stored, load, read_stored, write_folder
from tfga_nb.extraction.parts import build_encoder
from tfga_nb.extraction.sizes import Sizes, preset_sizes
from tfga_nb.extraction.speech_codec import SpeechCodec
from tfga_nb.signals.electrodes import Montage, load_montage
from tfga_nb.signals.recipe import Recipe

log = logging.getLogger(__name__)

MODEL_FORMAT, OWN_MODEL_FORMAT = Format("TFGA-Net model", 1), Format("model of your own", 1)
MODEL_WINDOW_SECONDS = 8.0  # given to a model at once in use: more finds the talker more surely, but blurs switches


def best_batch(model: nn.Module, samples: int) -> int:
    """How many clips of this length to run at once. A few thousand frames stay in a processor's cache."""
    return max(1_000 * sizes.speech_kernel // samples, 1) if isinstance(sizes := vars(model).get("sizes"), Sizes) else 1


def stated_recipe(model: nn.Module | None) -> Recipe | None:
    return recipe if isinstance(recipe := getattr(model, "recipe", None), Recipe) else None


def warn_if_simulated(model: object) -> None:
    if getattr(model, "trained_on_simulated_eeg", False):
        log.warning("These weights know only simulated EEG: do not expect real EEG to steer them.")


def check_estimate(estimate: Any, mixture: Any) -> None:
    if tuple(getattr(estimate, "shape", ())) != tuple(mixture.shape):
        found = tuple(estimate.shape) if hasattr(estimate, "shape") else f"a {type(estimate).__name__}"
        raise ValueError(f"The model returned {found} for a mixture {tuple(mixture.shape)}; it must return that shape.")


def save_model(model: Any, folder: PathLike, dtype: torch.dtype | None = None) -> None:
    """Write any trained extractor: its weights as safetensors, and what training noted on it as JSON."""
    settings = {name: getattr(model, name) for name in ("audio_rate_hz", "trained_on_simulated_eeg", "used_trials")}
    settings |= {"class": type(model).__name__, "recipe": model.recipe.to_json()}
    if isinstance(model, Extractor):
        settings |= {"sizes": asdict(model.sizes), "has_own_encoder": model.has_own_encoder}
    weights = model.state_dict() | {name: weight.to(dtype or weight.dtype) for name, weight in model.named_parameters()}
    write_folder(folder, MODEL_FORMAT if isinstance(model, Extractor) else OWN_MODEL_FORMAT, settings, weights)


def _note_training(model: Any, stored: Stored) -> None:
    settings, model.loaded_weights = stored.settings, stored.digest()  # by which a run knows its start again
    model.recipe, model.audio_rate_hz = Recipe.from_json(settings["recipe"]), settings["audio_rate_hz"]
    model.trained_on_simulated_eeg, model.used_trials = settings["trained_on_simulated_eeg"], settings["used_trials"]


def load_weights[Module: nn.Module](model: Module, folder: PathLike) -> Module:
    """Give a model of your own the weights that `train` kept in `folder`, and what training noted on it."""
    stored = read_stored(folder, OWN_MODEL_FORMAT, MODEL_FORMAT)
    try:
        model.load_state_dict(stored.tensors)
    except RuntimeError as error:
        raise ValueError(
            f"The weights in {folder} do not fit this {type(model).__name__}; build it as then."
        ) from error
    _note_training(model, stored)
    return model.eval()


def keep_what_fits(module: nn.Module, weights: Mapping[str, Tensor]) -> list[str]:
    """Load the `weights` whose names and shapes `module` has, and return the names of those that it keeps."""
    own = module.state_dict()
    fitting = {name: weight for name, weight in weights.items() if name in own and own[name].shape == weight.shape}
    return module.load_state_dict(fitting, strict=False).missing_keys


class Extractor(nn.Module):
    """The base of `TFGANet`: presets, saving, loading and the check of its input."""

    FORMAT: ClassVar[Format] = MODEL_FORMAT
    codec: SpeechCodec
    eeg_encoder: nn.Module

    def __init__(
        self, sizes: Sizes, recipe: Recipe, audio_rate_hz: int = 16_000, eeg_encoder: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.sizes, self.recipe, self.audio_rate_hz = sizes, recipe, audio_rate_hz
        self.has_own_encoder, self.trained_on_simulated_eeg = eeg_encoder is not None, False
        self.used_trials: list[str] = []  # marks of the trials that a fair test must leave out

    def check_shapes(self, mixture: Tensor, eeg: Tensor) -> None:
        if torch.compiler.is_exporting():  # an exported graph must serve every length
            return
        channels = len(self.recipe.montage.names)
        if mixture.ndim != 2 or eeg.ndim != 3 or eeg.shape[:2] != (len(mixture), channels):
            raise ValueError(
                f"The mixture is {tuple(mixture.shape)} and the EEG {tuple(eeg.shape)}, but this model takes "
                f"(batch, samples) and (batch, {channels} channels, eeg_samples); `extract` matches channels by name."
            )
        audio_seconds, eeg_seconds = mixture.shape[-1] / self.audio_rate_hz, eeg.shape[-1] / self.recipe.rate_hz
        if abs(audio_seconds - eeg_seconds) > 0.05:
            raise ValueError(
                f"At this model's rates ({self.audio_rate_hz} and {self.recipe.rate_hz} Hz) the mixture lasts "
                f"{audio_seconds:.2f} s and the EEG {eeg_seconds:.2f} s; resample or cut them to the same duration."
            )

    @classmethod
    def from_preset(
        cls,
        name: str,
        montage: str | Montage = "biosemi64",
        audio_rate_hz: int = 16_000,
        eeg_rate_hz: int = 128,
        eeg_encoder: nn.Module | None = None,
        recipe: Recipe | None = None,
        **sizes: Any,
    ) -> Self:
        """An untrained model. A `recipe` replaces `montage` and `eeg_rate_hz`; other keywords replace single sizes."""
        recipe = recipe or Recipe(load_montage(montage) if isinstance(montage, str) else montage, eeg_rate_hz)
        return cls(preset_sizes(name, **sizes), recipe, audio_rate_hz, eeg_encoder)

    def save_pretrained(self, folder: PathLike, dtype: torch.dtype = torch.float32) -> None:
        """Write the weights as safetensors and the settings as JSON. `torch.float16` halves the size."""
        save_model(self, folder, dtype)

    @classmethod
    def from_pretrained(cls, source: PathLike, eeg_encoder: nn.Module | None = None, warn: bool = True) -> Self:
        """Load `"demo"` or a saved folder, ready for use.

        An `eeg_encoder` takes the place of the stored one, and the audio weights are kept. If the model was saved with
        an encoder of your own, pass one like it, and it gets its weights back.
        """
        model = load(source, cls, eeg_encoder=eeg_encoder)
        if warn:
            warn_if_simulated(model)
        return model

    @classmethod
    def from_stored(cls, stored: Stored, eeg_encoder: nn.Module | None = None) -> Self:
        settings, saved_by = stored.settings, stored.settings.get("class", "TFGANet")
        if stored.session:
            raise ValueError(f"{stored.source} is an export, which only runs; give the model that it was made from.")
        if saved_by not in [kind.__name__ for kind in cls.__mro__]:
            raise ValueError(f"{stored.source} holds a {saved_by}; load it in Python, with that class.")
        if settings.get("has_own_encoder") and eeg_encoder is None:
            raise ValueError(f"{stored.source} has an EEG encoder of its author's; pass one like it as `eeg_encoder`.")
        recipe, new_encoder = Recipe.from_json(settings["recipe"]), eeg_encoder is not None
        new_encoder &= not settings.get("has_own_encoder")
        model = cls(Sizes.from_json(settings["sizes"]), recipe, settings["audio_rate_hz"], eeg_encoder)
        _note_training(model, stored)
        if new_encoder or saved_by != cls.__name__:
            kept = {name: one for name, one in stored.tensors.items() if not (new_encoder and "eeg_encoder." in name)}
            log.info("Not taken from %s: %s", stored.source, ", ".join(keep_what_fits(model, kept)) or "nothing")
            model.trained_on_simulated_eeg &= not new_encoder
        else:
            model.load_state_dict(stored.tensors)
        return model.eval()

    def adapt_to(self, recipe: Recipe) -> None:
        """Take EEG that `recipe` prepares. Separating voices does not depend on the cap, so those weights stay."""
        old, new_cap = self.eeg_encoder, recipe.montage.names != self.recipe.montage.names
        if (new_cap or recipe.rate_hz != self.recipe.rate_hz) and not self.has_own_encoder:
            new = build_encoder(self.sizes, recipe)
            if type(new) is type(old):  # otherwise a subclass has put in its own
                by_channel = ("adjacency", "position_code", "project_") if new_cap else ()
                kept = {name: one for name, one in old.state_dict().items() if not any(x in name for x in by_channel)}
                log.info("Kept the audio weights. Rebuilt for this EEG: %s", ", ".join(keep_what_fits(new, kept)))
                self.eeg_encoder = new
        self.recipe = recipe
