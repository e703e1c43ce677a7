"""Time our MossFormer2 stack and its makers' in turn, with the same weights, sizes, dropout and threads."""

import statistics
import time
from typing import Annotated

import pandas as pd
import torch
import typer
from reference import our_stack_like, reference_stack
from tqdm.auto import tqdm

from tfga_nb.base.hardware import best_device, fastest_precision, gains_from_bf16

FRAMES_PER_SECOND = 1_600  # the paper's encoder at 16 kHz


def inference(stack, x):
    with torch.inference_mode():
        stack.eval()(x)


def training_step(stack, x):
    stack.train()(x).float().square().mean().backward()
    stack.optimizer.step()
    stack.optimizer.zero_grad()


def seconds_taken(job, stack, x, fastest):
    started = time.perf_counter()
    with fastest_precision(x.device) if fastest else torch.autocast(x.device.type, enabled=False):
        job(stack, x)
    if x.is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - started


def main(
    seconds: Annotated[list[float] | None, typer.Option(help="Lengths of audio. Default: 2.")] = None,
    batch: int = 1,
    repeats: int = 5,
):
    torch.manual_seed(0)
    device, reference = best_device(), reference_stack()
    stacks = {"reference": reference.to(device), "ours": our_stack_like(reference).to(device)}
    for stack in stacks.values():
        stack.optimizer = torch.optim.Adam(stack.parameters(), lr=1e-4)
    modes = [("reference", False), ("ours", False)] + gains_from_bf16(device) * [("reference", True), ("ours", True)]
    rows = []
    for length, job in tqdm([(length, job) for length in seconds or [2] for job in (inference, training_step)]):
        x = torch.randn(batch, round(length * FRAMES_PER_SECOND) - 1, 128, device=device)
        rounds = [[seconds_taken(job, stacks[name], x, fastest) for name, fastest in modes] for _ in range(repeats + 1)]
        medians = [statistics.median(times[1:]) for times in zip(*rounds, strict=True)]  # the first round warms up
        for (name, fastest), median in zip(modes, medians, strict=True):
            rows.append((length, job.__name__, name, "bf16" if fastest else "float32", median, medians[0] / median))
    print(f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}, batch {batch}")
    print(pd.DataFrame(rows, columns=["audio_s", "job", "stack", "precision", "time_s", "speed_up"]).round(3))


if __name__ == "__main__":
    typer.run(main)
