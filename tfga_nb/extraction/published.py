"""MossFormer2 as its makers published it (Zhao and others, 2024), run on our stack."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tfga_nb.base.files import PathLike
from tfga_nb.base.kernels import Linear, PReLU
from tfga_nb.extraction.mossformer2 import GlobalNorm, MossFormer2
from tfga_nb.extraction.published_names import renamed_separator
from tfga_nb.extraction.separator import PUBLISHED, Separator
from tfga_nb.extraction.sizes import Sizes, StackSizes

HUB_NAME, POINTER_FILE = "alibabasglab/MossFormer2_SS_16K", "last_best_checkpoint"


class PublishedSeparator(Separator):
    """It differs from ours at its two ends. Its streams come at any level and sign."""

    def __init__(self, sizes: Sizes, audio_rate_hz: int = 16_000) -> None:
        nn.Module.__init__(self)
        self.sizes, self.audio_rate_hz = sizes, audio_rate_hz
        filters, kernel, width = sizes.speech_filters, sizes.speech_kernel, sizes.stack.width
        self.encoder = nn.Conv1d(1, filters, kernel, kernel // 2, bias=False)
        self.speech_norm, self.to_width = GlobalNorm(filters), Linear(filters, width, bias=False)
        self.separator = MossFormer2(sizes.stack)
        self.separator.norm[0] = nn.LayerNorm(width, eps=1e-6)
        by_talker = Linear(width, 2 * width), nn.Unflatten(-1, (2, width))
        self.separator.to_gate = nn.Sequential(PReLU(), *by_talker, nn.Linear(width, 2 * width))
        self.to_mask = nn.Linear(width, filters, bias=False)
        self.decoder = nn.ConvTranspose1d(filters, 1, kernel, kernel // 2, bias=False)

    def forward(self, mixture: Tensor) -> Tensor:
        encoded = self.encoder(mixture.float()[:, None]).relu()
        masks = self.to_mask(self.separator(self.to_width(self.speech_norm(encoded.mT)))).relu()
        streams = self.decoder((encoded[:, None] * masks.permute(0, 2, 3, 1)).flatten(0, 1))
        return F.pad(streams, (0, mixture.shape[-1] - streams.shape[-1])).view(len(mixture), 2, -1).float()


def is_published(source: PathLike) -> bool:
    """Whether `source` is the makers' name, their checkpoint, or a folder that holds it."""
    path = Path(source)
    named = os.fspath(source).lower() == HUB_NAME.lower()
    return named or path.suffix == ".pt" or (not (path / "config.json").exists() and bool(_checkpoints_in(path)))


def _checkpoints_in(folder: Path) -> list[Path]:
    if (folder / POINTER_FILE).is_file():
        named = (folder / POINTER_FILE).read_text("utf-8-sig", "replace").strip().splitlines()
        return [folder / Path(name.strip()).name for name in named[:1]]
    return sorted(folder.glob("*.pt"))


def _download() -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(HUB_NAME, allow_patterns=[POINTER_FILE, "*.pt"]))
    except Exception as error:  # the hub's and its client's errors share no narrower base
        raise OSError(
            f"Cannot fetch {HUB_NAME} from Hugging Face ({type(error).__name__}); "
            "download its files elsewhere, and give their folder."
        ) from error


def _sizes_of(weights: Mapping[str, Tensor]) -> Sizes:
    filters, _, kernel = weights["enc.conv1d.weight"].shape
    blocks = {found[1] for name in weights if (found := re.search(r"mossformerM\.layers\.(\d+)", name))}
    stack = StackSizes(width=len(weights["mask_net.conv1d_encoder.weight"]), blocks=len(blocks))
    return Sizes(speech_filters=filters, speech_kernel=kernel, stack=stack, separator=PUBLISHED)


def load_published(source: PathLike) -> PublishedSeparator:
    """The checkpoint is read as weights only, so it can run no code."""
    path = _download() if os.fspath(source).lower() == HUB_NAME.lower() and not Path(source).exists() else Path(source)
    files = _checkpoints_in(path) if path.is_dir() else [path]
    if len(files) != 1 or not files[0].is_file():
        raise FileNotFoundError(f"{source} is not one MossFormer2 checkpoint, nor holds just one; give its .pt file.")
    try:
        checkpoint = torch.load(files[0], "cpu", weights_only=True)
        weights = checkpoint.get("model", checkpoint)
        weights = {re.sub(r"^(module\.|model\.)+", "", name): weight for name, weight in weights.items()}
        with torch.device("meta"):
            model = PublishedSeparator(_sizes_of(weights))
        renamed = {
            name: weight.float() for name, weight in renamed_separator(weights, model.sizes.stack.blocks).items()
        }
        model.load_state_dict(renamed, assign=True)
    except Exception as error:  # the unpickler fails in many ways
        raise ValueError(
            f"{files[0]} is damaged, holds more than weights, or is not a MossFormer2 for two talkers; fetch it again."
        ) from error
    if not all(weight.isfinite().all() for weight in renamed.values()):
        raise ValueError(f"{files[0]} is damaged: its weights hold NaN or infinity; fetch it again.")
    return model.eval()
