"""The salient-loadings rule for the number of common factors.

In a large sample, parallel analysis of the reduced matrix also counts minor factors, such as pairs of
similarly worded items. Parallel analysis of components ignores those, but merges strongly correlated factors.
The rule chooses between them by the interpretability of the solution and the drop in the scree plot.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from surveypca.stats.decomposition.eigen import compute_eigenpairs
from surveypca.stats.decomposition.retention import is_singular_matrix, reduce_correlations
from surveypca.stats.decomposition.rotation import rotate_loadings
from surveypca.stats.survey.sample import Matrix, Vector

MIN_PRIMARY_LOADING = 0.4
MIN_INDICATOR_COUNT = 3
MIN_EIGENVALUE_RATIO = 1.5
# Items are essentially unidimensional if the first axis explains this proportion of the common variance. For
# two equal factors, that is a correlation of .8.
MAX_FIRST_AXIS_PROPORTION = 0.9
ROTATION_TOLERANCE = 1e-4


@dataclass(frozen=True)
class PrincipalAxes:
    """The principal axes of the reduced `correlation`. One decomposition serves every number of factors."""

    correlation: Matrix
    _is_defined_by_count: dict[int, bool] = field(default_factory=dict)

    @cached_property
    def _eigenpairs(self) -> tuple[Vector, Matrix]:
        return compute_eigenpairs(
            reduce_correlations(self.correlation.copy(), is_singular_matrix(self.correlation))
        )

    def is_well_defined(self, factor_count: int) -> bool:
        """Return whether each oblimin-rotated factor has the salient primary loadings of three items."""
        eigenvalues, eigenvectors = self._eigenpairs
        if (
            not 0 < MIN_INDICATOR_COUNT * factor_count <= len(eigenvalues)
            or not eigenvalues[factor_count - 1]
        ):
            return False
        if factor_count not in self._is_defined_by_count:
            loadings = eigenvectors[:, :factor_count] * np.sqrt(eigenvalues[:factor_count])
            if factor_count > 1:
                loadings = (
                    loadings
                    @ rotate_loadings(loadings[None], "oblimin", None, ROTATION_TOLERANCE).transform[0]
                )
            magnitudes = np.abs(loadings)
            primary_factors = magnitudes.argmax(axis=1)[magnitudes.max(axis=1) >= MIN_PRIMARY_LOADING]
            self._is_defined_by_count[factor_count] = bool(
                np.bincount(primary_factors, minlength=factor_count).min() >= MIN_INDICATOR_COUNT
            )
        return self._is_defined_by_count[factor_count]

    def has_eigenvalue_drop(self, factor_count: int) -> bool:
        """Return whether eigenvalue number `factor_count` is at least `MIN_EIGENVALUE_RATIO` times the next."""
        eigenvalues = self._eigenpairs[0]
        return bool(eigenvalues[factor_count - 1] >= MIN_EIGENVALUE_RATIO * eigenvalues[factor_count])

    def is_multidimensional(self, factor_count: int) -> bool:
        """Return whether the first axis leaves enough of the common variance of `factor_count` factors."""
        eigenvalues = self._eigenpairs[0]
        return bool(eigenvalues[0] < MAX_FIRST_AXIS_PROPORTION * eigenvalues[:factor_count].sum())

    def select_factor_count(self, component_count: int, max_factor_count: int) -> int:
        """Return the number of factors, given the parallel analyses' counts of components and of factors."""
        if not max_factor_count:
            return 0
        initial_count = int(np.clip(component_count, 1, max_factor_count))
        for count in range(max_factor_count, initial_count, -1):
            if (
                self.has_eigenvalue_drop(count)
                and self.is_multidimensional(count)
                and self.is_well_defined(count)
            ):
                return count
        if self.has_eigenvalue_drop(initial_count) or any(
            map(self.is_well_defined, range(initial_count, max_factor_count + 1))
        ):
            return initial_count
        return next(filter(self.is_well_defined, range(initial_count - 1, 1, -1)), 1)
