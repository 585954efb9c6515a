"""Choose the clusters of a regression whose standard errors the survey design alone would understate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from surveypca.analysis.postestimation.variables import Variable, VariableResolver
from surveypca.analysis.scoring.scored_wave import ScoredWave
from surveypca.config.analysis import AnalysisConfig
from surveypca.config.postestimation import RegressionConfig
from surveypca.errors import InputError
from surveypca.preprocessing.categorical import CategoricalVariable
from surveypca.stats.survey.bootstrap import Bootstrap, create_bootstrap
from surveypca.stats.survey.glm import is_constant_within
from surveypca.stats.survey.sample import SurveyDesign, Vector

MIN_DEFAULT_CLUSTER_COUNT = 10


@dataclass(frozen=True)
class Clustering:
    name: str
    cluster_index: Vector  # over the regression's rows, without gaps

    @classmethod
    def from_codes(cls, name: str, codes: Vector) -> Clustering:
        """Rows with a missing code form one additional cluster, so that clustering changes no coefficient."""
        return cls(name, np.unique(codes, return_inverse=True)[1])

    @property
    def cluster_count(self) -> int:
        return int(self.cluster_index.max()) + 1

    def create_replication(self, settings: AnalysisConfig) -> Bootstrap:
        design = SurveyDesign(self.cluster_index, np.zeros(self.cluster_count, np.int32))
        return create_bootstrap(design, settings.replicates, np.random.default_rng(settings.seed))


def select_clustering(
    wave: ScoredWave,
    resolver: VariableResolver,
    settings: RegressionConfig,
    covariates: Mapping[str, Variable],
    row_mask: Vector,
    cluster_groupings: Sequence[str],
) -> Clustering | None:
    """Return the clusters of the rows in `row_mask`, or None if the survey design's replicates apply."""
    if variable := settings.cluster_variable:
        codes = _get_codes(resolver.get_values(wave, variable, "cluster"))
        clustering = Clustering.from_codes(variable.column, codes[row_mask])
        if clustering.cluster_count < 2:
            raise InputError(
                f"`cluster: {variable.column}` has one value in this wave; choose another column"
            )
    else:
        candidates = [
            Clustering.from_codes(name, wave.groups[name].level_indices[row_mask])
            for name in ([] if settings.cluster else cluster_groupings)
            if _has_group_level_covariate(name, wave.groups[name], covariates, row_mask)
        ]
        if not candidates:
            return None
        clustering = min(candidates, key=lambda candidate: candidate.cluster_count)
    # Clusters that lie within PSUs are already covered by the design.
    psu_index = wave.design.cluster_index[row_mask]
    return None if is_constant_within(psu_index, clustering.cluster_index) else clustering


def _get_codes(values: Variable) -> Vector:
    return values.level_indices if isinstance(values, CategoricalVariable) else values


def _has_group_level_covariate(
    grouping: str, levels: CategoricalVariable, covariates: Mapping[str, Variable], row_mask: Vector
) -> bool:
    """Return whether a covariate is constant within `levels`, other than one that is their fixed effects."""
    row_mask = row_mask & (levels.level_indices >= 0)
    level_count = np.count_nonzero(levels.select_rows(row_mask).level_counts)
    if level_count < MIN_DEFAULT_CLUSTER_COUNT:
        return False
    for name, values in covariates.items():
        codes = _get_codes(values)[row_mask]
        if name != grouping and is_constant_within(codes, levels.level_indices[row_mask]):
            distinct_count = len(np.unique(codes))
            if distinct_count > 1 and not (
                isinstance(values, CategoricalVariable) and distinct_count == level_count
            ):
                return True
    return False
