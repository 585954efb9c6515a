"""The confirmatory stage: every wave's models, then the requested tests of invariance."""

from collections.abc import Sequence

from surveypca.analysis.confirmatory.invariance import run_invariance_tests, split_by_group, split_by_wave
from surveypca.analysis.confirmatory.models import fit_wave_models
from surveypca.analysis.confirmatory.specification import build_specification
from surveypca.analysis.confirmatory.tables import ConfirmatoryResults
from surveypca.analysis.table_schema import concat_results
from surveypca.config.confirm import WAVE_GROUPING, ConfirmConfig
from surveypca.model.schema import Model
from surveypca.preprocessing.clean_wave import CleanWave
from surveypca.preprocessing.matrix_wave import SummaryMatrixWave


def fit_confirmatory_models(
    waves: Sequence[CleanWave | SummaryMatrixWave], model: Model, settings: ConfirmConfig
) -> ConfirmatoryResults:
    """A wave's models omit the items that it lacks, and the test across waves uses the items common to all."""
    scoring_keys = {subscale.name: subscale.keys for subscale in model.subscales}
    results = []
    for wave in waves:
        specification = build_specification(scoring_keys, wave.column_names)
        results.append(fit_wave_models(wave, specification, model, settings.models))
        if isinstance(wave, CleanWave):
            results += [
                run_invariance_tests(
                    split_by_group(wave, specification, grouping),
                    specification,
                    settings.invariance_model,
                    wave.missing_method,
                    (wave.spec.name, grouping),
                )
                for grouping in settings.invariance
                if grouping in wave.groups
            ]
    clean_waves = [wave for wave in waves if isinstance(wave, CleanWave)]
    if WAVE_GROUPING in settings.invariance and WAVE_GROUPING not in clean_waves[0].groups:
        common_items = [
            item for item in model.column_names if all(item in wave.column_names for wave in waves)
        ]
        specification = build_specification(scoring_keys, common_items)
        results.append(
            run_invariance_tests(
                split_by_wave(clean_waves, specification),
                specification,
                settings.invariance_model,
                "em" if any(wave.missing_method == "em" for wave in clean_waves) else "pairwise",
                ("", WAVE_GROUPING),
                are_independent=not clean_waves[0].spec.pairing_unit,
            )
        )
    return concat_results(results)
