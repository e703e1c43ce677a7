"""`extract` against `follow`, from the quality of real EEG to the teaching level."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from tqdm.auto import tqdm

from tfga_nb.attention.steering import DEFAULT_RULE, RULES
from tfga_nb.base.files import PathLike
from tfga_nb.evaluation.intervals import interval
from tfga_nb.extraction.separating import separate_whole
from tfga_nb.extraction.separator import Separator
from tfga_nb.extraction.streams import count_swaps, separate, stream_order
from tfga_nb.extraction.tfga_net import TFGANet
from tfga_nb.listening.calibrate import calibrate
from tfga_nb.listening.calibration import Calibration
from tfga_nb.listening.extract import extract
from tfga_nb.listening.follow import AlignedEEG, correlate, decide, follow, steer
from tfga_nb.recordings.head import at_the_ears
from tfga_nb.recordings.listener import EEG_RATE_HZ, random_listener
from tfga_nb.recordings.simulate import draw_switches, fitting_pair, listener_seed, simulate_trials
from tfga_nb.recordings.speech import AUDIO_RATE_HZ, load_speech
from tfga_nb.recordings.trial import Trial, attention_labels
from tfga_nb.reproduce.comparison import simulated_label
from tfga_nb.signals.audio import Array
from tfga_nb.signals.eeg import Alignment, as_raw
from tfga_nb.signals.envelope import envelope
from tfga_nb.signals.si_sdr import si_sdr


@dataclass(frozen=True)
class Condition:
    tracking: float
    switch_every: float = 18
    calibration_minutes: int = 8
    tracking_in_use: float | None = None  # where it differs from that in calibration
    live: bool = False  # on the first of each listener's recordings, since it is slow


DIRECTIONS = -45, 45  # of the talkers, in degrees, for two ears on a round head with no echo
CONDITIONS = (
    Condition(0.11),
    Condition(0.2),
    Condition(0.3, live=True),
    Condition(0.6),
    Condition(0.11, 60, 20),
    Condition(0.11, 60, 20, tracking_in_use=0),
    Condition(0, 60, 20),
)


def perfect_choice(trial: Trial, streams: Array) -> Array:
    """The attended talker's stream, even through a swap."""
    order = stream_order(streams, trial.audio, 2 * AUDIO_RATE_HZ)
    swapped = np.resize(np.repeat(order < 0, 2 * AUDIO_RATE_HZ), streams.shape[1])
    return replace(trial, talkers=np.where(swapped, streams[::-1], streams)).target()


def outputs(
    trial: Trial, streams: Array, decoder: Calibration, model: TFGANet | None, live: Array | None
) -> Iterator[tuple[str, Array]]:
    """What each method makes of a trial. The rules share the streams, which `follow` would find anew each time.

    Without a model, only the default rule is tried. `live` is the audio to follow live as well.
    """
    raw = as_raw(trial.eeg, EEG_RATE_HZ, trial.channel_names)
    if model:
        yield "perfect choice", perfect_choice(trial, streams)
        yield "extract", extract(trial.mixture(), raw, model, audio_rate_hz=AUDIO_RATE_HZ)
    correlations = correlate(streams, AUDIO_RATE_HZ, AlignedEEG(raw, decoder, trial.seconds, Alignment()), decoder)
    for rule in RULES if model else [DEFAULT_RULE]:
        audio = trial.mixture()
        steer(audio, AUDIO_RATE_HZ, streams, AUDIO_RATE_HZ, decide(correlations, decoder, rule))
        yield rule, audio
    if live is not None:
        yield "live", follow(live, raw, decoder, audio_rate_hz=AUDIO_RATE_HZ, live=True).audio


def compare_ways(
    speech: PathLike | None = None,
    listeners: int = 15,
    seconds: float = 120,
    conditions: tuple[Condition, ...] = CONDITIONS,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each condition, recording and method. A listener hears two, of speech that calibration did not."""
    voices, separator, model = load_speech(speech), Separator.from_pretrained(), TFGANet.from_pretrained("demo")
    early, late = ({name: np.array_split(voice, 2)[half] for name, voice in voices.items()} for half in (0, 1))
    pairs, rows = list(combinations(late, 2)), list[Mapping[str, Any]]()
    for person in tqdm(range(listeners), "Listeners"):
        own_seed, decoders = seed * 1_000 + 100 + person, dict[Condition, Calibration]()
        rng, listener = np.random.default_rng(own_seed), random_listener(listener_seed(own_seed, 0))
        for number in (2 * person, 2 * person + 1):
            pair = [late[name] for name in pairs[number % len(pairs)]]
            talkers = fitting_pair(pair, round(seconds * AUDIO_RATE_HZ), rng)
            streams, envelopes = separate(separator, talkers.sum(axis=0)), envelope(talkers, AUDIO_RATE_HZ, EEG_RATE_HZ)
            at_ears = at_the_ears(talkers, DIRECTIONS)
            ears, placed = at_ears.sum(axis=0), separate_whole(at_ears.sum(axis=0), AUDIO_RATE_HZ, separator).streams
            swaps = count_swaps(streams, talkers, AUDIO_RATE_HZ)
            for condition in conditions:
                known = replace(condition, tracking_in_use=None)
                if known not in decoders:
                    design = known.tracking, 1, known.calibration_minutes, 60
                    listening = simulate_trials(early, *design, seed=own_seed, switch_every=known.switch_every)
                    decoders[known] = calibrate(listening)
                switches = draw_switches(seconds, condition.switch_every, rng)
                attended = attention_labels(int(rng.integers(2)), switches, envelopes.shape[1], EEG_RATE_HZ)
                in_use = condition.tracking if condition.tracking_in_use is None else condition.tracking_in_use
                eeg = listener.hear(envelopes, attended, in_use, rng)
                heard = eeg, EEG_RATE_HZ, listener.montage.names, attended, talkers, AUDIO_RATE_HZ
                trial = Trial(f"S{person + 1}", str(number), *heard)
                common = {"listener": trial.listener, "trial": trial.name, **vars(condition), "tracking_in_use": in_use}
                common |= {"seconds": seconds, "swaps": swaps}
                binaural = replace(trial, talkers=at_ears.mean(axis=1))
                for prefix, one, pair_found, extractor, sound in [
                    ("", trial, streams, model, trial.mixture()),
                    ("two ears, ", binaural, placed, None, ears),
                ]:
                    target, live = one.target(), sound if condition.live and not number % 2 else None
                    for method, audio in outputs(one, pair_found, decoders[known], extractor, live):
                        gain = float(si_sdr(audio, target) - si_sdr(one.mixture(), target))
                        rows.append({"model": prefix + method, **common, "si_sdr_improvement": gain})
    return pd.DataFrame(rows).drop(columns="live").assign(data=simulated_label(speech), seed=seed)


def draw(scores: pd.DataFrame) -> Figure:
    """Improvement against tracking, with a switch about every 18 s."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    axis = figure.subplots()
    styles = {"perfect choice": "k:", "extract": "ks-", DEFAULT_RULE: "C0o-", "live": "C3*"}
    styles |= {f"two ears, {DEFAULT_RULE}": "C9o-", "two ears, live": "C9*"}
    for name, rows in scores[scores["switch_every"] == 18].groupby("model", sort=False):
        levels = rows.groupby("tracking")
        plain = {"extract": "extract", "perfect choice": "perfect choice, one microphone"}
        label = plain.get(str(name), f"follow, {name}")
        style = styles.get(str(name)) or f"C{list(RULES).index(str(name)) + 1}.--"
        means, marker_size = levels["si_sdr_improvement"].mean(), 11 if style.endswith("*") else 6
        axis.plot(means, style, label=label, markersize=marker_size, linewidth=2 if name in styles else 1)
        if name in ("extract", DEFAULT_RULE):
            bounds = pd.DataFrame([interval(part, "si_sdr_improvement") for _, part in levels])[["low", "high"]]
            axis.fill_between(means.index, *bounds.to_numpy(float).T, color=style[:-2], alpha=0.12, linewidth=0)
    axis.axhline(0, color="0.8", zorder=0)
    axis.set_title(f"{scores['data'].iloc[0]}; a switch about every 18 s; 95 % intervals")
    axis.set(xlabel="tracking (real scalp EEG: 0.11)", ylabel="SI-SDR improvement (dB)")
    figure.legend(loc="outside right center")
    return figure


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """The mean SI-SDR improvement in dB."""
    conditions = ["switch_every", "tracking", "tracking_in_use"]
    return scores.pivot_table("si_sdr_improvement", conditions, "model")[scores["model"].unique()].round(1)
