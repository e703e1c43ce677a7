import numpy as np

from tfga_nb.signals.correlation import pearson


def shifted(eeg, lags):
    return np.stack([np.pad(eeg[:, lag:], ((0, 0), (0, lag))).T for lag in range(lags)], axis=1)


def my_lagged__looks_backwards(eeg, lags):
    return shifted(eeg[:, ::-1], lags)[::-1].reshape(eeg.shape[1], -1)


def my_lagged__wraps_round(eeg, lags):
    return np.hstack([np.roll(eeg, -lag, axis=1).T for lag in range(lags)])


def my_lagged__groups_by_channel(eeg, lags):
    return shifted(eeg, lags).transpose(0, 2, 1).reshape(eeg.shape[1], -1)


def my_ridge__takes_the_penalty_as_it_is(design, target, penalty):
    return np.linalg.solve(design.T @ design + penalty * np.eye(design.shape[1]), design.T @ target)


def my_ridge__adds_to_every_entry(design, target, penalty):
    xx = design.T @ design
    return np.linalg.solve(xx + penalty * xx.diagonal().mean(), design.T @ target)


def my_ridge__scales_each_diagonal_entry(design, target, penalty):
    xx = design.T @ design
    return np.linalg.solve(xx + penalty * np.diag(xx.diagonal()), design.T @ target)


def correlations(reconstruction, pair, length, starts):
    return np.array([pearson(reconstruction[at : at + length], pair[:, at : at + length]).tolist() for at in starts])


def my_margins__subtracts_the_second(reconstruction, pair, length, hop):
    return correlations(reconstruction, pair, length, range(0, len(reconstruction) - length + 1, hop)) @ [1, -1]


def my_margins__drops_the_last_window(reconstruction, pair, length, hop):
    return correlations(reconstruction, pair, length, range(0, len(reconstruction) - length, hop)) @ [-1, 1]
