"""Detect whether a table is a correlation or covariance matrix rather than respondent-level data."""

import numpy as np
import pandas as pd

from surveypca.io.parse_cells import parse_number
from surveypca.io.readers.raw_table import RawTable
from surveypca.text import to_text

MAX_EXTRA_ROWS = 6  # for means, standard deviations and notes
PRECHECK_BLOCK_SIZE = 8  # size of the leading block that is tested first, to reject a large table quickly


def detect_matrix_items(table: RawTable) -> list[str]:
    """Return the item names if `table` is a symmetric or triangular numeric matrix, or else []."""
    column_names = list(table.metadata)
    if not 3 <= len(table.cells) <= len(column_names) + MAX_EXTRA_ROWS:
        return []
    for start_index in range(4):  # skip leading columns of row names, means and SDs
        item_count = len(column_names) - start_index
        if 3 <= item_count <= len(table.cells):
            matrix_cells = table.cells.iloc[:item_count, start_index:]
            if _is_symmetric(
                _parse_matrix_cells(matrix_cells.iloc[:PRECHECK_BLOCK_SIZE, :PRECHECK_BLOCK_SIZE])
            ) and _is_symmetric(_parse_matrix_cells(matrix_cells)):
                return column_names[start_index:]
    return []


def _parse_matrix_cells(cells: pd.DataFrame) -> np.ndarray:
    """Parse `cells` as numbers, ignoring trailing significance asterisks."""
    return cells.map(lambda cell: parse_number(to_text(cell).rstrip("*"))).to_numpy(float, na_value=np.nan)


def _is_symmetric(matrix: np.ndarray) -> bool:
    lower_triangle, upper_triangle = (
        matrix[np.tril_indices_from(matrix, -1)],
        matrix.T[np.tril_indices_from(matrix, -1)],
    )
    if not (np.nan_to_num(lower_triangle) % 1).any() and not (np.nan_to_num(upper_triangle) % 1).any():
        return False
    if np.isnan(lower_triangle).all() or np.isnan(upper_triangle).all():
        return not (np.isnan(lower_triangle) & np.isnan(upper_triangle)).any()
    return bool(np.allclose(lower_triangle, upper_triangle, rtol=0.01, atol=0.011))
