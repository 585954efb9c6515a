"""Rerun the study of an earlier archive format with the choices that it was made with."""

import re
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from surveypca.analysis.disclosure.risks import is_small_count
from surveypca.analysis.fit.solution import Solution, create_baseline_solution
from surveypca.analysis.in_memory import InMemoryStudyResults
from surveypca.analysis.stages import BaselineFit
from surveypca.config.study import StudyConfig
from surveypca.config.variables import VariableConfig
from surveypca.model.schema import Model
from surveypca.preprocessing.clean_wave import CleanWave, ScoringRule
from surveypca.preprocessing.label_codes import MAX_LABEL_COUNT
from surveypca.stats.survey.sample import Vector

Settings = dict[str, Any]

ALIAS_SUFFIX = " (column)"  # for a column whose name has become a keyword


def migrate_settings(settings: Settings, format_version: int, retained_count: int) -> Settings:
    """Migrate the study `settings` of `format_version` to the current schema, preserving their meaning.

    `retained_count` is the archived number of components. It is pinned where `auto` might now select another.
    """
    for migrate in (_migrate_format_1, _migrate_format_2)[format_version - 1 :]:
        settings = migrate(settings, retained_count)
    return settings


def _migrate_format_1(settings: Settings, retained_count: int) -> Settings:
    defaults: Settings = {"missing": "listwise"}
    if "model" not in settings.get("baseline", {}):
        defaults["components"] = retained_count
    design, regression = dict(settings.get("design", {})), settings.get("regression")
    aliases = {}
    if design.get("weight", "").lower() == "none":  # a column name in format 1, now a keyword
        aliases[design["weight"]] = f"{design['weight']}{ALIAS_SUFFIX}"
        design["weight"] = aliases[design["weight"]]
    if regression and VariableConfig.model_validate(outcome := regression["outcome"]).is_component:
        aliases[outcome["column"]] = f"{outcome['column']}{ALIAS_SUFFIX}"
        regression = regression | {"outcome": outcome | {"column": aliases[outcome["column"]]}}
    return settings | {
        "analysis": defaults | settings.get("analysis", {}),
        "design": {"weight": "none", "replicates": "none"} | design,
        "regression": [regression] if regression else [],
        "waves": {name: _apply_aliases(wave, aliases) for name, wave in settings["waves"].items()},
    }


def _apply_aliases(wave: Settings, aliases: dict[str, str]) -> Settings:
    def rename_columns(source_settings: Settings, default_columns: dict[str, str]) -> Settings:
        columns = default_columns | source_settings.get("columns", {})
        return source_settings | {
            "columns": {aliases.get(name, name): source_column for name, source_column in columns.items()}
        }

    joins = [rename_columns(join, {}) for join in wave.get("join", [])]
    return rename_columns(wave, {name: name for name in aliases}) | {"join": joins}


def _migrate_format_2(settings: Settings, retained_count: int) -> Settings:
    """Format 2 lists every key of `analysis`, so the new defaults of `missing` and `rotation` do not apply."""
    analysis = settings["analysis"]
    if analysis.get("extraction", "pca") != "pca" and analysis.get("components") == "auto":
        analysis = analysis | {"components": retained_count}
    regressions = settings.get("regression", [])
    aliases = {
        variable["column"]: variable["column"] + ALIAS_SUFFIX
        for regression in regressions
        for variable in (regression["outcome"], *regression.get("covariates", []))
        if variable["column"] in ("quantile", "segment") and f"{variable['column']}s" in settings
    }
    return _list_scale_values(settings) | {
        "analysis": analysis,
        # The rerun publishes nothing, and the disclosure checks have become stricter.
        "cleaning": settings.get("cleaning", {}) | {"nonresponse": "keep", "revealing": "keep"},
        "items": {name: _list_scale_values(item) for name, item in settings["items"].items()},
        "regression": [_migrate_regression(regression, aliases) for regression in regressions],
        "supplementary": list(map(_remove_event, settings.get("supplementary", []))),
        "waves": {
            name: _apply_aliases(_list_scale_values(wave), aliases)
            for name, wave in settings["waves"].items()
        },
    }


def _list_scale_values(section: Settings) -> Settings:
    """List the points of `scale.range` under `values`, so that codes are used whatever their labels' order."""
    scale = section.get("scale", {})
    if "range" not in scale or scale.get("values") or scale.get("continuous"):
        return section
    lower, upper = map(float, scale["range"])
    if lower % 1 or upper % 1 or upper - lower >= MAX_LABEL_COUNT:
        return section
    return section | {"scale": scale | {"values": list(range(int(lower), int(upper) + 1))}}


def _migrate_regression(regression: Settings, aliases: dict[str, str]) -> Settings:
    outcome, *covariates = (
        variable | {"column": aliases.get(variable["column"], variable["column"])}
        for variable in (regression["outcome"], *regression.get("covariates", []))
    )
    return regression | {
        "outcome": outcome if regression.get("model") == "logistic" else _remove_event(outcome),
        "covariates": list(map(_remove_event, covariates)),
        "cluster": "none",
    }


def _remove_event(variable: Settings) -> Settings:
    """Formats 1 and 2 ignored `event`, except in a logistic outcome."""
    return {key: value for key, value in variable.items() if key != "event"}


def remove_aliases(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rerun's `regression` table with the column names of the archived study."""
    return table.replace(rf"\b(quantile|segment){re.escape(ALIAS_SUFFIX)}", r"\1", regex=True)


def restore_legacy_choices(results: InMemoryStudyResults, format_version: int, archived_model: Model) -> None:
    """Apply to the unevaluated `results` the choices of `format_version` that no study key can express."""
    if format_version == 2:
        for name, wave in results.waves.items():
            if isinstance(wave, CleanWave):
                results.waves[name] = _Format2Wave(
                    **{field.name: getattr(wave, field.name) for field in fields(wave)}
                )
    if _has_secondary_anchor(results.study, archived_model):
        results.baseline = _AlignedBaselineFit(results.baseline, archived_model)


class _Format2Wave(CleanWave):
    """A wave in which a difference of 1–9 rows between two published samples is removed, as in format 2."""

    def get_unscored_masks(
        self, model: ScoringRule, missing: str = "", **overrides: str
    ) -> dict[str, Vector]:
        unscored_mask = np.logical_or.reduce(list(super().get_unscored_masks(model).values()))
        if is_small_count(np.count_nonzero(~unscored_mask & ~self.analysed_mask)):
            unscored_mask = unscored_mask | ~self.analysed_mask
        variant_masks = super().get_unscored_masks(model, missing, **overrides)
        differing_mask = np.logical_or.reduce(list(variant_masks.values())) != unscored_mask
        is_reverted = is_small_count(np.count_nonzero(differing_mask))
        return {"not scored": unscored_mask} if is_reverted else variant_masks


def _has_secondary_anchor(study: StudyConfig, model: Model) -> bool:
    """Return whether an anchor of `study` loads most on another rotated component of `model` than its own."""
    if model.rotation == "none":
        return False
    primary_indices = np.abs(model.loadings[:, model.main_slice]).argmax(axis=1)
    primary_names = dict(
        zip(model.column_names, np.take(model.main_component_names, primary_indices), strict=True)
    )
    return any(
        name in model.main_component_names and primary_names.get(anchor) != name
        for name, anchor in study.anchors.items()
    )


class _AlignedBaselineFit(BaselineFit):
    """A fit with the archived model's order and signs. In formats 1 and 2, anchors did not set the order."""

    def __init__(self, fit: BaselineFit, archived_model: Model) -> None:
        super().__init__(fit.waves, fit.saved_model, fit.settings)
        self.archived_model = archived_model

    @cached_property
    def _solution(self) -> Solution:
        solution, model = create_baseline_solution(self.waves, self.settings), self.archived_model
        retained_count = replace(solution, anchors={}).components.retained_count
        if (solution.column_names, retained_count) != (model.column_names, model.retained):
            return solution  # the comparison reports the difference
        return replace(solution, reference_loadings=model.loadings)
