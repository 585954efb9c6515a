"""The mapping from matrix columns to items. A nominal item has one indicator column per category."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surveypca.stats.survey.sample import Matrix, Vector


@dataclass(frozen=True)
class ColumnLayout:
    item_index: Vector  # zero-based item index of each column
    is_ordinal: Vector  # per column: ordinal if True, otherwise continuous

    @classmethod
    def from_ordinal_count(cls, item_count: int) -> ColumnLayout:
        return cls(np.arange(item_count), np.ones(item_count, bool))

    @cached_property
    def is_nominal(self) -> Vector:
        return np.bincount(self.item_index)[self.item_index] > 1

    @cached_property
    def same_item_mask(self) -> Matrix:
        """Column × column: whether both columns belong to the same item."""
        return self.item_index[:, None] == self.item_index

    @property
    def max_rank(self) -> int:
        """The maximum rank. A nominal item's indicators sum to 1, so one of them is redundant."""
        return len(self.item_index) - len(np.unique(self.item_index[self.is_nominal]))

    def compute_famd_scale(self, mean: np.ndarray) -> np.ndarray:
        """Return each column's SD under FAMD scaling.

        An indicator is divided by the square root of its proportion. Other columns are standardised.
        """
        return np.sqrt(np.clip(1 - np.where(self.is_nominal, mean, 0), 1e-12, 1))


@dataclass(frozen=True)
class OrthogonalContrasts:
    """Uncorrelated contrasts of each nominal item's indicators, which remove their linear dependency.

    Any other item has a single contrast, equal to its column.
    """

    layout: ColumnLayout
    mean: Vector  # per column; for an indicator, the category's proportion
    sd: Vector

    @cached_property
    def _basis_and_item_index(self) -> tuple[Matrix, Vector]:
        bases, item_indices = [], []
        for item_index in np.unique(self.layout.item_index):
            column_indices = np.flatnonzero(self.layout.item_index == item_index)
            item_basis = np.ones((1, 1))
            if len(column_indices) > 1:
                item_basis = np.linalg.qr(np.sqrt(self.mean[column_indices])[:, None], mode="complete").Q[
                    :, 1:
                ]
            basis = np.zeros((len(self.mean), item_basis.shape[1]))
            basis[column_indices] = item_basis
            bases.append(basis)
            item_indices += [item_index] * item_basis.shape[1]
        return np.hstack(bases), np.array(item_indices)

    @property
    def basis(self) -> Matrix:
        """The column × contrast basis, orthonormal under FAMD scaling of the columns."""
        return self._basis_and_item_index[0]

    @property
    def item_index(self) -> Vector:
        """The item index of each contrast."""
        return self._basis_and_item_index[1] if self.layout.is_nominal.any() else self.layout.item_index

    def transform_correlation(self, correlation: Matrix) -> Matrix:
        """Convert the columns' `correlation` matrix to that of the contrasts."""
        if not self.layout.is_nominal.any():
            return correlation
        weights = self.basis * self.layout.compute_famd_scale(self.mean)[:, None]
        return weights.T @ correlation @ weights

    def compute_max_within_item_eigenvalue(self, matrix: Matrix) -> float:
        """Return the largest eigenvalue of any nominal item's diagonal block, or 1 if no item is nominal."""
        nominal_items = np.unique(self.layout.item_index[self.layout.is_nominal])
        blocks = (
            matrix[np.ix_(column_mask, column_mask)]
            for column_mask in (self.layout.item_index == item for item in nominal_items)
        )
        return max((float(np.linalg.eigvalsh(block)[-1]) for block in blocks), default=1.0)
