"""The terms of a regression: dummy coding, interactions, and the number of respondents behind each term."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from surveypca import limits
from surveypca.analysis.postestimation.variables import Variable
from surveypca.errors import InputError
from surveypca.preprocessing.categorical import CategoricalVariable, find_reference_level
from surveypca.stats.survey.sample import Matrix, Vector

INTERCEPT = "intercept"


@dataclass(frozen=True)
class _Coding:
    """One variable's columns in the design matrix."""

    columns: dict[int, Vector]  # by cell index
    cell_index: Vector  # each row's level. A numeric variable has two cells if it has two values, else one
    reference_index: int = 0
    level_names: Sequence[str] = ()


def list_predictors(names: Sequence[str], interactions: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Return the main effects `names`, then `interactions` with their lower-order terms, without repeats."""
    predictors: dict[frozenset[str], tuple[str, ...]] = {frozenset([name]): (name,) for name in names}
    for order, members in product((2, 3), interactions):
        for subset in combinations(members, order):
            predictors.setdefault(frozenset(subset), subset)
    return list(predictors.values())


def build_terms(
    variables: Mapping[str, Variable], interactions: Sequence[Sequence[str]], row_mask: Vector
) -> tuple[Matrix, pd.DataFrame]:
    """Return the design matrix of the rows in `row_mask`, and a table that describes each of its columns."""
    codings = {name: _code_variable(values, row_mask) for name, values in variables.items()}
    predictors, row_count = list_predictors(list(variables), interactions), int(row_mask.sum())
    for members in predictors:
        if (term_count := math.prod(len(codings[name].columns) for name in members)) > limits.MAX_GROUPS:
            raise InputError(
                f"interaction `{':'.join(members)}` has {term_count:,} terms, past the limit of "
                f"{limits.MAX_GROUPS}; merge the levels of its covariates"
            )
    cell_counts = {members: _count_cells([codings[name] for name in members]) for members in predictors}
    columns, rows = [], []
    for members in [(), *predictors]:
        for indices in product(*(codings[name].columns for name in members)):
            cell = dict(zip(members, indices, strict=True))
            columns.append(
                math.prod(
                    (codings[name].columns[index] for name, index in cell.items()), start=np.ones(row_count)
                )
            )
            rows.append(
                _describe_term(cell, codings)
                | {"cell_respondents": min([row_count, *_list_compared_counts(cell, codings, cell_counts)])}
            )
    return np.column_stack(columns), pd.DataFrame(rows)


def _code_variable(values: Variable, row_mask: Vector) -> _Coding:
    if isinstance(values, CategoricalVariable):
        levels = values.select_rows(row_mask)
        reference_index = find_reference_level(levels.level_counts)
        dummies = {
            int(index): levels.level_indices == index
            for index in np.flatnonzero(levels.level_counts)
            if index != reference_index
        }
        return _Coding(dummies, levels.level_indices, reference_index, levels.names)
    column = values[row_mask]
    is_above_minimum = column > column.min()
    if is_above_minimum.any() and (column[is_above_minimum] == column.max()).all():
        return _Coding({1: column}, is_above_minimum.astype(int))
    return _Coding({0: column}, np.zeros(len(column), int))


def _count_cells(codings: Sequence[_Coding]) -> np.ndarray:
    shape = [int(coding.cell_index.max()) + 1 for coding in codings]
    flat_index = np.ravel_multi_index([coding.cell_index for coding in codings], shape)
    return np.bincount(flat_index, minlength=math.prod(shape)).reshape(shape)


def _list_compared_counts(
    cell: Mapping[str, int], codings: Mapping[str, _Coding], cell_counts: Mapping[tuple[str, ...], np.ndarray]
) -> list[int]:
    """Return the sizes of the cells whose means the coefficient of `cell` compares.

    Under an interaction, a main effect is estimated within the other covariates' reference levels.
    """
    return [
        int(counts[indices])
        for members, counts in cell_counts.items()
        if cell.keys() <= set(members)
        for indices in product(
            *(
                {codings[name].reference_index, cell.get(name, codings[name].reference_index)}
                for name in members
            )
        )
    ]


def _describe_term(cell: Mapping[str, int], codings: Mapping[str, _Coding]) -> dict[str, object]:
    levels = {
        name: codings[name].level_names[index] for name, index in cell.items() if codings[name].level_names
    }
    references = {name: codings[name].level_names[codings[name].reference_index] for name in levels}
    parts = [f"{name}: {levels[name]} vs {references[name]}" if name in levels else name for name in cell]
    return {
        "term": ":".join(parts) or INTERCEPT,
        "predictor": ":".join(cell) or INTERCEPT,
        "level": " × ".join(levels.values()),
        "reference": " × ".join(references.values()),
    }
