"""Two views, two graphs and attention across electrodes: the T, F, G and A of TFGA-Net."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfga_nb.extraction.graph import GraphConvolution, electrode_graph, norm_and_elu
from tfga_nb.signals.bands import BandFeatures
from tfga_nb.signals.electrodes import Montage


class MultiScaleConvolution(nn.Module):
    """From `(batch, channels, samples)` to `(batch, features, channels, samples / 2)`."""

    def __init__(self, rate_hz: int, filters_per_scale: int, features: int) -> None:
        super().__init__()
        lengths = [rate_hz // 2**scale for scale in range(1, 6)]
        self.kernels = nn.ParameterList(torch.randn(filters_per_scale, length) / length**0.5 for length in lengths)
        self.activation = norm_and_elu(5 * filters_per_scale)
        self.mix = nn.Conv2d(5 * filters_per_scale, features, 1, bias=False)

    def filters(self) -> Tensor:
        """`(filters, taps)`: all the kernels, at the length of the longest."""
        longest = self.kernels[0].shape[1]
        return torch.cat([F.pad(kernel, (0, longest - kernel.shape[1])) for kernel in self.kernels])

    def forward(self, eeg: Tensor) -> Tensor:
        filters = self.filters()
        padded = F.pad(eeg[:, None], (0, filters.shape[1] - 1))
        return self.mix(self.activation(F.conv2d(padded, filters[:, None, None], stride=(1, 2))))


class BandView(nn.Module):
    """From `(batch, channels, samples)` to `(batch, features, channels, 1)`."""

    def __init__(self, rate_hz: int, features: int) -> None:
        super().__init__()
        self.bands = BandFeatures(rate_hz)
        self.mix = nn.Sequential(nn.BatchNorm2d(10, affine=False), nn.Conv2d(10, features, 1, bias=False))

    def forward(self, eeg: Tensor) -> Tensor:
        psd, entropy = self.bands(eeg)
        # Power spans orders of magnitude between bands and electrodes, so it enters as a logarithm.
        return self.mix(torch.cat([(psd + 1e-8).log(), entropy], dim=-1).mT.contiguous()[..., None])


class ElectrodeAttention(nn.Module):
    """Self-attention across the channels of `(batch, features, channels, time)`, one head for each feature."""

    def __init__(self, channels: int, features: int, summary_size: int, key_size: int = 16) -> None:
        super().__init__()
        self.heads = features
        self.embed = nn.Linear(summary_size, key_size)
        self.position_code = nn.Parameter(torch.randn(channels, key_size))
        self.queries_and_keys = nn.Linear(key_size, 2 * features * key_size, bias=False)

    def weights(self, summary: Tensor) -> Tensor:
        """`(batch, heads, channels, channels)` from a `(batch, channels, summary_size)` summary."""
        coded = self.embed(summary) + self.position_code
        queries, keys = self.queries_and_keys(coded).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return (queries @ keys.mT / keys.shape[-1] ** 0.5).softmax(dim=-1)

    def forward(self, joined: Tensor, summary: Tensor) -> Tensor:
        return joined + self.weights(summary) @ joined


class EEGEncoder(nn.Module):
    """From prepared `(batch, channels, samples)` to a cue `(batch, cue_size, samples / 2)`."""

    def __init__(
        self, montage: Montage, rate_hz: int, filters_per_scale: int, features: int, cue_size: int, views: str = "tf"
    ) -> None:
        """`views` is "tf" for both, or for the paper's ablations "t" (time) or "f" (bands) alone."""
        super().__init__()
        adjacency, channels, self.views = electrode_graph(montage), len(montage.names), views
        if "t" in views:
            self.time_view = MultiScaleConvolution(rate_hz, filters_per_scale, features)
            self.time_graph = GraphConvolution(adjacency, features)
            self.project_time = nn.Linear(features * channels, cue_size, bias=False)
            self.norm = nn.BatchNorm1d(cue_size)
        if "f" in views:
            self.band_view = BandView(rate_hz, features)
            self.band_graph = GraphConvolution(adjacency, features, taps=1)
            self.project_bands = nn.Linear(features * channels, cue_size, bias=False)
        self.attention = ElectrodeAttention(channels, features, summary_size=len(views) * features)

    def forward(self, eeg: Tensor) -> Tensor:
        seen, summaries = [], []
        if "t" in self.views:
            time = self.time_graph(self.time_view(eeg))
            seen.append(time - time.mean(dim=-1, keepdim=True))  # what is constant is the band view's business
            summaries.append(seen[0].square().mean(dim=-1))
        if "f" in self.views:
            seen.append(self.band_graph(self.band_view(eeg)))
            summaries.append(seen[-1][..., 0])
        joined = self.attention(torch.cat(seen, dim=-1), torch.cat(summaries, dim=1).mT).flatten(1, 2).mT
        if self.views == "f":
            return self.project_bands(joined).mT  # one frame: the same cue throughout
        cue = self.norm(self.project_time(joined[:, : seen[0].shape[-1]]).mT)
        return cue + 0.1 * self.project_bands(joined[:, -1:]).mT if "f" in self.views else cue
