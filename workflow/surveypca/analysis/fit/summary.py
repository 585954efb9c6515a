"""The baseline's main statistics, as exposed by the Python API."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surveypca.analysis.fit.solution import Solution
from surveypca.model.schema import Model
from surveypca.stats.survey.sample import Matrix, Vector


@dataclass(frozen=True)
class BaselineSummary:
    respondent_count: int
    retained_count: int
    extraction: str
    column_names: list[str]
    component_names: list[str]  # of the main columns, as in `loadings` and `structure`
    eigenvalues: Vector
    loadings: Matrix
    structure: Matrix
    factor_correlations: Matrix
    explained_variance: Vector  # additive, even if the columns correlate
    eigenvectors: Matrix
    communalities: Vector
    correlation: Matrix

    @classmethod
    def from_solution(cls, solution: Solution, respondent_count: int) -> Self:
        components = solution.components
        return cls(
            respondent_count=respondent_count,
            retained_count=components.retained_count,
            extraction=components.extraction.name,
            column_names=[column.name for column in solution.columns],
            component_names=components.names[components.main_columns],
            eigenvalues=components.eigenvalues,
            loadings=components.loadings[:, components.main_columns],
            structure=components.structure[:, components.main_columns],
            factor_correlations=components.correlation,
            explained_variance=components.explained_variance[components.main_columns],
            eigenvectors=components.principal_vectors,
            communalities=components.communalities,
            correlation=solution.association.correlation,
        )

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Summarise a saved model, which stores no eigenvectors."""
        loadings, factor_correlations = (
            model.loadings[:, model.main_slice],
            _recover_factor_correlations(model),
        )
        structure = loadings @ factor_correlations
        item_variances = model.standardizer.sd**2 if model.matrix == "covariance" else np.ones(len(loadings))
        # The stored sums of squares are in the matrix's units, which FAMD does not store.
        sums_of_squares = np.array([component.variance for component in model.components[model.main_slice]])
        additive_ratio = (
            item_variances @ (loadings * structure) / np.maximum(item_variances @ loadings**2, 1e-300)
        )
        return cls(
            respondent_count=sum(wave.respondents for wave in model.waves),
            retained_count=model.retained,
            extraction=model.extraction,
            column_names=model.column_names,
            component_names=model.main_component_names,
            eigenvalues=np.array(model.eigenvalues),
            loadings=loadings,
            structure=structure,
            factor_correlations=factor_correlations,
            explained_variance=sums_of_squares * additive_ratio,
            eigenvectors=np.empty((len(model.columns), 0)),
            communalities=np.array([column.communality for column in model.columns], float),
            correlation=np.array(model.analysed_correlations),
        )


def _recover_factor_correlations(model: Model) -> Matrix:
    """Return Φ, which is not stored, from R × score coefficients ∝ structure = pattern × Φ."""
    if model.rotation not in ("oblimin", "promax") or model.retained < 2:
        return np.eye(len(model.main_component_names))
    scaled_structure = np.array(model.analysed_correlations) @ model.coefficients[:, model.main_slice]
    scaled_correlations = np.linalg.lstsq(model.loadings[:, model.main_slice], scaled_structure)[0]
    correlations = scaled_correlations / np.diag(scaled_correlations)
    return (correlations + correlations.T) / 2
