"""Every rule, decoder and protocol, with and without a sign of switching in the EEG."""

import itertools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from tfga_nb.attention.linear_decoder import LinearDecoder
from tfga_nb.attention.margins import Decoded, Evidence, gaussian_evidence
from tfga_nb.attention.neural_decoder import DECODER_ENCODERS, DecoderTrial, NeuralDecoder, pretrain
from tfga_nb.attention.speech_features import speech_features
from tfga_nb.base.files import PathLike, write_text
from tfga_nb.base.seeds import seeded
from tfga_nb.base.tables import write_csv
from tfga_nb.evaluation.rule_comparison import ABLATIONS, compare_rules, rule_curves, sgad_dial, summarize_rules
from tfga_nb.recordings.loading import load_trials
from tfga_nb.recordings.placement import recipe_for
from tfga_nb.recordings.simulate import draw_switches, simulate_trials
from tfga_nb.recordings.speech import load_speech, longest_talkers
from tfga_nb.recordings.splits import HELD_OUT, Split, make_splits
from tfga_nb.recordings.trial import Trial, attention_labels, data_label, digest, labels_at, trials_digest
from tfga_nb.signals.audio import Array
from tfga_nb.signals.causal import DECODER_RATE_HZ
from tfga_nb.signals.recipe import Recipe, band_pass
from tfga_nb.training.steering import fixed_rules

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SGADExperiment:
    """How large the experiment is. The defaults take minutes on a laptop; `FULL_EXPERIMENT` is for recorded data."""

    listeners: int = 10
    trials: int = 15
    tracking: float = 0.6
    epochs: float = 1
    sgad_steps: int = 250
    folds: int = 1
    features: str = "envelope"
    decoders: tuple[str, ...] = tuple(DECODER_ENCODERS)
    protocols: tuple[str, ...] = tuple(HELD_OUT)
    seed: int = 0


FULL_EXPERIMENT = SGADExperiment(epochs=50, sgad_steps=2_000, folds=5)


def as_listening(trial: Trial, features: str, cache_folder: Path | None) -> DecoderTrial:
    """A prepared trial with its talkers as speech features."""
    if features == "envelope":  # the trial's own, which datasets without audio have too
        streams = band_pass(trial.envelopes(), trial.eeg_rate_hz, 0.1, 12)[
            :, None, :: int(trial.eeg_rate_hz) // DECODER_RATE_HZ
        ]
    else:
        streams = np.stack(
            [speech_features(features, voice, trial.audio_rate_hz, cache_folder) for voice in trial.audio]
        )
    return DecoderTrial(trial.eeg, np.ascontiguousarray(streams, np.float16), trial.attended)


def fit_linear(trials: Sequence[Trial]) -> Callable[[Trial], Decoded]:
    def narrow(trial: Trial) -> tuple[Array, Array]:
        step = int(trial.eeg_rate_hz) // DECODER_RATE_HZ
        eeg, streams = (band_pass(signal, trial.eeg_rate_hz, 1, 9) for signal in (trial.eeg, trial.envelopes()))
        return eeg[:, ::step].copy(), streams[:, ::step]

    eegs, targets = [], []
    for trial, (eeg, streams) in zip(trials, map(narrow, trials), strict=True):
        labels = labels_at(trial.attended, trial.eeg_rate_hz, DECODER_RATE_HZ, eeg.shape[1])
        eegs.append(eeg)
        targets.append(np.where(labels == 1, streams[1], streams[0]) * (labels >= 0))
    decoder = LinearDecoder(DECODER_RATE_HZ).fit(eegs, targets)
    return lambda trial: decoder.decode(*narrow(trial))


def decode_split(
    split: Split, name: str, experiment: SGADExperiment, listen: Callable[[Trial], DecoderTrial], folder: Path
) -> list[Evidence]:
    """The evidence for the training, validation and test trials."""
    rate_hz = int(split.train[0].eeg_rate_hz)
    if name == "linear":
        decode = fit_linear(split.train)
    else:
        train, valid = [listen(trial) for trial in split.train], [listen(trial) for trial in split.valid]
        with seeded(experiment.seed):
            decoder = NeuralDecoder(name, len(train[0].eeg), rate_hz, train[0].streams.shape[1])
        identity = digest(repr((experiment, trials_digest(split.train), trials_digest(split.valid))))
        pretrain(decoder, train, valid, experiment.epochs, experiment.seed, folder=folder / f"{name}-{identity}")

        def decode(trial: Trial) -> Decoded:
            return decoder.decode(trial.eeg, listen(trial).streams)

    parts = split.train, split.valid, split.test
    return [
        Evidence.of([decode(trial) for trial in part], [trial.attended for trial in part], rate_hz) for part in parts
    ]


def score_rules(
    evidence: Sequence[Evidence], names: pd.DataFrame, experiment: SGADExperiment, ablations: bool
) -> pd.DataFrame:
    train, valid, test = evidence
    variants: dict[str, Any] = {"SGAD": (True, None), **(ABLATIONS if ablations else {})}
    training = train, valid, experiment.seed, experiment.sgad_steps
    dials = {name: sgad_dial(*training, *variant) for name, variant in variants.items()}
    return compare_rules(fixed_rules(train) | dials, valid, test, names)


MEAN_STAY_SECONDS, SIMULATED_SECONDS, SIGNATURE_VOLTS = 18, 60, 15e-6
CONDITION_COLUMNS = ["data", "decoder", "protocol", "seed"]
Job = tuple[dict[str, Any], str, Callable[[], pd.DataFrame]]  # the condition, a digest of its data, and the work


def gaussian_rows(experiment: SGADExperiment) -> pd.DataFrame:
    rng, count = np.random.default_rng(experiment.seed), 2 * experiment.listeners * experiment.trials
    switches = [draw_switches(SIMULATED_SECONDS, MEAN_STAY_SECONDS, rng) for _ in range(3 * count)]
    samples = SIMULATED_SECONDS * 16
    attended = [attention_labels(number % 2, times, samples, 16) for number, times in enumerate(switches)]
    evidence = [gaussian_evidence(attended[part::3], 16, 0.77, 3 * experiment.seed + part) for part in range(3)]
    return score_rules(evidence, pd.DataFrame({"listener": "none", "trial": range(count)}), experiment, ablations=True)


def simulated_trials(speech: Mapping[str, Array], experiment: SGADExperiment, signature_volts: float) -> list[Trial]:
    voices = longest_talkers(speech, 10)
    design = experiment.tracking, experiment.listeners, experiment.trials, SIMULATED_SECONDS
    study: dict[str, Any] = {"switch_every": MEAN_STAY_SECONDS, "switch_signature_volts": signature_volts}
    made = simulate_trials(voices, *design, seed=experiment.seed, fixed_partners=True, **study)
    if experiment.features == "envelope":  # then the audio, which is most of the memory, is not needed
        made = (replace(trial, talkers=None, given_envelopes=trial.envelopes(), stimuli=trial.sounds) for trial in made)
    return [trial.prepared(Recipe()) for trial in made]


def jobs_for(data: str, trials: Sequence[Trial], experiment: SGADExperiment, cache_folder: Path) -> Iterator[Job]:
    listen = cache(partial(as_listening, features=experiment.features, cache_folder=cache_folder))

    def run(splits: Sequence[Split], decoder: str, ablations: bool) -> pd.DataFrame:
        tables = []
        for split in splits:
            names = pd.DataFrame([{"listener": trial.listener, "trial": trial.name} for trial in split.test])
            evidence = decode_split(split, decoder, experiment, listen, cache_folder)
            tables.append(score_rules(evidence, names, experiment, ablations))
        return pd.concat(tables)

    folds, inputs = {}, digest(repr([(digest(trial.eeg), trial.story, trial.voices) for trial in trials]))
    for protocol in experiment.protocols:
        try:
            folds[protocol] = make_splits(trials, protocol, experiment.seed)[: experiment.folds]
        except ValueError as error:
            log.warning("Skipping %s. %s", protocol, error)
    for protocol, decoder in itertools.product(folds, experiment.decoders):
        condition = dict(zip(CONDITION_COLUMNS, [data, decoder, protocol, experiment.seed], strict=True))
        ablations = protocol == list(folds)[-1]  # the strictest that these trials allow
        yield condition, inputs + trials_digest(trials), partial(run, folds[protocol], decoder, ablations)


def all_jobs(
    data: PathLike | None, speech: PathLike | None, experiment: SGADExperiment, cache_folder: Path
) -> Iterator[Job]:
    if data is not None:
        trials = [trial.prepared(recipe_for(trial)) for trial in load_trials(data)]
        yield from jobs_for(data_label(trials[0].simulated), trials, experiment, cache_folder)
        return
    condition = dict(zip(CONDITION_COLUMNS, ["Gaussian margins", "none", "none", experiment.seed], strict=True))
    yield condition, "", partial(gaussian_rows, experiment)
    voices = load_speech(speech)
    for name, volts in [("simulated EEG", 0), ("simulated EEG with a switch signature", SIGNATURE_VOLTS)]:
        yield from jobs_for(name, simulated_trials(voices, experiment, volts), experiment, cache_folder)


def save_comparison(folder: PathLike, name: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Write the tuned rules' rows, the curves and the summary, and return the summary."""
    conditions = rows.groupby(CONDITION_COLUMNS, sort=False)
    summary = conditions.apply(summarize_rules).reset_index(CONDITION_COLUMNS)
    curves = conditions.apply(rule_curves).reset_index(CONDITION_COLUMNS)
    write_csv(Path(folder, f"{name}.csv"), rows[rows["tuned"]].drop(columns="tuned"))
    write_csv(Path(folder, f"{name}_curves.csv"), curves, digits=4)
    write_csv(Path(folder, f"{name}_summary.csv"), summary, digits=3)
    return summary


def reproduce_sgad(
    out: PathLike,
    data: PathLike | None = None,
    speech: PathLike | None = None,
    experiment: SGADExperiment | None = None,
) -> pd.DataFrame:
    """Run the experiment into `out`. Finished conditions are kept in `out/.parts`, so an interrupted run goes on."""
    experiment = experiment or (SGADExperiment() if data is None else FULL_EXPERIMENT)
    parts, tables = Path(out, ".parts"), []
    total = len(experiment.protocols) * len(experiment.decoders)
    for condition, inputs, run in tqdm(
        all_jobs(data, speech, experiment, parts), "Conditions", total if data else 2 * total + 1
    ):
        path = parts / f"{digest(repr((condition, experiment, inputs)))}.csv"
        if not path.exists():
            write_text(path, run().to_csv(index=False))
        rows = pd.read_csv(path, dtype={"listener": str, "trial": str}, keep_default_na=False)
        tables.append(rows.assign(**condition))
    if not tables:
        raise ValueError("No protocol can part these trials; add listeners or trials.")
    return save_comparison(out, "sgad", pd.concat(tables, ignore_index=True))
