"""From matches to a crossfade: a rule reads their difference, and a watchdog whether to believe it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tfga_nb.attention.rules import EBD, HMM, PBD, WD, OfflineHMM, Rule
from tfga_nb.attention.sgad import SGAD
from tfga_nb.attention.watchdog import SumWatchdog, Watchdog
from tfga_nb.signals.audio import Array


def crossfade(mixture: Array, streams: Array, probability: NDArray[Any], trust: NDArray[Any]) -> Array:
    """Between the mixture and the likelier of `(2, samples)` streams. `probability` is that of the second.

    With full trust this is `(1 - p) * first + p * second`, which has the least expected squared error. It is built
    from the mixture, so that doubt brings none of the separator's artefacts.
    """
    unsure = (np.minimum(probability, 1 - probability) / np.maximum(probability, 1 - probability)).astype(np.float32)
    blend = unsure * mixture + (1 - unsure) * np.where(probability > 0.5, streams[1], streams[0])
    return blend / (1 + trust.astype(np.float32) * unsure)


RULES = {"wd": WD, "pbd": PBD, "ebd": EBD, "sgad": SGAD, "hmm": HMM, "hmm-offline": OfflineHMM}
DEFAULT_RULE, DEFAULT_LIVE_RULE = "hmm-offline", "hmm"


@dataclass(frozen=True)
class Steering:
    """One listener's rules. They turn `(windows, 2)` correlations with two streams into a probability and a trust."""

    rules: Mapping[str, Rule]
    confidence: Mapping[str, float]
    watchdog: Watchdog | SumWatchdog

    def choose(self, name: str | None, live: bool) -> str:
        """The rule that `name` means."""
        choices = [known for known in RULES if not (live and known == "hmm-offline")]
        name = (name or (DEFAULT_LIVE_RULE if live else DEFAULT_RULE)).strip().lower()
        if name not in choices:
            raise ValueError(f"There is no {'live ' * live}rule {name!r}; choose from {', '.join(choices)}.")
        return name

    @torch.no_grad()
    def __call__(self, correlations: Tensor, name: str) -> tuple[Tensor, Tensor]:
        """For a whole recording. Windows with NaN are lost, and get a probability of one half."""
        smoothed = self.rules[name](correlations.diff().nan_to_num().T).smoothed[0]
        return self._combine(name, smoothed, self.watchdog(correlations, name == "hmm-offline"), correlations)

    def step(self, correlations: Tensor, name: str, state: Any = (None, None)) -> tuple[tuple[Tensor, Tensor], Any]:
        """The same for one `(1, 2)` window at a time."""
        decided, rule_state = self.rules[name].step(correlations.diff().nan_to_num()[:, 0], None, state[0])
        trust, watchdog_state = self.watchdog.step(correlations, state[1])
        return self._combine(name, decided.smoothed, trust, correlations), (rule_state, watchdog_state)

    def _combine(self, name: str, smoothed: Tensor, trust: Tensor, correlations: Tensor) -> tuple[Tensor, Tensor]:
        trust = trust * correlations.isfinite().all(dim=-1)
        return 0.5 + trust * ((self.confidence[name] * smoothed).sigmoid() - 0.5), trust

    def to_stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Settings for JSON, and SGAD's weights."""
        dials = {
            name: {key: value for key, value in vars(rule).items() if key not in vars(Rule())}
            for name, rule in self.rules.items()
            if name != "sgad"
        }
        weights = {name: weight.numpy() for name, weight in self.rules["sgad"].state_dict().items()}
        return {"rules": dials, "confidence": self.confidence, **asdict(self.watchdog)}, weights

    @classmethod
    def from_stored(cls, settings: dict[str, Any], weights: Mapping[str, NDArray[Any]]) -> Self:
        rules, sgad = {name: RULES[name](**dial) for name, dial in settings["rules"].items()}, SGAD(embedding_size=0)
        sgad.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
        watching = {key: value for key, value in settings.items() if key not in ("rules", "confidence")}
        watchdog = SumWatchdog(**watching) if "usual_sum" in watching else Watchdog(**watching)
        return cls({**rules, "sgad": sgad.eval()}, settings["confidence"], watchdog)
