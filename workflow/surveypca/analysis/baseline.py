"""Construction of the frozen model from the baseline's solution."""

from collections.abc import Sequence

import numpy as np

from surveypca.analysis.comparison.aligned_waves import AlignedWaves, pool_means
from surveypca.analysis.fit.solution import Solution
from surveypca.analysis.postestimation.quantiles import fit_quantile_cuts
from surveypca.analysis.scoring.scored_wave import ScoredWave, compute_column_sums, score_wave
from surveypca.config.stage_settings import BaselineSettings
from surveypca.errors import InputError
from surveypca.model.schema import Model, ModelColumn, ModelComponent, ModelItem, ModelWave
from surveypca.preprocessing.clean_wave import MIN_ROW_COUNT, CleanWave
from surveypca.preprocessing.encode_item import map_labels_to_codes
from surveypca.preprocessing.matrix_wave import SummaryMatrixWave
from surveypca.stats.correlation.contingency import compute_code_proportions
from surveypca.stats.correlation.pearson import smooth_correlation
from surveypca.stats.decomposition.scores import Standardizer
from surveypca.stats.survey.domain_means import compute_weighted_covariance
from surveypca.stats.survey.sample import Matrix, Vector, compute_effective_n, count_observed


def build_model(solution: Solution, waves: Sequence[CleanWave | SummaryMatrixWave]) -> Model:
    pearson, settings, components, first_wave = (
        solution.pearson,
        solution.settings,
        solution.components,
        waves[0],
    )
    names = [column.name for column in solution.columns]
    standardizer = Standardizer(pearson.mean, pearson.sd, smooth_correlation(pearson.correlation))
    communalities, coefficients, loadings, variances = (
        components.communalities,
        components.score_coefficients,
        components.loadings,
        components.sums_of_squares,
    )
    is_from_matrix = isinstance(first_wave, SummaryMatrixWave)
    missing_method = first_wave.missing_method if isinstance(first_wave, CleanWave) else "partial"
    mean, sd = _compute_score_moments(solution, standardizer, coefficients, missing_method)
    if is_from_matrix:
        proportions, effective_n = [np.empty(0)] * len(names), float(first_wave.respondent_count)
    else:
        proportions = compute_code_proportions(
            solution.sample, [column.scale.codes for column in solution.columns]
        )
        effective_n = compute_effective_n(solution.sample.weights)
    return Model(
        waves=[
            ModelWave(
                name=wave.spec.name, respondents=wave.respondent_count, sha256=wave.provenance.checksums
            )
            for wave in waves
        ],
        effective_n=effective_n,
        from_matrix=is_from_matrix,
        matrix=settings.matrix,
        extraction=settings.extraction,
        rotation=settings.rotation,
        retained=components.retained_count,
        weighted=settings.weighted,
        missing=missing_method if settings.missing == "auto" else settings.missing,
        min_answered=settings.min_answered,
        invalid=first_wave.spec.cleaning.invalid,
        eigenvalues=components.eigenvalues.tolist(),
        noise_eigenvalues=solution.critical_eigenvalues.tolist() if settings.components == "auto" else [],
        items=[
            ModelItem(
                name=coding.item,
                scale=coding.scale,
                reverse=coding.reverse,
                wording=first_wave.provenance.metadata[coding.item].wording,
                codes=map_labels_to_codes(first_wave.provenance.metadata[coding.item], coding),
            )
            for coding in first_wave.spec.codings
        ],
        columns=[
            ModelColumn(
                **dict(column),
                mean=pearson.mean[index],
                sd=pearson.sd[index],
                shares=proportions[index].tolist(),
                communality=communalities[index],
            )
            for index, column in enumerate(solution.columns)
        ],
        components=[
            ModelComponent(
                name=name,
                main=name in components.names[components.main_columns],
                anchored=name in solution.anchors,
                variance=variances[index],
                offset=mean[index] / sd[index],
                raw_sd=sd[index] * np.sqrt(variances[index]),
                coefficients=dict(zip(names, coefficients[:, index] / sd[index], strict=True)),
                loadings=dict(zip(names, loadings[:, index], strict=True)),
            )
            for index, name in enumerate(components.names)
        ],
        pearson_correlations=standardizer.correlation.tolist(),
        analysed_correlations=solution.association.correlation.tolist(),
    )


def _compute_score_moments(
    solution: Solution, standardizer: Standardizer, coefficients: Matrix, missing_method: str
) -> tuple[Vector, Vector]:
    """Return the mean and SD of the scores before standardisation.

    They are 0 and 1 only for PCA of the Pearson correlations of complete data. Under `em`, they are those
    that the fitted moments imply for complete responses.
    """
    settings = solution.settings
    if missing_method != "pairwise" or solution.sample is None or not solution.sample.has_missing:
        mean, covariance = (
            np.zeros(coefficients.shape[1]),
            coefficients.T @ standardizer.correlation @ coefficients,
        )
    else:
        scored_sample = solution.sample.select_rows(
            count_observed(solution.sample.responses) >= settings.min_answered * len(coefficients)
        )
        if scored_sample.row_count < MIN_ROW_COUNT:
            raise InputError(
                f"fewer than {MIN_ROW_COUNT} respondents answered {settings.min_answered:.0%} "
                "of the items; lower `analysis.min_answered`"
            )
        mean, covariance = compute_weighted_covariance(
            standardizer.compute_scores(scored_sample.responses, coefficients), scored_sample.weights
        )
    return mean, np.sqrt(np.where(np.diag(covariance) > 1e-12, np.diag(covariance), 1))


def add_score_statistics(model: Model, waves: Sequence[CleanWave], settings: BaselineSettings) -> Model:
    """Return `model` with the statistics that require the baseline's scores.

    These are the columns' means among scored respondents, the standard errors of the mean scores, and the
    quantile cut points.
    """
    fitted_waves = [wave.align_to_columns(model.matrix_columns) for wave in waves]
    scored_waves = [score_wave(wave, model, include_groups=False) for wave in fitted_waves]
    aligned_waves = AlignedWaves.from_waves(
        scored_waves, [wave.spec.name for wave in waves], settings.analysis
    )
    se = pool_means(
        [aligned_waves.estimate_means(wave, wave.scores) for wave in aligned_waves.waves]
    ).to_columns("mean")["se"][0]
    se_by_score = dict(
        zip(model.score_names, [score_se if np.isfinite(score_se) else None for score_se in se], strict=True)
    )
    totals = [
        _sum_imputed_responses(wave, scored_wave, model)
        for wave, scored_wave in zip(fitted_waves, scored_waves, strict=True)
    ]
    means = np.sum(totals, axis=0) / sum(scored_wave.weights.sum() for scored_wave in scored_waves)
    return model.model_copy(
        update={
            "columns": [
                column.model_copy(update={"scored_mean": float(mean)})
                for column, mean in zip(model.columns, means, strict=True)
            ],
            "components": [
                component.model_copy(update={"mean_se": se_by_score[component.name]})
                for component in model.components
            ],
            "subscales": [
                subscale.model_copy(update={"mean_se": se_by_score[subscale.name]})
                for subscale in model.subscales
            ],
            "quantiles": settings.quantiles and fit_quantile_cuts(scored_waves, model, settings.quantiles),
        }
    )


def _sum_imputed_responses(wave: CleanWave, scored_wave: ScoredWave, model: Model) -> Vector:
    """Return the weighted column sums of the standardised, imputed responses of the scored rows.

    Over all baseline waves, the complete cases sum to zero if the model is their weighted fit, so they are
    then omitted.
    """
    is_centred = model.weighted and model.missing in ("partial", "listwise") and not wave.spec.holdout
    row_mask = scored_wave.row_mask & ~wave.complete_mask if is_centred else scored_wave.row_mask
    return compute_column_sums(
        wave, model, np.flatnonzero(row_mask), scored_wave.weights[row_mask[scored_wave.row_mask], None]
    )[0]
