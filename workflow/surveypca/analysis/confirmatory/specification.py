"""The confirmatory models that follow from a study's subscales. The estimator and lavaan.R both use them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from surveypca.config.confirm import GENERAL_FACTOR, ConfirmatoryModelName
from surveypca.stats.confirmatory.structure import FactorStructure

# The sign with which each item is scored, by subscale.
ScoringKeys = Mapping[str, Mapping[str, int]]


@dataclass(frozen=True)
class Specification:
    keys: dict[str, int]  # by item; −1 reverse-codes it, in addition to any `reverse`
    subscales: dict[str, list[str]]  # the items of each subscale that is a factor
    omitted_subscales: list[str]  # totals, and subsets of another subscale

    @property
    def items(self) -> list[str]:
        return list(self.keys)

    def get_factors(self, model_name: ConfirmatoryModelName) -> dict[str, list[str]]:
        general = {GENERAL_FACTOR: self.items}
        if model_name == "single" or not self.subscales:
            return general
        return general | self.subscales if model_name == "bifactor" else self.subscales

    def build_structure(self, model_name: ConfirmatoryModelName) -> FactorStructure:
        pattern = [np.isin(self.items, items) for items in self.get_factors(model_name).values()]
        return FactorStructure(np.column_stack(pattern), is_orthogonal=model_name == "bifactor")


def build_specification(scoring_keys: ScoringKeys, available_items: Collection[str]) -> Specification:
    """Make a factor of each subscale that has two of `available_items`. With no subscales, all items form one.

    A subscale nested in another would leave the model unidentified. So one that contains two others (a total) is
    omitted, and then one that is contained in another (a short form).
    """
    if not scoring_keys:
        return Specification(dict.fromkeys(available_items, 1), {}, [])
    item_sets: dict[frozenset[str], str] = {}
    for name, keys in scoring_keys.items():
        if len(items := frozenset(keys).intersection(available_items)) > 1:
            item_sets.setdefault(items, name)
    parts = [items for items in item_sets if sum(other < items for other in item_sets) < 2]
    subscales = {
        item_sets[items]: [item for item in scoring_keys[item_sets[items]] if item in items]
        for items in parts
        if not any(items < other for other in parts)
    }
    return Specification(
        {item: scoring_keys[name][item] for name, items in subscales.items() for item in items},
        subscales,
        [name for name in scoring_keys if name not in subscales],
    )
