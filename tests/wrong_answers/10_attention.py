import torch
from torch.nn import functional as F


def same_chunk(frames, chunk):
    return torch.arange(frames)[:, None] // chunk == torch.arange(frames) // chunk


def my_attention__ignores_the_chunks(local_q, local_k, global_q, global_k, values, chunk):
    return (F.relu(local_q @ local_k.T / chunk) ** 2 + global_q @ global_k.T / len(values)) @ values


def my_attention__squares_without_the_relu(local_q, local_k, global_q, global_k, values, chunk):
    local = (local_q @ local_k.T / chunk) ** 2 * same_chunk(len(values), chunk)
    return (local + global_q @ global_k.T / len(values)) @ values


def my_attention__divides_the_global_part_by_the_chunk(local_q, local_k, global_q, global_k, values, chunk):
    local = F.relu(local_q @ local_k.T / chunk) ** 2 * same_chunk(len(values), chunk)
    return (local + global_q @ global_k.T / chunk) @ values


def turned(x, angles):
    a, b = x.chunk(2, dim=1)
    return torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], dim=1)


def my_rotate__turns_every_pair_at_one_speed(x):
    return turned(x, torch.arange(len(x))[:, None])


def my_rotate__turns_backwards(x):
    pairs = x.shape[1] // 2
    return turned(x, -torch.arange(len(x))[:, None] * 10_000 ** (-torch.arange(pairs) / pairs))


def my_gate__takes_equation_8_literally(table, values):
    v, u = values.chunk(2, dim=1)
    return torch.sigmoid(u * (table @ v) * (table @ u))


def my_gate__swaps_the_halves(table, values):
    u, v = values.chunk(2, dim=1)
    return (table @ u) * v * torch.sigmoid((table @ v) * u)


def my_gate__pairs_each_half_with_itself(table, values):
    v, u = values.chunk(2, dim=1)
    return (table @ v) * v * torch.sigmoid((table @ u) * u)
