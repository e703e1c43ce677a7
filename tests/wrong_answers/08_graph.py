import torch
from torch.nn import functional as F

from tfga_nb.extraction.graph import normalize_adjacency


def my_normalize__divides_each_row_by_its_degree(adjacency):
    return adjacency / adjacency.sum(dim=1, keepdim=True)


def my_normalize__forgets_the_roots(adjacency):
    return adjacency / torch.outer(adjacency.sum(dim=1), adjacency.sum(dim=1))


def my_normalize__counts_links_and_ignores_their_strengths(adjacency):
    counts = (adjacency > 0).sum(dim=1)
    return adjacency / torch.outer(counts, counts).sqrt()


def my_epsilon__standardises_each_node(x, scale, shift):
    return F.elu(scale * F.layer_norm(x, x.shape[1:]) + shift)


def my_epsilon__divides_by_one_less_than_the_nodes(x, scale, shift):
    return F.elu(scale * (x - x.mean(dim=0)) / x.std(dim=0) + shift)


def my_epsilon__scales_after_the_elu(x, scale, shift):
    return scale * F.elu(F.batch_norm(x, None, None, training=True)) + shift


def my_graph_convolution__never_uses_the_graph(E, adjacency, W1, W2):
    return F.elu(F.elu(E @ W1) @ W2 + E)


def my_graph_convolution__does_not_normalise(E, adjacency, W1, W2):
    return F.elu(adjacency @ F.elu(E @ W1) @ W2 + E)


def my_graph_convolution__adds_the_residual_last(E, adjacency, W1, W2):
    return F.elu(normalize_adjacency(adjacency) @ F.elu(E @ W1) @ W2) + E


def my_graph_convolution__mixes_before_the_inner_elu(E, adjacency, W1, W2):
    return F.elu(F.elu(normalize_adjacency(adjacency) @ E @ W1) @ W2 + E)
