"""Select the studies and rows that a method change affects."""

import numpy as np
import pandas as pd

from surveypca.analysis.disclosure.risks import PartitionRisk, is_small_count
from surveypca.analysis.study_results import StudyResults
from surveypca.archive.compare import RowFilter, TablePair


def match_values(**values: list[str]) -> RowFilter:
    return lambda tables: tables.archived[list(values)].isin(values).all(axis=1)


def match_borderline_waves(**values: list[str]) -> RowFilter:
    return lambda tables: match_values(wave=_find_borderline_waves(tables.results), **values)(tables)


def _find_borderline_waves(results: StudyResults) -> list[str]:
    """Return the waves whose parallel-analysis count is borderline.

    A count is borderline if an eigenvalue up to the first rejected one is within Monte Carlo error of its
    threshold.
    """
    monte_carlo_error, waves = 1 / np.sqrt(results.study.analysis.draws), []
    for wave, table in results.fit.eigenvalues.groupby("wave"):
        margins = (table["eigenvalue"] / table["threshold"] - 1).to_numpy()
        first_rejected_index = int(np.argmax(margins < 0))
        if (np.abs(margins[: first_rejected_index + 1]) < monte_carlo_error).any():
            waves.append(str(wave))
    return waves


def match_count_off_by_one(tables: TablePair) -> pd.Series:
    archived, rerun = (
        pd.to_numeric(table["above_noise"], errors="coerce") for table in (tables.archived, tables.rerun)
    )
    return (archived - rerun).abs() == 1


def match_rotated_components(tables: TablePair) -> pd.Series | bool:
    return "component" in tables.archived and tables.archived["component"].str.startswith("RC")


def has_only_binary_items(results: StudyResults) -> bool:
    return all(len(column.scale.codes) == 2 for column in results.model.columns)


def is_rotated(results: StudyResults) -> bool:
    return results.model.rotation != "none"


def is_oblique(results: StudyResults) -> bool:
    return results.model.rotation in ("oblimin", "promax")


def is_common_factor(results: StudyResults) -> bool:
    return results.model.extraction != "pca"


def has_replicate_weights(results: StudyResults) -> bool:
    designs = [results.study.design, *(wave.design for wave in results.study.waves.values())]
    return any(design and design.replicate_weights for design in designs)


def match_factor_extractions(tables: TablePair) -> pd.Series:
    return tables.rerun["extraction"].isin(["minres", "ml"])


def match_reduced_upper_limits(tables: TablePair) -> pd.Series:
    archived, rerun = (
        pd.to_numeric(table["upper"], errors="coerce") for table in (tables.archived, tables.rerun)
    )
    return rerun < archived


def _list_partitions(results: StudyResults, name: str) -> list[PartitionRisk]:
    """Return the risk of the partition `name` in each wave that has it."""
    if name == "segment":
        return list(results.postestimation.segment_risks.values()) if results.postestimation else []
    wave_risks = [wave.disclosure_risks for wave in results.fitted_waves]
    return [risks.partitions[name] for risks in wave_risks if risks and name in risks.partitions]


def _has_small_level(results: StudyResults, name: str) -> bool:
    return any(
        is_small_count(count)
        for risk in _list_partitions(results, name)
        for count in risk.level_counts.values()
    )


def is_exposed(results: StudyResults, name: str) -> bool:
    """Return whether the partition `name` isolates 1–9 respondents, in which case format 2 withheld rows."""
    return _has_small_level(results, name) or any(risk.min_step for risk in _list_partitions(results, name))


def has_small_segment(results: StudyResults) -> bool:
    risks = results.postestimation.segment_risks if results.postestimation else {}
    risk = risks.get(results.study.reference_wave)
    return risk is not None and any(map(is_small_count, risk.level_counts.values()))


def has_small_first_group(results: StudyResults) -> bool:
    return any(_has_small_level(results, grouping.column) for grouping in results.study.group[:1])


def has_exposed_first_grouping(results: StudyResults) -> bool:
    return any(is_exposed(results, grouping.column) for grouping in results.study.group[:1])


def match_exposed_groupings(tables: TablePair) -> pd.Series:
    names = [grouping.column for grouping in tables.results.study.group]
    return tables.archived["grouping"].isin([name for name in names if is_exposed(tables.results, name)])


def match_withheld_groups(tables: TablePair) -> pd.Series:
    """Match the groups of `trend` that lost members in any wave, which also alters their changes."""
    trend = tables.archived
    is_withheld = pd.to_numeric(trend["withheld"], errors="coerce") > 0
    return match_exposed_groupings(tables) & is_withheld.groupby(
        [trend["grouping"], trend["group"]]
    ).transform("any")


def match_exposed_supplementary(tables: TablePair) -> pd.Series:
    names = [variable.column for variable in tables.results.study.supplementary]
    prefixes = tuple(f"{name}: " for name in names if is_exposed(tables.results, name))
    return tables.archived["variable"].str.startswith(prefixes)


def match_small_level_regressions(tables: TablePair) -> pd.Series:
    """Match the regressions with a small level of a covariate, or with only exposed categorical covariates."""
    results, archived = tables.results, tables.archived
    numbers = archived.get("regression", "1")  # format 1 had one regression
    mask = pd.Series(False, archived.index)
    if (table := results.get_table("regression")) is None:
        return mask
    for (wave, number), terms in table.query("term != 'intercept'").groupby(["wave", "regression"]):
        is_categorical = terms["level"] != ""
        predictors = terms["predictor"][is_categorical].unique()
        if (
            is_small_count(terms["cell_respondents"][is_categorical].to_numpy()).any()
            or any(_has_small_level(results, name) for name in predictors)
            or (is_categorical.all() and any(is_exposed(results, name) for name in predictors))
        ):
            mask |= (archived["wave"] == wave) & (numbers == str(number))
    return mask


def _find_anchor_loss_waves(results: StudyResults) -> list[str]:
    """Return the waves in which an item has no anchors, or several items are flagged."""
    if (table := results.get_table("drift")) is None:
        return []
    tests = table[table["check"].isin(["loading", "shift"])]
    flagged_counts = tests["item"].where(tests["verdict"] != "ok").groupby(tests["wave"]).transform("nunique")
    return tests.loc[tests["value"].isna() | (flagged_counts > 1), "wave"].unique().tolist()


def has_anchor_loss(results: StudyResults) -> bool:
    return bool(_find_anchor_loss_waves(results))


def match_anchor_loss_waves(tables: TablePair) -> pd.Series:
    waves = _find_anchor_loss_waves(tables.results)
    return match_values(wave=waves, check=["overall", "loading", "shift"])(tables)


def match_flagged_groupings(tables: TablePair) -> pd.Series:
    """Match the groupings in which either method flags a shift, and so may change the reference groups."""
    archived, rerun = tables.archived, tables.rerun
    is_flagged = archived["check"].isin(["loading", "shift"]) & (
        archived["verdict"].ne("ok") | rerun["verdict"].ne("ok") | rerun["value"].eq("")
    )
    return is_flagged.groupby([archived["wave"], archived["grouping"]]).transform("any")
