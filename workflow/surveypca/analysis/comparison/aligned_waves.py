"""A study's scored waves, aligned for comparison."""

import operator
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from surveypca.analysis.scoring.scored_wave import ScoredWave
from surveypca.config.analysis import AnalysisConfig
from surveypca.errors import InputError
from surveypca.preprocessing.categorical import CategoricalVariable
from surveypca.preprocessing.survey_design import stack_designs
from surveypca.stats.survey.domain_means import DomainMeans, estimate_group_means
from surveypca.stats.survey.estimate import Estimate
from surveypca.stats.survey.factory import create_replication
from surveypca.stats.survey.replication import Replication
from surveypca.stats.survey.sample import Matrix, Vector
from surveypca.text import normalize_key


@dataclass(frozen=True)
class AlignedWaves:
    """Scored waves with common levels per grouping, and paired replicates if respondents or PSUs repeat."""

    waves: list[ScoredWave]
    baseline_names: list[str]  # wave names; empty if the baseline is a saved model
    settings: AnalysisConfig
    _replication_cache: dict[str, Replication] = field(default_factory=dict)

    @classmethod
    def from_waves(
        cls, waves: Sequence[ScoredWave], baseline_names: list[str], settings: AnalysisConfig
    ) -> AlignedWaves:
        levels = {name: align_levels([wave.groups[name] for wave in waves]) for name in waves[0].groups}
        aligned_waves = [
            replace(wave, groups={name: wave_levels[index] for name, wave_levels in levels.items()})
            for index, wave in enumerate(waves)
        ]
        return cls(
            _pair_designs(aligned_waves) if waves[0].panel_unit and len(waves) > 1 else aligned_waves,
            baseline_names,
            settings,
        )

    @property
    def groupings(self) -> dict[str, list[str]]:
        """The level names by grouping. The full sample is the grouping "", with the single level ""."""
        return {"": [""]} | {name: levels.names for name, levels in self.waves[0].groups.items()}

    @property
    def reference_waves(self) -> list[ScoredWave]:
        """The baseline's waves, or the first wave if the baseline is a saved model."""
        waves_by_name = {wave.wave_name: wave for wave in self.waves}
        return [waves_by_name[name] for name in self.baseline_names] or self.waves[:1]

    def get_error_source(self, wave: ScoredWave) -> str:
        """Return the wave's error source. Waves with one source share replicates, pairing repeated units."""
        return "paired" if wave.panel_unit else f"wave {wave.wave_name}"

    def get_replication(self, wave: ScoredWave) -> Replication:
        if wave.wave_name not in self._replication_cache:
            self._replication_cache.clear()  # replications are large, and waves are processed sequentially
            rng = np.random.default_rng(
                [self.settings.seed, 0 if wave.panel_unit else zlib.crc32(wave.wave_name.encode())]
            )
            self._replication_cache[wave.wave_name] = create_replication(
                wave.design, self.settings.replicates, rng
            )
        return self._replication_cache[wave.wave_name]

    def estimate_means(
        self, wave: ScoredWave, values: Matrix, grouping: str = "", weights: Vector | None = None
    ) -> DomainMeans:
        level_indices = wave.groups[grouping].level_indices if grouping else np.zeros(len(values), np.int16)
        weights = wave.weights if weights is None else weights
        level_count = len(self.groupings[grouping])
        return estimate_group_means(
            values,
            weights,
            level_indices,
            level_count,
            self.get_replication(wave),
            self.get_error_source(wave),
        )

    def estimate_score_means(self, wave: ScoredWave, grouping: str) -> DomainMeans:
        """Return the mean scores by level, with NaN where too few items were administered."""
        means = self.estimate_means(wave, wave.scores, grouping)
        if not wave.unadministered:
            return means
        inestimable_mask = np.array(
            [wave.get_inestimable_mask(grouping, level) for level in self.groupings[grouping]]
        )
        return replace(means, estimate=means.estimate.scale_by(np.where(inestimable_mask, np.nan, 1)))


def pool_means(wave_means: Sequence[DomainMeans]) -> Estimate:
    """Return the mean over several waves, weighted by each wave's total weight."""
    total_weight = np.sum([means.total_weights for means in wave_means], axis=0)
    proportions = [
        np.where(total_weight > 0, means.total_weights / np.maximum(total_weight, 1e-300), np.nan)[:, None]
        for means in wave_means
    ]
    return reduce(
        operator.add,
        (
            means.estimate.scale_by(proportion)
            for means, proportion in zip(wave_means, proportions, strict=True)
        ),
    )


def align_levels(levels_by_wave: list[CategoricalVariable]) -> list[CategoricalVariable]:
    name_by_key: dict[str, str] = {}
    for name in (name for levels in levels_by_wave for name in levels.names):
        name_by_key.setdefault(normalize_key(name), name)
    index_by_key = {key: index for index, key in enumerate(name_by_key)}
    index_maps = (
        np.array([*(index_by_key[normalize_key(name)] for name in levels.names), -1], np.int16)
        for levels in levels_by_wave
    )
    return [
        CategoricalVariable(index_map[levels.level_indices], list(name_by_key.values()), list(name_by_key))
        for levels, index_map in zip(levels_by_wave, index_maps, strict=True)
    ]


def _pair_designs(waves: list[ScoredWave]) -> list[ScoredWave]:
    if replicate_weight_sets := [
        wave.design.replicate_factors for wave in waves if wave.design.replicate_factors
    ]:
        if (
            len(
                {
                    (replicate_weights.factors.shape[1], replicate_weights.scale)
                    for replicate_weights in replicate_weight_sets
                }
            )
            > 1
        ):
            raise InputError(
                "the panel's waves differ in replicate count or scale, so their replicates cannot be paired; "
                "use the same `design.replicates` in every wave"
            )
        return waves
    keys = [wave.cluster_keys for wave in waves if wave.cluster_keys is not None]
    designs = stack_designs([wave.design for wave in waves], keys)
    return [replace(wave, design=design) for wave, design in zip(waves, designs, strict=True)]
