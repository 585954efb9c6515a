"""The fit of the factor models with one factor fewer and one more than the retained number."""

from dataclasses import asdict

import pandas as pd

from surveypca.analysis.fit.diagnostics import estimate_model_fit
from surveypca.analysis.fit.solution import Solution
from surveypca.stats.decomposition.components import extract_components
from surveypca.stats.decomposition.extraction import get_max_factor_count
from surveypca.stats.decomposition.refit import ReplicateFits
from surveypca.stats.diagnostics.fit_indices import ModelFit


def tabulate_neighbouring_counts(
    solution: Solution, replicates: ReplicateFits, retained_fit: ModelFit
) -> pd.DataFrame:
    """Return a row for the retained count, its identified neighbours, and the suggested count."""
    retained_factors, rows = solution.components, []
    retained_count, max_count = retained_factors.retained_count, get_max_factor_count(len(solution.columns))
    other_counts = {retained_count - 1, retained_count + 1, solution.suggested_count}
    for count in sorted({retained_count, *(count for count in other_counts if 1 <= count <= max_count)}):
        factors, model_fit = retained_factors, retained_fit
        if count != retained_count:
            factors = extract_components(factors.matrix, count, extraction=factors.extraction.name)
            model_fit = estimate_model_fit(solution, factors, replicates)
        rows.append(
            {
                "factors": count,
                "retained": count == retained_count,
                "proportion": factors.explained_variance.sum() / factors.eigenvalues.sum(),
                **asdict(model_fit),
                "well_defined": solution.principal_axes.is_well_defined(count),
                "proper": factors.unrotated.has_converged and not len(factors.heywood_items),
            }
        )
    return pd.DataFrame(rows)
