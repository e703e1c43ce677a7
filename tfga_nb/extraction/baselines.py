"""The EEG encoders of NeuroHeed (Pan and others, 2024) and BASEN (Zhang and others, 2023), and BASEN's fusion."""

import torch
from torch import Tensor, nn

from tfga_nb.extraction.mossformer2 import GlobalNorm
from tfga_nb.extraction.mossformer_attention import position_code
from tfga_nb.extraction.other_separators import DilatedBlock


def raw_encoder(channels: int, cue_size: int) -> nn.Module:
    """The paper's "Envelope" ablation: weighted sums of the electrodes, with no filter over time."""
    return nn.Conv1d(channels, cue_size, 1, bias=False)


class TransformerEncoder(nn.Module):
    """NeuroHeed's: every moment of the EEG attends to every other."""

    def __init__(self, channels: int, width: int, layers: int, cue_size: int) -> None:
        super().__init__()
        self.enter, self.leave = nn.Linear(channels, width), nn.Linear(width, cue_size)
        self.layers = nn.Sequential(
            *(nn.TransformerEncoderLayer(width, 1, 4 * width, dropout=0.0, batch_first=True) for _ in range(layers))
        )

    def forward(self, eeg: Tensor) -> Tensor:
        tokens = self.enter(eeg.mT)
        return self.leave(self.layers(tokens + position_code(tokens))).mT


class ConvolutionEncoder(nn.Module):
    """BASEN's: a strided convolution, then dilated blocks."""

    def __init__(self, channels: int, width: int, layers: int, cue_size: int) -> None:
        super().__init__()
        self.enter, self.leave = nn.Conv1d(channels, width, 8, stride=2, padding=3), nn.Linear(width, cue_size)
        self.blocks = nn.Sequential(*(DilatedBlock(width, 2 * width, 2**layer) for layer in range(layers)))

    def forward(self, eeg: Tensor) -> Tensor:
        return self.leave(self.blocks(self.enter(eeg).mT)).mT


class CrossAttention(nn.Module):
    """Update `x` from the signals of its own that `other` asks for. Both are `(batch, frames, width)`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (DilatedBlock(width, width) for _ in range(3))
        self.norm = GlobalNorm(width)

    def forward(self, x: Tensor, other: Tensor) -> Tensor:
        return self.norm(x + self.value(x) @ signal_weights(self.query(other), self.key(x)).mT)


def signal_weights(queries: Tensor, keys: Tensor) -> Tensor:
    """`(batch, query signals, key signals)`: BASEN attends across signals, not across time."""
    return (queries.mT @ keys / queries.shape[1] ** 0.5).softmax(dim=-1)


class CrossAttentionFusion(nn.Module):
    """Mix `(batch, frames, bands)` of speech with `(batch, frames, cue_size)` of cue."""

    def __init__(self, bands: int, cue_size: int, width: int, layers: int = 3) -> None:
        super().__init__()
        self.speech, self.cue = nn.Linear(bands, width), nn.Linear(cue_size, width)
        self.speech_layers, self.cue_layers = (
            nn.ModuleList(CrossAttention(width) for _ in range(layers)) for _ in range(2)
        )
        self.mix = nn.Linear(4 * width, width)

    def forward(self, speech: Tensor, cue: Tensor) -> Tensor:
        speech, cue = self.speech(speech), self.cue(cue)
        first, found = torch.cat([speech, cue], dim=-1), []
        for speech_layer, cue_layer in zip(self.speech_layers, self.cue_layers, strict=True):
            speech, cue = speech_layer(speech, cue), cue_layer(cue, speech)
            found.append(torch.cat([speech, cue], dim=-1))
        return self.mix(torch.cat([first, torch.stack(found).mean(dim=0)], dim=-1))
