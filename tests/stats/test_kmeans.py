import numpy as np
from numpy.testing import assert_allclose

from surveypca.stats.kmeans import assign_clusters, compute_silhouette, fit_kmeans


def test_recovers_simulated_clusters_in_weight_order():
    rng = np.random.default_rng(0)
    true_centroids, true_labels = np.array([[0, 0], [3, 0], [0, 3], [3, 3]]), rng.integers(4, size=5000)
    points = true_centroids[true_labels] + 0.5 * rng.standard_normal((5000, 2))
    centroids, silhouette_widths = fit_kmeans(points, (4.0 - true_labels) ** 2, list(range(2, 9)), seed=1)
    assert silhouette_widths.argmax() == 2
    assert_allclose(centroids, true_centroids, atol=0.06)
    assert (assign_clusters(points, centroids) == true_labels).mean() > 0.99


def test_silhouette_matches_manual_calculation():
    x = np.array([0, 1, 5, 7.0])
    silhouette_widths = [(6 - 1) / 6, (5 - 1) / 5, (4.5 - 2) / 4.5, (6.5 - 2) / 6.5]
    assert_allclose(
        compute_silhouette(np.abs(x[:, None] - x), np.ones(4), np.array([0, 0, 1, 1])),
        np.mean(silhouette_widths),
    )
