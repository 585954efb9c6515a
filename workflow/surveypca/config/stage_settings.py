"""The subset of the study's settings that each stage reads, so that an edit reruns only affected stages."""

from typing import Literal, Self

from surveypca.config.analysis import (
    AnalysisConfig,
    KnownPlaneConfig,
    MatrixType,
    QuantilesConfig,
    SegmentsConfig,
)
from surveypca.config.base import ConfigModel
from surveypca.config.postestimation import OutcomeConfig, RegressionConfig
from surveypca.config.study import StudyConfig, Subscales
from surveypca.config.variables import VariableConfig
from surveypca.config.wave_spec import ItemCoding, build_wave_spec


class SuitabilitySettings(ConfigModel):
    matrix: MatrixType

    @classmethod
    def from_study(cls, study: StudyConfig) -> Self:
        return cls(matrix=study.analysis.matrix)


class BaselineSettings(ConfigModel):
    analysis: AnalysisConfig
    anchors: dict[str, str] = {}
    subscales: Subscales = {}
    quantiles: QuantilesConfig | None = None
    # A saved model must match the study's item codings and its explicitly set `analysis` keys.
    codings: list[ItemCoding] = []
    explicit_keys: list[str] = []

    @classmethod
    def from_study(cls, study: StudyConfig) -> Self:
        has_saved_model = bool(study.baseline.model)
        return cls(
            analysis=study.analysis,
            anchors=study.anchors,
            subscales=study.subscales,
            quantiles=study.quantiles,
            codings=build_wave_spec(study, study.reference_wave).codings if has_saved_model else [],
            explicit_keys=sorted(study.analysis.model_fields_set) if has_saved_model else [],
        )


class FitSettings(ConfigModel):
    analysis: AnalysisConfig
    # "baseline": the model was fitted to this wave alone.
    # "reference": the report describes this wave in full, but the model is pooled or saved.
    role: Literal["baseline", "reference", "other"]
    is_synthetic: bool = False  # if True, figures may plot individual respondents

    @classmethod
    def from_study(cls, study: StudyConfig, wave_name: str) -> Self:
        is_sole_baseline, is_reference = (
            study.baseline_waves == [wave_name],
            study.reference_wave == wave_name,
        )
        role: Literal["baseline", "reference", "other"] = (
            "baseline" if is_sole_baseline else "reference" if is_reference else "other"
        )
        return cls(analysis=study.analysis, role=role, is_synthetic=study.is_synthetic)


class CompareSettings(ConfigModel):
    analysis: AnalysisConfig
    baseline: list[str]  # wave names; empty for a saved model
    ranked_groupings: list[str] = []
    psus_recur: bool | None = None
    is_disclosure_checked: bool = True
    biplots: list[tuple[str, str]] = []
    publishes_points: bool = False  # whether the biplot may show single respondents

    @classmethod
    def from_study(cls, study: StudyConfig) -> Self:
        return cls(
            analysis=study.analysis,
            baseline=study.baseline_waves,
            ranked_groupings=[grouping.column for grouping in study.group if not grouping.has_order],
            psus_recur=study.design.psus_recur,
            is_disclosure_checked=study.cleaning.revealing == "stop",
            biplots=study.report.biplots,
            publishes_points=study.report.points or study.is_synthetic,
        )


class PostestimationSettings(ConfigModel):
    analysis: AnalysisConfig
    baseline: list[str]
    outcomes: list[OutcomeConfig] = []
    regression: list[RegressionConfig] = []
    cluster_groupings: list[str] = []  # those by which a regression may be clustered by default
    segments: SegmentsConfig | None = None
    discriminant: bool = False
    supplementary: list[VariableConfig] = []
    quantiles: QuantilesConfig | None = None
    known_plane: KnownPlaneConfig | None = None

    @classmethod
    def from_study(cls, study: StudyConfig) -> Self | None:
        """Return None if `study` requests no postestimation, or has only a summary matrix."""
        requested_analyses = {
            "outcomes": study.list_outcomes(),
            "regression": study.regression,
            "segments": study.segments,
            "discriminant": study.discriminant,
            "supplementary": study.supplementary,
            "quantiles": study.quantiles,
            "known_plane": study.report.known_plane,
        }
        if not any(requested_analyses.values()) or study.has_matrix_source:
            return None
        # Bins and crossed cells classify individuals, and are not units in which respondents are nested.
        crossed_names = {name for name, variable in study.variables.items() if variable.cross}
        cluster_groupings = [
            grouping.column
            for grouping in study.group
            if not grouping.has_order and grouping.column not in crossed_names
        ]
        return cls.model_validate(
            {
                "analysis": study.analysis,
                "baseline": study.baseline_waves,
                "cluster_groupings": cluster_groupings,
            }
            | requested_analyses
        )
