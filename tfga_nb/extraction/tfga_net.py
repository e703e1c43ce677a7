"""The whole model: a mixture and EEG in, the attended talker out."""

from torch import Tensor, nn
from torch.nn import functional as F

from tfga_nb.extraction.extractor import Extractor
from tfga_nb.extraction.mossformer2 import GlobalNorm, MaskHead
from tfga_nb.extraction.parts import build_encoder, build_fusion, build_separator, measure_cue
from tfga_nb.extraction.sizes import Sizes
from tfga_nb.extraction.speech_codec import SpeechCodec, apply_mask, band_strengths
from tfga_nb.signals.recipe import Recipe


class TFGANet(Extractor):
    """From a `(batch, samples)` mixture and prepared `(batch, channels, eeg_samples)` EEG to the attended talker."""

    def __init__(
        self, sizes: Sizes, recipe: Recipe, audio_rate_hz: int = 16_000, eeg_encoder: nn.Module | None = None
    ) -> None:
        super().__init__(sizes, recipe, audio_rate_hz, eeg_encoder)
        self.codec = SpeechCodec(sizes.speech_filters, sizes.speech_kernel)
        self.speech_norm = GlobalNorm(sizes.bands)
        self.eeg_encoder = build_encoder(sizes, recipe) if eeg_encoder is None else eeg_encoder
        self.fusion = build_fusion(sizes, sizes.cue_size if eeg_encoder is None else measure_cue(eeg_encoder, recipe))
        self.separator = build_separator(sizes)
        self.mask_head = MaskHead(sizes.stack.width, sizes.bands, sizes.sigmoid_mask)

    def forward(self, mixture: Tensor, eeg: Tensor) -> Tensor:
        if mixture.ndim == 1 and eeg.ndim == 2:  # one example, with no batch axis
            return TFGANet.forward(self, mixture[None], eeg[None])[0]
        self.check_shapes(mixture, eeg)
        encoded = self.codec.encode(mixture.float())
        cue = self.eeg_encoder(eeg.float())
        return self.codec.decode(apply_mask(encoded, self.mask(encoded, cue)), mixture.shape[-1]).float()

    def mask(self, encoded: Tensor, cue: Tensor) -> Tensor:
        """`(batch, frames, bands)`: how much of each band to keep."""
        speech = self.speech_norm(band_strengths(encoded, self.sizes.filters_per_band))
        cue = F.interpolate(cue, encoded.shape[1], mode="linear", align_corners=True).mT
        return self.mask_head(self.separator(self.fusion(speech, cue)))
