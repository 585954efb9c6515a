"""Variance estimation from the replicate weights that a survey publishes instead of strata and PSUs."""

from dataclasses import dataclass

import numpy as np

from surveypca.parallel import map_in_threads, split_rows, sum_rows
from surveypca.stats.survey.replication import ReplicateTotalsFunction, Replication, TotalsFunction
from surveypca.stats.survey.sample import Matrix, ReplicateFactors, Rows, Vector

RANK_SAMPLE_SIZE = 4_000  # rows sampled to estimate the rank of the replicate weights


@dataclass(frozen=True)
class ReplicateWeights(Replication):
    replicate_factors: ReplicateFactors
    cluster_index: Vector  # cluster index of each row

    @property
    def replicate_count(self) -> int:
        return self.replicate_factors.factors.shape[1]

    def make_replicate_totals(
        self, compute_totals: TotalsFunction, weights: Vector
    ) -> ReplicateTotalsFunction:
        """Compute each replicate as the full-sample totals, plus weight increases, minus weight decreases.

        Rows whose weights a jackknife leaves unchanged cost nothing, and `compute_totals` gets no negative
        weight.
        """
        column_count = int(np.sqrt(compute_totals(slice(1), weights[:1]).size))
        full_sample_totals = sum_rows(
            lambda rows: compute_totals(rows, weights[rows]), len(weights), column_count
        )

        def sum_weighted_rows(rows: Vector, row_weights: Vector) -> np.ndarray | float:
            blocks = split_rows(len(rows), column_count) if len(rows) else []
            return sum((compute_totals(rows[block], row_weights[block]) for block in blocks), 0.0)

        def compute_replicate(replicate_index: int) -> np.ndarray:
            weight_change = (
                self.replicate_factors.factors[:, replicate_index][self.cluster_index] - 1.0
            ) * weights
            increased_rows, decreased_rows = (
                np.flatnonzero(weight_change > 0),
                np.flatnonzero(weight_change < 0),
            )
            return (
                full_sample_totals
                + sum_weighted_rows(increased_rows, weight_change[increased_rows])
                - sum_weighted_rows(decreased_rows, -weight_change[decreased_rows])
            )

        def compute_batch(batch: slice) -> np.ndarray:
            return np.stack(list(map_in_threads(compute_replicate, range(self.replicate_count)[batch])))

        return compute_batch

    def compute_sums(
        self, values: Matrix, domain_index: Vector | None = None, domain_count: int = 1
    ) -> np.ndarray:
        def sum_block(rows: Rows) -> Matrix:
            return self.replicate_factors.factors[self.cluster_index[rows]].T.astype(float) @ values[rows]

        if domain_index is None:
            return sum_rows(sum_block, len(values), self.replicate_count)[:, None]

        def sum_domain(index: int) -> Matrix:
            domain_rows = np.flatnonzero(domain_index == index)
            return sum_rows(
                lambda block: sum_block(domain_rows[block]), len(domain_rows), self.replicate_count
            )

        return np.stack([sum_domain(index) for index in range(domain_count)], axis=1)

    def select_rows(self, rows: Rows) -> ReplicateWeights:
        return ReplicateWeights(self.replicate_factors, self.cluster_index[rows])

    def compute_deviations(self, replicates: np.ndarray, estimate: np.ndarray) -> np.ndarray:
        """Centre on `estimate`. Exclude replicates whose statistic is not finite, and rescale the rest."""
        is_finite = np.isfinite(replicates)
        with np.errstate(invalid="ignore", divide="ignore"):
            scale = self.replicate_factors.scale * len(replicates) / is_finite.sum(axis=0)
            return np.where(is_finite, replicates - estimate, 0) * np.sqrt(scale)

    def compute_degrees_of_freedom(self, rows: Rows = slice(None)) -> int:
        """Return the rank of the differences between the replicate weights and the full-sample weights."""
        clusters = self.cluster_index[rows]
        factor_deviations = self.replicate_factors.factors[
            clusters[:: len(clusters) // RANK_SAMPLE_SIZE + 1]
        ] - np.float64(1)
        eigenvalues = np.linalg.eigvalsh(factor_deviations.T @ factor_deviations)
        # The tolerance exceeds the rounding error of published weights in a replicate equal to the full
        # sample.
        return max(1, int((eigenvalues > 1e-6 * eigenvalues[-1]).sum()))
