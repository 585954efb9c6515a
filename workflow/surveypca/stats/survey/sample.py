"""Responses, weights and the survey design, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surveypca.parallel import map_rows

type Vector = np.ndarray
type Matrix = np.ndarray
type Rows = slice | np.ndarray

# Responses are int8 where possible, with this code for item nonresponse. Otherwise they are floats with NaN.
MISSING_CODE = np.int8(-128)


def get_missing_mask(responses: Matrix) -> Matrix:
    return responses == MISSING_CODE if responses.dtype == np.int8 else np.isnan(responses)


def to_float(responses: Matrix) -> Matrix:
    """Return a float copy of `responses`, with NaN for missing values."""
    values = responses.astype(float)
    if responses.dtype == np.int8 and responses.min(initial=0) == MISSING_CODE:
        np.putmask(values, responses == MISSING_CODE, np.nan)
    return values


def has_missing(responses: Matrix) -> bool:
    return bool(get_missing_mask(np.asarray(responses.min(initial=0))))


def count_observed(responses: Matrix) -> Vector:
    """Return the number of non-missing responses in each row."""
    row_count, item_count = responses.shape
    if not has_missing(responses):
        return np.full(row_count, item_count, np.int16)
    return item_count - map_rows(
        lambda block: get_missing_mask(responses[block]).sum(axis=1, dtype=np.int16), row_count, item_count
    )


def compute_effective_n(weights: Vector) -> float:
    """Return Kish's effective sample size."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


@dataclass(frozen=True)
class ReplicateFactors:
    """A survey's published replicate weights, as multiples of its full-sample weights."""

    factors: Matrix  # cluster × replicate
    scale: float  # variance = scale × Σ(replicate − estimate)²


@dataclass(frozen=True)
class SurveyDesign:
    """The clusters and strata of a sample. A cluster is a PSU, or a respondent if there are no PSUs."""

    cluster_index: Vector  # cluster index of each row
    # Stratum index of each cluster, including clusters whose rows were all dropped
    stratum_index: Vector
    has_psus: bool = False
    replicate_factors: ReplicateFactors | None = None

    @classmethod
    def create_simple_random(cls, row_count: int) -> SurveyDesign:
        return cls(np.arange(row_count, dtype=np.int32), np.zeros(row_count, np.int32))

    def select_rows(self, rows: Rows) -> SurveyDesign:
        return replace(self, cluster_index=self.cluster_index[rows])


@dataclass(frozen=True)
class Sample:
    responses: Matrix
    weights: Vector
    design: SurveyDesign

    @classmethod
    def from_responses(cls, responses: Matrix, weights: Vector | None = None) -> Sample:
        row_count = len(responses)
        return cls(
            responses,
            np.ones(row_count) if weights is None else weights,
            SurveyDesign.create_simple_random(row_count),
        )

    @property
    def row_count(self) -> int:
        return len(self.responses)

    @property
    def item_count(self) -> int:
        return self.responses.shape[1]

    @cached_property
    def has_missing(self) -> bool:
        return has_missing(self.responses)

    @cached_property
    def is_weighted(self) -> bool:
        return bool(self.weights.min() < self.weights.max())

    def select_rows(self, row_mask: Vector) -> Sample:
        if row_mask.all():
            return self
        rows = np.flatnonzero(row_mask)
        return Sample(self.responses.take(rows, axis=0), self.weights[rows], self.design.select_rows(rows))
