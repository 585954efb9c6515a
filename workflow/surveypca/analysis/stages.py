"""The analysis stages, from typed inputs to typed results.

The Snakemake rules and the Python API both call these.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from surveypca.analysis import baseline
from surveypca.analysis.comparison import biplot_data, group_contrasts
from surveypca.analysis.comparison.aligned_waves import AlignedWaves
from surveypca.analysis.comparison.item_means import Domain, compute_item_means
from surveypca.analysis.comparison.sample_overlap import check_sample_overlap
from surveypca.analysis.comparison.tables import ComparisonResults, EtaSquaredTable, InvarianceResults
from surveypca.analysis.comparison.trend import decompose_change, estimate_trend
from surveypca.analysis.comparison.wave_summary import WaveSummary, check_wave_coverage
from surveypca.analysis.disclosure.risks import WaveRisks, assess_wave, validate_wave_differences
from surveypca.analysis.fit.estimates import build_fit_results, fit_replicates
from surveypca.analysis.fit.figure_data import build_figure_data, tabulate_plane_recovery
from surveypca.analysis.fit.solution import Solution, create_baseline_solution, create_wave_solution
from surveypca.analysis.fit.summary import BaselineSummary
from surveypca.analysis.fit.tables import FigureData, FitResults, SensitivityResults
from surveypca.analysis.invariance.waves_and_groups import InvarianceSummary, check_wave_invariance
from surveypca.analysis.postestimation.outcomes import estimate_outcomes
from surveypca.analysis.postestimation.quantiles import analyze_quantiles, assign_quantiles
from surveypca.analysis.postestimation.regression import fit_regressions
from surveypca.analysis.postestimation.segmentation import analyze_segments
from surveypca.analysis.postestimation.supplementary_variables import correlate_supplementary_variables
from surveypca.analysis.postestimation.tables import PlaneRecoveryTable, PostestimationResults
from surveypca.analysis.postestimation.variables import VariableResolver
from surveypca.analysis.scoring.score_table import build_score_table
from surveypca.analysis.scoring.scored_wave import ScoredWave, score_wave
from surveypca.analysis.sensitivity.loadings import compute_loading_sensitivity
from surveypca.analysis.sensitivity.mean_differences import compute_mean_sensitivity
from surveypca.analysis.suitability.run_checks import check_suitability
from surveypca.analysis.suitability.tables import SuitabilityResults
from surveypca.analysis.table_schema import concat_frames, concat_results
from surveypca.config.stage_settings import (
    BaselineSettings,
    CompareSettings,
    FitSettings,
    PostestimationSettings,
    SuitabilitySettings,
)
from surveypca.errors import add_error_context
from surveypca.model.compatibility import align_saved_model, validate_value_labels
from surveypca.model.pool_waves import apply_common_missing_method
from surveypca.model.schema import Model
from surveypca.model.subscales import add_subscales
from surveypca.preprocessing.clean_wave import CleanWave
from surveypca.preprocessing.matrix_wave import SummaryMatrixWave
from surveypca.stats.decomposition.refit import ReplicateFits
from surveypca.stats.survey.domain_means import DomainMeans

AnyWave = CleanWave | SummaryMatrixWave


def check_wave(wave: AnyWave, saved_model: Model | None, settings: SuitabilitySettings) -> SuitabilityResults:
    """Run the suitability checks. `saved_model` is the model named by the study's `baseline`, if any."""
    if saved_model and isinstance(wave, CleanWave):
        wave = wave.apply_fit_weighting(saved_model.weighted)
    return check_suitability(wave, saved_model.matrix if saved_model else settings.matrix)


class BaselineFit:
    """The baseline stage: `model` is fitted to `waves`, or derived from `saved_model` if there is one."""

    def __init__(
        self, waves: Sequence[AnyWave], saved_model: Model | None, settings: BaselineSettings
    ) -> None:
        clean_waves = [wave for wave in waves if isinstance(wave, CleanWave)]
        self.waves = apply_common_missing_method(clean_waves) if clean_waves else waves
        self.saved_model, self.settings = saved_model, settings

    @cached_property
    def _solution(self) -> Solution:
        return create_baseline_solution(self.waves, self.settings)

    @cached_property
    def model(self) -> Model:
        if self.saved_model:
            with add_error_context("baseline"):
                return align_saved_model(self.saved_model, self.settings)
        model = add_subscales(baseline.build_model(self._solution, self.waves), self.settings.subscales)
        clean_waves = [wave for wave in self.waves if isinstance(wave, CleanWave)]
        return baseline.add_score_statistics(model, clean_waves, self.settings) if clean_waves else model

    @property
    def summary(self) -> BaselineSummary:
        """The baseline's main statistics, which are faster than `model` because no rows are scored."""
        if self.saved_model:
            return BaselineSummary.from_model(self.model)
        return BaselineSummary.from_solution(
            self._solution, sum(wave.respondent_count for wave in self.waves)
        )

    def __getstate__(self) -> dict[str, object]:
        return _get_picklable_state(self)


def _get_picklable_state(stage: object) -> dict[str, object]:
    """Return the public attributes of `stage`. Cached solutions are unpicklable, and are recomputed."""
    return {name: value for name, value in vars(stage).items() if not name.startswith("_")}


@dataclass(frozen=True)
class WaveResults:
    fit: FitResults
    sensitivity: SensitivityResults | None
    figure_data: FigureData | None
    invariance: InvarianceResults | None
    disclosure_risks: WaveRisks | None


class FittedWave:
    """One wave analysed against the baseline model. Each result is computed lazily."""

    def __init__(self, wave: AnyWave, model: Model, settings: FitSettings) -> None:
        self.clean_wave = self.wave = wave
        self.model, self.settings = model, settings
        if isinstance(wave, CleanWave):
            with add_error_context(f"wave {wave.spec.name}"):
                validate_value_labels(wave, model)
            self.wave = wave.align_to_columns(model.matrix_columns).apply_fit_weighting(model.weighted)

    @cached_property
    def _solution(self) -> Solution:
        with add_error_context(f"wave {self.wave.spec.name}"):
            solution = create_wave_solution(self.wave, self.model, self.settings.analysis)
            _ = solution.components
        return solution

    @cached_property
    def _replicates(self) -> ReplicateFits:
        return fit_replicates(self._solution)

    @cached_property
    def fit(self) -> FitResults:
        return build_fit_results(
            self.wave.spec.name,
            self._solution,
            self._replicates,
            self.model,
            self.settings.role == "baseline",
        )

    @cached_property
    def sensitivity(self) -> SensitivityResults | None:
        return compute_loading_sensitivity(self.wave, self._solution)

    @cached_property
    def figure_data(self) -> FigureData | None:
        return (
            None
            if self.settings.role == "other"
            else build_figure_data(self._solution, self.settings.is_synthetic)
        )

    @cached_property
    def _scored_wave(self) -> ScoredWave:
        assert isinstance(self.wave, CleanWave)
        with add_error_context(f"wave {self.wave.spec.name}"):
            return score_wave(self.wave, self.model)

    @cached_property
    def _invariance_tests(self) -> tuple[InvarianceResults, dict[Domain, InvarianceSummary]]:
        assert isinstance(self.wave, CleanWave)
        is_baseline = self.settings.role == "baseline"
        return check_wave_invariance(
            self.wave, self._scored_wave, self.model, is_baseline, self.settings.analysis.seed
        )

    @property
    def invariance(self) -> InvarianceResults | None:
        return self._invariance_tests[0] if isinstance(self.wave, CleanWave) else None

    @cached_property
    def summary(self) -> WaveSummary | None:
        """The input to `compare_waves` and `run_postestimation`, or None for a published matrix."""
        if isinstance(self.wave, SummaryMatrixWave) or isinstance(self.clean_wave, SummaryMatrixWave):
            return None
        scored_wave, name = self._scored_wave, self.wave.spec.name
        sensitivity_results = (
            self.sensitivity
            if self.settings.role == "baseline" and self.settings.analysis.sensitivity
            else None
        )
        return WaveSummary(
            scored_wave=scored_wave,
            item_means=compute_item_means(
                self.wave, scored_wave, self.model, self.settings.analysis.sensitivity
            ),
            invariance_by_domain=self._invariance_tests[1],
            refit_coefficients=sensitivity_results.coefficients[name] if sensitivity_results else {},
            checks=list(check_wave_coverage(self.clean_wave, scored_wave, self.model)),
            item_count=len(self.wave.responses.items),
        )

    @cached_property
    def disclosure_risks(self) -> WaveRisks | None:
        return (
            assess_wave(self.wave, self._scored_wave, self.model)
            if isinstance(self.wave, CleanWave)
            else None
        )

    @property
    def results(self) -> WaveResults:
        return WaveResults(
            self.fit, self.sensitivity, self.figure_data, self.invariance, self.disclosure_risks
        )

    @property
    def score_table(self) -> pd.DataFrame:
        """One row per input row, with its scores or the reason that it is unscored."""
        if isinstance(self.wave, SummaryMatrixWave):
            return pd.DataFrame({"row": []})
        return build_score_table(self.wave, self._scored_wave, self.model)

    def __getstate__(self) -> dict[str, object]:
        return _get_picklable_state(self)


def compare_waves(
    waves: Sequence[WaveSummary | None], model: Model, settings: CompareSettings
) -> ComparisonResults | None:
    if not (summaries := {wave.scored_wave.wave_name: wave for wave in waves if wave}):
        return None
    if settings.is_disclosure_checked:
        validate_wave_differences({name: wave.scored_wave.scores[:, 0] for name, wave in summaries.items()})
    aligned_waves = AlignedWaves.from_waves(
        [wave.scored_wave for wave in summaries.values()], settings.baseline, settings.analysis
    )
    means: dict[str, dict[str, DomainMeans]] = {grouping: {} for grouping in aligned_waves.groupings}
    eta_squared_tables = []
    for wave in aligned_waves.waves:
        means_by_grouping = {
            grouping: aligned_waves.estimate_score_means(wave, grouping) for grouping in means
        }
        eta_squared_tables.append(
            group_contrasts.estimate_eta_squared(aligned_waves, wave, model, means_by_grouping)
        )
        for grouping, level_means in means_by_grouping.items():
            means[grouping][wave.wave_name] = level_means
    checks = {name: list(wave.checks) for name, wave in summaries.items()}
    for name, check in check_sample_overlap(aligned_waves, model, settings.psus_recur):
        checks[name].append(check)
    reference_wave, seed, available_tables = (
        aligned_waves.reference_waves[0],
        settings.analysis.seed,
        [table for table in eta_squared_tables if table is not None],
    )
    trend = estimate_trend(aligned_waves, summaries, model, means, settings.ranked_groupings)
    group_tests = EtaSquaredTable.from_frame(concat_frames(available_tables)) if available_tables else None
    return ComparisonResults(
        checks=checks,
        trend=trend,
        drivers=decompose_change(aligned_waves, summaries, model),
        contrasts=group_contrasts.estimate_contrasts(aligned_waves, model, means),
        group_variance=group_tests,
        robustness=compute_mean_sensitivity(aligned_waves, summaries, model, means, trend, group_tests),
        density_contours=biplot_data.compute_density_contours(reference_wave, model, settings.biplots, seed),
        score_sample=biplot_data.sample_scores(reference_wave, model, seed)
        if settings.publishes_points
        else None,
        group_moments=biplot_data.compute_group_moments(reference_wave, model),
    )


def run_postestimation(
    waves: Sequence[WaveSummary | None],
    reference_wave: AnyWave,
    model: Model,
    settings: PostestimationSettings,
) -> PostestimationResults:
    assert isinstance(reference_wave, CleanWave)
    summaries, reference_wave = (
        [wave for wave in waves if wave],
        reference_wave.align_to_columns(model.matrix_columns),
    )
    aligned_waves = AlignedWaves.from_waves(
        [wave.scored_wave for wave in summaries], settings.baseline, settings.analysis
    )
    severity_by_wave = {wave.scored_wave.wave_name: wave.invariance_severity for wave in summaries}
    results, classifications = [PostestimationResults(column_metadata=reference_wave.provenance.metadata)], {}
    if settings.segments:
        segment_results, classifications["segment"] = analyze_segments(
            aligned_waves, severity_by_wave, reference_wave, model, settings.segments
        )
        results.append(segment_results)
    if settings.quantiles:
        classifications["quantile"] = assign_quantiles(aligned_waves.waves, model)
        results.append(
            analyze_quantiles(aligned_waves, severity_by_wave, reference_wave, model, settings.quantiles)
        )
    resolver = VariableResolver(model, classifications)
    if settings.outcomes:
        results.append(estimate_outcomes(aligned_waves, severity_by_wave, resolver, settings.outcomes))
    if settings.regression:
        results.append(
            fit_regressions(
                aligned_waves, severity_by_wave, resolver, settings.regression, settings.cluster_groupings
            )
        )
    if settings.supplementary:
        results.append(
            PostestimationResults(
                supplementary=correlate_supplementary_variables(aligned_waves, model, settings.supplementary)
            )
        )
    if settings.discriminant:
        accuracy_table, confusion_table = group_contrasts.run_discriminant_analysis(aligned_waves, model)
        results.append(PostestimationResults(discriminant=accuracy_table, confusion=confusion_table))
    if settings.known_plane:
        recovery_table = tabulate_plane_recovery(settings.known_plane, settings.analysis.seed)
        results.append(PostestimationResults(plane_recovery=PlaneRecoveryTable.from_frame(recovery_table)))
    return concat_results(results)
