import numpy as np


def my_pearson__keeps_the_means(a, b):
    return a @ b / np.sqrt((a @ a) * (b @ b))


def my_pearson__divides_by_standard_deviations(a, b):
    return (a - a.mean()) @ (b - b.mean()) / (a.std() * b.std())


def my_pearson__forgets_the_root(a, b):
    a, b = a - a.mean(), b - b.mean()
    return a @ b / ((a @ a) * (b @ b))


def my_response__reverses_the_filter(e, h):
    return np.convolve(e, h[::-1])[: len(e)]


def my_response__wraps_round(e, h):
    return np.array([sum(h[delay] * e[t - delay] for delay in range(len(h))) for t in range(len(e))])


def my_response__centres_the_filter(e, h):
    return np.convolve(e, h, "same")
