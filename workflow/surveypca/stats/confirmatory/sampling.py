"""The design-based covariance of sample statistics, from each respondent's influence on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
lazy from scipy import sparse

from surveypca.stats.survey.replicate_weights import ReplicateWeights
from surveypca.stats.survey.sample import Matrix, SurveyDesign, Vector

BLOCK_ROW_COUNT = 1024

# Row indices → row × statistic weighted influence values. A statistic's error is their sum over all rows.
InfluenceFunction = Callable[[Vector], Matrix]


@dataclass(frozen=True)
class SamplingCovariance:
    """The joint covariance of every group's statistics, without the dense matrix over all groups.

    It is blockdiag(`within`) + D' diag(`signs`) D. A row of D (`shared`) belongs to a replicate, a stratum mean, or a
    sampling unit with respondents in several groups.
    """

    within: np.ndarray  # (group, statistic, statistic)
    shared: np.ndarray  # (group, row, statistic)
    signs: np.ndarray  # (row,)

    @classmethod
    def from_independent(cls, covariances: Sequence[SamplingCovariance]) -> SamplingCovariance:
        return cls.from_blocks(np.concatenate([covariance.get_group_blocks() for covariance in covariances]))

    @classmethod
    def from_blocks(cls, blocks: np.ndarray) -> SamplingCovariance:
        return cls(blocks, blocks[:, :0], np.empty(0))

    def get_group_blocks(self) -> np.ndarray:
        """Return each group's own covariance matrix."""
        if not self.signs.size:
            return self.within
        return np.asarray(self.within + (self.shared.mT * self.signs) @ self.shared)

    def transform(self, coefficients: np.ndarray) -> SamplingCovariance:
        """Return the covariance of `coefficients[g].T @ statistics[g]`, for each group g."""
        return SamplingCovariance(
            coefficients.mT @ self.within @ coefficients, self.shared @ coefficients, self.signs
        )

    def compute_sum_covariance(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the covariance of the sum over groups g of `coefficients[g].T @ statistics[g]`."""
        transformed = self.transform(coefficients)
        shared = transformed.shared.sum(axis=0)
        return np.asarray(transformed.within.sum(axis=0) + (shared.T * self.signs) @ shared)


def estimate_sampling_covariance(
    influences: Sequence[InfluenceFunction], designs: Sequence[SurveyDesign]
) -> SamplingCovariance:
    """Estimate the covariance by linearisation, from each group's influence function and design.

    The designs must share one numbering of their clusters, or of their replicates.
    """
    if not designs[0].replicate_factors:
        return _estimate_cluster_covariance(influences, designs)
    shared = np.stack(list(map(_compute_replicate_deviations, influences, designs, strict=True)))
    group_count, replicate_count, size = shared.shape
    return SamplingCovariance(np.zeros((group_count, size, size)), shared, np.ones(replicate_count))


def count_design_df(designs: Sequence[SurveyDesign]) -> int:
    """Return the degrees of freedom of a variance from groups that share one numbering of clusters or replicates."""
    if replicates := designs[0].replicate_factors:
        return ReplicateWeights(replicates, designs[0].cluster_index).compute_degrees_of_freedom()
    clusters = np.unique(np.concatenate([design.cluster_index for design in designs]))
    cluster_counts = np.bincount(designs[0].stratum_index[clusters])
    return max(1, len(clusters) - int((cluster_counts > 1).sum()))


def count_shared_rows(designs: Sequence[SurveyDesign]) -> int:
    """Return the number of rows that `SamplingCovariance.shared` would have, which determines its memory."""
    if not designs:
        return 0
    if replicates := designs[0].replicate_factors:
        return int(replicates.factors.shape[1])
    return int(_find_shared_clusters(designs).sum() + designs[0].stratum_index.max() + 1)


def _find_shared_clusters(designs: Sequence[SurveyDesign]) -> Vector:
    group_clusters = np.concatenate([np.unique(design.cluster_index) for design in designs])
    return np.bincount(group_clusters, minlength=len(designs[0].stratum_index)) > 1


def _compute_replicate_deviations(compute_influence: InfluenceFunction, design: SurveyDesign) -> Matrix:
    replicates = design.replicate_factors
    assert replicates
    deviations = sum(
        (replicates.factors[design.cluster_index[rows]] - np.float64(1)).T @ compute_influence(rows)
        for rows in _split_by_cluster(design.cluster_index)
    )
    return np.asarray(deviations * np.sqrt(replicates.scale))


def _split_by_cluster(cluster_index: Vector) -> Iterator[Vector]:
    """Yield the row indices in blocks of whole clusters, sorted by cluster."""
    order = np.argsort(cluster_index, kind="stable")
    starts = np.unique(np.searchsorted(cluster_index[order], cluster_index[order[::BLOCK_ROW_COUNT]]))
    for start, stop in pairwise([*starts, len(order)]):
        yield order[start:stop]


def _sum_by_index(values: Matrix, index: Vector) -> tuple[Vector, Matrix]:
    """Return the distinct elements of `index`, and the sum of the rows of `values` for each."""
    distinct, inverse = np.unique(index, return_inverse=True)
    if len(distinct) == len(index):
        return index, values
    return distinct, sparse.csr_array((np.ones(len(index)), (inverse, np.arange(len(index))))) @ values


def _estimate_cluster_covariance(
    influences: Sequence[InfluenceFunction], designs: Sequence[SurveyDesign]
) -> SamplingCovariance:
    """Sum n/(n - 1) * (sum of tt' - TT'/n) over strata, for n cluster totals t with the stratum total T.

    A stratum with one cluster is centred at the grand mean, which is zero.
    """
    stratum_index = designs[0].stratum_index
    cluster_counts = np.bincount(stratum_index)
    correction = np.sqrt(cluster_counts / np.maximum(cluster_counts - 1, 1))
    is_shared = _find_shared_clusters(designs)
    shared_index, shared_count = np.cumsum(is_shared) - 1, int(is_shared.sum())
    size = influences[0](np.arange(1)).shape[1]
    within = np.zeros((len(designs), size, size))
    shared = np.zeros((len(designs), shared_count + len(cluster_counts), size))
    for group, (compute_influence, design) in enumerate(zip(influences, designs, strict=True)):
        for rows in _split_by_cluster(design.cluster_index):
            clusters, totals = _sum_by_index(compute_influence(rows), design.cluster_index[rows])
            totals = totals * correction[stratum_index[clusters], None]
            spans_groups = is_shared[clusters]
            shared[group, shared_index[clusters[spans_groups]]] = totals[spans_groups]
            exclusive = totals[~spans_groups]
            within[group] += exclusive.T @ exclusive
            strata, stratum_totals = _sum_by_index(totals, stratum_index[clusters])
            shared[group, shared_count + strata] += stratum_totals
    shared[:, shared_count:] *= np.sqrt((cluster_counts > 1) / np.maximum(cluster_counts, 1))[:, None]
    return SamplingCovariance(within, shared, np.repeat([1.0, -1.0], [shared_count, len(cluster_counts)]))
