"""In-process evaluation of a study: the same stages as the Snakemake rules, each computed lazily."""

from functools import cached_property

from surveypca.analysis import stages
from surveypca.analysis.comparison.tables import ComparisonResults
from surveypca.analysis.confirmatory.run_models import fit_confirmatory_models
from surveypca.analysis.confirmatory.tables import ConfirmatoryResults
from surveypca.analysis.postestimation.tables import PostestimationResults
from surveypca.analysis.stages import AnyWave, FittedWave
from surveypca.analysis.study_results import StudyResults
from surveypca.analysis.suitability.tables import SuitabilityResults
from surveypca.config.stage_settings import (
    BaselineSettings,
    CompareSettings,
    FitSettings,
    PostestimationSettings,
    SuitabilitySettings,
)
from surveypca.config.study import StudyConfig
from surveypca.model.schema import Model
from surveypca.preprocessing.split_waves import WaveSplit


class InMemoryStudyResults(StudyResults):
    def __init__(
        self,
        name: str,
        study: StudyConfig,
        splits: dict[str, WaveSplit],
        waves: dict[str, AnyWave],
        saved_model: Model | None,
    ) -> None:
        super().__init__(name, study, splits)
        self.waves, self.saved_model = waves, saved_model

    @cached_property
    def baseline(self) -> stages.BaselineFit:
        waves = [self.waves[name] for name in self.study.baseline_waves]
        return stages.BaselineFit(waves, self.saved_model, BaselineSettings.from_study(self.study))

    @cached_property
    def model(self) -> Model:
        return self.baseline.model.apply_labels(self.study)

    @cached_property
    def fitted_waves(self) -> list[FittedWave]:
        return [
            FittedWave(wave, self.model, FitSettings.from_study(self.study, name))
            for name, wave in self.waves.items()
        ]

    @cached_property
    def suitability_by_wave(self) -> list[SuitabilityResults]:
        settings = SuitabilitySettings.from_study(self.study)
        return [stages.check_wave(wave, self.saved_model, settings) for wave in self.waves.values()]

    @cached_property
    def comparison(self) -> ComparisonResults | None:
        return stages.compare_waves(
            [wave.summary for wave in self.fitted_waves], self.model, CompareSettings.from_study(self.study)
        )

    @cached_property
    def confirmatory(self) -> ConfirmatoryResults | None:
        settings = self.study.confirm
        return fit_confirmatory_models(list(self.waves.values()), self.model, settings) if settings else None

    @cached_property
    def postestimation(self) -> PostestimationResults | None:
        if not (settings := PostestimationSettings.from_study(self.study)):
            return None
        reference_wave = self.waves[self.study.reference_wave]
        return stages.run_postestimation(
            [wave.summary for wave in self.fitted_waves], reference_wave, self.model, settings
        )
