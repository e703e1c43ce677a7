"""The interchangeable parts of an extractor, by the names that `Sizes` gives them."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from tfga_nb.extraction.baselines import ConvolutionEncoder, CrossAttentionFusion, TransformerEncoder, raw_encoder
from tfga_nb.extraction.eeg_encoder import EEGEncoder
from tfga_nb.extraction.mossformer2 import MossFormer2
from tfga_nb.extraction.other_separators import DPRNN, tcn
from tfga_nb.extraction.sizes import Sizes, StackSizes
from tfga_nb.signals.recipe import Recipe


class ConcatFusion(nn.Module):
    """Mix `(batch, frames, bands)` of speech with `(batch, frames, cue_size)` of cue."""

    def __init__(self, bands: int, cue_size: int, width: int) -> None:
        super().__init__()
        self.speech, self.cue = nn.Linear(bands, width), nn.Linear(cue_size, width, bias=False)

    def forward(self, speech: Tensor, cue: Tensor) -> Tensor:
        return self.speech(speech) + self.cue(cue)


FUSIONS: dict[str, Callable[[int, int, int], nn.Module]] = {
    "concat": ConcatFusion,
    "cross-attention": CrossAttentionFusion,
}


SEPARATORS: dict[str, Callable[[StackSizes], nn.Module]] = {"mossformer2": MossFormer2, "tcn": tcn, "dprnn": DPRNN}


def graph_encoder(views: str) -> Callable[[Sizes, Recipe], nn.Module]:
    return lambda sizes, recipe: EEGEncoder(
        recipe.montage, recipe.rate_hz, sizes.eeg_filters_per_scale, sizes.eeg_features, sizes.cue_size, views
    )


def layered_encoder(kind: Callable[[int, int, int, int], nn.Module]) -> Callable[[Sizes, Recipe], nn.Module]:
    return lambda sizes, recipe: kind(
        len(recipe.montage.names), sizes.eeg_features + sizes.eeg_features % 2, sizes.eeg_layers, sizes.cue_size
    )


ENCODERS: dict[str, Callable[[Sizes, Recipe], nn.Module]] = {
    **{f"{views}-gcn": graph_encoder(views) for views in ("tf", "t", "f")},
    "envelope": lambda sizes, recipe: raw_encoder(len(recipe.montage.names), sizes.cue_size),
    "transformer": layered_encoder(TransformerEncoder),
    "convolution": layered_encoder(ConvolutionEncoder),
}


def _chosen(choices: Mapping[str, Callable[..., nn.Module]], part: str, sizes: Sizes) -> Callable[..., nn.Module]:
    if (name := getattr(sizes, part)) not in choices:
        raise ValueError(f"There is no {part} {name!r}; choose from {', '.join(choices)}.")
    return choices[name]


def build_encoder(sizes: Sizes, recipe: Recipe) -> nn.Module:
    return _chosen(ENCODERS, "encoder", sizes)(sizes, recipe)


def build_fusion(sizes: Sizes, cue_size: int) -> nn.Module:
    return _chosen(FUSIONS, "fusion", sizes)(sizes.bands, cue_size, sizes.stack.width)


def build_separator(sizes: Sizes) -> nn.Module:
    return _chosen(SEPARATORS, "separator", sizes)(sizes.stack)


@torch.no_grad()
def measure_cue(encoder: nn.Module, recipe: Recipe) -> int:
    """How many signals an EEG encoder of the user's own gives."""
    was_training, silence = encoder.training, torch.zeros(1, len(recipe.montage.names), 2 * recipe.rate_hz)
    cue = encoder.eval()(silence)
    encoder.train(was_training)
    if cue.ndim != 3:
        raise ValueError(f"The EEG encoder returns {tuple(cue.shape)}; it must return (batch, features, frames).")
    return cue.shape[1]
