"""Weighted k-means, with k selected by the weighted mean silhouette width."""

import numpy as np

from surveypca.parallel import map_rows
from surveypca.stats.survey.sample import Matrix, Vector

INITIALIZATION_COUNT = 8
SEARCH_SAMPLE_SIZE = 2_000  # initialisation and silhouettes use a random subsample of this size
REFINEMENT_SAMPLE_SIZE = 200_000


def assign_clusters(points: Matrix, centroids: Matrix) -> Vector:
    def assign_block(rows: slice) -> Vector:
        return (np.square(centroids).sum(axis=1) / 2 - points[rows] @ centroids.T).argmin(axis=1)

    return map_rows(assign_block, len(points), len(centroids))


def fit_kmeans(
    points: Matrix, weights: Vector, cluster_counts: list[int], seed: int
) -> tuple[Matrix, Vector]:
    """Fit k-means for each k in `cluster_counts`, and select the k with the highest silhouette width.

    Return its centroids, in descending order of cluster weight, and the silhouette width of every k.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(points))
    search_rows, refinement_rows = order[:SEARCH_SAMPLE_SIZE], order[:REFINEMENT_SAMPLE_SIZE]
    search_points, search_weights = points[search_rows], weights[search_rows]
    squared_norms = np.square(search_points).sum(axis=1)
    distances = np.sqrt(
        np.maximum(squared_norms[:, None] + squared_norms - 2 * search_points @ search_points.T, 0)
    )
    solutions = [
        _run_lloyd(
            search_points,
            search_weights,
            _initialize_centroids(distances, search_points, search_weights, k, rng),
            25,
        )
        for k in cluster_counts
    ]
    silhouette_widths = np.array(
        [
            compute_silhouette(distances, search_weights, assign_clusters(search_points, centroids))
            for centroids in solutions
        ]
    )
    centroids = _run_lloyd(
        points[refinement_rows],
        weights[refinement_rows],
        solutions[int(silhouette_widths.argmax())][None],
        300,
    )
    cluster_weights = np.bincount(assign_clusters(points, centroids), weights, len(centroids))
    return centroids[np.argsort(-cluster_weights, kind="stable")], silhouette_widths


def _initialize_centroids(
    distances: Matrix, points: Matrix, weights: Vector, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw k-means++ centroids, with probability proportional to weight × squared distance to the nearest."""
    centroid_indices, min_squared_distances = [], np.ones((INITIALIZATION_COUNT, len(points)))
    for centroid_index in range(k):
        cumulative_mass = np.cumsum(weights * min_squared_distances, axis=1)
        centroid_indices.append(
            (cumulative_mass < rng.random((INITIALIZATION_COUNT, 1)) * cumulative_mass[:, -1:]).sum(axis=1)
        )
        squared_distances = np.square(distances[centroid_indices[-1]])
        min_squared_distances = (
            np.minimum(min_squared_distances, squared_distances) if centroid_index else squared_distances
        )
    return points[np.column_stack(centroid_indices)]


def _run_lloyd(points: Matrix, weights: Vector, centroids: np.ndarray, max_iterations: int) -> Matrix:
    """Run Lloyd's algorithm from a stack of `centroids`, and return the result with the lowest inertia."""
    weighted_points = np.column_stack([points * weights[:, None], weights])
    for _ in range(max_iterations):
        cost = np.square(centroids).sum(axis=2, keepdims=True) / 2 - centroids @ points.T
        min_cost = cost.min(axis=1, keepdims=True)
        totals = (cost == min_cost).astype(float) @ weighted_points
        updated_centroids = np.divide(
            totals[..., :-1], totals[..., -1:], out=centroids.copy(), where=totals[..., -1:] > 0
        )
        if np.abs(updated_centroids - centroids).max() < 1e-9:
            break
        centroids = updated_centroids
    return centroids[(min_cost[:, 0] @ weights).argmin()]


def compute_silhouette(distances: Matrix, weights: Vector, labels: Vector) -> float:
    """Return Rousseeuw's mean silhouette width, with all means weighted."""
    labels = np.unique(labels, return_inverse=True)[1]
    if not labels.any():
        return 0.0
    weighted_membership = np.eye(labels.max() + 1)[labels] * weights[:, None]
    distance_sums, cluster_weights, assigned_cells = (
        distances @ weighted_membership,
        weighted_membership.sum(axis=0),
        (np.arange(len(labels)), labels),
    )
    peer_weights = cluster_weights[labels] - weights
    within_distance = distance_sums[assigned_cells] / np.maximum(peer_weights, 1e-12)
    between_distance = distance_sums / cluster_weights
    between_distance[assigned_cells] = np.inf
    between_distance = between_distance.min(axis=1)
    silhouette_widths = np.where(
        peer_weights > 1e-12,
        (between_distance - within_distance)
        / np.maximum(np.maximum(within_distance, between_distance), 1e-12),
        0,
    )
    return float(np.average(silhouette_widths, weights=weights))
