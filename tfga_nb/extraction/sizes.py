"""The sizes of a model, and the named sets of them."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self


@dataclass(frozen=True)
class StackSizes:
    """The sizes of a MossFormer2 stack."""

    width: int = 128
    blocks: int = 6
    key_size: int = 128
    chunk: int = 256
    memory_width: int = 256
    memory_taps: int = 39
    dropout: float = 0.1


@dataclass(frozen=True)
class Sizes:
    """The sizes and parts of a TFGA-Net. The defaults are the paper's, where it gives them."""

    speech_filters: int = 128
    speech_kernel: int = 20
    filters_per_band: int = 1
    eeg_filters_per_scale: int = 4
    eeg_features: int = 8
    cue_size: int = 64
    stack: StackSizes = field(default_factory=StackSizes)
    encoder: str = "tf-gcn"
    fusion: str = "concat"
    separator: str = "mossformer2"
    eeg_layers: int = 5  # of the baselines' encoders
    sigmoid_mask: bool = False

    @property
    def bands(self) -> int:
        return self.speech_filters // self.filters_per_band

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{**stored, "stack": StackSizes(**stored["stack"])})


PRESETS = {
    "paper": Sizes(),
    "small": Sizes(
        speech_filters=1024,
        speech_kernel=512,
        filters_per_band=4,
        eeg_filters_per_scale=1,
        eeg_features=3,
        cue_size=8,
        stack=StackSizes(blocks=4, key_size=32, chunk=128, memory_width=96, memory_taps=19, dropout=0.0),
    ),
    "neuroheed": Sizes(
        speech_filters=256,
        eeg_features=64,
        stack=StackSizes(width=64, blocks=6, chunk=100, memory_width=128),
        encoder="transformer",
        separator="dprnn",
    ),
    "basen": Sizes(
        speech_filters=64,
        speech_kernel=32,
        eeg_features=32,
        stack=StackSizes(width=32, blocks=24, chunk=128, memory_width=128),
        encoder="convolution",
        fusion="cross-attention",
        separator="tcn",
        eeg_layers=8,
        sigmoid_mask=True,
    ),
}


def preset_sizes(name: str, **changes: Any) -> Sizes:
    """The preset's sizes, with single ones replaced: those of its stack too."""
    if name not in PRESETS:
        raise ValueError(f"There is no preset {name!r}; choose from {', '.join(PRESETS)}.")
    of_stack = {size: changes.pop(size) for size in asdict(StackSizes()) if size in changes}
    return replace(PRESETS[name], **{"stack": replace(PRESETS[name].stack, **of_stack), **changes})
