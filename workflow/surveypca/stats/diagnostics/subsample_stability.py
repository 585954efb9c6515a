"""Stability of components across subsample sizes, and recovery of a known plane in simulation."""

from collections.abc import Callable

import numpy as np

from surveypca.parallel import map_in_threads
from surveypca.stats.correlation.pearson import CrossProducts, Moments, to_correlation
from surveypca.stats.decomposition.alignment import compute_tucker_congruence
from surveypca.stats.decomposition.eigen import compute_eigenpairs
from surveypca.stats.survey.sample import Matrix, Sample, Vector

SUBSAMPLE_SIZES = np.array([10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000])


def compute_subsample_congruence(
    sample: Sample,
    pearson: Moments,
    compute_scale: Callable[[Matrix, Matrix], Matrix],
    component_count: int,
    seed: int,
) -> tuple[Vector, np.ndarray]:
    """Return subsample sizes, and the size × draw × component congruence with the full-sample eigenvectors.

    `compute_scale` maps the columns' means and SDs to their SDs in the decomposed matrix.
    """
    sizes = np.unique(np.minimum(SUBSAMPLE_SIZES, sample.row_count))[-7:]
    draw_count = 40 if sample.item_count <= 100 else 8

    cross_products = CrossProducts(sample)

    def compute_top_eigenvectors(mean: np.ndarray, sd: np.ndarray, correlation: np.ndarray) -> np.ndarray:
        scales = compute_scale(mean, sd)
        matrix = np.nan_to_num(correlation * scales[..., :, None] * scales[..., None, :])
        return compute_eigenpairs(matrix)[1][..., :component_count]

    def draw_congruences(subsample_size: int) -> Matrix:
        subsample_rows = np.random.default_rng([seed, subsample_size]).integers(
            sample.row_count, size=(draw_count, subsample_size)
        )
        totals = np.stack(
            [cross_products.compute_totals(rows, sample.weights[rows]) for rows in subsample_rows]
        )
        mean, variance, correlation = cross_products.convert_totals(totals)
        return np.abs(
            compute_tucker_congruence(
                compute_top_eigenvectors(mean, np.sqrt(variance), correlation), full_sample_vectors
            )
        )

    full_sample_vectors = compute_top_eigenvectors(pearson.mean, pearson.sd, pearson.correlation)
    congruences = (
        map(draw_congruences, sizes)
        if sample.item_count < 30
        else map_in_threads(draw_congruences, list(sizes))
    )
    return sizes, np.array(list(congruences))


def simulate_plane_recovery(
    slopes: Vector, noise_sd: float, sample_size: int, rng: np.random.Generator
) -> tuple[Vector, Vector]:
    """Return the angles between z = ax + by and the planes fitted by covariance and correlation PCA.

    Angles are in degrees. In each of 100 samples, x and y are uniform on [−1, 1], and z has normal noise with
    SD `noise_sd`.
    """
    xy = rng.uniform(-1, 1, (100, 2, sample_size))
    points = np.concatenate(
        [xy, (slopes @ xy + rng.normal(0, noise_sd, (100, sample_size)))[:, None]], axis=1
    )
    points -= points.mean(axis=2, keepdims=True)
    scatter = points @ points.mT
    true_normal = np.r_[slopes, -1][:, None]
    sd = np.sqrt(np.diagonal(scatter, axis1=1, axis2=2))[..., None]

    def compute_angles(normals: np.ndarray) -> Vector:
        return np.degrees(
            np.arccos(np.minimum(np.abs(compute_tucker_congruence(normals, true_normal)[:, 0]), 1))
        )

    covariance_normals = compute_eigenpairs(scatter)[1][..., 2:]
    correlation_normals = compute_eigenpairs(to_correlation(scatter))[1][..., 2:] / sd
    return compute_angles(covariance_normals), compute_angles(correlation_normals)
