"""Polychoric, polyserial and Pearson correlations of ordinal and continuous items, as in lavaan's lavCor."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from surveypca.parallel import map_in_threads, split_range
from surveypca.stats.correlation.contingency import encode_ordinal
from surveypca.stats.correlation.pearson import Moments
from surveypca.stats.correlation.polychoric import (
    EPSILON,
    INFINITE_THRESHOLD,
    Polychoric,
    compute_normal_density,
    maximize_likelihood,
)
from surveypca.stats.survey.sample import Matrix, Rows, Sample, Vector, to_float

# Binning a continuous item at this resolution changes a correlation by less than 1 part in 10,000
BINS_PER_SD = 32


@dataclass(frozen=True)
class _PolyserialLikelihood:
    """The likelihoods of one continuous item with each ordinal item.

    Tables are category × bin of the continuous item × ordinal item.
    """

    proportions: np.ndarray  # each table sums to 1
    z: np.ndarray  # standardised mean of the continuous item in each cell
    thresholds: Matrix  # including the outer ±INFINITE_THRESHOLD

    def select_pairs(self, pair_mask: Vector) -> _PolyserialLikelihood:
        return _PolyserialLikelihood(
            self.proportions[..., pair_mask], self.z[..., pair_mask], self.thresholds[:, pair_mask]
        )

    def _compute_derivatives(
        self, rho: Vector
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return P(category | z), and its first two derivatives in ρ divided by that probability.

        The fourth value holds the derivatives of the score in ρ with respect to the lower and upper
        thresholds.
        """
        conditional_sd = np.sqrt(1 - rho**2)
        bounds = np.stack([self.thresholds[:-1], self.thresholds[1:]])[:, :, None]
        # Scale up the outer thresholds, so that they remain effectively infinite for an extreme z.
        bounds = np.where(np.abs(bounds) < INFINITE_THRESHOLD, bounds, 1e3 * bounds)
        standardized_bounds = (bounds - rho * self.z) / conditional_sd
        # Evaluate in the nearer tail, to avoid cancellation in small probabilities.
        tail_sign = np.where(standardized_bounds[0] > 0, -1, 1)
        probability = np.maximum(
            tail_sign * (ndtr(tail_sign * standardized_bounds[1]) - ndtr(tail_sign * standardized_bounds[0])),
            1e-300,
        )
        density_ratio = (
            compute_normal_density(np.clip(standardized_bounds, -38, 38))
            / probability
            * (np.abs(standardized_bounds) < 38)
        )
        density_ratio[0] *= -1
        bound_derivative = (rho * bounds - self.z) / conditional_sd**3
        first_derivative = (density_ratio * bound_derivative).sum(axis=0)
        second_derivative = (
            density_ratio
            * (
                bounds / conditional_sd**3
                + bound_derivative * (3 * rho / conditional_sd**2 - standardized_bounds * bound_derivative)
            )
        ).sum(axis=0)
        return (
            probability,
            first_derivative,
            second_derivative,
            list(
                density_ratio
                / conditional_sd
                * (rho / conditional_sd**2 - standardized_bounds * bound_derivative - first_derivative)
            ),
        )

    def compute_score(self, rho: Vector) -> tuple[Vector, Vector, Vector]:
        probability, first_derivative, second_derivative, _ = self._compute_derivatives(rho)
        score = (self.proportions * first_derivative).sum(axis=(0, 1))
        curvature = (self.proportions * (first_derivative**2 - second_derivative)).sum(axis=(0, 1))
        return score, curvature, ((probability <= 1e-290) & (self.proportions > 0)).sum(axis=(0, 1)) > 0

    def compute_influence(self, rho: Vector) -> np.ndarray:
        """Return each cell's influence on `rho`: direct, and via the thresholds, mean and SD."""
        _, first_derivative, second_derivative, (lower_derivative, upper_derivative) = (
            self._compute_derivatives(rho)
        )
        curvature = (self.proportions * (first_derivative**2 - second_derivative)).sum(axis=(0, 1))
        threshold_derivative = (self.proportions * upper_derivative).sum(axis=1)[:-1] + (
            self.proportions * lower_derivative
        ).sum(axis=1)[1:]
        inner_thresholds = self.thresholds[1:-1]
        threshold_effect = (
            threshold_derivative
            / compute_normal_density(inner_thresholds)
            * (np.abs(inner_thresholds) < INFINITE_THRESHOLD)
        )
        threshold_term = np.vstack([np.cumsum(threshold_effect[::-1], axis=0)[::-1], np.zeros_like(rho)])
        z_derivative = (
            (replace(self, z=self.z + 1e-5)._compute_derivatives(rho)[1] - first_derivative)
            * self.proportions
            / 1e-5
        )
        moment_term = self.z * z_derivative.sum(axis=(0, 1)) + self.z**2 / 2 * (self.z * z_derivative).sum(
            axis=(0, 1)
        )
        influence = first_derivative + threshold_term[:, None] - moment_term
        influence -= (self.proportions * influence).sum(axis=(0, 1))
        return np.where((self.proportions > 0) & (curvature > 1e-6), influence, 0) / np.maximum(
            curvature, 1e-6
        )


class MixedCorrelation:
    """Two-step estimates. Thresholds, means and SDs are estimated first, from all responses to each item."""

    def __init__(self, sample: Sample, is_ordinal: Vector, pearson: Moments) -> None:
        self.ordinal_columns, self.continuous_columns = (
            np.flatnonzero(is_ordinal),
            np.flatnonzero(~is_ordinal),
        )
        self.sample, self.pearson = sample, pearson
        self.polychoric = Polychoric(
            encode_ordinal(replace(sample, responses=sample.responses[:, self.ordinal_columns]))
        )
        category_count, coding = self.polychoric.category_count, self.polychoric.coding
        # A missing response is assigned to an extra, last category or bin.
        category_index = coding.codes.astype(np.int16) - coding.category_codes[0]
        self.category_index = np.asfortranarray(np.where(category_index >= 0, category_index, category_count))
        # The maximum-likelihood SD, with divisor n
        self.sd = pearson.sd * np.sqrt(1 - 1 / np.diag(pearson.pairwise_n))
        self.bin_index = np.empty((sample.row_count, len(self.continuous_columns)), np.int32, order="F")
        self.tables = list(map_in_threads(self._tabulate_item, range(len(self.continuous_columns))))
        self.correlation = pearson.correlation.copy()
        self.correlation[np.ix_(self.ordinal_columns, self.ordinal_columns)] = self.polychoric.correlation
        for column_index, rho in zip(
            self.continuous_columns, map_in_threads(self._estimate_polyserial, self.tables), strict=True
        ):
            self.correlation[column_index, self.ordinal_columns] = self.correlation[
                self.ordinal_columns, column_index
            ] = rho
        self.information, self.nonmodal_proportion = np.ones((2, sample.item_count))
        self.information[is_ordinal] = self.polychoric.information
        self.nonmodal_proportion[is_ordinal] = self.polychoric.nonmodal_proportion

    def _standardize_columns(self, rows: Rows, columns: Vector) -> Matrix:
        return (to_float(self.sample.responses[rows][:, columns]) - self.pearson.mean[columns]) / self.sd[
            columns
        ]

    def _tabulate_item(self, continuous_index: int) -> tuple[_PolyserialLikelihood, Vector]:
        """Return one continuous item's tables and their total weights. Their size is independent of n."""
        z = self._standardize_columns(slice(None), self.continuous_columns[[continuous_index]])[:, 0]
        is_missing, category_count = np.isnan(z), self.polychoric.category_count
        z[is_missing] = 0
        raw_bin_index = ((z - z.min()) * BINS_PER_SD).astype(int)
        bin_number = np.cumsum(np.bincount(raw_bin_index) > 0)
        bin_count = bin_number[-1] + 1
        self.bin_index[:, continuous_index] = np.where(
            is_missing, bin_count - 1, bin_number[raw_bin_index] - 1
        )
        weights = self.sample.weights, self.sample.weights * z
        sums = np.empty((2, category_count, bin_count - 1, len(self.ordinal_columns)))
        for ordinal_index, category_index in enumerate(self.category_index.T):
            cell_index = category_index * np.intp(bin_count) + self.bin_index[:, continuous_index]
            for total, row_weights in zip(sums, weights, strict=True):
                total[..., ordinal_index] = np.bincount(
                    cell_index, row_weights, (category_count + 1) * bin_count
                ).reshape(-1, bin_count)[:-1, :-1]
        table_weights = np.maximum(sums[0].sum(axis=(0, 1)), EPSILON)
        thresholds = np.pad(
            self.polychoric.thresholds,
            ((1, 1), (0, 0)),
            constant_values=(-INFINITE_THRESHOLD, INFINITE_THRESHOLD),
        )
        return _PolyserialLikelihood(
            sums[0] / table_weights, sums[1] / np.maximum(sums[0], 1e-300), thresholds
        ), table_weights

    def _estimate_polyserial(self, table: tuple[_PolyserialLikelihood, Vector]) -> Vector:
        likelihood = table[0]
        latent_covariance = np.einsum(
            "abp,abp,ap->p", likelihood.proportions, likelihood.z, self.polychoric.latent_means
        )
        return maximize_likelihood(
            likelihood, np.clip(latent_covariance / self.polychoric.information, -0.9, 0.9)
        )

    def prepare_influence(self) -> None:
        self.polychoric.prepare_influence()
        max_bin_count = max(likelihood.z.shape[1] for likelihood, _ in self.tables)
        shape = (
            len(self.ordinal_columns),
            self.polychoric.category_count + 1,
            len(self.continuous_columns),
            max_bin_count + 1,
        )
        self.influence = np.zeros(shape, np.float32)
        for continuous_index, (likelihood, table_weights) in enumerate(self.tables):
            cell_influence = (
                likelihood.compute_influence(
                    self.correlation[self.continuous_columns[continuous_index], self.ordinal_columns]
                )
                / table_weights
            )
            self.influence[:, :-1, continuous_index, : cell_influence.shape[1]] = cell_influence.transpose(
                2, 0, 1
            )
        is_observed = ~np.isnan(self._standardize_columns(slice(None), self.continuous_columns))
        self.pair_weight = np.maximum((is_observed.T * self.sample.weights) @ is_observed, EPSILON)

    def compute_linear_update(self, rows: Rows, weights: Vector) -> Matrix:
        """Return the first-order change in the correlations (j < k) from adding `rows` with `weights`."""
        ordinal_count, category_count, continuous_count, bin_count = self.influence.shape
        ordinal_offsets = (self.category_index[rows] + category_count * np.arange(ordinal_count)) * (
            continuous_count * bin_count
        )
        continuous_offsets = self.bin_index[rows] + bin_count * np.arange(continuous_count)
        polyserial = np.zeros((ordinal_count, continuous_count))
        for block in split_range(len(weights), max(2**18 // polyserial.size, 1)):
            cell_indices = ordinal_offsets[block, :, None] + continuous_offsets[block, None, :]
            polyserial += np.einsum("i,ijk->jk", weights[block], self.influence.take(cell_indices))
        z = self._standardize_columns(rows, self.continuous_columns)
        is_observed = ~np.isnan(z)
        z[~is_observed] = 0
        weighted_z = z.T * weights
        squares = (weighted_z * z.T) @ is_observed
        continuous_block = self.continuous_columns[:, None], self.continuous_columns
        update = np.empty_like(self.correlation)
        update[continuous_block] = (
            weighted_z @ z - self.correlation[continuous_block] * (squares + squares.T) / 2
        ) / self.pair_weight
        update[self.ordinal_columns[:, None], self.ordinal_columns] = self.polychoric.compute_linear_update(
            rows, weights
        )
        update[self.ordinal_columns[:, None], self.continuous_columns] = polyserial
        update[self.continuous_columns[:, None], self.ordinal_columns] = polyserial.T
        return update
