"""The coded rows behind the confirmatory models, from which lavaan.R reproduces them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from surveypca.analysis.table_schema import concat_frames
from surveypca.preprocessing.clean_wave import CleanWave
from surveypca.preprocessing.matrix_wave import SummaryMatrixWave
from surveypca.stats.survey.sample import to_float


def tabulate_analysed_rows(
    waves: Sequence[CleanWave | SummaryMatrixWave], items: list[str], groupings: list[str]
) -> pd.DataFrame:
    """Return every wave's rows. Item and group columns are numbered as in `items` and `groupings`, from 1."""
    frames = []
    for wave_number, wave in enumerate(waves, 1):
        if isinstance(wave, SummaryMatrixWave):
            return pd.DataFrame()
        sample = wave.full_sample.select_rows(wave.confirmatory_mask)
        design = sample.design
        columns: dict[str, object] = {
            "case.wave": wave_number,
            "case.weight": sample.weights,
            "case.stratum": design.stratum_index[design.cluster_index].astype(int) * len(waves) + wave_number,
            "case.psu": design.cluster_index,
        }
        for number, name in enumerate(groupings, 1):
            if name in wave.groups:
                indices = wave.groups[name].level_indices[wave.confirmatory_mask]
                columns[f"group.{number}"] = np.where(indices < 0, np.nan, indices + 1)
        for name, responses in zip(wave.column_names, to_float(sample.responses).T, strict=True):
            columns[f"item.{items.index(name) + 1}"] = responses
        if design.replicate_factors:
            for number, factors in enumerate(design.replicate_factors.factors[design.cluster_index].T, 1):
                columns[f"replicate.{number}"] = factors * sample.weights
            columns["case.scale"] = design.replicate_factors.scale
        frames.append(pd.DataFrame(columns))
    return concat_frames(frames)
