"""Time a step of the paper's recipe through `train` itself, beside a float32 step of the makers' MossFormer2 stack.

Ours includes the batch, the EEG encoder, the loss and Lightning; theirs is the stack alone, on the same 2 s.
"""

import statistics
import time
from functools import partial

import torch
from lightning import Callback
from mossformer2 import DEVICE, FRAMES_PER_SECOND, seconds_taken, training
from reference import reference_stack

from tfga_nb import load_trials, train
from tfga_nb.recordings.placement import recipe_for
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech

WARM_UP, STEPS = (10, 60) if DEVICE.type == "cuda" else (2, 5)


class Stopwatch(Callback):
    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step in (WARM_UP, WARM_UP + STEPS):
            seconds_taken(lambda: None)  # waits for the GPU
            self.before, self.now = getattr(self, "now", 0), time.perf_counter()


stack, x = reference_stack().to(DEVICE), torch.randn(1, 2 * FRAMES_PER_SECOND - 1, 128, device=DEVICE)
stack.optimizer = torch.optim.Adam(stack.parameters(), lr=1e-4)
theirs = statistics.median(seconds_taken(partial(training, stack, "float32", x)) for _ in range(WARM_UP + 5))
print(f"{torch.cuda.get_device_name() if DEVICE.type == 'cuda' else 'CPU'}, torch {torch.__version__}")
print(f"reference, float32: {1e3 * theirs:.1f} ms")

raw = list(simulate_trials(load_speech(), listeners=1, trials=4, seconds=16))
trials = load_trials(raw, recipe_for(raw[0]))
for recorded in (False, True) if DEVICE.type == "cuda" else (False,):
    train(trials, preset="paper", steps=WARM_UP + STEPS, cuda_graph=recorded, callbacks=[watch := Stopwatch()])
    ours = (watch.now - watch.before) / STEPS
    print(f"train, {'recorded' if recorded else 'plain'} steps: {1e3 * ours:.1f} ms, {theirs / ours:.1f} times as fast")
