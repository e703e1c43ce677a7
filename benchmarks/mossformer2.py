"""Time our MossFormer2 stack and its makers' in turn, with the same weights, sizes, dropout and threads.

Runs on CUDA if there is one. Memory is the peak of torch's allocations during the job, beyond the weights.
"""

import statistics
import time
from functools import partial
from itertools import accumulate, product
from typing import Annotated

import pandas as pd
import torch
import typer
from reference import our_stack_like, reference_stack
from torch.utils.flop_counter import FlopCounterMode
from tqdm.auto import tqdm

from tfga_nb.base.hardware import best_device, gains_from_bf16
from tfga_nb.base.onnx_files import to_onnx
from tfga_nb.base.stored import start_session

FRAMES_PER_SECOND = 1_600  # the paper's encoder at 16 kHz
CASES = [(1, 1), (2, 1), (2, 4), (8, 1), (30, 1)]  # seconds and batch
DEVICE = best_device()
PRECISIONS = {"float32": torch.float32, **({"bf16": torch.bfloat16} if gains_from_bf16(DEVICE) else {})}


def inference(stack, precision, x):
    with torch.inference_mode(), torch.autocast(DEVICE.type, enabled=precision == "bf16", dtype=torch.bfloat16):
        return stack.eval()(x)


def training(stack, precision, x):
    with torch.autocast(DEVICE.type, enabled=precision == "bf16", dtype=torch.bfloat16):
        loss = stack.train()(x).float().square().mean()
    loss.backward()
    stack.optimizer.step()
    stack.optimizer.zero_grad()


def seconds_taken(run):
    started = time.perf_counter()
    run()
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


def peak_gb(run):
    if DEVICE.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before, _ = torch.cuda.memory_allocated(), run()
        return (torch.cuda.max_memory_allocated() - before) / 1e9
    with torch.profiler.profile(profile_memory=True) as profile:
        run()
    changes = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in changes), default=float("nan")) / 1e9


def matrix_rate(dtype):
    """Operations a second in one large product."""
    square = torch.randn(2_048, 2_048, device=DEVICE).to(dtype)
    return 2 * 2_048**3 / min(seconds_taken(lambda: square @ square) for _ in range(8))


def operations(stack, x):
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        stack.eval()(x)
    return counter.get_total_flops()


def main(
    seconds: Annotated[list[float] | None, typer.Option(help="Lengths of audio. Default: 1 to 30 s.")] = None,
    batch: Annotated[list[int] | None, typer.Option(help="Batch sizes to go with --seconds.")] = None,
    repeats: int = 3,
    longest_training: Annotated[float, typer.Option(help="Seconds in a batch; the reference needs 0.7 GB each.")] = 8,
    onnx: Annotated[bool, typer.Option(help="Also run ours in ONNX Runtime, on the CPU.")] = True,
):
    torch.manual_seed(0)
    reference, x = reference_stack(), torch.randn(2, 600, 128)
    stacks = {"reference": reference, "ours": our_stack_like(reference)}
    session = None
    if onnx and DEVICE.type == "cpu":
        session = start_session(to_onnx(stacks["ours"].eval(), [x], {"x": "batch frames"}, ["y"]).SerializeToString())
    for stack in stacks.values():
        stack.optimizer = torch.optim.Adam(stack.to(DEVICE).parameters(), lr=1e-4)
        training(stack, "float32", x.to(DEVICE))  # makes Adam's state, which is no part of a step's memory
    rates = {name: matrix_rate(dtype) for name, dtype in PRECISIONS.items()}

    rows, cases = [], product(seconds or [2], batch or [1]) if seconds or batch else CASES
    for (length, count), job in tqdm(list(product(cases, (inference, training)))):
        if job is training and length * count > longest_training:
            continue
        x = torch.randn(count, round(length * FRAMES_PER_SECOND) - 1, 128, device=DEVICE)
        runs = {(name, kind): partial(job, stacks[name], kind, x) for kind in PRECISIONS for name in stacks}
        if session and job is inference:
            runs["ours", "ONNX"] = partial(session.run, None, {"x": x.numpy()})
        memory = [peak_gb(run) for run in runs.values()]  # warms up, too
        rounds = [[seconds_taken(run) for run in runs.values()] for _ in range(repeats)]
        medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
        work = operations(stacks["ours"], x) * (1 if job is inference else 3)
        for (name, kind), median, peak in zip(runs, medians, memory, strict=True):
            share = work / median / rates.get(kind, rates["float32"])
            rows.append((job.__name__, length, count, name, kind, median, medians[0] / median, peak, share))

    print(f"{DEVICE}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    print("Matrix rate:", ", ".join(f"{rate / 1e9:.0f} GFLOP/s in {name}" for name, rate in rates.items()))
    columns = ["job", "audio_s", "batch", "stack", "mode", "time_s", "speed_up", "peak_gb", "of_matrix_rate"]
    print(pd.DataFrame(rows, columns=columns).sort_values("job", kind="stable").round(3).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
