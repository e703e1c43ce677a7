"""Time the parts that users wait for in Python, at the usual size and at ten times it."""

import tempfile
import time
import timeit
from pathlib import Path

import torch

from tfga_nb import SGAD, TFGANet, calibrate, evaluate, export, extract, follow
from tfga_nb.base.hardware import fastest_precision
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech
from tfga_nb.signals.bands import BandFeatures
from tfga_nb.signals.recipe import Recipe
from tfga_nb.training.extractor import PlannedBatches
from tfga_nb.training.segments import TrialSegments
from tfga_nb.training.train import default_plan

CPU, SPEECH, RATES = torch.device("cpu"), load_speech(), {"audio_rate_hz": 16_000, "eeg_rate_hz": 128}


def best(run, repeat=5):
    return min(timeit.repeat(run, number=1, repeat=repeat))


def encoder_share():
    for montage, seconds in [("biosemi64", 2), ("biosemi128", 2), ("biosemi128", 20)]:
        model = TFGANet.from_preset("paper", montage).eval()
        mixture, eeg = torch.randn(1, 16_000 * seconds), torch.randn(1, len(model.recipe.montage.names), 128 * seconds)
        with torch.inference_mode(), fastest_precision(CPU):
            parts = [(model, mixture, eeg), (model.eeg_encoder, eeg), (BandFeatures(128), eeg)]
            whole, encoder, bands = (best(lambda part=part: part[0](*part[1:])) for part in parts)
        print(
            f"paper, {montage}, {seconds} s: {whole:.3f} s; encoder {encoder / whole:.1%}; bands {1e3 * bands:.1f} ms"
        )


def loader_share():
    for preset, minutes in [("paper", 1), ("small", 1), ("small", 10)]:
        trials = [trial.prepared(Recipe()) for trial in simulate_trials(SPEECH, 0.6, 1, 4, 60 * minutes)]
        model, plan = TFGANet.from_preset(preset), default_plan(preset, trials)
        batches = PlannedBatches(TrialSegments(trials, 16_000), plan)

        def step(model=model, plan=plan, batch=batches(0, 1)):  # noqa: B008
            with fastest_precision(CPU):
                loss = plan.loss(model, batch, 1)
            loss.backward()

        loading, stepping = best(lambda batches=batches: batches(1, 1)), best(step)
        print(f"{preset}, trials of {minutes} min: a step {stepping:.3f} s; the loader {loading / stepping:.1%} of it")


def simulation_and_scoring():
    for listeners in (2, 20):
        started = time.perf_counter()
        trials = list(simulate_trials(SPEECH, 0.6, listeners, 4, 32))
        simulating, scoring = time.perf_counter() - started, best(lambda trials=trials: evaluate(trials, "demo"), 1)
        print(f"{len(trials)} trials of 32 s: simulated in {simulating:.1f} s, evaluated in {scoring:.1f} s")


def extracting_and_following(folder):
    decoder = calibrate(simulate_trials(SPEECH, 0.3, 1, 4, 60))
    for name in ("demo", "separator"):
        print(f"export {name}: {best(lambda name=name: export(name, folder / f'{name}.onnx'), 1):.0f} s")
    for seconds in (60, 600):
        trial = next(simulate_trials(SPEECH, 0.3, 1, 1, seconds))
        inputs = trial.mixture(), trial.eeg
        for demo, separator in [("demo", "separator"), (folder / "demo.onnx", folder / "separator.onnx")]:
            extracting = best(lambda inputs=inputs, demo=demo: extract(*inputs, demo, **RATES), 2)
            following = best(lambda inputs=inputs, one=separator: follow(*inputs, decoder, separator=one, **RATES), 2)
            print(f"{seconds} s with {Path(demo).name}: extract {extracting:.2f} s, follow {following:.2f} s")


def sgad_step():
    rule, margin, embedding = SGAD(64).eval(), torch.randn(1), torch.randn(1, 64)
    state = rule.step(margin, embedding)[1]
    print(f"SGAD step: {timeit.timeit(lambda: rule.step(margin, embedding, state), number=1_000):.2f} ms")


if __name__ == "__main__":
    encoder_share()
    loader_share()
    sgad_step()
    simulation_and_scoring()
    with tempfile.TemporaryDirectory() as scratch:
        extracting_and_following(Path(scratch))
