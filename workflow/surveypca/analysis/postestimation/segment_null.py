"""The null distribution of the silhouette width, in a population without segments."""

import numpy as np

from surveypca.model.schema import Model
from surveypca.preprocessing.clean_wave import CleanWave
from surveypca.stats.kmeans import fit_kmeans
from surveypca.stats.latent_normal import simulate_latent_normal
from surveypca.stats.survey.sample import Vector

NULL_SAMPLE_COUNT, MAX_NULL_SAMPLE_SIZE = 10, 400


def simulate_null_silhouettes(wave: CleanWave, model: Model, row_count: int, k: int, seed: int) -> Vector:
    """Return k-means silhouette widths in samples of normal traits, measured by items like those of `wave`.

    Scores from ordinal items are bounded and lie on a lattice, which alone raises the silhouette. So the null
    simulates responses and scores them with `model`.
    """
    wave, row_count = wave.apply_fit_weighting(True), min(row_count, MAX_NULL_SAMPLE_SIZE)
    responses = np.full((NULL_SAMPLE_COUNT * row_count, len(model.columns)), np.nan)
    responses[:, [model.column_names.index(name) for name in wave.column_names]] = simulate_latent_normal(
        wave.sample, wave.pearson_moments, len(responses), np.random.default_rng(seed)
    )
    null_samples = np.split(model.compute_scores(responses)[:, model.main_slice], NULL_SAMPLE_COUNT)
    return np.concatenate([fit_kmeans(points, np.ones(row_count), [k], seed)[1] for points in null_samples])
