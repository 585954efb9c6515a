import numpy as np
import pytest
from matplotlib.path import Path as PolygonPath

from surveypca.stats.density_contours import trace_density_contours

COVERAGES = (0.9, 0.75, 0.5, 0.25)


def test_contours_of_a_bivariate_normal_are_circles_with_the_stated_coverage():
    points = np.random.default_rng(0).standard_normal((50_000, 2))
    contours = list(trace_density_contours(points, np.ones(len(points)), COVERAGES, 10))
    assert [coverage for coverage, _ in contours] == list(COVERAGES)
    for coverage, vertices in contours:
        assert np.hypot(*vertices.T) == pytest.approx(np.sqrt(-2 * np.log(1 - coverage)), abs=0.07)


def test_coverage_is_weighted():
    points = np.random.default_rng(0).standard_normal((5_000, 2))
    weights = np.exp(0.7 * points[:, 0])
    ((_, vertices),) = trace_density_contours(points, weights, [0.5], 10)
    is_inside = PolygonPath(vertices).contains_points(points)
    assert np.average(is_inside, weights=weights) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_every_contour_encloses_the_minimum_count_despite_outliers_and_extreme_weights(seed):
    rng = np.random.default_rng(seed)
    points = rng.standard_t(3, (rng.integers(30, 400), 2)).round(seed % 3)
    contours = list(trace_density_contours(points, rng.lognormal(0, 1.5, len(points)), COVERAGES, 10))
    assert contours
    assert all(PolygonPath(vertices).contains_points(points).sum() >= 10 for _, vertices in contours)
