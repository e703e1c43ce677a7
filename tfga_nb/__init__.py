"""Neuro-steered speaker extraction: from two talkers and a listener's EEG, return the attended talker."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that importing the package does not import torch.
_HOMES = {
    "Follower": "listening.live",
    "LinearDecoder": "attention.linear_decoder",
    "SGAD": "attention.sgad",
    "Separator": "extraction.separator",
    "TFGANet": "extraction.tfga_net",
    "calibrate": "listening.calibrate",
    "decode": "evaluation.decoding",
    "evaluate": "evaluation.evaluate",
    "export": "listening.export",
    "extract": "listening.extract",
    "follow": "listening.follow",
    "load_trials": "recordings.loading",
    "load_weights": "extraction.extractor",
    "si_sdr": "signals.si_sdr",
    "train": "training.train",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from tfga_nb.attention.linear_decoder import LinearDecoder as LinearDecoder
    from tfga_nb.attention.sgad import SGAD as SGAD
    from tfga_nb.evaluation.decoding import decode as decode
    from tfga_nb.evaluation.evaluate import evaluate as evaluate
    from tfga_nb.extraction.extractor import load_weights as load_weights
    from tfga_nb.extraction.separator import Separator as Separator
    from tfga_nb.extraction.tfga_net import TFGANet as TFGANet
    from tfga_nb.listening.calibrate import calibrate as calibrate
    from tfga_nb.listening.export import export as export
    from tfga_nb.listening.extract import extract as extract
    from tfga_nb.listening.follow import follow as follow
    from tfga_nb.listening.live import Follower as Follower
    from tfga_nb.recordings.loading import load_trials as load_trials
    from tfga_nb.signals.si_sdr import si_sdr as si_sdr
    from tfga_nb.training.train import train as train


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tfga_nb' has no attribute {name!r}")
    return getattr(import_module(f"tfga_nb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
