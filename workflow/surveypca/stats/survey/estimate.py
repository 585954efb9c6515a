"""Estimates that propagate their sampling error through sums and differences."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surveypca.stats.survey.replication import compute_margin_of_error, compute_t_test_p_value
from surveypca.stats.survey.sample import Vector


@dataclass(frozen=True)
class ReplicateDeviations:
    """The sampling error from one source, such as one wave's sample."""

    deviations: np.ndarray  # replicate × the estimate's shape; the sum of squares is the variance
    degrees_of_freedom: np.ndarray  # same shape as the estimate

    @property
    def variance(self) -> np.ndarray:
        if not len(self.deviations):
            return np.full(self.deviations.shape[1:], np.nan)
        return np.square(self.deviations).sum(axis=0)


@dataclass(frozen=True)
class Estimate:
    """A point estimate with its sampling errors, keyed by source.

    Errors from the same source are paired by replicate. Errors from different sources are independent.
    """

    value: np.ndarray
    errors: dict[str, ReplicateDeviations]

    def __getitem__(self, index: Any) -> Estimate:
        """Index along the first axis of `value`."""
        errors = {
            source: ReplicateDeviations(error.deviations[:, index], error.degrees_of_freedom[index])
            for source, error in self.errors.items()
        }
        return Estimate(self.value[index], errors)

    def scale_by(self, factor: np.ndarray | float) -> Estimate:
        """Multiply by `factor`. A factor of zero gives zero, even where the estimate is NaN."""
        is_zero = np.asarray(factor) == 0

        def scale_values(values: np.ndarray) -> np.ndarray:
            return np.where(is_zero, 0, values * factor)

        errors = {
            source: ReplicateDeviations(
                scale_values(error.deviations), np.where(is_zero, np.inf, error.degrees_of_freedom)
            )
            for source, error in self.errors.items()
        }
        return Estimate(scale_values(self.value), errors)

    def __add__(self, other: Estimate) -> Estimate:
        errors = dict(self.errors)
        for source, other_error in other.errors.items():
            existing_error = errors.get(source)
            errors[source] = (
                ReplicateDeviations(
                    existing_error.deviations + other_error.deviations,
                    np.minimum(existing_error.degrees_of_freedom, other_error.degrees_of_freedom),
                )
                if existing_error
                else other_error
            )
        return Estimate(self.value + other.value, errors)

    def __sub__(self, other: Estimate) -> Estimate:
        return self + other.scale_by(-1)

    def to_columns(self, name: str, prefix: str = "") -> dict[str, np.ndarray]:
        """Return the value as `name`, with se, lower, upper and p (H₀: value = 0) prefixed by `prefix`."""
        variances = [(error.variance, error.degrees_of_freedom) for error in self.errors.values()]
        variance = sum((source_variance for source_variance, _ in variances), np.zeros(self.value.shape))
        se = np.where(np.isnan(self.value), np.nan, np.sqrt(variance))
        with np.errstate(invalid="ignore", divide="ignore"):  # Welch-Satterthwaite equation
            satterthwaite_df = variance**2 / sum(
                (source_variance**2 / source_df for source_variance, source_df in variances), np.zeros(())
            )
        degrees_of_freedom = np.where(variance > 0, satterthwaite_df, 1)
        margin_of_error = compute_margin_of_error(se, degrees_of_freedom)
        columns = {
            "se": se,
            "lower": self.value - margin_of_error,
            "upper": self.value + margin_of_error,
            "p": compute_t_test_p_value(self.value, se, degrees_of_freedom),
        }
        return {name: self.value} | {prefix + key: values for key, values in columns.items()}


def adjust_holm(p_values: Vector) -> Vector:
    """Return Holm-adjusted p-values. NaN entries do not count as tests."""
    p_values = np.asarray(p_values, float)
    order = np.argsort(p_values, kind="stable")[: np.count_nonzero(~np.isnan(p_values))]
    adjusted_p_values = np.full(len(p_values), np.nan)
    adjusted_p_values[order] = np.minimum(
        np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1
    )
    return adjusted_p_values
