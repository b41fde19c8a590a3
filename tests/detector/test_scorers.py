"""The papers' scores, and the filling of missing values, against cases worked out apart from the code."""

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA

from plantwatch.detector.fused_scorer import FusedScorer
from plantwatch.detector.paper_scorers import EgadScorer, MladScorer
from plantwatch.detector.scaler import Scaler
from plantwatch.detector.scorer import Observed


def observed(errors):
    errors = torch.tensor(np.array([errors]), dtype=torch.float32)
    return Observed(torch.zeros_like(errors), errors, torch.zeros(errors.shape[:2]))


def test_egad_smooths_the_largest_robustly_scaled_error():
    scorer = EgadScorer(1, 2)
    scorer.fit(observed([[0, 0], [-1, 10], [2, 20], [3, -30], [4, 40]]))  # medians 2 and 20, IQRs 2 and 20
    first, second = (12 - 2) / 2.01, (80 - 20) / 20.01
    scores = scorer.replay(observed([[-12, 20], [4, 80]]))[0].tolist()
    assert scores == pytest.approx([0.2 * first, 0.8 * 0.2 * first + 0.2 * second])


def test_mlad_scores_what_principal_components_leave_of_errors_scaled_by_the_window_before():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(401, 1)) * [1, 2, 3, 0] + 0.2 * rng.normal(size=(401, 4))
    size = np.abs(errors)

    def scaled(tick):
        window = size[max(tick - 100, 0) : tick] if tick >= 10 else size
        lower, median, upper = np.quantile(window, [0.25, 0.5, 0.75], axis=0, method="nearest")
        return (size[tick] - median) / (upper - lower + 0.01)

    normalised = np.array([scaled(tick) for tick in range(401)])
    pca = PCA(0.9).fit(normalised)
    scorer = MladScorer(1, 4)
    scorer.fit(observed(errors))
    expected = np.abs(pca.inverse_transform(pca.transform(normalised)) - normalised).sum(1)
    np.testing.assert_allclose(scorer.replay(observed(errors))[0], expected, atol=1e-4)


@pytest.mark.parametrize(("days", "noticed"), [(10, True), (2, False)])
def test_a_level_that_is_odd_for_the_time_of_day_is_noticed_given_enough_days(days, noticed):
    torch.manual_seed(0)
    time = torch.arange(days * 288, dtype=torch.float64)[None] / 288
    levels = (0.5 * torch.sin(2 * torch.pi * time)).float()[..., None] + 0.03 * torch.randn(1, days * 288, 2)
    history = Observed(levels, 0.01 * torch.randn_like(levels), time)
    scorer = FusedScorer(1, 2)
    scorer.fit(history)
    usual, shifted = scorer.replay(history).mean(), scorer.replay(history._replace(days=time + 0.5)).mean()
    assert (shifted > 5 * usual) == noticed


def test_missing_levels_are_filled_with_their_conditional_mean():
    covariance = np.array([[1, 0.8, 0.5], [0.8, 1, 0.6], [0.5, 0.6, 1]])
    scaler = Scaler(torch.ones(1, 3, dtype=torch.bool))
    scaler.precision.copy_(torch.tensor(np.linalg.inv(covariance)))
    filled = scaler.fill(torch.tensor([[[1, np.nan, np.nan], [np.nan, 1, 2], [3, 2, 1], [np.nan] * 3]]))
    one_missing = covariance[0, 1:] @ np.linalg.solve(covariance[1:, 1:], [1, 2])
    np.testing.assert_allclose(filled[0], [[1, 0.8, 0.5], [one_missing, 1, 2], [3, 2, 1], [0, 0, 0]], atol=1e-5)
