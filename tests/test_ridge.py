import numpy as np
import pytest

from tfga_nb.signals.ridge import apply_lagged, fit_ridge, held_out_correlations, lagged_moments, ridge_path


def test_the_shortcuts_equal_a_lagged_matrix_built_by_hand():
    rng = np.random.default_rng(0)
    eeg, target, weights = rng.standard_normal((3, 52)), rng.standard_normal(50), rng.standard_normal((4, 3))
    by_hand = np.hstack([np.pad(eeg.T[lag:], ((0, lag), (0, 0))) for lag in range(4)])[:50]
    moments = lagged_moments([(eeg, target)], lags=4)
    np.testing.assert_allclose(moments.xx, by_hand.T @ by_hand, atol=1e-5)
    np.testing.assert_allclose(moments.xy, by_hand.T @ target, atol=1e-5)
    np.testing.assert_allclose(apply_lagged(weights, eeg)[:50], by_hand @ weights.ravel(), atol=1e-5)


@pytest.mark.parametrize(("lags", "penalty"), [(4, 0.1), (1, 1.0)])
def test_the_ridge_path_equals_a_direct_solution(lags, penalty):
    rng = np.random.default_rng(0)
    moments = lagged_moments([(rng.standard_normal((3, 52)), rng.standard_normal(50))], lags)
    direct = np.linalg.solve(moments.xx + penalty * np.diag(moments.xx).mean() * np.eye(3 * lags), moments.xy)
    np.testing.assert_allclose(ridge_path(moments, np.array([penalty]))[:, 0], direct, atol=1e-9)


def late_response(parts, lags):
    """The moments of a target that arrives 5 samples late on 32 channels, under noise that they largely share."""
    rng = np.random.default_rng(0)
    target = rng.standard_normal(1_600)
    shared = (rng.standard_normal((32, 32)) * 0.8 ** np.arange(32)) @ rng.standard_normal((32, 1_600))
    eeg = 0.04 * np.outer(rng.standard_normal(32), np.roll(target, 5)) + shared + 0.2 * rng.standard_normal((32, 1_600))
    pieces = zip(np.split(eeg, parts, axis=1), np.split(target, parts), strict=True)
    return [lagged_moments([piece], lags) for piece in pieces]


def test_the_weights_find_the_delay():
    assert np.linalg.norm(fit_ridge(late_response(4, lags=10)).reshape(10, 32), axis=1).argmax() == 5


def test_the_held_out_correlation_rises_once_the_lags_reach_the_response():
    short, enough = (held_out_correlations(late_response(2, lags)).mean(axis=0).max() for lags in (5, 6))
    assert enough > short + 0.1
