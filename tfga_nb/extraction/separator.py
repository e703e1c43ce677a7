"""TFGA-Net without the EEG: it returns both talkers, in no particular order."""

from dataclasses import asdict, replace
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from tfga_nb.base.files import PathLike
from tfga_nb.base.stored import SHIPPED, Format, Stored, load, write_folder
from tfga_nb.extraction.mossformer2 import GlobalNorm, MaskHead, MossFormer2
from tfga_nb.extraction.sizes import Sizes
from tfga_nb.extraction.speech_codec import SpeechCodec, apply_mask, band_strengths
from tfga_nb.extraction.tfga_net import TFGANet

PUBLISHED = "published mossformer2"  # in `sizes.separator`, of a model that came from its makers


class Separator(nn.Module):
    """From a `(batch, samples)` mixture to `(batch, 2, samples)`: both talkers, in either order."""

    FORMAT: ClassVar[Format] = Format("two-output separator", 1)

    def __init__(self, sizes: Sizes, audio_rate_hz: int = 16_000) -> None:
        super().__init__()
        self.sizes, self.audio_rate_hz = sizes, audio_rate_hz
        self.codec = SpeechCodec(sizes.speech_filters, sizes.speech_kernel)
        self.speech_norm = GlobalNorm(sizes.bands)
        self.to_width = nn.Linear(sizes.bands, sizes.stack.width)
        self.separator = MossFormer2(sizes.stack)
        self.mask_head = MaskHead(sizes.stack.width, 2 * sizes.bands)

    def forward(self, mixture: Tensor) -> Tensor:
        encoded = self.codec.encode(mixture.float())
        strength = self.speech_norm(band_strengths(encoded, self.sizes.filters_per_band))
        masks = self.mask_head(self.separator(self.to_width(strength))).unflatten(-1, (2, -1)).transpose(1, 2)
        return self.codec.decode(apply_mask(encoded[:, None], masks), mixture.shape[-1]).float()

    @classmethod
    def from_extractor(cls, extractor: TFGANet) -> Self:
        """Start from a trained extractor, since a random start stalls. The second mask is one minus the first."""
        model, head = cls(extractor.sizes, extractor.audio_rate_hz), extractor.mask_head
        for part in ("codec", "speech_norm", "separator"):
            model.get_submodule(part).load_state_dict(extractor.get_submodule(part).state_dict())
        model.to_width.load_state_dict(extractor.get_submodule("fusion.speech").state_dict())
        both = {"weight": torch.cat([head.weight, -head.weight]), "bias": torch.cat([head.bias, 1 - head.bias])}
        model.mask_head.load_state_dict(both)
        return model

    def deepened(self, blocks: int) -> Self:
        """A copy with more blocks. The new ones start by changing nothing."""
        model = type(self)(replace(self.sizes, stack=replace(self.sizes.stack, blocks=blocks)), self.audio_rate_hz)
        for name in model.load_state_dict(self.state_dict(), strict=False).missing_keys:
            if "to_output.linear" in name or "leave.1" in name:
                nn.init.zeros_(model.get_parameter(name))
        return model

    def save_pretrained(self, folder: PathLike, dtype: torch.dtype = torch.float32) -> None:
        settings = {"sizes": asdict(self.sizes), "audio_rate_hz": self.audio_rate_hz}
        write_folder(folder, self.FORMAT, settings, {k: v.to(dtype) for k, v in self.state_dict().items()})

    @classmethod
    def from_pretrained(cls, source: PathLike = "separator") -> "Separator":
        """Load the shipped `"separator"`, a saved folder, or `"alibabasglab/MossFormer2_SS_16K"` or a folder of it."""
        from tfga_nb.extraction.published import is_published, load_published  # which builds on this class

        return load_published(source) if source not in SHIPPED and is_published(source) else load(source, cls)

    @classmethod
    def from_stored(cls, stored: Stored) -> "Separator":
        from tfga_nb.extraction.published import PublishedSeparator

        if stored.session:
            raise ValueError(
                f"{stored.source} is an export, which only runs; give the separator that it was made from."
            )
        sizes = Sizes.from_json(stored.settings["sizes"])
        model = (PublishedSeparator if sizes.separator == PUBLISHED else cls)(sizes, stored.settings["audio_rate_hz"])
        model.load_state_dict(stored.tensors)
        return model.eval()
