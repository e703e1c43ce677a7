import torch
from torch.nn import functional as F
from torch.nn.functional import scaled_dot_product_attention as attention


def look_forwards__looks_backwards(channel, kernels):
    return torch.stack([F.pad(channel, (len(one) - 1, 0)).unfold(0, len(one), 2) @ one for one in kernels])


def look_forwards__flips_the_kernels(channel, kernels):
    return torch.stack([F.pad(channel, (0, len(one) - 1)).unfold(0, len(one), 2) @ one.flip(0) for one in kernels])


def my_attention__does_not_scale(queries, keys, values):
    return (queries @ keys.T).softmax(dim=1) @ values


def my_attention__takes_the_softmax_down_the_columns(queries, keys, values):
    return (queries @ keys.T / keys.shape[1] ** 0.5).softmax(dim=0) @ values


def my_attention__scales_by_the_number_of_items(queries, keys, values):
    return (queries @ keys.T / len(keys) ** 0.5).softmax(dim=1) @ values


def across_electrodes__forgets_the_position_code(J, Z, P, W_Q, W_K):
    return J + attention(Z @ W_Q, Z @ W_K, J)


def across_electrodes__forgets_the_residual(J, Z, P, W_Q, W_K):
    return attention((Z + P) @ W_Q, (Z + P) @ W_K, J)


def across_electrodes__swaps_queries_and_keys(J, Z, P, W_Q, W_K):
    return J + attention((Z + P) @ W_K, (Z + P) @ W_Q, J)
