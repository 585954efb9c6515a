"""The tables of a fitted solution, with confidence intervals from its replicates."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from surveypca.analysis.fit import diagnostics, reliability, tables
from surveypca.analysis.fit.neighbouring_counts import tabulate_neighbouring_counts
from surveypca.analysis.fit.solution import Solution
from surveypca.analysis.fit.tables import FitResults
from surveypca.analysis.table_schema import to_long_frame
from surveypca.model.schema import Model
from surveypca.stats.decomposition import retention
from surveypca.stats.decomposition.components import Components, ComponentType
from surveypca.stats.decomposition.confidence_intervals import (
    EigenvalueClusters,
    IntervalEstimates,
    compute_loading_intervals,
    find_eigenvalue_clusters,
)
from surveypca.stats.decomposition.refit import ReplicateFits, ReplicateMatrices, refit_replicates


def fit_replicates(solution: Solution) -> ReplicateFits:
    reweighting, settings = solution.association.reweighting, solution.settings
    if not reweighting:
        return ReplicateFits.create_empty(solution.components)
    rng = np.random.default_rng(settings.seed)
    replicate_matrices = ReplicateMatrices.from_sample(solution.sample, reweighting, settings.replicates, rng)
    return refit_replicates(replicate_matrices, solution.components)


def build_fit_results(
    wave_name: str, solution: Solution, replicates: ReplicateFits, model: Model, is_baseline: bool
) -> FitResults:
    """Return the checks and tables of `solution`.

    `is_baseline` means that the model was fitted to this wave alone.
    """
    components, item_names = solution.components, solution.column_names
    clusters = (
        find_eigenvalue_clusters(components, replicates) if replicates.replication.replicate_count else None
    )
    intervals = compute_loading_intervals(components, replicates, clusters) if clusters else None
    subscales = reliability.build_subscales(solution, model)
    fit_check = diagnostics.check_model_fit(solution, replicates)
    is_sign_reference = is_baseline or (len(model.waves) > 1 and wave_name == model.waves[0].name)
    checks = [
        diagnostics.check_component_count(solution),
        diagnostics.check_eigenvalue_gaps(components, clusters, intervals),
        diagnostics.check_sign_indeterminacy(solution, replicates, model) if is_sign_reference else None,
        *diagnostics.check_numerical_problems(solution),
        fit_check,
        *reliability.check_subscales(solution, model, subscales),
    ]
    retained_by_rule = _apply_retention_rules(solution)
    correlations = to_long_frame(
        {"item": item_names, "other": item_names}, correlation=solution.association.correlation
    )
    result = FitResults(
        checks={wave_name: [check for check in checks if check]},
        eigenvalues=tables.EigenvaluesTable.from_frame(
            _tabulate_eigenvalues(solution, clusters), wave=wave_name
        ),
        loadings=tables.LoadingsTable.from_frame(
            _tabulate_loadings(components, item_names, intervals), wave=wave_name
        ),
        communalities=tables.CommunalitiesTable.from_frame(
            to_long_frame({"item": item_names}, communality=components.communalities), wave=wave_name
        ),
        retention=tables.RetentionTable.from_frame(
            to_long_frame({"rule": retained_by_rule}, components=list(retained_by_rule.values())),
            wave=wave_name,
        ),
        correlations=tables.CorrelationsTable.from_frame(correlations, wave=wave_name),
    )
    if clusters and len(cluster_table := _tabulate_eigenvalue_clusters(clusters)):
        result = replace(
            result, eigenvalue_blocks=tables.EigenvalueClustersTable.from_frame(cluster_table, wave=wave_name)
        )
    if components.rotation:
        result = replace(
            result,
            rotation=tables.RotatedVarianceTable.from_frame(
                _tabulate_rotated_variance(components), wave=wave_name
            ),
        )
    if components.is_rotated:
        names = components.names[components.main_columns]
        component_correlations = to_long_frame(
            {"component": names, "other": names}, correlation=components.correlation
        )
        result = replace(
            result,
            component_correlations=tables.ComponentCorrelationsTable.from_frame(
                component_correlations, wave=wave_name
            ),
        )
    if fit_check:
        statistics = asdict(fit_check.statistics)
        fit_indices = to_long_frame({"statistic": statistics}, value=list(statistics.values()))
        result = replace(
            result,
            model_fit=tables.FitIndicesTable.from_frame(fit_indices, wave=wave_name),
            factor_counts=tables.FactorCountsTable.from_frame(
                tabulate_neighbouring_counts(solution, replicates, fit_check.statistics), wave=wave_name
            ),
        )
    if model.subscales and subscales:
        result = replace(
            result,
            reliability=tables.ReliabilityTable.from_frame(
                reliability.estimate_reliability(solution, subscales), wave=wave_name
            ),
            item_analysis=tables.ItemAnalysisTable.from_frame(
                reliability.tabulate_item_analysis(solution, subscales), wave=wave_name
            ),
        )
    return result


def _tabulate_eigenvalues(solution: Solution, clusters: EigenvalueClusters | None) -> pd.DataFrame:
    eigenvalues = solution.components.eigenvalues
    proportion = eigenvalues / eigenvalues.sum()
    columns = {
        "eigenvalue": eigenvalues,
        "proportion": proportion,
        "cumulative": proportion.cumsum(),
        "threshold": solution.critical_eigenvalues,
        "retained": np.arange(len(eigenvalues)) < solution.components.retained_count,
    }
    if clusters:
        columns |= {"se": clusters.se, "proportion_se": clusters.proportion_se}
        columns |= {
            name: np.where(clusters.is_isolated, bounds[clusters.cluster_index], np.nan)
            for name, bounds in _get_interval_bounds(clusters).items()
        }
    if factor_parallel_analysis := solution.factor_parallel_analysis:
        columns |= {
            "reduced": factor_parallel_analysis.eigenvalues,
            "reduced_threshold": factor_parallel_analysis.critical_values,
        }
    return to_long_frame({"component": ComponentType.PRINCIPAL.make_names(len(eigenvalues))}, **columns)


def _get_interval_bounds(clusters: EigenvalueClusters) -> dict[str, np.ndarray]:
    return {
        "lower": clusters.sums.lower,
        "upper": clusters.sums.upper,
        "proportion_lower": clusters.proportions.lower,
        "proportion_upper": clusters.proportions.upper,
    }


def _tabulate_eigenvalue_clusters(clusters: EigenvalueClusters) -> pd.DataFrame:
    """Return the clusters of two or more eigenvalues, excluding those with zero variance."""
    first_names, last_names = zip(*clusters.name_ranges, strict=True)
    sums = clusters.sums
    table = to_long_frame(
        {"first": first_names},
        last=last_names,
        eigenvalue=sums.value,
        se=sums.se,
        proportion=clusters.proportions.value,
        **_get_interval_bounds(clusters),
    )
    return table[(clusters.sizes > 1) & (sums.value > 0)].reset_index(drop=True)


def _tabulate_loadings(
    components: Components, item_names: list[str], intervals: IntervalEstimates | None
) -> pd.DataFrame:
    eigenvectors = np.full(components.loadings.shape, np.nan)
    eigenvectors[:, : components.principal_count] = components.principal_vectors
    interval_columns = (
        {"se": intervals.se, "lower": intervals.lower, "upper": intervals.upper} if intervals else {}
    )
    return to_long_frame(
        {"item": item_names, "component": components.names},
        loading=components.loadings,
        eigenvector=eigenvectors,
        unstable=np.isnan(intervals.lower) if intervals else False,
        structure=components.structure,
        contribution=components.contributions,
        cos2=components.structure**2,
        **interval_columns,
    )


def _tabulate_rotated_variance(components: Components) -> pd.DataFrame:
    explained_variance = components.explained_variance[components.main_columns]
    return to_long_frame(
        {"component": components.names[components.main_columns]},
        sum_of_squares=components.sums_of_squares[components.main_columns],
        variance=explained_variance,
        proportion=explained_variance / components.eigenvalues.sum(),
    )


def _apply_retention_rules(solution: Solution) -> dict[str, int]:
    eigenvalues = solution.components.eigenvalues
    rules = {"parallel analysis": solution.suggest_count(is_common_factor=False)}
    if solution.factor_parallel_analysis:
        rules["parallel analysis of factors"] = solution.parallel_factor_count
        rules["salient loadings"] = solution.suggest_count(is_common_factor=True)
    return rules | {
        "Kaiser's rule": retention.count_by_kaiser(solution.association, eigenvalues),
        "Velicer's MAP": retention.count_by_map(solution.association),
        "80% of the variance": retention.count_by_cumulative_variance(eigenvalues, 0.8),
    }
