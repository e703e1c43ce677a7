"""TFGA-Net without the EEG: it returns both talkers, in no particular order."""

from dataclasses import asdict
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from tfga_nb.base.files import PathLike
from tfga_nb.base.stored import Format, Stored, load, write_folder
from tfga_nb.extraction.mossformer2 import GlobalNorm, MaskHead, MossFormer2
from tfga_nb.extraction.sizes import Sizes
from tfga_nb.extraction.speech_codec import SpeechCodec, apply_mask, band_strengths
from tfga_nb.extraction.tfga_net import TFGANet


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

    def save_pretrained(self, folder: PathLike, dtype: torch.dtype = torch.float32) -> None:
        settings = {"sizes": asdict(self.sizes), "audio_rate_hz": self.audio_rate_hz}
        write_folder(folder, self.FORMAT, settings, {k: v.to(dtype) for k, v in self.state_dict().items()})

    @classmethod
    def from_pretrained(cls, source: PathLike = "separator") -> Self:
        """Load the shipped `"separator"` or a saved folder, ready for use."""
        return load(source, cls)

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        if stored.session:
            raise ValueError(
                f"{stored.source} is an export, which only runs; give the separator that it was made from."
            )
        model = cls(Sizes.from_json(stored.settings["sizes"]), stored.settings["audio_rate_hz"])
        model.load_state_dict(stored.tensors)
        return model.eval()
