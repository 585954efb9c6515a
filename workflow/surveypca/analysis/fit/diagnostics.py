"""Diagnostic checks of a fitted solution."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from surveypca.analysis.check import Check, get_severity
from surveypca.analysis.fit import checks
from surveypca.analysis.fit.solution import Solution
from surveypca.model.schema import Model
from surveypca.stats.decomposition.components import Components, ComponentType
from surveypca.stats.decomposition.confidence_intervals import EigenvalueClusters, IntervalEstimates
from surveypca.stats.decomposition.extraction import compute_model_degrees_of_freedom, get_max_factor_count
from surveypca.stats.decomposition.refit import ReplicateFits
from surveypca.stats.diagnostics.fit_indices import ModelFit, compute_fit_indices, compute_satorra_bentler_n

NEGLIGIBLE_SMOOTHING = 5e-4  # a smaller change is invisible in printed correlations
POOR_FIT_THRESHOLD = 0.08  # RMSEA or SRMR
MIN_TLI = 0.9
MIN_LOADING_SUM_RATIO = 0.15  # absolute sum of the loadings divided by the sum of absolute loadings


def check_component_count(solution: Solution) -> Check:
    retained_count, suggested_count = solution.components.retained_count, solution.suggested_count
    parallel_analysis = (
        solution.factor_parallel_analysis if solution.is_common_factor else None
    ) or solution.component_parallel_analysis
    # An index of nominal items, such as a wealth index, uses only the first component by design.
    is_nominal_index = solution.association.has_nominal and retained_count == 1 <= suggested_count
    factor_count = (
        solution.suggest_count(is_common_factor=True) if solution.factor_parallel_analysis else None
    )
    is_supported = (
        is_nominal_index
        or retained_count in (suggested_count, factor_count)
        or (
            suggested_count < retained_count <= solution.parallel_factor_count
            and solution.principal_axes.is_well_defined(retained_count)
        )
    )
    return checks.ComponentCountCheck(
        value=retained_count,
        severity=get_severity(not retained_count or not is_supported),
        suggested_count=suggested_count,
        component_count=solution.suggest_count(is_common_factor=False),
        factor_count=factor_count,
        parallel_factor_count=solution.parallel_factor_count,
        draw_count=parallel_analysis.draw_count,
    )


def check_eigenvalue_gaps(
    components: Components, clusters: EigenvalueClusters | None, intervals: IntervalEstimates | None
) -> Check | None:
    if not (clusters and intervals and components.retained_count):
        return None
    retained_clusters = clusters.name_ranges[: clusters.cluster_index[components.retained_count - 1] + 1]
    no_interval_mask = np.isnan(intervals.lower[0])
    unstable_components = [
        name
        for name, has_no_interval in zip(
            components.names[components.main_columns], no_interval_mask[components.main_columns], strict=True
        )
        if has_no_interval
    ]
    close_clusters = [(first, last) for first, last in retained_clusters if first != last]
    return checks.EigenvalueGapCheck(
        len(unstable_components), get_severity(unstable_components), close_clusters, unstable_components
    )


def check_sign_indeterminacy(solution: Solution, replicates: ReplicateFits, model: Model) -> Check | None:
    """Flag the components whose sign is indeterminate.

    The sign convention makes each component's loadings sum to a positive number, which is unstable when
    they nearly cancel.
    """
    components = solution.components
    is_principal = components.main_type is ComponentType.PRINCIPAL
    # The sign convention sums a principal component's eigenvector.
    units = components.scale[:, None] if is_principal else 1
    scaled_loadings = components.loadings[:, components.main_columns] * units
    sums = scaled_loadings.sum(axis=0)
    se = replicates.replication.compute_standard_error(
        (replicates.loadings[..., components.main_columns] * units).sum(axis=1), sums
    )
    cancelling_mask = np.abs(sums) < MIN_LOADING_SUM_RATIO * np.abs(scaled_loadings).sum(axis=0)
    if not components.is_rotated and replicates.replication.replicate_count:
        # Later unrotated components are always bipolar, so only the standard error is informative.
        cancelling_mask[1:] = False
    anchored_names = {component.name for component in model.components if component.anchored}
    candidate_loadings = components.loadings[:, components.main_columns]
    if components.is_rotated:
        # An anchor also names the column of its primary loading, so only that column can use it.
        magnitudes = np.abs(candidate_loadings)
        candidate_loadings = candidate_loadings * (magnitudes == magnitudes.max(axis=1, keepdims=True))
    anchors = {
        name: solution.column_names[column.argmax()]
        for name, column, is_indeterminate in zip(
            components.names[components.main_columns],
            candidate_loadings.T,
            cancelling_mask | (np.abs(sums) < 3 * se),
            strict=True,
        )
        if is_indeterminate and name not in anchored_names and column.max() > 0
    }
    return (
        checks.SignIndeterminacyCheck(len(anchors), "warn", anchors)
        if anchors and components.retained_count
        else None
    )


def check_numerical_problems(solution: Solution) -> Iterator[Check]:
    """Yield checks for matrix smoothing, nonconvergence, Heywood cases and underidentification."""
    components, association = solution.components, solution.association
    if (max_change := association.max_smoothing_change) > NEGLIGIBLE_SMOOTHING:
        yield checks.MatrixSmoothingCheck(
            max_change,
            get_severity(True, max_change > 0.1),
            np.linalg.eigvalsh(association.unsmoothed_correlation)[0],
        )
    if not components.retained_count:
        return
    if not components.unrotated.has_converged:
        yield checks.ConvergenceCheck(np.nan, "fail", "extraction")
    elif components.rotation and not components.rotation.has_converged:
        yield checks.ConvergenceCheck(np.nan, "fail", "rotation")
    if heywood_items := [solution.column_names[index] for index in components.heywood_items]:
        yield checks.HeywoodCaseCheck(len(heywood_items), "warn", heywood_items)
    item_count = len(solution.columns)
    if (
        solution.is_common_factor
        and (model_df := compute_model_degrees_of_freedom(item_count, components.retained_count)) <= 0
    ):
        yield checks.IdentificationCheck(
            model_df, get_severity(True, model_df < 0), get_max_factor_count(item_count)
        )


def estimate_model_fit(solution: Solution, factors: Components, replicates: ReplicateFits) -> ModelFit:
    """Return the fit indices of `factors`, which were extracted from the matrix of `solution`."""
    if _is_uncorrected_chi2_valid(solution):
        return compute_fit_indices(factors, solution.respondent_count - 1)
    return compute_fit_indices(factors, compute_satorra_bentler_n(factors, replicates))


def check_model_fit(solution: Solution, replicates: ReplicateFits) -> checks.ModelFitCheck | None:
    components = solution.components
    if not (solution.is_common_factor and components.retained_count):
        return None
    is_uncorrected = _is_uncorrected_chi2_valid(solution)
    statistics = estimate_model_fit(solution, components, replicates)
    severity = get_severity(
        statistics.rmsea > POOR_FIT_THRESHOLD
        or statistics.srmr > POOR_FIT_THRESHOLD
        or statistics.tli < MIN_TLI
    )
    check = checks.ModelFitCheck(statistics.srmr, severity, statistics, not is_uncorrected, "")
    if not np.isnan(statistics.chi2):
        return check
    if statistics.df <= 0:
        return replace(check, omission_reason="degrees_of_freedom")
    return replace(
        check,
        omission_reason="singular"
        if is_uncorrected or replicates.replication.replicate_count
        else "replicates",
    )


def _is_uncorrected_chi2_valid(solution: Solution) -> bool:
    """Return whether the uncorrected likelihood ratio has a χ² distribution.

    That requires ML extraction from the Pearson correlations of complete cases in a simple random sample.
    """
    sample, settings = solution.optional_sample, solution.settings
    if settings.extraction != "ml" or settings.matrix in ("spearman", "polychoric"):
        return False
    return not sample or not (
        sample.is_weighted or sample.has_missing or sample.design.has_psus or sample.design.replicate_factors
    )
