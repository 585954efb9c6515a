"""The single-group confirmatory models of one wave."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from surveypca import limits
from surveypca.analysis.confirmatory import tables
from surveypca.analysis.confirmatory.samples import estimate_moments, find_insufficient_sample, select_sample
from surveypca.analysis.confirmatory.specification import Specification
from surveypca.analysis.confirmatory.tables import ConfirmatoryResults, ModelProblem, WaveModels
from surveypca.analysis.table_schema import concat_results
from surveypca.config.confirm import ConfirmatoryModelName
from surveypca.model.schema import Model
from surveypca.preprocessing.clean_wave import CleanWave
from surveypca.preprocessing.matrix_wave import SummaryMatrixWave
from surveypca.stats.confirmatory.discrepancy import Discrepancy, MlDiscrepancy
from surveypca.stats.confirmatory.estimation import FactorModelFit, SolutionStatus, fit_factor_model
from surveypca.stats.confirmatory.fit_indices import compute_fit_indices, compute_residual_correlations
from surveypca.stats.confirmatory.sample_statistics import (
    build_least_squares,
    build_likelihood,
    is_positive_definite,
)
from surveypca.stats.confirmatory.standardized import standardize_solution
from surveypca.stats.correlation.pearson import compute_moments

RESIDUAL_COUNT = 10


def _build_discrepancy(
    wave: CleanWave | SummaryMatrixWave, specification: Specification, model: Model
) -> Discrepancy | str:
    """Return the wave's fit function, or the reason why no model can be fitted."""
    if len(specification.items) < 3:
        return "items"
    if len(specification.items) > limits.MAX_CONFIRMATORY_ITEMS:
        return "limit"
    indices = [wave.column_names.index(item) for item in specification.items]
    if isinstance(wave, SummaryMatrixWave):
        keys = list(specification.keys.values())
        covariance = wave.pearson_moments.covariance[np.ix_(indices, indices)] * np.outer(keys, keys)
        if not is_positive_definite(covariance):
            return "singular"
        return MlDiscrepancy(
            np.array([wave.respondent_count]), np.zeros((1, len(keys))), covariance[None], None
        )
    sample, _ = select_sample(wave, specification)
    is_ordinal = np.array([bool(wave.columns[index].scale.codes) for index in indices])
    if model.matrix == "polychoric" and is_ordinal.any():
        if skip_reason := find_insufficient_sample(sample):
            return skip_reason
        has_correlations = np.isfinite(compute_moments(sample).correlation).all()
        return build_least_squares(sample, is_ordinal) if has_correlations else "singular"
    moments = estimate_moments(sample, wave.missing_method)
    return moments if isinstance(moments, str) else build_likelihood([moments])


def describe_problem(
    fit: FactorModelFit, items: list[str], factors: list[str], groups: Sequence[str] = ()
) -> ModelProblem | None:
    """Name the parts of a solution that is not admissible. `items` and `factors` name the structure's axes."""
    diagnosis = fit.diagnosis
    if diagnosis.status is SolutionStatus.ADMISSIBLE:
        return None
    masks = fit.structure.unpack(diagnosis.is_implicated.any(axis=0, keepdims=True).astype(float))
    is_factor_implicated = masks.loadings[0].any(axis=0) | masks.factor_covariance[0].any(axis=0)
    return ModelProblem(
        diagnosis.status,
        [items[index] for index in np.flatnonzero(masks.residual_variances[0])],
        [factors[index] for index in np.flatnonzero(is_factor_implicated)],
        [name for name, row in zip(groups, diagnosis.is_implicated, strict=False) if row.any()],
    )


def collect_fit_statistics(fit: FactorModelFit) -> dict[str, float]:
    """Return the statistics by name. A model without estimates has only its size."""
    statistics = asdict(compute_fit_indices(fit)) if fit.diagnosis.status.has_estimates else {"df": fit.df}
    return {"respondents": float(fit.discrepancy.counts.sum())} | statistics


def tabulate_statistics(statistics: dict[str, float]) -> pd.DataFrame:
    return pd.DataFrame({"statistic": list(statistics), "value": np.array(list(statistics.values()), float)})


def _tabulate_model(
    fit: FactorModelFit, specification: Specification, wave_name: str, model_name: ConfirmatoryModelName
) -> ConfirmatoryResults:
    status, statistics = fit.diagnosis.status, collect_fit_statistics(fit)
    labels = {"wave": wave_name, "model": model_name}
    if not status.has_estimates:
        table = tables.ConfirmatoryFitTable.from_frame(
            tabulate_statistics(statistics), **labels, status=status.value
        )
        return ConfirmatoryResults(confirmatory_fit=table)
    solution, structure = standardize_solution(fit), fit.structure
    items, factors = np.array(specification.items), np.array(list(specification.get_factors(model_name)))
    is_admissible, is_bifactor = status is SolutionStatus.ADMISSIBLE, structure.is_orthogonal
    reliability = pd.DataFrame(
        {
            "factor": name,
            "composite_reliability": solution.compute_omega(is_member),
            "omega_hierarchical": solution.compute_omega(is_member, index) if is_bifactor else np.nan,
            "ave": solution.compute_average_variance_extracted(is_member, index),
        }
        for index, (name, is_member) in enumerate(zip(factors, structure.pattern.T, strict=True))
    )
    if is_bifactor and is_admissible:
        statistics |= {
            "omega_total": reliability["composite_reliability"].iloc[0],
            "omega_hierarchical": reliability["omega_hierarchical"].iloc[0],
            "ecv": solution.compute_explained_common_variance(0),
        }
    item_index, factor_index = structure.loading_index
    loadings = pd.DataFrame(
        {
            "factor": factors[factor_index],
            "item": items[item_index],
            "key": np.array(list(specification.keys.values()))[item_index],
            "loading": solution.loadings[item_index, factor_index],
            "se": solution.loading_errors[item_index, factor_index],
        }
    )
    first, second = np.triu_indices(0 if is_bifactor else len(factors), 1)
    correlations = pd.DataFrame(
        {
            "factor": factors[first],
            "other": factors[second],
            "correlation": solution.correlations[first, second],
            "se": solution.correlation_errors[first, second],
        }
    )
    first, second = np.triu_indices(len(items), 1)
    residuals = pd.DataFrame(
        {
            "item": items[first],
            "other": items[second],
            "residual": compute_residual_correlations(fit)[0, first, second],
        }
    ).sort_values("residual", key=lambda values: -values.abs().round(6), kind="stable", ignore_index=True)
    return ConfirmatoryResults(
        confirmatory_fit=tables.ConfirmatoryFitTable.from_frame(
            tabulate_statistics(statistics), **labels, status=status.value
        ),
        confirmatory_loadings=tables.ConfirmatoryLoadingsTable.from_frame(
            loadings, **labels, status=status.value
        ),
        confirmatory_correlations=tables.ConfirmatoryCorrelationsTable.from_frame(correlations, **labels)
        if len(correlations)
        else None,
        confirmatory_reliability=tables.ConfirmatoryReliabilityTable.from_frame(reliability, **labels)
        if is_admissible
        else None,
        confirmatory_residuals=tables.ConfirmatoryResidualsTable.from_frame(
            residuals.head(RESIDUAL_COUNT), **labels
        ),
    )


def fit_wave_models(
    wave: CleanWave | SummaryMatrixWave,
    specification: Specification,
    model: Model,
    model_names: Sequence[ConfirmatoryModelName],
) -> ConfirmatoryResults:
    name, is_holdout = wave.spec.name, bool(wave.spec.holdout)
    discrepancy = _build_discrepancy(wave, specification, model)
    if isinstance(discrepancy, str):
        return ConfirmatoryResults(
            {name: WaveModels(specification, 0, is_holdout, "", skip_reason=discrepancy)}
        )
    if "single" in model_names and len(specification.subscales) < 2:  # `correlated` would be the same model
        model_names = [model_name for model_name in model_names if model_name != "correlated"]
    results, problems = [], {}
    for model_name in model_names:
        if model_name == "bifactor" and len(specification.subscales) < 2:
            problems[str(model_name)] = ModelProblem(SolutionStatus.NOT_IDENTIFIED, [], [], [])
            continue
        fit = fit_factor_model(discrepancy, specification.build_structure(model_name))
        results.append(_tabulate_model(fit, specification, name, model_name))
        if problem := describe_problem(fit, specification.items, list(specification.get_factors(model_name))):
            problems[model_name] = problem
    estimator = (
        "WLSMV" if not isinstance(discrepancy, MlDiscrepancy) else "MLM" if discrepancy.sampling else "ML"
    )
    summary = WaveModels(
        specification, int(discrepancy.counts[0]), is_holdout, estimator, list(model_names), problems
    )
    return concat_results([ConfirmatoryResults({name: summary}), *results])
